// SPDX-License-Identifier: GPL-2.0
/* Keepers and other users. */
#include <fcntl.h>
#include <sys/stat.h>

#include "harness.h"
#include "keepers.h"

#define PLAYER (2000 + MY_WIDTH)

static bool succeeds_as(uid_t uid, bool (*work)(void))
{
	struct peer child = peer_fork();

	if (!child.pid) {
		become_user(uid);
		_exit(!work());
	}
	return peer_succeeds(child);
}

static bool plants(void)
{
	return !shell("mkdir -m 777 /tmp/objzone-%1$d && ln -s /tmp /tmp/objzone-%1$d.1 && touch /tmp/objzone-%1$d.2",
		      PLAYER);
}

static bool keeps_a_zone(void)
{
	return oz_open("world", MiB, OZ_CREATE | OZ_EXCL | OZ_KEEP | OZ_KEEPER);
}

static bool removes_it(void)
{
	return !oz_remove("world");
}

TEST(as_root__files_that_are_planted_in_tmp_are_no_obstacle)
{
	ASSERT_EQ(0, unsetenv("OBJZONE_DIR") || setenv("XDG_RUNTIME_DIR", "/tmp", 1));
	ASSERT_TRUE(succeeds_as(NOBODY, plants));
	ASSERT_TRUE(succeeds_as(PLAYER, keeps_a_zone));
	EXPECT_FALSE(succeeds_as(NOBODY, removes_it));
	/* The zone is still found once the better names are free again. */
	ASSERT_EQ(0, shell("rmdir /tmp/objzone-%1$d && rm /tmp/objzone-%1$d.[12]", PLAYER));
	EXPECT_FALSE(succeeds_as(PLAYER, keeps_a_zone));
	EXPECT_TRUE(succeeds_as(PLAYER, removes_it));
}

static bool is_turned_away(void)
{
	struct oz_hello hello = { OBJZONE_PROTOCOL, OBJZONE_IOC_BIND, 64, 0, { .name = "world" }, 0 };
	int fd = connect_to("world");

	MUST(fd >= 0);
	send(fd, &hello, sizeof(hello), MSG_NOSIGNAL);
	return recv(fd, &hello, sizeof(hello), 0) <= 0 && ERRNO_OF_NULL(oz_open("world", 0, 0)) == EPERM;
}

TEST(as_root__another_user_cannot_join_even_through_an_open_directory)
{
	use_own_directory();
	ASSERT_NE(NULL, oz_open("world", MiB, OZ_CREATE));
	ASSERT_EQ(0, shell("chmod 755 zones && chmod 777 zones/*"));
	EXPECT_TRUE(succeeds_as(NOBODY, is_turned_away));
}

TEST(as_root__another_users_socket_is_not_taken_for_the_zone)
{
	struct sockaddr_un address = address_of("world");
	struct peer planter;

	use_own_directory();
	ASSERT_EQ(0, mkdir("zones", 0) || chmod("zones", 0777));
	planter = peer_fork();
	if (!planter.pid) {
		int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

		become_user(NOBODY);
		MUST(!bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, 5));
		tell(planter.socket, 0);
		wait_to_be_killed();
	}
	hear(planter.socket);
	ASSERT_EQ(0, chmod("zones", 0700));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("world", 0, 0)));
	EXPECT_NE(NULL, oz_open("world", MiB, OZ_CREATE));
}

static int readers_fd;

static bool cannot_reopen_for_writing(void)
{
	int tried = 0;

	MUST(!prctl(PR_SET_DUMPABLE, 1) && oz_open_fd(readers_fd, OZ_RDONLY));
	for (int fd = 10; fd < 40; fd++) {
		char path[32], target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) < 0 || !strstr(target, "memfd:objzone "))
			continue;
		tried++;
		MUST(ERRNO_OF(open(path, O_RDWR)) == EACCES && ERRNO_OF(fchmod(fd, 0666)) == EPERM);
	}
	return tried == 1;
}

TEST(as_root__another_users_reader_cannot_become_a_writer)
{
	struct oz_zone *zone = private_zone(MiB, OZ_KEEPER);

	readers_fd = oz_share(zone, OZ_RDONLY);
	oz_close(zone);
	EXPECT_TRUE(succeeds_as(NOBODY, cannot_reopen_for_writing));
}

TEST(as_root__a_commit_beyond_the_memory_limit_fails_and_spares_the_program)
{
	enter_cgroup(32 * MiB);
	EXPECT_EQ(ENOMEM, ERRNO_OF_NULL(oz_open(NULL, 64 * MiB, OZ_PRIVATE | OZ_COMMIT | OZ_KEEPER)));
	EXPECT_SAYS("not enough memory");
	EXPECT_EQ(8 * MiB, stat_of(private_zone(8 * MiB, OZ_COMMIT | OZ_KEEPER)).resident_bytes);
}

TEST_HARNESS_MAIN
