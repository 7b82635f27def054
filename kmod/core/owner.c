// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The beginning and the end of an owner, which are the same for a client and for an arena. */
#include "owner.h"
#include "walk.h"

/* Storage lies at most this deep, so only a client that keeps on making more could need another. */
#define MOST_PASSES 40

/* Give @owner its empty set of regions. An arena has its id by now. Returns 0 or -ENOMEM. */
int ozc_owner_init(struct ozc_zone *zone, struct ozc_owner *owner)
{
	struct ozc_regions *marked = &owner->marked;

	marked->count = zone->size >> OBJZONE_REGION_SHIFT;
	if (zone->ledger)
		marked->bits = zone->ledger->record_owner(owner->id);
	else
		marked->bits = kcalloc(ozc_regions_words(zone->size), sizeof(u64),
				       GFP_KERNEL_ACCOUNT);
	return marked->bits ? 0 : -ENOMEM;
}

/* This also accepts an owner that has no regions. */
void ozc_owner_destroy(struct ozc_zone *zone, struct ozc_owner *owner)
{
	if (!zone->ledger)
		kfree(owner->marked.bits);
	else if (owner->marked.bits)
		zone->ledger->forget_owner(owner->marked.bits);
	owner->marked.bits = NULL;
}

/* From here on @owner is given no object, which could lie where its sweep has passed. */
void ozc_owner_end(struct ozc_zone *zone, struct ozc_owner *owner)
{
	ozc_assert_locked(&zone->lock);

	if (!owner->is_ending)
		zone->sweeps_begun++;
	owner->is_ending = true;
}

/**
 * ozc_owner_sweep() - take one bounded step towards releasing all that an owner has
 * @access: its zone, whose lock may be dropped between the steps
 * @owner: a client or an arena
 *
 * The first pass goes through the owner's regions. Storage has no owner and can lie anywhere, so
 * each block that is released adds the regions of the storage that it leads to. Later passes take
 * each region out of the set, and release the storage there whose root has gone.
 *
 * Return: -EAGAIN if it must be called again, or else 0.
 */
int ozc_owner_sweep(struct ozc_access *access, struct ozc_owner *owner)
{
	u32 zone_end = access->zone->fit.granules;

	ozc_owner_end(access->zone, owner);
	if (owner->sweep_from >= owner->region_end) {
		u32 next = ozc_regions_next(&owner->marked, owner->region_end);

		if (next >= zone_end && owner->had_roots && ++owner->passes < MOST_PASSES)
			next = ozc_regions_next(&owner->marked, 0);
		if (next >= zone_end) {
			access->zone->sweeps_ended++;
			return 0;
		}
		if (owner->passes)
			ozc_regions_remove(&owner->marked, next);
		owner->sweep_from = next;
		owner->region_end = next + OZC_REGION_GRANULES;
	}
	if (ozc_sweep(access, owner->passes ? OZC_SWEEP_STORAGE : OZC_SWEEP_OWNED, owner,
		      &owner->sweep_from, owner->region_end))
		owner->had_roots = true;
	return -EAGAIN;
}
