// SPDX-License-Identifier: MIT
/* The caller's side of a port. */
#include "rpc/private.h"

/* Returns 0 if the queue is full. */
static uint32_t hold_free_slot(struct oz_port *port)
{
	for (uint32_t i = 0; i < OZ_PORT_DEPTH; i++) {
		struct oz_slot *slot = &port->queue->slots[i];
		uint64_t seen = slot->claim.whole;
		uint32_t call;
		uint32_t use;

		if (oz_claim_state(seen) != OZ_FREE)
			continue;
		use = ((uint32_t)seen / OZ_ID_USE + 1) * OZ_ID_USE;
		call = (use ?: OZ_ID_USE) + i * OZ_ID_SLOT;
		if (atomic_compare_exchange_strong(&slot->claim.whole, &seen,
						   oz_claim(port->zone->client, call, OZ_HELD)))
			return call;
	}
	return 0;
}

/* Returns false if the queue is full. @call stays 0 if the port has no server. */
static bool find_room(struct oz_port *port, uint64_t *generation, uint32_t *call)
{
	oz_port_reap(port);
	*generation = port->queue->generation;
	if (!oz_client_is_alive(port->zone, (uint32_t)*generation))
		return true;
	*call = hold_free_slot(port);
	return likely(*call);
}

static int post(struct oz_port *port, const struct oz_message *request, const struct oz_cargo *cargo, bool rings,
		struct oz_waiter *waiter, uint32_t *call)
{
	struct oz_queue *queue = port->queue;
	struct oz_awaited awaited = { &queue->room, .is_eventcount = true, .wakes_one = true };
	struct oz_slot *slot;
	uint32_t server, index;
	uint64_t generation;
	int ret;

	*call = 0;
	ret = oz_cmd_wait_until(waiter, &awaited, find_room(port, &generation, call));
	if (ret)
		return oz_port_fail(port, ret == -ETIMEDOUT ? -EAGAIN : ret, "call");
	if (!*call)
		return oz_port_fail(port, -ECONNREFUSED, "call");

	server = (uint32_t)generation;
	slot = oz_slot_of(port, *call);
	ret = oz_message_put(port, slot, request, cargo, server, "call");
	if (ret) {
		oz_slot_release(port, slot);
		if (ret < 0)
			return ret;
		/* The server is being swept. Wait for that, since no other can serve until then. */
		oz_cmd_await_departure(waiter, server);
		return oz_port_fail(port, -ECONNREFUSED, "call");
	}

	/*
	 * The release publishes these and the message, and pairs with the load in take_oldest().
	 * The update of the bit then orders it before the loads of the spinner and the eventcount.
	 */
	atomic_store_explicit(&slot->generation, generation, memory_order_relaxed);
	atomic_store_explicit(&slot->rings, rings, memory_order_relaxed);
	atomic_store_explicit(&slot->cpu, oz_os_cpu(), memory_order_relaxed);
	atomic_store_explicit(&slot->ticket, queue->tickets++, memory_order_relaxed);
	atomic_store_explicit(&slot->claim.whole, oz_claim(port->zone->client, *call, OZ_POSTED),
			      memory_order_release);

	index = (uint32_t)(slot - queue->slots);
	queue->posted[index / 32] |= 1U << index % 32;
	oz_port_announce(port, server);
	/* If the server stopped or died while this was posted, nobody else will ring for it. */
	if (rings && (queue->generation != generation || !oz_client_is_alive(port->zone, server)))
		oz_backend_call(port->zone, OBJZONE_IOC_RING, &port->zone->client);
	return 0;
}

static bool is_our_call(const struct oz_port *port, uint64_t claim, uint32_t call)
{
	enum oz_slot_state state = oz_claim_state(claim);

	return oz_claim_client(claim) == port->zone->client && oz_claim_call(claim) == call &&
	       (state == OZ_POSTED || state == OZ_RUNNING || state == OZ_ANSWERED);
}

/* Whether a call has its reply, or never will have. */
bool oz_call_is_over(struct oz_port *port, struct oz_slot *slot, uint64_t claim)
{
	enum oz_slot_state state = oz_claim_state(claim);

	if (state == OZ_POSTED && (port->queue->generation != slot->generation || oz_stamp_is_old(port->zone, slot->stamp)))
		return true;
	return state == OZ_ANSWERED || !oz_client_is_alive(port->zone, slot->server);
}

static void spin_for_reply(struct oz_port *port, struct oz_slot *slot)
{
	int spins = OZ_CALL_SPINS;

	/* The server cannot run while this thread has its CPU. A hint pairs with nothing. */
	if (atomic_load_explicit(&port->queue->cpu, memory_order_relaxed) == oz_os_cpu())
		return;
	/* Pairs with the swap in oz_do_call_reply(). */
	oz_spin_until(oz_claim_state(oz_pair_peek(&slot->claim)) == OZ_ANSWERED, spins-- > 0);
}

/* Returns false while the call goes on. If it exists, sets @state to its last one. */
static bool seize_if_over(struct oz_port *port, struct oz_slot *slot, uint32_t call,
			  enum oz_slot_state *state)
{
	uint64_t claim;

	do {
		claim = slot->claim.whole;
		if (!is_our_call(port, claim, call))
			return true;
		if (!oz_call_is_over(port, slot, claim))
			return false;
	} while (!oz_slot_seize(port, slot, claim));
	*state = oz_claim_state(claim);
	return true;
}

