// SPDX-License-Identifier: GPL-2.0
/* Objects that need more than 16 bytes of alignment. */
#include <objzone/arena.h>
#include <objzone/native.h>
#include <objzone/tx.h>

#include "harness.h"
#include "rewind.h"
#include "schema.h"

struct line {
	_Alignas(64) int32_t count;
};

static bool is_aligned(struct oz_zone *zone, oz_handle object, size_t alignment)
{
	return object && !((uintptr_t)oz_ptr(zone, object) % alignment);
}

static oz_type line_type(struct oz_zone *zone)
{
	static const struct oz_field fields[] = { OZ_FIELD(struct line, count, OZ_I32) };

	return OZ_TYPE_REGISTER(zone, "line", struct line, 0, fields);
}

TEST(every_alignment_lasts_through_resizing_snapshots_and_saves)
{
	struct oz_zone *zone = private_zone(8 * MiB, 0), *copies[3];
	oz_handle objects[17];

	enter_scratch();
	for (int shift = 0; shift < 17; shift++) {
		objects[shift] = oz_alloc_aligned(zone, 10, 1U << shift, 0);
		ASSERT_TRUE(is_aligned(zone, objects[shift], 1U << shift) && !oz_type_of(zone, objects[shift]));
		memcpy(oz_ptr(zone, objects[shift]), "aligned", 8);
		for (size_t size = 100; size < 200000; size *= 7) {
			must_alloc(zone, 30, 0);
			objects[shift] = oz_realloc(zone, objects[shift], size, 0);
			ASSERT_TRUE(is_aligned(zone, objects[shift], 1U << shift));
		}
		objects[shift] = oz_realloc(zone, objects[shift], 8, 0);
	}

	ASSERT_OK(oz_check(zone) || oz_save(zone, "save"));
	EXPECT_EQ(0, shell("objzone check save >/dev/null"));
	copies[0] = must_snapshot(zone);
	copies[1] = oz_save_open("save");
	copies[2] = oz_load("save", NULL, UNNAMED);
	for (int i = 0; i < 3 * 17; i++) {
		ASSERT_TRUE(is_aligned(copies[i % 3], objects[i / 3], 1U << i / 3));
		EXPECT_STREQ("aligned", oz_ptr(copies[i % 3], objects[i / 3]));
	}
	EXPECT_TRUE(is_aligned(copies[2], oz_realloc(copies[2], objects[12], 5000, 0), 4096));
}

TEST(the_gaps_are_used_and_a_bad_alignment_is_refused)
{
	struct oz_zone *zone = private_zone(128 * KiB, OZ_EXACT);
	oz_handle page = oz_alloc_aligned(zone, 100, 64 * KiB, 0);

	EXPECT_EQ(64 * KiB + 1, page);
	EXPECT_EQ(17, must_alloc(zone, 100, 0));
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc_aligned(zone, 100, 64 * KiB, 0)));
	ASSERT_OK(oz_free(zone, page));
	EXPECT_EQ(page, oz_alloc_aligned(zone, 64 * KiB, 64 * KiB, 0));

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_alloc_aligned(zone, 1, 48, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_alloc_aligned(zone, 1, 0, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_alloc_aligned(zone, 1, 128 * KiB, 0)));
}

TEST(a_type_gets_its_alignment_however_it_is_made)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other;
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));
	oz_arena arena = oz_arena_create(zone, 0);
	oz_type line = line_type(zone);
	struct oz_tx *tx;
	oz_ref undone;

	define(zone, "holder tag:u8 line:line; heir<line extra:u8");
	EXPECT_EQ(64, oz_type_field(zone, oz_type_find(zone, "holder"), "line")->offset);
	other = second_client_or_self(zone, 0);
	for (oz_type type = line; type < line + 3; type++) {
		must_alloc(zone, 1, 0);
		EXPECT_TRUE(is_aligned(other, oz_type_alloc(other, type, 0), 64));
		EXPECT_TRUE(is_aligned(zone, oz_arena_type_alloc(zone, arena, type), 64));
		EXPECT_TRUE(is_aligned(zone, oz_name_find_or_create(zone, oz_type_get(zone, type)->name, type, 0, NULL, NULL), 64));
		EXPECT_TRUE(is_aligned(zone, oz_realloc(zone, oz_type_alloc_array(zone, type, 2, 0), 128 * 40, 0), 64));
	}

	tx = oz_tx_begin(zone, lock, 0);
	undone = oz_ref_of(zone, oz_type_alloc(zone, line, 0));
	EXPECT_TRUE(is_aligned(zone, (oz_handle)undone, 64));
	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_ref_handle(zone, undone));
}

TEST(what_could_not_be_aligned_is_refused)
{
	static const struct oz_field count = FIELD("count", OZ_I32, 0, 4, 0);
	struct oz_zone *zone = private_zone(MiB, 0), *other = private_zone(MiB, 0);
	const struct oz_field list = FIELD("lines", OZ_LIST_OF(OZ_STRUCT_OF(line_type(zone))), 0, 0, 0);
	const struct oz_field askew = FIELD("line", OZ_STRUCT_OF(line_type(zone)), 16, 0, 0);

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_type_register(zone, "list", 0, 0, &list, 1)));
	EXPECT_SAYS("a container's have 16");
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_type_register(zone, "askew", 128, 0, &askew, 1)));
	EXPECT_SAYS("needs an alignment of 64");

	EXPECT_EQ(line_type(zone), oz_type_register(zone, "line", 64, 0, &count, 1));
	ASSERT_NE(0, oz_type_register(other, "line", 64, 0, &count, 1));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(line_type(other)));
}

TEST(a_migration_aligns_what_today_asks_for_it)
{
	static const struct oz_field count = FIELD("count", OZ_I32, 0, 4, 0);
	struct oz_zone *zone = private_zone(MiB, 0), *schema = private_zone(MiB, 0), *loaded;
	oz_type old = oz_type_define(zone, &(struct oz_type_spec){ .name = "line", .size = 64, .fields = &count, .count = 1, .flags = OZ_WHOLE });
	char name[] = "a";

	enter_scratch();
	for (; *name < 'j'; ++*name)
		*(int32_t *)oz_ptr(zone, oz_name_find_or_create(zone, name, old, 0, NULL, NULL)) = (unsigned char)*name;
	ASSERT_OK(oz_save(zone, "save"));
	ASSERT_NE(0, oz_type_define(schema, &(struct oz_type_spec){ .name = "line", .size = 64, .fields = &count, .count = 1,
								     .flags = OZ_WHOLE, .alignment = 64 }));
	loaded = oz_load_with("save", NULL, UNNAMED, &(struct oz_load_options){ .schema = schema });
	ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
	for (*name = 'a'; *name < 'j'; ++*name) {
		ASSERT_TRUE(is_aligned(loaded, oz_name_find(loaded, name), 64));
		EXPECT_EQ(*name, *(int32_t *)oz_ptr(loaded, oz_name_find(loaded, name)));
	}
	EXPECT_EQ(0, oz_check(loaded));
}

TEST_HARNESS_MAIN
