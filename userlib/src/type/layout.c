// SPDX-License-Identifier: MIT
/* Checking and completing the description of a type. */
#include "type/text/text.h"

#define MAX_SIZE (OBJZONE_ZONE_MAX - sizeof(struct objzone_header))

/**
 * struct builder - a layout that is being made
 * @zone: which has the types that it holds
 * @scope: finds those by name
 * @spec: as it was given
 * @layout: the result
 * @spellings: for each of the spec's fields
 * @padding: a struct oz_gap for each range that is declared so
 * @next_bit: where the field before ends
 * @is_automatic: every field so far has had OZ_AUTO
 */
struct builder {
	struct oz_zone *zone;
	const struct oz_scope *scope;
	const struct oz_type_spec *spec;
	struct oz_layout *layout;
	struct oz_spelling *spellings;
	struct oz_array padding;
	uint64_t next_bit;
	bool is_automatic;
};

static int fail_memory(void)
{
	return oz_fail_errno(-ENOMEM, "describe a type");
}

static int order_by_place(const void *a, const void *b)
{
	const struct oz_field *left = a, *right = b;
	uint64_t first = oz_field_first_bit(left), second = oz_field_first_bit(right);

	return first != second ? oz_order_numbers(&first, &second) : strcmp(left->name, right->name);
}

static int order_by_name(const void *a, const void *b)
{
	const struct oz_field *const *left = a, *const *right = b;

	return strcmp((*left)->name, (*right)->name);
}

static struct oz_field *own_field(const struct oz_layout *layout, const char *name)
{
	const struct oz_field wanted = { .name = name }, *key = &wanted, **found;

	found = bsearch(&key, layout->by_name, layout->info.field_count, sizeof(void *), order_by_name);
	return found ? (struct oz_field *)*found : NULL;
}

const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name)
{
	const struct oz_field *field = NULL;

	for (; layout && !field; layout = layout->parent)
		field = own_field(layout, name);
	return field;
}

static int read_number(const struct builder *builder, const struct oz_field *given, struct oz_cursor *value)
{
	static const struct oz_detail wide_bool = { .is_bool = true };
	const char *fault = oz_kind_fault(builder->zone, given->kind);

	if (!oz_kind_name(given->kind))
		return oz_fail(-EINVAL, "it has an unknown kind");
	if (fault)
		return oz_fail(-EINVAL, "it cannot be %s: %s", oz_kind_text(builder->zone, given->kind).text, fault);
	*value = oz_description_of_kind(builder->zone, given->kind);
	value->count = given->count;
	if (given->kind == OZ_BOOL && given->size == sizeof(int32_t)) {
		value->kind = OZ_I32;
		value->detail = &wide_bool;
	} else if (value->size && given->size && given->size != value->size) {
		return oz_fail(-EINVAL,
			       "it has %u bytes, and kind %s has %u: use fixed-width members, OZ_ARRAY() for arrays, and OZ_FIELD_AS() for arrays of arrays",
			       given->size, oz_kind_text(builder->zone, given->kind).text, value->size);
	}
	value->size = MAX(value->size, given->size);
	return value->size ? 0 : oz_fail(-EINVAL, "a string needs a size");
}

/* OZ_BITS() has set the member's bits in an object that is otherwise zeros. */
static int read_mask(struct builder *builder, const unsigned char *mask, struct oz_spelling *spelling)
{
	struct oz_detail *detail = oz_chain_alloc(&builder->layout->memory, sizeof(*detail));
	uint64_t first = 0, end = 0, count = 0;

	if (!detail)
		return fail_memory();
	for (size_t i = 0; i < builder->spec->size; i++) {
		if (!mask[i])
			continue;
		if (!count)
			first = 8ULL * i + (uint32_t)__builtin_ctz(mask[i]);
		end = 8ULL * i + 32 - (uint32_t)__builtin_clz(mask[i]);
		count += (uint32_t)__builtin_popcount(mask[i]);
	}
	if (!count || count != end - first || first > INT32_MAX)
		return oz_fail(-EINVAL, "its bits cannot be found: give the type's size, and put OZ_BITS() at file scope");
	if (!oz_can_be_bits(&spelling->value) || count > 8ULL * spelling->value.size)
		return oz_fail(-EINVAL, "it has %u bits, and needs a kind that is an integer, a bool or an enum of as many",
			       (uint32_t)count);
	*detail = *oz_detail_of(&spelling->value);
	detail->bit_width = (uint8_t)count;
	spelling->value.detail = detail;
	spelling->has_first_bit = true;
	spelling->first_bit = (uint32_t)first;
	return 0;
}

