// SPDX-License-Identifier: MIT
/* Kinds: their names and sizes, and which ones a field can have. */
#include <stdio.h>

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
		return "lists and maps cannot be elements: put the inner one in a type, and use that";
	if (!oz_kinds[OZ_KIND_BASE(value)].name ||
	    kind != (base == OZ_LIST ? OZ_LIST_OF(plain) : base == OZ_MAP ? OZ_MAP_OF(key, plain) : plain))
		return "its kind is unknown";
	if (plain == OZ_STRING && base != OZ_STRING)
		return "a string of a fixed size cannot be an element: use text";
	if (base == OZ_MAP && !oz_kind_is_key(key))
		return "a key has to be text or an integer";
	if (OZ_KIND_BASE(plain) == OZ_STRUCT && (!type || !type->info.size))
		return "the type that it holds has to be registered first, and cannot be empty";
	return NULL;
}

static const char *name_of(const struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type = oz_layout_known(zone, OZ_KIND_TYPE(kind));

	return OZ_KIND_BASE(kind) == OZ_STRUCT && type ? type->info.name : oz_kinds[OZ_KIND_BASE(kind)].name ?: "?";
}

struct oz_kind_text oz_kind_text(const struct oz_zone *zone, uint32_t kind)
{
	const char *element = name_of(zone, OZ_KIND_ELEMENT(kind));
	struct oz_kind_text result;

	if (OZ_KIND_BASE(kind) == OZ_LIST && kind != OZ_LIST)
		snprintf(result.text, sizeof(result.text), "list<%s>", element);
	else if (OZ_KIND_BASE(kind) == OZ_MAP && kind != OZ_MAP)
		snprintf(result.text, sizeof(result.text), "map<%s,%s>", name_of(zone, OZ_KIND_KEY(kind)), element);
	else
		snprintf(result.text, sizeof(result.text), "%s", name_of(zone, kind));
	return result;
}
