// SPDX-License-Identifier: MIT
/* The server's side of a port. At most one of its threads spins, and the others sleep. */
#include "object/private.h"
#include "rpc/private.h"

/*
 * Ask for a peer event at the next call. The value changes even if the bell was
 * armed, so that a caller who has just rung it does not disarm it again.
 */
void oz_port_arm_bell(struct oz_port *port)
{
	port->queue->bell = (port->queue->bell | 1) + 2;
}

static void wake_a_thread(struct oz_port *port, uint32_t server)
{
	/* A spinning thread sees the call by itself, and then wakes another for any that remain. */
	if (port->queue->spinner != server)
		oz_cmd_notify(port->zone, &port->queue->work, 1);
}

/* Tell @server that a call has been posted. */
void oz_port_announce(struct oz_port *port, uint32_t server)
{
	uint32_t bell = port->queue->bell;

	wake_a_thread(port, server);
	/* The ring comes first. If it came second, a caller stopped in between would mute all others. */
	if (unlikely(bell & 1) && port->queue->server == server &&
	    !oz_backend_call(port->zone, OBJZONE_IOC_RING, &server))
		atomic_compare_exchange_strong(&port->queue->bell, &bell, bell + 1);
}

/* For a registered client. Returns false if another serves the port. */
bool oz_port_try_to_serve(struct oz_port *port)
{
	struct oz_zone *zone = port->zone;
	uint64_t generation = port->queue->generation;

	oz_clients_recheck(zone);
	while ((uint32_t)generation != zone->client) {
		if (oz_client_is_alive(zone, (uint32_t)generation))
			return false;
		if (atomic_compare_exchange_strong(&port->queue->generation, &generation,
						   (generation | UINT32_MAX) + 1 + zone->client))
			break;
	}
	/* The dispatch that follows arms the bell. */
	if (oz_rpc_of(zone)->peers.is_polled)
		oz_backend_call(zone, OBJZONE_IOC_RING, &zone->client);
	return true;
}

int oz_port_serve(struct oz_port *port)
{
	int ret = oz_client_register(port->zone, "serve a port");

	if (!ret && !oz_port_try_to_serve(port))
		ret = oz_port_fail(port, -EADDRINUSE, "serve");
	return oz_result(ret);
}

/* For a registered client. Returns false unless that served the port. */
bool oz_port_try_to_stop(struct oz_port *port)
{
	struct oz_queue *queue = port->queue;
	struct oz_zone *zone = port->zone;
	uint64_t generation = queue->generation;

	if ((uint32_t)generation != zone->client ||
	    !atomic_compare_exchange_strong(&queue->generation, &generation, generation - zone->client))
		return false;

	oz_cmd_notify(zone, &queue->work, OZ_WAKE_ALL);
	oz_cmd_notify(zone, &queue->room, OZ_WAKE_ALL);
	for (struct oz_slot *slot = queue->slots; slot < queue->slots + OZ_PORT_DEPTH; slot++) {
		uint64_t claim = slot->claim.whole;
		uint32_t caller = oz_claim_client(claim);

		oz_cmd_notify(zone, &slot->answered, OZ_WAKE_ALL);
		if (oz_claim_state(claim) == OZ_POSTED && slot->rings)
			oz_backend_call(zone, OBJZONE_IOC_RING, &caller);
	}
	return true;
}

int oz_port_stop(struct oz_port *port)
{
	int ret = oz_client_register(port->zone, "stop a port");

	if (!ret && !oz_port_try_to_stop(port))
		ret = oz_port_fail(port, -ESHUTDOWN, "stop");
	return oz_result(ret);
}

