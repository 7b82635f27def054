// SPDX-License-Identifier: GPL-2.0
/* Traders of both widths are killed at random, also while they undo one another's trades. */
#include "bank.h"
#include "harness.h"
#include "storm.h"

static void trade_for_ever(struct worker *worker)
{
	struct oz_zone *zone = worker->zone;
	struct bank *bank = bank_in(zone);

	for (;; worker->storm->progress[worker->number]++) {
		struct oz_tx *tx = must_begin(zone, &bank->lock);

		MUST(bank_is_whole(zone, bank));
		deal(zone, tx, bank);
		if (random_below(&worker->random, 4))
			MUST(!oz_tx_commit(tx));
		else
			oz_tx_abort(tx);
		/* The lock is not fair, and each worker has to make progress. */
		if (!random_below(&worker->random, 16))
			usleep(1);
	}
}

ROLE(oversee)
{
	torment(zone, socket, &(struct torment){ trade_for_ever, 10, false });
}

TEST(every_trade_is_whole_and_nothing_leaks)
{
	struct oz_zone *zone = private_zone(4 * MiB, 0);
	struct bank *bank = bank_create(zone, WITH_GUILD | WITH_REALM);
	oz_handle storm = must_alloc(zone, sizeof(struct storm), OZ_ZERO);

	ASSERT_TRUE(run_storm(zone, oz_ptr(zone, storm)));
	settle(zone);
	ASSERT_OK(oz_free(zone, storm));
	oz_tx_abort(must_begin(zone, &bank->lock));
	TH_LOG("%d trades", bank->seller);
	EXPECT_TRUE(bank_is_whole(zone, bank));
	EXPECT_TRUE(bank_has_no_leak(zone, bank));
	EXPECT_EQ(0, count_log_chunks(zone));
	EXPECT_EQ(0, oz_check(zone));
}

TEST_HARNESS_MAIN