static int read_text(struct builder *builder, const struct oz_field *given, struct oz_spelling *spelling)
{
	struct oz_cursor *value = &spelling->value;
	int ret = oz_spelling_parse(builder->zone, builder->scope, &builder->layout->memory, given->text,
				    given->kind != 0, spelling);

	if (!ret && given->mask)
		ret = read_mask(builder, given->mask, spelling);
	if (ret)
		return ret;
	if (given->kind && (given->kind != value->kind || given->count != value->count ||
			    (given->kind == OZ_STRING && given->size != value->size)))
		return oz_fail(-EINVAL, "its text, '%.200s', is of another kind or length than it", given->text);
	if (given->kind || !given->size || oz_detail_of(value)->bit_width)
		return 0;

	/* Bytes that are only kept or cleared may leave their length to the member. */
	if (value->kind == OZ_U8 && !value->count && given->size > 1 &&
	    (spelling->is_padding || oz_detail_of(value)->role == OZ_ROLE_OPAQUE))
		value->count = given->size;
	if (given->size != value->size * MAX(value->count, 1))
		return oz_fail(-EINVAL, "it has %u bytes, and '%.200s' has %u: use fixed-width members, and give an array's lengths",
			       given->size, given->text, value->size * MAX(value->count, 1));
	return 0;
}

static int read_kind(struct builder *builder, const struct oz_field *given, struct oz_spelling *spelling)
{
	const struct oz_cursor *value = &spelling->value;
	int ret;

	if (given->reserved[0] || given->reserved[1])
		return oz_fail(-EINVAL, "it has reserved bits");
	ret = given->text ? read_text(builder, given, spelling) : read_number(builder, given, &spelling->value);
	if (ret)
		return ret;
	if (value->kind > OZ_FUNCTION && strlen(given->name) > OZ_NAME_MAX - OZ_KIND_SUFFIX_SIZE)
		return oz_fail(-ENAMETOOLONG, "the name of a container or a struct can have at most %d bytes",
			       OZ_NAME_MAX - OZ_KIND_SUFFIX_SIZE);
	if (spelling->tag &&
	    (oz_kind_has_containers(builder->zone, value->kind) || oz_traits_of(value) & OZ_SCAN_LOCKS))
		return oz_fail(-EINVAL, "a member of a union cannot have a container or a lock in it: use a handle");
	return 0;
}

static uint32_t align_of(const struct oz_cursor *value)
{
	uint32_t asked = OZ_KIND_BASE(value->kind) == OZ_STRUCT ? 1U << oz_align_shift_of(value->zone, OZ_KIND_TYPE(value->kind)) : 1;

	return oz_role_of(value) == OZ_ROLE_PROXY ? OBJZONE_GRANULE : MAX(oz_kind_align(value->zone, value->kind), asked);
}

static uint64_t bits_of(const struct oz_cursor *value)
{
	uint32_t width = oz_detail_of(value)->bit_width;

	return width ? width : 8ULL * value->size * MAX(value->count, 1);
}

static int declare_padding(struct builder *builder, uint64_t start, uint64_t end)
{
	struct oz_gap gap = { .start = start, .end = end };

	return oz_array_append(&builder->padding, &gap) ? fail_memory() : 0;
}

/* Members of a union that are listed together and have OZ_AUTO all begin at one place. */
static bool shares_place(const struct builder *builder, size_t index)
{
	const struct oz_spelling *spelling = &builder->spellings[index];
	const struct oz_field *given = &builder->spec->fields[index];

	return index && index < builder->spec->count && given[0].offset == OZ_AUTO &&
	       given[-1].offset == OZ_AUTO && spelling[0].tag && spelling[-1].tag &&
	       !strcmp(spelling[0].tag, spelling[-1].tag);
}

/* Where a compiler for Linux would put the field at @index. */
static uint64_t next_place(const struct builder *builder, size_t index)
{
	const struct oz_spelling *spelling = &builder->spellings[index];
	uint32_t unit = 8 * align_of(&spelling->value);

	if (oz_detail_of(&spelling->value)->bit_width && !spelling->tag &&
	    builder->next_bit % unit + bits_of(&spelling->value) <= unit)
		return builder->next_bit;
	while (shares_place(builder, ++index))
		unit = MAX(unit, 8 * align_of(&builder->spellings[index].value));
	return oz_round_up(builder->next_bit, unit);
}

