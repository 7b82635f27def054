// SPDX-License-Identifier: MIT
/*
 * A mutex's word is its holder's client id, so taking it and saying who has it are
 * one write. Ids are never reused, so one that is no client's is a dead holder's.
 */
#include <objzone/sync.h>

#include "sync/private.h"

/* Someone may be asleep on the word. */
#define CONTENDED 0x80000000U

/*
 * Bit 0 of an event's word says that someone may be asleep. The rest counts sets and clears,
 * so its lowest bit is the state, and a waiter notices a set that was cleared again at once.
 */
#define EVENT_SET	2U
#define EVENT_AWAITED	1U

/* About as long as a short critical section. */
#define LOCK_SPINS 100

_Static_assert(sizeof(struct oz_mutex) == 4 && sizeof(struct oz_cond) == 8 &&
	       sizeof(struct oz_event) == 4, "one layout in both widths");

static _Atomic uint32_t *shared(uint32_t *word)
{
	return (_Atomic uint32_t *)word;
}

static int check(struct oz_zone *zone, const void *address, size_t size, const char *action)
{
	if (unlikely(!oz_holds_words(zone, address, size)))
		return oz_fail(-EINVAL, "cannot %s at %p: that is not an aligned address in this zone",
			       action, address);
	return oz_client_register(zone, action);
}

static int explain(struct oz_zone *zone, int ret, const char *action)
{
	if (ret == -ETIMEDOUT)
		return oz_fail(-ETIMEDOUT, "cannot %s: the time ran out", action);
	return ret ? oz_fail_call(zone, ret, action) : 0;
}

/*
 * The swap that unlocks pairs with the one that next locks. A dead holder makes none, and the
 * back end's count of departures takes its place.
 */
static bool swap(_Atomic uint32_t *word, uint32_t from, uint32_t to)
{
	return atomic_compare_exchange_strong_explicit(word, &from, to, memory_order_acq_rel,
						       memory_order_relaxed);
}

/* Put @ours in the word, or else make @awaited ready for a sleep. Sets @holder to who had it. */
static bool try_to_lock(const struct oz_waiter *waiter, struct oz_awaited *awaited, uint32_t *ours,
			uint32_t *holder)
{
	for (;;) {
		uint32_t seen = *awaited->word;

		*holder = seen & ~CONTENDED;
		if (!oz_client_is_alive(waiter->zone, *holder)) {
			if (swap(awaited->word, seen, *ours | (seen & CONTENDED)))
				return true;
		} else if (!waiter->timeout_ms || swap(awaited->word, seen, seen | CONTENDED)) {
			awaited->value = seen | CONTENDED;
			/* An unlock clears the bit and wakes only us, so we must wake the next. */
			*ours |= CONTENDED;
			return false;
		}
	}
}

static __attribute__((noinline)) int lock_slowly(struct oz_zone *zone, struct oz_mutex *mutex,
						 int timeout_ms)
{
	_Atomic uint32_t *word = shared(&mutex->word);
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms, .is_lock = true };
	struct oz_awaited awaited = { .word = word, .wakes_one = true };
	int ret = check(zone, mutex, sizeof(*mutex), "lock a mutex"), spins = LOCK_SPINS;
	uint32_t holder, ours = zone->client;

	if (ret)
		return ret;
	if (timeout_ms)
		oz_spin_until(!*word || *word & CONTENDED, spins-- > 0);
	else
		oz_clients_recheck(zone);

	ret = oz_cmd_wait_until(&waiter, &awaited, try_to_lock(&waiter, &awaited, &ours, &holder));
	oz_os_checker_acquire();
	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot lock the mutex at %#x in time: client %u holds it%s",
			       oz_handle_of(zone, mutex), holder,
			       holder == zone->client ? ", which is this one" : "");
	if (ret)
		return oz_fail_call(zone, ret, "lock a mutex");
	return holder > zone->status->last_saved ? OZ_HOLDER_DIED : 0;
}

/* The fast paths, which swap between 0 and this client's id. */
static inline bool swap_quickly(struct oz_zone *zone, struct oz_mutex *mutex, bool is_locking)
{
	uint32_t ours = atomic_load_explicit(&zone->registered_id, memory_order_relaxed);

	return likely(ours && oz_maps_words(zone, mutex, sizeof(*mutex)) &&
		      swap(shared(&mutex->word), is_locking ? 0 : ours, is_locking ? ours : 0));
}

int oz_do_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms)
{
	return swap_quickly(zone, mutex, true) ? 0 : lock_slowly(zone, mutex, timeout_ms);
}

/* Out of line and last in the fast path, so that this needs no stack frame. */
static __attribute__((noinline)) int lock_or_set_errno(struct oz_zone *zone, struct oz_mutex *mutex,
						       int timeout_ms)
{
	return oz_result(lock_slowly(zone, mutex, timeout_ms));
}

int oz_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms)
{
	return swap_quickly(zone, mutex, true) ? 0 : lock_or_set_errno(zone, mutex, timeout_ms);
}

static int unlock_slowly(struct oz_zone *zone, struct oz_mutex *mutex)
{
	_Atomic uint32_t *word = shared(&mutex->word);
	int ret = check(zone, mutex, sizeof(*mutex), "unlock a mutex");

	if (ret)
		return ret;
	oz_os_checker_release();
	if (swap(word, zone->client, 0))
		return 0;
	if (!swap(word, zone->client | CONTENDED, 0))
		return oz_fail(-EPERM,
			       "cannot unlock the mutex at %#x: this client does not hold it",
			       oz_handle_of(zone, mutex));
	return explain(zone, oz_cmd_wake(zone, word, 1, 0), "wake a mutex's waiter");
}

