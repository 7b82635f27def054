/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_WALK_H
#define _OBJZONE_CORE_WALK_H

#include "access.h"

struct ozc_owner;

/* What a sweep releases. */
enum ozc_sweep {
	OZC_SWEEP_OWNED,	/* all that one client or arena owns or caches */
	OZC_SWEEP_CACHED,	/* every client's cached blocks */
	OZC_SWEEP_UNUSED,	/* those and the held ones, when their threads are gone */
	OZC_SWEEP_STORAGE,	/* storage whose root is gone */
};

int ozc_walk(struct ozc_access *access, u32 *offset, struct objzone_block *blocks, u32 count);
bool ozc_sweep(struct ozc_access *access, enum ozc_sweep what, struct ozc_owner *owner,
	       u32 *from, u32 end);

#endif /* _OBJZONE_CORE_WALK_H */
