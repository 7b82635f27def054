// SPDX-License-Identifier: MIT
/* Opening ports, and freeing their slots. */
#include <stdio.h>
#include <stdlib.h>

#include "rpc/private.h"

/* An object is aligned to a granule, and a queue to a cache line. */
#define PORT_SIZE (sizeof(struct oz_queue) + OZ_CACHE_LINE)

static const char *cause_of(int error)
{
	switch (error) {
	case EADDRINUSE:
		return "another client serves it";
	case EAGAIN:
		return "its queue is full; collect or cancel earlier calls, or wait longer";
	case ECONNREFUSED:
		return "it has no server, or that has died or stopped; the call did not run";
	case ECONNRESET:
		return "its server died during the call";
	case ENOENT:
		return "this client has no such call, or it has ended";
	case EPIPE:
		return "the caller has died, or cancelled the call";
	case ESHUTDOWN:
		return "this client does not serve it, or no longer; see oz_port_serve()";
	case ETIMEDOUT:
		return "the time ran out";
	case EUCLEAN:
		return "it has been overwritten; see oz_check()";
	default:
		return NULL;
	}
}

static int fail_named(const struct oz_zone *zone, const char *name, int error, const char *action)
{
	char whole_action[OBJZONE_NAME_SIZE + 64];

	snprintf(whole_action, sizeof(whole_action), "%s port '%s'", action, name);
	if (cause_of(error))
		return oz_fail(error, "cannot %s: %s", whole_action, cause_of(error));
	return oz_fail_call(zone, error, whole_action);
}

int oz_port_fail(const struct oz_port *port, int error, const char *action)
{
	return fail_named(port->zone, port->name, error, action);
}

struct oz_port *oz_port_open(struct oz_zone *zone, const char *name)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_PORTS };
	struct oz_queue *queue;
	struct oz_port *port;
	int ret, cancel_state;
	OZ_SCOPED_PIN(pin);
	oz_handle handle;

	if (oz_name_copy(entry.name, name, "a port") || oz_enrol(zone, "open a port"))
		return NULL;
	ret = oz_entry_find_or_create(zone, &entry, OZ_TYPE_PORT, PORT_SIZE);
	if (ret < 0)
		fail_named(zone, entry.name, -ret, "open");
	handle = entry.handle + (1 - entry.handle) % OZ_CACHE_LINE;
	queue = ret ? NULL : oz_pin(zone, handle, sizeof(*queue), &pin);
	if (!queue)
		return NULL;

	cancel_state = oz_lock();
	for (port = zone->ports; port && port->handle != handle;)
		port = port->next;
	if (!port) {
		port = malloc(sizeof(*port));
		if (port) {
			*port = (struct oz_port){ .zone = zone, .queue = queue, .handle = handle,
						  .next = zone->ports };
			memcpy(port->name, entry.name, sizeof(port->name));
			zone->ports = port;
			pin.window = NULL;
		}
	}
	oz_unlock(cancel_state);
	if (!port)
		fail_named(zone, entry.name, ENOMEM, "open");
	return port;
}

void oz_ports_destroy(struct oz_zone *zone)
{
	while (zone->ports) {
		struct oz_port *port = zone->ports;

		zone->ports = port->next;
		free(port);
	}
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
		oz_ref_discard(port->zone, gift);
		slot->gift.whole = 0;
	}
	slot->claim.whole = oz_claim_call(oz_pair_peek(&slot->claim));
	oz_gate_open(port->zone, &port->queue->room, 1);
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

	if (likely(atomic_load_explicit(&queue->departures, memory_order_relaxed) == departures))
		return;
	for (int i = 0; i < OZ_PORT_DEPTH;)
		i += reap_slot(port, &queue->slots[i]);
	queue->departures = departures;
}
