// SPDX-License-Identifier: GPL-2.0
/* The examples check their own results. */
#include "harness.h"

static int play_market(int host_width, int front_width, const char *version)
{
	return shell("$TEST_ROOT/%d/examples/market/host%s $TEST_ROOT/%d/examples/market/front%s "
		     "$TEST_ROOT/market/rules.lua save >output", host_width, version, front_width, version);
}

TEST(market)
{
	enter_scratch();
	ASSERT_EQ(0, play_market(MY_WIDTH, OTHER_WIDTH, ""));
	EXPECT_CONTAINS(read_file("output").bytes, "after the kill, the books balance at trade 300,");
	EXPECT_CONTAINS(read_file("output").bytes, "quickload from trade 401 back to trade 300, on day 2");
	EXPECT_CONTAINS(read_file("output").bytes, "the autosave is whole, at trade 300\n");
	ASSERT_EQ(0, play_market(OTHER_WIDTH, MY_WIDTH, "-patched"));
	EXPECT_CONTAINS(read_file("output").bytes, "at the end, the books balance at trade 1200, and Ulf (fame 50)");
}

TEST(rollback)
{
	enter_scratch();
	ASSERT_EQ(0, shell("$TEST_ROOT/%d/examples/rollback %s >output", MY_WIDTH, built_path(OTHER_WIDTH, "examples/rollback")));
	EXPECT_CONTAINS(read_file("output").bytes, "rollbacks of up to 8 frames");
	EXPECT_EQ(1, shell("objzone diff first.ozs second.ozs --by-path >output"));
	EXPECT_EQ(0, shell("test $(cut -d: -f1 output) = 'duel.ships[1].hits'"));
}

TEST(battle)
{
	enter_scratch();
	EXPECT_EQ(0, shell("$TEST_ROOT/%d/examples/battle_front %s >output", MY_WIDTH,
			   built_path(OTHER_WIDTH, "examples/battle_host")));
	EXPECT_CONTAINS(read_file("output").bytes, "host ready after turn 4");
}

TEST(dungeon)
{
	const char *plugins = built_path(OTHER_WIDTH, "examples/plugins");

	enter_scratch();
	EXPECT_EQ(0, shell("lua%d $TEST_ROOT/dungeon.lua play save lua%d %s >output", MY_WIDTH,
			   OTHER_WIDTH, plugins));
	EXPECT_CONTAINS(read_file("output").bytes, "nobody exports 'damage'");
	EXPECT_EQ(0, shell("lua%d $TEST_ROOT/dungeon.lua resume save %s >output", OTHER_WIDTH, plugins));
	EXPECT_CONTAINS(read_file("output").bytes, "turn 5 costs 18, and leaves the hero 34");
	EXPECT_EQ(0, shell("objzone show save $(objzone show save | awk '/0x.*monster/ { print $1; exit }') >output"));
	EXPECT_CONTAINS(read_file("output").bytes, "attack = 1  -> damage i32(i32)");
	EXPECT_EQ(0, shell("objzone show save >output"));
	EXPECT_CONTAINS(read_file("output").bytes, "damage i32(i32), unbound");
}

TEST(bigworld)
{
	enter_scratch();
	if (MY_WIDTH == 32) {
		EXPECT_EQ(1, shell("%s 2>output >&2", built_path(32, "examples/bigworld_walker")));
		EXPECT_CONTAINS(read_file("output").bytes, "no zone 'bigworld'");
		return;
	}
	EXPECT_EQ(0, shell("$TEST_ROOT/64/examples/bigworld_host %s >output",
			   built_path(32, "examples/bigworld_walker")));
	EXPECT_CONTAINS(read_file("output").bytes, "walked 1000 regions twice");
}

TEST(on_module__raw)
{
	enter_scratch();
	EXPECT_EQ(0, shell("%s >output", built_path(MY_WIDTH, "examples/raw")));
	EXPECT_EQ(0, shell("grep -q '^handle 0x11, .* %d-bit' output", MY_WIDTH));
}

TEST_HARNESS_MAIN
