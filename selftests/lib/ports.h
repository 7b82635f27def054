/* SPDX-License-Identifier: GPL-2.0 */
/* For tests that make calls. Each zone of theirs has one port. */
#ifndef PORTS_H
#define PORTS_H

#include <objzone/call.h>

#include "helpers.h"

#define MESSAGE(...) (&(struct oz_message){ __VA_ARGS__ })

static inline struct oz_port *port_in(struct oz_zone *zone)
{
	struct oz_port *port = oz_port_open(zone, "port");

	MUST(port);
	return port;
}

static inline struct oz_port *served_port_in(struct oz_zone *zone)
{
	MUST(!oz_port_serve(port_in(zone)));
	return port_in(zone);
}

static inline oz_call_id must_post(struct oz_port *port, uint32_t op)
{
	oz_call_id call = oz_call_post(port, MESSAGE(.op = op), 0);

	MUST(call);
	return call;
}

static inline oz_call_id must_receive(struct oz_port *port)
{
	oz_call_id call = oz_call_receive(port, MESSAGE(.op = 0), -1);

	MUST(call);
	return call;
}

/* Whether no slot of a served port is taken. */
static inline bool has_all_its_room(struct oz_port *port)
{
	oz_call_id calls[OZ_PORT_DEPTH];
	int count = 0;

	while (count < OZ_PORT_DEPTH && (calls[count] = oz_call_post(port, MESSAGE(.op = 0), 0)))
		count++;
	for (int i = 0; i < count; i++)
		MUST(!oz_call_cancel(port, calls[i]));
	return count == OZ_PORT_DEPTH;
}

#endif /* PORTS_H */
