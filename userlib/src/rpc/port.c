// SPDX-License-Identifier: MIT
/* Opening ports, and freeing their slots. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "object/private.h"
#include "rpc/private.h"

/* The extra bytes let the queue start on a cache line, which an object need not. */
#define PORT_SIZE (sizeof(struct oz_queue) + OZ_CACHE_LINE)

static void init_rpc(void *state)
{
	((struct oz_rpc *)state)->report_channel = -1;
}

/* Another thread may have been half-way through growing the list of peers, so it is not freed. */
static void forget_peers(struct oz_zone *zone, void *state)
{
	(void)zone;
	((struct oz_rpc *)state)->peers = (struct oz_peers){ .last_joined = 0 };
}

static void destroy_rpc(void *state)
{
	struct oz_rpc *rpc = state;

	while (rpc->ports) {
		struct oz_port *port = rpc->ports;

		rpc->ports = port->next;
		free(port);
	}
	if (rpc->report_channel >= 0)
		rpc->end_report(rpc->report_channel);
	free(rpc->peers.known.items);
}

static const struct oz_layer rpc_layer = {
	.id = OZ_LAYER_RPC,
	.size = sizeof(struct oz_rpc),
	.init = init_rpc,
	.forked = forget_peers,
	.destroy = destroy_rpc,
};

/* The queue starts at the first cache line of the port's @object. */
static oz_handle queue_in(oz_handle object)
{
	return object + (1 - object) % OZ_CACHE_LINE;
}

struct oz_rpc *oz_rpc_attach(struct oz_zone *zone)
{
	return oz_layer_attach(zone, &rpc_layer) ?: ERR_PTR(oz_fail_errno(-ENOMEM, "prepare for calls"));
}

static const char *cause_of(int error)
{
	switch (error) {
	case -EADDRINUSE:
		return "another client serves it";
	case -EAGAIN:
		return "its queue is full; collect or cancel earlier calls, or wait longer";
	case -ECONNREFUSED:
		return "it has no server, or that has died or stopped; the call did not run";
	case -ECONNRESET:
		return "its server died during the call";
	case -ENOENT:
		return "this client has no such call, or it has ended";
	case -EPIPE:
		return "the caller has died, or cancelled the call";
	case -ESHUTDOWN:
		return "this client does not serve it, or no longer; see oz_port_serve()";
	case -ETIMEDOUT:
		return "the time ran out";
	case -EUCLEAN:
		return "it has been overwritten; see oz_check()";
	default:
		return NULL;
	}
}

int oz_port_fail(const struct oz_port *port, int error, const char *action)
{
	char whole_action[OBJZONE_NAME_SIZE + 64];

	snprintf(whole_action, sizeof(whole_action), "%s port '%s'", action, port->name);
	if (cause_of(error))
		return oz_fail(error, "cannot %s: %s", whole_action, cause_of(error));
	return oz_fail_call(port->zone, error, whole_action);
}

/* Set up @port, which is in no list, and can be used for as long as @pin is held. */
int oz_port_visit(struct oz_zone *zone, const char *name, struct oz_port *port, struct oz_pin *pin)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_PORTS };
	char action[OBJZONE_NAME_SIZE + sizeof("open port ''")];
	int ret;

	ret = oz_name_copy(entry.name, name, "a port") ?: oz_client_register(zone, "open a port") ?:
	      PTR_ERR_OR_ZERO(oz_rpc_attach(zone));
	if (ret)
		return ret;
	*port = (struct oz_port){ .zone = zone };
	memcpy(port->name, entry.name, sizeof(port->name));

	snprintf(action, sizeof(action), "open port '%s'", port->name);
	ret = oz_entry_find_or_create(zone, &entry, OZ_TYPE_PORT, PORT_SIZE, action);
	if (ret)
		return ret < 0 ? ret : oz_port_fail(port, -EUCLEAN, "open");

	port->handle = queue_in(entry.handle);
	port->queue = oz_do_pin(zone, port->handle, sizeof(*port->queue), pin);
	return PTR_ERR_OR_ZERO(port->queue);
}

