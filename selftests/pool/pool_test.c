// SPDX-License-Identifier: GPL-2.0
/* Swappable objects, in a whole zone and through a view. */
#include <pthread.h>

#include <objzone/save.h>

#include "harness.h"
#include "pools.h"

#define BUDGET 1000

FIXTURE(pool) {
	struct oz_zone *whole;
	struct oz_zone *zone;
	struct oz_pool *pool;
};

FIXTURE_VARIANT(pool) {
	bool is_view;
};

FIXTURE_VARIANT_ADD(pool, whole) { false };
FIXTURE_VARIANT_ADD(pool, shared__view) { true };

FIXTURE_SETUP(pool)
{
	self->whole = private_zone(16 * MiB, OZ_EXACT);
	self->zone = variant->is_view ? view_of(self->whole, OZ_VIEW_DEBUG, MiB) : self->whole;
	self->pool = pool_in(self->zone, BUDGET);
}

FIXTURE_TEARDOWN(pool)
{
	EXPECT_TRUE(pool_adds_up(self->zone, self->pool));
	EXPECT_EQ(0, oz_check(self->zone));
}

static bool is_in(struct oz_pool *pool, oz_handle stub)
{
	struct oz_stub_info info;

	MUST(!oz_stub_get(pool, stub, &info));
	return info.is_in;
}

TEST_F(pool, swapping_out_keeps_the_stub_and_discards_the_body)
{
	struct oz_pool *pool = self->pool;
	oz_handle stub = must_stub(pool, 0, 5, 100);
	struct oz_body body;

	EXPECT_EQ(0, oz_stub_flag(pool, stub, 0, 0x80000003));
	EXPECT_EQ(0, oz_swap_out(pool, stub));
	EXPECT_EQ(1, oz_swap_in(pool, stub, 0));
	EXPECT_EQ(0, oz_swap_in(pool, stub, 0));
	ASSERT_EQ(0, oz_body_pin(pool, stub, &body, 0));
	EXPECT_EQ(100, body.size);
	EXPECT_EQ(0, (uintptr_t)body.data % 16);
	memset(body.data, 9, 100);
	EXPECT_TRUE(is_filled(oz_ptr(self->whole, body.handle), 9, 100));

	EXPECT_EQ(EBUSY, ERRNO_OF(oz_swap_out(pool, stub)));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_pool_free(pool, stub)));
	oz_body_unpin(pool, &body);
	oz_body_unpin(pool, &body);
	EXPECT_EQ(1, oz_swap_out(pool, stub));
	EXPECT_EQ(0x80000003, oz_stub_flag(pool, stub, 1, 4));
	ASSERT_EQ(1, oz_body_pin(pool, stub, &body, 0));
	EXPECT_TRUE(is_filled(body.data, 5, 100));
	EXPECT_EQ(0x80000006, oz_stub_flag(pool, stub, 0, 0));

	oz_body_unpin(pool, &body);
	ASSERT_OK(oz_pool_free(pool, stub));
	EXPECT_EQ(0, pool_stat_of(pool).bodies + stat_of(self->zone).objects);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_swap_in(pool, stub, 0)));
}

TEST_F(pool, the_clock_spares_what_is_pinned_or_in_use)
{
	struct oz_pool *pool = self->pool;
	oz_handle pinned = must_stub(pool, 0, 1, 300), busy = must_stub(pool, 0, 2, 300);
	oz_handle large = must_stub(pool, 0, 3, 701);
	struct oz_body body, other;

	ASSERT_EQ(1, oz_body_pin(pool, pinned, &body, 0));
	for (int i = 0; i < 8; i++) {
		/* The fifth sends the hand round once. The seventh would evict the busy one. */
		if (i == 2 || i > 4)
			EXPECT_EQ(i == 2, oz_swap_in(pool, busy, 0));
		EXPECT_EQ(1, oz_swap_in(pool, must_stub(pool, 0, 4, 100), 0));
		ASSERT_LE(pool_stat_of(pool).body_bytes, BUDGET);
	}
	EXPECT_TRUE(is_in(pool, busy));
	EXPECT_EQ(4, pool_stat_of(pool).evictions);

	EXPECT_EQ(ENOBUFS, ERRNO_OF(oz_body_pin(pool, large, &other, 0)));
	EXPECT_SAYS("pinned bodies");
	EXPECT_EQ(ENOBUFS, ERRNO_OF_NULL(oz_pool_open(self->zone, "pool", 299, NULL, NULL)));
	EXPECT_EQ(4, pool_stat_of(pool).evictions);
	EXPECT_TRUE(is_filled(body.data, 1, 300));

	oz_pool_close(pool_in(self->zone, 300));
	EXPECT_EQ(1, pool_stat_of(pool).bodies);
	EXPECT_EQ(EFBIG, ERRNO_OF(oz_swap_in(pool, large, 0)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_stub_create(pool, 0, 0, 301)));
}

