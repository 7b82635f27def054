// SPDX-License-Identifier: MIT
/*
 * Allocating and freeing. On the fast paths one write to the header's word is
 * the whole change, so a process that is killed has either made it or not.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "cache.h"

#define fast_path	static inline __attribute__((always_inline))
#define slow_path	static __attribute__((noinline))

/* From this size on, clearing drops pages, so that a large object stays sparse. */
#define SPARSE_ZERO_SIZE (256U << 10)

/* Pop a block, which there must be, and make it an object. Gives 0 if it is no longer ours. */
fast_path oz_handle bin_take(struct oz_zone *zone, struct oz_cache *cache, struct oz_bin *bin,
			     uint32_t size, unsigned int flags, uint16_t type)
{
	oz_handle object = bin->slots[--bin->count];
	struct oz_header *header = oz_header(zone, object);
	uint32_t serial = cache->serial++;

	if (unlikely(atomic_load_explicit(&header->word, memory_order_relaxed) != bin->word))
		return 0;

	/* Whoever sees the new fields must see that the previous object is gone. */
	atomic_thread_fence(memory_order_release);
	atomic_store_explicit(&header->fields, oz_fields(object, size, type, serial),
			      memory_order_relaxed);
	if (flags & OZ_ZERO)
		memset(header + 1, 0, size);

	/* No swap is needed: only the sweep changes a cached word, and the anchor holds it off. */
	atomic_store_explicit(&header->word,
			      objzone_word(OBJZONE_STATE_LIVE, flags & OZ_OWNED ? zone->client : 0,
					   serial),
			      memory_order_release);
	return object;
}

static void clear_payload(struct oz_zone *zone, oz_handle object, size_t size)
{
	char *start = oz_ptr(zone, object);

	if (size >= SPARSE_ZERO_SIZE && !(zone->flags & OZ_COMMIT)) {
		size_t page = (size_t)getpagesize();
		size_t head = -(uintptr_t)start % page, whole = (size - head) / page * page;

		if (!madvise(start + head, whole, MADV_REMOVE)) {
			memset(start, 0, head);
			start += head + whole;
			size -= head + whole;
		}
	}
	memset(start, 0, size);
}

static void fail_alloc(struct oz_zone *zone, int error, size_t size)
{
	struct objzone_stat stat;

	if (error == EFBIG)
		oz_fail(error,
			"cannot allocate %zu bytes: the whole zone has only %u, headers included",
			size, zone->mapping.size);
	else if (error == ENOSPC && !oz_device_call(zone, OBJZONE_IOC_STAT, &stat))
		oz_fail(error,
			"cannot allocate %zu bytes and a 16-byte header: %llu bytes are free and the largest gap has %llu; free objects, or size the zone with oz_size_for()",
			size, stat.size - stat.used_bytes, stat.largest_free);
	else
		oz_fail_call(zone, error, "allocate");
}

static oz_handle alloc_exact(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type)
{
	struct objzone_alloc args = {
		.size = size,
		.flags = flags & OZ_OWNED ? OBJZONE_ALLOC_OWNED : 0,
		.type = type,
	};
	int ret = oz_device_call(zone, OBJZONE_IOC_ALLOC, &args);

	if (ret == -ENOSPC && !oz_cache_flush(zone))
		ret = oz_device_call(zone, OBJZONE_IOC_ALLOC, &args);
	if (ret) {
		fail_alloc(zone, -ret, size);
		return 0;
	}
	if (flags & OZ_ZERO)
		clear_payload(zone, args.handle, size);
	return args.handle;
}

slow_path oz_handle alloc_slow(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type)
{
	struct oz_cache *cache;

	if (flags & ~(OZ_ZERO | OZ_OWNED)) {
		oz_fail_flags("an allocation", flags & ~(OZ_ZERO | OZ_OWNED));
		return 0;
	}

	cache = size <= OZ_CLASS_MAX_SIZE ? oz_cache_get(zone) : NULL;
	if (cache) {
		struct oz_bin *bin = oz_bin_for(cache, (uint32_t)size);

		if (bin->depth && !oz_cache_stock(cache, bin)) {
			oz_handle object = bin_take(zone, cache, bin, (uint32_t)size, flags, type);

			if (object)
				return object;
		}
	}
	return alloc_exact(zone, size, flags, type);
}

