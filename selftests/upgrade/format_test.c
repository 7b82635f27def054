// SPDX-License-Identifier: GPL-2.0
/*
 * Every save of every release loads whole. What a file holds is read here as format.rst describes it, with
 * none of the library's code, and is then sought in the loaded zone.
 */
#include <zlib.h>

#include <objzone/inspect.h>
#include <objzone/link.h>
#include <objzone/native.h>
#include <objzone/pool.h>
#include <objzone/save.h>

#include "harness.h"
#include "rich.h"

#define FRAME 65536

struct reader {
	const unsigned char *at;
};

static uint32_t take(struct reader *reader, size_t size)
{
	uint32_t number = 0;

	memcpy(&number, reader->at, size);
	reader->at += size;
	return number;
}

static uint32_t word_at(struct file file, size_t offset)
{
	return take(&(struct reader){ (unsigned char *)file.bytes + offset }, 4);
}

/* Checks the CRC that follows @size bytes, and returns it. */
static uint32_t checked_crc(uint32_t before, struct file file, size_t offset, uint32_t size)
{
	uint32_t crc = crc32(before, (unsigned char *)file.bytes + offset, size);

	MUST(offset + size + 4 <= file.size && crc == word_at(file, offset + size));
	return crc;
}

/* Takes the frames' CRCs out of @file. */
static struct reader body_of(struct file file)
{
	uint32_t crc = checked_crc(0, file, 16, 28), length = word_at(file, 16), done = 0;
	size_t offset = 48;
	char *body;

	checked_crc(0, file, 0, 12);
	if (word_at(file, 8) >= 3) {
		crc = checked_crc(checked_crc(crc, file, 48, 16), file, 68, word_at(file, 52));
		offset = 72 + word_at(file, 52);
	}
	body = file.bytes + offset;
	do {
		uint32_t size = length - done < FRAME ? length - done : FRAME;

		crc = checked_crc(crc, file, offset, size);
		memmove(body + done, file.bytes + offset, size);
		done += size;
		offset += size + 4;
	} while (done < length);
	MUST(offset == file.size);
	return (struct reader){ (unsigned char *)body };
}

static void seek_object(struct oz_zone *zone, struct reader *reader, uint32_t version)
{
	uint32_t handle = take(reader, 4), size = take(reader, 4), serial = take(reader, 4), type = take(reader, 2);
	struct oz_block_info block;
	uint32_t arena;

	take(reader, 2);
	arena = version >= 2 ? take(reader, 4) : 0;
	/* Old versions have their types and symbols among the objects. */
	if (type != 0xffff && type != 0xfffd) {
		MUST(!oz_block_at(zone, handle, &block) && block.status == OZ_BLOCK_LIVE && block.object == handle);
		MUST(block.size == size && block.serial == serial && block.type == type);
		MUST(type == 0xfe03 || block.owner == arena);
		MUST(!memcmp(oz_ptr(zone, handle), reader->at, size));
	}
	reader->at += size;
}

static void seek_name(struct oz_zone *zone, struct reader *reader)
{
	uint32_t handle = take(reader, 4), space = take(reader, 1), length = take(reader, 1);
	char name[256] = "";

	memcpy(name, reader->at, length);
	reader->at += length;
	MUST(space || oz_name_find(zone, name) == handle);
	MUST(space != 1 || oz_type_get(zone, strtoul(name, NULL, 10)));
	MUST(space != 3 || oz_link_symbol(zone, strtoul(name, NULL, 10)));
}