static __attribute__((noinline)) int unlock_or_set_errno(struct oz_zone *zone,
							 struct oz_mutex *mutex)
{
	return oz_result(unlock_slowly(zone, mutex));
}

int oz_mutex_unlock(struct oz_zone *zone, struct oz_mutex *mutex)
{
	return swap_quickly(zone, mutex, false) ? 0 : unlock_or_set_errno(zone, mutex);
}

static __attribute__((noinline)) void unlock_and_keep_error(struct oz_zone *zone,
							    struct oz_mutex *mutex)
{
	OZ_KEEP_ERROR;

	unlock_slowly(zone, mutex);
}

/* Unlock as a clean-up. A waiter that cannot be woken looks again by itself. */
void oz_mutex_release(struct oz_zone *zone, struct oz_mutex *mutex)
{
	if (!swap_quickly(zone, mutex, false))
		unlock_and_keep_error(zone, mutex);
}

/* @mutex is NULL once it is held again. */
struct released {
	struct oz_zone *zone;
	struct oz_mutex *mutex;
};

/* Whatever ended the wait, the caller expects to hold the mutex. */
static int relock(struct released *released)
{
	struct oz_mutex *mutex = released->mutex;
	struct oz_interrupt interrupt;
	int ret;

	released->mutex = NULL;
	oz_interrupt_watch(NULL, &interrupt);
	ret = mutex ? oz_do_mutex_lock(released->zone, mutex, -1) : 0;
	oz_interrupt_watch(&interrupt, NULL);
	return ret;
}

int oz_cond_wait(struct oz_zone *zone, struct oz_cond *cond, struct oz_mutex *mutex, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	struct released released OZ_CLEANUP(relock) = { zone, NULL };
	struct oz_awaited gate = { .word = shared(&cond->gate) };
	int slept;

	oz_cancellation_point(timeout_ms);
	if (oz_result(check(zone, cond, sizeof(*cond), "wait for a condition")))
		return -1;
	/*
	 * A client may have died since the caller tested its predicate. Sleeping on the count
	 * that the previous wait saw makes this one return at once in that case.
	 */
	waiter.departures = atomic_exchange(shared(&cond->departures), oz_departures(zone));
	gate.value = oz_eventcount_prepare(gate.word);
	if (oz_mutex_unlock(zone, mutex))
		return -1;

	released.mutex = mutex;
	slept = oz_cmd_sleep(&waiter, &gate);
	return oz_result(relock(&released) ?: explain(zone, slept, "wait for a condition"));
}

static int signal_cond(struct oz_zone *zone, struct oz_cond *cond, uint32_t count)
{
	return check(zone, cond, sizeof(*cond), "signal a condition") ?:
	       explain(zone, oz_cmd_notify(zone, shared(&cond->gate), count), "signal a condition");
}

int oz_cond_signal(struct oz_zone *zone, struct oz_cond *cond)
{
	return oz_result(signal_cond(zone, cond, 1));
}

int oz_cond_broadcast(struct oz_zone *zone, struct oz_cond *cond)
{
	return oz_result(signal_cond(zone, cond, OZ_WAKE_ALL));
}

int oz_event_set(struct oz_zone *zone, struct oz_event *event)
{
	_Atomic uint32_t *word = shared(&event->word);
	uint32_t seen;

	if (oz_result(check(zone, event, sizeof(*event), "set an event")))
		return -1;
	oz_os_checker_release();
	/* This is the only write, as a waiter may free the event at once. */
	do {
		seen = *word;
	} while (!swap(word, seen, (seen | EVENT_SET) & ~EVENT_AWAITED));

	if (!(seen & EVENT_AWAITED))
		return 0;
	return oz_result(explain(zone, oz_cmd_wake(zone, word, OZ_WAKE_ALL, 0), "set an event"));
}

int oz_event_clear(struct oz_zone *zone, struct oz_event *event)
{
	uint32_t seen;

	if (oz_result(check(zone, event, sizeof(*event), "clear an event")))
		return -1;
	seen = *shared(&event->word);
	/* If the swap fails, another has cleared it meanwhile. */
	if (seen & EVENT_SET)
		swap(shared(&event->word), seen, seen + EVENT_SET);
	return 0;
}

static int await_event(struct oz_zone *zone, struct oz_event *event, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	struct oz_awaited awaited = { .word = shared(&event->word) };
	int ret;

	oz_cancellation_point(timeout_ms);
	ret = check(zone, event, sizeof(*event), "wait for an event");
	if (ret)
		return ret;
	awaited.value = *awaited.word | EVENT_AWAITED;
	if (awaited.value & EVENT_SET)
		return 0;
	if (timeout_ms)
		swap(awaited.word, awaited.value & ~EVENT_AWAITED, awaited.value);
	ret = oz_cmd_wait_until(&waiter, &awaited,
				(*awaited.word | EVENT_AWAITED) != awaited.value);
	return explain(zone, ret, "wait for an event");
}

int oz_event_wait(struct oz_zone *zone, struct oz_event *event, int timeout_ms)
{
	int ret = await_event(zone, event, timeout_ms);

	oz_os_checker_acquire();
	return oz_result(ret);
}
