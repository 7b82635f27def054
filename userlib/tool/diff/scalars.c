// SPDX-License-Identifier: MIT
/* Comparing and showing single values. */
#include "diff.h"

/* The name of the function that a value is, or NULL. */
static const char *function_in(const struct oz_cursor *value)
{
	const struct oz_symbol_info *symbol = NULL;
	struct oz_scalar id;

	if (oz_cursor_form(value) == OZ_FORM_FUNCTION && oz_cursor_read(value, &id) > 0 &&
	    id.as.bits)
		symbol = oz_link_symbol(value->zone, (oz_symbol)id.as.bits);
	return symbol ? symbol->name : NULL;
}

/* Two builds may number an enum differently. */
static bool same_number(const struct oz_cursor *first, const struct oz_cursor *second)
{
	struct oz_scalar ours, theirs = { .form = 0 };
	char *name, *other;
	bool is_same;

	must(oz_cursor_read(first, &ours) > 0 && oz_cursor_read(second, &theirs) > 0);
	name = enumerator_text(first, ours.as.bits);
	other = enumerator_text(second, theirs.as.bits);
	/* One side may call it flags, which have no sign. */
	if (name && other)
		is_same = !strcmp(name, other);
	else
		is_same = ours.as.bits == theirs.as.bits || !memcmp(first->address, second->address, first->size);
	free(name);
	free(other);
	return is_same;
}

/* For values that are not compound. Reals are compared bit for bit, and strings up to their ends. */
bool same_value(const struct oz_cursor *first, const struct oz_cursor *second)
{
	const char *function = function_in(first), *other = function_in(second);
	bool is_empty = oz_cursor_role(first) == OZ_ROLE_OPTIONAL;
	int form = oz_cursor_form(first);
	struct oz_scalar ours, theirs;

	if (is_empty || oz_cursor_role(second) == OZ_ROLE_OPTIONAL)
		return is_empty && oz_cursor_role(second) == OZ_ROLE_OPTIONAL && first->size == second->size;
	if (function || other)
		return function && other && !strcmp(function, other);
	if (form <= OZ_FORM_BOOL && form != OZ_FORM_REAL && (first->detail || second->detail))
		return same_number(first, second);
	if (form != OZ_FORM_BYTES)
		return !memcmp(first->address, second->address, size_of(first));
	return oz_cursor_read(first, &ours) > 0 && oz_cursor_read(second, &theirs) > 0 &&
	       ours.length == theirs.length && !memcmp(ours.as.bytes, theirs.as.bytes, ours.length);
}

static json_t *value_json(const struct oz_cursor *value)
{
	char *text;
	size_t size;
	FILE *file = need(open_memstream(&text, &size));
	json_t *json;

	write_value(file, value);
	json = need(fclose(file) ? NULL : json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
	free(text);
	return json;
}

/* With a @child of NULL, that side's container has no such element. */
struct side value_side(const struct child *child)
{
	const char *function = child ? function_in(&child->value) : NULL;

	if (!child)
		return absent_side();
	return (struct side){ function ? escape(function) : value_text(&child->value),
			      options.json && !differ.is_silent ? value_json(&child->value) : json_null(), function };
}
