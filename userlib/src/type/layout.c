// SPDX-License-Identifier: MIT
/* Checking and completing the description of a type, and telling two apart. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "type/private.h"

#define MAX_SIZE (OBJZONE_ZONE_MAX - sizeof(struct objzone_header))

static const struct kind {
	const char *name;
	uint32_t size;
	uint32_t align;
} kinds[] = {
	[OZ_I8]		= { "i8", 1, 1 },	[OZ_U8]		= { "u8", 1, 1 },
	[OZ_I16]	= { "i16", 2, 2 },	[OZ_U16]	= { "u16", 2, 2 },
	[OZ_I32]	= { "i32", 4, 4 },	[OZ_U32]	= { "u32", 4, 4 },
	[OZ_I64]	= { "i64", 8, 8 },	[OZ_U64]	= { "u64", 8, 8 },
	[OZ_FLOAT]	= { "float", 4, 4 },	[OZ_DOUBLE]	= { "double", 8, 8 },
	[OZ_BOOL]	= { "bool", 1, 1 },	[OZ_VEC3]	= { "vec3", 12, 4 },
	[OZ_STRING]	= { "string", 0, 1 },
	[OZ_HANDLE]	= { "handle", 4, 4 },	[OZ_REF]	= { "ref", 8, 8 },
	[OZ_FUNCTION]	= { "function", 4, 4 },
};

const char *oz_kind_name(uint32_t kind)
{
	return kind < ARRAY_SIZE(kinds) ? kinds[kind].name : NULL;
}

/* 0 for a string, and for the kind 0. */
uint32_t oz_kind_size(uint32_t kind)
{
	return kinds[kind].size;
}

static uint64_t field_end(const struct oz_field *field)
{
	return field->offset + (uint64_t)field->size * MAX(field->count, 1);
}

static int order_by_offset(const void *a, const void *b)
{
	const struct oz_field *left = a, *right = b;

	return (left->offset > right->offset) - (left->offset < right->offset);
}

static int order_by_name(const void *a, const void *b)
{
	const struct oz_field *const *left = a, *const *right = b;

	return strcmp((*left)->name, (*right)->name);
}

static const struct oz_field *own_field(const struct oz_layout *layout, const char *name)
{
	const struct oz_field wanted = { .name = name }, *key = &wanted, **found;

	found = bsearch(&key, layout->by_name, layout->info.field_count, sizeof(void *),
			order_by_name);
	return found ? *found : NULL;
}

const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name)
{
	const struct oz_field *field = NULL;

	for (; layout && !field; layout = layout->parent)
		field = own_field(layout, name);
	return field;
}

/* Fill in @field's size and offset. The field before it ends at @after. */
static int complete_field(struct oz_layout *layout, struct oz_field *field, uint64_t after)
{
	const char *type = layout->info.name;
	const struct kind *kind;

	if (!oz_kind_name(field->kind) || field->reserved[0] || field->reserved[1])
		return oz_fail(-EINVAL, "field '%s' of type '%s' has an unknown kind, or reserved bits",
			       field->name, type);

	kind = &kinds[field->kind];
	if (!field->size)
		field->size = kind->size;
	if (!field->size)
		return oz_fail(-EINVAL, "string field '%s' of type '%s' needs a size", field->name, type);
	if (kind->size && field->size != kind->size)
		return oz_fail(-EINVAL,
			       "field '%s' of type '%s' has %u bytes, and kind %s has %u: use fixed-width members, and OZ_ARRAY() for arrays",
			       field->name, type, field->size, kind->name, kind->size);

	if (field->offset == OZ_AUTO)
		field->offset = (uint32_t)roundup(after, kind->align);
	if (field_end(field) > MAX_SIZE)
		return oz_fail(-EFBIG, "field '%s' of type '%s' ends beyond the largest zone",
			       field->name, type);
	layout->align = MAX(layout->align, kind->align);
	return 0;
}

static int check_fields(struct oz_layout *layout)
{
	const char *type = layout->info.name;
	uint32_t count = layout->info.field_count;

	qsort(layout->fields, count, sizeof(*layout->fields), order_by_offset);
	for (uint32_t i = 0; i < count; i++) {
		const struct oz_field *field = &layout->fields[i];

		if (field->offset < layout->end)
			return oz_fail(-EINVAL, "field '%s' of type '%s', at offset %u, overlaps %s '%s'",
				       field->name, type, field->offset, i ? "field" : "its parent",
				       i ? field[-1].name : layout->parent->info.name);
		layout->end = (uint32_t)field_end(field);
		layout->by_name[i] = field;
	}

	qsort(layout->by_name, count, sizeof(void *), order_by_name);
	for (uint32_t i = 0; i < count; i++) {
		const char *name = layout->by_name[i]->name;

		if ((i && !strcmp(name, layout->by_name[i - 1]->name)) ||
		    oz_layout_field(layout->parent, name))
			return oz_fail(-EINVAL, "type '%s' has two fields named '%s'", type, name);
	}
	return 0;
}

