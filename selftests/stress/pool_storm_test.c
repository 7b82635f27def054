// SPDX-License-Identifier: GPL-2.0
/*
 * The storm for views and pools. Each worker has a view that is too small for the zone, and
 * threads that pin, swap, compact and replace the stubs of one pool.
 */
#include "harness.h"
#include "pools.h"
#include "storm.h"

#define GROUPS		24
#define PER_GROUP	3
#define BUDGET		(80 * KiB)

struct board {
	struct storm storm;
	oz_handle groups[GROUPS];
	oz_handle stubs[GROUPS * PER_GROUP];
	oz_handle scratch;
	atomic_uint checked, moved;
};

struct hand {
	struct worker worker;
	struct oz_pool *pool;
};

static void check_body(struct oz_pool *pool, struct board *board, uint32_t key)
{
	struct oz_body body;

	MUST(oz_body_pin(pool, board->stubs[key], &body, -1) >= 0);
	sched_yield();
	MUST(is_filled(body.data, key, body.size));
	oz_body_unpin(pool, &body);
	board->checked++;
}

static void *use_pool(void *arg)
{
	struct hand *hand = arg;
	struct board *board = (struct board *)hand->worker.storm;
	uint64_t *random = &hand->worker.random;
	struct oz_pool *pool = hand->pool;

	for (;; board->storm.progress[hand->worker.number]++) {
		oz_handle group = board->groups[random_below(random, GROUPS)];
		uint32_t choice = random_below(random, 32);
		int ret = 0;

		if (choice < 20)
			check_body(pool, board, random_below(random, GROUPS * PER_GROUP));
		else if (choice < 24)
			ret = oz_swap_in(pool, group, -1);
		else if (choice < 27)
			ret = oz_swap_out(pool, group);
		else if (choice < 31)
			ret = oz_pool_free(pool, must_stub(pool, board->scratch, 0, 10));
		else
			board->moved += ret = oz_pool_compact(pool);
		MUST(ret >= 0 || errno == EBUSY);
	}
	return NULL;
}

static void work(struct worker *worker)
{
	struct oz_pool *pool = pool_in(view_of(worker->zone, 0, MiB + MiB / 2), 0);
	struct hand hands[2] = { { *worker, pool }, { *worker, pool } };
	pthread_t thread;

	hands[1].worker.random++;
	MUST(!pthread_create(&thread, NULL, use_pool, &hands[1]));
	use_pool(&hands[0]);
}

ROLE(oversee)
{
	torment(zone, socket, &(struct torment){ .work = work, .stint = 3, .others_outrun_a_stop = false });
}

TEST(every_body_is_whole_and_no_pin_or_block_is_left)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT);
	struct board *board = oz_ptr(zone, must_alloc(zone, sizeof(struct board), OZ_ZERO));
	struct oz_pool *pool = pool_in(zone, BUDGET);

	board->scratch = oz_group_create(pool);
	for (uint32_t key = 0; key < GROUPS * PER_GROUP; key++) {
		if (key % PER_GROUP == 0) {
			must_alloc(zone, 100 * KiB, 0);
			board->groups[key / PER_GROUP] = oz_group_create(pool);
		}
		board->stubs[key] = must_stub(pool, board->groups[key / PER_GROUP], key, 500 + 50 * key);
	}

	ASSERT_TRUE(run_storm(zone, &board->storm));
	TH_LOG("%u kills, %u bodies checked, %u builds, %u evictions, %u moves", board->storm.kills,
	       board->checked, (unsigned int)pool_stat_of(pool).builds,
	       (unsigned int)pool_stat_of(pool).evictions, board->moved);
	EXPECT_GT(board->checked + 0, 0);
	EXPECT_TRUE(pool_adds_up(zone, pool));

	ASSERT_OK(oz_pool_free(pool, board->scratch));
	for (uint32_t i = 0; i < GROUPS; i++)
		ASSERT_OK(oz_pool_free(pool, board->groups[i]));
	EXPECT_TRUE(pool_adds_up(zone, pool));
	EXPECT_EQ(0, pool_stat_of(pool).bodies);
	EXPECT_EQ(1 + GROUPS, stat_of(zone).objects);
	ASSERT_OK(oz_check(zone));
}

TEST_HARNESS_MAIN
