// SPDX-License-Identifier: MIT
/* Checking and completing the description of a type, and telling two apart. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "type/private.h"

#define MAX_SIZE (OBJZONE_ZONE_MAX - sizeof(struct objzone_header))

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

/* Record what a field of a kind that has been checked means for its type. Returns the kind's measures. */
static struct oz_kind_info take_in_kind(const struct oz_zone *zone, struct oz_layout *layout, uint32_t kind)
{
	const struct oz_layout *inner = oz_layout_known(zone, OZ_KIND_TYPE(kind));
	struct oz_kind_info info = oz_kinds[OZ_KIND_BASE(kind)];

	layout->nesting = MAX(layout->nesting, inner ? inner->nesting + 1 : 0);
	layout->has_containers |= oz_kind_has_containers(zone, kind);
	if (inner && OZ_KIND_BASE(kind) == OZ_STRUCT)
		info = (struct oz_kind_info){ inner->info.name, inner->info.size, inner->align,
					      OZ_FORM_STRUCT };
	layout->align = MAX(layout->align, info.align);
	return info;
}

/* Fill in @field's size and offset. The field before it ends at @after. */
static int complete_field(const struct oz_zone *zone, struct oz_layout *layout, struct oz_field *field,
			  uint64_t after)
{
	const char *type = layout->info.name, *fault = oz_kind_fault(zone, field->kind);
	struct oz_kind_info kind;

	if (!oz_kind_name(field->kind) || field->reserved[0] || field->reserved[1])
		return oz_fail(-EINVAL, "field '%s' of type '%s' has an unknown kind, or reserved bits",
			       field->name, type);
	if (fault)
		return oz_fail(-EINVAL, "field '%s' of type '%s' cannot be %s: %s", field->name, type,
			       oz_kind_text(zone, field->kind).text, fault);
	if (field->kind > OZ_FUNCTION && strlen(field->name) > OZ_NAME_MAX - OZ_KIND_SUFFIX_SIZE)
		return oz_fail(-ENAMETOOLONG, "the name of a container or a struct in type '%s' can have at most %d bytes",
			       type, OZ_NAME_MAX - OZ_KIND_SUFFIX_SIZE);

	kind = take_in_kind(zone, layout, field->kind);
	if (layout->nesting > OZ_TYPE_MAX_NESTING)
		return oz_fail(-E2BIG, "type '%s' has types within types more than %d deep", type, OZ_TYPE_MAX_NESTING);
	if (!field->size)
		field->size = kind.size;
	if (!field->size)
		return oz_fail(-EINVAL, "string field '%s' of type '%s' needs a size", field->name, type);
	if (kind.size && field->size != kind.size)
		return oz_fail(-EINVAL,
			       "field '%s' of type '%s' has %u bytes, and kind %s has %u: use fixed-width members, and OZ_ARRAY() for arrays",
			       field->name, type, field->size, kind.name, kind.size);

	if (field->offset == OZ_AUTO)
		field->offset = (uint32_t)oz_round_up(after, kind.align);
	if (field_end(field) > MAX_SIZE)
		return oz_fail(-EFBIG, "field '%s' of type '%s' ends beyond the largest zone",
			       field->name, type);
	if (field->offset % sizeof(oz_ref) && oz_kind_has_containers(zone, field->kind))
		return oz_fail(-EINVAL, "field '%s' of type '%s' is at offset %u, and containers have to be aligned to 8 bytes",
			       field->name, type, field->offset);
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

static int complete(const struct oz_zone *zone, struct oz_layout *layout, uint64_t size)
{
	uint32_t inherited = layout->parent ? layout->parent->info.size : 0;
	uint64_t after = inherited;
	int ret;

	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		ret = complete_field(zone, layout, &layout->fields[i], after);
		if (ret)
			return ret;
		after = field_end(&layout->fields[i]);
	}
	ret = check_fields(layout);
	if (ret)
		return ret;

	after = MAX(layout->end, inherited);
	if (!size)
		size = oz_round_up(after, layout->align);
	if (size < after)
		return oz_fail(-EINVAL, "type '%s' has %llu bytes, but its parent and fields need %llu",
			       layout->info.name, (unsigned long long)size, (unsigned long long)after);
	if (size > MAX_SIZE)
		return oz_fail(-EFBIG, "type '%s' is larger than the largest zone", layout->info.name);
	if (size % sizeof(oz_ref) && layout->has_containers)
		return oz_fail(-EINVAL, "type '%s' has containers, so its size has to be a multiple of 8", layout->info.name);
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

/* Returns a layout for the caller to free. This process has read any types that the fields hold. */
struct oz_layout *oz_layout_create(const struct oz_zone *zone, const char *name, uint64_t size,
				   const struct oz_layout *parent, const struct oz_field *fields, size_t count)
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
		.inherited = parent ? oz_layout_count(parent) : 0,
		.end = parent ? parent->end : 0,
		.align = parent ? parent->align : 1,
		.nesting = parent ? parent->nesting : 0,
		.has_containers = parent && parent->has_containers,
		.by_name = (void *)(layout->fields + count),
	};
	strings = stpcpy(strings, name) + 1;
	for (size_t i = 0; i < count; i++) {
		layout->fields[i] = fields[i];
		layout->fields[i].name = strings;
		strings = stpcpy(strings, fields[i].name) + 1;
	}

	ret = complete(zone, layout, size);
	if (!ret)
		return layout;
	free(layout);
	return ERR_PTR(ret);
}

#define differ(ours, format, ...) \
	oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's: " format, (ours)->info.name, __VA_ARGS__)

#define ALIGN_ADVICE "; 8-byte fields need oz_i64, oz_u64 or oz_double to align alike in both widths"

static int compare_field(const struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours,
			 const struct oz_field *here)
{
	uint32_t align = oz_kinds[OZ_KIND_BASE(here->kind)].align;
	const struct oz_field *there = own_field(theirs, here->name);

	if (!there)
		return differ(ours, "field '%s' is at offset %u here, and missing there", here->name,
			      here->offset);
	if (here->offset != there->offset)
		return differ(ours, "field '%s' is at offset %u here, and at offset %u there%s",
			      here->name, here->offset, there->offset,
			      (here->offset | there->offset) % align && align == 8 ? ALIGN_ADVICE : "");
	if (here->kind != there->kind)
		return differ(ours, "field '%s' at offset %u is %s here, and %s there", here->name,
			      here->offset, oz_kind_text(zone, here->kind).text, oz_kind_text(zone, there->kind).text);
	if (here->size != there->size)
		return differ(ours, "field '%s' at offset %u has %u bytes here, and %u there",
			      here->name, here->offset, here->size, there->size);
	if (here->count != there->count)
		return differ(ours, "field '%s' at offset %u is an array of %u here, and of %u there",
			      here->name, here->offset, here->count, there->count);
	return 0;
}

/* Fails with the first difference between two layouts of one name. */
int oz_layout_compare(const struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours)
{
	if (ours->parent != theirs->parent)
		return differ(ours, "it extends '%s' here, and '%s' there",
			      ours->parent ? ours->parent->info.name : "",
			      theirs->parent ? theirs->parent->info.name : "");

	for (uint32_t i = 0; i < ours->info.field_count; i++) {
		int ret = compare_field(zone, theirs, ours, &ours->fields[i]);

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
