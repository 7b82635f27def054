// SPDX-License-Identifier: MIT
/*
 * Allocating and freeing. With a cache, one write to the header's word makes
 * or ends the object, so a process that is killed has either made it or not.
 */
#include "heap/cache/free.h"
#include "heap/cache/take.h"

/* A used block up to this size is quicker to write whole than to fault in again. */
#define CHEAP_TO_WRITE (1U << 20)

int oz_fail_full(struct oz_zone *zone, size_t size)
{
	struct objzone_stat stat;

	if (oz_backend_call(zone, OBJZONE_IOC_STAT, &stat))
		return oz_fail_call(zone, -ENOSPC, "allocate");
	return oz_fail(-ENOSPC,
		       "cannot allocate %zu bytes and a 16-byte header: %llu bytes are free and the largest gap has %llu; free objects, or size the zone with oz_size_for()",
		       size, stat.size - stat.block_bytes, stat.largest_free);
}

static int fail_alloc(struct oz_zone *zone, int error, size_t size)
{
	if (error == -EFBIG)
		return oz_fail(error, "cannot allocate %zu bytes: the whole zone has only %u, headers included",
			       size, zone->size);
	return error == -ENOSPC ? oz_fail_full(zone, size) : oz_fail_call(zone, error, "allocate");
}

/* Whether this thread has a cached block for a large object, which is cheaper to fill than a round trip is. */
bool oz_is_cheap_to_move(struct oz_zone *zone, size_t size)
{
	struct oz_cache *cache = size <= CHEAP_TO_WRITE ? oz_cache_get(zone) : NULL;

	return cache && oz_cache_is_current(zone, cache) && oz_odd_has(zone, &cache->odd, (uint32_t)size);
}

/* The object of a large @block is about to have @size bytes, which fit. Returns whether the block may stay as long. */
bool oz_may_keep_block(struct oz_zone *zone, const struct objzone_block *block, uint32_t size)
{
	struct oz_cache *cache = block->length <= CHEAP_TO_WRITE ? oz_cache_get(zone) : NULL;

	return cache && oz_odd_may_keep(zone, &cache->odd, block, size);
}

/* Give back the large blocks that this thread caches between two handles. Returns whether there were any. */
bool oz_clear_way(struct oz_zone *zone, oz_handle start, oz_handle end)
{
	struct oz_cache *cache = oz_cache_get(zone);

	return cache && oz_cache_is_current(zone, cache) && oz_odd_flush_between(zone, &cache->odd, start, end);
}

static int request_object(struct oz_zone *zone, unsigned int command, struct objzone_alloc *args)
{
	if (unlikely(zone->is_debug) && args->type <= OZ_TYPE_STORAGE)
		return oz_cmd_alloc_guarded(zone, args);
	return oz_backend_call(zone, command, args);
}

/* This comes before the clearing, which a checker sees. */
static void tell_checkers(struct oz_zone *zone, oz_handle object, size_t size)
{
	if (unlikely(zone->checkers) && !zone->view)
		oz_os_checker_forget(oz_header(zone, object) + 1, size);
}

/* Give a new object of OZ_TYPE_UNFINISHED its real @type, now that all its bytes are written. */
int oz_alloc_finish(struct oz_zone *zone, oz_ref object, uint32_t size, uint16_t type)
{
	oz_handle handle = (oz_handle)object;
	uint32_t serial = (uint32_t)(object >> 32);
	uint64_t fields = oz_fields(handle, size, OZ_TYPE_UNFINISHED, serial);
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_do_pin(zone, handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);

	if (IS_ERR(header))
		return PTR_ERR(header);
	/* It fails only if the object has had a bad free, or had its real type from the start. */
	atomic_compare_exchange_strong(&header->fields.whole, &fields,
				       oz_fields(handle, size, type, serial));
	return 0;
}

