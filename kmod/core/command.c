// SPDX-License-Identifier: GPL-2.0
/*
 * Each command validates, locks, calls a helper and unlocks. A batch works in order until
 * an item fails, and returns how many succeeded, or the error if none did.
 */
#include "arena.h"
#include "bin.h"
#include "command.h"
#include "walk.h"

/* A trim covers 2 MiB in each hold of the lock. */
#define TRIM_GRANULES	((2U << 20) / OBJZONE_GRANULE)

/* The platform fills in resident_bytes, and adds its own structs to metadata_bytes. */
int ozc_cmd_stat(struct ozc_client *client, struct objzone_stat *stat)
{
	struct ozc_zone *zone = client->zone;

	if (ozc_lock(&zone->lock))
		return -EINTR;
	ozc_zone_stat(zone, stat);
	ozc_unlock(&zone->lock);
	return 0;
}

int ozc_cmd_next_client(struct ozc_client *client, struct objzone_client *args)
{
	struct ozc_zone *zone = client->zone;
	unsigned long id = args->id;
	struct ozc_client *next;

	if (ozc_lock(&zone->lock))
		return -EINTR;
	next = xa_find_after(&zone->clients, &id, ULONG_MAX, XA_PRESENT);
	if (next)
		ozc_client_describe(next, args);
	ozc_unlock(&zone->lock);
	return next ? 0 : -ENOENT;
}

int ozc_cmd_lookup(struct ozc_client *client, struct objzone_block *args)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_block_lookup(&access, args->handle, args);
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_walk(struct ozc_client *client, struct objzone_walk *args, struct objzone_block *blocks)
{
	int ret = ozc_check_walk(client, args, U32_MAX);
	struct ozc_access access;

	if (ret)
		return ret;
	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_walk(&access, &args->offset, blocks, args->count);
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_ring(struct ozc_client *client, u32 id)
{
	if (client->readonly && id != client->id)
		return -EROFS;
	return ozc_client_ring(client->zone, id);
}

/* Returns the generation in which the caller may park blocks, or 0 while they are reclaimed. */
int ozc_cmd_park(struct ozc_client *client)
{
	struct ozc_zone *zone = client->zone;
	int ret = -ENOSPC;

	if (ozc_lock(&zone->lock))
		return -EINTR;
	if (!zone->has_outgrown_parking) {
		if (!zone->has_parked) {
			zone->generation = zone->generation % (U32_MAX / 2) + 1;
			WRITE_ONCE(zone->anchor->parking, zone->generation);
		}
		zone->has_parked = true;
		ret = (int)zone->anchor->parking;
	}
	ozc_unlock(&zone->lock);
	return ret;
}

/* One step towards releasing every client's parked blocks. Returns whether that is finished. */
static bool ozc_reclaim_parked(struct ozc_access *access)
{
	struct ozc_zone *zone = access->zone;

	if (zone->anchor->parking) {
		WRITE_ONCE(zone->anchor->parking, 0);
		/* Pairs with the fence in oz_park(). */
		smp_mb();
		zone->reclaim_from = 0;
	}
	if (zone->has_parked && zone->reclaim_from < zone->fit.granules) {
		ozc_sweep(access, OZC_SWEEP_PARKED, 0, &zone->reclaim_from, zone->fit.granules);
		return false;
	}

	zone->has_parked = false;
	if (zone->has_outgrown_parking)
		zone->parking_end = U32_MAX;
	return true;
}

/* Whether to try again after the result @ret. If so, the lock may have been dropped. */
static bool ozc_made_room(struct ozc_access *access, int ret)
{
	if (ret != -EAGAIN)
		return false;

	while (!ozc_reclaim_parked(access))
		ozc_access_pause(access);
	return true;
}

int ozc_cmd_alloc(struct ozc_client *client, struct objzone_alloc *requests, u32 count)
{
	struct ozc_access access;
	int done, ret = 0;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	for (done = 0; (u32)done < count; done++) {
		do
			ret = ozc_block_alloc(&access, client, &requests[done], OZC_FIRST_FIT);
		while (ozc_made_room(&access, ret));
		if (ret)
			break;
	}
	ozc_access_end(&access);
	return done ?: ret;
}

int ozc_cmd_alloc_placed(struct ozc_client *client, struct objzone_alloc *request,
			 enum ozc_placing placing)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	do
		ret = ozc_block_alloc(&access, client, request, placing);
	while (ozc_made_room(&access, ret));
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_resize(struct ozc_client *client, const struct objzone_resize *args)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_block_resize(&access, args);
	ozc_access_end(&access);
	return ret;
}

