// SPDX-License-Identifier: MIT
/* Putting the part of a zone that has been written into the process's core dumps. */
#include <sys/param.h>

#include "zone/private.h"

/* Each hole that a core file leaves out makes two more mappings, and a process may have 65,530. */
#define MOST_CORE_HOLES 16384

/* The length from which all holes below @end can be left out of a core file. */
static uint32_t shortest_core_hole(struct oz_zone *zone, uint32_t end)
{
	/* By the number of leading zeros in their length, and so from the longest down. */
	uint32_t counts[32] = { 0 }, total = 0;

	for (uint32_t offset = 0; offset < end;) {
		struct objzone_range hole = oz_hole_find(zone, offset, end - offset);

		if (hole.length)
			counts[__builtin_clz(hole.length)]++;
		offset = hole.offset + hole.length;
	}
	for (int zeros = 0; zeros < 32; zeros++) {
		total += counts[zeros];
		if (total > MOST_CORE_HOLES)
			return (UINT32_MAX >> zeros) + 1;
	}
	return 1;
}

static int64_t high_water(struct oz_zone *zone)
{
	struct objzone_stat stat;

	oz_fork_catch_up();
	if (zone->backend->high_water)
		return zone->backend->high_water(zone);
	return oz_backend_call(zone, OBJZONE_IOC_STAT, &stat) ?: (int64_t)stat.high_water;
}

/* On Linux it records no message, since that would not be safe in a signal handler. */
int oz_core_include(struct oz_zone *zone)
{
	uint32_t page = (uint32_t)oz_os_page_size(), end, shortest;
	int64_t used = zone->view ? -ENOTSUP : high_water(zone);
	int ret = oz_need_linux("oz_core_include()", "use oz_save()");

	if (ret || used < 0)
		return oz_result(ret ?: (int)used);
	/* Private memory is in a core file anyway. */
	if (!oz_zone_is_shared(zone))
		return 0;
	end = roundup((uint32_t)used, page);
	shortest = shortest_core_hole(zone, end);
	for (uint32_t start = 0, offset = 0; !ret && offset < end;) {
		struct objzone_range hole = oz_hole_find(zone, offset, end - offset);

		offset = hole.offset + hole.length;
		if (hole.length < shortest && offset < end)
			continue;
		ret = oz_os_include_in_core(zone->mapping.base + start, hole.offset - start);
		start = offset;
	}
	return oz_result(ret);
}