TEST_F(pool, a_new_body_outlasts_an_old_one)
{
	oz_handle old = must_stub(self->pool, 0, 1, 500), fresh = must_stub(self->pool, 0, 2, 500);

	ASSERT_EQ(1, oz_swap_in(self->pool, old, 0));
	ASSERT_EQ(0, oz_swap_in(self->pool, old, 0));
	ASSERT_EQ(1, oz_swap_in(self->pool, fresh, 0));
	ASSERT_EQ(1, oz_swap_in(self->pool, must_stub(self->pool, 0, 3, 500), 0));
	EXPECT_TRUE(is_in(self->pool, fresh));
}

static int end_thread(void *body UNUSED, const struct oz_stub_info *stub UNUSED, void *arg UNUSED)
{
	pthread_exit(NULL);
}

static oz_handle unfinished;

static void *start_building(void *pool)
{
	oz_swap_in(pool, unfinished, 0);
	return NULL;
}

TEST_F(pool, a_thread_that_ends_in_a_builder_leaves_the_stub_usable)
{
	pthread_t thread;

	unfinished = must_stub(self->pool, 0, 1, 10);
	ASSERT_EQ(0, pthread_create(&thread, NULL, start_building,
				    oz_pool_open(self->zone, "pool", 0, end_thread, NULL)));
	pthread_join(thread, NULL);
	EXPECT_EQ(1, pool_stat_of(self->pool).builds);
	EXPECT_EQ(1, oz_swap_in(self->pool, unfinished, 0));
}

TEST_F(pool, a_group_goes_in_and_out_together)
{
	struct oz_pool *pool = self->pool;
	oz_handle level = oz_group_create(pool), stubs[4], loose = must_stub(pool, 0, 1, 400);
	struct oz_body body;

	EXPECT_EQ(0, oz_swap_in(pool, level, 0));
	for (int i = 0; i < 4; i++)
		stubs[i] = must_stub(pool, level, i, 250);
	ASSERT_EQ(1, oz_swap_in(pool, stubs[3], 0));
	ASSERT_EQ(1, oz_swap_in(pool, loose, 0));
	ASSERT_EQ(0, oz_swap_in(pool, loose, 0));
	EXPECT_EQ(3, oz_swap_in(pool, level, 0));
	EXPECT_EQ(0, oz_swap_in(pool, level, 0));

	ASSERT_EQ(0, oz_body_pin(pool, stubs[1], &body, 0));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_pool_free(pool, level)));
	EXPECT_EQ(4, pool_stat_of(pool).bodies);
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_swap_out(pool, level)));
	EXPECT_TRUE(is_in(pool, stubs[1]) && !is_in(pool, stubs[2]));
	oz_body_unpin(pool, &body);
	ASSERT_OK(oz_pool_free(pool, stubs[2]));

	must_stub(pool, level, 0, 251);
	EXPECT_EQ(EFBIG, ERRNO_OF(oz_swap_in(pool, level, 0)));
	EXPECT_EQ(1, oz_swap_out(pool, level));
	ASSERT_OK(oz_pool_free(pool, level));
	EXPECT_EQ(1, stat_of(self->zone).objects);
}

static int misbuild(void *body UNUSED, const struct oz_stub_info *stub, void *pool)
{
	errno = EDOM;
	return stub->key ? oz_swap_in(*(struct oz_pool **)pool, stub->stub, -1) : -1;
}

