// SPDX-License-Identifier: MIT
/*
 * A save has just the storage that its objects' containers lead to, and each of those is sound. Other
 * storage is what a kill, an oz_free() or a transient arena has left, and its contents are deleted.
 */
#include "save/still.h"
#include "value/private.h"

/**
 * struct reach - a search through all containers
 * @still: what is searched
 * @reached: the storage that containers lead to. A view has no such set.
 * @damaged: the storage of the latest object's first damaged container, or 0
 */
struct reach {
	struct oz_still *still;
	struct oz_block_set reached;
	oz_ref damaged;
};

/*
 * Between its objects, a copy may have a header that has no block. And a migration refuses storage
 * that two containers share.
 */
static bool mark_block(struct reach *reach, oz_ref storage)
{
	struct objzone_block block;

	if (oz_cmd_lookup_ref(reach->still->zone, storage, &block) || oz_block_set_has(&reach->reached, block.handle))
		return false;
	oz_block_set_add(&reach->reached, block.handle);
	return true;
}

static void reach_container(const struct oz_cursor *container, void *arg)
{
	oz_ref storage = oz_container_load(container->address);
	struct reach *reach = arg;
	struct oz_parts parts;
	bool is_sound;

	if (!storage)
		return;
	oz_pause_renew(&reach->still->pause);
	is_sound = oz_contents_open(container, 0, &parts) && mark_block(reach, storage);
	for (uint32_t chunk = 0; is_sound && chunk < parts.storage.chunks; chunk++)
		is_sound = mark_block(reach, oz_container_load(oz_chunk_refs(&parts.storage) + chunk));
	if (!is_sound && !reach->damaged)
		reach->damaged = storage;
	if (is_sound && container->kind != OZ_TEXT)
		oz_parts_visit(&parts, reach_container, reach);
}

/*
 * A thread that takes no lock may have changed the container during the copy, or destroyed its
 * object. Only what is wrong in the same way twice in a row is damage.
 */
static int judge_damage(struct oz_still *still, struct objzone_block *object, oz_ref storage,
			const struct oz_layout *type)
{
	struct objzone_block now;

	if (oz_cmd_lookup_ref(still->original, oz_ref_to(object), &now) == -ESTALE) {
		object->status = 0;
		return 0;
	}
	if (storage == still->suspect && object->handle == still->suspect_root)
		return oz_fail(-EUCLEAN,
			       "object %#x, of type '%s', has a container that is damaged, or was copied by memcpy(); oz_repair() mends that",
			       object->handle, type->info.name);
	still->suspect = storage;
	still->suspect_root = object->handle;
	return OZ_CONTAINER_MOVED;
}

/* Sets @has_struck if an object has been struck off, some of whose storage is marked already. */
static int reach_all(struct reach *reach, bool *has_struck)
{
	struct oz_zone *zone = reach->still->zone;
	struct objzone_block *object;

	*has_struck = false;
	oz_for_each_listed(object, reach->still) {
		const struct oz_layout *type = oz_layout_of_user_object(zone, object);
		struct oz_cursor value;
		int ret;

		if (!type || !type->has_containers)
			continue;
		reach->damaged = 0;
		value = oz_cursor_of_object(zone, type, oz_ptr(zone, object->handle), object->size);
		oz_value_visit(&value, reach_container, reach);
		ret = reach->damaged ? judge_damage(reach->still, object, reach->damaged, type) : 0;
		if (ret)
			return ret;
		*has_struck |= !object->status;
	}
	return 0;
}

static int mark_reached(struct reach *reach)
{
	bool has_struck = true;
	int ret = 0;

	while (!ret && has_struck) {
		oz_block_set_destroy(&reach->reached);
		ret = oz_block_set_init(&reach->reached, reach->still->zone);
		if (!ret)
			ret = reach_all(reach, &has_struck);
	}
	return ret;
}

/* A view cannot follow containers, so there all storage stays whose root does. */
static int judge_storage(const struct reach *reach, struct objzone_block *storage,
			 struct oz_array *transient)
{
	struct oz_span span = { storage->handle, storage->size };
	const struct objzone_block *root;
	oz_ref ref = 0;
	int ret;

	if (reach->reached.bits && oz_block_set_has(&reach->reached, storage->handle))
		return 0;
	ret = oz_bytes_read(reach->still->zone, storage->handle, &ref, MIN(sizeof(ref), storage->size));
	if (ret)
		return ret;
	root = reach->reached.bits ? NULL : oz_listing_find_ref(reach->still, ref);
	if (root && root->status)
		return 0;

	storage->status = 0;
	/* A handle can lead to an element too. */
	if (oz_spans_have(&reach->still->transient, (oz_handle)ref) && oz_array_append(transient, &span))
		return oz_fail_memory();
	return 0;
}

/* Strike off the storage that the save does not need. */
int oz_storage_survey(struct oz_still *still)
{
	struct reach reach = { .still = still };
	struct oz_array transient = { NULL, 0, 0 };
	int ret = still->zone->view ? 0 : mark_reached(&reach);
	struct objzone_block *object;

	oz_for_each_listed(object, still) {
		oz_pause_renew(&still->pause);
		if (!ret && object->type == OZ_TYPE_STORAGE)
			ret = judge_storage(&reach, object, &transient);
	}
	if (!ret && transient.count) {
		if (oz_array_extend(&still->transient, transient.items, transient.count,
				    sizeof(struct oz_span)))
			ret = oz_fail_memory();
		oz_sort_by_handle(&still->transient, sizeof(struct oz_span));
	}
	oz_block_set_destroy(&reach.reached);
	free(transient.items);
	return ret;
}
