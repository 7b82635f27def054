// SPDX-License-Identifier: MIT
/*
 * Bringing a zone to a halt for a restore: first the locks, by a firm pause, and then all work that
 * takes none, by closing the door. A thread that is at work may be waiting for one that is held
 * back. So the restorer gives way now and then, and tries again with twice the patience.
 */
#include "rewind/private.h"
#include "sync/tx/tx.h"

#define FIRST_PATIENCE_MS	2U
#define LONGEST_PATIENCE_MS	512U
#define CONFIRM_MS		1000
#define NAP_US			50U

/* Besides 0 and a failure: what is in the way. */
enum { IS_LOCKED = 1, IS_AT_WORK, IS_PINNED };

/* That of the calling thread's cache, or else its client's common one; or NULL. */
const struct oz_tally *oz_own_tally(struct oz_zone *zone)
{
	const struct oz_cache *cache = oz_cache_get(zone);

	return cache ? cache->tally : zone->common_tally;
}

static bool is_in_transaction(struct oz_holder *holder, void *unused)
{
	(void)unused;
	return holder->tx || holder->made;
}

int oz_halt_init(struct oz_halt *halt, struct oz_zone *zone, int timeout_ms)
{
	int ret = PTR_ERR_OR_ZERO(oz_door_of(zone));

	if (ret)
		return oz_fail_call(zone, ret, "see who is allocating");
	if (oz_is_at_work(zone) || zone->quarantine || oz_holders_visit(zone, is_in_transaction, NULL))
		return oz_fail(-EDEADLK, "this thread is in a transaction, an initializer or a migration's hook; end that first");

	halt->tally = oz_own_tally(zone);
	halt->pause.is_for_restore = true;
	return oz_client_register(zone, "write to the zone") ?: oz_pause_init(&halt->pause, zone, timeout_ms);
}

/*
 * A slow path that is still under way may turn its fast paths on again. So the tallies are spoilt
 * once more after all have been seen idle, and then have to be idle again.
 */
static int await_work(struct oz_halt *halt, uint64_t deadline)
{
	struct oz_zone *zone = halt->pause.zone;

	for (int idle_looks = 0; idle_looks < 2;) {
		int ret;

		oz_tallies_spoil(zone);
		ret = oz_tallies_sum(zone, halt->tally, &halt->sums);
		if (ret)
			return oz_fail_call(zone, ret, "see who is allocating");
		if (!halt->sums.busy && !halt->sums.touching) {
			idle_looks++;
			continue;
		}
		if (oz_deadline(0) >= deadline)
			return IS_AT_WORK;
		oz_gate_wake(halt->pause.holder);
		oz_os_sleep_us(NAP_US);
	}
	return 0;
}

/* A pin ends with no lock, so this can wait for one. A restore that is being mended has ended all. */
static int await_pins(struct oz_halt *halt, uint64_t deadline, oz_handle *stub)
{
	struct oz_zone *zone = halt->pause.zone;
	int ret = 0;

	while (!oz_cmd_restore_state(zone) && (ret = oz_bodies_find_pinned(zone, stub)) > 0) {
		if (oz_deadline(0) >= deadline)
			return IS_PINNED;
		oz_os_sleep_us(NAP_US);
	}
	return ret;
}

static int try_to_halt(struct oz_halt *halt, uint32_t patience_ms, oz_handle *stub)
{
	struct oz_pause *pause = &halt->pause;
	int ret = oz_pause_seize(pause);
	uint64_t deadline = MIN(oz_deadline((int)patience_ms), MAX(pause->deadline, oz_deadline(FIRST_PATIENCE_MS)));

	if (ret)
		return ret;

	pause->zone->door->closer = pause->zone->client;
	halt->has_closed_door = true;
	ret = await_work(halt, deadline) ?: oz_pause_look_again(pause);
	if (!ret && pause->logs.is_pending && !oz_cmd_restore_state(pause->zone))
		ret = IS_LOCKED;
	return ret ? ret : await_pins(halt, deadline, stub);
}

static int fail_late(const struct oz_halt *halt, int obstacle)
{
	const struct oz_tally *tally = halt->sums.busy ? halt->sums.busy : halt->sums.touching;
	struct oz_client_info client = { .pid = 0 };

	if (obstacle == IS_LOCKED)
		return oz_fail(-EAGAIN, "other threads kept taking locks");
	oz_cmd_client_info(halt->pause.zone, tally->client, &client);
	return oz_fail(-EAGAIN, "client %u (process %d) is allocating, freeing or initializing an object, and was not done in time",
		       tally->client, client.pid);
}

/* After a failure, nobody is held back. */
int oz_halt_begin(struct oz_halt *halt)
{
	struct oz_pause *pause = &halt->pause;
	uint64_t pins_deadline = oz_deadline(OZ_PAUSE_MS);

	for (uint32_t patience_ms = FIRST_PATIENCE_MS;; patience_ms = MIN(2 * patience_ms, LONGEST_PATIENCE_MS)) {
		oz_handle stub = 0;
		int ret = try_to_halt(halt, patience_ms, &stub);
		uint64_t now = oz_deadline(0);

		if (!ret)
			return 0;
		oz_halt_end(halt);

		/* The pin may be the caller's own, so no timeout makes this wait for good. */
		if (ret == IS_PINNED && now >= MIN(pause->deadline, pins_deadline))
			return oz_fail(-EBUSY, "the body of stub %#x is pinned, and a restore would end it; unpin it first", stub);
		/* A dead writer's transaction must not be undone in the restored world. */
		if (ret == IS_LOCKED && pause->logs.is_pending)
			ret = oz_logs_recover(pause->zone, pause->timeout_ms) ?: pause->attempts < OZ_FEWEST_ATTEMPTS ? 0 : ret;
		if (ret < 0)
			return ret;
		if (ret && ret != IS_PINNED && now >= pause->deadline)
			return fail_late(halt, ret);
		if (oz_is_interrupted())
			return oz_fail(-EINTR, "it was interrupted");
	}
}

/*
 * The fast paths have no fence between their count and their look at the door, or at the pause. So
 * in theory one can get by unseen, though only for an instant. Returns 1 if any has, and has ended.
 *
 * A thread that stays counted for long has been stopped on its way to a door that it will find closed.
 */
int oz_halt_confirm(struct oz_halt *halt)
{
	uint64_t deadline = oz_deadline(CONFIRM_MS);
	uint32_t before = halt->sums.all;
	int ret = await_work(halt, deadline);

	if (ret || (!oz_pause_check(&halt->pause) && halt->sums.all == before))
		return MIN(ret, 0);
	while ((ret = oz_pause_look_again(&halt->pause)) > 0 && oz_deadline(0) < deadline)
		oz_os_sleep_us(NAP_US);
	return ret ? MIN(ret, 0) : 1;
}

void oz_halt_end(struct oz_halt *halt)
{
	if (halt->has_closed_door)
		oz_door_open(halt->pause.zone);
	halt->has_closed_door = false;
	oz_pause_end(&halt->pause);
}

void oz_halt_destroy(struct oz_halt *halt)
{
	oz_halt_end(halt);
	oz_pause_destroy(&halt->pause);
}
