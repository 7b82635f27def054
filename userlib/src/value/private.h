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

#include "value/storage/lookup.h"

/**
 * struct oz_parts - the inside of a struct, a vector, an array, a list or a map, once checked
 * @first: the element in slot 0, or the struct itself. In a map that has an index, its address is not used.
 * @type: the struct's, or NULL
 * @count: of parts; in a struct, the same as @slots
 * @slots: how many places there are for parts. Only a map or a union has empty ones.
 * @stride: from one element to the next
 * @key_kind: a map's, or 0
 * @key_detail: likewise
 * @storage: set only for a list or a map
 */
struct oz_parts {
	struct oz_cursor first;
	const struct oz_layout *type;
	uint32_t count;
	uint32_t slots;
	uint32_t stride;
	uint32_t key_kind;
	const struct oz_detail *key_detail;
	struct oz_storage storage;
};

/* Given text, a list or a map. Its kind is the one that its type or its own container gives it. */
typedef void oz_container_visitor(const struct oz_cursor *container, void *arg);

/* A handle, a ref or a pointer that is not null: where it lies, and the byte that it leads to. */
struct oz_link_at {
	oz_handle at;
	oz_handle target;
	uint32_t size;
	bool is_ref;
	bool is_outside;
};

/**
 * struct oz_trail - a search for a value within an object
 * @sought: the value
 * @path: from the object to the part that is being searched
 * @type: the innermost type on the way to @sought that an entry can name, once it has been found
 * @field: the field of that type
 * @budget: how many more containers may be opened. Damaged ones can share their storage.
 */
struct oz_trail {
	const struct oz_cursor *sought;
	struct oz_buffer path;
	const struct oz_layout *type;
	const struct oz_field *field;
	uint32_t budget;
};

/**
 * struct oz_payload_visitor - for oz_payload_visit(). Either function may be NULL.
 * @link: given each described handle and ref
 * @spare: given each range that holds nothing: padding, and storage that has no contents. Of each
 *	byte there, the bits in @mask are meant. Ranges that are known to be zeros may be left out.
 * @arg: their last argument
 */
struct oz_payload_visitor {
	int (*link)(const struct oz_link_at *link, void *arg);
	int (*spare)(oz_handle handle, uint32_t size, uint8_t mask, void *arg);
	void *arg;
};

/**
 * struct oz_scan - for oz_scan_value(). Start from zeros.
 * @wanted: as for oz_cursor_scan(), like the next two
 * @visit: returns 0 to go on
 * @arg: its last argument
 * @start: NULL, or what ends before this may be passed over
 * @end: likewise for what begins here or later
 * @is_unmapped: the cursors' addresses are really handles, as the zone is a view
 */
struct oz_scan {
	unsigned int wanted;
	int (*visit)(const struct oz_found *found, void *arg);
	void *arg;
	const char *start;
	const char *end;
	bool is_unmapped;
};

/* Given the bytes from @offset on. */
typedef int oz_range_visitor(uint32_t offset, uint32_t size, void *arg);

/* audit.c */
void oz_audit_begin(struct oz_tx *tx);
void oz_audit_end(struct oz_tx *tx);

/* cursor.c */
struct oz_cursor oz_cursor_of_block(struct oz_zone *zone, const oz_ref *block, uint16_t type, uint32_t size);
int oz_fail_parts(const struct oz_cursor *outer) OZ_FAILS;
bool oz_parts_open(const struct oz_cursor *outer, struct oz_parts *parts);
uint32_t oz_fields_from(const struct oz_layout *type, uintptr_t offset);
bool oz_parts_seek(const struct oz_parts *parts, const void *address, uint32_t *slot);
int oz_key_for(const struct oz_cursor *outer, const struct oz_scalar *given, struct oz_key *key);
int oz_do_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		     struct oz_cursor *inner);

/* guard.c */
int oz_reach(struct oz_tx *tx, const void *container, const void *bytes, size_t size);
int oz_guard_new(struct oz_tx *tx, oz_ref object);
int oz_will_overwrite(const struct oz_cursor *cursor);

