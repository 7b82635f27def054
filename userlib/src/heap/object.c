// SPDX-License-Identifier: MIT
/* What can be asked of, and done to, one live object. */
#include <sys/param.h>

#include <objzone/type.h>

#include "heap/cache.h"
#include "zone/pin.h"

extern inline void *oz_ptr(const struct oz_zone *zone, oz_handle handle);
extern inline oz_handle oz_handle_of(const struct oz_zone *zone, const void *ptr);

/* Beyond this length, an ioctl costs less than reading the block map here. */
#define LOCAL_GRANULES (0x10000 / OBJZONE_GRANULE)

static bool read_locally(const struct oz_zone *zone, oz_handle object, struct objzone_block *block)
{
	uint64_t fields, word;
	uint32_t granules;

	if (!zone->block_map || !oz_may_be_object(zone, object))
		return false;

	word = atomic_load_explicit(&oz_header(zone, object)->word.whole, memory_order_acquire);
	fields = atomic_load_explicit(&oz_header(zone, object)->fields.whole, memory_order_relaxed);
	if (!oz_looks_live(object, fields, word))
		return false;

	granules = oz_map_length(zone, oz_block_offset(object) / OBJZONE_GRANULE, LOCAL_GRANULES);
	*block = (struct objzone_block){
		.handle = object,
		.length = granules * OBJZONE_GRANULE,
		.size = oz_fields_size(fields),
		.serial = objzone_word_serial(word),
		.owner = objzone_word_owner(word),
		.type = oz_fields_type(fields),
		.status = OBJZONE_BLOCK_LIVE,
	};
	return granules >= 2 && block->size <= block->length - OZ_HEADER_SIZE;
}

/* Describe a live object. Returns 0, or the negative errno that freeing it would give. */
int oz_object_read(struct oz_zone *zone, oz_handle object, struct objzone_block *block)
{
	int ret;

	if (likely(read_locally(zone, object, block)))
		return 0;

	block->handle = object;
	ret = oz_device_call(zone, OBJZONE_IOC_LOOKUP, block);
	if (ret)
		return ret;
	if (block->handle != object)
		return -EINVAL;
	if (block->status == OBJZONE_BLOCK_LIVE)
		return 0;
	return block->status == OBJZONE_BLOCK_CACHED ? -ENOENT : -EUCLEAN;
}

static int read_or_fail(struct oz_zone *zone, oz_handle object, const char *action,
			struct objzone_block *block)
{
	int ret = oz_object_read(zone, object, block);

	if (ret)
		oz_fail_object(zone, -ret, action, object);
	return ret;
}

int64_t oz_size_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return read_or_fail(zone, object, "get the size of", &block) ? -1 : (int64_t)block.size;
}

oz_ref oz_ref_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return read_or_fail(zone, object, "refer to", &block) ? 0 : oz_ref_to(&block);
}

/* oz_object_read() by ref. */
int oz_ref_read(struct oz_zone *zone, oz_ref ref, struct objzone_block *block)
{
	int ret = oz_object_read(zone, (oz_handle)ref, block);

	if (ret == -ENOENT || ret == -EINVAL || (!ret && oz_ref_to(block) != ref))
		return -ESTALE;
	return ret;
}

oz_handle oz_ref_handle(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_block block;
	int ret = oz_ref_read(zone, ref, &block);

	if (!ret)
		return (oz_handle)ref;
	oz_fail_object(zone, -ret, "follow a ref to", (oz_handle)ref);
	return 0;
}

/* Free it past the bins, if it is there. errno and the last message stay as they are. */
void oz_ref_discard(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_free request = { (oz_handle)ref, (uint32_t)(ref >> 32), OBJZONE_FREE_SERIAL, 0 };
	int saved_errno = errno;

	if (ref)
		oz_device_call(zone, OBJZONE_IOC_FREE, &request);
	errno = saved_errno;
}

/* The same for an object that no other can have freed yet, and so is live. */
void oz_object_discard(struct oz_zone *zone, oz_handle object)
{
	oz_ref_discard(zone, oz_ref_of(zone, object));
}

int32_t oz_type_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return read_or_fail(zone, object, "get the type of", &block) ? -1 : block.type;
}

int32_t oz_owner_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return read_or_fail(zone, object, "get the owner of", &block) ? -1 : (int32_t)block.owner;
}

