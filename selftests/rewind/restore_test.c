// SPDX-License-Identifier: GPL-2.0
/* Restores and reused snapshots, as the restorer sees them. */
#include <sys/resource.h>

#include "bank.h"
#include "harness.h"
#include "links.h"
#include "pools.h"
#include "rewind.h"
#include "schema.h"

FIXTURE(restore) {
	struct oz_zone *zone;
	struct bank *bank;
	struct oz_zone *copy;
};

FIXTURE_SETUP(restore)
{
	enter_scratch();
	self->zone = private_zone(8 * MiB, 0);
	self->bank = bank_create(self->zone, WITH_GUILD | WITH_REALM);
	self->copy = must_snapshot(self->zone);
}

FIXTURE_TEARDOWN(restore)
{
}

static void trade_often(struct oz_zone *zone, int count)
{
	while (count--)
		trade(zone, bank_in(zone));
}

static bool has_trades(struct oz_zone *zone, int32_t count)
{
	return bank_in(zone)->seller == count && bank_is_whole(zone, bank_in(zone)) && bank_has_no_leak(zone, bank_in(zone)) &&
	       !oz_check(zone);
}

TEST_F(restore, objects_names_and_arenas_go_back_and_forth)
{
	struct oz_zone *zone = self->zone, *later;
	oz_ref token = oz_ref_of(zone, self->bank->token), undone;

	trade_often(zone, 6);
	undone = oz_ref_of(zone, self->bank->token);
	later = must_snapshot(zone);
	ASSERT_OK(oz_name_publish(zone, "future", must_alloc(zone, 300000, 0)));

	ASSERT_OK(oz_restore(zone, self->copy, 0, 0));
	EXPECT_EQ(1, self->bank->seller);
	EXPECT_TRUE(has_trades(zone, 1) && is_same_world(zone, self->copy));
	EXPECT_EQ(self->bank->token, oz_ref_handle(zone, token));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "future")));

	for (int i = 2; i < 12; i++) {
		trade_often(zone, 1);
		ASSERT_TRUE(has_trades(zone, i));
		ASSERT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(zone, undone)));
	}
	ASSERT_OK(oz_restore(zone, later, 0, 0));
	EXPECT_TRUE(has_trades(zone, 7) && oz_ref_handle(zone, undone));
	EXPECT_EQ(2, oz_restore_count(zone, 0));
	EXPECT_EQ(0, oz_restore_count(zone, OZ_REPLAY));
}

TEST_F(restore, no_room_is_lost_and_new_objects_are_clear)
{
	struct oz_zone *zone = self->zone;

	for (int round = 0; round < 6; round++) {
		oz_handle large = must_alloc(zone, 5 * MiB, 0);

		ASSERT_TRUE(is_filled(oz_ptr(zone, large), 0, 5 * MiB));
		memset(oz_ptr(zone, large), 0xff, 5 * MiB);
		for (size_t size = 1; size < 2000; size += 13) {
			void *small = oz_ptr(zone, must_alloc(zone, size, 0));

			ASSERT_TRUE(is_filled(small, 0, size));
			memset(small, 0xff, size);
		}
		ASSERT_OK(oz_restore(zone, self->copy, 0, 0));
		ASSERT_EQ(stat_of(self->copy).object_bytes, stat_of(zone).object_bytes);
	}
}