/* Append a ref to each object that is changing owners in a call on the port in @block. */
int oz_port_list_gifts(struct oz_zone *zone, const struct objzone_block *block,
		       struct oz_array *gifts)
{
	const struct oz_queue *queue;
	OZ_SCOPED_PIN(pin);

	if (block->size != PORT_SIZE)
		return 0;
	queue = oz_do_pin(zone, queue_in(block->handle), sizeof(*queue), &pin);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	for (uint32_t i = 0; i < OZ_PORT_DEPTH; i++) {
		oz_ref gift = queue->slots[i].gift.whole;

		if (gift && oz_array_append(gifts, &gift))
			return oz_fail_errno(-ENOMEM, "read a port");
	}
	return 0;
}

/* This process's lasting copy of @visited. A new one takes @pin over. */
static struct oz_port *keep_port(const struct oz_port *visited, struct oz_pin *pin)
{
	struct oz_rpc *rpc = oz_rpc_of(visited->zone);
	int cancel_state = oz_lock();
	struct oz_port *port = rpc->ports;

	while (port && port->handle != visited->handle)
		port = port->next;
	if (!port) {
		port = malloc(sizeof(*port));
		if (port) {
			*port = *visited;
			port->next = rpc->ports;
			rpc->ports = port;
			pin->window = NULL;
		}
	}
	oz_unlock(cancel_state);
	return port ?: ERR_PTR(oz_port_fail(visited, -ENOMEM, "open"));
}

struct oz_port *oz_do_port_open(struct oz_zone *zone, const char *name)
{
	struct oz_port visited = { .zone = zone };
	OZ_SCOPED_PIN(pin);
	int ret = oz_port_visit(zone, name, &visited, &pin);

	return ret ? ERR_PTR(ret) : keep_port(&visited, &pin);
}

struct oz_port *oz_port_open(struct oz_zone *zone, const char *name)
{
	return oz_result_ptr(oz_do_port_open(zone, name));
}

/* Make @slot HELD by this client, unless its claim is no longer @seen. */
bool oz_slot_seize(struct oz_port *port, struct oz_slot *slot, uint64_t seen)
{
	return atomic_compare_exchange_strong(&slot->claim.whole, &seen,
					      oz_claim(port->zone->client, oz_claim_call(seen), OZ_HELD));
}

/* Free a HELD slot, and any object that was on its way. */
void oz_slot_release(struct oz_port *port, struct oz_slot *slot)
{
	oz_ref gift = oz_pair_peek(&slot->gift);

	if (unlikely(gift)) {
		oz_object_dispose(port->zone, gift);
		slot->gift.whole = 0;
	}
	slot->claim.whole = oz_claim_call(oz_pair_peek(&slot->claim));
	oz_cmd_notify(port->zone, &port->queue->room, 1);
}

/* Returns false if the slot changed meanwhile. */
static bool reap_slot(struct oz_port *port, struct oz_slot *slot)
{
	uint64_t claim = slot->claim.whole;
	enum oz_slot_state state = oz_claim_state(claim);

	if (state == OZ_FREE ||
	    (state != OZ_ABANDONED && oz_client_is_alive(port->zone, oz_claim_client(claim))))
		return true;
	if ((state == OZ_RUNNING || state == OZ_ABANDONED) &&
	    oz_client_is_alive(port->zone, slot->server))
		return oz_slot_move(slot, claim, OZ_ABANDONED);

	if (!oz_slot_seize(port, slot, claim))
		return false;
	oz_slot_release(port, slot);
	return true;
}

/* Free the slots that dead clients have left. */
void oz_port_reap(struct oz_port *port)
{
	uint32_t departures = oz_departures(port->zone);
	struct oz_queue *queue = port->queue;

	/* Pairs with nothing: a stale count only repeats the work. */
	if (likely(atomic_load_explicit(&queue->departures, memory_order_relaxed) == departures))
		return;
	for (int i = 0; i < OZ_PORT_DEPTH;)
		i += reap_slot(port, &queue->slots[i]);
	queue->departures = departures;
}
