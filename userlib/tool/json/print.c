// SPDX-License-Identifier: MIT
/* Values as text that gives the same bits back. What has no readable form is { "hex": ... }. */
#include <math.h>

#include "json.h"

static bool is_utf8(const char *bytes, size_t length)
{
	json_t *string = json_stringn(bytes, length);

	json_decref(string);
	return string;
}

static void print_raw(const void *bytes, size_t size)
{
	printf("{ \"hex\": ");
	print_hex(bytes, size);
	printf(" }");
}

/* Letters of any script stay as they are, unless the text has something that a terminal would act on. */
void print_string(const char *bytes, size_t length)
{
	json_t *string = json_stringn(bytes, length);
	char *safe;

	if (!string)
		return print_raw(bytes, length);
	safe = need(oz_printable(json_string_value(string)));
	if (strlen(safe) == length && !memcmp(safe, bytes, length))
		json_dumpf(string, stdout, JSON_ENCODE_ANY);
	else
		write_json(stdout, json_incref(string));
	json_decref(string);
	free(safe);
}

/* A @depth of 0 keeps the items on one line. */
void begin_item(bool *is_first, int depth)
{
	if (depth)
		printf("%s\n%*s", *is_first ? "" : ",", 2 * depth, "");
	else if (!*is_first)
		printf(", ");
	*is_first = false;
}

void end_items(bool is_empty, int depth, char bracket)
{
	if (depth && !is_empty)
		printf("\n%*s", 2 * (depth - 1), "");
	putchar(bracket);
}

static bool is_zero(const void *bytes, size_t size)
{
	return !size || (!*(const char *)bytes && !memcmp(bytes, (const char *)bytes + 1, size - 1));
}

/* @byte is one that find_link_target() finds. */
void print_link(struct oz_zone *zone, oz_handle byte)
{
	struct oz_block_info block;
	char *id;

	must(find_link_target(zone, byte, &block));
	if (!is_editable(&block)) {
		printf("{ \"handle\": %u, \"serial\": %u }", byte, block.serial);
		return;
	}

	id = object_id(zone, &block);
	if (byte != block.object)
		printf("{ \"object\": ");
	print_string(id, strlen(id));
	if (byte != block.object)
		printf(", \"offset\": %u }", byte - block.object);
	free(id);
}

static bool leads_somewhere(const struct oz_cursor *link, const struct oz_scalar *target)
{
	struct oz_block_info block;

	if (target->form == OZ_FORM_REF && !oz_ref_handle(link->zone, target->as.bits))
		return false;
	return find_link_target(link->zone, (oz_handle)target->as.bits, &block) && !oz_cursor_check(link);
}

/* It has a point, since "-0" would be read as an integer. A reader rounds twice to get a float. */
static void print_real(const struct oz_cursor *value, double real)
{
	struct text text = real_text(real, value->kind == OZ_FLOAT);

	if (!isfinite(real))
		return print_raw(value->address, value->size);
	if (value->kind == OZ_FLOAT && (float)strtod(text.text, NULL) != real)
		text = real_text(real, false);
	printf("%s%s", text.text, strpbrk(text.text, ".e") ? "" : ".0");
}

/* Returns text to free, which is not escaped. */
static char *name_or_number(const struct oz_cursor *value, const struct oz_scalar *number, bool *is_name)
{
	int length = value->detail ? oz_enum_format(value, number->as.bits, NULL, 0) : 0;
	char *name;

	*is_name = length > 0;
	if (!*is_name)
		return integer_text(number);
	name = need(malloc((size_t)length + 1));
	oz_enum_format(value, number->as.bits, name, (size_t)length + 1);
	return name;
}

static void print_integer(const struct oz_cursor *value, const struct oz_scalar *number, bool is_key)
{
	bool is_name;
	char *text = name_or_number(value, number, &is_name);

	if (is_name || is_key || !is_exact_in_json(number))
		print_string(text, strlen(text));
	else
		fputs(text, stdout);
	free(text);
}

static void print_scalar(const struct oz_cursor *value)
{
	const struct oz_symbol_info *symbol;
	struct oz_scalar scalar;

	must(oz_cursor_read(value, &scalar) > 0);
	switch (scalar.form) {
	case OZ_FORM_REAL:
		return print_real(value, scalar.as.real);
	case OZ_FORM_BOOL:
		if (scalar.as.bits > 1)
			break;
		return (void)printf("%s", scalar.as.bits ? "true" : "false");
	case OZ_FORM_BYTES:
		if (value->kind == OZ_STRING && (scalar.length == value->size || !is_utf8(scalar.as.bytes, scalar.length) ||
						 !is_zero(scalar.as.bytes + scalar.length, value->size - scalar.length)))
			break;
		return print_string(scalar.as.bytes, scalar.length);
	case OZ_FORM_HANDLE:
	case OZ_FORM_REF:
		if (!scalar.as.bits)
			return (void)printf("null");
		if (!leads_somewhere(value, &scalar))
			break;
		return print_link(value->zone, (oz_handle)scalar.as.bits);
	case OZ_FORM_FUNCTION:
		if (!scalar.as.bits)
			return (void)printf("null");
		symbol = oz_link_symbol(value->zone, (oz_symbol)scalar.as.bits);
		if (!symbol)
			break;
		return print_string(symbol->name, strlen(symbol->name));
	default:
		return print_integer(value, &scalar, false);
	}
	print_raw(value->address, value->size);
}

