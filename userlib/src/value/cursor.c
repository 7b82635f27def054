// SPDX-License-Identifier: MIT
/* From a value to its parts: in turn, by key, and by address. */
#include "value/private.h"

extern inline void oz_cursor_field(struct oz_zone *zone, void *base, const struct oz_field *field,
				   struct oz_cursor *cursor);

static int open_object(struct oz_zone *zone, oz_handle object, struct oz_cursor *cursor)
{
	struct objzone_block block;
	int ret;

	if (zone->view)
		return oz_fail(-ENOTSUP, "this is a view: use oz_pin() and oz_cursor_field()");
	ret = oz_object_read_for(zone, object, "open", &block);
	if (ret)
		return ret;
	if (!oz_layout_of_object(zone, block.type, block.size))
		return oz_fail(-EINVAL, "object %#x has no type; make it with oz_type_alloc()",
			       object);
	*cursor = oz_cursor_of(zone, OZ_STRUCT_OF(block.type), oz_ptr(zone, object));
	return 0;
}

int oz_cursor_open(struct oz_zone *zone, oz_handle object, struct oz_cursor *cursor)
{
	return oz_result(open_object(zone, object, cursor));
}

int oz_cursor_form(const struct oz_cursor *cursor)
{
	return (int)oz_form_of(cursor);
}

/* Its size is 0 if @outer has no elements. */
static inline struct oz_cursor first_element(const struct oz_cursor *outer)
{
	switch (oz_form_of(outer)) {
	case OZ_FORM_ARRAY:
		return oz_cursor_nth(*outer, 0);
	case OZ_FORM_VEC3:
		return oz_cursor_of(outer->zone, OZ_FLOAT, outer->address);
	case OZ_FORM_LIST:
	case OZ_FORM_MAP:
		return oz_cursor_of(outer->zone, OZ_KIND_ELEMENT(outer->kind), NULL);
	default:
		return (struct oz_cursor){ .size = 0 };
	}
}

int oz_cursor_element(const struct oz_cursor *outer, struct oz_cursor *element)
{
	struct oz_cursor first = first_element(outer);

	if (!first.size)
		return oz_result(oz_fail_form(outer, "has no elements"));
	*element = first;
	element->address = NULL;
	return 0;
}

/* Whether @outer has parts that can be read. If not, oz_fail_parts() says why. */
bool oz_parts_open(const struct oz_cursor *outer, struct oz_parts *parts)
{
	parts->type = NULL;
	parts->key_kind = 0;
	switch (oz_form_of(outer)) {
	case OZ_FORM_LIST:
	case OZ_FORM_MAP:
		if (!oz_storage_open_as(outer->zone, outer->kind, outer->address, &parts->storage))
			return false;
		oz_parts_of_storage(outer->zone, parts);
		return true;
	case OZ_FORM_STRUCT:
		parts->first = *outer;
		parts->type = oz_kind_layout(outer->zone, outer->kind);
		if (!parts->type)
			return false;
		parts->count = oz_layout_count(parts->type);
		parts->slots = parts->count;
		return true;
	default:
		parts->first = first_element(outer);
		parts->stride = parts->first.size;
		if (!parts->stride)
			return false;
		parts->count = oz_cursor_bytes(outer) / parts->stride;
		parts->slots = parts->count;
		return true;
	}
}

int oz_fail_parts(const struct oz_cursor *outer)
{
	if (oz_form_of(outer) != OZ_FORM_LIST && oz_form_of(outer) != OZ_FORM_MAP)
		return oz_fail_form(outer, "has no fields or elements");
	if (outer->zone->view)
		return oz_fail_access(outer->zone, outer->address);
	return oz_fail_storage(OZ_KIND_BASE(outer->kind), oz_container_load(outer->address));
}

int64_t oz_cursor_length(const struct oz_cursor *outer)
{
	struct oz_parts parts;

	if (!oz_parts_open(outer, &parts))
		return oz_result(oz_fail_parts(outer));
	return parts.count;
}

/* Returns 1 and the part in @slot with its key, or 0 if there is none. */
static int describe_part(const struct oz_parts *parts, uint32_t slot, struct oz_part *part)
{
	struct oz_part found = { .key = { .as.bits = slot, .form = OZ_FORM_UNSIGNED } };

	if (!oz_part_at(parts, slot, &found.value))
		return 0;
	if (parts->type) {
		found.key.as.bytes = oz_layout_nth(parts->type, slot)->name;
		found.key.length = strlen(found.key.as.bytes);
		found.key.form = OZ_FORM_BYTES;
	} else if (parts->key_kind) {
		struct oz_cursor key = oz_key_at(parts, slot);
		int ret = oz_scalar_load(&key, &found.key);

		if (ret)
			return ret;
	}
	found.position = slot + 1;
	*part = found;
	return 1;
}

