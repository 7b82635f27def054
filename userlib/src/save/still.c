// SPDX-License-Identifier: MIT
/* Making attempts at a still until one is whole. */
#include "save/still.h"

_Static_assert(OZ_LOCKS_MOVED == 1, "oz_pause_check() answers with this");

static int fail_answer(const struct oz_still *still, int answer)
{
	switch (answer) {
	case OZ_LOCKS_MOVED:
		if (!still->pause.holder)
			return oz_fail(-EAGAIN,
				       "locks were taken meanwhile, which a read-only client cannot prevent; open the zone as a writer");
		return oz_fail(-EAGAIN,
			       "a transaction went on meanwhile, or locks were taken by a callback, or by others after this thread stalled");
	case OZ_HEAP_GREW:
		return oz_fail(-EAGAIN, "the heap kept outgrowing its copy");
	case OZ_CONTAINER_MOVED:
		return oz_fail(-EAGAIN,
			       "a container of object %#x changed meanwhile; change it under a lock",
			       still->suspect_root);
	case OZ_NO_ROOM_FOR_COPY:
		return oz_fail(-ENOMEM, "this process has no room for a copy of the zone's objects");
	default:
		return oz_fail(-EAGAIN,
			       "objects or names came or went meanwhile, in a thread that held no lock");
	}
}

/* With no copy in which to roll back, a dead writer's transaction is undone in the zone itself. */
static int hold_original(struct oz_still *still)
{
	struct oz_zone *zone = still->original;
	int ret = still->pause.holder ? oz_logs_recover(zone, still->pause.timeout_ms) : 0;

	still->zone = zone;
	if (!ret)
		ret = oz_pause_begin(&still->pause, false);
	if (!ret)
		ret = oz_changes_read(still->original, &still->changes);
	if (ret)
		return ret;
	if (still->pause.logs.is_pending)
		return OZ_NO_ROOM_FOR_COPY;
	ret = oz_ports_list_gifts(zone, &still->gifts);
	if (ret)
		return ret;
	return still->changes.sweeps_begun == still->changes.sweeps_ended ? 0 : OZ_OBJECTS_MOVED;
}

static void discard(struct oz_still *still)
{
	oz_pause_end(&still->pause);
	if (still->zone != still->original)
		oz_close(still->zone);
	still->zone = NULL;
	still->objects.count = 0;
	still->transient.count = 0;
	still->gifts.count = 0;
	still->owned.count = 0;
	still->records.bytes.count = 0;
	still->names.count = 0;
	still->name_count = 0;
}

static int attempt_with(struct oz_still *still, int (*hold)(struct oz_still *still))
{
	int ret = hold(still);

	return ret || still->use == OZ_STILL_FOR_RAW ? ret : oz_listing_make(still);
}

static int attempt(struct oz_still *still)
{
	int ret = OZ_NO_ROOM_FOR_COPY;

	/* Nothing changes a copy, so a save needs no other. */
	if (still->use != OZ_STILL_FOR_SAVE || oz_zone_has_clients(still->original))
		ret = attempt_with(still, oz_capture);
	if (still->use != OZ_STILL_FOR_SAVE || (ret != OZ_NO_ROOM_FOR_COPY && ret != -ENOMEM))
		return ret;
	discard(still);
	return attempt_with(still, hold_original);
}

/* Wait for at most @timeout_ms for other threads' locks. */
int oz_still_take(struct oz_still *still, struct oz_zone *zone, enum oz_still_use use,
		  int timeout_ms)
{
	int ret;

	still->original = zone;
	still->use = use;
	ret = oz_changes_read(still->original, &still->changes);
	if (!ret)
		ret = oz_pause_init(&still->pause, zone, timeout_ms);
	while (!ret) {
		ret = attempt(still);
		if (ret <= 0)
			break;
		discard(still);
		still->has_grown |= ret == OZ_HEAP_GREW;
		if (ret == OZ_NO_ROOM_FOR_COPY || !oz_pause_may_retry(&still->pause))
			return fail_answer(still, ret);
		ret = oz_changes_read(still->original, &still->changes);
	}
	if (still->zone != zone)
		oz_pause_finish(&still->pause);
	oz_sort_by_handle(&still->pause.unheld, sizeof(uint32_t));
	return ret;
}

/* Fail unless all that has been read from @still is of one moment. Then let the writers go on. */
int oz_still_confirm(struct oz_still *still)
{
	struct objzone_changes now;
	int ret;

	if (still->zone != still->original || !still->pause.table)
		return 0;
	ret = oz_listing_recheck(still);
	if (!ret)
		ret = oz_changes_read(still->original, &now);
	if (!ret && now.names != still->changes.names)
		ret = OZ_OBJECTS_MOVED;
	if (!ret)
		ret = oz_pause_check(&still->pause);
	oz_pause_finish(&still->pause);
	return ret > 0 ? fail_answer(still, ret) : ret;
}

void oz_still_destroy(struct oz_still *still)
{
	discard(still);
	oz_pause_destroy(&still->pause);
	free(still->objects.items);
	free(still->transient.items);
	free(still->gifts.items);
	free(still->owned.items);
	oz_buffer_free(&still->records);
	free(still->names.items);
}
