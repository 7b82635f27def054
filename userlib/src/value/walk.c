// SPDX-License-Identifier: MIT
/*
 * Finding the containers in a value, and freeing their storage. A type can hold only earlier
 * ones, and storage must have the kind that is expected of it. So however that is damaged, the
 * recursion here is no deeper than the types are.
 */
#include "value/private.h"

static void visit_fields(const struct oz_cursor *outer, const struct oz_layout *type,
			 oz_container_visitor *visit, void *arg)
{
	const struct oz_field *end = type->fields + type->info.field_count;
	struct oz_cursor inner;

	if (type->parent && type->parent->has_containers)
		visit_fields(outer, type->parent, visit, arg);
	for (const struct oz_field *field = type->fields; field < end; field++) {
		/* Most fields are numbers, and this is the quickest way past them. */
		if (field->kind <= OZ_FUNCTION)
			continue;
		oz_cursor_field(outer->zone, outer->address, field, &inner);
		oz_value_visit(&inner, visit, arg);
	}
}

/* Visit the containers that lie in @value itself, and not those in their contents. */
void oz_value_visit(const struct oz_cursor *value, oz_container_visitor *visit, void *arg)
{
	struct oz_parts parts;

	if (oz_is_container(value))
		visit(value, arg);
	else if (oz_kind_has_containers(value->zone, value->kind) && oz_parts_open(value, &parts))
		oz_parts_visit(&parts, visit, arg);
}

/* The same for each of @parts, and for its key. */
void oz_parts_visit(const struct oz_parts *parts, oz_container_visitor *visit, void *arg)
{
	struct oz_cursor part, key;

	if (parts->type)
		return visit_fields(&parts->first, parts->type, visit, arg);
	if (parts->key_kind != OZ_TEXT &&
	    !oz_kind_has_containers(parts->first.zone, parts->first.kind))
		return;
	for (uint32_t slot = 0; slot < parts->slots; slot++) {
		if (!oz_part_at(parts, slot, &part))
			continue;
		if (parts->key_kind == OZ_TEXT) {
			key = oz_key_at(parts, slot);
			visit(&key, arg);
		}
		oz_value_visit(&part, visit, arg);
	}
}

/*
 * The container is emptied first, so that a kill can leak storage but never leave it dangling. In
 * a transaction it stays as it is, which a rollback needs, and which costs no record.
 */
static void release_container(const struct oz_cursor *container, void *tx)
{
	struct oz_zone *zone = container->zone;
	bool is_sound, is_text = container->kind == OZ_TEXT;
	struct oz_parts parts;

	if (!oz_container_load(container->address))
		return;
	if (is_text)
		is_sound = oz_storage_open(zone, OZ_TEXT, container->address, &parts.storage);
	else
		is_sound = oz_parts_open(container, &parts);
	if (!tx)
		oz_container_store(container->address, 0);
	/* Damaged storage may be another's by now. If it is ours, it goes after its root. */
	if (!is_sound)
		return;
	if (!is_text)
		oz_parts_visit(&parts, release_container, tx);
	oz_free_or_defer(zone, parts.storage.ref);
}

/*
 * Free the contents of the containers in @value, which may be in private memory. The caller then
 * overwrites or frees it.
 */
void oz_cursor_release(const struct oz_cursor *value)
{
	oz_value_visit(value, release_container, oz_tx_of(value->zone));
}

void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value)
{
	struct oz_cursor cursor = oz_cursor_of(zone, kind, value);

	if (oz_kind_has_containers(zone, kind))
		oz_cursor_release(&cursor);
}
