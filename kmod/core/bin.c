// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Blocks for a client's bins: many of one length at a time, side by side where they can be. */
#include "bin.h"
#include "block.h"
#include "client.h"

/* A run raises the high-water mark only while the gaps are less than this part of the blocks. */
#define RUN_SLACK_SHARE	4

/*
 * The first gap that takes @count blocks, or as many as the longest small block holds. The bound
 * on a zone's size allows for passing over shorter gaps than that. But those gaps must not stay
 * unused for good, so this gives OZC_FIT_NONE where the heap would grow sparse.
 */
static u32 ozc_bin_place_run(struct ozc_fit *fit, u32 length, u32 count)
{
	u32 granules = min(count, OBJZONE_SMALL_BLOCK / length) * (length / OBJZONE_GRANULE);
	u32 start = granules ? ozc_fit_find(fit, 0, granules) : OZC_FIT_NONE;

	if (start == OZC_FIT_NONE || start + granules <= fit->high_water)
		return start;
	return start <= fit->used + fit->used / RUN_SLACK_SHARE ? start : OZC_FIT_NONE;
}

/* Make cached blocks until there are @bin->count, of which @done counts those that there are. */
int ozc_bin_refill(struct ozc_access *access, struct ozc_client *client,
		   const struct objzone_bin *bin, u32 *handles, u32 *done)
{
	struct objzone_header fields = {
		.word = objzone_word(OBJZONE_STATE_CACHED, client->owner.id, bin->tag),
	};
	u32 from = 0, granules = bin->length / OBJZONE_GRANULE;
	bool in_runs = bin->flags & OBJZONE_REFILL_RUNS;
	struct ozc_zone *zone = access->zone;

	ozc_client_note_active(zone, client);
	while (*done < bin->count) {
		u32 left = bin->count - *done;
		u32 start = in_runs ? ozc_bin_place_run(&zone->fit, bin->length, left) :
				      OZC_FIT_NONE;
		int made;

		in_runs = start != OZC_FIT_NONE;
		if (!in_runs)
			start = ozc_fit_find(&zone->fit, from, granules);
		made = ozc_block_create(access, start, bin->length, fields, handles + *done, left);
		if (made < 0)
			return made;
		*done += made;
		ozc_client_mark(zone, client, start, start + (made - 1) * granules);
		if (!in_runs)
			from = start + made * granules;
	}
	return 0;
}

/* The error that explains why @handle cannot be flushed. */
static int ozc_bin_flush_error(struct ozc_access *access, u32 handle)
{
	struct ozc_block block;

	return ozc_block_get(access, handle, &block) ?:
	       block.status == OBJZONE_BLOCK_DAMAGED ? -EUCLEAN : -EPERM;
}

/* Zero the word of the block at @start, if it is @word. */
static int ozc_bin_uncache(struct ozc_access *access, u32 start, u64 word)
{
	struct objzone_header *header = ozc_access_header(access, start, false);

	if (IS_ERR(header))
		return PTR_ERR(header);
	if (!header || READ_ONCE(header->word) != word)
		return ozc_bin_flush_error(access, ozc_handle_at(start));
	/* No swap is needed: only the caller changes a word that it has cached. */
	WRITE_ONCE(header->word, 0);
	return 0;
}

/* How many of the @count @handles, from the first on, are @length apart. */
static u32 count_adjacent(const u32 *handles, u32 count, u32 length)
{
	u32 run = 1;

	while (run < count && handles[run] == (u64)handles[run - 1] + length)
		run++;
	return run;
}

/* Release @bin's blocks in order until one fails. Returns how many, or an error if none. */
int ozc_bin_flush(struct ozc_access *access, struct ozc_client *client,
		  const struct objzone_bin *bin, const u32 *handles)
{
	u64 word = objzone_word(OBJZONE_STATE_CACHED, client->owner.id, bin->tag);
	u32 done, run, granules = bin->length / OBJZONE_GRANULE;
	bool is_checked = bin->flags & OBJZONE_FLUSH_CHECKED, in_runs = is_checked;
	struct ozc_fit *fit = &access->zone->fit;

	for (done = 0; done < bin->count; done += run) {
		u32 start = ozc_granule_of(handles[done]);

		run = in_runs ? count_adjacent(handles + done, bin->count - done, bin->length) : 1;
		if (handles[done] != ozc_handle_at(start) ||
		    !ozc_fit_has_blocks(fit, start, granules, run)) {
			if (run == 1)
				break;
			/* Go on one by one, up to the handle that is wrong. */
			in_runs = false;
			run = 0;
			continue;
		}
		ozc_platform_will_change(access->zone, start, start + run * granules);
		/*
		 * Finding a header's page costs more here than all the rest of a flush, while
		 * the client has it mapped and can check it for free. If the client has done
		 * so, checking one header is enough to catch a call to the wrong zone.
		 */
		if (!done || !is_checked) {
			int ret = ozc_bin_uncache(access, start, word);

			if (ret)
				return (int)done ?: ret;
		}
		ozc_fit_release(fit, start, granules, run);
	}
	return (int)done ?: ozc_bin_flush_error(access, handles[0]);
}
