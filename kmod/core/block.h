/* SPDX-License-Identifier: GPL-2.0 */
/* Operations on the blocks of a locked zone. Platforms reach them through command.h. */
#ifndef _OBJZONE_CORE_BLOCK_H
#define _OBJZONE_CORE_BLOCK_H

#include "access.h"
#include "region.h"

enum ozc_placing {
	OZC_FIRST_FIT,
	OZC_APART,		/* with room to grow */
	OZC_GUARDED,		/* just below a block that the client caches */
};

/* What a sweep releases. */
enum ozc_sweep {
	OZC_SWEEP_OWNED,	/* all that one client or arena owns or caches */
	OZC_SWEEP_PARKED,	/* every client's parked blocks */
	OZC_SWEEP_STORAGE,	/* storage whose root is gone */
};

int ozc_block_alloc(struct ozc_access *access, struct ozc_client *client,
		    struct objzone_alloc *request, enum ozc_placing placing);
int ozc_block_resize(struct ozc_access *access, const struct objzone_resize *request);
int ozc_block_free(struct ozc_access *access, const struct objzone_free *request);
int ozc_block_refill(struct ozc_access *access, struct ozc_client *client,
		     const struct objzone_bin *bin, u32 *handles, u32 *done);
int ozc_block_flush(struct ozc_access *access, struct ozc_client *client,
		    const struct objzone_bin *bin, const u32 *handles);
int ozc_block_set_owner(struct ozc_access *access, struct ozc_client *client, u32 handle,
			u32 owner);
int ozc_block_check_ref(struct ozc_access *access, u32 handle, u32 serial);
int ozc_block_restore(struct ozc_zone *zone, const struct objzone_extent *extent);
int ozc_block_repair(struct ozc_access *access, u32 handle);
int ozc_block_lookup(struct ozc_access *access, u32 handle, struct objzone_block *out);
int ozc_block_walk(struct ozc_access *access, u32 *offset, struct objzone_block *blocks, u32 count);
bool ozc_block_sweep(struct ozc_access *access, enum ozc_sweep what, u32 owner, u32 *from, u32 end);
bool ozc_block_sweep_marked(struct ozc_access *access, u32 owner, const struct ozc_regions *marked,
			    u32 *from);

#endif /* _OBJZONE_CORE_BLOCK_H */
