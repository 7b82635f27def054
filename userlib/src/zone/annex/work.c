// SPDX-License-Identifier: MIT
/* Going through the door, and waiting there while it is closed. tally.h says what that is for. */
#include "zone/annex/tally.h"

static _Thread_local struct oz_work *innermost;

/* Whether the calling thread is in some work on this client. */
bool oz_is_at_work(const struct oz_zone *zone)
{
	for (const struct oz_work *work = innermost; work; work = work->outer) {
		if (work->zone == zone)
			return true;
	}
	return false;
}

static struct oz_tally *common_tally(struct oz_zone *zone)
{
	struct oz_tally *first = NULL, *tally = zone->common_tally;

	if (likely(tally))
		return tally;
	tally = oz_tally_claim(zone, 0);
	if (IS_ERR(tally) || atomic_compare_exchange_strong(&zone->common_tally, &first, tally))
		return tally;
	oz_tally_release(tally);
	return first;
}

static _Atomic uint32_t *count_of(struct oz_tally *tally, enum oz_work_kind kind)
{
	return kind == OZ_CHANGES_HEAP ? &tally->begun : &tally->touching;
}

/* Returns 0 if the door is open. One that a dead restorer has left closed is opened. */
static int look_at_door(struct oz_zone *zone)
{
	uint32_t closer = zone->door->closer;

	if (unlikely(closer) && closer != zone->client &&
	    oz_backend_call_briefly(zone, OBJZONE_IOC_CHECK_OWNER, &(uint32_t){ closer }) == -ESRCH)
		atomic_compare_exchange_strong(&zone->door->closer, &closer, 0);
	return unlikely(zone->door->closer) ? -EINPROGRESS : oz_cmd_restore_state(zone);
}

/*
 * Begin some work, and count it in the thread's @tally, or with NULL in the client's. Gives
 * -EINPROGRESS if it has to wait for a restore. What cannot change the zone begins no work.
 */
int oz_cmd_work_try(struct oz_work *work, struct oz_zone *zone, struct oz_tally *tally, enum oz_work_kind kind)
{
	int ret;

	oz_fork_catch_up();
	if (!zone->status || zone->flags & OZ_RDONLY || oz_is_at_work(zone))
		return 0;
	if (!tally)
		tally = common_tally(zone);
	if (IS_ERR(tally))
		return PTR_ERR(tally);

	/* Either a restorer sees the count, or we see that it has closed the door. */
	++*count_of(tally, kind);
	if (unlikely(zone->door->closer | zone->status->restorer)) {
		--*count_of(tally, kind);
		ret = look_at_door(zone);
		return ret ? ret : -EINPROGRESS;
	}

	*work = (struct oz_work){ zone, tally, kind, innermost };
	innermost = work;
	return 0;
}

/* Returns 0 to have the caller try again. */
static int sleep_at_door(struct oz_zone *zone)
{
	struct objzone_wait args = {
		.deadline = oz_os_now_ns() + OZ_BRIEF_SLEEP_MS * 1000000ULL,
		.handle = OZ_ANNEX_TALLIES + OBJZONE_IN_ANNEX,
		.departures = zone->status->departures,
	};
	int ret;

	zone->door->is_awaited = true;
	ret = look_at_door(zone);
	if (ret != -EINPROGRESS)
		return ret;
	args.value = zone->door->closer;
	if (!args.value)
		return oz_cmd_await_restore(zone);

	ret = zone->backend->wait(zone, OBJZONE_IOC_WAIT, &args, false);
	return ret == -ETIMEDOUT || ret == -EINTR ? 0 : ret;
}

/* The same, but it waits for as long as a restore takes. */
int oz_cmd_work_begin(struct oz_work *work, struct oz_zone *zone, struct oz_tally *tally, enum oz_work_kind kind)
{
	int ret;

	while (unlikely((ret = oz_cmd_work_try(work, zone, tally, kind)) == -EINPROGRESS)) {
		ret = sleep_at_door(zone);
		if (ret)
			break;
	}
	return ret;
}

void oz_work_end_slowly(struct oz_work *work)
{
	struct oz_tally *tally = work->tally;

	innermost = work->outer;
	work->tally = NULL;
	if (unlikely(!work->zone))
		return;
	if (work->kind == OZ_TOUCHES_OBJECT)
		tally->touching--;
	else if (tally->thread)
		oz_tally_add(&tally->ended, 1);
	else
		tally->ended++;
}

/* The child is another client of a shared zone, and the tallies are the parent's. A callback may have forked it. */
void oz_work_forked(struct oz_zone *zone)
{
	for (struct oz_work *work = innermost; work; work = work->outer) {
		if (work->zone == zone)
			work->zone = NULL;
	}

	zone->common_tally = NULL;
	if (!oz_zone_is_shared(zone) && zone->door) {
		oz_tallies_release(zone);
		zone->door->closer = 0;
	}
}

/* A sleeper that cannot be woken looks again by itself. */
void oz_door_open(struct oz_zone *zone)
{
	struct objzone_wake args = { .handle = OZ_ANNEX_TALLIES + OBJZONE_IN_ANNEX, .count = UINT32_MAX };

	zone->door->closer = 0;
	if (atomic_exchange(&zone->door->is_awaited, false))
		oz_backend_call(zone, OBJZONE_IOC_WAKE, &args);
}
