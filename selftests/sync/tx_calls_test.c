// SPDX-License-Identifier: GPL-2.0
/* What the calls for whole objects, names, owners and arenas do in a transaction, and in an initializer. */
#include <objzone/save.h>
#include <objzone/view.h>

#include "bank.h"
#include "harness.h"

FIXTURE(calls) {
	struct oz_zone *zone;
	struct oz_txlock *lock;
	oz_handle old;
	struct oz_tx *tx;
};

/* Each case starts in a transaction, with one painted object that is older than that. */
FIXTURE_SETUP(calls)
{
	self->zone = private_zone(4 * MiB, 0);
	self->lock = oz_ptr(self->zone, must_alloc(self->zone, sizeof(*self->lock), 0));
	self->old = oz_name_find_or_create(self->zone, "old", 0, 100, NULL, NULL);
	paint(self->zone, self->old, 100, 1);
	self->tx = must_begin(self->zone, self->lock);
}

FIXTURE_TEARDOWN(calls)
{
}

#define EXPECT_AS_AT_FIRST(zone)					\
	do {								\
		EXPECT_EQ(self->old, oz_name_find(zone, "old"));	\
		EXPECT_EQ(100, oz_size_of(zone, self->old));		\
		EXPECT_EQ(0, oz_owner_of(zone, self->old));		\
		EXPECT_TRUE(is_painted(zone, self->old, 100, 1));	\
		EXPECT_EQ(2, stat_of(zone).objects);			\
		EXPECT_EQ(0, count_blocks_of(zone, OZ_TYPE_ARENA));	\
	} while (0)

#define EXPECT_UNDONE()							\
	do {								\
		struct oz_zone *copy = oz_snapshot(self->zone);		\
									\
		ASSERT_NE(NULL, copy);					\
		EXPECT_AS_AT_FIRST(copy);				\
		oz_close(copy);						\
		oz_tx_abort(self->tx);					\
		EXPECT_AS_AT_FIRST(self->zone);				\
	} while (0)

static int is_same(oz_handle object, void *sought)
{
	return object == *(oz_handle *)sought;
}

TEST_F(calls, a_freed_object_is_gone_for_the_transaction_alone)
{
	struct oz_zone *zone = self->zone;
	oz_ref ref = oz_ref_of(zone, self->old);

	EXPECT_EQ(1, oz_object_foreach(zone, 0, is_same, &self->old));
	ASSERT_OK(oz_free(zone, self->old));
	EXPECT_EQ(0, oz_object_foreach(zone, 0, is_same, &self->old));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(zone, self->old)));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_ref_free(zone, ref)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free_many(zone, (oz_handle[]){ self->old, must_alloc(zone, 8, 0), self->old }, 3)));
	EXPECT_SAYS("all but 2 of the batch of 3");
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_realloc(zone, self->old, 200, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_owner_take(zone, self->old)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "old")));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_name_remove(zone, "old")));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_name_publish(zone, "ghost", self->old)));
	ASSERT_OK(oz_name_publish(zone, "old", must_alloc(zone, 100, 0)));
	EXPECT_UNDONE();
}

TEST_F(calls, what_is_made_and_freed_in_it_takes_no_room)
{
	for (int i = 0; i < 50; i++)
		ASSERT_OK(oz_free(self->zone, oz_realloc(self->zone, must_alloc(self->zone, 100, 0), MiB, 0)));
	EXPECT_UNDONE();
}

TEST_F(calls, a_resize_keeps_the_old_object_for_a_rollback)
{
	oz_handle object = self->old;

	for (size_t size = 10; size < MiB; size *= 7) {
		object = oz_realloc(self->zone, object, size, 0);
		ASSERT_EQ(object, oz_name_find(self->zone, "old"));
		memset(oz_ptr(self->zone, object), 1, size);
	}
	ASSERT_OK(oz_free(self->zone, object) || oz_name_find(self->zone, "old"));
	EXPECT_EQ(EBUSY, ERRNO_OF_NULL(oz_realloc(self->zone, oz_handle_of(self->zone, self->lock), 200, 0)));
	EXPECT_SAYS("a lock in it is held");
	EXPECT_UNDONE();
}

TEST_F(calls, a_name_that_was_there_stays_after_a_refused_publish)
{
	EXPECT_EQ(EEXIST, ERRNO_OF(oz_name_publish(self->zone, "old", self->old)));
	ASSERT_OK(oz_name_publish(self->zone, "other", self->old));
	EXPECT_UNDONE();
	EXPECT_EQ(0, oz_name_find(self->zone, "other"));
}

TEST_F(calls, an_arena_ends_at_the_commit)
{
	struct oz_zone *zone = self->zone;
	oz_arena arena = oz_arena_create(zone, 0);

	for (int commits = 0; commits < 2; commits++) {
		ASSERT_OK(oz_owner_give(zone, self->old, arena));
		EXPECT_EQ(arena, oz_owner_of(zone, self->old));
		ASSERT_NE(0, oz_arena_type_alloc(zone, arena, guild_type(zone)));
		ASSERT_OK(oz_arena_free(zone, arena));
		EXPECT_EQ(ESRCH, ERRNO_OF(oz_arena_free(zone, arena)));
		EXPECT_EQ(ESRCH, ERRNO_OF_NULL(oz_arena_alloc(zone, arena, 8, 0)));
		EXPECT_EQ(ESRCH, ERRNO_OF(oz_owner_give(zone, oz_handle_of(zone, self->lock), arena)));
		EXPECT_EQ(0, oz_name_find(zone, "old"));
		if (commits)
			break;
		EXPECT_UNDONE();
		arena = oz_arena_create(zone, 0);
		self->tx = must_begin(zone, self->lock);
	}
	ASSERT_OK(oz_tx_commit(self->tx));
	EXPECT_EQ(1, stat_of(zone).objects);
	EXPECT_EQ(0, count_blocks_of(zone, OZ_TYPE_ARENA));
}

