// SPDX-License-Identifier: MIT
/* Whether a handle or a ref leads to what its kind says. */
#include "type/text/text.h"
#include "value/private.h"

static bool extends_named(const struct oz_layout *type, const char *name)
{
	while (type && strcmp(type->info.name, name) != 0)
		type = type->parent;
	return type;
}

/* Whether @value itself is what a @link with a target leads to. */
bool oz_is_target(const struct oz_cursor *value, const struct oz_detail *link)
{
	if (value->count || OZ_KIND_BASE(value->kind) != link->target || oz_detail_of(value)->bit_width)
		return false;
	return link->target != OZ_STRUCT || extends_named(oz_kind_layout(value->zone, value->kind), link->target_name);
}

/* Bytes that are opaque or in no part may be anything. So may the end of a list. */
static bool may_have_target(struct oz_cursor value, const char *address, const struct oz_detail *link)
{
	struct oz_parts parts;
	uint32_t slot;

	for (;;) {
		if ((value.address == address && oz_is_target(&value, link)) || oz_role_of(&value) == OZ_ROLE_OPAQUE)
			return true;
		if (!oz_parts_open(&value, &parts))
			return false;
		if (!oz_parts_seek(&parts, address, &slot))
			return value.address != address;
		oz_part_at(&parts, slot, &value);
	}
}

static int fail_target(const struct oz_cursor *link, oz_handle handle, oz_handle object,
		       const struct objzone_header *seen)
{
	const struct oz_layout *type = oz_layout_of_object(link->zone, seen->type, seen->size);
	const char *wanted = link->detail->target_name ? link->detail->target_name : oz_kind_name(link->detail->target);
	const char *base = oz_link_word(link);

	if (seen->type == OZ_TYPE_STORAGE)
		return oz_fail(-EPROTOTYPE, "a %s<%s> cannot lead to %#x, where a container has something else", base,
			       wanted, handle);
	if (!type)
		return oz_fail(-EPROTOTYPE, "a %s<%s> cannot lead to object %#x, which has no type", base, wanted, object);
	if (handle == object)
		return oz_fail(-EPROTOTYPE, "a %s<%s> cannot lead to object %#x, whose type is '%s'", base, wanted, object,
			       type->info.name);
	return oz_fail(-EPROTOTYPE, "a %s<%s> cannot lead to byte %u of object %#x, whose type is '%s'", base, wanted,
		       handle - object, object, type->info.name);
}

/* Whether @link, whose address is not used, may hold these @bits. A view cannot tell. */
int oz_link_check(const struct oz_cursor *link, uint64_t bits)
{
	const struct oz_detail *detail = oz_detail_of(link);
	oz_handle handle = (oz_handle)bits, object;
	struct oz_zone *zone = link->zone;
	struct objzone_header seen;
	struct oz_cursor value;
	oz_ref block;

	/* As in C, anything may be seen as bytes. */
	if (detail->target <= OZ_U8 || !handle || handle > zone->mapping.size || !zone->block_map)
		return 0;
	object = oz_object_locate(zone, handle, &seen);
	block = object ? oz_ref_make(object, objzone_word_serial(seen.word)) : 0;
	if (!object || (link->kind == OZ_REF && block != bits))
		return 0;
	value = oz_cursor_of_block(zone, &block, seen.type, seen.size);
	/* oz_malloc() gives no type, as malloc() does not. */
	if (value.kind ? may_have_target(value, oz_ptr(zone, handle), detail) : detail->target != OZ_STRUCT || detail->is_pointer)
		return 0;
	return fail_target(link, handle, object, &seen);
}

static int check_found(const struct oz_found *found, void *unused)
{
	(void)unused;
	return oz_link_check(&found->value, oz_integer_load(&found->value));
}

/* Check all the typed handles in @value's own bytes. */
int oz_links_check(const struct oz_cursor *value)
{
	const struct oz_scan scan = { .wanted = OZ_SCAN_TARGETS, .visit = check_found };

	return oz_types_have(value->zone, OZ_SCAN_TARGETS) ? oz_scan_value(&scan, value) : 0;
}

int oz_cursor_check(const struct oz_cursor *cursor)
{
	return oz_is_link(cursor) ? oz_result(oz_link_check(cursor, oz_integer_load(cursor))) : 0;
}