void ozc_undo_alloc(struct ozc_client *client, const struct objzone_alloc *requests, u32 count)
{
	struct ozc_access access;

	ozc_access_begin_uninterruptible(&access, client->zone);
	while (count--) {
		/* The lock was dropped, so only the serial proves that it is the same object. */
		struct objzone_free undo = {
			.handle = requests[count].handle,
			.serial = requests[count].serial,
			.flags = OBJZONE_FREE_SERIAL,
		};

		ozc_block_free(&access, &undo);
	}
	ozc_access_end(&access);
}

int ozc_cmd_free(struct ozc_client *client, const struct objzone_free *requests, u32 count)
{
	struct ozc_access access;
	int done, ret = 0;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	for (done = 0; (u32)done < count; done++) {
		ret = ozc_block_free(&access, &requests[done]);
		if (ret)
			break;
	}
	ozc_access_end(&access);
	return done ?: ret;
}

int ozc_cmd_restore(struct ozc_client *client, const struct objzone_extent *extents, u32 count)
{
	struct ozc_access access;
	int done, ret = 0;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	for (done = 0; (u32)done < count; done++) {
		do
			ret = ozc_block_restore(client->zone, &extents[done]);
		while (ozc_made_room(&access, ret));
		if (ret)
			break;
	}
	ozc_access_end(&access);
	return done ?: ret;
}

/* Room for OBJZONE_MAX_BIN @handles is always enough. */
int ozc_cmd_refill(struct ozc_client *client, const struct objzone_bin *bin, u32 *handles)
{
	int ret = ozc_check_bin(bin, OBJZONE_REFILL_RUNS);
	struct ozc_access access;
	u32 done = 0;

	if (ret)
		return ret;
	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	do
		ret = ozc_bin_refill(&access, client, bin, handles, &done);
	while (ozc_made_room(&access, ret));
	ozc_access_end(&access);
	return (int)done ?: ret;
}

void ozc_undo_refill(struct ozc_client *client, const struct objzone_bin *bin, const u32 *handles,
		     u32 count)
{
	struct objzone_bin made = *bin;
	struct ozc_access access;

	made.count = count;
	ozc_access_begin_uninterruptible(&access, client->zone);
	ozc_bin_flush(&access, client, &made, handles);
	ozc_access_end(&access);
}

