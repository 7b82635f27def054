/* SPDX-License-Identifier: MIT */
/* The fast path of a free, which puts a block in one of the thread's bins. */
#ifndef OZ_HEAP_BINS_FREE_H
#define OZ_HEAP_BINS_FREE_H

#include "heap/bins/cache.h"

#define OZ_FREE_FAST static inline __attribute__((always_inline))

/* Whether objects of @type are known to have no containers. The load pairs with nothing, as types never change. */
static inline bool oz_is_flat(const struct oz_zone *zone, uint32_t type)
{
	return !type || type / CHAR_BIT >= ARRAY_SIZE(zone->flat_types) ||
	       atomic_load_explicit(&zone->flat_types[type / CHAR_BIT], memory_order_relaxed) >> type % CHAR_BIT & 1;
}

/*
 * Put @object in a bin that has room, if it is live, sound, exactly of a class's
 * length, and has the serial at @serial, if any. If only room is lacking, sets @full to the bin.
 * Its region must be marked, or the sweep would not find the block after a death.
 */
OZ_FREE_FAST bool oz_free_cached(struct oz_zone *zone, struct oz_cache *cache, oz_handle object,
				 const uint32_t *serial, bool wants_flat, struct oz_bin **full)
{
	struct oz_header *header = oz_header(zone, object);
	struct objzone_header seen;
	struct oz_bin *bin;
	uint32_t granules;
	oz_handle *top;
	uint64_t word;

	/* Pairs with the release that made the object live, and keeps the map's read after it. */
	seen.word = word = oz_pair_peek(&header->word);
	granules = oz_map_length(zone, oz_block_offset(object), OZ_CLASS_MAX_GRANULES);
	bin = oz_bin_with(cache, granules);
	/* In this order, no register has to be saved. */
	if (unlikely(bin->granules != granules) || unlikely(!oz_looks_live(object, header, &seen)) ||
	    unlikely(seen.size > bin->max_size) ||
	    (unlikely(seen.type) && (seen.type >= OBJZONE_TYPE_PERMANENT || (wants_flat && !oz_is_flat(zone, seen.type)))) ||
	    (serial && *serial != objzone_word_serial(word)))
		return false;

	top = bin->top;
	if (unlikely(top >= bin->limit)) {
		*full = bin;
		return false;
	}
	/*
	 * Of racing frees, the swap lets exactly one win. Its release keeps the reads of the
	 * map before it, and pairs with the smp_wmb() in ozc_block_create().
	 */
	if (unlikely(!atomic_compare_exchange_strong_explicit(&header->word.whole, &word, bin->word,
							      memory_order_acq_rel,
							      memory_order_relaxed)))
		return false;
	*top = object;
	bin->top = top + 1;
	return true;
}

/* Whether it could free @object with no call. With @wants_flat, that is only if it is known to have no containers. */
OZ_FREE_FAST bool oz_free_fast(struct oz_zone *zone, oz_handle object, bool wants_flat)
{
	struct oz_cache *cache = oz_cache_latest(zone);
	uint32_t offset = oz_block_offset(object);
	struct oz_bin *full;

	/* Only regions of the zone are ever marked, so the handle's range needs no test of its own. */
	return likely(oz_cache_is_for(cache, zone) && !(offset % OBJZONE_GRANULE) &&
		      atomic_load_explicit(&zone->fast_marked[offset >> OBJZONE_REGION_SHIFT], memory_order_relaxed)) &&
	       oz_free_cached(zone, cache, object, NULL, wants_flat, &full);
}

#endif /* OZ_HEAP_BINS_FREE_H */
