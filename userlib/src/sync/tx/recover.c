// SPDX-License-Identifier: MIT
/*
 * Settling the logs of writers that have gone. Whoever takes one of such a writer's locks does
 * that before going on. So anyone may replay the log, with or without those locks, and a lock need
 * not say which log it is.
 */
#include <sys/param.h>

#include "sync/lock.h"
#include "sync/tx/tx.h"

/* Idle logs of dead clients are sought once there are this many in all, and then at each doubling. */
#define FEWEST_TO_REAP	16U
#define NAP_US		500U

/* Returns 1 if the log at @index is now ours to settle, 0 if there is no need, or -ETIMEDOUT. */
static int take_over(struct oz_waiter *waiter, struct oz_log_pool *pool, uint32_t index, bool wants_idle)
{
	for (;;) {
		uint32_t claim = pool->claims[index];

		if (!(claim & OZ_CLAIM_FIRST) || (!wants_idle && !pool->chunks[index].used))
			return 0;
		if (!oz_client_is_alive(waiter->zone, claim & OBJZONE_MAX_CLIENT)) {
			if (atomic_compare_exchange_strong(&pool->claims[index], &claim,
							   OZ_CLAIM_FIRST | OZ_CLAIM_RECOVERING | waiter->zone->client))
				return 1;
		} else if (!(claim & OZ_CLAIM_RECOVERING)) {
			return 0;
		} else if (oz_waiter_is_late(waiter)) {
			return -ETIMEDOUT;
		} else {
			oz_os_sleep_us(NAP_US);
		}
	}
}

static int settle(struct oz_zone *zone, struct oz_lock_table *table, uint32_t index)
{
	struct oz_log_pool *pool = &table->logs;
	struct oz_log *first = &pool->chunks[index];
	int ret = first->used ? oz_log_replay(zone, table, first) : 0;

	/* A kill may have left a chunk that the chain does not lead to. */
	for (uint32_t other = 0; !ret && !first->used && other < oz_chunks_used(pool); other++) {
		if (pool->claims[other] == index + 1)
			pool->claims[other] = 0;
	}
	oz_log_disclaim(pool, first);
	return ret;
}

/* It goes on after a failure, and returns the last. */
static int settle_all(struct oz_zone *zone, struct oz_lock_table *table, bool wants_idle, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	int error = 0;

	for (uint32_t index = 0; index < oz_chunks_used(&table->logs); index++) {
		int ret = take_over(&waiter, &table->logs, index, wants_idle);

		error = (ret > 0 ? settle(zone, table, index) : ret) ?: error;
	}
	return error;
}

/* Settle every transaction whose writer has gone. */
int oz_logs_recover(struct oz_zone *zone, int timeout_ms)
{
	struct oz_lock_table *table = oz_lock_table_of(zone);
	int ret = IS_ERR(table) ? PTR_ERR(table) : settle_all(zone, table, false, timeout_ms);

	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot go on in time: another client is still undoing a dead one's transaction");
	return ret;
}

/* An empty log that is the calling thread's until it ends. */
struct oz_log *oz_log_claim(struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_log_pool *pool = &table->logs;
	uint32_t used = oz_chunks_used(pool), now = oz_departures(zone) + 1, claim = OZ_CLAIM_FIRST | zone->client;
	struct oz_log *log;

	/* A dead writer's lock may never be taken again. */
	if (atomic_exchange(&pool->settled_at, now) != now)
		settle_all(zone, table, false, 0);
	log = oz_pool_claim(pool, claim, false);
	if (!log && used >= FEWEST_TO_REAP && (powerof2(used) || used == OZ_POOL_CHUNKS))
		settle_all(zone, table, true, 0);
	log = log ?: oz_pool_claim(pool, claim, true);
	if (log)
		return log;
	return ERR_PTR(oz_fail(-ENOLCK, "cannot begin a transaction: a zone has room for %u threads that use them",
			       OZ_POOL_CHUNKS));
}

/* oz_lock_take(), after which no transaction that had the lock is unsettled. It never gives OZ_LOCK_WAS_LEFT. */
int oz_lock_take_settled(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind,
			 int timeout_ms)
{
	int ret, taken = oz_lock_take(zone, mutex, object, kind, timeout_ms);
	struct objzone_header seen;

	if (likely(taken <= 0))
		return taken;
	object = oz_object_around(zone, mutex, &seen);
	ret = oz_logs_recover(zone, timeout_ms);
	if (object != oz_object_around(zone, mutex, &seen)) {
		oz_held_prune(oz_holder_find(zone));
		return oz_fail(-ESTALE, "cannot take the lock at %#x: its object has ended with a dead holder's transaction",
			       oz_handle_of(zone, mutex));
	}
	if (ret)
		oz_lock_leave(zone, mutex, taken == OZ_HOLDER_DIED ? OZ_WORD_ABANDONED : OZ_WORD_LEFT);
	return ret ? ret : taken == OZ_HOLDER_DIED;
}
