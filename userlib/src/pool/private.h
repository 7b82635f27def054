/* SPDX-License-Identifier: MIT */
/*
 * Pools. Bodies are blocks of the zone like any other, so first fit places them and a pool
 * only counts their bytes. Each pool, group, stub and body is a node: a pool heads the ring
 * of its bodies, which is the clock, and a group heads the ring of its stubs.
 *
 * The rings and counts change under the pool's mutex, and only repeat what the nodes say of
 * themselves. So if a holder dies half-way, or a link proves wrong, the pool is marked as
 * needing recovery, and they are made again from a walk of the zone.
 *
 * Besides 0 and a failure, a function here may return an enum oz_pool_answer. Most callers
 * expect some of those. One that reaches a public function becomes a failure in oz_pool_explain().
 */
#ifndef OZ_POOL_PRIVATE_H
#define OZ_POOL_PRIVATE_H

#include <objzone/pool.h>
#include <objzone/sync.h>
#include <objzone/type.h>

#include "sync/private.h"

/* As a body's builder: no client has this id, so the body counts as abandoned. */
#define OZ_BUILD_FAILED	UINT32_MAX

enum oz_pool_answer {
	OZ_NO_SUCH_NODE = 1,
	OZ_NEEDS_RECOVERY,
	OZ_OVER_BUDGET,		/* a body, or a group, by itself */
	OZ_BUDGET_PINNED,	/* too little can be evicted */
	OZ_BODY_PINNED,
	OZ_TOO_MANY_PINNERS,
	OZ_NO_BUILDER,
	OZ_BUILDING_HERE,	/* in this thread */
	OZ_BUILDING_ELSEWHERE,
	/* These never reach a public function. */
	OZ_SWAPPED_OUT,
	OZ_FOUND_ENOUGH,
};

/**
 * struct oz_node - how each node begins. The fields are atomic so that they are stored in order.
 * @next: in its ring; 0 for itself
 * @prev: likewise
 * @pool: 0 in a pool
 * @serial: its own, written last, so that stale bytes never pass for a node; 0 in a pool
 */
struct oz_node {
	_Atomic oz_handle next;
	_Atomic oz_handle prev;
	_Atomic oz_handle pool;
	_Atomic uint32_t serial;
};

/* All zeros when new. */
struct oz_pool_state {
	struct oz_node node;
	_Atomic uint32_t budget;
	_Atomic uint32_t needs_recovery;
	/* A save holds zeros from here on. */
	struct oz_mutex mutex;
	uint32_t reserved;
	uint32_t body_bytes;
	uint32_t bodies;
	oz_u64 builds;
	oz_u64 evictions;
};

struct oz_stub {
	struct oz_node node;
	oz_u64 key;
	uint32_t size;
	oz_handle group;
	_Atomic uint32_t flags;
	_Atomic oz_handle body;		/* not saved */
};

/**
 * struct oz_body_head - what comes before a body's data
 * @node: on the clock
 * @stub: whose it is, if that points back here
 * @group: the stub's
 * @size: of the data
 * @builder: the client that is building it, or 0 once it is whole
 * @thread: that client's thread
 * @is_recent: it has been used since the clock last passed
 * @padding: for the data's alignment
 * @pins: a count rises only under the mutex, and only its client lowers it
 */
struct oz_body_head {
	struct oz_node node;
	oz_handle stub;
	oz_handle group;
	uint32_t size;
	_Atomic uint32_t builder;
	int32_t thread;
	uint32_t is_recent;
	uint32_t padding[2];
	struct {
		_Atomic uint32_t client;
		_Atomic uint32_t count;
	} pins[OZ_POOL_PINNERS];
};

_Static_assert(sizeof(struct oz_pool_state) == 56 && sizeof(struct oz_stub) == 40 &&
	       sizeof(struct oz_body_head) == 176, "one layout in both widths");

/* The payloads that a save holds as they would be with nothing swapped in. */
union oz_swappable {
	struct oz_pool_state pool;
	struct oz_stub stub;
};

static inline bool oz_is_swappable(uint16_t type, uint32_t size)
{
	return (type == OZ_TYPE_POOL && size == sizeof(struct oz_pool_state)) ||
	       (type == OZ_TYPE_STUB && size == sizeof(struct oz_stub));
}

