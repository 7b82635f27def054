// SPDX-License-Identifier: MIT
/* Checking and repairing a whole zone. */
#include <stdio.h>

#include "save/private.h"
#include "sync/pause/pause.h"
#include "value/private.h"

struct damage {
	struct oz_zone *zone;
	struct objzone_block first;
	struct objzone_block below;
	uint32_t count;
};

static int find_damage(const struct objzone_block *block, void *arg)
{
	struct damage *damage = arg;

	if (oz_is_damaged(block) && !damage->count++)
		damage->first = *block;
	if (!damage->count)
		damage->below = *block;
	return oz_debug_check(damage->zone, block);
}

int oz_do_check(struct oz_zone *zone)
{
	char neighbour[128] = "it has no lower neighbour";
	struct damage damage = { .zone = zone };
	int ret = oz_walk(zone, find_damage, &damage);

	if (ret || !damage.count)
		return ret;

	if (damage.below.status == OBJZONE_BLOCK_LIVE)
		snprintf(neighbour, sizeof(neighbour),
			 "its lower neighbour, object %#x of %u bytes, may have overrun",
			 damage.below.handle, damage.below.size);
	else if (damage.below.status == OBJZONE_BLOCK_CACHED)
		snprintf(neighbour, sizeof(neighbour),
			 "its lower neighbour, object %#x, has been freed and may have overrun",
			 damage.below.handle);

	return oz_fail(-EUCLEAN,
		       "the header of object %#x %s; %s; damaged blocks in all: %u, which oz_repair() releases",
		       damage.first.handle,
		       damage.first.status == OBJZONE_BLOCK_ORPHAN ?
				"names an owner that is not a client" : "has been overwritten",
		       neighbour, damage.count);
}

int oz_check(struct oz_zone *zone)
{
	return oz_result(oz_do_check(zone));
}

/* Until there is a @pause, damaged containers are only noted. */
struct repair {
	struct oz_zone *zone;
	int released;
	bool has_damaged_container;
	const struct oz_pause *pause;
};

/* What oz_free() leaves of an object that has containers. */
static bool is_abandoned(struct oz_zone *zone, const struct objzone_block *block)
{
	struct objzone_block root;
	oz_ref ref;

	return block->status == OBJZONE_BLOCK_LIVE && block->type == OZ_TYPE_STORAGE && !block->owner &&
	       !oz_bytes_read(zone, block->handle, &ref, sizeof(ref)) &&
	       oz_cmd_lookup_ref(zone, ref, &root) == -ESTALE;
}

static int repair_block(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	oz_handle handle = block->handle;
	int ret;

	if (is_abandoned(repair->zone, block))
		repair->released += !oz_cmd_free_ref(repair->zone, oz_ref_to(block));
	if (!oz_is_damaged(block))
		return 0;

	ret = oz_backend_call(repair->zone, OBJZONE_IOC_REPAIR, &handle);
	repair->released += !ret;
	/* Another repair may have come first. */
	if (!ret || ret == -ENOENT || ret == -EINVAL || ret == -EBUSY)
		return 0;
	return oz_fail_object(repair->zone, ret, "repair", handle);
}

static void repair_container(const struct oz_cursor *container, void *arg)
{
	oz_ref storage = oz_container_load(container->address);
	struct repair *repair = arg;
	struct oz_parts parts;

	if (repair->pause)
		oz_pause_renew(repair->pause);
	if (oz_storage_open_as(container->zone, container->kind, container->address, &parts.storage)) {
		if (container->kind == OZ_TEXT)
			return;
		oz_parts_of_storage(container->zone, &parts);
		oz_parts_visit(&parts, repair_container, repair);
		return;
	}
	repair->has_damaged_container = true;
	/* A thread that takes no lock may just have given it other storage, and freed this. */
	if (repair->pause && storage == oz_container_load(container->address) &&
	    !oz_storage_open_as(container->zone, container->kind, container->address, &parts.storage)) {
		oz_container_store(container->address, 0);
		repair->released++;
	}
}

static int repair_containers_of(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	const struct oz_layout *type;
	struct oz_cursor value;

	if (repair->pause)
		oz_pause_renew(repair->pause);
	type = block->status == OBJZONE_BLOCK_LIVE ? oz_layout_of_user_object(repair->zone, block) : NULL;
	if (type && type->has_containers) {
		value = oz_cursor_of_type(repair->zone, type, oz_ptr(repair->zone, block->handle));
		oz_value_visit(&value, repair_container, repair);
	}
	return 0;
}

/* A container that is being changed can look damaged, so none is emptied outside a pause. */
static int repair_containers(struct repair *repair)
{
	struct oz_pause pause OZ_CLEANUP(oz_pause_destroy) = { .zone = NULL };
	int ret = oz_walk(repair->zone, repair_containers_of, repair);

	if (ret || !repair->has_damaged_container)
		return ret;
	ret = oz_pause_init(&pause, repair->zone, OZ_PAUSE_MS);
	if (!ret)
		ret = oz_pause_begin(&pause, false);
	if (ret)
		return oz_fail(ret, "cannot repair a container: %s", oz_last_error());
	repair->pause = &pause;
	ret = oz_walk(repair->zone, repair_containers_of, repair);
	repair->pause = NULL;
	return ret;
}

int oz_repair(struct oz_zone *zone)
{
	struct repair repair = { .zone = zone };
	int ret = oz_walk(zone, repair_block, &repair) ?: oz_registry_repair(zone, &oz_type_kind) ?:
		  oz_registry_repair(zone, &oz_symbol_kind);

	if (!ret && !(zone->flags & OZ_RDONLY))
		ret = oz_logs_recover(zone, -1);
	if (!ret && zone->block_map && !(zone->flags & OZ_RDONLY))
		ret = repair_containers(&repair);

	return oz_result(ret ?: repair.released);
}

/* Fail unless all types and symbols have sound records. Returns how many there are. */
int oz_registries_verify(struct oz_zone *zone)
{
	int types = oz_registry_verify(zone, &oz_type_kind);
	int symbols = types < 0 ? types : oz_registry_verify(zone, &oz_symbol_kind);

	return symbols < 0 ? symbols : types + symbols;
}
