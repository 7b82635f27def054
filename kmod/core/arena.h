/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_CORE_ARENA_H
#define _OBJZONE_CORE_ARENA_H

#include "access.h"
#include "region.h"

/**
 * struct ozc_arena - an owner that lasts until it is freed; guarded by the zone's lock
 * @marked: where its id can be in headers
 * @dead: it is being swept, and can no longer be given objects
 */
struct ozc_arena {
	struct ozc_regions marked;
	bool dead;
};

int ozc_arena_add(struct ozc_zone *zone, u32 id);
int ozc_arena_create(struct ozc_access *access, struct ozc_client *client, u32 flags);
int ozc_arena_free(struct ozc_access *access, u32 id);
void ozc_arenas_destroy(struct ozc_zone *zone);

/* The arena that can be given objects under this id, or NULL. */
static inline struct ozc_arena *ozc_arena_find(struct ozc_zone *zone, u32 id)
{
	struct ozc_arena *arena = id >= OBJZONE_FIRST_ARENA ? xa_load(&zone->arenas, id) : NULL;

	return arena && !arena->dead ? arena : NULL;
}

#endif /* _OBJZONE_CORE_ARENA_H */
