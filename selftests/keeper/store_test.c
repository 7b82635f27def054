// SPDX-License-Identifier: GPL-2.0
/* A kept zone that nobody has open: it needs no process, and is never silently made anew. */
#include <sys/stat.h>

#include <objzone/arena.h>
#include <objzone/inspect.h>
#include <objzone/name.h>
#include <objzone/save.h>

#include "harness.h"
#include "keepers.h"
#include "sample.h"

FIXTURE(kept) {
	struct oz_zone *zone;
	pid_t keeper;
	char file[sizeof("zones/") + OZ_NAME_FILE_SIZE];
};

FIXTURE_SETUP(kept)
{
	use_own_directory();
	adopt_keepers();
	self->zone = oz_open("world", 16 * MiB, OZ_CREATE | OZ_KEEP);
	ASSERT_NE(NULL, self->zone);
	sample_build(self->zone);
	/* What its first client owns would not be in the later saves. */
	oz_close(self->zone);
	self->zone = oz_open("world", 0, 0);
	ASSERT_OK(oz_save(self->zone, "before"));
	self->keeper = keeper_of("world");
	oz_socket_name(stpcpy(self->file, "zones/."), "world");
}

FIXTURE_TEARDOWN(kept) {}

static void close_and_await_storing(struct oz_zone *zone, pid_t keeper)
{
	oz_close(zone);
	MUST(!status_of(keeper) && count_files("zones") == 1);
}

static int copy_info(const struct oz_zone_info *zone, void *copy)
{
	*(struct oz_zone_info *)copy = *zone;
	return 0;
}

static struct oz_zone_info listed(void)
{
	struct oz_zone_info info = { .size = 0 };

	MUST(!oz_zone_foreach(copy_info, &info));
	return info;
}

ROLE(save_it)
{
	MUST(!oz_save(oz_open("world", 0, OZ_RDONLY), "after"));
}

TEST_F(kept, needs_no_process_and_comes_back_whole_in_the_other_width)
{
	close_and_await_storing(self->zone, self->keeper);
	EXPECT_EQ(ECHILD, ERRNO_OF(waitpid(-1, NULL, WNOHANG)));
	EXPECT_STREQ("world", listed().name);
	EXPECT_TRUE(listed().flags == OZ_KEEP && listed().size == 16 * MiB && !listed().clients);
	EXPECT_EQ(EEXIST, ERRNO_OF_NULL(oz_open("world", 0, OZ_CREATE | OZ_EXCL)));
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_open("world", 32 * MiB, OZ_CREATE)));
	EXPECT_EQ(EEXIST, ERRNO_OF_NULL(oz_load("before", "world", 0)));

	EXPECT_TRUE(peer_succeeds(peer_start("save_it", NULL, OTHER_WIDTH)));
	EXPECT_EQ(0, shell("cmp before after"));
}

TEST_F(kept, keeps_its_arenas_its_holes_and_its_count_of_clients_each_time)
{
	oz_arena arena = oz_arena_create(self->zone, OZ_TRANSIENT);
	oz_handle sparse = oz_arena_alloc(self->zone, arena, 8 * MiB, 0);
	struct oz_zone *zone = self->zone;

	for (int round = 0; round < 2; round++) {
		uint32_t last_id = oz_client_id(zone);

		close_and_await_storing(zone, keeper_of("world"));
		zone = oz_open("world", 0, 0);
		ASSERT_NE(NULL, zone);
		EXPECT_EQ(last_id + 1, oz_client_id(zone));
		EXPECT_GT(4 * MiB, stat_of(zone).resident_bytes);
	}
	EXPECT_EQ(8 * MiB, oz_size_of(zone, sparse));
	ASSERT_OK(oz_arena_free(zone, arena) || oz_check(zone));
	EXPECT_EQ(-1, oz_size_of(zone, sparse));
}

TEST_F(kept, is_removed_with_its_file)
{
	close_and_await_storing(self->zone, self->keeper);
	ASSERT_OK(oz_remove("world"));
	EXPECT_EQ(0, count_files("zones"));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("world")));
}

