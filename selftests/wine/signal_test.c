// SPDX-License-Identifier: GPL-2.0
/* A Linux process that shares a zone with a Windows one, and sends that signals. */
#include <signal.h>
#include <sys/wait.h>

#include "harness.h"
#undef MUST
#include "protocol.h"

FIXTURE(front) { };

FIXTURE_VARIANT(front) {
	const char *program;
};

FIXTURE_VARIANT_ADD(front, win32) { "win32/front_test.exe" };
FIXTURE_VARIANT_ADD(front, win64) { "win64/front_test.exe" };

FIXTURE_SETUP(front) { }
FIXTURE_TEARDOWN(front) { }

TEST_F(front, is_not_dead_while_stopped_and_is_swept_after_sigkill)
{
	struct oz_zone *zone = oz_open("harbour", 16 << 20, OZ_CREATE | OZ_KEEPER);
	struct ship *ship = oz_ptr(zone, oz_name_find_or_create(zone, "ship", ship_type(zone), 0, NULL, NULL));
	struct oz_stat stat;
	uint32_t client;
	pid_t front;

	ASSERT_NE(NULL, ship);
	front = fork();
	ASSERT_LE(0, front);
	if (!front) {
		execl("/bin/sh", "sh", "-c", "exec wine \"$TEST_ROOT/$0\" victim", variant->program, NULL);
		_exit(127);
	}
	ASSERT_OK(oz_event_wait(zone, &ship->event, PATIENCE_MS));
	client = (uint32_t)ship->gold;
	ASSERT_EQ(0, kill(front, SIGSTOP));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_peer_wait(zone, client, 1000)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, &ship->mutex, 0)));

	ASSERT_EQ(0, kill(front, SIGKILL));
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, &ship->mutex, PATIENCE_MS));
	ASSERT_OK(oz_tx_commit(oz_tx_begin(zone, &ship->lock, 0)));
	ASSERT_OK(oz_stat(zone, &stat) ?: oz_check(zone));
	EXPECT_EQ(0, ship->gold);
	EXPECT_EQ(1, stat.objects);
	waitpid(front, NULL, 0);
}

TEST_HARNESS_MAIN
