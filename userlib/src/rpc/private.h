/* SPDX-License-Identifier: MIT */
/*
 * A port's queue. It has no lock, so a stopped process holds up only its own calls.
 * A call has one slot from its post to its end, and a late reply finds it still there:
 *
 *	FREE -> HELD -> POSTED -> RUNNING -> ANSWERED -> HELD -> FREE
 *	                   |         |
 *	                   |         +-> ABANDONED -> HELD	(cancelled, and then answered)
 *	                   +-> HELD				(withdrawn)
 *
 * The client in a slot's claim writes it while it is HELD, and the server while it is
 * RUNNING or ABANDONED. Anyone may take it from one that has died.
 */
#ifndef OZ_RPC_PRIVATE_H
#define OZ_RPC_PRIVATE_H

#include <objzone/call.h>

#include "sync/private.h"

#define OZ_CACHE_LINE	64
#define OZ_POSTED_WORDS	(OZ_PORT_DEPTH / 32)

/* A peer on another CPU is usually back within this, and a sleep costs more. */
#define OZ_CALL_SPINS	2000

enum oz_slot_state { OZ_FREE, OZ_HELD, OZ_POSTED, OZ_RUNNING, OZ_ANSWERED, OZ_ABANDONED };
#define OZ_STATE_MASK	7U

/*
 * Low 32 bits: the server's client id, or 0. High 32 bits: a generation, which rises each
 * time that a client begins to serve the port. So a call that was posted before a stop is
 * not run after a restart, even by the same client.
 */
#define OZ_SERVER_AND_GENERATION union { _Alignas(8) _Atomic uint64_t generation; _Atomic uint32_t server; }

/**
 * struct oz_slot - one call
 * @claim: high 32 bits: the caller's client id. Low 32 bits: the call's number, with the
 *	state in its three lowest bits.
 * @gift: a ref to an object that is changing owners, to be freed if the call ends here
 * @server: whom the call is for
 * @ticket: its place in the order of calls
 * @cpu: where the caller last ran
 * @rings: the caller wants a peer event for the reply
 * @answered: an eventcount for the caller
 * @message: the request, then the reply
 * @stamp: as in the struct oz_cargo of @message
 */
struct oz_slot {
	_Alignas(OZ_CACHE_LINE) union oz_pair claim;
	union oz_pair gift;
	OZ_SERVER_AND_GENERATION;
	_Atomic uint32_t ticket;
	_Atomic int32_t cpu;
	_Atomic uint32_t rings;
	_Atomic uint32_t answered;
	struct oz_message message;
	_Atomic uint32_t stamp;
};

/**
 * struct oz_queue - the shared part of a port; all zeros when new
 * @server: a client, perhaps dead, or 0
 * @departures: the zone's count when dead clients' slots were last freed
 * @bell: a doorbell, odd while the server wants a peer event for the next call
 * @room: an eventcount for callers that found no slot
 * @work: an eventcount for serving threads
 * @spinner: the server, while one of its threads is watching @posted
 * @cpu: where a serving thread last ran
 * @tickets: the next one
 * @posted: a bit for each slot that may be POSTED
 * @slots: the lowest free one is used first
 */
struct oz_queue {
	OZ_SERVER_AND_GENERATION;
	_Atomic uint32_t departures;
	_Atomic uint32_t bell;
	_Atomic uint32_t room;
	_Atomic uint32_t work;

	_Alignas(OZ_CACHE_LINE) _Atomic uint32_t spinner;
	_Atomic int32_t cpu;
	_Atomic uint32_t tickets;
	_Atomic uint32_t posted[OZ_POSTED_WORDS];

	struct oz_slot slots[OZ_PORT_DEPTH];
};

_Static_assert(sizeof(struct oz_message) == 136 && offsetof(struct oz_slot, message) == 40 &&
	       sizeof(struct oz_queue) == 128 + 192 * OZ_PORT_DEPTH, "one layout in both widths");

