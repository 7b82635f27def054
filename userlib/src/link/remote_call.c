// SPDX-License-Identifier: MIT
/*
 * Linked calls between clients. Each exporter serves one of a pool of numbered ports.
 * A request's op is the symbol, and a reply's is 0 or an errno with its message.
 *
 * A caller that also serves has two things to wait for, and can sleep on only one
 * word. So its request begins with the handle of its own port's gate, which the
 * exporter opens after replying.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/private.h"
#include "link/private.h"

static const uint32_t a_string = OZ_STRING;

struct oz_port *oz_link_port(struct oz_zone *zone, uint32_t number)
{
	char name[sizeof("objzone/link/4294967295")];
	struct oz_port *port;

	for (port = zone->ports; port; port = port->next) {
		if (port->link_number == number)
			return port;
	}
	snprintf(name, sizeof(name), "objzone/link/%u", number);
	port = oz_port_open(zone, name);
	if (port)
		port->link_number = number;
	return port;
}

int oz_link_reenter(int allow)
{
	int before = oz_thread.has_chosen ? oz_thread.serves : OZ_REENTER_AUTO;

	oz_thread.has_chosen = allow != OZ_REENTER_AUTO;
	oz_thread.serves = oz_thread.has_chosen ? allow : oz_thread.has_served;
	return before;
}

/* Also makes this thread one that serves, unless it has chosen. */
struct oz_port *oz_link_own_port(struct oz_zone *zone)
{
	oz_thread.has_served = true;
	oz_thread.serves |= !oz_thread.has_chosen;
	for (uint32_t number = 1; !zone->link_port; number++) {
		struct oz_port *own = NULL, *port = oz_link_port(zone, number);

		if (port && !oz_port_serve(port)) {
			if (!atomic_compare_exchange_strong(&zone->link_port, &own, port) && own != port)
				oz_port_stop(port);
		} else if (!port || errno != EADDRINUSE) {
			return NULL;
		}
	}
	return zone->link_port;
}

static int run_request(struct oz_zone *zone, const struct oz_message *request,
		       struct oz_message *reply)
{
	struct oz_link_item *item = oz_symbol_get(zone, request->op);
	union oz_value args[OZ_ARGS_MAX], result = { .u64 = 0 };
	char *copy;
	int ret;

	/* Even without the symbol, so that any object is freed. */
	ret = oz_values_unpack(zone, request, sizeof(oz_handle), item ? item->args : NULL, args,
			       item ? item->info.arg_count : 0, &copy);
	if (!ret && item && oz_thread.serving > OZ_LINK_DEPTH)
		ret = oz_fail(ELOOP, "cannot call '%s': more than %d calls between clients are nested",
			      item->info.name, OZ_LINK_DEPTH);
	if (!ret)
		ret = item ? oz_function_run(item, args, &result) : -1;
	if (!ret) {
		ret = oz_values_pack(zone, reply, &item->info.value.kind, &result, 1);
		if (ret)
			oz_fail(errno, "the result of '%s' is lost: %s", item->info.name, oz_last_error());
		if (item->info.value.kind == OZ_STRING)
			free(result.new_string);
	}
	free(copy);
	return ret;
}

/* @gate may be any number. The module checks it, and needs no room in a view. */
static void open_gate_at(struct oz_zone *zone, oz_handle gate)
{
	struct objzone_wake wake = { gate, OZ_WAKE_ALL, OBJZONE_WAKE_GATE, 0 };
	_Atomic uint32_t *word = zone->view ? NULL : oz_ptr(zone, gate);

	if (oz_maps_words(zone, word, sizeof(*word)))
		oz_gate_open(zone, word, OZ_WAKE_ALL);
	else if (gate)
		oz_device_call(zone, OBJZONE_IOC_WAKE, &wake);
}

/* Have those whose calls to @symbol have not begun look at its binding again. */
void oz_link_rouse_callers(struct oz_zone *zone, oz_symbol symbol)
{
	struct oz_port *own = zone->link_port;

	for (int i = 0; own && i < OZ_PORT_DEPTH; i++) {
		struct oz_slot *slot = &own->queue->slots[i];
		uint64_t claim = slot->claim.whole;
		oz_handle gate;

		if (oz_claim_state(claim) != OZ_POSTED || slot->message.op != symbol)
			continue;
		memcpy(&gate, slot->message.data, sizeof(gate));
		atomic_thread_fence(memory_order_acquire);
		/* Otherwise those bytes may be a reply's. */
		if (slot->claim.whole == claim)
			open_gate_at(zone, gate);
		oz_gate_open(zone, &slot->answered, OZ_WAKE_ALL);
	}
}

int oz_link_serve(struct oz_zone *zone, int timeout_ms)
{
	struct oz_port *port = oz_link_own_port(zone);
	struct oz_message request, reply = { .op = 0 };
	oz_call_id call = port ? oz_call_receive(port, &request, timeout_ms) : 0;
	oz_handle gate = 0;

	if (!call)
		return -1;
	if (request.size >= sizeof(gate))
		memcpy(&gate, request.data, sizeof(gate));

	oz_thread.serving++;
	if (run_request(zone, &request, &reply)) {
		const union oz_value cause = { .string = oz_last_error() };

		reply.op = (uint32_t)errno ?: EIO;
		if (oz_values_pack(zone, &reply, &a_string, &cause, 1))
			oz_values_pack(zone, &reply, &a_string, &(union oz_value){ .string = "" }, 1);
	}
	oz_thread.serving--;

	if (oz_call_reply(port, call, &reply) && errno != EPIPE) {
		reply = (struct oz_message){ .op = (uint32_t)errno, .size = 1 };
		oz_call_reply(port, call, &reply);
	}
	open_gate_at(zone, gate);
	return 0;
}

