// SPDX-License-Identifier: GPL-2.0
/* A pauser is killed at each step that others can see, and a holder is copied at each of its own. */
#include "harness.h"
#include "ledger.h"
#include "step.h"
#include "sync/pause/table.h"

/* The head of the lock table, and the lists of the few threads that a case has. */
#define WATCHED (5 * sizeof(struct oz_lock_list))

static void warm_up(struct oz_zone *zone)
{
	struct oz_mutex *mutex = oz_ptr(zone, oz_name_find(zone, "mutex"));

	MUST(!oz_mutex_lock(zone, mutex, 0));
	oz_close(oz_snapshot(zone));
}

/* It holds a mutex of its own, so that all of a saver's marks are used. */
static void take_snapshot(struct oz_zone *zone, oz_handle unused UNUSED)
{
	MUST(oz_snapshot(zone));
}

/* Step @victim until it has changed the lock table @count times. Returns false if it ends before. */
static bool step_through_changes(struct peer victim, const struct oz_lock_table *table, uint32_t count)
{
	cpu_set_t all = share_cpu_with(victim);
	bool is_running = true;
	char seen[WATCHED];

	while (is_running && count--) {
		memcpy(seen, table, sizeof(seen));
		while (is_running && !memcmp(seen, table, sizeof(seen)))
			is_running = step_once(victim);
	}
	MUST(!sched_setaffinity(0, sizeof(all), &all));
	return is_running;
}

/* A pauser writes nothing but the table, so a kill between two such writes is like one at the first. */
TEST(a_pauser_is_killed_after_each_of_its_writes)
{
	uint32_t pauses = 0;
	bool is_running = true;

	for (uint32_t count = 1; is_running; count++) {
		struct oz_zone *zone = private_zone(64 * KiB, OZ_EXACT), *copy;
		struct oz_mutex *mutex = oz_ptr(zone, oz_name_find_or_create(zone, "mutex", 0, 4, NULL, NULL));
		const struct oz_lock_table *table = lock_table_of(zone);
		struct peer victim = start_victim(zone, warm_up, take_snapshot, 0);

		is_running = step_through_changes(victim, table, count);
		pauses += !!table->pause;
		peer_kill(victim);
		settle(zone);
		/* The next to come is a writer or a saver by turns. */
		for (uint32_t turn = count; turn < count + 2; turn++) {
			if (turn % 2) {
				ASSERT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, mutex, 0));
			} else {
				copy = oz_snapshot(zone);
				ASSERT_NE(NULL, copy) TH_LOG("%s", oz_last_error());
				oz_close(copy);
			}
			ASSERT_EQ(0, (uint32_t)table->pause);
		}
		oz_close(zone);
	}
	TH_LOG("%u kills were in the pause", pauses);
	EXPECT_GE(pauses, 2);
}

static void transfer(struct oz_zone *zone, oz_handle ledger)
{
	begin_transfer(zone, oz_ptr(zone, ledger));
	end_transfer(zone, oz_ptr(zone, ledger));
}

static void transfer_once(struct oz_zone *zone)
{
	transfer(zone, oz_name_find(zone, "main"));
}

TEST(a_save_beside_each_instruction_of_a_holder_is_whole_or_refused)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle ledger = oz_handle_of(zone, ledger_in(zone, "main"));
	struct peer victim = start_victim(zone, transfer_once, transfer, ledger);
	uint32_t refusals = 0, steps = 0;

	enter_scratch();
	do {
		struct oz_zone *saved;

		steps++;
		if (oz_save_with(zone, "save", &(struct oz_save_options){ .timeout_ms = 1 })) {
			ASSERT_EQ(EAGAIN, errno);
			refusals++;
			continue;
		}
		saved = oz_save_open("save");
		ASSERT_TRUE(is_balanced(oz_ptr(saved, ledger)) && !ledger_in(saved, "main")->mutex.word);
		oz_close(saved);
	} while (step_once(victim));
	peer_kill(victim);
	TH_LOG("%u of %u were refused", refusals, steps);
	EXPECT_TRUE(refusals > 0 && refusals < steps);
}

TEST_HARNESS_MAIN
