/* SPDX-License-Identifier: MIT */
/* The fast path of a free, which puts a block in one of the thread's bins. */
#ifndef OZ_HEAP_CACHE_FREE_H
#define OZ_HEAP_CACHE_FREE_H

#include "heap/cache/cache.h"

#define OZ_FREE_FAST static inline __attribute__((always_inline))

/* Whether objects of @type are known to have no containers. The load pairs with nothing, as types never change. */
static inline bool oz_is_flat(const struct oz_zone *zone, uint32_t type)
{
	return !type || type / CHAR_BIT >= ARRAY_SIZE(zone->flat_types) ||
	       atomic_load_explicit(&zone->flat_types[type / CHAR_BIT], memory_order_relaxed) >> type % CHAR_BIT & 1;
}

/*
 * Of racing frees, the swap lets exactly one win. It keeps the reads of the map before it, which
 * pairs with the smp_wmb() in ozc_block_create(). It also keeps the next read of the generation
 * after it, which pairs with the smp_mb() in ozc_reclaim_begin(). The block's region must be
 * marked, or the sweep would not find it after a death.
 */
OZ_FREE_FAST bool oz_block_cache(struct oz_header *header, uint64_t live, uint64_t cached)
{
	return atomic_compare_exchange_strong(&header->word.whole, &live, cached);
}

enum oz_freed {
	OZ_NOT_FREED,
	OZ_FREED,
	OZ_FREED_LATE,	/* a reclaim has just begun, so the caller has to call oz_cache_give_back() */
};

/* Put @object in a bin that has room, if it is live, sound, and exactly of a class's length. */
OZ_FREE_FAST enum oz_freed oz_bin_put(struct oz_zone *zone, struct oz_cache *cache, oz_handle object, bool wants_flat)
{
	struct oz_header *header = oz_header(zone, object);
	struct objzone_header seen;
	struct oz_bin *bin;
	size_t granules;
	oz_handle *top;

	/* Pairs with the release that made the object live, and keeps the map's read after it. */
	seen.word = oz_pair_peek(&header->word);
	granules = oz_map_short_length(zone, oz_block_offset(object), OZ_CLASS_MAX_GRANULES);
	bin = oz_bin_with(cache, granules);
	if (unlikely(bin->granules != granules) || unlikely(!oz_looks_live(object, header, &seen)) ||
	    unlikely(seen.size > bin->max_size) ||
	    (unlikely(seen.type) && (seen.type >= OBJZONE_TYPE_PERMANENT || (wants_flat && !oz_is_flat(zone, seen.type)))))
		return OZ_NOT_FREED;

	top = bin->top;
	if (unlikely(top >= bin->limit) || unlikely(!oz_block_cache(header, seen.word, bin->word)))
		return OZ_NOT_FREED;
	*top = object;
	bin->top = top + 1;
	return likely(oz_cache_is_current(zone, cache)) ? OZ_FREED : OZ_FREED_LATE;
}

/* Free @object if that takes no call. With @wants_flat, that is only if it is known to have no containers. */
OZ_FREE_FAST enum oz_freed oz_free_fast(struct oz_zone *zone, oz_handle object, bool wants_flat)
{
	struct oz_cache *cache = oz_cache_latest(zone);
	uint32_t offset = oz_block_offset(object);
	enum oz_freed freed = OZ_NOT_FREED;

	/* Only regions of the zone are ever marked, so the handle's range needs no test of its own. */
	if (unlikely(!oz_cache_is_for(cache, zone) || offset % OBJZONE_GRANULE ||
		     !atomic_load_explicit(&zone->fast_marked[offset >> OBJZONE_REGION_SHIFT], memory_order_relaxed)))
		return OZ_NOT_FREED;

	if (likely(oz_fast_path_begin(zone, cache->tally)))
		freed = oz_bin_put(zone, cache, object, wants_flat);
	oz_fast_path_end(cache->tally, freed != OZ_NOT_FREED);
	return freed;
}

/* The same, for a caller that can afford a stack frame. Returns whether it has freed @object. */
OZ_FREE_FAST bool oz_try_free(struct oz_zone *zone, oz_handle object, bool wants_flat)
{
	enum oz_freed freed = oz_free_fast(zone, object, wants_flat);

	if (unlikely(freed == OZ_FREED_LATE))
		oz_cache_give_back(zone, object);
	return freed != OZ_NOT_FREED;
}

#endif /* OZ_HEAP_CACHE_FREE_H */
