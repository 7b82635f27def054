/* SPDX-License-Identifier: MIT */
/* Size classes, and each thread's bins of blocks that it can hand out without the back end. */
#ifndef OZ_HEAP_CACHE_H
#define OZ_HEAP_CACHE_H

#include "heap/private.h"


/* Blocks of 2 to 16 granules, then eight lengths per doubling up to 16 KiB. */
#define OZ_CLASSES		63
#define OZ_CLASS_MAX_GRANULES	(OBJZONE_SMALL_BLOCK / OBJZONE_GRANULE)
#define OZ_CLASS_MAX_SIZE	(OZ_CLASS_MAX_GRANULES * OBJZONE_GRANULE - OZ_HEADER_SIZE)

/**
 * struct oz_bin - a stack of cached blocks of one length
 * @word: the header word of each of them. Its tag is this bin's alone.
 * @top: just above the handle that is next to be used. Below the last lies a 0.
 * @limit: @top when the bin is full. It starts at @slots, and rises as depth is reserved.
 * @granules: their length
 * @max_size: of an object in one of them
 * @slots: @top when the bin is empty
 * @max_depth: the room at @slots; 0 if the zone is too small for this class
 * @traffic: blocks lately moved to and from the back end, which sets @limit
 * @epoch: when @traffic last decayed
 * @drawn: blocks that it has had from the back end, less those that it has given back
 * @parked: how many of its blocks are parked
 * @parcel: the topmost of those that hold them, or 0
 */
struct oz_bin {
	uint64_t word;
	oz_handle *top;
	oz_handle *limit;
	uint32_t granules;
	uint32_t max_size;
	oz_handle *slots;
	uint32_t max_depth;
	uint32_t traffic;
	uint32_t epoch;
	uint32_t drawn;
	uint32_t parked;
	uint32_t parcel;
};

/**
 * struct oz_parking - where a thread lists its parked blocks
 * @parcels: NULL until it first parks one
 * @generation: from the back end, or 0 until it has been asked
 * @has_ended: the back end has refused for good
 * @highest: the highest parcel that has been used
 * @unused: the topmost of those that have been given up since, or 0
 * @blocks: how many are parked, for all bins
 * @passed_over: bytes that it has allocated in large objects since it last took one back
 */
struct oz_parking {
	struct oz_parcel *parcels;
	uint32_t generation;
	bool has_ended;
	uint32_t highest;
	uint32_t unused;
	uint32_t blocks;
	uint32_t passed_over;
};

/**
 * struct oz_cache - one thread's bins for one zone
 * @zone: NULL once the zone is closed; the thread then frees this
 * @serial: the next serial number
 * @serial_end: the end of the current OBJZONE_LEASE of them
 * @lease_end: the end of all that it has leased
 * @leases: how many times it has begun on that many, as a clock that ticks with its work
 * @leaving_tag: of blocks on their way back to the back end
 * @reserved: the bytes that the back end allows these bins to hold
 * @capacity: the bytes that they would hold if all were full, which is at most @reserved
 * @rationed: after a short grant, how many more times bins adapt before the next request
 * @parking: for the blocks that its bins have no room for
 * @next: the thread's next cache, or an empty one that ends every list
 * @tls_offset: of that list's head, for the zone's cache_offset; 0 if the fast paths cannot be used
 * @link: in the zone's list; under oz_lock()
 * @bin_offsets: for each length in granules, the offset of its bin in this struct
 * @bins: by class
 * @slots: the storage of all the bins' stacks
 */
struct oz_cache {
	struct oz_zone *_Atomic zone;
	uint32_t serial;
	uint32_t serial_end;
	uint32_t lease_end;
	uint32_t leases;
	uint32_t leaving_tag;
	uint32_t reserved;
	uint32_t capacity;
	uint32_t rationed;
	struct oz_parking parking;
	struct oz_cache *next;
	uintptr_t tls_offset;
	LIST_ENTRY(oz_cache) link;
	uint16_t bin_offsets[OZ_CLASS_MAX_GRANULES + 1];
	struct oz_bin bins[OZ_CLASSES];
	oz_handle slots[];
};

static inline bool oz_has_bins(const struct oz_zone *zone)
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

/* sizeclass.c */
uint32_t oz_class_length(unsigned int class);
uint32_t oz_class_max_depth(unsigned int class, uint32_t zone_size);

/* debug.c */
#define OZ_HELD_TAG	(OBJZONE_GUARD_TAG + 1)		/* a freed block that is held back */
#define OZ_ARMED_TAG	(OBJZONE_GUARD_TAG + 2)		/* a guard that has been filled */

int oz_cmd_alloc_guarded(struct oz_zone *zone, struct objzone_alloc *args);
int oz_cmd_free_guarded(struct oz_zone *zone, const struct objzone_free *request);
void oz_debug_flush(struct oz_zone *zone);

/* park.c */
bool oz_park(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin);
void oz_unpark(const struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin, uint32_t most);
void oz_parking_destroy(const struct oz_parking *parking);

/* cache.c */
struct oz_cache *oz_cache_get(struct oz_zone *zone);
struct oz_bin *oz_cache_stock(struct oz_cache *cache, uint32_t size);
bool oz_cache_make_room(struct oz_cache *cache, struct oz_bin *bin);
void oz_cache_yield_to(struct oz_zone *zone, size_t size);
int oz_cmd_flush(struct oz_zone *zone);

#endif /* OZ_HEAP_CACHE_H */
