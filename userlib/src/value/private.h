/* SPDX-License-Identifier: MIT */
/*
 * The cursor. Only this layer knows where the parts of a described value lie, and how a kind
 * keeps its number or its bytes. Everything else walks a value by opening its parts:
 *
 *	if (!oz_parts_open(&outer, &parts))
 *		return oz_fail_parts(&outer);
 *	for (uint32_t slot = 0; slot < parts.slots; slot++) {
 *		if (oz_part_at(&parts, slot, &inner))
 *			...
 *
 * The calls that allocate or free storage are a layer up, in container/cursor.c.
 */
#ifndef OZ_VALUE_PRIVATE_H
#define OZ_VALUE_PRIVATE_H

#include "value/lookup.h"

/**
 * struct oz_parts - the inside of a struct, a vector, an array, a list or a map, once checked
 * @first: the element in slot 0, or the struct itself
 * @type: the struct's, or NULL
 * @count: of parts
 * @slots: how many places there are for parts. Only a map has empty ones.
 * @stride: from one element to the next
 * @key_kind: a map's, or 0
 * @storage: set only for a list or a map
 */
struct oz_parts {
	struct oz_cursor first;
	const struct oz_layout *type;
	uint32_t count;
	uint32_t slots;
	uint32_t stride;
	uint32_t key_kind;
	struct oz_storage storage;
};

/* Given text, a list or a map. Its kind is the one that its type or its own container gives it. */
typedef void oz_container_visitor(const struct oz_cursor *container, void *arg);

/* A handle or a ref that is not null: where it lies, and the byte that it leads to. */
struct oz_link_at {
	oz_handle at;
	oz_handle target;
	bool is_ref;
};

/**
 * struct oz_payload_visitor - for oz_payload_visit(). Either function may be NULL.
 * @link: given each described handle and ref
 * @spare: given each range of a container's storage that holds no contents
 * @arg: their last argument
 */
struct oz_payload_visitor {
	int (*link)(const struct oz_link_at *link, void *arg);
	int (*spare)(oz_handle handle, uint32_t size, void *arg);
	void *arg;
};

/* cursor.c */
int oz_fail_parts(const struct oz_cursor *outer) OZ_FAILS;
bool oz_parts_open(const struct oz_cursor *outer, struct oz_parts *parts);
bool oz_fields_seek(const struct oz_layout *type, uintptr_t offset, uint32_t *index);
bool oz_parts_seek(const struct oz_parts *parts, const void *address, uint32_t *slot);
int oz_key_for(const struct oz_cursor *outer, const struct oz_scalar *given, struct oz_key *key);
int oz_do_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		     struct oz_cursor *inner);

/* payload.c */
int oz_payload_visit(struct oz_zone *zone, const struct objzone_block *block,
		     const struct oz_payload_visitor *visitor);

/* scalar.c */
int oz_fail_form(const struct oz_cursor *cursor, const char *fault) OZ_FAILS;
bool oz_number_encode(const struct oz_scalar *number, uint32_t kind, uint64_t *bits);
int oz_number_convert(const struct oz_cursor *from, const struct oz_cursor *to);
int oz_scalar_load(const struct oz_cursor *cursor, struct oz_scalar *scalar);
int oz_scalar_store(const struct oz_cursor *cursor, const struct oz_scalar *scalar);
int oz_will_overwrite(const struct oz_cursor *cursor);

/* walk.c */
void oz_value_visit(const struct oz_cursor *value, oz_container_visitor *visit, void *arg);
void oz_parts_visit(const struct oz_parts *parts, oz_container_visitor *visit, void *arg);
void oz_cursor_release(const struct oz_cursor *value);
void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value);

static inline enum oz_form oz_kind_form(uint32_t kind)
{
	return oz_kinds[OZ_KIND_BASE(kind)].form;
}

static inline enum oz_form oz_form_of(const struct oz_cursor *cursor)
{
	return cursor->count ? OZ_FORM_ARRAY : oz_kind_form(cursor->kind);
}

/* Text, a list or a map, and not an array of those. */
static inline bool oz_is_container(const struct oz_cursor *cursor)
{
	return !cursor->count && oz_kind_is_container(cursor->kind);
}

static inline bool oz_form_is_number(uint32_t form)
{
	return form >= OZ_FORM_SIGNED && form <= OZ_FORM_BOOL;
}

/* All of an array's. */
static inline uint32_t oz_cursor_bytes(const struct oz_cursor *cursor)
{
	return cursor->size * MAX(cursor->count, 1);
}

static inline struct oz_cursor oz_cursor_of_type(struct oz_zone *zone, const struct oz_layout *type,
						 void *address)
{
	return (struct oz_cursor){ zone, address, OZ_STRUCT_OF(type->id), type->info.size, 0, 0 };
}

/* For any kind but a string. The size is 0 if there is no such kind or type. */
static inline struct oz_cursor oz_cursor_of(struct oz_zone *zone, uint32_t kind, void *address)
{
	const struct oz_layout *type = NULL;

	if (oz_kind_form(kind) == OZ_FORM_STRUCT)
		type = oz_kind_layout(zone, kind);
	if (type)
		return oz_cursor_of_type(zone, type, address);
	return (struct oz_cursor){ zone, address, kind, oz_kinds[OZ_KIND_BASE(kind)].size, 0, 0 };
}

/* An array's element. A value that is no array is its own element 0. */
static inline struct oz_cursor oz_cursor_nth(struct oz_cursor array, uint32_t index)
{
	array.address = (char *)array.address + index * array.size;
	array.count = 0;
	return array;
}

/* Fill in the rest of @parts from its storage, which is new or has been checked. */
static inline void oz_parts_of_storage(struct oz_zone *zone, struct oz_parts *parts)
{
	const struct oz_storage *storage = &parts->storage;
	const struct oz_shape *shape = &storage->shape;

	parts->first = (struct oz_cursor){ zone, NULL, shape->element, shape->size, 0, 0 };
	if (storage->ref)
		parts->first.address = storage->items + shape->value_offset;
	parts->type = NULL;
	parts->count = storage->count;
	parts->slots = storage->slots;
	parts->stride = shape->stride;
	parts->key_kind = OZ_KIND_KEY(shape->kind);
}

/* Returns whether there is a part in @slot. @part says where one would be even if there is none. */
static inline bool oz_part_at(const struct oz_parts *parts, uint32_t slot, struct oz_cursor *part)
{
	if (parts->type) {
		oz_cursor_field(parts->first.zone, parts->first.address,
				oz_layout_nth(parts->type, slot), part);
		return true;
	}
	*part = parts->first;
	part->address = (char *)part->address + slot * parts->stride;
	return !parts->key_kind ||
	       oz_once_((uint32_t *)oz_slot_at(&parts->storage, slot)) > OZ_SLOT_REMOVED_;
}

static inline struct oz_cursor oz_key_at(const struct oz_parts *map, uint32_t slot)
{
	const struct oz_shape *shape = &map->storage.shape;
	char *key = oz_slot_at(&map->storage, slot) + shape->key_offset;

	return (struct oz_cursor){ map->first.zone, key, map->key_kind, shape->key_size, 0, 0 };
}

#endif /* OZ_VALUE_PRIVATE_H */
