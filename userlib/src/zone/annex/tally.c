// SPDX-License-Identifier: MIT
/* Claiming tallies, and looking through all of them. */
#include <sys/param.h>

#include "zone/annex/tally.h"

/* Dead clients' tallies are sought once there are this many in all, and then at each doubling. */
#define FEWEST_TO_REAP	16U

struct oz_door *oz_door_of(struct oz_zone *zone)
{
	struct oz_door *door = zone->door;

	if (likely(door))
		return door;
	door = oz_annex_at(zone, OZ_ANNEX_TALLIES);
	if (!IS_ERR(door))
		zone->door = door;
	return door;
}

static uint32_t offset_of(uint32_t index)
{
	return OZ_ANNEX_TALLIES + (1 + index) * (uint32_t)sizeof(struct oz_tally);
}

static uint32_t tallies_used(const struct oz_door *door)
{
	return MIN(door->tallies_used, OZ_MOST_TALLIES);
}

/* Its next thread starts with no call under way. */
void oz_tally_release(struct oz_tally *tally)
{
	tally->ended = tally->begun;
	tally->touching = 0;
	tally->client = 0;
}

/* Returns whether its client has gone. It is ours meanwhile, so that two reapers cannot both release it. */
static bool reap(struct oz_zone *zone, struct oz_tally *tally)
{
	uint32_t client = tally->client;

	if (!client || client == zone->client ||
	    oz_backend_call_briefly(zone, OBJZONE_IOC_CHECK_OWNER, &(uint32_t){ client }) != -ESRCH)
		return false;
	if (!(zone->flags & OZ_RDONLY) && atomic_compare_exchange_strong(&tally->client, &client, zone->client))
		oz_tally_release(tally);
	return true;
}

/* Gives NULL if all are taken. */
static struct oz_tally *claim_free(struct oz_zone *zone, uint32_t from, bool may_reap)
{
	for (uint32_t index = from; index < tallies_used(zone->door); index++) {
		struct oz_tally *tally = oz_annex_at(zone, offset_of(index));
		uint32_t nobody = 0;

		if (IS_ERR(tally))
			return tally;
		if (!tally->client && atomic_compare_exchange_strong(&tally->client, &nobody, zone->client))
			return tally;
		if (may_reap)
			reap(zone, tally);
	}
	return NULL;
}

/* A tally for @thread, or with 0 a common one. Its fast paths are off. */
struct oz_tally *oz_tally_claim(struct oz_zone *zone, int32_t thread)
{
	struct oz_door *door = oz_door_of(zone);
	struct oz_tally *tally = IS_ERR(door) ? (void *)door : claim_free(zone, 0, false);
	uint32_t used = tally ? 0 : tallies_used(door);

	if (used >= FEWEST_TO_REAP && (powerof2(used) || used == OZ_MOST_TALLIES))
		tally = claim_free(zone, 0, true) ?: claim_free(zone, 0, false);
	for (; !tally && used < OZ_MOST_TALLIES; used = tallies_used(door)) {
		uint32_t seen = used;

		atomic_compare_exchange_strong(&door->tallies_used, &seen, used + 1);
		tally = claim_free(zone, used, false);
	}
	if (!tally)
		return ERR_PTR(-ENOLCK);

	if (!IS_ERR(tally)) {
		tally->thread = thread;
		tally->generation = OBJZONE_NO_GENERATION;
	}
	return tally;
}

/* @own is the calling thread's tally, or NULL. A dead client is never at work. */
int oz_tallies_sum(struct oz_zone *zone, const struct oz_tally *own, struct oz_tally_sums *sums)
{
	const struct oz_door *door = oz_door_of(zone);

	*sums = (struct oz_tally_sums){ .all = 0 };
	if (IS_ERR(door))
		return PTR_ERR(door);

	atomic_thread_fence(memory_order_seq_cst);
	for (uint32_t index = 0; index < tallies_used(door); index++) {
		struct oz_tally *tally = oz_annex_at(zone, offset_of(index));
		uint32_t ended;

		if (IS_ERR(tally))
			return PTR_ERR(tally);

		ended = tally->ended;
		if (tally->client && (tally->begun != ended || tally->touching) && !reap(zone, tally)) {
			if (tally->touching)
				sums->touching = tally;
			if (tally->begun != ended || tally->ended != ended)
				sums->busy = tally;
		}
		sums->all += ended;
		if (tally != own)
			sums->by_others += ended;
	}
	atomic_thread_fence(memory_order_seq_cst);
	return 0;
}

/* The door is closed, and oz_tallies_sum() has mapped them all. One that is claimed later starts so. */
void oz_tallies_spoil(struct oz_zone *zone)
{
	for (uint32_t index = 0; index < tallies_used(zone->door); index++) {
		struct oz_tally *tally = oz_annex_peek(zone, offset_of(index));

		if (tally)
			tally->generation = OBJZONE_NO_GENERATION;
	}
}

/* For a child's copy of a local zone, in which no thread has a cache or is at work any more. */
void oz_tallies_release(struct oz_zone *zone)
{
	for (uint32_t index = 0; index < tallies_used(zone->door); index++) {
		struct oz_tally *tally = oz_annex_peek(zone, offset_of(index));

		if (tally)
			oz_tally_release(tally);
	}
}
