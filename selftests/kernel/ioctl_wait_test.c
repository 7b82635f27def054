// SPDX-License-Identifier: GPL-2.0
/* The ioctls for sleeping and waking, the status page, and poll(). */
#include <poll.h>
#include <signal.h>

#include "harness.h"

#define FOREVER UINT64_MAX

static const volatile struct objzone_status *status_of(int fd)
{
	void *anchor = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, OBJZONE_MMAP_ANCHOR);

	MUST(anchor != MAP_FAILED);
	return anchor;
}

/* It shares the client of @fd, so its end is no departure. */
static struct peer start_sleeper(int fd, uint32_t handle, uint32_t value)
{
	struct peer peer = peer_fork();

	if (!peer.pid) {
		tell(peer.socket, 0);
		_exit(-CALL(fd, WAIT, wait, FOREVER, handle, value, status_of(fd)->departures, 0));
	}
	hear(peer.socket);
	peer_await_sleep(peer);
	return peer;
}

TEST(the_status_counts_arrivals_and_departures)
{
	int fd = raw_open();
	const volatile struct objzone_status *status;

	ASSERT_EQ(0, CALL(fd, BIND, bind, .size = MiB, .flags = OBJZONE_PRIVATE, .last_client = 40));
	status = status_of(fd);
	close(raw_mint(fd, 0));
	raw_mint(fd, OBJZONE_RDONLY);

	EXPECT_EQ(40, status->last_saved + 0);
	EXPECT_EQ(43, status->last_joined + 0);
	EXPECT_EQ(1, status->departures + 0);
	EXPECT_TRUE(is_filled((const char *)status + 12, 0, PAGE - 12));
}

TEST(a_wait_sleeps_only_while_nothing_has_changed)
{
	int fd = raw_private(MiB);
	uint32_t word = raw_alloc(fd, 4, 0);

	EXPECT_EQ(-ETIMEDOUT, CALL(fd, WAIT, wait, .handle = word));
	EXPECT_EQ(-ETIMEDOUT, CALL(raw_mint(fd, OBJZONE_RDONLY), WAIT, wait, .deadline = 1));
	EXPECT_EQ(0, CALL(fd, WAIT, wait, .deadline = FOREVER, .handle = word, .value = 1));
	close(raw_mint(fd, 0));
	EXPECT_EQ(0, CALL(fd, WAIT, wait, .deadline = FOREVER, .handle = word));
}

TEST(sleepers_wake_oldest_first_and_only_for_their_word)
{
	int fd = raw_private(MiB);
	uint32_t word = raw_alloc(fd, 4096, 0);
	struct peer first = start_sleeper(fd, word, 0), second = start_sleeper(fd, word, 0);

	for (uint32_t other = word + 4; other < word + 4096; other += 4)
		ASSERT_EQ(0, CALL(fd, WAKE, wake, .handle = other, .count = 9));
	ASSERT_EQ(1, CALL(fd, WAKE, wake, .handle = word, .count = 1));
	EXPECT_TRUE(peer_succeeds(first));
	ASSERT_EQ(1, CALL(fd, WAKE, wake, .handle = word, .count = UINT32_MAX));
	EXPECT_TRUE(peer_succeeds(second));
}

TEST(a_departure_wakes_every_sleeper)
{
	int fd = raw_private(MiB);
	struct peer on_word = start_sleeper(fd, 1, 0), on_nothing = start_sleeper(fd, 0, 0);

	close(raw_mint(fd, 0));
	EXPECT_TRUE(peer_succeeds(on_word));
	EXPECT_TRUE(peer_succeeds(on_nothing));
}

TEST(a_killed_or_stopped_sleeper_takes_no_wake_up)
{
	int fd = raw_private(MiB);
	struct peer stopped = start_sleeper(fd, 1, 0), killed = start_sleeper(fd, 1, 0);

	peer_kill(killed);
	peer_stop(stopped);
	EXPECT_EQ(0, CALL(fd, WAKE, wake, .handle = 1, .count = 1));
	kill(stopped.pid, SIGCONT);
	peer_await_sleep(stopped);
	EXPECT_EQ(1, CALL(fd, WAKE, wake, .handle = 1, .count = 1));
	EXPECT_TRUE(peer_succeeds(stopped));
}

TEST(a_gate_stays_armed_while_it_has_sleepers)
{
	int fd = raw_private(MiB);
	uint32_t word = raw_alloc(fd, 4, 0);
	uint32_t *gate = (uint32_t *)(raw_map(fd) + word - 1);

	*gate = 1;
	start_sleeper(fd, word, 1);
	start_sleeper(fd, word, 1);
	for (uint32_t i = 0; i < 3; i++) {
		EXPECT_EQ(i < 2, CALL(fd, WAKE, wake, word, 1, OBJZONE_WAKE_GATE, 0));
		EXPECT_EQ(i ? 4 : 3, *gate);
	}
}

TEST(a_client_is_readable_until_it_acknowledges)
{
	int fd = raw_private(MiB), other;
	uint32_t id = 1;

	EXPECT_FALSE(is_readable(fd, 0));
	other = raw_mint(fd, 0);
	EXPECT_FALSE(is_readable(other, 0));
	for (int cause = 0; cause < 3; cause++) {
		if (cause == 1)
			ASSERT_EQ(0, call(other, OBJZONE_IOC_RING, &id));
		if (cause == 2)
			close(other);
		EXPECT_TRUE(is_readable(fd, 0) && is_readable(fd, 0));
		ASSERT_EQ(0, call(fd, OBJZONE_IOC_ACKNOWLEDGE, NULL));
		EXPECT_FALSE(is_readable(fd, 0));
	}
}

TEST(refusals_of_waiting)
{
	int fd = raw_private(MiB), reader = raw_mint(fd, OBJZONE_RDONLY);
	struct pollfd unbound = { raw_open(), POLLIN, 0 };

	EXPECT_REFUSED(fd, ERANGE, CALL(fd, WAIT, wait, .handle = MiB + 5));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAIT, wait, .handle = MiB - 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAIT, wait, .reserved = 1));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, WAIT, wait, .handle = 1));
	EXPECT_REFUSED(fd, EFAULT, call(fd, OBJZONE_IOC_WAIT, NULL));

	EXPECT_REFUSED(fd, ERANGE, CALL(fd, WAKE, wake, .count = 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAKE, wake, .handle = 3, .count = 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAKE, wake, .handle = 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAKE, wake, .handle = 1, .count = 1, .flags = 2));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, WAKE, wake, .handle = 1, .count = 1, .reserved = 1));
	EXPECT_REFUSED(fd, EROFS, CALL(reader, WAKE, wake, .handle = 1, .count = 1));
	EXPECT_REFUSED(fd, EFAULT, call(fd, OBJZONE_IOC_WAKE, NULL));

	EXPECT_REFUSED(fd, ESRCH, call(fd, OBJZONE_IOC_RING, &(uint32_t){ 3 }));
	EXPECT_REFUSED(fd, EROFS, call(reader, OBJZONE_IOC_RING, &(uint32_t){ 1 }));
	EXPECT_EQ(0, call(reader, OBJZONE_IOC_RING, &(uint32_t){ 2 }));
	EXPECT_REFUSED(fd, EFAULT, call(fd, OBJZONE_IOC_RING, NULL));
	EXPECT_REFUSED(fd, EINVAL, call(fd, OBJZONE_IOC_ACKNOWLEDGE, &fd));

	EXPECT_EQ(1, poll(&unbound, 1, 0));
	EXPECT_EQ(POLLERR, unbound.revents);
}

TEST_HARNESS_MAIN
