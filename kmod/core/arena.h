/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_ARENA_H
#define _OBJZONE_CORE_ARENA_H

#include "owner.h"

int ozc_arena_add(struct ozc_zone *zone, u32 id);
int ozc_arena_create(struct ozc_access *access, struct ozc_client *client, u32 flags);
struct ozc_owner *ozc_arena_end(struct ozc_zone *zone, u32 id);
int ozc_arena_sweep(struct ozc_access *access, struct ozc_owner *arena);
int ozc_arenas_put(struct ozc_zone *zone, u32 after, const struct objzone_arena *wanted, u32 count);
void ozc_arenas_destroy(struct ozc_zone *zone);

#endif /* _OBJZONE_CORE_ARENA_H */