/* Returns the version. Release 1.1 wrote version 1 where a zone had no arena. */
static uint32_t check_whole(const char *name)
{
	struct oz_zone *zone = oz_load(built_path(0, name), NULL, UNNAMED | OZ_ANYWHERE);
	struct file file = read_file(built_path(0, name));
	struct reader reader = body_of(file);
	const unsigned char *end = reader.at + word_at(file, 16);
	uint32_t version = word_at(file, 8);

	MUST(zone && word_at(file, 24) == stat_of(zone).size);
	for (uint32_t left = version >= 3 ? word_at(file, 56) : 0; left; left--) {
		uint32_t size;

		take(&reader, 4);
		size = take(&reader, 4);
		reader.at += size;
	}
	for (uint32_t left = word_at(file, 28); left; left--)
		seek_object(zone, &reader, version);
	for (uint32_t left = word_at(file, 32); left; left--)
		seek_name(zone, &reader);
	MUST(reader.at == end && !oz_check(zone));
	oz_close(zone);
	free(file.bytes);
	return version;
}

/* snapshot_test.c has v1-log.ozs, whose load rolls a transaction back. */
TEST(every_object_and_name_is_there)
{
	static const char *const names[] = {
		"saves/v1.ozs", "saves/v1-containers.ozs", "saves/v1-layers.ozs", "saves/v2.ozs", "saves/v2-kinds-c.ozs",
		"saves/v2-kinds-cxx.ozs", "saves/v2-kinds-lua.ozs", "saves/v3.ozs",
	};
	uint32_t versions = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		versions |= 1U << check_whole(names[i]);
	EXPECT_EQ(1U << 1 | 1U << 2 | 1U << 3, versions);
}

static int64_t number_at(struct oz_zone *zone, const char *name, const char *path)
{
	struct oz_cursor cursor = part_of(zone, name, path);
	struct oz_scalar value;

	MUST(oz_cursor_read(&cursor, &value) >= 0);
	return value.as.integer;
}

static int build_nothing(void *body UNUSED, const struct oz_stub_info *stub UNUSED, void *arg UNUSED)
{
	return 0;
}

/* With release 2.0, type/rich_save.c has written this file. */
TEST(version_3_means_what_it_did)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v3.ozs"), NULL, UNNAMED);
	struct oz_stub_info stub;
	char label[16] = "";
	struct unit *ulf;

	ASSERT_NE(NULL, zone) TH_LOG("%s", oz_last_error());
	EXPECT_EQ(7, oz_save_label(built_path(0, "saves/v3.ozs"), label, sizeof(label)));
	EXPECT_STREQ("Turn 12", label);
	EXPECT_EQ(oz_type_of(zone, oz_name_find(zone, "ulf")), unit_type(zone));

	ulf = oz_ptr(zone, oz_name_find(zone, "ulf"));
	EXPECT_TRUE(ulf->job == CLERIC && ulf->state == (WET | COLD) && ulf->level == 17 && ulf->mood == -2);
	EXPECT_TRUE(ulf->to.y == 4 && ulf->bounty.value == 50 && *(int16_t *)oz_ptr(zone, ulf->score) == 6);
	EXPECT_EQ(THIEF, number_at(zone, "ulf", "rows[0][0]"));
	for (int16_t i = 0; i < 40; i++) {
		struct oz_map_entry entry;

		ASSERT_EQ(1, oz_map_get(zone, &ulf->seen, &(struct cell){ i, -1 }, sizeof(struct cell), &entry));
		EXPECT_EQ(i, *(int32_t *)entry.value);
	}
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, &ulf->mutex, 0));

	EXPECT_EQ(oz_handle_of(zone, ulf), number_at(zone, "sign", "unit"));
	EXPECT_EQ((uintptr_t)ulf, *(uint32_t *)oz_ptr(zone, oz_name_find(zone, "sign")));
	EXPECT_EQ(oz_link_import(zone, "greet", "void(i32)"), number_at(zone, "sign", "greet"));
	EXPECT_EQ(1, oz_name_find(zone, "page") % 4096);

	ASSERT_OK(oz_stub_get(oz_pool_open(zone, "pool", 0, build_nothing, NULL), oz_name_find(zone, "stub"), &stub));
	EXPECT_TRUE(stub.key == 5 && stub.size == 300);
	ASSERT_OK(oz_arena_free(zone, ulf->camp));
	EXPECT_EQ(0, oz_name_find(zone, "tent"));
}

TEST_HARNESS_MAIN
