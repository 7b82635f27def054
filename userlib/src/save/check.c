// SPDX-License-Identifier: MIT
/* Checking a whole zone. */
#include <stdio.h>

#include "save/private.h"

struct damage {
	struct oz_zone *zone;
	struct objzone_block first;
	struct objzone_block below;
	uint32_t count;
};

static int find_damage(const struct objzone_block *block, void *arg)
{
	struct damage *damage = arg;

	if (oz_is_damaged(block) && !damage->count++)
		damage->first = *block;
	if (!damage->count)
		damage->below = *block;
	return oz_debug_check(damage->zone, block);
}

int oz_do_check(struct oz_zone *zone)
{
	char neighbour[128] = "it has no lower neighbour";
	struct damage damage = { .zone = zone };
	int ret = oz_walk(zone, find_damage, &damage);

	if (ret || !damage.count)
		return ret;

	if (damage.below.status == OBJZONE_BLOCK_LIVE)
		snprintf(neighbour, sizeof(neighbour),
			 "its lower neighbour, object %#x of %u bytes, may have overrun",
			 damage.below.handle, damage.below.size);
	else if (damage.below.status == OBJZONE_BLOCK_CACHED)
		snprintf(neighbour, sizeof(neighbour),
			 "its lower neighbour, object %#x, has been freed and may have overrun",
			 damage.below.handle);

	return oz_fail(-EUCLEAN,
		       "the header of object %#x %s; %s; damaged blocks in all: %u, which oz_repair() releases",
		       damage.first.handle,
		       damage.first.status == OBJZONE_BLOCK_ORPHAN ?
				"names an owner that is not a client" : "has been overwritten",
		       neighbour, damage.count);
}

int oz_check(struct oz_zone *zone)
{
	return oz_result(oz_do_check(zone));
}
