// SPDX-License-Identifier: MIT
/* Which caches a thread has, and their end: with the thread, with the zone, or at a fork(). */
#include <stdlib.h>

#include "heap/cache/cache.h"

/* The layer's state: the caches of all threads that use the zone, under oz_lock(). */
LIST_HEAD(oz_caches, oz_cache);

/* It ends every thread's list, so that the fast paths need not test for NULL. */
static struct oz_cache no_cache;

/* This thread's caches, one for each zone that it uses, with the latest first. */
static _Thread_local struct oz_cache *thread_caches = &no_cache;
static _Thread_local struct oz_os_exit_hook exit_hook;

/* Pairs with the release that clears it when another thread closes the zone. */
static struct oz_zone *zone_of(struct oz_cache *cache)
{
	return atomic_load_explicit(&cache->zone, memory_order_acquire);
}

static void cache_free(struct oz_cache *cache)
{
	oz_bins_destroy(cache);
	free(cache);
}

/* Take @zone's cache, if any, out of this thread's list, and free those of closed zones. */
static struct oz_cache *cache_unlist(const struct oz_zone *zone)
{
	struct oz_cache **link = &thread_caches;

	while (*link != &no_cache) {
		struct oz_cache *cache = *link;
		const struct oz_zone *its_zone = zone_of(cache);

		if (its_zone && its_zone != zone) {
			link = &cache->next;
			continue;
		}
		*link = cache->next;
		if (its_zone)
			return cache;
		cache_free(cache);
	}
	return NULL;
}

static struct oz_cache *cache_list_first(struct oz_cache *cache)
{
	if (cache) {
		cache->next = thread_caches;
		thread_caches = cache;
	}
	return cache;
}

int oz_cmd_flush(struct oz_zone *zone)
{
	struct oz_cache *cache;
	OZ_WORK(work);
	int ret;

	oz_fork_catch_up();
	cache = cache_list_first(cache_unlist(zone));
	if (!cache && !zone->is_debug)
		return 0;

	ret = oz_cmd_heap_enter(&work, zone);
	if (ret)
		return ret;
	if (zone->is_debug)
		oz_debug_flush(zone);
	return cache ? oz_cache_flush(zone, cache) : 0;
}

/*
 * Whatever cannot be flushed is left to a reclaim or the sweep. This cannot wait at the door, but a
 * flush needs only the back end, and is counted. Needs oz_lock().
 */
static void cache_retire(struct oz_zone *zone, struct oz_cache *cache)
{
	if (cache->leased || cache->generation) {
		oz_tally_add(&cache->tally->begun, 1);
		oz_cache_flush(zone, cache);
	}
	oz_tally_release(cache->tally);
	LIST_REMOVE(cache, link);
}

static void end_thread(void)
{
	int cancel_state = oz_lock();

	while (thread_caches != &no_cache) {
		struct oz_cache *cache = thread_caches;

		thread_caches = cache->next;
		if (zone_of(cache))
			cache_retire(zone_of(cache), cache);
		cache_free(cache);
	}
	oz_unlock(cancel_state);
}

static void close_zone(struct oz_zone *zone, void *state)
{
	struct oz_caches *caches = state;
	int cancel_state = oz_lock();

	oz_zone_check_fd(zone);
	while (!LIST_EMPTY(caches)) {
		struct oz_cache *cache = LIST_FIRST(caches);

		cache_retire(zone, cache);
		/* From here on, its thread may free it. Pairs with zone_of(). */
		atomic_store_explicit(&cache->zone, NULL, memory_order_release);
	}
	cache_unlist(NULL);
	oz_unlock(cancel_state);
}

/*
 * The cached blocks are the parent's. The caches of the threads that the child lacks are not
 * freed, because the program's allocator may not have unlocked itself yet.
 */
static void forget_caches(struct oz_zone *zone, void *state)
{
	struct oz_caches *caches = state;
	struct oz_cache *cache;

	(void)zone;
	/* The child has one thread, so this pairs with nothing. */
	LIST_FOREACH(cache, caches, link)
		atomic_store_explicit(&cache->zone, NULL, memory_order_relaxed);
	LIST_INIT(caches);
}

static const struct oz_layer heap_layer = {
	.id = OZ_LAYER_HEAP,
	.size = sizeof(struct oz_caches),
	.forked = forget_caches,
	.close = close_zone,
};

static struct oz_cache *cache_create(struct oz_zone *zone)
{
	struct oz_caches *caches = oz_layer_attach(zone, &heap_layer);
	struct oz_cache *cache = calloc(1, sizeof(*cache));
	int cancel_state;

	if (caches && cache && !oz_os_at_thread_exit(&exit_hook, end_thread))
		cache->tally = oz_tally_claim(zone, oz_os_thread_id());
	if (!cache || !cache->tally || IS_ERR(cache->tally)) {
		free(cache);
		return NULL;
	}
	oz_bins_init(cache, zone);
	atomic_init(&cache->zone, zone);
	cache->tls_offset = oz_os_tls_offset(&thread_caches);
	cancel_state = oz_lock();
	LIST_INSERT_HEAD(caches, cache, link);
	oz_unlock(cancel_state);
	return cache;
}

static void enable_fast_paths(struct oz_zone *zone, const struct oz_cache *cache)
{
	int cancel_state = oz_lock();

	/* The offset is the same in every thread and publishes no data, so it pairs with nothing. */
	if (!oz_fork_is_pending())
		atomic_store_explicit(&zone->cache_offset, cache->tls_offset, memory_order_relaxed);
	oz_unlock(cancel_state);
}

/* This thread's cache for @zone, made the latest. With NULL, the caller uses the back end alone. */
struct oz_cache *oz_cache_get(struct oz_zone *zone)
{
	/* This is read once, since another thread's fork() can turn the fast paths off at any moment. */
	struct oz_cache *cache = oz_cache_latest(zone);

	if (likely(oz_cache_is_for(cache, zone)))
		return cache;
	if (!oz_has_caches(zone))
		return NULL;

	oz_fork_catch_up();
	/* A child of fork() that has no client has no status either. */
	if (!zone->status)
		return NULL;
	cache = cache_list_first(cache_unlist(zone) ?: cache_create(zone));
	if (cache && unlikely(zone->cache_offset != cache->tls_offset) && !oz_fork_is_pending() && !zone->checkers)
		enable_fast_paths(zone, cache);
	return cache;
}

/* Begin a call that may change the heap, and that no fast path covers. It waits for a restore. */
int oz_cmd_heap_enter(struct oz_work *work, struct oz_zone *zone)
{
	struct oz_cache *cache = oz_cache_get(zone);
	int ret = oz_cmd_work_begin(work, zone, cache ? cache->tally : NULL, OZ_CHANGES_HEAP);

	if (!ret && cache && unlikely(cache->tally->generation != cache->generation))
		oz_cache_resume(zone, cache);
	return ret;
}

/* The same, with a message. */
int oz_heap_enter(struct oz_work *work, struct oz_zone *zone, const char *action)
{
	int ret = oz_cmd_heap_enter(work, zone);

	return unlikely(ret) ? oz_fail_call(zone, ret, action) : 0;
}
