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

/* Narrow @value to what starts at @address and is like @wanted. A map's keys do not count. */
static uint32_t find_kind(struct oz_cursor *value, const void *address, uint32_t wanted)
{
	struct oz_parts parts;
	uint32_t slot, kind;

	for (;;) {
		kind = value->address == address ? kind_as(value, wanted) : 0;
		if (kind || !oz_parts_open(value, &parts) || !oz_parts_seek(&parts, address, &slot))
			return kind;
		oz_part_at(&parts, slot, value);
	}
}

static int find_site(struct oz_zone *zone, const void *address, uint32_t kind, struct oz_site *site,
		     struct oz_cursor *value)
{
	oz_handle byte = oz_handle_of(zone, address), handle;
	const struct oz_layout *type;
	struct objzone_header seen;
	oz_ref block;

	if (!zone->block_map)
		return oz_fail(-ENOTSUP, "containers need a back end whose block map this library can read");
	handle = oz_object_locate(zone, byte, &seen);
	if (!handle)
		return oz_fail(-ENOENT, "there is no %s at %#x: its object has been freed, or its container has moved",
			       oz_kind_text(zone, kind).text, byte);

	block = oz_ref_make(handle, objzone_word_serial(seen.word));
	*value = oz_cursor_of_block(zone, &block, seen.type, seen.size);
	site->root = value->address == &block ? ((struct oz_storage_ *)oz_ptr(zone, handle))->root : block;
	site->kind = value->kind ? find_kind(value, address, kind) : 0;
	if (site->kind)
		return 0;
	type = oz_layout_of_object(zone, seen.type, seen.size);
	if (!type && seen.type != OZ_TYPE_STORAGE)
		return oz_fail(-EINVAL, "there is no %s at %#x: object %#x has no type; make it with oz_type_alloc()",
			       oz_kind_text(zone, kind).text, byte, handle);
	return oz_fail(-EINVAL, "there is no %s at %#x: %s '%s' has no such field or element at byte %u",
		       oz_kind_text(zone, kind).text, byte, type ? "type" : "a container's", type ? type->info.name : "storage",
		       byte - handle);
}

/* @address is in the zone's mapping. For a container, @kind may be just OZ_LIST or OZ_MAP. */
int oz_site_find(struct oz_zone *zone, const void *address, uint32_t kind, struct oz_site *site)
{
	struct oz_cursor value;

	return find_site(zone, address, kind, site, &value);
}

/*
 * Check the typed handles of an @element that is about to go in a @container of that whole @kind.
 * One that is in the zone already is only being copied.
 */
int oz_element_check(struct oz_zone *zone, const void *container, uint32_t kind, const void *element)
{
	uint32_t base = OZ_KIND_BASE(OZ_KIND_ELEMENT(kind));
	struct oz_cursor value;
	struct oz_site site;
	int ret;

	if (base < OZ_HANDLE || !oz_types_have(zone, OZ_SCAN_TARGETS) || oz_handle_of(zone, element))
		return 0;
	/* A struct's type has its own details. Those of other elements are in the container's field. */
	value = oz_cursor_of(zone, kind, NULL);
	if (base == OZ_HANDLE || base == OZ_REF || (base == OZ_STRUCT && oz_kind_layout(zone, kind)->purpose)) {
		ret = find_site(zone, container, kind, &site, &value);
		if (ret)
			return ret;
	}
	value = oz_cursor_at(oz_element_of(&value), element);
	return oz_links_check(&value);
}

/* What its type says of the value of @kind at @address; or NULL, as for one in private memory. */
const struct oz_detail *oz_site_detail(struct oz_zone *zone, const void *address, uint32_t kind)
{
	struct oz_cursor value = { .detail = NULL };
	struct oz_site site;

	if (!oz_types_have(zone, OZ_SCAN_TARGETS) || !oz_handle_of(zone, address))
		return NULL;
	OZ_KEEP_ERROR;
	return find_site(zone, address, kind, &site, &value) ? NULL : value.detail;
}