struct oz_port {
	struct oz_zone *zone;
	struct oz_queue *queue;
	uint32_t number;		/* in the registry of ports */
	struct oz_port *next;
	_Atomic int32_t caller_cpu;
	_Atomic uint32_t link_number;	/* 0 unless it carries linked calls */
	char name[OBJZONE_NAME_SIZE];
};

/**
 * struct oz_peers - what oz_peer_dispatch() has reported
 * @is_polled: oz_peer_fd() has been called
 * @is_busy: one thread is using the fields below
 * @known: the struct oz_client_info of clients that have joined and not left
 * @last_joined: the highest ordinary id that has been looked at
 * @last_spare: the latest spare id that has been looked at, or 0
 * @departures: the zone's count when all of @known were last there
 * @restores: the zone's count of those that have been reported
 */
struct oz_peers {
	atomic_bool is_polled;
	atomic_bool is_busy;
	struct oz_array known;
	uint32_t last_joined;
	uint32_t last_spare;
	uint32_t departures;
	uint32_t restores;
};

/**
 * struct oz_rpc - the layer's state
 * @ports: those opened so far, the latest first. Adding one takes oz_lock().
 * @peers: for peer events
 * @front: the client that launched this process, or 0
 * @report_channel: leads to @front until this host has said whether it is ready; then -1
 * @end_report: closes that. With a direct call, every user of ports would link the launcher.
 */
struct oz_rpc {
	struct oz_port *_Atomic ports;
	struct oz_peers peers;
	uint32_t front;
	atomic_int report_channel;
	void (*end_report)(int channel);
};

/* NULL unless the layer has been used, which it has if there is a port. */
static inline struct oz_rpc *oz_rpc_of(const struct oz_zone *zone)
{
	return oz_layer_peek(zone, OZ_LAYER_RPC);
}

/**
 * struct oz_cargo - what a message has of the zone's world
 * @gift: a ref to its object if the sender owns that, or else 0
 * @stamp: 0 if it names no object; or else oz_stamp_now() from before it was put together. A
 *	message is not delivered once a restore has given its handles another meaning.
 */
struct oz_cargo {
	oz_ref gift;
	uint32_t stamp;
};

static inline uint32_t oz_stamp_now(const struct oz_zone *zone)
{
	return 2 * oz_restores(zone) + 1;
}

static inline bool oz_stamp_is_old(const struct oz_zone *zone, uint32_t stamp)
{
	return unlikely(stamp) && (oz_cmd_restore_state(zone) || stamp != oz_stamp_now(zone));
}

/**
 * struct oz_call_wait - a wait for the end of a call
 * @waiter: its timeout may span several calls
 * @wait_for_reply: NULL, or how the caller passes the time until the call in @slot is over
 * @stamp: 0, or that of the request; and in the end that of the reply
 */
struct oz_call_wait {
	struct oz_waiter waiter;
	int (*wait_for_reply)(struct oz_call_wait *wait, struct oz_port *port, struct oz_slot *slot);
	uint32_t stamp;
};

/* From the top, a call's number has a count of the slot's uses, the slot's index, and three zeros. */
#define OZ_ID_SLOT	(OZ_STATE_MASK + 1)
#define OZ_ID_USE	(OZ_ID_SLOT * OZ_PORT_DEPTH)

static inline struct oz_slot *oz_slot_of(const struct oz_port *port, uint32_t call)
{
	return &port->queue->slots[call % OZ_ID_USE / OZ_ID_SLOT];
}

/* An id has the port's number in its high half, so that every other port refuses it. */
static inline oz_call_id oz_call_id_of(const struct oz_port *port, uint32_t call)
{
	return (uint64_t)port->number << 32 | call;
}

static inline uint32_t oz_call_number(const struct oz_port *port, oz_call_id id)
{
	return id == oz_call_id_of(port, (uint32_t)id) ? (uint32_t)id : 0;
}

