// SPDX-License-Identifier: MIT
/* Telling apart the least descriptions of two layouts that have one name. */
#include "type/text/text.h"

#define differ(ours, format, ...) \
	oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's: " format, (ours)->info.name, __VA_ARGS__)

#define ALIGN_ADVICE "; 8-byte fields need oz_i64, oz_u64 or oz_double to align alike in both widths"
#define PATCH_ADVICE "; to convert a save, load it with a schema, or in C++ an oz::patch"

static const struct oz_field *own_field(const struct oz_layout *layout, const char *name)
{
	const struct oz_field *field = oz_layout_field(layout, name);

	return field && field->offset >= (layout->parent ? layout->parent->end : 0) ? field : NULL;
}

static bool have_same_case(const struct oz_field *one, const struct oz_field *other)
{
	if (!oz_field_is_case(one) || !oz_field_is_case(other))
		return oz_field_is_case(one) == oz_field_is_case(other);
	return !strcmp(one->choice->tag->name, other->choice->tag->name) &&
	       one->choice->count == other->choice->count &&
	       !memcmp(one->choice->values, other->choice->values, one->choice->count * sizeof(uint64_t));
}

static int fail_kinds(struct oz_zone *zone, const struct oz_layout *ours, const struct oz_field *here,
		      const struct oz_field *there)
{
	OZ_SCOPED_BUFFER(our_text);
	OZ_SCOPED_BUFFER(their_text);

	oz_field_print(&our_text, zone, here, OZ_TEXT_BRIEF);
	oz_field_print(&their_text, zone, there, OZ_TEXT_BRIEF);
	return differ(ours, "field '%s' at offset %u is %s here, and %s there", here->name, here->offset,
		      oz_buffer_text(&our_text), oz_buffer_text(&their_text));
}

static int compare_field(struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours,
			 const struct oz_field *here)
{
	const struct oz_field *there = own_field(theirs, here->name);
	const struct oz_detail *our_bits = oz_detail_or_none(here->detail), *their_bits;
	uint32_t align = oz_kinds[OZ_KIND_BASE(here->kind)].align;

	if (!there)
		return differ(ours, "field '%s' is at offset %u here, and missing there" PATCH_ADVICE,
			      here->name, here->offset);
	if (our_bits->is_pointer && here->size != there->size)
		return differ(ours, "field '%s' is a pointer of %u bits here, and has %u there; share handles, or load under a schema",
			      here->name, 8 * here->size, 8 * there->size);
	if (here->offset != there->offset)
		return differ(ours, "field '%s' is at offset %u here, and at offset %u there%s",
			      here->name, here->offset, there->offset,
			      (here->offset | there->offset) % align && align == 8 ? ALIGN_ADVICE : "");
	their_bits = oz_detail_or_none(there->detail);
	if (here->kind != there->kind || our_bits->bit_width != their_bits->bit_width ||
	    our_bits->bit_shift != their_bits->bit_shift || !have_same_case(here, there))
		return fail_kinds(zone, ours, here, there);
	if (here->size != there->size)
		return differ(ours, "field '%s' at offset %u has %u bytes here, and %u there",
			      here->name, here->offset, here->size, there->size);
	if (here->count != there->count)
		return differ(ours, "field '%s' at offset %u is an array of %u here, and of %u there",
			      here->name, here->offset, here->count, there->count);
	return 0;
}

/* Fails with the first difference. Two that pass have their fields and their gaps in the same order. */
int oz_layout_compare(struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours)
{
	if (ours->purpose != theirs->purpose || ours->info.element != theirs->info.element)
		return differ(ours, "%s", "the library uses that name for a kind; choose another");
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
			return differ(ours, "field '%s' is missing here, and at offset %u there" PATCH_ADVICE,
				      there->name, there->offset);
	}
	if (ours->info.size != theirs->info.size)
		return differ(ours, "it has %u bytes here, and %u there%s", ours->info.size,
			      theirs->info.size, ours->align == 8 ? ALIGN_ADVICE : "");
	if (ours->align_shift > theirs->align_shift)
		return differ(ours, "it needs an alignment of %u bytes here, and has %u there", 1U << ours->align_shift,
			      MAX(1U << theirs->align_shift, OBJZONE_GRANULE));
	return 0;
}
