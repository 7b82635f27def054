// SPDX-License-Identifier: MIT
/* A snapshot is a still's copy, made to hold just what a save of it would. */
#include "save/still.h"

static int clear_bytes(oz_handle handle, uint32_t size, uint8_t mask, void *copy)
{
	uint8_t *bytes = oz_ptr(copy, handle);

	if (mask == 0xff)
		oz_clear(copy, bytes, size);
	else
		*bytes &= (uint8_t)~mask;
	return 0;
}

static void release_locks(const struct oz_still *still)
{
	const uint32_t *entries = still->pause.unheld.items;

	for (uint32_t i = 0; i < still->pause.unheld.count; i++) {
		uint32_t offset = oz_entry_offset(entries[i]), size = sizeof(struct oz_mutex);

		if (offset <= still->zone->size - size)
			clear_bytes(offset + 1, size, 0xff, still->zone);
	}
}

static int apply_listing(const struct oz_still *still)
{
	const struct objzone_block *objects = still->objects.items;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < still->objects.count; i++) {
		if (!objects[i].status)
			oz_ref_discard(still->zone, oz_ref_to(&objects[i]));
		else if (oz_is_swappable(objects[i].type, objects[i].size))
			oz_swappable_strip(objects[i].type, oz_ptr(still->zone, objects[i].handle));
		else if (still->transient.count)
			ret = oz_scrub(still, &objects[i], clear_bytes, still->zone);
	}
	return ret;
}

static int seal(const struct oz_still *still)
{
	struct objzone_stat stat;
	int ret;

	release_locks(still);
	ret = apply_listing(still);
	if (ret)
		return ret;
	/* The counters are read after the objects, so that they cover every one of them. */
	ret = oz_backend_call(still->original, OBJZONE_IOC_STAT, &stat);
	if (ret)
		return oz_fail_call(still->original, ret, "read the zone's counters");
	return oz_copy_seal(still->zone, stat.last_client, stat.last_serial);
}

static struct oz_zone *take(struct oz_zone *zone, enum oz_still_use use)
{
	struct oz_still still OZ_CLEANUP(oz_still_destroy) = { .zone = NULL };
	int ret = oz_still_take(&still, zone, use, OZ_PAUSE_MS);
	struct oz_zone *copy;

	if (!ret)
		ret = seal(&still);
	if (ret)
		return ERR_PTR(oz_fail(ret, "cannot take a snapshot: %s", oz_last_error()));
	copy = still.zone;
	still.zone = NULL;
	copy->origin.backend = zone->origin.backend ? zone->origin.backend : zone->backend;
	copy->origin.id = zone->origin.backend ? zone->origin.id : zone->id;
	return copy;
}

struct oz_zone *oz_snapshot(struct oz_zone *zone)
{
	return oz_result_ptr(take(zone, OZ_STILL_FOR_SNAPSHOT));
}

struct oz_zone *oz_do_snapshot_raw(struct oz_zone *zone)
{
	return take(zone, OZ_STILL_FOR_RAW);
}

struct oz_zone *oz_snapshot_raw(struct oz_zone *zone)
{
	return oz_result_ptr(oz_do_snapshot_raw(zone));
}
