// SPDX-License-Identifier: MIT
/* Making and growing storage. */
#include <stdio.h>

#include "container/private.h"

/* Where a zone has no room for twice as much, this part of the extra is tried, and so on. */
#define SLACK_STEP 8

/* The layer's state: a bit for each type. */
struct announced {
	_Atomic uint32_t types[OZ_TYPE_MAX / 32 + 1];
};

static const struct oz_layer container_layer = { .id = OZ_LAYER_CONTAINER, .size = sizeof(struct announced) };

/* The back end looks for abandoned storage only after it has swept an object whose type it has been told of. */
static int announce(struct oz_zone *zone, uint32_t type)
{
	struct announced *state = oz_layer_peek(zone, OZ_LAYER_CONTAINER) ?: oz_layer_attach(zone, &container_layer);
	struct objzone_entry entry;
	int ret;

	if (likely(state && state->types[type / 32] >> type % 32 & 1))
		return 0;

	entry = (struct objzone_entry){ .handle = 1, .space = OBJZONE_SPACE_STORAGE };
	snprintf(entry.name, sizeof(entry.name), "%u", type);
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, &entry);
	if (ret && ret != -EEXIST)
		return oz_fail_call(zone, ret, "make a container's storage");
	if (state)
		state->types[type / 32] |= 1U << type % 32;
	return 0;
}

/* @root is about to have storage. */
int oz_storage_announce(struct oz_zone *zone, oz_ref root)
{
	struct objzone_header seen;

	return announce(zone, oz_peek_ref(zone, root, &seen) ? seen.type & OZ_TYPE_MAX : 0);
}

/* The zone is getting objects from elsewhere, so any type that can have storage may. */
int oz_storage_announce_all(struct oz_zone *zone)
{
	const struct oz_layout *type;
	int ret = 0;

	for (oz_type id = 1; !ret && (type = oz_layout_known(zone, id)); id++)
		ret = type->has_containers ? announce(zone, id) : 0;
	return ret;
}

static uint32_t head_size(uint32_t kind)
{
	return OZ_STORAGE_HEAD + (OZ_KIND_BASE(kind) == OZ_MAP ? (uint32_t)sizeof(struct oz_table) : 0);
}

/*
 * Make storage with at least @room bytes for items, and set all of @storage but its shape and
 * its counts. Only the head is written. The block is ours until that names its root, so at any
 * instruction a sweep can tell when to release it. It succeeds storage that had @old_room.
 */
static int alloc_successor(struct oz_zone *zone, struct oz_site site, uint32_t old_room, uint64_t room,
			   struct oz_storage *storage)
{
	uint64_t size = oz_round_up(head_size(site.kind) + room, OBJZONE_GRANULE);
	struct oz_tx *tx = oz_tx_of(zone);
	oz_handle handle;
	int ret;

	if (room > zone->size || size > zone->size)
		return oz_fail(-EFBIG, "a container cannot have %llu bytes: the whole zone has only %u",
			       (unsigned long long)room, zone->size);
	ret = oz_storage_announce(zone, site.root);
	if (ret)
		return ret;
	/*
	 * No save has spare room. But a small block may have been an object that was freed with its
	 * mutex held, and a pause would take that word for a lock if it stayed.
	 */
	ret = oz_alloc_to_grow(zone, old_room, (uint32_t)size, OZ_OWNED | (size > OBJZONE_SMALL_BLOCK ? OZ_UNINIT : 0),
			       OZ_TYPE_STORAGE, &handle);
	if (ret)
		return ret;

	storage->ref = oz_ref_unchecked(zone, handle);
	storage->root = site.root;
	storage->chunks = 0;
	storage->head = oz_ptr(zone, handle);
	*storage->head = (struct oz_storage_){ .root = site.root, .kind = site.kind };
	storage->items = (char *)storage->head + head_size(site.kind);
	storage->room = (uint32_t)size - head_size(site.kind);

	ret = tx ? oz_tx_record_alloc(tx, storage->ref) : 0;
	if (ret || oz_disown(zone, storage->ref))
		return ret;
	return oz_fail_storage(OZ_KIND_BASE(site.kind), storage->ref);
}

