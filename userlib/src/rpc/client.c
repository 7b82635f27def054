// SPDX-License-Identifier: MIT
/* The caller's side of a port. The static functions are quiet. */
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

static int await_room(struct oz_port *port, struct oz_waiter *waiter, uint64_t *generation,
		      uint32_t *call)
{
	struct oz_queue *queue = port->queue;
	uint32_t armed = 0;

	for (;;) {
		int ret;

		oz_waiter_prepare(waiter);
		oz_port_reap(port);
		*generation = queue->generation;
		if (!oz_client_is_alive(port->zone, (uint32_t)*generation))
			return -ECONNREFUSED;
		*call = hold_free_slot(port);
		if (likely(*call))
			return 0;

		if (!armed && waiter->timeout_ms) {
			armed = oz_eventcount_prepare(&queue->room);
			continue;
		}
		ret = oz_waiter_sleep_briefly(waiter, &queue->room, armed);
		if (ret)
			return ret == -ETIMEDOUT ? -EAGAIN : ret;
		armed = 0;
	}
}

static int post(struct oz_port *port, const struct oz_message *request, oz_ref gift, bool rings,
		struct oz_waiter *waiter, uint32_t *call)
{
	struct oz_queue *queue = port->queue;
	struct oz_slot *slot;
	uint32_t server, index;
	uint64_t generation;
	int ret;

	ret = await_room(port, waiter, &generation, call);
	if (ret)
		return ret;
	server = (uint32_t)generation;
	slot = oz_slot_of(port, *call);
	ret = oz_message_put(port, slot, request, gift, server);
	if (ret) {
		oz_slot_release(port, slot);
		if (ret != -ESRCH)
			return ret;
		/* The server is being swept. Wait for that, since no other can serve until then. */
		oz_waiter_await_departure(waiter, server);
		return -ECONNREFUSED;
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

	return state == OZ_ANSWERED || (state == OZ_POSTED && port->queue->generation != slot->generation) ||
	       !oz_client_is_alive(port->zone, slot->server);
}

static void spin_for_reply(struct oz_port *port, struct oz_slot *slot)
{
	/* The server cannot run while this thread has its CPU. A hint pairs with nothing. */
	if (atomic_load_explicit(&port->queue->cpu, memory_order_relaxed) == oz_os_cpu())
		return;
	for (int spins = OZ_CALL_SPINS; spins; spins--) {
		/* Pairs with the swap in oz_call_reply(). */
		if (oz_claim_state(oz_pair_peek(&slot->claim)) == OZ_ANSWERED)
			return;
		oz_relax();
	}
}

/* End a call that this client has seized in @state. */
static int finish(struct oz_port *port, struct oz_slot *slot, enum oz_slot_state state,
		  struct oz_message *reply)
{
	oz_checker_order(port->zone);
	if (state == OZ_ANSWERED && reply)
		oz_message_take(port, slot, reply, slot->server);
	oz_slot_release(port, slot);
	if (state == OZ_ANSWERED)
		return 0;
	return state == OZ_POSTED ? -ECONNREFUSED : -ECONNRESET;
}

static int collect(struct oz_port *port, uint32_t call, struct oz_message *reply,
		   struct oz_waiter *waiter)
{
	struct oz_slot *slot = oz_slot_of(port, call);
	uint32_t armed = 0;

