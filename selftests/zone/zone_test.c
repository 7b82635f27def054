// SPDX-License-Identifier: GPL-2.0
/* The library: opening, sharing, listing and removing zones, and its messages. */
#include <fcntl.h>

#include <objzone/inspect.h>

#include "harness.h"

TEST(no_two_flags_share_a_bit)
{
	static const unsigned int flags[] = {
		OZ_CREATE, OZ_EXCL, OZ_PRIVATE, OZ_KEEP, OZ_RDONLY, OZ_COMMIT, OZ_EXACT, OZ_ZERO, OZ_OWNED,
	};
	unsigned int seen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		EXPECT_EQ(0, seen & flags[i]);
		seen |= flags[i];
	}
}

TEST(on_module__the_default_zone_is_that_of_raw_clients)
{
	struct oz_zone *zone = oz_open(NULL, 0, 0);

	ASSERT_NE(NULL, zone);
	EXPECT_EQ(33, oz_size_of(zone, raw_alloc(raw_open(), 33, 0)));
}

TEST(shared__a_named_zone_ends_on_the_last_close)
{
	struct oz_zone *first = oz_open("wörld", MiB, OZ_CREATE), *second = oz_open("wörld", 0, 0);

	ASSERT_TRUE(first && second);
	EXPECT_EQ(5, oz_size_of(second, must_alloc(first, 5, 0)));
	EXPECT_NE(oz_client_id(first), oz_client_id(second));
	oz_close(first);
	oz_close(second);
	oz_close(NULL);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("wörld", 0, 0)));
	EXPECT_SAYS("zone 'wörld'");
	EXPECT_SAYS("OZ_CREATE");
}

TEST(shared__keep_and_remove)
{
	oz_close(oz_open("kept", MiB, OZ_CREATE | OZ_KEEP));
	EXPECT_EQ(0, oz_remove("kept"));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("kept")));
	EXPECT_SAYS("no zone 'kept'");
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove(NULL)));
	EXPECT_SAYS("default zone");
}

TEST(shared__open_refusals_name_their_cause)
{
	static const struct {
		const char *name;
		uint64_t size;
		unsigned int flags;
		int error;
		const char *cause;
	} cases[] = {
		{ "a", 0, OZ_CREATE | OZ_EXCL, EEXIST, "exists already" },
		{ "a", 2 * MiB, 0, ERANGE, "less than 2097152 bytes" },
		{ "b", 4 * GiB, OZ_CREATE, EFBIG, "4 GiB less 64 KiB" },
		{ "a", 0, OZ_ZERO, EINVAL, "flags 0x1000" },
		{ "@default", 0, OZ_CREATE, EINVAL, "pass NULL" },
		{ "a", 0, OZ_EXCL, EINVAL, "needs OZ_CREATE" },
		{ "a", 0, OZ_PRIVATE, EINVAL, "has no name" },
		{ "b", 0, OZ_CREATE | OZ_RDONLY, EINVAL, "OZ_RDONLY" },
		{ "", 0, OZ_CREATE, EINVAL, "empty" },
		{ "caf\xe9", 0, OZ_CREATE, EILSEQ, "'caf\\xe9'" },
		{ "\xc0\x80", 0, OZ_CREATE, EILSEQ, "UTF-8" },
		{ "\xed\xa0\x80", 0, OZ_CREATE, EILSEQ, "UTF-8" },
		{ "\033[2J\n", 0, 0, ENOENT, "'\\x1b[2J\\x0a'" },
	};
	int open_fds;

	ASSERT_NE(NULL, oz_open("a", MiB, OZ_CREATE));
	open_fds = count_open_fds();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(cases[i].error,
			  ERRNO_OF_NULL(oz_open(cases[i].name, cases[i].size, cases[i].flags)));
		EXPECT_SAYS(cases[i].cause);
	}
	EXPECT_EQ(open_fds, count_open_fds());
}

ROLE(open_too_much)
{
	MUST(ERRNO_OF_NULL(oz_open("huge", OBJZONE_ZONE_MAX, OZ_CREATE | OZ_KEEP)) == ENOMEM);
	MUST(strstr(oz_last_error(), "32-bit process's address space"));
}

