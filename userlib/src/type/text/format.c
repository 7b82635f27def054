// SPDX-License-Identifier: MIT
/* Writing kinds as text. Unless it is brief, that is canonical, and reads back as the same kind. */
#include "type/text/text.h"

static void add(struct oz_buffer *out, const char *text)
{
	oz_buffer_add(out, text, strlen(text));
}

/* It gets quotes if it could be taken for anything else. */
void oz_name_print(struct oz_buffer *out, const char *name)
{
	size_t length = strlen(name);

	if (oz_word_length(name) == length && !oz_keyword_find(name, length) &&
	    !oz_equal_but_for_case(name, "struct", length) && !oz_equal_but_for_case(name, "signed", length) &&
	    !oz_equal_but_for_case(name, "void", length))
		return add(out, name);
	add(out, "\"");
	for (; *name; name++) {
		if (*name == '"' || *name == '\\')
			add(out, "\\");
		oz_buffer_add(out, name, 1);
	}
	add(out, "\"");
}

static void print_name(struct oz_buffer *out, const char *name, enum oz_verbosity verbosity)
{
	if (verbosity == OZ_TEXT_BRIEF)
		add(out, name);
	else
		oz_name_print(out, name);
}

static void print_number(struct oz_buffer *out, uint32_t kind, uint64_t number)
{
	if (oz_kinds[kind].form == OZ_FORM_SIGNED)
		oz_buffer_printf(out, "%lld", (long long)number);
	else
		oz_buffer_printf(out, "%llu", (unsigned long long)number);
}

static void print_enum(struct oz_buffer *out, const struct oz_cursor *value, enum oz_verbosity verbosity)
{
	const struct oz_enum *names = oz_detail_of(value)->names;
	bool is_flags = oz_detail_of(value)->role == OZ_ROLE_FLAGS;

	if (verbosity == OZ_TEXT_BRIEF)
		return add(out, names->label);
	oz_buffer_printf(out, "%s ", oz_role_name(oz_detail_of(value)->role));
	oz_name_print(out, names->label);
	oz_buffer_printf(out, "<%s>{", oz_kinds[value->kind].name);
	for (uint32_t i = 0; i < names->count; i++) {
		add(out, i ? "," : "");
		oz_name_print(out, names->by_value[i].name);
		add(out, "=");
		print_number(out, is_flags ? OZ_U64 : value->kind, (uint64_t)names->by_value[i].value);
	}
	add(out, "}");
}

static void print_link(struct oz_buffer *out, const struct oz_cursor *link, enum oz_verbosity verbosity)
{
	add(out, oz_link_word(link));
	if (!oz_detail_of(link)->target)
		return;
	add(out, "<");
	if (oz_detail_of(link)->target_name)
		print_name(out, oz_detail_of(link)->target_name, verbosity);
	else
		add(out, oz_kinds[oz_detail_of(link)->target].name);
	add(out, ">");
}

/* @first may be NULL. */
static void print_generic(struct oz_buffer *out, const char *word, const struct oz_cursor *first,
			  struct oz_cursor second, enum oz_verbosity verbosity)
{
	oz_buffer_printf(out, "%s<", word);
	if (first) {
		oz_kind_print(out, first, verbosity);
		add(out, ",");
	}
	oz_kind_print(out, &second, verbosity);
	add(out, ">");
}

static void print_struct(struct oz_buffer *out, const struct oz_cursor *value, enum oz_verbosity verbosity)
{
	const struct oz_layout *type = oz_layout_known(value->zone, OZ_KIND_TYPE(value->kind));
	struct oz_cursor first;

	if (!type || !type->purpose)
		return print_name(out, type ? type->info.name : "struct", verbosity);
	if (type->purpose == OZ_FOR_ARRAYS)
		return add(out, type->info.name);
	first = oz_member_of(value, type, 0);
	if (type->purpose == OZ_FOR_PAIR)
		print_generic(out, "pair", &first, oz_member_of(value, type, 1), verbosity);
	else if (type->purpose == OZ_FOR_OPTIONAL)
		print_generic(out, "optional", NULL, first, verbosity);
	else
		oz_kind_print(out, &first, verbosity);
}

static void print_base(struct oz_buffer *out, const struct oz_cursor *value, enum oz_verbosity verbosity)
{
	const struct oz_detail *detail = oz_detail_of(value);
	uint32_t base = OZ_KIND_BASE(value->kind);
	struct oz_cursor inner = *value;

	inner.detail = NULL;
	if (detail->names) {
		print_enum(out, value, verbosity);
	} else if (detail->role == OZ_ROLE_OPAQUE && base != OZ_U8) {
		print_generic(out, "opaque", NULL, inner, verbosity);
	} else if (detail->role) {
		add(out, oz_role_name(detail->role));
	} else if (detail->is_bool) {
		print_generic(out, "bool", NULL, inner, verbosity);
	} else if (detail->target || detail->is_pointer) {
		print_link(out, value, verbosity);
	} else if (base == OZ_LIST && value->kind != OZ_LIST) {
		print_generic(out, "list", NULL, oz_element_of(value), verbosity);
	} else if (base == OZ_MAP && value->kind != OZ_MAP) {
		inner = oz_key_of(value);
		print_generic(out, "map", &inner, oz_element_of(value), verbosity);
	} else if (base == OZ_STRUCT) {
		print_struct(out, value, verbosity);
	} else {
		add(out, oz_kinds[base].name ? oz_kinds[base].name : "?");
	}
}

static bool has_dimension(const struct oz_cursor *value)
{
	return value->count && !oz_role_has_words(oz_detail_of(value)->role);
}

void oz_kind_print(struct oz_buffer *out, const struct oz_cursor *value, enum oz_verbosity verbosity)
{
	struct oz_cursor outer = *value, inner;

	if (verbosity == OZ_TEXT_LEAST)
		outer.detail = NULL;
	for (inner = outer; has_dimension(&inner);)
		inner = oz_element_of(&inner);
	print_base(out, &inner, verbosity);

	for (; has_dimension(&outer); outer = oz_element_of(&outer))
		oz_buffer_printf(out, "[%u]", oz_array_length(&outer));
	if (inner.kind == OZ_STRING && oz_detail_of(&inner)->role != OZ_ROLE_OPAQUE)
		oz_buffer_printf(out, "[%u]", inner.size);
	if (oz_detail_of(&inner)->bit_width)
		oz_buffer_printf(out, ":%u", oz_detail_of(&inner)->bit_width);
}

/* With where a bit-field begins, and when a member of a union is selected. */
void oz_field_print(struct oz_buffer *out, struct oz_zone *zone, const struct oz_field *field,
		    enum oz_verbosity verbosity)
{
	struct oz_cursor value = oz_description_of(zone, field);

	oz_kind_print(out, &value, verbosity);
	if (oz_detail_of(&value)->bit_width)
		oz_buffer_printf(out, "@%u", value.detail->bit_shift);
	if (!oz_field_is_case(field))
		return;
	add(out, " when ");
	print_name(out, field->choice->tag->name, verbosity);
	for (uint32_t i = 0; i < field->choice->count; i++) {
		add(out, i ? "|" : "=");
		print_number(out, field->choice->tag->kind, field->choice->values[i]);
	}
}
