// SPDX-License-Identifier: MIT
/* The lengths of the size classes, and what follows for a zone's size. */
#include <sys/param.h>

#include "heap/cache/cache.h"

#define EXACT_CLASSES	15	/* 2 to 16 granules */
#define STEPS		8	/* per doubling, so rounding wastes at most 12.5% */

uint32_t oz_class_length(unsigned int class)
{
	if (class < EXACT_CLASSES)
		return OBJZONE_MIN_BLOCK + class * OBJZONE_GRANULE;

	class -= EXACT_CLASSES;
	return (STEPS + 1 + class % STEPS) * (2 * OBJZONE_GRANULE << class / STEPS);
}

/* The longest block that the library gives an object of @size bytes. */
uint32_t oz_length_for(uint32_t size)
{
	uint32_t length = objzone_block_length(size), step = (1U << 31 >> __builtin_clz(length)) / STEPS;

	return size > OZ_CLASS_MAX_SIZE ? length : (length + step - 1) & ~(step - 1);
}

/* Documentation/architecture.rst derives the bound. Each thread may hold one block besides the objects. */
uint64_t oz_size_for(uint32_t objects, uint32_t max_size, uint32_t threads)
{
	uint64_t blocks = (uint64_t)MAX(objects, 1) + threads;

	if (max_size <= OBJZONE_ZONE_MAX / 2 && blocks <= OBJZONE_ZONE_MAX / 2 / oz_length_for(max_size))
		return roundup(2 * blocks * oz_length_for(max_size), OBJZONE_ZONE_UNIT);
	oz_result(oz_fail(-EFBIG,
			  "no zone can promise room for %u objects of %u bytes and %u threads: use several zones",
			  objects, max_size, threads));
	return 0;
}
