// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeping on a word of the zone or for a name, and polling a client.
 *
 * A futex cannot tell a sleeper that the process it waits for has died, nor that
 * one died between changing the word and waking it. Here every sleeper of a zone
 * wakes whenever a client leaves, and checks its own condition again.
 */
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "client.h"
#include "core/command.h"
#include "device.h"
#include "wait.h"

/* It lives on its task's stack. A waker takes it off the list, under the bucket's lock. */
struct oz_sleeper {
	struct list_head node;
	struct task_struct *task;
	u32 handle;
};

void oz_waiting_init(struct oz_waiting *waiting)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(waiting->buckets); i++) {
		spin_lock_init(&waiting->buckets[i].lock);
		INIT_LIST_HEAD(&waiting->buckets[i].sleepers);
	}
	init_waitqueue_head(&waiting->pollers);
	init_waitqueue_head(&waiting->name_seekers);
}

/* The time until @deadline, which is on the monotonic clock of the caller's time namespace. */
static ktime_t oz_time_left(u64 deadline)
{
	struct timespec64 now;

	if (deadline >= KTIME_MAX)
		return KTIME_MAX;
	ktime_get_ts64(&now);
	timens_add_monotonic(&now);
	return deadline - timespec64_to_ktime(now);
}

static struct oz_bucket *oz_bucket_of(struct oz_zone *zone, u32 handle)
{
	return &zone->waiting.buckets[hash_32(handle, OZ_BUCKET_BITS)];
}

/* The word at @handle, which the core has checked. Release it with oz_word_put(). */
static atomic_t *oz_word_get(struct oz_zone *zone, u32 handle)
{
	u32 offset = handle - 1;
	struct page *page;

	page = oz_memory_get(zone, offset / PAGE_SIZE, true);
	return IS_ERR(page) ? ERR_CAST(page) : page_address(page) + offset_in_page(offset);
}

static void oz_word_put(atomic_t *word)
{
	oz_memory_put(virt_to_page(word));
}

static int oz_sleep(struct oz_bucket *bucket, struct oz_sleeper *sleeper, ktime_t left)
{
	bool expired = false, woken;

	set_current_state(TASK_INTERRUPTIBLE);
	if (!list_empty_careful(&sleeper->node))
		expired = !schedule_hrtimeout_range(left == KTIME_MAX ? NULL : &left,
						    current->timer_slack_ns, HRTIMER_MODE_REL);
	__set_current_state(TASK_RUNNING);

	spin_lock(&bucket->lock);
	woken = list_empty(&sleeper->node);
	list_del(&sleeper->node);
	spin_unlock(&bucket->lock);

	/* Report a wake-up even after a timeout or a signal, or it would be lost to everyone. */
	if (woken)
		return 0;
	if (expired)
		return -ETIMEDOUT;
	return signal_pending(current) ? -ERESTARTSYS : 0;
}

int oz_wait(struct oz_zone *zone, const struct objzone_wait *args)
{
	struct oz_sleeper sleeper = { .task = current, .handle = args->handle };
	struct oz_bucket *bucket = oz_bucket_of(zone, args->handle);
	atomic_t *word = args->handle ? oz_word_get(zone, args->handle) : NULL;
	ktime_t left = oz_time_left(args->deadline);
	bool changed;

	if (IS_ERR(word))
		return PTR_ERR(word);

	spin_lock(&bucket->lock);
	/* A waker changes the word or the count, and then takes this lock, which orders both. */
	changed = READ_ONCE(zone->core.anchor->status.departures) != args->departures ||
		  (word && (u32)atomic_read(word) != args->value);
	if (!changed && left > 0)
		list_add_tail(&sleeper.node, &bucket->sleepers);
	spin_unlock(&bucket->lock);
	if (word)
		oz_word_put(word);

	if (changed)
		return 0;
	return left > 0 ? oz_sleep(bucket, &sleeper, left) : -ETIMEDOUT;
}

