/* SPDX-License-Identifier: MIT */
/*
 * A registry is an append-only list in a zone's annex: of types, of amendments to those, of symbols
 * or of ports. Each item is a record, and adding one is a single swap: read to the end, link the new
 * record there, and read on if another process came first.
 *
 * Each process keeps checked copies, which nothing written there can change. A copy
 * begins with a pointer to its name.
 */
#ifndef OZ_TYPE_REGISTRY_H
#define OZ_TYPE_REGISTRY_H

#include "sync/private.h"

/* Saves have these numbers, and no ports. */
enum oz_registry_id { OZ_TYPES, OZ_AMENDMENTS, OZ_SYMBOLS, OZ_PORTS, OZ_REGISTRIES };

/**
 * struct oz_registry_kind - what a registry holds
 * @layer: whose state begins with the struct oz_registry
 * @noun: for messages
 * @id: which it is
 * @sequel: NULL, or a registry that is read whenever this one is
 * @most: items in one zone
 * @state_size: bytes at a record's start that may change, and begin as zeros; at most 24
 * @size: gives the size of the rest of an item's record
 * @write: writes that rest
 * @read: makes item @id from a copy of that rest
 * @adopt: NULL, or called under oz_lock() for each item, in order
 * @destroy: frees an item
 */
struct oz_registry_kind {
	struct oz_layer layer;
	const char *noun;
	enum oz_registry_id id;
	const struct oz_registry_kind *sequel;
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
 * @records: likewise, where each lies in the annex
 * @by_name: a tsearch() tree, which owns them
 */
struct oz_registry {
	_Atomic uint32_t count;
	void **by_id;
	uint32_t *records;
	void *by_name;
};

/* registry.c */
void *oz_registry_named(const struct oz_zone *zone, enum oz_layer_id layer, const char *name);
int oz_registry_read(struct oz_zone *zone, const struct oz_registry_kind *kind);
int oz_registry_update(struct oz_zone *zone, const struct oz_registry_kind *kind);
void *oz_registry_get(struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id);
void *oz_registry_find(struct oz_zone *zone, const struct oz_registry_kind *kind, const char *name);
int oz_registry_append(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item, uint32_t id);
int oz_registry_load(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *record, uint32_t size);
void *oz_registry_state(const struct oz_zone *zone, const struct oz_registry_kind *kind, uint32_t id);
void *oz_registry_add(struct oz_zone *zone, const struct oz_registry_kind *kind, const void *item);
void oz_registry_destroy(struct oz_registry *registry, void (*destroy)(void *item));

static inline const char *oz_item_name(const void *item)
{
	return *(const char *const *)item;
}

/* How many items this process has read. */
static inline uint32_t oz_registry_count(const struct oz_zone *zone, const struct oz_registry_kind *kind)
{
	const struct oz_registry *registry = oz_layer_peek(zone, kind->layer.id);

	return registry ? registry->count : 0;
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
