// SPDX-License-Identifier: MIT
/*
 * The bins of a cache. A bin may keep as many blocks as it has ever drawn from the back end, so a
 * thread that repeats itself soon needs the back end no more. One that only frees hoards little.
 *
 * Nothing here depends on time or on the width, so the same calls give the same handles.
 */
#include <sys/param.h>

#include "heap/cache/cache.h"

/* No class's blocks are longer than this part of the zone. */
#define ZONE_SHARE	1024U

/* What a bin may keep besides, within these counts. It gives back half as many at a time. */
#define SPARE_BYTES	(256U << 10)
#define FEWEST_SPARE	16U
#define MOST_SPARE	(2 * OBJZONE_MAX_FLUSH)

/* A refill brings a bin up to this part of what it has drawn, so the trips grow as a logarithm. */
#define STOCK_SHARE	16U
#define LEAST_STOCK	2U
/* All bins together are stocked with at most this much, since its pages may have to be faulted in. */
#define STOCK_BYTES	(OBJZONE_MAX_REFILL / 2)

/*
 * An empty bin borrows from the next few classes. That evens out their random swings, and saves
 * more memory than the longer blocks waste. But a whole level must not end up in longer blocks,
 * so a bin that has more than MOST_LENT to spare lends none.
 */
#define BORROW_CLASSES	4
#define MOST_LENT	128U

/* Linux maps this much around a read that faults, by default. */
#define MAPPED_AT_ONCE	0x10000U

#define FIRST_ROOM	64U
#define FEWEST_SLOTS	0x10000U

_Static_assert(OZ_CLASSES <= OBJZONE_MAX_WANTS, "one refill can serve all bins");

/* What a bin has until it needs a stack. It is never written. */
static oz_handle no_slots[OZ_BIN_LOOKAHEAD + 1];

static uint32_t length_of(const struct oz_bin *bin)
{
	return bin->granules * OBJZONE_GRANULE;
}

static uint32_t spare_depth(const struct oz_bin *bin)
{
	return MIN(MAX(SPARE_BYTES / length_of(bin), FEWEST_SPARE), MOST_SPARE);
}

static uint32_t depth_of(const struct oz_bin *bin)
{
	return spare_depth(bin) + bin->drawn;
}

static void set_limit(struct oz_bin *bin)
{
	bin->limit = bin->slots + MIN(bin->room, depth_of(bin));
}

void oz_bins_init(struct oz_cache *cache, const struct oz_zone *zone)
{
	uint32_t granules = 0;

	for (unsigned int class = 0; class < OZ_CLASSES; class++) {
		struct oz_bin *bin = &cache->bins[class];
		uint32_t length = oz_class_length(class);

		bin->word = objzone_cached_word(zone->client, length);
		bin->top = bin->limit = bin->slots = no_slots + ARRAY_SIZE(no_slots);
		bin->granules = length / OBJZONE_GRANULE;
		bin->max_size = length - OZ_HEADER_SIZE;
		if (length <= zone->size / ZONE_SHARE)
			cache->classes++;
		while (granules <= bin->granules)
			cache->bin_offsets[granules++] = (uint16_t)((char *)bin - (char *)cache);
	}
}

/* The stacks are mapped, and not from malloc(), since a program may have put its own malloc() in the zone. */
static void unmap_stacks(const struct oz_stacks *stacks)
{
	oz_os_unmap(stacks->slots, stacks->count * sizeof(*stacks->slots));
}

void oz_bins_destroy(const struct oz_cache *cache)
{
	unmap_stacks(&cache->stacks);
}

/* Move @bin to unused slots, which leaves a 0 below it. */
static void move_stack(struct oz_stacks *stacks, struct oz_bin *bin, uint32_t room)
{
	oz_handle *slots = stacks->slots + stacks->used + 1;

	stacks->used += 1 + room;
	oz_assert(stacks->used <= stacks->count && room >= oz_bin_count(bin));
	bin->top = mempcpy(slots, bin->slots, oz_bin_count(bin) * sizeof(*slots));
	bin->slots = slots;
	bin->room = room;
	set_limit(bin);
}

