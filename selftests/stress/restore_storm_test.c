// SPDX-License-Identifier: GPL-2.0
/*
 * Restores without rest, beside workers of both widths that allocate, lock, call and wait, and are killed
 * and stopped at random. The restorer has monuments that nobody else touches, and a model of them for
 * each snapshot. They show a block that is given out twice, and the bank shows half a world.
 */
#include "bank.h"
#include "harness.h"
#include "ledger.h"
#include "ports.h"
#include "rewind.h"
#include "storm.h"

#define MONUMENTS	40
#define SNAPSHOTS	4

/* The storm's own counters lie in a second zone, which is never restored. */
#define WORLD "restore_storm"

static void lock_ledger(struct oz_zone *zone, struct ledger *ledger)
{
	int ret = oz_mutex_lock(zone, &ledger->mutex, -1);

	MUST(ret == OZ_HOLDER_DIED || (!ret && is_balanced(ledger)));
	ledger->credit = LEDGER_TOTAL - ledger->debit;
}

static size_t any_size(uint64_t *random)
{
	return 8 + random_below(random, 8U << random_below(random, 12));
}

static void transact(struct oz_zone *zone, uint64_t *random UNUSED)
{
	trade(zone, bank_in(zone));
}

static void scribble(struct oz_zone *zone, uint64_t *random)
{
	struct ledger *ledger = ledger_in(zone, "main");
	size_t size = any_size(random);
	oz_handle object;

	lock_ledger(zone, ledger);
	ledger->debit--;
	object = must_alloc(zone, size, OZ_OWNED);
	MUST(is_filled(oz_ptr(zone, object), 0, size));
	memset(oz_ptr(zone, object), 0xee, size);
	MUST(!oz_free(zone, object));
	end_transfer(zone, ledger);
}

/* With no lock, a restore may end the object at any moment. Returns 0 if it has. */
static oz_ref alloc_unlocked(struct oz_zone *zone, size_t size)
{
	uint32_t restores = oz_restore_count(zone, 0);
	oz_ref ref = oz_ref_of(zone, must_alloc(zone, size, OZ_OWNED));

	return restores == oz_restore_count(zone, 0) ? ref : 0;
}

static void churn(struct oz_zone *zone, uint64_t *random)
{
	for (int i = 0; i < 20; i++) {
		oz_ref ref = alloc_unlocked(zone, any_size(random));

		MUST(!ref || !oz_ref_free(zone, ref) || errno == ESTALE);
	}
}

static void call_restorer(struct oz_zone *zone, uint64_t *random)
{
	struct oz_message message = { .op = random_below(random, 1000) }, reply;

	MUST(!oz_call(port_in(zone), &message, &reply, -1) && reply.op == message.op + 1);
}

static void await_event(struct oz_zone *zone, uint64_t *random UNUSED)
{
	MUST(!oz_event_wait(zone, oz_ptr(zone, oz_name_find(zone, "event")), 1) || errno == ETIMEDOUT);
}

static void work_for_ever(struct worker *worker)
{
	static void (*const jobs[])(struct oz_zone *zone, uint64_t *random) = { transact, scribble, churn, call_restorer, await_event };
	struct oz_zone *zone = oz_open(oz_ptr(worker->zone, oz_name_find(worker->zone, "name")), 0, 0);

	MUST(zone);
	for (;; worker->storm->progress[worker->number]++)
		jobs[random_below(&worker->random, ARRAY_SIZE(jobs))](zone, &worker->random);
}

ROLE(oversee)
{
	torment(zone, socket, &(struct torment){ work_for_ever, 10, false });
}

struct model {
	oz_ref refs[MONUMENTS];
	size_t sizes[MONUMENTS];
};

struct restorer {
	struct oz_zone *zone;
	struct model now, models[SNAPSHOTS];
	struct oz_zone *snapshots[SNAPSHOTS];
	uint64_t random;
	atomic_bool is_to_stop;
	uint32_t restores;
};

