/* SPDX-License-Identifier: MIT */
/*
 * Each thread's cache of blocks that it can hand out without the back end.
 *
 * A cache is private memory, and only a hint. The header's word says that a block is cached, and
 * both the thread and the back end take it with a swap of that word. So the back end can have any
 * cached block at any time, whether its thread is idle, stopped or dead.
 */
#ifndef OZ_HEAP_CACHE_H
#define OZ_HEAP_CACHE_H

#include "heap/private.h"

/* Blocks of 2 to 16 granules, then eight lengths per doubling up to 16 KiB. */
#define OZ_CLASSES		63
#define OZ_CLASS_MAX_GRANULES	(OBJZONE_SMALL_BLOCK / OBJZONE_GRANULE)
#define OZ_CLASS_MAX_SIZE	(OZ_CLASS_MAX_GRANULES * OBJZONE_GRANULE - OZ_HEADER_SIZE)

/* Taking a block from a bin prefetches the header of the one that is this far below it. */
#define OZ_BIN_LOOKAHEAD	4

#define OZ_ODD_BLOCKS		1024U

/**
 * struct oz_bin - a stack of cached blocks of one class
 * @word: the header word of each of them
 * @top: just above the handle that is next to be used. Below the last lies a 0.
 * @limit: @top when the bin can take no more without oz_bin_make_room()
 * @granules: their length
 * @max_size: of an object in one of them
 * @slots: @top when the bin is empty
 * @room: how many handles fit at @slots
 * @drawn: how many blocks it has had from the back end, less those that were reclaimed
 */
struct oz_bin {
	uint64_t word;
	oz_handle *top;
	oz_handle *limit;
	uint32_t granules;
	uint32_t max_size;
	oz_handle *slots;
	uint32_t room;
	uint32_t drawn;
};

/**
 * struct oz_stacks - the mapping that holds all the stacks of a cache's bins
 * @slots: NULL until a bin needs some
 * @count: how many it has
 * @used: how many of them have been given out
 */
struct oz_stacks {
	oz_handle *slots;
	size_t count;
	size_t used;
};

/**
 * struct oz_odd_blocks - the cached blocks whose length is no class's, which are mostly large
 * @bytes: their lengths together
 * @drawn: the bytes that the thread has had from the back end in such blocks
 * @slack: the bytes that its objects waste in such blocks that were too long for them
 * @count: of @blocks
 * @blocks: from the longest to the shortest
 */
struct oz_odd_blocks {
	uint32_t bytes;
	uint32_t drawn;
	uint32_t slack;
	uint32_t count;
	struct objzone_extent blocks[OZ_ODD_BLOCKS];
};

/**
 * struct oz_cache - one thread's blocks of one zone
 * @zone: NULL once the zone is closed; the thread then frees this
 * @tally: where it counts its calls, for a restore or a snapshot to see
 * @serial: the next serial number
 * @serial_end: the end of its lease of those
 * @generation: the anchor's, when the thread last looked. With 0, the cache is empty and takes nothing.
 * @leased: how many serials it has had, up to OBJZONE_MAX_LEASE
 * @lease_epoch: the door's, when it had those
 * @classes: how many of @bins it uses. A small zone cannot afford to round long blocks up.
 * @stacks: of the bins
 * @next: the thread's next cache, or an empty one that ends every list
 * @tls_offset: of that list's head, for the zone's cache_offset; 0 if the fast paths cannot be used
 * @link: in the zone's list; under oz_lock()
 * @bin_offsets: for each length in granules, the offset of its bin in this struct
 * @bins: by class
 * @odd: all other blocks
 */
struct oz_cache {
	struct oz_zone *_Atomic zone;
	struct oz_tally *tally;
	uint32_t serial;
	uint32_t serial_end;
	uint32_t generation;
	uint32_t leased;
	uint32_t lease_epoch;
	uint32_t classes;
	struct oz_stacks stacks;
	struct oz_cache *next;
	uintptr_t tls_offset;
	LIST_ENTRY(oz_cache) link;
	uint16_t bin_offsets[OZ_CLASS_MAX_GRANULES + 1];
	struct oz_bin bins[OZ_CLASSES];
	struct oz_odd_blocks odd;
};

#define oz_for_each_bin(bin, cache) \
	for (struct oz_bin *(bin) = (cache)->bins; (bin) < (cache)->bins + (cache)->classes; (bin)++)

static inline bool oz_has_caches(const struct oz_zone *zone)
{
	return !(zone->flags & (OZ_EXACT | OZ_RDONLY)) && zone->block_map && !zone->is_debug;
}

static inline uint32_t oz_bin_count(const struct oz_bin *bin)
{
	return (uint32_t)(bin->top - bin->slots);
}

/* The first bin whose blocks have at least this many granules. */
static inline struct oz_bin *oz_bin_with(struct oz_cache *cache, size_t granules)
{
	return (struct oz_bin *)(void *)((char *)cache + cache->bin_offsets[granules]);
}

static inline struct oz_bin *oz_bin_for(struct oz_cache *cache, size_t size)
{
	return oz_bin_with(cache, (OZ_HEADER_SIZE + size + OBJZONE_GRANULE - 1) / OBJZONE_GRANULE);
}

/*
 * The cache that this thread used last, which may be another zone's or no zone's. While
 * the fast paths are off it is not even a cache, so ask oz_cache_is_for() first.
 */
static inline struct oz_cache *oz_cache_latest(const struct oz_zone *zone)
{
	return oz_os_tls_pointer(atomic_load_explicit(&zone->cache_offset, memory_order_relaxed));
}

