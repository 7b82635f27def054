// SPDX-License-Identifier: MIT
/*
 * Peer events. The module only says that something may have happened, and a dispatch
 * works out what from the zone as it is. So there is no queue that could overflow.
 */
#include <stdlib.h>

#include <objzone/peer.h>

#include "rpc/private.h"

struct dispatch {
	struct oz_zone *zone;
	int (*visit)(const struct oz_peer_event *event, void *arg);
	void *arg;
};

static int report(const struct dispatch *dispatch, struct oz_peer_event event)
{
	return dispatch->visit(&event, dispatch->arg);
}

static int remember(const struct oz_client_info *client, void *arg)
{
	struct oz_peers *peers = arg;

	/* The room doubles whenever the count is a power of two. */
	if (!(peers->count & (peers->count - 1))) {
		void *known = reallocarray(peers->known, 2 * peers->count + 1, sizeof(*client));

		if (!known)
			return oz_fail_call(NULL, ENOMEM, "keep track of clients");
		peers->known = known;
	}
	peers->known[peers->count++] = *client;
	return 0;
}

static int remember_if_old(const struct oz_client_info *client, void *arg)
{
	const struct oz_peers *peers = arg;

	return client->id <= peers->last_joined ? remember(client, arg) : 0;
}

int oz_peer_fd(struct oz_zone *zone)
{
	struct oz_peers *peers = &zone->peers;
	int ret = 0, cancel_state;

	if (oz_need_status(zone, "start peer events"))
		return -1;

	cancel_state = oz_lock();
	if (!peers->is_polled) {
		peers->count = 0;
		peers->departures = oz_departures(zone);
		peers->last_joined = zone->anchor->last_joined;
		ret = oz_client_foreach(zone, remember_if_old, peers);
		peers->is_polled = !ret;
		/* The first dispatch arms the bells of ports that are served already. */
		oz_device_call(zone, OBJZONE_IOC_RING, &zone->client);
	}
	oz_unlock(cancel_state);
	return ret ? -1 : zone->fd;
}

static int report_arrivals(const struct dispatch *dispatch)
{
	uint32_t newest = dispatch->zone->anchor->last_joined;
	struct oz_peers *peers = &dispatch->zone->peers;
	int ret = 0;

	while (!ret && peers->last_joined < newest) {
		struct oz_client_info client = { .id = peers->last_joined + 1 };

		ret = oz_client_read(dispatch->zone, client.id, &client);
		if (ret && ret != -ESRCH)
			return oz_fail_call(dispatch->zone, -ret, "list clients");
		if (remember(&client, peers))
			return -1;
		peers->last_joined++;
		ret = report(dispatch, (struct oz_peer_event){ .kind = OZ_PEER_JOINED, .client = client });
	}
	return ret;
}

/* @departures was read before the arrivals, so each client that it counts is known. */
static int report_departures(const struct dispatch *dispatch, uint32_t departures)
{
	struct oz_peers *peers = &dispatch->zone->peers;

	if (departures == peers->departures)
		return 0;
	for (uint32_t i = 0; i < peers->count;) {
		struct oz_client_info client = peers->known[i];
		int ret;

		if (oz_client_is_alive(dispatch->zone, client.id)) {
			i++;
			continue;
		}
		peers->known[i] = peers->known[--peers->count];
		ret = report(dispatch, (struct oz_peer_event){ .kind = OZ_PEER_LEFT, .client = client });
		if (ret)
			return ret;
	}
	peers->departures = departures;
	return 0;
}

static bool has_calls(const struct oz_port *port)
{
	return port->queue->server == port->zone->client && oz_queue_has_calls(port->queue);
}

/* The call in @slot, if this client posted it and can collect it at once. */
static oz_call_id reply_in(struct oz_port *port, struct oz_slot *slot)
{
	uint64_t claim = slot->claim.whole;
	enum oz_slot_state state = oz_claim_state(claim);

	if (oz_claim_client(claim) != port->zone->client || state < OZ_POSTED || state > OZ_ANSWERED)
		return 0;
	if (!slot->rings || !oz_call_is_over(port, slot, claim))
		return 0;
	return oz_call_id_of(port, oz_claim_call(claim));
}

/* Sets @remains if the visitor leaves something untaken. */
static int report_port(const struct dispatch *dispatch, struct oz_port *port, bool *remains)
{
	struct oz_slot *slots = port->queue->slots;
	int ret = 0;

	oz_port_reap(port);
	if (port->queue->server == port->zone->client)
		oz_port_arm_bell(port);
	if (has_calls(port)) {
		ret = report(dispatch, port->link_number ?
				       (struct oz_peer_event){ .kind = OZ_PEER_LINK } :
				       (struct oz_peer_event){ .kind = OZ_PEER_CALL, .port = port });
		*remains |= has_calls(port);
	}

	for (struct oz_slot *slot = slots; !ret && slot < slots + OZ_PORT_DEPTH; slot++) {
		oz_call_id call = reply_in(port, slot);

		if (!call)
			continue;
		ret = report(dispatch,
			     (struct oz_peer_event){ .kind = OZ_PEER_REPLY, .call = call, .port = port });
		*remains |= !!reply_in(port, slot);
	}
	return ret;
}

static int report_all(const struct dispatch *dispatch)
{
	struct oz_zone *zone = dispatch->zone;
	bool remains = false;
	uint32_t departures;
	int ret;

	ret = oz_device_call(zone, OBJZONE_IOC_ACKNOWLEDGE, NULL);
	if (ret)
		return oz_fail_call(zone, -ret, "read peer events");

	departures = oz_departures(zone);
	ret = report_arrivals(dispatch) ?: report_departures(dispatch, departures);
	for (struct oz_port *port = zone->ports; port && !ret; port = port->next)
		ret = oz_enrol(zone, "read peer events") ?: report_port(dispatch, port, &remains);

	if (ret || remains)
		oz_device_call(zone, OBJZONE_IOC_RING, &zone->client);
	return ret;
}

int oz_peer_dispatch(struct oz_zone *zone, int (*visit)(const struct oz_peer_event *event, void *arg),
		     void *arg)
{
	int ret;

	if (!zone->peers.is_polled)
		return oz_fail(EINVAL, "cannot read peer events: call oz_peer_fd() first");
	if (atomic_exchange(&zone->peers.is_busy, true))
		return oz_fail(EBUSY, "cannot read peer events: a dispatch is running already");
	ret = report_all(&(struct dispatch){ zone, visit, arg });
	zone->peers.is_busy = false;
	return ret;
}

int oz_peer_wait(struct oz_zone *zone, uint32_t client, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	int ret;

	if (oz_need_status(zone, "wait for a client"))
		return -1;
	if (!client || client > zone->anchor->last_joined)
		return oz_fail(ESRCH, "cannot wait for client %u: there has been none with that id",
			       client);
	ret = oz_waiter_outlive(&waiter, client);
	if (ret == -ETIMEDOUT)
		return oz_fail(ETIMEDOUT, "client %u is still there", client);
	return ret ? oz_fail_call(zone, -ret, "wait for a client") : 0;
}
