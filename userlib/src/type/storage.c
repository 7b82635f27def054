// SPDX-License-Identifier: MIT
/*
 * Finding the containers in a value, and ending an object with all their storage. A type can hold
 * only earlier ones, and storage must have the kind that is expected of it. So however that is
 * damaged, the recursion here is no deeper than the types are.
 */
#include "type/storage.h"

int oz_fail_storage(uint32_t base, oz_ref storage)
{
	return oz_fail(-EUCLEAN,
		       "this %s is damaged: its storage, %#x, has been overwritten or freed, as happens after a copy by memcpy(); oz_assign() can replace it",
		       oz_kinds[base].name, (oz_handle)storage);
}

bool oz_storage_open_as(struct oz_zone *zone, uint32_t kind, const void *container, struct oz_storage *storage)
{
	bool is_sound = OZ_KIND_BASE(kind) == OZ_TEXT ? oz_storage_open(zone, OZ_TEXT, container, storage) :
			OZ_KIND_BASE(kind) == OZ_LIST ? oz_storage_open(zone, OZ_LIST, container, storage) :
							oz_storage_open(zone, OZ_MAP, container, storage);

	return is_sound && (!storage->ref || oz_kind_matches(storage->shape.kind, kind));
}

/* Visit the containers that lie in @value itself, and not those in their contents. */
void oz_value_visit(struct oz_zone *zone, uint32_t kind, void *value, oz_container_visitor *visit, void *arg)
{
	const struct oz_layout *type = OZ_KIND_BASE(kind) == OZ_STRUCT ? oz_kind_layout(zone, kind) : NULL;

	if (oz_kind_is_container(kind))
		visit(zone, kind, value, arg);
	for (; type && type->has_containers; type = type->parent) {
		for (const struct oz_field *field = type->fields; field < type->fields + type->info.field_count; field++) {
			for (uint32_t i = 0; field->kind > OZ_FUNCTION && i < MAX(field->count, 1); i++)
				oz_value_visit(zone, field->kind, (char *)value + field->offset + i * field->size, visit, arg);
		}
	}
}

/* The same for every key and element in @storage. */
void oz_items_visit(struct oz_zone *zone, const struct oz_storage *storage, oz_container_visitor *visit, void *arg)
{
	const struct oz_shape *shape = &storage->shape;
	bool is_map = OZ_KIND_BASE(shape->kind) == OZ_MAP, has_text_keys = is_map && OZ_KIND_KEY(shape->kind) == OZ_TEXT;

	for (uint32_t i = 0; (shape->is_deep || has_text_keys) && i < storage->slots; i++) {
		char *item = storage->items + i * shape->stride;

		if (is_map && oz_once((uint32_t *)item) <= OZ_SLOT_REMOVED)
			continue;
		if (has_text_keys)
			visit(zone, OZ_TEXT, item + shape->key_offset, arg);
		if (shape->is_deep)
			oz_value_visit(zone, shape->element, item + shape->value_offset, visit, arg);
	}
}

/* The container is emptied first, so that a kill can leak storage but never leave it dangling. */
static void release_container(struct oz_zone *zone, uint32_t kind, void *container, void *unused)
{
	struct oz_storage storage;
	bool is_sound = oz_storage_open_as(zone, kind, container, &storage);

	if (!storage.ref)
		return;
	oz_container_store(container, 0);
	/* Damaged storage may be another's by now. If it is ours, it goes some time after its root. */
	if (!is_sound)
		return;
	oz_items_visit(zone, &storage, release_container, unused);
	oz_ref_free_quietly(zone, storage.ref);
}

/* Empty every container in @value, which may be a copy in private memory. */
void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value)
{
	oz_value_visit(zone, kind, value, release_container, NULL);
}

void oz_object_release(struct oz_zone *zone, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);

	if (type && !zone->view && !(zone->flags & OZ_RDONLY))
		oz_value_release(zone, OZ_STRUCT_OF(type->id), oz_ptr(zone, object->handle));
}

static int release_for_destroy(struct oz_zone *zone, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);

	if (type && type->has_containers && zone->view)
		return oz_fail(-ENOTSUP, "cannot destroy object %#x: containers need the whole zone mapped, and this is a view",
			       object->handle);
	oz_object_release(zone, object);
	return 0;
}

int oz_destroy(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	/* Freeing says what is wrong with any other handle. */
	if (object && !oz_object_read(zone, object, &block) && oz_result(release_for_destroy(zone, &block)))
		return -1;
	return oz_free(zone, object);
}

int oz_ref_destroy(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_block block;

	if (ref && !oz_ref_read(zone, ref, &block) && oz_result(release_for_destroy(zone, &block)))
		return -1;
	return oz_ref_free(zone, ref);
}
