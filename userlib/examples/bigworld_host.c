// SPDX-License-Identifier: MIT
/* The 64-bit side: fill the world, and then run the walker on it. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bigworld.h"
#include "demo.h"

#define SCENERY_BUDGET (128 << 10)

static oz_handle make_region(struct oz_zone *zone, struct oz_pool *pool, uint32_t number)
{
	oz_handle handle = oz_alloc(zone, sizeof(struct region), 0);
	struct region *region = oz_ptr(zone, handle);

	must(region != NULL);
	for (int i = 0; i < CREATURES; i++) {
		struct creature *creature;

		region->creatures[i] = oz_alloc(zone, sizeof(*creature), 0);
		creature = oz_ptr(zone, region->creatures[i]);
		must(creature != NULL);
		*creature = (struct creature){ region->creatures[i], number };
	}

	region->scenery = oz_group_create(pool);
	for (uint32_t i = 0; i < PROPS; i++) {
		region->props[i] = oz_stub_create(pool, region->scenery, number * PROPS + i, 1000 << i);
		must(region->scenery && region->props[i]);
	}
	region->land = oz_alloc(zone, LAND_SIZE, 0);
	must(region->land != 0);
	return handle;
}

int main(int argc, char **argv)
{
	struct oz_zone *zone;
	struct oz_pool *pool;
	struct atlas *atlas;
	struct oz_stat stat;
	pid_t walker;
	int status;

	if (argc != 2)
		errx(2, "usage: bigworld_host WALKER-PROGRAM");
	zone = oz_open("bigworld", WORLD_SIZE, OZ_CREATE | OZ_EXCL | OZ_EXACT);
	pool = zone ? oz_pool_open(zone, "scenery", SCENERY_BUDGET, NULL, NULL) : NULL;
	must(pool != NULL);
	atlas = oz_ptr(zone, oz_name_find_or_create(zone, "atlas", 0, sizeof(*atlas), NULL, NULL));
	must(atlas != NULL);
	for (uint32_t i = 0; i < REGIONS; i++)
		atlas->regions[i] = make_region(zone, pool, i);

	must(!oz_stat(zone, &stat));
	speak();
	printf("%u objects reach up to %u MiB, of which %u are resident\n", (unsigned int)stat.objects,
	       (unsigned int)(stat.high_water >> 20), (unsigned int)(stat.resident_bytes >> 20));
	fflush(stdout);

	if (posix_spawn(&walker, argv[1], NULL, NULL, argv + 1, environ))
		errx(1, "cannot start %s", argv[1]);
	expect(waitpid(walker, &status, 0) == walker && !status, "the walker succeeds");
	must(!oz_check(zone));
	oz_pool_close(pool);
	oz_close(zone);
	return 0;
}