TEST_F(restore, a_save_or_another_zone_is_matched_by_the_names_of_types_and_symbols)
{
	struct oz_zone *zone = self->zone, *other = private_zone(4 * MiB, 0), *saved;
	oz_handle spell;

	define(zone, "spell cast:function; unused x:i8");
	spell = oz_name_find_or_create(zone, "spell", oz_type_find(zone, "spell"), 0, NULL, NULL);
	*(oz_symbol *)oz_ptr(zone, spell) = must_import(zone, "sum", "i32(i32,i32)");
	ASSERT_OK(oz_save(zone, "save"));
	saved = oz_save_open("save");

	define(other, "first a:text; second b:list<first>");
	must_import(other, "earlier", "void()");
	ASSERT_OK(oz_link_export(other, "sum", "i32(i32,i32)", add, NULL));
	for (int round = 0; round < 2; round++) {
		ASSERT_OK(oz_restore(other, round ? zone : saved, 0, 0));
		EXPECT_TRUE(bank_is_whole(other, bank_in(other)));
		EXPECT_TRUE(is_same_world(other, saved));
		EXPECT_EQ(oz_type_find(other, "spell"), (oz_type)oz_type_of(other, spell));
		EXPECT_EQ(5, must_add(other, *(oz_symbol *)oz_ptr(other, spell), 2, 3));
		trade_often(other, 3);
		EXPECT_TRUE(bank_is_whole(other, bank_in(other)) && !oz_check(other) && !oz_save(other, "again"));
	}
}

TEST_F(restore, a_migration_is_restored_into_a_zone_with_the_new_types)
{
	struct oz_zone *old = private_zone(MiB, 0), *zone = private_zone(MiB, 0), *migrated;
	oz_handle hero;

	define(old, "hero gold:i32");
	*(int32_t *)oz_ptr(old, oz_name_find_or_create(old, "hero", oz_type_find(old, "hero"), 0, NULL, NULL)) = 7;
	ASSERT_OK(oz_save(old, "save"));
	define(zone, "hero name:text gold:i64");

	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_restore(zone, oz_save_open("save"), 0, 0)));
	EXPECT_SAYS("'hero'");
	migrated = oz_load_with("save", NULL, OZ_LOCAL, &(struct oz_load_options){ .schema = zone });
	ASSERT_OK(oz_restore(zone, migrated, 0, 0));
	hero = oz_name_find(zone, "hero");
	EXPECT_EQ(7, *(int64_t *)oz_ptr(zone, field_at(zone, hero, "gold")));
}

TEST_F(restore, saves_of_earlier_releases_are_restored)
{
	static const char *const paths[] = { "saves/v1.ozs", "saves/v1-containers.ozs", "saves/v2.ozs", "saves/v2-kinds-cxx.ozs" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct oz_zone *saved = oz_save_open(built_path(0, paths[i])), *zone = private_zone(64 * MiB, 0);

		define(zone, "earlier x:i8");
		ASSERT_OK(oz_restore(zone, saved, 0, 0));
		EXPECT_TRUE(is_same_world(zone, saved));
		oz_close(zone);
	}
}

TEST_F(restore, a_refusal_changes_nothing)
{
	struct oz_zone *zone = self->zone, *large = private_zone(16 * MiB, 0), *unlike = private_zone(MiB, 0), *before;
	struct oz_mutex *mutex = oz_ptr(zone, must_alloc(zone, sizeof(*mutex), 0));
	struct oz_tx *tx;

	must_alloc(large, 9 * MiB, 0);
	define(unlike, "extra x:i8; item id:i64");
	oz_type_alloc(unlike, oz_type_find(unlike, "item"), 0);
	before = must_snapshot(zone);

	EXPECT_EQ(EFBIG, ERRNO_OF(oz_restore(zone, large, 0, 0)));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF(oz_restore(zone, unlike, 0, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_restore(zone, NULL, 0, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_restore(zone, self->copy, 2, 0)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_restore(self->copy, zone, 0, 0)));

	tx = must_begin(zone, &self->bank->lock);
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_restore(zone, self->copy, 0, 0)));
	oz_tx_abort(tx);
	ASSERT_OK(oz_mutex_lock(zone, mutex, 0));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_restore(zone, self->copy, 0, 0)));
	ASSERT_OK(oz_mutex_unlock(zone, mutex));

	EXPECT_TRUE(saves_alike(zone, before));
	EXPECT_EQ(0, oz_restore_count(zone, 0));
}

