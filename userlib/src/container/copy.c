// SPDX-License-Identifier: MIT
/* Copying values together with the contents of their containers. */
#include "container/private.h"

/* Once there is an @error, the remaining containers are emptied, so the copy shares no storage. */
struct copy {
	oz_ref root;
	int error;
};

static int fail_source(const struct oz_cursor *container)
{
	struct oz_zone *zone = container->zone;
	uint32_t base = OZ_KIND_BASE(container->kind);
	struct oz_storage from;

	if (!oz_storage_open_as(zone, base, container->address, &from))
		return oz_fail_storage(base, from.ref);
	return oz_fail(-EINVAL, "cannot copy a %s to a %s",
		       oz_kind_text(zone, from.shape.kind).text,
		       oz_kind_text(zone, container->kind).text);
}

/* Make storage with @slots places, of which only the head is written. */
static int create_storage(const struct oz_cursor *container, oz_ref root, uint32_t slots,
			  uint32_t count, struct oz_parts *new)
{
	struct oz_storage *storage = &new->storage;
	uint64_t room;
	int ret;

	oz_shape_of(container->zone, OZ_KIND_BASE(container->kind), container->kind,
		    &storage->shape);
	room = (uint64_t)slots * storage->shape.stride;
	if (room > OBJZONE_ZONE_MAX)
		return oz_failed(oz_fail(-E2BIG, "its %u elements would not fit the largest zone",
					 slots));
	ret = oz_storage_alloc(container->zone, (struct oz_site){ root, container->kind }, room,
			       storage);
	if (ret)
		return oz_failed(ret);
	storage->slots = slots;
	storage->count = count;
	storage->head->count = count;
	oz_parts_of_storage(container->zone, new);
	oz_container_store(container->address, storage->ref);
	return 0;
}

/* Give a container that has been copied byte by byte storage of its own. */
static void duplicate(const struct oz_cursor *container, void *arg)
{
	struct oz_zone *zone = container->zone;
	struct copy *copy = arg;
	struct oz_storage from;
	struct oz_parts to;

	if (!copy->error && !oz_storage_open_as(zone, container->kind, container->address, &from))
		copy->error = fail_source(container);
	oz_container_store(container->address, 0);
	if (copy->error || !from.count)
		return;
	if (container->kind == OZ_TEXT) {
		copy->error = oz_text_create(zone, copy->root, from.items, from.count, &to.storage);
		if (!copy->error)
			oz_container_store(container->address, to.storage.ref);
		return;
	}
	copy->error = create_storage(container, copy->root, from.slots, from.count, &to);
	if (copy->error)
		return;
	/* A map's table comes along. */
	memcpy(to.storage.head + 1, from.head + 1,
	       (size_t)(from.items - (char *)(from.head + 1)) + from.slots * to.stride);
	oz_parts_visit(&to, duplicate, copy);
}

/* Give a sound @container in the object @root a copy of storage that is not its own. */
int oz_container_unshare(const struct oz_cursor *container, oz_ref root)
{
	struct copy copy = { root, 0 };
	struct oz_cursor scratch = *container;
	oz_ref storage = oz_container_load(container->address);

	scratch.address = &storage;
	duplicate(&scratch, &copy);
	if (copy.error)
		oz_cursor_release(&scratch);
	else
		oz_container_store(container->address, storage);
	return copy.error;
}

/*
 * For a migration, give @list as many elements as @old has, for the caller to fill in. If that
 * @is_list too, the new one keeps what it has reserved, in elements or in bytes.
 */
int oz_list_create_like(const struct oz_cursor *list, oz_ref root, const struct oz_parts *old,
			bool is_list, struct oz_parts *new)
{
	uint32_t size = oz_cursor_of(list->zone, OZ_KIND_ELEMENT(list->kind), NULL).size;
	uint32_t reserved = is_list ? old->storage.room / MAX(old->stride, size) : 0;

	return create_storage(list, root, MAX(reserved, old->count), old->count, new);
}

/*
 * Likewise, give @map the slots of @old, with zeros for their keys and values. If the keys change
 * their kind, so do their hashes. The slots are then left empty, for oz_map_place().
 */
int oz_map_create_like(const struct oz_cursor *map, oz_ref root, const struct oz_parts *old,
		       struct oz_parts *new)
{
	int ret = create_storage(map, root, old->slots, old->count, new);

