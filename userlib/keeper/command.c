// SPDX-License-Identifier: MIT
/* The commands that come through a mailbox, as kmod/ioctl.c has them for the module. */
#include "keeper.h"

void describe(const struct connection *connection, struct objzone_info *info)
{
	*info = (struct objzone_info){
		.zone = keeper.about,
		.map_version = OBJZONE_MAP_VERSION,
		.map_bytes = ozc_fit_pages_for(keeper.core.fit.granules) * OZC_PAGE_SIZE,
		.max_batch = OBJZONE_SAFE_BATCH,
	};
	info->zone.resident_bytes = zone_resident_bytes();
	if (connection->state != STRANGER)
		ozc_client_describe(&connection->core, &info->client);
}

static int stat_zone(struct connection *client, struct objzone_stat *stat)
{
	int ret = ozc_cmd_stat(&client->core, stat);

	stat->resident_bytes = zone_resident_bytes();
	stat->metadata_bytes += OZC_PAGE_SIZE + (u64)keeper.ledger->name_records * sizeof(struct oz_name_record);
	return ret;
}

static int walk(struct connection *client, struct objzone_walk *args)
{
	struct objzone_block blocks[OBJZONE_SAFE_BATCH];
	int ret = ozc_check_walk(&client->core, args, OBJZONE_SAFE_BATCH) ?: ozc_cmd_walk(&client->core, args, blocks);

	if (ret > 0)
		memcpy(client->mailbox->items.blocks, blocks, (size_t)ret * sizeof(*blocks));
	return ret;
}

static int run_batch(struct connection *client, u32 command, const struct objzone_batch *args)
{
	int ret = ozc_check_batch(args, OBJZONE_SAFE_BATCH);
	union oz_items items;

	if (ret)
		return ret;
	memcpy(&items, &client->mailbox->items, args->count * oz_batch_item_size(command));
	/* The compiler must not take the copy for the original, and read that again. */
	atomic_signal_fence(memory_order_seq_cst);
	if (command == OBJZONE_IOC_RESTORE)
		return ozc_cmd_restore(&client->core, items.extents, args->count);
	if (command == OBJZONE_IOC_FREE_BATCH)
		return ozc_cmd_free(&client->core, items.frees, args->count);

	ret = ozc_cmd_alloc(&client->core, items.allocs, args->count);
	if (ret > 0)
		memcpy(client->mailbox->items.allocs, items.allocs, (size_t)ret * sizeof(*items.allocs));
	return ret;
}

/* Nobody hears the result. So a block that a stray write has taken is passed over here. */
static int flush(struct connection *client, struct objzone_bin *bin, const u32 *handles)
{
	int ret = ozc_check_bin(bin, OBJZONE_FLUSH_CHECKED);

	while (!ret && bin->count) {
		u32 done = (u32)max(ozc_cmd_flush(&client->core, bin, handles), 1);

		handles += done;
		bin->count -= done;
	}
	return ret;
}

static int add_name(struct connection *client, const struct objzone_entry *entry)
{
	int ret = ozc_cmd_name_add(&client->core, entry, MAX_NAMES);

	if (!ret)
		sleepers_wake_for_name();
	return ret;
}

static int keep(const struct connection *client)
{
	if (!client->by_name)
		return -EPERM;
	listener_keep();
	return 0;
}

static int leave(struct connection *client)
{
	if (client->state == LIVE)
		client_leave(client);
	return client->state == GONE ? 0 : -EAGAIN;
}