static int complete(struct oz_layout *layout, uint64_t size)
{
	uint32_t inherited = layout->parent ? layout->parent->info.size : 0;
	uint64_t after = inherited;
	int ret;

	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		ret = complete_field(layout, &layout->fields[i], after);
		if (ret)
			return ret;
		after = field_end(&layout->fields[i]);
	}
	ret = check_fields(layout);
	if (ret)
		return ret;

	after = MAX(layout->end, inherited);
	if (!size)
		size = roundup(after, layout->align);
	if (size < after)
		return oz_fail(-EINVAL, "type '%s' has %llu bytes, but its parent and fields need %llu",
			       layout->info.name, (unsigned long long)size, (unsigned long long)after);
	if (size > MAX_SIZE)
		return oz_fail(-EFBIG, "type '%s' is larger than the largest zone", layout->info.name);
	layout->info.size = (uint32_t)size;
	return 0;
}

/* Check all the names. Returns the bytes that they take. */
static int measure_names(const char *name, const struct oz_field *fields, size_t count)
{
	char copy[OBJZONE_NAME_SIZE];
	int ret = oz_name_copy(copy, name, "a type");
	size_t bytes;

	if (ret)
		return ret;
	if (count > OZ_TYPE_MAX_FIELDS)
		return oz_fail(-E2BIG, "type '%s' has more than %d fields", name, OZ_TYPE_MAX_FIELDS);
	for (bytes = strlen(name) + 1; count--; bytes += strlen(copy) + 1) {
		ret = oz_name_copy(copy, fields[count].name, "a field");
		if (ret)
			return ret;
	}
	return (int)bytes;
}

/* Returns a layout for the caller to free. */
struct oz_layout *oz_layout_create(const char *name, uint64_t size, const struct oz_layout *parent,
				   const struct oz_field *fields, size_t count)
{
	int ret, name_bytes = measure_names(name, fields, count);
	struct oz_layout *layout;
	char *strings;

	if (name_bytes < 0)
		return ERR_PTR(name_bytes);
	if (parent && parent->depth == OZ_TYPE_MAX_DEPTH)
		return ERR_PTR(oz_fail(-E2BIG, "type '%s' has more than %d ancestors", name, OZ_TYPE_MAX_DEPTH));
	layout = malloc(sizeof(*layout) + count * (sizeof(*fields) + sizeof(void *)) + (size_t)name_bytes);
	if (!layout)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "describe a type"));

	strings = (char *)(layout->fields + count) + count * sizeof(void *);
	*layout = (struct oz_layout){
		.info = { strings, 0, parent ? parent->id : 0, (uint32_t)count, layout->fields },
		.parent = parent,
		.depth = parent ? parent->depth + 1 : 0,
		.end = parent ? parent->end : 0,
		.align = parent ? parent->align : 1,
		.by_name = (void *)(layout->fields + count),
	};
	strings = stpcpy(strings, name) + 1;
	for (size_t i = 0; i < count; i++) {
		layout->fields[i] = fields[i];
		layout->fields[i].name = strings;
		strings = stpcpy(strings, fields[i].name) + 1;
	}

	ret = complete(layout, size);
	if (!ret)
		return layout;
	free(layout);
	return ERR_PTR(ret);
}

#define differ(ours, format, ...) \
	oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's: " format, (ours)->info.name, __VA_ARGS__)

#define ALIGN_ADVICE "; 8-byte fields need oz_i64, oz_u64 or oz_double to align alike in both widths"

static int compare_field(const struct oz_layout *theirs, const struct oz_layout *ours,
			 const struct oz_field *here)
{
	const struct oz_field *there = own_field(theirs, here->name);

	if (!there)
		return differ(ours, "field '%s' is at offset %u here, and missing there", here->name,
			      here->offset);
	if (here->offset != there->offset)
		return differ(ours, "field '%s' is at offset %u here, and at offset %u there%s",
			      here->name, here->offset, there->offset,
			      (here->offset | there->offset) % kinds[here->kind].align &&
			      kinds[here->kind].align == 8 ? ALIGN_ADVICE : "");
	if (here->kind != there->kind)
		return differ(ours, "field '%s' at offset %u is %s here, and %s there", here->name,
			      here->offset, kinds[here->kind].name, kinds[there->kind].name);
	if (here->size != there->size)
		return differ(ours, "field '%s' at offset %u has %u bytes here, and %u there",
			      here->name, here->offset, here->size, there->size);
	if (here->count != there->count)
		return differ(ours, "field '%s' at offset %u is an array of %u here, and of %u there",
			      here->name, here->offset, here->count, there->count);
	return 0;
}

/* Fails with the first difference between two layouts of one name. */
int oz_layout_compare(const struct oz_layout *theirs, const struct oz_layout *ours)
{
	if (ours->parent != theirs->parent)
		return differ(ours, "it extends '%s' here, and '%s' there",
			      ours->parent ? ours->parent->info.name : "",
			      theirs->parent ? theirs->parent->info.name : "");

	for (uint32_t i = 0; i < ours->info.field_count; i++) {
		int ret = compare_field(theirs, ours, &ours->fields[i]);

		if (ret)
			return ret;
	}
	for (uint32_t i = 0; i < theirs->info.field_count; i++) {
		const struct oz_field *there = &theirs->fields[i];

		if (!own_field(ours, there->name))
			return differ(ours, "field '%s' is missing here, and at offset %u there",
				      there->name, there->offset);
	}
	if (ours->info.size != theirs->info.size)
		return differ(ours, "it has %u bytes here, and %u there%s", ours->info.size,
			      theirs->info.size, ours->align == 8 ? ALIGN_ADVICE : "");
	return 0;
}
