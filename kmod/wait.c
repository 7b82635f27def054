// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeping on a word of the zone, and polling a client.
 *
 * A futex cannot tell a sleeper that the process it waits for has died, nor that
 * one died between changing the word and waking it. Here every sleeper of a zone
 * wakes whenever a client leaves, and looks for itself.
 */
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "internal.h"

/* On its task's stack. Whoever takes it off the list, under the lock, has woken it. */
struct oz_sleeper {
	struct list_head node;
	struct task_struct *task;
	u32 handle;
};

int oz_waiting_init(struct oz_waiting *waiting, u32 last_saved)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(waiting->buckets); i++) {
		spin_lock_init(&waiting->buckets[i].lock);
		INIT_LIST_HEAD(&waiting->buckets[i].sleepers);
	}
	init_waitqueue_head(&waiting->pollers);

	waiting->status = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!waiting->status)
		return -ENOMEM;
	waiting->status->last_saved = last_saved;
	return 0;
}

void oz_waiting_destroy(struct oz_waiting *waiting)
{
	free_page((unsigned long)waiting->status);
}

/* Until @deadline on the caller's own monotonic clock. */
ktime_t oz_time_left(u64 deadline)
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

/* The word at @handle, for oz_word_put(). */
static atomic_t *oz_word_get(struct oz_zone *zone, u32 handle)
{
	u32 offset = handle - 1;
	struct page *page;

	if (offset >= zone->size)
		return ERR_PTR(-ERANGE);
	if (offset % sizeof(atomic_t))
		return ERR_PTR(-EINVAL);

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

	/* A wake-up counts before all else, since no other sleeper got it. */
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
	changed = READ_ONCE(zone->waiting.status->departures) != args->departures ||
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
	/* Only under this lock is it certain that the gate has no sleeper left. */
	if (args->flags & OBJZONE_WAKE_GATE && atomic_read(word) & OBJZONE_GATE_ARMED)
		atomic_add(some_remain ? 2 : 1, word);
	spin_unlock(&bucket->lock);

	oz_word_put(word);
	return woken;
}

/* Grows with every arrival and departure. */
static u32 oz_changes(const struct oz_zone *zone)
{
	const struct objzone_status *status = zone->waiting.status;

	return READ_ONCE(status->last_joined) + READ_ONCE(status->departures);
}

/* @client has been entered in @zone's table. */
void oz_announce_joined(struct oz_zone *zone, struct oz_client *client)
{
	lockdep_assert_held(&zone->user->lock);

	/* Whoever reads the id must find the client. */
	smp_store_release(&zone->waiting.status->last_joined, client->id);
	client->changes_seen = oz_changes(zone);
	wake_up_interruptible_poll(&zone->waiting.pollers, EPOLLIN | EPOLLRDNORM);
}

/* A client has been swept, and erased from @zone's table. */
void oz_announce_left(struct oz_zone *zone)
{
	struct oz_waiting *waiting = &zone->waiting;
	struct oz_sleeper *sleeper, *next;
	int i;

	lockdep_assert_held(&zone->lock);

	/* Whoever reads the count must no longer find the client. */
	smp_store_release(&waiting->status->departures, waiting->status->departures + 1);
	for (i = 0; i < ARRAY_SIZE(waiting->buckets); i++) {
		spin_lock(&waiting->buckets[i].lock);
		list_for_each_entry_safe(sleeper, next, &waiting->buckets[i].sleepers, node)
			oz_sleeper_wake(sleeper);
		spin_unlock(&waiting->buckets[i].lock);
	}
	wake_up_interruptible_poll(&waiting->pollers, EPOLLIN | EPOLLRDNORM);
}

int oz_ring(struct oz_zone *zone, u32 id)
{
	struct oz_client *client;

	/* A client is erased, under this lock, before it is freed. */
	xa_lock(&zone->clients);
	client = xa_load(&zone->clients, id);
	if (client) {
		WRITE_ONCE(client->rung, true);
		wake_up_interruptible_poll(&client->bell, EPOLLIN | EPOLLRDNORM);
	}
	xa_unlock(&zone->clients);
	return client ? 0 : -ESRCH;
}

void oz_acknowledge(struct oz_client *client)
{
	/* With the lock, a ring either stays or has its cause seen by the caller. */
	xa_lock(&client->zone->clients);
	WRITE_ONCE(client->rung, false);
	WRITE_ONCE(client->changes_seen, oz_changes(client->zone));
	xa_unlock(&client->zone->clients);
}

__poll_t oz_poll(struct file *file, poll_table *table)
{
	struct oz_client *client = file->private_data;
	struct oz_zone *zone = oz_client_zone(client);

	if (!zone)
		return EPOLLERR;

	poll_wait(file, &client->bell, table);
	poll_wait(file, &zone->waiting.pollers, table);
	if (READ_ONCE(client->rung) || READ_ONCE(client->changes_seen) != oz_changes(zone))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}