/* locks.c */
int oz_visit_besides_locks(const struct oz_cursor *value, oz_range_visitor *visit, void *arg);
void oz_locks_clear(const struct oz_cursor *value);
int oz_scan_locks(struct oz_zone *zone, const struct oz_located *bytes, int (*visit)(const struct oz_found *lock, void *arg),
		  void *arg);
int oz_log_besides_locks(struct oz_writer *writer, const struct oz_located *bytes);
int oz_tx_record_value(struct oz_tx *tx, const void *bytes, size_t size);

/* names.c */
int oz_enum_parse(const struct oz_cursor *value, const struct oz_scalar *text, struct oz_scalar *number);
void oz_enum_print(struct oz_buffer *out, const struct oz_cursor *value, uint64_t number);

/* trail.c */
bool oz_trail_find(struct oz_trail *trail, const struct oz_cursor *value);

/* payload.c */
int oz_payload_visit(struct oz_zone *zone, const struct objzone_block *block,
		     const struct oz_payload_visitor *visitor);

/* pointer.c */
int oz_pointer_check(const struct oz_cursor *pointer, uint64_t handle);
int oz_pointers_check(struct oz_zone *zone, const struct objzone_block *block);

/* scalar.c */
oz_handle oz_pointer_to_handle(const struct oz_zone *zone, uint64_t pointer);
int oz_fail_form(const struct oz_cursor *cursor, const char *fault) OZ_FAILS;
int oz_fail_other_form(const struct oz_cursor *cursor, const struct oz_scalar *given) OZ_FAILS;
int oz_fail_fit(const struct oz_scalar *number, const struct oz_cursor *to) OZ_FAILS;
uint64_t oz_integer_load(const struct oz_cursor *cursor);
bool oz_number_encode(const struct oz_scalar *number, const struct oz_cursor *to, uint64_t *bits);
void oz_number_put(const struct oz_cursor *to, uint64_t bits);
int oz_scalar_load(const struct oz_cursor *cursor, struct oz_scalar *scalar);
bool oz_tag_selects(const struct oz_field *field, const void *tag);

/* scan.c */
int oz_scan_value(const struct oz_scan *scan, const struct oz_cursor *value);
int oz_scan_parts(const struct oz_scan *scan, const struct oz_parts *parts);

/* store.c */
int oz_scalar_store(const struct oz_cursor *cursor, const struct oz_scalar *scalar);

/* target.c */
bool oz_is_target(const struct oz_cursor *value, const struct oz_detail *link);
int oz_link_check(const struct oz_cursor *link, uint64_t bits);
int oz_links_check(const struct oz_cursor *value);

/* walk.c */
bool oz_contents_open(const struct oz_cursor *container, oz_ref root, struct oz_parts *parts);
void oz_value_visit(const struct oz_cursor *value, oz_container_visitor *visit, void *arg);
void oz_parts_visit(const struct oz_parts *parts, oz_container_visitor *visit, void *arg);
void oz_value_detach(const struct oz_cursor *value);
void oz_contents_release(const struct oz_cursor *value, oz_ref object);
void oz_cursor_release(const struct oz_cursor *value);
void oz_value_release(struct oz_zone *zone, uint32_t kind, void *value);

static inline enum oz_form oz_kind_form(uint32_t kind)
{
	return oz_kinds[OZ_KIND_BASE(kind)].form;
}

static inline enum oz_form oz_form_of(const struct oz_cursor *cursor)
{
	if (cursor->count)
		return OZ_FORM_ARRAY;
	if (oz_is_pointer(cursor))
		return OZ_FORM_HANDLE;
	return unlikely(cursor->detail) && cursor->detail->is_bool ? OZ_FORM_BOOL : oz_kind_form(cursor->kind);
}

static inline bool oz_is_link(const struct oz_cursor *cursor)
{
	return !cursor->count && (cursor->kind == OZ_HANDLE || cursor->kind == OZ_REF || oz_is_pointer(cursor));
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
	return (struct oz_cursor){ zone, address, OZ_STRUCT_OF(type->id), type->info.size, 0, 0, NULL };
}

