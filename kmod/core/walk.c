// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Going through a zone's blocks in order. A walk describes them, and a sweep releases some. */
#include "block.h"
#include "owner.h"
#include "walk.h"

/* A walk or a sweep does at most this much in one hold of the zone's lock. */
#define SCAN_GRANULES	((16U << 20) / OBJZONE_GRANULE)
#define SWEEP_BLOCKS	256
#define PREFETCH_BLOCKS	6

/* Of a longer block, reading all would make its untouched pages resident. */
#define TRACED_GRANULES	((256U << 10) / OBJZONE_GRANULE)

/* Move @from to the next block, or to @end if none starts before it. */
static bool ozc_block_seek(const struct ozc_fit *fit, u32 *from, u32 end)
{
	u32 start = ozc_fit_next(fit, *from, end);

	if (start != OZC_FIT_NONE)
		*from = start;
	else
		*from = end < fit->high_water ? max(*from, end) : fit->granules;
	return start != OZC_FIT_NONE;
}

/* Describe some blocks at or above @offset, and advance it. Returns how many. */
int ozc_walk(struct ozc_access *access, u32 *offset, struct objzone_block *blocks, u32 count)
{
	u32 from = DIV_ROUND_UP(*offset, OBJZONE_GRANULE);
	u32 done, end = from + SCAN_GRANULES;
	struct ozc_zone *zone = access->zone;

	for (done = 0; done < count && ozc_block_seek(&zone->fit, &from, end); done++) {
		struct ozc_block block;
		int ret = ozc_block_read(access, from, &block);

		if (ret)
			return ret;
		ozc_block_describe(zone, &block, &blocks[done]);
		from += block.granules;
	}
	*offset = from * OBJZONE_GRANULE;
	return (int)done;
}

/* This reads other pages, and leaves @block as if it had just been read. */
static bool ozc_block_is_abandoned(struct ozc_access *access, struct ozc_block *block)
{
	u64 root, word = block->seen.word;
	struct objzone_header *payload;

	if (block->status != OBJZONE_BLOCK_LIVE || block->seen.type != OBJZONE_TYPE_STORAGE ||
	    objzone_word_owner(word))
		return false;
	payload = ozc_access_header(access, block->start + 1, false);
	if (IS_ERR_OR_NULL(payload))
		return false;
	root = READ_ONCE(*(u64 *)payload);

	/* If the word is unchanged, that was this object's root and not a later one's bytes. */
	return ozc_block_check_ref(access, (u32)root, (u32)(root >> 32)) == -ESTALE &&
	       !ozc_block_read(access, block->start, block) && block->seen.word == word;
}

/* A client may die just after it has given an object to an arena whose own sweep had passed. */
static bool ozc_block_has_lost_arena(struct ozc_zone *zone, const struct ozc_block *block)
{
	u32 owner = objzone_word_owner(block->seen.word);

	return owner >= OBJZONE_FIRST_ARENA && zone->has_had_arenas && !ozc_arena_find(zone, owner);
}

static bool ozc_block_is_swept(struct ozc_access *access, struct ozc_block *block,
			       enum ozc_sweep what, const struct ozc_owner *owner)
{
	if (block->status == OBJZONE_BLOCK_DAMAGED)
		return false;

	switch (what) {
	case OZC_SWEEP_OWNED:
		if (objzone_word_owner(block->seen.word) == owner->id)
			return true;
		return owner->id < OBJZONE_FIRST_ARENA &&
		       ozc_block_has_lost_arena(access->zone, block);
	case OZC_SWEEP_UNUSED:
		return block->status == OBJZONE_BLOCK_CACHED;
	case OZC_SWEEP_CACHED:
		return ozc_block_is_cached(block);
	default:
		return ozc_block_is_abandoned(access, block);
	}
}

/* Blocks of one length, side by side, whose words are cleared but which are still in the map. */
struct ozc_run {
	u32 start;
	u32 granules;
	u32 count;
};

static void ozc_run_release(struct ozc_zone *zone, const struct ozc_run *run)
{
	if (!run->count)
		return;
	ozc_zone_will_change(zone, OZC_RELEASE, run->start, run->granules, run->count);
	ozc_fit_release(&zone->fit, run->start, run->granules, run->count);
}

