// SPDX-License-Identifier: MIT
/* Waiting in the back end, and finding out whether a client is alive. */
#include <sys/param.h>

#include "sync/private.h"

/* A restore is over in a few of these. */
#define DOOR_NAP_US 200U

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
	oz_fork_catch_up();
	if (!oz_zone_has_clients(zone))
		return oz_fail(-ENOTSUP, "cannot %s: a zone from oz_save_open() or oz_snapshot() has no clients", action);
	return zone->status ? 0 : oz_fail_call(zone, -EBADF, action);
}

int oz_client_register_slowly(struct oz_zone *zone, const char *action)
{
	struct objzone_mark nothing = { .length = 0 };
	int ret, cancel_state;

	oz_fork_catch_up();
	/* This makes saves record this id as used, so that after a load nobody else gets it. */
	ret = zone->is_registered ? 0 : oz_backend_call_briefly(zone, OBJZONE_IOC_MARK, &nothing);
	/* A stuck keeper notes it before it serves any save. */
	if (ret && ret != -ETIMEDOUT)
		return oz_fail_call(zone, ret, action);
	zone->is_registered = true;
	if (oz_fork_is_pending() || zone->checkers & OZ_OS_THREADS_WATCHED)
		return 0;

	cancel_state = oz_lock();
	if (!oz_fork_is_pending())
		/* The id publishes no other data, so its loads and stores pair with nothing. */
		atomic_store_explicit(&zone->registered_id, zone->client, memory_order_relaxed);
	oz_unlock(cancel_state);
	return 0;
}

/* If the back end cannot be asked, a client counts as alive, so that nothing is taken from it. */
bool oz_client_is_alive(struct oz_zone *zone, uint32_t client)
{
	uint64_t current = (uint64_t)oz_departures(zone) << 32 | client;
	struct objzone_client next = { .id = client - 1 };
	struct alive_cache *cache;
	_Atomic uint64_t *entry;
	int ret;

	if (!client || client == zone->client)
		return client;
	cache = oz_layer_peek(zone, OZ_LAYER_SYNC) ?: oz_layer_attach(zone, &sync_layer);
	entry = cache ? &cache->entries[client % ARRAY_SIZE(cache->entries)] : NULL;
	/* An entry is one word that stands by itself, so it pairs with nothing. */
	if (entry && atomic_load_explicit(entry, memory_order_relaxed) == current)
		return true;

	ret = oz_backend_call_briefly(zone, OBJZONE_IOC_NEXT_CLIENT, &next);
	if (ret == -ENOENT || (!ret && next.id != client))
		return false;
	if (!ret && entry)
		atomic_store_explicit(entry, current, memory_order_relaxed);
	return true;
}

/*
 * The module counts a departure before wait() returns, and a keeper a moment later. So a call that
 * would be refused on a live client's account, and not wait for it, has to ask a keeper again.
 */
