/* SPDX-License-Identifier: MIT */
/*
 * Calls between processes. A port is a named queue in a zone. One client serves it,
 * on any number of threads, and any clients call it. Calls start in the order in
 * which they were posted. Timeouts are as in <objzone/sync.h>.
 */
#ifndef OBJZONE_CALL_H
#define OBJZONE_CALL_H

#include <objzone.h>

OZ_BEGIN_

#define OZ_PORT_MAX	2048	/* ports in a zone, with one for each client that exports functions */
#define OZ_PORT_DEPTH	256	/* calls that have been posted and not yet collected */
#define OZ_MESSAGE_DATA	112	/* bytes in a message itself */

/* From this op up, a request is the library's. */
#define OZ_OP_LIBRARY	0xffff0000U

struct oz_port;

/* Names a call from its post to its end. 0 is none. */
typedef uint64_t oz_call_id OZ_ALIGN64;

/**
 * struct oz_message - a request or a reply
 * @op: what to do, below OZ_OP_LIBRARY; in a reply, any number
 * @size: how many bytes of @data to send
 * @object: 0, or an object to pass without copying. If the sender owns it, the
 *	receiver becomes its owner, and it is freed if it cannot be delivered.
 *	Any other object is left as it is.
 * @sender: set on arrival to the client that sent it
 * @reserved: zero
 * @data: aligned for any field of a shared struct
 */
struct oz_message {
	uint32_t op;
	uint32_t size;
	oz_handle object;
	uint32_t sender;
	uint32_t reserved[2];
	OZ_MSVC_ALIGN_(8) unsigned char data[OZ_MESSAGE_DATA] OZ_ATTRIBUTE_((__aligned__(8)));
};

/**
 * oz_port_open() - find a port, or make it
 * @zone: the zone. A port lasts as long as that, and is not saved.
 * @name: UTF-8, at most OZ_NAME_MAX bytes. Ports have names of their own, and those
 *	that begin with "objzone/" are the library's.
 *
 * Return: the port, which lasts until oz_close() and is the same each time; or NULL.
 */
OZ_API struct oz_port *oz_port_open(struct oz_zone *zone, const char *name);

/**
 * oz_port_serve() - become a port's server
 * @port: the port. Calls to an earlier server fail, and do not pass to this one.
 *
 * Return: 0, or -1 with errno EADDRINUSE if another client serves it.
 */
OZ_API int oz_port_serve(struct oz_port *port);

/**
 * oz_port_stop() - stop serving, and end every oz_call_receive() on a port
 * @port: the port. Calls that have been received can still be answered.
 *
 * Return: 0, or -1 with errno ESHUTDOWN if this client does not serve it.
 */
OZ_API int oz_port_stop(struct oz_port *port);

/**
 * oz_call() - post a call and collect its reply, or else cancel it
 * @port: the port
 * @request: what to send. An owned object in it is no longer the caller's, even
 *	after a failure other than EBUSY.
 * @reply: the result; may be @request or NULL
 * @timeout_ms: for the whole call
 *
 * Return: 0, or -1 with the errors of oz_call_post() and oz_call_collect(). After
 * ETIMEDOUT the call may have run; to know, use those and oz_call_cancel().
 */
OZ_API int oz_call(struct oz_port *port, const struct oz_message *request, struct oz_message *reply,
		   int timeout_ms);

/**
 * oz_call_post() - start a call, to be ended by oz_call_collect() or oz_call_cancel()
 * @port: the port
 * @request: what to send. After a failure, its object is as it was.
 * @timeout_ms: the longest to wait for room in the queue
 *
 * Return: the call, or 0 with errno ECONNREFUSED (no server), EAGAIN (the queue
 * stayed full), EBUSY (the thread's transaction still needs the object), EMSGSIZE or EINVAL.
 */
OZ_API oz_call_id oz_call_post(struct oz_port *port, const struct oz_message *request,
			       int timeout_ms);

/**
 * oz_call_collect() - wait for a call's reply
 * @port: the port
 * @call: from oz_call_post(). It ends here, unless the time runs out.
 * @reply: the result, or NULL to discard it with any object that came to this client
 * @timeout_ms: the longest to wait
 *
 * Return: 0, or -1 with errno ETIMEDOUT, ECONNREFUSED (the server died or stopped,
 * and the call never ran), ECONNRESET (it died during the call), ESTALE (the zone was restored
 * while an object was on its way, in the request or the reply) or ENOENT (no such call).
 */
OZ_API int oz_call_collect(struct oz_port *port, oz_call_id call, struct oz_message *reply,
			   int timeout_ms);

/**
 * oz_call_cancel() - end a call without its reply
 * @port: the port
 * @call: from oz_call_post()
 *
 * Return: 0 if the call never runs; 1 if the server had received it, and so runs it
 * to its end; or -1 with errno ENOENT.
 */
OZ_API int oz_call_cancel(struct oz_port *port, oz_call_id call);

/**
 * oz_call_receive() - take the oldest call, which then needs one oz_call_reply()
 * @port: a port that this client serves
 * @request: the result
 * @timeout_ms: the longest to wait
 *
 * Return: the call, or 0 with errno ETIMEDOUT, or ESHUTDOWN if this client does not
 * serve the port, or no longer.
 */
OZ_API oz_call_id oz_call_receive(struct oz_port *port, struct oz_message *request, int timeout_ms);

/**
 * oz_call_reply() - answer a call, from any thread and in any order
 * @port: the port
 * @call: from oz_call_receive()
 * @reply: what to send, or NULL for an empty message
 *
 * Return: 0, or -1 with errno EPIPE if the caller has died or cancelled, which ends
 * the call too. After any other failure, the call still needs its reply.
 */
OZ_API int oz_call_reply(struct oz_port *port, oz_call_id call, const struct oz_message *reply);

OZ_END_

#endif /* OBJZONE_CALL_H */