TEST_F(pool, shared__a_reader_cannot_open_it)
{
	struct oz_zone *reader = second_client(self->whole, OZ_RDONLY);

	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_pool_open(reader, "pool", 0, NULL, NULL)));
}

TEST_F(pool, refusals_leave_nothing)
{
	struct oz_pool *pool = oz_pool_open(self->zone, "pool", 0, misbuild, &pool);
	struct oz_pool *other = oz_pool_open(self->zone, "other", 10, NULL, NULL);
	oz_handle stub = must_stub(pool, 0, 0, 10), object = must_alloc(self->zone, 200, OZ_ZERO);
	const oz_handle wrong[] = { 0, 1, stub + 16, object, oz_group_create(other), 16 * MiB + 1, UINT32_MAX };

	EXPECT_EQ(EDOM, ERRNO_OF(oz_swap_in(pool, stub, 0)));
	EXPECT_SAYS("builder");
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_swap_in(pool, must_stub(pool, 0, 1, 10), 0)));
	EXPECT_FALSE(is_in(pool, stub));
	EXPECT_EQ(ENOSYS, ERRNO_OF(oz_swap_in(other, must_stub(other, 0, 0, 1), 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_pool_open(self->zone, "none", 0, NULL, NULL)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_stub_create(pool, stub, 0, 1)));
	EXPECT_EQ(EACCES, ERRNO_OF_NULL(oz_realloc(self->zone, stub, 100, 0)));
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		EXPECT_EQ(ENOENT, ERRNO_OF(oz_swap_in(pool, wrong[i], 0)));
		EXPECT_EQ(ENOENT, ERRNO_OF(oz_stub_flag(pool, wrong[i], 0, 1)));
	}
	stub = must_stub(pool, 0, 0, 900);
	must_alloc(self->zone, stat_of(self->zone).largest_free - 16, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_swap_in(self->pool, stub, 0)));
}

TEST(with_nothing_pinned_a_body_always_finds_a_gap)
{
	struct oz_zone *zone = private_zone(MiB + 64 * KiB, OZ_EXACT);
	struct oz_pool *pool = pool_in(zone, MiB);
	oz_handle stubs[40];
	uint64_t random = 1;

	for (size_t i = 0; i < ARRAY_SIZE(stubs); i++)
		stubs[i] = must_stub(pool, 0, i, 8 * KiB + random_below(&random, 256 * KiB));
	for (uint32_t round = scaled(200); round; round--)
		ASSERT_LE(0, oz_swap_in(pool, stubs[random_below(&random, ARRAY_SIZE(stubs))], 0));
	EXPECT_TRUE(pool_adds_up(zone, pool));
}

TEST(a_full_zone_evicts_only_if_that_can_help)
{
	struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
	struct oz_pool *pool = pool_in(zone, MiB);
	oz_handle large = must_stub(pool, 0, 1, 20 * KiB);

	ASSERT_EQ(1, oz_swap_in(pool, must_stub(pool, 0, 2, 10 * KiB), 0));
	must_alloc(zone, stat_of(zone).largest_free - 16, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF(oz_swap_in(pool, large, 0)));
	EXPECT_SAYS("largest gap");
	EXPECT_EQ(1, pool_stat_of(pool).bodies);
	EXPECT_NE(0, oz_stub_create(pool, 0, 3, 1));
	EXPECT_EQ(0, pool_stat_of(pool).bodies);
}

TEST_F(pool, compaction_closes_gaps_and_returns_their_pages)
{
	struct oz_pool *pool = pool_in(self->zone, 4 * MiB);
	oz_handle stubs[20], pinned_at;
	struct oz_body body;
	uint64_t before;

	for (int i = 0; i < 20; i++)
		stubs[i] = must_stub(pool, 0, i + 1, i % 2 ? 100000 : 50000);
	for (int i = 0; i < 20; i++) {
		ASSERT_EQ(1, oz_body_pin(pool, stubs[i], &body, 0));
		*(char *)body.data = 100;
		oz_body_unpin(pool, &body);
	}
	for (int i = 0; i < 20; i += 2)
		ASSERT_EQ(1, oz_swap_out(pool, stubs[i]));
	ASSERT_EQ(0, oz_body_pin(pool, stubs[19], &body, 0));
	pinned_at = body.handle;
	before = stat_of(self->zone).resident_bytes;

	EXPECT_EQ(9, oz_pool_compact(pool));
	EXPECT_EQ(0, oz_pool_compact(pool));
	EXPECT_EQ(2, stat_of(self->zone).free_blocks);
	EXPECT_LT(stat_of(self->zone).resident_bytes, before - 500000 + 5 * PAGE);
	for (int i = 1; i < 20; i += 2) {
		oz_body_unpin(pool, &body);
		ASSERT_EQ(0, oz_body_pin(pool, stubs[i], &body, 0));
		EXPECT_TRUE(*(char *)body.data == 100 && is_filled((char *)body.data + 1, i + 1, 99999));
	}
	EXPECT_EQ(pinned_at, body.handle);
}

