// SPDX-License-Identifier: GPL-2.0
/* The library's descriptors stay out of the program's way. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/host.h>
#include <objzone/peer.h>
#include <objzone/save.h>

#include "harness.h"

static void close_low_fds(void)
{
	for (int fd = 0; fd < 10; fd++)
		close(fd);
}

static bool low_fds_are_closed(void)
{
	for (int fd = 0; fd < 10; fd++) {
		if (fcntl(fd, F_GETFD) >= 0)
			return false;
	}
	return true;
}

static void look_during_progress(uint64_t done UNUSED, uint64_t total UNUSED, void *looks)
{
	MUST(low_fds_are_closed());
	++*(int *)looks;
}

static int look_during_visit(const struct oz_zone_info *zone UNUSED, void *unused UNUSED)
{
	return !low_fds_are_closed();
}

static void in_a_child(void (*work)(void))
{
	struct peer child = peer_fork();

	if (!child.pid) {
		enter_scratch();
		close_low_fds();
		work();
		_exit(0);
	}
	MUST(peer_succeeds(child));
}

static void use_everything(void)
{
	struct oz_zone *zone = oz_open("named", MiB, OZ_CREATE);
	int looks = 0, status;

	MUST(zone && oz_share(zone, 0) >= 10 && oz_peer_fd(zone) >= 10);
	MUST(!oz_zone_foreach(look_during_visit, NULL));
	oz_progress_watch(look_during_progress, &looks);
	MUST(!oz_save(zone, "save") && oz_load("save", NULL, UNNAMED | OZ_RDONLY) && oz_save_open("save"));
	MUST(looks == 3 && low_fds_are_closed());
	if (!fork())
		_exit(!oz_alloc(zone, 1, 0) || !low_fds_are_closed());
	MUST(wait(&status) > 0 && !status);
}

TEST(shared__none_is_below_10)
{
	in_a_child(use_everything);
}

static void *log_for_ever(void *unused)
{
	for (;;) {
		for (int fd = 0; fd < 3; fd++)
			MUST(write(fd, "a log line\n", 11) < 0 && errno == EBADF);
	}
	return unused;
}

static void save_beside_a_logger(void)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, log_for_ever, NULL));
	for (uint32_t round = scaled(100); round; round--) {
		struct oz_zone *loaded = oz_save(zone, "save") ? NULL : oz_load("save", NULL, UNNAMED);

		MUST(loaded);
		oz_close(loaded);
	}
}

TEST(none_is_a_standard_stream_even_for_a_moment)
{
	in_a_child(save_beside_a_logger);
}

static void write_to_every_fd(uint64_t done UNUSED, uint64_t total UNUSED, void *unused UNUSED)
{
	for (int fd = 10; fd < 20; fd++)
		errno = (int)write(fd, "x", 1);
}

TEST(a_stray_write_into_a_new_save_keeps_the_old_one)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));
	oz_progress_watch(write_to_every_fd, NULL);
	EXPECT_EQ(EBADF, ERRNO_OF(oz_save(zone, "save")));
	EXPECT_SAYS("the program wrote to");
	oz_progress_watch(NULL, NULL);
	EXPECT_NE(NULL, oz_save_open("save"));
}

TEST_HARNESS_MAIN