static int collect_gap(const struct oz_found *gap, void *file)
{
	for (size_t i = 0; i < size_of(&gap->value); i++)
		putc(((const uint8_t *)gap->value.address)[i] & (int)gap->mask, file);
	return 0;
}

static int is_gap_used(const struct oz_found *gap, void *unused)
{
	(void)unused;
	return gap->mask == UINT8_MAX ? !is_zero(gap->value.address, size_of(&gap->value)) :
					!!(*(const uint8_t *)gap->value.address & gap->mask);
}

static void print_gaps(const struct oz_cursor *value)
{
	char *bytes;
	size_t size;
	FILE *file = need(open_memstream(&bytes, &size));

	oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, collect_gap, file);
	need(fclose(file) ? NULL : bytes);
	printf("\"" GAPS_KEY "\": ");
	print_hex(bytes, size);
	free(bytes);
}

static void print_struct(const struct oz_cursor *value, int depth)
{
	struct oz_part part = { .position = 0 };
	bool is_first = true;

	putchar('{');
	while (oz_cursor_next(value, &part) > 0) {
		if (is_lock(&part.value) && is_zero(part.value.address, size_of(&part.value)))
			continue;
		begin_item(&is_first, depth + 1);
		print_string(part.key.as.bytes, part.key.length);
		printf(": ");
		print_value(&part.value, depth + 1);
	}
	if (oz_cursor_scan(value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, is_gap_used, NULL)) {
		begin_item(&is_first, depth + 1);
		print_gaps(value);
	}
	end_items(is_first, depth + 1, '}');
}

static void print_sequence(const struct oz_cursor *value, int depth)
{
	struct oz_part part = { .position = 0 };
	struct oz_cursor element;
	bool is_first = true;
	int inner;

	must(!oz_cursor_element(value, &element));
	inner = oz_cursor_form(&element) <= OZ_FORM_BOOL ? 0 : depth + 1;
	putchar('[');
	while (oz_cursor_next(value, &part) > 0) {
		begin_item(&is_first, inner);
		print_value(&part.value, inner);
	}
	end_items(is_first, inner, ']');
}

/* Whether each can be a key in JSON. */
static bool has_plain_keys(const struct oz_cursor *map, const struct oz_cursor *key)
{
	struct oz_part part = { .position = 0 };

	while (key->kind == OZ_TEXT && oz_cursor_next(map, &part) > 0) {
		if (memchr(part.key.as.bytes, 0, part.key.length) || !is_utf8(part.key.as.bytes, part.key.length))
			return false;
	}
	return key->kind == OZ_TEXT || oz_cursor_form(key) <= OZ_FORM_UNSIGNED;
}

static void print_map(const struct oz_cursor *map, int depth)
{
	struct oz_part part = { .position = 0 };
	bool is_first = true, is_plain;
	struct oz_cursor key;

	must(!oz_cursor_key(map, &key));
	is_plain = has_plain_keys(map, &key);
	putchar(is_plain ? '{' : '[');
	while (oz_cursor_next(map, &part) > 0) {
		begin_item(&is_first, depth + 1);
		printf("%s", is_plain ? "" : "[");
		key.address = part.key.form == OZ_FORM_BYTES ? (void *)part.key.as.bytes : &part.key.as.bits;
		if (key.kind == OZ_TEXT)
			print_string(part.key.as.bytes, part.key.length);
		else if (is_plain)
			print_integer(&key, &part.key, true);
		else
			print_value(&key, depth + 1);
		printf("%s", is_plain ? ": " : ", ");
		print_value(&part.value, depth + 1);
		printf("%s", is_plain ? "" : "]");
	}
	end_items(is_first, depth + 1, is_plain ? '}' : ']');
}

void print_value(const struct oz_cursor *value, int depth)
{
	int form = oz_cursor_form(value), role = oz_cursor_role(value);
	struct oz_cursor inner;

	if (role == OZ_ROLE_OPAQUE || is_lock(value)) {
		print_raw(value->address, size_of(value));
	} else if (role == OZ_ROLE_OPTIONAL && !value->count) {
		/* The brackets tell a value of null from none. */
		if (oz_cursor_unwrap(value, &inner) <= 0)
			return (void)printf("null");
		printf("%s", can_be_null(&inner) ? "[" : "");
		print_value(&inner, depth);
		printf("%s", can_be_null(&inner) ? "]" : "");
	} else if (form < OZ_FORM_VEC3) {
		print_scalar(value);
	} else if (form == OZ_FORM_STRUCT) {
		print_struct(value, depth);
	} else if (form == OZ_FORM_MAP) {
		print_map(value, depth);
	} else {
		print_sequence(value, depth);
	}
}
