// SPDX-License-Identifier: MIT
/* What a save of a still zone holds: which of its objects, and which of their bytes. */
#include "rpc/private.h"
#include "save/still.h"
#include "value/private.h"

/* Remember what the rest of the save has to know of a block of @zone that it leaves out. */
int oz_note_unsaved(struct oz_still *still, struct oz_zone *zone, const struct objzone_block *block)
{
	struct oz_span span = { block->handle, block->size };

	if (!(oz_arena_of(zone, block) & OBJZONE_ARENA_TRANSIENT))
		return 0;
	return oz_array_append(&still->transient, &span) ? oz_fail_memory() : 0;
}

/* Leaving a damaged object out would lose it in silence. But it may just have been repaired. */
int oz_damage_found(struct oz_zone *zone)
{
	int ret = oz_do_check(zone);

	return ret ? ret : OZ_OBJECTS_MOVED;
}

/* The logs are empty, since every transaction has been settled. */
static bool is_listed(const struct oz_zone *zone, const struct objzone_block *block)
{
	return block->status == OBJZONE_BLOCK_LIVE && !oz_is_unsaved(zone, block) &&
	       block->type != OZ_TYPE_LOG;
}

static int list_block(const struct objzone_block *block, void *arg)
{
	struct oz_still *still = arg;

	oz_pause_renew(&still->pause);
	if (likely(is_listed(still->zone, block)))
		return oz_array_append(&still->objects, block) ? oz_fail_memory() : 0;
	if (oz_is_damaged(block))
		return oz_damage_found(still->zone);
	return block->status == OBJZONE_BLOCK_LIVE ? oz_note_unsaved(still, still->zone, block) : 0;
}

static int walk_objects(struct oz_still *still)
{
	struct objzone_stat stat;
	int ret = oz_backend_call(still->zone, OBJZONE_IOC_STAT, &stat);

	if (ret)
		return oz_fail_call(still->zone, ret, "read the zone's blocks");
	if (oz_array_reserve(&still->objects, stat.blocks, sizeof(struct objzone_block)))
		return oz_fail_memory();
	return oz_walk(still->zone, list_block, still);
}

static int list_objects(struct oz_still *still)
{
	int ret = still->objects.count ? 0 : walk_objects(still);

	if (!ret)
		ret = oz_gifts_strike(still);
	return ret ? ret : oz_storage_survey(still);
}

/* A load would take such a name for a port's or a record's, or finds it again by itself. */
static bool is_librarys_space(uint32_t space)
{
	return space == OBJZONE_SPACE_TYPES || space == OBJZONE_SPACE_PORTS || space == OBJZONE_SPACE_SYMBOLS ||
	       space == OBJZONE_SPACE_STORAGE;
}

/* A load demands that each name has its object. */
static int list_names(struct oz_still *still)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	while (!(ret = oz_backend_call(still->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		struct oz_save_name name = { entry.handle, (uint8_t)entry.space,
					     (uint8_t)strlen(entry.name) };
		const struct objzone_block *object;

		oz_pause_renew(&still->pause);
		object = oz_listing_find_ref(still, oz_ref_make(entry.handle, entry.serial));
		if (is_librarys_space(entry.space) || !object || !object->status)
			continue;
		if (oz_array_extend(&still->names, &name, sizeof(name), 1) ||
		    oz_array_extend(&still->names, entry.name, name.length, 1))
			return oz_fail_memory();
		still->name_count++;
	}
	return ret == -ENOENT ? 0 : oz_fail_call(still->zone, ret, "read the zone's names");
}

static int check_pointers(struct oz_still *still)
{
	const struct objzone_block *object;
	int ret = 0;

	if (likely(!still->zone->has_pointers))
		return 0;
	oz_for_each_listed(object, still) {
		oz_pause_renew(&still->pause);
		if (!ret)
			ret = oz_pointers_check(still->zone, object);
	}
	return ret;
}

/* The records come after the objects, so that each object's type is among them. */
int oz_listing_make(struct oz_still *still)
{
	int ret = oz_records_read(still->zone) ?: list_objects(still);

	if (ret || still->use != OZ_STILL_FOR_SAVE)
		return ret;

	ret = check_pointers(still) ?: oz_records_print(still->zone, &still->records);
	if (ret < 0)
		return ret;
	still->record_count = (uint32_t)ret;
	return list_names(still);
}

struct recheck {
	struct oz_still *still;
	uint32_t count;
};

static int recheck_block(const struct objzone_block *block, void *arg)
{
	struct recheck *recheck = arg;
	struct oz_still *still = recheck->still;
	const struct objzone_block *listed = still->objects.items;

	oz_pause_renew(&still->pause);
	if (!is_listed(still->zone, block))
		return 0;
	if (recheck->count == still->objects.count)
		return OZ_OBJECTS_MOVED;
	listed += recheck->count++;
	return oz_ref_to(listed) != oz_ref_to(block) || listed->size != block->size ? OZ_OBJECTS_MOVED : 0;
}

/* For a still that is the original, where threads that take no lock have gone on all the while. */
int oz_listing_recheck(struct oz_still *still)
{
	struct recheck recheck = { still, 0 };
	int ret = oz_walk(still->zone, recheck_block, &recheck);

	return !ret && recheck.count != still->objects.count ? OZ_OBJECTS_MOVED : ret;
}

struct scrub {
	const struct oz_still *still;
	oz_clearer *clear;
	void *arg;
};

/* After a load, its place is free for any new object. A ref would notice that by itself. */
static int scrub_link(const struct oz_link_at *link, void *arg)
{
	const struct scrub *scrub = arg;

	if (link->is_ref || !oz_spans_have(&scrub->still->transient, link->target))
		return 0;
	return scrub->clear(link->at, link->size, 0xff, scrub->arg);
}

static int scrub_spare(oz_handle handle, uint32_t size, uint8_t mask, void *arg)
{
	const struct scrub *scrub = arg;

	return scrub->clear(handle, size, mask, scrub->arg);
}

/* Tell @clear, from the lowest up, of the bytes of @object that a save holds as zeros. */
int oz_scrub(const struct oz_still *still, const struct objzone_block *object, oz_clearer *clear,
	     void *arg)
{
	struct scrub scrub = { still, clear, arg };
	const struct oz_payload_visitor visitor = {
		.link = still->transient.count ? scrub_link : NULL,
		.spare = scrub_spare,
		.arg = &scrub,
	};

	return oz_payload_visit(still->zone, object, &visitor);
}
