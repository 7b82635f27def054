// SPDX-License-Identifier: MIT
/* The lengths of the size classes, the depths of their bins, and what follows for a zone's size. */
#include <sys/param.h>

#include "heap/bins/cache.h"

#define EXACT_CLASSES	15	/* 2 to 16 granules */
#define STEPS		8	/* per doubling, so rounding wastes at most 12.5% */

#define MAX_BIN_BYTES	(256U << 10)
#define ZONE_SHARE	512U	/* no bin holds more of a zone than one part in this */

uint32_t oz_class_length(unsigned int class)
{
	if (class < EXACT_CLASSES)
		return OBJZONE_MIN_BLOCK + class * OBJZONE_GRANULE;

	class -= EXACT_CLASSES;
	return (STEPS + 1 + class % STEPS) * (2 * OBJZONE_GRANULE << class / STEPS);
}

uint32_t oz_class_max_depth(unsigned int class, uint32_t zone_size)
{
	uint32_t depth = MIN(MAX_BIN_BYTES, zone_size / ZONE_SHARE) / oz_class_length(class);

	return depth < 2 ? 0 : MIN(depth, OBJZONE_MAX_BIN);
}

/* The longest block that the library gives an object of @size bytes. */
uint32_t oz_length_for(uint32_t size)
{
	uint32_t length = objzone_block_length(size), step = (1U << 31 >> __builtin_clz(length)) / STEPS;

	return size > OZ_CLASS_MAX_SIZE ? length : (length + step - 1) & ~(step - 1);
}

/* Room for all the blocks that one thread's bins can hold, each with a gap of @gap bytes. */
static uint64_t room_for_bins(uint64_t longest, uint64_t gap)
{
	uint64_t room = 0;

	for (unsigned int class = 0; class < OZ_CLASSES && oz_class_length(class) <= longest; class++)
		room += (oz_class_length(class) + gap) * oz_class_max_depth(class, OBJZONE_ZONE_MAX);
	return room;
}

/* Documentation/architecture.rst derives both bounds. */
uint64_t oz_size_for(uint32_t objects, uint32_t max_size, uint32_t threads)
{
	const uint64_t small = OZ_CLASS_MAX_GRANULES * OBJZONE_GRANULE, count = MAX(objects, 1);

	if (max_size <= OBJZONE_ZONE_MAX / 2 && count * max_size <= OBJZONE_ZONE_MAX) {
		/* No zone has room for the bins of that many threads, and more could overflow. */
		uint64_t longest = oz_length_for(max_size), bins = MIN(threads, 1U << 19);
		uint64_t mixed = 2 * longest * count + bins * room_for_bins(longest, longest);
		uint64_t layered = (3 * longest + small) * count + bins * room_for_bins(longest, small);

		if (MIN(mixed, layered) <= OBJZONE_ZONE_MAX)
			return roundup(MIN(mixed, layered), OBJZONE_ZONE_UNIT);
	}
	oz_result(oz_fail(-EFBIG,
			  "no zone can promise room for %u objects of %u bytes and %u threads: use several zones, or OZ_EXACT and 0 threads",
			  objects, max_size, threads));
	return 0;
}