static int alloc_by(struct oz_zone *zone, unsigned int command, size_t size, unsigned int flags,
		    uint16_t type, uint16_t align_shift, oz_ref *object)
{
	struct objzone_alloc args = {
		.align_shift = align_shift,
		.size = size,
		.flags = flags & OZ_OWNED ? OBJZONE_ALLOC_OWNED : 0,
		.type = oz_type_until_finished(type, flags),
	};
	OZ_WORK(work);
	int ret = oz_cmd_heap_enter(&work, zone);

	if (!ret)
		ret = request_object(zone, command, &args);
	/* The back end cannot take the blocks that are held back for debugging. */
	if (ret == -ENOSPC && zone->is_debug && !oz_cmd_flush(zone))
		ret = request_object(zone, command, &args);
	*object = oz_ref_make(args.handle, args.serial);
	if (ret)
		return fail_alloc(zone, ret, size);
	tell_checkers(zone, args.handle, size);
	if (!oz_is_to_clear(flags))
		return 0;
	ret = oz_bytes_clear(zone, args.handle, size);
	if (!ret)
		ret = oz_alloc_finish(zone, *object, (uint32_t)size, type);
	if (ret)
		oz_ref_discard(zone, *object);
	return ret;
}

/* Allocate by first fit, and not from a cache. */
int oz_alloc_exact(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_ref *object)
{
	return alloc_by(zone, OBJZONE_IOC_ALLOC, size, flags, type, 0, object);
}

/* A thread may keep as much as it has drawn. */
static int alloc_for(struct oz_zone *zone, struct oz_cache *cache, unsigned int command, size_t size,
		     unsigned int flags, uint16_t type, oz_handle *object)
{
	oz_ref made;
	int ret = alloc_by(zone, command, size, flags, type, 0, &made);

	if (ret)
		return ret;
	if (cache)
		oz_odd_note_drawn(&cache->odd, (uint32_t)size);
	*object = (oz_handle)made;
	return 0;
}

static void clear_held(struct oz_zone *zone, oz_handle object, size_t size)
{
	if (size <= CHEAP_TO_WRITE && oz_has_no_holes(zone, object, size))
		memset(oz_header(zone, object) + 1, 0, size);
	else
		oz_clear(zone, oz_header(zone, object) + 1, size);
}

static __attribute__((noinline)) int alloc_slow(struct oz_zone *zone, size_t size, unsigned int flags,
						uint16_t type, oz_handle *object)
{
	struct oz_cache *cache;
	OZ_WORK(work);
	int ret;

	*object = 0;
	if (flags & ~OZ_ALLOC_FLAGS)
		return oz_fail_flags("an allocation", flags & ~OZ_ALLOC_FLAGS);
	ret = oz_heap_enter(&work, zone, "allocate");
	if (ret)
		return ret;
	cache = size < zone->size ? oz_cache_get(zone) : NULL;
	if (cache)
		*object = oz_cache_take(zone, cache, (uint32_t)size);
	if (!*object)
		return alloc_for(zone, cache, OBJZONE_IOC_ALLOC, size, flags, type, object);

	tell_checkers(zone, *object, size);
	if (oz_is_to_clear(flags))
		clear_held(zone, *object, size);
	oz_block_make_live(zone, cache, oz_header(zone, *object), *object, (uint32_t)size, flags, type);
	return 0;
}

/* Allocate where a large object has room to grow. */
int oz_alloc_apart(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_handle *object)
{
	return alloc_for(zone, oz_cache_get(zone), OBJZONE_IOC_ALLOC_APART, size, flags, type, object);
}

/* oz_alloc() with a type. After a failure, @object is 0. */
int oz_do_alloc(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type,
		oz_handle *object)
{
	*object = flags & ~OZ_ALLOC_FLAGS ? 0 : oz_alloc_cached(zone, size, flags, type);
	return likely(*object) ? 0 : alloc_slow(zone, size, flags, type, object);
}

