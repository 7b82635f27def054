// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of commands, the work of each, and running a call. command.h has the sequence. */
#include "arena.h"
#include "block.h"
#include "cache.h"
#include "check.h"
#include "reclaim.h"
#include "restore.h"
#include "walk.h"

/* A trim covers 2 MiB in each hold of the lock. */
#define TRIM_GRANULES	((2U << 20) / OBJZONE_GRANULE)

static_assert(offsetof(struct objzone_refill, count) == offsetof(struct objzone_batch, count) &&
	      offsetof(struct objzone_walk, count) == offsetof(struct objzone_batch, count) &&
	      offsetof(struct objzone_names, count) == offsetof(struct objzone_batch, count) &&
	      offsetof(struct objzone_piece, count) == offsetof(struct objzone_batch, count),
	      "every array is described as a batch's is");

static int ozc_cmd_protocol(struct ozc_access *access, struct ozc_call *call)
{
	WRITE_ONCE(call->client->has_protocol, call->args->number == OBJZONE_PROTOCOL);
	return OBJZONE_PROTOCOL;
}

/* The platform fills in resident_bytes, and adds its own structs to metadata_bytes. */
static int ozc_cmd_stat(struct ozc_access *access, struct ozc_call *call)
{
	ozc_zone_stat(access->zone, &call->args->stat);
	return 0;
}

static int ozc_cmd_next_client(struct ozc_access *access, struct ozc_call *call)
{
	unsigned long id = call->args->client.id;
	struct ozc_client *next;

	next = xa_find_after(&access->zone->clients, &id, ULONG_MAX, XA_PRESENT);
	if (!next)
		return -ENOENT;
	ozc_client_describe(next, &call->args->client);
	return 0;
}

static int ozc_cmd_lookup(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_lookup(access, call->args->block.handle, &call->args->block);
}

static int ozc_cmd_walk(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_walk(access, &call->args->walk.offset, call->items, call->args->walk.count);
}

static int ozc_cmd_ring(struct ozc_access *access, struct ozc_call *call)
{
	struct ozc_client *client = call->client;

	if (client->readonly && call->args->number != client->owner.id)
		return -EROFS;
	return ozc_client_ring(client->zone, call->args->number);
}

static int ozc_cmd_acknowledge(struct ozc_access *access, struct ozc_call *call)
{
	ozc_client_acknowledge(call->client);
	return 0;
}

/*
 * A batch works in order until an item fails with @ret, and counts the others in @call->progress.
 * It returns that count, or the error if there is none. After -EAGAIN it goes on at that item.
 */
static int ozc_batch_result(const struct ozc_call *call, int ret)
{
	return call->progress && ret != -EAGAIN ? (int)call->progress : ret;
}

static int ozc_run_batch(struct ozc_access *access, struct ozc_call *call,
			 int (*run_item)(struct ozc_access *, const struct ozc_call *, u32 index))
{
	int ret = 0;

	for (; call->progress < call->args->batch.count; call->progress++) {
		ret = run_item(access, call, call->progress);
		if (ret)
			break;
	}
	return ozc_batch_result(call, ret);
}

static int ozc_cmd_alloc(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_alloc(access, call->client, &call->args->alloc, OZC_FIRST_FIT);
}

static int ozc_cmd_alloc_apart(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_alloc(access, call->client, &call->args->alloc, OZC_APART);
}

static int ozc_cmd_alloc_guarded(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_alloc(access, call->client, &call->args->alloc, OZC_GUARDED);
}

static int ozc_alloc_item(struct ozc_access *access, const struct ozc_call *call, u32 index)
{
	struct objzone_alloc *requests = call->items;

	return ozc_block_alloc(access, call->client, &requests[index], OZC_FIRST_FIT);
}

static int ozc_cmd_alloc_batch(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_run_batch(access, call, ozc_alloc_item);
}

static void ozc_undo_alloc(struct ozc_access *access, const struct ozc_call *call, u32 result)
{
	const struct objzone_alloc *made = call->items ? call->items : &call->args->alloc;
	u32 count = call->items ? result : 1;

	while (count--) {
		/* The lock was dropped, so only the serial proves that it is the same object. */
		struct objzone_free undo = {
			.handle = made[count].handle,
			.serial = made[count].serial,
			.flags = OBJZONE_FREE_SERIAL,
		};

		ozc_block_free(access, &undo);
	}
}

