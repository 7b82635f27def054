/* SPDX-License-Identifier: MIT */
/* The fast path of an allocation, which takes a block from one of the thread's bins. */
#ifndef OZ_HEAP_BINS_TAKE_H
#define OZ_HEAP_BINS_TAKE_H

#include "heap/bins/cache.h"

#define OZ_TAKE_FAST static inline __attribute__((always_inline))

/* Up to this size, a few stores are quicker than a call. */
#define OZ_SHORT_CLEAR 128U

/* A block has room for whole granules. The barrier keeps the loop from becoming a call again. */
OZ_TAKE_FAST void oz_clear_payload(char *payload, uint32_t size)
{
	if (size > OZ_SHORT_CLEAR) {
		memset(payload, 0, size);
		return;
	}
	for (const char *end = payload + size; payload < end; payload += OBJZONE_GRANULE) {
		memset(payload, 0, OBJZONE_GRANULE);
		atomic_signal_fence(memory_order_seq_cst);
	}
}

/* Make an object of the bin's next block, if there is one and it is still ours. */
OZ_TAKE_FAST oz_handle oz_bin_take(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin,
				   uint32_t size, unsigned int flags, uint16_t type)
{
	oz_handle object = bin->top[-1];
	struct oz_header *header;
	uint32_t serial;

	if (unlikely(!object))
		return 0;
	header = oz_header(zone, object);
	if (unlikely(!oz_pair_is(&header->word, &bin->word)))
		return 0;
	oz_assert(bin->top > bin->slots && size <= bin->max_size);
	oz_assert(cache->serial != cache->serial_end);
	serial = cache->serial++;
	bin->top--;
	/* Pairs with the smp_rmb() in ozc_block_status(): new fields imply that the old word is gone. */
	oz_pair_store(&header->fields, oz_fields(object, size, type, serial));
	if (oz_is_to_clear(flags))
		oz_clear_payload((char *)(header + 1), size);
	/*
	 * No swap is needed. Only the sweep changes another's cached word, and the status
	 * mapping keeps this client from being swept for as long as this process can run.
	 * The release pairs with every acquire of the word, here and in the back end.
	 */
	oz_pair_store(&header->word,
		      objzone_word(OBJZONE_STATE_LIVE, flags & OZ_OWNED ? zone->client : 0, serial));
	return object;
}

/* Gives 0 unless the thread's latest cache is ready for this. */
OZ_TAKE_FAST oz_handle oz_alloc_cached(struct oz_zone *zone, size_t size, unsigned int flags,
				       uint16_t type)
{
	struct oz_cache *cache = oz_cache_latest(zone);

	if (unlikely(!oz_cache_is_for(cache, zone) || size > OZ_CLASS_MAX_SIZE ||
		     cache->serial == cache->serial_end))
		return 0;
	return oz_bin_take(zone, cache, oz_bin_for(cache, size), (uint32_t)size, flags, type);
}

#endif /* OZ_HEAP_BINS_TAKE_H */