static inline uint64_t oz_claim(uint32_t client, uint32_t call, enum oz_slot_state state)
{
	return (uint64_t)client << 32 | call | state;
}

static inline uint32_t oz_claim_client(uint64_t claim)
{
	return (uint32_t)(claim >> 32);
}

static inline uint32_t oz_claim_call(uint64_t claim)
{
	return (uint32_t)claim & ~OZ_STATE_MASK;
}

static inline enum oz_slot_state oz_claim_state(uint64_t claim)
{
	return (enum oz_slot_state)(claim & OZ_STATE_MASK);
}

/* Change the state alone, unless the claim is no longer @seen. */
static inline bool oz_slot_move(struct oz_slot *slot, uint64_t seen, enum oz_slot_state state)
{
	return atomic_compare_exchange_strong(&slot->claim.whole, &seen,
					      (seen & ~(uint64_t)OZ_STATE_MASK) | state);
}

static inline bool oz_queue_has_calls(const struct oz_queue *queue)
{
	for (int i = 0; i < OZ_POSTED_WORDS; i++) {
		if (queue->posted[i])
			return true;
	}
	return false;
}

/* client.c */
int oz_call_until(struct oz_port *port, const struct oz_message *request, struct oz_message *reply,
		  struct oz_call_wait *wait, uint32_t highest_op);
int oz_call_start(struct oz_port *port, const struct oz_message *request, struct oz_call_wait *wait,
		  uint32_t highest_op, oz_call_id *id);
bool oz_call_is_over(struct oz_port *port, struct oz_slot *slot, uint64_t claim);

/* message.c */
int oz_message_check(struct oz_port *port, const struct oz_message *message, uint32_t highest_op,
		     struct oz_cargo *cargo);
int oz_message_put(struct oz_port *port, struct oz_slot *slot, const struct oz_message *message,
		   const struct oz_cargo *cargo, uint32_t receiver, const char *action);
void oz_message_take(const struct oz_port *port, struct oz_slot *slot, struct oz_message *message, uint32_t sender);
void *oz_message_attach(struct oz_zone *zone, struct oz_message *message, size_t size,
			struct oz_pin *pin);
void *oz_message_detach(struct oz_zone *zone, const struct oz_message *message, uint32_t stamp, uint32_t *size);

/* port.c */
struct oz_rpc *oz_rpc_attach(struct oz_zone *zone);
int oz_port_visit(struct oz_zone *zone, const char *name, struct oz_port *port);
int oz_ports_count(struct oz_zone *zone);
int oz_ports_list_gifts(struct oz_zone *zone, struct oz_array *gifts);
struct oz_port *oz_do_port_open(struct oz_zone *zone, const char *name);
int oz_port_fail(const struct oz_port *port, int error, const char *action) OZ_FAILS;
bool oz_slot_seize(struct oz_port *port, struct oz_slot *slot, uint64_t seen);
void oz_slot_release(struct oz_port *port, struct oz_slot *slot);
void oz_port_reap(struct oz_port *port);

/* proxy.c */
void oz_proxies_mark(void *bytes, size_t size);

/* server.c */
void oz_port_arm_bell(struct oz_port *port);
void oz_port_announce(struct oz_port *port, uint32_t server);
bool oz_port_try_to_serve(struct oz_port *port);
bool oz_port_try_to_stop(struct oz_port *port);
struct oz_slot *oz_call_next_due(struct oz_port *port, const struct oz_slot *after, uint64_t *claim);
oz_call_id oz_call_take(struct oz_port *port, struct oz_slot *slot, uint64_t claim, struct oz_message *request);
int oz_do_call_receive(struct oz_port *port, struct oz_message *request, int timeout_ms,
		       oz_call_id *call);
int oz_do_call_reply(struct oz_port *port, oz_call_id call, const struct oz_message *reply, uint32_t stamp);

#endif /* OZ_RPC_PRIVATE_H */