static void replace_monument(struct restorer *restorer, uint32_t index)
{
	struct oz_zone *zone = restorer->zone;
	size_t size = any_size(&restorer->random);
	oz_handle object = must_alloc(zone, size, 0);

	MUST(!restorer->now.refs[index] || !oz_ref_free(zone, restorer->now.refs[index]));
	paint(zone, object, size, index);
	restorer->now.refs[index] = oz_ref_of(zone, object);
	restorer->now.sizes[index] = size;
}

static void check_world(const struct restorer *restorer)
{
	struct oz_zone *zone = restorer->zone;
	struct oz_tx *tx = must_begin(zone, &bank_in(zone)->lock);

	MUST(bank_is_whole(zone, bank_in(zone)) && !oz_tx_commit(tx));
	for (uint32_t i = 0; i < MONUMENTS; i++) {
		oz_handle object = oz_ref_handle(zone, restorer->now.refs[i]);

		MUST(object && is_painted(zone, object, restorer->now.sizes[i], i));
	}
}

static void *restore_without_rest(void *arg)
{
	struct restorer *restorer = arg;

	while (!restorer->is_to_stop) {
		uint32_t which = random_below(&restorer->random, SNAPSHOTS);
		struct oz_zone **snapshot = &restorer->snapshots[which];

		replace_monument(restorer, random_below(&restorer->random, MONUMENTS));
		if (*snapshot && random_below(&restorer->random, 3)) {
			MUST(!oz_restore(restorer->zone, *snapshot, 0, -1));
			restorer->now = restorer->models[which];
			restorer->restores++;
		} else if (*snapshot ? !oz_snapshot_into(restorer->zone, *snapshot) : !!(*snapshot = oz_snapshot(restorer->zone))) {
			restorer->models[which] = restorer->now;
			MUST(!oz_check(*snapshot) && bank_is_whole(*snapshot, bank_in(*snapshot)));
		} else {
			MUST(errno == EAGAIN);
			oz_close(*snapshot);
			*snapshot = NULL;
		}
		usleep(random_below(&restorer->random, 2000));
		check_world(restorer);
	}
	return NULL;
}

static void *answer_calls(void *port)
{
	struct oz_message request;

	for (oz_call_id call; (call = oz_call_receive(port, &request, -1));)
		oz_call_reply(port, call, MESSAGE(.op = request.op + 1));
	return NULL;
}

TEST(no_block_is_given_out_twice_and_no_world_is_half)
{
	struct oz_zone *control = private_zone(MiB, 0), *zone;
	char *name = oz_ptr(control, oz_name_find_or_create(control, "name", 0, 64, NULL, NULL));
	struct restorer restorer = { .random = setting("SEED", 1) };
	pthread_t threads[2];

	snprintf(name, 64, WORLD "%d", getpid());
	zone = restorer.zone = oz_open(name, 64 * MiB, OZ_CREATE | OZ_EXCL);
	ASSERT_NE(NULL, zone);
	bank_create(zone, WITH_GUILD | WITH_REALM);
	ledger_in(zone, "main");
	ASSERT_NE(0, oz_name_find_or_create(zone, "event", 0, sizeof(struct oz_event), NULL, NULL));
	for (uint32_t i = 0; i < MONUMENTS; i++)
		replace_monument(&restorer, i);

	ASSERT_OK(pthread_create(&threads[0], NULL, answer_calls, served_port_in(zone)));
	ASSERT_OK(pthread_create(&threads[1], NULL, restore_without_rest, &restorer));
	ASSERT_TRUE(run_storm(control, oz_ptr(control, must_alloc(control, sizeof(struct storm), 0))));
	restorer.is_to_stop = true;
	ASSERT_OK(pthread_join(threads[1], NULL) || oz_port_stop(port_in(zone)) || pthread_join(threads[0], NULL));

	TH_LOG("%u restores", restorer.restores);
	EXPECT_GT(restorer.restores, 0);
	settle(zone);
	check_world(&restorer);
	EXPECT_EQ(0, oz_check(zone));
}

TEST_HARNESS_MAIN
