// SPDX-License-Identifier: MIT
/* Waiting in the back end, and finding out whether a client is alive. */
#include <sys/param.h>

#include "sync/private.h"

#define BRIEF_SLEEP_MS 200

/*
 * The layer's state: clients that were found alive, by a hash of the id. Low 32 bits: the id.
 * High 32 bits: the zone's count of departures at the time. While that count is the same,
 * the client is still there.
 */
struct alive_cache {
	_Alignas(8) _Atomic uint64_t entries[32];
};

static const struct oz_layer sync_layer = { .id = OZ_LAYER_SYNC, .size = sizeof(struct alive_cache) };

uint64_t oz_deadline(int timeout_ms)
{
	return timeout_ms < 0 ? UINT64_MAX : oz_os_now_ns() + (uint64_t)timeout_ms * 1000000;
}

int oz_need_status(struct oz_zone *zone, const char *action)
{
	if (!oz_zone_has_clients(zone))
		return oz_fail(-ENOTSUP, "cannot %s: a zone from oz_save_open() has no clients", action);
	return zone->status ? 0 : oz_fail_call(zone, -EBADF, action);
}

int oz_client_register_slowly(struct oz_zone *zone, const char *action)
{
	struct objzone_lease lease;
	int ret;

	/* A lease makes saves record this id as used, so that after a load nobody else gets it. */
	ret = oz_backend_call(zone, OBJZONE_IOC_LEASE, &lease);
	if (ret)
		return oz_fail_call(zone, ret, action);
	atomic_store_explicit(&zone->registered_id, zone->client, memory_order_relaxed);
	return 0;
}

/* If the back end cannot be asked, a client counts as alive, so that nothing is taken from it. */
bool oz_client_is_alive(struct oz_zone *zone, uint32_t client)
{
	uint64_t current = (uint64_t)oz_departures(zone) << 32 | client;
	struct oz_client_info info;
	struct alive_cache *cache;
	_Atomic uint64_t *entry;
	int ret;

	if (!client || client == zone->client)
		return client;
	cache = oz_layer_peek(zone, OZ_LAYER_SYNC) ?: oz_layer_attach(zone, &sync_layer);
	entry = cache ? &cache->entries[client % ARRAY_SIZE(cache->entries)] : NULL;
	if (entry && atomic_load_explicit(entry, memory_order_relaxed) == current)
		return true;

	ret = oz_client_read(zone, client, &info);
	if (!ret && entry)
		atomic_store_explicit(entry, current, memory_order_relaxed);
	return ret != -ESRCH;
}

/* The first call starts the clock. */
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
		ret = oz_backend_call(waiter->zone, OBJZONE_IOC_WAIT, &args);
	} while (ret == -EINTR);
	return ret == -ETIMEDOUT && args.deadline < waiter->deadline ? 0 : ret;
}

/* Sleep while @word, if there is one, has @value. Returns 0 to have the caller look again. */
int oz_waiter_sleep(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value)
{
	return sleep_at_most(waiter, word, value, -1);
}

/*
 * The same for a word whose waker wakes only one sleeper. That one may be stopped before
 * it acts, so the others must wake by themselves now and then.
 */
int oz_waiter_sleep_briefly(struct oz_waiter *waiter, const _Atomic uint32_t *word, uint32_t value)
{
	return sleep_at_most(waiter, word, value, BRIEF_SLEEP_MS);
}

/* Wait until @client has left, and has been swept. */
int oz_waiter_await_departure(struct oz_waiter *waiter, uint32_t client)
{
	int ret;

	do {
		oz_waiter_prepare(waiter);
		if (!oz_client_is_alive(waiter->zone, client))
			return 0;
		ret = oz_waiter_sleep(waiter, NULL, 0);
	} while (!ret);
	return ret;
}

int oz_wake(struct oz_zone *zone, const _Atomic uint32_t *word, uint32_t count, uint32_t flags)
{
	struct objzone_wake args = { oz_handle_of(zone, (const void *)word), count, flags, 0 };
	int ret = oz_backend_call(zone, OBJZONE_IOC_WAKE, &args);

	return ret < 0 ? ret : 0;
}