TEST_F(kept, outlasts_the_signals_that_end_a_service)
{
	static const int signals[] = { SIGTERM, SIGHUP, SIGINT };
	struct oz_zone *zone;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		ASSERT_EQ(0, kill(self->keeper, signals[i]) || kill(standby_of(self->keeper), signals[i]));
	ASSERT_OK(oz_name_publish(self->zone, "last", must_alloc(self->zone, MiB, 0)));
	close_and_await_storing(self->zone, self->keeper);
	zone = oz_open("world", 0, 0);
	EXPECT_TRUE(zone && oz_name_find(zone, "last"));
}

TEST_F(kept, is_stored_by_a_successor)
{
	pid_t successor;

	/* As if it had been storing the zone. */
	ASSERT_EQ(0, shell("echo half >%s.new", self->file));
	successor = kill_keeper(self->keeper);
	settle(self->zone);
	EXPECT_EQ(2, count_files("zones"));
	close_and_await_storing(self->zone, successor);
	EXPECT_TRUE(peer_succeeds(peer_start("save_it", NULL, MY_WIDTH)));
	EXPECT_EQ(0, shell("cmp before after"));
}

TEST_F(kept, is_reported_as_lost_until_it_is_loaded_or_removed)
{
	struct oz_zone *zone;

	kill_keeper_and_standby(self->keeper);
	oz_close(self->zone);
	EXPECT_EQ(EOWNERDEAD, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE | OZ_KEEP)));
	EXPECT_SAYS("zone 'world' was kept, but has been lost");
	EXPECT_EQ(OZ_KEEP | OZ_LOST, listed().flags);
	EXPECT_EQ(0, shell("objzone ls | grep -q 'keeper (lost) *world$' && objzone ls --json | grep -q '\"trouble\": *\"lost\"'"));

	ASSERT_EQ(0, shell("objzone load before world"));
	zone = oz_open("world", 0, 0);
	ASSERT_NE(NULL, zone);
	kill_keeper_and_standby(keeper_of("world"));
	oz_close(zone);
	EXPECT_EQ(EOWNERDEAD, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	ASSERT_OK(oz_remove("world"));
	EXPECT_EQ(0, stat_of(oz_open("world", MiB, OZ_CREATE)).objects);
}

TEST_F(kept, does_not_go_back_to_an_older_state)
{
	struct oz_zone *zone;

	close_and_await_storing(self->zone, self->keeper);
	zone = oz_open("world", 0, 0);
	kill_keeper_and_standby(keeper_of("world"));
	oz_close(zone);
	EXPECT_EQ(EOWNERDEAD, ERRNO_OF_NULL(oz_open("world", 0, 0)));
}

TEST_F(kept, is_refused_if_its_file_is_cut_short_or_of_another_protocol)
{
	struct file file;

	close_and_await_storing(self->zone, self->keeper);
	file = read_file(self->file);
	write_file(self->file, file.bytes, file.size - 1);
	EXPECT_EQ(EOWNERDEAD, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE)));
	EXPECT_EQ(OZ_KEEP | OZ_LOST, listed().flags);
	file.bytes[0]++;
	write_file(self->file, file.bytes, file.size);
	EXPECT_EQ(EPROTO, ERRNO_OF_NULL(oz_open("world", MiB, OZ_CREATE)));
	EXPECT_SAYS("kept by another release");
	file.bytes[0]--;
	write_file(self->file, file.bytes, file.size);
	EXPECT_NE(NULL, oz_open("world", 0, 0));
}

/* A directory is in the way of the new file. */
TEST_F(kept, stays_in_its_keeper_if_it_cannot_be_written)
{
	ASSERT_EQ(0, shell("mkdir %s.new", self->file));
	oz_close(self->zone);
	usleep(1500000);
	EXPECT_TRUE(peer_succeeds(peer_start("save_it", NULL, MY_WIDTH)));
	EXPECT_EQ(0, shell("cmp before after"));
	EXPECT_EQ(self->keeper, keeper_of("world"));
}

/* systemd-tmpfiles spares a file that has the sticky bit. */
TEST_F(kept, has_files_that_no_cleaner_takes_for_old)
{
	struct stat status;

	EXPECT_TRUE(!stat(address_of("world").sun_path, &status) && status.st_mode & S_ISVTX);
	EXPECT_TRUE(!stat(self->file, &status) && status.st_mode & S_ISVTX);
	close_and_await_storing(self->zone, self->keeper);
	EXPECT_TRUE(!stat(self->file, &status) && (status.st_mode & ALLPERMS) == (S_ISVTX | 0600));
}

TEST_HARNESS_MAIN
