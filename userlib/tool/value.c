// SPDX-License-Identifier: MIT
/* What an object is, and single values as text and as JSON. */
#include <math.h>
#include <sys/param.h>

#include <objzone/view.h>

#include "tool.h"

/* Beyond this, many readers of JSON round a number. */
#define JSON_EXACT (1LL << 53)

bool is_object(const struct oz_block_info *block)
{
	return block->status == OZ_BLOCK_LIVE && block->type < OZ_TYPE_LIBRARY;
}

/* A group or a stub. */
bool is_node(const struct oz_block_info *block)
{
	return block->type == OZ_TYPE_GROUP || block->type == OZ_TYPE_STUB;
}

/* It belongs to a call or an allocation that is under way, and no save has it. */
bool is_in_flight(const struct oz_block_info *block)
{
	return block->type == OZ_TYPE_PARCEL || block->type == OZ_TYPE_UNFINISHED;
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
	return owner >= OBJZONE_FIRST_ARENA &&
	       !oz_client_foreach(original_of(zone), is_client, &owner);
}

/* The end of a list may be just past its storage. */
bool is_in_storage(struct oz_zone *zone, oz_handle handle)
{
	struct oz_block_info block;

	return !oz_block_at(zone, handle - 1, &block) && block.type == OZ_TYPE_STORAGE && handle - block.object <= block.size;
}

/* As Documentation/format.rst gives them, less the links, which are the library's business. */
static const struct oz_field node_fields[] = {
	{ .name = "key", .kind = OZ_U64, .offset = NODE_KEY, .size = 8 },
	{ .name = "size", .kind = OZ_U32, .offset = NODE_SIZE, .size = 4 },
	{ .name = "group", .kind = OZ_HANDLE, .offset = NODE_GROUP, .size = 4 },
	{ .name = "flags", .kind = OZ_U32, .offset = NODE_FLAGS, .size = 4 },
};
static const struct oz_type_info group_type = { .name = "(group)", .size = 16 };
static const struct oz_type_info stub_type = { .name = "(stub)", .size = 40, .field_count = ARRAY_SIZE(node_fields),
					       .fields = node_fields };
static const struct oz_type_info parcel_type = { .name = "(data of a call)" };
static const struct oz_type_info unfinished_type = { .name = "(being allocated)" };

/* NULL for plain bytes, and for an object that a raw ioctl gave a type that does not suit it. */
const struct oz_type_info *type_of(struct oz_zone *zone, const struct oz_block_info *object)
{
	const struct oz_type_info *type;

	if (is_node(object))
		type = object->type == OZ_TYPE_GROUP ? &group_type : &stub_type;
	else if (is_in_flight(object))
		type = object->type == OZ_TYPE_PARCEL ? &parcel_type : &unfinished_type;
	else
		type = object->type && object->type <= OZ_TYPE_MAX ? oz_type_get(zone, object->type) : NULL;
	return type && type->size <= object->size ? type : NULL;
}

/* The storage of text, a list or a map; 0 for any other value. */
oz_ref storage_of(const struct oz_cursor *value)
{
	int form = oz_cursor_form(value);
	struct oz_list container = { 0 };

	if (form == OZ_FORM_LIST || form == OZ_FORM_MAP ||
	    (value->kind == OZ_TEXT && !value->count))
		memcpy(&container, value->address, sizeof(container));
	return container.storage;
}

/* The object that storage belongs to, or 0 if it is too short to name one. */
oz_ref root_of(struct oz_zone *zone, oz_handle storage)
{
	oz_ref root;

	return oz_read(zone, storage, &root, sizeof(root)) ? 0 : root;
}

/* Opaque bytes are shown as one value, and so is an optional that unwrapped() has found empty. */
bool is_compound(const struct oz_cursor *value)
{
	int role = oz_cursor_role(value);

	return oz_cursor_form(value) >= OZ_FORM_STRUCT && role != OZ_ROLE_OPAQUE && role != OZ_ROLE_OPTIONAL;
}

bool is_lock(const struct oz_cursor *value)
{
	return oz_cursor_role(value) >= OZ_ROLE_MUTEX;
}

size_t size_of(const struct oz_cursor *value)
{
	return (size_t)value->size * MAX(value->count, 1);
}

/* An optional that has a value stands for that. */
struct oz_cursor unwrapped(struct oz_cursor value)
{
	struct oz_cursor inner;

	while (oz_cursor_role(&value) == OZ_ROLE_OPTIONAL && oz_cursor_unwrap(&value, &inner) > 0)
		value = inner;
	return value;
}

/* One word for a value's kind. */
const char *kind_word(const struct oz_cursor *value)
{
	static const char *const roles[] = {
		[OZ_ROLE_ENUM] = "enum", [OZ_ROLE_FLAGS] = "flags", [OZ_ROLE_ARENA] = "arena",
		[OZ_ROLE_OPAQUE] = "opaque", [OZ_ROLE_OPTIONAL] = "optional", [OZ_ROLE_MUTEX] = "mutex",
		[OZ_ROLE_CONDITION] = "condition", [OZ_ROLE_EVENT] = "event", [OZ_ROLE_TXLOCK] = "txlock",
		[OZ_ROLE_PROXY] = "proxy",
	};
	int role = oz_cursor_role(value);

	return role ? roles[role] : oz_cursor_form(value) == OZ_FORM_BOOL ? "bool" : oz_kind_name(value->kind);
}

