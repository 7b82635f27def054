// SPDX-License-Identifier: MIT
/* Finding the end of a long block in the block map. */
#include "heap/header.h"

typedef uint64_t wide_word __attribute__((vector_size(16), aligned(1), may_alias));

#define STRIDE (4 * sizeof(wide_word))

/* The map reaches more than this far past the zone's last bit. */
static bool is_all_ones(const unsigned char *bytes)
{
	const wide_word *words = (const void *)bytes;
	wide_word all = words[0] & words[1] & words[2] & words[3];

	return (all[0] & all[1]) == UINT64_MAX;
}

/* oz_map_length() for a block of more than OZ_SHORT_GRANULES, or for none. */
uint32_t oz_map_long_length(const struct oz_zone *zone, uint32_t offset, uint32_t most)
{
	uint32_t start = offset / OBJZONE_GRANULE, byte = start / 8 + 1, last = (start + most) / 8, length;

	if (!oz_map_has_start(zone, offset))
		return 0;
	while (byte <= last && is_all_ones(zone->block_map + byte))
		byte += STRIDE;
	while (byte <= last && !~oz_map_load(zone->block_map + byte))
		byte += sizeof(unsigned long);
	if (byte > last)
		return 0;
	/* The back end may have made another block here since the last load. */
	length = byte * 8 + (uint32_t)__builtin_ffsl((long)~oz_map_load(zone->block_map + byte)) - 1 - start;
	return length <= most ? length : 0;
}
