// SPDX-License-Identifier: GPL-2.0
/*
 * The storm for linking. Each worker has one thread, which calls the others' functions and
 * runs their calls to it while it waits. All of them compete to export one more name.
 */
#include "harness.h"
#include "links.h"
#include "storm.h"

#define SIGNATURE "string(string)"

struct board {
	struct storm storm;
	atomic_uint replies, broken_calls, exports;
};

static const char *const names[WORKERS + 1] = { "a", "b", "c", "d", "shared" };

static int drop_first(const union oz_value *args, union oz_value *result,
		      void *arg UNUSED)
{
	result->new_string = strdup(args[0].string + 1);
	return 0;
}

static void call_one(struct worker *worker, struct board *board)
{
	oz_symbol symbol = must_import(worker->zone, names[random_below(&worker->random, WORKERS + 1)], SIGNATURE);
	union oz_value result;
	char text[256];

	/* Half are too long for a message. */
	snprintf(text, sizeof(text), "%*u", random_below(&worker->random, 224),
		 random_below(&worker->random, 1U << 30));
	if (oz_link_call(worker->zone, symbol, ARGS({ .string = text }), &result, -1)) {
		MUST(errno == ENOLINK || errno == ECONNRESET);
		board->broken_calls++;
		return;
	}
	MUST(!strcmp(result.string, text + 1));
	free(result.new_string);
	board->replies++;
}

static void work(struct worker *worker)
{
	struct board *board = (struct board *)worker->storm;
	struct oz_zone *zone = worker->zone;

	MUST(!oz_link_export(zone, names[worker->number], SIGNATURE, drop_first, NULL));
	for (;; worker->storm->progress[worker->number]++) {
		bool is_ours = !oz_link_export(zone, "shared", SIGNATURE, drop_first, NULL);

		MUST(is_ours || errno == EEXIST);
		board->exports += is_ours;
		call_one(worker, board);
		MUST(!oz_link_serve(zone, 0) || errno == ETIMEDOUT);
		if (is_ours) {
			MUST(oz_link_exporter(zone, oz_link_find(zone, "shared")) == (int32_t)oz_client_id(zone));
			MUST(!oz_link_withdraw(zone, "shared"));
		}
	}
}

ROLE(oversee)
{
	torment(zone, socket, &(struct torment){ .work = work, .stint = 3, .others_outrun_a_stop = false });
}

TEST(nothing_hangs_or_leaks_and_a_name_has_one_exporter)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT);
	struct board *board = oz_ptr(zone, must_alloc(zone, sizeof(struct board), OZ_ZERO));

	ASSERT_TRUE(run_storm(zone, &board->storm));
	TH_LOG("%u kills, %u replies, %u broken calls, %u contested exports", board->storm.kills,
	       board->replies, board->broken_calls, board->exports);
	EXPECT_GT(board->replies + 0, 0);
	EXPECT_GT(board->exports + 0, 0);

	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(1, stat_of(zone).objects);
	for (uint32_t i = 0; i <= WORKERS; i++)
		ASSERT_OK(oz_link_export(zone, names[i], SIGNATURE, drop_first, NULL));
}

TEST_HARNESS_MAIN
