/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The commands of Documentation/ioctl.rst, once their arguments are in memory that the
 * client cannot change. The platform calls ozc_check_rights(), copies in, calls one of
 * these for an attached client, and copies out. Addresses in the arguments are ignored:
 * an array is passed beside them, and the platform must have room for its count.
 *
 * Each returns what the ioctl would. None waits for a client, and long work comes in
 * steps: after -EAGAIN the platform may serve others, and must then repeat the call.
 */
#ifndef _OBJZONE_CORE_COMMAND_H
#define _OBJZONE_CORE_COMMAND_H

#include "block.h"
#include "check.h"

int ozc_cmd_stat(struct ozc_client *client, struct objzone_stat *stat);
int ozc_cmd_next_client(struct ozc_client *client, struct objzone_client *args);
int ozc_cmd_lookup(struct ozc_client *client, struct objzone_block *args);
int ozc_cmd_walk(struct ozc_client *client, struct objzone_walk *args,
		 struct objzone_block *blocks);
int ozc_cmd_ring(struct ozc_client *client, u32 id);

int ozc_cmd_alloc(struct ozc_client *client, struct objzone_alloc *requests, u32 count);
int ozc_cmd_alloc_placed(struct ozc_client *client, struct objzone_alloc *request,
			 enum ozc_placing placing);
int ozc_cmd_resize(struct ozc_client *client, const struct objzone_resize *args);
int ozc_cmd_free(struct ozc_client *client, const struct objzone_free *requests, u32 count);
int ozc_cmd_restore(struct ozc_client *client, const struct objzone_extent *extents, u32 count);
int ozc_cmd_refill(struct ozc_client *client, const struct objzone_bin *bin, u32 *handles);
int ozc_cmd_flush(struct ozc_client *client, const struct objzone_bin *bin, const u32 *handles);
int ozc_cmd_lease(struct ozc_client *client, struct objzone_lease *lease, u32 count);
int ozc_cmd_park(struct ozc_client *client);
int ozc_cmd_mark(struct ozc_client *client, const struct objzone_mark *args);
int ozc_cmd_reserve(struct ozc_client *client, const struct objzone_reserve *args);
int ozc_cmd_set_owner(struct ozc_client *client, const struct objzone_owner *args);
int ozc_cmd_arena_create(struct ozc_client *client, u32 wanted);
int ozc_cmd_arena_free(struct ozc_client *client, u32 id);
int ozc_cmd_repair(struct ozc_client *client, u32 handle);
int ozc_cmd_trim(struct ozc_client *client, u32 *from);

int ozc_cmd_name_find(struct ozc_client *client, struct objzone_entry *entry, u64 *additions);
int ozc_cmd_name_next(struct ozc_client *client, struct objzone_entry *entry);
int ozc_cmd_name_add(struct ozc_client *client, const struct objzone_entry *entry, u32 max_names);
int ozc_cmd_name_remove(struct ozc_client *client, const struct objzone_entry *entry);

/* If the @count results cannot be delivered, the client could never free them, so these do. */
void ozc_undo_alloc(struct ozc_client *client, const struct objzone_alloc *requests, u32 count);
void ozc_undo_refill(struct ozc_client *client, const struct objzone_bin *bin, const u32 *handles,
		     u32 count);

#endif /* _OBJZONE_CORE_COMMAND_H */