/* Record what a field means for its type. */
static int take_in(struct builder *builder, const struct oz_field *field, const struct oz_cursor *value)
{
	const struct oz_layout *inner = oz_layout_known(builder->zone, OZ_KIND_TYPE(field->kind));
	bool has_containers = oz_kind_has_containers(builder->zone, field->kind);
	struct oz_layout *layout = builder->layout;

	layout->nesting = MAX(layout->nesting, inner ? inner->nesting + 1 : 0);
	layout->has_containers |= has_containers;
	/* The least description alone decides this, or two programs could lay a type out differently. */
	layout->align = MAX(layout->align, oz_kind_align(builder->zone, value->kind));
	layout->end = MAX(layout->end, field->offset + oz_field_bytes(field));
	if (layout->nesting > OZ_TYPE_MAX_NESTING)
		return oz_fail(-E2BIG, "it has types within types more than %d deep", OZ_TYPE_MAX_NESTING);
	if (has_containers && field->offset % sizeof(oz_ref))
		return oz_fail(-EINVAL, "it is at offset %u, and containers have to be aligned to 8 bytes",
			       field->offset);
	if (!inner || !inner->align_shift)
		return 0;

	layout->align_shift = MAX(layout->align_shift, inner->align_shift);
	if (OZ_KIND_BASE(field->kind) != OZ_STRUCT)
		return oz_fail(-EINVAL, "its elements need an alignment of %u bytes, and a container's have 16: keep handles, or an array of objects",
			       1U << inner->align_shift);
	if (field->offset % (1U << inner->align_shift))
		return oz_fail(-EINVAL, "it is at offset %u, and needs an alignment of %u bytes", field->offset, 1U << inner->align_shift);
	return 0;
}

/* The field begins at @bit. A bit-field's size is that of the bytes which it touches. */
static int add_field(struct builder *builder, const char *name, const struct oz_spelling *spelling,
		     uint64_t bit)
{
	struct oz_layout *layout = builder->layout;
	struct oz_field *field = &layout->fields[layout->info.field_count++];
	const struct oz_cursor *value = &spelling->value;
	uint32_t width = oz_detail_of(value)->bit_width;

	*field = (struct oz_field){ .name = oz_chain_text(&layout->memory, name, strlen(name)),
				    .kind = value->kind, .offset = (uint32_t)(bit / 8), .size = value->size,
				    .count = value->count, .detail = value->detail };
	if (!field->name)
		return fail_memory();
	layout->has_overlaps |= width || spelling->tag;
	if (width) {
		/* It is this field's own, from take_bits() or read_mask(). */
		((struct oz_detail *)value->detail)->bit_shift = bit % 8;
		field->size = ((uint32_t)(bit % 8) + width + 7) / 8;
		if (field->size > sizeof(uint64_t))
			return oz_fail(-EINVAL, "a bit-field has to lie within 8 bytes");
	}
	return take_in(builder, field, value);
}

/* @start is where the field before begins, and becomes where this one does. */
static int place_field(struct builder *builder, size_t index, uint64_t *start)
{
	const struct oz_spelling *spelling = &builder->spellings[index];
	const struct oz_field *given = &builder->spec->fields[index];
	uint64_t end, after = builder->next_bit;
	bool is_shared = shares_place(builder, index);
	int ret = 0;

	if (given->offset != OZ_AUTO)
		*start = 8ULL * given->offset + spelling->first_bit;
	else if (spelling->has_first_bit)
		return oz_fail(-EINVAL, "a bit-field that says where it begins needs an offset too");
	else if (!is_shared)
		*start = next_place(builder, index);
	end = *start + bits_of(&spelling->value);
	if (end > 8ULL * MAX_SIZE)
		return oz_fail(-EFBIG, "it ends beyond the largest zone");
	builder->next_bit = is_shared ? MAX(after, end) : end;
	builder->is_automatic &= given->offset == OZ_AUTO;

	if (given->offset == OZ_AUTO || spelling->is_padding)
		ret = declare_padding(builder, given->offset == OZ_AUTO ? MIN(after, *start) : *start, end);
	if (ret || spelling->is_padding)
		return ret;
	return add_field(builder, given->name, spelling, *start);
}

static int index_fields(struct oz_layout *layout)
{
	uint32_t count = layout->info.field_count;

	qsort(layout->fields, count, sizeof(*layout->fields), order_by_place);
	for (uint32_t i = 0; i < count; i++)
		layout->by_name[i] = &layout->fields[i];
	qsort(layout->by_name, count, sizeof(void *), order_by_name);
	for (uint32_t i = 0; i < count; i++) {
		const char *name = layout->by_name[i]->name;

		if ((i && !strcmp(name, layout->by_name[i - 1]->name)) || oz_layout_field(layout->parent, name))
			return oz_fail(-EINVAL, "type '%s' has two fields named '%s'", layout->info.name, name);
	}
	return 0;
}

