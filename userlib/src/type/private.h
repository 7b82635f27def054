/* SPDX-License-Identifier: MIT */
/* A type's layout: checked, compared, and stored as an object of the zone. */
#ifndef OZ_TYPE_PRIVATE_H
#define OZ_TYPE_PRIVATE_H

#include <sys/param.h>

#include "type/detail.h"
#include "type/registry.h"

/* What an implicit type is for. */
enum oz_purpose {
	OZ_FOR_PROGRAM,		/* it is not implicit */
	OZ_FOR_ELEMENT,		/* an element that is a string, an array, a list or a map */
	OZ_FOR_OPTIONAL,
	OZ_FOR_PAIR,
	OZ_FOR_ARRAYS,		/* objects from oz_type_alloc_array() */
	OZ_FOR_ENTRY,		/* says what the keys and values are of a map whose keys are structs */
};

/**
 * struct oz_gap - bits of a struct that no field has, or that the members of a union share
 * @start: in bits from the start of the struct
 * @end: likewise
 * @tag: the union's, or NULL
 * @is_padding: they hold nothing, and otherwise are opaque. In a union, that is only of the time
 *	when no member is selected: beside one that is, the rest is always padding.
 */
struct oz_gap {
	uint64_t start;
	uint64_t end;
	const struct oz_field *tag;
	bool is_padding;
};

struct oz_defaults;

/**
 * struct oz_layout - this process's own copy of a type
 * @info: the public part
 * @purpose: an enum oz_purpose. objzone-gdb.py reads up to here.
 * @id: in the zone, once it is there
 * @parent: NULL for none
 * @depth: the number of ancestors
 * @inherited: the number of their fields
 * @end: of the last field, its own or inherited
 * @align: the strictest of its fields' alignments
 * @align_shift: 0, or its objects lie at multiples of 1 << this, which is more than all do
 * @nesting: how many types deep its fields go
 * @has_containers: it has text, a list or a map, also by inheritance or within another type
 * @has_overlaps: some of its own fields are bit-fields or members of a union
 * @has_unions: it has a union that has a tag, also by inheritance
 * @is_undeclared: it dates from a release in which no gap could be declared to be padding
 * @traits: for oz_layout_traits()
 * @defaults: those that this process has given it, or NULL
 * @gaps: in order, from where its parent's end or its own fields begin
 * @gap_count: how many
 * @record: the bytes that it was read from, or NULL
 * @record_size: of those
 * @memory: all that it points to
 * @by_name: its own fields, sorted for searching
 * @fields: what @info points to
 *
 * Its least description never changes. An amendment replaces the details of its fields, and which
 * gaps are padding, each by a single store. What those led to before lasts until the zone closes.
 */
struct oz_layout {
	struct oz_type_info info;
	uint32_t purpose;
	oz_type id;
	const struct oz_layout *parent;
	uint32_t depth;
	uint32_t inherited;
	uint32_t end;
	uint32_t align;
	uint16_t align_shift;
	uint32_t nesting;
	bool has_containers;
	bool has_overlaps;
	bool has_unions;
	bool is_undeclared;
	_Atomic uint32_t traits;
	const struct oz_defaults *_Atomic defaults;
	struct oz_gap *gaps;
	uint32_t gap_count;
	const void *record;
	size_t record_size;
	struct oz_chain memory;
	const struct oz_field **by_name;
	struct oz_field fields[];
};

/**
 * struct oz_types - the state of the layer
 * @registry: the types
 * @generation: how many amendments have been applied to those
 * @traits: all that any of them has had, in its own bytes or its contents
 */
struct oz_types {
	struct oz_registry registry;
	_Atomic uint32_t generation;
	_Atomic uint32_t traits;
};

/**
 * struct oz_scope - what the names in a kind's text mean
 * @find_type: gives NULL, and no message, if there is no such type
 * @get_implicit: finds or adds an implicit type
 * @find_enum: NULL, or returns 1 and an enum's description, 0 if there is none, or an error
 */
struct oz_scope {
	const struct oz_layout *(*find_type)(struct oz_zone *zone, const char *name);
	const struct oz_layout *(*get_implicit)(struct oz_zone *zone, const struct oz_type_spec *spec,
						enum oz_purpose purpose);
	int (*find_enum)(struct oz_zone *zone, const char *name, struct oz_cursor *value);
};

/* The OZ_SCAN_ bits for what a value has in its own bytes. Shifted by this, for its contents. */
#define OZ_TRAITS	0xffU
#define OZ_IN_CONTENTS	8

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

bool oz_can_be_key(const struct oz_zone *zone, const struct oz_field *key);
struct oz_cursor oz_element_of(const struct oz_cursor *outer);
struct oz_cursor oz_key_of(const struct oz_cursor *map);
uint32_t oz_role_of(const struct oz_cursor *value);

/* amendment.c */
extern const struct oz_registry_kind oz_type_kind, oz_amendment_kind;

void oz_amendment_apply(struct oz_zone *zone, void *amendment);

/* compare.c */
int oz_layout_compare(struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours);

/* gaps.c */
int oz_gaps_find(struct oz_layout *layout, const struct oz_array *padding, bool is_whole);
void oz_layout_note_gaps(struct oz_layout *layout);

/* layout.c */
struct oz_layout *oz_layout_create(struct oz_zone *zone, const struct oz_scope *scope,
				   const struct oz_type_spec *spec, enum oz_purpose purpose);
