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

/* Whether @container has sound storage that belongs to @root, or with 0, to any object. Text has no parts. */
bool oz_contents_open(const struct oz_cursor *container, oz_ref root, struct oz_parts *parts)
{
	if (!oz_container_load(container->address))
		return false;
	if (container->kind == OZ_TEXT ? !oz_storage_open(container->zone, OZ_TEXT, container->address, &parts->storage) :
					 !oz_parts_open(container, parts))
		return false;
	return parts->storage.ref && (!root || parts->storage.head->root == root) &&
	       oz_chunks_are_sound(container->zone, &parts->storage);
}

/* Whether @container, which is in the zone or in private memory, has the storage of another. */
static bool is_copy(const struct oz_cursor *container, const struct oz_storage *storage)
{
	return oz_handle_of(container->zone, container->address) && !oz_is_own(container->zone, container->address, storage);
}

static void detach_if_copy(const struct oz_cursor *container, void *unused)
{
	struct oz_parts parts;

	(void)unused;
	if (oz_contents_open(container, 0, &parts) && is_copy(container, &parts.storage))
		oz_container_store(container->address, 0);
}

/* Empty those of @value's containers that were copied byte by byte, before it moves to where nobody could tell. */
void oz_value_detach(const struct oz_cursor *value)
{
	oz_value_visit(value, detach_if_copy, NULL);
}

/* @root is 0 until a container has shown what the rest have to belong to. */
struct release {
	struct oz_tx *tx;
	oz_ref root;
};

/*
 * The container is emptied first, so that a kill can leak storage but never leave it dangling. In
 * a transaction it stays as it is, which a rollback needs, and which costs no record.
 */
static void release_container(const struct oz_cursor *container, void *arg)
{
	struct release release = *(const struct release *)arg;
	struct oz_zone *zone = container->zone;
	struct oz_parts parts;
	bool is_ours;

	if (!oz_container_load(container->address))
		return;
	is_ours = oz_contents_open(container, release.root, &parts) && (release.root || !is_copy(container, &parts.storage));
	if (!release.tx)
		oz_container_store(container->address, 0);
	/* Damaged storage may be another's by now. If it is ours, it goes after its root. */
	if (!is_ours)
		return;
	release.root = parts.storage.head->root;
	if (container->kind != OZ_TEXT)
		oz_parts_visit(&parts, release_container, &release);
	for (uint32_t chunk = 0; chunk < parts.storage.chunks; chunk++)
		oz_free_or_defer(zone, oz_container_load(oz_chunk_refs(&parts.storage) + chunk));
	oz_free_or_defer(zone, parts.storage.ref);
}

/* Another thread may be freeing the same object, and may have put a new one in its place by now. */
static void release_if_still_ours(const struct oz_cursor *container, void *arg)
{
	oz_ref storage = oz_container_load(container->address), expected = storage;
	const struct oz_cursor copy = oz_cursor_at(*container, &storage);
	struct release *release = arg;
	struct oz_parts parts;

	if (oz_contents_open(&copy, release->root, &parts) &&
	    atomic_compare_exchange_strong(&((union oz_pair *)container->address)->whole, &expected, 0))
		release_container(&copy, release);
}

/* oz_cursor_release() for the whole of an @object, which the caller then frees. */
void oz_contents_release(const struct oz_cursor *value, oz_ref object)
{
	struct release release = { oz_tx_of(value->zone), object };

	oz_value_visit(value, release.tx ? release_container : release_if_still_ours, &release);
}

/*
 * Free the contents of the containers in @value, which may be in private memory. The caller then
 * overwrites or frees it.
 */
void oz_cursor_release(const struct oz_cursor *value)
{
	oz_value_visit(value, release_container, &(struct release){ oz_tx_of(value->zone), 0 });
}

void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value)
{
	struct oz_cursor cursor = oz_cursor_of(zone, kind, value);

	if (oz_kind_has_containers(zone, kind))
		oz_cursor_release(&cursor);
}