static int link_case(struct builder *builder, struct oz_field *field, const struct oz_spelling *spelling)
{
	struct oz_layout *layout = builder->layout;
	struct oz_case *choices = oz_chain_alloc(&layout->memory, 2 * sizeof(*choices));
	struct oz_field *tag = own_field(layout, spelling->tag);
	struct oz_cursor its;

	if (!choices)
		return fail_memory();
	if (!tag)
		return oz_fail(-EINVAL, "its tag, '%s', is not one of the fields that this type adds", spelling->tag);
	its = oz_description_of(builder->zone, tag);
	if (tag == field || field->choice || oz_field_is_case(tag))
		return oz_fail(-EINVAL, "a tag cannot itself be a member of a union: make the inner union a type");
	if (!oz_can_be_bits(&its) || oz_detail_of(&its)->role > OZ_ROLE_ENUM)
		return oz_fail(-EINVAL, "its tag, '%s', has to be an integer, a bool or an enum", tag->name);

	choices[0] = (struct oz_case){ .tag = tag, .layout = layout };
	choices[1] = (struct oz_case){ .layout = layout };
	field->choice = &choices[0];
	tag->choice = &choices[1];
	layout->has_unions = true;
	return oz_case_parse(&layout->memory, spelling->tag_values, &its, &choices[0]);
}

static int fail_field(const struct builder *builder, size_t index, int error)
{
	return oz_fail(error, "field '%s' of type '%s': %s", builder->spec->fields[index].name,
		       builder->spec->name, oz_last_error());
}

static int make_fields(struct builder *builder)
{
	const struct oz_type_spec *spec = builder->spec;
	uint32_t cases = 0;
	uint64_t start = 0;
	int ret;

	for (size_t i = 0; i < spec->count; i++) {
		ret = read_kind(builder, &spec->fields[i], &builder->spellings[i]);
		if (ret)
			return fail_field(builder, i, ret);
		if (builder->spellings[i].tag && ++cases > OZ_TYPE_MAX_CASES)
			return oz_fail(-E2BIG, "type '%s' has more than %d members of unions", spec->name,
				       OZ_TYPE_MAX_CASES);
	}
	for (size_t i = 0; i < spec->count; i++) {
		ret = place_field(builder, i, &start);
		if (ret)
			return fail_field(builder, i, ret);
	}
	ret = index_fields(builder->layout);
	for (size_t i = 0; !ret && i < spec->count; i++) {
		if (!builder->spellings[i].tag)
			continue;
		ret = link_case(builder, own_field(builder->layout, spec->fields[i].name), &builder->spellings[i]);
		if (ret)
			return fail_field(builder, i, ret);
	}
	return ret;
}

static int set_size(struct builder *builder)
{
	struct oz_layout *layout = builder->layout;
	uint64_t after = MAX(layout->end, layout->parent ? layout->parent->info.size : 0);
	uint64_t natural, size = builder->spec->size;
	uint32_t align = MAX(layout->align, 1U << layout->align_shift);

	/* A list that has OZ_AUTO may end with padding, or have a proxy, which is aligned further. */
	if (builder->is_automatic)
		after = MAX(after, (builder->next_bit + 7) / 8);
	for (size_t i = 0; i < builder->spec->count; i++)
		align = MAX(align, align_of(&builder->spellings[i].value));
	natural = oz_round_up(after, align);
	if (!size)
		size = natural;
	if (size < after)
		return oz_fail(-EINVAL, "type '%s' has %llu bytes, but its parent and fields need %llu",
			       layout->info.name, (unsigned long long)size, (unsigned long long)after);
	if (size > MAX_SIZE)
		return oz_fail(-EFBIG, "type '%s' is larger than the largest zone", layout->info.name);
	if (size % sizeof(oz_ref) && layout->has_containers)
		return oz_fail(-EINVAL, "type '%s' has containers, so its size has to be a multiple of 8",
			       layout->info.name);
	if (size % (1U << layout->align_shift))
		return oz_fail(-EINVAL, "type '%s' has %llu bytes, which is no multiple of its alignment, %u", layout->info.name,
			       (unsigned long long)size, 1U << layout->align_shift);
	layout->info.size = (uint32_t)size;
	return builder->is_automatic && size == natural ? declare_padding(builder, builder->next_bit, 8 * size) : 0;
}

