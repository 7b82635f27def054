/* SPDX-License-Identifier: MIT */
/*
 * Swappable objects, for what only part of a game needs and can be built again. A stub
 * is small, stays, and is saved. Its body exists only while swapped in, within its
 * pool's budget, and may be evicted or moved whenever it is not pinned.
 *
 * A @timeout_ms limits the wait for another thread's build, as in <objzone/sync.h>.
 */
#ifndef OBJZONE_POOL_H
#define OBJZONE_POOL_H

#include <objzone/view.h>

OZ_BEGIN_

#define OZ_POOL_PINNERS	16	/* clients that have one body pinned at once */

struct oz_pool;

/**
 * struct oz_stub_info - a stub
 * @key: as given, for the builder to know it by
 * @stub: its handle
 * @group: or 0
 * @size: of its body
 * @flags: the program's own
 * @is_in: 1 if it has a body, which may still be being built
 * @reserved: zero
 */
struct oz_stub_info {
	uint64_t key;
	oz_handle stub;
	oz_handle group;
	uint32_t size;
	uint32_t flags;
	uint32_t is_in;
	uint32_t reserved[5];
};

/*
 * Fills in a cleared body, with no lock held. Returns 0, or -1 with errno set. An exception
 * counts as a failure, but longjmp() would skip the clean-up. Two builders that pin each
 * other's stubs can deadlock.
 */
typedef int oz_builder(void *body, const struct oz_stub_info *stub, void *arg);

/**
 * oz_pool_open() - find a pool, or make it
 * @zone: the zone, or a view of it
 * @name: UTF-8, at most OZ_NAME_MAX bytes. Pools have names of their own, and last for good.
 * @budget: the most that its bodies' sizes add up to, from now on and for every open; or 0 to
 *	find a pool and keep its budget
 * @builder: for swapping in through this open; NULL to use only bodies that others build
 * @arg: its last argument
 *
 * Return: the pool, or NULL. errno is ENOBUFS if more than @budget is pinned.
 */
OZ_API struct oz_pool *oz_pool_open(struct oz_zone *zone, const char *name, uint64_t budget,
				    oz_builder *builder, void *arg);

/**
 * oz_pool_close() - end an open, before oz_close(). Stubs and bodies stay.
 * @pool: the pool, which no other thread may be using, or NULL
 */
OZ_API void oz_pool_close(struct oz_pool *pool);

/**
 * oz_group_create() - make a group, such as a level or a region
 * @pool: the pool
 *
 * Return: its handle, or 0.
 */
OZ_API oz_handle oz_group_create(struct oz_pool *pool);

/**
 * oz_stub_create() - make a swappable object, which starts swapped out
 * @pool: the pool
 * @group: one of its groups, or 0
 * @key: anything
 * @size: of the body
 *
 * Return: the stub's handle, or 0. errno is EFBIG if @size is more than the budget.
 */
OZ_API oz_handle oz_stub_create(struct oz_pool *pool, oz_handle group, uint64_t key, size_t size);

/**
 * oz_pool_free() - free a stub and its body, or a group and all its stubs
 * @pool: the pool
 * @target: the stub or group; 0 does nothing
 *
 * As with any object, no other thread may be about to use a stub that is freed.
 *
 * Return: 0 or -1. errno is EBUSY, and nothing is freed, if a body is pinned.
 */
OZ_API int oz_pool_free(struct oz_pool *pool, oz_handle target);

/**
 * oz_stub_get() - describe a stub. This takes no lock, and swaps nothing in.
 * @pool: the pool
 * @stub: the stub
 * @info: the result
 *
 * Return: 0, or -1 with errno ENOENT.
 */
OZ_API int oz_stub_get(struct oz_pool *pool, oz_handle stub, struct oz_stub_info *info);

/**
 * oz_stub_flag() - change a stub's flags in one step, likewise
 * @pool: the pool
 * @stub: the stub
 * @clear: the flags to clear
 * @set: the flags to set after that
 *
 * Return: the flags before, or -1 with errno ENOENT.
 */