/* The same, at a multiple of 1 << @align_shift unless that is 0. No cache knows such a place. */
int oz_do_alloc_aligned(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, uint16_t align_shift,
			oz_handle *object)
{
	oz_ref made = 0;
	int ret;

	if (!align_shift || flags & ~OZ_ALLOC_FLAGS)
		return oz_do_alloc(zone, size, flags, type, object);
	ret = alloc_by(zone, OBJZONE_IOC_ALLOC, size, flags, type, align_shift, &made);
	*object = ret ? 0 : (oz_handle)made;
	return ret == -ENOSPC ? oz_fail(ret, "%s; its alignment may take %u more", oz_last_error(), 1U << align_shift) : ret;
}

/* Another process may have the block next, and leave in it what this one then reads. */
static void hand_over(struct oz_zone *zone, oz_handle object)
{
	struct objzone_header seen;

	OZ_UNCHECKED;
	oz_os_checker_release();
	if (oz_peek(zone, object, &seen))
		oz_os_checker_define(oz_header(zone, object) + 1, seen.size);
}

/* Whatever a cache does not take goes to the back end, which also finds what is wrong. */
static int free_request(struct oz_zone *zone, struct objzone_free *request)
{
	struct oz_cache *cache = oz_may_be_object(zone, request->handle) ? oz_cache_get(zone) : NULL;
	const uint32_t *serial = request->flags ? &request->serial : NULL;
	OZ_WORK(work);
	int ret = oz_cmd_heap_enter(&work, zone);

	if (ret)
		return ret;
	if (unlikely(zone->checkers))
		hand_over(zone, request->handle);
	if (unlikely(zone->quarantine) && oz_quarantine_take(zone, request))
		return 0;
	if (unlikely(zone->is_debug))
		return oz_cmd_free_guarded(zone, request);
	if (cache && oz_cache_put(zone, cache, request->handle, serial))
		return 0;
	return oz_backend_call(zone, OBJZONE_IOC_FREE, request);
}

int oz_cmd_free(struct oz_zone *zone, oz_handle object)
{
	if (likely(oz_try_free(zone, object, false)) || !object)
		return 0;
	return free_request(zone, &(struct objzone_free){ .handle = object });
}

int oz_cmd_free_ref(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_free request = {
		.handle = (oz_handle)ref,
		.serial = (uint32_t)(ref >> 32),
		.flags = OBJZONE_FREE_SERIAL,
	};

	return request.handle ? free_request(zone, &request) : 0;
}

int oz_do_ref_free(struct oz_zone *zone, oz_ref ref)
{
	int ret = oz_cmd_free_ref(zone, ref);

	if (ret == -ENOENT || ret == -EINVAL)
		ret = -ESTALE;
	return ret ? oz_fail_object(zone, ret, "free", (oz_handle)ref) : 0;
}

/* Undo an allocation, if its object is still there. No cache keeps the block. */
void oz_ref_discard(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_free request = { (oz_handle)ref, (uint32_t)(ref >> 32), OBJZONE_FREE_SERIAL, 0 };

	if (ref)
		oz_backend_call(zone, OBJZONE_IOC_FREE, &request);
}

/* The same by handle, for an object that no other thread can have freed yet. */
void oz_object_discard(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	if (!oz_cmd_lookup(zone, object, &block))
		oz_ref_discard(zone, oz_ref_to(&block));
}

int oz_do_flush(struct oz_zone *zone)
{
	int ret = oz_cmd_flush(zone);

	return ret ? oz_fail_call(zone, ret, "flush") : 0;
}

int oz_flush(struct oz_zone *zone)
{
	return oz_result(oz_do_flush(zone));
}

int oz_do_trim(struct oz_zone *zone)
{
	OZ_WORK(work);
	int ret = oz_cmd_heap_enter(&work, zone) ?: oz_cmd_flush(zone) ?: oz_backend_call(zone, OBJZONE_IOC_TRIM, NULL);

	return ret ? oz_fail_call(zone, ret, "trim") : 0;
}

int oz_trim(struct oz_zone *zone)
{
	return oz_result(oz_do_trim(zone));
}
