/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Queues of threads that sleep on words of a zone: who sleeps, who is woken, and what becomes of
 * an eventcount. How a thread sleeps is up to the platform, as is the lock around each queue.
 *
 * A futex cannot tell a sleeper that the process it waits for has died, nor that one died between
 * changing the word and waking it. Here every sleeper of a zone wakes whenever a client leaves,
 * and checks its own condition again.
 */
#ifndef _OBJZONE_CORE_SLEEP_H
#define _OBJZONE_CORE_SLEEP_H

#include "zone.h"

/* No aligned word has this handle, so those who wait for a name can queue under it. */
#define OZC_NAMES_HANDLE U32_MAX

/* A queue is a list of these, oldest first. Sleepers on different words may share one. */
struct ozc_sleeper {
	struct list_head node;
	u32 handle;
};

/* Take @sleeper off its queue, and wake it. Returns false if it had given up already. */
typedef bool (*ozc_wake_t)(struct ozc_sleeper *sleeper);

/*
 * Whether nothing has changed since the caller of WAIT looked. @word is NULL if it named none.
 * A waker changes the word or the count, and then takes the queue's lock, which orders both.
 */
static inline bool ozc_should_sleep(const struct ozc_zone *zone, const struct objzone_wait *args,
				    const atomic_t *word)
{
	if (READ_ONCE(zone->anchor->status.departures) != args->departures)
		return false;
	return !word || (u32)atomic_read(word) == args->value;
}

/* Carry out WAKE, whose handle is that of @word. Returns how many it woke. */
static inline int ozc_sleepers_wake(struct list_head *queue, const struct objzone_wake *args,
				    atomic_t *word, ozc_wake_t wake)
{
	struct ozc_sleeper *sleeper, *next;
	bool some_remain = false;
	u32 woken = 0;

	list_for_each_entry_safe(sleeper, next, queue, node) {
		if (sleeper->handle != args->handle)
			continue;
		some_remain = woken == args->count;
		if (some_remain)
			break;
		if (wake(sleeper))
			woken++;
	}
	/*
	 * Advance the eventcount, and clear its waiters bit if nobody still sleeps on it.
	 * Only under the queue's lock is it certain that no sleeper is about to be added.
	 */
	if (args->flags & OBJZONE_WAKE_GATE && (u32)atomic_read(word) & OBJZONE_GATE_ARMED)
		atomic_add(some_remain ? 2 : 1, word);
	return (int)woken;
}

static inline void ozc_sleepers_wake_all(struct list_head *queue, ozc_wake_t wake)
{
	struct ozc_sleeper *sleeper, *next;

	list_for_each_entry_safe(sleeper, next, queue, node)
		wake(sleeper);
}

#endif /* _OBJZONE_CORE_SLEEP_H */
