// SPDX-License-Identifier: MIT
/* Taking a snapshot, into new memory or into an earlier one's: the quick way if it can, and else the slow one. */
#include "rewind/private.h"

/* By enum oz_mirror_answer. */
static const char *const obstacles[] = {
	[OZ_MIRROR_UNFIT] = "OBJZONE_DEBUG is set, or the snapshot was taken through a view",
	[OZ_MIRROR_MOVING] = "another thread was allocating during the snapshot",
	[OZ_MIRROR_IN_TX] = "the snapshot was taken during a transaction",
	[OZ_MIRROR_TRANSIENT] = "the snapshot has left out a transient arena; use a plain one",
	[OZ_MIRROR_GIFT] = "the snapshot has left out an object that a call was carrying",
	[OZ_MIRROR_UNSOUND] = "the snapshot has left out what a dead client or a damaged container had",
};

static void destroy_notes(void *state)
{
	struct oz_snapshot_notes *notes = state;

	free(notes->owned.items);
	free(notes->arenas.items);
	free(notes->left_out.items);
	free(notes->swappable.items);
	free(notes->replay.cache.numbers.items);
}

static const struct oz_layer snapshot_layer = {
	.id = OZ_LAYER_SNAPSHOT,
	.size = sizeof(struct oz_snapshot_notes),
	.destroy = destroy_notes,
};

/* ASan would object to a copy of the guards. */
static bool can_be_mirrored(const struct oz_zone *zone)
{
	return zone->block_map && !zone->is_debug;
}

static struct oz_zone *take_slowly(struct oz_zone *zone, enum oz_mirror_answer why)
{
	struct oz_array owned = { NULL, 0, 0 };
	struct oz_zone *copy = oz_snapshot_slowly(zone, &owned);
	struct oz_snapshot_notes *notes = IS_ERR(copy) ? NULL : oz_layer_attach(copy, &snapshot_layer);

	if (!notes) {
		free(owned.items);
		return IS_ERR(copy) ? copy : oz_zone_or_close(copy, oz_fail_memory());
	}

	notes->owned = owned;
	notes->replay.obstacle = obstacles[why];
	return copy;
}

/* The slow way deals with a container that is damaged, and with storage that is abandoned. */
static int check_containers(struct oz_zone *copy, struct oz_zone *zone)
{
	struct oz_still still OZ_CLEANUP(oz_still_destroy) = { .original = zone, .zone = copy, .use = OZ_STILL_FOR_SNAPSHOT };
	const struct objzone_block *objects;
	int ret = oz_listing_make(&still);

	still.zone = NULL;
	objects = still.objects.items;
	for (uint32_t i = 0; !ret && i < still.objects.count; i++)
		ret = !objects[i].status;
	return ret > 0 ? OZ_MIRROR_UNSOUND : ret;
}

static struct oz_zone *take(struct oz_zone *zone)
{
	struct oz_zone *unfinished OZ_CLEANUP(oz_close_unfinished) =
		oz_copy_create(oz_reported_size(zone), OBJZONE_ZONE_UNIT, zone->address);
	struct oz_zone *copy = unfinished;
	struct oz_snapshot_notes *notes = IS_ERR(copy) ? NULL : oz_layer_attach(copy, &snapshot_layer);
	int ret;

	if (!notes)
		return IS_ERR(copy) ? copy : ERR_PTR(oz_fail_memory());

	ret = oz_mirror(copy, zone, notes) ?: check_containers(copy, zone);
	if (ret < 0)
		return ERR_PTR(ret);
	unfinished = NULL;
	if (ret) {
		oz_close(copy);
		return take_slowly(zone, ret);
	}
	oz_snapshot_set_origin(copy, zone);
	return copy;
}

/* The headers of a copy name no clients, so a snapshot of one has to be told of them. */
static int inherit_owners(struct oz_zone *copy, const struct oz_zone *from)
{
	const struct oz_snapshot_notes *theirs = oz_layer_peek(from, OZ_LAYER_SNAPSHOT);
	struct oz_snapshot_notes *notes = oz_layer_peek(copy, OZ_LAYER_SNAPSHOT);

	if (!theirs)
		return 0;
	notes->is_void = theirs->is_void ||
			 oz_array_extend(&notes->owned, theirs->owned.items, theirs->owned.count, sizeof(struct objzone_owner));
	return notes->is_void && !theirs->is_void ? oz_fail_memory() : 0;
}

struct oz_zone *oz_do_snapshot(struct oz_zone *zone)
{
	struct oz_zone *copy = can_be_mirrored(zone) ? take(zone) : take_slowly(zone, OZ_MIRROR_UNFIT);

	return IS_ERR(copy) ? copy : oz_zone_or_close(copy, inherit_owners(copy, zone));
}

static int fail_snapshot(int error)
{
	return oz_fail(error, "cannot take a snapshot: %s", oz_last_error());
}

struct oz_zone *oz_snapshot(struct oz_zone *zone)
{
	struct oz_zone *copy = oz_do_snapshot(zone);

	return oz_result_ptr(IS_ERR(copy) ? ERR_PTR(fail_snapshot(PTR_ERR(copy))) : copy);
}

/* What the slow way gives never moves, and needs nothing more, so the quick way can copy that. */
static int refill_slowly(struct oz_zone *copy, struct oz_zone *zone, struct oz_snapshot_notes *notes,
			 enum oz_mirror_answer why)
{
	struct oz_zone *taken OZ_CLEANUP(oz_close_unfinished) = take_slowly(zone, why);
	const struct oz_snapshot_notes *theirs;
	int ret = IS_ERR(taken) ? PTR_ERR(taken) : oz_mirror(copy, taken, notes);

	if (ret)
		return ret < 0 ? ret : oz_fail(-EUCLEAN, "its own copy is damaged");
	theirs = oz_layer_peek(taken, OZ_LAYER_SNAPSHOT);
	notes->replay.obstacle = theirs->replay.obstacle;
	return inherit_owners(copy, taken);
}

static void end_refill(struct oz_zone **copy)
{
	if (*copy) {
		oz_checker_order(*copy);
		(*copy)->readers = 0;
	}
}

static int refill(struct oz_zone *zone, struct oz_zone *copy)
{
	struct oz_snapshot_notes *notes = copy ? oz_layer_peek(copy, OZ_LAYER_SNAPSHOT) : NULL;
	struct oz_zone *taken_over OZ_CLEANUP(end_refill) = NULL;
	struct objzone_changes counters;
	int ret;

	if (!notes || !oz_zone_has_clients(zone) || !oz_is_snapshot_of(copy, zone))
		return oz_fail(-EINVAL, "the copy to be reused is not from oz_snapshot() of this zone");
	if (!oz_copy_refill_begin(copy, oz_deadline(OZ_PAUSE_MS)))
		return oz_fail(-EBUSY, "the copy to be reused is still being saved or read; give that work a snapshot of its own");
	taken_over = copy; /* NOLINT(clang-analyzer-deadcode.DeadStores): its cleanup reads it. */

	ret = can_be_mirrored(zone) ? oz_mirror(copy, zone, notes) : OZ_MIRROR_UNFIT;
	if (ret > 0)
		ret = refill_slowly(copy, zone, notes, ret);
	if (!ret)
		return 0;

	OZ_KEEP_ERROR;

	if (!oz_changes_read(copy, &counters))
		oz_copy_seal(copy, counters.last_client, counters.placing.next_serial - 1);
	return ret;
}

int oz_snapshot_into(struct oz_zone *zone, struct oz_zone *copy)
{
	int ret = refill(zone, copy);

	return oz_result(ret ? fail_snapshot(ret) : 0);
}
