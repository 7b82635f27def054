// SPDX-License-Identifier: MIT
/*
 * A zone's types are a log. Type n is a record that has the name n among the
 * module's names of types, so adding one is a single atomic ioctl: read to the end
 * of the log, publish the next number, and read on if another came first. Each
 * process keeps checked copies, which nothing written in the zone can change.
 */
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"

static int order_by_name(const void *a, const void *b)
{
	const struct oz_layout *left = a, *right = b;

	return strcmp(left->info.name, right->info.name);
}

static const struct oz_layout *known_by_name(struct oz_zone *zone, const char *name)
{
	int cancel_state = oz_lock();
	void **node = tfind(&(struct oz_layout){ .info.name = name }, &zone->types.by_name,
			    order_by_name);
	const struct oz_layout *layout = node ? *node : NULL;

	oz_unlock(cancel_state);
	return layout;
}

/* Takes @layout over. Returns 0 or an errno. */
static int remember(struct oz_types *types, struct oz_layout *layout)
{
	int error = 0, cancel_state = oz_lock();

	if (!types->by_id)
		types->by_id = calloc(OZ_TYPE_MAX, sizeof(void *));

	/* Another thread may have read the same record. */
	if (types->count < layout->id) {
		void **node = types->by_id ? tsearch(layout, &types->by_name, order_by_name) : NULL;

		if (node && *node == layout) {
			types->by_id[layout->id - 1] = layout;
			atomic_store_explicit(&types->count, layout->id, memory_order_release);
			layout = NULL;
		} else {
			error = node ? EUCLEAN : ENOMEM;
		}
	}
	oz_unlock(cancel_state);
	free(layout);
	return error;
}

struct objzone_entry oz_type_entry(oz_type type)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_TYPES };

	snprintf(entry.name, sizeof(entry.name), "%u", type);
	return entry;
}

/* Returns 0, -1, or 1 at the end of the log. */
static int read_type(struct oz_zone *zone, oz_type type)
{
	struct objzone_entry entry = oz_type_entry(type);
	struct objzone_block block;
	struct oz_layout *layout;
	int ret;

	ret = type > OZ_TYPE_MAX ? -ENOENT : oz_device_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
	if (ret == -ENOENT)
		return 1;
	if (!ret)
		ret = oz_object_read(zone, entry.handle, &block);
	if (ret == -EUCLEAN)
		return oz_fail(EUCLEAN,
			       "the record of type %u has been overwritten; call oz_repair() in a process that knows the type",
			       type);
	if (ret)
		return oz_fail_call(zone, -ret, "read the zone's types");

	layout = oz_record_read(zone, oz_ptr(zone, entry.handle), block.size);
	if (!layout)
		return errno == ENOMEM ? -1 : oz_fail(EUCLEAN, "the record of type %u is damaged: %s",
						      type, oz_last_error());
	layout->id = type;
	ret = remember(&zone->types, layout);
	if (ret == EUCLEAN)
		return oz_fail(EUCLEAN, "the record of type %u repeats an earlier type's name", type);
	return ret ? oz_fail_call(zone, ret, "read the zone's types") : 0;
}

/* Read the types that have been added since the last time. */
int oz_types_update(struct oz_zone *zone)
{
	int ret;

	do
		ret = read_type(zone, zone->types.count + 1);
	while (!ret);
	return ret < 0 ? -1 : 0;
}

static const struct oz_layout *layout_of(struct oz_zone *zone, oz_type type)
{
	if (!oz_layout_known(zone, type) && !oz_types_update(zone) && !oz_layout_known(zone, type))
		oz_fail(ENOENT, "this zone has no type %u: use what oz_type_register() returned", type);
	return oz_layout_known(zone, type);
}