static void oz_sleeper_wake(struct oz_sleeper *sleeper)
{
	list_del_init_careful(&sleeper->node);
	wake_up_process(sleeper->task);
}

/* Returns how many it woke. */
int oz_wake(struct oz_zone *zone, const struct objzone_wake *args)
{
	struct oz_bucket *bucket = oz_bucket_of(zone, args->handle);
	atomic_t *word = oz_word_get(zone, args->handle);
	struct oz_sleeper *sleeper, *next;
	bool some_remain = false;
	u32 woken = 0;

	if (IS_ERR(word))
		return PTR_ERR(word);

	spin_lock(&bucket->lock);
	list_for_each_entry_safe(sleeper, next, &bucket->sleepers, node) {
		if (sleeper->handle != args->handle)
			continue;
		some_remain = woken == args->count;
		if (some_remain)
			break;
		oz_sleeper_wake(sleeper);
		woken++;
	}
	/*
	 * Advance the eventcount, and clear its waiters bit if nobody still sleeps on it.
	 * Only under this lock is it certain that no sleeper is about to be added.
	 */
	if (args->flags & OBJZONE_WAKE_GATE && atomic_read(word) & OBJZONE_GATE_ARMED)
		atomic_add(some_remain ? 2 : 1, word);
	spin_unlock(&bucket->lock);

	oz_word_put(word);
	return woken;
}

/* Find a name, and wait for it to be added if @entry has a deadline. */
int oz_wait_for_name(struct oz_client *client, struct objzone_entry *entry)
{
	struct oz_zone *zone = oz_client_zone(client);
	struct ozc_names *names = &zone->core.names;

	for (;;) {
		ktime_t left;
		u64 seen;
		int ret;

		ret = ozc_cmd_name_find(&client->core, entry, &seen);
		if (ret != -ENOENT || !entry->deadline)
			return ret;

		left = oz_time_left(entry->deadline);
		if (left <= 0)
			return -ETIMEDOUT;
		ret = wait_event_interruptible_hrtimeout(zone->waiting.name_seekers,
							 ozc_names_added_since(names, seen), left);
		if (ret == -ERESTARTSYS)
			return ret;
	}
}

void oz_announce_name(struct oz_waiting *waiting)
{
	wake_up_interruptible_all(&waiting->name_seekers);
}

void oz_announce_joined(struct oz_waiting *waiting)
{
	wake_up_interruptible_poll(&waiting->pollers, EPOLLIN | EPOLLRDNORM);
}

/*
 * The core has counted a departure. oz_wait() reads that count under its bucket's lock, so
 * a task either sees the new count or is on a list by the time that we get there.
 */
void oz_announce_left(struct oz_waiting *waiting)
{
	struct oz_sleeper *sleeper, *next;
	int i;

	for (i = 0; i < ARRAY_SIZE(waiting->buckets); i++) {
		spin_lock(&waiting->buckets[i].lock);
		list_for_each_entry_safe(sleeper, next, &waiting->buckets[i].sleepers, node)
			oz_sleeper_wake(sleeper);
		spin_unlock(&waiting->buckets[i].lock);
	}
	wake_up_interruptible_poll(&waiting->pollers, EPOLLIN | EPOLLRDNORM);
}

void ozc_platform_ring(struct ozc_client *core)
{
	struct oz_client *client = container_of(core, struct oz_client, core);

	wake_up_interruptible_poll(&client->bell, EPOLLIN | EPOLLRDNORM);
}

__poll_t oz_poll(struct file *file, poll_table *table)
{
	struct oz_client *client = file->private_data;
	struct oz_zone *zone = oz_client_zone(client);

	if (!zone)
		return EPOLLERR;

	poll_wait(file, &client->bell, table);
	poll_wait(file, &zone->waiting.pollers, table);
	return ozc_client_has_events(&client->core) ? EPOLLIN | EPOLLRDNORM : 0;
}
