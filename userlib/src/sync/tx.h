/* SPDX-License-Identifier: MIT */
/* A thread's transaction, and how later layers take part in it. */
#ifndef OZ_SYNC_TX_H
#define OZ_SYNC_TX_H

#include "sync/log.h"

/**
 * struct oz_tx - one of a transaction's locks. It is kept for reuse until its zone closes.
 * @writer: whose it is
 * @next: in the writer's list
 * @lock: in the zone
 * @object: the one that has the lock, while a replay might free that
 * @is_open: it has been begun and not yet ended
 */
struct oz_tx {
	struct oz_writer *writer;
	struct oz_tx *next;
	struct oz_lock_words *lock;
	oz_ref object;
	bool is_open;
};

/* Bytes of an object, by offset, that a rollback would restore or free. */
struct oz_covered {
	oz_ref object;
	uint32_t start;
	uint32_t end;
};

/**
 * struct oz_writer - one thread's transactions on one client
 * @zone: the client
 * @held: the locks, latest first; NULL between transactions
 * @spare: those that are not in use
 * @depth: how many of @held are open
 * @open_count: that of the thread that has begun the outermost, for oz_tx_count_()
 * @error: why it can only be rolled back, or 0
 * @is_suspended: for now, calls that are not given the transaction do not join it
 * @first: its log, or NULL until it has one
 * @last: the chunk that is being filled
 * @used: in that chunk. The zone's copy is not to be trusted.
 * @has_objects: it has allocated or freed
 * @covered_count: in use
 * @covered: the ranges that were last touched, latest first, so that a loop logs each only once
 */
struct oz_writer {
	struct oz_zone *zone;
	struct oz_tx *held;
	struct oz_tx *spare;
	uint32_t depth;
	uint32_t *open_count;
	int error;
	bool is_suspended;

	struct oz_log *first;
	struct oz_log *last;
	uint32_t used;
	bool has_objects;
	uint32_t covered_count;
	struct oz_covered covered[16];
};

/* tx_record.c */
int oz_fail_tx(int error, const char *action) OZ_FAILS;
int oz_tx_check_overwrite(const struct oz_tx *tx, const void *bytes, size_t size);
oz_ref oz_tx_locate(struct oz_tx *tx, const void *bytes, size_t size, struct objzone_header *seen, int *error);
int oz_tx_record_range(struct oz_tx *tx, oz_ref object, uint32_t start, uint32_t end);
int oz_tx_record_write(struct oz_tx *tx, const void *bytes, size_t size);
int oz_tx_record_alloc(struct oz_tx *tx, oz_ref object, uint32_t size);
int oz_tx_record_free(struct oz_tx *tx, oz_ref object);
int oz_do_tx_alloc(struct oz_tx *tx, size_t size, unsigned int flags, uint16_t type,
		   oz_handle *object);

/* tx.c */
struct oz_writer *oz_writer_find(struct oz_zone *zone);

/* The calling thread's transaction, or NULL. */
static inline struct oz_tx *oz_tx_of(struct oz_zone *zone)
{
	/* If this thread has one, this thread has set the flag. So the load pairs with nothing. */
	if (likely(!atomic_load_explicit(&zone->has_transactions, memory_order_relaxed)))
		return NULL;
	return oz_tx_current(zone);
}

/* Call this before changing bytes of the zone that a transaction would have to restore. */
static inline int oz_will_write(struct oz_zone *zone, const void *bytes, size_t size)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : oz_tx_record_write(tx, bytes, size);
}

/* Free an object now, or at the commit. If that cannot be recorded, there will be no commit. */
static inline void oz_free_or_defer(struct oz_zone *zone, oz_ref object)
{
	struct oz_tx *tx = object ? oz_tx_of(zone) : NULL;

	if (likely(!tx))
		oz_cmd_free_ref(zone, object);
	else
		oz_tx_record_free(tx, object);
}

static inline struct oz_writer *oz_tx_suspend(struct oz_zone *zone)
{
	struct oz_tx *tx = oz_tx_of(zone);

	if (tx)
		tx->writer->is_suspended = true;
	return tx ? tx->writer : NULL;
}

static inline void oz_tx_resume(struct oz_writer *const *writer)
{
	if (*writer)
		(*writer)->is_suspended = false;
}

/* Keep the rest of the scope out of the thread's transaction. */
#define OZ_OUTSIDE_TX(zone) struct oz_writer *suspended OZ_CLEANUP(oz_tx_resume) = oz_tx_suspend(zone)

/* oz_do_alloc(), as a part of the thread's transaction if it has one. */
static inline int oz_alloc_in_tx(struct oz_zone *zone, size_t size, unsigned int flags,
				 uint16_t type, oz_handle *object)
{
	struct oz_tx *tx = oz_tx_of(zone);

	if (likely(!tx))
		return oz_do_alloc(zone, size, flags, type, object);
	return oz_do_tx_alloc(tx, size, flags, type, object);
}

#endif /* OZ_SYNC_TX_H */
