// SPDX-License-Identifier: MIT
/* Reporting a zone's clients and blocks. */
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

/* Quiet. Returns -ESRCH if there is no such client. */
int oz_client_read(struct oz_zone *zone, uint32_t id, struct oz_client_info *info)
{
	struct objzone_client client = { .id = id - 1 };
	int ret = oz_backend_call(zone, OBJZONE_IOC_NEXT_CLIENT, &client);

	if (ret == -ENOENT || (!ret && client.id != id))
		return -ESRCH;
	if (!ret)
		*info = client_info(&client);
	return ret;
}

int oz_client_foreach(struct oz_zone *zone,
		      int (*visit)(const struct oz_client_info *client, void *arg), void *arg)
{
	struct objzone_client client = { .id = 0 };
	int ret = 0;

	while (!ret) {
		struct oz_client_info info;

		ret = oz_backend_call(zone, OBJZONE_IOC_NEXT_CLIENT, &client);
		if (ret)
			return ret == -ENOENT ? 0 : oz_result(oz_fail_call(zone, ret, "list clients"));

		info = client_info(&client);
		ret = visit(&info, arg);
	}
	return ret;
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

	if (ret || oz_is_parked(&found))
		return oz_result(oz_fail_object(zone, ret ?: -ENOENT, "find", handle));
	*block = block_info(&found);
	return 0;
}
