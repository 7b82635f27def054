// SPDX-License-Identifier: MIT
/*
 * Filling and draining the bins. They are private memory, and only a hint: the
 * headers say which blocks are cached, so the back end can take them back when the
 * process dies at any point.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "heap/bins/cache.h"

/* Even an idle bin may hold this much. More would strand memory in every thread. */
#define BASE_BYTES	16384U
#define BASE_DEPTH	64U

/* A bin that is not busy moves this part of its depth. With more, blocks would often move back. */
#define BATCH_SHARE	8U

/*
 * An empty bin borrows from the next few classes, if one of them is more than an
 * eighth full. That evens out their random swings, which on churn saves five
 * ioctls in six, and more memory than the longer blocks waste.
 */
#define BORROW_CLASSES	4
#define BORROW_SHARE	8U

/* A class that is used once should not strand a whole batch. */
#define FIRST_BATCH	2U

/* A bin that moves this many at a time is busy enough that a search for each small gap would show. */
#define RUN_BATCH	32U

/* Parked blocks make way once large objects of this part of their size have been put elsewhere. */
#define PASSED_OVER_SHARE 8U

/* A bin's traffic halves each time its thread has used this many leases. */
#define EPOCH_LEASES	4

/* A thread reserves this part more than it needs, so that it need not ask at each deepening. */
#define SURPLUS_SHARE	4U

/*
 * A thread that is granted less than it needs gives no bin more than this part, so that the
 * classes that it uses first leave some for the rest. After so many trips to the back end it
 * asks again, since other threads may have ended.
 */
#define RATION_SHARE	32U
#define RATION_TRIPS	1024U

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

/*
 * A busy thread would otherwise go to the back end more often for serials than for blocks. So it
 * takes as many again as it has used, which bounds what it wastes when it exits.
 */
static int lease_serials(struct oz_zone *zone, struct oz_cache *cache)
{
	if (cache->serial_end == cache->lease_end) {
		uint32_t leases = MIN(MAX(cache->leases, 1), OBJZONE_MAX_LEASE / OBJZONE_LEASE);
		struct objzone_lease lease = { .count = leases * OBJZONE_LEASE };
		int ret = oz_backend_call(zone, OBJZONE_IOC_LEASE, &lease);

		if (ret)
			return ret;
		cache->serial = lease.first;
		cache->lease_end = lease.first + lease.count;
	}
	cache->serial_end = cache->serial + OBJZONE_LEASE;
	cache->leases++;
	return 0;
}

static uint32_t bin_depth(const struct oz_bin *bin)
{
	return (uint32_t)(bin->limit - bin->slots);
}

static void bin_set_depth(struct oz_cache *cache, struct oz_bin *bin, uint32_t depth)
{
	oz_assert(depth <= bin->max_depth);
	/* Parked blocks come back through the bin. */
	oz_assert(depth || !bin->parked);
	cache->capacity += (depth - bin_depth(bin)) * bin->granules * OBJZONE_GRANULE;
	oz_assert(depth <= bin_depth(bin) || cache->capacity <= cache->reserved);
	bin->limit = bin->slots + depth;
}