/**
 * struct remote_wait - a call to another client
 * @waiter: first, so that it leads here
 * @item: what is called
 * @own: the port to serve meanwhile, or NULL
 */
struct remote_wait {
	struct oz_waiter waiter;
	struct oz_link_item *item;
	struct oz_port *own;
};

/* An exporter that has withdrawn may never serve again, so take back a call that has not begun. */
static bool retract_if_unbound(const struct remote_wait *wait, struct oz_port *port, struct oz_slot *slot)
{
	uint64_t claim = slot->claim.whole;

	if (oz_claim_state(claim) != OZ_POSTED ||
	    oz_symbol_place(port->zone, wait->item, NULL) == port->link_number ||
	    !oz_slot_seize(port, slot, claim))
		return false;
	oz_slot_release(port, slot);
	return true;
}

/* Wait until the call in @slot is over. Returns 0 or a negative errno. */
static int await_reply(struct oz_waiter *waiter, struct oz_port *port, struct oz_slot *slot)
{
	const struct remote_wait *wait = (struct remote_wait *)waiter;
	int ret = 0, spins = port->queue->cpu == sched_getcpu() ? 0 : OZ_CALL_SPINS;
	struct oz_port *own = wait->own;
	_Atomic uint32_t *gate = own ? &own->queue->work : &slot->answered;
	uint32_t armed = 0;

	while (!ret) {
		oz_waiter_look(waiter);
		if (oz_call_is_over(port, slot, slot->claim.whole))
			break;
		if (own && oz_queue_has_calls(own->queue)) {
			ret = oz_waiter_is_late(waiter) ? -ETIMEDOUT : 0;
			if (!ret && oz_link_serve(waiter->zone, 0) && errno != ETIMEDOUT)
				ret = -errno;
			/* It may have forked, and the call is then the parent's. */
			if (waiter->zone->link_port != own)
				return -ECONNRESET;
		} else if (spins && waiter->timeout_ms) {
			spins--;
			oz_relax();
		} else if (!armed) {
			armed = oz_gate_arm(gate);
		} else {
			ret = retract_if_unbound(wait, port, slot) ? -ECONNREFUSED :
								     oz_waiter_sleep(waiter, gate, armed);
			armed = 0;
		}
	}
	/* The wake-up for a call may have come to this thread. */
	if (own && oz_queue_has_calls(own->queue))
		oz_gate_open(waiter->zone, gate, 1);
	return ret;
}

static int fail_call(const struct oz_link_item *item)
{
	const char *name = item->info.name;

	switch (errno) {
	case ECONNREFUSED:
		return oz_symbol_fail_unbound(item);
	case ECONNRESET:
		return oz_fail(errno, "the exporter of '%s' died during the call", name);
	case EAGAIN:
	case ETIMEDOUT:
		return oz_fail(errno, "the exporter of '%s' did not answer in time; see oz_link_serve()",
			       name);
	default:
		return oz_fail(errno, "cannot call '%s': %s", name, oz_last_error());
	}
}

static int read_reply(struct oz_zone *zone, const struct oz_link_item *item,
		      const struct oz_message *reply, union oz_value *result)
{
	const uint32_t *kind = reply->op ? &a_string : &item->info.value.kind;
	char *copy;
	int ret = oz_values_unpack(zone, reply, 0, kind, result, 1, &copy);

	if (ret) {
		fail_call(item);
	} else if (reply->op && *result->string) {
		ret = oz_fail((int)reply->op, "%s", result->string);
	} else if (reply->op) {
		ret = oz_fail((int)reply->op, "function '%s' failed: %s", item->info.name,
			      strerror((int)reply->op));
	} else if (*kind == OZ_STRING) {
		result->new_string = strdup(result->string);
		ret = result->new_string ? 0 : oz_fail_call(zone, ENOMEM, "copy a result");
	}
	free(copy);
	return ret;
}

int oz_remote_call(struct oz_zone *zone, struct oz_link_item *item, const union oz_value *args,
		   union oz_value *result, int timeout_ms)
{
	struct oz_message message = { .op = item->info.symbol, .size = sizeof(oz_handle) };
	struct oz_port *port, *own = oz_thread.serves ? zone->link_port : NULL;
	struct remote_wait wait = { { .zone = zone, .timeout_ms = timeout_ms, .meanwhile = await_reply },
				    item, own };
	uint32_t number = oz_symbol_place(zone, item, NULL);

	if (!number)
		return -1;
	port = oz_link_port(zone, number);
	if (!port)
		return fail_call(item);
	/* Another thread is exporting it just now. */
	if (port == zone->link_port)
		return oz_function_run(item, args, result);

	if (own) {
		oz_handle gate = own->handle + offsetof(struct oz_queue, work);

		memcpy(message.data, &gate, sizeof(gate));
	}
	if (oz_values_pack(zone, &message, item->args, args, item->info.arg_count) ||
	    oz_call_until(port, &message, &message, &wait.waiter, OZ_SYMBOL_MAX))
		return fail_call(item);
	return read_reply(zone, item, &message, result);
}