static int build_when_told(void *body, const struct oz_stub_info *stub, void *socket)
{
	memset(body, 0xee, stub->size / 2);
	tell(*(int *)socket, 0);
	hear(*(int *)socket);
	memset(body, 0x77, stub->size);
	return 0;
}

ROLE(build_and_keep)
{
	struct oz_pool *pool = oz_pool_open(zone, "pool", 0, build_when_told, &socket);
	struct oz_body body;

	MUST(oz_body_pin(pool, hear(socket), &body, -1) == 1);
	wait_to_be_killed();
}

ROLE(await_body)
{
	oz_handle stub = hear(socket);
	struct oz_pool *pool = pool_in(zone, 0);
	struct oz_body body;

	tell(socket, 0);
	tell(socket, oz_body_pin(pool, stub, &body, -1));
	tell(socket, *(unsigned char *)body.data);
}

TEST_F(pool, shared__racing_swap_ins_build_once_and_a_dead_client_leaves_no_pin_or_half_a_body)
{
	for (int dies_building = 0; dies_building < 2; dies_building++) {
		struct peer builder = peer_start("build_and_keep", self->whole, OTHER_WIDTH);
		struct peer waiter = peer_start("await_body", self->whole, MY_WIDTH);
		oz_handle stub = must_stub(self->pool, 0, 3, 100);

		tell(builder.socket, stub);
		hear(builder.socket);
		EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_swap_in(self->pool, stub, 1)));
		EXPECT_EQ(EBUSY, ERRNO_OF(oz_swap_out(self->pool, stub)));
		tell(waiter.socket, stub);
		hear(waiter.socket);
		peer_await_sleep(waiter);

		dies_building ? peer_kill(builder) : tell(builder.socket, 0);
		EXPECT_EQ(dies_building, hear(waiter.socket));
		EXPECT_EQ(dies_building ? 3 : 0x77, hear(waiter.socket));
		EXPECT_TRUE(peer_succeeds(waiter));
		if (!dies_building) {
			EXPECT_EQ(EBUSY, ERRNO_OF(oz_swap_out(self->pool, stub)));
			peer_kill(builder);
		}
		EXPECT_EQ(1, oz_swap_out(self->pool, stub));
	}
}

TEST_F(pool, shared__pins_belong_to_a_limited_number_of_clients)
{
	oz_handle stub = must_stub(self->pool, 0, 1, 10);
	struct oz_zone *client = NULL;
	struct oz_body body;
	struct peer child;

	for (int i = 0; i < OZ_POOL_PINNERS; i++) {
		client = second_client(self->whole, 0);
		ASSERT_EQ(!i, oz_body_pin(pool_in(client, 0), stub, &body, 0));
	}
	EXPECT_EQ(EUSERS, ERRNO_OF(oz_body_pin(self->pool, stub, &body, 0)));
	oz_close(client);
	ASSERT_EQ(0, oz_body_pin(self->pool, stub, &body, 0));

	stub = must_stub(self->pool, 0, 1, 10);
	ASSERT_EQ(1, oz_body_pin(self->pool, stub, &body, 0));
	child = peer_fork();
	if (!child.pid) {
		oz_body_unpin(self->pool, &body);
		_exit(0);
	}
	EXPECT_TRUE(peer_succeeds(child));
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_swap_out(self->pool, stub)));
}

