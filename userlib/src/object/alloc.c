// SPDX-License-Identifier: MIT
/* The public ways to allocate an object that has no type. */
#include "heap/cache/take.h"
#include "object/private.h"

/* This is a function of its own so that the two plain cases call nothing and save no registers. */
static __attribute__((noinline)) oz_handle alloc_or_set_errno(struct oz_zone *zone, size_t size, unsigned int flags)
{
	oz_handle object;

	oz_result(oz_alloc_in_tx(zone, size, flags, 0, &object));
	return object;
}

oz_handle oz_alloc(struct oz_zone *zone, size_t size, unsigned int flags)
{
	oz_handle object = 0;

	if (unlikely(oz_is_busy(zone)))
		return alloc_or_set_errno(zone, size, flags);
	if (flags == OZ_UNINIT)
		object = oz_alloc_cached(zone, size, OZ_UNINIT, 0);
	else if (!(flags & ~OZ_ZERO) && size <= OZ_SHORT_CLEAR)
		object = oz_alloc_cached(zone, size, 0, 0);
	return likely(object) ? object : alloc_or_set_errno(zone, size, flags);
}

oz_handle oz_alloc_aligned(struct oz_zone *zone, size_t size, size_t alignment, unsigned int flags)
{
	uint16_t align_shift = oz_align_shift_for(alignment);
	oz_handle object = 0;

	if (!alignment || !powerof2(alignment) || alignment > OZ_ALIGN_MAX)
		oz_result(oz_fail(-EINVAL, "an alignment has to be a power of two up to %u, and not %zu", OZ_ALIGN_MAX, alignment));
	else
		oz_result(oz_alloc_as(zone, size, flags, align_shift ? (uint16_t)(OZ_TYPE_ALIGNED + align_shift) : 0, &object));
	return object;
}

oz_handle oz_tx_alloc(struct oz_tx *tx, size_t size, unsigned int flags)
{
	return oz_result(oz_tx_check_member(tx, "allocate an object")) ? 0 : oz_alloc(tx->writer->zone, size, flags);
}

static int alloc_each(struct oz_zone *zone, const size_t *sizes, size_t count, unsigned int flags, oz_handle *objects,
		      size_t *failed_item)
{
	for (size_t done = 0; done < count; done++) {
		int ret = oz_alloc_in_tx(zone, sizes[done], flags, 0, objects + done);

		if (!ret)
			continue;
		for (*failed_item = done; done--;)
			oz_object_discard(zone, objects[done]);
		return ret;
	}
	return 0;
}

int oz_alloc_many(struct oz_zone *zone, const size_t *sizes, size_t count, unsigned int flags, oz_handle *objects)
{
	size_t failed_item = 0;
	int ret = (oz_is_busy(zone) ? alloc_each : oz_do_alloc_many)(zone, sizes, count, flags, objects, &failed_item);

	if (!ret)
		return 0;
	for (size_t i = 0; i < count; i++)
		objects[i] = 0;
	return oz_result(oz_fail(ret, "nothing of the batch of %zu has been allocated; at item %zu, %s", count, failed_item,
				 oz_last_error()));
}
