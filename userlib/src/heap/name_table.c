// SPDX-License-Identifier: MIT
/* Entries in the module's table of names, as names, types and saves all use them. */
#include <string.h>

#include "zone/private.h"

/* As the module orders them. */
int oz_entry_order(const struct objzone_entry *a, const struct objzone_entry *b)
{
	return a->space == b->space ? strcmp(a->name, b->name) : a->space < b->space ? -1 : 1;
}

/* Make @entry refer to @object. */
int oz_entry_aim(struct oz_zone *zone, struct objzone_entry *entry, oz_handle object)
{
	struct objzone_block block;
	int ret = oz_object_read(zone, object, &block);

	if (ret)
		return oz_fail_object(zone, -ret, "name", object);
	entry->handle = object;
	entry->serial = block.serial;
	return 0;
}

/* Publish and disown a new object in one step, or else free it. Returns 0 or a negative errno. */
int oz_entry_add_or_free(struct oz_zone *zone, struct objzone_entry *entry)
{
	int ret;

	entry->flags |= OBJZONE_NAME_DISOWN;
	ret = oz_device_call(zone, OBJZONE_IOC_NAME_ADD, entry);
	if (ret)
		oz_ref_free(zone, (oz_ref)entry->serial << 32 | entry->handle);
	return ret;
}

/*
 * Make @entry refer to a cleared object of the library's, unless its name has one.
 * Returns 0, a negative errno, or 1 after a failure that has its message.
 */
int oz_entry_find_or_create(struct oz_zone *zone, struct objzone_entry *entry, uint16_t type,
			    uint32_t size)
{
	struct objzone_block block;
	int ret;

	while ((ret = oz_device_call(zone, OBJZONE_IOC_NAME_FIND, entry)) == -ENOENT) {
		oz_handle object = oz_alloc_exact(zone, size, OZ_OWNED | OZ_ZERO, type);
		struct objzone_entry added = *entry;

		if (!object || oz_entry_aim(zone, &added, object))
			return 1;
		ret = oz_entry_add_or_free(zone, &added);
		if (ret && ret != -EEXIST)
			break;
	}
	if (!ret && (oz_object_read(zone, entry->handle, &block) || block.type != type || block.size != size))
		return -EUCLEAN;
	return ret;
}
