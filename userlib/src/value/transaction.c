// SPDX-License-Identifier: MIT
/* The public ways to begin and end a transaction, which need types for C++ and for OBJZONE_DEBUG. */
#include "value/private.h"

/* The first of the naps before a transaction that has met a deadlock is begun again, and the longest. */
#define FIRST_NAP_US	20U
#define LONGEST_NAP_US	1000U

struct oz_tx *oz_tx_begin(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms)
{
	struct oz_tx *tx = oz_do_tx_begin(zone, lock, timeout_ms);

	if (unlikely(zone->is_debug) && !IS_ERR(tx))
		oz_audit_begin(tx);
	return oz_result_ptr(tx);
}

int oz_tx_commit(struct oz_tx *tx)
{
	if (likely(tx) && unlikely(tx->writer->audit))
		oz_audit_end(tx);
	return oz_result(oz_do_tx_commit(tx));
}

void oz_tx_abort(struct oz_tx *tx)
{
	if (tx && unlikely(tx->writer->audit))
		oz_audit_end(tx);
	oz_do_tx_abort(tx);
}

/* Without a type, there is no telling which bytes the lock guards, and which some other does. */
static int reach_beside(struct oz_tx *tx, const struct oz_txlock *lock)
{
	struct objzone_header seen;
	int ret = oz_object_around(tx->writer->zone, lock, &seen) && seen.type ? oz_reach(tx, NULL, lock, sizeof(*lock)) : 0;

	return MIN(ret, 0);
}

/*
 * Others may take the object's locks in another order. A thread that has no other lock need not
 * trouble its program with that, since it can let go of all and start again.
 */
struct oz_tx *oz_tx_begin_reaching_(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };

	for (uint32_t nap_us = FIRST_NAP_US;; nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
		struct oz_tx *tx = oz_tx_begin(zone, lock, timeout_ms);
		struct oz_holder *holder = tx ? oz_holder_peek(zone) : NULL;
		bool can_retry;
		int ret;

		if (!tx)
			return NULL;
		can_retry = holder->tx == tx && *holder->thread_busy_count == 1 && !oz_held_has(holder, OZ_LOCK_MUTEX);
		holder->can_retry = can_retry;
		ret = reach_beside(tx, lock);
		holder->can_retry = false;
		if (likely(!ret))
			return tx;
		{
			OZ_KEEP_ERROR;

			/* It has changed nothing, and an outer transaction may yet go on. */
			oz_tx_commit(tx);
		}
		if (ret != -EDEADLK || !can_retry || oz_waiter_is_late(&waiter))
			return oz_result_ptr(ERR_PTR(ret));
		oz_os_sleep_us(nap_us);
	}
}
