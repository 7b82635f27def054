/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The names of a zone's objects. Platforms reach them through command.h. */
#ifndef _OBJZONE_CORE_NAME_H
#define _OBJZONE_CORE_NAME_H

#include "platform.h"

struct ozc_access;

#define OZC_STORAGE_BITS	1024U
#define OZC_NAME_LISTS		128U

/**
 * struct ozc_names - the names of a zone's objects; guarded by the zone's lock
 * @tree: ordered by space, then by text
 * @queue: the same names, starting with the next to be checked for staleness
 * @by_object: those of the program's objects, by some words of the anchor's named[] each
 * @count: how many there are, stale ones included
 * @sum: of a hash of each with its object, except for those of OBJZONE_SPACE_STORAGE
 * @storage_types: a bit for the types, modulo its size, that have had storage
 * @additions: how many have ever been added, which wraps. It is also read without the lock.
 * @removals: how many have been taken away or moved, which wraps
 */
struct ozc_names {
	struct ozc_tree tree;
	struct list_head queue;
	struct list_head by_object[OZC_NAME_LISTS];
	u32 count;
	u64 sum;
	u64 storage_types[OZC_STORAGE_BITS / 64];
	u32 additions;
	u32 removals;
};

void ozc_names_init(struct ozc_names *names);
void ozc_names_destroy(struct ozc_names *names);
int ozc_name_add(struct ozc_access *access, struct ozc_client *client,
		 const struct objzone_entry *entry, u32 max_names);
int ozc_name_adopt(struct ozc_zone *zone, const struct objzone_entry *entry, u32 record);
int ozc_name_remove(struct ozc_access *access, const struct objzone_entry *entry);
int ozc_names_move(struct ozc_access *access, u64 from, u64 to);
int ozc_name_find(struct ozc_access *access, struct objzone_entry *entry);
int ozc_name_next(struct ozc_access *access, struct objzone_entry *entry);
int ozc_name_set(struct ozc_zone *zone, const struct objzone_entry *entry, u32 max_names);
int ozc_names_drop_between(struct ozc_zone *zone, const struct objzone_entry *after,
			   const struct objzone_entry *end, u32 *budget);

/* A platform that waits for a name reads this before it searches, and sleeps until it changes. */
static inline u32 ozc_names_added(const struct ozc_names *names)
{
	/* Pairs with the release in ozc_name_add(). */
	return smp_load_acquire(&names->additions);
}

/* Whether an object of @type may have storage. Those from 0x8000 up are the library's. */
static inline bool ozc_names_have_storage(const struct ozc_names *names, u32 type)
{
	return type && type < 0x8000 &&
	       names->storage_types[type % OZC_STORAGE_BITS / 64] >> (type % 64) & 1;
}

#endif /* _OBJZONE_CORE_NAME_H */
