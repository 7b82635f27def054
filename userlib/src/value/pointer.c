// SPDX-License-Identifier: MIT
/* Checking native pointers. Each is for its zone's address, wherever this process has the zone. */
#include "value/private.h"

/* Whether @pointer, whose address is not used, can be made to lead to @handle. */
int oz_pointer_check(const struct oz_cursor *pointer, uint64_t handle)
{
	const struct oz_zone *zone = pointer->zone;

	if (!handle)
		return 0;
	if (!zone->address)
		return oz_fail(-EFAULT, "a native pointer needs a zone that has an address: make it with oz_open_at()");
	if (handle - 1 > oz_reported_size(zone))
		return oz_fail(-EFAULT, "a native pointer cannot be made to lead out of the zone");
	if (pointer->kind == OZ_U32 && zone->address + handle - 1 > UINT32_MAX)
		return oz_fail(-ERANGE, "a ptr32 cannot hold the address %#llx", (unsigned long long)(zone->address + handle - 1));
	return 0;
}

static int fail_outside(const struct oz_zone *zone, oz_handle object, const char *type, const char *path)
{
	return oz_fail(-EFAULT, "object %#x: %s%s is a pointer that leads out of the zone, and would not load right; %s", object, type, path,
		       zone->address ? "move its target into the zone, or set it to NULL" : "make the zone with oz_open_at()");
}

static int find_outside(const struct oz_found *found, void *outside)
{
	if (!oz_is_pointer(&found->value) || oz_integer_load(&found->value) != OZ_OUTSIDE)
		return 0;
	*(struct oz_cursor *)outside = found->value;
	return 1;
}

static int is_link_outside(const struct oz_link_at *link, void *unused)
{
	(void)unused;
	return link->is_outside;
}

/* Fail if a described pointer in @block, or in its containers, leads out of the zone. A view has no path to give. */
int oz_pointers_check(struct oz_zone *zone, const struct objzone_block *block)
{
	const struct oz_layout *type = oz_layout_of_user_object(zone, block);
	struct oz_cursor object, outside;
	struct oz_trail trail = { .sought = &outside, .budget = UINT32_MAX };
	int ret;

	if (zone->view) {
		ret = oz_payload_visit(zone, block, &(struct oz_payload_visitor){ .link = is_link_outside });
		return ret > 0 ? fail_outside(zone, block->handle, "a field", "") : ret;
	}
	if (!type)
		return 0;

	object = oz_cursor_of_object(zone, type, oz_ptr(zone, block->handle), block->size);
	if (!oz_cursor_scan(&object, OZ_SCAN_LINKS | OZ_SCAN_CONTENTS, find_outside, &outside))
		return 0;
	oz_trail_find(&trail, &object);
	ret = fail_outside(zone, block->handle, oz_kind_layout(zone, object.kind)->info.name, oz_buffer_text(&trail.path));
	oz_buffer_free(&trail.path);
	return ret;
}
