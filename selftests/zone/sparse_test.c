// SPDX-License-Identifier: GPL-2.0
/* Whatever goes through a whole zone or object leaves its untouched pages untouched. */
#include <fcntl.h>
#include <sys/resource.h>

#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/view.h>

#include "harness.h"
#include "pools.h"

#define LARGE	(8 * MiB)
#define FEW	(512 * KiB)

static const uint32_t marks[] = { 0, 3 * MiB + 5, LARGE - 1 };

static oz_handle sparse_object(struct oz_zone *zone)
{
	oz_handle object = must_alloc(zone, LARGE, OZ_ZERO);

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		*(char *)oz_ptr(zone, object + marks[i]) = 1;
	MUST(!oz_name_publish(zone, "large", object));
	return object;
}

static bool is_whole_and_sparse(struct oz_zone *zone, oz_handle object)
{
	char *copy = malloc(LARGE);
	bool is_whole = true;

	MUST(copy && !oz_read(zone, object, memset(copy, 2, LARGE), LARGE));
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		is_whole &= !--copy[marks[i]];
	is_whole &= is_filled(copy, 0, LARGE);
	free(copy);
	return is_whole && stat_of(zone).resident_bytes < FEW;
}

TEST(a_save_and_a_load)
{
	struct oz_zone *zone = private_zone(32 * MiB, 0);
	oz_handle object = sparse_object(zone);

	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_TRUE(is_whole_and_sparse(zone, object));
	EXPECT_TRUE(is_whole_and_sparse(oz_load("save", NULL, UNNAMED), object));
}

TEST(shared__the_same_through_views)
{
	struct oz_zone *zone = private_zone(32 * MiB, 0);
	oz_handle object = sparse_object(zone);

	enter_scratch();
	ASSERT_OK(oz_save(zone, "save") || oz_save(view_of(zone, 0, MiB), "again"));
	EXPECT_EQ(0, shell("cmp save again"));
	EXPECT_TRUE(is_whole_and_sparse(zone, object));
	EXPECT_TRUE(is_whole_and_sparse(oz_view_load("save", NULL, OZ_PRIVATE, MiB), object));
}

TEST(a_move)
{
	struct oz_zone *zone = private_zone(32 * MiB, OZ_EXACT);
	oz_handle object = sparse_object(zone), moved = oz_realloc(zone, object, LARGE + MiB, OZ_ZERO);

	EXPECT_NE(object, moved);
	EXPECT_TRUE(is_whole_and_sparse(zone, moved));
}

TEST(shared__the_tool)
{
	struct oz_zone *zone = oz_open("world", 32 * MiB, OZ_CREATE);
	oz_handle object = sparse_object(zone);

	EXPECT_EQ(0, shell("{ objzone diff world world && objzone check world && objzone heap world && "
			   "objzone watch world large --count 1; } >/dev/null"));
	EXPECT_TRUE(is_whole_and_sparse(zone, object));
}

TEST(reading_outside_the_zone_is_refused)
{
	static char copy[64 * KiB];

	EXPECT_EQ(ERANGE, ERRNO_OF(oz_read(private_zone(MiB, 0), MiB - 100, copy, sizeof(copy))));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_read(private_zone(MiB, 0), 0, copy, 1)));
}

TEST(one_locked_page_does_not_make_clearing_fill_an_object)
{
	struct oz_zone *zone = private_zone(2 * LARGE, 0);
	oz_handle object = sparse_object(zone);
	char *bytes = oz_ptr(zone, object);

	ASSERT_EQ(0, mlock(bytes + marks[1], 1) || oz_free(zone, object));
	ASSERT_EQ(object, must_alloc(zone, LARGE, OZ_ZERO));
	EXPECT_LT(stat_of(zone).resident_bytes, FEW);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		EXPECT_EQ(0, bytes[marks[i]]);
}

TEST(as_root__locking_all_memory)
{
	struct oz_zone *zone, *view;
	struct oz_pin pin;

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4 * MiB, 4 * MiB }));
	become_user(NOBODY);
	ASSERT_EQ(0, mlockall(MCL_FUTURE));
	zone = private_zone(64 * MiB, 0);
	must_alloc(zone, LARGE, OZ_ZERO);
	view = view_of(zone, 0, 256 * MiB);
	ASSERT_NE(NULL, oz_pin(view, 32 * MiB, 1, &pin));
	EXPECT_LT(stat_of(zone).resident_bytes, FEW);

	/* A committed zone is locked like any other memory. */
	EXPECT_EQ(EAGAIN, ERRNO_OF_NULL(oz_open(NULL, 8 * MiB, UNNAMED | OZ_COMMIT)));
	EXPECT_SAYS("RLIMIT_MEMLOCK");
}

TEST_HARNESS_MAIN