TEST_F(calls, shared__a_gift_is_made_at_the_commit_and_ends_with_its_taker)
{
	struct oz_zone *zone = self->zone, *taker = second_client(zone, 0), *reader = second_client(zone, OZ_RDONLY);
	oz_handle guild = oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, OZ_OWNED), 5));

	EXPECT_EQ(EPERM, ERRNO_OF(oz_owner_give(zone, guild, oz_client_id(reader))));
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_owner_give(zone, guild, 999)));
	ASSERT_OK(oz_owner_give(zone, guild, oz_client_id(taker)) || oz_owner_give(zone, self->old, oz_client_id(taker)));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_owner_take(zone, guild)));
	oz_close(taker);
	settle(zone);
	EXPECT_TRUE(is_painted(zone, self->old, 100, 1));
	ASSERT_OK(oz_tx_commit(self->tx));
	EXPECT_EQ(1, stat_of(zone).objects);
	EXPECT_EQ(0, count_storage(zone));
}

TEST_F(calls, shared__a_death_neither_frees_what_it_took_nor_leaks_what_it_dropped)
{
	struct oz_zone *mortal = second_client(self->zone, 0);
	oz_handle own = must_alloc(mortal, 8, OZ_OWNED);

	oz_tx_abort(self->tx);
	must_begin(mortal, oz_ptr(mortal, oz_handle_of(self->zone, self->lock)));
	ASSERT_OK(oz_owner_take(mortal, self->old) || oz_owner_drop(mortal, own));
	oz_close(mortal);
	settle(self->zone);
	self->tx = must_begin(self->zone, self->lock);
	EXPECT_UNDONE();
}

TEST_F(calls, a_scratch_object_is_no_part_of_it)
{
	struct oz_zone *zone = self->zone;
	oz_handle kept = oz_realloc(zone, must_alloc(zone, 8, OZ_UNLOGGED), 5000, 0);
	struct guild *freed = guild_fill(zone, guild_alloc(zone, OZ_UNLOGGED), 5);

	ASSERT_OK(oz_destroy(zone, oz_handle_of(zone, freed)));
	oz_tx_abort(self->tx);
	EXPECT_EQ(5000, oz_size_of(zone, kept));
	EXPECT_EQ(3, stat_of(zone).objects);
	EXPECT_EQ(0, count_storage(zone));
}

struct race {
	struct oz_zone *zone;
	oz_handle rival;
	oz_handle scratch;
};

static int build_and_lose(void *object, void *arg)
{
	struct race *race = arg;
	struct oz_zone *zone = race->zone;
	oz_handle pair[2];

	*(oz_handle *)object = oz_realloc(zone, must_alloc(zone, 8, 0), 5000, 0);
	MUST(!oz_alloc_many(zone, (size_t[]){ 8, 100000 }, 2, 0, pair) && oz_arena_alloc(zone, oz_arena_create(zone, 0), 8, 0));
	if (oz_ptr(zone, 1))
		guild_fill(zone, guild_alloc(zone, 0), 5);
	race->scratch = must_alloc(zone, 8, OZ_UNLOGGED);
	race->rival = oz_name_find_or_create(zone, "hero", 0, sizeof(oz_handle), NULL, NULL);
	return 0;
}

static bool loses_without_a_leak(struct oz_zone *zone)
{
	struct race race = { zone, 0, 0 };
	oz_handle hero = oz_name_find_or_create(zone, "hero", 0, sizeof(oz_handle), build_and_lose, &race);

	return hero && hero == race.rival && !oz_free(zone, hero) && !oz_free(zone, race.scratch);
}

TEST_F(calls, an_initializer_that_loses_leaks_nothing)
{
	EXPECT_TRUE(loses_without_a_leak(self->zone));
	ASSERT_OK(oz_tx_commit(self->tx));
	EXPECT_AS_AT_FIRST(self->zone);
	EXPECT_TRUE(loses_without_a_leak(self->zone));
	if (!is_on_local())
		EXPECT_TRUE(loses_without_a_leak(oz_view_open_fd(oz_share(self->zone, 0), 0, OZ_VIEW_MIN_BUDGET)));
	EXPECT_AS_AT_FIRST(self->zone);
	EXPECT_EQ(0, count_storage(self->zone));
}

ROLE(forget_to_touch)
{
	struct oz_zone *debugged = oz_open(NULL, MiB, OZ_LOCAL);
	struct bank *bank = bank_create(debugged, WITH_GUILD | WITH_REALM);
	struct guild *guild = oz_ptr(debugged, bank->guild);
	struct oz_tx *tx;

	MUST(freopen("complaints", "w", stderr));
	for (int i = 0; i < 5; i++)
		trade(debugged, bank);
	tx = must_begin(debugged, &bank->lock);
	guild->banner.id++;
	MUST(!oz_tx_commit(tx));
}

TEST(debugging_names_a_write_that_was_not_logged)
{
	const char *complaints;

	enter_scratch();
	setenv("OBJZONE_DEBUG", "1", 1);
	ASSERT_TRUE(peer_succeeds(peer_start("forget_to_touch", NULL, MY_WIDTH)));
	complaints = read_file("complaints").bytes;
	EXPECT_NE(NULL, strstr(complaints, "(guild.banner) was written in a transaction that has not logged it"));
	EXPECT_EQ(strchr(complaints, '\n'), strrchr(complaints, '\n'));
}

TEST_HARNESS_MAIN