/* Pack all stacks into a new mapping, which has plenty more than @extra slots left. */
static bool grow_stacks(struct oz_cache *cache, size_t extra)
{
	struct oz_stacks grown = { .count = extra, .used = OZ_BIN_LOOKAHEAD };
	void *slots = NULL;

	oz_for_each_bin(bin, cache)
		grown.count += 1 + bin->room;
	grown.count = MAX(3 * grown.count, FEWEST_SLOTS);
	if (oz_os_map_private(grown.count * sizeof(*grown.slots), &slots))
		return false;
	grown.slots = slots;
	oz_for_each_bin(bin, cache)
		move_stack(&grown, bin, bin->room);
	unmap_stacks(&cache->stacks);
	cache->stacks = grown;
	return true;
}

/* Returns whether @bin has room for @count handles. */
static bool reserve(struct oz_cache *cache, struct oz_bin *bin, uint32_t count)
{
	uint32_t room = MAX(MAX(2 * bin->room, count), FIRST_ROOM);

	if (count <= bin->room)
		return true;
	if (cache->stacks.count - cache->stacks.used <= room && !grow_stacks(cache, 1 + room))
		return false;
	move_stack(&cache->stacks, bin, room);
	return true;
}

static void drop(struct oz_bin *bin)
{
	bin->drawn -= MIN(oz_bin_count(bin), bin->drawn);
	bin->top = bin->limit = bin->slots;
}

/* Their blocks have been reclaimed, and may have been reused or trimmed, so this reads no header. */
void oz_bins_forget(struct oz_cache *cache)
{
	oz_for_each_bin(bin, cache)
		drop(bin);
}

/* Append, for each bin, its count, what it has drawn, and its handles. */
int oz_bins_save(struct oz_cache *cache, struct oz_array *numbers)
{
	oz_for_each_bin(bin, cache) {
		const uint32_t head[] = { oz_bin_count(bin), bin->drawn };

		if (oz_array_extend(numbers, head, ARRAY_SIZE(head), sizeof(*head)) ||
		    oz_array_extend(numbers, bin->slots, head[0], sizeof(*head)))
			return -ENOMEM;
	}
	return 0;
}

int oz_bins_reserve_saved(struct oz_cache *cache, const uint32_t *numbers)
{
	oz_for_each_bin(bin, cache) {
		if (!reserve(cache, bin, numbers[0]))
			return -ENOMEM;
		numbers += 2 + numbers[0];
	}
	return 0;
}

void oz_bins_put_back(struct oz_cache *cache, const uint32_t *numbers)
{
	oz_for_each_bin(bin, cache) {
		bin->top = mempcpy(bin->slots, numbers + 2, numbers[0] * sizeof(*numbers));
		bin->drawn = numbers[1];
		set_limit(bin);
		/* While the caches are closed, this is what turns the fast free off. */
		if (!cache->generation)
			bin->limit = bin->slots;
		numbers += 2 + numbers[0];
	}
}

int oz_bins_flush(struct oz_zone *zone, struct oz_cache *cache)
{
	oz_for_each_bin(bin, cache) {
		int ret = oz_blocks_flush(zone, bin->slots, oz_bin_count(bin));

		if (ret)
			return ret;
		drop(bin);
	}
	return 0;
}

/* @bin is at its limit. Returns whether it can now take another block. */
bool oz_bin_make_room(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin)
{
	uint32_t count = oz_bin_count(bin), batch = MIN(spare_depth(bin) / 2, count);

	if (count >= depth_of(bin) || !reserve(cache, bin, count + 1)) {
		if (oz_blocks_flush(zone, bin->top - batch, batch))
			return false;
		bin->top -= batch;
	}
	set_limit(bin);
	return bin->top < bin->limit;
}