/* The slot that was posted first, or -1 if there is none. */
static int find_oldest(struct oz_queue *queue, uint32_t *ticket)
{
	for (;;) {
		uint32_t now = queue->tickets, greatest_age = 0;
		bool any_newer = false;
		int oldest = -1;

		for (int word = 0; word < OZ_POSTED_WORDS; word++) {
			for (uint32_t bits = queue->posted[word]; bits; bits &= bits - 1) {
				int index = 32 * word + __builtin_ctz(bits);
				uint32_t age = now - queue->slots[index].ticket;

				/* This one came during the search, which may have missed an older one. */
				if (-age < queue->tickets - now) {
					any_newer = true;
				} else if (age >= greatest_age) {
					greatest_age = age;
					oldest = index;
				}
			}
		}
		*ticket = now - greatest_age;
		if (oldest >= 0 || !any_newer)
			return oldest;
	}
}

static uint32_t take_oldest(struct oz_port *port, struct oz_message *request, int32_t *caller_cpu)
{
	struct oz_queue *queue = port->queue;
	uint64_t generation;
	uint32_t ticket;
	int index;

	oz_port_reap(port);
	while ((uint32_t)(generation = queue->generation) == port->zone->client &&
	       (index = find_oldest(queue, &ticket)) >= 0) {
		struct oz_slot *slot = &queue->slots[index];
		uint32_t bit = 1U << index % 32;
		uint64_t claim;

		/* Clear the bit before reading the slot, or a call posted in between would lose its bit. */
		queue->posted[index / 32] &= ~bit;
		claim = slot->claim.whole;
		if (oz_claim_state(claim) != OZ_POSTED)
			continue;
		if (slot->generation != generation) {
			uint64_t successor = queue->generation;

			/* Another server has taken over since this thread last looked. */
			if (slot->generation == successor) {
				queue->posted[index / 32] |= bit;
				oz_port_announce(port, (uint32_t)successor);
			}
			continue;
		}
		/* It holds a later call by now, which must wait its turn. */
		if (slot->ticket != ticket) {
			queue->posted[index / 32] |= bit;
			continue;
		}
		/* Its caller finds that too, and ends it. */
		if (oz_stamp_is_old(port->zone, slot->stamp))
			continue;

		*caller_cpu = slot->cpu;
		if (oz_slot_move(slot, claim, OZ_RUNNING)) {
			oz_message_take(port, slot, request, oz_claim_client(claim));
			return oz_claim_call(claim);
		}
	}
	return 0;
}

/* The next slot @after another, or after NULL, whose call this client may run. Sets its @claim. */
struct oz_slot *oz_call_next_due(struct oz_port *port, const struct oz_slot *after, uint64_t *claim)
{
	struct oz_queue *queue = port->queue;

	for (size_t index = after ? (size_t)(after - queue->slots) + 1 : 0; index < OZ_PORT_DEPTH; index++) {
		struct oz_slot *slot = &queue->slots[index];
		uint64_t generation;

		/* Until a call has its bit, the other serving threads would not find it. */
		if (!(queue->posted[index / 32] & 1U << index % 32))
			continue;
		*claim = slot->claim.whole;
		generation = queue->generation;
		if (oz_claim_state(*claim) == OZ_POSTED && slot->generation == generation &&
		    (uint32_t)generation == port->zone->client && !oz_stamp_is_old(port->zone, slot->stamp))
			return slot;
	}
	return NULL;
}

/* Receive such a call out of turn, unless its claim has changed. */
oz_call_id oz_call_take(struct oz_port *port, struct oz_slot *slot, uint64_t claim, struct oz_message *request)
{
	size_t index = (size_t)(slot - port->queue->slots);

	if (!oz_slot_move(slot, claim, OZ_RUNNING))
		return 0;
	/* No other call can be posted there before the reply. */
	port->queue->posted[index / 32] &= ~(1U << index % 32);
	oz_message_take(port, slot, request, oz_claim_client(claim));
	return oz_call_id_of(port, oz_claim_call(claim));
}

