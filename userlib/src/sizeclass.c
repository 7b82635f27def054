// SPDX-License-Identifier: MIT
/* The lengths of the size classes, the depths of their bins, and what follows for a zone's size. */
#include <sys/param.h>

#include "cache.h"

#define EXACT_CLASSES	15	/* 2 to 16 granules */
#define STEPS		8	/* per doubling, so rounding wastes at most 12.5% */

#define BIN_BYTES	16384U	/* more would strand memory in every thread */
#define MIN_DEPTH	16U	/* fewer would mean an ioctl every few calls */
#define ZONE_SHARE	512U	/* no bin holds more of a zone than one part in this */

unsigned char oz_classes[OZ_CLASS_MAX_SIZE / OBJZONE_GRANULE + 1];

uint32_t oz_class_length(unsigned int class)
{
	if (class < EXACT_CLASSES)
		return OBJZONE_MIN_BLOCK + class * OBJZONE_GRANULE;

	class -= EXACT_CLASSES;
	return (STEPS + 1 + class % STEPS) * (2 * OBJZONE_GRANULE << class / STEPS);
}

uint32_t oz_class_depth(unsigned int class, uint32_t zone_size)
{
	uint32_t length = oz_class_length(class);
	uint32_t depth = MIN(MAX(BIN_BYTES / length, MIN_DEPTH), OZ_BIN_SLOTS);

	depth = MIN(depth, zone_size / ZONE_SHARE / length);
	return depth < 2 ? 0 : depth;
}

static unsigned int class_for(uint32_t size)
{
	unsigned int class = 0;

	while (oz_class_length(class) < objzone_block_length(size))
		class++;
	return class;
}

void oz_classes_init(void)
{
	for (uint32_t granules = 0; granules < ARRAY_SIZE(oz_classes); granules++)
		oz_classes[granules] = (unsigned char)class_for(granules * OBJZONE_GRANULE);
}

/* The longest block that the library gives an object of @size bytes. */
uint32_t oz_length_for(uint32_t size)
{
	return size > OZ_CLASS_MAX_SIZE ? objzone_block_length(size) :
					  oz_class_length(class_for(size));
}

/*
 * Fewer than N blocks of at most S bytes leave at most N gaps. If the zone has
 * 2 * N * S bytes, the gaps add up to more than N * S, so one of them has S.
 */
uint64_t oz_size_for(uint32_t objects, uint32_t max_size, uint32_t threads)
{
	uint64_t blocks = MAX(objects, 1);

	if (max_size <= OBJZONE_ZONE_MAX / 2) {
		uint64_t length = oz_length_for(max_size);

		for (unsigned int class = 0; class < OZ_CLASSES; class++) {
			if (oz_class_length(class) <= length)
				blocks += (uint64_t)threads * oz_class_depth(class, OBJZONE_ZONE_MAX);
		}
		if (blocks <= OBJZONE_ZONE_MAX / (2 * length))
			return roundup(2 * blocks * length, OBJZONE_ZONE_UNIT);
	}
	oz_fail(EFBIG,
		"no zone can promise room for %u objects of %u bytes and %u threads: use several zones",
		objects, max_size, threads);
	return 0;
}
