// SPDX-License-Identifier: MIT
/* The path to a value, for a message. It is searched for, so that the work that has failed need keep none. */
#include "value/private.h"

/* Text keys are cut to this many bytes. */
#define LONGEST_KEY 60

static bool is_sought(const struct oz_trail *trail, const struct oz_cursor *value)
{
	return value->address == trail->sought->address && value->kind == trail->sought->kind &&
	       oz_detail_of(value)->bit_shift == oz_detail_of(trail->sought)->bit_shift &&
	       value->count <= trail->sought->count;
}

static void print_key(struct oz_buffer *path, const struct oz_cursor *key)
{
	struct oz_scalar scalar;
	uint32_t length;

	OZ_KEEP_ERROR;
	if (oz_scalar_load(key, &scalar) || scalar.form >= OZ_FORM_STRUCT)
		return oz_buffer_printf(path, "[...]");
	if (scalar.form == OZ_FORM_BYTES)
		return oz_buffer_printf(path, "[\"%.*s\"]", (int)MIN(scalar.length, LONGEST_KEY), scalar.as.bytes);
	oz_buffer_printf(path, "[");
	length = path->bytes.count;
	oz_enum_print(path, key, scalar.as.bits);
	if (path->bytes.count == length)
		oz_buffer_printf(path, scalar.form == OZ_FORM_SIGNED ? "%lld" : "%llu", (long long)scalar.as.bits);
	oz_buffer_printf(path, "]");
}

static bool find_in_part(struct oz_trail *trail, const struct oz_parts *parts, uint32_t slot)
{
	const struct oz_field *field = parts->type ? oz_layout_nth(parts->type, slot) : NULL;
	struct oz_cursor part, key = { .address = NULL };

	if (!oz_part_at(parts, slot, &part))
		return false;
	if (parts->key_kind) {
		key = oz_key_at(parts, slot);
		print_key(&trail->path, &key);
	} else if (!field) {
		oz_buffer_printf(&trail->path, "[%u]", slot);
	} else if (parts->type->purpose != OZ_FOR_OPTIONAL) {
		oz_buffer_printf(&trail->path, ".%s", field->name);
	}
	if (!(key.address && oz_trail_find(trail, &key)) && !oz_trail_find(trail, &part))
		return false;
	if (field && !trail->field && !parts->type->purpose) {
		trail->type = oz_declarer_of(parts->type, field);
		trail->field = field;
	}
	return true;
}

/* Returns whether it is in @value. The caller frees the path. */
bool oz_trail_find(struct oz_trail *trail, const struct oz_cursor *value)
{
	uintptr_t offset = (uintptr_t)trail->sought->address - (uintptr_t)value->address;
	uint32_t length = trail->path.bytes.count;
	struct oz_parts parts;

	if (is_sought(trail, value))
		return true;
	if (offset >= oz_cursor_bytes(value) && !oz_kind_has_containers(value->zone, value->kind))
		return false;
	oz_assert(value->address);
	if (oz_is_container(value) && (!oz_container_load(value->address) || !trail->budget || !trail->budget--))
		return false;
	if (!oz_parts_open(value, &parts))
		return false;
	for (uint32_t slot = 0; slot < parts.slots; slot++) {
		if (find_in_part(trail, &parts, slot))
			return true;
		trail->path.bytes.count = length;
	}
	return false;
}