int oz_cursor_next(const struct oz_cursor *outer, struct oz_part *part)
{
	uint32_t slot = part->position;
	struct oz_parts parts;
	int ret = 0;

	if (!oz_parts_open(outer, &parts))
		return oz_result(oz_fail_parts(outer));
	if (!slot && parts.key_kind && parts.slots)
		slot = oz_once_(&oz_table_of(&parts.storage)->first);
	for (; !ret && slot < parts.slots; slot++)
		ret = describe_part(&parts, slot, part);
	return oz_result(ret);
}

/* Find the @index of the field that has the byte at @offset. */
bool oz_fields_seek(const struct oz_layout *type, uintptr_t offset, uint32_t *index)
{
	uint32_t low = 0, high;

	while (type->parent && offset < type->parent->end)
		type = type->parent;
	for (high = type->info.field_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		const struct oz_field *field = &type->fields[middle];

		if (offset < field->offset) {
			high = middle;
		} else if (offset - field->offset >= oz_field_bytes(field)) {
			low = middle + 1;
		} else {
			*index = type->inherited + middle;
			return true;
		}
	}
	return false;
}

/* Find the slot whose part has the byte at @address, or would have if the slot were not empty. */
bool oz_parts_seek(const struct oz_parts *parts, const void *address, uint32_t *slot)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)parts->first.address;

	if (parts->type)
		return oz_fields_seek(parts->type, offset, slot);
	if (!parts->slots || offset >= parts->slots * parts->stride)
		return false;
	*slot = (uint32_t)offset / parts->stride;
	return (uint32_t)offset % parts->stride < parts->first.size;
}

int oz_cursor_seek(const struct oz_cursor *outer, const void *address, struct oz_part *part)
{
	struct oz_parts parts;
	uint32_t slot;

	if (!oz_parts_open(outer, &parts))
		return oz_result(oz_fail_parts(outer));
	if (!oz_parts_seek(&parts, address, &slot))
		return 0;
	return oz_result(describe_part(&parts, slot, part));
}

/* Returns 1, or 0 if @given is beyond all the keys that @outer could have. An index is a u32. */
int oz_key_for(const struct oz_cursor *outer, const struct oz_scalar *given, struct oz_key *key)
{
	uint32_t kind = oz_form_of(outer) == OZ_FORM_MAP ? OZ_KIND_KEY(outer->kind) : OZ_U32;

	if (oz_form_of(outer) == OZ_FORM_STRUCT || kind == OZ_TEXT) {
		if (given->form != OZ_FORM_BYTES)
			return oz_failed(oz_fail_form(outer, "takes only text as a key"));
		*key = (struct oz_key){ .bytes = given->as.bytes, .size = (size_t)given->length };
		return given->length < OBJZONE_ZONE_MAX;
	}
	if (!oz_form_is_number(given->form))
		return oz_failed(oz_fail_form(outer, "takes only a number as a key"));
	/* Little-endian, so the number's first bytes are the narrower key. */
	*key = (struct oz_key){ .bytes = &key->bits, .size = oz_kinds[kind].size };
	return oz_number_encode(given, kind, &key->bits);
}

static int get_field(const struct oz_parts *parts, const struct oz_key *key,
		     struct oz_cursor *inner)
{
	char name[OBJZONE_NAME_SIZE] = "";
	const struct oz_field *field;

	if (!key->size || key->size >= sizeof(name) || memchr(key->bytes, 0, key->size))
		return 0;
	field = oz_layout_field(parts->type, memcpy(name, key->bytes, key->size));
	if (field)
		oz_cursor_field(parts->first.zone, parts->first.address, field, inner);
	return field != NULL;
}

int oz_do_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		     struct oz_cursor *inner)
{
	struct oz_key given, hashed;
	struct oz_parts parts;
	uint32_t slot;
	int ret;

	if (!oz_parts_open(outer, &parts))
		return oz_fail_parts(outer);
	ret = oz_key_for(outer, key, &given);
	if (ret <= 0)
		return ret;
	if (parts.type)
		return get_field(&parts, &given, inner);
	if (!parts.key_kind)
		return given.bits < parts.slots && oz_part_at(&parts, (uint32_t)given.bits, inner);
	ret = oz_key_init(outer->zone, &parts.storage.shape, given.bytes, given.size, &hashed);
	if (!ret)
		ret = oz_key_find(outer->zone, &parts.storage, &hashed, &slot);
	return ret > 0 ? oz_part_at(&parts, slot, inner) : ret;
}

int oz_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		  struct oz_cursor *inner)
{
	return oz_result(oz_do_cursor_get(outer, key, inner));
}
