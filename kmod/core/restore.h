/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The commands of a restore, for the table in command.c. <objzone_private.h> describes them. */
#ifndef _OBJZONE_CORE_RESTORE_H
#define _OBJZONE_CORE_RESTORE_H

#include "access.h"
#include "command.h"

int ozc_cmd_names_get(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_freeze(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_map_put(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_arenas_put(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_names_put(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_settle(struct ozc_access *access, struct ozc_call *call);
int ozc_cmd_thaw(struct ozc_access *access, struct ozc_call *call);

#endif /* _OBJZONE_CORE_RESTORE_H */
