// SPDX-License-Identifier: GPL-2.0
/* A transaction is killed throughout its work, and so is its recovery. */
#include <objzone/save.h>

#include "bank.h"
#include "harness.h"
#include "step.h"

struct plan {
	void (*prepare)(struct oz_zone *zone);
	void (*run)(struct oz_zone *zone, oz_handle bank);
	unsigned int parts;
};

/* The victim's, from before it is stepped. */
static struct oz_tx *victims_tx;

static void warm_up(struct oz_zone *zone)
{
	struct bank *bank = bank_in(zone);
	struct oz_tx *tx = must_begin(zone, &bank->lock);

	deal(zone, tx, bank);
	oz_tx_abort(tx);
	MUST(!oz_free(zone, must_alloc(zone, 4080, 0)));
}

static void trade_once(struct oz_zone *zone, oz_handle bank)
{
	trade(zone, oz_ptr(zone, bank));
}

/* What comes next takes a second chunk of the log. The filler ends with its client, which spares recovery a long copy. */
static void fill_first_chunk(struct oz_zone *zone)
{
	void *filler = oz_ptr(zone, must_alloc(zone, 3960, OZ_OWNED));

	warm_up(zone);
	victims_tx = must_begin(zone, &bank_in(zone)->lock);
	MUST(!oz_tx_touch(victims_tx, filler, 3960));
}

static void pay_and_commit(struct oz_zone *zone, oz_handle bank)
{
	pay(zone, victims_tx, oz_ptr(zone, bank));
	MUST(!oz_tx_commit(victims_tx));
}

static void recover(struct oz_zone *zone, oz_handle bank)
{
	oz_tx_abort(must_begin(zone, &((struct bank *)oz_ptr(zone, bank))->lock));
}

/* A recovery's victim is ready before the first death, so that it has not recovered by then. */
static struct peer start(struct oz_zone *zone, const struct plan *plan)
{
	struct peer first, victim = start_victim(zone, plan->prepare, plan->run, oz_handle_of(zone, bank_create(zone, plan->parts)));

	if (plan->run != recover)
		return victim;
	first = peer_fork();
	if (!first.pid) {
		fill_first_chunk(zone);
		deal(zone, victims_tx, bank_in(zone));
		MUST(count_log_chunks(zone) == 1);
		_exit(0);
	}
	MUST(peer_succeeds(first));
	settle(zone);
	return victim;
}

/* On a keeper each kill steps from the start, so even a soak cannot afford one for each of @length instructions. */
static void kill_throughout(struct __test_metadata *_metadata, struct plan plan, uint32_t length)
{
	uint32_t counts[3] = { 0 }, kills = scaled(setting("TX_STEP_KILLS", 8));

	for (uint32_t kill = 0; kill <= kills; kill++) {
		struct oz_zone *zone = private_zone(MiB, 0);
		uint32_t steps = length * kill / kills;
		struct bank *bank;

		if (kill < kills)
			kill_after(start(zone, &plan), steps);
		else
			kill_at_end(start(zone, &plan));
		settle(zone);
		bank = bank_in(zone);
		recover(zone, oz_handle_of(zone, bank));
		ASSERT_TRUE(bank_is_whole(zone, bank) && bank_has_no_leak(zone, bank)) TH_LOG("after %u steps", steps);
		ASSERT_EQ(0, count_log_chunks(zone));
		ASSERT_OK(oz_check(zone));
		counts[bank->seller]++;
		oz_close(zone);
	}
	TH_LOG("%u kills left no trade, and %u a whole one", counts[1], counts[2]);
	EXPECT_GT(counts[1], 0);
	EXPECT_EQ(plan.run != recover, counts[2] > 0);
}

/* A snapshot replays the logs as recovery does. So one pass shows what a kill at each instruction would leave. */
static void look_throughout(struct __test_metadata *_metadata, struct plan plan, uint32_t *length)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer victim = start(zone, &plan);
	cpu_set_t all = share_cpu_with(victim);
	size_t used = stat_of(zone).high_water;
	static char seen[MiB];
	int32_t trades = 1;

	for (*length = 1; step_once(victim); ++*length) {
		struct oz_zone *copy;

		/* Most instructions write nothing there. */
		if (!memcmp(seen, oz_ptr(zone, 1), used))
			continue;
		used = stat_of(zone).high_water;
		memcpy(seen, oz_ptr(zone, 1), used);
		copy = oz_snapshot(zone);
		ASSERT_TRUE(copy && bank_is_whole(copy, bank_in(copy)));
		ASSERT_LE(trades, bank_in(copy)->seller);
		trades = bank_in(copy)->seller;
		oz_close(copy);
	}
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(all), &all));
	peer_kill(victim);
	TH_LOG("%u instructions", *length);
	EXPECT_EQ(plan.run == recover ? 1 : 2, trades);
}

static void try_throughout(struct __test_metadata *_metadata, struct plan plan)
{
	uint32_t length;

	look_throughout(_metadata, plan, &length);
	kill_throughout(_metadata, plan, length);
}

TEST(a_trade_with_containers)
{
	try_throughout(_metadata, (struct plan){ warm_up, trade_once, WITH_GUILD });
}

TEST(a_trade_with_names_owners_and_arenas)
{
	try_throughout(_metadata, (struct plan){ warm_up, trade_once, WITH_REALM });
}

TEST(a_log_of_two_chunks)
{
	try_throughout(_metadata, (struct plan){ fill_first_chunk, pay_and_commit, 0 });
}

TEST(a_recovery)
{
	try_throughout(_metadata, (struct plan){ warm_up, recover, WITH_REALM });
}

TEST_HARNESS_MAIN
