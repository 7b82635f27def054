// SPDX-License-Identifier: MIT
/* The lengths of the size classes, the depths of their bins, and what follows for a zone's size. */
#include <sys/param.h>

#include "cache.h"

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

static unsigned int class_for(uint32_t size)
{
	unsigned int class = 0;

	while (oz_class_length(class) < objzone_block_length(size))
		class++;
	return class;
}

/* The longest block that the library gives an object of @size bytes. */
uint32_t oz_length_for(uint32_t size)
{
	return size > OZ_CLASS_MAX_SIZE ? objzone_block_length(size) :
					  oz_class_length(class_for(size));
}

/*
 * With N blocks, the new one included, there are at most N gaps. If they add up
 * to N times the longest block, one of them fits it. So each object and each
 * cached block needs its own length and that of the longest.
 */
uint64_t oz_size_for(uint32_t objects, uint32_t max_size, uint32_t threads)
{
	if (max_size <= OBJZONE_ZONE_MAX / 2) {
		uint64_t longest = oz_length_for(max_size), size = 2 * longest * MAX(objects, 1);

		for (unsigned int class = 0; class < OZ_CLASSES; class++) {
			if (oz_class_length(class) <= longest && size <= OBJZONE_ZONE_MAX)
				size += (oz_class_length(class) + longest) * threads *
					oz_class_max_depth(class, OBJZONE_ZONE_MAX);
		}
		if (size <= OBJZONE_ZONE_MAX)
			return roundup(size, OBJZONE_ZONE_UNIT);
	}
	oz_fail(EFBIG,
		"no zone can promise room for %u objects of %u bytes and %u threads: use several zones",
		objects, max_size, threads);
	return 0;
}
