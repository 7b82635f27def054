// SPDX-License-Identifier: MIT
/*
 * Filling and draining the bins. They are private memory, and only a hint: the
 * headers say which blocks are cached, so the module can take them back when the
 * process dies at any point.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "cache.h"

/* A class that is used once should not strand a whole batch. */
#define FIRST_BATCH 2U

static struct oz_zone *zone_of(struct oz_cache *cache)
{
	return atomic_load_explicit(&cache->zone, memory_order_acquire);
}

static int lease_serials(struct oz_zone *zone, struct oz_cache *cache)
{
	struct objzone_lease lease;
	int ret = oz_device_call(zone, OBJZONE_IOC_LEASE, &lease);

	if (ret)
		return ret;
	cache->serial = lease.first;
	cache->serial_end = lease.first + lease.count;
	return 0;
}

static struct oz_cache *cache_create(struct oz_zone *zone)
{
	struct oz_cache *cache;
	size_t slots = 0;
	int cancel_state;

	for (unsigned int class = 0; class < OZ_CLASSES; class++)
		slots += oz_class_depth(class, zone->mapping.size);

	cache = calloc(1, sizeof(*cache) + slots * sizeof(oz_handle));
	if (!cache || oz_thread_watch() || lease_serials(zone, cache)) {
		free(cache);
		return NULL;
	}

	slots = 0;
	for (unsigned int class = 0; class < OZ_CLASSES; class++) {
		struct oz_bin *bin = &cache->bins[class];

		/* Leased serials are unique, so they serve as tags. */
		bin->word = objzone_word(OBJZONE_STATE_CACHED, zone->client, cache->serial + class);
		bin->slots = cache->slots + slots;
		bin->depth = oz_class_depth(class, zone->mapping.size);
		bin->granules = oz_class_length(class) / OBJZONE_GRANULE;
		bin->batch = FIRST_BATCH;
		slots += bin->depth;
	}

	atomic_init(&cache->zone, zone);
	cache->thread = &oz_thread;
	cancel_state = oz_lock();
	LIST_INSERT_HEAD(&zone->caches, cache, link);
	oz_unlock(cancel_state);
	return cache;
}

/* Take @zone's cache, if any, out of this thread's list, and free those of closed zones. */
static struct oz_cache *cache_unlist(const struct oz_zone *zone)
{
	struct oz_cache **link = &oz_thread.caches;

	while (*link) {
		struct oz_cache *cache = *link;
		const struct oz_zone *its_zone = zone_of(cache);

		if (its_zone && its_zone != zone) {
			link = &cache->next;
			continue;
		}
		*link = cache->next;
		if (its_zone)
			return cache;
		free(cache);
	}
	return NULL;
}

static struct oz_cache *cache_list_first(struct oz_cache *cache)
{
	if (cache) {
		cache->next = oz_thread.caches;
		oz_thread.caches = cache;
	}
	return cache;
}

/* This thread's cache for @zone, made the latest. NULL means: use plain ioctls. */
struct oz_cache *oz_cache_get(struct oz_zone *zone)
{
	struct oz_cache *cache;

	if (zone->flags & (OZ_EXACT | OZ_RDONLY) || !zone->block_map)
		return NULL;

	cache = cache_unlist(zone);
	return cache_list_first(cache ? cache : cache_create(zone));
}

static int bin_call(struct oz_cache *cache, const struct oz_bin *bin, unsigned int command,
		    uint32_t first_slot, uint32_t count)
{
	struct objzone_bin args = {
		.handles = (uintptr_t)(bin->slots + first_slot),
		.count = count,
		.length = bin->granules * OBJZONE_GRANULE,
		.tag = objzone_word_serial(bin->word),
	};

	return oz_device_call(zone_of(cache), command, &args);
}

/* Make sure that there is a serial, and a block in @bin. */
int oz_cache_stock(struct oz_cache *cache, struct oz_bin *bin)
{
	int ret = 0;

	if (cache->serial == cache->serial_end)
		ret = lease_serials(zone_of(cache), cache);
	if (ret || bin->count)
		return ret;

	ret = bin_call(cache, bin, OBJZONE_IOC_REFILL, 0, MIN(bin->batch, bin->depth / 2));
	if (ret < 0)
		return ret;
	bin->count = (uint32_t)ret;
	bin->batch = MIN(2 * bin->batch, bin->depth);

	/* The lowest block is to be used first. */
	for (uint32_t low = 0, high = bin->count - 1; low < high; low++, high--) {
		oz_handle swapped = bin->slots[low];

		bin->slots[low] = bin->slots[high];
		bin->slots[high] = swapped;
	}
	return 0;
}

/* Give the @count oldest blocks back. */
static int bin_drain(struct oz_cache *cache, struct oz_bin *bin, uint32_t count)
{
	uint32_t done = 0;
	int ret = 0;

	while (done < count) {
		ret = bin_call(cache, bin, OBJZONE_IOC_FLUSH, done, count - done);
		/* A stray write or a repair took this block from us: forget it. */
		if (ret == -EUCLEAN || ret == -EPERM || ret == -ENOENT || ret == -EINVAL)
			ret = 1;
		if (ret < 0)
			break;
		done += (uint32_t)ret;
	}
	bin->count -= done;
	memmove(bin->slots, bin->slots + done, bin->count * sizeof(oz_handle));
	return MIN(ret, 0);
}

int oz_cache_make_room(struct oz_cache *cache, struct oz_bin *bin)
{
	return bin->count < bin->depth ? 0 : bin_drain(cache, bin, bin->depth / 2);
}

static int cache_drain(struct oz_cache *cache)
{
	int ret = 0;

	for (unsigned int class = 0; class < OZ_CLASSES && !ret; class++)
		ret = bin_drain(cache, &cache->bins[class], cache->bins[class].count);
	return ret;
}

int oz_cache_flush(struct oz_zone *zone)
{
	struct oz_cache *cache = cache_list_first(cache_unlist(zone));

	return cache ? cache_drain(cache) : 0;
}

/* The last three run under oz_lock(). What fails to drain is left to the sweep. */

void oz_cache_end_thread(void)
{
	while (oz_thread.caches) {
		struct oz_cache *cache = oz_thread.caches;

		oz_thread.caches = cache->next;
		if (zone_of(cache)) {
			cache_drain(cache);
			LIST_REMOVE(cache, link);
		}
		free(cache);
	}
}

void oz_cache_end_zone(struct oz_zone *zone)
{
	while (!LIST_EMPTY(&zone->caches)) {
		struct oz_cache *cache = LIST_FIRST(&zone->caches);

		cache_drain(cache);
		LIST_REMOVE(cache, link);
		/* From here on, its thread may free it. */
		atomic_store_explicit(&cache->zone, NULL, memory_order_release);
	}
	cache_unlist(NULL);
}

/* In a child of fork(): the blocks are the parent's, and the other threads are gone. */
void oz_cache_forget_zone(struct oz_zone *zone)
{
	struct oz_cache *next;

	for (struct oz_cache *cache = LIST_FIRST(&zone->caches); cache; cache = next) {
		next = LIST_NEXT(cache, link);
		if (cache->thread == &oz_thread)
			atomic_store_explicit(&cache->zone, NULL, memory_order_relaxed);
		else
			free(cache);
	}
	LIST_INIT(&zone->caches);
}
