/* SPDX-License-Identifier: MIT */
/* What game.c and host.c agree on. No pointers and no longs, so it has one layout. */
#ifndef WORLD_H
#define WORLD_H

#include <unistd.h>

#include "demo.h"

#define ENTITIES	3
#define PARTICLES	1000

/* The descriptors that the host starts the game with. */
#define ZONE_FD		10
#define TURN_FD		11

struct monster {
	char name[16];
	int32_t health;
	float speed;
};

/* As in a script VM, a variable is a 32-bit slot that holds the address of a field. */
struct entity {
	oz_handle script;
	oz_handle health_slot;
};

struct world {
	struct entity entities[ENTITIES];
};

/* The two sides take turns, and pass one handle each time. */
static inline void end_turn(int fd, oz_handle handle)
{
	fflush(stdout);
	if (write(fd, &handle, sizeof(handle)) != sizeof(handle))
		err(1, "cannot reach the other side");
}

static inline oz_handle await_turn(int fd)
{
	oz_handle handle;

	if (read(fd, &handle, sizeof(handle)) != sizeof(handle))
		errx(1, "the other side is gone");
	return handle;
}

#endif /* WORLD_H */
