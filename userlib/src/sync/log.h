/* SPDX-License-Identifier: MIT */
/*
 * Undo logs. Each is a chain of chunks in the zone, of which the first has a name and lasts. A
 * client claims one for each of its threads that use transactions.
 */
#ifndef OZ_SYNC_LOG_H
#define OZ_SYNC_LOG_H

#include <objzone/tx.h>

#include "sync/private.h"

/* With its header and its own fields, a chunk takes 4 KiB. */
#define OZ_LOG_ROOM		4048U
#define OZ_LOG_COMMITTED	0x80000000U

/**
 * struct oz_log - a chunk. Only the first uses @changes, @writer and @takeover.
 * @next: a stale one ends the chain, as 0 does
 * @previous: the one whose @next this is
 * @used: the bytes of @entries. In the first, it is 0 between transactions, and has
 *	OZ_LOG_COMMITTED while a transaction's frees are carried out.
 * @changes: counts the steps, so that a save can tell whether it has copied one state
 * @writer: the client that has claimed the log, or 0
 * @takeover: held while a log with no live writer is replayed and claimed
 * @entries: each is its old bytes, padded to a multiple of 8, and then a struct oz_log_entry
 */
struct oz_log {
	oz_ref next;
	oz_ref previous;
	_Atomic uint32_t used;
	_Atomic uint32_t changes;
	_Atomic uint32_t writer;
	struct oz_mutex takeover;
	char entries[OZ_LOG_ROOM];
};

enum oz_log_action { OZ_LOG_WRITE, OZ_LOG_ALLOC, OZ_LOG_FREE };

/* It follows its bytes, since a log is read backwards. It is void once @object is stale. */
struct oz_log_entry {
	oz_ref object;
	oz_handle at;
	uint16_t size;
	uint16_t action;
};

/**
 * struct oz_lock_words - what a struct oz_txlock holds
 * @mutex: the lock itself
 * @is_dirty: from the start of a transaction until that has been settled, so a new holder knows to recover
 * @tag: from its first use, OZ_LOCK_TAG xor its handle. A rollback leaves what has a tag alone.
 * @serial: of its object, so that no leftover in reused space is taken for a lock
 */
struct oz_lock_words {
	struct oz_mutex mutex;
	uint32_t is_dirty;
	uint32_t tag;
	uint32_t serial;
};

_Static_assert(sizeof(struct oz_log) == 4080 && sizeof(struct oz_log_entry) == 16 &&
	       sizeof(struct oz_lock_words) == sizeof(struct oz_txlock), "one layout in both widths");

/* It is even, and a lock's handle is odd, so no tag is 0. */
#define OZ_LOCK_TAG 0x9a7c51e2U

/* @changes covers all of a zone's logs. @is_pending if any has a transaction that is not settled. */
struct oz_log_summary {
	uint32_t changes;
	bool is_pending;
};

/* log.c */
struct oz_log *oz_log_extend(struct oz_zone *zone, struct oz_log *last);
int oz_log_replay(struct oz_zone *zone, struct oz_log *first);

/* log_table.c */
struct oz_log *oz_log_claim(struct oz_zone *zone);
int oz_logs_recover(struct oz_zone *zone, int timeout_ms);
int oz_logs_replay(struct oz_zone *zone);
int oz_logs_summarize(struct oz_zone *zone, struct oz_log_summary *summary);

/*
 * Only one process changes a log at a time. The stores before this must reach the zone first, and
 * those after it later. Pairs with the fences in oz_logs_summarize().
 */
static inline void oz_log_count_change(struct oz_log *first)
{
	atomic_store_explicit(&first->changes, atomic_load_explicit(&first->changes, memory_order_relaxed) + 1,
			      memory_order_release);
	atomic_thread_fence(memory_order_release);
}

/* Pairs with the acquire of whoever replays the log. */
static inline void oz_log_set_used(struct oz_log *chunk, uint32_t used)
{
	atomic_store_explicit(&chunk->used, used, memory_order_release);
}

static inline void oz_log_clear(struct oz_log *first)
{
	oz_log_count_change(first);
	oz_log_set_used(first, 0);
}

#endif /* OZ_SYNC_LOG_H */
