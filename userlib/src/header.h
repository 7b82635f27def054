/* SPDX-License-Identifier: MIT */
/* A block's header and its bits in the block map, as the fast paths read them. */
#ifndef OZ_HEADER_H
#define OZ_HEADER_H

#include <string.h>

#include "internal.h"

#define OZ_HEADER_SIZE ((uint32_t)sizeof(struct objzone_header))

/* struct objzone_header as two atomics. @fields is its size, type and check. */
struct oz_header {
	_Alignas(8) _Atomic uint64_t fields;
	_Alignas(8) _Atomic uint64_t word;
};

_Static_assert(offsetof(struct oz_header, word) == offsetof(struct objzone_header, word), "word");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared between processes");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "zones are little-endian");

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

/*
 * Read @object's header, and say whether it looks live. A payload can look like
 * a header, so only the block map, read afterwards, proves that it is one.
 */
static inline bool oz_header_read(const struct oz_zone *zone, oz_handle object, uint64_t *fields,
				  uint64_t *word)
{
	uint32_t offset = oz_block_offset(object);

	if (unlikely(offset >= zone->mapping.size || offset % OBJZONE_GRANULE))
		return false;

	*word = atomic_load_explicit(&oz_header(zone, object)->word, memory_order_acquire);
	*fields = atomic_load_explicit(&oz_header(zone, object)->fields, memory_order_relaxed);
	return objzone_word_state(*word) == OBJZONE_STATE_LIVE &&
	       *fields >> 48 == objzone_check(object, oz_fields_size(*fields),
					      oz_fields_type(*fields), objzone_word_serial(*word));
}

/* Bits that one load from the block map is sure to give. */
#define OZ_MAP_BITS 57U

/*
 * The block map from @bit on. The map reaches well past the zone's last bit.
 * The module may be changing other blocks' bits, which callers ignore.
 */
static inline uint64_t oz_map_bits(const struct oz_zone *zone, uint32_t bit)
{
	uint64_t bits;

	memcpy(&bits, zone->block_map + bit / 8, sizeof(bits));
	return bits >> bit % 8;
}

/* The granules of the block that starts at @granule; 0 if none does, or more than @most. */
static inline uint32_t oz_map_length(const struct oz_zone *zone, uint32_t granule, uint32_t most)
{
	uint64_t bits = oz_map_bits(zone, granule);
	uint32_t length = 0;

	if (unlikely((bits & 3) != 2))
		return 0;

	for (bits |= 1; length <= most; bits = oz_map_bits(zone, granule + length)) {
		uint32_t ones = (uint32_t)__builtin_ctzll(~bits | 1ULL << OZ_MAP_BITS);

		length += ones;
		if (likely(ones < OZ_MAP_BITS))
			return length;
	}
	return 0;
}

#endif /* OZ_HEADER_H */
