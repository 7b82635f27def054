// SPDX-License-Identifier: MIT
/* Which objects differ between two states of a world. They are matched by ref, as the tool's diff does. */
#include "rewind/sum/digest.h"

/**
 * struct side - one of the two states
 * @digester: whose zone is a copy
 * @taken: that copy, unless it is the caller's
 * @read: for oz_copy_read_end()
 * @objects: a struct objzone_block for each
 * @next: the index of the first that has yet to be compared
 */
struct side {
	struct oz_digester digester;
	struct oz_zone *taken;
	struct oz_zone *read;
	struct oz_array objects;
	uint32_t next;
};

static int list_object(const struct objzone_block *block, void *objects)
{
	if (block->status != OBJZONE_BLOCK_LIVE || block->type >= OZ_TYPE_PARCEL)
		return 0;
	return oz_array_append((struct oz_array *)objects, block) ? oz_fail_memory() : 0;
}

static int open_side(struct side *side, struct oz_zone *zone)
{
	const struct oz_snapshot_notes *notes = zone ? oz_layer_peek(zone, OZ_LAYER_SNAPSHOT) : NULL;

	side->read = zone ? oz_copy_read_begin(zone) : NULL;
	if (!zone || (notes && notes->is_void))
		return oz_fail(-EINVAL, "one is NULL, or is empty since oz_snapshot_into() has failed");
	if (!oz_is_plain_copy(zone))
		zone = side->taken = oz_do_snapshot(zone);
	if (IS_ERR(zone))
		return PTR_ERR(zone);

	side->digester.zone = zone;
	return oz_records_read(zone) ?: oz_walk(zone, list_object, &side->objects);
}

static void close_side(struct side *side)
{
	oz_digester_destroy(&side->digester);
	oz_close_unfinished(&side->taken);
	oz_copy_read_end(&side->read);
	free(side->objects.items);
}

static const struct objzone_block *next_object(const struct side *side)
{
	return side->next < side->objects.count ? (const struct objzone_block *)side->objects.items + side->next : NULL;
}

/* After OZ_REPLAY, or in two games, one ref may stand for objects of different types. */
static uint64_t type_name_of(struct side *side, const struct objzone_block *object)
{
	const struct oz_known_type *type = oz_digester_type(&side->digester, object->type, object->size);

	if (type)
		return type->name;
	return object->type > OZ_TYPE_MAX ? object->type : 0;
}

static uint64_t digest_of(struct side *side, const struct objzone_block *object)
{
	return oz_digest_object(&side->digester, 0, object->handle, object->type, object->size);
}

static bool has_changed(struct side *before, struct side *after)
{
	const struct objzone_block *old = next_object(before), *new = next_object(after);
	const struct oz_zone *one = before->digester.zone, *other = after->digester.zone;
	const struct oz_known_type *type = oz_digester_type(&before->digester, old->type, old->size);
	bool have_same_numbers = one->origin.backend && one->origin.backend == other->origin.backend &&
				 one->origin.id == other->origin.id;

	if (old->size != new->size || old->owner != new->owner)
		return true;
	if ((!type || (have_same_numbers && !type->has_containers)) &&
	    !memcmp(oz_ptr(one, old->handle), oz_ptr(other, new->handle), old->size))
		return false;
	return digest_of(before, old) != digest_of(after, new);
}

/* Returns the enum oz_object_change of the lowest object that is left, or 0; and moves on. */
static int compare_next(struct side *before, struct side *after, oz_ref *object)
{
	const struct objzone_block *old = next_object(before), *new = next_object(after);
	bool is_changed;

	if (old && new && oz_ref_to(old) == oz_ref_to(new) && type_name_of(before, old) == type_name_of(after, new)) {
		is_changed = has_changed(before, after);
		*object = oz_ref_to(new);
		before->next++;
		after->next++;
		return is_changed ? OZ_OBJECT_CHANGED : 0;
	}

	if (old && (!new || old->handle <= new->handle)) {
		*object = oz_ref_to(old);
		before->next++;
		return OZ_OBJECT_FREED;
	}
	*object = new ? oz_ref_to(new) : 0;
	after->next++;
	return OZ_OBJECT_MADE;
}

struct change {
	oz_ref object;
	int change;
};

static int list_changes(struct oz_zone *first, struct oz_zone *second, struct oz_array *changes)
{
	struct side before OZ_CLEANUP(close_side) = { .taken = NULL };
	struct side after OZ_CLEANUP(close_side) = { .taken = NULL };
	int ret = open_side(&before, first) ?: open_side(&after, second);

	while (!ret && (next_object(&before) || next_object(&after))) {
		struct change found;

		found.change = compare_next(&before, &after, &found.object);
		ret = before.digester.error ?: after.digester.error;
		if (!ret && found.change && oz_array_append(changes, &found))
			ret = oz_fail_memory();
	}
	return ret;
}

static void free_changes(const struct oz_array *changes)
{
	free(changes->items);
}

/* All are found before the first visit, which may then even close the copies. */
int oz_diff(struct oz_zone *before, struct oz_zone *after, int (*visit)(oz_ref object, int change, void *arg), void *arg)
{
	struct oz_array changes OZ_CLEANUP(free_changes) = { NULL, 0, 0 };
	int ret = list_changes(before, after, &changes);

	if (ret)
		return oz_result(oz_fail(ret, "cannot compare two worlds: %s", oz_last_error()));

	for (uint32_t i = 0; !ret && i < changes.count; i++) {
		const struct change *next = (const struct change *)changes.items + i;

		ret = visit(next->object, next->change, arg);
	}
	return ret;
}
