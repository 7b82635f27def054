/* SPDX-License-Identifier: MIT */
/*
 * Sleeping until another client acts or leaves. oz_cmd_wait_until() repeats three steps:
 *
 *  1. note the zone's count of departures, and arm the eventcount if there is one;
 *  2. look whether what is awaited has come, and whether the client who is to bring it is alive;
 *  3. sleep, which ends at once if anything has changed since the first step.
 *
 * An eventcount is a word that a sleeper makes odd, and that a notification advances. So a
 * notifier that finds it even can skip the system call.
 */
#ifndef OZ_SYNC_PRIVATE_H
#define OZ_SYNC_PRIVATE_H

#include "base/spin.h"
#include "heap/private.h"

#define OZ_WAKE_ALL UINT32_MAX

/**
 * struct oz_waiter - the state of one wait, through all its sleeps
 * @zone: the zone
 * @timeout_ms: as the caller gave it
 * @is_lock: it waits for a mutex, which is no cancellation point
 * @deadline: 0 until it first sleeps, so that a short wait reads no clock
 * @departures: the zone's count before the last look
 */
struct oz_waiter {
	struct oz_zone *zone;
	int timeout_ms;
	bool is_lock;
	uint64_t deadline;
	uint32_t departures;
};

/**
 * struct oz_awaited - what a waiter sleeps on
 * @word: in the zone or its annex. With NULL, only a departure ends the sleep.
 * @value: it sleeps while @word has this. For an eventcount, start with 0, which means unarmed.
 * @is_eventcount: @word is one. It is armed only once a look has been in vain.
 * @wakes_one: the waker wakes only one sleeper. That one may be stopped before it acts, so the
 *	others wake by themselves now and then.
 */
struct oz_awaited {
	_Atomic uint32_t *word;
	uint32_t value;
	bool is_eventcount;
	bool wakes_one;
};

/* lock.c */
int oz_mutex_acquire(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object);
void oz_mutex_release(struct oz_zone *zone, struct oz_mutex *mutex);

/* mutex.c */
int oz_do_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, int timeout_ms);

/* pause/holder.c */
void oz_locks_move(struct oz_zone *zone, const struct objzone_block *old, oz_handle moved);

/* wait.c */
uint64_t oz_deadline(int timeout_ms);
int oz_need_status(struct oz_zone *zone, const char *action);
int oz_client_register_slowly(struct oz_zone *zone, const char *action);
bool oz_client_is_alive(struct oz_zone *zone, uint32_t client);
void oz_clients_recheck(struct oz_zone *zone);
bool oz_waiter_is_late(struct oz_waiter *waiter);
int oz_cmd_sleep(struct oz_waiter *waiter, struct oz_awaited *awaited);
int oz_cmd_wait(struct oz_waiter *waiter, unsigned int command, void *args, uint64_t deadline,
		__u64 *deadline_in_args);
int oz_cmd_touch_begin(struct oz_waiter *waiter, struct oz_work *work);
oz_ref oz_object_with(struct oz_zone *zone, const void *address);
int oz_lock_check_live(struct oz_zone *zone, oz_ref object);
int oz_lock_check_survives(struct oz_zone *zone, oz_ref object, uint32_t restores);
int oz_cmd_await_departure(struct oz_waiter *waiter, uint32_t client);
int oz_cmd_wake(struct oz_zone *zone, const _Atomic uint32_t *word, uint32_t count, uint32_t flags);

/* This has to work before a client puts its id in a lock, a port or a pool. */
static inline int oz_client_register(struct oz_zone *zone, const char *action)
{
	if (likely(atomic_load_explicit(&zone->registered_id, memory_order_relaxed)))
		return 0;
	return oz_client_register_slowly(zone, action);
}

/* As in POSIX, a call that may wait acts on a pending cancellation even if it then need not wait. */
static inline void oz_cancellation_point(int timeout_ms)
{
	if (timeout_ms)
		oz_os_cancel_test();
}

/* Pairs with the back end's release in ozc_client_detach(), which follows the client's sweep. */
static inline uint32_t oz_departures(const struct oz_zone *zone)
{
	return atomic_load_explicit(&zone->status->departures, memory_order_acquire);
}

/*
 * Look whether @is_done, and sleep in between. It gives 0, or fails as WAIT does, such as with
 * -ETIMEDOUT or -EINTR. Like the kernel's wait_event(), it is a macro so that @is_done can be any
 * expression.
 */
#define oz_cmd_wait_until(waiter, awaited, is_done) ({				\
	int wait_error = 0;							\
										\
	do									\
		(waiter)->departures = oz_departures((waiter)->zone);		\
	while (!(is_done) && !(wait_error = oz_cmd_sleep(waiter, awaited)));	\
	wait_error;								\
})

/* Whether @size bytes at @address are in the whole zone's mapping, and aligned for words. */
static inline bool oz_maps_words(const struct oz_zone *zone, const void *address, size_t size)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)zone->mapping.base;

	return size <= zone->mapping.size && offset <= zone->mapping.size - size &&
	       !(offset % sizeof(uint32_t));
}

/* The same, or in a view's window. */
static inline bool oz_holds_words(const struct oz_zone *zone, const void *address, size_t size)
{
	if (likely(!zone->view))
		return oz_maps_words(zone, address, size);
	return !((uintptr_t)address % sizeof(uint32_t)) && oz_view_handle_of(zone->view, address, size);
}

/* Returns the value to sleep on. Pairs with the load in oz_cmd_notify(). */
static inline uint32_t oz_eventcount_prepare(_Atomic uint32_t *eventcount)
{
	return atomic_fetch_or(eventcount, OBJZONE_GATE_ARMED) | OBJZONE_GATE_ARMED;
}

/*
 * Wake up to @count of those who sleep on @eventcount.
 *
 * What is awaited must have been stored with sequential consistency, or under the waiter's
 * mutex. Otherwise this load could pass that store, and both sides miss each other.
 */
static inline int oz_cmd_notify(struct oz_zone *zone, _Atomic uint32_t *eventcount, uint32_t count)
{
	if (likely(!(atomic_load(eventcount) & OBJZONE_GATE_ARMED)))
		return 0;
	return oz_cmd_wake(zone, eventcount, count, OBJZONE_WAKE_GATE);
}

#endif /* OZ_SYNC_PRIVATE_H */