static int set_owner(struct oz_zone *zone, oz_handle object, uint32_t owner, const char *action)
{
	struct objzone_owner args = { .handle = object, .owner = owner };
	int ret = oz_device_call(zone, OBJZONE_IOC_SET_OWNER, &args);

	switch (ret) {
	case 0:
		return 0;
	case -EBUSY:
		return oz_fail(EBUSY,
			       "cannot %s object %#x: another client owns it, and must give or drop it first",
			       action, object);
	case -ESRCH:
		return oz_fail(ESRCH, "cannot %s object %#x: client %u is gone, or never existed",
			       action, object, owner);
	case -EPERM:
		return oz_fail(EPERM, "cannot %s object %#x: client %u is read-only", action, object,
			       owner);
	default:
		return oz_fail_object(zone, -ret, action, object);
	}
}

int oz_owner_take(struct oz_zone *zone, oz_handle object)
{
	return set_owner(zone, object, zone->client, "take");
}

int oz_owner_give(struct oz_zone *zone, oz_handle object, uint32_t client)
{
	if (!client)
		return oz_fail(ESRCH, "cannot give object %#x to client 0: use oz_owner_drop()",
			       object);
	return set_owner(zone, object, client, "give");
}

int oz_owner_drop(struct oz_zone *zone, oz_handle object)
{
	return set_owner(zone, object, 0, "drop");
}

static oz_handle resize_in_place(struct oz_zone *zone, const struct objzone_block *old,
				 uint32_t size, unsigned int flags)
{
	uint64_t fields = oz_fields(old->handle, old->size, old->type, old->serial);
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_pin(zone, old->handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);

	if (!header || (flags & OZ_ZERO && size > old->size &&
			oz_bytes_clear(zone, old->handle + old->size, size - old->size)))
		return 0;

	/* One write, so that no kill leaves the size and the check apart. */
	if (atomic_compare_exchange_strong(&header->fields.whole, &fields,
					   oz_fields(old->handle, size, old->type, old->serial)))
		return old->handle;
	oz_fail_object(zone, ESTALE, "resize", old->handle);
	return 0;
}

/* The copy of an owned object is ours until complete, so that it does not outlive a crash. */
static oz_handle resize_by_moving(struct oz_zone *zone, const struct objzone_block *old,
				  size_t size, unsigned int flags)
{
	oz_handle copy = oz_alloc_typed(zone, size, flags | (old->owner ? OZ_OWNED : 0), old->type);
	oz_ref copy_ref = copy ? oz_ref_of(zone, copy) : 0;
	int error;

	if (!copy_ref)
		return 0;
	if (!oz_bytes_copy(zone, copy, old->handle, MIN(size, old->size)) &&
	    (!old->owner || old->owner == zone->client || !oz_owner_give(zone, copy, old->owner)) &&
	    !oz_ref_free(zone, oz_ref_to(old)))
		return copy;

	error = errno;
	oz_ref_free(zone, copy_ref);
	errno = error;
	return 0;
}

oz_handle oz_realloc(struct oz_zone *zone, oz_handle object, size_t size, unsigned int flags)
{
	const struct oz_type_info *type;
	struct objzone_block old;

	if (flags & ~OZ_ZERO) {
		oz_fail_flags("oz_realloc()", flags & ~OZ_ZERO);
		return 0;
	}
	if (!object)
		return oz_alloc(zone, size, flags);
	if (zone->flags & OZ_RDONLY) {
		oz_fail_call(zone, EROFS, "resize an object");
		return 0;
	}
	if (read_or_fail(zone, object, "resize", &old))
		return 0;
	if (old.type >= OZ_TYPE_GROUP) {
		oz_fail_object(zone, EACCES, "resize", object);
		return 0;
	}

	type = old.type ? oz_type_get(zone, old.type) : NULL;
	if (type && size < type->size) {
		oz_fail(EINVAL, "cannot resize object %#x to %zu bytes: its type '%s' has %u", object,
			size, type->name, type->size);
		return 0;
	}

	if (size > old.length - OZ_HEADER_SIZE)
		return resize_by_moving(zone, &old, size, flags);

	/* An object that shrinks moves to a shorter block, if there is room for one. */
	if (size < old.size && oz_length_for((uint32_t)size) < old.length) {
		object = resize_by_moving(zone, &old, size, flags);
		if (object || errno != ENOSPC)
			return object;
	}
	return resize_in_place(zone, &old, (uint32_t)size, flags);
}
