/* SPDX-License-Identifier: MIT */
/* Size classes, and each thread's bins of blocks that it can hand out with no ioctl. */
#ifndef OZ_CACHE_H
#define OZ_CACHE_H

#include "header.h"

/* Blocks of 2 to 16 granules, then eight lengths per doubling up to 16 KiB. */
#define OZ_CLASSES		63
#define OZ_CLASS_MAX_SIZE	(16384 - OZ_HEADER_SIZE)

#define OZ_BIN_SLOTS		128

/**
 * struct oz_bin - a stack of cached blocks of one length
 * @word: the header word of each of them. Its tag is this bin's alone.
 * @slots: their handles, the next to be used last
 * @count: how many there are
 * @depth: how many there may be; 0 if the zone is too small for this class
 * @granules: their length
 * @batch: how many the next refill asks for
 */
struct oz_bin {
	uint64_t word;
	oz_handle *slots;
	uint32_t count;
	uint32_t depth;
	uint32_t granules;
	uint32_t batch;
};

/**
 * struct oz_cache - one thread's bins for one zone
 * @zone: NULL once the zone is closed; the thread then frees this
 * @serial: the next serial number
 * @serial_end: the end of the lease
 * @next: the thread's next cache
 * @thread: the thread, for telling a child's own caches after fork()
 * @link: in the zone's list; under oz_lock()
 * @bins: by class
 * @slots: behind all of @bins
 */
struct oz_cache {
	struct oz_zone *_Atomic zone;
	uint32_t serial;
	uint32_t serial_end;
	struct oz_cache *next;
	const struct oz_thread *thread;
	LIST_ENTRY(oz_cache) link;
	struct oz_bin bins[OZ_CLASSES];
	oz_handle slots[];
};

/* By payload granules. Filled before the first cache exists. */
extern unsigned char oz_classes[OZ_CLASS_MAX_SIZE / OBJZONE_GRANULE + 1]
	__attribute__((visibility("hidden")));

static inline struct oz_bin *oz_bin_for(struct oz_cache *cache, uint32_t size)
{
	return &cache->bins[oz_classes[(size + OBJZONE_GRANULE - 1) / OBJZONE_GRANULE]];
}

/* This thread's cache for @zone, if that is the one it used last. */
static inline struct oz_cache *oz_cache_latest(const struct oz_zone *zone)
{
	struct oz_cache *cache = oz_thread.caches;

	if (likely(cache && atomic_load_explicit(&cache->zone, memory_order_relaxed) == zone))
		return cache;
	return NULL;
}

/* sizeclass.c */
void oz_classes_init(void);
uint32_t oz_class_length(unsigned int class);
uint32_t oz_class_depth(unsigned int class, uint32_t zone_size);
uint32_t oz_length_for(uint32_t size);

/* cache.c; an int is 0 or a negative errno */
struct oz_cache *oz_cache_get(struct oz_zone *zone);
int oz_cache_stock(struct oz_cache *cache, struct oz_bin *bin);
int oz_cache_make_room(struct oz_cache *cache, struct oz_bin *bin);
int oz_cache_flush(struct oz_zone *zone);
void oz_cache_end_thread(void);
void oz_cache_end_zone(struct oz_zone *zone);
void oz_cache_forget_zone(struct oz_zone *zone);

#endif /* OZ_CACHE_H */
