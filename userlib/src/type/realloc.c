// SPDX-License-Identifier: MIT
/* Resizing an object. It is in this layer because an object cannot become smaller than its type. */
#include <sys/param.h>

#include "type/private.h"

static int resize_in_place(struct oz_zone *zone, const struct objzone_block *old, uint32_t size,
			   unsigned int flags)
{
	uint64_t fields = oz_fields(old->handle, old->size, old->type, old->serial);
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_pin(zone, old->handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);
	int ret = 0;

	if (!header)
		return -errno;
	if (flags & OZ_ZERO && size > old->size)
		ret = oz_bytes_clear(zone, old->handle + old->size, size - old->size);
	if (ret)
		return ret;

	/* The size and the check change in one write, so that no kill can leave them at odds. */
	if (atomic_compare_exchange_strong(&header->fields.whole, &fields,
					   oz_fields(old->handle, size, old->type, old->serial)))
		return 0;
	return oz_fail_object(zone, -ESTALE, "resize", old->handle);
}

/* The copy of an owned object is ours until complete, so that it does not outlive a crash. */
static int resize_by_moving(struct oz_zone *zone, const struct objzone_block *old, size_t size,
			    unsigned int flags, oz_handle *object)
{
	oz_handle copy = oz_alloc_typed(zone, size, flags | (old->owner ? OZ_OWNED : 0), old->type);
	oz_ref copy_ref = copy ? oz_ref_of(zone, copy) : 0;
	int ret;

	if (!copy_ref)
		return -errno;
	ret = oz_bytes_copy(zone, copy, old->handle, MIN(size, old->size));
	if (!ret && old->owner && old->owner != zone->client && oz_owner_give(zone, copy, old->owner))
		ret = -errno;
	if (!ret && oz_ref_free(zone, oz_ref_to(old)))
		ret = -errno;
	if (ret)
		oz_ref_discard(zone, copy_ref);
	else
		*object = copy;
	return ret;
}

static int resize(struct oz_zone *zone, oz_handle *object, size_t size, unsigned int flags)
{
	const struct oz_type_info *type;
	struct objzone_block old;
	int ret;

	if (flags & ~OZ_ZERO)
		return oz_fail_flags("oz_realloc()", flags & ~OZ_ZERO);
	if (!*object) {
		*object = oz_alloc(zone, size, flags);
		return *object ? 0 : -errno;
	}
	if (zone->flags & OZ_RDONLY)
		return oz_fail_call(zone, -EROFS, "resize an object");
	ret = oz_object_read_for(zone, *object, "resize", &old);
	if (ret)
		return ret;
	if (old.type >= OZ_TYPE_GROUP)
		return oz_fail_object(zone, -EACCES, "resize", *object);

	type = old.type ? oz_type_get(zone, old.type) : NULL;
	if (type && size < type->size)
		return oz_fail(-EINVAL, "cannot resize object %#x to %zu bytes: its type '%s' has %u", *object,
			       size, type->name, type->size);

	if (size > old.length - OZ_HEADER_SIZE)
		return resize_by_moving(zone, &old, size, flags, object);

	/* An object that shrinks moves to a shorter block, if there is room for one. */
	if (size < old.size && oz_length_for((uint32_t)size) < old.length) {
		ret = resize_by_moving(zone, &old, size, flags, object);
		if (ret != -ENOSPC)
			return ret;
	}
	return resize_in_place(zone, &old, (uint32_t)size, flags);
}

oz_handle oz_realloc(struct oz_zone *zone, oz_handle object, size_t size, unsigned int flags)
{
	return oz_result(resize(zone, &object, size, flags)) ? 0 : object;
}
