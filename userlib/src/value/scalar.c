// SPDX-License-Identifier: MIT
/* Reading and writing the values that have no parts. No step rounds unasked, so all CPUs agree. */
#include <float.h>

#include "value/private.h"

int oz_fail_form(const struct oz_cursor *cursor, const char *fault)
{
	return oz_fail(-EINVAL, "%s of kind %s %s", cursor->count ? "an array" : "a value",
		       oz_kind_text(cursor->zone, cursor->kind).text, fault);
}

static __attribute__((cold)) int fail_fit(const struct oz_scalar *number, uint32_t kind)
{
	const char *name = oz_kinds[kind].name;

	if (number->form == OZ_FORM_REAL)
		return oz_fail(-ERANGE, "%.17g does not fit %s exactly", number->as.real, name);
	if (number->form == OZ_FORM_SIGNED)
		return oz_fail(-ERANGE, "%lld does not fit %s", (long long)number->as.integer,
			       name);
	return oz_fail(-ERANGE, "%llu does not fit %s", (unsigned long long)number->as.bits, name);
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

static inline int64_t extend_sign(uint64_t bits, uint32_t size)
{
	return (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size);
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
	switch (form) {
	case OZ_FORM_SIGNED:
		scalar->as.integer = extend_sign(oz_load_bits(word, cursor->size), cursor->size);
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

/* Whether @kind can hold @number exactly. If so, the first bytes of @bits are that value. */
bool oz_number_encode(const struct oz_scalar *number, uint32_t kind, uint64_t *bits)
{
	enum oz_form form = oz_kind_form(kind);
	uint64_t magnitude, most = UINT64_MAX >> (64 - 8 * oz_kinds[kind].size);
	bool is_negative;

	if (form == OZ_FORM_REAL)
		return encode_real(number, kind, bits);
	if (!take_whole(number, &is_negative, &magnitude))
		return false;
	*bits = is_negative ? -magnitude : magnitude;
	if (form == OZ_FORM_SIGNED)
		return magnitude - is_negative <= most / 2;
	return !is_negative && magnitude <= (form == OZ_FORM_BOOL ? 1 : most);
}

/* Copy a number exactly or not at all, to a value that no transaction needs back. */
int oz_number_convert(const struct oz_cursor *from, const struct oz_cursor *to)
{
	struct oz_scalar number;
	uint64_t bits = 0;

	oz_assert(oz_form_is_number(oz_form_of(from)) && oz_form_is_number(oz_form_of(to)));
	load(from, &number);
	if (!oz_number_encode(&number, to->kind, &bits))
		return fail_fit(&number, to->kind);
	store_bits(to->address, to->size, bits);
	return 0;
}

/* Call this before replacing a value. It records the old one, if a transaction may need it back. */
int oz_will_overwrite(const struct oz_cursor *cursor)
{
	struct oz_zone *zone = cursor->zone;
	struct oz_tx *tx;

	if (!oz_handle_of(zone, cursor->address))
		return 0;
	if (unlikely(zone->flags & OZ_RDONLY))
		return oz_fail_call(zone, -EROFS, "change a value");
	tx = oz_tx_of(zone);
	if (likely(!tx))
		return 0;
	return oz_tx_check_overwrite(tx, cursor->address, oz_cursor_bytes(cursor)) ?:
	       oz_tx_record_write(tx, cursor->address, oz_cursor_bytes(cursor));
}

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

/* As oz_cursor_write(), for any kind but text. */
int oz_scalar_store(const struct oz_cursor *cursor, const struct oz_scalar *scalar)
{
	enum oz_form form = oz_form_of(cursor);
	uint64_t bits = 0;
	bool fits;
	int ret;

	oz_assert(cursor->kind != OZ_TEXT || cursor->count);
	if (unlikely(!form || form >= OZ_FORM_STRUCT))
		return oz_fail_form(cursor, "cannot be written whole: write its parts");
	if (form != scalar->form && !(oz_form_is_number(form) && oz_form_is_number(scalar->form)))
		return oz_fail_form(cursor, "cannot take one of another form");
	if (form == OZ_FORM_BYTES)
		return store_string(cursor, scalar);
	if (form == OZ_FORM_VEC3)
		return store_bytes(cursor, &scalar->as.vec3, sizeof(scalar->as.vec3));

	if (cursor->kind == OZ_FLOAT && scalar->form == OZ_FORM_REAL)
		fits = round_to_float(scalar->as.real, &bits);
	else
		fits = oz_number_encode(scalar, cursor->kind, &bits);
	if (unlikely(!fits))
		return fail_fit(scalar, cursor->kind);
	ret = oz_will_overwrite(cursor);
	if (likely(!ret))
		store_bits(cursor->address, cursor->size, bits);
	return ret;
}
