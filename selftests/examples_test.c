// SPDX-License-Identifier: GPL-2.0
/* The examples check their own results. */
#include "harness.h"

TEST(host_and_game)
{
	ASSERT_EQ(0, chdir(built_path(MY_WIDTH, "examples")));
	EXPECT_EQ(0, shell("./host %s >/tmp/output", built_path(OTHER_WIDTH, "examples/game")));
	EXPECT_EQ(0, shell("grep -q '4-byte' /tmp/output && grep -q '8-byte' /tmp/output"));
}

TEST(saga)
{
	enter_scratch();
	EXPECT_EQ(0, shell("%s first >output", built_path(MY_WIDTH, "examples/saga")));
	EXPECT_EQ(0, shell("%s first second >output", built_path(OTHER_WIDTH, "examples/saga")));
	EXPECT_CONTAINS(read_file("output").bytes, "played chapter 2 (90 kills, 270000000000 gold)");
}

TEST(battle)
{
	ASSERT_EQ(0, chdir(built_path(MY_WIDTH, "examples")));
	EXPECT_EQ(0, shell("./battle_front %s >/tmp/output", built_path(OTHER_WIDTH, "examples/battle_host")));
	EXPECT_CONTAINS(read_file("/tmp/output").bytes, "host ready after turn 4");
}

TEST(raw)
{
	EXPECT_EQ(0, shell("%s >/tmp/output", built_path(MY_WIDTH, "examples/raw")));
	EXPECT_EQ(0, shell("grep -q '^handle 0x11, .* %d-bit' /tmp/output", MY_WIDTH));
}

TEST_HARNESS_MAIN