static int ozc_cmd_free(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_free(access, &call->args->free);
}

static int ozc_free_item(struct ozc_access *access, const struct ozc_call *call, u32 index)
{
	return ozc_block_free(access, (struct objzone_free *)call->items + index);
}

static int ozc_cmd_free_batch(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_run_batch(access, call, ozc_free_item);
}

static int ozc_restore_item(struct ozc_access *access, const struct ozc_call *call, u32 index)
{
	return ozc_block_restore(access->zone, (struct objzone_extent *)call->items + index);
}

static int ozc_cmd_restore(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_run_batch(access, call, ozc_restore_item);
}

static int ozc_cmd_resize(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_resize(access, &call->args->resize);
}

static int ozc_cmd_set_owner(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_owner *args = &call->args->owner;

	return ozc_block_set_owner(access, call->client, args->handle, args->owner);
}

static int ozc_cmd_repair(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_block_repair(access, call->args->number);
}

/* @call->progress is the granule at which the punching goes on. */
static int ozc_cmd_trim(struct ozc_access *access, struct ozc_call *call)
{
	u32 zone_end = access->zone->fit.granules;
	u32 limit = min(call->progress + TRIM_GRANULES, zone_end);
	int ret;

	if (!call->is_repeated)
		ozc_reclaim_begin(access->zone);
	if (!ozc_reclaim_step(access))
		return -EAGAIN;
	ret = ozc_zone_trim(access->zone, call->progress, limit);
	if (ret)
		return ret;
	call->progress = limit;
	return limit < zone_end ? -EAGAIN : 0;
}

/* The argument is the flags of a new arena, or the id of one that is being loaded. */
static int ozc_cmd_arena_create(struct ozc_access *access, struct ozc_call *call)
{
	u32 wanted = call->args->number;
	int ret;

	if (!(wanted & ~OBJZONE_ARENA_TRANSIENT))
		return ozc_arena_create(access, call->client, wanted);
	ret = ozc_arena_add(access->zone, wanted);
	return ret ? ret : (int)wanted;
}

static int ozc_cmd_arena_free(struct ozc_access *access, struct ozc_call *call)
{
	if (!call->ending)
		call->ending = ozc_arena_end(access->zone, call->args->number);
	if (!call->ending)
		return -ESRCH;
	if (ozc_arena_sweep(access, call->ending))
		return -EAGAIN;
	call->ending = NULL;
	return 0;
}

/* This never waits. For a deadline, the platform tries again when ozc_names_added() changes. */
static int ozc_cmd_name_find(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_name_find(access, &call->args->entry);
}

static int ozc_cmd_name_next(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_name_next(access, &call->args->entry);
}

/* After a success, the platform wakes those who wait for a name. */
static int ozc_cmd_name_add(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_name_add(access, call->client, &call->args->entry, call->max_names);
}

static int ozc_cmd_name_remove(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_name_remove(access, &call->args->entry);
}

static int ozc_cmd_name_move(struct ozc_access *access, struct ozc_call *call)
{
	return ozc_names_move(access, call->args->move.from, call->args->move.to);
}

static int ozc_cmd_refill(struct ozc_access *access, struct ozc_call *call)
{
	int ret = ozc_cache_refill(access, call->client, &call->args->refill, call->items,
				   &call->progress);

	return ret == -ESTALE ? ret : ozc_batch_result(call, ret);
}

static void ozc_undo_refill(struct ozc_access *access, const struct ozc_call *call, u32 result)
{
	const struct objzone_run *runs = call->items;

	while (result--) {
		u32 i, handle = runs[result].handle;

		for (i = 0; i < runs[result].count; i++) {
			ozc_cache_flush(access, call->client, &handle, 1);
			handle += runs[result].granules * OBJZONE_GRANULE;
		}
	}
}

static int ozc_cmd_flush(struct ozc_access *access, struct ozc_call *call)
{
	/* A thread that ends does not wait for a restore, which takes its blocks anyway. */
	if (ozc_zone_is_frozen(access->zone))
		return 0;
	return (int)ozc_cache_flush(access, call->client, call->items, call->args->batch.count);
}

