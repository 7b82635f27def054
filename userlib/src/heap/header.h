/* SPDX-License-Identifier: MIT */
/* A block's header and its bits in the block map, as the fast paths read them. */
#ifndef OZ_HEADER_H
#define OZ_HEADER_H

#include <limits.h>
#include <string.h>

#include "zone/private.h"

#define OZ_HEADER_SIZE ((uint32_t)sizeof(struct objzone_header))

/* Eight shared bytes. Some 32-bit CPUs are far quicker at their halves, the low one first. */
union oz_pair {
	_Alignas(8) _Atomic uint64_t whole;
	_Atomic uint32_t halves[2];
};

/* struct objzone_header as atomics. @fields is its size, type and check. */
struct oz_header {
	union oz_pair fields;
	union oz_pair word;
};

_Static_assert(offsetof(struct oz_header, word) == offsetof(struct objzone_header, word), "word");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "zones are little-endian");

/* May mix two values. Only for one that is ours, or that a swap goes on to confirm. */
static inline uint64_t oz_pair_peek(const union oz_pair *pair)
{
	uint64_t high;

	if (sizeof(long) == sizeof(*pair))
		return atomic_load_explicit(&pair->whole, memory_order_acquire);
	high = atomic_load_explicit(&pair->halves[1], memory_order_acquire);
	return high << 32 | atomic_load_explicit(&pair->halves[0], memory_order_relaxed);
}

/* Like comparing oz_pair_peek(), but a 32-bit compiler needs no stack for it. */
static inline bool oz_pair_is(const union oz_pair *pair, uint64_t value)
{
	if (sizeof(long) == sizeof(*pair))
		return oz_pair_peek(pair) == value;
	return atomic_load_explicit(&pair->halves[1], memory_order_acquire) == value >> 32 &&
	       atomic_load_explicit(&pair->halves[0], memory_order_relaxed) == (uint32_t)value;
}

/* The high half, which has a word's state, is the last to change. */
static inline void oz_pair_store(union oz_pair *pair, uint64_t value)
{
	if (sizeof(long) == sizeof(*pair)) {
		atomic_store_explicit(&pair->whole, value, memory_order_release);
		return;
	}
	atomic_store_explicit(&pair->halves[0], (uint32_t)value, memory_order_release);
	atomic_store_explicit(&pair->halves[1], (uint32_t)(value >> 32), memory_order_release);
}

static inline uint64_t oz_fields(oz_handle object, uint32_t size, uint16_t type, uint32_t serial)
{
	uint32_t check = objzone_check(object, size, type, serial);

	return (uint64_t)(check << 16 | type) << 32 | size;
}

static inline uint32_t oz_fields_size(uint64_t fields)
{
	return (uint32_t)fields;
}

static inline uint16_t oz_fields_type(uint64_t fields)
{
	return (uint16_t)(fields >> 32);
}

/* Where the block of @object starts. */
static inline uint32_t oz_block_offset(oz_handle object)
{
	return object - 1 - OZ_HEADER_SIZE;
}

static inline struct oz_header *oz_header(const struct oz_zone *zone, oz_handle object)
{
	return (struct oz_header *)(void *)(zone->mapping.base + oz_block_offset(object));
}

static inline bool oz_may_be_object(const struct oz_zone *zone, oz_handle handle)
{
	uint32_t offset = oz_block_offset(handle);

	/* Rotating makes a misaligned offset too large. */
	return (offset >> 4 | offset << 28) < zone->mapping.size >> 4;
}

/* Zero if the header looks live. Callers can add to it, and branch once. */
static inline uint32_t oz_live_faults(oz_handle object, uint64_t fields, uint64_t word)
{
	return (objzone_word_state(word) ^ OBJZONE_STATE_LIVE) |
	       ((uint32_t)(fields >> 48) ^ objzone_check(object, oz_fields_size(fields),
							 oz_fields_type(fields),
							 objzone_word_serial(word)));
}

/* A payload can look like this too. Only the block map, read afterwards, proves a header. */
static inline bool oz_looks_live(oz_handle object, uint64_t fields, uint64_t word)
{
	return !oz_live_faults(object, fields, word);
}

/*
 * The block map reaches well past the zone's last bit. The module may be changing
 * other blocks' bits, which do not affect the result.
 */
static inline unsigned long oz_map_load(const struct oz_zone *zone, uint32_t byte)
{
	unsigned long bits;

	memcpy(&bits, zone->block_map + byte, sizeof(bits));
	return bits;
}

/*
 * The granules of the block that starts at @granule. Less than 2 if none does, or if it
 * has more than @most, which is at least 64.
 */
static inline uint32_t oz_map_length(const struct oz_zone *zone, uint32_t granule, uint32_t most)
{
	/* A block reads as a zero and then ones, which the carry runs through. */
	unsigned long bits = (oz_map_load(zone, granule / 8) >> granule % 8) + 2;
	uint32_t length;

	/* The shift may have spoilt the top byte. */
	if (likely(bits << 8))
		return (uint32_t)__builtin_ctzl(bits);

	for (length = LONG_BIT - 8 - granule % 8; length <= most; length += LONG_BIT) {
		bits = ~oz_map_load(zone, (granule + length) / 8);
		if (bits) {
			length += (uint32_t)__builtin_ctzl(bits);
			break;
		}
	}
	return length <= most ? length : 0;
}

#endif /* OZ_HEADER_H */