static inline bool oz_cache_is_for(const struct oz_cache *cache, const struct oz_zone *zone)
{
	/* A thread reads only its own caches, so this pairs with nothing. */
	return atomic_load_explicit(&cache->zone, memory_order_relaxed) == zone;
}

/* Whether no reclaim has begun since the cache's blocks were listed. */
static inline bool oz_cache_is_current(const struct oz_zone *zone, const struct oz_cache *cache)
{
	return zone->status->generation == cache->generation;
}

/*
 * Count the beginning of a fast path, and return whether that may go on. Either way, it ends with
 * oz_fast_path_end(). No fence keeps the count before the look, but a restorer looks again later.
 */
static inline __attribute__((always_inline)) bool oz_fast_path_begin(const struct oz_zone *zone, struct oz_tally *tally)
{
	oz_tally_add(&tally->begun, 1);
	return atomic_load_explicit(&tally->generation, memory_order_relaxed) == zone->status->generation;
}

static inline __attribute__((always_inline)) void oz_fast_path_end(struct oz_tally *tally, bool has_worked)
{
	if (likely(has_worked))
		oz_tally_add(&tally->ended, 1);
	else
		oz_tally_add(&tally->begun, -1);
}

/* Take a block whose word is @cached away from the back end, if that has not come first. */
static inline bool oz_block_hold(struct oz_header *header, uint64_t cached)
{
	/* The bit turns the cached state into the held one. */
	return atomic_compare_exchange_strong(&header->word.whole, &cached,
					      cached | objzone_word(OBJZONE_STATE_HELD - OBJZONE_STATE_CACHED, 0, 0));
}

/* sizeclass.c */
uint32_t oz_class_length(unsigned int class);

/* flush.c */
int oz_blocks_flush(struct oz_zone *zone, const oz_handle *handles, uint32_t count);
void oz_held_release(struct oz_zone *zone, struct objzone_extent block, uint32_t tag);

/* bin.c */
void oz_bins_init(struct oz_cache *cache, const struct oz_zone *zone);
void oz_bins_forget(struct oz_cache *cache);
void oz_bins_destroy(const struct oz_cache *cache);
int oz_bins_save(struct oz_cache *cache, struct oz_array *numbers);
int oz_bins_reserve_saved(struct oz_cache *cache, const uint32_t *numbers);
void oz_bins_put_back(struct oz_cache *cache, const uint32_t *numbers);
int oz_bins_flush(struct oz_zone *zone, struct oz_cache *cache);
struct oz_bin *oz_bin_or_lender(struct oz_cache *cache, struct oz_bin *bin);
void oz_bins_refill(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *empty);
bool oz_bin_make_room(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin);

/* odd.c */
void oz_odd_forget(struct oz_odd_blocks *odd);
int oz_odd_flush(struct oz_zone *zone, struct oz_odd_blocks *odd, uint32_t count);
bool oz_odd_flush_between(struct oz_zone *zone, struct oz_odd_blocks *odd, oz_handle start, oz_handle end);
void oz_odd_note_drawn(struct oz_odd_blocks *odd, uint32_t size);
bool oz_odd_may_keep(const struct oz_zone *zone, struct oz_odd_blocks *odd, const struct objzone_block *block,
		     uint32_t size);
bool oz_odd_has(const struct oz_zone *zone, const struct oz_odd_blocks *odd, uint32_t size);
oz_handle oz_odd_take(const struct oz_zone *zone, struct oz_odd_blocks *odd, uint32_t size);
void oz_odd_put(struct oz_zone *zone, struct oz_odd_blocks *odd, struct objzone_extent block, uint32_t size);

/* cache.c */
void oz_cache_resume(const struct oz_zone *zone, struct oz_cache *cache);
oz_handle oz_cache_take(struct oz_zone *zone, struct oz_cache *cache, uint32_t size);
bool oz_cache_put(struct oz_zone *zone, struct oz_cache *cache, oz_handle object, const uint32_t *serial);
int oz_cache_give_back(struct oz_zone *zone, oz_handle object);
int oz_cache_flush(struct oz_zone *zone, struct oz_cache *cache);

/**
 * struct oz_saved_cache - all of a cache that decides which handles and serials come next
 * @numbers: the 32-bit words of its lease, its odd blocks and its bins
 * @bins: the index of the first of the bins'
 */
struct oz_saved_cache {
	struct oz_array numbers;
	uint32_t bins;
};

/* saved.c */
int oz_cache_save(struct oz_cache *cache, struct oz_saved_cache *saved);
int oz_cache_reserve_saved(struct oz_cache *cache, const struct oz_saved_cache *saved);
void oz_cache_put_back(struct oz_cache *cache, const struct oz_saved_cache *saved);

/* thread.c */
struct oz_cache *oz_cache_get(struct oz_zone *zone);
int oz_cmd_flush(struct oz_zone *zone);

/* debug.c */
#define OZ_HELD_TAG	(OBJZONE_GUARD_TAG + 1)		/* a freed block that is held back */
#define OZ_ARMED_TAG	(OBJZONE_GUARD_TAG + 2)		/* a guard that has been filled */

int oz_cmd_alloc_guarded(struct oz_zone *zone, struct objzone_alloc *args);
int oz_cmd_free_guarded(struct oz_zone *zone, const struct objzone_free *request);
void oz_debug_forget(struct oz_zone *zone);
void oz_debug_flush(struct oz_zone *zone);

#endif /* OZ_HEAP_CACHE_H */
