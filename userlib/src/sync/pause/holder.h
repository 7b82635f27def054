/* SPDX-License-Identifier: MIT */
/* A holder is what one thread has on one client: its lists of locks, and its transaction. */
#ifndef OZ_SYNC_HOLDER_H
#define OZ_SYNC_HOLDER_H

#include "sync/pause/table.h"
#include "sync/tx.h"

/**
 * struct oz_holder - it lasts until its zone closes, and passes from an ended thread to a new one
 * @zone: the client, which is a writer
 * @table: that client's mapping
 * @lists: pointers to its lists in @table. The fast paths use only the first.
 * @hint: which of @lists was last used
 * @writer: its transactions
 * @thread: stands for the thread; NULL once that has ended. Under oz_lock().
 * @link: in the process's list; under oz_lock()
 */
struct oz_holder {
	struct oz_zone *zone;
	struct oz_lock_table *table;
	struct oz_array lists;
	uint32_t hint;
	struct oz_writer writer;

	const void *thread;
	LIST_ENTRY(oz_holder) link;
};

/**
 * struct oz_latest_holder - what the fast paths need of the holder that their thread used last
 * @serial: of its client
 * @held_word: what that client puts in a lock
 * @words: how many that client has mapped, which is none in a view
 * @list: its first
 * @table: its mapping
 */
struct oz_latest_holder {
	uint32_t serial;
	uint32_t held_word;
	uintptr_t words;
	struct oz_lock_list *list;
	const struct oz_lock_table *table;
};

/* It runs under oz_lock(), and ends the visit by returning true. */
typedef bool oz_holder_visitor(struct oz_holder *holder, void *arg);

/* holder.c */
struct oz_lock_table *oz_lock_table_of(struct oz_zone *zone);
struct oz_holder *oz_holder_find(struct oz_zone *zone);
struct oz_holder *oz_holder_get(struct oz_zone *zone);
bool oz_holders_visit(const struct oz_zone *zone, oz_holder_visitor *visit, void *arg);

/* held.c */
int oz_held_grow(struct oz_holder *holder);
void oz_held_prune(struct oz_holder *holder);
_Atomic uint32_t *oz_held_find(struct oz_holder *holder, uint32_t offset);
_Atomic uint32_t *oz_held_find_room(struct oz_holder *holder);
bool oz_held_is_empty(const struct oz_holder *holder);
bool oz_held_has(const struct oz_holder *holder, enum oz_lock_kind kind);

/* gate.c */
int oz_cmd_await_turn(struct oz_holder *holder);
bool oz_gate_is_shut(struct oz_holder *holder);
int oz_cmd_pass_gate(struct oz_holder *holder);
void oz_gate_wake(struct oz_zone *zone);

/* mutex.c */
int oz_lock_take(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind,
		 int timeout_ms);
void oz_lock_release(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind);

static inline struct oz_lock_list *oz_holder_list(const struct oz_holder *holder, uint32_t index)
{
	oz_assert(index < holder->lists.count);
	return ((struct oz_lock_list *const *)holder->lists.items)[index];
}

/* The word of a pause that is @holder's. */
static inline uint32_t oz_holder_number(const struct oz_holder *holder)
{
	return (uint32_t)(oz_holder_list(holder, 0) - holder->table->lists) + 1;
}

/*
 * The thread's latest holder, which may be another client's. While the fast paths are off it is not
 * even a holder, but begins with an aligned pointer. So compare its serial first, which is odd.
 */
static inline const struct oz_latest_holder *oz_holder_latest(const struct oz_zone *zone)
{
	/* The offset is the same in every thread and publishes no data, so it pairs with nothing. */
	return oz_os_tls_pointer(atomic_load_explicit(&zone->holder_offset, memory_order_relaxed));
}

#endif /* OZ_SYNC_HOLDER_H */
