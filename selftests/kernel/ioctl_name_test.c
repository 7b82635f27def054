// SPDX-License-Identifier: GPL-2.0
/* The ioctls for names, and those with which a loader rebuilds a zone. */
#include "harness.h"

#define ADD(fd, object, ...) \
	CALL(fd, NAME_ADD, entry, .handle = object, .serial = raw_lookup(fd, object).serial, __VA_ARGS__)

static int restore(int fd, uint32_t handle, uint32_t length)
{
	return CALL(fd, RESTORE, batch, (uintptr_t)&(struct objzone_extent){ handle, length }, 1, 0);
}

TEST(names_are_listed_by_space_and_then_by_bytes)
{
	int fd = raw_private(MiB);
	uint32_t object = raw_alloc(fd, 1, 0), freed = raw_alloc(fd, 1, 0);
	struct objzone_entry entry = { .space = 0 };
	char order[32] = "";

	ASSERT_EQ(0, ADD(fd, object, .name = "a", .space = 9));
	ASSERT_EQ(0, ADD(fd, object, .name = "\xff"));
	ASSERT_EQ(0, ADD(fd, object, .name = "a"));
	ASSERT_EQ(0, ADD(fd, object, .name = "B"));
	/* More than one hold of the lock drops. */
	for (int i = 1; i < 600; i++)
		ASSERT_EQ(0, ADD(fd, freed, .name = { 'b', 'a' + i / 26, 'a' + i % 26 }));
	ASSERT_EQ(0, CALL(fd, FREE, free, .handle = freed));

	while (strlen(order) < 20 && !call(fd, OBJZONE_IOC_NAME_NEXT, &entry)) {
		EXPECT_EQ(object, entry.handle);
		sprintf(order + strlen(order), "%u%.3s ", entry.space, entry.name);
	}
	EXPECT_STREQ("0B 0a 0\xff 9a ", order);
}

TEST(refusals_of_names)
{
	int fd = raw_private(MiB), other = raw_mint(fd, 0);
	uint32_t object = raw_alloc(fd, 32, 0), theirs = raw_alloc(other, 1, OBJZONE_ALLOC_OWNED);
	struct objzone_entry endless = { .handle = object, .serial = 1 };

	memset(endless.name, 'x', sizeof(endless.name));
	ASSERT_EQ(0, ADD(fd, object, .name = "a"));

	EXPECT_REFUSED(fd, EEXIST, ADD(fd, theirs, .name = "a"));
	EXPECT_REFUSED(fd, EINVAL, ADD(fd, object, .name = ""));
	EXPECT_REFUSED(fd, EINVAL, ADD(fd, object, .name = "b", .space = 256));
	EXPECT_REFUSED(fd, EINVAL, ADD(fd, object, .name = "b", .flags = 4));
	EXPECT_REFUSED(fd, EEXIST, ADD(fd, object, .name = "a", .flags = OBJZONE_NAME_MEND));
	EXPECT_REFUSED(fd, EINVAL, ADD(fd, object, .name = "b", .deadline = 1));
	EXPECT_REFUSED(fd, EBUSY, ADD(fd, theirs, .name = "b", .flags = OBJZONE_NAME_DISOWN));
	EXPECT_REFUSED(fd, ESTALE, CALL(fd, NAME_ADD, entry, .handle = object, .serial = 2, .name = "b"));
	EXPECT_REFUSED(fd, ESTALE, ADD(fd, object + 16, .name = "b"));
	EXPECT_REFUSED(fd, ERANGE, CALL(fd, NAME_ADD, entry, .handle = 0, .name = "b"));
	EXPECT_REFUSED(fd, ENAMETOOLONG, call(fd, OBJZONE_IOC_NAME_ADD, &endless));
	EXPECT_REFUSED(fd, ENAMETOOLONG, call(fd, OBJZONE_IOC_NAME_NEXT, &endless));
	EXPECT_REFUSED(fd, ENOENT, CALL(fd, NAME_FIND, entry, .name = "a", .space = 1));
	EXPECT_REFUSED(fd, ENOENT, CALL(fd, NAME_REMOVE, entry, .name = "b"));
	EXPECT_REFUSED(fd, ETIMEDOUT, CALL(fd, NAME_FIND, entry, .name = "b", .deadline = 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, NAME_FIND, entry, .name = "a", .flags = 1));
}

