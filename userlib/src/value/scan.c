// SPDX-License-Identifier: MIT
/*
 * Finding the parts of a value that are of some sorts. Each bit of a struct is in a field, in
 * padding or opaque, and this is the one place that tells which.
 */
#include "value/private.h"

#define GAPS (OZ_SCAN_PADDING | OZ_SCAN_OPAQUE)

/**
 * struct place - a struct that is being scanned
 * @scan: the scan
 * @value: the struct
 * @type: its own, or the ancestor whose fields are being scanned
 * @next: the index of the first of those that has yet to be
 * @limit: in bits, where the fields of @type's child begin
 */
struct place {
	const struct oz_scan *scan;
	const struct oz_cursor *value;
	const struct oz_layout *type;
	uint32_t next;
	uint64_t limit;
};

static int report(const struct oz_scan *scan, const struct oz_cursor *value, uint32_t what, uint32_t mask)
{
	return scan->wanted & what ? scan->visit(&(struct oz_found){ *value, what, mask }, scan->arg) : 0;
}

/* The bits of @value from @start to @end: any part of a byte, whole bytes, and any part again. */
static int report_bits(const struct oz_scan *scan, const struct oz_cursor *value, uint64_t start, uint64_t end,
		       uint32_t what)
{
	int ret = 0;

	while (!ret && start < end && scan->wanted & what) {
		struct oz_cursor bytes = { .zone = value->zone, .address = (char *)value->address + start / 8,
					   .kind = OZ_U8, .size = 1, .count = 1 };
		uint32_t width = (uint32_t)MIN(end - start, 8 - start % 8);

		if (width == 8)
			bytes.count = (uint32_t)((end - start) / 8);
		ret = report(scan, &bytes, what, (uint32_t)oz_low_bits(width) << start % 8);
		start += (uint64_t)width * bytes.count;
	}
	return ret;
}

/* Returns 1, 0 or an error. */
static int is_selected(const struct place *place, const struct oz_field *field)
{
	const struct oz_field *tag;
	uint64_t copy;
	int ret;

	if (!place->scan->is_unmapped || !oz_field_is_case(field))
		return oz_is_selected(field, place->value->address);
	tag = field->choice->tag;
	ret = oz_bytes_read(place->value->zone, (oz_handle)(uintptr_t)place->value->address + tag->offset, &copy,
			    tag->size);
	return ret ? ret : oz_tag_selects(field, &copy);
}

static int scan_field(const struct place *place, uint32_t index)
{
	const struct oz_field *field = &place->type->fields[index];
	struct oz_cursor member;

	/* Most fields are plain numbers, and this is the quickest way past them. */
	if ((field->kind < OZ_HANDLE && !field->detail && !place->value->detail) ||
	    place->scan->wanted & OZ_SCAN_GAPS_ONLY)
		return 0;
	member = oz_member_of(place->value, place->type, place->type->inherited + index);
	member.address = (char *)place->value->address + field->offset;
	return oz_scan_value(place->scan, &member);
}

/* Scan the fields that begin before @bit, and are selected. */
static int scan_fields_before(struct place *place, uint64_t bit)
{
	int ret = 0;

	for (; !ret && place->next < place->type->info.field_count; place->next++) {
		const struct oz_field *field = &place->type->fields[place->next];

		if (oz_field_first_bit(field) >= bit)
			break;
		ret = is_selected(place, field);
		if (ret > 0)
			ret = scan_field(place, place->next);
	}
	return ret;
}

/* Returns what the bits of a union are that no selected member has, or an error. */
static int classify_union(const struct place *place, const struct oz_gap *gap)
{
	int ret = gap->is_padding;

	for (uint32_t i = 0; !ret && i < place->type->info.field_count; i++) {
		const struct oz_field *field = &place->type->fields[i];

		if (field->choice && field->choice->tag == gap->tag)
			ret = is_selected(place, field);
	}
	if (ret < 0)
		return ret;
	return ret ? OZ_SCAN_PADDING : OZ_SCAN_OPAQUE;
}

static int scan_union(struct place *place, const struct oz_gap *gap)
{
	int ret = 0, what = classify_union(place, gap);
	uint64_t done = gap->start;

	if (what < 0)
		return what;
	for (; !ret && place->next < place->type->info.field_count; place->next++) {
		const struct oz_field *field = &place->type->fields[place->next];

		if (oz_field_first_bit(field) >= gap->end)
			break;
		ret = is_selected(place, field);
		if (ret <= 0)
			continue;
		ret = report_bits(place->scan, place->value, done, oz_field_first_bit(field), (uint32_t)what);
		if (!ret)
			ret = scan_field(place, place->next);
		done = oz_field_end_bit(field);
	}
	return ret ? ret : report_bits(place->scan, place->value, done, gap->end, (uint32_t)what);
}

