// SPDX-License-Identifier: GPL-2.0
/* Snapshots, and saves beside transactions. */
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/pool.h>
#include <objzone/save.h>
#include <objzone/view.h>

#include "bank.h"
#include "harness.h"
#include "rewind.h"

/* This closes @zone. */
static bool has_trades(struct oz_zone *zone, int32_t count)
{
	bool is_right = zone && bank_in(zone)->seller == count && bank_is_whole(zone, bank_in(zone)) &&
			bank_has_no_leak(zone, bank_in(zone)) && !oz_check(zone);

	oz_close(zone);
	return is_right;
}

TEST(it_reads_and_saves_as_the_zone_did)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0), *copy;
	struct bank *bank = bank_create(zone, WITH_GUILD);
	oz_ref token = oz_ref_of(zone, bank->token);
	struct oz_stat stat;
	struct oz_tx *tx;

	enter_scratch();
	tx = must_begin(zone, &bank->lock);
	copy = must_snapshot(zone);
	ASSERT_OK(oz_tx_commit(tx));
	EXPECT_TRUE(saves_alike(zone, copy));
	trade(zone, bank);
	oz_close(zone);

	stat = stat_of(copy);
	EXPECT_EQ(64 * MiB, stat.size);
	EXPECT_EQ(stat.size, stat.used_bytes + stat.free_bytes);
	EXPECT_EQ(OZ_RDONLY, oz_flags(copy));
	EXPECT_NE(0, oz_ref_handle(copy, token));
	EXPECT_NE(0, oz_type_find(copy, "guild"));
	EXPECT_EQ(NULL, oz_ptr(copy, 32 * MiB));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_size_of(copy, 32 * MiB + 1)));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_alloc(copy, 1, 0)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_free(copy, (oz_handle)token)));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_tx_begin(copy, &bank_in(copy)->lock, 0)));
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_share(copy, 0)));
	EXPECT_TRUE(has_trades(must_snapshot(copy), 1));
	EXPECT_TRUE(has_trades(copy, 1));
}

TEST(shared__a_view_or_a_reader_takes_one_of_a_sparse_zone_cheaply)
{
	struct oz_zone *zone = private_zone(512 * MiB, 0), *copy;
	struct oz_zone *view = oz_view_open_fd(oz_share(zone, 0), OZ_RDONLY, OZ_VIEW_MIN_BUDGET);
	oz_handle sparse = must_alloc(zone, 100 * MiB, 0);
	uint64_t resident, mapped = read_number("/proc/self/status", "VmSize:");

	bank_create(zone, WITH_GUILD);
	*(char *)oz_ptr(zone, sparse + 50 * MiB) = 7;
	resident = read_number("/proc/self/status", "RssAnon:");
	copy = must_snapshot(view);
	EXPECT_LT(read_number("/proc/self/status", "RssAnon:") - resident, 4096);
	EXPECT_LT(read_number("/proc/self/status", "VmSize:") - mapped, 200 * 1024);
	EXPECT_EQ(7, *(char *)oz_ptr(copy, sparse + 50 * MiB));
	EXPECT_TRUE(bank_is_whole(copy, bank_in(copy)));
	oz_close(must_snapshot(private_zone(MiB, 0)));
}

TEST(damage_is_refused)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	header_at(oz_ptr(zone, must_alloc(zone, 10, 0)))->size++;
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(oz_snapshot(zone)));
	EXPECT_SAYS("has been overwritten");
}

ROLE(stall)
{
	struct bank *bank = bank_in(zone);

	pay(zone, must_begin(zone, &bank->lock), bank);
	deliver(zone, oz_ptr(zone, bank->guild), bank->seller);
	tell(socket, 0);
	wait_to_be_killed();
}