fast_path oz_handle alloc_fast(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type)
{
	struct oz_cache *cache = oz_cache_latest(zone);

	if (likely(cache && size <= OZ_CLASS_MAX_SIZE && !(flags & ~(OZ_ZERO | OZ_OWNED)))) {
		struct oz_bin *bin = oz_bin_for(cache, (uint32_t)size);

		if (likely(bin->count && cache->serial != cache->serial_end)) {
			oz_handle object = bin_take(zone, cache, bin, (uint32_t)size, flags, type);

			if (likely(object))
				return object;
		}
	}
	return alloc_slow(zone, size, flags, type);
}

oz_handle oz_alloc(struct oz_zone *zone, size_t size, unsigned int flags)
{
	return alloc_fast(zone, size, flags, 0);
}

oz_handle oz_alloc_typed(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type)
{
	return alloc_fast(zone, size, flags, type);
}

/* The bin for @object if it is live, sound, and exactly of a class's length. */
fast_path struct oz_bin *bin_of_object(struct oz_zone *zone, struct oz_cache *cache,
				       oz_handle object, uint64_t *word)
{
	struct oz_bin *bin;
	uint64_t fields;

	if (unlikely(!oz_header_read(zone, object, &fields, word) ||
		     oz_fields_size(fields) > OZ_CLASS_MAX_SIZE))
		return NULL;

	bin = oz_bin_for(cache, oz_fields_size(fields));
	if (unlikely(oz_map_length(zone, oz_block_offset(object) / OBJZONE_GRANULE,
				   bin->granules) != bin->granules))
		return NULL;
	return bin;
}

/* Of racing frees, the swap lets exactly one win. */
fast_path bool bin_put(struct oz_zone *zone, struct oz_bin *bin, oz_handle object, uint64_t word)
{
	if (unlikely(bin->count == bin->depth ||
		     !atomic_compare_exchange_strong_explicit(&oz_header(zone, object)->word, &word,
							      bin->word, memory_order_acq_rel,
							      memory_order_relaxed)))
		return false;

	bin->slots[bin->count++] = object;
	return true;
}

/* Whatever a bin does not take goes to the module, which also finds what is wrong. */
static int free_request(struct oz_zone *zone, struct objzone_free *request)
{
	struct oz_cache *cache = oz_cache_get(zone);
	uint64_t word;

	if (cache) {
		struct oz_bin *bin = bin_of_object(zone, cache, request->handle, &word);

		if (bin && (!request->flags || request->serial == objzone_word_serial(word)) &&
		    !oz_cache_make_room(cache, bin) && bin_put(zone, bin, request->handle, word))
			return 0;
	}
	return oz_device_call(zone, OBJZONE_IOC_FREE, request);
}

slow_path int free_slow(struct oz_zone *zone, oz_handle object)
{
	struct objzone_free request = { .handle = object };
	int ret = object ? free_request(zone, &request) : 0;

	return ret ? oz_fail_object(zone, -ret, "free", object) : 0;
}

int oz_free(struct oz_zone *zone, oz_handle object)
{
	struct oz_cache *cache = oz_cache_latest(zone);
	uint64_t word;

	if (likely(cache)) {
		struct oz_bin *bin = bin_of_object(zone, cache, object, &word);

		if (likely(bin && bin_put(zone, bin, object, word)))
			return 0;
	}
	return free_slow(zone, object);
}

int oz_free_ptr(struct oz_zone *zone, void *ptr)
{
	oz_handle object = oz_handle_of(zone, ptr);

	if (ptr && !object)
		return oz_fail(ERANGE, "cannot free address %p: it is not in this zone", ptr);
	return oz_free(zone, object);
}

int oz_ref_free(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_free request = {
		.handle = (oz_handle)ref,
		.serial = (uint32_t)(ref >> 32),
		.flags = OBJZONE_FREE_SERIAL,
	};
	int ret = request.handle ? free_request(zone, &request) : 0;

	if (ret == -ENOENT || ret == -EINVAL)
		ret = -ESTALE;
	return ret ? oz_fail_object(zone, -ret, "free", request.handle) : 0;
}

int oz_flush(struct oz_zone *zone)
{
	int ret = oz_cache_flush(zone);

	return ret ? oz_fail_call(zone, -ret, "flush") : 0;
}

int oz_trim(struct oz_zone *zone)
{
	int ret = oz_cache_flush(zone);

	if (!ret)
		ret = oz_device_call(zone, OBJZONE_IOC_TRIM, NULL);
	return ret ? oz_fail_call(zone, -ret, "trim") : 0;
}
