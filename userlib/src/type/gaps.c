// SPDX-License-Identifier: MIT
/* What lies between a type's fields, and which of them may overlap. */
#include "type/private.h"

static bool cases_exclude_each_other(const struct oz_field *one, const struct oz_field *other)
{
	if (!oz_field_is_case(one) || !oz_field_is_case(other) || one->choice->tag != other->choice->tag)
		return false;
	for (uint32_t i = 0; i < one->choice->count; i++) {
		if (oz_case_has(other->choice, one->choice->values[i]))
			return false;
	}
	return true;
}

/* Each field from @first up to @field overlaps an earlier one of them. */
static int check_overlap(const struct oz_layout *layout, const struct oz_field *first,
			 const struct oz_field *field)
{
	for (const struct oz_field *earlier = first; earlier < field; earlier++) {
		if (oz_field_end_bit(earlier) > oz_field_first_bit(field) &&
		    !cases_exclude_each_other(earlier, field))
			return oz_fail(-EINVAL, "field '%s' of type '%s', at offset %u, overlaps field '%s'%s",
				       field->name, layout->info.name, field->offset, earlier->name,
				       oz_field_is_case(field) && oz_field_is_case(earlier) ?
				       ", and their tag does not tell them apart" : "");
	}
	return 0;
}

static void add_gap(struct oz_layout *layout, uint64_t start, uint64_t end, const struct oz_field *tag)
{
	if (start < end)
		layout->gaps[layout->gap_count++] = (struct oz_gap){ start, end, tag, false };
}

static int list_gaps(struct oz_layout *layout)
{
	const struct oz_field *field = layout->fields, *stop = field + layout->info.field_count;
	uint64_t done = layout->parent ? 8ULL * layout->parent->info.size : 0;

	if (field < stop && layout->parent && field->offset < layout->parent->end)
		return oz_fail(-EINVAL, "field '%s' of type '%s', at offset %u, overlaps its parent '%s'",
			       field->name, layout->info.name, field->offset, layout->parent->info.name);
	while (field < stop) {
		const struct oz_field *first = field;
		uint64_t start = oz_field_first_bit(first);

		add_gap(layout, done, start, NULL);
		for (done = oz_field_end_bit(field++); field < stop && oz_field_first_bit(field) < done; field++) {
			int ret = check_overlap(layout, first, field);

			if (ret)
				return ret;
			done = MAX(done, oz_field_end_bit(field));
		}
		if (oz_field_is_case(first))
			add_gap(layout, start, done, first->choice->tag);
	}
	add_gap(layout, done, 8ULL * layout->info.size, NULL);
	return 0;
}

/* Bring OZ_WHOLE up to date. */
void oz_layout_note_gaps(struct oz_layout *layout)
{
	uint32_t flags = layout->info.flags | OZ_WHOLE;

	for (uint32_t i = 0; i < layout->gap_count; i++) {
		if (!layout->gaps[i].is_padding)
			flags &= ~OZ_WHOLE;
	}
	__atomic_store_n(&layout->info.flags, flags, __ATOMIC_RELAXED);
}

/*
 * The fields are in order. @padding has a struct oz_gap for each range that is declared so, and a
 * gap is padding only if those cover all of it.
 */
int oz_gaps_find(struct oz_layout *layout, const struct oz_array *padding, bool is_whole)
{
	const struct oz_gap *declared = padding->items;
	uint64_t covered_start = 0, covered_end = 0;
	uint32_t next = 0;
	int ret;

	layout->gaps = oz_chain_alloc(&layout->memory, (2 * layout->info.field_count + 1) * sizeof(*layout->gaps));
	if (!layout->gaps)
		return oz_fail_errno(-ENOMEM, "describe a type");
	ret = list_gaps(layout);
	if (ret)
		return ret;

	if (padding->count)
		qsort(padding->items, padding->count, sizeof(*declared), oz_order_numbers);
	for (struct oz_gap *gap = layout->gaps; gap < layout->gaps + layout->gap_count; gap++) {
		for (; next < padding->count && declared[next].start <= MAX(gap->start, covered_end); next++) {
			if (declared[next].start > covered_end)
				covered_start = declared[next].start;
			covered_end = MAX(covered_end, declared[next].end);
		}
		gap->is_padding = is_whole || (covered_start <= gap->start && gap->end <= covered_end);
	}
	oz_layout_note_gaps(layout);
	return 0;
}
