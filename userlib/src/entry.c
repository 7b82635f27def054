// SPDX-License-Identifier: MIT
/* Entries in the module's table of names, as names, types and saves all use them. */
#include <string.h>

#include "internal.h"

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

	entry->flags = OBJZONE_NAME_DISOWN;
	ret = oz_device_call(zone, OBJZONE_IOC_NAME_ADD, entry);
	if (ret)
		oz_ref_free(zone, (oz_ref)entry->serial << 32 | entry->handle);
	return ret;
}
