// SPDX-License-Identifier: MIT
/* Reading the values that have no parts, and encoding numbers. No step rounds unasked, so all CPUs agree. */
#include <float.h>

#include "type/text/text.h"
#include "value/private.h"

int oz_fail_form(const struct oz_cursor *cursor, const char *fault)
{
	return oz_fail(-EINVAL, "%s of kind %s %s", cursor->count ? "an array" : "a value",
		       oz_kind_text(cursor->zone, cursor->kind).text, fault);
}

int oz_fail_other_form(const struct oz_cursor *cursor, const struct oz_scalar *given)
{
	const char *fault = "cannot take one of another form";

	if (oz_form_is_number(given->form))
		fault = "cannot take a number";
	else if (given->form == OZ_FORM_BYTES)
		fault = "cannot take text";
	return oz_fail_form(cursor, fault);
}

int oz_fail_fit(const struct oz_scalar *number, const struct oz_cursor *to)
{
	OZ_SCOPED_BUFFER(kind);

	oz_kind_print(&kind, to, OZ_TEXT_BRIEF);
	if (number->form == OZ_FORM_REAL)
		return oz_fail(-ERANGE, "%.17g does not fit %s exactly", number->as.real, oz_buffer_text(&kind));
	if (number->form == OZ_FORM_SIGNED)
		return oz_fail(-ERANGE, "%lld does not fit %s", (long long)number->as.integer,
			       oz_buffer_text(&kind));
	return oz_fail(-ERANGE, "%llu does not fit %s", (unsigned long long)number->as.bits,
		       oz_buffer_text(&kind));
}

static inline void store_bits(union oz_word *word, uint32_t size, uint64_t bits)
{
	if (size == sizeof(word->u32))
		word->u32 = (uint32_t)bits;
	else if (size == sizeof(word->u64))
		word->u64 = bits;
	else if (size == sizeof(word->u16))
		word->u16 = (uint16_t)bits;
	else
		word->u8 = (uint8_t)bits;
}

static inline int64_t extend_sign(uint64_t bits, uint32_t width)
{
	return (int64_t)(bits << (64 - width)) >> (64 - width);
}

static inline uint32_t width_of(const struct oz_cursor *integer)
{
	return integer->detail && integer->detail->bit_width ? integer->detail->bit_width : 8 * integer->size;
}

/* Flags have no sign. Nor has a bit-field whose enum needs none, whatever its kind: so it is in C. */
static inline bool has_sign(const struct oz_cursor *integer)
{
	const struct oz_detail *detail = integer->detail;

	if (oz_kind_form(integer->kind) != OZ_FORM_SIGNED)
		return false;
	if (likely(!detail))
		return true;
	return detail->role != OZ_ROLE_FLAGS && !detail->is_bool &&
	       !(detail->bit_width && detail->names && !detail->names->has_negative);
}

/* A pointer may be just past the zone's last byte. */
oz_handle oz_pointer_to_handle(const struct oz_zone *zone, uint64_t pointer)
{
	if (!pointer)
		return 0;
	if (!zone->address || pointer - zone->address > oz_reported_size(zone))
		return OZ_OUTSIDE;
	return (oz_handle)(pointer - zone->address) + 1;
}

static inline uint64_t load_widened(const struct oz_cursor *cursor)
{
	uint64_t bits = 0;

	if (cursor->detail && cursor->detail->bit_width) {
		memcpy(&bits, cursor->address, cursor->size);
		bits = bits >> cursor->detail->bit_shift & oz_low_bits(cursor->detail->bit_width);
	} else {
		bits = oz_load_bits(cursor->address, cursor->size);
	}
	return has_sign(cursor) ? (uint64_t)extend_sign(bits, width_of(cursor)) : bits;
}

/* Any integer, bool, handle, ref or function, widened to 64 bits. A pointer gives its handle. */
uint64_t oz_integer_load(const struct oz_cursor *cursor)
{
	if (oz_is_pointer(cursor))
		return oz_pointer_to_handle(cursor->zone, oz_load_bits(cursor->address, cursor->size));
	return load_widened(cursor);
}

/* Whether the tag at @address selects @field, which is a member of its union. */
bool oz_tag_selects(const struct oz_field *field, const void *address)
{
	struct oz_cursor tag = oz_cursor_at(oz_description_of(NULL, field->choice->tag), address);
	uint64_t value = load_widened(&tag);

	return oz_case_has(field->choice, oz_form_of(&tag) == OZ_FORM_BOOL ? !!value : value);
}

int oz_field_is_selected(const struct oz_field *field, const void *base)
{
	return oz_is_selected(field, base);
}

const struct oz_field *oz_field_tag(const struct oz_field *field)
{
	return field->choice ? field->choice->tag : NULL;
}

static __attribute__((noinline)) int load_bytes(const struct oz_cursor *cursor,
						struct oz_scalar *scalar)
{
	struct oz_storage text;
	int ret;

	if (cursor->kind == OZ_STRING) {
		scalar->as.bytes = cursor->address;
		scalar->length = strnlen(cursor->address, cursor->size);
		return 0;
	}
	ret = oz_open_to_read(cursor->zone, OZ_TEXT, cursor->address, &text);
	if (ret)
		return ret;
	scalar->as.bytes = text.ref ? text.items : "";
	scalar->length = text.count;
	return 0;
}

