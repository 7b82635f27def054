// SPDX-License-Identifier: MIT
/*
 * Parking the blocks for which a bin has no room. A garbage collector or a level frees far more at
 * a time than a bin may hold, and soon wants them back. Deeper bins would break the bound on a
 * zone's size, but parked blocks cannot: the back end reclaims them all before space gets short.
 *
 * Their handles are in parcels of private memory. That is mapped and not from malloc(), since a
 * program may have put its own malloc() in the zone.
 */
#include <sys/param.h>

#include "heap/bins/cache.h"

/* They take 2 MiB of address space, for half a million blocks. The first stands for none. */
#define PARCELS 16384U

/* With this many, a parcel fills two cache lines. */
#define PARCEL_BLOCKS 30U

/* It is on a bin's stack, or on the stack of those that are unused. */
struct oz_parcel {
	uint32_t below;
	uint32_t count;
	oz_handle handles[PARCEL_BLOCKS];
};

/*
 * If the back end has reclaimed the parked blocks, forget them. Their places may have been reused
 * or trimmed, so their headers are left alone.
 */
static void catch_up(const struct oz_zone *zone, struct oz_cache *cache)
{
	if (likely(zone->status->parking == cache->parking.generation) || !cache->parking.generation)
		return;
	for (struct oz_bin *bin = cache->bins; bin < cache->bins + OZ_CLASSES; bin++) {
		bin->drawn -= MIN(bin->parked, bin->drawn);
		bin->parked = bin->parcel = 0;
	}
	cache->parking = (struct oz_parking){ .parcels = cache->parking.parcels };
}

/* Telling the back end saves it a search for parked blocks in zones where there are none. */
static bool may_park(struct oz_zone *zone, struct oz_parking *parking)
{
	if (!parking->generation && !parking->has_ended) {
		int ret = oz_backend_call(zone, OBJZONE_IOC_PARK, NULL);

		parking->generation = (uint32_t)MAX(ret, 0);
		parking->has_ended = ret < 0;
	}
	return parking->generation;
}

static void move_parcel(const struct oz_parking *parking, uint32_t *from, uint32_t *to)
{
	uint32_t index = *from;

	oz_assert(index && index <= parking->highest);
	*from = parking->parcels[index].below;
	parking->parcels[index].below = *to;
	*to = index;
}

static struct oz_parcel *add_parcel(struct oz_parking *parking, struct oz_bin *bin)
{
	void *parcels = parking->parcels;

	if (!parcels && oz_os_map_private(PARCELS * sizeof(*parking->parcels), &parcels))
		return NULL;
	parking->parcels = parcels;
	if (!parking->unused) {
		if (parking->highest == PARCELS - 1)
			return NULL;
		parking->unused = ++parking->highest;
		parking->parcels[parking->unused].below = 0;
	}
	move_parcel(parking, &parking->unused, &bin->parcel);
	return &parking->parcels[bin->parcel];
}

/* Take up to @most handles from the top parcel. Those that are still parked go into the bin. */
static void take_back(const struct oz_zone *zone, struct oz_parking *parking, struct oz_bin *bin, uint32_t most)
{
	const uint64_t parked = objzone_parked_word(zone->client, bin->granules * OBJZONE_GRANULE);
	struct oz_parcel *parcel = &parking->parcels[bin->parcel];
	uint32_t count = MIN(most, parcel->count);
	const oz_handle *first = parcel->handles + parcel->count - count;
	oz_handle *top = bin->top;

	oz_assert(bin->parcel && parcel->count <= bin->parked && bin->parked <= parking->blocks);
	for (uint32_t i = 0; i < count; i++) {
		/* This races with the swap by which the back end reclaims the block. */
		if (likely(atomic_compare_exchange_strong(&oz_header(zone, first[i])->word.whole,
							  &(uint64_t){ parked }, bin->word)))
			*top++ = first[i];
	}
	bin->top = top;
	bin->parked -= count;
	parking->blocks -= count;
	parcel->count -= count;
	if (parcel->count)
		return;
	move_parcel(parking, &bin->parcel, &parking->unused);

	/* The next ones have gone cold, and the swaps would wait for each in turn. */
	parcel = &parking->parcels[bin->parcel];
	for (uint32_t i = 0; i < parcel->count; i++)
		__builtin_prefetch(oz_header(zone, parcel->handles[i]), 1);
}

/* Park the newest of @bin's blocks, whose headers are likely to be in the CPU's cache. */
bool oz_park(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin)
{
	const uint64_t word = bin->word, parked = objzone_parked_word(zone->client, bin->granules * OBJZONE_GRANULE);
	uint32_t kept = 0, count = MIN((oz_bin_count(bin) + 1) / 2, PARCEL_BLOCKS);
	struct oz_parking *parking = &cache->parking;
	struct oz_parcel *parcel;

	catch_up(zone, cache);
	/* A thread that frees what others allocate would only hoard it. */
	if (!count || bin->parked + count > bin->drawn || !may_park(zone, parking))
		return false;
	parcel = add_parcel(parking, bin);
	if (!parcel)
		return false;

	bin->top -= count;
	for (const oz_handle *slot = bin->top, *end = slot + count; slot < end; slot++) {
		struct oz_header *header = oz_header(zone, *slot);

		/* If the word has changed, a stray write has taken the block from us. */
		if (likely(oz_pair_is(&header->word, &word))) {
			oz_pair_store(&header->word, parked);
			parcel->handles[kept++] = *slot;
		}
	}
	parcel->count = kept;
	bin->parked += kept;
	parking->blocks += kept;

	/* Pairs with the smp_mb() in ozc_reclaim_parked(): either it finds these words, or we see it begin. */
	atomic_thread_fence(memory_order_seq_cst);
	if (likely(kept && zone->status->parking == parking->generation))
		return true;
	take_back(zone, parking, bin, kept);
	return false;
}

/* Move up to @most of @bin's parked blocks into it. */
void oz_unpark(const struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin, uint32_t most)
{
	oz_assert(most && bin->top + most <= bin->limit);
	catch_up(zone, cache);
	cache->parking.passed_over = 0;
	if (bin->parked)
		take_back(zone, &cache->parking, bin, most);
}

/* Whatever is still parked is left to the sweep. */
void oz_parking_destroy(const struct oz_parking *parking)
{
	oz_os_unmap(parking->parcels, PARCELS * sizeof(*parking->parcels));
}
