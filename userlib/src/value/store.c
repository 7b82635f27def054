// SPDX-License-Identifier: MIT
/* Writing the values that need no storage. */
#include <float.h>

#include "value/private.h"

/* What follows the @length bytes is cleared. */
static int store_bytes(const struct oz_cursor *cursor, const void *bytes, size_t length)
{
	int ret = oz_will_overwrite(cursor);

	if (ret)
		return ret;
	if (length)
		memmove(cursor->address, bytes, length);
	memset((char *)cursor->address + length, 0, cursor->size - length);
	return 0;
}

/* C code may count on the NUL. */
static int store_string(const struct oz_cursor *cursor, const struct oz_scalar *string)
{
	size_t length = (size_t)string->length;

	if (string->length >= cursor->size || (length && memchr(string->as.bytes, 0, length)))
		return oz_fail(-ERANGE, "its %llu bytes do not fit string[%u], which ends at a NUL",
			       (unsigned long long)string->length, cursor->size);
	return store_bytes(cursor, string->as.bytes, length);
}

/* Whether @real is within a float's range. If so, the first bytes of @bits are the nearest one. */
static bool round_to_float(double real, uint64_t *bits)
{
	((union oz_word *)bits)->f32 = (float)real;
	return !__builtin_isfinite(real) || __builtin_fabs(real) <= FLT_MAX;
}

/* What a kind with details asks of a @scalar that is written to it. A name becomes its number. */
static int check_details(const struct oz_cursor *cursor, struct oz_scalar *scalar)
{
	const struct oz_detail *detail = cursor->detail;

	if (oz_role_is_lock(detail->role))
		return oz_fail(-EPERM, "a lock cannot be assigned: only locking and unlocking change it");
	if (detail->names && scalar->form == OZ_FORM_BYTES)
		return oz_enum_parse(cursor, scalar, scalar);
	if (scalar->form != oz_form_of(cursor))
		return 0;
	return (detail->is_pointer ? oz_pointer_check(cursor, scalar->as.bits) : 0) ?: oz_link_check(cursor, scalar->as.bits);
}

/* As oz_cursor_write(), for any kind but text. */
int oz_scalar_store(const struct oz_cursor *cursor, const struct oz_scalar *scalar)
{
	enum oz_form form = oz_form_of(cursor);
	struct oz_scalar checked;
	uint64_t bits = 0;
	bool fits;
	int ret;

	oz_assert(cursor->kind != OZ_TEXT || cursor->count);
	if (unlikely(!form || form >= OZ_FORM_STRUCT))
		return oz_fail_form(cursor, "cannot be written whole: write its parts");
	if (unlikely(cursor->detail)) {
		checked = *scalar;
		scalar = &checked;
		ret = check_details(cursor, &checked);
		if (ret)
			return ret;
	}
	if (form != scalar->form && !(oz_form_is_number(form) && oz_form_is_number(scalar->form)))
		return oz_fail_other_form(cursor, scalar);
	if (form == OZ_FORM_BYTES)
		return store_string(cursor, scalar);
	if (form == OZ_FORM_VEC3)
		return store_bytes(cursor, &scalar->as.vec3, sizeof(scalar->as.vec3));

	if (cursor->kind == OZ_FLOAT && scalar->form == OZ_FORM_REAL)
		fits = round_to_float(scalar->as.real, &bits);
	else
		fits = oz_number_encode(scalar, cursor, &bits);
	if (unlikely(!fits))
		return oz_fail_fit(scalar, cursor);
	ret = oz_will_overwrite(cursor);
	if (likely(!ret))
		oz_number_put(cursor, bits);
	return ret;
}

static bool is_newly_selected(const struct oz_field *field, const struct oz_field *tag, const void *before,
			      const void *after)
{
	return field->choice && field->choice->tag == tag && oz_tag_selects(field, after) &&
	       !oz_tag_selects(field, before);
}

/* The new tag is worked out aside, so that a failure changes nothing. */
static int select_members(struct oz_zone *zone, char *base, const struct oz_field *tag,
			  const struct oz_scalar *scalar)
{
	const struct oz_layout *layout = tag->choice->layout;
	const struct oz_field *field, *end = layout->fields + layout->info.field_count;
	struct oz_cursor member, trial = oz_description_of(zone, tag);
	uint64_t before = 0, after;
	int ret;

	memcpy(&before, base + tag->offset, tag->size);
	after = before;
	trial.address = &after;
	ret = oz_scalar_store(&trial, scalar);
	for (field = layout->fields; !ret && field < end; field++) {
		oz_cursor_field(zone, base, field, &member);
		if (field == tag || is_newly_selected(field, tag, &before, &after))
			ret = oz_will_overwrite(&member);
	}
	if (ret)
		return ret;

	memcpy(base + tag->offset, &after, tag->size);
	for (field = layout->fields; field < end; field++) {
		oz_cursor_field(zone, base, field, &member);
		if (is_newly_selected(field, tag, &before, &after))
			oz_value_zero(&member);
	}
	return 0;
}

int oz_field_select(struct oz_zone *zone, void *base, const struct oz_field *tag,
		    const struct oz_scalar *scalar)
{
	if (!tag->choice || tag->choice->tag)
		return oz_result(oz_fail(-EINVAL, "field '%s' is not the tag of a union", tag->name));
	return oz_result(select_members(zone, base, tag, scalar));
}

int oz_cursor_engage(const struct oz_cursor *optional)
{
	const struct oz_scalar yes = { .as.bits = 1, .form = OZ_FORM_BOOL };
	struct oz_cursor value;

	if (oz_cursor_unwrap(optional, &value) < 0)
		return -1;
	return oz_field_select(optional->zone, optional->address,
			       &oz_kind_layout(optional->zone, optional->kind)->fields[1], &yes);
}
