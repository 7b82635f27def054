// SPDX-License-Identifier: GPL-2.0
/*
 * Today's library beside release 1.0, whose files are in $OLD_ROOT. The module is that of 1.0 if
 * $OLD_MODULE is 1.
 */
#include <objzone/arena.h>
#include <objzone/save.h>

#include "bank.h"
#include "harness.h"

#define ROUNDS 20

static struct peer start_neighbour(int width)
{
	struct peer peer = peer_fork();

	if (!peer.pid)
		exit(shell("$OLD_ROOT/neighbour%d world", width));
	return peer;
}

static void play_a_level(struct oz_zone *zone)
{
	oz_arena level = oz_arena_create(zone, 0);
	oz_handle rock;

	MUST(level);
	rock = oz_arena_alloc(zone, level, 5000, 0);
	paint(zone, rock, 5000, 0);
	item_fill(zone, oz_ptr(zone, oz_arena_type_alloc(zone, level, item_type(zone))), 7);
	MUST(is_painted(zone, rock, 5000, 0) && !oz_arena_free(zone, level));
}

TEST(old_programs_share_a_zone_with_containers_arenas_and_transactions)
{
	struct oz_zone *zone = oz_open("world", 64 * MiB, OZ_CREATE), *loaded;
	uint32_t *rounds = oz_ptr(zone, oz_name_find_or_create(zone, "rounds", 0, sizeof(*rounds), NULL, NULL));
	struct peer neighbours[] = { start_neighbour(32), start_neighbour(64) };
	struct bank *bank = bank_create(zone, true);

	while (__atomic_load_n(rounds, __ATOMIC_ACQUIRE) < ROUNDS || bank->seller < ROUNDS) {
		trade(zone, bank);
		if (!setting("OLD_MODULE", 0))
			play_a_level(zone);
		ASSERT_TRUE(bank_is_whole(zone, bank));
	}
	ASSERT_OK(oz_name_publish(zone, "stop", must_alloc(zone, 1, 0)));
	EXPECT_TRUE(peer_succeeds(neighbours[0]));
	EXPECT_TRUE(peer_succeeds(neighbours[1]));

	enter_scratch();
	ASSERT_EQ(0, shell("export PATH=$OLD_ROOT/x86_64; objzone check world >out && objzone save world old.ozs >out"));
	loaded = oz_load("old.ozs", NULL, OZ_PRIVATE);
	ASSERT_TRUE(loaded && bank_is_whole(loaded, bank_in(loaded)));
}

TEST(the_old_library_reads_a_new_save_whole_or_says_why_not)
{
	struct oz_zone *zone = private_zone(MiB, 0), *loaded;

	enter_scratch();
	bank_create(zone, true);
	ASSERT_OK(oz_save(zone, "new.ozs"));
	ASSERT_EQ(0, shell("export PATH=$OLD_ROOT/x86_64; objzone load new.ozs copy >out && objzone save copy old.ozs >out && objzone rm copy"));
	loaded = oz_load("old.ozs", NULL, OZ_PRIVATE);
	ASSERT_TRUE(loaded && bank_is_whole(loaded, bank_in(loaded)));

	EXPECT_NE(0, shell("$OLD_ROOT/x86_64/objzone load %s copy 2>out", built_path(0, "saves/v2.ozs")));
	EXPECT_CONTAINS(read_file("out").bytes, "format version 2, and this library reads up to 1; use a newer objzone");
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_open("copy", 0, 0)));
}

TEST(only_arenas_need_the_new_module)
{
	static const char *const saves[] = { "saves/v1.ozs", "saves/v1-layers.ozs", "saves/v1-containers.ozs", "saves/v1-log.ozs" };
	int error = setting("OLD_MODULE", 0) ? ENOTSUP : 0;

	for (size_t i = 0; i < ARRAY_SIZE(saves); i++)
		EXPECT_NE(NULL, oz_load(built_path(0, saves[i]), NULL, OZ_PRIVATE));
	EXPECT_EQ(error, ERRNO_OF_NULL(oz_arena_create(private_zone(MiB, 0), 0)));
	if (error)
		EXPECT_SAYS("needs the module of release 1.1 or later, or a keeper");
	EXPECT_EQ(error, ERRNO_OF_NULL(oz_load(built_path(0, "saves/v2.ozs"), NULL, OZ_PRIVATE)));
	if (error)
		EXPECT_SAYS("it has arenas, which need the module of release 1.1 or later, or a keeper");
}

TEST_HARNESS_MAIN
