// SPDX-License-Identifier: MIT
/* Resizing an object, which cannot become smaller than its type. */
#include <sys/param.h>

#include "object/private.h"

static int resize_in_place(struct oz_zone *zone, const struct objzone_block *old, uint32_t size,
			   unsigned int flags)
{
	uint64_t fields = oz_fields(old->handle, old->size, old->type, old->serial);
	OZ_SCOPED_PIN(pin);
	struct oz_header *header = oz_do_pin(zone, old->handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE,
					     &pin);
	int ret = 0;

	if (IS_ERR(header))
		return PTR_ERR(header);
	if (oz_is_to_clear(flags) && size > old->size)
		ret = oz_bytes_clear(zone, old->handle + old->size, size - old->size);
	if (ret)
		return ret;
	if (size != old->size)
		oz_debug_resize(zone, oz_ref_to(old), size);

	/* The size and the check change in one write, so that no kill can leave them at odds. */
	if (atomic_compare_exchange_strong(&header->fields.whole, &fields,
					   oz_fields(old->handle, size, old->type, old->serial)))
		return 0;
	return oz_fail_object(zone, -ESTALE, "resize", old->handle);
}

/*
 * Whether the block for @size bytes is one whose end can move. One that a bin could hold
 * keeps its length, and OZ_EXACT promises the handles that first fit alone would give.
 */
static bool is_large(const struct oz_zone *zone, size_t size)
{
	return !(zone->flags & OZ_EXACT) &&
	       size > OBJZONE_SMALL_BLOCK - OZ_HEADER_SIZE && size <= zone->size - OZ_HEADER_SIZE;
}

static bool is_resizable(const struct oz_zone *zone, const struct objzone_block *block)
{
	return is_large(zone, block->length - OZ_HEADER_SIZE);
}

/*
 * Moving a block's end takes a round trip. An object that grows by half or more can afford a
 * copy instead, as the copies add up to only a few times the largest.
 */
static bool is_better_moved(struct oz_zone *zone, uint32_t old_size, size_t size)
{
	return size / 3 >= old_size / 2 && oz_is_cheap_to_move(zone, size);
}

/* Move the end of a large block. */
static int oz_cmd_resize(struct oz_zone *zone, const struct objzone_block *old, uint32_t size)
{
	struct objzone_resize args = {
		.handle = old->handle,
		.serial = old->serial,
		.length = objzone_block_length(MAX(size, OBJZONE_SMALL_BLOCK)),
	};

	return args.length == old->length ? 0 : oz_backend_call(zone, OBJZONE_IOC_RESIZE, &args);
}

/*
 * Returns 1 if another block is in the way. A block grows before its object does, and shrinks after
 * it. A kill in between thus leaves a sound object in a block that is longer than it needs.
 */
static int grow_in_place(struct oz_zone *zone, const struct objzone_block *old, uint32_t size,
			 unsigned int flags)
{
	oz_handle end = old->handle + MIN(objzone_block_length(size), zone->size - old->handle);
	int ret = oz_cmd_resize(zone, old, size);

	if (ret == -ENOSPC && oz_clear_way(zone, old->handle, end))
		ret = oz_cmd_resize(zone, old, size);
	if (ret == -ENOSPC)
		return 1;
	if (ret)
		return oz_fail_object(zone, ret, "resize", old->handle);
	return resize_in_place(zone, old, size, flags);
}

/* The object gets a @size that its block has room for. */
static int resize_within(struct oz_zone *zone, const struct objzone_block *old, uint32_t size, unsigned int flags)
{
	int ret = resize_in_place(zone, old, size, flags);

	/* The object has its new size, whether or not the rest of its block can be given back. */
	if (!ret && is_resizable(zone, old) && !oz_may_keep_block(zone, old, size) && size < old->size)
		oz_cmd_resize(zone, old, size);
	return ret;
}

/* Whether a large block of the library's has grown in place. */
bool oz_grow_large(struct oz_zone *zone, oz_ref object, uint32_t old_size, uint32_t size)
{
	struct objzone_block old;

	if (!is_large(zone, old_size) || !is_large(zone, size) || oz_cmd_lookup_ref(zone, object, &old))
		return false;
	if (size <= old.length - OZ_HEADER_SIZE)
		return !resize_within(zone, &old, size, OZ_UNINIT);
	return !is_better_moved(zone, old_size, size) && !grow_in_place(zone, &old, size, OZ_UNINIT);
}

/* oz_do_alloc() for the successor of an object of @old_size, if any. A large one is put where it has room to grow. */
int oz_alloc_to_grow(struct oz_zone *zone, uint32_t old_size, size_t size, unsigned int flags, uint16_t type,
		     oz_handle *object)
{
	if (is_large(zone, size) && !is_better_moved(zone, old_size, size))
		return oz_alloc_apart(zone, size, flags, type, object);
	return oz_do_alloc(zone, size, flags, type, object);
}

