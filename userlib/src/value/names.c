// SPDX-License-Identifier: MIT
/* From an enum's numbers to its names, and back. */
#include "type/text/text.h"
#include "value/private.h"

/* A message lists at most so many. */
#define LISTED_NAMES 8

const struct oz_enumerator *oz_enum_nth(const struct oz_cursor *cursor, uint32_t index)
{
	const struct oz_enum *names = cursor->count ? NULL : oz_detail_of(cursor)->names;

	return names && index < names->count ? &names->by_value[index] : NULL;
}

/* Single bits come before a name for several, so that adding such a name changes no text. */
static void print_flags(struct oz_buffer *out, const struct oz_enum *names, uint64_t bits)
{
	uint32_t start = out->bytes.count;
	uint64_t rest = bits;

	for (uint32_t i = 0; i < names->count; i++) {
		uint64_t its = (uint64_t)names->by_value[i].value;

		if (bits ? (its & bits) != its || !(its & rest) : its || out->bytes.count != start)
			continue;
		oz_buffer_printf(out, "%s%s", out->bytes.count != start ? "|" : "", names->by_value[i].name);
		rest &= ~its;
	}
	if (rest && rest != bits)
		oz_buffer_printf(out, "|%#llx", (unsigned long long)rest);
}

/* It adds nothing if @number has no name. */
void oz_enum_print(struct oz_buffer *out, const struct oz_cursor *value, uint64_t number)
{
	const struct oz_detail *detail = oz_detail_of(value);
	const struct oz_enumerator *enumerator;

	if (!detail->names || value->count)
		return;
	if (detail->role == OZ_ROLE_FLAGS)
		return print_flags(out, detail->names, number);
	enumerator = oz_enum_by_value(detail->names, number);
	if (enumerator)
		oz_buffer_printf(out, "%s", enumerator->name);
}

int oz_enum_format(const struct oz_cursor *cursor, uint64_t number, char *text, size_t size)
{
	OZ_SCOPED_BUFFER(buffer);

	oz_enum_print(&buffer, cursor, number);
	return oz_result(oz_buffer_copy(&buffer, text, size));
}

static int fail_name(const struct oz_enum *names, const char *name, size_t length)
{
	OZ_SCOPED_BUFFER(known);

	for (uint32_t i = 0; i < names->count; i++) {
		if (oz_equal_but_for_case(name, names->by_value[i].name, length))
			return oz_fail(-ERANGE, "%s has no '%.*s', but it has '%s'", names->label, (int)length, name,
				       names->by_value[i].name);
	}
	for (uint32_t i = 0; i < MIN(names->count, LISTED_NAMES); i++)
		oz_buffer_printf(&known, "%s%s", i ? ", " : ": it has ", names->by_value[i].name);
	return oz_fail(-ERANGE, "%s has no '%.*s'%s%s", names->label, (int)MIN(length, OZ_NAME_MAX), name,
		       oz_buffer_text(&known), names->count > LISTED_NAMES ? " and more" : "");
}

/* One name, or among flags a number, with any spaces around it. */
static int parse_one(const struct oz_detail *detail, const char *start, size_t length, uint64_t *value)
{
	const struct oz_enumerator *enumerator;
	char name[OBJZONE_NAME_SIZE];
	const char *rest = name;
	bool is_negative;

	for (; length && *start == ' '; length--)
		start++;
	while (length && start[length - 1] == ' ')
		length--;
	if (length >= sizeof(name) || memchr(start, 0, length))
		return fail_name(detail->names, start, length);
	*(char *)mempcpy(name, start, length) = '\0';

	enumerator = oz_enum_by_name(detail->names, name);
	if (enumerator)
		*value = (uint64_t)enumerator->value;
	else if (detail->role != OZ_ROLE_FLAGS || !oz_take_number(&rest, &is_negative, value) || *rest)
		return fail_name(detail->names, start, length);
	return 0;
}

/* @number may be @text. */
int oz_enum_parse(const struct oz_cursor *value, const struct oz_scalar *text, struct oz_scalar *number)
{
	const char *start = text->length ? text->as.bytes : "", *end = start + text->length;
	bool is_flags = value->detail->role == OZ_ROLE_FLAGS;
	uint64_t all = 0, one = 0;

	while (start < end || !is_flags) {
		const char *bar = is_flags ? memchr(start, '|', (size_t)(end - start)) : NULL;
		int ret = parse_one(value->detail, start, (size_t)((bar ? bar : end) - start), &one);

		if (ret)
			return ret;
		all |= one;
		if (!bar)
			break;
		start = bar + 1;
	}
	*number = (struct oz_scalar){ .as.bits = all, .form = is_flags ? OZ_FORM_UNSIGNED : oz_kind_form(value->kind) };
	return 0;
}
