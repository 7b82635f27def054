/* SPDX-License-Identifier: MIT */
/*
 * objzone-keeper --relay: the Linux half of one Windows process. os/relay.h has what is said.
 * Only that process has its pipes, and could do anything that it asks of us, so it is trusted.
 */
#ifndef RELAY_H
#define RELAY_H

#include "os/private.h"
#include "os/relay.h"

/**
 * struct call - a request, which becomes its answer
 * @message: its header
 * @bytes: what follows that, and room for a zero
 */
struct call {
	struct oz_relay_message message;
	char bytes[OZ_RELAY_MOST_BYTES + 1];
};

/* calls.c */
int call_run(struct call *call, uint32_t request_size);

/* host.c */
int host_start(struct call *call, uint32_t request_size);
int host_call(struct call *call);

#endif /* RELAY_H */
