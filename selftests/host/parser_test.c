// SPDX-License-Identifier: GPL-2.0
/* The parser of saves, on damaged copies of those in saves/, under the sanitizers. */
#include <kselftest_harness.h>

#include "parser.h"

#define EXPECT_REFUSED(save, error, cause)						\
	do {										\
		EXPECT_EQ(error, open_save(save) ? 0 : errno) TH_LOG("%s", oz_last_error());	\
		EXPECT_TRUE(strstr(oz_last_error(), cause)) TH_LOG("%s", oz_last_error());	\
	} while (0)

FIXTURE(parser) {
	struct save good;
	struct save bad;
};

static void read_save(struct save *save, const char *path)
{
	FILE *file = fopen(path, "re");

	assert(file);
	save->size = fread(save->bytes, 1, sizeof(save->bytes), file);
	fclose(file);
}

FIXTURE_SETUP(parser)
{
	read_save(&self->good, "selftests/saves/v1.ozs");
	self->bad = self->good;
}

FIXTURE_TEARDOWN(parser)
{
}

TEST_F(parser, the_manual_describes_the_file)
{
	struct oz_zone *zone = open_save(&self->good);

	reseal(&self->bad);
	EXPECT_EQ(0, memcmp(self->good.bytes, self->bad.bytes, self->good.size));
	ASSERT_NE(NULL, zone);
	EXPECT_EQ(EROFS, oz_alloc(zone, 1, 0) ? 0 : errno);
	EXPECT_EQ(EROFS, oz_free(zone, oz_name_find(zone, "hero")) ? errno : 0);
	EXPECT_TRUE(is_faithful(zone));
}

/* Make both saves of today's version. */
static void upgrade(struct save *good, struct save *bad)
{
	struct oz_zone *zone = open_save(good);
	int worked = zone && save_into(zone, good);

	assert(worked);
	oz_close(zone);
	*bad = *good;
}

TEST_F(parser, the_manual_describes_the_preface)
{
	static const uint32_t edits[][2] = { { SPAN, UINT32_MAX }, { LABEL_SIZE, 0x100001 } };

	upgrade(&self->good, &self->bad);
	reseal(&self->bad);
	EXPECT_EQ(3, self->good.bytes[VERSION]);
	EXPECT_EQ(0, memcmp(self->good.bytes, self->bad.bytes, self->good.size));
	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		self->bad = self->good;
		put32(&self->bad, edits[i][0], edits[i][1]);
		reseal(&self->bad);
		EXPECT_REFUSED(&self->bad, EBADMSG, "preface is out of range");
	}
	self->bad = self->good;
	put32(&self->bad, SPAN, 32);
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "an object");

	self->bad = self->good;
	put32(&self->bad, RECORDS, UINT32_MAX);
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "malformed");
	self->bad = self->good;
	put32(&self->bad, BODY_3, 3);
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "a record is wrong");
}

TEST_F(parser, every_truncation)
{
	upgrade(&self->good, &self->bad);
	while (self->bad.size--)
		EXPECT_REFUSED(&self->bad, ENODATA, "truncated");
}

TEST_F(parser, every_flipped_bit)
{
	upgrade(&self->good, &self->bad);
	for (size_t bit = 0; bit < 8 * self->bad.size; bit++) {
		self->bad.bytes[bit / 8] ^= 1 << bit % 8;
		if (bit / 8 < VERSION)
			EXPECT_REFUSED(&self->bad, EMEDIUMTYPE, bit < 32 ? "not an objzone" : "as text");
		else
			EXPECT_REFUSED(&self->bad, EBADMSG, "checksum of bytes");
		self->bad.bytes[bit / 8] ^= 1 << bit % 8;
	}
}

TEST_F(parser, foreign_newer_and_longer_files)
{
	self->bad.size++;
	EXPECT_REFUSED(&self->bad, EBADMSG, "other bytes follow");

	put32(&self->bad, VERSION, 1000);
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, ENOTSUP, "format version 1000");

	self->bad = (struct save){ 2, "{}" };
	EXPECT_REFUSED(&self->bad, EMEDIUMTYPE, "not an objzone save");
}

TEST_F(parser, wrong_contents_with_right_checksums)
{
	static const struct {
		size_t offset;
		uint32_t value;
		const char *cause;
	} edits[] = {
		{ ZONE_SIZE, 0, "no zone has its size" },
		{ ZONE_SIZE, 0x10010, "no zone has its size" },
		{ LAST_CLIENT, 1U << 30, "no client has its last id" },
		{ OBJECTS, UINT32_MAX, "out of place" },
		{ NAMES, UINT32_MAX, "run past its end" },
		{ NAMES, 0, "longer than its records" },
		{ BODY, 0, "out of place" },
		{ BODY, 0x12, "out of place" },
		{ BODY, 0x8011, "out of place" },
		{ BODY + 4, UINT32_MAX, "out of place" },
		{ BODY + 4, 0x100000, "ends outside the zone" },
		{ BODY + 4, 0x10000, "run past its end" },
		{ BODY + 16, 1, "a record is wrong" },
		{ BODY + 12, 0xffffffff, "ends outside the zone" },
		{ BODY + 12, 0xfffe, "it holds a port" },
		{ BODY + 12, 0xfe00, "or a body" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		self->bad = self->good;
		put32(&self->bad, edits[i].offset, edits[i].value);
		reseal(&self->bad);
		EXPECT_REFUSED(&self->bad, EBADMSG, edits[i].cause);
	}
}

/* The file ends with the names of types 2 and 3, of 7 bytes each, and the CRC. */
TEST_F(parser, wrong_names)
{
	self->bad.bytes[self->bad.size - 5] = '2';
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "out of order");
	self->bad.bytes[self->bad.size - 5] = '4';
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "a type or a symbol is missing");

	self->bad = self->good;
	put32(&self->bad, self->bad.size - 11, 0x8011);
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "a type or a symbol is missing");
	self->bad.bytes[self->bad.size - 7] = 200;
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "a name has no object");

	self->bad = self->good;
	self->bad.bytes[self->bad.size - 7] = 2;
	reseal(&self->bad);
	EXPECT_REFUSED(&self->bad, EBADMSG, "it names a port");
}

/* Returns how many of the changed saves opened. */
static int change_each_byte(struct __test_metadata *_metadata, const struct save *good, struct save *bad)
{
	int opened = 0;

	for (size_t at = BODY; at < good->size - 4; at++) {
		for (int flip = 1; flip < 256; flip *= 128) {
			struct oz_zone *zone;

			*bad = *good;
			bad->bytes[at] ^= flip;
			reseal(bad);
			zone = open_save(bad);
			opened += !!zone;
			ASSERT_TRUE(zone ? is_faithful(zone) : errno == EBADMSG)
				TH_LOG("byte %zu: %s", at, oz_last_error());
		}
	}
	return opened;
}

TEST_F(parser, any_changed_byte_is_refused_or_kept)
{
	EXPECT_GT(change_each_byte(_metadata, &self->good, &self->bad), 500);
	read_save(&self->good, "selftests/saves/v1-layers.ozs");
	EXPECT_GT(change_each_byte(_metadata, &self->good, &self->bad), 250);
}

TEST_HARNESS_MAIN
