/* SPDX-License-Identifier: MIT */
/* A front starts a host program, of either width, on its zone. */
#ifndef OBJZONE_HOST_H
#define OBJZONE_HOST_H

#include <objzone/inspect.h>

OZ_BEGIN_

/**
 * oz_host_launch() - start a host, and wait until it is ready
 * @zone: the zone, which may be private. It passes by descriptor.
 * @argv: the program, looked for in PATH if it has no slash, then its arguments and NULL
 * @timeout_ms: the longest to wait; negative for no limit
 * @host: the result: the host's client, and the pid of the child, to wait for in the end
 *
 * Return: 0, or -1 with no child left. errno is that of exec, ETIMEDOUT, or
 * EHOSTDOWN if the host gave up or ended; the message has its reason or status.
 */
OZ_API int oz_host_launch(struct oz_zone *zone, const char *const argv[], int timeout_ms,
			  struct oz_client_info *host);

/**
 * oz_host_open() - in a host, open the front's zone
 * @flags: OZ_RDONLY, OZ_EXACT
 *
 * Return: the zone, or NULL. errno is ENOENT if no front launched this process.
 */
OZ_API struct oz_zone *oz_host_open(unsigned int flags);

/**
 * oz_host_front() - the client that launched this host, as for oz_peer_wait()
 * @zone: from oz_host_open()
 *
 * Return: its id, or 0 for any other zone.
 */
OZ_API uint32_t oz_host_front(const struct oz_zone *zone);

/**
 * oz_host_ready() - let the front's oz_host_launch() succeed
 * @zone: from oz_host_open(). Serve its ports first.
 *
 * Return: 0, or -1 with errno EPIPE if the front is gone.
 */
OZ_API int oz_host_ready(struct oz_zone *zone);

/**
 * oz_host_fail() - make the front's oz_host_launch() fail, whereupon it kills this process
 * @zone: from oz_host_open(). Clean up first.
 * @reason: for the front's message; cut at 1,000 bytes
 *
 * Return: as oz_host_ready().
 */
OZ_API int oz_host_fail(struct oz_zone *zone, const char *reason);

OZ_END_

#endif /* OBJZONE_HOST_H */
