// SPDX-License-Identifier: MIT
/*
 * Telling the back end in which regions this client writes its id, so that its sweep can
 * pass over the rest. The back end has the record, and zone->marked is a private copy.
 *
 * The copy's loads and stores pair with nothing. An entry is set only after the back end has
 * marked the region under the zone's lock, and the sweep takes that lock once every thread
 * here has ended. A thread that misses an entry only marks the region again.
 */
#include <string.h>
#include <sys/param.h>

#include "zone/private.h"

/* The copy covers every 32-bit offset, so that reading it also checks a handle's range. */
#define ALL_REGIONS ((size_t)1 << (32 - OBJZONE_REGION_SHIFT))

/* A client asks for this many regions singly, and then for twice as many each time. */
#define SINGLE_MARKS 8U

/* For a new client, as a child of fork() is too, before any other thread can use @zone. */
int oz_marks_start(struct oz_zone *zone)
{
	void *table = zone->marked;
	int ret;

	/* Without caches, only the back end writes this client's id. */
	if (zone->flags & (OZ_RDONLY | OZ_EXACT))
		return 0;

	ret = table ? 0 : oz_os_map_private(ALL_REGIONS * sizeof(*zone->marked), &table);
	if (ret)
		return ret;
	zone->marked = memset(table, 0, (zone->size >> OBJZONE_REGION_SHIFT) * sizeof(*zone->marked));
	zone->marks_asked = 0;
	if (!zone->fast_marked)
		zone->fast_marked = zone->marked;
	return 0;
}

/* The back end has marked the regions of @length bytes at @offset. */
void oz_marks_note(struct oz_zone *zone, uint32_t offset, uint32_t length)
{
	uint32_t last = (offset + length - 1) >> OBJZONE_REGION_SHIFT;

	for (uint32_t region = offset >> OBJZONE_REGION_SHIFT; region <= last; region++) {
		/* A needless store would take the cache line from every thread that frees. */
		if (!atomic_load_explicit(&zone->marked[region], memory_order_relaxed))
			atomic_store_explicit(&zone->marked[region], true, memory_order_relaxed);
	}
}

/*
 * Allow this client to write its id in the header at @offset. One that frees all over a zone, as
 * after a load, marks ever more at a time, and so soon needs no more trips.
 */
int oz_marks_add(struct oz_zone *zone, uint32_t offset)
{
	uint32_t doublings;
	struct objzone_mark mark;
	int ret;

	if (zone->marked && oz_is_marked(zone, offset))
		return 0;
	/* This only counts, and pairs with nothing. */
	doublings = MAX(atomic_fetch_add_explicit(&zone->marks_asked, 1, memory_order_relaxed), SINGLE_MARKS) - SINGLE_MARKS;
	mark.length = 1U << MIN(OBJZONE_REGION_SHIFT + (zone->marked ? doublings : 0), 31);
	mark.offset = offset - offset % mark.length;
	mark.length = MIN(mark.length, zone->size - mark.offset);
	ret = oz_backend_call(zone, OBJZONE_IOC_MARK, &mark);
	if (!ret && zone->marked)
		oz_marks_note(zone, mark.offset, mark.length);
	return ret;
}

/* Until oz_marks_show(), every free takes the slow path. No other thread may be using @zone. */
int oz_marks_hide(struct oz_zone *zone)
{
	void *none = NULL;
	int ret = zone->marked ? oz_os_map_private(ALL_REGIONS * sizeof(*zone->marked), &none) : 0;

	if (!ret)
		zone->fast_marked = none;
	return ret;
}

void oz_marks_show(struct oz_zone *zone)
{
	if (zone->fast_marked != zone->marked)
		oz_os_unmap(zone->fast_marked, ALL_REGIONS * sizeof(*zone->marked));
	zone->fast_marked = zone->marked;
}

void oz_marks_destroy(struct oz_zone *zone)
{
	oz_os_unmap(zone->marked, ALL_REGIONS * sizeof(*zone->marked));
	zone->marked = NULL;
	zone->fast_marked = NULL;
}
