/* SPDX-License-Identifier: MIT */
/*
 * A type is described on two levels.
 *
 * The *least description* has a number for each field's kind, and fixes the layout. It is all that
 * containers, copying and freeing need, and all that the schema's checksum covers. To it, a mutex
 * is a u32, an enum an integer, and a handle has no target.
 *
 * *Details* say the rest. They form a tree beside the kind, in which NULL says nothing. Programs
 * that agree on the least description share a type, however many details each of them knows.
 *
 * What has no number of its own is made of *implicit* types. The elements of a list<list<i32>> are
 * structs with one field, which cursors step through unseen. Such a type has no details, since each
 * field that uses it has its own.
 *
 * A cursor whose address is not used serves as the description of a value.
 */
#ifndef OZ_TYPE_DETAIL_H
#define OZ_TYPE_DETAIL_H

#include <objzone/value.h>

#include "base/private.h"

/**
 * struct oz_enum - the names of an enum's numbers, or of flags' bits
 * @label: the enum's own name. It is for people and for renames, and is never compared.
 * @count: of enumerators
 * @has_negative: one of them is
 * @by_value: sorted as unsigned. An enum's are sign-extended, and flags are not.
 * @by_name: the same, sorted for searching
 */
struct oz_enum {
	const char *label;
	uint32_t count;
	bool has_negative;
	struct oz_enumerator *by_value;
	const struct oz_enumerator **by_name;
};

/**
 * struct oz_detail - what is known of a value beyond its kind. objzone-gdb.py reads this too.
 * @element: for a container's elements, an array's rows, an optional's value or a pair's second
 * @key: for a map's keys or a pair's first
 * @names: of an enum or of flags
 * @target_name: the type that a handle or a ref leads to, if @target is OZ_STRUCT
 * @row: in an array of arrays, how many innermost elements each outermost one has; or 0
 * @role: an enum oz_role
 * @target: the base of the kind that a handle or a ref leads to, or 0
 * @bit_shift: of a bit-field, within its first byte
 * @bit_width: of a bit-field, or 0
 * @is_bool: an integer holds a bool
 * @is_pointer: an integer holds a native pointer, which reads and is written as a handle
 *
 * An array that has no @row shares its detail with its elements.
 */
struct oz_detail {
	const struct oz_detail *element;
	const struct oz_detail *key;
	const struct oz_enum *names;
	const char *target_name;
	uint32_t row;
	uint8_t role;
	uint8_t target;
	uint8_t bit_shift;
	uint8_t bit_width;
	bool is_bool;
	bool is_pointer;
};

/**
 * struct oz_case - when a member of a union holds a value. objzone-gdb.py reads this too.
 * @tag: the field that decides, or NULL if this is a tag's own
 * @values: those of the tag that select the member, sorted
 * @count: of @values
 * @layout: the type that has them both
 */
struct oz_case {
	const struct oz_field *tag;
	uint64_t *values;
	uint32_t count;
	const struct oz_layout *layout;
};

extern OZ_OS_HIDDEN const struct oz_detail oz_no_detail;

/* enum.c */
const struct oz_enum *oz_enum_create(struct oz_chain *chain, const char *label,
				     const struct oz_enumerator *enumerators, size_t count);
const struct oz_enumerator *oz_enum_by_name(const struct oz_enum *names, const char *name);
const struct oz_enumerator *oz_enum_by_value(const struct oz_enum *names, uint64_t value);
bool oz_enums_are_equal(const struct oz_enum *one, const struct oz_enum *other);
int oz_order_numbers(const void *a, const void *b);

static inline const struct oz_detail *oz_detail_or_none(const struct oz_detail *detail)
{
	return detail ? detail : &oz_no_detail;
}

static inline const struct oz_detail *oz_detail_of(const struct oz_cursor *value)
{
	return oz_detail_or_none(value->detail);
}

static inline bool oz_is_pointer(const struct oz_cursor *value)
{
	return unlikely(value->detail) && value->detail->is_pointer;
}

static inline bool oz_role_is_lock(uint32_t role)
{
	return role >= OZ_ROLE_MUTEX;
}

/* Such a lock is an array of u32, and its detail is that of the whole array. */
static inline bool oz_role_has_words(uint32_t role)
{
	return role == OZ_ROLE_CONDITION || role == OZ_ROLE_TXLOCK || role == OZ_ROLE_PROXY;
}

/* Whether @field is a member of a union that has a tag. */
static inline bool oz_field_is_case(const struct oz_field *field)
{
	return field->choice && field->choice->tag;
}

static inline bool oz_case_has(const struct oz_case *choice, uint64_t tag)
{
	return bsearch(&tag, choice->values, choice->count, sizeof(tag), oz_order_numbers);
}

/* The lowest @width bits, from 1 to 64. */
static inline uint64_t oz_low_bits(uint32_t width)
{
	return UINT64_MAX >> (64 - width);
}

#endif /* OZ_TYPE_DETAIL_H */