static int ozc_cmd_lease(struct ozc_access *access, struct ozc_call *call)
{
	struct objzone_lease *lease = &call->args->lease;
	struct ozc_zone *zone = access->zone;

	if (!lease->count)
		return -EINVAL;
	if (lease->count > OBJZONE_MAX_LEASE)
		return -E2BIG;
	ozc_client_note_active(zone, call->client);
	lease->first = zone->next_serial;
	zone->next_serial += lease->count;
	zone->caches.are_wanted = true;
	ozc_zone_open_caches(zone);
	return 0;
}

static int ozc_cmd_mark(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_mark *args = &call->args->mark;

	if ((u64)args->offset + args->length > access->zone->size)
		return -ERANGE;
	ozc_client_note_active(access->zone, call->client);
	if (args->length)
		ozc_client_mark(access->zone, call->client, args->offset / OBJZONE_GRANULE,
				(args->offset + args->length - 1) / OBJZONE_GRANULE);
	return 0;
}

static int ozc_cmd_changes(struct ozc_access *access, struct ozc_call *call)
{
	const struct ozc_zone *zone = access->zone;

	call->args->changes = (struct objzone_changes){
		.names_sum = zone->names.sum,
		.names = zone->names.additions + zone->names.removals,
		.sweeps_begun = zone->sweeps_begun,
		.sweeps_ended = zone->sweeps_ended,
		.used = zone->fit.used,
		.last_client = zone->last_active,
		.is_reclaiming = zone->caches.is_reclaiming,
		.name_count = zone->names.count,
		.arena_count = zone->nr_arenas,
		.placing = {
			.high_water = zone->fit.high_water,
			.next_serial = zone->next_serial,
			.generation = zone->anchor->generation,
			.are_caches_wanted = zone->caches.are_wanted,
			.closed_for = zone->caches.closed_for,
			.growth_limit = zone->caches.growth_limit,
		},
	};
	return 0;
}

static int ozc_cmd_check_owner(struct ozc_access *access, struct ozc_call *call)
{
	const struct ozc_client *client = xa_load(&access->zone->clients, call->args->number);

	if (client)
		return client->owner.is_ending ? -ESRCH : 0;
	return ozc_arena_find(access->zone, call->args->number) ? 0 : -ESRCH;
}