TEST(a_name_with_a_damaged_object_can_only_be_removed)
{
	int fd = raw_private(MiB);
	uint32_t object = raw_alloc(fd, 1, 0), other = raw_alloc(fd, 1, 0);
	struct objzone_entry entry = { .handle = 1 };

	ASSERT_EQ(0, ADD(fd, object, .name = "a"));
	header_at(raw_map(fd) + object - 1)->size++;
	EXPECT_REFUSED(fd, EUCLEAN, CALL(fd, NAME_FIND, entry, .name = "a"));
	EXPECT_REFUSED(fd, EEXIST, ADD(fd, other, .name = "a"));
	EXPECT_EQ(0, call(fd, OBJZONE_IOC_NAME_NEXT, &entry));
	EXPECT_EQ(0, entry.handle);
	EXPECT_EQ(0, CALL(fd, NAME_REMOVE, entry, .name = "a"));
	EXPECT_EQ(0, ADD(fd, other, .name = "a"));
}

TEST(restore_places_blocks_above_all_others)
{
	struct objzone_extent extents[] = { { 0x111, 32 }, { 0x131, 64 }, { 0x141, 32 } };
	int fd = raw_private(MiB);

	EXPECT_EQ(2, CALL(fd, RESTORE, batch, (uintptr_t)extents, 3, 0));
	EXPECT_EQ(64, raw_lookup(fd, 0x131).length);
	EXPECT_EQ(OBJZONE_BLOCK_DAMAGED, raw_lookup(fd, 0x131).status);

	EXPECT_REFUSED(fd, EBUSY, restore(fd, 0x11, 32));
	EXPECT_REFUSED(fd, EINVAL, restore(fd, 0x1012, 32));
	EXPECT_REFUSED(fd, EINVAL, restore(fd, 0x1011, 16));
	EXPECT_REFUSED(fd, EINVAL, restore(fd, 0x1011, 40));
	EXPECT_REFUSED(fd, ERANGE, restore(fd, MiB - 15, 48));
	EXPECT_REFUSED(fd, ERANGE, restore(fd, 0x1011, 0xfffffff0));
	EXPECT_REFUSED(fd, ERANGE, restore(fd, 1, 32));
	EXPECT_EQ(1, restore(fd, MiB - 15, 32));

	EXPECT_EQ(0x11, raw_alloc(fd, 240, 0));
	EXPECT_EQ(0x171, raw_alloc(fd, 1, 0));
	EXPECT_TRUE(raw_clear(fd));
}

TEST(a_private_zone_can_start_from_saved_counters)
{
	int fd = raw_open();

	EXPECT_EQ(-EINVAL, CALL(fd, BIND, bind, .last_serial = 7));
	EXPECT_EQ(-EOVERFLOW, CALL(fd, BIND, bind, .flags = OBJZONE_PRIVATE,
				   .last_client = OBJZONE_MAX_CLIENT));
	ASSERT_EQ(0, CALL(fd, BIND, bind, .flags = OBJZONE_PRIVATE, .last_serial = 7,
			  .last_client = OBJZONE_MAX_CLIENT - 1));
	EXPECT_EQ(OBJZONE_MAX_CLIENT, raw_info(fd).client.id);
	EXPECT_EQ(8, raw_lookup(fd, raw_alloc(fd, 1, 0)).serial);
	EXPECT_EQ(8, raw_stat(fd).last_serial);
	EXPECT_EQ(OBJZONE_MAX_CLIENT, raw_stat(fd).last_client);
	EXPECT_REFUSED(fd, EOVERFLOW, CALL(fd, MINT, mint, .flags = 0));
}

TEST(only_its_creator_publishes_a_zone_and_only_once)
{
	int fd = raw_private(MiB), minted = raw_mint(fd, 0), rival = raw_open(), joiner = raw_open();
	struct objzone_zone listed = { .id = 0 };

	ASSERT_EQ(0, CALL(rival, BIND, bind, .flags = OBJZONE_CREATE, .name = "taken"));
	EXPECT_REFUSED(fd, EPERM, CALL(minted, PUBLISH, publish, .name = "a"));
	EXPECT_REFUSED(rival, EPERM, CALL(rival, PUBLISH, publish, .name = "a"));
	EXPECT_REFUSED(fd, EEXIST, CALL(fd, PUBLISH, publish, .name = "taken", .flags = OBJZONE_KEEP));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, PUBLISH, publish, .name = "a", .flags = OBJZONE_CREATE));

	ASSERT_EQ(0, CALL(fd, PUBLISH, publish, .name = "a"));
	EXPECT_REFUSED(fd, EPERM, CALL(fd, PUBLISH, publish, .name = "b"));
	/* It is the older of the two. */
	ASSERT_EQ(0, call(joiner, OBJZONE_IOC_NEXT_ZONE, &listed));
	EXPECT_STREQ("a", listed.name);
	ASSERT_EQ(0, CALL(joiner, BIND, bind, .name = "a"));
	EXPECT_EQ(raw_info(fd).zone.id, raw_info(joiner).zone.id);
}

TEST_HARNESS_MAIN