static int collect(struct oz_port *port, uint32_t call, struct oz_message *reply,
		   struct oz_call_wait *wait, const char *action)
{
	struct oz_slot *slot = oz_slot_of(port, call);
	struct oz_waiter *waiter = &wait->waiter;
	struct oz_awaited awaited = { &slot->answered, .is_eventcount = true };
	enum oz_slot_state state = OZ_FREE;
	int ret;

	if (waiter->timeout_ms)
		spin_for_reply(port, slot);
	ret = oz_cmd_wait_until(waiter, &awaited, seize_if_over(port, slot, call, &state));
	if (state == OZ_FREE)
		return oz_port_fail(port, ret ?: -ENOENT, action);

	oz_checker_order(port->zone);
	wait->stamp = slot->stamp;
	if (state != OZ_RUNNING && oz_stamp_is_old(port->zone, wait->stamp))
		ret = -ESTALE;
	else if (state != OZ_ANSWERED)
		ret = state == OZ_POSTED ? -ECONNREFUSED : -ECONNRESET;
	else if (reply)
		oz_message_take(port, slot, reply, slot->server);
	oz_slot_release(port, slot);
	return ret ? oz_port_fail(port, ret, action) : 0;
}

/* Returns the state in which it found the call, or OZ_FREE if there is none. */
static enum oz_slot_state cancel(struct oz_port *port, uint32_t call)
{
	struct oz_slot *slot = oz_slot_of(port, call);
	enum oz_slot_state found;

	for (;;) {
		uint64_t claim = slot->claim.whole;
		uint32_t server = slot->server;

		if (!is_our_call(port, claim, call))
			return OZ_FREE;
		found = oz_claim_state(claim);
		if (found == OZ_RUNNING) {
			if (!oz_slot_move(slot, claim, OZ_ABANDONED))
				continue;
			/* This test comes after the move, so that a later death leaves the slot to a reaping. */
			if (oz_client_is_alive(port->zone, server))
				break;
			claim = oz_claim(port->zone->client, call, OZ_ABANDONED);
		}
		if (oz_slot_seize(port, slot, claim)) {
			oz_slot_release(port, slot);
			break;
		}
		if (oz_claim_state(claim) == OZ_ABANDONED)
			break;
	}
	/* Another thread may be collecting it. */
	oz_cmd_notify(port->zone, &slot->answered, OZ_WAKE_ALL);
	return found;
}

/* @call is 0 unless it has been posted and has not ended. */
struct pending {
	struct oz_port *port;
	uint32_t call;
};

static void cancel_pending(const struct pending *pending)
{
	if (unlikely(pending->call))
		cancel(pending->port, pending->call);
}

/* oz_call() as part of a longer wait. An owned object in @request is gone after any failure. */
int oz_call_until(struct oz_port *port, const struct oz_message *request, struct oz_message *reply,
		  struct oz_call_wait *wait, uint32_t highest_op)
{
	struct pending pending OZ_CLEANUP(cancel_pending) = { port, 0 };
	struct oz_cargo cargo = { .stamp = wait->stamp };
	OZ_UNDO_ALLOC(gift, port->zone);
	uint32_t call;
	int ret;

	ret = oz_client_register(port->zone, "call a port") ?:
	      oz_message_check(port, request, highest_op, &cargo);
	gift.ref = cargo.gift;
	if (ret)
		return ret;
	oz_cancellation_point(wait->waiter.timeout_ms);
	ret = post(port, request, &cargo, false, &wait->waiter, &call);
	if (ret)
		return ret;

	gift.ref = 0;
	pending.call = call;
	if (wait->wait_for_reply)
		ret = wait->wait_for_reply(wait, port, oz_slot_of(port, call));
	if (!ret)
		ret = collect(port, call, reply, wait, "call");
	if (likely(!ret))
		pending.call = 0;
	return ret;
}

int oz_call(struct oz_port *port, const struct oz_message *request, struct oz_message *reply,
	    int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };

	return oz_result(oz_call_until(port, request, reply, &wait, OZ_OP_LIBRARY - 1));
}

/* oz_call_post() with the library's own ops allowed. */
int oz_call_start(struct oz_port *port, const struct oz_message *request, struct oz_call_wait *wait,
		  uint32_t highest_op, oz_call_id *id)
{
	struct oz_cargo cargo = { .stamp = wait->stamp };
	uint32_t call = 0;
	int ret;

	ret = oz_client_register(port->zone, "call a port") ?: oz_message_check(port, request, highest_op, &cargo);
	if (ret)
		return ret;
	oz_cancellation_point(wait->waiter.timeout_ms);
	ret = post(port, request, &cargo, oz_rpc_of(port->zone)->peers.is_polled, &wait->waiter, &call);
	*id = oz_call_id_of(port, call);
	return ret;
}

oz_call_id oz_call_post(struct oz_port *port, const struct oz_message *request, int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };
	oz_call_id id = 0;

	return oz_result(oz_call_start(port, request, &wait, OZ_OP_LIBRARY - 1, &id)) ? 0 : id;
}

int oz_call_collect(struct oz_port *port, oz_call_id call, struct oz_message *reply, int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };
	int ret;

	oz_cancellation_point(timeout_ms);
	if (oz_result(oz_client_register(port->zone, "collect a reply")))
		return -1;
	ret = collect(port, oz_call_number(port, call), reply, &wait, "collect a reply from");
	return oz_result(ret);
}

int oz_call_cancel(struct oz_port *port, oz_call_id call)
{
	enum oz_slot_state found;

	if (oz_result(oz_client_register(port->zone, "cancel a call")))
		return -1;
	found = cancel(port, oz_call_number(port, call));
	if (found == OZ_FREE)
		return oz_result(oz_port_fail(port, -ENOENT, "cancel a call to"));
	return found != OZ_POSTED;
}
