// SPDX-License-Identifier: MIT
/*
 * The cached blocks that are in no class. Rounding a large block up would waste much, so each has
 * the length that its first object needed, and later ones take the best fit.
 */
#include <sys/param.h>

#include "heap/cache/cache.h"

/* Beside filling a longer block, a round trip costs nothing. Cached, it would push new objects far up the zone. */
#define LONGEST_KEPT	(8U << 20)

/* A thread keeps this much more than it has drawn, so one that only frees hoards little. */
#define SPARE_BYTES	(4U << 20)

/*
 * A block may be twice as long as its object needs, since otherwise a thread would need a great
 * many before it found one every time. But no cache can give that slack back. So once it adds up
 * to one part in SLACK_SHARE of the zone, a block may be only one part in TIGHT_SHARE too long.
 */
#define SLACK_SHARE	32U
#define TIGHT_SHARE	16U

/* How many blocks have at least @length bytes. */
static uint32_t count_fitting(const struct oz_odd_blocks *odd, uint32_t length)
{
	uint32_t first = 0;

	/* The loop has no branch that depends on the lengths, since none could be predicted. */
	for (uint32_t left = odd->count; left > 1; left -= left / 2)
		first += odd->blocks[first + left / 2 - 1].length >= length ? left / 2 : 0;
	return first + (first < odd->count && odd->blocks[first].length >= length);
}

void oz_odd_forget(struct oz_odd_blocks *odd)
{
	odd->drawn -= MIN(odd->bytes, odd->drawn);
	odd->bytes = 0;
	odd->count = 0;
}

/* Give back the @count shortest blocks. After a failure they are left to a reclaim. */
int oz_odd_flush(struct oz_zone *zone, struct oz_odd_blocks *odd, uint32_t count)
{
	oz_handle handles[OBJZONE_MAX_FLUSH];
	int ret = 0;

	while (!ret && count) {
		uint32_t batch;

		for (batch = 0; batch < ARRAY_SIZE(handles) && count; batch++, count--) {
			struct objzone_extent block = odd->blocks[--odd->count];

			handles[batch] = block.handle;
			odd->bytes -= block.length;
		}
		ret = oz_blocks_flush(zone, handles, batch);
	}
	return ret;
}

/* Give back the blocks whose handles are from @start to before @end. Returns whether there were any. */
bool oz_odd_flush_between(struct oz_zone *zone, struct oz_odd_blocks *odd, oz_handle start, oz_handle end)
{
	uint32_t kept = 0, count = odd->count;

	for (uint32_t index = 0; index < count; index++) {
		struct objzone_extent block = odd->blocks[index];

		if (block.handle < start || block.handle >= end) {
			odd->blocks[kept++] = block;
		} else {
			odd->bytes -= block.length;
			oz_blocks_flush(zone, &block.handle, 1);
		}
	}
	odd->count = kept;
	return kept != count;
}

/* The back end has made an object of @size bytes for this thread. */
void oz_odd_note_drawn(struct oz_odd_blocks *odd, uint32_t size)
{
	odd->drawn += MIN(objzone_block_length(size), UINT32_MAX - odd->drawn);
}

static uint32_t slack_of(uint32_t length, uint32_t size)
{
	return length - objzone_block_length(size);
}

/* Whether a block of @length bytes is not too long for an object of @size. */
static bool may_waste(const struct oz_zone *zone, const struct oz_odd_blocks *odd, uint32_t length, uint32_t size)
{
	uint32_t slack = slack_of(length, size), needed = length - slack;

	if (slack <= needed / TIGHT_SHARE)
		return true;
	return slack <= needed && (uint64_t)odd->slack + slack <= zone->size / SLACK_SHARE;
}

/* Other threads free and resize this one's objects too, so the count is only an estimate. */
static void count_slack(struct oz_odd_blocks *odd, uint32_t lost, uint32_t gained)
{
	odd->slack -= MIN(lost, odd->slack);
	odd->slack += MIN(gained, UINT32_MAX - odd->slack);
}

/* The object of @block is about to have @size bytes, which fit. Returns whether the block may stay as long. */
bool oz_odd_may_keep(const struct oz_zone *zone, struct oz_odd_blocks *odd, const struct objzone_block *block,
		     uint32_t size)
{
	bool may_keep;

	count_slack(odd, slack_of(block->length, block->size), 0);
	may_keep = size > block->size || may_waste(zone, odd, block->length, size);
	count_slack(odd, 0, may_keep ? slack_of(block->length, size) : 0);
	return may_keep;
}

/* One more than the index of the block to use for an object of @size bytes, or 0. */
static uint32_t find_fit(const struct oz_zone *zone, const struct oz_odd_blocks *odd, uint32_t size)
{
	uint32_t count = count_fitting(odd, objzone_block_length(size));

	return count && may_waste(zone, odd, odd->blocks[count - 1].length, size) ? count : 0;
}

bool oz_odd_has(const struct oz_zone *zone, const struct oz_odd_blocks *odd, uint32_t size)
{
	return find_fit(zone, odd, size);
}

/* Hold a block for an object of @size bytes, or give 0. */
oz_handle oz_odd_take(const struct oz_zone *zone, struct oz_odd_blocks *odd, uint32_t size)
{
	uint32_t index = find_fit(zone, odd, size);
	struct objzone_extent block;

	if (!index--)
		return 0;
	block = odd->blocks[index];
	odd->count--;
	odd->bytes -= block.length;
	memmove(odd->blocks + index, odd->blocks + index + 1, (odd->count - index) * sizeof(block));
	if (!oz_block_hold(oz_header(zone, block.handle), objzone_cached_word(zone->client, block.length)))
		return 0;
	count_slack(odd, 0, slack_of(block.length, size));
	return block.handle;
}

/* List a @block that has just been cached, and whose object had @size bytes. */
void oz_odd_put(struct oz_zone *zone, struct oz_odd_blocks *odd, struct objzone_extent block, uint32_t size)
{
	uint32_t index;

	count_slack(odd, slack_of(block.length, size), 0);
	if (odd->count == OZ_ODD_BLOCKS)
		oz_odd_flush(zone, odd, OBJZONE_MAX_FLUSH);
	if (block.length > LONGEST_KEPT || (uint64_t)odd->bytes + block.length > (uint64_t)odd->drawn + SPARE_BYTES) {
		oz_blocks_flush(zone, &block.handle, 1);
		return;
	}
	/* Of equal blocks, the latest is the first to be used again. */
	index = count_fitting(odd, block.length);
	memmove(odd->blocks + index + 1, odd->blocks + index, (odd->count - index) * sizeof(block));
	odd->blocks[index] = block;
	odd->count++;
	odd->bytes += block.length;
}
