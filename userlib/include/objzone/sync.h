/* SPDX-License-Identifier: MIT */
/*
 * Mutexes, conditions and events that live in objects. All zeros is the initial
 * state, and none needs destroying. In a type, their kinds are "mutex", "cond" and "event".
 * One ends with its object. A list refuses to move an element whose mutex is held.
 *
 * A @timeout_ms of 0 does not wait, and a negative one has no limit. Waits go on
 * after a signal handler has run. They are cancellation points, but taking a mutex is none.
 */
#ifndef OBJZONE_SYNC_H
#define OBJZONE_SYNC_H

#include <objzone.h>

OZ_BEGIN_

struct oz_mutex {
	oz_lock_word_ word;
};

struct oz_cond {
	oz_lock_word_ gate;
	oz_lock_word_ departures;
};

struct oz_event {
	oz_lock_word_ word;
};

/* The caller has the mutex, and what it guards may be half changed. */
#define OZ_HOLDER_DIED 1

/**
 * oz_mutex_lock() - take a mutex, which is not recursive
 * @zone: the zone
 * @mutex: in that zone
 * @timeout_ms: the longest to wait, besides any time for which a save pauses the zone
 *
 * The holder is the client, so any of its threads may unlock, and the exit of one
 * thread is no death. There is no priority inheritance.
 *
 * Return: 0; OZ_HOLDER_DIED if its last holder died or closed the zone without
 * unlocking, even before the zone was saved and loaded; or -1 with errno ETIMEDOUT,
 * or ESTALE if its object is freed meanwhile. In a transaction, a wait that could never
 * end gives EDEADLK.
 */
OZ_API int oz_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms);

/**
 * oz_mutex_unlock() - release a mutex
 * @zone: the zone
 * @mutex: in that zone
 *
 * A transaction that may have changed what it guards keeps it from others until it ends.
 *
 * Return: 0, or -1 with errno EPERM if this client does not hold it.
 */
OZ_API int oz_mutex_unlock(struct oz_zone *zone, struct oz_mutex *mutex);

/**
 * oz_mutex_abandon() - release a mutex as a death would
 * @zone: the zone
 * @mutex: in that zone
 *
 * This is for a caller that has got OZ_HOLDER_DIED and cannot repair. The next holder is told too.
 *
 * Return: as oz_mutex_unlock().
 */
OZ_API int oz_mutex_abandon(struct oz_zone *zone, struct oz_mutex *mutex);

/**
 * oz_mutex_exempt() - let saves go on while this mutex is held
 * @zone: the zone
 * @mutex: which this client holds
 *
 * This is for a mutex that is held for good, as a role or a sign of life, and guards nothing that
 * is half changed. It lasts until the next unlock, which oz_cond_wait() makes too. In a snapshot
 * or a save the mutex is free.
 *
 * Return: 0, or -1 with errno EPERM if this client does not hold it.
 */
OZ_API int oz_mutex_exempt(struct oz_zone *zone, struct oz_mutex *mutex);

/**
 * oz_cond_wait() - release a mutex, wait for a signal, and take the mutex again
 * @zone: the zone
 * @cond: in that zone
 * @mutex: which the caller holds
 * @timeout_ms: the longest to wait for the signal; taking @mutex has no limit
 *
 * It may return with no signal, and does if a client has left the zone since the
 * last wait began. So a loop that tests a peer's life under @mutex sees it die.
 * If the thread is cancelled here, its cleanup handlers run with @mutex held.
 *
 * Return: as oz_mutex_lock(), but @mutex is held after ETIMEDOUT and EINTR too, and after
 * EDEADLK, which means that a transaction has to keep it.
 */
OZ_API int oz_cond_wait(struct oz_zone *zone, struct oz_cond *cond, struct oz_mutex *mutex,
			int timeout_ms);

/**
 * oz_cond_signal() - wake at least one waiter, if there is any
 * @zone: the zone
 * @cond: in that zone
 *
 * Return: 0 or -1.
 */
OZ_API int oz_cond_signal(struct oz_zone *zone, struct oz_cond *cond);

/**
 * oz_cond_broadcast() - wake every waiter
 * @zone: the zone
 * @cond: in that zone
 *
 * Return: 0 or -1.
 */
OZ_API int oz_cond_broadcast(struct oz_zone *zone, struct oz_cond *cond);

/**
 * oz_event_set() - release every waiter, and later ones until oz_event_clear()
 * @zone: the zone
 * @event: in that zone. Its last waiter may free it before this returns.
 *
 * Return: 0 or -1.
 */
OZ_API int oz_event_set(struct oz_zone *zone, struct oz_event *event);

/**
 * oz_event_clear() - make later waiters wait
 * @zone: the zone
 * @event: in that zone
 *
 * Return: 0 or -1.
 */
OZ_API int oz_event_clear(struct oz_zone *zone, struct oz_event *event);

/**
 * oz_event_wait() - wait until an event is set, however briefly
 * @zone: the zone
 * @event: in that zone
 * @timeout_ms: the longest to wait
 *
 * Return: 0, or -1 with errno ETIMEDOUT.
 */
OZ_API int oz_event_wait(struct oz_zone *zone, struct oz_event *event, int timeout_ms);

/**
 * struct oz_interrupt - when a thread's waits are to end early
 * @is_wanted: asked after each signal handler, and five times a second, while a call waits for
 *	another thread or process. If it gives other than 0, the call fails with EINTR. It may be NULL.
 * @arg: its argument
 */
struct oz_interrupt {
	int (*is_wanted)(void *arg) OZ_PADDED_(void *);
	void *arg;
};

/**
 * oz_interrupt_watch() - let an interpreter end this thread's waits, as at Ctrl-C
 * @watch: which is copied, or NULL for none
 * @previous: NULL, or where to put the one that it replaces
 *
 * It does not apply inside the linked functions that the thread runs, nor while it waits
 * for an export to be withdrawn.
 */
OZ_API void oz_interrupt_watch(const struct oz_interrupt *watch, struct oz_interrupt *previous);

OZ_END_

#endif /* OBJZONE_SYNC_H */
