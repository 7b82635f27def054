/* SPDX-License-Identifier: MIT */
/* A block's header and its bits in the block map, as the fast paths read them. */
#ifndef OZ_HEAP_HEADER_H
#define OZ_HEAP_HEADER_H

#include <limits.h>
#include <string.h>

#include "base/atomics.h"
#include "zone/private.h"

#define OZ_HEADER_SIZE ((uint32_t)sizeof(struct objzone_header))

/* struct objzone_header as atomics. @fields is its size, type and check. */
struct oz_header {
	union oz_pair fields;
	union oz_pair word;
};

_Static_assert(offsetof(struct oz_header, word) == offsetof(struct objzone_header, word), "word");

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

	/* Rotating moves misaligned bits to the top, so one comparison tests range and alignment. */
	return (offset >> 4 | offset << 28) < zone->mapping.size >> 4;
}

/* A payload can look like this too. Only the block map, read afterwards, proves a header. */
static inline bool oz_looks_live(oz_handle object, uint64_t fields, uint64_t word)
{
	return likely(objzone_word_state(word) == OBJZONE_STATE_LIVE) &&
	       likely((uint16_t)(fields >> 48) ==
		      objzone_check(object, oz_fields_size(fields), oz_fields_type(fields), objzone_word_serial(word)));
}

/*
 * The block map reaches well past the zone's last bit. The back end may be changing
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

	/* The shift brought zeros into the top byte, so only an end below that byte is real. */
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

#endif /* OZ_HEAP_HEADER_H */
