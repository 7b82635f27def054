/* SPDX-License-Identifier: GPL-2.0 */
/* For tests of views and pools. Each zone of theirs has one pool, whose bodies repeat their key. */
#ifndef POOLS_H
#define POOLS_H

#include <string.h>
#include <unistd.h>

#include <objzone/inspect.h>
#include <objzone/pool.h>

#include "helpers.h"

static inline struct oz_zone *view_of(struct oz_zone *zone, unsigned int flags, size_t budget)
{
	int fd = oz_share(zone, 0);
	struct oz_zone *view = oz_view_open_fd(fd, flags, budget);

	MUST(view && !close(fd));
	return view;
}

static inline int repeat_key(void *body, const struct oz_stub_info *stub, void *arg UNUSED)
{
	MUST(is_filled(body, 0, stub->size));
	memset(body, (int)stub->key, stub->size);
	return 0;
}

static inline struct oz_pool *pool_in(struct oz_zone *zone, uint64_t budget)
{
	struct oz_pool *pool = oz_pool_open(zone, "pool", budget, repeat_key, NULL);

	MUST(pool);
	return pool;
}

static inline oz_handle must_stub(struct oz_pool *pool, oz_handle group, uint64_t key, size_t size)
{
	oz_handle stub = oz_stub_create(pool, group, key, size);

	MUST(stub);
	return stub;
}

static inline struct oz_pool_stat pool_stat_of(struct oz_pool *pool)
{
	struct oz_pool_stat stat;

	MUST(!oz_pool_stat(pool, &stat));
	return stat;
}

static inline int count_body(const struct oz_block_info *block, void *count)
{
	*(uint64_t *)count += block->status == OZ_BLOCK_LIVE && block->type == OZ_TYPE_BODY;
	return 0;
}

/* Whether the pool is within its budget, and counts just the bodies that the zone has. */
static inline bool pool_adds_up(struct oz_zone *zone, struct oz_pool *pool)
{
	struct oz_pool_stat stat = pool_stat_of(pool);
	uint64_t bodies = 0;

	MUST(!oz_block_foreach(zone, count_body, &bodies));
	return bodies == stat.bodies && stat.body_bytes <= stat.budget && (bodies || !stat.body_bytes);
}

#endif /* POOLS_H */