static void spin_for_call(struct oz_port *port)
{
	struct oz_queue *queue = port->queue;
	uint32_t server = port->zone->client;
	uint32_t spinner = queue->spinner;
	int32_t cpu = oz_os_cpu();
	int spins = OZ_CALL_SPINS;

	/* The numbers of CPUs are only hints, and pair with nothing. */
	atomic_store_explicit(&queue->cpu, cpu, memory_order_relaxed);
	/* The last caller cannot run while this thread has its CPU. */
	if (atomic_load_explicit(&port->caller_cpu, memory_order_relaxed) == cpu ||
	    spinner == server || !atomic_compare_exchange_strong(&queue->spinner, &spinner, server))
		return;
	oz_spin_until(oz_queue_has_calls(queue), spins-- > 0);
	atomic_compare_exchange_strong(&queue->spinner, &server, 0);
}

int oz_do_call_receive(struct oz_port *port, struct oz_message *request, int timeout_ms,
		       oz_call_id *call)
{
	struct oz_waiter waiter = { .zone = port->zone, .timeout_ms = timeout_ms };
	struct oz_queue *queue = port->queue;
	struct oz_awaited awaited = { &queue->work, .is_eventcount = true };
	int32_t caller_cpu;
	uint32_t number;
	int ret;

	oz_cancellation_point(timeout_ms);
	ret = oz_client_register(port->zone, "receive a call");
	if (ret)
		return ret;
	if (timeout_ms && queue->server == port->zone->client)
		spin_for_call(port);
	ret = oz_cmd_wait_until(&waiter, &awaited,
				(number = take_oldest(port, request, &caller_cpu)) ||
				queue->server != port->zone->client);
	if (!number)
		return oz_port_fail(port, ret ?: -ESHUTDOWN, "receive a call from");

	/* A hint for spin_for_call(). */
	atomic_store_explicit(&port->caller_cpu, caller_cpu, memory_order_relaxed);
	if (oz_queue_has_calls(queue))
		wake_a_thread(port, port->zone->client);
	*call = oz_call_id_of(port, number);
	return 0;
}

oz_call_id oz_call_receive(struct oz_port *port, struct oz_message *request, int timeout_ms)
{
	oz_call_id call = 0;

	oz_result(oz_do_call_receive(port, request, timeout_ms, &call));
	return call;
}

/* @stamp is 0, or as in the struct oz_cargo of @reply. */
int oz_do_call_reply(struct oz_port *port, oz_call_id call, const struct oz_message *reply, uint32_t stamp)
{
	static const struct oz_message empty;
	uint32_t number = oz_call_number(port, call);
	struct oz_slot *slot = oz_slot_of(port, number);
	struct oz_zone *zone = port->zone;
	uint64_t claim = slot->claim.whole;
	uint32_t caller = oz_claim_client(claim);
	bool rings = slot->rings;
	struct oz_cargo cargo = { .stamp = stamp };
	int ret;

	ret = oz_client_register(zone, "answer a call") ?:
	      oz_message_check(port, reply ?: &empty, UINT32_MAX, &cargo);
	if (ret)
		return ret;
	if (oz_claim_call(claim) != number || slot->server != zone->client ||
	    (oz_claim_state(claim) != OZ_RUNNING && oz_claim_state(claim) != OZ_ABANDONED))
		return oz_port_fail(port, -ENOENT, "answer a call to");

	ret = oz_message_put(port, slot, reply ?: &empty, &cargo, caller, "answer a call to");
	if (ret < 0)
		return ret;
	if (!ret && oz_client_is_alive(zone, caller) &&
	    oz_slot_move(slot, oz_claim(caller, number, OZ_RUNNING), OZ_ANSWERED)) {
		oz_cmd_notify(zone, &slot->answered, OZ_WAKE_ALL);
		if (rings)
			oz_backend_call(zone, OBJZONE_IOC_RING, &caller);
		return 0;
	}

	slot->gift.whole = cargo.gift;
	slot->claim.whole = oz_claim(zone->client, number, OZ_HELD);
	oz_slot_release(port, slot);
	return oz_port_fail(port, -EPIPE, "answer a call to");
}

int oz_call_reply(struct oz_port *port, oz_call_id call, const struct oz_message *reply)
{
	return oz_result(oz_do_call_reply(port, call, reply, 0));
}
