// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Taking back all that threads cache, with no help from them. That happens in a trim, before an
 * allocation would fail, and before a heap that is mostly cached would grow.
 *
 * The caches are first closed, by clearing the anchor's generation. A thread looks at that after
 * each block that it caches, so a block that the sweep misses is given back by its thread.
 */
#include "block.h"
#include "reclaim.h"
#include "walk.h"

/* Threads may cache this much before that keeps the heap from growing. Frames need several MiB. */
#define SPARED_GRANULES	((16U << 20) / OBJZONE_GRANULE)

/* The heap grows by this part between two looks at how much of it is cached. */
#define GROWTH_SHARE	8
#define SAMPLES		64

/* Reading this many headers costs about as much as one command does. */
#define BLOCKS_PER_COMMAND 32

/* Estimate from some places whether more is cached than is in use, and enough to matter. */
static bool ozc_is_mostly_cached(struct ozc_access *access)
{
	struct ozc_fit *fit = &access->zone->fit;
	u32 granule, stride = fit->high_water / SAMPLES, cached = 0, end = 0;
	bool is_cached = false;

	if (fit->used < SPARED_GRANULES)
		return false;
	for (granule = stride / 2; granule < fit->high_water; granule += stride) {
		/* Finding the start of a long block again would take long. */
		if (granule >= end) {
			u32 start = ozc_fit_block_of(fit, granule);
			struct ozc_block block;

			if (start == OZC_FIT_NONE || ozc_block_read(access, start, &block))
				continue;
			end = start + block.granules;
			is_cached = ozc_block_is_cached(&block);
		}
		if (is_cached)
			cached += stride;
	}
	return cached >= SPARED_GRANULES && cached > fit->used / 2;
}

/* This does nothing if the caches are closed, since they are then empty or being emptied. */
void ozc_reclaim_begin(struct ozc_zone *zone)
{
	struct ozc_caches *caches = &zone->caches;

	ozc_assert_locked(&zone->lock);

	if (!zone->anchor->generation)
		return;
	WRITE_ONCE(zone->anchor->generation, 0);
	/* Pairs with the swap in the library's free: we find its block, or it finds this. */
	smp_mb();
	caches->is_reclaiming = true;
	caches->reclaim_from = 0;
	caches->closed_for = 0;
}

/* Returns whether no reclaim is under way any more. Anyone may take the next step. */
bool ozc_reclaim_step(struct ozc_access *access)
{
	struct ozc_zone *zone = access->zone;
	struct ozc_caches *caches = &zone->caches;
	u32 blocks = zone->fit.blocks;

	if (!caches->is_reclaiming)
		return true;
	ozc_sweep(access, OZC_SWEEP_CACHED, NULL, &caches->reclaim_from, zone->fit.granules);
	caches->closed_for -= min(caches->closed_for, blocks - zone->fit.blocks);
	caches->is_reclaiming = caches->reclaim_from < zone->fit.granules;
	return !caches->is_reclaiming;
}

/* One step for a block that ozc_block_create() has put off. Returns whether to try it again now. */
bool ozc_reclaim_for_block(struct ozc_access *access)
{
	struct ozc_zone *zone = access->zone;
	struct ozc_caches *caches = &zone->caches;

	if (caches->is_reclaiming)
		return ozc_reclaim_step(access);

	if (caches->wanted_end == OZC_FIT_NONE) {
		ozc_reclaim_begin(zone);
		/*
		 * A program may take each ENOSPC as its signal to evict, and must not pay for a
		 * sweep each time. So the caches stay closed until the blocks that this one
		 * finds, and later commands, have made up for it.
		 */
		caches->closed_for = zone->fit.blocks / BLOCKS_PER_COMMAND;
	} else if (ozc_is_mostly_cached(access)) {
		ozc_reclaim_begin(zone);
	} else {
		caches->growth_limit = caches->wanted_end + caches->wanted_end / GROWTH_SHARE;
	}
	return ozc_reclaim_step(access);
}
