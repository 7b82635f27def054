// SPDX-License-Identifier: MIT
/* Looking types up, and allocating and visiting objects by type. */
#include <stdio.h>
#include <stdlib.h>

#include "sync/tx/tx.h"
#include "type/private.h"

/* For public functions: NULL, with errno set, if there is no such type. */
static const struct oz_layout *layout_of(struct oz_zone *zone, oz_type type)
{
	return oz_result_ptr(oz_layout_get(zone, type));
}

/* A type that this process may not have read yet, or NULL. */
const struct oz_layout *oz_layout_fetch(struct oz_zone *zone, oz_type type)
{
	const struct oz_layout *layout;

	if (!type || type > OZ_TYPE_MAX)
		return NULL;
	OZ_KEEP_ERROR;
	layout = oz_layout_get(zone, type);
	return IS_ERR(layout) ? NULL : layout;
}

/* The same by its @name. */
const struct oz_layout *oz_layout_named(struct oz_zone *zone, const char *name)
{
	OZ_KEEP_ERROR;
	const struct oz_layout *layout = oz_registry_find(zone, &oz_type_kind, name);

	return IS_ERR(layout) ? NULL : layout;
}

int oz_kind_format(struct oz_zone *zone, uint32_t kind, char *text, size_t size)
{
	oz_kind_layout(zone, kind);
	return snprintf(text, size, "%s", oz_kind_text(zone, kind).text);
}

int64_t oz_kind_size(struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = oz_kind_layout(zone, kind);
	const char *fault = kind == OZ_STRING ? "a string has its field's size" : oz_kind_fault(zone, kind);

	if (fault)
		return oz_result(oz_fail(-EINVAL, "kind %#x has no size: %s", kind, fault));
	return OZ_KIND_BASE(kind) == OZ_STRUCT ? type->info.size : oz_kinds[OZ_KIND_BASE(kind)].size;
}

oz_type oz_type_find(struct oz_zone *zone, const char *name)
{
	char checked[OBJZONE_NAME_SIZE];
	const struct oz_layout *layout;

	if (oz_result(oz_name_copy(checked, name, "a type")))
		return 0;
	layout = oz_result_ptr(oz_registry_find(zone, &oz_type_kind, name));
	return layout ? layout->id : 0;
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
		oz_result(oz_fail(-ENOENT, "type '%s' has no field '%s'", layout->info.name, name));
	return field;
}

const struct oz_field *oz_type_field_nth(struct oz_zone *zone, oz_type type, uint32_t index)
{
	const struct oz_layout *layout = layout_of(zone, type);

	if (!layout)
		return NULL;
	if (index < oz_layout_count(layout))
		return oz_layout_nth(layout, index);
	oz_result(oz_fail(-ENOENT, "type '%s' has only %u fields", layout->info.name,
			  oz_layout_count(layout)));
	return NULL;
}

int oz_type_extends(struct oz_zone *zone, oz_type type, oz_type base)
{
	return type && oz_layout_extends(layout_of(zone, type), base);
}

/* oz_alloc_in_tx(), with the alignment that @type asks for. */
int oz_alloc_as(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_handle *object)
{
	uint16_t align_shift = type ? oz_align_shift_of(zone, type) : 0;

	if (likely(!align_shift))
		return oz_alloc_in_tx(zone, size, flags, type, object);
	return oz_alloc_aligned_in_tx(zone, size, flags, type, align_shift, object);
}

oz_handle oz_type_alloc(struct oz_zone *zone, oz_type type, unsigned int flags)
{
	const struct oz_layout *layout = layout_of(zone, type);
	oz_handle object;
	int ret;

	if (!layout)
		return 0;
	ret = (layout->align_shift ? oz_alloc_as : oz_alloc_in_tx)(zone, layout->info.size, flags | OZ_ZERO, (uint16_t)type, &object);
	return oz_result(ret) ? 0 : object;
}

struct visitor {
	struct oz_zone *zone;
	oz_type type;
	int (*visit)(oz_handle object, void *arg);
	void *arg;
	int result;
};

static int visit_object(const struct objzone_block *block, void *arg)
{
	struct visitor *visitor = arg;
	struct oz_tx *tx = oz_tx_of(visitor->zone);
	const struct oz_layout *type;
	struct objzone_block now;

	if (block->status != OBJZONE_BLOCK_LIVE || block->type >= OZ_TYPE_LIBRARY)
		return 0;
	type = oz_kind_layout(visitor->zone, OZ_STRUCT_OF(block->type));
	if (visitor->type && !oz_layout_extends(type, visitor->type))
		return 0;
	/* Blocks are listed in batches, and an earlier visit may have freed this one. */
	if (oz_cmd_lookup_ref(visitor->zone, oz_ref_to(block), &now) || (tx && oz_tx_ends_object(tx, &now)))
		return 0;
	visitor->result = visitor->visit(block->handle, visitor->arg);
	return !!visitor->result;
}

int oz_object_foreach(struct oz_zone *zone, oz_type type, int (*visit)(oz_handle object, void *arg),
		      void *arg)
{
	struct visitor visitor = { zone, type, visit, arg, 0 };

	if (type && (!layout_of(zone, type) || oz_result(oz_registry_update(zone, &oz_type_kind)) < 0))
		return -1;
	return oz_result(oz_walk(zone, visit_object, &visitor)) < 0 ? -1 : visitor.result;
}
