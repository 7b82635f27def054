// SPDX-License-Identifier: MIT
/* From a value to its parts: in turn, by key, and by address. */
#include "type/text/text.h"
#include "value/private.h"

extern inline void oz_cursor_field(struct oz_zone *zone, void *base, const struct oz_field *field,
				   struct oz_cursor *cursor);

/*
 * For a live block of a zone that is mapped whole. Storage gives a container whose address is
 * @block, and which has no details. Bytes that have no description give a kind of 0.
 */
struct oz_cursor oz_cursor_of_block(struct oz_zone *zone, const oz_ref *block, uint16_t type, uint32_t size)
{
	const struct oz_layout *layout = oz_layout_of_object(zone, type, size);
	struct oz_storage_ *payload = oz_ptr(zone, (oz_handle)*block);

	if (layout)
		return oz_cursor_of_object(zone, layout, payload, size);
	if (type == OZ_TYPE_STORAGE && size >= OZ_STORAGE_HEAD) {
		uint32_t kind = oz_once_(&payload->kind);

		if (oz_kind_is_container(kind))
			return oz_cursor_of(zone, kind, (void *)block);
	}
	return (struct oz_cursor){ .zone = zone };
}

static int open_object(struct oz_zone *zone, oz_handle object, struct oz_cursor *cursor)
{
	const struct oz_layout *type;
	struct objzone_block block;
	int ret;

	if (zone->view)
		return oz_fail(-ENOTSUP, "this is a view: use oz_pin() and oz_cursor_field()");
	ret = oz_object_read_for(zone, object, "open", &block);
	if (ret)
		return ret;
	type = oz_layout_of_object(zone, block.type, block.size);
	if (!type)
		return oz_fail(-EINVAL, "object %#x has no type; make it with oz_type_alloc()",
			       object);
	*cursor = oz_cursor_of_object(zone, type, oz_ptr(zone, object), block.size);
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

int oz_cursor_role(const struct oz_cursor *cursor)
{
	oz_kind_layout(cursor->zone, cursor->kind);
	return (int)oz_role_of(cursor);
}

int oz_cursor_format(const struct oz_cursor *cursor, char *text, size_t size)
{
	OZ_SCOPED_BUFFER(buffer);

	oz_kind_layout(cursor->zone, cursor->kind);
	oz_kind_print(&buffer, cursor, OZ_TEXT_BRIEF);
	return oz_result(oz_buffer_copy(&buffer, text, size));
}

int oz_cursor_key(const struct oz_cursor *map, struct oz_cursor *key)
{
	oz_kind_layout(map->zone, map->kind);
	if (oz_form_of(map) != OZ_FORM_MAP)
		return oz_result(oz_fail_form(map, "has no keys"));
	*key = oz_key_of(map);
	return 0;
}

int oz_cursor_element(const struct oz_cursor *outer, struct oz_cursor *element)
{
	struct oz_cursor first;

	oz_kind_layout(outer->zone, outer->kind);
	first = oz_element_of(outer);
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
	parts->key_detail = NULL;
	switch (oz_form_of(outer)) {
	case OZ_FORM_LIST:
	case OZ_FORM_MAP:
		if (!oz_storage_open_as(outer->zone, outer->kind, outer->address, &parts->storage))
			return false;
		oz_parts_of_storage(outer->zone, parts);
		oz_parts_describe(parts, *outer);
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
		parts->first = oz_element_of(outer);
		parts->stride = oz_cursor_bytes(&parts->first);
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
	for (uint32_t slot = 0; parts.type && parts.type->has_unions && slot < parts.slots; slot++)
		parts.count -= !oz_is_selected(oz_layout_nth(parts.type, slot), outer->address);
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
		if (found.key.form == OZ_FORM_STRUCT)
			found.key = (struct oz_scalar){ .as.bytes = key.address, key.size, OZ_FORM_BYTES, 0 };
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
	if (!slot && parts.key_kind && !oz_chunks_are_sound(outer->zone, &parts.storage))
		return oz_result(oz_fail_parts(outer));
	if (parts.key_kind)
		slot = oz_slot_seek(&parts.storage, slot, true);
	for (; !ret && slot < parts.slots; slot++)
		ret = describe_part(&parts, slot, part);
	return oz_result(ret);
}

/* Among @type's own fields, an index before which each ends at or before @offset. */
uint32_t oz_fields_from(const struct oz_layout *type, uintptr_t offset)
{
	uint32_t low = 0, high = type->has_overlaps ? 0 : type->info.field_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (type->fields[middle].offset + oz_field_bytes(&type->fields[middle]) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool seek_field(const struct oz_parts *parts, uintptr_t offset, uint32_t *slot)
{
	const struct oz_layout *type = parts->type;

	while (type->parent && offset < type->parent->end)
		type = type->parent;
	for (uint32_t i = oz_fields_from(type, offset); i < type->info.field_count; i++) {
		const struct oz_field *field = &type->fields[i];

		if (offset < field->offset)
			break;
		*slot = type->inherited + i;
		if (offset - field->offset < oz_field_bytes(field) && oz_is_selected(field, parts->first.address))
			return true;
	}
	return false;
}

/* Find the slot whose part has the byte at @address, or in a map, would have if the slot had a key. */
bool oz_parts_seek(const struct oz_parts *parts, const void *address, uint32_t *slot)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)parts->first.address;

	if (parts->type)
		return seek_field(parts, offset, slot);
	if (parts->key_kind) {
		*slot = oz_slot_at_address(&parts->storage, address);
		return *slot != OZ_NO_SLOT_ && (uintptr_t)address - (uintptr_t)oz_slot_at(&parts->storage, *slot) -
					       parts->storage.shape.value_offset < parts->storage.shape.size;
	}
	if (!parts->slots || offset >= parts->slots * parts->stride)
		return false;
	*slot = (uint32_t)offset / parts->stride;
	return (uint32_t)offset % parts->stride < oz_cursor_bytes(&parts->first);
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
	struct oz_cursor its = oz_form_of(outer) == OZ_FORM_MAP ? oz_key_of(outer) :
								  oz_description_of_kind(outer->zone, OZ_U32);
	struct oz_scalar number = *given;

	if (oz_form_of(&its) == OZ_FORM_STRUCT) {
		if (given->form != OZ_FORM_BYTES || given->length != its.size)
			return oz_failed(oz_fail_form(outer, "takes only the bytes of a struct as a key"));
		*key = (struct oz_key){ .bytes = given->as.bytes, .size = its.size };
		return 1;
	}
	if (oz_form_of(outer) == OZ_FORM_STRUCT || its.kind == OZ_TEXT) {
		if (given->form != OZ_FORM_BYTES)
			return oz_failed(oz_fail_form(outer, "takes only text as a key"));
		*key = (struct oz_key){ .bytes = given->as.bytes, .size = (size_t)given->length };
		return given->length < OBJZONE_ZONE_MAX;
	}
	if (given->form == OZ_FORM_BYTES && oz_detail_of(&its)->names) {
		int ret = oz_enum_parse(&its, given, &number);

		if (ret)
			return oz_failed(ret);
	}
	if (!oz_form_is_number(number.form))
		return oz_failed(oz_fail_form(outer, "takes only a number as a key"));
	/* Little-endian, so the number's first bytes are the narrower key. */
	*key = (struct oz_key){ .bytes = &key->bits, .size = its.size };
	return oz_number_encode(&number, &its, &key->bits);
}

static int get_field(const struct oz_parts *parts, const struct oz_key *key,
		     struct oz_cursor *inner)
{
	const struct oz_layout *type = parts->type;
	char name[OBJZONE_NAME_SIZE] = "";
	const struct oz_field *field;

	if (!key->size || key->size >= sizeof(name) || memchr(key->bytes, 0, key->size))
		return 0;
	field = oz_layout_field(type, memcpy(name, key->bytes, key->size));
	if (!field || !oz_is_selected(field, parts->first.address))
		return 0;
	while (type->parent && field->offset < type->parent->end)
		type = type->parent;
	return oz_part_at(parts, type->inherited + (uint32_t)(field - type->fields), inner);
}

int oz_do_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		     struct oz_cursor *inner)
{
	struct oz_key given, hashed;
	struct oz_place place;
	struct oz_parts parts;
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
		ret = oz_key_find(outer->zone, &parts.storage, &hashed, &place);
	return ret > 0 ? oz_part_at(&parts, place.slot, inner) : ret;
}

int oz_cursor_get(const struct oz_cursor *outer, const struct oz_scalar *key,
		  struct oz_cursor *inner)
{
	return oz_result(oz_do_cursor_get(outer, key, inner));
}

int oz_cursor_unwrap(const struct oz_cursor *optional, struct oz_cursor *value)
{
	const struct oz_layout *type = oz_kind_layout(optional->zone, optional->kind);

	if (optional->count || !type || type->purpose != OZ_FOR_OPTIONAL)
		return oz_result(oz_fail_form(optional, "is not an optional"));
	*value = oz_cursor_at(oz_member_of(optional, type, 0), optional->address);
	return value->address && oz_is_selected(type->fields, value->address);
}