/* Few objects have a name, and the rest must not cost a call. A name is added under the zone's lock, so this pairs with nothing. */
static int move_names(struct oz_zone *zone, const struct objzone_block *old, oz_ref copy, struct oz_tx *tx)
{
	struct objzone_move move = { oz_ref_to(old), copy };
	uint32_t bit = objzone_named_bit(old->handle);
	int ret;

	if (!(atomic_load_explicit(&zone->status->named[bit / 32], memory_order_relaxed) >> bit % 32 & 1))
		return 0;
	ret = tx ? oz_tx_record_name_move(tx, move.from, copy) : 0;
	if (ret)
		return ret;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_MOVE, &move);
	return ret ? oz_fail_object(zone, ret, "resize", old->handle) : 0;
}

/* The @copy is whole, and is ours if anyone is to own it or there is a transaction. */
static int replace(struct oz_zone *zone, const struct objzone_block *old, oz_ref copy)
{
	struct oz_tx *tx = oz_tx_of(zone);
	unsigned int noted = tx ? oz_tx_flags_of(tx, oz_ref_to(old)) : 0;
	uint32_t owner = tx ? oz_tx_owner_of(tx, old) : old->owner;
	int ret = 0;

	if (tx)
		ret = noted & OZ_NOTED_SCRATCH ? oz_tx_add_flags(tx, copy, OZ_NOTED_SCRATCH) : oz_tx_record_alloc(tx, copy);
	if (!ret && tx && !owner)
		oz_disown(zone, copy);
	if (!ret && owner && owner != zone->client)
		ret = oz_do_owner_set(zone, (oz_handle)copy, owner, "give");
	if (!ret)
		ret = move_names(zone, old, copy, tx);
	if (ret)
		return ret;
	oz_made_replace(zone, oz_ref_to(old), copy);
	if (tx && !oz_can_go_at_once(noted))
		return oz_tx_record_free(tx, oz_ref_to(old));
	oz_locks_move(zone, old, (oz_handle)copy);
	return oz_do_ref_free(zone, oz_ref_to(old));
}

/* The copy of an owned object is ours until complete, so that it does not outlive a crash. */
static int resize_by_moving(struct oz_zone *zone, const struct objzone_block *old, size_t size,
			    unsigned int flags, oz_handle *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, old->type, old->size);
	uint16_t align_shift = oz_align_shift_of(zone, old->type);
	struct oz_tx *tx = oz_tx_of(zone);
	unsigned int copy_flags = OZ_UNINIT | (old->owner || tx ? OZ_OWNED : 0);
	struct objzone_block block;
	oz_handle copy;
	int ret;

	/* Their storage names the object that it belongs to. */
	if (type && type->has_containers)
		return oz_fail(-EBUSY,
			       "cannot resize object %#x: it would have to move%s, and its type '%s' has containers",
			       old->handle, tx ? " in a transaction" : "", type->info.name);
	if (tx && oz_held_has_within(oz_holder_peek(zone), old))
		return oz_fail(-EBUSY, "cannot resize object %#x: it would have to move in a transaction, and a lock in it is held",
			       old->handle);
	if (align_shift)
		ret = oz_do_alloc_aligned(zone, size, copy_flags, OZ_TYPE_UNFINISHED, align_shift, &copy);
	else
		ret = oz_alloc_to_grow(zone, old->size, size, copy_flags, OZ_TYPE_UNFINISHED, &copy);
	if (!ret)
		ret = oz_object_read_for(zone, copy, "refer to", &block);
	if (ret)
		return ret;

	ret = oz_bytes_copy(zone, copy, old->handle, MIN(size, old->size));
	if (!ret && size > old->size && oz_is_to_clear(flags))
		ret = oz_bytes_clear(zone, copy + old->size, size - old->size);
	if (!ret)
		ret = oz_alloc_finish(zone, oz_ref_to(&block), block.size, old->type);
	if (!ret)
		ret = replace(zone, old, oz_ref_to(&block));
	/* If the names have moved, only a rollback can give them back, which also frees the copy. */
	if (ret && !(tx && tx->writer->error))
		oz_ref_discard(zone, oz_ref_to(&block));
	if (!ret)
		*object = copy;
	return ret;
}

static bool has_containers(struct oz_zone *zone, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);

	return type && type->has_containers;
}