/* Whatever spelling a kind was given in, its field has the canonical one. */
static int write_texts(struct oz_zone *zone, struct oz_layout *layout)
{
	for (struct oz_field *field = layout->fields; field < layout->fields + layout->info.field_count; field++) {
		OZ_SCOPED_BUFFER(text);

		if (!field->detail && !oz_field_is_case(field))
			continue;
		oz_field_print(&text, zone, field, OZ_TEXT_FULL);
		field->text = oz_chain_text(&layout->memory, oz_buffer_text(&text), text.bytes.count);
		if (!field->text || text.has_failed)
			return fail_memory();
	}
	return 0;
}

static int check_spec(const struct oz_type_spec *spec, const struct oz_layout *parent)
{
	char copy[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(copy, spec->name, "a type");

	if (ret)
		return ret;
	if (spec->count > OZ_TYPE_MAX_FIELDS)
		return oz_fail(-E2BIG, "type '%s' has more than %d fields", spec->name, OZ_TYPE_MAX_FIELDS);
	if (!powerof2(spec->alignment) || spec->alignment > OZ_ALIGN_MAX)
		return oz_fail(-EINVAL, "type '%s' asks for an alignment of %u bytes: that has to be a power of two up to %u",
			       spec->name, spec->alignment, OZ_ALIGN_MAX);
	if (parent && parent->depth == OZ_TYPE_MAX_DEPTH)
		return oz_fail(-E2BIG, "type '%s' has more than %d ancestors", spec->name, OZ_TYPE_MAX_DEPTH);
	if (parent && parent->purpose)
		return oz_fail(-EINVAL, "type '%s' cannot extend '%s', which is implicit", spec->name,
			       parent->info.name);
	for (size_t i = 0; !ret && i < spec->count; i++)
		ret = oz_name_copy(copy, spec->fields[i].name, "a field");
	return ret;
}

static struct oz_layout *allocate(const struct oz_type_spec *spec, const struct oz_layout *parent)
{
	struct oz_layout *layout = calloc(1, sizeof(*layout) + spec->count * sizeof(*spec->fields));

	if (!layout)
		return NULL;
	layout->info.name = oz_chain_text(&layout->memory, spec->name, strlen(spec->name));
	layout->info.fields = layout->fields;
	layout->info.flags = spec->flags & OZ_HAS_DEFAULTS;
	layout->by_name = oz_chain_alloc(&layout->memory, spec->count * sizeof(void *));
	layout->align = 1;
	layout->align_shift = oz_align_shift_for(spec->alignment);
	if (parent) {
		layout->info.parent = parent->id;
		layout->parent = parent;
		layout->depth = parent->depth + 1;
		layout->inherited = oz_layout_count(parent);
		layout->end = parent->end;
		layout->align = parent->align;
		layout->align_shift = MAX(layout->align_shift, parent->align_shift);
		layout->nesting = parent->nesting;
		layout->has_containers = parent->has_containers;
		layout->has_unions = parent->has_unions;
	}
	if (layout->info.name && layout->by_name)
		return layout;
	oz_layout_destroy(layout);
	return NULL;
}

/* Returns a layout for the caller to destroy. This process has read any types that @spec has by number. */
struct oz_layout *oz_layout_create(struct oz_zone *zone, const struct oz_scope *scope,
				   const struct oz_type_spec *spec, enum oz_purpose purpose)
{
	const struct oz_layout *parent = oz_layout_known(zone, spec->parent);
	struct builder builder = { .zone = zone, .scope = scope, .spec = spec, .is_automatic = true };
	int ret = check_spec(spec, parent);

	if (ret)
		return ERR_PTR(ret);
	builder.layout = allocate(spec, parent);
	builder.spellings = calloc(spec->count + 1, sizeof(*builder.spellings));
	builder.next_bit = parent ? 8ULL * parent->info.size : 0;
	ret = builder.layout && builder.spellings ? make_fields(&builder) : fail_memory();
	if (!ret)
		ret = set_size(&builder);
	if (!ret)
		ret = oz_gaps_find(builder.layout, &builder.padding, spec->flags & OZ_WHOLE);
	if (!ret)
		ret = write_texts(zone, builder.layout);
	free(builder.spellings);
	free(builder.padding.items);
	if (ret) {
		oz_layout_destroy(builder.layout);
		return ERR_PTR(ret);
	}
	builder.layout->purpose = purpose;
	builder.layout->info.flags |= purpose ? OZ_IMPLICIT : 0;
	return builder.layout;
}

void oz_layout_destroy(void *item)
{
	struct oz_layout *layout = item;

	if (layout)
		oz_chain_free(&layout->memory);
	free(layout);
}
