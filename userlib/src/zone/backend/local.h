/* SPDX-License-Identifier: MIT */
/*
 * The core inside this process, under a mutex. It is the back end of a local zone and of a copy,
 * which is a snapshot or an opened save. It also describes a zone whose keeper has died.
 */
#ifndef OZ_ZONE_LOCAL_H
#define OZ_ZONE_LOCAL_H

#include "core/command.h"
#include "zone/private.h"

/**
 * struct oz_local - a core, and what it needs of its platform
 * @zone: whose bytes it describes
 * @id: tells that zone from the others in this process
 * @map: the block map, in private memory
 * @map_bytes: the length of that mapping
 * @anchor: what @zone has as its status, if it is a local one
 * @lock: guards the rest. Only a view's lock is taken inside it, and only after a keeper's death.
 * @core: its blocks and names
 * @client: the only one. A copy has none, and its commands come from one with the id 0.
 * @sleepers: the threads that wait for a word or a name
 * @has_lost_caches: this is a child of fork(), and what the parent's threads cached is in no list
 * @pin: in a view, the page that the core is reading
 */
struct oz_local {
	struct oz_zone *zone;
	uint32_t id;
	void *map;
	size_t map_bytes;
	struct objzone_anchor anchor;

	struct oz_os_mutex lock;
	struct ozc_zone core;
	struct ozc_client client;
	struct list_head sleepers;
	bool has_lost_caches;
	struct oz_pin pin;
};

/* local.c; as for a back end's commands, the caller explains a failure */
struct oz_local *oz_local_create(struct oz_zone *zone, const struct objzone_bind *bind,
				 bool is_copy);
void oz_local_destroy(struct oz_local *local);
int oz_local_run(struct oz_local *local, unsigned int number, void *arg);

#endif /* OZ_ZONE_LOCAL_H */
