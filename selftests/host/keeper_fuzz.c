// SPDX-License-Identifier: GPL-2.0
/*
 * A libFuzzer target that is the keeper and its clients in one process. An input is a script of
 * messages, requests, stray writes, hang-ups and takeovers. Afterwards, every block must be recoverable.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "../../userlib/keeper/keeper.h"

#define SOCKETS 3
#define SIZE	0x40000

/* The first lasts for the whole run, and keeps the zone from ending. */
static int sockets[1 + SOCKETS];
static const uint8_t *input, *input_end;

static void take_bytes(void *to, size_t size)
{
	size_t left = min(size, (size_t)(input_end - input));

	memcpy(to, input, left);
	input += left;
}

static uint8_t take_byte(void)
{
	uint8_t byte = 0;

	take_bytes(&byte, 1);
	return byte;
}

static void greet(int fd, const struct oz_hello *hello, size_t size, int passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)hello, size }, .msg_iovlen = 1,
				  .msg_control = control, .msg_controllen = sizeof(control) };

	*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &passed, sizeof(int));
	if (passed < 0)
		message.msg_controllen = 0;
	sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Returns the keeper's end. */
static int new_socket(int index)
{
	int ends[2];

	close(sockets[index]);
	assert(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	assert(!bind(ends[0], &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)));
	sockets[index] = ends[0];
	return ends[1];
}

/* The keeper's view of the client with the @rank-th lowest id, if there is one. */
static struct connection *client_at(int rank)
{
	struct ozc_client *core;
	unsigned long id = 0;

	while ((core = xa_find_after(&keeper.core.clients, &id, ULONG_MAX, XA_PRESENT)) && rank--)
		;
	return core ? container_of(core, struct connection, core) : NULL;
}

static struct connection *mailbox_owner_at(int rank)
{
	struct connection *client = client_at(rank);

	return client && client->mailbox && !client->has_hung_up ? client : NULL;
}

/* It mostly mints and attaches, so that short inputs get somewhere. */
static void send_hello(int index)
{
	static const uint32_t commands[] = { OBJZONE_IOC_MINT, OZ_KEEPER_ATTACH, OBJZONE_IOC_BIND, OBJZONE_IOC_PUBLISH,
					     OBJZONE_IOC_REMOVE };
	struct oz_hello hello = { .version = OBJZONE_PROTOCOL, .command = commands[take_byte() % 5] };
	int passed = hello.command == OBJZONE_IOC_MINT ? new_socket(index) : -1;
	size_t size = sizeof(hello);

	hello.bind.flags = take_byte();
	if (hello.bind.flags == 0xff) {
		take_bytes(&hello, size);
		size -= take_byte();
	}
	greet(sockets[passed < 0 ? index : 0], &hello, size, passed);
	close(passed);
}

/* With some small numbers, a few bytes of input make a request that is nearly right. */
static void post(struct connection *client)
{
	static const uint32_t commands[] = {
		OBJZONE_IOC_INFO, OBJZONE_IOC_STAT, OBJZONE_IOC_NEXT_CLIENT, OBJZONE_IOC_LOOKUP, OBJZONE_IOC_WALK,
		OBJZONE_IOC_NAME_FIND, OBJZONE_IOC_NAME_NEXT, OBJZONE_IOC_RING, OBJZONE_IOC_ACKNOWLEDGE,
		OBJZONE_IOC_ALLOC, OBJZONE_IOC_FREE, OBJZONE_IOC_REFILL, OBJZONE_IOC_FLUSH, OBJZONE_IOC_LEASE,
		OBJZONE_IOC_SET_OWNER, OBJZONE_IOC_REPAIR, OBJZONE_IOC_TRIM, OBJZONE_IOC_NAME_ADD,
		OBJZONE_IOC_NAME_REMOVE, OBJZONE_IOC_RESTORE, OBJZONE_IOC_KEEP, OBJZONE_IOC_WAKE, OBJZONE_IOC_MARK,
		OBJZONE_IOC_RESIZE, OBJZONE_IOC_ALLOC_APART, OBJZONE_IOC_PROTOCOL,
		OBJZONE_IOC_ALLOC_BATCH, OBJZONE_IOC_FREE_BATCH, OBJZONE_IOC_ARENA_CREATE,
		OBJZONE_IOC_ARENA_FREE, OBJZONE_IOC_ALLOC_GUARDED, OBJZONE_IOC_NAME_MOVE, OZ_KEEPER_SLEEP, OZ_KEEPER_LEAVE,
		OBJZONE_IOC_CHANGES, OBJZONE_IOC_CHECK_OWNER, OBJZONE_IOC_NAMES_GET,
	};
	struct oz_mailbox *mailbox = client->mailbox;
	struct oz_request *request = &mailbox->requests[mailbox->posted % OZ_REQUESTS];
	uint32_t *words = &request->args.number;
	uint8_t choice = take_byte(), is_set = take_byte();

	*request = (struct oz_request){ .command = commands[choice % (sizeof(commands) / sizeof(*commands))] };
	for (int i = 0; i < 8; i++)
		words[i] = is_set >> i & 1 ? (uint32_t)take_byte() << (choice / 32 == i ? 8 : 0) : 0;
	if (choice == 0xff)
		take_bytes(request, take_byte() * 2);
	memcpy(&mailbox->items, &request->args, sizeof(request->handles));
	mailbox->posted++;
	mailbox_watch(client);
}

