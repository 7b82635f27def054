// SPDX-License-Identifier: MIT
/* From a byte to the object that has it, by the block map alone. */
#include "heap/private.h"

/* Up to this many words of the block map, a search is quicker than trying the remembered blocks. */
#define SHORT_SEARCH 4

/*
 * The long blocks that this thread has lately searched. Without them, filling a long list of
 * structs would search it again for each. They are checked at each use, so any zone's will do.
 */
static _Thread_local struct {
	oz_ref blocks[8];
	unsigned int next;
} recent;

static oz_handle recall(const struct oz_zone *zone, oz_handle byte)
{
	OZ_UNCHECKED;
	for (size_t i = 0; i < ARRAY_SIZE(recent.blocks); i++) {
		oz_handle handle = (oz_handle)recent.blocks[i];
		struct objzone_header seen;

		if (handle <= byte && oz_peek_ref(zone, recent.blocks[i], &seen) && byte - handle < seen.size)
			return handle;
	}
	return 0;
}

/* The handle and the header of the live block that has @byte in its payload, or 0. */
oz_handle oz_object_locate(const struct oz_zone *zone, oz_handle byte, struct objzone_header *seen)
{
	uint32_t granule = (byte - 1) / OBJZONE_GRANULE, word = granule / LONG_BIT, searched = 0;
	/* The block starts at the last zero, and bit 0 of the map is one. */
	unsigned long zeros = ~oz_map_load(zone->block_map + word * sizeof(zeros)) &
			      ULONG_MAX >> (LONG_BIT - 1 - granule % LONG_BIT);
	oz_handle handle = 0;

	while (!zeros && (++searched != SHORT_SEARCH || !(handle = recall(zone, byte))))
		zeros = ~oz_map_load(zone->block_map + --word * sizeof(zeros));
	if (zeros)
		handle = (word * LONG_BIT + LONG_BIT - 1 - (uint32_t)__builtin_clzl(zeros)) * OBJZONE_GRANULE +
			 OZ_HEADER_SIZE + 1;
	if (!oz_peek(zone, handle, seen) || byte - handle >= seen->size)
		return 0;
	if (zeros && searched >= SHORT_SEARCH)
		recent.blocks[recent.next++ % ARRAY_SIZE(recent.blocks)] = oz_ref_make(handle, objzone_word_serial(seen->word));
	return handle;
}
