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

/* Free the locks that live threads held during the @pause. */
void oz_snapshot_free_locks(struct oz_zone *copy, const struct oz_pause *pause)
{
	const uint32_t *entries = pause->unheld.items;

	for (uint32_t i = 0; i < pause->unheld.count; i++) {
		uint32_t offset = oz_entry_offset(entries[i]), size = sizeof(struct oz_mutex);

		if (offset <= copy->size - size)
			clear_bytes(offset + 1, size, 0xff, copy);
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

	oz_snapshot_free_locks(still->zone, &still->pause);
	ret = apply_listing(still);
	if (ret)
		return ret;
	/* The counters are read after the objects, so that they cover every one of them. */
	ret = oz_backend_call(still->original, OBJZONE_IOC_STAT, &stat);
	if (ret)
		return oz_fail_call(still->original, ret, "read the zone's counters");
	return oz_copy_seal(still->zone, stat.last_client, stat.last_serial);
}

void oz_snapshot_set_origin(struct oz_zone *copy, const struct oz_zone *zone)
{
	copy->origin.backend = zone->origin.backend ? zone->origin.backend : zone->backend;
	copy->origin.id = zone->origin.backend ? zone->origin.id : zone->id;
}

static struct oz_zone *take(struct oz_still *still, struct oz_zone *zone, enum oz_still_use use)
{
	int ret = oz_still_take(still, zone, use, OZ_PAUSE_MS);
	struct oz_zone *copy;

	if (!ret)
		ret = seal(still);
	if (ret)
		return ERR_PTR(ret);

	copy = still->zone;
	still->zone = NULL;
	oz_snapshot_set_origin(copy, zone);
	copy->origin.is_raw = use == OZ_STILL_FOR_RAW;
	return copy;
}

/*
 * A snapshot of a zone in any state. @owned, which is empty, gets the list of its objects' clients.
 * A failure's message is only the cause.
 */
struct oz_zone *oz_snapshot_slowly(struct oz_zone *zone, struct oz_array *owned)
{
	struct oz_still still OZ_CLEANUP(oz_still_destroy) = { .zone = NULL };
	struct oz_zone *copy = take(&still, zone, OZ_STILL_FOR_SNAPSHOT);

	*owned = still.owned;
	still.owned.items = NULL;
	return copy;
}

struct oz_zone *oz_do_snapshot_raw(struct oz_zone *zone)
{
	struct oz_still still OZ_CLEANUP(oz_still_destroy) = { .zone = NULL };
	struct oz_zone *copy = take(&still, zone, OZ_STILL_FOR_RAW);

	if (IS_ERR(copy))
		return ERR_PTR(oz_fail(PTR_ERR(copy), "cannot take a snapshot: %s", oz_last_error()));
	copy->origin.gifts = still.gifts;
	still.gifts.items = NULL;
	return copy;
}

struct oz_zone *oz_snapshot_raw(struct oz_zone *zone)
{
	return oz_result_ptr(oz_do_snapshot_raw(zone));
}
