// SPDX-License-Identifier: MIT
/* The program's mutexes, which a transaction may have to keep until it ends. */
#include "sync/lock.h"
#include "sync/tx/tx.h"

int oz_do_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, int timeout_ms)
{
	struct oz_tx *tx = oz_tx_of(zone);

	if (unlikely(tx))
		return oz_tx_lock_mutex(tx, mutex, timeout_ms);
	return oz_lock_take_settled(zone, mutex, object, OZ_LOCK_MUTEX, timeout_ms);
}

/* Out of line and last in the fast path, so that this needs no stack frame. */
static __attribute__((noinline)) int lock_or_set_errno(struct oz_zone *zone, struct oz_mutex *mutex,
						       int timeout_ms)
{
	return oz_result(oz_do_mutex_lock(zone, mutex, 0, timeout_ms));
}

/* A transaction need not hear of this mutex, and then takes it for one that is older than itself. */
int oz_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms)
{
	if (lock_quickly(zone, mutex, 0, OZ_LOCK_MUTEX, 1))
		return 0;
	return lock_or_set_errno(zone, mutex, timeout_ms);
}

static __attribute__((noinline)) int unlock_or_set_errno(struct oz_zone *zone, struct oz_mutex *mutex,
							 bool has_news)
{
	struct oz_tx *tx = oz_tx_of(zone);
	OZ_WORK(work);

	if (unlikely(tx)) {
		int ret = oz_tx_unlock_mutex(tx, mutex, has_news);

		oz_tx_leave_if_done(oz_holder_peek(zone));
		return oz_result(ret);
	}
	if (!has_news && unlock_quickly(zone, mutex, OZ_LOCK_MUTEX, OZ_LIST_ENTRIES))
		return 0;

	/* A restore does not wait for a mutex that is exempt, and writes its word again. */
	oz_cmd_work_begin(&work, zone, NULL, OZ_TOUCHES_OBJECT);
	return oz_result(oz_lock_hand_on(zone, mutex, has_news ? OZ_WORD_ABANDONED : 0));
}

int oz_mutex_unlock(struct oz_zone *zone, struct oz_mutex *mutex)
{
	if (likely(!oz_is_busy(zone)) && unlock_quickly(zone, mutex, OZ_LOCK_MUTEX, 1))
		return 0;
	return unlock_or_set_errno(zone, mutex, false);
}

int oz_mutex_abandon(struct oz_zone *zone, struct oz_mutex *mutex)
{
	return unlock_or_set_errno(zone, mutex, true);
}

int oz_mutex_exempt(struct oz_zone *zone, struct oz_mutex *mutex)
{
	struct oz_lock_table *table;
	uint32_t offset;

	if (oz_result(oz_lock_check_held(zone, mutex, "exempt a mutex")))
		return -1;
	table = oz_lock_table_of(zone);
	if (IS_ERR(table))
		return oz_result(PTR_ERR(table));
	offset = offset_of(zone, mutex);
	oz_lock_table_replace(zone, table, offset, NULL, offset + OZ_LOCK_EXEMPT);
	return 0;
}
