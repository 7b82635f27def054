/* SPDX-License-Identifier: MIT */
/*
 * Peer events: what other clients do, for a loop that must never block. A
 * descriptor from oz_share() is a client too, and joins and leaves like any other.
 */
#ifndef OBJZONE_PEER_H
#define OBJZONE_PEER_H

#include <objzone/call.h>
#include <objzone/inspect.h>

OZ_BEGIN_

enum oz_peer_kind {
	OZ_PEER_JOINED = 1,
	OZ_PEER_LEFT = 2,	/* it died or closed the zone, and what it owned has been freed */
	OZ_PEER_CALL = 3,	/* a port that this client serves may have calls: do not wait */
	OZ_PEER_REPLY = 4,	/* collecting a posted call will not wait */
	OZ_PEER_LINK = 5,	/* oz_link_serve() may have a call to run: do not wait */
	OZ_PEER_RESTORED = 6,	/* some client, perhaps this one, has called oz_restore() once or more */
};

/**
 * struct oz_peer_event - one event. The library may add kinds, and members at the end.
 * @kind: an enum oz_peer_kind
 * @reserved: zero
 * @call: for OZ_PEER_REPLY
 * @port: for OZ_PEER_CALL and OZ_PEER_REPLY
 * @client: who joined or left. Only the id is known of one that has done both
 *	since the last dispatch.
 */
struct oz_peer_event {
	uint32_t kind;
	uint32_t reserved;
	oz_call_id call OZ_PADDED_(oz_call_id);
	struct oz_port *port;
	struct oz_client_info client;
};

/**
 * oz_peer_fd() - start peer events, and get a descriptor for poll() or epoll
 * @zone: the zone. Replies are reported for calls that are posted from now on.
 *
 * The descriptor is readable while there may be events. It is the library's: do
 * not read, close or duplicate it. A child of fork() calls this again. On Windows
 * it cannot be waited for, so dispatch in each frame.
 *
 * Return: the descriptor, or -1.
 */
OZ_API int oz_peer_fd(struct oz_zone *zone);

/**
 * oz_peer_dispatch() - report the events that there are, without waiting
 * @zone: the zone, after oz_peer_fd()
 * @visit: returns 0 to go on; other events then stay for the next dispatch
 * @arg: its last argument
 *
 * Each arrival and departure is reported once, and a call or reply until it is taken.
 *
 * Return: what @visit stopped with, 0 at the end, or -1. errno is EBUSY if a
 * dispatch on this zone is running already.
 */
OZ_API int oz_peer_dispatch(struct oz_zone *zone,
			    int (*visit)(const struct oz_peer_event *event, void *arg), void *arg);

/**
 * oz_peer_wait() - wait until a client has left
 * @zone: the zone
 * @client: its oz_client_id()
 * @timeout_ms: as in <objzone/sync.h>; 0 asks whether it has
 *
 * Return: 0, or -1 with errno ETIMEDOUT, or ESRCH if no client has had that id.
 */
OZ_API int oz_peer_wait(struct oz_zone *zone, uint32_t client, int timeout_ms);

OZ_END_

#endif /* OBJZONE_PEER_H */
