// SPDX-License-Identifier: MIT
/*
 * Allocating and freeing many objects in one call. A cache is cheaper than any request, so only a
 * client that has none goes to the back end in batches.
 */
#include <sys/param.h>

#include "heap/cache/free.h"

/* So many frees cover the time that a header takes to come from memory. */
#define PREFETCH_DISTANCE 16

/* Returns how many of the @count items it has dealt with, which is 0 if the first fails. */
static uint32_t call_batch(struct oz_zone *zone, unsigned int command, void *items, uint32_t count)
{
	struct objzone_batch batch = { .items = (uintptr_t)items, .count = count };
	int ret = oz_backend_call(zone, command, &batch);

	return (uint32_t)MAX(ret, 0);
}

/* Then each object has to go the way of a single one. */
static bool is_watched(const struct oz_zone *zone)
{
	return zone->checkers || zone->is_debug || zone->quarantine;
}

/* Allocate the first few of @sizes. Returns how many, or a failure. */
static int alloc_by_request(struct oz_zone *zone, const size_t *sizes, size_t most, unsigned int flags,
			    oz_handle *objects)
{
	struct objzone_alloc requests[OBJZONE_SAFE_BATCH];
	uint32_t count;
	int ret = 0;

	for (count = 0; count < MIN(most, ARRAY_SIZE(requests)); count++) {
		requests[count] = (struct objzone_alloc){
			.size = sizes[count],
			.flags = flags & OZ_OWNED ? OBJZONE_ALLOC_OWNED : 0,
			.type = oz_type_until_finished(0, flags),
		};
	}
	count = call_batch(zone, OBJZONE_IOC_ALLOC_BATCH, requests, count);
	/* By itself, the first gets a message. */
	if (!count)
		return oz_do_alloc(zone, *sizes, flags, 0, objects) ?: 1;
	for (uint32_t i = 0; i < count; i++) {
		objects[i] = requests[i].handle;
		if (ret || !oz_is_to_clear(flags))
			continue;
		ret = oz_bytes_clear(zone, objects[i], sizes[i]);
		if (!ret)
			ret = oz_alloc_finish(zone, oz_ref_make(objects[i], requests[i].serial),
					      (uint32_t)sizes[i], 0);
	}
	for (uint32_t i = 0; ret && i < count; i++)
		oz_ref_discard(zone, oz_ref_make(requests[i].handle, requests[i].serial));
	return ret ?: (int)count;
}

static bool free_by_request(struct oz_zone *zone, const oz_handle *objects, size_t count, size_t *done)
{
	struct objzone_free requests[OBJZONE_SAFE_BATCH];
	uint32_t freed, batch = (uint32_t)MIN(count - *done, ARRAY_SIZE(requests));

	for (uint32_t i = 0; i < batch; i++)
		requests[i] = (struct objzone_free){ .handle = objects[*done + i] };
	freed = batch ? call_batch(zone, OBJZONE_IOC_FREE_BATCH, requests, batch) : 0;
	*done += freed;
	return freed;
}

/* As a function of its own, gcc finds that this has no effect, and drops the call. */
static inline __attribute__((always_inline)) void prefetch(const struct oz_zone *zone, oz_handle object)
{
	if (likely(oz_may_be_object(zone, object))) {
		__builtin_prefetch(oz_header(zone, object), 1);
		__builtin_prefetch(zone->block_map + oz_block_offset(object) / OBJZONE_GRANULE / 8);
	}
}

/* How many of the next objects are ready to be freed by one request. */
static size_t count_ready(struct oz_zone *zone, const oz_handle *objects, size_t count, oz_emptier *empty)
{
	size_t ready = 0;

	while (ready < MIN(count, OBJZONE_SAFE_BATCH) && !(empty && empty(zone, objects[ready])))
		ready++;
	return ready;
}

/*
 * Each object is first given to @empty, if that is not NULL and it may have containers. Returns the
 * first error, which is for item @first_bad of @bad in all.
 */
int oz_cmd_free_all(struct oz_zone *zone, const oz_handle *objects, size_t count, oz_emptier *empty,
		    size_t *first_bad, size_t *bad)
{
	const bool has_caches = oz_has_caches(zone);
	int first_error = 0;

	for (size_t done = 0; done < count;) {
		int ret = 0;

		if (!has_caches && !is_watched(zone) &&
		    free_by_request(zone, objects, done + count_ready(zone, objects + done, count - done, empty), &done))
			continue;
		if (has_caches && count - done > PREFETCH_DISTANCE)
			prefetch(zone, objects[done + PREFETCH_DISTANCE]);
		if (unlikely(!oz_try_free(zone, objects[done], true)))
			ret = (empty ? empty(zone, objects[done]) : 0) ?: oz_cmd_free(zone, objects[done]);
		if (unlikely(ret) && !(*bad)++) {
			first_error = ret;
			*first_bad = done;
		}
		done++;
	}
	return first_error;
}

/* After a failure, the objects before @failed_item have been freed again. */
int oz_do_alloc_many(struct oz_zone *zone, const size_t *sizes, size_t count, unsigned int flags, oz_handle *objects,
		     size_t *failed_item)
{
	size_t done = 0, first_bad, bad = 0;
	OZ_WORK(work);
	int ret = oz_heap_enter(&work, zone, "allocate");

	if (!ret && flags & ~OZ_ALLOC_FLAGS)
		ret = oz_fail_flags("an allocation", flags & ~OZ_ALLOC_FLAGS);
	while (ret >= 0 && done < count) {
		if (likely(oz_has_caches(zone) || is_watched(zone))) {
			ret = oz_do_alloc(zone, sizes[done], flags, 0, objects + done);
			if (likely(!ret))
				done++;
		} else {
			ret = alloc_by_request(zone, sizes + done, count - done, flags, objects + done);
			done += (size_t)MAX(ret, 0);
		}
	}
	if (ret >= 0)
		return 0;

	oz_cmd_free_all(zone, objects, done, NULL, &first_bad, &bad);
	*failed_item = done;
	return ret;
}
