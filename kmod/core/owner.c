// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The end of an owner, which is the same for a client and for an arena. */
#include "owner.h"
#include "walk.h"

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
 * The sweep first goes through the owner's regions. Storage has no owner and can lie anywhere,
 * so if an object that was released may have had some, it then goes through the whole zone.
 *
 * Return: -EAGAIN if it must be called again, or else 0.
 */
int ozc_owner_sweep(struct ozc_access *access, struct ozc_owner *owner)
{
	u32 zone_end = access->zone->fit.granules;

	ozc_owner_end(access->zone, owner);
	owner->sweep_from = ozc_regions_next(&owner->marked, owner->sweep_from);
	if (owner->sweep_from < zone_end) {
		u32 region_end = (owner->sweep_from | (OZC_REGION_GRANULES - 1)) + 1;

		if (ozc_sweep(access, OZC_SWEEP_OWNED, owner->id, &owner->sweep_from, region_end))
			owner->had_roots = true;
		return -EAGAIN;
	}
	if (owner->had_roots && owner->storage_from < zone_end) {
		ozc_sweep(access, OZC_SWEEP_STORAGE, 0, &owner->storage_from, zone_end);
		return -EAGAIN;
	}
	access->zone->sweeps_ended++;
	return 0;
}