TEST_F(restore, the_copy_has_free_locks_and_the_restorer_keeps_its_own)
{
	struct oz_zone *zone = self->zone, *copy;
	struct oz_mutex *then = oz_ptr(zone, must_alloc(zone, 4, 0)), *now = oz_ptr(zone, must_alloc(zone, 4, 0));

	ASSERT_OK(oz_mutex_lock(zone, then, 0));
	copy = must_snapshot(zone);
	ASSERT_OK(oz_mutex_unlock(zone, then) || oz_mutex_lock(zone, now, 0));

	ASSERT_OK(oz_restore(zone, copy, 0, 0));
	EXPECT_EQ(0, oz_mutex_unlock(zone, now));
	EXPECT_EQ(0, oz_mutex_lock(zone, then, 0));
}

TEST(a_held_mutex_does_not_survive_in_another_type_at_its_ref)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = private_zone(MiB, 0);
	oz_handle door;

	define(zone, "door lock:mutex");
	define(other, "wallet gold:i32");
	door = oz_type_alloc(zone, 1, 0);
	ASSERT_EQ(oz_ref_of(zone, door), oz_ref_of(other, oz_type_alloc(other, 1, 0)));
	ASSERT_OK(oz_mutex_lock(zone, oz_ptr(zone, door), 0));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_restore(zone, other, 0, 0)));
	EXPECT_EQ(0, oz_type_find(zone, "wallet"));
}

TEST(the_arenas_of_both_worlds_need_not_fit_at_once)
{
	static oz_arena arenas[OBJZONE_MAX_ARENAS / 2 + 1];
	struct oz_zone *zone = private_zone(4 * MiB, 0), *copy = NULL;

	for (int round = 0; round < 2; round++) {
		copy = round ? must_snapshot(zone) : NULL;
		for (size_t i = 0; i < ARRAY_SIZE(arenas); i++)
			ASSERT_TRUE(!oz_arena_free(zone, arenas[i]) && (arenas[i] = oz_arena_create(zone, 0)));
	}
	ASSERT_OK(oz_restore(zone, copy, 0, -1));
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_arena_free(zone, arenas[0])));
}

struct pipe_save {
	struct oz_zone *copy;
	int fds[2];
};

static void *save_to_pipe(void *arg)
{
	struct pipe_save *save = arg;

	MUST(!oz_save_fd(save->copy, save->fds[1]));
	return NULL;
}

TEST_F(restore, a_snapshot_that_is_being_saved_is_not_refilled)
{
	struct pipe_save save = { self->copy, { -1, -1 } };
	pthread_t saver;

	must_alloc(self->zone, 2 * MiB, 0);
	ASSERT_OK(oz_snapshot_into(self->zone, self->copy) || pipe(save.fds) || pthread_create(&saver, NULL, save_to_pipe, &save));
	ASSERT_TRUE(is_readable(save.fds[0], -1));
	trade_often(self->zone, 1);
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_snapshot_into(self->zone, self->copy)));

	EXPECT_TRUE(bank_in(oz_load_fd(save.fds[0], NULL, UNNAMED))->seller == 1 && !pthread_join(saver, NULL));
	EXPECT_EQ(0, oz_snapshot_into(self->zone, self->copy));
}

TEST_F(restore, pools_lose_their_bodies_unless_one_is_pinned)
{
	struct oz_zone *zone = self->zone, *copy;
	struct oz_pool *pool = pool_in(zone, MiB);
	oz_handle stub = must_stub(pool, 0, 7, 5000);
	struct oz_body body;

	ASSERT_EQ(1, oz_body_pin(pool, stub, &body, 0));
	copy = must_snapshot(zone);
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_restore(zone, copy, 0, 0)));
	oz_body_unpin(pool, &body);

	ASSERT_OK(oz_restore(zone, copy, 0, 0));
	EXPECT_TRUE(!pool_stat_of(pool).bodies && pool_adds_up(zone, pool));
	ASSERT_EQ(1, oz_body_pin(pool, stub, &body, 0));
	EXPECT_TRUE(is_filled(body.data, 7, 5000));
	oz_body_unpin(pool, &body);

	/* This copy is older than the pool. */
	ASSERT_OK(oz_restore(zone, self->copy, 0, 0));
	EXPECT_EQ(-1, oz_swap_in(pool, stub, 0));
	EXPECT_TRUE(has_trades(zone, 1));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_stub_create(pool, 0, 8, 2 * MiB)));
	EXPECT_SAYS("has no pool");
	pool = pool_in(zone, MiB);
	EXPECT_LE(0, oz_swap_in(pool, must_stub(pool, 0, 8, 100), 0));
}

