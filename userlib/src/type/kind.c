// SPDX-License-Identifier: MIT
/* Kinds: their names and sizes, which ones a field can have, and what is inside them. */
#include <stdio.h>

#include <objzone/container.h>

#include "type/private.h"

const struct oz_kind_info oz_kinds[OZ_KIND_BASE(~0U) + 1] = {
	[OZ_I8]		= { "i8", 1, 1, OZ_FORM_SIGNED },
	[OZ_U8]		= { "u8", 1, 1, OZ_FORM_UNSIGNED },
	[OZ_I16]	= { "i16", 2, 2, OZ_FORM_SIGNED },
	[OZ_U16]	= { "u16", 2, 2, OZ_FORM_UNSIGNED },
	[OZ_I32]	= { "i32", 4, 4, OZ_FORM_SIGNED },
	[OZ_U32]	= { "u32", 4, 4, OZ_FORM_UNSIGNED },
	[OZ_I64]	= { "i64", 8, 8, OZ_FORM_SIGNED },
	[OZ_U64]	= { "u64", 8, 8, OZ_FORM_UNSIGNED },
	[OZ_FLOAT]	= { "float", 4, 4, OZ_FORM_REAL },
	[OZ_DOUBLE]	= { "double", 8, 8, OZ_FORM_REAL },
	[OZ_BOOL]	= { "bool", 1, 1, OZ_FORM_BOOL },
	[OZ_VEC3]	= { "vec3", 12, 4, OZ_FORM_VEC3 },
	[OZ_STRING]	= { "string", 0, 1, OZ_FORM_BYTES },
	[OZ_HANDLE]	= { "handle", 4, 4, OZ_FORM_HANDLE },
	[OZ_REF]	= { "ref", 8, 8, OZ_FORM_REF },
	[OZ_FUNCTION]	= { "function", 4, 4, OZ_FORM_FUNCTION },
	[OZ_TEXT]	= { "text", 8, 8, OZ_FORM_BYTES },
	[OZ_LIST]	= { "list", 8, 8, OZ_FORM_LIST },
	[OZ_MAP]	= { "map", 8, 8, OZ_FORM_MAP },
	[OZ_STRUCT]	= { "struct", 0, 1, OZ_FORM_STRUCT },
};

const char *oz_kind_name(uint32_t kind)
{
	return kind == OZ_KIND_BASE(kind) || OZ_KIND_BASE(kind) >= OZ_LIST ? oz_kinds[OZ_KIND_BASE(kind)].name : NULL;
}

/* Why no field can have @kind, or NULL if one can. This process has read any type that it names. */
const char *oz_kind_fault(const struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = oz_layout_known(zone, OZ_KIND_TYPE(kind));
	uint32_t base = OZ_KIND_BASE(kind), key = OZ_KIND_KEY(kind);
	uint32_t value = base == OZ_LIST || base == OZ_MAP ? OZ_KIND_ELEMENT(kind) : kind;
	uint32_t plain = OZ_KIND_BASE(value) == OZ_STRUCT ? OZ_STRUCT_OF(OZ_KIND_TYPE(kind)) : OZ_KIND_BASE(value);

	if (plain == OZ_LIST || plain == OZ_MAP)
		return "a number cannot say what the inner one holds: give the kind as text, as in \"list<list<i32>>\"";
	if (!oz_kinds[OZ_KIND_BASE(value)].name ||
	    kind != (base == OZ_LIST ? OZ_LIST_OF(plain) : base == OZ_MAP ? OZ_MAP_OF(key, plain) : plain))
		return "its kind is unknown";
	if (plain == OZ_STRING && base != OZ_STRING)
		return "a number cannot say what size the strings have: give the kind as text, as in \"list<string[8]>\"";
	if (base == OZ_MAP && !oz_kind_is_key(key))
		return "a key has to be text or an integer";
	if ((base == OZ_MAP && key == OZ_STRUCT) != (OZ_KIND_BASE(plain) == OZ_STRUCT && type && type->purpose == OZ_FOR_ENTRY))
		return "a number cannot say what struct the keys are: give the kind as text, as in \"map<pos,i32>\"";
	if (OZ_KIND_BASE(plain) == OZ_STRUCT && (!type || !type->info.size))
		return "the type that it holds has to be registered first, and cannot be empty";
	return NULL;
}

static bool has_only_integers(const struct oz_zone *zone, const struct oz_layout *type)
{
	if (type->gap_count || (type->parent && !has_only_integers(zone, type->parent)))
		return false;
	for (const struct oz_field *field = type->fields; field < type->fields + type->info.field_count; field++) {
		const struct oz_layout *inner = oz_layout_known(zone, OZ_KIND_TYPE(field->kind));

		if (OZ_KIND_BASE(field->kind) == OZ_STRUCT ? !has_only_integers(zone, inner) :
							     field->kind > OZ_U64 && field->kind != OZ_BOOL)
			return false;
	}
	return true;
}

