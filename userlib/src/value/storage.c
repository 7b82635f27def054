// SPDX-License-Identifier: MIT
/*
 * Finding the containers in a value, and ending an object with all their storage. A type can hold
 * only earlier ones, and storage must have the kind that is expected of it. So however that is
 * damaged, the recursion here is no deeper than the types are.
 */
#include "value/storage.h"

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

/*
 * The container is emptied first, so that a kill can leak storage but never leave it dangling. In
 * a transaction it stays as it is, which a rollback needs, and which costs no record.
 */
static void release_container(struct oz_zone *zone, uint32_t kind, void *container, void *tx)
{
	struct oz_storage storage;
	bool is_sound = oz_storage_open_as(zone, kind, container, &storage);

	if (!storage.ref)
		return;
	if (!tx)
		oz_container_store(container, 0);
	/* Damaged storage may be another's by now. If it is ours, it goes some time after its root. */
	if (!is_sound)
		return;
	oz_items_visit(zone, &storage, release_container, tx);
	oz_free_or_defer(zone, storage.ref);
}

/* End the contents of the containers in @value, which may be in private memory. The caller overwrites or frees it. */
void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value)
{
	oz_value_visit(zone, kind, value, release_container, oz_tx_of(zone));
}
