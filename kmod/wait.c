// SPDX-License-Identifier: GPL-2.0
/* Sleeping on a word of the zone or for a name, and what other clients ask of a client. */
#include <linux/hash.h>
#include <linux/hrtimer.h>
#include <linux/pid.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "client.h"
#include "core/sleep.h"
#include "wait.h"

/* It lives on its task's stack. A waker takes it off the list, under the bucket's lock. */
struct oz_sleeper {
	struct ozc_sleeper core;
	struct task_struct *task;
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
	struct oz_backing *backing = objzone_is_in_annex(handle) ? &zone->annex : &zone->data;
	u32 offset = round_down(handle, sizeof(u32));
	struct page *page;

	page = oz_memory_get(backing, offset / PAGE_SIZE, true);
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
	if (!list_empty_careful(&sleeper->core.node))
		expired = !schedule_hrtimeout_range(left == KTIME_MAX ? NULL : &left,
						    current->timer_slack_ns, HRTIMER_MODE_REL);
	__set_current_state(TASK_RUNNING);

	spin_lock(&bucket->lock);
	woken = list_empty(&sleeper->core.node);
	list_del(&sleeper->core.node);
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
	struct oz_sleeper sleeper = { .task = current, .core.handle = args->handle };
	struct oz_bucket *bucket = oz_bucket_of(zone, args->handle);
	atomic_t *word = args->handle ? oz_word_get(zone, args->handle) : NULL;
	ktime_t left = oz_time_left(args->deadline);
	bool changed;

	if (IS_ERR(word))
		return PTR_ERR(word);

	spin_lock(&bucket->lock);
	changed = !ozc_should_sleep(&zone->core, args, word);
	if (!changed && left > 0)
		list_add_tail(&sleeper.core.node, &bucket->sleepers);
	spin_unlock(&bucket->lock);
	if (word)
		oz_word_put(word);

	if (changed)
		return 0;
	return left > 0 ? oz_sleep(bucket, &sleeper, left) : -ETIMEDOUT;
}

static bool oz_sleeper_wake(struct ozc_sleeper *core)
{
	struct oz_sleeper *sleeper = container_of(core, struct oz_sleeper, core);

	list_del_init_careful(&core->node);
	wake_up_process(sleeper->task);
	return true;
}

/* Returns how many it woke. */
int oz_wake(struct oz_zone *zone, const struct objzone_wake *args)
{
	struct oz_bucket *bucket = oz_bucket_of(zone, args->handle);
	atomic_t *word = oz_word_get(zone, args->handle);
	int woken;

	if (IS_ERR(word))
		return PTR_ERR(word);

	spin_lock(&bucket->lock);
	woken = ozc_sleepers_wake(&bucket->sleepers, args, word, oz_sleeper_wake);
	spin_unlock(&bucket->lock);

	oz_word_put(word);
	return woken;
}

/* Sleep while ozc_names_added() is @added. Returns 0 to have the caller search again. */
int oz_wait_for_name(struct oz_zone *zone, u32 added, u64 deadline)
{
	ktime_t left = oz_time_left(deadline);
	int ret;

	if (left <= 0)
		return -ETIMEDOUT;
	ret = wait_event_interruptible_hrtimeout(zone->waiting.name_seekers,
						 ozc_names_added(&zone->core.names) != added, left);
	return ret == -ERESTARTSYS ? ret : 0;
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
	int i;

	for (i = 0; i < ARRAY_SIZE(waiting->buckets); i++) {
		spin_lock(&waiting->buckets[i].lock);
		ozc_sleepers_wake_all(&waiting->buckets[i].sleepers, oz_sleeper_wake);
		spin_unlock(&waiting->buckets[i].lock);
	}
	wake_up_interruptible_poll(&waiting->pollers, EPOLLIN | EPOLLRDNORM);
}

void ozc_platform_ring(struct ozc_client *core)
{
	struct oz_client *client = container_of(core, struct oz_client, core);

	wake_up_interruptible_poll(&client->bell, EPOLLIN | EPOLLRDNORM);
}

int ozc_platform_pid(const struct ozc_client *client)
{
	return pid_vnr(container_of(client, const struct oz_client, core)->pid);
}
