// SPDX-License-Identifier: MIT
/*
 * Going through a zone's blocks. Asking the back end costs several times as much as reading the
 * block map and the headers here. So it is asked first, which orders the walk after earlier
 * flushes and deaths, and then only about what is not plainly an object or a cached block.
 */
#include <sys/param.h>

#include "heap/private.h"

/* After a gap of this many bytes, the back end finds the next block. It also knows the last. */
#define LONGEST_GAP 0x10000U

/* Headers are fetched this many bytes ahead, so that their cache misses overlap. */
#define LOOKAHEAD 0x2000U

/**
 * struct walk - a walk's place, and its latest blocks
 * @args: for the back end. Its offset is where the walk goes on.
 * @fetched: the offset up to which headers have been prefetched
 * @owners: by a hash of the id, those that the back end has found to be clients
 * @blocks: to be visited next
 */
struct walk {
	struct objzone_walk args;
	uint32_t fetched;
	uint32_t owners[32];
	struct objzone_block blocks[OBJZONE_SAFE_BATCH];
};

static uint32_t *slot_for(struct walk *walk, uint32_t owner)
{
	return &walk->owners[owner % ARRAY_SIZE(walk->owners)];
}

static int ask_backend(struct oz_zone *zone, struct walk *walk)
{
	int count = oz_backend_call(zone, OBJZONE_IOC_WALK, &walk->args);

	for (int i = 0; i < count; i++) {
		if (walk->blocks[i].owner && walk->blocks[i].status != OBJZONE_BLOCK_ORPHAN)
			*slot_for(walk, walk->blocks[i].owner) = walk->blocks[i].owner;
	}
	return count;
}

/* Where the first block from @from on seems to start, or @end if there is none nearby. */
static uint32_t next_start(const struct oz_zone *zone, uint32_t from, uint32_t end)
{
	const uint32_t step = (LONG_BIT - 16) * OBJZONE_GRANULE;

	for (uint32_t gap = 0; gap < LONGEST_GAP && gap < end - from; gap += step) {
		uint32_t granule = (from + gap) / OBJZONE_GRANULE;
		/* A block's first bit is a zero, and its second a one. */
		unsigned long bits = oz_map_load(zone->block_map + granule / 8) >> granule % 8 >> 1;

		if (bits)
			return (granule + (uint32_t)__builtin_ctzl(bits)) * OBJZONE_GRANULE;
	}
	return end;
}

static void prefetch_headers(const struct oz_zone *zone, struct walk *walk, uint32_t end)
{
	const uint32_t step = (LONG_BIT - 8) * OBJZONE_GRANULE;
	uint32_t from = walk->args.offset, limit = from + MIN(end - from, LOOKAHEAD);

	walk->fetched = MAX(walk->fetched, from - from % (8 * OBJZONE_GRANULE));
	for (; walk->fetched < limit; walk->fetched += step) {
		unsigned long bits = oz_map_load(zone->block_map + walk->fetched / OBJZONE_GRANULE / 8);
		unsigned long starts = ~bits & bits >> 1 & ULONG_MAX >> 8;

		for (; starts; starts &= starts - 1)
			__builtin_prefetch(zone->mapping.base + walk->fetched +
					   (uint32_t)__builtin_ctzl(starts) * OBJZONE_GRANULE);
	}
}

static bool read_cached(const struct oz_zone *zone, oz_handle handle, struct objzone_block *block)
{
	uint64_t word = oz_header(zone, handle)->word.whole;

	*block = (struct objzone_block){
		.handle = handle,
		.length = oz_map_length(zone, oz_block_offset(handle), OZ_LOCAL_GRANULES) * OBJZONE_GRANULE,
		.owner = objzone_word_owner(word),
		.status = OBJZONE_BLOCK_CACHED,
	};
	if (word == objzone_cached_word(block->owner, block->length))
		block->serial = block->length;
	return block->length >= OBJZONE_MIN_BLOCK && block->owner &&
	       (objzone_word_state(word) == OBJZONE_STATE_HELD || oz_is_reclaimable(block));
}

/* Returns how many blocks it has read. Unless that is as many as fit, the back end has to go on. */
static int read_locally(struct oz_zone *zone, struct walk *walk)
{
	/* A keeper that has died may have left a block half made above its high-water mark. */
	int64_t end = zone->backend->high_water ? zone->backend->high_water(zone) : zone->size;
	int count;

	/* A guard's header is poisoned. */
	OZ_UNCHECKED;
	for (count = 0; count < (int)ARRAY_SIZE(walk->blocks) && walk->args.offset < end; count++) {
		uint32_t start = next_start(zone, walk->args.offset, (uint32_t)end);
		struct objzone_block *block = &walk->blocks[count];
		oz_handle handle = start + OZ_HEADER_SIZE + 1;

		prefetch_headers(zone, walk, (uint32_t)end);
		if (start >= end || !(oz_object_read_locally(zone, handle, block) || read_cached(zone, handle, block)) ||
		    (block->owner && *slot_for(walk, block->owner) != block->owner))
			break;
		walk->args.offset = start + block->length;
	}
	return count;
}

/* Visit each block that is not reclaimable, by address, until @visit returns other than 0, and return that. */
int oz_walk(struct oz_zone *zone, int (*visit)(const struct objzone_block *block, void *arg),
	    void *arg)
{
	struct walk walk = { .args = { .blocks = (uintptr_t)walk.blocks, .count = ARRAY_SIZE(walk.blocks) } };
	bool is_local = false;
	int ret = 0;

	while (!ret && walk.args.offset < zone->size) {
		int count = is_local ? read_locally(zone, &walk) : ask_backend(zone, &walk);

		if (count < 0)
			return oz_fail_call(zone, count, "read the zone's blocks");
		for (int i = 0; i < count && !ret; i++)
			ret = oz_is_reclaimable(&walk.blocks[i]) ? 0 : visit(&walk.blocks[i], arg);
		is_local = zone->block_map && count == ARRAY_SIZE(walk.blocks);
	}
	return ret;
}
