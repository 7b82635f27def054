// SPDX-License-Identifier: MIT
/* The fields of an object, and their values as text and as JSON. */
#include <math.h>
#include <sys/param.h>

#include "tool.h"

/* Beyond this, many readers of JSON round a number. */
#define JSON_EXACT (1LL << 53)

/* Fields need not be aligned, and can change while they are read, so each is copied into this. */
union number {
	int8_t i8;
	int16_t i16;
	int32_t i32;
	int64_t i64;
	uint64_t u64;
	float floats[3];
	double real;
};

bool is_object(const struct oz_block_info *block)
{
	return block->status == OZ_BLOCK_LIVE && block->type < OZ_TYPE_LIBRARY;
}

/* A group or a stub. */
bool is_node(const struct oz_block_info *block)
{
	return block->type == OZ_TYPE_GROUP || block->type == OZ_TYPE_STUB;
}

/* Find the live object that has a byte, or its start, at @handle. */
bool follow(struct oz_zone *zone, oz_handle handle, struct oz_block_info *object)
{
	return !oz_block_at(zone, handle, object) && is_object(object) &&
	       handle - object->object < MAX(object->size, 1);
}

static int is_client(const struct oz_client_info *client, void *owner)
{
	return client->id == *(uint32_t *)owner;
}

/* For the owner of a live block. */
bool is_arena(struct oz_zone *zone, uint32_t owner)
{
	return owner >= OBJZONE_FIRST_ARENA && !oz_client_foreach(zone, is_client, &owner);
}

/* The end of a list may be just past its storage. */
bool is_in_storage(struct oz_zone *zone, oz_handle handle)
{
	struct oz_block_info block;

	return !oz_block_at(zone, handle - 1, &block) && block.type == OZ_TYPE_STORAGE && handle - block.object <= block.size;
}

/* As Documentation/format.rst gives them, less the links, which are the library's business. */
static const struct oz_field node_fields[] = {
	{ "key", OZ_U64, 16, 8, 0, { 0 } }, { "size", OZ_U32, 24, 4, 0, { 0 } },
	{ "group", OZ_HANDLE, 28, 4, 0, { 0 } }, { "flags", OZ_U32, 32, 4, 0, { 0 } },
};
static const struct oz_type_info group_type = { "(group)", 16, 0, 0, NULL };
static const struct oz_type_info stub_type = { "(stub)", 40, 0, ARRAY_SIZE(node_fields), node_fields };

/* NULL for plain bytes, and for an object that a raw ioctl gave a type that does not suit it. */
const struct oz_type_info *type_of(struct oz_zone *zone, const struct oz_block_info *object)
{
	const struct oz_type_info *type;

	if (is_node(object))
		type = object->type == OZ_TYPE_GROUP ? &group_type : &stub_type;
	else
		type = object->type && object->type <= OZ_TYPE_MAX ? oz_type_get(zone, object->type) : NULL;
	return type && type->size <= object->size ? type : NULL;
}

/* Each field, and each member of an array, in order of offset. */
void for_each_element(struct oz_zone *zone, const struct oz_type_info *type,
		      void (*visit)(const struct element *element, void *arg), void *arg)
{
	if (type->parent)
		for_each_element(zone, oz_type_get(zone, type->parent), visit, arg);
	for (const struct oz_field *field = type->fields; field < type->fields + type->field_count;
	     field++) {
		for (uint32_t i = 0; i < MAX(field->count, 1); i++)
			visit(&(struct element){ field, i, field->offset + i * field->size }, arg);
	}
}

char *element_name(const struct element *element)
{
	return element->field->count ? format("%s[%u]", element->field->name, element->index) :
				       format("%s", element->field->name);
}

static union number read_value(const struct oz_field *field, const void *bytes)
{
	union number value = { .u64 = 0 };

	if (field->kind != OZ_STRING && field->kind <= OZ_FUNCTION)
		memcpy(&value, bytes, field->size);
	if (field->kind == OZ_I8 || field->kind == OZ_I16 || field->kind == OZ_I32)
		value.i64 = field->size == 1 ? value.i8 : field->size == 2 ? value.i16 : value.i32;
	return value;
}

/* With the fewest digits that read back as the same number. */
static struct text real_text(double real, bool is_float)
{
	struct text result;