static inline __attribute__((always_inline)) int load(const struct oz_cursor *cursor,
						      struct oz_scalar *scalar)
{
	const union oz_word *word = cursor->address;
	enum oz_form form = oz_form_of(cursor);

	*scalar = (struct oz_scalar){ .form = form };
	if (unlikely(cursor->detail) && (form <= OZ_FORM_BOOL || form == OZ_FORM_HANDLE) && form != OZ_FORM_REAL) {
		scalar->as.bits = oz_integer_load(cursor);
		if (form == OZ_FORM_SIGNED && cursor->detail->role == OZ_ROLE_FLAGS)
			scalar->form = OZ_FORM_UNSIGNED;
		return 0;
	}
	switch (form) {
	case OZ_FORM_SIGNED:
		scalar->as.integer = extend_sign(oz_load_bits(word, cursor->size), 8 * cursor->size);
		return 0;
	case OZ_FORM_UNSIGNED:
	case OZ_FORM_BOOL:
	case OZ_FORM_HANDLE:
	case OZ_FORM_REF:
	case OZ_FORM_FUNCTION:
		scalar->as.bits = oz_load_bits(word, cursor->size);
		return 0;
	case OZ_FORM_REAL:
		scalar->as.real = cursor->kind == OZ_FLOAT ? (double)word->f32 : word->f64;
		return 0;
	case OZ_FORM_VEC3:
		memcpy(&scalar->as.vec3, cursor->address, sizeof(scalar->as.vec3));
		return 0;
	case OZ_FORM_BYTES:
		return load_bytes(cursor, scalar);
	default:
		return form ? 0 : oz_fail_form(cursor, "cannot be read");
	}
}

int oz_scalar_load(const struct oz_cursor *cursor, struct oz_scalar *scalar)
{
	return load(cursor, scalar);
}

int oz_cursor_read(const struct oz_cursor *cursor, struct oz_scalar *scalar)
{
	return oz_result(load(cursor, scalar)) ? -1 : (int)scalar->form;
}

/* Whether @number is a whole one of at most 64 bits, not counting its sign. */
static inline bool take_whole(const struct oz_scalar *number, bool *is_negative,
			      uint64_t *magnitude)
{
	double size;

	switch (number->form) {
	case OZ_FORM_REAL:
		size = __builtin_fabs(number->as.real);
		*is_negative = number->as.real < 0;
		*magnitude = size < 0x1p64 ? (uint64_t)size : 0;
		return (double)*magnitude == size;
	case OZ_FORM_BOOL:
		*is_negative = false;
		*magnitude = number->as.bits != 0;
		return true;
	default:
		*is_negative = number->form == OZ_FORM_SIGNED && number->as.integer < 0;
		*magnitude = *is_negative ? -number->as.bits : number->as.bits;
		return true;
	}
}

static bool encode_real(const struct oz_scalar *number, uint32_t kind, uint64_t *bits)
{
	double real = number->as.real;
	/* An x87 register would keep more digits than a float has. */
	volatile float narrow;

	if (number->form != OZ_FORM_REAL) {
		int digits = kind == OZ_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG;
		uint64_t magnitude;
		bool is_negative;

		take_whole(number, &is_negative, &magnitude);
		if (magnitude && magnitude >> __builtin_ctzll(magnitude) >> digits)
			return false;
		real = is_negative ? -(double)magnitude : (double)magnitude;
	}
	if (kind == OZ_DOUBLE) {
		((union oz_word *)bits)->f64 = real;
		return true;
	}
	narrow = (float)real;
	((union oz_word *)bits)->f32 = narrow;
	return (double)narrow == real || __builtin_isnan(real);
}

/* Whether @to can hold @number exactly. If so, the first bytes of @bits are that value. */
bool oz_number_encode(const struct oz_scalar *number, const struct oz_cursor *to, uint64_t *bits)
{
	enum oz_form form = oz_form_of(to);
	uint64_t magnitude, most = oz_low_bits(width_of(to));
	bool is_negative;

	if (form == OZ_FORM_REAL)
		return encode_real(number, to->kind, bits);
	if (!take_whole(number, &is_negative, &magnitude))
		return false;
	*bits = is_negative ? -magnitude : magnitude;
	/* A negative number is a pattern of bits too, for flags that C has in an int. */
	if (has_sign(to) || (is_negative && form == OZ_FORM_SIGNED && to->detail->role == OZ_ROLE_FLAGS))
		return !magnitude || magnitude - is_negative <= most / 2;
	return !is_negative && magnitude <= (form == OZ_FORM_BOOL ? 1 : most);
}

/* Store the result of oz_number_encode(), in a value that needs no record. */
void oz_number_put(const struct oz_cursor *to, uint64_t bits)
{
	uint64_t mask, word = 0;

	if (oz_is_pointer(to) && bits)
		bits += to->zone->address - 1;
	if (likely(!to->detail || !to->detail->bit_width))
		return store_bits(to->address, to->size, bits);
	mask = oz_low_bits(to->detail->bit_width) << to->detail->bit_shift;
	memcpy(&word, to->address, to->size);
	word = (word & ~mask) | (bits << to->detail->bit_shift & mask);
	memcpy(to->address, &word, to->size);
}
