// SPDX-License-Identifier: GPL-2.0
/* The caps on what one user can have, and where a zone's memory comes from. */
#include <sched.h>
#include <sys/mount.h>

#include <objzone/name.h>

#include "harness.h"

static const char *const parameters[] = { "max_zones", "max_clients", "max_kept_mb", "max_names" };

FIXTURE(limit) {
	uint64_t defaults[ARRAY_SIZE(parameters)];
};

FIXTURE_SETUP(limit)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		self->defaults[i] = set_parameter(parameters[i], 100);
}

FIXTURE_TEARDOWN_PARENT(limit)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		set_parameter(parameters[i], self->defaults[i]);
}

TEST_F(limit, zones)
{
	struct oz_zone *first;

	set_parameter("max_zones", 2);
	first = private_zone(MiB, 0);
	ASSERT_NE(NULL, oz_open("a", MiB, OZ_CREATE));
	EXPECT_EQ(EDQUOT, ERRNO_OF_NULL(oz_open("b", GiB, OZ_CREATE | OZ_COMMIT)));
	EXPECT_SAYS("max_zones");
	EXPECT_EQ(-EDQUOT, CALL(raw_open(), ALLOC, alloc, .size = 1));
	EXPECT_NE(NULL, oz_open("a", 0, 0));

	oz_close(first);
	EXPECT_NE(NULL, oz_open("b", MiB, OZ_CREATE));
	become_user(NOBODY);
	EXPECT_NE(NULL, oz_open("c", MiB, OZ_CREATE));
}

TEST_F(limit, clients)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int shared = oz_share(zone, 0), spare = oz_share(zone, 0);

	set_parameter("max_clients", 3);
	EXPECT_EQ(EUSERS, ERRNO_OF(oz_share(zone, 0)));
	EXPECT_EQ(EUSERS, ERRNO_OF_NULL(oz_open(NULL, 0, 0)));
	EXPECT_SAYS("max_clients");
	close(spare);
	EXPECT_NE(-1, oz_share(zone, 0));

	/* A guest's clients count against the guest. */
	become_user(NOBODY);
	EXPECT_NE(NULL, oz_open_fd(shared, 0));
}

TEST_F(limit, kept_bytes)
{
	oz_close(oz_open("a", 60 * MiB, OZ_CREATE | OZ_KEEP));
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_open("b", 41 * MiB, OZ_CREATE | OZ_KEEP)));
	EXPECT_SAYS("max_kept_mb");
	EXPECT_NE(NULL, oz_open("b", 41 * MiB, OZ_CREATE | OZ_EXCL));
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_open("b", 0, OZ_KEEP)));

	EXPECT_EQ(0, oz_remove("a"));
	EXPECT_NE(NULL, oz_open("b", 0, OZ_KEEP));
	EXPECT_EQ(0, oz_remove("b"));
}

TEST_F(limit, names)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, 1, 0);
	char name[16];

	/* The names of freed objects do not pile up against it. */
	for (int i = 0; i < 1000; i++) {
		snprintf(name, sizeof(name), "%d", i);
		ASSERT_OK(oz_free(zone, oz_name_find_or_create(zone, name, 0, 1, NULL, NULL)));
		snprintf(name, sizeof(name), "kept %d", i);
		ASSERT_OK(oz_name_publish(zone, name, object) || (i >= 50 && oz_name_remove(zone, name)));
	}
	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));

	set_parameter("max_names", 49);
	EXPECT_EQ(EDQUOT, ERRNO_OF_NULL(oz_name_find_or_create(zone, "more", 0, 1, NULL, NULL)));
	EXPECT_SAYS("max_names");
	EXPECT_EQ(EDQUOT, ERRNO_OF_NULL(oz_load("save", "loaded", 0)));
	EXPECT_SAYS("max_names");
	EXPECT_EQ(1, stat_of(zone).objects);
}

TEST(pages_and_metadata_are_charged_to_the_cgroup)
{
	struct oz_zone *zone;
	uint64_t before;

	enter_cgroup(GiB);
	zone = private_zone(GiB, 0);
	before = read_number("memory.current", "");

	/* The module touches these pages, and this process never does. */
	for (int i = 0; i < 1024; i++)
		must_alloc(zone, 20000, 0);
	EXPECT_GT(read_number("memory.current", ""), before + 3 * MiB);

	before = read_number("memory.current", "");
	must_alloc(zone, 900 * MiB, 0);
	EXPECT_GT(stat_of(zone).metadata_bytes, 8 * MiB);
	EXPECT_GT(read_number("memory.current", ""), before + stat_of(zone).metadata_bytes - MiB);
}

TEST(commit_gets_all_the_memory_now)
{
	struct oz_zone *zone = private_zone(4 * MiB, OZ_COMMIT);

	must_alloc(zone, 3 * MiB, OZ_ZERO);
	EXPECT_EQ(4 * MiB, stat_of(zone).resident_bytes);
}

TEST(at_a_cgroups_limit_commit_and_alloc_give_an_errno)
{
	struct oz_zone *zone;

	enter_cgroup(4 * MiB);
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_open("big", 64 * MiB, OZ_CREATE | OZ_COMMIT)));
	EXPECT_SAYS("not enough memory");
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("big", 0, 0)));

	/* The block map alone for this would take 8 MiB. */
	zone = private_zone(GiB, 0);
	EXPECT_EQ(-ENOMEM, CALL(oz_share(zone, 0), ALLOC, alloc, .size = GiB - 16));
	EXPECT_LT(read_number("memory.current", ""), 3 * MiB);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(a_long_commit_can_be_killed)
{
	struct peer peer;

	enter_cgroup(2 * GiB);
	peer = peer_fork();
	if (!peer.pid)
		_exit(!oz_open("slow", GiB, OZ_CREATE | OZ_COMMIT | OZ_KEEP));
	while (read_number("memory.current", "") < 4 * MiB)
		usleep(1000);
	peer_kill(peer);
	EXPECT_LT(read_number("memory.peak", ""), GiB);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("slow")));
}

TEST(a_full_dev_shm_does_not_matter)
{
	struct oz_zone *zone;

	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount("none", "/dev/shm", "tmpfs", 0, "size=4k"));
	ASSERT_NE(0, shell("dd if=/dev/zero of=/dev/shm/full 2>/dev/null"));

	zone = oz_open("roomy", 4 * MiB, OZ_CREATE);
	ASSERT_NE(NULL, zone);
	paint(zone, must_alloc(zone, MiB, 0), MiB, 0);
	EXPECT_GT(stat_of(zone).resident_bytes, MiB);
}

TEST_HARNESS_MAIN