#define COMMAND(name, ...) \
	[_IOC_NR(OBJZONE_IOC_##name)] = { .number = OBJZONE_IOC_##name, .flags = __VA_ARGS__ }

#define ALLOCATES	(OZC_WRITES | OZC_PLACES | OZC_PROMPT)
#define FOR_CACHES	(OZC_WRITES | OZC_PRIVATE | OZC_PROMPT)
#define ASKS		(OZC_PRIVATE | OZC_PROMPT | OZC_EVEN_FROZEN)
#define RESTORES	(OZC_WRITES | OZC_PRIVATE | OZC_PROMPT | OZC_RESTORES)

static const struct ozc_command ozc_commands[] = {
	COMMAND(PROTOCOL,	OZC_ANY_TIME | OZC_UNLOCKED, .run = ozc_cmd_protocol),
	COMMAND(BIND,		OZC_UNBOUND, .check = ozc_check_bind),
	COMMAND(REMOVE,		OZC_UNBOUND, .check = ozc_check_remove),
	COMMAND(NEXT_ZONE,	OZC_UNBOUND),
	COMMAND(PUBLISH,	OZC_WRITES, .check = ozc_check_publish),
	COMMAND(KEEP,		OZC_WRITES),

	COMMAND(INFO,		0),
	COMMAND(FIND_HOLE,	0),
	COMMAND(STAT,		0, .run = ozc_cmd_stat),
	COMMAND(LOOKUP,		0, .run = ozc_cmd_lookup),
	COMMAND(WALK,		OZC_ITEMS_OUT, .item_size = sizeof(struct objzone_block),
		.check = ozc_check_walk, .run = ozc_cmd_walk),

	COMMAND(MINT,		0, .check = ozc_check_mint),
	COMMAND(NEXT_CLIENT,	OZC_EVEN_FROZEN, .run = ozc_cmd_next_client),
	COMMAND(WAIT,		OZC_PROMPT, .check = ozc_check_wait),
	COMMAND(WAKE,		OZC_WRITES | OZC_PROMPT, .check = ozc_check_wake),
	COMMAND(RING,		OZC_UNLOCKED | OZC_PROMPT, .run = ozc_cmd_ring),
	COMMAND(ACKNOWLEDGE,	OZC_UNLOCKED, .run = ozc_cmd_acknowledge),

	COMMAND(ALLOC,		ALLOCATES, .run = ozc_cmd_alloc, .undo = ozc_undo_alloc),
	COMMAND(ALLOC_APART,	ALLOCATES, .run = ozc_cmd_alloc_apart, .undo = ozc_undo_alloc),
	COMMAND(ALLOC_BATCH,	ALLOCATES | OZC_ITEMS_IN | OZC_ITEMS_OUT,
		.item_size = sizeof(struct objzone_alloc), .check = ozc_check_batch,
		.run = ozc_cmd_alloc_batch, .undo = ozc_undo_alloc),
	COMMAND(FREE,		OZC_WRITES | OZC_PROMPT, .run = ozc_cmd_free),
	COMMAND(FREE_BATCH,	OZC_WRITES | OZC_PROMPT | OZC_ITEMS_IN,
		.item_size = sizeof(struct objzone_free), .check = ozc_check_batch,
		.run = ozc_cmd_free_batch),
	COMMAND(RESTORE,	OZC_WRITES | OZC_ITEMS_IN,
		.item_size = sizeof(struct objzone_extent),
		.check = ozc_check_batch, .run = ozc_cmd_restore),
	COMMAND(RESIZE,		OZC_WRITES | OZC_PROMPT, .run = ozc_cmd_resize),
	COMMAND(SET_OWNER,	OZC_WRITES, .run = ozc_cmd_set_owner),
	COMMAND(REPAIR,		OZC_WRITES, .run = ozc_cmd_repair),
	COMMAND(TRIM,		OZC_WRITES, .run = ozc_cmd_trim),
	COMMAND(ARENA_CREATE,	OZC_WRITES | OZC_PLACES, .run = ozc_cmd_arena_create),
	COMMAND(ARENA_FREE,	OZC_WRITES, .run = ozc_cmd_arena_free),

	COMMAND(NAME_FIND,	0, .check = ozc_check_name_find, .run = ozc_cmd_name_find),
	COMMAND(NAME_NEXT,	0, .check = ozc_check_name, .run = ozc_cmd_name_next),
	COMMAND(NAME_ADD,	OZC_WRITES, .check = ozc_check_name_add, .run = ozc_cmd_name_add),
	COMMAND(NAME_REMOVE,	OZC_WRITES, .check = ozc_check_name, .run = ozc_cmd_name_remove),

	COMMAND(REFILL,		FOR_CACHES | OZC_PLACES | OZC_ITEMS_OUT,
		.item_size = sizeof(struct objzone_run), .check = ozc_check_refill,
		.run = ozc_cmd_refill, .undo = ozc_undo_refill),
	COMMAND(FLUSH,		FOR_CACHES | OZC_EVEN_FROZEN | OZC_ITEMS_IN,
		.item_size = sizeof(u32), .check = ozc_check_batch, .run = ozc_cmd_flush),
	COMMAND(ALLOC_GUARDED,	FOR_CACHES | OZC_PLACES, .run = ozc_cmd_alloc_guarded,
		.undo = ozc_undo_alloc),
	COMMAND(LEASE,		FOR_CACHES, .run = ozc_cmd_lease),
	COMMAND(MARK,		FOR_CACHES | OZC_EVEN_FROZEN, .run = ozc_cmd_mark),

	COMMAND(CHANGES,	ASKS, .run = ozc_cmd_changes),
	COMMAND(NAME_MOVE,	OZC_PRIVATE | OZC_WRITES, .run = ozc_cmd_name_move),
	COMMAND(CHECK_OWNER,	ASKS, .run = ozc_cmd_check_owner),

	COMMAND(NAMES_GET,	OZC_PRIVATE | OZC_PROMPT | OZC_ITEMS_OUT,
		.item_size = sizeof(struct objzone_cell), .check = ozc_check_names,
		.run = ozc_cmd_names_get),
	COMMAND(FREEZE,		OZC_WRITES | OZC_PRIVATE | OZC_EVEN_FROZEN, .run = ozc_cmd_freeze),
	COMMAND(MAP_PUT,	RESTORES | OZC_ITEMS_IN, .item_size = sizeof(struct objzone_cell),
		.run = ozc_cmd_map_put),
	COMMAND(ARENAS_PUT,	RESTORES | OZC_ITEMS_IN, .item_size = sizeof(struct objzone_arena),
		.run = ozc_cmd_arenas_put),
	COMMAND(NAMES_PUT,	RESTORES | OZC_ITEMS_IN, .item_size = sizeof(struct objzone_cell),
		.check = ozc_check_names, .run = ozc_cmd_names_put),
	COMMAND(SETTLE,		RESTORES, .run = ozc_cmd_settle),
	COMMAND(THAW,		OZC_WRITES | ASKS, .run = ozc_cmd_thaw),
};

/* NULL if there is none. */
const struct ozc_command *ozc_command_find(unsigned int number)
{
	size_t index = _IOC_NR(number);

	if (!number || index >= ARRAY_SIZE(ozc_commands))
		return NULL;
	index = array_index_nospec(index, ARRAY_SIZE(ozc_commands));
	return ozc_commands[index].number == number ? &ozc_commands[index] : NULL;
}

/* Whether the client may use the command at all. This comes before any other check. */
int ozc_call_begin(const struct ozc_call *call)
{
	const struct ozc_client *client = call->client;
	u32 flags = call->command->flags;

	/* An attached client may have been passed to another user, who must see no other zone. */
	if (flags & OZC_UNBOUND && ozc_client_zone(client))
		return -EISCONN;
	if (flags & OZC_WRITES && client->readonly)
		return -EROFS;
	if (flags & OZC_PRIVATE && !READ_ONCE(client->has_protocol))
		return -EPROTO;
	return 0;
}

int ozc_call_check(const struct ozc_call *call)
{
	const struct ozc_command *command = call->command;
	u32 max_items = command->number == OBJZONE_IOC_FLUSH ? OBJZONE_MAX_FLUSH : call->max_batch;
	int ret = command->check ? command->check(call->client, call->args) : 0;

	if (ret || !command->item_size)
		return ret;
	if (!call->args->batch.count)
		return -EINVAL;
	return call->args->batch.count > max_items ? -E2BIG : 0;
}

static int ozc_call_lock(struct ozc_access *access, const struct ozc_call *call)
{
	struct ozc_zone *zone = call->client->zone;

	if (call->ending) {
		ozc_access_begin_uninterruptible(access, zone);
		return 0;
	}
	if (call->is_repeated)
		return ozc_access_begin_in_turn(access, zone);
	return ozc_access_begin(access, zone);
}

/* Whether the state of a restore lets the call go on. */
static int ozc_call_admit(const struct ozc_zone *zone, const struct ozc_call *call)
{
	u32 restorer = zone->anchor->restorer;

	if (call->command->flags & OZC_RESTORES)
		return restorer == call->client->owner.id ? 0 : -EPERM;
	if (!restorer || call->command->flags & OZC_EVEN_FROZEN)
		return 0;
	if (call->command->number == OBJZONE_IOC_NAME_ADD &&
	    call->args->entry.space == OBJZONE_SPACE_STORAGE)
		return 0;
	if (restorer == OBJZONE_RESTORER_GONE)
		return -ENOTRECOVERABLE;
	/* The end of the restore counts as the addition of a name. */
	if (call->command->number == OBJZONE_IOC_NAME_FIND && call->args->entry.deadline)
		return -ENOENT;
	return -EINPROGRESS;
}

/* Do a bounded part of a call's work. Returns what the ioctl would, or -EAGAIN if there is more. */
int ozc_call_step(struct ozc_call *call)
{
	const struct ozc_command *command = call->command;
	struct ozc_access access;
	int ret;

	if (!command->run)
		return -ENOTTY;
	if (command->flags & OZC_UNLOCKED)
		return command->run(NULL, call);
	if (ozc_call_lock(&access, call))
		return -EINTR;

	ret = ozc_call_admit(access.zone, call);
	if (!ret)
		ret = command->run(&access, call);
	/* The try after a reclaim is in the same hold, so no cache gets the room first. */
	while (ret == -EAGAIN && command->flags & OZC_PLACES && ozc_reclaim_for_block(&access))
		ret = command->run(&access, call);
	ozc_access_end(&access);
	call->is_repeated = ret == -EAGAIN;
	return ret;
}

/* The @result of @call, which is no error, could not be delivered. */
void ozc_call_undo(const struct ozc_call *call, int result)
{
	struct ozc_access access;

	if (!call->command->undo)
		return;
	ozc_access_begin_uninterruptible(&access, call->client->zone);
	if (!ozc_zone_is_frozen(access.zone))
		call->command->undo(&access, call, (u32)result);
	ozc_access_end(&access);
}
