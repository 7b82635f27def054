// SPDX-License-Identifier: MIT
/* Explaining why an allocation found no room, which may be that bins have it. */
#include <stdio.h>
#include <stdlib.h>

#include "heap/private.h"

#define NAMED_HOLDERS 3

/*
 * Only a walk of the zone shows whose bins are in the way, but a program may use ENOSPC as
 * its signal to evict. So after its first few failures, a client walks just often enough
 * that each failure costs about this many blocks.
 */
#define FREE_SURVEYS		16
#define BLOCKS_PER_FAILURE	1024

struct holder {
	uint32_t client;
	uint32_t bytes;
};

/**
 * struct survey - what a walk has found so far
 * @length: of the block that did not fit
 * @gap_start: the end of the last block that is not cached
 * @would_fit: there would be room if no block were cached
 * @bytes: in cached blocks
 * @holders: a struct holder for each client that has some
 */
struct survey {
	uint32_t length;
	uint32_t gap_start;
	bool would_fit;
	uint32_t bytes;
	struct oz_array holders;
};

static int survey_block(const struct objzone_block *block, void *arg)
{
	uint32_t offset = oz_block_offset(block->handle);
	struct survey *survey = arg;
	struct holder *holders = survey->holders.items;

	if (block->status != OBJZONE_BLOCK_CACHED) {
		survey->would_fit |= offset - survey->gap_start >= survey->length;
		survey->gap_start = offset + block->length;
		return 0;
	}

	survey->bytes += block->length;
	/* A client's blocks tend to lie together, so the latest holder is tried first. */
	for (uint32_t i = survey->holders.count; i--;) {
		if (holders[i].client == block->owner) {
			holders[i].bytes += block->length;
			return 0;
		}
	}
	return oz_array_append(&survey->holders, (&(struct holder){ block->owner, block->length }));
}

static int largest_first(const void *a, const void *b)
{
	const struct holder *one = a, *other = b;

	if (one->bytes != other->bytes)
		return one->bytes > other->bytes ? -1 : 1;
	return (one->client > other->client) - (one->client < other->client);
}

/* @text has room for the longest list. */
static void list_holders(struct oz_zone *zone, struct oz_array *array, char *text)
{
	const struct holder *holders = array->items;

	qsort(array->items, array->count, sizeof(*holders), largest_first);
	for (uint32_t i = 0; i < array->count && i < NAMED_HOLDERS; i++) {
		struct oz_client_info info = { .pid = 0 };

		/* A client that has just left keeps a pid of 0, as one in another namespace does. */
		oz_cmd_client_info(zone, holders[i].client, &info);
		text += sprintf(text, "%sclient %u (pid %d%s) has %u", i ? ", " : "", holders[i].client,
				info.pid, holders[i].client == zone->client ? ", this one" : "",
				holders[i].bytes);
	}
	if (array->count > NAMED_HOLDERS)
		sprintf(text, ", and %u more have the rest", array->count - NAMED_HOLDERS);
}

static bool may_survey(struct oz_zone *zone, uint32_t blocks)
{
	/* This only counts, and pairs with nothing. */
	uint32_t earlier = atomic_fetch_add_explicit(&zone->times_full, 1, memory_order_relaxed);

	return earlier < FREE_SURVEYS || !(earlier % (blocks / BLOCKS_PER_FAILURE + 1));
}

#define NO_ROOM "cannot allocate %u bytes and a 16-byte header: %llu bytes are free and the largest gap has %llu; "

/* No gap fits an object of @size bytes, although this thread's bins are empty. */
int oz_fail_full(struct oz_zone *zone, uint32_t size)
{
	struct survey survey = { .length = objzone_block_length(size) };
	char holders[(NAMED_HOLDERS + 1) * 64];
	struct objzone_stat stat;
	bool is_known;

	if (oz_backend_call(zone, OBJZONE_IOC_STAT, &stat))
		return oz_fail_call(zone, -ENOSPC, "allocate");

	is_known = may_survey(zone, (uint32_t)stat.blocks) && !oz_walk(zone, survey_block, &survey);
	survey.would_fit |= zone->size - survey.gap_start >= survey.length;
	if (!is_known || !survey.would_fit || !survey.bytes) {
		free(survey.holders.items);
		return oz_fail(-ENOSPC, NO_ROOM "free objects, or size the zone with oz_size_for()%s", size,
			       stat.size - stat.block_bytes, stat.largest_free,
			       is_known ? "" : "; 'objzone clients' shows what bins hold");
	}

	list_holders(zone, &survey.holders, holders);
	free(survey.holders.items);
	return oz_fail(-ENOSPC,
		       NO_ROOM "it would fit but for %u bytes in other threads' bins, of which %s; have threads call oz_flush() before they go idle, or count them in oz_size_for()",
		       size, stat.size - stat.block_bytes, stat.largest_free, survey.bytes, holders);
}
