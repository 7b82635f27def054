// SPDX-License-Identifier: MIT
/*
 * Copying the bytes of all blocks. A page on which a block starts is never a hole, so it is copied
 * whole. Of the other pages, only what belongs to a long block is.
 *
 * A ref is checked by the header alone. So the old headers that are not overwritten are cleared.
 */
#include "rewind/private.h"

/* The smallest page that any system has. */
#define PAGE		0x1000U
/* A run is still in the cache when it is visited. */
#define LONGEST_RUN	0x8000U
/* The most of a long block that is copied without a sign of progress. */
#define LONGEST_STEP	0x400000U

/* The offset above the last block, rounded up to a page. @high_water is in granules. */
uint32_t oz_map_end(const struct oz_zone *zone, uint32_t high_water)
{
	uint32_t words = (MIN(high_water, zone->size / OBJZONE_GRANULE) + 63) / 64;

	while (words && !oz_map_word(zone, words - 1))
		words--;
	return (uint32_t)oz_round_up((uint64_t)words * OZ_WORD_BYTES, PAGE);
}

static bool has_start(const struct oz_zone *zone, uint32_t page)
{
	for (uint32_t offset = page; offset < page + PAGE; offset += OZ_WORD_BYTES) {
		if (oz_map_starts(zone, offset / OZ_WORD_BYTES))
			return true;
	}
	return false;
}

/* Where the block ends that reaches from below into @offset; or @offset if none does. */
static uint32_t tail_end(const struct oz_zone *zone, uint32_t offset, uint32_t limit)
{
	for (; offset < limit; offset += OZ_WORD_BYTES) {
		uint64_t zeros = ~oz_map_word(zone, offset / OZ_WORD_BYTES);

		if (zeros)
			return offset + (uint32_t)__builtin_ctzll(zeros) * OBJZONE_GRANULE;
	}
	return limit;
}

static void clear_old_headers(const struct oz_page_copy *copy, uint32_t start, uint32_t end)
{
	end = MIN(end, copy->old_end);
	for (uint32_t word = start / OZ_WORD_BYTES; word * OZ_WORD_BYTES < end; word++) {
		for (uint64_t starts = oz_map_starts(copy->to, word); starts; starts &= starts - 1) {
			uint32_t offset = word * OZ_WORD_BYTES + (uint32_t)__builtin_ctzll(starts) * OBJZONE_GRANULE;

			if (offset >= start)
				oz_pair_store(&oz_header(copy->to, offset + OZ_HEADER_SIZE + 1)->word, 0);
		}
	}
}

/* A kill must not find a lock free that some thread holds. */
static void copy_around_locks(const struct oz_page_copy *copy, uint32_t start, uint32_t end)
{
	uint32_t count = copy->held ? copy->held->count : 0;

	for (uint32_t next = count ? oz_sorted_seek(copy->held, start, sizeof(struct oz_held_lock)) : 0; start < end; next++) {
		uint32_t stop = next < count ? MIN(((const struct oz_held_lock *)copy->held->items)[next].offset, end) : end;

		if (stop > start)
			memcpy(copy->to->mapping.base + start, copy->from->mapping.base + start, stop - start);
		start = stop + (uint32_t)sizeof(struct oz_mutex);
	}
}

static int copy_range(struct oz_page_copy *copy, uint32_t start, uint32_t end)
{
	int ret = 0;

	for (uint32_t stop; !ret && start < end; start = stop) {
		stop = start + MIN(end - start, LONGEST_STEP);
		copy_around_locks(copy, start, stop);
		ret = copy->visit ? copy->visit(copy, start, stop) : 0;
		oz_pause_renew(copy->pause);
	}
	return ret;
}

/* A hole stays one, or becomes one. */
static int copy_tail(struct oz_page_copy *copy, uint32_t start, uint32_t end)
{
	int ret = 0;

	if (oz_has_no_holes(copy->from, start + 1, end - start))
		return copy_range(copy, start, end);

	while (!ret && start < end) {
		struct objzone_range hole = oz_hole_find(copy->from, start, end - start);

		ret = copy_range(copy, start, hole.offset);
		if (hole.length)
			oz_clear(copy->to, copy->to->mapping.base + hole.offset, hole.length);
		start = hole.offset + hole.length;
	}
	return ret;
}

/* Give @to, which is all zeros, the pages that oz_pages_copy() will write, short of the holes in long blocks. */
void oz_pages_fault_in(struct oz_zone *to, struct oz_zone *from, uint32_t end)
{
	uint32_t page_size = (uint32_t)oz_os_page_size();

	for (uint32_t stop, start = 0; start < end; start = stop + PAGE) {
		for (stop = start; stop < end;) {
			uint32_t tail = has_start(from, stop) ? stop + PAGE : tail_end(from, stop, end);

			if (tail == stop || !oz_has_no_holes(from, stop + 1, tail - stop))
				break;
			stop = (uint32_t)oz_round_up(tail, PAGE);
		}
		if (stop > start)
			oz_os_populate(to->mapping.base + start - start % page_size, stop - start + start % page_size);
		stop = MAX(stop, tail_end(from, stop, end) / PAGE * PAGE);
	}
}

/* Returns 0, or what the visitor has stopped with. The map of @from may be changing meanwhile. */
int oz_pages_copy(struct oz_page_copy *copy)
{
	int ret = 0;

	/* This reads and writes what lies between objects too. */
	OZ_UNCHECKED;

	for (uint32_t stop, start = 0; !ret && start < copy->end; start = stop) {
		uint32_t wanted = start;

		for (stop = start; stop < copy->end && stop - start < LONGEST_RUN && has_start(copy->from, stop);)
			stop += PAGE;
		if (stop > start) {
			ret = copy_range(copy, start, stop);
			continue;
		}

		do
			stop += PAGE;
		while (stop < copy->end && !has_start(copy->from, stop));
		if (!copy->skips_block)
			wanted = tail_end(copy->from, start, stop);
		ret = copy_tail(copy, start, wanted);
		clear_old_headers(copy, wanted, stop);
	}

	if (!ret)
		clear_old_headers(copy, copy->end, copy->old_end);
	return ret;
}