/* The commands that go on beside a sweep. The others wait for it, as they report on the zone. */
static int run_at_once(struct connection *client, u32 command, union oz_arguments *args)
{
	struct ozc_client *core = &client->core;

	switch (command) {
	case OBJZONE_IOC_REFILL:
		return ozc_cmd_refill(core, &args->bin, args->handles);
	case OBJZONE_IOC_FLUSH:
		return flush(client, &args->bin, args->handles);
	case OBJZONE_IOC_ALLOC:
		return min(ozc_cmd_alloc(core, &args->alloc, 1), 0);
	case OBJZONE_IOC_ALLOC_APART:
		return ozc_cmd_alloc_placed(core, &args->alloc, OZC_APART);
	case OBJZONE_IOC_ALLOC_GUARDED:
		return ozc_cmd_alloc_placed(core, &args->alloc, OZC_GUARDED);
	case OBJZONE_IOC_RESIZE:
		return ozc_cmd_resize(core, &args->resize);
	case OBJZONE_IOC_FREE:
		return min(ozc_cmd_free(core, &args->free, 1), 0);
	case OBJZONE_IOC_ALLOC_BATCH:
	case OBJZONE_IOC_FREE_BATCH:
		return run_batch(client, command, &args->batch);
	case OBJZONE_IOC_LEASE:
		return ozc_cmd_lease(core, &args->lease, OBJZONE_LEASE);
	case OBJZONE_IOC_LEASE_MANY:
		return ozc_cmd_lease(core, &args->lease, args->lease.count);
	case OBJZONE_IOC_PARK:
		return ozc_cmd_park(core);
	case OBJZONE_IOC_MARK:
		return ozc_cmd_mark(core, &args->mark);
	case OBJZONE_IOC_RESERVE:
		return ozc_cmd_reserve(core, &args->reserve);
	case OBJZONE_IOC_WAKE:
		return ozc_check_wake(core, &args->wake) ?: sleepers_wake(&args->wake);
	case OBJZONE_IOC_RING:
		return ozc_cmd_ring(core, args->number);
	case OZ_KEEPER_SLEEP:
		sleeper_add(client, &args->sleep);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int run_after_sweeps(struct connection *client, u32 command, union oz_arguments *args)
{
	struct ozc_client *core = &client->core;

	switch (command) {
	case OBJZONE_IOC_INFO:
		describe(client, &args->info);
		return 0;
	case OBJZONE_IOC_STAT:
		return stat_zone(client, &args->stat);
	case OBJZONE_IOC_NEXT_CLIENT:
		return ozc_cmd_next_client(core, &args->client);
	case OBJZONE_IOC_LOOKUP:
		return ozc_cmd_lookup(core, &args->block);
	case OBJZONE_IOC_WALK:
		return walk(client, &args->walk);
	case OBJZONE_IOC_NAME_FIND:
		/* The client does any waiting. */
		args->entry.deadline = 0;
		return ozc_cmd_name_find(core, &args->entry, &(u64){ 0 });
	case OBJZONE_IOC_NAME_NEXT:
		return ozc_cmd_name_next(core, &args->entry);
	case OBJZONE_IOC_NAME_ADD:
		return add_name(client, &args->entry);
	case OBJZONE_IOC_NAME_REMOVE:
		return ozc_cmd_name_remove(core, &args->entry);
	case OBJZONE_IOC_ACKNOWLEDGE:
		return client_acknowledge(client);
	case OBJZONE_IOC_SET_OWNER:
		return ozc_cmd_set_owner(core, &args->owner);
	case OBJZONE_IOC_ARENA_CREATE:
		return ozc_cmd_arena_create(core, args->number);
	case OBJZONE_IOC_ARENA_FREE:
		return ozc_cmd_arena_free(core, args->number);
	case OBJZONE_IOC_REPAIR:
		return ozc_cmd_repair(core, args->number);
	case OBJZONE_IOC_TRIM:
		return ozc_cmd_trim(core, &client->trim_from);
	case OBJZONE_IOC_RESTORE:
		return run_batch(client, command, &args->batch);
	case OBJZONE_IOC_KEEP:
		return keep(client);
	default:
		return -ENOTTY;
	}
}

/* After -EAGAIN, the command is to be run again in a later round. */
int command_run(struct connection *client, u32 command, union oz_arguments *args)
{
	bool awaits_sweep = keeper.sweeps_ended < client->sweeps_awaited;
	int ret;

	if (command == OZ_KEEPER_LEAVE)
		return leave(client);
	if (client->state != LIVE)
		return -EBADF;

	ret = ozc_check_rights(&client->core, command) ?: run_at_once(client, command, args);
	/* The sweep may yet make room. */
	if (awaits_sweep && (ret == -ENOTTY || ret == -ENOSPC))
		return -EAGAIN;
	return ret == -ENOTTY ? run_after_sweeps(client, command, args) : ret;
}
