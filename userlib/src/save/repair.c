// SPDX-License-Identifier: MIT
/* Repairing a whole zone, so that it can be saved again. */
#include "container/private.h"
#include "save/still.h"

/**
 * struct repair - the work of one oz_repair()
 * @zone: the zone
 * @mended: how many blocks and containers
 * @error: the first failure to mend a container, or 0
 * @pause: NULL while faulty containers are only sought
 * @has_faulty_container: one has been found
 * @root: the object whose containers are being looked at
 * @reached: the storage that containers have led to so far
 */
struct repair {
	struct oz_zone *zone;
	int mended;
	int error;

	const struct oz_pause *pause;
	bool has_faulty_container;
	oz_ref root;
	struct oz_block_set reached;
};

static int release_if_damaged(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	oz_handle handle = block->handle;
	int ret;

	if (!oz_is_damaged(block))
		return 0;
	ret = oz_backend_call(repair->zone, OBJZONE_IOC_REPAIR, &handle);
	repair->mended += !ret;
	/* Another repair may have come first. */
	if (!ret || ret == -ENOENT || ret == -EINVAL || ret == -EBUSY)
		return 0;
	return oz_fail_object(repair->zone, ret, "repair", handle);
}

/* That is what oz_free() leaves of an object that has containers. */
static int release_if_abandoned(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	struct objzone_block root;
	oz_ref ref;

	if (block->status == OBJZONE_BLOCK_LIVE && block->type == OZ_TYPE_STORAGE && !block->owner &&
	    !oz_bytes_read(repair->zone, block->handle, &ref, sizeof(ref)) &&
	    oz_cmd_lookup_ref(repair->zone, ref, &root) == -ESTALE)
		repair->mended += !oz_cmd_free_ref(repair->zone, oz_ref_to(block));
	return 0;
}

static bool is_sound(const struct oz_cursor *container, struct oz_storage *storage)
{
	return oz_storage_open_as(container->zone, container->kind, container->address, storage) &&
	       oz_chunks_are_sound(container->zone, storage);
}

/* A damaged container is emptied. One that was copied byte by byte gets contents of its own. */
static void mend_container(struct repair *repair, const struct oz_cursor *container, oz_ref storage)
{
	struct oz_storage opened;
	bool is_shared = is_sound(container, &opened);

	/* A thread that takes no lock may just have given it other storage, and freed this. */
	if (storage != oz_container_load(container->address) || repair->error)
		return;
	if (!is_shared)
		oz_container_store(container->address, 0);
	else if (opened.head->root != repair->root || oz_block_set_has(&repair->reached, (oz_handle)storage))
		repair->error = oz_container_unshare(container, repair->root);
	else
		return;
	repair->mended++;
}

static void visit_container(const struct oz_cursor *container, void *arg)
{
	oz_ref storage = oz_container_load(container->address);
	struct repair *repair = arg;
	struct oz_parts parts;

	if (!storage)
		return;
	if (repair->pause)
		oz_pause_renew(repair->pause);
	if (!is_sound(container, &parts.storage) || !parts.storage.ref ||
	    parts.storage.head->root != repair->root ||
	    oz_block_set_has(&repair->reached, (oz_handle)parts.storage.ref)) {
		repair->has_faulty_container = true;
		if (repair->pause)
			mend_container(repair, container, storage);
		return;
	}
	oz_block_set_add(&repair->reached, (oz_handle)parts.storage.ref);
	if (container->kind == OZ_TEXT)
		return;
	oz_parts_of_storage(container->zone, &parts);
	oz_parts_visit(&parts, visit_container, repair);
}

static int visit_containers_of(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	const struct oz_layout *type = NULL;
	struct oz_cursor value;

	if (repair->pause)
		oz_pause_renew(repair->pause);
	if (block->status == OBJZONE_BLOCK_LIVE)
		type = oz_layout_of_user_object(repair->zone, block);
	if (type && type->has_containers) {
		repair->root = oz_ref_to(block);
		value = oz_cursor_of_object(repair->zone, type, oz_ptr(repair->zone, block->handle), block->size);
		oz_value_visit(&value, visit_container, repair);
	}
	return repair->error;
}

static int visit_all_containers(struct repair *repair, const struct oz_pause *pause)
{
	int ret = oz_block_set_init(&repair->reached, repair->zone);

	repair->pause = pause;
	if (!ret)
		ret = oz_walk(repair->zone, visit_containers_of, repair);
	repair->pause = NULL;
	oz_block_set_destroy(&repair->reached);
	return ret;
}

/* A container that is being changed can look faulty, so none is mended outside a pause. */
static int repair_containers(struct repair *repair)
{
	struct oz_pause pause OZ_CLEANUP(oz_pause_destroy) = { .zone = NULL };
	int ret = visit_all_containers(repair, NULL);

	if (!ret && repair->has_faulty_container) {
		ret = oz_pause_init(&pause, repair->zone, OZ_PAUSE_MS);
		if (!ret)
			ret = oz_pause_begin(&pause, false);
		if (!ret)
			ret = visit_all_containers(repair, &pause);
	}
	return ret ? oz_fail(ret, "cannot repair containers: %s", oz_last_error()) : 0;
}

/* Containers come before abandoned storage, since one may still lead to such. */
int oz_repair(struct oz_zone *zone)
{
	bool is_writer = !(zone->flags & OZ_RDONLY);
	struct repair repair = { .zone = zone };
	int ret = oz_walk(zone, release_if_damaged, &repair);

	if (!ret && is_writer)
		ret = oz_logs_recover(zone, -1);
	if (!ret && is_writer && !zone->view)
		ret = repair_containers(&repair);
	if (!ret)
		ret = oz_walk(zone, release_if_abandoned, &repair);
	return oz_result(ret ? ret : repair.mended);
}