static inline void oz_swappable_strip(uint16_t type, union oz_swappable *copy)
{
	if (type == OZ_TYPE_STUB)
		copy->stub.body = 0;
	else
		copy->pool = (struct oz_pool_state){ .budget = copy->pool.budget,
						     .needs_recovery = copy->pool.needs_recovery || copy->pool.mutex.word };
}

/* A restore may move a pool, so @state and @handle change, in a thread that has its mutex. @object is a hint. */
struct oz_pool {
	struct oz_zone *zone;
	struct oz_pool_state *state;
	oz_handle handle;
	_Alignas(8) _Atomic uint64_t object;
	struct oz_pin pin;
	oz_builder *builder;
	void *arg;
	char name[OBJZONE_NAME_SIZE];
};

/* A node that is pinned, and so can be used in a view, until the end of its scope. */
struct oz_hold {
	struct oz_pin pin;
	oz_handle handle;
	uint16_t type;
	union {
		struct oz_node *node;
		struct oz_stub *stub;
		struct oz_body_head *body;
	};
};

static inline void oz_hold_end(struct oz_hold *hold)
{
	oz_unpin(&hold->pin);
}

#define OZ_HOLD(name) struct oz_hold name OZ_CLEANUP(oz_hold_end) = { .handle = 0 }

/* It runs under the mutex, and a second time if it answers OZ_NEEDS_RECOVERY. */
typedef int oz_pool_step(struct oz_pool *pool, void *arg);

/* body.c */
bool oz_body_is_pinned(struct oz_pool *pool, struct oz_body_head *body);
bool oz_body_is_abandoned(struct oz_pool *pool, const struct oz_body_head *body);
int oz_bodies_find_pinned(struct oz_zone *zone, oz_handle *stub);
int oz_body_hold(struct oz_pool *pool, const struct oz_hold *stub, struct oz_hold *body);
int oz_body_create(struct oz_pool *pool, const struct oz_hold *stub, struct oz_hold *body);
int oz_body_adopt(struct oz_pool *pool, const struct oz_hold *stub, const struct oz_hold *body);
int oz_body_discard(struct oz_pool *pool, const struct oz_hold *body);
int oz_pool_evict(struct oz_pool *pool, uint64_t bytes, oz_handle spared_group);
int oz_pool_evict_for_gap(struct oz_pool *pool, uint64_t size, oz_handle spared_group);

/* ring.c */
int oz_node_hold(struct oz_pool *pool, oz_handle handle, uint16_t type, struct oz_hold *hold);
int oz_node_create(struct oz_pool *pool, uint16_t type, size_t size, struct oz_hold *hold);
int oz_node_publish(struct oz_pool *pool, const struct oz_hold *hold);
void oz_node_free(struct oz_pool *pool, const struct oz_hold *hold);
int oz_pool_require_recovery(struct oz_pool *pool, int ret);
int oz_pool_bad_link(struct oz_pool *pool, int ret);
int oz_ring_add(struct oz_pool *pool, oz_handle head, const struct oz_hold *member);
int oz_ring_remove(struct oz_pool *pool, const struct oz_hold *member);
int oz_ring_visit(struct oz_pool *pool, oz_handle head, uint16_t type,
		  int (*visit)(struct oz_pool *pool, struct oz_hold *member, void *arg), void *arg);

/* pool.c */
int oz_pool_run(struct oz_pool *pool, oz_pool_step *step, void *arg);
int oz_pool_explain(const struct oz_pool *pool, int ret, const char *action, oz_handle target);
int oz_pool_call(struct oz_pool *pool, oz_pool_step *step, void *arg, const char *action, oz_handle target);

/* recover.c */
int oz_pool_recover(struct oz_pool *pool);

/* stub.c */
int oz_stubs_visit(struct oz_pool *pool, oz_handle target,
		   int (*visit)(struct oz_pool *pool, struct oz_hold *stub, void *arg), void *arg);
struct oz_stub_info oz_stub_describe(const struct oz_hold *stub);

#endif /* OZ_POOL_PRIVATE_H */
