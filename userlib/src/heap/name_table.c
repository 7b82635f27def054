// SPDX-License-Identifier: MIT
/* Entries in the back end's table of names, as names, pools and saves all use them. */
#include <string.h>

#include "heap/private.h"

/* The order in which the back end lists them. */
int oz_entry_order(const struct objzone_entry *a, const struct objzone_entry *b)
{
	return a->space == b->space ? strcmp(a->name, b->name) : a->space < b->space ? -1 : 1;
}

/* Make @entry refer to @object. */
int oz_entry_set_object(struct oz_zone *zone, struct objzone_entry *entry, oz_handle object)
{
	struct objzone_block block;
	int ret = oz_object_read_for(zone, object, "name", &block);

	if (ret)
		return ret;
	entry->handle = object;
	entry->serial = block.serial;
	return 0;
}

/*
 * Name a new object that this client owns. The back end disowns it in the same step, so no
 * kill can leave it with neither a name nor an owner.
 */
int oz_cmd_name_add(struct oz_zone *zone, struct objzone_entry *entry, oz_ref object)
{
	entry->handle = (oz_handle)object;
	entry->serial = (uint32_t)(object >> 32);
	entry->flags |= OBJZONE_NAME_DISOWN;
	return oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, entry);
}

/* The same, but a failure frees the object. */
int oz_cmd_name_add_or_free(struct oz_zone *zone, struct objzone_entry *entry, oz_ref object)
{
	int ret = oz_cmd_name_add(zone, entry, object);

	if (ret)
		oz_cmd_free_ref(zone, object);
	return ret;
}

/*
 * Make @entry refer to the library's object of that name, first creating a cleared one if need be.
 * Returns 1 if the name leads to an object that is damaged, or is not of that type and size.
 */
int oz_entry_find_or_create(struct oz_zone *zone, struct objzone_entry *entry, uint16_t type,
			    uint32_t size, const char *action)
{
	struct objzone_block block;
	int ret;

	while ((ret = oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, entry)) == -ENOENT) {
		struct objzone_entry added = *entry;
		OZ_WORK(work);
		oz_ref object;

		ret = oz_heap_enter(&work, zone, action) ?: oz_alloc_exact(zone, size, OZ_OWNED, type, &object);
		if (ret)
			return ret;
		ret = oz_cmd_name_add_or_free(zone, &added, object);
		if (ret && ret != -EEXIST)
			break;
	}
	if (ret == -EUCLEAN)
		return 1;
	if (ret)
		return oz_fail_call(zone, ret, action);
	return oz_cmd_lookup(zone, entry->handle, &block) || block.type != type ||
	       block.size != size;
}