static int scan_gaps_and_fields(struct place *place)
{
	const struct oz_gap *gap = place->type->gaps, *end = gap + place->type->gap_count;
	int ret = 0;

	for (; !ret && gap < end; gap++) {
		ret = scan_fields_before(place, gap->start);
		if (!ret && gap->tag)
			ret = scan_union(place, gap);
		else if (!ret)
			ret = report_bits(place->scan, place->value, gap->start, MIN(gap->end, place->limit),
					  gap->is_padding ? OZ_SCAN_PADDING : OZ_SCAN_OPAQUE);
	}
	return ret ? ret : scan_fields_before(place, UINT64_MAX);
}

/* C++ may put a child's fields in the gap at its parent's end, which then stops at @limit. */
static int scan_struct(const struct oz_scan *scan, const struct oz_cursor *value,
		       const struct oz_layout *type, uint64_t limit)
{
	struct place place = { scan, value, type, 0, limit };
	const char *base = value->address;
	int ret = 0;

	if (type->parent)
		ret = scan_struct(scan, value, type->parent,
				  type->info.field_count ? MIN(limit, oz_field_first_bit(type->fields)) : limit);
	if (ret)
		return ret;
	if (scan->wanted & GAPS)
		return scan_gaps_and_fields(&place);
	if (scan->start > base)
		place.next = oz_fields_from(type, (uintptr_t)(scan->start - base));
	if (scan->end && scan->end <= base)
		return 0;
	return scan_fields_before(&place, scan->end ? 8ULL * (uintptr_t)(scan->end - base) : UINT64_MAX);
}

/* For those of an array, a list or a map. */
int oz_scan_parts(const struct oz_scan *scan, const struct oz_parts *parts)
{
	const char *first = parts->first.address;
	uint32_t slot = 0, end = parts->slots;
	struct oz_cursor part;
	int ret = 0;

	if (end && scan->start > first)
		slot = (uint32_t)MIN((uintptr_t)(scan->start - first) / parts->stride, end);
	if (end && scan->end)
		end = scan->end > first ? (uint32_t)MIN((uintptr_t)(scan->end - first - 1) / parts->stride + 1, end) : 0;
	for (; !ret && slot < end; slot++) {
		if (!oz_part_at(parts, slot, &part))
			continue;
		if (parts->key_detail || parts->key_kind > OZ_STRUCT) {
			struct oz_cursor key = oz_key_at(parts, slot);

			ret = oz_scan_value(scan, &key);
		}
		if (!ret)
			ret = oz_scan_value(scan, &part);
	}
	return ret;
}

static int report_opaque(const struct oz_scan *scan, const struct oz_cursor *value)
{
	const struct oz_detail *detail = value->detail;

	if (!detail->bit_width)
		return report(scan, value, OZ_SCAN_OPAQUE, 0xff);
	return report_bits(scan, value, detail->bit_shift, detail->bit_shift + detail->bit_width, OZ_SCAN_OPAQUE);
}

/* This process has read any type that @value names. */
int oz_scan_value(const struct oz_scan *scan, const struct oz_cursor *value)
{
	uint32_t role, traits = oz_traits_of(value);
	struct oz_parts parts;

	if (scan->wanted & OZ_SCAN_CONTENTS)
		traits |= traits >> OZ_IN_CONTENTS;
	traits &= scan->wanted & OZ_TRAITS;
	if (!traits)
		return 0;

	role = value->detail ? oz_role_of(value) : OZ_ROLE_PLAIN;
	if (role == OZ_ROLE_OPAQUE)
		return report_opaque(scan, value);
	if (oz_role_is_lock(role))
		return report(scan, value, OZ_SCAN_LOCKS, 0xff);
	/* A typed handle is of two sorts, and is reported as the first. */
	if (oz_form_of(value) < OZ_FORM_STRUCT)
		return report(scan, value, traits & -traits, 0xff);
	if (!oz_parts_open(value, &parts))
		return 0;
	return parts.type ? scan_struct(scan, value, parts.type, UINT64_MAX) : oz_scan_parts(scan, &parts);
}

int oz_cursor_scan(const struct oz_cursor *cursor, unsigned int wanted,
		   int (*visit)(const struct oz_found *found, void *arg), void *arg)
{
	const struct oz_scan scan = { .wanted = wanted, .visit = visit, .arg = arg };

	oz_kind_layout(cursor->zone, cursor->kind);
	return oz_scan_value(&scan, cursor);
}
