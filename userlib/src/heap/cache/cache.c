// SPDX-License-Identifier: MIT
/* Taking a block from a cache and putting one there, where the fast paths cannot. */
#include <sys/param.h>

#include "heap/cache/free.h"

/* Forget all blocks if the back end has reclaimed them. Returns whether the cache may be used. */
static bool catch_up(const struct oz_zone *zone, struct oz_cache *cache)
{
	uint32_t generation = zone->status->generation;

	if (unlikely(generation != cache->generation)) {
		oz_bins_forget(cache);
		oz_odd_forget(&cache->odd);
		cache->generation = generation;
		atomic_store_explicit(&cache->tally->generation, generation, memory_order_relaxed);
	}
	return generation;
}

/* The thread has come through the door, and a restorer has turned its fast paths off since the last time. */
void oz_cache_resume(const struct oz_zone *zone, struct oz_cache *cache)
{
	/* The restored objects may have serials of the lease. */
	if (cache->lease_epoch != zone->door->lease_epoch) {
		cache->lease_epoch = zone->door->lease_epoch;
		cache->serial_end = cache->serial;
		cache->leased = 0;
	}
	cache->tally->generation = cache->generation;
}

/*
 * Returns whether the thread has a serial. It leases as many again as it has used, which makes
 * trips ever rarer, and bounds what it wastes when it exits. The first lease opens the zone's caches.
 */
static bool have_serial(struct oz_zone *zone, struct oz_cache *cache)
{
	struct objzone_lease lease = { .count = MAX(cache->leased, OBJZONE_LEASE) };

	if (likely(cache->serial != cache->serial_end))
		return true;
	if (oz_backend_call(zone, OBJZONE_IOC_LEASE, &lease))
		return false;
	cache->serial = lease.first;
	cache->serial_end = lease.first + lease.count;
	cache->leased = MIN(cache->leased + lease.count, OBJZONE_MAX_LEASE);
	return true;
}

static bool is_in_use(const struct oz_cache *cache, const struct oz_bin *bin)
{
	return bin < cache->bins + cache->classes;
}

/* The swap fails if a reclaim has just begun, or after a stray write. The block is forgotten either way. */
static oz_handle pop(const struct oz_zone *zone, struct oz_bin *bin)
{
	oz_handle block = *--bin->top;

	return oz_block_hold(oz_header(zone, block), bin->word) ? block : 0;
}

/* Hold a block for @size bytes, and have a serial ready for it. With 0, the back end has to do it. */
oz_handle oz_cache_take(struct oz_zone *zone, struct oz_cache *cache, uint32_t size)
{
	struct oz_bin *source, *bin = size <= OZ_CLASS_MAX_SIZE ? oz_bin_for(cache, size) : NULL;
	oz_handle block;

	if (!have_serial(zone, cache) || !catch_up(zone, cache))
		return 0;
	if (!bin || !is_in_use(cache, bin))
		return oz_odd_take(zone, &cache->odd, size);

	source = oz_bin_or_lender(cache, bin);
	if (source)
		return pop(zone, source);
	block = oz_odd_take(zone, &cache->odd, size);
	if (block)
		return block;
	oz_bins_refill(zone, cache, bin);
	return catch_up(zone, cache) && oz_bin_count(bin) ? pop(zone, bin) : 0;
}

/* A reclaim began before the free that has cached @object, and may have passed it. Returns 0. */
int oz_cache_give_back(struct oz_zone *zone, oz_handle object)
{
	oz_blocks_flush(zone, &object, 1);
	return 0;
}

/*
 * Free @object into the cache, if it is live and sound, and has the serial at @serial, if any.
 * After false, the back end has to free it, or to find what is wrong.
 */
bool oz_cache_put(struct oz_zone *zone, struct oz_cache *cache, oz_handle object, const uint32_t *serial)
{
	struct objzone_extent block = { .handle = object };
	struct oz_header *header = oz_header(zone, object);
	uint32_t offset = oz_block_offset(object);
	struct objzone_header seen;
	struct oz_bin *bin;

	if ((!cache->leased && !have_serial(zone, cache)) || !catch_up(zone, cache))
		return false;
	/* The map is asked first, since reading a header that is not there would allocate its page. */
	if (!oz_is_marked(zone, offset) && (!oz_map_has_start(zone, offset) || oz_marks_add(zone, offset)))
		return false;

	/* Pairs with the release that made the object live, and keeps the map's read after it. */
	seen.word = oz_pair_peek(&header->word);
	if (!oz_looks_live(object, header, &seen) || seen.type >= OBJZONE_TYPE_PERMANENT ||
	    (serial && *serial != objzone_word_serial(seen.word)))
		return false;
	block.length = oz_map_length(zone, offset, zone->size / OBJZONE_GRANULE) * OBJZONE_GRANULE;
	if (block.length < OBJZONE_MIN_BLOCK || seen.size > block.length - OZ_HEADER_SIZE)
		return false;

	bin = oz_bin_with(cache, MIN(block.length / OBJZONE_GRANULE, OZ_CLASS_MAX_GRANULES));
	if (bin->granules * OBJZONE_GRANULE != block.length || !is_in_use(cache, bin))
		bin = NULL;
	if (bin && bin->top >= bin->limit && !oz_bin_make_room(zone, cache, bin))
		return false;
	if (!oz_block_cache(header, seen.word, objzone_cached_word(zone->client, block.length)))
		return false;

	if (!oz_cache_is_current(zone, cache))
		oz_cache_give_back(zone, object);
	else if (bin)
		*bin->top++ = object;
	else
		oz_odd_put(zone, &cache->odd, block, seen.size);
	return true;
}

int oz_cache_flush(struct oz_zone *zone, struct oz_cache *cache)
{
	int ret;

	catch_up(zone, cache);
	ret = oz_bins_flush(zone, cache);
	return ret ? ret : oz_odd_flush(zone, &cache->odd, cache->odd.count);
}
