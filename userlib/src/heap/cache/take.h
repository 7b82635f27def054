/* SPDX-License-Identifier: MIT */
/* The fast path of an allocation, which takes a block from one of the thread's bins. */
#ifndef OZ_HEAP_CACHE_TAKE_H
#define OZ_HEAP_CACHE_TAKE_H

#include "heap/cache/cache.h"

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

/* Make an object of a block that this thread holds, with the cache's next serial. */
OZ_TAKE_FAST void oz_block_make_live(const struct oz_zone *zone, struct oz_cache *cache, struct oz_header *header,
				     oz_handle object, uint32_t size, unsigned int flags, uint16_t type)
{
	uint32_t serial = cache->serial++;

	oz_assert(serial != cache->serial_end);
	/* Pairs with the smp_rmb() in ozc_block_status(): new fields imply that the old word is gone. */
	oz_pair_store(&header->fields, oz_fields(object, size, type, serial));
	/*
	 * No swap is needed. Only the sweep changes another's held word, and the status
	 * mapping keeps this client from being swept for as long as this process can run.
	 * The release pairs with every acquire of the word, here and in the back end.
	 */
	oz_pair_store(&header->word, objzone_word(OBJZONE_STATE_LIVE, flags & OZ_OWNED ? zone->client : 0, serial));
}

/* Gives 0 if the bin has no block. */
OZ_TAKE_FAST oz_handle oz_bin_take(struct oz_zone *zone, struct oz_cache *cache, size_t size, unsigned int flags,
				   uint16_t type)
{
	struct oz_bin *bin = oz_bin_for(cache, size);
	oz_handle *top = bin->top, object = top[-1];
	struct oz_header *header;
	char *later;

	if (unlikely(!object))
		return 0;
	oz_assert(top > bin->slots && size <= bin->max_size);
	bin->top = top - 1;
	/*
	 * A deep bin's blocks have gone cold. A swap waits for its header, and also for the
	 * program's first store to the object before, which may be in the next cache line.
	 */
	later = zone->mapping.base + top[-1 - OZ_BIN_LOOKAHEAD];
	__builtin_prefetch(later - OZ_HEADER_SIZE, 1);
	__builtin_prefetch(later, 1);
	header = oz_header(zone, object);
	if (unlikely(!oz_block_hold(header, bin->word)))
		return 0;
	if (oz_is_to_clear(flags))
		oz_clear_payload((char *)(header + 1), (uint32_t)size);
	oz_block_make_live(zone, cache, header, object, (uint32_t)size, flags, type);
	return object;
}

/* Gives 0 unless the thread's latest cache is ready for this, and its bin has a block. */
OZ_TAKE_FAST oz_handle oz_alloc_cached(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type)
{
	struct oz_cache *cache = oz_cache_latest(zone);
	oz_handle object = 0;

	if (unlikely(!oz_cache_is_for(cache, zone) || size > OZ_CLASS_MAX_SIZE || cache->serial == cache->serial_end))
		return 0;

	if (likely(oz_fast_path_begin(zone, cache->tally)))
		object = oz_bin_take(zone, cache, size, flags, type);
	oz_fast_path_end(cache->tally, object);
	return object;
}

#endif /* OZ_HEAP_CACHE_TAKE_H */
