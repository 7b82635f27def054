// SPDX-License-Identifier: MIT
/* Making, discarding and evicting bodies, all under the pool's mutex. */
#include "pool/private.h"

/* Whether its builder failed or died. */
struct pin_search {
	struct oz_pool pool;
	oz_handle stub;
};

static int check_for_pins(const struct objzone_block *block, void *arg)
{
	struct pin_search *search = arg;
	struct oz_body_head *body;

	if (block->status != OBJZONE_BLOCK_LIVE || block->type != OZ_TYPE_BODY || block->size < sizeof(*body))
		return 0;
	body = oz_ptr(search->pool.zone, block->handle);
	search->stub = body->stub;
	return oz_body_is_pinned(&search->pool, body);
}

/* In a whole mapping where nobody has a lock. Returns 1, and sets @stub, if a body is pinned or is being built. */
int oz_bodies_find_pinned(struct oz_zone *zone, oz_handle *stub)
{
	struct pin_search search = { .pool.zone = zone };
	int ret = zone->door->has_pools ? oz_walk(zone, check_for_pins, &search) : 0;

	*stub = search.stub;
	return ret;
}

bool oz_body_is_abandoned(struct oz_pool *pool, const struct oz_body_head *body)
{
	uint32_t builder = body->builder;

	return builder && (builder == OZ_BUILD_FAILED || !oz_client_is_alive(pool->zone, builder));
}

/* A body that is being built counts as pinned. This also drops the pins of dead clients. */
bool oz_body_is_pinned(struct oz_pool *pool, struct oz_body_head *body)
{
	bool is_pinned = false;

	if (body->builder)
		return !oz_body_is_abandoned(pool, body);
	for (int i = 0; i < OZ_POOL_PINNERS; i++) {
		if (!body->pins[i].count)
			continue;
		if (oz_client_is_alive(pool->zone, body->pins[i].client))
			is_pinned = true;
		else
			body->pins[i].count = 0;
	}
	oz_checker_order(pool->zone);
	return is_pinned;
}

/* Returns OZ_SWAPPED_OUT if @stub is swapped out. */
int oz_body_hold(struct oz_pool *pool, const struct oz_hold *stub, struct oz_hold *body)
{
	int ret;

	if (!stub->stub->body)
		return OZ_SWAPPED_OUT;
	ret = oz_node_hold(pool, stub->stub->body, OZ_TYPE_BODY, body);
	if (ret || body->body->stub != stub->handle || body->body->size != stub->stub->size)
		return oz_pool_bad_link(pool, ret);
	if (oz_body_is_abandoned(pool, body->body))
		return oz_body_discard(pool, body) ?: OZ_SWAPPED_OUT;
	return 0;
}

/* Make a body for this client to build. The stub does not point to it yet. */
int oz_body_create(struct oz_pool *pool, const struct oz_hold *stub, struct oz_hold *body)
{
	uint32_t size = stub->stub->size;
	int ret = size >= pool->zone->size ? OZ_OVER_BUDGET :
		  oz_node_create(pool, OZ_TYPE_BODY, sizeof(struct oz_body_head) + size, body);

	if (ret)
		return ret;
	body->body->stub = stub->handle;
	body->body->group = stub->stub->group;
	body->body->size = size;
	body->body->builder = pool->zone->client;
	return 0;
}

/* Make it the stub's, or else free it. */
int oz_body_adopt(struct oz_pool *pool, const struct oz_hold *stub, const struct oz_hold *body)
{
	int ret = oz_node_publish(pool, body);

	if (ret)
		return ret;
	ret = oz_ring_add(pool, pool->handle, body);
	if (ret) {
		oz_node_free(pool, body);
		return ret;
	}
	stub->stub->body = body->handle;
	pool->state->body_bytes += body->body->size;
	pool->state->bodies++;
	return 0;
}

int oz_body_discard(struct oz_pool *pool, const struct oz_hold *body)
{
	OZ_HOLD(stub);
	int ret = oz_node_hold(pool, body->body->stub, OZ_TYPE_STUB, &stub);
	bool is_its = !ret && stub.stub->body == body->handle;

	if (ret >= 0)
		ret = oz_ring_remove(pool, body);
	if (ret)
		return ret;
	if (is_its)
		stub.stub->body = 0;
	pool->state->body_bytes -= body->body->size;
	pool->state->bodies--;
	oz_node_free(pool, body);
	return 0;
}

struct eviction {
	uint64_t wanted;
	uint64_t found;
	oz_handle spared_group;
};

static bool may_evict(struct oz_pool *pool, const struct oz_hold *body, const struct eviction *eviction)
{
	return (!eviction->spared_group || body->body->group != eviction->spared_group ||
		oz_body_is_abandoned(pool, body->body)) && !oz_body_is_pinned(pool, body->body);
}

static int count_evictable(struct oz_pool *pool, struct oz_hold *body, void *arg)
{
	struct eviction *eviction = arg;

	eviction->found += may_evict(pool, body, eviction) ? body->body->size : 0;
	return eviction->found >= eviction->wanted ? OZ_FOUND_ENOUGH : 0;
}

/* Evict the body under the clock's hand, or else put it last. */
static int turn_clock(struct oz_pool *pool, struct eviction *eviction)
{
	OZ_HOLD(body);
	int ret = oz_node_hold(pool, pool->state->node.next, OZ_TYPE_BODY, &body);

	if (ret)
		return oz_pool_bad_link(pool, ret);
	if (body.body->is_recent || !may_evict(pool, &body, eviction)) {
		body.body->is_recent = 0;
		ret = oz_ring_remove(pool, &body);
		if (ret)
			return ret;
		ret = oz_ring_add(pool, pool->handle, &body);
		return ret ? oz_pool_require_recovery(pool, ret) : 0;
	}
	eviction->found += body.body->size;
	pool->state->evictions++;
	return oz_body_discard(pool, &body);
}

/* Evict at least @bytes, or nothing. */
int oz_pool_evict(struct oz_pool *pool, uint64_t bytes, oz_handle spared_group)
{
	struct eviction eviction = { bytes, 0, spared_group };
	int ret = oz_ring_visit(pool, pool->handle, OZ_TYPE_BODY, count_evictable, &eviction);
	uint32_t most = pool->zone->size / sizeof(struct oz_body_head), count = pool->state->bodies;

	if (ret != OZ_FOUND_ENOUGH)
		return ret ?: OZ_BUDGET_PINNED;
	eviction.found = 0;
	ret = 0;
	/* Pins cannot rise meanwhile, so two turns are enough. */
	for (uint32_t steps = 2 * (count < most ? count : most); !ret && eviction.found < bytes; steps--)
		ret = steps ? turn_clock(pool, &eviction) : oz_pool_require_recovery(pool, 0);
	return ret;
}

/*
 * An allocation of @size bytes has found no gap, so evict something before the next try. If the
 * zone would lack the bytes even with every unpinned body gone, evict nothing: this then returns
 * -ENOSPC, for which the allocation has left its message.
 */
int oz_pool_evict_for_gap(struct oz_pool *pool, uint64_t size, oz_handle spared_group)
{
	uint64_t unused, length = size + OZ_HEADER_SIZE;
	struct objzone_stat stat;
	int ret = oz_backend_call(pool->zone, OBJZONE_IOC_STAT, &stat);

	if (ret)
		return oz_fail_call(pool->zone, ret, "read the zone's statistics");
	unused = stat.size - stat.block_bytes;
	ret = oz_pool_evict(pool, length > unused ? length - unused : 1, spared_group);
	return ret == OZ_BUDGET_PINNED ? -ENOSPC : ret;
}
