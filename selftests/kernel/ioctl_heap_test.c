// SPDX-License-Identifier: GPL-2.0
/* Marking, reserving, resizing and readers' ids, through the device. core_test.c has the fine points. */
#include <fcntl.h>

#include <objzone/peer.h>

#include "harness.h"

TEST(a_client_is_swept_only_where_it_has_marked)
{
	int fd = raw_private(MiB), marking = raw_mint(fd, 0);
	uint32_t low = raw_alloc(fd, MiB / 2, 0), high = raw_alloc(fd, 1, 0);
	uint64_t held = objzone_word(OBJZONE_STATE_HELD, raw_info(marking).client.id, 0);
	char *base = raw_map(fd);

	EXPECT_REFUSED(fd, ERANGE, CALL(marking, MARK, mark, MiB, 1));
	EXPECT_REFUSED(fd, EFAULT, call(marking, OBJZONE_IOC_MARK, NULL));
	ASSERT_EQ(0, CALL(marking, MARK, mark, high - 17, 16));
	header_at(base + low - 1)->word = held;
	header_at(base + high - 1)->word = held;
	close(marking);
	EXPECT_EQ(1, raw_stat(fd).blocks);
	EXPECT_EQ(OBJZONE_BLOCK_ORPHAN, raw_lookup(fd, low).status);
}

TEST(a_block_placed_apart_can_grow)
{
	struct objzone_alloc object = { .size = 20000 - 16 };
	int fd = raw_private(64 * MiB), reader = raw_mint(fd, OBJZONE_RDONLY);
	static const struct objzone_alloc unwritable = { .size = 20000 };

	EXPECT_EQ(-EFAULT, call(fd, OBJZONE_IOC_ALLOC_APART, (void *)&unwritable));
	ASSERT_EQ(0, call(fd, OBJZONE_IOC_ALLOC_APART, &object));
	EXPECT_EQ(17 + 20000, object.handle);

	EXPECT_REFUSED(fd, EROFS, CALL(reader, RESIZE, resize, object.handle, object.serial, MiB, 0));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, RESIZE, resize, object.handle, object.serial, MiB, 1));
	EXPECT_REFUSED(fd, ENOSPC, CALL(fd, RESIZE, resize, object.handle, object.serial, 64 * MiB, 0));
	ASSERT_EQ(0, CALL(fd, RESIZE, resize, object.handle, object.serial, 64 * MiB - 20000, 0));
	EXPECT_EQ(64 * MiB - 20000, raw_lookup(fd, object.handle).length);
	EXPECT_EQ(20000 - 16, raw_lookup(fd, object.handle).size);
	EXPECT_TRUE(raw_clear(fd));
}

/* A zone called "old", whose only client has the last id that a reader could have taken. */
static int zone_with_half_its_ids_gone(void)
{
	int fd = raw_open();

	MUST(!CALL(fd, BIND, bind, .size = MiB, .flags = OBJZONE_PRIVATE,
		   .last_client = OBJZONE_MAX_READER - 1));
	MUST(!CALL(fd, PUBLISH, publish, .name = "old"));
	return fd;
}

TEST(readers_that_mint_or_open_leave_writers_their_ids)
{
	int fd = zone_with_half_its_ids_gone(), reader = raw_mint(fd, OBJZONE_RDONLY);
	int opened = open(OBJZONE_DEVICE, O_RDONLY);

	EXPECT_EQ(OBJZONE_FIRST_SPARE, raw_info(reader).client.id);
	EXPECT_EQ(OBJZONE_FIRST_SPARE + 1, raw_info(raw_mint(reader, OBJZONE_RDONLY)).client.id);
	ASSERT_EQ(0, CALL(opened, BIND, bind, .name = "old"));
	EXPECT_EQ(OBJZONE_FIRST_SPARE + 2, raw_info(opened).client.id);
	EXPECT_EQ(OBJZONE_MAX_READER + 1, raw_info(raw_mint(fd, 0)).client.id);
}

static int describe(const struct oz_peer_event *event, void *text)
{
	sprintf((char *)text + strlen(text), "%c%u ", event->kind == OZ_PEER_JOINED ? '+' : '-',
		event->client.id - OBJZONE_FIRST_SPARE);
	return 0;
}

TEST(a_reader_with_a_spare_id_forks_and_shares_and_is_a_peer)
{
	struct oz_zone *zone, *reader;
	struct peer child;
	char events[100] = "";

	zone_with_half_its_ids_gone();
	zone = oz_open("old", 0, 0);
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_peer_wait(zone, OBJZONE_FIRST_SPARE, 0)));
	reader = oz_open("old", 0, OZ_RDONLY);
	ASSERT_LE(0, oz_peer_fd(zone));

	close(oz_share(reader, OZ_RDONLY));
	ASSERT_OK(oz_peer_dispatch(zone, describe, events));
	EXPECT_FALSE(is_readable(oz_peer_fd(zone), 0));
	ASSERT_LE(0, oz_share(reader, OZ_RDONLY));
	EXPECT_TRUE(is_readable(oz_peer_fd(zone), 0));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_peer_wait(zone, oz_client_id(reader), 0)));
	oz_close(reader);
	ASSERT_OK(oz_peer_dispatch(zone, describe, events));
	EXPECT_STREQ("+1 -1 +2 -0 ", events);

	reader = oz_open("old", 0, OZ_RDONLY);
	child = peer_fork();
	if (!child.pid)
		_exit(oz_client_id(reader) != OBJZONE_FIRST_SPARE + 4 || oz_check(reader));
	EXPECT_TRUE(peer_succeeds(child));
	EXPECT_EQ(0, oz_peer_wait(zone, OBJZONE_FIRST_SPARE + 4, -1));
}

TEST(a_lease_can_have_any_length_up_to_the_limit)
{
	struct objzone_lease lease = { .count = OBJZONE_MAX_LEASE };
	int fd = raw_private(MiB);

	EXPECT_REFUSED(fd, EINVAL, CALL(fd, LEASE, lease, 0, 0));
	EXPECT_REFUSED(fd, E2BIG, CALL(fd, LEASE, lease, 0, OBJZONE_MAX_LEASE + 1));
	ASSERT_EQ(0, CALL(fd, LEASE, lease, 0, 5) || call(fd, OBJZONE_IOC_LEASE, &lease));
	EXPECT_EQ(6, lease.first);
	EXPECT_EQ(5 + OBJZONE_MAX_LEASE, raw_stat(fd).last_serial);
}

TEST_HARNESS_MAIN