/* How many blocks a refill leaves in @bin, if it may have one in @share of those that it has drawn. */
static uint32_t stock_of(const struct oz_bin *bin, uint32_t share)
{
	return MIN(LEAST_STOCK + bin->drawn / share, UINT16_MAX);
}

/* @bin if it has a block, or else one that can lend it a longer block, or NULL. */
struct oz_bin *oz_bin_or_lender(struct oz_cache *cache, struct oz_bin *bin)
{
	const struct oz_bin *last = bin + MIN(BORROW_CLASSES, cache->bins + cache->classes - 1 - bin);

	if (oz_bin_count(bin))
		return bin;
	for (struct oz_bin *lender = bin + 1; lender <= last && 2 * lender->granules <= 3 * bin->granules; lender++) {
		uint32_t stock = stock_of(lender, STOCK_SHARE);

		if (oz_bin_count(lender) > stock && oz_bin_count(lender) - stock <= MOST_LENT)
			return lender;
	}
	return NULL;
}

static uint32_t stock_share(struct oz_cache *cache)
{
	uint64_t bytes = 0;

	oz_for_each_bin(bin, cache)
		bytes += (uint64_t)bin->drawn * length_of(bin);
	return (uint32_t)MAX(bytes / STOCK_BYTES, STOCK_SHARE);
}

/* What @bin asks of a refill, for which it has room. */
static struct objzone_want want_of(struct oz_cache *cache, struct oz_bin *bin, uint32_t share)
{
	uint32_t count = oz_bin_count(bin), stock = stock_of(bin, share);

	if (count >= stock - stock / 4 || !reserve(cache, bin, stock))
		return (struct objzone_want){ 0, 0 };
	return (struct objzone_want){ (uint16_t)bin->granules, (uint16_t)(stock - count) };
}

/* The back end has made the pages. A read maps many of them at once, where each swap would fault. */
static void map_pages(const struct oz_zone *zone, struct objzone_run run)
{
	uint32_t length = run.granules * OBJZONE_GRANULE, step = MAX(MAPPED_AT_ONCE / length, 1);

	for (uint32_t index = 0; index < run.count; index += step)
		oz_pair_peek(&oz_header(zone, run.handle + index * length)->word);
	oz_pair_peek(&oz_header(zone, run.handle + (run.count - 1U) * length)->word);
}

/* The lowest block is to be used first. */
static void push_run(struct oz_zone *zone, struct oz_bin *bin, struct objzone_run run)
{
	uint32_t length = length_of(bin);

	oz_assert(oz_bin_count(bin) + run.count <= bin->room);
	for (uint32_t index = run.count; index--;)
		*bin->top++ = run.handle + index * length;
	map_pages(zone, run);
	/* The back end marks where it writes our id, so freeing these blocks need not. */
	oz_marks_note(zone, oz_block_offset(run.handle), (run.count - 1U) * length + 1);
	/* A thread that allocates for others to free draws without end, and must not get a bin to match. */
	bin->drawn = MIN(bin->drawn + run.count, zone->size / length);
	set_limit(bin);
}

/* Fill the bin that is @empty. The same trip tops up all others that are in use, which saves one for each. */
void oz_bins_refill(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *empty)
{
	struct objzone_run runs[OBJZONE_SAFE_BATCH];
	struct objzone_refill request = {
		.runs = (uintptr_t)runs,
		.count = ARRAY_SIZE(runs),
		.generation = cache->generation,
	};
	struct objzone_want *want = request.wants;
	uint32_t share = stock_share(cache);
	int count;

	*want++ = want_of(cache, empty, share);
	oz_for_each_bin(bin, cache) {
		if (bin != empty && bin->drawn)
			*want++ = want_of(cache, bin, share);
	}
	for (count = oz_backend_call(zone, OBJZONE_IOC_REFILL, &request); count > 0; count--)
		push_run(zone, oz_bin_with(cache, runs[count - 1].granules), runs[count - 1]);
}
