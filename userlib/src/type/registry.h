/* SPDX-License-Identifier: MIT */
/*
 * A registry is an append-only list in the zone: of types, of amendments to those, or of symbols.
 * Item n is a record that has the name "n" in one of the back end's name spaces, so adding one is
 * a single atomic command: read to the end, publish the next number, and read on if another
 * process came first.
 *
 * Each process keeps checked copies, which nothing written in the zone can change. A copy
 * begins with a pointer to its name.
 */
#ifndef OZ_TYPE_REGISTRY_H
#define OZ_TYPE_REGISTRY_H

#include "sync/private.h"

/**
 * struct oz_registry_kind - what a registry holds
 * @layer: whose state begins with the struct oz_registry
 * @noun: for messages
 * @space: of the records' names
 * @prefix: of those, before the number
 * @sequel: NULL, or a registry that is read whenever this one is
 * @record_type: in their headers
 * @most: items in one zone
 * @state_size: bytes at a record's start that may change, and begin as zeros
 * @size: gives the size of the rest of an item's record
 * @write: writes that rest
 * @read: makes item @id from that rest, which another process may still be writing
 * @adopt: NULL, or called under oz_lock() for each item, in order
 * @destroy: frees an item
 */
struct oz_registry_kind {
	struct oz_layer layer;
	const char *noun;
	uint32_t space;
	const char *prefix;
	const struct oz_registry_kind *sequel;
	uint16_t record_type;
	uint32_t most;
	uint32_t state_size;
	size_t (*size)(const void *item);
	void (*write)(const void *item, void *record);
	void *(*read)(struct oz_zone *zone, uint32_t id, const void *record, size_t size);
	void (*adopt)(struct oz_zone *zone, void *item);
	void (*destroy)(void *item);
};

/**
 * struct oz_registry - the items that this process has read; changed under oz_lock()
 * @count: how many; stored last, with release order
 * @by_id: has room for all, so that it never moves and readers need no lock
 * @by_name: a tsearch() tree, which owns them
 */
struct oz_registry {
	_Atomic uint32_t count;
	void **by_id;
	void *by_name;
};

/* registry.c */
int oz_cmd_find_record(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id,
		       struct objzone_block *record);
void *oz_registry_named(const struct oz_zone *zone, enum oz_layer_id layer, const char *name);
int oz_registry_read(struct oz_zone *zone, const struct oz_registry_kind *kind);
int oz_registry_update(struct oz_zone *zone, const struct oz_registry_kind *kind);
void *oz_registry_get(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id);
void *oz_registry_find(struct oz_zone *zone, const struct oz_registry_kind *kind, const char *name);
int oz_registry_append(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item,
		       uint32_t id, uint32_t flags);
void *oz_registry_add(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item);
void oz_registry_destroy(struct oz_registry *registry, void (*destroy)(void *item));

/* registry_repair.c */
int oz_registry_verify(struct oz_zone *zone, const struct oz_registry_kind *kind);
int oz_registry_repair(struct oz_zone *zone, const struct oz_registry_kind *kind);

static inline const char *oz_item_name(const void *item)
{
	return *(const char *const *)item;
}

/* An item that this process has already read, or NULL. @registry may be NULL too. */
static inline void *oz_registry_known(const struct oz_registry *registry, uint32_t id)
{
	/* Pairs with the release that follows the store of an item. */
	if (unlikely(!registry || id - 1 >= atomic_load_explicit(&registry->count, memory_order_acquire)))
		return NULL;
	return registry->by_id[id - 1];
}

#endif /* OZ_TYPE_REGISTRY_H */
