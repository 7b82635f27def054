/* SPDX-License-Identifier: MIT */
/* A type's layout: checked, compared, and stored as an object of the zone. */
#ifndef OZ_TYPE_PRIVATE_H
#define OZ_TYPE_PRIVATE_H

#include <objzone/value.h>

#include "type/registry.h"

/**
 * struct oz_layout - this process's own copy of a type, in one allocation. It never changes.
 * @info: the public part
 * @parent: NULL for none
 * @id: in the zone, once it is there
 * @depth: the number of ancestors
 * @inherited: the number of their fields
 * @end: of the last field, its own or inherited
 * @align: the strictest of its fields' alignments
 * @nesting: how many types deep its fields go
 * @has_containers: it has text, a list or a map, also by inheritance or within another type
 * @by_name: its own fields, sorted for searching
 * @fields: what @info points to. The arrays of @by_name and the strings follow.
 */
struct oz_layout {
	struct oz_type_info info;
	const struct oz_layout *parent;
	oz_type id;
	uint32_t depth;
	uint32_t inherited;
	uint32_t end;
	uint32_t align;
	uint32_t nesting;
	bool has_containers;
	const struct oz_field **by_name;
	struct oz_field fields[];
};

/* A size of 0 is that of a string or a struct, or with no name, of no kind. */
struct oz_kind_info {
	const char *name;
	uint32_t size;
	uint32_t align;
	enum oz_form form;
};

struct oz_kind_text {
	char text[OZ_NAME_MAX + 16];
};

#define OZ_SCALAR_NAMES \
	"i8, u8, i16, u16, i32, u32, i64, u64, float, double, bool, vec3, string, handle, ref or function"

/* A field of a kind from OZ_TEXT on has this many bytes after its name in a record. */
#define OZ_KIND_SUFFIX_SIZE 13

/* kind.c */
extern OZ_OS_HIDDEN const struct oz_kind_info oz_kinds[];

const char *oz_kind_fault(const struct oz_zone *zone, uint32_t kind);
struct oz_kind_text oz_kind_text(const struct oz_zone *zone, uint32_t kind);

/* kind_parse.c */
bool oz_take(const char **text, const char *token);
bool oz_is_at_end(const char *text);
uint32_t oz_take_scalar(const char **text);
int oz_scalar_parse(const char *text, struct oz_field *field);

/* layout.c */
struct oz_layout *oz_layout_create(const struct oz_zone *zone, const char *name, uint64_t size,
				   const struct oz_layout *parent, const struct oz_field *fields, size_t count);
const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name);
int oz_layout_compare(const struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours);

/* type.c */
const struct oz_layout *oz_layout_fetch(struct oz_zone *zone, oz_type type);
const struct oz_layout *oz_layout_named(struct oz_zone *zone, const char *name);

/* type_record.c */
extern const struct oz_registry_kind oz_type_kind;

size_t oz_record_size(const void *layout);
void oz_record_write(const struct oz_layout *layout, const uint32_t *numbers, void *record);

/* All of an array's. */
static inline uint32_t oz_field_bytes(const struct oz_field *field)
{
	return field->size * (field->count ?: 1);
}

/* How many fields it has, inherited ones too. */
static inline uint32_t oz_layout_count(const struct oz_layout *layout)
{
	return layout->inherited + layout->info.field_count;
}

/* One of those, in order of offset. */
static inline const struct oz_field *oz_layout_nth(const struct oz_layout *layout, uint32_t index)
{
	oz_assert(index < oz_layout_count(layout));
	while (index < layout->inherited)
		layout = layout->parent;
	return &layout->fields[index - layout->inherited];
}

/* A type that this process has already read, or NULL. */
static inline const struct oz_layout *oz_layout_known(const struct oz_zone *zone, oz_type type)
{
	return oz_registry_known(oz_layer_peek(zone, OZ_LAYER_TYPE), type);
}

/* Any type, or an error. */
static inline const struct oz_layout *oz_layout_get(struct oz_zone *zone, oz_type type)
{
	return oz_layout_known(zone, type) ?: oz_registry_get(zone, &oz_type_kind, type);
}

/* Whether @layout, which may be NULL, is or descends from @base. */
static inline bool oz_layout_extends(const struct oz_layout *layout, oz_type base)
{
	while (layout && layout->id != base)
		layout = layout->parent;
	return layout;
}

/* The layout of the struct that @kind is or has as its element, or NULL if there is none. */
static inline const struct oz_layout *oz_kind_layout(struct oz_zone *zone, uint32_t kind)
{
	return oz_layout_known(zone, OZ_KIND_TYPE(kind)) ?: oz_layout_fetch(zone, OZ_KIND_TYPE(kind));
}

/* NULL for plain bytes, and for an object that a raw ioctl gave a type that does not suit it. */
static inline const struct oz_layout *oz_layout_of_object(struct oz_zone *zone, uint16_t type, uint32_t size)
{
	const struct oz_layout *layout = oz_kind_layout(zone, OZ_STRUCT_OF(type));

	return layout && layout->info.size <= size ? layout : NULL;
}

/* The same for a block from a walk. Most have no type or the library's, and need no search. */
static inline const struct oz_layout *oz_layout_of_user_object(struct oz_zone *zone,
							       const struct objzone_block *block)
{
	if (!block->type || block->type > OZ_TYPE_MAX)
		return NULL;
	return oz_layout_of_object(zone, block->type, block->size);
}

static inline bool oz_kind_is_container(uint32_t kind)
{
	return OZ_KIND_BASE(kind) >= OZ_TEXT && OZ_KIND_BASE(kind) <= OZ_MAP;
}

/* This process has read any type that @kind names. */
static inline bool oz_kind_has_containers(const struct oz_zone *zone, uint32_t kind)
{
	const struct oz_layout *type;

	if (OZ_KIND_BASE(kind) != OZ_STRUCT)
		return oz_kind_is_container(kind);
	type = oz_layout_known(zone, OZ_KIND_TYPE(kind));
	return type && type->has_containers;
}

/* This process has read any type that @kind names. */
static inline uint32_t oz_kind_align(const struct oz_zone *zone, uint32_t kind)
{
	if (OZ_KIND_BASE(kind) == OZ_STRUCT)
		return oz_layout_known(zone, OZ_KIND_TYPE(kind))->align;
	return oz_kinds[OZ_KIND_BASE(kind)].align;
}

static inline bool oz_kind_is_key(uint32_t kind)
{
	return (kind >= OZ_I8 && kind <= OZ_U64) || kind == OZ_TEXT;
}

#endif /* OZ_TYPE_PRIVATE_H */
