// SPDX-License-Identifier: MIT
/* Opening ports, and freeing their slots. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "object/private.h"
#include "rpc/private.h"
#include "type/registry.h"

/* Each port has this much of the annex, by its number. */
#define PORT_STRIDE 0x10000U

_Static_assert(sizeof(struct oz_queue) <= PORT_STRIDE && !(OZ_ANNEX_WINDOW % PORT_STRIDE) &&
	       OZ_PORT_MAX == (OBJZONE_ANNEX_SIZE - OZ_ANNEX_PORTS) / PORT_STRIDE, "each queue lies in one window");

/* An item of the registry of ports. Its record is the name. */
struct port_name {
	const char *name;
	uint32_t number;
	char text[];
};

static size_t name_size(const void *item)
{
	return strlen(oz_item_name(item));
}

static void write_name(const void *item, void *record)
{
	memcpy(record, oz_item_name(item), name_size(item));
}

static void *read_name(struct oz_zone *zone, uint32_t id, const void *record, size_t size)
{
	struct port_name *item = calloc(1, sizeof(*item) + size + 1);

	(void)zone;
	if (!item)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "read the zone's ports"));
	item->name = memcpy(item->text, record, size);
	item->number = id;
	return item;
}

static void destroy_names(void *registry)
{
	oz_registry_destroy(registry, free);
}

static const struct oz_registry_kind port_kind = {
	.layer = { .id = OZ_LAYER_PORT, .size = sizeof(struct oz_registry), .destroy = destroy_names },
	.noun = "port",
	.id = OZ_PORTS,
	.most = OZ_PORT_MAX,
	.size = name_size,
	.write = write_name,
	.read = read_name,
	.destroy = free,
};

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

static struct oz_queue *queue_of(struct oz_zone *zone, uint32_t number)
{
	struct oz_queue *queue = oz_annex_at(zone, OZ_ANNEX_PORTS + (number - 1) * PORT_STRIDE);

	return IS_ERR(queue) ? ERR_PTR(oz_fail_call(zone, PTR_ERR(queue), "map a port")) : queue;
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
	case -ESTALE:
		return "the zone has been restored, and the call carried an object from before that";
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

/* Set up @port, which is in no list. */
int oz_port_visit(struct oz_zone *zone, const char *name, struct oz_port *port)
{
	const struct port_name *found;
	int ret;

	*port = (struct oz_port){ .zone = zone };
	ret = oz_name_copy(port->name, name, "a port") ?: oz_client_register(zone, "open a port") ?:
	      PTR_ERR_OR_ZERO(oz_rpc_attach(zone));
	if (ret)
		return ret;

	found = oz_registry_add(zone, &port_kind, &(struct port_name){ .name = port->name });
	if (IS_ERR(found))
		return PTR_ERR(found);
	port->number = found->number;
	port->queue = queue_of(zone, port->number);
	return PTR_ERR_OR_ZERO(port->queue);
}

/* How many the zone has. */
int oz_ports_count(struct oz_zone *zone)
{
	return oz_zone_has_clients(zone) ? oz_registry_read(zone, &port_kind) : 0;
}

/* Append a ref to each object that is changing owners in a call. */
int oz_ports_list_gifts(struct oz_zone *zone, struct oz_array *gifts)
{
	int count = oz_ports_count(zone);

	if (zone->origin.gifts.count && oz_array_extend(gifts, zone->origin.gifts.items, zone->origin.gifts.count, sizeof(oz_ref)))
		return oz_fail_errno(-ENOMEM, "read a port");

	for (int number = 1; number <= count; number++) {
		const struct oz_queue *queue = queue_of(zone, (uint32_t)number);

		if (IS_ERR(queue))
			return PTR_ERR(queue);

		/* The lowest free slot is used first, so the rest have never had a call. */
		for (uint32_t i = 0; i < OZ_PORT_DEPTH && queue->slots[i].claim.whole; i++) {
			oz_ref gift = queue->slots[i].gift.whole;

			if (gift && !oz_stamp_is_old(zone, queue->slots[i].stamp) && oz_array_append(gifts, &gift))
				return oz_fail_errno(-ENOMEM, "read a port");
		}
	}
	return MIN(count, 0);
}

/* This process's lasting copy of @visited. */
static struct oz_port *keep_port(const struct oz_port *visited)
{
	struct oz_rpc *rpc = oz_rpc_of(visited->zone);
	int cancel_state = oz_lock();
	struct oz_port *port = rpc->ports;

	while (port && port->number != visited->number)
		port = port->next;
	if (!port) {
		port = malloc(sizeof(*port));
		if (port) {
			*port = *visited;
			port->next = rpc->ports;
			rpc->ports = port;
		}
	}
	oz_unlock(cancel_state);
	return port ?: ERR_PTR(oz_port_fail(visited, -ENOMEM, "open"));
}

struct oz_port *oz_do_port_open(struct oz_zone *zone, const char *name)
{
	struct oz_port visited;
	int ret = oz_port_visit(zone, name, &visited);

	return ret ? ERR_PTR(ret) : keep_port(&visited);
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

/* After a restore, the ref could lead to an object of the new world. */
static void dispose_of_gift(struct oz_zone *zone, oz_ref gift, uint32_t stamp)
{
	OZ_WORK(work);

	if (!oz_stamp_is_old(zone, stamp) && !oz_cmd_heap_enter(&work, zone) && !oz_stamp_is_old(zone, stamp))
		oz_object_dispose(zone, gift);
}

/* Free a HELD slot, and any object that was on its way. */
void oz_slot_release(struct oz_port *port, struct oz_slot *slot)
{
	oz_ref gift = oz_pair_peek(&slot->gift);

	if (unlikely(gift)) {
		dispose_of_gift(port->zone, gift, slot->stamp);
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
