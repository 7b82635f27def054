/* SPDX-License-Identifier: MIT */
/* The start of the search for the object that has a byte, for a caller that cannot afford a call. */
#ifndef OZ_HEAP_LOCATE_H
#define OZ_HEAP_LOCATE_H

#include "heap/private.h"

/* Up to this many words of the block map, a search is quicker than a look at the landmarks. */
#define OZ_SHORT_SEARCH 4

oz_handle oz_object_locate_far(struct oz_zone *zone, uint32_t word, oz_handle byte, struct objzone_header *seen);

static inline unsigned long oz_map_zeros(const struct oz_zone *zone, uint32_t word)
{
	return ~oz_map_load(zone->block_map + word * sizeof(unsigned long));
}

/* The block that starts at the last of the @zeros of a @word, if it is live and has @byte. */
static inline __attribute__((always_inline)) oz_handle
oz_last_block_in(const struct oz_zone *zone, uint32_t word, unsigned long zeros, oz_handle byte, struct objzone_header *seen)
{
	uint32_t granule = word * LONG_BIT + LONG_BIT - 1 - (uint32_t)__builtin_clzl(zeros);
	oz_handle handle = granule * OBJZONE_GRANULE + OZ_HEADER_SIZE + 1;

	return oz_peek(zone, handle, seen) && byte - handle < seen->size ? handle : 0;
}

static inline __attribute__((always_inline)) oz_handle
oz_object_locate_inline(const struct oz_zone *zone, oz_handle byte, struct objzone_header *seen)
{
	uint32_t granule = (byte - 1) / OBJZONE_GRANULE, word = granule / LONG_BIT;
	/* The block starts at the last zero, and bit 0 of the map is one. */
	unsigned long zeros = oz_map_zeros(zone, word) & ULONG_MAX >> (LONG_BIT - 1 - granule % LONG_BIT);

	for (uint32_t searched = 1; unlikely(!zeros); searched++) {
		if (searched == OZ_SHORT_SEARCH) {
			struct objzone_header far;
			oz_handle handle = oz_object_locate_far((struct oz_zone *)zone, word, byte, &far);

			*seen = far;
			return handle;
		}
		zeros = oz_map_zeros(zone, --word);
	}
	return oz_last_block_in(zone, word, zeros, byte, seen);
}

#endif /* OZ_HEAP_LOCATE_H */
