/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_REGION_H
#define _OBJZONE_CORE_REGION_H

#include "platform.h"

#define OZC_REGION_GRANULES ((1U << OBJZONE_REGION_SHIFT) / OBJZONE_GRANULE)

/**
 * struct ozc_regions - a set of a zone's regions
 * @bits: one for each region, which is 8 KiB for the largest zone
 * @count: how many regions the zone has
 */
struct ozc_regions {
	u64 *bits;
	u32 count;
};

/* The length of @bits. */
static inline u32 ozc_regions_words(u32 zone_size)
{
	return DIV_ROUND_UP(zone_size >> OBJZONE_REGION_SHIFT, 64);
}

void ozc_regions_add(struct ozc_regions *regions, u32 first, u32 last);
void ozc_regions_remove(struct ozc_regions *regions, u32 granule);
u32 ozc_regions_next(const struct ozc_regions *regions, u32 from);

#endif /* _OBJZONE_CORE_REGION_H */
