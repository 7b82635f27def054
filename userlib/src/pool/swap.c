// SPDX-License-Identifier: MIT
/*
 * Swapping in and out. A body is claimed under the pool's mutex and built outside it,
 * so that builds run side by side, and others wait only for the one that they need.
 */
#include <stdlib.h>

#include "pool/private.h"

/* In a struct oz_body's reserved words. */
enum { PIN_CLIENT, PIN_SLOT };

/**
 * struct request - one swap-in
 * @pool: the pool
 * @stub: its handle, and the rest once it is to be built
 * @body: the result
 * @group: the one that is being swapped in, whose bodies are not to be evicted; or 0
 * @is_new: claim() has made the body, which has yet to be built
 */
struct request {
	struct oz_pool *pool;
	struct oz_stub_info stub;
	struct oz_body *body;
	oz_handle group;
	bool is_new;
};

static struct oz_body_head *head_of(const struct oz_body *body)
{
	return (struct oz_body_head *)body->data - 1;
}

/* Returns -1 if other clients have all of them. */
static int find_pin_slot(struct oz_pool *pool, struct oz_body_head *head)
{
	int unused = -1;

	for (int i = 0; i < OZ_POOL_PINNERS; i++) {
		if (head->pins[i].client == pool->zone->client)
			return i;
		if (unused < 0 && (!head->pins[i].count || !oz_client_is_alive(pool->zone, head->pins[i].client)))
			unused = i;
	}
	if (unused >= 0) {
		head->pins[unused].count = 0;
		head->pins[unused].client = pool->zone->client;
	}
	return unused;
}

static int pin(struct oz_pool *pool, const struct oz_hold *held, struct oz_body *body)
{
	int slot = find_pin_slot(pool, held->body);
	uint32_t size = held->body->size;
	struct oz_body_head *head;

	if (slot < 0)
		return OZ_TOO_MANY_PINNERS;
	head = oz_do_pin(pool->zone, held->handle, sizeof(*head) + size, &body->pin);
	if (IS_ERR(head))
		return PTR_ERR(head);
	head->pins[slot].count++;
	oz_checker_order(pool->zone);
	body->data = head + 1;
	body->size = size;
	body->handle = held->handle + (uint32_t)sizeof(*head);
	body->reserved[PIN_CLIENT] = pool->zone->client;
	body->reserved[PIN_SLOT] = (uint32_t)slot;
	return 0;
}

void oz_body_unpin(struct oz_pool *pool, struct oz_body *body)
{
	oz_fork_catch_up();
	oz_checker_order(pool->zone);
	if (body->data && body->reserved[PIN_CLIENT] == pool->zone->client)
		head_of(body)->pins[body->reserved[PIN_SLOT]].count--;
	oz_unpin(&body->pin);
	body->data = NULL;
}

static int make_body(struct oz_pool *pool, const struct oz_hold *stub, oz_handle spared_group,
		     struct oz_hold *body)
{
	struct oz_pool_state *state = pool->state;
	uint64_t size = stub->stub->size, needed = state->body_bytes + size;
	int ret;

	if (!pool->builder)
		return OZ_NO_BUILDER;
	if (size > state->budget)
		return OZ_OVER_BUDGET;
	ret = needed > state->budget ? oz_pool_evict(pool, needed - state->budget, spared_group) : 0;
	if (ret)
		return ret;
	do
		ret = oz_body_create(pool, stub, body);
	while (ret == -ENOSPC && !(ret = oz_pool_evict_for_gap(pool, sizeof(*body->body) + size, spared_group)));
	return ret;
}

/* Pin the stub's body, after making one if it has none. */
static int claim(struct oz_pool *pool, void *arg)
{
	struct request *request = arg;
	OZ_HOLD(stub);
	OZ_HOLD(body);
	int ret;

	ret = oz_node_hold(pool, request->stub.stub, OZ_TYPE_STUB, &stub);
	if (ret || (request->group && stub.stub->group != request->group))
		return ret ?: OZ_NO_SUCH_NODE;
	ret = oz_body_hold(pool, &stub, &body);
	if (!ret && body.body->builder) {
		if (body.body->builder == pool->zone->client &&
		    body.body->thread == oz_os_thread_id())
			return OZ_BUILDING_HERE;
		return OZ_BUILDING_ELSEWHERE;
	}
	if (!ret) {
		body.body->is_recent = 1;
		return pin(pool, &body, request->body);
	}

	if (ret == OZ_SWAPPED_OUT)
		ret = make_body(pool, &stub, request->group, &body);
	if (ret)
		return ret;
	body.body->thread = oz_os_thread_id();
	body.body->is_recent = 1;
	ret = pin(pool, &body, request->body);
	if (ret)
		oz_node_free(pool, &body);
	else
		ret = oz_body_adopt(pool, &stub, &body);
	if (ret) {
		oz_unpin(&request->body->pin);
		request->body->data = NULL;
		return ret;
	}
	pool->state->builds++;
	request->stub = oz_stub_describe(&stub);
	request->is_new = true;
	return 0;
}

static int discard_abandoned(struct oz_pool *pool, void *handle)
{
	OZ_HOLD(stub);
	OZ_HOLD(body);

	return oz_node_hold(pool, *(oz_handle *)handle, OZ_TYPE_STUB, &stub) ?: oz_body_hold(pool, &stub, &body);
}

static void end_build(const struct request *request, uint32_t builder)
{
	struct oz_pool *pool = request->pool;

	/* In a child that the builder has forked, the body is still the parent's. */
	if (request->body->reserved[PIN_CLIENT] == pool->zone->client) {
		oz_checker_order(pool->zone);
		head_of(request->body)->builder = builder;
		oz_cmd_notify(pool->zone, &pool->zone->door->body_built, OZ_WAKE_ALL);
	}
}