/* Whether two values of a struct are equal just if their bytes are, and it is small. */
bool oz_can_be_key(const struct oz_zone *zone, const struct oz_field *key)
{
	return OZ_KIND_BASE(key->kind) == OZ_STRUCT && !key->count && key->size <= OZ_KEY_MAX &&
	       has_only_integers(zone, oz_layout_known(zone, OZ_KIND_TYPE(key->kind)));
}

/* The type that has the key and the value of a map whose keys are structs, or NULL. */
static const struct oz_layout *entry_of(const struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = OZ_KIND_BASE(kind) == OZ_MAP ? oz_layout_known(zone, OZ_KIND_TYPE(kind)) : NULL;

	return type && type->purpose == OZ_FOR_ENTRY ? type : NULL;
}

/* The kinds of a list's or a map's elements, and of a map's keys. */
static uint32_t element_kind(const struct oz_zone *zone, uint32_t kind)
{
	return entry_of(zone, kind) ? entry_of(zone, kind)->fields[1].kind : OZ_KIND_ELEMENT(kind);
}

static uint32_t key_kind(const struct oz_zone *zone, uint32_t kind)
{
	return entry_of(zone, kind) ? entry_of(zone, kind)->fields[0].kind : OZ_KIND_KEY(kind);
}

static const char *name_of(const struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = oz_layout_known(zone, OZ_KIND_TYPE(kind));

	return OZ_KIND_BASE(kind) == OZ_STRUCT && type ? type->info.name : oz_kinds[OZ_KIND_BASE(kind)].name ?: "?";
}

struct oz_kind_text oz_kind_text(const struct oz_zone *zone, uint32_t kind)
{
	const char *element = name_of(zone, element_kind(zone, kind));
	struct oz_kind_text result;

	if (OZ_KIND_BASE(kind) == OZ_LIST && kind != OZ_LIST)
		snprintf(result.text, sizeof(result.text), "list<%s>", element);
	else if (OZ_KIND_BASE(kind) == OZ_MAP && kind != OZ_MAP)
		snprintf(result.text, sizeof(result.text), "map<%s,%s>", name_of(zone, key_kind(zone, kind)), element);
	else
		snprintf(result.text, sizeof(result.text), "%s", name_of(zone, kind));
	return result;
}

/* Describe the elements of an array, a vector, a list or a map. Any other value gives a size of 0. */
struct oz_cursor oz_element_of(const struct oz_cursor *outer)
{
	const struct oz_detail *detail = oz_detail_of(outer);
	struct oz_cursor element = { .zone = outer->zone };
	const struct oz_layout *wrapper;

	if (outer->count) {
		element = *outer;
		element.count = detail->row;
		if (detail->row || oz_role_has_words(detail->role))
			element.detail = detail->element;
		return element;
	}
	if (outer->kind == OZ_VEC3)
		return (struct oz_cursor){ outer->zone, outer->address, OZ_FLOAT, sizeof(float), 0, 0, NULL };
	if (OZ_KIND_BASE(outer->kind) != OZ_LIST && OZ_KIND_BASE(outer->kind) != OZ_MAP)
		return element;

	wrapper = oz_layout_known(outer->zone, OZ_KIND_TYPE(element_kind(outer->zone, outer->kind)));
	if (wrapper && wrapper->purpose == OZ_FOR_ELEMENT)
		element = oz_description_of(outer->zone, wrapper->fields);
	else
		element = oz_description_of_kind(outer->zone, element_kind(outer->zone, outer->kind));
	element.detail = detail->element;
	return element;
}

struct oz_cursor oz_key_of(const struct oz_cursor *map)
{
	struct oz_cursor key = oz_description_of_kind(map->zone, key_kind(map->zone, map->kind));

	key.detail = oz_detail_of(map)->key;
	return key;
}

/* An array of mutexes is all locks, but one of enums or of optionals is only an array. */
uint32_t oz_role_of(const struct oz_cursor *value)
{
	const struct oz_detail *detail = oz_detail_of(value);
	const struct oz_layout *type;

	while (detail->row)
		detail = oz_detail_or_none(detail->element);
	if (detail->role == OZ_ROLE_OPAQUE || oz_role_is_lock(detail->role))
		return detail->role;
	if (value->count)
		return OZ_ROLE_PLAIN;
	if (OZ_KIND_BASE(value->kind) != OZ_STRUCT)
		return detail->role;
	type = oz_layout_known(value->zone, OZ_KIND_TYPE(value->kind));
	return type && type->purpose == OZ_FOR_OPTIONAL ? OZ_ROLE_OPTIONAL : OZ_ROLE_PLAIN;
}
