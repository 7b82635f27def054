/* SPDX-License-Identifier: MIT */
/* Size classes, and each thread's bins of blocks that it can hand out with no ioctl. */
#ifndef OZ_CACHE_H
#define OZ_CACHE_H

#include "heap/header.h"

/* Blocks of 2 to 16 granules, then eight lengths per doubling up to 16 KiB. */
#define OZ_CLASSES		63
#define OZ_CLASS_MAX_GRANULES	1024U
#define OZ_CLASS_MAX_SIZE	(OZ_CLASS_MAX_GRANULES * OBJZONE_GRANULE - OZ_HEADER_SIZE)

/**
 * struct oz_bin - a stack of cached blocks of one length
 * @word: the header word of each of them. Its tag is this bin's alone.
 * @top: just above the handle that is next to be used. Below the last lies a 0.
 * @limit: @top when the bin is full
 * @granules: their length
 * @slots: @top when the bin is empty
 * @max_depth: the room at @slots; 0 if the zone is too small for this class
 * @traffic: blocks lately moved to and from the module, which sets @limit
 * @epoch: when @traffic last decayed
 */
struct oz_bin {
	uint64_t word;
	oz_handle *top;
	oz_handle *limit;
	uint32_t granules;
	oz_handle *slots;
	uint32_t max_depth;
	uint32_t traffic;
	uint32_t epoch;
};

/**
 * struct oz_cache - one thread's bins for one zone
 * @zone: NULL once the zone is closed; the thread then frees this
 * @serial: the next serial number
 * @serial_end: the end of the lease
 * @leases: how many it has had, as a clock that ticks with the thread's work
 * @leaving_tag: of blocks on their way back to the module
 * @next: the thread's next cache, or &oz_no_cache
 * @thread: the thread, for telling a child's own caches after fork()
 * @link: in the zone's list; under oz_lock()
 * @bin_offsets: by a block's granules, where in this struct the bin is
 * @bins: by class
 * @slots: behind all of @bins
 */
struct oz_cache {
	struct oz_zone *_Atomic zone;
	uint32_t serial;
	uint32_t serial_end;
	uint32_t leases;
	uint32_t leaving_tag;
	struct oz_cache *next;
	const struct oz_thread *thread;
	LIST_ENTRY(oz_cache) link;
	uint16_t bin_offsets[OZ_CLASS_MAX_GRANULES + 1];
	struct oz_bin bins[OZ_CLASSES];
	oz_handle slots[];
};

/* The first bin whose blocks have at least this many granules. */
static inline struct oz_bin *oz_bin_with(struct oz_cache *cache, size_t granules)
{
	return (struct oz_bin *)(void *)((char *)cache + cache->bin_offsets[granules]);
}

static inline struct oz_bin *oz_bin_for(struct oz_cache *cache, size_t size)
{
	return oz_bin_with(cache, (OZ_HEADER_SIZE + size + OBJZONE_GRANULE - 1) / OBJZONE_GRANULE);
}

/* The cache that this thread used last, which may be another zone's or no zone's. */
static inline struct oz_cache *oz_cache_latest(const struct oz_zone *zone)
{
	uintptr_t thread = (uintptr_t)__builtin_thread_pointer() + zone->thread_offset;

	return ((const struct oz_thread *)thread)->caches;
}

static inline bool oz_cache_is_for(const struct oz_cache *cache, const struct oz_zone *zone)
{
	return atomic_load_explicit(&cache->zone, memory_order_relaxed) == zone;
}

/* sizeclass.c */
uint32_t oz_class_length(unsigned int class);
uint32_t oz_class_max_depth(unsigned int class, uint32_t zone_size);
uint32_t oz_length_for(uint32_t size);

/* cache.c; an int is 0 or a negative errno */
struct oz_cache *oz_cache_get(struct oz_zone *zone);
struct oz_bin *oz_cache_stock(struct oz_cache *cache, uint32_t size);
int oz_cache_make_room(struct oz_cache *cache, struct oz_bin *bin);
int oz_cache_flush(struct oz_zone *zone);
void oz_cache_end_thread(void);
void oz_cache_end_zone(struct oz_zone *zone);
void oz_cache_forget_zone(struct oz_zone *zone);

#endif /* OZ_CACHE_H */
