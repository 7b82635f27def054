// SPDX-License-Identifier: MIT
/* Opening, locking and counting pools. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pool/private.h"

static int fail_missing(const struct oz_pool *pool)
{
	return oz_fail(-ENOENT, "this zone has no pool '%s': give a budget to make it", pool->name);
}

/* Lock the pool in @object, and make that the one that @pool stands for. */
static int lock_in(struct oz_pool *pool, oz_ref object)
{
	OZ_SCOPED_PIN(pin);
	struct oz_pool_state *state = oz_do_pin(pool->zone, (oz_handle)object, sizeof(*state), &pin);
	int ret = IS_ERR(state) ? PTR_ERR(state) : oz_mutex_acquire(pool->zone, &state->mutex, object);

	if (ret < 0 || (pool->state == state && pool->object == object))
		return ret;

	oz_unpin(&pool->pin);
	pool->pin = pin;
	pin = (struct oz_pin){ 0 };
	pool->state = state;
	pool->handle = (oz_handle)object;
	pool->object = object;
	return ret;
}

/* After a restore, the pool of that name may be another object, or none. */
static int lock(struct oz_pool *pool)
{
	int ret = lock_in(pool, pool->object);

	while (unlikely(ret == -ESTALE)) {
		struct objzone_entry entry = { .space = OBJZONE_SPACE_POOLS };
		struct objzone_block block;

		memcpy(entry.name, pool->name, sizeof(entry.name));
		ret = oz_backend_call(pool->zone, OBJZONE_IOC_NAME_FIND, &entry);
		if (ret)
			return ret == -ENOENT ? fail_missing(pool) : oz_fail_call(pool->zone, ret, "find a pool");
		ret = oz_cmd_lookup_ref(pool->zone, oz_ref_make(entry.handle, entry.serial), &block);
		if (!ret && (block.type != OZ_TYPE_POOL || block.size != sizeof(*pool->state)))
			return oz_fail(-EUCLEAN, "pool '%s' has been overwritten; see oz_check()", pool->name);
		if (ret && ret != -ESTALE)
			return oz_fail_call(pool->zone, ret, "find a pool");
		if (!ret)
			ret = lock_in(pool, oz_ref_to(&block));
	}
	return ret;
}

/* Run @step under the pool's mutex, after any recovery that is due. */
int oz_pool_run(struct oz_pool *pool, oz_pool_step *step, void *arg)
{
	int ret = lock(pool);
	struct oz_pool_state *state;

	if (ret < 0)
		return ret;

	state = pool->state;
	if (ret == OZ_HOLDER_DIED)
		state->needs_recovery = 1;
	for (int tries = 2; tries; tries--) {
		ret = (state->needs_recovery ? oz_pool_recover(pool) : 0) ?: step(pool, arg);
		if (ret != OZ_NEEDS_RECOVERY)
			break;
	}
	oz_mutex_release(pool->zone, &state->mutex);
	return ret;
}

static const struct {
	int error;
	const char *cause;
} refusals[] = {
	[OZ_NO_SUCH_NODE] = { -ENOENT, "the pool has no such stub or group, or it has been freed" },
	[OZ_NEEDS_RECOVERY] = { -EUCLEAN, "the pool has been overwritten; see oz_check()" },
	[OZ_OVER_BUDGET] = { -EFBIG, "it needs more than the pool's whole budget" },
	[OZ_BUDGET_PINNED] = { -ENOBUFS,
		"pinned bodies leave too little of the pool's budget; unpin some, or raise it" },
	[OZ_BODY_PINNED] = { -EBUSY, "a body is pinned, or is being built" },
	[OZ_TOO_MANY_PINNERS] = { -EUSERS, "too many clients have its body pinned" },
	[OZ_NO_BUILDER] = { -ENOSYS, "it is swapped out, and the pool was opened with no builder" },
	[OZ_BUILDING_HERE] = { -EDEADLK, "this thread is building it" },
	[OZ_BUILDING_ELSEWHERE] = { -ETIMEDOUT, "another thread is still building it" },
};

/* If @ret is an enum oz_pool_answer, make a failure of it. @target is 0 for the pool itself. */
int oz_pool_explain(const struct oz_pool *pool, int ret, const char *action, oz_handle target)
{
	if (ret <= 0)
		return ret;
	oz_assert(ret < (int)ARRAY_SIZE(refusals));
	if (target)
		return oz_fail(refusals[ret].error, "cannot %s %#x in pool '%s': %s", action,
			       target, pool->name, refusals[ret].cause);
	return oz_fail(refusals[ret].error, "cannot %s pool '%s': %s", action, pool->name,
		       refusals[ret].cause);
}