static void abandon_build(struct request *const *unfinished)
{
	struct request *request = *unfinished;

	if (!request)
		return;
	OZ_KEEP_ERROR;
	end_build(request, OZ_BUILD_FAILED);
	/* The body is abandoned now, so another may free it. Its pin count must not be touched. */
	oz_unpin(&request->body->pin);
	request->body->data = NULL;
	oz_pool_run(request->pool, discard_abandoned, &request->stub.stub);
}

/* The thread may end inside the builder while its client lives on, hence the cleanup. */
static int build(struct oz_pool *pool, struct request *request)
{
	struct request *unfinished OZ_CLEANUP(abandon_build) = request;
	uint32_t failures = oz_failures;

	oz_clear(pool->zone, request->body->data, request->body->size);
	errno = 0;
	if (pool->builder(request->body->data, &request->stub, pool->arg)) {
		int error = oz_foreign_error(errno);

		return oz_fail(error, "the builder of stub %#x in pool '%s' failed: %s",
			       request->stub.stub, pool->name, oz_cause_since(failures, error));
	}
	unfinished = NULL;
	end_build(request, 0);
	return 0;
}

/* If it had to build the body, it adds one to @built. */
static int swap_in_and_pin(struct oz_pool *pool, oz_handle stub, oz_handle group,
			   struct oz_body *body, int timeout_ms, int *built)
{
	struct request request = { .pool = pool, .stub.stub = stub, .body = body, .group = group };
	struct oz_waiter waiter = { .zone = pool->zone, .timeout_ms = timeout_ms };
	struct oz_awaited awaited = { &pool->zone->door->body_built, .is_eventcount = true };
	int ret, answer;

	*body = (struct oz_body){ .data = NULL };
	ret = oz_client_register(pool->zone, "swap in");
	if (ret)
		return ret;
	ret = oz_cmd_wait_until(&waiter, &awaited,
				(answer = oz_pool_run(pool, claim, &request)) !=
				OZ_BUILDING_ELSEWHERE);
	if (ret && ret != -ETIMEDOUT)
		return oz_fail_call(pool->zone, ret, "wait for a body to be built");
	if (!request.is_new)
		return answer;
	++*built;
	return build(pool, &request);
}

int oz_body_pin(struct oz_pool *pool, oz_handle stub, struct oz_body *body, int timeout_ms)
{
	int built = 0, ret;

	oz_cancellation_point(timeout_ms);
	ret = swap_in_and_pin(pool, stub, 0, body, timeout_ms, &built);
	return likely(!ret) ? built : oz_result(oz_pool_explain(pool, ret, "pin", stub));
}

struct listing {
	oz_handle target;
	struct oz_array stubs;
	uint64_t bytes;
};

static int list_stub(struct oz_pool *pool, struct oz_hold *stub, void *arg)
{
	struct listing *listing = arg;

	listing->bytes += stub->stub->size;
	if (listing->bytes > pool->state->budget)
		return OZ_OVER_BUDGET;
	if (oz_array_append(&listing->stubs, &stub->handle))
		return oz_fail_errno(-ENOMEM, "list a group's stubs");
	return 0;
}

static int list_stubs(struct oz_pool *pool, void *arg)
{
	struct listing *listing = arg;

	listing->stubs.count = 0;
	listing->bytes = 0;
	return oz_stubs_visit(pool, listing->target, list_stub, listing);
}

static void end_listing(const struct listing *listing)
{
	free(listing->stubs.items);
}

int oz_swap_in(struct oz_pool *pool, oz_handle target, int timeout_ms)
{
	struct listing listing OZ_CLEANUP(end_listing) = { .target = target };
	int built = 0, ret;

	oz_cancellation_point(timeout_ms);
	ret = oz_pool_run(pool, list_stubs, &listing);
	for (uint32_t i = 0; !ret && i < listing.stubs.count; i++) {
		oz_handle stub = ((oz_handle *)listing.stubs.items)[i];
		oz_handle group = stub == target ? 0 : target;
		struct oz_body body;

		ret = swap_in_and_pin(pool, stub, group, &body, timeout_ms, &built);
		oz_body_unpin(pool, &body);
		/* It has left the group since that was listed. */
		if (ret == OZ_NO_SUCH_NODE && group)
			ret = 0;
	}
	return oz_result(oz_pool_explain(pool, ret, "swap in", target) ?: built);
}

struct tally {
	oz_handle target;
	int discarded;
	bool some_stay;
};

static int swap_stub_out(struct oz_pool *pool, struct oz_hold *stub, void *arg)
{
	struct tally *tally = arg;
	OZ_HOLD(body);
	int ret = oz_body_hold(pool, stub, &body);

	if (ret)
		return ret == OZ_SWAPPED_OUT ? 0 : ret;
	if (oz_body_is_pinned(pool, body.body)) {
		tally->some_stay = true;
		return 0;
	}
	ret = oz_body_discard(pool, &body);
	tally->discarded += !ret;
	return ret;
}

static int swap_out(struct oz_pool *pool, void *arg)
{
	struct tally *tally = arg;
	int ret = oz_stubs_visit(pool, tally->target, swap_stub_out, tally);

	return !ret && tally->some_stay ? OZ_BODY_PINNED : ret;
}

int oz_swap_out(struct oz_pool *pool, oz_handle target)
{
	struct tally tally = { .target = target };

	oz_clients_recheck(pool->zone);
	if (oz_result(oz_pool_call(pool, swap_out, &tally, "swap out", target)))
		return -1;
	return tally.discarded;
}