void oz_clients_recheck(struct oz_zone *zone)
{
	struct alive_cache *cache = zone->backend->flag == OZ_KEEPER ? oz_layer_peek(zone, OZ_LAYER_SYNC) : NULL;

	for (size_t i = 0; cache && i < ARRAY_SIZE(cache->entries); i++)
		atomic_store_explicit(&cache->entries[i], 0, memory_order_relaxed);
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

/* Run a command that sleeps in the back end, and run it again after signals. Every wait ends up here. */
int oz_cmd_wait(struct oz_waiter *waiter, unsigned int command, void *args, uint64_t deadline,
		__u64 *deadline_in_args)
{
	oz_fork_catch_up();
	for (;;) {
		/* With SA_RESTART, or just before the sleep, a signal would go unnoticed. */
		uint64_t next_look = oz_deadline(oz_interrupt.is_wanted || !OZ_OS_CANCELS_SLEEP ? OZ_BRIEF_SLEEP_MS : -1);
		int ret;

		*deadline_in_args = MIN(deadline, next_look);
		ret = waiter->zone->backend->wait(waiter->zone, command, args, !waiter->is_lock && waiter->timeout_ms);
		oz_checker_order(waiter->zone);
		if (ret != -EINTR && (ret != -ETIMEDOUT || deadline <= next_look))
			return ret;
		if (oz_is_interrupted())
			return -EINTR;
	}
}

struct sleeper {
	struct oz_zone *zone;
	const _Atomic uint32_t *word;
};

/* A sleeper that is cancelled or interrupted may just have taken the only wake-up, so it wakes another. */
static void pass_wake_on(const struct sleeper *sleeper)
{
	if (sleeper->word)
		oz_cmd_wake(sleeper->zone, sleeper->word, 1, 0);
}

/* Sleep once, or only arm an eventcount that needs it. Returns 0 to have the caller look again. */
int oz_cmd_sleep(struct oz_waiter *waiter, struct oz_awaited *awaited)
{
	struct sleeper sleeper OZ_CLEANUP(pass_wake_on) = { waiter->zone, NULL };
	struct objzone_wait args = {
		.handle = awaited->word ? oz_word_handle(waiter->zone, awaited->word) : 0,
		.value = awaited->value,
		.departures = waiter->departures,
	};
	uint64_t deadline;
	int ret;

	if (awaited->is_eventcount) {
		bool should_arm = !awaited->value && waiter->timeout_ms;

		/* After a sleep, it has to be armed again. */
		awaited->value = should_arm ? oz_eventcount_prepare(awaited->word) : 0;
		if (should_arm)
			return 0;
	}
	/* A word that keeps changing must not put the deadline off. */
	if (oz_waiter_is_late(waiter))
		return -ETIMEDOUT;

	deadline = oz_deadline(awaited->wakes_one ? OZ_BRIEF_SLEEP_MS : -1);
	deadline = MIN(deadline, waiter->deadline);
	sleeper.word = awaited->word;
	ret = oz_cmd_wait(waiter, OBJZONE_IOC_WAIT, &args, deadline, &args.deadline);
	if (ret == -ETIMEDOUT && deadline < waiter->deadline)
		ret = 0;
	/* Frequent wake-ups must not put an interrupt off either. */
	if (!ret && oz_is_interrupted())
		return -EINTR;
	sleeper.word = NULL;
	return ret;
}

/* Begin work that writes to an object with no lock. The wait for a restore is part of @waiter's. */
int oz_cmd_touch_begin(struct oz_waiter *waiter, struct oz_work *work)
{
	int ret;

	while ((ret = oz_cmd_work_try(work, waiter->zone, NULL, OZ_TOUCHES_OBJECT)) == -EINPROGRESS) {
		if (oz_waiter_is_late(waiter))
			return -ETIMEDOUT;
		if (oz_is_interrupted())
			return -EINTR;
		oz_os_sleep_us(DOOR_NAP_US);
	}
	return ret;
}

/* The object that has the byte at @address, or 0. In a view this takes a round trip. */
oz_ref oz_object_with(struct oz_zone *zone, const void *address)
{
	struct objzone_block block = { .handle = 0 };
	struct objzone_header seen;

	OZ_UNCHECKED;

	if (zone->block_map)
		return oz_object_around(zone, address, &seen);
	block.handle = oz_handle_of(zone, address);
	if (oz_backend_call_briefly(zone, OBJZONE_IOC_LOOKUP, &block) || block.status != OBJZONE_BLOCK_LIVE)
		return 0;
	return oz_ref_to(&block);
}

/* If the header cannot be read just now, the object counts as alive. */
static bool is_alive_in_view(struct oz_zone *zone, oz_ref object)
{
	struct objzone_header header;

	OZ_KEEP_ERROR;

	if (oz_bytes_read(zone, (oz_handle)object - OZ_HEADER_SIZE, &header, sizeof(header)))
		return true;
	return objzone_word_state(header.word) == OBJZONE_STATE_LIVE && objzone_word_serial(header.word) == object >> 32;
}

/* Freeing an object is a fair way to end its lock, whose bytes may soon be another object's. */
int oz_lock_check_live(struct oz_zone *zone, oz_ref object)
{
	struct objzone_header seen;

	OZ_UNCHECKED;

	if (!object)
		return 0;
	if (zone->view ? is_alive_in_view(zone, object) : oz_peek_ref(zone, object, &seen))
		return 0;
	return oz_fail(-ESTALE, "object %#x has been freed, or ended by a restore, during the wait for its lock",
		       (oz_handle)object);
}

/* The same for a wait that began after so many @restores. Since a replay, its ref may stand for a new object. */
int oz_lock_check_survives(struct oz_zone *zone, oz_ref object, uint32_t restores)
{
	const struct oz_door *door = object && oz_restores(zone) != restores ? oz_door_of(zone) : NULL;
	uint32_t serial = (uint32_t)(object >> 32);

	if (door && !IS_ERR(door) && door->undone.restores - restores - 1 < oz_restores(zone) - restores &&
	    (serial - door->undone.leased < door->undone.leased_end - door->undone.leased || (int32_t)(serial - door->undone.next) >= 0))
		return oz_fail(-ESTALE, "object %#x has been ended by a restore during the wait for its lock", (oz_handle)object);
	return oz_lock_check_live(zone, object);
}

/* Wait until @client has left, and has been swept. */
int oz_cmd_await_departure(struct oz_waiter *waiter, uint32_t client)
{
	struct oz_awaited no_word = { .word = NULL };

	oz_clients_recheck(waiter->zone);
	return oz_cmd_wait_until(waiter, &no_word, !oz_client_is_alive(waiter->zone, client));
}

int oz_cmd_wake(struct oz_zone *zone, const _Atomic uint32_t *word, uint32_t count, uint32_t flags)
{
	struct objzone_wake args = { oz_word_handle(zone, word), count, flags, 0 };
	int ret = oz_backend_call(zone, OBJZONE_IOC_WAKE, &args);

	return ret < 0 ? ret : 0;
}
