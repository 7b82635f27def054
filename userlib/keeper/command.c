// SPDX-License-Identifier: MIT
/* Running the core's table of commands for a request in a mailbox: copy in, run, copy out. */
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

static void copy_from_client(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
	/* The compiler must not take the copy for the original, and read that again. */
	atomic_signal_fence(memory_order_seq_cst);
}

static int run_steps(struct ozc_call *call)
{
	int ret = -EAGAIN;

	for (int steps = SWEEP_STEPS; steps && ret == -EAGAIN; steps--) {
		ret = ozc_call_step(call);
		/* Later steps take regions out, which no journal has. So a successor must know that this has begun. */
		if (call->ending) {
			client_record(container_of(call, struct connection, call));
			ledger_commit();
		}
	}
	return ret;
}

static int stat_zone(struct ozc_call *call)
{
	struct objzone_stat *stat = &call->args->stat;
	int ret = run_steps(call);

	stat->resident_bytes = zone_resident_bytes();
	stat->metadata_bytes += OZC_PAGE_SIZE;
	stat->metadata_bytes += (u64)keeper.ledger->name_records * sizeof(struct oz_name_record);
	return ret;
}

static int add_name(struct ozc_call *call)
{
	int ret = run_steps(call);

	if (!ret)
		sleepers_wake_for_name();
	return ret;
}

static int thaw(struct ozc_call *call)
{
	int ret = run_steps(call);

	if (!ret) {
		sleepers_wake_for_name();
		sleepers_wake_all();
		notify_pollers();
	}
	return ret;
}

static int keep(const struct connection *client)
{
	if (!client->by_name)
		return -EPERM;
	listener_keep();
	return 0;
}

/* The commands that the core leaves to its platform, or to which a keeper adds something. */
static int run(struct connection *client, struct ozc_call *call)
{
	switch (call->command->number) {
	case OBJZONE_IOC_KEEP:
		return keep(client);
	case OBJZONE_IOC_INFO:
		describe(client, &call->args->info);
		return 0;
	case OBJZONE_IOC_STAT:
		return stat_zone(call);
	case OBJZONE_IOC_NAME_ADD:
		return add_name(call);
	case OBJZONE_IOC_THAW:
		return thaw(call);
	case OBJZONE_IOC_WAKE:
		return sleepers_wake(&call->args->wake);
	case OBJZONE_IOC_ACKNOWLEDGE:
		return client_acknowledge(client);
	default:
		return run_steps(call);
	}
}

/* Check a request, and make it the client's call. */
static int copy_in(struct connection *client, struct oz_request *request,
		   const struct ozc_command *command)
{
	struct ozc_call *call = &client->call;
	int ret;

	*call = (struct ozc_call){
		.command = command,
		.client = &client->core,
		.args = &client->args,
		.items = &client->items,
		.max_batch = OBJZONE_SAFE_BATCH,
		.max_names = OZC_MAX_NAMES,
	};
	ret = ozc_call_begin(call);
	if (ret)
		return ret;
	copy_from_client(call->args, &request->args, _IOC_SIZE(command->number));
	ret = ozc_call_check(call);
	if (ret)
		return ret;
	copy_from_client(call->items, oz_items_of(client->mailbox, request, command),
			 ozc_items_in(command, call->args));
	/* An earlier keeper has finished these. */
	if (command->flags & OZC_ITEMS_IN)
		call->progress = min(client->progress, call->args->batch.count);
	return 0;
}

static bool awaits_sweep(const struct connection *client)
{
	return keeper.sweeps_ended < client->sweeps_awaited;
}

static int run_and_copy_out(struct connection *client, struct oz_request *request)
{
	struct ozc_call *call = &client->call;
	const struct ozc_command *command = call->command;
	int ret = run(client, call);
	size_t items = ozc_items_out(command, ret == -EAGAIN ? (int)call->progress : ret);

	client->progress = call->progress;
	if (ret >= 0 && _IOC_DIR(command->number) & _IOC_READ)
		memcpy(&client->mailbox->reply, call->args, _IOC_SIZE(command->number));
	if (items)
		memcpy(oz_items_of(client->mailbox, request, command), call->items, items);
	/* A sweep may yet make room. */
	return ret == -ENOSPC && awaits_sweep(client) ? -EAGAIN : ret;
}

static int start_call(struct connection *client, struct oz_request *request, u32 number)
{
	const struct ozc_command *command = ozc_command_find(number);
	int ret;

	if (!command)
		return -ENOTTY;
	if (awaits_sweep(client) && !(command->flags & OZC_PROMPT))
		return -EAGAIN;
	ret = copy_in(client, request, command);
	return ret ? ret : run_and_copy_out(client, request);
}

static int leave(struct connection *client)
{
	if (client->state == LIVE)
		client_leave(client);
	return client->state == GONE ? 0 : -EAGAIN;
}

static int add_sleeper(struct connection *client, const struct oz_request *request)
{
	struct oz_sleep sleep;

	copy_from_client(&sleep, &request->sleep, sizeof(sleep));
	sleeper_add(client, &sleep);
	return 0;
}

static int dispatch(struct connection *client, struct oz_request *request, u32 number)
{
	/* A call goes on with its own copy, whatever the mailbox says by now. */
	if (client->state == LIVE && client->call.is_repeated)
		return run_and_copy_out(client, request);
	if (number == OZ_KEEPER_LEAVE)
		return leave(client);
	if (client->state != LIVE)
		return -EBADF;
	if (number == OZ_KEEPER_SLEEP)
		return add_sleeper(client, request);
	return start_call(client, request, number);
}

/* Returns false if the request has to be tried again in a later round. Otherwise it counts as taken. */
bool request_run(struct connection *client, struct oz_request *request, u32 number)
{
	int result;

	if (!client->has_begun)
		client->sweeps_awaited = keeper.sweeps_begun;
	result = dispatch(client, request, number);
	client->has_begun = result == -EAGAIN;
	if (!client->has_begun) {
		if (!oz_has_no_reply(number))
			client->mailbox->result = result;
		client->taken++;
		client->progress = 0;
	}
	client_record(client);
	ledger_commit();
	return !client->has_begun;
}