/* oz_pool_run(), where any answer is a failure. */
int oz_pool_call(struct oz_pool *pool, oz_pool_step *step, void *arg, const char *action, oz_handle target)
{
	return oz_pool_explain(pool, oz_pool_run(pool, step, arg), action, target);
}

static int set_budget(struct oz_pool *pool, void *budget)
{
	uint32_t bytes = *(uint32_t *)budget, used = pool->state->body_bytes;
	int ret = used > bytes ? oz_pool_evict(pool, used - bytes, 0) : 0;

	if (!ret)
		pool->state->budget = bytes;
	return ret;
}

static int attach(struct oz_pool *pool, uint64_t budget)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_POOLS };
	uint32_t bytes = (uint32_t)MIN(budget, UINT32_MAX);
	struct oz_zone *zone = pool->zone;
	struct oz_door *door = oz_door_of(zone);
	char action[OBJZONE_NAME_SIZE + sizeof("open pool ''")];
	int ret;

	if (IS_ERR(door))
		return oz_fail_call(zone, PTR_ERR(door), "open a pool");
	door->has_pools = true;

	memcpy(entry.name, pool->name, sizeof(entry.name));
	if (!budget && oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &entry) == -ENOENT)
		return fail_missing(pool);
	snprintf(action, sizeof(action), "open pool '%s'", pool->name);
	ret = oz_entry_find_or_create(zone, &entry, OZ_TYPE_POOL, sizeof(*pool->state), action);
	if (ret)
		return ret < 0 ? ret : oz_pool_explain(pool, OZ_NEEDS_RECOVERY, "open", 0);

	pool->handle = entry.handle;
	pool->object = oz_ref_make(entry.handle, entry.serial);
	pool->state = oz_do_pin(zone, entry.handle, sizeof(*pool->state), &pool->pin);
	if (IS_ERR(pool->state))
		return PTR_ERR(pool->state);
	if (budget)
		return oz_pool_call(pool, set_budget, &bytes, "set the budget of", 0);
	/* A budget of 0 means that the pool's creator has not finished, or died first. */
	return pool->state->budget ? 0 : fail_missing(pool);
}

struct oz_pool *oz_pool_open(struct oz_zone *zone, const char *name, uint64_t budget,
			     oz_builder *builder, void *arg)
{
	struct oz_pool *pool = malloc(sizeof(*pool));
	int ret;

	if (!pool)
		return oz_result_ptr(ERR_PTR(oz_fail_errno(-ENOMEM, "open a pool")));
	*pool = (struct oz_pool){ .zone = zone, .builder = builder, .arg = arg };
	ret = oz_name_copy(pool->name, name, "a pool") ?: oz_client_register(zone, "open a pool") ?:
	      attach(pool, budget);
	if (ret)
		oz_pool_close(pool);
	return oz_result(ret) ? NULL : pool;
}

void oz_pool_close(struct oz_pool *pool)
{
	if (pool)
		oz_unpin(&pool->pin);
	free(pool);
}

static void describe(const struct oz_pool_state *state, const char *name, struct oz_pool_stat *stat)
{
	*stat = (struct oz_pool_stat){ .budget = state->budget, .body_bytes = state->body_bytes,
				       .bodies = state->bodies, .builds = state->builds,
				       .evictions = state->evictions };
	memcpy(stat->name, name, sizeof(stat->name));
}

static int discard_if_abandoned(struct oz_pool *pool, struct oz_hold *body, void *unused)
{
	(void)unused;
	return oz_body_is_abandoned(pool, body->body) ? oz_body_discard(pool, body) : 0;
}

static int read_stat(struct oz_pool *pool, void *stat)
{
	int ret = oz_ring_visit(pool, pool->handle, OZ_TYPE_BODY, discard_if_abandoned, NULL);

	if (!ret)
		describe(pool->state, pool->name, stat);
	return ret;
}

int oz_pool_stat(struct oz_pool *pool, struct oz_pool_stat *stat)
{
	return oz_result(oz_pool_call(pool, read_stat, stat, "count", 0));
}

int oz_pool_foreach(struct oz_zone *zone, int (*visit)(const struct oz_pool_stat *pool, void *arg),
		    void *arg)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_POOLS };
	struct oz_pool_state state;
	struct oz_pool_stat stat;
	int ret = 0;

	while (!ret) {
		ret = oz_backend_call(zone, OBJZONE_IOC_NAME_NEXT, &entry);
		if (ret == -ENOENT || entry.space != OBJZONE_SPACE_POOLS)
			return 0;
		if (ret)
			return oz_result(oz_fail_call(zone, ret, "list pools"));
		/* One whose header is damaged has no handle. */
		if (!entry.handle)
			continue;
		if (oz_result(oz_bytes_read(zone, entry.handle, &state, sizeof(state))))
			return -1;
		describe(&state, entry.name, &stat);
		ret = visit(&stat, arg);
	}
	return ret;
}
