// SPDX-License-Identifier: GPL-2.0
/* What the sweep after a client's end reads, and takes back. */
#include <objzone/inspect.h>

#include "harness.h"

#define REGION	(1U << OBJZONE_REGION_SHIFT)

/* Give each region one small object, at its start, and a large one. */
static struct oz_zone *zone_of_regions(void)
{
	struct oz_zone *zone = private_zone(8 * REGION, 0), *exact = second_client(zone, OZ_EXACT);

	for (int i = 0; i < 8; i++) {
		must_alloc(exact, 16, 0);
		must_alloc(exact, REGION - 48, 0);
	}
	return zone;
}

/* Only a sweep that visits the region can release an object that is claimed behind the library's back. */
static void lay_bait(struct oz_zone *zone, oz_handle object)
{
	header_at(oz_ptr(zone, object))->word |= objzone_word(0, oz_client_id(zone), 0);
}

TEST(shared__a_death_sweeps_the_regions_that_the_client_touched_and_no_others)
{
	struct oz_zone *zone = zone_of_regions();
	struct peer child;

	/* The child must not take its parent's mark of this region for its own. */
	ASSERT_OK(oz_free(zone, 17));
	ASSERT_EQ(17, must_alloc(zone, 16, 0));
	child = peer_fork();
	if (!child.pid) {
		MUST(!oz_free(zone, 17) && !oz_free(zone, 17 + REGION));
		MUST(!oz_free(zone, 17 + 2 * REGION) && must_alloc(zone, 16, OZ_OWNED) == 17 + 2 * REGION);
		MUST(!oz_owner_take(zone, 17 + 3 * REGION));
		lay_bait(zone, 17 + 4 * REGION);
		lay_bait(zone, 17 + 7 * REGION);
		tell(child.socket, 0);
		wait_to_be_killed();
	}
	hear(child.socket);
	peer_kill(child);

	EXPECT_EQ(0, reclaimable_bytes(zone));
	for (uint32_t region = 0; region < 8; region++) {
		struct oz_block_info block;

		EXPECT_EQ(region < 4 ? -1 : 0, oz_block_at(zone, 17 + region * REGION, &block));
	}
}

TEST(shared__a_client_without_caches_is_swept_by_region_too)
{
	struct oz_zone *zone = zone_of_regions(), *exact = second_client(zone, OZ_EXACT);
	struct oz_block_info block;

	ASSERT_OK(oz_owner_take(exact, 17));
	lay_bait(exact, 17 + REGION);
	oz_close(exact);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_block_at(zone, 17, &block)));
	EXPECT_EQ(0, oz_block_at(zone, 17 + REGION, &block));
}

TEST_HARNESS_MAIN