TEST(shared__no_copy_keeps_half_a_transaction)
{
	struct oz_zone *zone = private_zone(MiB, 0), *loaded, *reader = second_client(zone, OZ_RDONLY);
	struct bank *bank = bank_create(zone, WITH_GUILD);
	struct peer writer = peer_start_asleep("stall", zone, OTHER_WIDTH);

	enter_scratch();
	for (int is_dead = 0; is_dead < 2; is_dead++) {
		if (is_dead)
			peer_kill(writer);
		EXPECT_TRUE(has_trades(oz_snapshot(reader), 1));
		ASSERT_OK(oz_save(reader, "save"));
		EXPECT_TRUE(has_trades(oz_save_open("save"), 1));
		EXPECT_EQ(2, bank->seller);
	}
	loaded = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, loaded);
	EXPECT_EQ(0, count_log_chunks(loaded));
	trade(loaded, bank_in(loaded));
	EXPECT_TRUE(has_trades(loaded, 2));
}

/* The library of release 1.0 wrote this file, beside the role "stall". */
TEST(a_save_that_has_a_log_loads_rolled_back)
{
	const char *path = built_path(0, "saves/v1-log.ozs");

	EXPECT_TRUE(has_trades(oz_save_open(path), 1));
	EXPECT_TRUE(has_trades(oz_load(path, NULL, UNNAMED), 1));
}

TEST(shared__a_view_loads_it_rolled_back_too)
{
	const char *path = built_path(0, "saves/v1-log.ozs");

	EXPECT_TRUE(has_trades(oz_snapshot(oz_view_load(path, NULL, OZ_PRIVATE, OZ_VIEW_MIN_BUDGET)), 1));
}

static void move_gold(uint64_t done, uint64_t total, void *zone)
{
	struct bank *bank = bank_in(zone);
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	(void)done;
	(void)total;
	MUST(!oz_tx_touch(tx, &bank->buyer, 4));
	bank->buyer--;
	MUST(!oz_tx_commit(tx));
}

TEST(writers_go_on_while_the_file_is_written)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	bank_create(zone, 0);
	must_alloc(zone, 200 * KiB, 0);
	enter_scratch();
	oz_progress_watch(move_gold, zone);
	ASSERT_OK(oz_save(zone, "save"));
	oz_progress_watch(NULL, NULL);
	zone = oz_save_open("save");
	EXPECT_TRUE(bank_is_whole(zone, bank_in(zone)));
}

THREAD_ROLE(play)
{
	struct bank *bank = bank_in(zone);

	for (tell(socket, 0);; usleep(50))
		trade(zone, bank);
}

/* It takes no lock, as a renderer with scratch objects would not. */
THREAD_ROLE(churn)
{
	oz_handle objects[256] = { 0 };
	uint64_t random = 1;

	for (tell(socket, 0);;) {
		oz_handle *object = &objects[random_below(&random, 256)];

		MUST(!oz_free(zone, *object));
		*object = must_alloc(zone, 1U << random_below(&random, 16), OZ_OWNED);
	}
}

TEST(autosaves_beside_a_running_game_are_whole)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0), *copy;
	struct bank *bank = bank_create(zone, WITH_GUILD);
	struct peer game = peer_start("play", zone, OTHER_WIDTH), renderer = peer_start("churn", zone, MY_WIDTH);

	hear(game.socket);
	hear(renderer.socket);
	enter_scratch();
	for (uint32_t round = 0; round < scaled(40); round++) {
		struct oz_tx *tx = must_begin(zone, &bank->lock);

		copy = must_snapshot(zone);
		oz_tx_abort(tx);
		ASSERT_OK(oz_save(copy, "save"));
		oz_close(copy);
		copy = oz_save_open("save");
		ASSERT_TRUE(copy && bank_is_whole(copy, bank_in(copy)));
		oz_close(copy);

		copy = must_snapshot(zone);
		ASSERT_TRUE(bank_is_whole(copy, bank_in(copy)));
		oz_close(copy);
	}
	if (!game.is_thread) {
		peer_kill(game);
		peer_kill(renderer);
	}
}

TEST_HARNESS_MAIN
