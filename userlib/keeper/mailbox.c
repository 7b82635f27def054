// SPDX-License-Identifier: MIT
/* Taking requests from mailboxes. Only those that have been in use lately are watched. */
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "keeper.h"

/* After so many rounds with no request, a mailbox has cost as much as a doorbell would. */
#define MAX_IDLE_ROUNDS 256

static LIST_HEAD(, connection) watched;

/* Returns the locked descriptor, for the caller to pass on and close. */
int mailbox_create(struct connection *client)
{
	void *mailbox;
	int locked, fd = shared_file_create("objzone-mailbox", sizeof(*client->mailbox), &mailbox);

	if (fd < 0)
		return fd == -E2BIG ? -ENOMEM : fd;
	client->mailbox = mailbox;
	client->mailbox_fd = fd;
	locked = reopen(fd, O_RDWR);
	if (locked >= 0 && flock(locked, LOCK_EX | LOCK_NB)) {
		close(locked);
		return -ENOLCK;
	}
	return locked;
}

void mailbox_destroy(struct connection *client)
{
	if (!client->mailbox)
		return;
	munmap(client->mailbox, sizeof(*client->mailbox));
	if (client->mailbox_fd >= 0)
		close(client->mailbox_fd);
}

static void set_attention(struct connection *client, enum oz_attention attention)
{
	if (client->attention != attention)
		client->mailbox->attention = attention;
	client->attention = attention;
}

void mailbox_watch(struct connection *client)
{
	if (!client->mailbox)
		return;
	if (client->attention == OZ_UNWATCHED)
		LIST_INSERT_HEAD(&watched, client, watched);
	set_attention(client, OZ_AWAKE);
	client->idle_rounds = 0;
}

void mailbox_unwatch(struct connection *client)
{
	if (client->attention != OZ_UNWATCHED)
		LIST_REMOVE(client, watched);
	set_attention(client, OZ_UNWATCHED);
}

/* How many requests the client has posted. A count that it cannot have reached stands for none new. */
static u32 posted_by(const struct connection *client)
{
	u32 posted = client->mailbox->posted;

	return posted - client->taken <= OZ_REQUESTS ? posted : client->taken;
}

/* Returns whether any request is waiting. */
bool mailboxes_note(void)
{
	struct connection *client;
	bool has_requests = false;

	LIST_FOREACH(client, &watched, watched) {
		set_attention(client, OZ_AWAKE);
		client->noted = posted_by(client);
		has_requests |= client->noted != client->taken;
	}
	return has_requests;
}

/* Returns false if a request has come that will ring no doorbell. */
bool mailboxes_prepare_to_sleep(void)
{
	struct connection *client;

	LIST_FOREACH(client, &watched, watched) {
		set_attention(client, OZ_ASLEEP);
		if (posted_by(client) != client->taken)
			return false;
	}
	return true;
}

/* Returns false if the request has to be tried again. */
static bool run(struct connection *client, struct oz_request *request, u32 command)
{
	size_t size = command == OBJZONE_IOC_FLUSH ? sizeof(union oz_arguments) :
						     min_t(size_t, _IOC_SIZE(command), sizeof(union oz_arguments));
	union oz_arguments args;
	int result;

	if (!client->has_begun) {
		client->sweeps_awaited = keeper.sweeps_begun;
		client->trim_from = 0;
	}
	memcpy(&args, &request->args, size);
	/* The compiler must not take the copy for the original, and read that again. */
	atomic_signal_fence(memory_order_seq_cst);
	result = command_run(client, command, &args);
	ledger_settle();
	client->has_begun = result == -EAGAIN;
	if (client->has_begun)
		return false;

	if (result >= 0 && _IOC_DIR(command) & _IOC_READ)
		memcpy(&request->args, &args, size);
	if (result > 0 && command == OBJZONE_IOC_REFILL)
		memcpy(request->args.handles, args.handles, (size_t)result * sizeof(*args.handles));
	if (!oz_has_no_reply(command))
		request->result = result;
	return true;
}

/* Run the requests before the count @end, but stop at a call unless @takes_calls. */
static void take(struct connection *client, u32 end, bool takes_calls)
{
	struct oz_mailbox *mailbox = client->mailbox;
	u32 before = client->taken;

	while (end - client->taken - 1 < OZ_REQUESTS) {
		struct oz_request *request = &mailbox->requests[client->taken % OZ_REQUESTS];
		u32 command = READ_ONCE(request->command);

		if ((!takes_calls && !oz_has_no_reply(command)) || !run(client, request, command))
			break;
		client->taken++;
		/* An honest client has one call at a time, and no other gets more of a round. */
		if (!oz_has_no_reply(command))
			break;
	}
	if (client->taken == before)
		return;
	client->idle_rounds = 0;
	mailbox->taken = client->taken;
	if (mailbox->is_waiting && mailbox->posted == client->taken)
		futex_wake(&mailbox->taken);
}

static void unwatch_if_idle(struct connection *client)
{
	if (++client->idle_rounds <= MAX_IDLE_ROUNDS)
		return;
	mailbox_unwatch(client);
	if (posted_by(client) != client->taken)
		mailbox_watch(client);
}

/* Returns whether it has answered a client that runs on another CPU. */
bool mailboxes_serve(void)
{
	struct connection *client, *next;
	bool is_worth_spinning = false;
	int cpu = sched_getcpu();

	LIST_FOREACH(client, &watched, watched)
		take(client, posted_by(client), false);
	for (client = LIST_FIRST(&watched); client; client = next) {
		struct oz_mailbox *mailbox = client->mailbox;
		u32 before = client->taken;

		next = LIST_NEXT(client, watched);
		/* The CPUs are only hints, and pair with nothing. */
		if (atomic_load_explicit(&mailbox->keeper_cpu, memory_order_relaxed) != cpu)
			atomic_store_explicit(&mailbox->keeper_cpu, cpu, memory_order_relaxed);
		take(client, client->noted, true);
		if (!client->idle_rounds || client->taken != before)
			is_worth_spinning |= atomic_load_explicit(&mailbox->client_cpu, memory_order_relaxed) != cpu;
		unwatch_if_idle(client);
	}
	return is_worth_spinning;
}
