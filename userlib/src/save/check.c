// SPDX-License-Identifier: MIT
/* Counting, checking and repairing a whole zone. */
#include <stdio.h>
#include <sys/param.h>

#include "save/private.h"

static bool is_damaged(const struct objzone_block *block)
{
	return block->status == OBJZONE_BLOCK_DAMAGED || block->status == OBJZONE_BLOCK_ORPHAN;
}

/* The back end's own figures for the gaps would count parked blocks as used. */
struct census {
	struct oz_stat stat;
	uint32_t gap_start;
};

static void count_gap(struct census *census, uint32_t end)
{
	uint32_t length = end - MIN(census->gap_start, end);

	census->stat.free_bytes += length;
	census->stat.free_blocks += !!length;
	census->stat.largest_free = MAX(census->stat.largest_free, length);
}

static int count_block(const struct objzone_block *block, void *arg)
{
	struct census *census = arg;
	struct oz_stat *stat = &census->stat;

	count_gap(census, oz_block_offset(block->handle));
	census->gap_start = oz_block_offset(block->handle) + block->length;
	if (is_damaged(block)) {
		stat->damaged_bytes += block->length;
	} else if (block->status == OBJZONE_BLOCK_CACHED) {
		stat->cached_bytes += block->length;
	} else {
		stat->objects += block->type < OZ_TYPE_LIBRARY;
		stat->object_bytes += block->type < OZ_TYPE_LIBRARY ? block->size : 0;
		stat->used_bytes += block->length;
	}
	return 0;
}

int oz_stat(struct oz_zone *zone, struct oz_stat *stat)
{
	struct objzone_stat blocks;
	struct objzone_info info;
	struct census census;
	int ret;

	ret = oz_backend_call(zone, OBJZONE_IOC_STAT, &blocks);
	if (!ret)
		ret = oz_backend_call(zone, OBJZONE_IOC_INFO, &info);
	if (ret)
		return oz_result(oz_fail_call(zone, ret, "read the zone's statistics"));

	census.gap_start = 0;
	census.stat = (struct oz_stat){
		.size = blocks.size,
		.high_water = blocks.high_water,
		.resident_bytes = blocks.resident_bytes,
		.metadata_bytes = blocks.metadata_bytes,
		.clients = info.zone.clients,
	};
	if (oz_result(oz_walk(zone, count_block, &census)))
		return -1;
	count_gap(&census, (uint32_t)blocks.size);
	*stat = census.stat;
	return 0;
}

struct damage {
	struct oz_zone *zone;
	struct objzone_block first;
	struct objzone_block below;
	uint32_t count;
};

static int find_damage(const struct objzone_block *block, void *arg)
{
	struct damage *damage = arg;

	if (is_damaged(block) && !damage->count++)
		damage->first = *block;
	if (!damage->count)
		damage->below = *block;
	return oz_debug_check(damage->zone, block);
}

static int check(struct oz_zone *zone)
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
	return oz_result(check(zone));
}

struct repair {
	struct oz_zone *zone;
	int released;
};

/* What oz_free() leaves of an object that has containers. */
static bool is_abandoned(struct oz_zone *zone, const struct objzone_block *block)
{
	struct objzone_block root;
	oz_ref ref;

	return block->status == OBJZONE_BLOCK_LIVE && block->type == OZ_TYPE_STORAGE && !block->owner &&
	       !oz_bytes_read(zone, block->handle, &ref, sizeof(ref)) && oz_ref_read(zone, ref, &root) == -ESTALE;
}

static int repair_block(const struct objzone_block *block, void *arg)
{
	struct repair *repair = arg;
	oz_handle handle = block->handle;
	int ret;

	if (is_abandoned(repair->zone, block))
		repair->released += !oz_ref_free_quietly(repair->zone, oz_ref_to(block));
	if (!is_damaged(block))
		return 0;

	ret = oz_backend_call(repair->zone, OBJZONE_IOC_REPAIR, &handle);
	repair->released += !ret;
	/* Another repair may have come first. */
	if (!ret || ret == -ENOENT || ret == -EINVAL || ret == -EBUSY)
		return 0;
	return oz_fail_object(repair->zone, ret, "repair", handle);
}

int oz_repair(struct oz_zone *zone)
{
	struct repair repair = { .zone = zone };
	int ret = oz_walk(zone, repair_block, &repair) ?: oz_registry_repair(zone, &oz_type_kind) ?:
		  oz_registry_repair(zone, &oz_symbol_kind);

	if (!ret && zone->block_map && !(zone->flags & OZ_RDONLY))
		ret = oz_logs_recover(zone, -1);

	return oz_result(ret ?: repair.released);
}

/* Fail unless all types and symbols have sound records. Returns how many there are. */
int oz_registries_verify(struct oz_zone *zone)
{
	int types = oz_registry_verify(zone, &oz_type_kind);
	int symbols = types < 0 ? types : oz_registry_verify(zone, &oz_symbol_kind);

	return symbols < 0 ? symbols : types + symbols;
}
