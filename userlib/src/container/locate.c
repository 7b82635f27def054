// SPDX-License-Identifier: MIT
/*
 * From an address to the object that it belongs to, and the kind of what is there. An empty
 * container is all zeros, so this is the only way to learn what it is to hold.
 */
#include "container/private.h"

/* The whole kind of @value if it is like @wanted, or 0. A struct is also like its ancestors. */
static uint32_t kind_as(const struct oz_cursor *value, uint32_t wanted)
{
	if (value->count)
		return 0;
	if (oz_kind_matches(value->kind, wanted))
		return value->kind;
	if (oz_kind_form(wanted) != OZ_FORM_STRUCT || oz_form_of(value) != OZ_FORM_STRUCT)
		return 0;
	if (!oz_layout_extends(oz_kind_layout(value->zone, value->kind), OZ_KIND_TYPE(wanted)))
		return 0;
	return wanted;
}

/* The same for whatever starts at @address, inside @value. A map's keys do not count. */
static uint32_t find_kind(struct oz_cursor value, const void *address, uint32_t wanted)
{
	struct oz_parts parts;
	uint32_t slot, kind;

	for (;;) {
		kind = value.address == address ? kind_as(&value, wanted) : 0;
		if (kind || !oz_parts_open(&value, &parts) ||
		    !oz_parts_seek(&parts, address, &slot))
			return kind;
		oz_part_at(&parts, slot, &value);
	}
}

static struct oz_site site_in_storage(struct oz_zone *zone, oz_ref ref, const void *address,
				      uint32_t wanted)
{
	const struct oz_storage_ *head = oz_ptr(zone, (oz_handle)ref);
	uint32_t kind = oz_once_(&head->kind);

	if (oz_kind_form(kind) != OZ_FORM_LIST && oz_kind_form(kind) != OZ_FORM_MAP)
		return (struct oz_site){ 0, 0 };
	return (struct oz_site){ head->root,
				 find_kind(oz_cursor_of(zone, kind, &ref), address, wanted) };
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
		site->kind = find_kind(oz_cursor_of_type(zone, type, oz_ptr(zone, handle)), address,
				       kind);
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