/* Try to make @layout the log's entry @type. Returns 0 also if another came first. */
int oz_type_append(struct oz_zone *zone, const struct oz_layout *layout, oz_type type)
{
	struct objzone_entry entry = oz_type_entry(type);
	oz_handle record;
	int ret;

	if (type > OZ_TYPE_MAX)
		return oz_fail(EDQUOT, "cannot add type '%s': a zone has at most %d",
			       layout->info.name, OZ_TYPE_MAX);
	if (zone->flags & OZ_RDONLY)
		return oz_fail(EROFS, "the zone has no type '%s', and was opened read-only",
			       layout->info.name);

	record = oz_alloc_exact(zone, oz_record_size(layout), OZ_OWNED, OZ_TYPE_RECORD);
	if (!record || oz_entry_aim(zone, &entry, record))
		return -1;
	oz_record_write(layout, layout->info.parent, oz_ptr(zone, record));

	ret = oz_entry_add_or_free(zone, &entry);
	if (ret == -EDQUOT)
		return oz_fail(EDQUOT, "cannot add type '%s': the zone is at the module's max_names",
			       layout->info.name);
	return ret && ret != -EEXIST ? oz_fail_call(zone, -ret, "add a type") : 0;
}

oz_type oz_type_register(struct oz_zone *zone, const char *name, size_t size, oz_type parent,
			 const struct oz_field *fields, size_t count)
{
	const struct oz_layout *theirs = NULL;
	struct oz_layout *ours;
	oz_type type;

	if (parent && !layout_of(zone, parent))
		return 0;
	ours = oz_layout_create(name, size, oz_layout_known(zone, parent), fields, count);
	if (!ours)
		return 0;

	while (!oz_types_update(zone)) {
		/* Counted first: a type that a thread reads after the search must not be passed over. */
		type = zone->types.count + 1;
		theirs = known_by_name(zone, name);
		if (theirs || oz_type_append(zone, ours, type))
			break;
	}
	type = theirs && !oz_layout_compare(theirs, ours) ? theirs->id : 0;
	free(ours);
	return type;
}

oz_type oz_type_find(struct oz_zone *zone, const char *name)
{
	char checked[OBJZONE_NAME_SIZE];
	const struct oz_layout *layout;

	if (oz_name_copy(checked, name, "a type") ||
	    (!known_by_name(zone, name) && oz_types_update(zone)))
		return 0;
	layout = known_by_name(zone, name);
	if (layout)
		return layout->id;
	oz_fail(ENOENT, "this zone has no type '%s'", name);
	return 0;
}

const struct oz_type_info *oz_type_get(struct oz_zone *zone, oz_type type)
{
	const struct oz_layout *layout = layout_of(zone, type);

	return layout ? &layout->info : NULL;
}

const struct oz_field *oz_type_field(struct oz_zone *zone, oz_type type, const char *name)
{
	const struct oz_layout *layout = layout_of(zone, type);
	const struct oz_field *field = oz_layout_field(layout, name);

	if (layout && !field)
		oz_fail(ENOENT, "type '%s' has no field '%s'", layout->info.name, name);
	return field;
}

int oz_type_extends(struct oz_zone *zone, oz_type type, oz_type base)
{
	const struct oz_layout *layout = type ? layout_of(zone, type) : NULL;

	while (layout && layout->id != base)
		layout = layout->parent;
	return layout != NULL;
}

oz_handle oz_type_alloc(struct oz_zone *zone, oz_type type, unsigned int flags)
{
	const struct oz_layout *layout = oz_layout_known(zone, type);

	if (unlikely(!layout))
		layout = layout_of(zone, type);
	return layout ? oz_alloc_typed(zone, layout->info.size, flags | OZ_ZERO, (uint16_t)type) : 0;
}

struct visitor {
	struct oz_zone *zone;
	oz_type type;
	int (*visit)(oz_handle object, void *arg);
	void *arg;
};

static int visit_object(const struct objzone_block *block, void *arg)
{
	const struct visitor *visitor = arg;
	struct objzone_block now;

	if (block->status != OBJZONE_BLOCK_LIVE || block->type >= OZ_TYPE_LIBRARY ||
	    (visitor->type && !oz_type_extends(visitor->zone, block->type, visitor->type)))
		return 0;
	/* Blocks are listed in batches, and an earlier visit may have freed this one. */
	if (oz_ref_read(visitor->zone, oz_ref_to(block), &now))
		return 0;
	return visitor->visit(block->handle, visitor->arg);
}

int oz_object_foreach(struct oz_zone *zone, oz_type type, int (*visit)(oz_handle object, void *arg),
		      void *arg)
{
	if (type && (!layout_of(zone, type) || oz_types_update(zone)))
		return -1;
	return oz_walk(zone, visit_object, &(struct visitor){ zone, type, visit, arg });
}