/* Some of a restore's requests, in their order. Few inputs would find that by themselves. */
static void restore(int rank)
{
	struct oz_request steps[] = {
		{ OBJZONE_IOC_FREEZE, .args.freeze.high_water = SIZE / OBJZONE_GRANULE / 16 },
		{ OBJZONE_IOC_MAP_PUT, .args.piece.count = 2 },
		{ OBJZONE_IOC_ARENAS_PUT, .args.piece.count = 2 },
		{ OBJZONE_IOC_NAMES_PUT, .args.names = { .count = 2, .is_last = 1 } },
		{ OBJZONE_IOC_SETTLE, .args.placing.high_water = 0 },
		{ OBJZONE_IOC_THAW, .args.thaw.sweeps_begun = keeper.core.sweeps_begun },
	};
	uint8_t left_out = take_byte(), changed = take_byte();
	struct connection *client;

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps) && (client = mailbox_owner_at(rank)); i++) {
		if (left_out >> i & 1)
			continue;
		if (changed >> i & 1)
			take_bytes(&steps[i].args.number + take_byte() % 6, sizeof(uint32_t));
		if (ozc_command_find(steps[i].command)->item_size)
			take_bytes(&client->mailbox->items, take_byte() % (2 * sizeof(struct objzone_cell)));
		client->mailbox->requests[client->mailbox->posted++ % OZ_REQUESTS] = steps[i];
		mailbox_watch(client);
		loop_run_once(0);
	}
}

/* A standby would have no mailbox mapped. */
static void replace_keeper(void)
{
	for (u32 slot = 1; slot <= books()->tables[CLIENTS].count; slot++) {
		if (client_in(slot))
			mailbox_destroy(client_in(slot));
	}
	keeper.is_standby = true;
	zone_forget();
	keeper.is_standby = false;
	assert(!take_over());
}

static void act(void)
{
	uint8_t action = take_byte();
	int index = 1 + action / 8 % SOCKETS;
	struct connection *client = mailbox_owner_at(index);
	uint16_t offset = 0;

	if (action == 0xbf) {
		replace_keeper();
	} else if (action % 8 < 2) {
		send_hello(index);
	} else if (action % 8 == 2) {
		shutdown(sockets[index], SHUT_RDWR);
	} else if (action % 8 == 3) {
		take_bytes(&offset, sizeof(offset));
		take_bytes(keeper.base + offset, 16);
	} else if (action % 8 == 4 && client) {
		take_bytes(&offset, sizeof(offset));
		take_bytes((char *)client->mailbox + offset % (sizeof(*client->mailbox) - 4), 4);
	} else if (action % 16 == 5) {
		restore(index);
	} else if (client) {
		post(client);
	}
	if (action < 0xc0)
		loop_run_once(0);
}

static int run(unsigned int number, void *args, void *items)
{
	int ret = ozc_call_step(&(struct ozc_call){ ozc_command_find(number), &client_at(0)->core, args, items,
						    .progress = 0 });

	ledger_commit();
	return ret;
}

/* It keeps whatever blocks the map has by now. */
static void finish_restore(void)
{
	assert(!run(OBJZONE_IOC_FREEZE, &(struct objzone_freeze){ 0, 0 }, NULL));
	assert(!run(OBJZONE_IOC_SETTLE, &(struct objzone_placing){ .high_water = 0 }, NULL));
	assert(!run(OBJZONE_IOC_THAW, &(struct objzone_thaw){ .sweeps_begun = keeper.core.sweeps_begun }, NULL));
}

static void clear_zone(void)
{
	struct objzone_entry entry = { .space = 0 };
	struct objzone_block block;

	for (int index = 1; index <= SOCKETS; index++) {
		close(sockets[index]);
		sockets[index] = -1;
	}
	do
		loop_run_once(0);
	while (keeper.holders > 1 || client_at(1));
	if (ozc_zone_is_frozen(&keeper.core))
		finish_restore();

	memset(keeper.base, 0, SIZE);
	for (struct objzone_walk walk = { .count = 1 }; run(OBJZONE_IOC_WALK, &walk, &block) == 1;)
		assert(!run(OBJZONE_IOC_REPAIR, &block.handle, NULL));
	while (keeper.core.names.count) {
		if (!run(OBJZONE_IOC_NAME_NEXT, &entry, NULL))
			assert(!run(OBJZONE_IOC_NAME_REMOVE, &entry, NULL));
	}
	assert(!keeper.core.fit.used && keeper.about.clients == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (!keeper.base) {
		struct oz_hello create = { OBJZONE_PROTOCOL, OBJZONE_IOC_BIND, 64, 0, { .size = SIZE, .flags = OBJZONE_PRIVATE }, 0 };
		struct connection *creator;

		memset(sockets, -1, sizeof(sockets));
		assert(!events_init());
		creator = connection_add(new_socket(0));
		greet(sockets[0], &create, sizeof(create), -1);
		assert(hello_receive_first(creator));
		hello_receive(creator);
	}
	/* Every script starts with one client that is ready for requests. */
	input = (const uint8_t[]){ 0, 0, 0, 0, 1, 0 };
	for (input_end = input + 6; input < input_end;)
		act();
	for (input = bytes, input_end = bytes + size; input < input_end;)
		act();
	clear_zone();
	return 0;
}