int ozc_cmd_flush(struct ozc_client *client, const struct objzone_bin *bin, const u32 *handles)
{
	int ret = ozc_check_bin(bin, OBJZONE_FLUSH_CHECKED);
	struct ozc_access access;

	if (ret)
		return ret;
	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_bin_flush(&access, client, bin, handles);
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_lease(struct ozc_client *client, struct objzone_lease *lease, u32 count)
{
	struct ozc_zone *zone = client->zone;

	if (!count || count > OBJZONE_MAX_LEASE)
		return count ? -E2BIG : -EINVAL;
	if (ozc_lock(&zone->lock))
		return -EINTR;
	/* A client takes a lease before it caches blocks by itself, so it will need a sweep. */
	ozc_client_mark_active(zone, client, true);
	*lease = (struct objzone_lease){ .first = zone->next_serial, .count = count };
	zone->next_serial += count;
	ozc_unlock(&zone->lock);
	return 0;
}

int ozc_cmd_mark(struct ozc_client *client, const struct objzone_mark *args)
{
	struct ozc_zone *zone = client->zone;

	if ((u64)args->offset + args->length > zone->size)
		return -ERANGE;
	if (ozc_lock(&zone->lock))
		return -EINTR;
	client->marks_first = true;
	if (args->length)
		ozc_client_mark(zone, client, args->offset / OBJZONE_GRANULE,
				(args->offset + args->length - 1) / OBJZONE_GRANULE);
	ozc_unlock(&zone->lock);
	return 0;
}

/* Returns the bytes that are granted, which are at most a quarter of the zone. */
int ozc_cmd_reserve(struct ozc_client *client, const struct objzone_reserve *args)
{
	struct ozc_zone *zone = client->zone;
	int ret = -EINVAL;

	if (ozc_lock(&zone->lock))
		return -EINTR;
	if (args->held <= client->reserved) {
		u32 granted = ozc_zone_grant(zone, args->held, args->wanted);

		client->reserved += granted - args->held;
		zone->reserved += granted - args->held;
		ret = (int)granted;
	}
	ozc_unlock(&zone->lock);
	return ret;
}

int ozc_cmd_set_owner(struct ozc_client *client, const struct objzone_owner *args)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_block_set_owner(&access, client, args->handle, args->owner);
	ozc_access_end(&access);
	return ret;
}

/* @wanted is the flags of a new arena, or the id of one that is being loaded. Returns the id. */
int ozc_cmd_arena_create(struct ozc_client *client, u32 wanted)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	if (wanted & ~OBJZONE_ARENA_TRANSIENT) {
		ret = ozc_arena_add(client->zone, wanted) ?: (int)wanted;
	} else {
		do
			ret = ozc_arena_create(&access, client, wanted);
		while (ozc_made_room(&access, ret));
	}
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_arena_free(struct ozc_client *client, u32 id)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_arena_free(&access, id);
	ozc_access_end(&access);
	return ret;
}

int ozc_cmd_repair(struct ozc_client *client, u32 handle)
{
	struct ozc_access access;
	int ret;

	if (ozc_access_begin(&access, client->zone))
		return -EINTR;
	ret = ozc_block_repair(&access, handle);
	ozc_access_end(&access);
	return ret;
}

/* This works in steps. @from keeps its place between them, and must start as 0. */
int ozc_cmd_trim(struct ozc_client *client, u32 *from)
{
	struct ozc_zone *zone = client->zone;
	u32 limit = min(*from + TRIM_GRANULES, zone->fit.granules);
	struct ozc_access access;
	int ret = 0;

	if (ozc_access_begin_in_turn(&access, zone))
		return -EINTR;
	if (*from || ozc_reclaim_parked(&access)) {
		ret = ozc_zone_trim(zone, *from, limit);
		*from = limit;
	}
	ozc_access_end(&access);
	return !ret && *from < zone->fit.granules ? -EAGAIN : ret;
}

/*
 * This does not wait for the deadline. After -ENOENT, a platform waits until
 * ozc_names_added_since(@additions), and then tries again.
 */
int ozc_cmd_name_find(struct ozc_client *client, struct objzone_entry *entry, u64 *additions)
{
	return ozc_check_entry(entry, 0, true) ?: ozc_name_find(client->zone, entry, additions);
}

/* This works in steps, since any number of stale names may lie before the next live one. */
int ozc_cmd_name_next(struct ozc_client *client, struct objzone_entry *entry)
{
	return ozc_check_entry(entry, 0, false) ?: ozc_name_next(client->zone, entry);
}

/* After a success, the platform wakes those who wait for a name. */
int ozc_cmd_name_add(struct ozc_client *client, const struct objzone_entry *entry, u32 max_names)
{
	int ret = ozc_check_entry(entry, OBJZONE_NAME_DISOWN | OBJZONE_NAME_MEND, false);

	if (ret)
		return ret;
	return entry->name[0] ? ozc_name_add(client, entry, max_names) : -EINVAL;
}

int ozc_cmd_name_remove(struct ozc_client *client, const struct objzone_entry *entry)
{
	return ozc_check_entry(entry, 0, false) ?: ozc_name_remove(client->zone, entry);
}