static int grow(struct oz_zone *zone, const struct objzone_block *old, size_t size, unsigned int flags,
		oz_handle *object)
{
	int ret, retried;

	if (!is_resizable(zone, old) || !is_large(zone, size))
		return resize_by_moving(zone, old, size, flags, object);
	ret = is_better_moved(zone, old->size, size) && !has_containers(zone, old) ? 1 :
	      grow_in_place(zone, old, (uint32_t)size, flags);
	if (ret <= 0)
		return ret;
	ret = resize_by_moving(zone, old, size, flags, object);
	/* Others' cached blocks may be in the way. A vain search for another place has had them reclaimed. */
	if (ret == -EBUSY && !oz_tx_of(zone))
		oz_backend_call(zone, OBJZONE_IOC_TRIM, NULL);
	else if (ret != -ENOSPC)
		return ret;
	retried = grow_in_place(zone, old, (uint32_t)size, flags);
	return retried > 0 ? ret : retried;
}

/* An object that cannot stay large moves to a shorter block, if there is room for one. */
static int shrink(struct oz_zone *zone, const struct objzone_block *old, uint32_t size, oz_handle *object)
{
	if (!is_large(zone, size) && oz_length_for(size) < old->length) {
		int ret = resize_by_moving(zone, old, size, 0, object);

		if (ret != -ENOSPC && ret != -EBUSY)
			return ret;
	}
	return resize_within(zone, old, size, 0);
}

/* An array of objects has whole elements, and those that it loses take their storage along. */
static int prepare_array(struct oz_zone *zone, const struct oz_layout *type, const struct objzone_block *old,
			 size_t size, unsigned int flags)
{
	const struct oz_layout *element = oz_layout_known(zone, type->info.element);
	struct oz_cursor lost;

	if (size % element->info.size)
		return oz_fail(-EINVAL, "cannot resize object %#x to %zu bytes: it is an array of '%s', each of %u",
			       old->handle, size, element->info.name, element->info.size);
	if (!type->has_containers)
		return 0;
	if (!oz_is_to_clear(flags))
		return oz_fail(-EINVAL, "cannot resize object %#x with OZ_UNINIT: its type has containers", old->handle);
	if (size >= old->size)
		return 0;
	if (zone->view || oz_tx_of(zone))
		return oz_fail(-EBUSY, "cannot shorten object %#x in a view or a transaction: its type has containers",
			       old->handle);
	lost = oz_cursor_of_object(zone, type, oz_ptr(zone, old->handle + (uint32_t)size), old->size - (uint32_t)size);
	oz_cursor_release(&lost);
	return 0;
}

static int resize(struct oz_zone *zone, oz_handle *object, size_t size, unsigned int flags)
{
	struct oz_tx *tx = oz_tx_of(zone);
	const struct oz_layout *type;
	struct objzone_block old;
	OZ_WORK(work);
	int ret;

	if (flags & ~OZ_UNOWNED_FLAGS)
		return oz_fail_flags("oz_realloc()", flags & ~OZ_UNOWNED_FLAGS);
	if (!*object)
		return oz_alloc_in_tx(zone, size, flags, 0, object);
	if (zone->flags & OZ_RDONLY)
		return oz_fail_call(zone, -EROFS, "resize an object");
	ret = oz_heap_enter(&work, zone, "resize an object") ?: oz_object_read_for(zone, *object, "resize", &old) ?:
	      oz_check_not_globals(zone, *object, "resize") ?: oz_check_object_change(zone, *object);
	if (ret)
		return ret;
	if (old.type >= OZ_TYPE_GROUP)
		return oz_fail_object(zone, -EACCES, "resize", *object);
	if (tx && oz_tx_ends_object(tx, &old))
		return oz_fail_object(zone, -ENOENT, "resize", *object);

	type = oz_kind_layout(zone, OZ_STRUCT_OF(old.type));
	if (type && size < type->info.size)
		return oz_fail(-EINVAL, "cannot resize object %#x to %zu bytes: its type '%s' has %u", *object,
			       size, type->info.name, type->info.size);
	ret = type && type->info.element ? prepare_array(zone, type, &old, size, flags) : 0;
	if (ret)
		return ret;

	/* A rollback needs the old one as it is. */
	if (tx && size != old.size && !(oz_tx_flags_of(tx, oz_ref_to(&old)) & (OZ_NOTED_NEW | OZ_NOTED_SCRATCH)))
		return resize_by_moving(zone, &old, size, flags, object);
	if (size > old.length - OZ_HEADER_SIZE)
		return grow(zone, &old, size, flags, object);
	if (size < old.size)
		return shrink(zone, &old, (uint32_t)size, object);
	return resize_within(zone, &old, (uint32_t)size, flags);
}

oz_handle oz_realloc(struct oz_zone *zone, oz_handle object, size_t size, unsigned int flags)
{
	return oz_result(resize(zone, &object, size, flags)) ? 0 : object;
}