static void cache_free(struct oz_cache *cache)
{
	oz_parking_destroy(&cache->parking);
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

static int bin_call(struct oz_cache *cache, const struct oz_bin *bin, unsigned int command,
		    uint32_t first_slot, uint32_t count)
{
	struct objzone_bin args = {
		.handles = (uintptr_t)(bin->slots + first_slot),
		.count = count,
		.length = bin->granules * OBJZONE_GRANULE,
		.tag = objzone_word_serial(bin->word),
	};

	oz_assert(count <= OBJZONE_MAX_BIN && first_slot + count <= bin->max_depth);
	if (command == OBJZONE_IOC_FLUSH) {
		args.tag = cache->leaving_tag;
		args.flags = OBJZONE_FLUSH_CHECKED;
	} else if (count >= RUN_BATCH) {
		args.flags = OBJZONE_REFILL_RUNS;
	}
	return oz_backend_call(zone_of(cache), command, &args);
}

/* Pairs with nothing: the request that follows orders it for the back end. */
static void set_tag(struct oz_header *header, uint32_t tag)
{
	atomic_store_explicit(&header->word.halves[0], tag, memory_order_relaxed);
}

/*
 * Retag those of the @count oldest blocks that are still ours, so that no bin can
 * hand them out, and gather them at the bottom. Returns how many.
 */
static uint32_t bin_retire(struct oz_cache *cache, struct oz_bin *bin, uint32_t count)
{
	const struct oz_zone *zone = zone_of(cache);
	const uint32_t tag = cache->leaving_tag;
	const uint64_t word = bin->word;
	oz_handle *end = bin->slots + count, *kept = bin->slots;

	oz_assert(count <= oz_bin_count(bin));
	for (const oz_handle *slot = bin->slots; slot < end; slot++) {
		struct oz_header *header = oz_header(zone, *slot);

		/* If the word has changed, a stray write has taken the block from us. */
		if (likely(oz_pair_is(&header->word, &word))) {
			set_tag(header, tag);
			*kept++ = *slot;
		}
	}
	return count - (uint32_t)(end - kept);
}

/* Give the @count oldest blocks back. */
static int bin_drain(struct oz_cache *cache, struct oz_bin *bin, uint32_t count)
{
	uint32_t done = 0, ours = bin_retire(cache, bin, count);
	int ret = 0;

	while (done < ours) {
		ret = bin_call(cache, bin, OBJZONE_IOC_FLUSH, done, ours - done);
		/* A stray write or a repair has just taken this block from us: forget it. */
		if (ret == -EUCLEAN || ret == -EPERM || ret == -ENOENT || ret == -EINVAL)
			ret = 1;
		if (ret < 0)
			break;
		done += (uint32_t)ret;
	}
	/* After a failure, the rest stay in the bin. */
	while (ours > done) {
		bin->slots[--count] = bin->slots[--ours];
		set_tag(oz_header(zone_of(cache), bin->slots[count]), objzone_word_serial(bin->word));
	}
	bin->top -= count;
	bin->drawn -= MIN(count, bin->drawn);
	memmove(bin->slots, bin->slots + count, oz_bin_count(bin) * sizeof(oz_handle));
	return MIN(ret, 0);
}

/* Give back up to @count of @bin's parked blocks. They go through the bin, so that its depth bounds them. */
static int bin_shed(struct oz_cache *cache, struct oz_bin *bin, uint32_t count)
{
	const uint32_t left = bin->parked - MIN(count, bin->parked);
	int ret = 0;

	while (!ret && bin->parked > left) {
		uint32_t held = oz_bin_count(bin), batch = MIN(bin->parked - left, held);

		ret = batch ? bin_drain(cache, bin, batch) : 0;
		while (!ret && bin->parked > left && oz_bin_count(bin) < bin_depth(bin))
			oz_unpark(zone_of(cache), cache, bin, MIN(bin->parked - left, bin_depth(bin) - oz_bin_count(bin)));
	}
	return ret;
}

/* Give back about @granules of parked blocks, from the bin that has the most. */
static void cache_shed(struct oz_cache *cache, uint32_t granules)
{
	struct oz_bin *richest = cache->bins;

	for (struct oz_bin *bin = cache->bins; bin < cache->bins + OZ_CLASSES; bin++) {
		if (bin->parked * bin->granules > richest->parked * richest->granules)
			richest = bin;
	}
	bin_shed(cache, richest, howmany(granules, richest->granules));
}

/* Leave every bin with no blocks and no depth. */
static int cache_empty(struct oz_cache *cache)
{
	for (struct oz_bin *bin = cache->bins; bin < cache->bins + OZ_CLASSES; bin++) {
		int ret = bin_shed(cache, bin, bin->parked) ?: bin_drain(cache, bin, oz_bin_count(bin));

		if (ret)
			return ret;
		bin_set_depth(cache, bin, 0);
	}
	oz_assert(!cache->capacity && !cache->parking.blocks);
	return 0;
}

/* Exchange the thread's reservation for one of up to @wanted bytes. */
static int cache_reserve(struct oz_cache *cache, uint32_t wanted)
{
	struct objzone_reserve args = { .held = cache->reserved, .wanted = wanted };
	int ret = oz_backend_call(zone_of(cache), OBJZONE_IOC_RESERVE, &args);

	if (ret < 0)
		return ret;
	cache->reserved = (uint32_t)ret;
	return 0;
}

/* Give @bin as much of @depth as the thread can reserve. This may empty every bin. */
static void bin_seek_depth(struct oz_cache *cache, struct oz_bin *bin, uint32_t depth)
{
	uint32_t length = bin->granules * OBJZONE_GRANULE;
	uint32_t needed = cache->capacity + (depth - bin_depth(bin)) * length;
	uint32_t spare;

	if (cache->rationed) {
		cache->rationed--;
	} else if (needed > cache->reserved && !cache_reserve(cache, needed + needed / SURPLUS_SHARE) &&
		   needed > cache->reserved) {
		/* Bins that are no longer used must give up their depth too. */
		cache_empty(cache);
		cache->rationed = RATION_TRIPS;
	}
	if (cache->rationed)
		depth = MIN(depth, MAX(cache->reserved / RATION_SHARE / length, 1));
	/* If the bins could not be emptied, they may be deeper than the grant. */
	spare = cache->reserved - MIN(cache->capacity, cache->reserved);
	bin_set_depth(cache, bin, MIN(depth, bin_depth(bin) + spare / length));
}

/*
 * A bin deepens while it keeps going to the back end, as in a level load or on the
 * freeing side of a queue, and becomes shallow again once it does not.
 * Returns how many blocks to move at a time.
 */
static uint32_t bin_adapt(struct oz_cache *cache, struct oz_bin *bin)
{
	uint32_t base = MAX(BASE_BYTES / OBJZONE_GRANULE / bin->granules, BASE_DEPTH);
	uint32_t epoch = cache->leases / EPOCH_LEASES;

	bin->traffic = MIN(bin->traffic, 4 * OBJZONE_MAX_BIN) >> MIN(epoch - bin->epoch, 31);
	bin->epoch = epoch;
	base = MIN(base, bin->max_depth);
	bin_seek_depth(cache, bin, MIN(MAX(base, bin->traffic / 2), bin->max_depth));
	return MAX(MIN(MAX(base / BATCH_SHARE, bin->traffic / 4), bin_depth(bin) * 3 / 4), 1);
}

static int bin_refill(struct oz_cache *cache, struct oz_bin *bin)
{
	struct oz_zone *zone = zone_of(cache);
	uint32_t batch = bin_adapt(cache, bin);
	int ret;

	if (!bin_depth(bin))
		return -ENOSPC;
	batch = MIN(MAX(bin->traffic, FIRST_BATCH), batch);
	/* The heap should not grow while blocks of other classes lie idle. */
	if (cache->parking.blocks)
		cache_shed(cache, batch * bin->granules);
	oz_assert(!oz_bin_count(bin) && !bin->parked && batch <= bin_depth(bin));
	ret = bin_call(cache, bin, OBJZONE_IOC_REFILL, 0, batch);
	if (ret < 0)
		return ret;
	bin->top += ret;
	bin->traffic += (uint32_t)ret;
	bin->drawn = MIN(bin->drawn + (uint32_t)ret, INT32_MAX);

	for (const oz_handle *slot = bin->slots; slot < bin->top; slot++) {
		/* A keeper has just written the header, on another CPU. */
		__builtin_prefetch(oz_header(zone, *slot), 1);
		/* The back end marks where it writes our id, so freeing these blocks need not. */
		oz_marks_note(zone, oz_block_offset(*slot));
	}

	/* The lowest block is to be used first. */
	for (oz_handle *low = bin->slots, *high = bin->top - 1; low < high; low++, high--) {
		oz_handle swapped = *low;

		*low = *high;
		*high = swapped;
	}
	return 0;
}

/* A bin that has a block for @size bytes, with a serial to go with it, or NULL. */
struct oz_bin *oz_cache_stock(struct oz_cache *cache, uint32_t size)
{
	struct oz_bin *bin = oz_bin_for(cache, size);
	const struct oz_bin *last = bin + MIN(BORROW_CLASSES, cache->bins + OZ_CLASSES - 1 - bin);

	if (!bin->max_depth ||
	    (cache->serial == cache->serial_end && lease_serials(zone_of(cache), cache)))
		return NULL;
	while (!oz_bin_count(bin) && bin->parked)
		oz_unpark(zone_of(cache), cache, bin, bin_depth(bin));
	if (oz_bin_count(bin))
		return bin;

	for (struct oz_bin *lender = bin + 1; lender <= last; lender++) {
		if (2 * lender->granules <= 3 * bin->granules &&
		    oz_bin_count(lender) > bin_depth(lender) / BORROW_SHARE)
			return lender;
	}
	return bin_refill(cache, bin) ? NULL : bin;
}

/* @bin is full, and its zone is large enough for its class. Returns whether it now has room. */
bool oz_cache_make_room(struct oz_cache *cache, struct oz_bin *bin)
{
	uint32_t excess;

	oz_assert(bin->max_depth && bin->top >= bin->limit);
	if (oz_park(zone_of(cache), cache, bin))
		return true;
	excess = bin_adapt(cache, bin);
	excess += oz_bin_count(bin);
	excess = MIN(excess - MIN(excess, bin_depth(bin)), oz_bin_count(bin));
	bin->traffic += excess;
	return !bin_drain(cache, bin, excess) && bin_depth(bin);
}

/* Give back the thread's blocks, and then its reservation. */
static int cache_drain(struct oz_cache *cache)
{
	int ret = cache_empty(cache);

	cache->rationed = 0;
	return ret || !cache->reserved ? ret : cache_reserve(cache, 0);
}

int oz_cmd_flush(struct oz_zone *zone)
{
	struct oz_cache *cache;

	oz_fork_catch_up();
	if (zone->is_debug)
		oz_debug_flush(zone);
	cache = cache_list_first(cache_unlist(zone));
	return cache ? cache_drain(cache) : 0;
}

/*
 * The thread is about to allocate a large object. If such objects are taking over from the small
 * ones that it has parked, they should have their space. Only all of those together leave long gaps.
 */
void oz_cache_yield_to(struct oz_zone *zone, size_t size)
{
	struct oz_cache *cache;
	uint32_t parked = 0;

	oz_fork_catch_up();
	cache = cache_list_first(cache_unlist(zone));
	if (!cache || !cache->parking.blocks)
		return;
	for (const struct oz_bin *bin = cache->bins; bin < cache->bins + OZ_CLASSES; bin++)
		parked += bin->parked * bin->granules * OBJZONE_GRANULE;
	cache->parking.passed_over += (uint32_t)MIN(size, parked);
	if (cache->parking.passed_over < parked / PASSED_OVER_SHARE)
		return;
	for (struct oz_bin *bin = cache->bins; bin < cache->bins + OZ_CLASSES; bin++)
		bin_shed(cache, bin, bin->parked);
}

/* Here and in close_zone(), whatever fails to drain is left to the sweep. */
static void end_thread(void)
{
	int cancel_state = oz_lock();

	while (thread_caches != &no_cache) {
		struct oz_cache *cache = thread_caches;

		thread_caches = cache->next;
		if (zone_of(cache)) {
			cache_drain(cache);
			LIST_REMOVE(cache, link);
		}
		cache_free(cache);
	}
	oz_unlock(cancel_state);
}

static void close_zone(struct oz_zone *zone, void *state)
{
	struct oz_caches *caches = state;
	int cancel_state = oz_lock();

	oz_process_check_fd(zone);
	while (!LIST_EMPTY(caches)) {
		struct oz_cache *cache = LIST_FIRST(caches);

		cache_drain(cache);
		LIST_REMOVE(cache, link);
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

/* The first serials of a cache are its bins' tags, which must not look like those of OBJZONE_DEBUG. */
static int lease_tags(struct oz_zone *zone, struct oz_cache *cache)
{
	int ret = lease_serials(zone, cache);

	while (!ret && cache->serial <= OZ_ARMED_TAG && cache->serial + OZ_CLASSES >= OBJZONE_GUARD_TAG) {
		cache->serial = cache->serial_end;
		ret = lease_serials(zone, cache);
	}
	return ret;
}

static struct oz_cache *cache_create(struct oz_zone *zone)
{
	struct oz_caches *caches = oz_layer_attach(zone, &heap_layer);
	struct oz_cache *cache;
	size_t slots = 0;
	int cancel_state;

	for (unsigned int class = 0; class < OZ_CLASSES; class++)
		slots += 1 + oz_class_max_depth(class, zone->mapping.size);

	cache = calloc(1, sizeof(*cache) + slots * sizeof(oz_handle));
	if (!caches || !cache || oz_os_at_thread_exit(&exit_hook, end_thread) || lease_tags(zone, cache)) {
		free(cache);
		return NULL;
	}

	slots = 0;
	for (unsigned int class = 0, granules = 0; class < OZ_CLASSES; class++) {
		struct oz_bin *bin = &cache->bins[class];

		/* Leased serials are unique, so they serve as tags. */
		bin->word = objzone_word(OBJZONE_STATE_CACHED, zone->client, cache->serial + class);
		bin->top = bin->limit = bin->slots = cache->slots + slots + 1;
		bin->max_depth = oz_class_max_depth(class, zone->mapping.size);
		bin->granules = oz_class_length(class) / OBJZONE_GRANULE;
		bin->max_size = oz_class_length(class) - OZ_HEADER_SIZE;
		slots += 1 + bin->max_depth;

		while (granules <= bin->granules)
			cache->bin_offsets[granules++] = (uint16_t)((char *)bin - (char *)cache);
	}

	cache->leaving_tag = cache->serial + OZ_CLASSES;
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
	struct oz_cache *cache;

	if (!oz_has_bins(zone))
		return NULL;

	oz_fork_catch_up();
	cache = cache_list_first(cache_unlist(zone) ?: cache_create(zone));
	if (cache && unlikely(zone->cache_offset != cache->tls_offset) && !oz_fork_is_pending() && !zone->checkers)
		enable_fast_paths(zone, cache);
	return cache;
}
