/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_OWNER_H
#define _OBJZONE_CORE_OWNER_H

#include "access.h"
#include "region.h"

/**
 * struct ozc_owner - a client or an arena, whose blocks end with it; guarded by the zone's lock
 * @id: what its blocks have in their headers
 * @marked: the regions in which those can be, and then their storage. A reader has none.
 * @is_ending: its sweep has begun, so it can no longer be given objects
 * @had_roots: the sweep has released an object that may have had storage
 * @sweep_from: the granule at which the sweep goes on
 * @region_end: the end of the region that it is in, or 0
 * @passes: how many it has made through @marked
 */
struct ozc_owner {
	u32 id;
	struct ozc_regions marked;
	bool is_ending;
	bool had_roots;
	u32 sweep_from;
	u32 region_end;
	u32 passes;
};

int ozc_owner_init(struct ozc_zone *zone, struct ozc_owner *owner);
void ozc_owner_destroy(struct ozc_zone *zone, struct ozc_owner *owner);
void ozc_owner_end(struct ozc_zone *zone, struct ozc_owner *owner);
int ozc_owner_sweep(struct ozc_access *access, struct ozc_owner *owner);

/* The arena that can be given objects under this id, or NULL. */
static inline struct ozc_owner *ozc_arena_find(struct ozc_zone *zone, u32 id)
{
	struct ozc_owner *arena = id >= OBJZONE_FIRST_ARENA ? xa_load(&zone->arenas, id) : NULL;

	return arena && !arena->is_ending ? arena : NULL;
}

#endif /* _OBJZONE_CORE_OWNER_H */