	if (waiter->timeout_ms)
		spin_for_reply(port, slot);
	for (;;) {
		uint64_t claim;
		int ret;

		oz_waiter_prepare(waiter);
		claim = slot->claim.whole;
		if (!is_our_call(port, claim, call))
			return -ENOENT;
		if (oz_call_is_over(port, slot, claim)) {
			if (oz_slot_seize(port, slot, claim))
				return finish(port, slot, oz_claim_state(claim), reply);
			continue;
		}

		if (!armed && waiter->timeout_ms) {
			armed = oz_eventcount_prepare(&slot->answered);
			continue;
		}
		ret = oz_waiter_sleep(waiter, &slot->answered, armed);
		if (ret)
			return ret;
		armed = 0;
	}
}

/* Returns whether the server had received it. */
static int cancel(struct oz_port *port, uint32_t call)
{
	struct oz_slot *slot = oz_slot_of(port, call);
	bool was_received;

	for (;;) {
		uint64_t claim = slot->claim.whole;
		uint32_t server = slot->server;

		if (!is_our_call(port, claim, call))
			return -ENOENT;
		was_received = oz_claim_state(claim) != OZ_POSTED;
		if (oz_claim_state(claim) == OZ_RUNNING) {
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
	oz_eventcount_notify(port->zone, &slot->answered, OZ_WAKE_ALL);
	return was_received;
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
	OZ_UNDO_ALLOC(gift, port->zone);
	uint32_t call;
	int ret;

	ret = oz_client_register(port->zone, "call a port") ?:
	      oz_message_check(port, request, highest_op, &gift.ref);
	if (ret)
		return ret;
	oz_cancellation_point(wait->waiter.timeout_ms);
	ret = post(port, request, gift.ref, false, &wait->waiter, &call);
	if (ret)
		return oz_port_fail(port, ret, "call");

	gift.ref = 0;
	pending.call = call;
	if (wait->wait_for_reply)
		ret = wait->wait_for_reply(wait, port, oz_slot_of(port, call));
	if (!ret)
		ret = collect(port, call, reply, &wait->waiter);
	if (unlikely(ret))
		return oz_port_fail(port, ret, "call");
	pending.call = 0;
	return 0;
}

int oz_call(struct oz_port *port, const struct oz_message *request, struct oz_message *reply,
	    int timeout_ms)
{
	struct oz_call_wait wait = { .waiter = { .zone = port->zone, .timeout_ms = timeout_ms } };

	return oz_result(oz_call_until(port, request, reply, &wait, OZ_OP_LIBRARY - 1));
}

/* oz_call_post() with the library's own ops allowed. */
int oz_call_start(struct oz_port *port, const struct oz_message *request, int timeout_ms,
		  uint32_t highest_op, oz_call_id *id)
{
	struct oz_waiter waiter = { .zone = port->zone, .timeout_ms = timeout_ms };
	uint32_t call = 0;
	oz_ref gift;
	int ret;

	ret = oz_client_register(port->zone, "call a port") ?: oz_message_check(port, request, highest_op, &gift);
	if (ret)
		return ret;
	oz_cancellation_point(timeout_ms);
	ret = post(port, request, gift, oz_rpc_of(port->zone)->peers.is_polled, &waiter, &call);
	*id = oz_call_id_of(port, call);
	return ret ? oz_port_fail(port, ret, "call") : 0;
}

oz_call_id oz_call_post(struct oz_port *port, const struct oz_message *request, int timeout_ms)
{
	oz_call_id id = 0;

	return oz_result(oz_call_start(port, request, timeout_ms, OZ_OP_LIBRARY - 1, &id)) ? 0 : id;
}

int oz_call_collect(struct oz_port *port, oz_call_id call, struct oz_message *reply, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = port->zone, .timeout_ms = timeout_ms };
	int ret;

	oz_cancellation_point(timeout_ms);
	if (oz_result(oz_client_register(port->zone, "collect a reply")))
		return -1;
	ret = collect(port, oz_call_number(port, call), reply, &waiter);
	return ret ? oz_result(oz_port_fail(port, ret, "collect a reply from")) : 0;
}

int oz_call_cancel(struct oz_port *port, oz_call_id call)
{
	int ret;

	if (oz_result(oz_client_register(port->zone, "cancel a call")))
		return -1;
	ret = cancel(port, oz_call_number(port, call));
	return ret < 0 ? oz_result(oz_port_fail(port, ret, "cancel a call to")) : ret;
}
