// SPDX-License-Identifier: MIT
/*
 * Allocating and freeing. On the fast paths one write to the header's word is
 * the whole change, so a process that is killed has either made it or not.
 */
#include "heap/bins/free.h"
#include "heap/bins/take.h"

static int fail_alloc(struct oz_zone *zone, int error, size_t size)
{
	if (error == -EFBIG)
		return oz_fail(error, "cannot allocate %zu bytes: the whole zone has only %u, headers included",
			       size, zone->size);
	return error == -ENOSPC ? oz_fail_full(zone, (uint32_t)size) : oz_fail_call(zone, error, "allocate");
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
		    uint16_t type, oz_ref *object)
{
	struct objzone_alloc args = {
		.size = size,
		.flags = flags & OZ_OWNED ? OBJZONE_ALLOC_OWNED : 0,
		.type = oz_type_until_finished(type, flags),
	};
	int ret;

	if (size > OZ_CLASS_MAX_SIZE)
		oz_cache_yield_to(zone, size);
	ret = request_object(zone, command, &args);
	if (ret == -ENOSPC && !oz_cmd_flush(zone))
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

/* Allocate by first fit, and not from a bin. */
int oz_alloc_exact(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_ref *object)
{
	return alloc_by(zone, OBJZONE_IOC_ALLOC, size, flags, type, object);
}

/* Allocate where a large object has room to grow. */
int oz_alloc_apart(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_ref *object)
{
	return alloc_by(zone, OBJZONE_IOC_ALLOC_APART, size, flags, type, object);
}

static __attribute__((noinline)) int alloc_slow(struct oz_zone *zone, size_t size, unsigned int flags,
						uint16_t type, oz_handle *object)
{
	struct oz_cache *cache;
	struct oz_bin *bin;
	oz_ref exact;
	int ret;

	*object = 0;
	if (flags & ~OZ_ALLOC_FLAGS)
		return oz_fail_flags("an allocation", flags & ~OZ_ALLOC_FLAGS);

	cache = size <= OZ_CLASS_MAX_SIZE ? oz_cache_get(zone) : NULL;
	bin = cache ? oz_cache_stock(cache, (uint32_t)size) : NULL;
	if (bin) {
		tell_checkers(zone, bin->top[-1], size);
		*object = oz_bin_take(zone, cache, bin, (uint32_t)size, flags, type);
		if (*object)
			return 0;
		/* A stray write took it from us. */
		bin->top--;
	}
	ret = oz_alloc_exact(zone, size, flags, type, &exact);
	if (!ret)
		*object = (oz_handle)exact;
	return ret;
}

/* oz_alloc() with a type. After a failure, @object is 0. */
int oz_do_alloc(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type,
		oz_handle *object)
{
	*object = flags & ~OZ_ALLOC_FLAGS ? 0 : oz_alloc_cached(zone, size, flags, type);
	return likely(*object) ? 0 : alloc_slow(zone, size, flags, type, object);
}

/* A region is not marked for a block that no bin could take, since that would widen the sweep. */
static bool mark_for_bin(struct oz_zone *zone, oz_handle object)
{
	uint32_t offset = oz_block_offset(object);

	if (oz_is_marked(zone, offset))
		return true;
	return oz_map_length(zone, offset, OZ_CLASS_MAX_GRANULES) >= 2 &&
	       !oz_marks_add(zone, offset);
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

/* Whatever a bin does not take goes to the back end, which also finds what is wrong. */
static int free_request(struct oz_zone *zone, struct objzone_free *request)
{
	struct oz_cache *cache = oz_may_be_object(zone, request->handle) ? oz_cache_get(zone) : NULL;
	const uint32_t *serial = request->flags ? &request->serial : NULL;

	if (unlikely(zone->checkers))
		hand_over(zone, request->handle);
	if (unlikely(zone->quarantine) && oz_quarantine_take(zone, request))
		return 0;
	if (unlikely(zone->is_debug))
		return oz_cmd_free_guarded(zone, request);
	while (cache && mark_for_bin(zone, request->handle)) {
		struct oz_bin *full = NULL;

		if (oz_free_cached(zone, cache, request->handle, serial, false, &full))
			return 0;
		if (!full || !full->max_depth || !oz_cache_make_room(cache, full))
			break;
	}
	return oz_backend_call(zone, OBJZONE_IOC_FREE, request);
}

int oz_cmd_free(struct oz_zone *zone, oz_handle object)
{
	if (likely(oz_free_fast(zone, object, false)) || !object)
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

/* Undo an allocation, if its object is still there. No bin keeps the block. */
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
	int ret = oz_cmd_flush(zone) ?: oz_backend_call(zone, OBJZONE_IOC_TRIM, NULL);

	return ret ? oz_fail_call(zone, ret, "trim") : 0;
}

int oz_trim(struct oz_zone *zone)
{
	return oz_result(oz_do_trim(zone));
}
