// SPDX-License-Identifier: MIT
/*
 * Compaction. From the lowest up, each body is copied out, freed, and allocated again, so
 * that first fit can slide it into a gap smaller than itself. If that is cut short, the
 * body is merely swapped out. The mutex is held for one body at a time.
 */
#include <stdlib.h>

#include "pool/private.h"

static int list_body(struct oz_pool *pool, struct oz_hold *body, void *bodies)
{
	(void)pool;
	if (oz_array_append(bodies, &body->handle))
		return oz_fail_errno(-ENOMEM, "list a pool's bodies");
	return 0;
}

static int list_bodies(struct oz_pool *pool, void *arg)
{
	struct oz_array *bodies = arg;

	bodies->count = 0;
	return oz_ring_visit(pool, pool->handle, OZ_TYPE_BODY, list_body, bodies);
}

static int put_back(struct oz_pool *pool, const struct oz_hold *stub, const void *data, uint32_t size,
		    struct oz_hold *body)
{
	int ret = oz_body_create(pool, stub, body);

	if (ret)
		return ret;
	ret = oz_bytes_write(pool->zone, body->handle + (uint32_t)sizeof(*body->body), data, size);
	if (ret) {
		oz_node_free(pool, body);
		return ret;
	}
	body->body->builder = 0;
	return oz_body_adopt(pool, stub, body);
}

struct compaction {
	oz_handle next;
	int moved;
};

static int move_body(struct oz_pool *pool, void *arg)
{
	struct compaction *compaction = arg;
	oz_handle old = compaction->next;
	uint32_t size, is_recent;
	OZ_HOLD(body);
	OZ_HOLD(stub);
	void *data;
	int ret;

	ret = oz_node_hold(pool, old, OZ_TYPE_BODY, &body);
	if (ret || oz_body_is_pinned(pool, body.body))
		return ret < 0 ? ret : 0;
	ret = oz_node_hold(pool, body.body->stub, OZ_TYPE_STUB, &stub);
	if (ret < 0)
		return ret;
	if (ret || stub.stub->body != old || stub.stub->size != body.body->size || body.body->builder)
		return oz_body_discard(pool, &body);

	size = body.body->size;
	is_recent = body.body->is_recent;
	data = malloc(size ?: 1);
	/* A process that is short of room leaves a large one where it is. */
	if (!data)
		return 0;
	ret = oz_bytes_read(pool->zone, old + (uint32_t)sizeof(*body.body), data, size) ?:
	      oz_body_discard(pool, &body) ?: put_back(pool, &stub, data, size, &body);
	free(data);
	if (ret)
		return ret;
	body.body->is_recent = is_recent;
	if (body.handle != old)
		compaction->moved++;
	return 0;
}

static int order_by_handle(const void *a, const void *b)
{
	const oz_handle *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

int oz_pool_compact(struct oz_pool *pool)
{
	struct oz_array bodies = { .count = 0 };
	struct compaction compaction = { .moved = 0 };
	int ret;

	ret = oz_do_flush(pool->zone) ?: oz_pool_run(pool, list_bodies, &bodies);
	if (bodies.count)
		qsort(bodies.items, bodies.count, sizeof(oz_handle), order_by_handle);
	for (uint32_t i = 0; !ret && i < bodies.count; i++) {
		compaction.next = ((oz_handle *)bodies.items)[i];
		ret = oz_pool_run(pool, move_body, &compaction);
	}
	free(bodies.items);
	ret = oz_pool_explain(pool, ret, "compact", 0) ?: oz_do_trim(pool->zone);
	return oz_result(ret ?: compaction.moved);
}