	for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
		snprintf(result.text, sizeof(result.text), "%.*g", digits, real);
		if ((is_float ? strtof(result.text, NULL) : strtod(result.text, NULL)) == real)
			break;
	}
	return result;
}

/* Returns a string to free, which is not yet printable. What is inside a compound value is left out. */
char *value_text(const struct value *given)
{
	const struct oz_field *field = &given->field;
	const void *bytes = given->bytes;
	union number value = read_value(field, bytes);
	char *text, *quoted;
	size_t length;

	switch (OZ_KIND_BASE(field->kind)) {
	case OZ_TEXT:
		bytes = oz_text_get(given->zone, bytes, &length);
		if (!bytes)
			return format("(damaged)");
		text = text_with_nuls(bytes, length);
		quoted = format("\"%s\"", text);
		free(text);
		return quoted;
	case OZ_LIST:
	case OZ_MAP:
	case OZ_STRUCT:
		return format("%s", kind_text(given->zone, field).text);
	case OZ_U64:
		return format("%" PRIu64, value.u64);
	case OZ_FLOAT:
		return format("%s", real_text(value.floats[0], true).text);
	case OZ_DOUBLE:
		return format("%s", real_text(value.real, false).text);
	case OZ_BOOL:
		return value.u64 > 1 ? format("true (%" PRIu64 ")", value.u64) :
				       format("%s", value.u64 ? "true" : "false");
	case OZ_VEC3:
		return format("(%s, %s, %s)", real_text(value.floats[0], true).text,
			      real_text(value.floats[1], true).text, real_text(value.floats[2], true).text);
	case OZ_STRING:
		return format("\"%.*s\"", (int)MIN(field->size, INT32_MAX / 8), (const char *)bytes);
	case OZ_HANDLE:
	case OZ_REF:
		if (!value.u64)
			return format("null");
		return field->kind == OZ_HANDLE ? format("%#x", (oz_handle)value.u64) :
		       format("%#x serial %u", (oz_handle)value.u64, (uint32_t)(value.u64 >> 32));
	default:
		return format("%" PRId64, value.i64);
	}
}

static json_t *real_json(double real)
{
	return isfinite(real) ? json_real(real) : json_string(real_text(real, false).text);
}

/* Takes @text over. */
static json_t *string_json(char *text)
{
	json_t *string = json_text(need(text));

	free(text);
	return string;
}

/* Unlike a fixed string's, its NULs count. */
static json_t *text_json(const struct value *text)
{
	size_t length;
	const char *bytes = oz_text_get(text->zone, (const void *)text->bytes, &length);

	return !bytes ? json_null() : json_stringn(bytes, length) ?: string_json(text_with_nuls(bytes, length));
}

json_t *value_json(const struct value *given)
{
	const struct oz_field *field = &given->field;
	const void *bytes = given->bytes;
	union number value = read_value(field, bytes);

	if (is_compound(field))
		return compound_json(given);
	switch (field->kind) {
	case OZ_TEXT:
		return text_json(given);
	case OZ_FLOAT:
		return need(real_json(value.floats[0]));
	case OZ_DOUBLE:
		return need(real_json(value.real));
	case OZ_BOOL:
		return json_boolean(value.u64);
	case OZ_VEC3:
		return pack("[ooo]", real_json(value.floats[0]), real_json(value.floats[1]),
			    real_json(value.floats[2]));
	case OZ_STRING:
		return string_json(strndup(bytes, field->size));
	case OZ_REF:
		return pack("{sI sI}", "handle", (json_int_t)(oz_handle)value.u64, "serial",
			    (json_int_t)(value.u64 >> 32));
	default:
		if (value.i64 > JSON_EXACT || value.i64 < (field->kind == OZ_U64 ? 0 : -JSON_EXACT))
			return string_json(value_text(given));
		return need(json_integer(value.i64));
	}
}

/* Returns a string to free. */
char *hex_text(const void *bytes, size_t size)
{
	char *text = need(calloc(size + 1, 2));

	for (size_t i = 0; i < size; i++) {
		unsigned char byte = ((const unsigned char *)bytes)[i];

		text[2 * i] = "0123456789abcdef"[byte >> 4];
		text[2 * i + 1] = "0123456789abcdef"[byte & 15];
	}
	return text;
}
