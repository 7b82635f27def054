// SPDX-License-Identifier: MIT
/* Checking storage, and saying why it cannot be used. */
#include "value/storage/storage.h"

int oz_fail_storage(uint32_t base, oz_ref storage)
{
	return oz_fail(-EUCLEAN,
		       "this %s is damaged: its storage, %#x, has been overwritten or freed, as happens after a copy by memcpy(); oz_assign() can replace it",
		       oz_kinds[base].name, (oz_handle)storage);
}

int oz_fail_copy(uint32_t base)
{
	return oz_fail(-EUCLEAN,
		       "this %s has the storage of another, as it was copied by memcpy() or by assigning a struct; copy with oz_assign(), or give it its own with oz_repair()",
		       oz_kinds[base].name);
}

/* Whether @container lies in storage that belongs to @root. */
bool oz_is_own_slowly(struct oz_zone *zone, const void *container, oz_ref root)
{
	struct objzone_header seen;
	oz_handle block = zone->block_map ? oz_object_locate(zone, oz_handle_of(zone, container), &seen) : 0;

	return block && seen.type == OZ_TYPE_STORAGE && seen.size >= OZ_STORAGE_HEAD &&
	       ((const struct oz_storage_ *)oz_ptr(zone, block))->root == root;
}

int oz_fail_access(struct oz_zone *zone, const void *container)
{
	if (zone->view)
		return oz_fail(-ENOTSUP,
			       "containers need the whole zone mapped, and this is a view");
	if (zone->flags & OZ_RDONLY)
		return oz_fail_call(zone, -EROFS, "change a container");
	return oz_fail(-EFAULT,
		       "cannot change the value at %p: it is not in this zone, and a copy of a container will not do",
		       container);
}

int oz_fail_size(struct oz_zone *zone, uint32_t kind, const char *parts, uint32_t size,
		 size_t given)
{
	return oz_fail(-EINVAL, "this is a %s, whose %s have %u bytes, not %zu",
		       oz_kind_text(zone, kind).text, parts, size, given);
}

bool oz_storage_open_as(struct oz_zone *zone, uint32_t kind, const void *container,
			struct oz_storage *storage)
{
	bool is_sound;

	if (OZ_KIND_BASE(kind) == OZ_TEXT)
		is_sound = oz_storage_open(zone, OZ_TEXT, container, storage);
	else if (OZ_KIND_BASE(kind) == OZ_LIST)
		is_sound = oz_storage_open(zone, OZ_LIST, container, storage);
	else
		is_sound = oz_storage_open(zone, OZ_MAP, container, storage);
	return is_sound && (!storage->ref || oz_kind_matches(storage->shape.kind, kind));
}
