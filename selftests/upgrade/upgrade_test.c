// SPDX-License-Identifier: GPL-2.0
/* Programs of release 1.1, rebuilt as they are, read the saves that they wrote then and those that they write now. */
#include <objzone/save.h>

#include "harness.h"
#include "rich.h"
#include "schema.h"
#include "shifted.h"

TEST(shared__the_programs_read_their_old_saves_and_their_new_ones)
{
	static const char *const programs[][2] = {
		{ "$TEST_ROOT/%d/selftests/upgrade/kinds", "c" }, { "$TEST_ROOT/%d/selftests/upgrade/kinds++", "cxx" },
		{ "lua%d $TEST_ROOT/upgrade/kinds.lua", "lua" },
	};

	enter_scratch();
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		char ours[128], other[128];

		sprintf(ours, programs[i][0], MY_WIDTH);
		sprintf(other, programs[i][0], OTHER_WIDTH);
		EXPECT_EQ(0, shell("%s read $TEST_ROOT/saves/v2-kinds-%s.ozs", ours, programs[i][1]));
		EXPECT_EQ(0, shell("%s write save && %s read save && objzone check ./save >output", other, ours));
	}
}

TEST(an_old_map_grows_and_its_elements_stay_put)
{
	struct oz_zone *zone = oz_load(built_path(0, "saves/v2-kinds-c.ozs"), NULL, UNNAMED);
	struct oz_map *dues = part_of(zone, "world", "dues").address;
	void *due = part_of(zone, "world", "dues[\"smith\"]").address;

	for (int32_t i = 0; i < 1000; i++)
		ASSERT_NE(NULL, oz_map_put(zone, dues, &i, sizeof(i), NULL, 8));
	EXPECT_EQ(due, part_of(zone, "world", "dues[\"smith\"]").address);
	EXPECT_EQ(1LL << 40, *(int64_t *)due);
	EXPECT_EQ(1001, oz_map_count(zone, dues));
}

TEST(old_saves_migrate)
{
	static const char *const files[] = { "saves/v2-kinds-c.ozs", "saves/v2-kinds-cxx.ozs", "saves/v2-kinds-lua.ozs" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct oz_zone *save = oz_save_open(built_path(0, files[i])), *loaded;
		const struct oz_load_options options = { .schema = shifted_schema(save, private_zone(MiB, 0)),
							 .renames = shifted_renames(save) };

		loaded = oz_load_with(built_path(0, files[i]), NULL, UNNAMED, &options);
		ASSERT_NE(NULL, loaded) TH_LOG("%s", oz_last_error());
		EXPECT_EQ(1LL << 40, *(int64_t *)part_of(loaded, "world", "dues[\"smith\"]").address);
		EXPECT_STREQ("nail", oz_text_get(loaded, part_of(loaded, "world", "bag[0].name").address, NULL));
	}
}

TEST_HARNESS_MAIN
