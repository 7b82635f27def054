// SPDX-License-Identifier: MIT
/*
 * Peer events. The back end only says that something may have happened, and a dispatch
 * works out what from the zone as it is. So there is no queue that could overflow.
 */
#include <objzone/peer.h>

#include "rpc/private.h"

/* The functions that take this return 1 once the visitor has given a @result other than 0. */
struct dispatch {
	struct oz_zone *zone;
	struct oz_peers *peers;
	int (*visit)(const struct oz_peer_event *event, void *arg);
	void *arg;
	int result;
	bool is_complete;
};

static int report(struct dispatch *dispatch, struct oz_peer_event event)
{
	dispatch->result = dispatch->visit(&event, dispatch->arg);
	return !!dispatch->result;
}

static int remember(struct oz_peers *peers, const struct oz_client_info *client)
{
	int ret = oz_array_append(&peers->known, client);

	return ret ? oz_fail_errno(ret, "keep track of clients") : 0;
}

/* Pairs with the back end's release, so that a client with this id can be found. */
static uint32_t last_spare(const struct oz_zone *zone)
{
	return atomic_load_explicit(&zone->status->last_spare, memory_order_acquire);
}

static bool is_known(const struct oz_peers *peers, uint32_t id)
{
	const struct oz_client_info *known = peers->known.items;

	for (uint32_t i = 0; i < peers->known.count; i++) {
		if (known[i].id == id)
			return true;
	}
	return false;
}

/* Later arrivals are left for a dispatch to report. */
static int remember_old_clients(struct oz_zone *zone, struct oz_peers *peers)
{
	struct oz_client_info client = { .id = 0 };
	int ret;

	while ((ret = oz_client_next(zone, &client)) > 0) {
		/* Spare ids have no order to go by, so those who have one by now count as old. */
		if (client.id > peers->last_joined && client.id < OBJZONE_FIRST_SPARE)
			continue;
		ret = remember(peers, &client);
		if (ret)
			break;
	}
	return ret;
}

/* The back end is asked outside the lock, where a stuck one would hold up every other zone. */
static int start_polling(struct oz_zone *zone, struct oz_peers *peers)
{
	struct oz_peers start = { .departures = oz_departures(zone), .restores = oz_restores(zone) };
	int ret, cancel_state;

	start.last_joined = zone->status->last_joined;
	start.last_spare = last_spare(zone);
	ret = remember_old_clients(zone, &start);
	cancel_state = oz_lock();
	if (!ret && !peers->is_polled) {
		struct oz_array unused = peers->known;

		peers->known = start.known;
		peers->departures = start.departures;
		peers->restores = start.restores;
		peers->last_joined = start.last_joined;
		peers->last_spare = start.last_spare;
		peers->is_polled = true;
		start.known = unused;
	}
	oz_unlock(cancel_state);
	free(start.known.items);
	/* The first dispatch arms the bells of ports that are served already. */
	oz_backend_call(zone, OBJZONE_IOC_RING, &zone->client);
	return ret;
}

int oz_peer_fd(struct oz_zone *zone)
{
	struct oz_peers *peers;

	if (oz_backend(zone) == OZ_LOCAL)
		return oz_result(oz_fail(-ENOTSUP, "a zone with OZ_LOCAL has no peers, and no descriptor to poll"));
	if (oz_result(oz_need_status(zone, "start peer events") ?: PTR_ERR_OR_ZERO(oz_rpc_attach(zone))))
		return -1;
	peers = &oz_rpc_of(zone)->peers;
	return oz_result(peers->is_polled ? 0 : start_polling(zone, peers)) ?: zone->fd;
}

/* Once the client is remembered, @cursor moves to its @id. */
static int report_arrival(struct dispatch *dispatch, uint32_t id, uint32_t *cursor)
{
	struct oz_client_info client = { .id = id };
	int ret = oz_cmd_client_info(dispatch->zone, id, &client);

	if (ret && ret != -ESRCH)
		return oz_fail_call(dispatch->zone, ret, "list clients");
	ret = remember(dispatch->peers, &client);
	if (ret)
		return ret;
	*cursor = id;
	return report(dispatch, (struct oz_peer_event){ .kind = OZ_PEER_JOINED, .client = client });
}

static int report_arrivals(struct dispatch *dispatch)
{
	uint32_t newest = dispatch->zone->status->last_joined, spare = last_spare(dispatch->zone);
	struct oz_peers *peers = dispatch->peers;
	int ret = 0;

	while (!ret && peers->last_joined < newest)
		ret = report_arrival(dispatch, peers->last_joined + 1, &peers->last_joined);
	while (!ret && peers->last_spare != spare) {
		uint32_t id = objzone_next_spare(peers->last_spare);

		/* The back end's cycle passes over an id that is in use. */
		if (is_known(peers, id))
			peers->last_spare = id;
		else
			ret = report_arrival(dispatch, id, &peers->last_spare);
	}
	return ret;
}