OZ_API int64_t oz_stub_flag(struct oz_pool *pool, oz_handle stub, uint32_t clear, uint32_t set);

/**
 * oz_swap_in() - build the bodies that a stub or a group lacks, evicting others as needed
 * @pool: the pool
 * @target: the stub or group. A group's bodies do not evict each other.
 * @timeout_ms: for each body
 *
 * Return: how many this call built; or -1 with errno ENOBUFS (pinned bodies leave too
 * little of the budget), EFBIG (more than all of it), ENOSPC (the zone is full), ETIMEDOUT,
 * ENOSYS (no builder), EDEADLK (this thread is building it) or the builder's. Those built
 * before a failure stay in.
 */
OZ_API int oz_swap_in(struct oz_pool *pool, oz_handle target, int timeout_ms);

/**
 * oz_swap_out() - discard the bodies of a stub or a group, with any changes to them
 * @pool: the pool
 * @target: the stub or group
 *
 * Return: how many there were; or -1 with errno EBUSY if some are pinned. Only those stay.
 */
OZ_API int oz_swap_out(struct oz_pool *pool, oz_handle target);

/**
 * struct oz_body - a pinned body
 * @data: its address, aligned to 16 bytes; NULL when it is not pinned
 * @size: its size
 * @handle: of @data, which holds as long as that does
 * @pin: the library's
 * @reserved: the library's
 */
struct oz_body {
	void *data;
	uint32_t size;
	oz_handle handle;
	struct oz_pin pin;
	uint32_t reserved[4];
};

/**
 * oz_body_pin() - swap a stub in, and keep its body in place until oz_body_unpin()
 * @pool: the pool
 * @stub: the stub
 * @body: the result. The pin also ends with this client, and no child of fork() has it.
 * @timeout_ms: the longest to wait for another thread's build
 *
 * Return: 1 if this call built it, 0 if it was in, or -1 with the errors of oz_swap_in()
 * and oz_pin(), or EUSERS (past OZ_POOL_PINNERS).
 */
OZ_API int oz_body_pin(struct oz_pool *pool, oz_handle stub, struct oz_body *body, int timeout_ms);

/**
 * oz_body_unpin() - end a pin. This takes no lock.
 * @pool: the pool
 * @body: from oz_body_pin(). A second time, this does nothing.
 */
OZ_API void oz_body_unpin(struct oz_pool *pool, struct oz_body *body);

/**
 * oz_pool_compact() - move unpinned bodies down into the zone's gaps, then oz_trim()
 * @pool: the pool
 *
 * Return: how many moved, or -1. A failure may leave one body swapped out.
 */
OZ_API int oz_pool_compact(struct oz_pool *pool);

/**
 * struct oz_pool_stat - the state of a pool
 * @budget: in bytes
 * @body_bytes: the sizes of its bodies
 * @bodies: how many there are
 * @builds: that have begun, since the zone was made or loaded
 * @evictions: likewise
 * @name: the pool's
 * @reserved: zero
 */
struct oz_pool_stat {
	uint64_t budget;
	uint64_t body_bytes;
	uint64_t bodies;
	uint64_t builds;
	uint64_t evictions;
	char name[OZ_NAME_MAX + 1];
	uint64_t reserved[7];
};

/**
 * oz_pool_stat() - read a pool's counts, once what dead clients were building has gone
 * @pool: the pool
 * @stat: the result
 *
 * It visits every body. oz_pool_foreach() does not.
 *
 * Return: 0 or -1.
 */
OZ_API int oz_pool_stat(struct oz_pool *pool, struct oz_pool_stat *stat);

/**
 * oz_pool_foreach() - visit a zone's pools in order of name, with no lock
 * @zone: the zone, which may be read-only
 * @visit: returns 0 to go on
 * @arg: its last argument
 *
 * Return: what @visit stopped with, 0 at the end, or -1.
 */
OZ_API int oz_pool_foreach(struct oz_zone *zone,
			   int (*visit)(const struct oz_pool_stat *pool, void *arg), void *arg);

OZ_END_

#endif /* OBJZONE_POOL_H */
