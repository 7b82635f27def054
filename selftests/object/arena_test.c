// SPDX-License-Identifier: GPL-2.0
/* Arenas. */
#include <sched.h>

#include <objzone/arena.h>
#include <objzone/save.h>
#include <objzone/view.h>

#include "bank.h"
#include "harness.h"

static oz_arena must_create(struct oz_zone *zone, unsigned int flags)
{
	oz_arena arena = oz_arena_create(zone, flags);

	MUST(arena);
	return arena;
}

/* A named guild, and @count plain objects, each beside one that has no arena. */
static oz_ref furnish(struct oz_zone *zone, oz_arena arena, const char *name, uint32_t count)
{
	oz_handle guild = oz_arena_type_alloc(zone, arena, guild_type(zone));

	MUST(guild && !oz_name_publish(zone, name, guild));
	guild_fill(zone, oz_ptr(zone, guild), 3);
	while (count--)
		MUST(oz_arena_alloc(zone, arena, 100, OZ_ZERO) && oz_alloc(zone, 100, OZ_ZERO));
	return oz_ref_of(zone, guild);
}

ROLE(furnish_and_leave)
{
	furnish(zone, hear(socket), "theirs", 2000);
}

TEST(shared__it_outlasts_its_users_and_ends_all_that_is_in_it)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *other = second_client(zone, OZ_EXACT);
	oz_arena arena = must_create(other, 0), next = must_create(zone, 0);
	oz_ref guild = furnish(zone, arena, "ours", 2000);
	oz_handle moved = must_alloc(zone, 40000, 0), kept = oz_arena_alloc(other, arena, 1, 0);
	struct peer peer = peer_start("furnish_and_leave", zone, OTHER_WIDTH);

	tell(peer.socket, arena);
	ASSERT_TRUE(peer_succeeds(peer));
	ASSERT_OK(oz_owner_give(other, moved, arena) || oz_owner_give(zone, kept, next));
	oz_close(other);
	kept = oz_realloc(zone, kept, 500, 0);
	EXPECT_EQ(arena, oz_owner_of(zone, oz_name_find(zone, "theirs")));
	EXPECT_EQ(8004, stat_of(zone).objects);
	EXPECT_EQ(1, stat_of(zone).clients);
	EXPECT_EQ(0, oz_repair(zone));

	ASSERT_OK(oz_arena_free(zone, arena));
	EXPECT_EQ(4001, stat_of(zone).objects);
	EXPECT_EQ(0, count_storage(zone));
	EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(zone, guild)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "ours")));
	EXPECT_EQ(next, oz_owner_of(zone, kept));
	ASSERT_OK(oz_owner_drop(zone, kept) || oz_arena_free(zone, next));
	EXPECT_EQ(500, oz_size_of(zone, kept));
}

TEST(shared__misuse_is_refused)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0), *reader = second_client(zone, OZ_RDONLY);
	oz_arena arena = must_create(zone, 0);
	oz_handle owned = must_alloc(other, 1, OZ_OWNED);

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_arena_create(zone, OZ_ZERO)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_arena_alloc(zone, arena, 1, OZ_OWNED)));
	EXPECT_EQ(ESRCH, ERRNO_OF_NULL(oz_arena_alloc(zone, oz_client_id(other), 1, 0)));
	EXPECT_EQ(ESRCH, ERRNO_OF_NULL(oz_arena_alloc(zone, 0, 1, 0)));
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_arena_free(zone, oz_client_id(other))));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_arena_create(reader, 0)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_arena_free(reader, arena)));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_owner_give(zone, owned, arena)));

	/* By now this client gives to it without the back end. */
	ASSERT_TRUE(oz_arena_alloc(zone, arena, 1, 0) && oz_arena_alloc(zone, arena, 1, 0));
	ASSERT_OK(oz_arena_free(other, arena) || oz_arena_free(other, 0));
	EXPECT_EQ(ESRCH, ERRNO_OF_NULL(oz_arena_alloc(zone, arena, 1, 0)));
	EXPECT_SAYS("has been freed");
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_arena_free(zone, arena)));
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_owner_give(other, owned, arena)));
	oz_close(other);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(there_is_a_limit_and_no_id_is_a_clients_too)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	uint32_t count = 0;

	/* That many take too long on the debug kernel. */
	while (setting("TEST_DIVISOR", 1) < 20 && oz_arena_create(zone, 0))
		count++;
	EXPECT_TRUE(!count || (count == OZ_ARENA_MAX && errno == EDQUOT));
	EXPECT_EQ(-EINVAL, backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ 7 }));
	EXPECT_EQ(-EINVAL, backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ OBJZONE_FIRST_SPARE }));
}

TEST(on_module__ids_from_the_first_arenas_go_to_arenas_or_to_clients)
{
	for (int arena_is_first = 0; arena_is_first < 2; arena_is_first++) {
		int fd = raw_open();

		ASSERT_OK(CALL(fd, BIND, bind, MiB, OBJZONE_PRIVATE, .last_client = OBJZONE_FIRST_ARENA - 2));
		ASSERT_TRUE(arena_is_first ? call(fd, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ 0 }) > 0 : raw_mint(fd, 0) >= 0);
		EXPECT_EQ(-EOVERFLOW, arena_is_first ? CALL(fd, MINT, mint, .flags = 0) :
						       call(fd, OBJZONE_IOC_ARENA_CREATE, &(uint32_t){ 0 }));
	}
}