void oz_layout_destroy(void *layout);
const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name);

/* text/word.c */
bool oz_take(const char **text, const char *token);
bool oz_is_at_end(const char *text);
uint32_t oz_take_scalar(const char **text);
int oz_scalar_parse(const char *text, struct oz_field *field);

/* traits.c */
uint32_t oz_layout_traits(struct oz_zone *zone, const struct oz_layout *layout);
uint32_t oz_traits_of(const struct oz_cursor *value);

/* type.c */
int oz_alloc_as(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_handle *object);
const struct oz_layout *oz_layout_fetch(struct oz_zone *zone, oz_type type);
const struct oz_layout *oz_layout_named(struct oz_zone *zone, const char *name);

/* type_record.c */
void oz_record_print_least(struct oz_buffer *out, const struct oz_layout *layout, const uint32_t *numbers);
int oz_record_print(struct oz_buffer *out, const struct oz_layout *layout, const uint32_t *numbers);
struct oz_layout *oz_record_read(struct oz_zone *zone, const void *bytes, size_t size);

/* All of an array's. */
static inline uint32_t oz_field_bytes(const struct oz_field *field)
{
	return field->size * (field->count ?: 1);
}

/* Where a field begins and ends, in bits. */
static inline uint64_t oz_field_first_bit(const struct oz_field *field)
{
	return 8ULL * field->offset + oz_detail_or_none(field->detail)->bit_shift;
}

static inline uint64_t oz_field_end_bit(const struct oz_field *field)
{
	uint32_t width = oz_detail_or_none(field->detail)->bit_width;

	return oz_field_first_bit(field) + (width ? width : 8ULL * oz_field_bytes(field));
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

/* The innermost of the types that @type is or extends which has @field. */
static inline const struct oz_layout *oz_declarer_of(const struct oz_layout *type, const struct oz_field *field)
{
	while (type->parent && field->offset < type->parent->end)
		type = type->parent;
	return type;
}

/* That of the objects whose headers have @type, which this process has read. */
static inline uint16_t oz_align_shift_of(const struct oz_zone *zone, uint32_t type)
{
	const struct oz_layout *layout = oz_layout_known(zone, type);

	if (layout)
		return layout->align_shift;
	return OZ_IS_TYPE_ALIGNED(type) ? (uint16_t)(type - OZ_TYPE_ALIGNED) : 0;
}

/* For an @alignment that is 0 or a power of two. */
static inline uint16_t oz_align_shift_for(size_t alignment)
{
	return alignment > OBJZONE_GRANULE ? (uint16_t)__builtin_ctzll(alignment) : 0;
}

static inline struct oz_cursor oz_description_of(struct oz_zone *zone, const struct oz_field *field)
{
	return (struct oz_cursor){ zone, NULL, field->kind, field->size, field->count, 0, field->detail };
}

/* Its size is 0 for a string, and for a type that this process has not read. */
static inline struct oz_cursor oz_description_of_kind(struct oz_zone *zone, uint32_t kind)
{
	struct oz_cursor value = { .zone = zone, .kind = kind, .size = oz_kinds[OZ_KIND_BASE(kind)].size };
	const struct oz_layout *type = NULL;

	if (OZ_KIND_BASE(kind) == OZ_STRUCT)
		type = oz_layout_known(zone, OZ_KIND_TYPE(kind));
	if (type)
		value.size = type->info.size;
	return value;
}

/* Whether any type that this process has read has some of these OZ_SCAN_ bits. */
static inline bool oz_types_have(const struct oz_zone *zone, uint32_t traits)
{
	const struct oz_types *types = oz_layer_peek(zone, OZ_LAYER_TYPE);

	return types && atomic_load_explicit(&types->traits, memory_order_relaxed) & traits;
}

/* The description of a field of @outer, which has that @type. An implicit one's details are @outer's. */
static inline struct oz_cursor oz_member_of(const struct oz_cursor *outer, const struct oz_layout *type,
					    uint32_t index)
{
	struct oz_cursor member = oz_description_of(outer->zone, oz_layout_nth(type, index));

	if (likely(!outer->detail))
		return member;
	if (outer->detail->role == OZ_ROLE_OPAQUE)
		member.detail = member.detail && member.detail->bit_width ? member.detail : outer->detail;
	else if (type->purpose == OZ_FOR_PAIR)
		member.detail = index ? outer->detail->element : outer->detail->key;
	else if (type->purpose == OZ_FOR_OPTIONAL && !index)
		member.detail = outer->detail->element;
	return member;
}

/* Of an array's outermost dimension. */
static inline uint32_t oz_array_length(const struct oz_cursor *array)
{
	return array->detail && array->detail->row ? array->count / array->detail->row : array->count;
}

static inline bool oz_can_be_bits(const struct oz_cursor *value)
{
	uint32_t role = oz_detail_of(value)->role;

	return !value->count && ((value->kind >= OZ_I8 && value->kind <= OZ_U64) || value->kind == OZ_BOOL) &&
	       (role <= OZ_ROLE_FLAGS || role == OZ_ROLE_OPAQUE);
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
	return (kind >= OZ_I8 && kind <= OZ_U64) || kind == OZ_TEXT || kind == OZ_STRUCT;
}

#endif /* OZ_TYPE_PRIVATE_H */
