// SPDX-License-Identifier: MIT
#include <sys/param.h>
#include <time.h>

#include "sync/private.h"

#define NAP_MS 200

_Static_assert(offsetof(struct oz_status, last_saved) == offsetof(struct objzone_status, last_saved),
	       "the status is the module's");

uint64_t oz_deadline(int timeout_ms)
{
	struct timespec now;

	if (timeout_ms < 0)
		return UINT64_MAX;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)(now.tv_sec * 1000LL + timeout_ms) * 1000000 + (uint64_t)now.tv_nsec;
}

int oz_need_status(struct oz_zone *zone, const char *action)
{
	if (zone->stand_in)
		return oz_fail(ENOTSUP, "cannot %s: a zone from oz_save_open() has no clients", action);
	return zone->anchor ? 0 : oz_fail_call(zone, EBADF, action);
}

int oz_enrol_slowly(struct oz_zone *zone, const char *action)
{
	struct objzone_lease lease;
	int ret;

	/* A save then records this id as used, so that after a load nobody else has it. */
	ret = oz_device_call(zone, OBJZONE_IOC_LEASE, &lease);
	if (ret)
		return oz_fail_call(zone, -ret, action);
	atomic_store_explicit(&zone->enrolled, zone->client, memory_order_relaxed);
	return 0;
}

/* It asks the module only once per departure. In doubt a client is alive. */
bool oz_client_is_alive(struct oz_zone *zone, uint32_t client)
{
	_Atomic uint64_t *memo = &zone->alive[client % ARRAY_SIZE(zone->alive)];
	uint64_t sighting = (uint64_t)oz_departures(zone) << 32 | client;
	struct oz_client_info info;
	int ret;

	if (!client)
		return false;
	if (client == zone->client || atomic_load_explicit(memo, memory_order_relaxed) == sighting)
		return true;

	ret = oz_client_read(zone, client, &info);
	if (!ret)
		atomic_store_explicit(memo, sighting, memory_order_relaxed);
	return ret != -ESRCH;
}

/* Its first call starts the clock. */
bool oz_waiter_is_late(struct oz_waiter *waiter)
{
	if (!waiter->timeout_ms)
		return true;
	if (waiter->deadline)
		return waiter->timeout_ms > 0 && oz_deadline(0) >= waiter->deadline;
	waiter->deadline = oz_deadline(waiter->timeout_ms);
	return false;
}

static int sleep_at_most(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value,
			 int longest_ms)
{
	struct objzone_wait args = {
		.handle = word ? oz_handle_of(waiter->zone, (const void *)word) : 0,
		.value = value,
		.departures = waiter->departures,
	};
	int ret;

	/* A word that keeps changing must not put the deadline off. */
	if (oz_waiter_is_late(waiter))
		return -ETIMEDOUT;

	args.deadline = oz_deadline(longest_ms);
	args.deadline = MIN(args.deadline, waiter->deadline);
	do {
		ret = oz_device_call(waiter->zone, OBJZONE_IOC_WAIT, &args);
	} while (ret == -EINTR);
	return ret == -ETIMEDOUT && args.deadline < waiter->deadline ? 0 : ret;
}

/* Sleep while @word, if there is one, has @value. Returns 0 to have the caller look again. */
int oz_waiter_sleep(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value)
{
	return sleep_at_most(waiter, word, value, -1);
}

/* The same where only one sleeper is woken, as that one may be stopped before it acts. */
int oz_waiter_nap(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value)
{
	return sleep_at_most(waiter, word, value, NAP_MS);
}

/* Wait until @client has left, and has been swept. */
int oz_waiter_outlive(struct oz_waiter *waiter, uint32_t client)
{
	int ret;

	do {
		oz_waiter_look(waiter);
		if (!oz_client_is_alive(waiter->zone, client))
			return 0;
		ret = oz_waiter_sleep(waiter, NULL, 0);
	} while (!ret);
	return ret;
}

int oz_wake(struct oz_zone *zone, const _Atomic uint32_t *word, uint32_t count, uint32_t flags)
{
	struct objzone_wake args = { oz_handle_of(zone, (const void *)word), count, flags, 0 };
	int ret = oz_device_call(zone, OBJZONE_IOC_WAKE, &args);

	return ret < 0 ? ret : 0;
}
