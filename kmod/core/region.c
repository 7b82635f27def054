// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A coarse set of places in a zone, which tells a sweep where an owner's id can be.
 * This file does not lock. Positions are in granules, and must be inside the zone.
 */
#include "region.h"

static_assert(OBJZONE_ZONE_UNIT >> OBJZONE_REGION_SHIFT == 1, "a zone has only whole regions");

/* Add the regions that hold the granules from @first to @last. */
void ozc_regions_add(struct ozc_regions *regions, u32 first, u32 last)
{
	u32 region;

	ozc_assert(first <= last && last / OZC_REGION_GRANULES < regions->count);

	for (region = first / OZC_REGION_GRANULES; region <= last / OZC_REGION_GRANULES; region++)
		regions->bits[region / 64] |= 1ULL << (region % 64);
}

/* Take out the region that holds @granule. */
void ozc_regions_remove(struct ozc_regions *regions, u32 granule)
{
	u32 region = granule / OZC_REGION_GRANULES;

	ozc_assert(region < regions->count);

	regions->bits[region / 64] &= ~(1ULL << (region % 64));
}

/* The lowest granule from @from on whose region is in the set, or U32_MAX. */
u32 ozc_regions_next(const struct ozc_regions *regions, u32 from)
{
	u32 region = from / OZC_REGION_GRANULES;

	while (region < regions->count) {
		u64 word = regions->bits[region / 64] >> (region % 64);

		if (word)
			return max_t(u32, from, (region + __ffs64(word)) * OZC_REGION_GRANULES);
		region = (region | 63) + 1;
	}
	return U32_MAX;
}
