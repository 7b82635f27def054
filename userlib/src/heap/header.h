/* SPDX-License-Identifier: MIT */
/* A block's header and its bits in the block map, as the fast paths read them. */
#ifndef OZ_HEAP_HEADER_H
#define OZ_HEAP_HEADER_H

#include <limits.h>
#include <string.h>

#include "base/atomics.h"
#include "zone/private.h"

#define OZ_HEADER_SIZE ((uint32_t)sizeof(struct objzone_header))

/* Up to this length, the block map is read a word at a time. */
#define OZ_SHORT_GRANULES 256U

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

/*
 * Complete @seen, whose word has been acquired, and say whether it looks like a live object's.
 * A payload can look like that too. Only the block map, read after the word, proves a header.
 *
 * While a free waits for the header's cache line, the CPU runs ahead into the next few frees.
 * So each instruction here counts, and separate loads take fewer than shifts. The check
 * catches fields that a resize has changed in between.
 */
static inline bool oz_looks_live(oz_handle object, const struct oz_header *header, struct objzone_header *seen)
{
	const struct objzone_header *fields = (const void *)header;

	/* As a signed number, a word is this large only in the live state. */
	if (unlikely((int64_t)seen->word < (int64_t)objzone_word(OBJZONE_STATE_LIVE, 0, 0)))
		return false;
	/* These pair with nothing, as the word's acquire has ordered them. */
	seen->size = __atomic_load_n(&fields->size, __ATOMIC_RELAXED);
	seen->type = __atomic_load_n(&fields->type, __ATOMIC_RELAXED);
	seen->check = __atomic_load_n(&fields->check, __ATOMIC_RELAXED);
	return likely(seen->check == objzone_check(object, seen->size, seen->type, objzone_word_serial(seen->word)));
}

/* The header of what looks like a live block at @handle, which lies within the zone. */
static inline __attribute__((always_inline)) bool oz_peek(const struct oz_zone *zone, oz_handle handle,
							  struct objzone_header *seen)
{
	if (unlikely(!oz_may_be_object(zone, handle)))
		return false;
	/* Pairs with the release that made the block live. */
	seen->word = oz_pair_peek(&oz_header(zone, handle)->word);
	return oz_looks_live(handle, oz_header(zone, handle), seen) && likely(seen->size <= zone->size - (handle - 1));
}

static inline __attribute__((always_inline)) bool oz_peek_ref(const struct oz_zone *zone, oz_ref ref,
							      struct objzone_header *seen)
{
	return oz_peek(zone, (oz_handle)ref, seen) && likely(objzone_word_serial(seen->word) == ref >> 32);
}

/*
 * The block map reaches well past the zone's last bit. The back end may be changing
 * other blocks' bits, which do not affect the result.
 */
static inline unsigned long oz_map_load(const unsigned char *byte)
{
	unsigned long bits;

	memcpy(&bits, byte, sizeof(bits));
	return bits;
}

/* A block's first bit is a zero, and its second a one. */
static inline bool oz_map_has_start(const struct oz_zone *zone, uint32_t offset)
{
	uint32_t granule = offset / OBJZONE_GRANULE;

	return (oz_map_load(zone->block_map + granule / 8) >> granule % 8 & 3) == 2;
}

/* The granules of the block that starts at @offset. Less than 2 if none does, or if it has more than @most. */
static inline size_t oz_map_short_length(const struct oz_zone *zone, uint32_t offset, uint32_t most)
{
	uint32_t length, granule = offset / OBJZONE_GRANULE, shift = granule % 8;
	const unsigned char *byte = zone->block_map + granule / 8;
	/* A block reads as a zero and then ones, which the carry runs through. */
	unsigned long bits = (oz_map_load(byte) >> shift) + 2;

	/* The shift brought zeros into the top byte, so only an end below that byte is real. */
	if (likely(bits << 8))
		return (unsigned int)__builtin_ctzl(bits);

	byte += sizeof(bits) - 1;
	for (length = LONG_BIT - 8 - shift; length <= most; length += LONG_BIT, byte += sizeof(bits)) {
		bits = ~oz_map_load(byte);
		if (bits) {
			length += (uint32_t)__builtin_ctzl(bits);
			break;
		}
	}
	return length <= most ? length : 0;
}

uint32_t oz_map_long_length(const struct oz_zone *zone, uint32_t offset, uint32_t most);

/* The same for any @most from OZ_SHORT_GRANULES up. */
static inline uint32_t oz_map_length(const struct oz_zone *zone, uint32_t offset, uint32_t most)
{
	uint32_t length = (uint32_t)oz_map_short_length(zone, offset, OZ_SHORT_GRANULES);

	return likely(length) ? length : oz_map_long_length(zone, offset, most);
}

#endif /* OZ_HEAP_HEADER_H */
