/* SPDX-License-Identifier: MIT */
/*
 * The lock table, in which each thread lists the locks that it holds, so that a save can wait for
 * a moment when nobody holds any. It lies in the annex. Any writer can damage it, so whatever
 * is read from it is checked before it is followed.
 */
#ifndef OZ_SYNC_TABLE_H
#define OZ_SYNC_TABLE_H

#include "sync/tx/log.h"

/*
 * A held lock's word has OZ_WORD_HELD and the holder's client id. Without OZ_WORD_HELD a word is free
 * whatever else it has, which is how those in saves of versions 1 and 2 come to be unheld.
 */
#define OZ_WORD_HELD		0x40000000U
/* Someone may be asleep on the word. */
#define OZ_WORD_CONTENDED	0x80000000U
/* A lock that is free, but was left by a transaction that has yet to be settled. */
#define OZ_WORD_LEFT		1U
/* A lock whose holder counts as dead, as no client has the id 0. */
#define OZ_WORD_ABANDONED	OZ_WORD_HELD

/* An entry of a list is 0, or the offset of a lock's word plus one of these. */
enum oz_lock_kind {
	OZ_LOCK_TRIED,		/* its thread is about to look at the pause and swap the word */
	OZ_LOCK_MUTEX,
	OZ_LOCK_TX,		/* a transaction's, whose log has every change that was made under it */
	OZ_LOCK_EXEMPT,		/* see oz_mutex_exempt() */
};

#define OZ_LOCK_KINDS	3U
#define OZ_LIST_ENTRIES	11U

/* Of the threads in a deadlock, one that is easiest to refuse gives way. */
enum oz_wait_kind {
	OZ_WAIT_FIRM,		/* any thread may unlock a mutex, so this may be no deadlock at all */
	OZ_WAIT_IN_TX,
	OZ_WAIT_CAN_RETRY,
};

/**
 * struct oz_lock_list - some of the locks of one thread, which may have several lists
 * @client: 0 if the list is free
 * @thread: for messages; 0 once it has ended
 * @releases: rises before the thread releases any lock, so a copy can tell that it has missed one
 * @is_saving: the thread wants a pause, and changes nothing meanwhile
 * @is_held_back: it waits for a pause to end, and has yet to try its lock or its own pause
 * @is_awaited: set by the pauser, which has found the thread holding a lock
 * @reserved: zero
 * @sought: 0, or the offset of the lock that the thread waits for, plus an enum oz_wait_kind
 * @entries: each is listed before its word is taken, and until that has been released
 *
 * An entry alone proves nothing, as its thread may have freed the lock's object without unlocking.
 * oz_entry_is_held() tells.
 */
struct oz_lock_list {
	_Atomic uint32_t client;
	_Atomic int32_t thread;
	_Atomic uint32_t releases;
	_Atomic uint8_t is_saving;
	_Atomic uint8_t is_held_back;
	_Atomic uint8_t is_awaited;
	uint8_t reserved;
	_Atomic uint32_t sought;
	_Atomic uint32_t entries[OZ_LIST_ENTRIES];
};

#define OZ_MOST_LISTS	16383U

/* In the word of a pause: it holds back only the threads that are awaited. */
#define OZ_PAUSE_IS_PARTIAL 0x80000000U
/*
 * It is a restore's, and the rest of the word is that client's id, or 0. Nobody ends it for lack of
 * progress. It outlasts a restore that does not finish, and so keeps the fast paths off.
 */
#define OZ_PAUSE_IS_FIRM 0x40000000U

/**
 * struct oz_lock_table - all lists, and the pause
 * @pause: 0, or the number of the pauser's first list, counted from 1
 * @progress: the pauser keeps changing it. If it stands still, those who wait end the pause.
 * @pauses_begun: counts the times that a pauser has found nobody holding a lock
 * @lists_used: no later list has ever been claimed
 * @reserved: zeros, which give each list a cache line of its own
 * @lists: in no order
 * @logs: the undo logs, which share the table's mapping
 */
struct oz_lock_table {
	_Atomic uint32_t pause;
	_Atomic uint32_t progress;
	_Atomic uint32_t pauses_begun;
	_Atomic uint32_t lists_used;
	uint32_t reserved[12];
	struct oz_lock_list lists[OZ_MOST_LISTS];
	struct oz_log_pool logs;
};

_Static_assert(sizeof(struct oz_lock_list) == 64 && offsetof(struct oz_lock_table, logs) == 0x100000,
	       "one layout in both widths");
/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is that large */
_Static_assert(sizeof(struct oz_lock_table) <= OZ_ANNEX_TALLIES - OZ_ANNEX_LOCKS, "it fits its mapping");

/* table.c */
bool oz_entry_is_held(struct oz_zone *zone, uint32_t entry, uint32_t client);
struct oz_lock_list *oz_lock_list_claim(struct oz_zone *zone, struct oz_lock_table *table);
void oz_lock_list_release(struct oz_lock_list *list);
void oz_lock_list_abandon(struct oz_zone *zone, const struct oz_lock_list *list, uint32_t client);
void oz_lock_table_reap(struct oz_zone *zone, struct oz_lock_table *table, uint32_t dead_client);
struct oz_lock_list *oz_lock_table_find(struct oz_lock_table *table, uint32_t client, uint32_t offset,
					enum oz_lock_kind *kind);
bool oz_lock_table_has(struct oz_zone *zone, struct oz_lock_table *table, const uint32_t *word);
void oz_lock_table_move(struct oz_zone *zone, struct oz_lock_table *table,
			const struct objzone_block *old, oz_handle moved);
void oz_lock_table_replace(const struct oz_zone *zone, struct oz_lock_table *table, uint32_t offset,
			   const _Atomic uint32_t *spared, uint32_t replacement);

/* Whether @word could be that of a lock that some client holds. Few other values are like that. */
static inline bool oz_looks_held(uint32_t word, uint32_t last_client)
{
	return (word & ~OZ_WORD_CONTENDED) - (OZ_WORD_HELD + 1) < last_client;
}

static inline uint32_t oz_entry_offset(uint32_t entry)
{
	return entry & ~OZ_LOCK_KINDS;
}

static inline enum oz_lock_kind oz_entry_kind(uint32_t entry)
{
	return (enum oz_lock_kind)(entry & OZ_LOCK_KINDS);
}

static inline uint32_t oz_lists_used(const struct oz_lock_table *table)
{
	uint32_t used = table->lists_used;

	return used < OZ_MOST_LISTS ? used : OZ_MOST_LISTS;
}

/* The number of threads may grow meanwhile, and the loop then covers their lists too. */
#define oz_for_each_list(list, table) \
	for ((list) = (table)->lists; (list) < (table)->lists + oz_lists_used(table); (list)++)

/*
 * The two below are all that a lock and an unlock add to their swaps. Whoever sees a later store
 * of this thread's, to the lock's word or to what it guards, must also see these. Their fences
 * pair with the one in oz_pause_check(), and cost nothing on x86.
 */
static inline void oz_entry_set(_Atomic uint32_t *place, uint32_t entry)
{
	atomic_store_explicit(place, entry, memory_order_release);
	atomic_thread_fence(memory_order_release);
}

/* Only the list's own thread does this, so it needs no atomic addition. */
static inline void oz_count_release(struct oz_lock_list *list)
{
	uint32_t releases = atomic_load_explicit(&list->releases, memory_order_relaxed);

	atomic_store_explicit(&list->releases, releases + 1, memory_order_release);
	atomic_thread_fence(memory_order_release);
}

#endif /* OZ_SYNC_TABLE_H */
