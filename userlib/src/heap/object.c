// SPDX-License-Identifier: MIT
/* What can be asked of, and done to, one live object. */
#include <stdio.h>

#include <objzone/type.h>

#include "heap/private.h"

static inline bool read_locally(const struct oz_zone *zone, oz_handle object, struct objzone_block *block)
{
	struct objzone_header seen;
	uint32_t granules;

	if (!zone->block_map || !oz_may_be_object(zone, object))
		return false;

	/* Pairs with the release that made the object live. */
	seen.word = atomic_load_explicit(&oz_header(zone, object)->word.whole, memory_order_acquire);
	if (!oz_looks_live(object, oz_header(zone, object), &seen))
		return false;

	granules = oz_map_length(zone, oz_block_offset(object), OZ_LOCAL_GRANULES);
	*block = (struct objzone_block){
		.handle = object,
		.length = granules * OBJZONE_GRANULE,
		.size = seen.size,
		.serial = objzone_word_serial(seen.word),
		.owner = objzone_word_owner(seen.word),
		.type = seen.type,
		.status = OBJZONE_BLOCK_LIVE,
	};
	return granules >= 2 && block->size <= block->length - OZ_HEADER_SIZE;
}

/* oz_cmd_lookup() without the back end. After false, only that can tell. */
bool oz_object_read_locally(const struct oz_zone *zone, oz_handle object, struct objzone_block *block)
{
	if (likely(!zone->checkers))
		return read_locally(zone, object, block);
	/* Where a stale ref's header was, there may now be a poisoned block. */
	OZ_UNCHECKED;
	return read_locally(zone, object, block);
}

/* The failures of a call that needs a live object. */
int oz_fail_object(struct oz_zone *zone, int error, const char *action, oz_handle object)
{
	struct objzone_block block = { .handle = object };
	char whole_action[64];

	snprintf(whole_action, sizeof(whole_action), "%s object %#x", action, object);
	switch (error) {
	case -ERANGE:
		if (!object)
			return oz_fail(error, "cannot %s: that is the NULL handle", whole_action);
		return oz_fail(error, "cannot %s: the zone has only %#x bytes", whole_action,
			       zone->size);
	case -ENOENT:
		return oz_fail(error, "cannot %s: it has been freed, or was never allocated",
			       whole_action);
	case -ESTALE:
		return oz_fail(error, "cannot %s: it has been freed", whole_action);
	case -EINVAL:
		if (oz_backend_call(zone, OBJZONE_IOC_LOOKUP, &block) ||
		    block.status != OBJZONE_BLOCK_LIVE)
			return oz_fail(error, "cannot %s: no object starts there", whole_action);
		return oz_fail(error, "cannot %s: that is byte %lld of object %#x, not its start",
			       whole_action, (long long)object - block.handle, block.handle);
	case -EACCES:
		return oz_fail(error, "cannot %s: it is one of the library's own, so the handle may be stale",
			       whole_action);
	case -EUCLEAN:
		return oz_fail(error,
			       "cannot %s: its header has been overwritten; oz_check() names the likely cause, and oz_repair() releases it",
			       whole_action);
	default:
		return oz_fail_call(zone, error, whole_action);
	}
}

/* Describe a live object. It fails with the errno that freeing the object would give. */
int oz_cmd_lookup(struct oz_zone *zone, oz_handle object, struct objzone_block *block)
{
	int ret;

	if (likely(oz_object_read_locally(zone, object, block)))
		return 0;

	block->handle = object;
	ret = oz_backend_call(zone, OBJZONE_IOC_LOOKUP, block);
	if (ret)
		return ret;
	if (block->handle != object)
		return -EINVAL;
	if (block->status == OBJZONE_BLOCK_LIVE)
		return 0;
	return block->status == OBJZONE_BLOCK_CACHED ? -ENOENT : -EUCLEAN;
}

/* The same with a message, which says that @action is impossible. */
int oz_object_read_for(struct oz_zone *zone, oz_handle object, const char *action,
		       struct objzone_block *block)
{
	int ret = oz_cmd_lookup(zone, object, block);

	return ret ? oz_fail_object(zone, ret, action, object) : 0;
}

int64_t oz_size_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return oz_result(oz_object_read_for(zone, object, "get the size of", &block)) ? -1 : (int64_t)block.size;
}

oz_ref oz_ref_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	return oz_result(oz_object_read_for(zone, object, "refer to", &block)) ? 0 : oz_ref_to(&block);
}

/* oz_cmd_lookup() by ref. An object that is gone gives -ESTALE. */
int oz_cmd_lookup_ref(struct oz_zone *zone, oz_ref ref, struct objzone_block *block)
{
	int ret = oz_cmd_lookup(zone, (oz_handle)ref, block);

	if (ret == -ENOENT || ret == -EINVAL || (!ret && oz_ref_to(block) != ref))
		return -ESTALE;
	return ret;
}

oz_handle oz_ref_handle(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_block block;
	int ret = oz_cmd_lookup_ref(zone, ref, &block);

	if (!ret)
		return (oz_handle)ref;
	oz_result(oz_fail_object(zone, ret, "follow a ref to", (oz_handle)ref));
	return 0;
}

int32_t oz_type_of(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;

	if (oz_result(oz_object_read_for(zone, object, "get the type of", &block)))
		return -1;
	return OZ_IS_TYPE_ALIGNED(block.type) ? 0 : block.type;
}

/* For a change of @object's owner to @owner. @action is a verb. */
int oz_fail_owner(struct oz_zone *zone, int error, const char *action, oz_handle object, uint32_t owner)
{
	switch (error) {
	case -EBUSY:
		return oz_fail(-EBUSY,
			       "cannot %s object %#x: another client owns it, and must give or drop it first",
			       action, object);
	case -ESRCH:
		return oz_fail(-ESRCH, oz_is_arena(zone, owner) ? "cannot %s object %#x: arena %#x is gone, or never existed" :
								  "cannot %s object %#x: client %u is gone, or never existed",
			       action, object, owner);
	case -EPERM:
		return oz_fail(-EPERM, "cannot %s object %#x: client %u is read-only", action, object,
			       owner);
	default:
		return oz_fail_object(zone, error, action, object);
	}
}

/* Give @object to a client or an arena, or with 0 to nobody. */
int oz_do_owner_set(struct oz_zone *zone, oz_handle object, uint32_t owner, const char *action)
{
	struct objzone_owner args = { .handle = object, .owner = owner };
	int ret = oz_backend_call(zone, OBJZONE_IOC_SET_OWNER, &args);

	return ret ? oz_fail_owner(zone, ret, action, object, owner) : 0;
}