TEST_F(restore, a_reused_snapshot_is_as_a_new_one_whether_the_world_grows_or_shrinks)
{
	struct oz_zone *zone = self->zone;
	oz_arena scratch = 0;
	oz_handle large = 0;

	for (int round = 0; round < 8; round++) {
		trade_often(zone, 2);
		ASSERT_OK(oz_free(zone, large));
		large = must_alloc(zone, round % 3 * 2 * MiB + 1, 0);
		paint(zone, large, round % 3 * 2 * MiB + 1, round);
		if (round == 5)
			ASSERT_NE(0, oz_arena_alloc(zone, scratch = oz_arena_create(zone, OZ_TRANSIENT), 100, 0));
		if (round == 7)
			ASSERT_OK(oz_arena_free(zone, scratch));

		ASSERT_OK(oz_snapshot_into(zone, self->copy));
		ASSERT_TRUE(saves_alike(zone, self->copy) && !oz_check(self->copy)) TH_LOG("round %d", round);
	}
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_snapshot_into(private_zone(MiB, 0), self->copy)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_snapshot_into(zone, oz_save_open("one"))));
}

static long page_faults(void)
{
	struct rusage usage;

	MUST(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_minflt + usage.ru_majflt;
}

TEST_F(restore, a_steady_ring_has_no_page_fault)
{
	struct oz_zone *zone = self->zone, *ring[8];
	long faults = 0;

	memset(oz_ptr(zone, must_alloc(zone, 200 * KiB, 0)), 1, 200 * KiB);
	for (int i = 0; i < 8; i++)
		ring[i] = must_snapshot(zone);
	for (int frame = 0; frame < 48; frame++) {
		faults = frame == 24 ? page_faults() : faults;
		ASSERT_OK(oz_snapshot_into(zone, ring[frame % 8]));
		self->bank->buyer++;
		ASSERT_OK(oz_free(zone, must_alloc(zone, 50, 0)));
		if (frame % 3 == 2)
			ASSERT_OK(oz_restore(zone, ring[(frame - 1) % 8], OZ_REPLAY, 0));
	}
	/* The kernel may take a page away, but not one in each frame. */
	EXPECT_LT(page_faults() - faults, 8);
}

TEST(names_and_types_take_no_command_each)
{
	struct oz_zone *zone = private_zone(8 * MiB, 0), *empty, *full;
	const _Atomic uint32_t *commands = count_commands(zone);
	uint32_t before;
	char name[32];

	empty = must_snapshot(zone);
	for (int i = 0; i < 1000; i++) {
		snprintf(name, sizeof(name), "name%d x:i32", i);
		if (i < 200)
			define(zone, name);
		ASSERT_OK(oz_name_publish(zone, name, must_alloc(zone, 8, 0)));
	}

	before = *commands;
	full = must_snapshot(zone);
	ASSERT_OK(oz_restore(zone, empty, 0, 0) || oz_restore(zone, full, 0, 0) || oz_snapshot_into(zone, empty));
	EXPECT_EQ(checksum_of(full), checksum_of(zone));
	EXPECT_LT(*commands - before, 100);
	EXPECT_NE(0, oz_name_find(zone, name));
}

TEST_HARNESS_MAIN
