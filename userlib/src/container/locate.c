// SPDX-License-Identifier: MIT
/*
 * From an address to the object that it belongs to, and the kind of what is there. An empty
 * container is all zeros, so this is the only way to learn what it is to hold.
 */
#include "container/private.h"

static int order_by_range(const void *offset, const void *item)
{
	const struct oz_field *field = item;
	uint32_t sought = *(const uint32_t *)offset;

	return sought < field->offset ? -1 : sought - field->offset >= field->size * MAX(field->count, 1);
}

/* The whole kind of the value that is like @wanted at @offset into one of @kind, or 0. */
static uint32_t find_kind(struct oz_zone *zone, uint32_t kind, uint32_t offset, uint32_t wanted)
{
	const struct oz_layout *type = OZ_KIND_BASE(kind) == OZ_STRUCT ? oz_kind_layout(zone, kind) : NULL;

	if (!offset && oz_kind_matches(kind, wanted))
		return kind;
	for (; type; type = type->parent) {
		const struct oz_field *field = bsearch(&offset, type->fields, type->info.field_count, sizeof(*field),
						       order_by_range);

		if (!offset && wanted == OZ_STRUCT_OF(type->id))
			return wanted;
		if (field)
			return find_kind(zone, field->kind, (offset - field->offset) % field->size, wanted);
	}
	return 0;
}

/* A map's keys are not for changing, so only its values count. */
static struct oz_site site_in_storage(struct oz_zone *zone, oz_ref ref, const void *address, uint32_t wanted)
{
	const struct oz_storage_ *head = oz_ptr(zone, (oz_handle)ref);
	uint32_t offset, kind = oz_once(&head->kind);
	struct oz_storage storage;

	if (OZ_KIND_BASE(kind) == OZ_TEXT || !oz_storage_open_as(zone, kind, &ref, &storage) || !storage.ref ||
	    (const char *)address < storage.items)
		return (struct oz_site){ 0, 0 };
	offset = (uint32_t)((const char *)address - storage.items);
	if (offset / storage.shape.stride >= storage.slots)
		return (struct oz_site){ 0, 0 };
	offset = offset % storage.shape.stride - storage.shape.value_offset;
	return (struct oz_site){ head->root, find_kind(zone, storage.shape.element, offset, wanted) };
}

/* @address is in the zone's mapping. For a container, @kind may be just OZ_LIST or OZ_MAP. */
int oz_site_find(struct oz_zone *zone, const void *address, uint32_t kind, struct oz_site *site)
{
	oz_handle byte = oz_handle_of(zone, address), handle;
	const struct oz_layout *type;
	struct objzone_header seen;

	if (!zone->block_map)
		return oz_fail(-ENOTSUP, "containers need a back end whose block map this library can read");
	handle = oz_object_locate(zone, byte, &seen);
	if (!handle)
		return oz_fail(-ENOENT, "there is no %s at %#x: its object has been freed, or its container has moved",
			       oz_kind_text(zone, kind).text, byte);

	*site = (struct oz_site){ oz_ref_make(handle, objzone_word_serial(seen.word)), 0 };
	type = oz_layout_of_object(zone, seen.type, seen.size);
	if (type)
		site->kind = find_kind(zone, OZ_STRUCT_OF(type->id), byte - handle, kind);
	else if (seen.type == OZ_TYPE_STORAGE && seen.size >= OZ_STORAGE_HEAD)
		*site = site_in_storage(zone, site->root, address, kind);
	if (site->kind)
		return 0;
	if (!type && seen.type != OZ_TYPE_STORAGE)
		return oz_fail(-EINVAL, "there is no %s at %#x: object %#x has no type; make it with oz_type_alloc()",
			       oz_kind_text(zone, kind).text, byte, handle);
	return oz_fail(-EINVAL, "there is no %s at %#x: %s '%s' has no such field or element at byte %u",
		       oz_kind_text(zone, kind).text, byte, type ? "type" : "a container's", type ? type->info.name : "storage",
		       byte - handle);
}

int oz_fail_access(struct oz_zone *zone, const void *container)
{
	if (zone->view)
		return oz_fail(-ENOTSUP, "containers need the whole zone mapped, and this is a view");
	if (zone->flags & OZ_RDONLY)
		return oz_fail_call(zone, -EROFS, "change a container");
	return oz_fail(-EFAULT, "cannot change the value at %p: it is not in this zone, and a copy of a container will not do",
		       container);
}

int oz_fail_size(struct oz_zone *zone, uint32_t kind, const char *parts, uint32_t size, size_t given)
{
	return oz_fail(-EINVAL, "this is a %s, whose %s have %u bytes, not %zu", oz_kind_text(zone, kind).text, parts,
		       size, given);
}
