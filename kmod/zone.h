/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_ZONE_H
#define _OBJZONE_ZONE_H

#include "core/zone.h"
#include "memory.h"
#include "wait.h"

struct oz_client;
struct oz_user;

/**
 * struct oz_zone - a zone in the module. It lives while it has clients or is kept.
 * @core: its blocks, names and clients
 * @user: its creator
 * @id: unique, and fixed before anyone can see the zone
 * @data: the zone's pages, which clients can write and punch at will
 * @annex: likewise, those of its annex
 * @map: the pages of the core's bitmap, on each of which the zone holds a reference
 * @waiting: sleepers and pollers
 * @node: in @user's list while it has a name; guarded by @user's lock
 * @name: likewise
 * @flags: OBJZONE_PRIVATE, _KEEP and _COMMIT; likewise
 * @nr_clients: likewise
 */
struct oz_zone {
	struct ozc_zone core;
	struct oz_user *user;
	u64 id;
	struct oz_backing data;
	struct oz_backing annex;
	struct oz_backing map;
	struct oz_waiting waiting;

	struct list_head node;
	char name[OBJZONE_NAME_SIZE];
	u32 flags;
	u32 nr_clients;
};

static inline struct oz_zone *to_oz_zone(struct ozc_zone *core)
{
	return container_of(core, struct oz_zone, core);
}

int oz_zone_attach(struct oz_zone *zone, struct oz_client *client);
int oz_zone_bind(struct oz_client *client, const struct objzone_bind *args);
int oz_zone_publish(struct oz_client *client, const char *name, u32 flags);
int oz_zone_keep_later(struct oz_client *client);
bool oz_zone_leave_if_last(struct oz_zone *zone);
void oz_zone_leave(struct oz_zone *zone);
int oz_zone_remove(struct oz_user *user, const char *name);
int oz_zone_describe(struct oz_zone *zone, struct objzone_zone *out);
int oz_zone_describe_next(struct oz_user *user, u64 after, struct objzone_zone *out);

#endif /* _OBJZONE_ZONE_H */
