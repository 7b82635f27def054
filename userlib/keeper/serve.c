// SPDX-License-Identifier: MIT
/* Taking requests from the mailboxes that are watched. */
#include <sched.h>

#include "keeper.h"

/* After so many rounds with no request, a mailbox has cost as much as a doorbell would. */
#define MAX_IDLE_ROUNDS 256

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

	LIST_FOREACH(client, &keeper.watched, watched) {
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

	LIST_FOREACH(client, &keeper.watched, watched) {
		set_attention(client, OZ_ASLEEP);
		if (posted_by(client) != client->taken)
			return false;
	}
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

		if ((!takes_calls && !oz_has_no_reply(command)) ||
		    !request_run(client, request, command))
			break;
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

	LIST_FOREACH(client, &keeper.watched, watched) {
		if (client->mailbox->has_missed)
			client_catch_up(client);
		take(client, posted_by(client), false);
	}
	for (client = LIST_FIRST(&keeper.watched); client; client = next) {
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
