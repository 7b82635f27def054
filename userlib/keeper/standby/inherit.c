// SPDX-License-Identifier: MIT
/* Making the connections of a dead keeper's clients again, from their records and their descriptors. */
#include "../keeper.h"

/* How far its sweep had come is not recorded, and that takes regions out as it goes. So it starts again, everywhere. */
static void restart_sweep(struct ozc_owner *owner)
{
	struct ozc_access access;

	ozc_access_begin_uninterruptible(&access, &keeper.core);
	ozc_owner_end(&keeper.core, owner);
	if (owner->marked.bits && keeper.core.fit.high_water)
		ozc_regions_add(&owner->marked, 0, keeper.core.fit.high_water - 1);
	owner->had_roots = true;
	ozc_access_end(&access);
}

static void resume_arena_free(struct connection *client, u32 arena)
{
	client->call = (struct ozc_call){
		.command = ozc_command_find(OBJZONE_IOC_ARENA_FREE),
		.client = &client->core,
		.args = &client->args,
		.is_repeated = true,
		.ending = xa_load(&keeper.core.arenas, arena),
	};
	restart_sweep(client->call.ending);
}

/* Whatever the last keeper was about to tell this client, it is told now. Too many wake-ups do no harm. */
static int inherit_mailbox(struct connection *client)
{
	int ret = mailbox_map(client);

	if (ret)
		return ret;
	client->noted = client->taken;
	client->mailbox->taken = client->taken;
	futex_wake(&client->mailbox->taken);
	mailbox_watch(client);
	sleepers_inherit(client);
	notify(client);
	return 0;
}

/* The arenas are there already. A hang-up is not recorded, and shows again in the first round. */
int client_inherit(u32 slot)
{
	const struct client_record record = *(struct client_record *)record_at(CLIENTS, slot);
	struct connection *client = calloc(1, sizeof(*client));
	int ret = 0;

	if (!client)
		return -ENOMEM;
	client->core = (struct ozc_client){ &keeper.core, { .id = (u32)record.head.key }, (u8)record.width, record.readonly,
					    .has_protocol = true };
	if (record.owner)
		client->core.owner.marked = regions_in(record.owner);
	client->state = record.head.detail == GONE ? GONE : LIVE;
	client->slot = slot;
	client->fd = held_fd(slot, CLIENT_SOCKET);
	client->socket_id = oz_os_file_id(client->fd);
	client->is_inherited = true;
	client->pid = record.pid;
	client->may_publish = record.may_publish;
	client->by_name = record.by_name;
	client->has_lifeline = record.has_lifeline;
	client->taken = record.taken;
	client->progress = record.progress;
	client_enlist(client);

	if (record.arena)
		resume_arena_free(client, record.arena);
	if (record.has_mailbox)
		ret = inherit_mailbox(client);
	if (!ret && client->state == LIVE)
		ret = xa_insert(&keeper.core.clients, client->core.owner.id, &client->core, 0);
	if (!ret && record.head.detail == LEAVING) {
		restart_sweep(&client->core.owner);
		client_leave(client);
	}
	return ret ?: events_watch(client->fd, client);
}

/* The client that an earlier keeper has made of this @socket, or NULL. */
struct connection *client_inherited_with(int socket)
{
	u64 id = oz_os_file_id(socket);

	for (u32 slot = 1; id && slot <= books()->tables[CLIENTS].count; slot++) {
		if (client_in(slot) && client_in(slot)->socket_id == id)
			return client_in(slot);
	}
	return NULL;
}
