// SPDX-License-Identifier: MIT
/*
 * Swapping in and out. A body is claimed under the pool's mutex and built outside it,
 * so that builds run side by side, and others wait only for the one that they need.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "pool/private.h"

/* In a struct oz_body's reserved words. */
enum { PIN_CLIENT, PIN_SLOT };

/**
 * struct request - one swap-in
 * @pool: the pool
 * @stub: its handle, and the rest once it is to be built
 * @body: the result
 * @group: the one that is being swapped in, whose bodies are not to be evicted; or 0
 * @armed: the value of the pool's gate, if @is_patient and another is building it
 * @is_patient: the caller will sleep
 */
struct request {
	struct oz_pool *pool;
	struct oz_stub_info stub;
	struct oz_body *body;
	oz_handle group;
	uint32_t armed;
	bool is_patient;
};

static struct oz_body_head *head_of(const struct oz_body *body)
{
	return (struct oz_body_head *)body->data - 1;
}

static int find_pin_slot(struct oz_pool *pool, struct oz_body_head *head)
{
	int unused = -EUSERS;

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
		return slot;
	head = oz_pin(pool->zone, held->handle, sizeof(*head) + size, &body->pin);
	if (!head)
		return OZ_TOLD;
	head->pins[slot].count++;
	body->data = head + 1;
	body->size = size;
	body->handle = held->handle + (uint32_t)sizeof(*head);
	body->reserved[PIN_CLIENT] = pool->zone->client;
	body->reserved[PIN_SLOT] = (uint32_t)slot;
	return 0;
}

void oz_body_unpin(struct oz_pool *pool, struct oz_body *body)
{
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
		return -ENOSYS;
	if (size > state->budget)
		return -EFBIG;
	ret = needed > state->budget ? oz_pool_evict(pool, needed - state->budget, spared_group) : 0;
	return ret ?: oz_body_create(pool, stub, body);
}

/* Pin the stub's body. Returns 1 if that is new, and -EAGAIN if another is building it. */
static int claim(struct oz_pool *pool, void *arg)
{
	struct request *request = arg;
	OZ_HOLD(stub);
	OZ_HOLD(body);
	int ret;

	if (request->is_patient)
		request->armed = oz_gate_arm(&pool->state->built);
	ret = oz_node_hold(pool, request->stub.stub, OZ_TYPE_STUB, &stub);
	if (ret || (request->group && stub.stub->group != request->group))
		return ret ?: -ENOENT;
	ret = oz_body_hold(pool, &stub, &body);
	if (!ret && body.body->builder)
		return body.body->builder == pool->zone->client && body.body->thread == gettid() ? -EDEADLK :
												     -EAGAIN;
	if (!ret) {
		body.body->is_recent = 1;
		return pin(pool, &body, request->body);
	}

	ret = ret == -ENODATA ? make_body(pool, &stub, request->group, &body) : ret;
	if (ret)
		return ret;
	body.body->thread = gettid();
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
	return 1;
}

static int discard_lapsed(struct oz_pool *pool, void *handle)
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
		head_of(request->body)->builder = builder;
		oz_gate_open(pool->zone, &pool->state->built, OZ_WAKE_ALL);
	}
}

static void abandon_build(void *arg)
{
	struct request *request = arg;

	end_build(request, OZ_BUILD_FAILED);
	/* It has lapsed, and another may have freed it already. */
	oz_unpin(&request->body->pin);
	request->body->data = NULL;
	oz_pool_run(request->pool, discard_lapsed, &request->stub.stub);
}

/* Returns 0 or an errno. The thread may end inside it, while its client lives on. */
static int run_builder(struct request *request)
{
	int error;

	pthread_cleanup_push(abandon_build, request);
	errno = 0;
	error = request->pool->builder(request->body->data, &request->stub, request->pool->arg) ?
			errno ?: ECANCELED : 0;
	pthread_cleanup_pop(error);
	return error;
}

static int build(struct oz_pool *pool, struct request *request)
{
	uint32_t failures = oz_thread.failures;
	int error;

	oz_clear(pool->zone, request->body->data, request->body->size);
	error = run_builder(request);
	if (!error) {
		end_build(request, 0);
		return 1;
	}
	oz_fail(error, "the builder of stub %#x in pool '%s' failed: %s", request->stub.stub, pool->name,
		oz_cause_since(failures, error));
	return OZ_TOLD;
}

static int swap_in_and_pin(struct oz_pool *pool, oz_handle stub, oz_handle group,
			   struct oz_body *body, int timeout_ms)
{
	struct request request = { .pool = pool, .stub.stub = stub, .body = body, .group = group };
	struct oz_waiter waiter = { .zone = pool->zone, .timeout_ms = timeout_ms };
	int ret;

	*body = (struct oz_body){ .data = NULL };
	if (oz_enrol(pool->zone, "swap in"))
		return OZ_TOLD;
	for (;; request.is_patient = true) {
		oz_waiter_look(&waiter);
		ret = oz_pool_run(pool, claim, &request);
		if (ret != -EAGAIN)
			return ret > 0 ? build(pool, &request) : ret;
		ret = request.is_patient ? oz_waiter_sleep(&waiter, &pool->state->built, request.armed) : 0;
		if (ret)
			return ret;
	}
}

int oz_body_pin(struct oz_pool *pool, oz_handle stub, struct oz_body *body, int timeout_ms)
{
	int ret = swap_in_and_pin(pool, stub, 0, body, timeout_ms);

	return likely(ret >= 0) ? ret : oz_pool_fail(pool, ret, "pin", stub);
}

struct listing {
	oz_handle target;
	struct oz_handles stubs;
	uint64_t bytes;
};

static int list_stub(struct oz_pool *pool, struct oz_hold *stub, void *arg)
{
	struct listing *listing = arg;

	listing->bytes += stub->stub->size;
	return listing->bytes > pool->state->budget ? -EFBIG : oz_handles_add(&listing->stubs, stub->handle);
}

static int list_stubs(struct oz_pool *pool, void *arg)
{
	struct listing *listing = arg;

	listing->stubs.count = 0;
	listing->bytes = 0;
	return oz_stubs_visit(pool, listing->target, list_stub, listing);
}

int oz_swap_in(struct oz_pool *pool, oz_handle target, int timeout_ms)
{
	struct listing listing = { .target = target };
	int built = 0, ret = oz_pool_run(pool, list_stubs, &listing);

	for (uint32_t i = 0; ret >= 0 && i < listing.stubs.count; i++) {
		oz_handle stub = listing.stubs.handles[i];
		struct oz_body body;

		ret = swap_in_and_pin(pool, stub, stub == target ? 0 : target, &body, timeout_ms);
		oz_body_unpin(pool, &body);
		built += ret > 0;
		/* It has left the group since that was listed. */
		if (ret == -ENOENT && stub != target)
			ret = 0;
	}
	free(listing.stubs.handles);
	return oz_pool_fail(pool, ret < 0 ? ret : built, "swap in", target);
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
		return ret == -ENODATA ? 0 : ret;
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

	return oz_stubs_visit(pool, tally->target, swap_stub_out, tally) ?:
	       tally->some_stay ? -EBUSY : tally->discarded;
}

int oz_swap_out(struct oz_pool *pool, oz_handle target)
{
	return oz_pool_fail(pool, oz_pool_run(pool, swap_out, &(struct tally){ .target = target }),
			    "swap out", target);
}
