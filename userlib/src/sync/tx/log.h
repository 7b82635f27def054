/* SPDX-License-Identifier: MIT */
/*
 * Undo logs. Each is a chain of chunks. The first is in a pool in the annex, so it takes no room
 * there, and a thread keeps it from one transaction to the next. Further chunks are objects of the
 * zone, or come from the pool when that is full.
 */
#ifndef OZ_SYNC_LOG_H
#define OZ_SYNC_LOG_H

#include <objzone/tx.h>

#include "sync/private.h"

/* With its header and its own fields, a chunk in the zone takes 4 KiB. */
#define OZ_LOG_ROOM		4048U
#define OZ_LOG_COMMITTED	0x80000000U
#define OZ_POOL_CHUNKS		1792U

/**
 * struct oz_log - a chunk
 * @next: a ref, or for one of the pool, twice its number. A stale one ends the chain, as 0 does.
 * @previous: the one whose @next this is
 * @used: the bytes of @entries. In the first, it is 0 between transactions, and has
 *	OZ_LOG_COMMITTED while what a transaction has put off is carried out.
 * @changes: counts the steps of a first chunk, so that a save can tell whether it has copied one state
 * @reserved: anything
 * @entries: each is its bytes, padded to a multiple of 8, and then a struct oz_log_entry
 */
struct oz_log {
	oz_ref next;
	oz_ref previous;
	_Atomic uint32_t used;
	_Atomic uint32_t changes;
	uint32_t reserved[2];
	char entries[OZ_LOG_ROOM];
};

/* A first chunk's claim has this and its writer's id, or no id once that thread has left it. */
#define OZ_CLAIM_FIRST		0x40000000U
/* The id is instead that of the client that is settling it. */
#define OZ_CLAIM_RECOVERING	0x80000000U

/**
 * struct oz_log_pool - the chunks beside the zone
 * @used: no later chunk has ever been claimed
 * @settled_at: 0, or one more than the zone's count of departures when all logs were last looked at
 * @reserved: zeros
 * @claims: 0 for a free chunk. One that goes on from a first has the number of that.
 * @chunks: their numbers count from 1
 */
struct oz_log_pool {
	_Atomic uint32_t used;
	_Atomic uint32_t settled_at;
	uint32_t reserved[14];
	_Atomic uint32_t claims[OZ_POOL_CHUNKS];
	struct oz_log chunks[OZ_POOL_CHUNKS];
};

/* Saves of version 1 have the first three. */
enum oz_log_action {
	OZ_LOG_WRITE,		/* the bytes were at @at */
	OZ_LOG_ALLOC,
	OZ_LOG_FREE,		/* put off until the commit */
	OZ_LOG_NAME_ADD,	/* the bytes are the name */
	OZ_LOG_NAME_REMOVE,	/* likewise */
	OZ_LOG_NAME_MOVE,	/* the bytes are the ref of the object that had its names */
	OZ_LOG_OWNER,		/* the bytes are a struct oz_owner_change */
	OZ_LOG_ARENA_CREATE,	/* @at is the arena */
	OZ_LOG_ARENA_FREE,	/* likewise; put off until the commit */
	OZ_LOG_NAME_END,	/* the bytes are a struct oz_name_end; put off until the commit */
};

/* It follows its bytes, since a log is read backwards. It is void once @object is stale. */
struct oz_log_entry {
	oz_ref object;
	oz_handle at;
	uint16_t size;
	uint16_t action;
};

/* Meanwhile the object has no owner, so that neither one's end can free it. */
struct oz_owner_change {
	uint32_t before;
	uint32_t after;
};

/* A name that is removed stays until the commit, so that nobody takes what a rollback would need. */
struct oz_name_end {
	oz_ref object;
	char name[OBJZONE_NAME_SIZE];
};

/**
 * struct oz_lock_words - what a struct oz_txlock holds
 * @mutex: the lock itself
 * @reserved: anything
 * @tag: from its first use, OZ_LOCK_TAG xor its handle. A rollback leaves what has a tag alone.
 * @serial: of its object, so that no leftover in reused space is taken for a lock
 */
struct oz_lock_words {
	struct oz_mutex mutex;
	uint32_t reserved;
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

/* It gets a copy of an entry, and where that one's @bytes are in the log. Any result but 0 ends the visit. */
typedef int oz_log_visitor(const struct oz_log_entry *entry, char *bytes, void *arg);

struct oz_lock_table;

/* log.c */
struct oz_log *oz_pool_claim(struct oz_log_pool *pool, uint32_t claim, bool may_grow);
void oz_log_disclaim(struct oz_log_pool *pool, struct oz_log *first);
void oz_logs_drop_recoveries(struct oz_log_pool *pool);
struct oz_log *oz_log_extend(struct oz_zone *zone, struct oz_log_pool *pool, struct oz_log *first,
			     struct oz_log *last);
struct oz_log_summary oz_logs_summarize(const struct oz_log_pool *pool);
struct oz_log_pool *oz_logs_copy(const struct oz_log_pool *pool);

/* recover.c */
struct oz_log *oz_log_claim(struct oz_zone *zone, struct oz_lock_table *table);
int oz_logs_recover(struct oz_zone *zone, int timeout_ms);

/* replay.c */
void oz_log_visit(struct oz_zone *zone, struct oz_log_pool *pool, struct oz_log *first, struct oz_log *last,
		  oz_log_visitor *visit, void *arg);
int oz_log_replay(struct oz_zone *zone, struct oz_lock_table *table, struct oz_log *first);
int oz_logs_replay_copied(struct oz_zone *copy, struct oz_log_pool *pool);
int oz_logs_replay_named(struct oz_zone *zone);

static inline uint32_t oz_chunks_used(const struct oz_log_pool *pool)
{
	uint32_t used = pool->used;

	return used < OZ_POOL_CHUNKS ? used : OZ_POOL_CHUNKS;
}

/* 0 for a chunk that is not in @pool. */
static inline uint32_t oz_chunk_number(const struct oz_log_pool *pool, const struct oz_log *chunk)
{
	uintptr_t distance = (uintptr_t)chunk - (uintptr_t)pool->chunks;

	return distance < sizeof(pool->chunks) ? (uint32_t)(distance / sizeof(*chunk)) + 1 : 0;
}

/* Whether a transaction's lock, of @object, lies at @bytes, whose handle is @handle. */
static inline bool oz_is_tagged_lock(const void *bytes, oz_handle handle, oz_ref object)
{
	const struct oz_lock_words *lock = bytes;

	return lock->tag == (OZ_LOCK_TAG ^ handle) && lock->serial == object >> 32;
}

/*
 * Only one thread changes a log at a time. The stores before this must reach the zone first, and
 * those after it later. Pairs with the fences in oz_logs_summarize().
 */
static inline void oz_log_count_change(struct oz_log *first)
{
	atomic_store_explicit(&first->changes, atomic_load_explicit(&first->changes, memory_order_relaxed) + 1,
			      memory_order_release);
	atomic_thread_fence(memory_order_release);
}

/* For a visitor. An entry with no object does nothing. */
static inline void oz_log_void(const struct oz_log_entry *entry, char *bytes)
{
	memset(bytes + oz_round_up(entry->size, 8) + offsetof(struct oz_log_entry, object), 0, sizeof(entry->object));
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