ROLE(resume)
{
	struct oz_pool *pool = pool_in(oz_load("in", NULL, UNNAMED), 0);
	oz_handle group = hear(socket), stub = hear(socket);

	MUST(pool_stat_of(pool).budget == BUDGET && !pool_stat_of(pool).body_bytes && !is_in(pool, stub));
	MUST(oz_stub_flag(pool, stub, 0, 0) == 6 && oz_swap_in(pool, group, 0) == 2);
}

TEST_F(pool, shared__a_save_holds_the_stubs_and_the_tool_shows_the_pool)
{
	oz_handle group = oz_group_create(self->pool), stub = must_stub(self->pool, group, 1, 100);
	struct oz_zone *named;
	struct peer peer;

	enter_scratch();
	must_stub(self->pool, group, 2, 200);
	oz_stub_flag(self->pool, stub, 0, 6);
	ASSERT_OK(oz_save(self->zone, "out"));
	ASSERT_EQ(2, oz_swap_in(self->pool, group, 0));
	ASSERT_OK(oz_save(self->zone, "in"));
	EXPECT_EQ(read_file("out").size, read_file("in").size);
	EXPECT_EQ(0, shell("objzone diff in out >output && objzone check in >output && objzone show in %u >output", stub));
	EXPECT_CONTAINS(read_file("output").bytes, "flags = 6");

	peer = peer_start("resume", NULL, OTHER_WIDTH);
	tell(peer.socket, group);
	tell(peer.socket, stub);
	EXPECT_TRUE(peer_succeeds(peer));

	named = oz_load("in", "scenery", 0);
	ASSERT_EQ(1, oz_swap_in(pool_in(named, 0), stub, 0));
	EXPECT_EQ(0, shell("objzone heap scenery >output && objzone heap scenery --json >>output"));
	EXPECT_CONTAINS(read_file("output").bytes, "(swapped-in body)");
	EXPECT_CONTAINS(read_file("output").bytes, "1      100 B     1000 B         1         0  pool");
	EXPECT_EQ(0, shell("grep -q '\"body_bytes\": *100, *\"bodies\": *1' output"));
}

TEST_F(pool, it_recovers_from_a_plain_free_of_a_stub)
{
	oz_handle group = oz_group_create(self->pool), stubs[3];

	for (int i = 0; i < 3; i++)
		stubs[i] = must_stub(self->pool, group, i, 100);
	ASSERT_EQ(3, oz_swap_in(self->pool, group, 0));
	ASSERT_OK(oz_free(self->zone, stubs[1]));
	paint(self->whole, must_alloc(self->whole, 40, 0), 40, 1);
	EXPECT_EQ(2, oz_swap_out(self->pool, group));
	EXPECT_EQ(0, pool_stat_of(self->pool).bodies);
	EXPECT_TRUE(is_painted(self->whole, stubs[1], 40, 1));
}

static int leave_cleared(void *body UNUSED, const struct oz_stub_info *stub UNUSED, void *arg UNUSED)
{
	return 0;
}

TEST(stray_writes_neither_crash_nor_hang_it)
{
	uint64_t random = setting("SEED", 1);

	for (uint32_t round = scaled(100); round; round--) {
		struct oz_zone *zone = private_zone(64 * KiB, OZ_EXACT);
		struct oz_pool *pool = oz_pool_open(zone, "pool", BUDGET, leave_cleared, NULL);
		oz_handle targets[9] = { oz_group_create(pool) };
		uint32_t *words = oz_ptr(zone, targets[0]);

		for (int i = 1; i < 9; i++)
			targets[i] = must_stub(pool, i % 2 * targets[0], i, 200);
		for (int step = 0; step < 30; step++) {
			oz_handle target = targets[random_below(&random, 9)];

			if (step > 5)
				words[random_below(&random, 600)] = step % 2 ? target : random_below(&random, 3000);
			oz_swap_in(pool, target, 0);
			if (step % 5 == 0)
				oz_swap_out(pool, targets[0]);
			if (step % 7 == 0)
				oz_pool_compact(pool);
		}
		oz_pool_free(pool, targets[0]);
		oz_pool_close(pool);
		ASSERT_TRUE(is_on_module() ? raw_clear(oz_share(zone, 0)) : stat_of(zone).size);
		oz_close(zone);
	}
}

TEST_HARNESS_MAIN
