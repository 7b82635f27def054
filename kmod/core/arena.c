// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Arenas. An id is made from a serial number, and not from the count of clients. So it is the same
 * in every run, a saved zone's counter covers it, and no watcher of peers takes it for a client's.
 */
#include "arena.h"
#include "block.h"
#include "client.h"

/* Add an arena that has nothing yet. The zone is locked. */
int ozc_arena_add(struct ozc_zone *zone, u32 id)
{
	struct ozc_owner *arena;
	int ret;

	if (id < OBJZONE_FIRST_ARENA || id > OBJZONE_MAX_CLIENT)
		return -EINVAL;
	if (max(READ_ONCE(zone->anchor->status.last_joined), zone->last_active) >=
	    OBJZONE_FIRST_ARENA)
		return -EOVERFLOW;
	if (xa_load(&zone->arenas, id))
		return -EEXIST;
	if (zone->nr_arenas == OBJZONE_MAX_ARENAS)
		return -EDQUOT;

	arena = kcalloc(1, sizeof(*arena), GFP_KERNEL_ACCOUNT);
	if (!arena)
		return -ENOMEM;
	arena->id = id;
	ret = ozc_owner_init(zone, arena);
	if (!ret)
		ret = xa_insert(&zone->arenas, id, arena, GFP_KERNEL_ACCOUNT);
	if (ret) {
		ozc_owner_destroy(zone, arena);
		kfree(arena);
		return ret;
	}
	zone->nr_arenas++;
	WRITE_ONCE(zone->has_had_arenas, true);
	return 0;
}

static void ozc_arena_remove(struct ozc_zone *zone, u32 id)
{
	struct ozc_owner *arena = xa_load(&zone->arenas, id);

	xa_erase(&zone->arenas, id);
	zone->nr_arenas--;
	ozc_owner_destroy(zone, arena);
	kfree(arena);
}

/* Make an arena with its record. Returns its id, or the errors of ozc_block_alloc(). */
int ozc_arena_create(struct ozc_access *access, struct ozc_client *client, u32 flags)
{
	struct objzone_alloc record = { .flags = OBJZONE_ALLOC_OWNED, .type = OBJZONE_TYPE_ARENA };
	struct ozc_zone *zone = access->zone;
	u32 id, number;
	int ret;

	ret = ozc_block_alloc(access, client, &record, OZC_FIRST_FIT);
	if (ret)
		return ret;
	number = record.serial;
	do {
		id = OBJZONE_FIRST_ARENA | flags | (number++ % OBJZONE_ARENA_TRANSIENT);
		ret = ozc_arena_add(zone, id);
	} while (ret == -EEXIST);

	if (!ret) {
		ret = ozc_block_set_owner(access, client, record.handle, id);
		if (!ret)
			return (int)id;
		ozc_arena_remove(zone, id);
	}
	ozc_block_free(access, &(struct objzone_free){ .handle = record.handle });
	return ret;
}

/* Begin to free an arena. Its finder alone must then call ozc_arena_sweep(), to the end. */
struct ozc_owner *ozc_arena_end(struct ozc_zone *zone, u32 id)
{
	struct ozc_owner *arena = ozc_arena_find(zone, id);

	if (!arena)
		return NULL;
	ozc_owner_end(zone, arena);
	WRITE_ONCE(zone->anchor->arenas_ended, zone->anchor->arenas_ended + 1);
	/* Pairs with the swap by which a client gives an object to the arena by itself. */
	smp_mb();
	return arena;
}

/* Returns -EAGAIN if it must be called again, or 0 once @arena is gone. */
int ozc_arena_sweep(struct ozc_access *access, struct ozc_owner *arena)
{
	int ret = ozc_owner_sweep(access, arena);

	if (!ret)
		ozc_arena_remove(access->zone, arena->id);
	return ret;
}

/* Remove the arenas whose ids are above @after and below @end. None is being swept. */
static void ozc_arenas_remove_between(struct ozc_zone *zone, unsigned long after, u32 end)
{
	while (after + 1 < end && xa_find_after(&zone->arenas, &after, end - 1, XA_PRESENT))
		ozc_arena_remove(zone, (u32)after);
}

/* Carry out ARENAS_PUT. An arena that stays keeps the regions that it has. */
int ozc_arenas_put(struct ozc_zone *zone, u32 after, const struct objzone_arena *wanted, u32 count)
{
	for (; count; after = wanted->id, wanted++, count--) {
		struct ozc_owner *arena;
		int ret;

		if (wanted->id <= after || wanted->first > wanted->last ||
		    wanted->last >= zone->fit.granules)
			return -EINVAL;
		ozc_arenas_remove_between(zone, after, wanted->id);
		if (wanted->id == OBJZONE_END_OF_ARENAS)
			break;

		ret = ozc_arena_add(zone, wanted->id);
		if (ret && ret != -EEXIST)
			return ret;
		arena = xa_load(&zone->arenas, wanted->id);
		ozc_regions_add(&arena->marked, wanted->first, wanted->last);
	}
	return 0;
}

void ozc_arenas_destroy(struct ozc_zone *zone)
{
	ozc_arenas_remove_between(zone, 0, OBJZONE_END_OF_ARENAS);
	xa_destroy(&zone->arenas);
}
