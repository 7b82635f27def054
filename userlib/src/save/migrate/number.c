// SPDX-License-Identifier: MIT
/* Converting a number to another kind, exactly or not at all. No step rounds, so every CPU agrees. */
#include <float.h>

#include "save/migrate/private.h"

/* If it @is_whole, it is @magnitude with a sign. One that came from a float or a double is @real too. */
struct number {
	bool is_real;
	bool is_whole;
	bool is_negative;
	uint64_t magnitude;
	double real;
};

static bool is_real(uint32_t kind)
{
	return kind == OZ_FLOAT || kind == OZ_DOUBLE;
}

static bool is_signed(uint32_t kind)
{
	return kind == OZ_I8 || kind == OZ_I16 || kind == OZ_I32 || kind == OZ_I64;
}

static struct number load(uint32_t kind, const void *from)
{
	struct number number = { .is_real = is_real(kind), .is_whole = true };
	uint64_t sign = 1ULL << (8 * oz_kinds[kind].size - 1);
	union oz_value value = { .u64 = 0 };
	double size;

	oz_copy_small(&value, from, oz_kinds[kind].size);
	if (!number.is_real) {
		number.is_negative = is_signed(kind) && value.u64 & sign;
		number.magnitude = kind == OZ_BOOL ? !!value.u64 : number.is_negative ? 2 * sign - value.u64 : value.u64;
		return number;
	}
	number.real = kind == OZ_FLOAT ? (double)value.f32 : value.f64;
	number.is_negative = number.real < 0;
	size = __builtin_fabs(number.real);
	number.magnitude = size < 0x1p64 ? (uint64_t)size : 0;
	number.is_whole = (double)number.magnitude == size;
	return number;
}

static bool store_real(struct number number, uint32_t kind, union oz_value *value)
{
	int digits = kind == OZ_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG;
	/* An x87 register would keep more digits than a float has. */
	volatile float narrow;

	if (!number.is_real) {
		if (number.magnitude && number.magnitude >> __builtin_ctzll(number.magnitude) >> digits)
			return false;
		number.real = number.is_negative ? -(double)number.magnitude : (double)number.magnitude;
	}
	narrow = (float)number.real;
	if (kind == OZ_FLOAT)
		value->f32 = narrow;
	else
		value->f64 = number.real;
	return kind == OZ_DOUBLE || (double)narrow == number.real || __builtin_isnan(number.real);
}

static bool store_integer(struct number number, uint32_t kind, union oz_value *value)
{
	uint64_t most = kind == OZ_BOOL ? 1 : UINT64_MAX >> (64 - 8 * oz_kinds[kind].size + is_signed(kind));

	value->u64 = number.is_negative ? -number.magnitude : number.magnitude;
	return number.is_whole && (is_signed(kind) || !number.is_negative) && number.magnitude - number.is_negative <= most;
}

int oz_convert_number(uint32_t from_kind, const void *from, uint32_t to_kind, void *to)
{
	struct number number = load(from_kind, from);
	union oz_value value;

	if ((is_real(to_kind) ? store_real : store_integer)(number, to_kind, &value)) {
		oz_copy_small(to, &value, oz_kinds[to_kind].size);
		return 0;
	}
	if (number.is_real)
		return oz_fail(-ERANGE, "%.17g does not fit %s exactly", number.real, oz_kinds[to_kind].name);
	return oz_fail(-ERANGE, "%s%llu does not fit %s", number.is_negative ? "-" : "", (unsigned long long)number.magnitude,
		       oz_kinds[to_kind].name);
}