TEST(shared__a_rollback_and_a_view_work_with_one)
{
	struct oz_zone *zone = private_zone(MiB, 0), *view = oz_view_open_fd(oz_share(zone, 0), 0, OZ_VIEW_MIN_BUDGET);
	struct oz_tx *tx = must_begin(zone, &bank_create(zone, 0)->lock);
	oz_arena arena = must_create(view, 0);

	ASSERT_TRUE(oz_arena_alloc(zone, arena, 1, 0) && oz_arena_alloc(zone, arena, 1, 0));
	oz_tx_abort(tx);
	ASSERT_TRUE(oz_arena_alloc(view, arena, 1, OZ_ZERO) && oz_arena_alloc(view, arena, 1, 0));
	EXPECT_EQ(4, stat_of(zone).objects);
	ASSERT_OK(oz_arena_free(view, arena));
	EXPECT_EQ(2, stat_of(zone).objects);
}

TEST(saves_keep_it_unless_it_is_transient)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *loaded;
	oz_arena level, empty, scratch = must_create(zone, OZ_TRANSIENT);
	oz_ref spark = furnish(zone, scratch, "spark", 10);

	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));
	loaded = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, loaded);
	EXPECT_EQ(10, stat_of(loaded).objects);
	EXPECT_EQ(0, count_storage(loaded) + oz_name_find(loaded, "spark") + oz_ref_handle(loaded, spark));
	EXPECT_NE(scratch, must_create(loaded, OZ_TRANSIENT));

	level = must_create(zone, 0);
	empty = must_create(zone, 0);
	furnish(zone, level, "boss", 3000);
	ASSERT_OK(oz_save(zone, "save") || oz_save(oz_snapshot(zone), "copy") || oz_save(oz_save_open("save"), "opened"));
	EXPECT_EQ(0, shell("cmp save copy && cmp save opened"));
	for (int is_view = 0; is_view <= !is_on_local(); is_view++) {
		loaded = is_view ? oz_view_load("save", NULL, UNNAMED, OZ_VIEW_MIN_BUDGET) : oz_load("save", NULL, UNNAMED);
		ASSERT_NE(NULL, loaded);
		ASSERT_OK(oz_check(loaded) || oz_save(loaded, "again") || shell("cmp save again"));
		ASSERT_OK(oz_owner_give(loaded, oz_name_find(loaded, "boss"), empty) || oz_save(loaded, "again"));
		EXPECT_EQ(0, shell("objzone diff ./save ./again | grep -q arena"));
		ASSERT_OK(oz_arena_free(loaded, level) || oz_arena_free(loaded, empty));
		EXPECT_EQ(3010, stat_of(loaded).objects);
		EXPECT_EQ(0, count_storage(loaded));
	}
}

/* Ids depend only on the calls, so this is the id that the save has. */
TEST(the_fixture_of_version_2_has_its_arenas)
{
	struct oz_zone *loaded = oz_load(built_path(0, "saves/v2.ozs"), NULL, UNNAMED);
	oz_arena level = must_create(private_zone(MiB, OZ_EXACT), 0);

	EXPECT_EQ(level, oz_owner_of(loaded, oz_name_find(loaded, "boss")));
	ASSERT_NE(NULL, loaded);
	ASSERT_OK(oz_arena_free(loaded, level));
	EXPECT_EQ(2, stat_of(loaded).objects);
}

ROLE(allocate_for_ever)
{
	volatile oz_arena *latest = oz_ptr(zone, hear(socket));

	for (tell(socket, 0);;)
		MUST(oz_arena_alloc(zone, *latest, 24, 0) || errno == ESRCH || errno == ENOSPC);
}

ROLE(free_arena)
{
	oz_arena arena = hear(socket);

	tell(socket, 0);
	MUST(!oz_arena_free(zone, arena));
	wait_to_be_killed();
}

TEST(shared__nothing_leaks_when_allocators_race_with_its_end_and_are_killed)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0);
	oz_handle shared = must_alloc(zone, sizeof(oz_arena), OZ_ZERO);
	volatile oz_arena *latest = oz_ptr(zone, shared);

	for (uint32_t round = 0; round < scaled(40); round++) {
		struct peer peer = peer_start("allocate_for_ever", zone, 32 << round % 2);

		tell(peer.socket, shared);
		hear(peer.socket);
		for (int i = 0; i < 5; i++) {
			*latest = oz_arena_create(zone, 0);
			usleep(300);
			if (i == 4)
				peer_stop(peer);
			ASSERT_OK(oz_arena_free(zone, *latest));
		}
		peer_kill(peer);
		settle(zone);
		ASSERT_OK(oz_check(zone));
		ASSERT_EQ(1, stat_of(zone).objects);
	}
}

TEST(shared__the_sweep_of_a_client_takes_what_it_gave_too_late)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	oz_arena gone = must_create(zone, 0), arena = must_create(zone, 0);
	struct objzone_header *header = header_at(oz_ptr(zone, must_alloc(other, 1, OZ_OWNED)));

	ASSERT_TRUE(oz_arena_alloc(other, arena, 1, 0) && !oz_arena_free(zone, gone));
	header->word = objzone_word(OBJZONE_STATE_LIVE, gone, objzone_word_serial(header->word));
	oz_close(other);
	EXPECT_EQ(0, oz_check(zone));
	EXPECT_EQ(1, stat_of(zone).objects);
}

TEST(shared__a_kill_does_not_leave_it_half_freed)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	oz_arena arena = must_create(zone, 0);
	oz_handle first = (oz_handle)furnish(zone, arena, "boss", scaled(100000));
	const volatile struct objzone_header *header = header_at(oz_ptr(zone, first));
	struct peer peer = peer_start("free_arena", zone, OTHER_WIDTH);

	tell(peer.socket, arena);
	hear(peer.socket);
	while (header->word)
		sched_yield();
	peer_kill(peer);
	EXPECT_EQ(scaled(100000), stat_of(zone).objects);
	EXPECT_EQ(0, count_storage(zone));
}

TEST_HARNESS_MAIN