TEST(shared__a_zone_that_cannot_be_mapped_is_not_left_behind)
{
	EXPECT_TRUE(peer_succeeds(peer_start("open_too_much", NULL, 32)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_remove("huge")));
}

TEST(shared__a_shared_descriptor_keeps_the_zone_but_not_owned_objects)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle lasting = must_alloc(zone, 7, 0);
	int fd = oz_share(zone, 0);

	must_alloc(zone, 7, OZ_OWNED);
	oz_close(zone);
	zone = oz_open_fd(fd, 0);
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(0, close(fd));
	EXPECT_EQ(0, oz_free(zone, lasting));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__descriptor_refusals)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_open_fd(-1, 0)));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_open_fd(999, 0)));
	EXPECT_EQ(EBADF, ERRNO_OF_NULL(oz_open_fd(open("/dev/null", O_RDWR), 0)));
	EXPECT_SAYS("is not a zone");
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_open_fd(oz_share(zone, OZ_RDONLY), 0)));
	EXPECT_SAYS("OZ_RDONLY");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open_fd(oz_share(zone, 0), OZ_CREATE)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_share(zone, OZ_EXACT)));
}

TEST(shared__a_read_only_client_reads_and_changes_nothing)
{
	struct oz_zone *zone = private_zone(MiB, 0), *reader = second_client(zone, OZ_RDONLY);
	oz_handle object = must_alloc(zone, 20, 0);

	paint(zone, object, 20, 0);
	EXPECT_TRUE(is_painted(reader, object, 20, 0));
	EXPECT_EQ(0, oz_check(reader));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_alloc(reader, 1, 0)));
	EXPECT_SAYS("read-only");
	EXPECT_EQ(EROFS, ERRNO_OF(oz_free(reader, object)));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_realloc(reader, object, 21, 0)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_owner_take(reader, object)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_trim(reader)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_share(reader, 0)));
	EXPECT_EQ(20, oz_size_of(reader, object));
}

static int note_zone(const struct oz_zone_info *zone, void *log)
{
	return fprintf(log, "%s:%u ", zone->name, (unsigned int)(zone->size / MiB)) < 0;
}

static int note_client(const struct oz_client_info *client, void *log)
{
	return fprintf(log, "%u:%u:%d ", client->id, client->flags, client->pid == getpid()) < 0;
}

static int note_two_blocks(const struct oz_block_info *block, void *log)
{
	fprintf(log, "%u+%u:%u:%u ", block->offset, block->length, block->size, block->owner);
	return block->offset ? 42 : 0;
}

TEST(shared__foreach_visits_in_order_until_told_to_stop)
{
	struct oz_zone *zone = oz_open("b", MiB, OZ_CREATE | OZ_EXACT);
	char text[200] = "";
	FILE *log = fmemopen(text, sizeof(text), "w");

	ASSERT_TRUE(zone && oz_open("a", 2 * MiB, OZ_CREATE) && oz_open("b", 0, OZ_RDONLY));
	must_alloc(zone, 1, 0);
	must_alloc(zone, 20, OZ_OWNED);
	must_alloc(zone, 3, 0);

	EXPECT_EQ(0, oz_zone_foreach(note_zone, log));
	EXPECT_EQ(0, oz_client_foreach(zone, note_client, log));
	EXPECT_EQ(42, oz_block_foreach(zone, note_two_blocks, log));
	fclose(log);
	EXPECT_STREQ("b:1 a:2 1:0:1 2:16:1 0+32:1:0 32+48:20:1 ", text);
}

TEST(block_at_finds_the_object_of_a_field)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, 100, 0);
	struct oz_block_info block;

	ASSERT_OK(oz_block_at(zone, object + 99, &block));
	EXPECT_EQ(object, block.object);
	EXPECT_EQ(OZ_BLOCK_LIVE, block.status);
	EXPECT_EQ(oz_ref_of(zone, object) >> 32, block.serial);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_block_at(zone, MiB, &block)));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_block_at(zone, MiB + 1, &block)));
}

TEST_HARNESS_MAIN