	if (ret)
		return ret;
	memset(new->storage.items, 0, (size_t)new->slots * new->stride);
	if (old->key_kind != new->key_kind) {
		*oz_table_of(&new->storage) = (struct oz_table){ .slots = old->slots,
								 .used = old->count };
		return 0;
	}
	*oz_table_of(&new->storage) = *oz_table_of(&old->storage);
	for (uint32_t slot = 0; slot < old->slots; slot++)
		memcpy(oz_slot_at(&new->storage, slot), oz_slot_at(&old->storage, slot),
		       sizeof(uint32_t));
	return 0;
}

/* Its refs would be taken for this zone's, in which a copy of the same save even has them. */
static bool is_in_other_zone(const struct oz_zone *zone, const void *value)
{
	const struct oz_placement_ *placement = oz_placement_of_(value);

	return placement && !oz_is_same_zone(placement->zone, zone);
}

/* Copy the @size bytes at @from, or zeros, as a value for @site. */
int oz_stage(struct oz_zone *zone, struct oz_site site, const void *from, uint32_t size, struct oz_staged *staged)
{
	bool is_deep = from && oz_kind_has_containers(zone, site.kind);
	struct copy copy = { site.root, 0 };

	if (is_deep && is_in_other_zone(zone, from))
		return oz_fail(-EXDEV, "cannot copy a %s from one zone to another: copy its contents",
			       oz_kind_text(zone, site.kind).text);
	staged->zone = zone;
	staged->kind = site.kind;
	staged->is_taken = false;
	staged->bytes = size <= sizeof(staged->small) ? staged->small : malloc(size);
	if (!staged->bytes)
		return oz_fail_errno(-ENOMEM, "copy a value");
	if (from)
		memcpy(staged->bytes, from, size);
	else
		memset(staged->bytes, 0, size);
	if (is_deep)
		oz_value_visit(&(struct oz_cursor){ zone, staged->bytes, site.kind, size, 0, 0 },
			       duplicate, &copy);
	return copy.error;
}

/* Put the staged value at @to, and leave the one that was there to end in its place. */
void oz_stage_swap(struct oz_staged *staged, void *to, uint32_t size)
{
	char old[sizeof(oz_ref)], *ours = staged->bytes, *theirs = to;

	/* In these steps each container changes by one store. Any that there are, are aligned. */
	for (uint32_t part; size; size -= part, ours += part, theirs += part) {
		part = MIN(size, (uint32_t)sizeof(old));
		memcpy(old, theirs, part);
		if (part == sizeof(old))
			oz_container_store(theirs, oz_container_load(ours));
		else
			memcpy(theirs, ours, part);
		memcpy(ours, old, part);
	}
}

void oz_stage_end_slowly(struct oz_staged *staged)
{
	if (!staged->is_taken)
		oz_value_release(staged->zone, staged->kind, staged->bytes);
	if (staged->bytes != staged->small)
		free(staged->bytes);
}

/* The checks that come before a value is replaced, and a transaction's record of it. */
static int prepare_to_replace(const struct oz_cursor *to)
{
	if ((to->zone->view || to->zone->flags & OZ_RDONLY) && oz_kind_has_containers(to->zone, to->kind))
		return oz_fail_access(to->zone, to->address);
	if (is_in_other_zone(to->zone, to->address))
		return oz_fail(-EXDEV,
			       "cannot assign to a value that is in another zone than the one given");
	return oz_will_overwrite(to);
}

int oz_cursor_clear(const struct oz_cursor *cursor)
{
	if (oz_result(prepare_to_replace(cursor)))
		return -1;
	oz_cursor_release(cursor);
	memset(cursor->address, 0, oz_cursor_bytes(cursor));
	return 0;
}

static int assign(const struct oz_cursor *to, const void *from)
{
	struct oz_zone *zone = to->zone;
	int ret = prepare_to_replace(to);
	struct oz_site site;

	OZ_STAGED(staged);
	if (ret)
		return ret;
	if (!oz_kind_has_containers(zone, to->kind)) {
		memmove(to->address, from, to->size);
		return 0;
	}

	ret = oz_check_writable(zone, to->address) ?:
	      oz_site_find(zone, to->address, to->kind, &site);
	if (!ret)
		ret = oz_stage(zone, site, from, to->size, &staged);
	if (!ret && staged.bytes)
		oz_stage_swap(&staged, to->address, to->size);
	return ret;
}

int oz_assign(struct oz_zone *zone, uint32_t kind, void *to, const void *from)
{
	struct oz_cursor value = oz_cursor_of(zone, kind, to);

	if (kind != OZ_LIST && kind != OZ_MAP && oz_kind_size(zone, kind) < 0)
		return -1;
	return from ? oz_result(assign(&value, from)) : oz_cursor_clear(&value);
}
