/* SPDX-License-Identifier: MIT */
/* A holder is what one thread has on one client: its lists of locks, and its transaction. */
#ifndef OZ_SYNC_HOLDER_H
#define OZ_SYNC_HOLDER_H

#include "sync/pause/table.h"
#include "sync/tx/writer.h"

/**
 * struct oz_holder - it lasts until its zone closes, and passes from an ended thread to a new one
 * @zone: the client, which is a writer
 * @table: that client's mapping
 * @lists: pointers to its lists in @table. The fast paths use only the first.
 * @hint: which of @lists was last used
 * @writer: the transactions that it begins
 * @tx: the one that its calls are part of, which is another's if it has joined that; or NULL
 * @joins: how often it has joined @tx, and not left
 * @made: NULL, or the refs of what the initializer that it is running has allocated
 * @can_retry: it is beginning a transaction, and can let go of all and start again
 * @busy_count: how many transactions and initializers it is in
 * @busy_word: which of the zone's it counts itself in, or NULL until it is first busy
 * @thread_busy_count: the sum of @busy_count over its thread's holders
 * @thread: stands for the thread; NULL once that has ended. Under oz_lock().
 * @link: in the process's list; under oz_lock()
 */
struct oz_holder {
	struct oz_zone *zone;
	struct oz_lock_table *table;
	struct oz_array lists;
	uint32_t hint;
	struct oz_writer writer;
	struct oz_tx *tx;
	uint32_t joins;
	struct oz_array *made;
	bool can_retry;
	uint32_t busy_count;
	uint32_t *busy_word;
	uint32_t *thread_busy_count;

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
 * @holder: all the rest
 */
struct oz_latest_holder {
	uint32_t serial;
	uint32_t held_word;
	uintptr_t words;
	struct oz_lock_list *list;
	const struct oz_lock_table *table;
	struct oz_holder *holder;
};

/* It runs under oz_lock(), and ends the visit by returning true. */
typedef bool oz_holder_visitor(struct oz_holder *holder, void *arg);

/* holder.c */
struct oz_lock_table *oz_lock_table_of(struct oz_zone *zone);
struct oz_holder *oz_holder_find(struct oz_zone *zone);
struct oz_holder *oz_holder_get(struct oz_zone *zone);
bool oz_client_holders_visit(const struct oz_zone *zone, oz_holder_visitor *visit, void *arg);
bool oz_holders_visit(const struct oz_zone *zone, oz_holder_visitor *visit, void *arg);

/* held.c */
int oz_held_grow(struct oz_holder *holder);
void oz_held_prune(struct oz_holder *holder);
_Atomic uint32_t *oz_held_find(struct oz_holder *holder, uint32_t offset);
_Atomic uint32_t *oz_held_find_room(struct oz_holder *holder);
bool oz_held_is_empty(const struct oz_holder *holder);
bool oz_held_has_within(const struct oz_holder *holder, const struct objzone_block *object);
void oz_held_relabel(struct oz_holder *holder, uint32_t offset, enum oz_lock_kind kind);
bool oz_held_has(const struct oz_holder *holder, enum oz_lock_kind kind);

/* gate.c */
int oz_cmd_await_turn(struct oz_holder *holder);
bool oz_gate_is_shut(struct oz_holder *holder);
int oz_cmd_pass_gate(struct oz_holder *holder);
bool oz_pause_is_abandoned(struct oz_holder *holder, uint32_t pause);
int oz_cmd_await_restorer(struct oz_holder *holder, struct oz_waiter *waiter);
void oz_gate_wake(const struct oz_holder *holder);

/* deadlock.c */
void oz_sought_set(struct oz_holder *holder, uint32_t sought);
bool oz_must_give_way(struct oz_holder *holder, uint32_t sought, bool may_wake);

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

/* oz_holder_find(), with no call if the thread's latest lock was on this client. */
static inline struct oz_holder *oz_holder_peek(struct oz_zone *zone)
{
	const struct oz_latest_holder *latest = oz_holder_latest(zone);

	return likely(latest->serial == zone->serial) ? latest->holder : oz_holder_find(zone);
}

/*
 * Count a transaction or an initializer that @holder enters, with a @step of 1, or leaves. The first
 * holder to do so has a word to itself, and so spares itself an atomic addition. A thread that
 * must see the count is ordered after it by the program, so this pairs with nothing.
 */
static inline void oz_holder_set_busy(struct oz_holder *holder, int32_t step)
{
	struct oz_zone *zone = holder->zone;

	if (unlikely(!holder->busy_word))
		holder->busy_word = &zone->busy[atomic_exchange(&zone->has_first_busy, true)];
	holder->busy_count += (uint32_t)step;
	*holder->thread_busy_count += (uint32_t)step;
	if (likely(holder->busy_word == zone->busy))
		__atomic_store_n(holder->busy_word, holder->busy_count, __ATOMIC_RELAXED);
	else
		__atomic_fetch_add(holder->busy_word, (uint32_t)step, __ATOMIC_RELAXED);
}

#endif /* OZ_SYNC_HOLDER_H */
