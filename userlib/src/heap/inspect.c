// SPDX-License-Identifier: MIT
/* Reporting a zone's clients, blocks and statistics. */
#include <sys/param.h>

#include "heap/private.h"

_Static_assert(OZ_BLOCK_LIVE == OBJZONE_BLOCK_LIVE && OZ_BLOCK_CACHED == OBJZONE_BLOCK_CACHED &&
	       OZ_BLOCK_DAMAGED == OBJZONE_BLOCK_DAMAGED && OZ_BLOCK_ORPHAN == OBJZONE_BLOCK_ORPHAN,
	       "states pass from the back end unchanged");
_Static_assert(OZ_TYPE_STORAGE == OBJZONE_TYPE_STORAGE, "the back end knows storage by its type");
_Static_assert(OZ_TYPE_BODY < OBJZONE_TYPE_PERMANENT && OZ_TYPE_POOL >= OBJZONE_TYPE_PERMANENT,
	       "the back end protects those of the library's blocks that last for good");

static struct oz_client_info client_info(const struct objzone_client *client)
{
	return (struct oz_client_info){ .id = client->id, .flags = client->flags, .pid = client->pid,
					.width = client->width };
}

/* Returns -ESRCH if there is no such client. */
int oz_cmd_client_info(struct oz_zone *zone, uint32_t id, struct oz_client_info *info)
{
	struct objzone_client client = { .id = id - 1 };
	int ret = oz_backend_call(zone, OBJZONE_IOC_NEXT_CLIENT, &client);

	if (ret == -ENOENT || (!ret && client.id != id))
		return -ESRCH;
	if (!ret)
		*info = client_info(&client);
	return ret;
}

/* Go on from @info to the client with the next higher id. Returns 1, or 0 after the last. */
int oz_client_next(struct oz_zone *zone, struct oz_client_info *info)
{
	struct objzone_client client = { .id = info->id };
	int ret = oz_backend_call(zone, OBJZONE_IOC_NEXT_CLIENT, &client);

	if (ret)
		return ret == -ENOENT ? 0 : oz_fail_call(zone, ret, "list clients");
	*info = client_info(&client);
	return 1;
}

int oz_client_foreach(struct oz_zone *zone,
		      int (*visit)(const struct oz_client_info *client, void *arg), void *arg)
{
	struct oz_client_info client = { .id = 0 };
	int ret;

	while ((ret = oz_client_next(zone, &client)) > 0) {
		ret = visit(&client, arg);
		if (ret)
			return ret;
	}
	return oz_result(ret);
}

static struct oz_block_info block_info(const struct objzone_block *block)
{
	return (struct oz_block_info){
		.object = block->handle,
		.offset = oz_block_offset(block->handle),
		.length = block->length,
		.status = block->status,
		.size = block->size,
		.type = block->type,
		.serial = block->serial,
		.owner = block->owner,
	};
}

struct visitor {
	int (*visit)(const struct oz_block_info *block, void *arg);
	void *arg;
	int result;
};

static int visit_block(const struct objzone_block *block, void *arg)
{
	struct oz_block_info info = block_info(block);
	struct visitor *visitor = arg;

	visitor->result = visitor->visit(&info, visitor->arg);
	return !!visitor->result;
}

int oz_block_foreach(struct oz_zone *zone,
		     int (*visit)(const struct oz_block_info *block, void *arg), void *arg)
{
	struct visitor visitor = { visit, arg, 0 };

	return oz_result(oz_walk(zone, visit_block, &visitor)) < 0 ? -1 : visitor.result;
}

int oz_block_at(struct oz_zone *zone, oz_handle handle, struct oz_block_info *block)
{
	struct objzone_block found = { .handle = handle };
	int ret = oz_backend_call(zone, OBJZONE_IOC_LOOKUP, &found);

	if (ret || oz_is_reclaimable(&found))
		return oz_result(oz_fail_object(zone, ret ?: -ENOENT, "find", handle));
	*block = block_info(&found);
	return 0;
}

/* The back end's own figures for the gaps would count cached blocks as used. */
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
	if (oz_is_damaged(block)) {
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

int oz_changes_read(struct oz_zone *zone, struct objzone_changes *changes)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_CHANGES, changes);

	return ret ? oz_fail_call(zone, ret, "read the zone") : 0;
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
