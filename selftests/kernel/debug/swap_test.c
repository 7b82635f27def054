// SPDX-License-Identifier: GPL-2.0
/* A zone's pages in swap. Needs the debug kernel, which has a RAM disk built in. */
#include <objzone/view.h>

#include "harness.h"

#define OBJECTS 200

FIXTURE(swap) {
};

FIXTURE_SETUP(swap)
{
	ASSERT_EQ(0, shell("mkswap /dev/ram0 >/dev/null && swapon /dev/ram0"));
	enter_cgroup(GiB);
}

FIXTURE_TEARDOWN_PARENT(swap)
{
	EXPECT_EQ(0, shell("swapoff /dev/ram0"));
}

static void swap_out(int fd)
{
	while (raw_stat(fd).resident_bytes > OBJECTS * PAGE / 4)
		shell("echo 1M 2>/dev/null >memory.reclaim");
}

TEST_F(swap, the_module_reads_and_writes_swapped_headers)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT), *owner = second_client(zone, 0);
	int fd = oz_share(zone, 0);
	oz_handle objects[OBJECTS];

	for (int i = 0; i < OBJECTS; i++)
		objects[i] = must_alloc(zone, PAGE - 16, 0);
	swap_out(fd);
	for (int i = 0; i < OBJECTS; i += 2)
		ASSERT_OK(oz_owner_give(zone, objects[i], oz_client_id(owner)));
	swap_out(fd);
	oz_close(owner);
	swap_out(fd);
	EXPECT_EQ(0, oz_check(zone));
	EXPECT_EQ(OBJECTS / 2, stat_of(zone).objects);
}

TEST_F(swap, a_page_in_swap_is_no_hole)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT);
	static char copy[MiB];
	oz_handle object = must_alloc(zone, sizeof(copy), 0);

	memset(oz_ptr(zone, object), 1, sizeof(copy));
	swap_out(oz_share(zone, 0));
	ASSERT_OK(oz_read(zone, object, copy, sizeof(copy)));
	EXPECT_TRUE(is_filled(copy, 1, sizeof(copy)));
}

TEST_HARNESS_MAIN
