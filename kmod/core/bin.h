/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_BIN_H
#define _OBJZONE_CORE_BIN_H

#include "access.h"

int ozc_bin_refill(struct ozc_access *access, struct ozc_client *client,
		   const struct objzone_bin *bin, u32 *handles, u32 *done);
int ozc_bin_flush(struct ozc_access *access, struct ozc_client *client,
		  const struct objzone_bin *bin, const u32 *handles);

#endif /* _OBJZONE_CORE_BIN_H */
