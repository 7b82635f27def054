// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Making blocks for a thread's cache, side by side where they can be, and taking some back. */
#include "block.h"
#include "cache.h"
#include "client.h"

/* With this many blocks to make, a search for each small gap would cost more than the blocks. */
#define LONG_RUN	32U

/* A run raises the high-water mark only while the gaps are less than this part of the blocks. */
#define RUN_SLACK_SHARE	4

/* A refill is for later use, so it takes at most this part of the free space. */
#define FREE_SHARE	8

/* So many releases cover the time that a header takes to come from another CPU. */
#define PREFETCH_BLOCKS	4

/*
 * The first gap that takes @count blocks, or as many as the longest small block holds. Shorter
 * gaps must not stay unused for good, so this gives OZC_FIT_NONE where the heap would grow sparse.
 */
static u32 ozc_place_run(struct ozc_fit *fit, u32 granules, u32 count)
{
	u32 length = min(count, OBJZONE_SMALL_BLOCK / OBJZONE_GRANULE / granules) * granules;
	u32 start = ozc_fit_find(fit, 0, length);

	if (start == OZC_FIT_NONE || start + length <= fit->high_water)
		return start;
	return start <= fit->used + fit->used / RUN_SLACK_SHARE ? start : OZC_FIT_NONE;
}

/* Make a run of up to @count blocks. Returns how many, which is 0 if there is no room. */
static int ozc_make_run(struct ozc_access *access, struct ozc_client *client, u32 granules,
			u32 count, struct objzone_run *run)
{
	u32 length = granules * OBJZONE_GRANULE, start = OZC_FIT_NONE;
	struct objzone_header fields = { .word = objzone_cached_word(client->owner.id, length) };
	struct ozc_zone *zone = access->zone;
	int made;

	if (count >= LONG_RUN)
		start = ozc_place_run(&zone->fit, granules, count);
	if (start == OZC_FIT_NONE)
		start = ozc_fit_find(&zone->fit, 0, granules);
	if (start == OZC_FIT_NONE)
		return 0;

	made = ozc_block_create(access, start, length, fields, count);
	if (made > 0) {
		ozc_client_mark(zone, client, start, start + (made - 1) * granules);
		*run = (struct objzone_run){ ozc_handle_at(start), granules, made };
	}
	return made;
}

/*
 * Make the blocks that @request wants, in order, and count down its wants. @done counts the runs
 * that have been made, also before an -EAGAIN.
 */
int ozc_cache_refill(struct ozc_access *access, struct ozc_client *client,
		     struct objzone_refill *request, struct objzone_run *runs, u32 *done)
{
	struct ozc_zone *zone = access->zone;
	u32 i, left = min((zone->fit.granules - zone->fit.used) / FREE_SHARE,
			  OBJZONE_MAX_REFILL / OBJZONE_GRANULE);

	if (!request->generation || request->generation != zone->anchor->generation)
		return -ESTALE;
	for (i = 0; i < *done; i++)
		left -= min_t(u32, left, runs[i].granules * runs[i].count);

	for (i = 0; i < OBJZONE_MAX_WANTS; i++) {
		struct objzone_want *want = &request->wants[i];
		u32 granules = want->granules;

		while (want->count && granules && granules <= left && *done < request->count) {
			u32 count = min_t(u32, want->count, left / granules);
			int made = ozc_make_run(access, client, granules, count, runs + *done);

			if (made < 0)
				return made;
			if (!made)
				break;
			want->count -= made;
			left -= made * granules;
			++*done;
		}
	}
	return 0;
}

/*
 * Release those of the blocks that @client still caches, and return how many. The others may have
 * been reclaimed, or hit by a stray write, and are passed over.
 */
u32 ozc_cache_flush(struct ozc_access *access, struct ozc_client *client, const u32 *handles,
		    u32 count)
{
	u32 i, released = 0;

	for (i = 0; i < count; i++) {
		struct ozc_block block;

		if (ozc_block_get(access, handles[i], &block) || !ozc_block_is_cached(&block) ||
		    objzone_word_owner(block.seen.word) != client->owner.id)
			continue;
		/* Blocks that were made side by side tend to come back so. */
		prefetchw(block.header + PREFETCH_BLOCKS * block.granules);
		released += !ozc_block_release(access, &block);
	}
	return released;
}
