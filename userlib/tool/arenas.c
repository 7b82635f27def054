// SPDX-License-Identifier: MIT
#include "tool.h"

struct arena {
	oz_arena id;
	json_int_t objects;
	json_int_t used_bytes;
};

/* In order of id, once all have been listed. */
static struct arena arenas[OZ_ARENA_MAX];
static size_t count;

static int add_arena(const struct oz_block_info *block, void *unused)
{
	(void)unused;
	if (block->status == OZ_BLOCK_LIVE && block->type == OZ_TYPE_ARENA && block->owner && count < OZ_ARENA_MAX)
		arenas[count++].id = block->owner;
	return 0;
}

static int order_by_id(const void *a, const void *b)
{
	oz_arena left = ((const struct arena *)a)->id, right = ((const struct arena *)b)->id;

	return (left > right) - (left < right);
}

static struct arena *find_arena(uint32_t owner)
{
	return bsearch(&(struct arena){ .id = owner }, arenas, count, sizeof(*arenas), order_by_id);
}

/* Storage counts for the arena of the object that it belongs to. */
static int add_block(const struct oz_block_info *block, void *zone)
{
	uint32_t owner = block->owner;
	struct arena *arena;
	oz_ref root = block->type == OZ_TYPE_STORAGE ? root_of(zone, block->object) : 0;

	if (root && oz_ref_handle(zone, root))
		owner = (uint32_t)oz_owner_of(zone, (oz_handle)root);
	arena = block->type == OZ_TYPE_ARENA ? NULL : find_arena(owner);
	if (arena) {
		arena->objects += is_object(block);
		arena->used_bytes += block->length;
	}
	return 0;
}

static enum status list_arenas(char **args)
{
	struct oz_zone *zone = open_source(args[0]);
	json_t *list = pack("[]");

	must(!oz_block_foreach(zone, add_arena, NULL));
	qsort(arenas, count, sizeof(*arenas), order_by_id);
	must(!oz_block_foreach(zone, add_block, zone));

	if (!options.json)
		line("%10s %9s %10s  %s", "ID", "OBJECTS", "USED", "SAVED");
	for (const struct arena *arena = arenas; arena < arenas + count; arena++) {
		append(list, pack("{sI sI sI sb}", "id", (json_int_t)arena->id, "objects", arena->objects,
				  "used_bytes", arena->used_bytes, "transient", !!(arena->id & OZ_TRANSIENT)));
		if (!options.json)
			line("%#10x %9lld %10s  %s", arena->id, arena->objects, human((uint64_t)arena->used_bytes).text,
			     arena->id & OZ_TRANSIENT ? "no" : "yes");
	}
	if (options.json)
		print_json(pack("{sO}", "arenas", list));
	json_decref(list);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb arenas_verb = {
	"arenas", " SOURCE", "List the arenas, and the size of each",
	"The size includes headers, and the contents of containers.\n\n"
	"Example:\n  objzone arenas world\n",
	"", 1, 1, list_arenas
};
