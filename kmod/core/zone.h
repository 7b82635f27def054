/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_ZONE_H
#define _OBJZONE_CORE_ZONE_H

#include "firstfit.h"
#include "ledger.h"
#include "name.h"

/* A keeper's limits, a local zone's, and the module's unless its parameters say otherwise. */
#define OZC_DEFAULT_ZONE_MB	256U
#define OZC_MAX_NAMES		0x100000U

#define OZC_PAGE_GRANULES ((u32)(OZC_PAGE_SIZE / OBJZONE_GRANULE))

/**
 * struct ozc_caches - the state of all threads' caches, which are open while the anchor has a
 *	generation. While they are closed and no reclaim is under way, the only cached blocks are
 *	those that a free is about to give back.
 * @are_wanted: some client has leased serials, as each cache does
 * @is_reclaiming: a sweep is taking their blocks back
 * @reclaim_from: the granule at which that goes on
 * @closed_for: how many more allocations and frees there will be before they open again
 * @last_generation: the latest that the anchor has had
 * @growth_limit: no block may end above this granule before a look at how much is cached
 * @wanted_end: that of the block that was last put off, or OZC_FIT_NONE if it had no room
 */
struct ozc_caches {
	bool are_wanted;
	bool is_reclaiming;
	u32 reclaim_from;
	u32 closed_for;
	u32 last_generation;
	u32 growth_limit;
	u32 wanted_end;
};

/**
 * struct ozc_zone - the blocks, names and clients of one zone
 * @size: in bytes; it never changes
 * @anchor: the platform's page that clients map read-only. Its last_joined and last_spare
 *	change in ozc_client_attach(), and the rest under @lock.
 * @ledger: NULL, or what the platform has set before the zone's first use
 * @next_client: the next id to give out, which only ozc_client_attach() uses
 * @clients: by id. A client is erased under both @lock and the xarray's own lock, so
 *	either keeps it from being freed. Clients can be added at any time.
 * @lock: guards the fields below, and the core's changes to headers
 * @fit: the record of which blocks exist
 * @next_serial: the next serial number to give out, which wraps
 * @last_active: the highest id of a client that has allocated or owned an object.
 *	A save records it, so that the loaded zone never reuses an id found in its bytes.
 * @caches: whether threads may cache blocks
 * @names: of the zone's objects
 * @arenas: the struct ozc_owner of each, by id
 * @nr_arenas: how many those are
 * @sweeps_begun: of clients and of arenas; it wraps
 * @sweeps_ended: likewise
 * @is_copy: it only describes bytes that were written elsewhere, by owners that it has not heard of
 * @has_had_arenas: their ids are not for clients. ozc_client_attach() reads this with no lock.
 */
struct ozc_zone {
	u32 size;
	struct objzone_anchor *anchor;
	const struct ozc_ledger_ops *ledger;
	u32 next_client;
	struct xarray clients;

	struct ozc_lock lock;
	struct ozc_fit fit;
	u32 next_serial;
	u32 last_active;
	struct ozc_caches caches;
	struct ozc_names names;
	struct xarray arenas;
	u32 nr_arenas;
	u32 sweeps_begun;
	u32 sweeps_ended;
	bool is_copy;
	bool has_had_arenas;
};

/* The size of a new zone for which @wanted bytes, at most OBJZONE_ZONE_MAX, were asked. */
static inline u32 ozc_zone_size(u64 wanted, u32 default_mb)
{
	if (!wanted)
		return default_mb << 20;
	return (u32)DIV_ROUND_UP(wanted, OBJZONE_ZONE_UNIT) * OBJZONE_ZONE_UNIT;
}

static inline void ozc_zone_will_change(const struct ozc_zone *zone, enum ozc_change change,
					u32 start, u32 granules, u32 count)
{
	if (zone->ledger)
		zone->ledger->will_change(change, start, granules, count);
}

/* Whether a restore has begun and not finished. The headers and the block map then disagree. */
static inline bool ozc_zone_is_frozen(const struct ozc_zone *zone)
{
	return zone->anchor->restorer;
}

/* Have every sleeper look again, once the platform wakes it. */
static inline void ozc_zone_count_departure(struct ozc_zone *zone)
{
	/* Pairs with oz_departures(), after which the cause must be seen. */
	smp_store_release(&zone->anchor->status.departures, zone->anchor->status.departures + 1);
}

/* A client has allocated, freed or leased. If the caches are closed, they open in due course. */
static inline void ozc_zone_open_caches(struct ozc_zone *zone)
{
	struct ozc_caches *caches = &zone->caches;

	ozc_assert_locked(&zone->lock);

	if (zone->anchor->generation || !caches->are_wanted || caches->is_reclaiming)
		return;
	if (caches->closed_for) {
		caches->closed_for--;
		return;
	}
	caches->last_generation = caches->last_generation % (OBJZONE_NO_GENERATION - 1) + 1;
	WRITE_ONCE(zone->anchor->generation, caches->last_generation);
}

void ozc_zone_init(struct ozc_zone *zone, u32 size, struct objzone_anchor *anchor,
		   u32 last_client, u32 last_serial);
void ozc_zone_destroy(struct ozc_zone *zone);
void ozc_zone_stat(struct ozc_zone *zone, struct objzone_stat *stat);
int ozc_zone_trim(struct ozc_zone *zone, u32 start, u32 limit);

#endif /* _OBJZONE_CORE_ZONE_H */
