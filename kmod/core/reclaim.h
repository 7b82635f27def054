/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_RECLAIM_H
#define _OBJZONE_CORE_RECLAIM_H

#include "access.h"

void ozc_reclaim_begin(struct ozc_zone *zone);
bool ozc_reclaim_step(struct ozc_access *access);
bool ozc_reclaim_for_block(struct ozc_access *access);

#endif /* _OBJZONE_CORE_RECLAIM_H */
