// SPDX-License-Identifier: MIT
/* Reading kinds from text, and the public functions on kinds that may name a zone's types. */
#include <stdio.h>
#include <stdlib.h>

#include "type/private.h"

#define SPACES " \t\r\n"

int oz_kind_format(struct oz_zone *zone, uint32_t kind, char *text, size_t size)
{
	oz_kind_layout(zone, kind);
	return snprintf(text, size, "%s", oz_kind_text(zone, kind).text);
}

int64_t oz_kind_size(struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = oz_kind_layout(zone, kind);
	const char *fault = kind == OZ_STRING ? "a string has its field's size" : oz_kind_fault(zone, kind);

	if (fault)
		return oz_result(oz_fail(-EINVAL, "kind %#x has no size: %s", kind, fault));
	return OZ_KIND_BASE(kind) == OZ_STRUCT ? type->info.size : oz_kinds[OZ_KIND_BASE(kind)].size;
}

/* Skip @token, if it is next. Spaces may stand between any two words or marks. */
bool oz_take(const char **text, const char *token)
{
	const char *start = *text + strspn(*text, SPACES);

	if (strncmp(start, token, strlen(token)) != 0)
		return false;
	*text = start + strlen(token);
	return true;
}

bool oz_is_at_end(const char *text)
{
	return !text[strspn(text, SPACES)];
}

/* One of the kinds that have no contents elsewhere, or 0. No such name begins with another. */
uint32_t oz_take_scalar(const char **text)
{
	for (uint32_t kind = OZ_I8; kind <= OZ_FUNCTION; kind++) {
		if (oz_take(text, oz_kinds[kind].name))
			return kind;
	}
	return 0;
}

/* Returns 0, and skips nothing, unless a length in brackets is next. */
static uint32_t take_length(const char **text)
{
	unsigned long long length;
	const char *rest = *text;
	char *end;

	if (!oz_take(&rest, "["))
		return 0;
	length = strtoull(rest, &end, 10);
	rest = end;
	if (!length || length > UINT32_MAX || !oz_take(&rest, "]"))
		return 0;
	*text = rest;
	return (uint32_t)length;
}

/* The lengths that follow @kind, which is 0 if there was none. */
static int parse_lengths(const char *text, const char *rest, uint32_t kind, uint32_t size, const char *kinds,
			 struct oz_field *field)
{
	uint32_t count = take_length(&rest);

	if (kind == OZ_STRING)
		size = take_length(&rest);
	if (kind == OZ_STRING && !size) {
		size = count;
		count = 0;
	}

	if (!kind || !oz_is_at_end(rest))
		return oz_fail(-EINVAL, "'%s' is not a kind: write %s, and then any length from [1] up", text, kinds);
	if (!size)
		return oz_fail(-EINVAL, "a string needs a size, as in 'string[16]'");
	field->kind = kind;
	field->size = size;
	field->count = count;
	return 0;
}

int oz_scalar_parse(const char *text, struct oz_field *field)
{
	const char *rest = text;
	uint32_t kind = oz_take_scalar(&rest);

	return parse_lengths(text, rest, kind, oz_kinds[kind].size, OZ_SCALAR_NAMES, field);
}

int oz_kind_parse(const char *text, struct oz_field *field)
{
	return oz_result(oz_scalar_parse(text, field));
}

/* The kind or the type that is named next, or 0. A kind's name comes before a type's. */
static uint32_t take_name(struct oz_zone *zone, const char **text)
{
	const char *start = *text + strspn(*text, SPACES);
	size_t length = strcspn(start, "<>,[");
	const struct oz_layout *layout;
	char name[OBJZONE_NAME_SIZE];

	*text = start + length;
	while (length && strchr(SPACES, start[length - 1]))
		length--;
	if (length >= sizeof(name))
		return 0;
	*(char *)mempcpy(name, start, length) = '\0';

	for (uint32_t kind = OZ_I8; kind < OZ_STRUCT; kind++) {
		if (!strcmp(name, oz_kinds[kind].name))
			return kind;
	}
	layout = oz_layout_named(zone, name);
	return layout ? OZ_STRUCT_OF(layout->id) : 0;
}

/* What follows "list" or "map". A kind that no field can have is left for the caller to explain. */
static uint32_t take_parameters(struct oz_zone *zone, const char **text, uint32_t base, bool *is_closed)
{
	uint32_t key = 0, element;

	if (!oz_take(text, "<") || (base == OZ_MAP && !((key = take_name(zone, text)) && oz_take(text, ","))))
		return 0;
	element = take_name(zone, text);
	*is_closed = oz_take(text, ">");
	return !element ? 0 : base == OZ_MAP ? OZ_MAP_OF(key, element) : OZ_LIST_OF(element);
}

int oz_field_parse(struct oz_zone *zone, const char *text, struct oz_field *field)
{
	const char *fault, *rest = text;
	uint32_t size, kind = take_name(zone, &rest);
	bool is_closed = true;

	if (kind == OZ_LIST || kind == OZ_MAP)
		kind = take_parameters(zone, &rest, kind, &is_closed);
	fault = kind ? oz_kind_fault(zone, kind) : NULL;
	if (fault)
		return oz_result(oz_fail(-EINVAL, "'%s' is not a kind: %s", text, fault));

	size = kind && kind != OZ_STRING ? (uint32_t)oz_kind_size(zone, kind) : 0;
	return oz_result(parse_lengths(text, rest, is_closed ? kind : 0, size,
				       "text, list<T>, map<K,T>, the name of a registered type, " OZ_SCALAR_NAMES, field));
}