/*
 * An empty container is all zeros. Give @storage the root and the shape that its first contents
 * will have, which follow from where it lies.
 */
int oz_storage_foresee(struct oz_zone *zone, uint32_t base, const void *container,
		       struct oz_storage *storage)
{
	struct oz_site site;
	int ret = oz_site_find(zone, container, base, &site);

	if (ret)
		return ret;
	storage->root = site.root;
	storage->shape.kind = site.kind;
	if (base != OZ_TEXT)
		oz_shape_of(zone, base, site.kind, &storage->shape);
	return 0;
}

int oz_storage_alloc(struct oz_zone *zone, struct oz_site site, uint64_t room, struct oz_storage *storage)
{
	return alloc_successor(zone, site, 0, room, storage);
}

/*
 * Text cannot grow in place, as it would lack its last NUL for a moment. Nor can anything in a
 * transaction, whose rollback would not shrink it.
 */
static bool grow_in_place(struct oz_zone *zone, uint64_t room, struct oz_storage *storage)
{
	uint64_t size = oz_round_up(OZ_STORAGE_HEAD + room, OBJZONE_GRANULE);

	if (!storage->ref || storage->shape.kind == OZ_TEXT || size >= zone->size || oz_tx_of(zone))
		return false;
	if (!oz_grow_large(zone, storage->ref, OZ_STORAGE_HEAD + storage->room, (uint32_t)size))
		return false;
	storage->room = (uint32_t)size - OZ_STORAGE_HEAD;
	return true;
}

/*
 * Give text or a list at least @room bytes, and with @has_slack, twice what it has if that is more.
 * If it has to move, @storage becomes a copy, and the original stays until oz_storage_publish().
 */
int oz_storage_grow(struct oz_zone *zone, struct oz_storage *storage, uint64_t room, bool has_slack)
{
	struct oz_site site = { storage->root, storage->shape.kind };
	uint64_t slack = has_slack ? MAX(2ULL * storage->room, room) - room : 0;
	struct oz_storage grown = *storage;

	for (;; slack /= SLACK_STEP) {
		int ret;

		if (grow_in_place(zone, room + slack, storage))
			return 0;
		ret = alloc_successor(zone, site, storage->room, room + slack, &grown);
		if (!ret)
			break;
		if (slack < OBJZONE_GRANULE || (ret != -ENOSPC && ret != -EFBIG))
			return ret;
	}
	if (storage->count)
		memcpy(grown.items, storage->items, storage->count * MAX(storage->shape.stride, 1));
	grown.head->count = storage->count;
	*storage = grown;
	return 0;
}

/* Make @storage the container's. The @old block is freed alone, since its items have moved. */
int oz_storage_publish(struct oz_zone *zone, void *container, oz_ref storage, oz_ref old)
{
	int ret = oz_will_write(zone, container, sizeof(oz_ref));

	if (ret)
		return ret;
	oz_container_store(container, storage);
	oz_free_or_defer(zone, old);
	return 0;
}

/*
 * Text or a list is about to change its count, and the bytes from @offset to @end of its items. A
 * transaction needs no record of what lies beyond the count, as long as each removal records what
 * it gives up. That is why @end is always where the contents end.
 */
int oz_storage_record(struct oz_tx *tx, struct oz_storage_ *head, uint32_t offset, uint32_t end)
{
	int ret = oz_tx_record_write(tx, &head->count, sizeof(head->count));

	if (ret)
		return ret;
	return oz_tx_record_value(tx, (char *)(head + 1) + offset, end - offset);
}

int oz_container_check_(struct oz_zone *zone, uint32_t kind, void *container)
{
	struct oz_storage storage;

	if (oz_result(oz_check_writable(zone, container)))
		return -1;
	if (!oz_storage_open_as(zone, kind, container, &storage))
		return oz_result(oz_fail_storage(kind, storage.ref));
	return !storage.ref || oz_is_own(zone, container, &storage) ? 0 : oz_result(oz_fail_copy(kind));
}