/* Returns escaped text to free, or NULL if @value is no enum, or has no name for @number. */
char *enumerator_text(const struct oz_cursor *value, uint64_t number)
{
	int length = value->detail ? oz_enum_format(value, number, NULL, 0) : 0;
	char *name, *escaped;

	if (length <= 0)
		return NULL;
	name = need(malloc((size_t)length + 1));
	must(oz_enum_format(value, number, name, (size_t)length + 1) >= 0);
	escaped = escape(name);
	free(name);
	return escaped;
}

static char *whole_kind_text(const struct oz_cursor *value)
{
	char text[4 * OZ_NAME_MAX];

	must(oz_cursor_format(value, text, sizeof(text)) >= 0);
	return escape(text);
}

/* Whether it is shown in hexadecimal. */
static bool is_just_bytes(const struct oz_cursor *value)
{
	return oz_cursor_role(value) == OZ_ROLE_OPAQUE && oz_cursor_form(value) >= OZ_FORM_STRUCT;
}

struct kind_text kind_text(struct oz_zone *zone, uint32_t kind)
{
	struct kind_text result;

	oz_kind_format(zone, kind, result.text, sizeof(result.text));
	return result;
}

char *integer_text(const struct oz_scalar *integer)
{
	if (integer->form == OZ_FORM_SIGNED)
		return format("%" PRId64, integer->as.integer);
	return format("%" PRIu64, integer->as.bits);
}

bool is_exact_in_json(const struct oz_scalar *integer)
{
	return integer->as.integer <= JSON_EXACT && integer->as.integer >= (integer->form == OZ_FORM_SIGNED ? -JSON_EXACT : 0);
}

/* With the fewest digits that read back as the same number. */
struct text real_text(double real, bool is_float)
{
	struct text result;

	for (int digits = is_float ? 6 : 15; digits <= 17; digits++) {
		snprintf(result.text, sizeof(result.text), "%.*g", digits, real);
		if ((is_float ? strtof(result.text, NULL) : strtod(result.text, NULL)) == real)
			break;
	}
	return result;
}

/* Returns escaped text to free. What is inside a compound value is left out. */
char *value_text(const struct oz_cursor *value)
{
	struct oz_scalar scalar;
	int form = oz_cursor_read(value, &scalar);
	const struct oz_vec3 *vec3 = &scalar.as.vec3;
	char *text, *quoted;

	if (form < 0)
		return format("(damaged)");
	if (is_just_bytes(value))
		return hex_text(value->address, size_of(value));
	if (form >= OZ_FORM_STRUCT)
		return is_compound(value) ? whole_kind_text(value) : format("none");
	switch (form) {
	case OZ_FORM_BYTES:
		text = escape_bytes(scalar.as.bytes, scalar.length);
		quoted = format("\"%s\"", text);
		free(text);
		return quoted;
	case OZ_FORM_REAL:
		return format("%s", real_text(scalar.as.real, value->size == sizeof(float)).text);
	case OZ_FORM_BOOL:
		if (scalar.as.bits > 1)
			return format("true (%" PRIu64 ")", scalar.as.bits);
		return format("%s", scalar.as.bits ? "true" : "false");
	case OZ_FORM_VEC3:
		return format("(%s, %s, %s)", real_text(vec3->x, true).text,
			      real_text(vec3->y, true).text, real_text(vec3->z, true).text);
	case OZ_FORM_HANDLE:
		return scalar.as.bits ? format("%#x", (oz_handle)scalar.as.bits) : format("null");
	case OZ_FORM_REF:
		if (!scalar.as.bits)
			return format("null");
		return format("%#x serial %u", (oz_handle)scalar.as.bits,
			      (uint32_t)(scalar.as.bits >> 32));
	default:
		return enumerator_text(value, scalar.as.bits) ?: integer_text(&scalar);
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

/* For a @value that is not compound. Damage and an empty optional give null. */
json_t *scalar_json(const struct oz_cursor *value)
{
	struct oz_scalar scalar;
	int form = oz_cursor_read(value, &scalar);
	const struct oz_vec3 *vec3 = &scalar.as.vec3;
	char *name = form > 0 ? enumerator_text(value, scalar.as.bits) : NULL;
	json_t *named = name ? json_escaped(name) : NULL;

	free(name);
	if (named)
		return named;
	if (is_just_bytes(value))
		return string_json(hex_text(value->address, size_of(value)));
	switch (form) {
	case -1:
	case OZ_FORM_STRUCT:
		return json_null();
	case OZ_FORM_BYTES:
		return json_bytes(scalar.as.bytes, scalar.length);
	case OZ_FORM_REAL:
		return need(real_json(scalar.as.real));
	case OZ_FORM_BOOL:
		return json_boolean(scalar.as.bits);
	case OZ_FORM_VEC3:
		return pack("[ooo]", real_json(vec3->x), real_json(vec3->y), real_json(vec3->z));
	case OZ_FORM_REF:
		return pack("{sI sI}", "handle", (json_int_t)(oz_handle)scalar.as.bits, "serial",
			    (json_int_t)(scalar.as.bits >> 32));
	default:
		if (!is_exact_in_json(&scalar))
			return string_json(integer_text(&scalar));
		return need(json_integer(scalar.as.integer));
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
