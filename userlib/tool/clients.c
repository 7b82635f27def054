// SPDX-License-Identifier: MIT
#include "tool.h"

struct holder {
	struct oz_client_info client;
	json_int_t objects;
	json_int_t owned_bytes;
	json_int_t cached_bytes;
};

/* In order of id. */
struct holders {
	uint32_t self;
	size_t count;
	size_t room;
	struct holder *items;
};

static int add_client(const struct oz_client_info *client, void *arg)
{
	struct holders *holders = arg;

	if (holders->count == holders->room) {
		holders->room = 2 * holders->room + 1;
		holders->items = need(reallocarray(holders->items, holders->room, sizeof(struct holder)));
	}
	if (client->id != holders->self)
		holders->items[holders->count++] = (struct holder){ .client = *client };
	return 0;
}

static int compare_id(const void *key, const void *item)
{
	uint32_t wanted = *(const uint32_t *)key, id = ((const struct holder *)item)->client.id;

	return (wanted > id) - (wanted < id);
}

static int add_block(const struct oz_block_info *block, void *arg)
{
	const struct holders *holders = arg;
	struct holder *holder = bsearch(&block->owner, holders->items, holders->count, sizeof(*holder),
					compare_id);

	if (holder) {
		holder->objects += block->status == OZ_BLOCK_LIVE;
		*(block->status == OZ_BLOCK_LIVE ? &holder->owned_bytes : &holder->cached_bytes) +=
			block->length;
	}
	return 0;
}

static json_t *describe(const struct holder *holder)
{
	const struct oz_client_info *client = &holder->client;

	return pack("{si si si sb sI sI sI}", "id", client->id, "pid", client->pid,
		    "width", client->width, "readonly", !!(client->flags & OZ_RDONLY),
		    "objects", holder->objects, "owned_bytes", holder->owned_bytes,
		    "cached_bytes", holder->cached_bytes);
}

static enum status clients(char **args)
{
	struct oz_zone *zone = open_source(args[0]);
	struct holders holders = { .self = oz_client_id(zone) };
	json_t *list = pack("[]");

	must(!oz_client_foreach(zone, add_client, &holders));
	must(!holders.count || !oz_block_foreach(zone, add_block, &holders));

	if (!options.json)
		line("%6s %8s %5s %6s %9s %10s %10s", "ID", "PID", "WIDTH", "ACCESS", "OBJECTS", "OWNED",
		     "CACHED");
	for (size_t i = 0; i < holders.count; i++) {
		const struct holder *holder = &holders.items[i];

		append(list, describe(holder));
		if (!options.json)
			line("%6u %8d %5u %6s %9lld %10s %10s", holder->client.id, holder->client.pid,
			     holder->client.width, holder->client.flags & OZ_RDONLY ? "read" : "write",
			     holder->objects, human((uint64_t)holder->owned_bytes).text,
			     human((uint64_t)holder->cached_bytes).text);
	}
	if (options.json)
		print_json(pack("{sO}", "clients", list));
	json_decref(list);
	free(holders.items);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb clients_verb = {
	"clients", " SOURCE", "List the processes that use a zone, and what each holds",
	"What a client owns or caches comes back when it ends. The pid is 0 for a process in\n"
	"another pid namespace. A save has no clients.\n\n"
	"Example:\n  objzone clients world\n",
	"", 1, 1, clients
};