/* ozc_block_release(), but the map changes once for each run, as refills have made them. */
static void ozc_run_add(struct ozc_zone *zone, struct ozc_run *run, const struct ozc_block *block)
{
	if (block->granules != run->granules ||
	    block->start != run->start + run->count * run->granules) {
		ozc_run_release(zone, run);
		*run = (struct ozc_run){ block->start, block->granules, 0 };
	}
	if (!ozc_block_swap(zone, block, 0))
		run->count++;
}

/* Add the region of the storage that @word is a ref of, if it is one. */
static void ozc_trace_word(struct ozc_access *access, u64 word, struct ozc_regions *regions)
{
	u32 granule = (u32)word / OBJZONE_GRANULE - 1;
	struct ozc_block block;

	if ((u32)word % OBJZONE_GRANULE != 1 || granule >= access->zone->fit.granules ||
	    ozc_block_read(access, granule, &block) || !block.granules)
		return;
	if (block.seen.type == OBJZONE_TYPE_STORAGE &&
	    objzone_word_serial(block.seen.word) == (u32)(word >> 32))
		ozc_regions_add(regions, granule, granule);
}

/*
 * Add the regions of the storage that a released @block may have led to. The core knows no
 * types, so it tries each aligned word. Returns how many granules it has read.
 */
static u32 ozc_trace(struct ozc_access *access, const struct ozc_block *block,
		     struct ozc_regions *regions)
{
	u32 done;

	for (done = 1; done < block->granules; done++) {
		const u64 *words = (void *)ozc_access_header(access, block->start + done, false);
		u64 first = IS_ERR_OR_NULL(words) ? 0 : READ_ONCE(words[0]);
		u64 second = IS_ERR_OR_NULL(words) ? 0 : READ_ONCE(words[1]);

		if (done == 1 && block->seen.type == OBJZONE_TYPE_STORAGE &&
		    objzone_storage_is_flat((u32)(second >> 32)))
			break;
		if (block->granules > TRACED_GRANULES) {
			ozc_regions_add(regions, 0, access->zone->fit.granules - 1);
			return TRACED_GRANULES;
		}
		ozc_trace_word(access, first, regions);
		ozc_trace_word(access, second, regions);
	}
	return done;
}

/*
 * One step of a sweep: go through the next few blocks that start below @end, and advance the
 * granule @from, which ends at the zone's size. A block whose page cannot be read back from swap
 * is left for a repair to find. Returns whether it released an object that may have had storage.
 * Only the sweeps of an owner and of its storage have an @owner.
 */
bool ozc_sweep(struct ozc_access *access, enum ozc_sweep what, struct ozc_owner *owner,
	       u32 *from, u32 end)
{
	struct ozc_zone *zone = access->zone;
	struct ozc_run run = { 0 };
	struct ozc_block block;
	bool took_root = false;
	u32 done = 0, traced = 0;

	/* The old blocks are as good as gone, and the restorer gives the new ones live owners. */
	if (ozc_zone_is_frozen(zone))
		*from = zone->fit.granules;

	end = min(end, *from + SCAN_GRANULES);
	while (done++ < SWEEP_BLOCKS && traced < TRACED_GRANULES && *from < end) {
		int ret = ozc_block_read(access, *from, &block);

		if (!block.granules && !ozc_block_seek(&zone->fit, from, end))
			break;
		/* A sweep mostly waits for headers, and later ones tend to be as far apart. */
		if (!ret && block.header)
			prefetchw(block.header + PREFETCH_BLOCKS * block.granules);
		if (!ret && ozc_block_is_swept(access, &block, what, owner)) {
			bool is_root = block.status == OBJZONE_BLOCK_LIVE &&
				       ozc_names_have_storage(&zone->names, block.seen.type);

			took_root |= is_root;
			ozc_run_add(zone, &run, &block);
			if (owner && (is_root || what == OZC_SWEEP_STORAGE))
				traced += ozc_trace(access, &block, &owner->marked);
		}
		*from += block.granules;
	}
	ozc_run_release(zone, &run);
	return took_root;
}