/* @departures was read before the arrivals, so each client that it counts is known. */
static int report_departures(struct dispatch *dispatch, uint32_t departures)
{
	struct oz_peers *peers = dispatch->peers;
	struct oz_client_info *known = peers->known.items;

	if (departures == peers->departures)
		return 0;
	for (uint32_t i = 0; i < peers->known.count;) {
		struct oz_client_info now, client = known[i];
		int ret = oz_cmd_client_info(dispatch->zone, client.id, &now);

		if (ret != -ESRCH) {
			i++;
			continue;
		}
		known[i] = known[--peers->known.count];
		ret = report(dispatch, (struct oz_peer_event){ .kind = OZ_PEER_LEFT, .client = client });
		if (ret)
			return ret;
	}
	peers->departures = departures;
	return 0;
}

static int report_restores(struct dispatch *dispatch)
{
	uint32_t restores = oz_restores(dispatch->zone);

	if (restores == dispatch->peers->restores)
		return 0;
	dispatch->peers->restores = restores;
	return report(dispatch, (struct oz_peer_event){ .kind = OZ_PEER_RESTORED });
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
static int report_port(struct dispatch *dispatch, struct oz_port *port, bool *remains)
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

static int report_all(struct dispatch *dispatch)
{
	struct oz_zone *zone = dispatch->zone;
	bool remains = false;
	uint32_t departures;
	int ret;

	ret = oz_backend_call(zone, OBJZONE_IOC_ACKNOWLEDGE, NULL);
	/* A stuck keeper makes the descriptor readable once it goes on. */
	if (ret == -ETIMEDOUT)
		return 0;
	if (ret)
		return oz_fail_call(zone, ret, "read peer events");

	departures = oz_departures(zone);
	ret = report_arrivals(dispatch) ?: report_departures(dispatch, departures) ?: report_restores(dispatch);
	for (struct oz_port *port = oz_rpc_of(zone)->ports; port && !ret; port = port->next)
		ret = oz_client_register(zone, "read peer events") ?: report_port(dispatch, port, &remains);

	dispatch->is_complete = !ret && !remains;
	return ret;
}

/* Whatever is left, even because the thread ended in the visitor, keeps the descriptor readable. */
static void end_dispatch(struct dispatch *dispatch)
{
	if (!dispatch->is_complete)
		oz_backend_call(dispatch->zone, OBJZONE_IOC_RING, &dispatch->zone->client);
	dispatch->peers->is_busy = false;
}

static int dispatch_events(struct dispatch initial, int *result)
{
	struct dispatch dispatch OZ_CLEANUP(end_dispatch) = initial;
	int ret = report_all(&dispatch);

	*result = dispatch.result;
	return ret;
}

int oz_peer_dispatch(struct oz_zone *zone, int (*visit)(const struct oz_peer_event *event, void *arg),
		     void *arg)
{
	struct oz_rpc *rpc;
	int ret, result;

	oz_fork_catch_up();
	rpc = oz_rpc_of(zone);
	if (!rpc || !rpc->peers.is_polled)
		return oz_result(oz_fail(-EINVAL, "cannot read peer events: call oz_peer_fd() first"));
	if (atomic_exchange(&rpc->peers.is_busy, true))
		return oz_result(oz_fail(-EBUSY, "cannot read peer events: a dispatch is running already"));
	ret = dispatch_events((struct dispatch){ zone, &rpc->peers, visit, arg, 0, false }, &result);
	return ret < 0 ? oz_result(ret) : result;
}

/* Spare ids come round again, so once there are any, each may have been used. */
static bool may_have_joined(const struct oz_zone *zone, uint32_t client)
{
	if (client >= OBJZONE_FIRST_SPARE)
		return client <= OBJZONE_LAST_SPARE && last_spare(zone);
	return client && client <= zone->status->last_joined;
}

static int wait_for_peer(struct oz_zone *zone, uint32_t client, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	int ret = oz_need_status(zone, "wait for a client");

	if (ret)
		return ret;
	if (!may_have_joined(zone, client))
		return oz_fail(-ESRCH, "cannot wait for client %u: there has been none with that id",
			       client);
	oz_cancellation_point(timeout_ms);
	ret = oz_cmd_await_departure(&waiter, client);
	if (ret == -ETIMEDOUT)
		return oz_fail(-ETIMEDOUT, "client %u is still there", client);
	return ret ? oz_fail_call(zone, ret, "wait for a client") : 0;
}

int oz_peer_wait(struct oz_zone *zone, uint32_t client, int timeout_ms)
{
	return oz_result(wait_for_peer(zone, client, timeout_ms));
}