/* For an object of @size bytes that @type suits. An empty array is a struct that has no fields. */
static inline struct oz_cursor oz_cursor_of_object(struct oz_zone *zone, const struct oz_layout *type,
						   void *address, uint32_t size)
{
	struct oz_cursor value = oz_cursor_of_type(zone, type, address);

	if (unlikely(type->info.element) && size >= oz_layout_known(zone, type->info.element)->info.size) {
		value = oz_cursor_of_type(zone, oz_layout_known(zone, type->info.element), address);
		value.count = size / value.size;
	}
	return value;
}

/* For any kind but a string. The size is 0 if there is no such kind or type. */
static inline struct oz_cursor oz_cursor_of(struct oz_zone *zone, uint32_t kind, void *address)
{
	const struct oz_layout *type = NULL;

	if (oz_kind_form(kind) == OZ_FORM_STRUCT)
		type = oz_kind_layout(zone, kind);
	if (type)
		return oz_cursor_of_type(zone, type, address);
	return (struct oz_cursor){ zone, address, kind, oz_kinds[OZ_KIND_BASE(kind)].size, 0, 0, NULL };
}

/* The same value at another @address. */
static inline struct oz_cursor oz_cursor_at(struct oz_cursor value, const void *address)
{
	value.address = (void *)address;
	return value;
}

/* For a value that has no storage and no locks, and needs no record. */
static inline void oz_value_zero(const struct oz_cursor *value)
{
	if (oz_detail_of(value)->bit_width)
		oz_number_put(value, 0);
	else
		memset(value->address, 0, oz_cursor_bytes(value));
}

static inline bool oz_is_selected(const struct oz_field *field, const void *base)
{
	return likely(!oz_field_is_case(field)) ||
	       oz_tag_selects(field, (const char *)base + field->choice->tag->offset);
}

/* Fill in the rest of @parts from its storage, which is new or has been checked. */
static inline void oz_parts_of_storage(struct oz_zone *zone, struct oz_parts *parts)
{
	const struct oz_storage *storage = &parts->storage;
	const struct oz_shape *shape = &storage->shape;

	parts->first = (struct oz_cursor){ zone, NULL, shape->element, shape->size, 0, 0, NULL };
	if (storage->ref)
		parts->first.address = storage->items + shape->value_offset;
	parts->type = NULL;
	parts->count = storage->count;
	parts->slots = storage->slots;
	parts->stride = shape->stride;
	parts->key_kind = shape->key;
	parts->key_detail = NULL;
}

/* Then give them the details of their @container, and step into any implicit struct. */
static inline void oz_parts_describe(struct oz_parts *parts, struct oz_cursor container)
{
	if (!parts->storage.ref || (!container.detail && OZ_KIND_BASE(parts->first.kind) != OZ_STRUCT))
		return;
	container.kind = parts->storage.shape.kind;
	parts->first = oz_cursor_at(oz_element_of(&container), parts->first.address);
	parts->key_detail = oz_detail_of(&container)->key;
}

/* Returns whether there is a part in @slot. @part says where one would be even if there is none. */
static inline bool oz_part_at(const struct oz_parts *parts, uint32_t slot, struct oz_cursor *part)
{
	if (parts->type) {
		const struct oz_field *field = oz_layout_nth(parts->type, slot);

		*part = oz_cursor_at(oz_member_of(&parts->first, parts->type, slot),
				     (char *)parts->first.address + field->offset);
		return oz_is_selected(field, parts->first.address);
	}
	*part = parts->first;
	if (!parts->key_kind) {
		part->address = (char *)part->address + slot * parts->stride;
		return true;
	}
	part->address = oz_slot_at(&parts->storage, slot) + parts->storage.shape.value_offset;
	return oz_slot_has_key(&parts->storage, slot);
}

static inline struct oz_cursor oz_key_at(const struct oz_parts *map, uint32_t slot)
{
	const struct oz_shape *shape = &map->storage.shape;
	char *key = oz_slot_at(&map->storage, slot) + shape->key_offset;

	return (struct oz_cursor){ map->first.zone, key, map->key_kind, shape->key_size, 0, 0, map->key_detail };
}

#endif /* OZ_VALUE_PRIVATE_H */
