/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_CACHE_H
#define _OBJZONE_CORE_CACHE_H

#include "access.h"

int ozc_cache_refill(struct ozc_access *access, struct ozc_client *client,
		     struct objzone_refill *request, struct objzone_run *runs, u32 *done);
u32 ozc_cache_flush(struct ozc_access *access, struct ozc_client *client, const u32 *handles,
		    u32 count);

#endif /* _OBJZONE_CORE_CACHE_H */
