// SPDX-License-Identifier: MIT
/* Conditions and events. */
#include <sys/param.h>

#include "sync/tx/tx.h"
#include "sync/word.h"

/*
 * Bit 0 of an event's word says that someone may be asleep. The rest counts sets and clears,
 * so its lowest bit is the state, and a waiter notices a set that was cleared again at once.
 */
#define EVENT_SET	2U
#define EVENT_AWAITED	1U

/* @mutex, which lay in @object after so many @restores, is NULL once it is held again. */
struct released {
	struct oz_zone *zone;
	struct oz_mutex *mutex;
	oz_ref object;
	uint32_t restores;
};

/* Whatever ended the wait, the caller expects to hold the mutex, if that is still there. */
static int relock(struct released *released)
{
	struct oz_mutex *mutex = released->mutex;
	struct oz_interrupt interrupt;
	int ret;

	released->mutex = NULL;
	oz_interrupt_watch(NULL, &interrupt);
	ret = mutex ? oz_lock_check_survives(released->zone, released->object, released->restores) ?:
		      oz_do_mutex_lock(released->zone, mutex, released->object, -1) : 0;
	oz_interrupt_watch(&interrupt, NULL);
	return ret;
}

int oz_cond_wait(struct oz_zone *zone, struct oz_cond *cond, struct oz_mutex *mutex, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	struct released released OZ_CLEANUP(relock) = { zone, NULL, 0, 0 };
	struct oz_awaited gate = { .word = shared(&cond->gate) };
	oz_ref object;
	int ret, slept;

	oz_cancellation_point(timeout_ms);
	if (oz_result(check(zone, cond, sizeof(*cond), "wait for a condition") ?: oz_tx_check_wait(zone, mutex)))
		return -1;
	/*
	 * A client may have died since the caller tested its predicate. Sleeping on the count
	 * that the previous wait saw makes this one return at once in that case.
	 */
	waiter.departures = atomic_exchange(shared(&cond->departures), oz_departures(zone));
	gate.value = oz_eventcount_prepare(gate.word);
	released.restores = oz_restores(zone);
	object = oz_object_with(zone, cond);
	released.object = oz_object_with(zone, mutex);
	if (oz_mutex_unlock(zone, mutex))
		return -1;

	released.mutex = mutex;
	slept = oz_cmd_sleep(&waiter, &gate);
	ret = relock(&released);
	if (ret >= 0 && oz_restores(zone) != released.restores && oz_lock_check_survives(zone, object, released.restores))
		ret = -ESTALE;
	return oz_result(ret ?: explain(zone, slept, "wait for a condition"));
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

/**
 * struct event_wait - a wait for an event, which goes on after a restore that its object survives
 * @waiter: its timeout
 * @awaited: the event's word
 * @object: the one that has it, once it is known that there will be a sleep
 * @restores: the zone's count when the word was armed
 */
struct event_wait {
	struct oz_waiter waiter;
	struct oz_awaited awaited;
	oz_ref object;
	uint32_t restores;
};

/* Returns 1 if the event is set. */
static int arm_event(struct event_wait *wait)
{
	struct oz_awaited *awaited = &wait->awaited;
	struct oz_zone *zone = wait->waiter.zone;
	OZ_WORK(work);
	int ret = explain(zone, oz_cmd_touch_begin(&wait->waiter, &work), "wait for an event");

	if (!ret)
		ret = oz_lock_check_survives(zone, wait->object, wait->restores);
	if (ret)
		return ret;

	wait->restores = oz_restores(zone);
	awaited->value = *awaited->word | EVENT_AWAITED;
	if (awaited->value & EVENT_SET)
		return 1;
	if (wait->waiter.timeout_ms) {
		wait->object = wait->object ?: oz_object_with(zone, (const void *)awaited->word);
		swap(awaited->word, awaited->value & ~EVENT_AWAITED, awaited->value);
	}
	return 0;
}

static int await_event(struct oz_zone *zone, struct oz_event *event, int timeout_ms)
{
	struct event_wait wait = { { .zone = zone, .timeout_ms = timeout_ms }, { .word = shared(&event->word) }, 0, 0 };
	int ret;

	oz_cancellation_point(timeout_ms);
	ret = check(zone, event, sizeof(*event), "wait for an event");
	while (!ret && !(ret = arm_event(&wait))) {
		ret = oz_cmd_wait_until(&wait.waiter, &wait.awaited,
					(*wait.awaited.word | EVENT_AWAITED) != wait.awaited.value ||
					oz_is_restored_since(zone, wait.restores));
		if (ret || !oz_is_restored_since(zone, wait.restores))
			return explain(zone, ret, "wait for an event");
	}
	return MIN(ret, 0);
}

int oz_event_wait(struct oz_zone *zone, struct oz_event *event, int timeout_ms)
{
	int ret = await_event(zone, event, timeout_ms);

	oz_os_checker_acquire();
	return oz_result(ret);
}
