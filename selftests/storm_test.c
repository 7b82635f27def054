// SPDX-License-Identifier: GPL-2.0
/*
 * Multithreaded workers of both widths use one zone while they are killed and
 * stopped at random. $STORM_KILLS sets how often, and $SEED picks another storm.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "harness.h"

#define WORKERS		4	/* half of each width */
#define THREADS		2
#define SLOTS		64
#define KEEPSAKES	16
#define MONUMENTS	200

/* Any object that is not owned is the board, a monument, or in a slot. */
struct board {
	_Alignas(8) _Atomic uint64_t slots[SLOTS];
	atomic_uint clients[WORKERS];
	atomic_uint progress[WORKERS];
	atomic_uint foreign_frees;
	atomic_uint gifts;
	uint32_t kills;
	uint32_t seed;
};

struct worker {
	struct oz_zone *zone;
	struct board *board;
	uint32_t number;
	uint64_t random;
};

/* Ownership goes by handle, which must not meanwhile become a sibling thread's new object. */
static pthread_rwlock_t allocating = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static size_t random_size(uint64_t *random)
{
	uint32_t limit = 32U << random_below(random, 11);

	return random_below(random, limit);
}

static oz_ref make(struct worker *worker)
{
	size_t size = random_size(&worker->random);
	oz_handle object = must_alloc(worker->zone, size, OZ_OWNED);
	oz_ref ref = oz_ref_of(worker->zone, object);

	MUST(ref);
	paint(worker->zone, object, size, ref >> 32);
	return ref;
}

/* An object that was there before and after it was read has its own bytes. */
static bool is_intact_or_gone(struct oz_zone *zone, oz_ref ref)
{
	int64_t size = oz_size_of(zone, (oz_handle)ref);

	if (size >= 0 && is_painted(zone, (oz_handle)ref, size, ref >> 32))
		return true;
	return ERRNO_OF_NULL(oz_ref_handle(zone, ref)) == ESTALE;
}

static void replace_keepsake(struct worker *worker, oz_ref *keepsake)
{
	if (*keepsake)
		MUST(is_intact_or_gone(worker->zone, *keepsake) && !oz_ref_free(worker->zone, *keepsake));
	*keepsake = make(worker);
}

static void replace_slot(struct worker *worker, _Atomic uint64_t *slot)
{
	uint64_t old = *slot, new;

	if (old) {
		int32_t owner = oz_owner_of(worker->zone, (oz_handle)old);

		MUST(is_intact_or_gone(worker->zone, old));
		if (oz_ref_free(worker->zone, old))
			MUST(errno == ESTALE);
		else if (owner != (int32_t)oz_client_id(worker->zone))
			worker->board->foreign_frees++;
	}
	new = make(worker);
	if (!atomic_compare_exchange_strong(slot, &old, new))
		MUST(!oz_ref_free(worker->zone, new));
}

static void change_owner(struct worker *worker, oz_ref ref)
{
	uint32_t choice = random_below(&worker->random, 2 + WORKERS);
	struct oz_zone *zone = worker->zone;
	oz_handle object = oz_ref_handle(zone, ref);
	int ret;

	if (!object)
		return;
	if (choice < WORKERS) {
		ret = oz_owner_give(zone, object, worker->board->clients[choice]);
		worker->board->gifts += !ret;
	} else {
		ret = choice == WORKERS ? oz_owner_take(zone, object) : oz_owner_drop(zone, object);
	}
	MUST(!ret || errno == EBUSY || errno == ESRCH || errno == ENOENT || errno == EINVAL);
}

static void *work(void *arg)
{
	oz_ref keepsakes[KEEPSAKES] = { 0 };
	struct worker *worker = arg;

	for (;; worker->board->progress[worker->number]++) {
		_Atomic uint64_t *slot = &worker->board->slots[random_below(&worker->random, SLOTS)];
		uint32_t choice = random_below(&worker->random, 64);

		if (choice < 8) {
			pthread_rwlock_wrlock(&allocating);
			change_owner(worker, *slot);
		} else {
			pthread_rwlock_rdlock(&allocating);
			if (choice == 8)
				MUST(!oz_flush(worker->zone));
			else if (choice < 32)
				replace_slot(worker, slot);
			else
				replace_keepsake(worker, &keepsakes[choice % KEEPSAKES]);
		}
		pthread_rwlock_unlock(&allocating);
	}
	return NULL;
}

static struct peer start_worker(struct worker plan)
{
	struct peer peer = peer_fork();
	struct worker threads[THREADS];
	pthread_t thread;

	if (peer.pid)
		return peer;
	if (!random_below(&plan.random, 4))
		plan.zone = second_client(plan.zone, OZ_EXACT);
	plan.board->clients[plan.number] = oz_client_id(plan.zone);

	for (int i = 0; i < THREADS; i++) {
		threads[i] = plan;
		threads[i].random += i;
		MUST(!i || !pthread_create(&thread, NULL, work, &threads[i]));
	}
	work(&threads[0]);
	abort();
}

/* A worker that hangs makes the test time out. */
static void await_progress(struct board *board, uint32_t number, struct peer peer, uint32_t steps)
{
	uint32_t start = board->progress[number];

	while (board->progress[number] - start < steps) {
		MUST(!waitpid(peer.pid, NULL, WNOHANG));
		usleep(200);
	}
}

/* Keep two workers of this width going, and torment them. */
ROLE(oversee)
{
	struct board *board = oz_ptr(zone, hear(socket));
	uint32_t first = MY_WIDTH == 32 ? 0 : 2;
	uint64_t random = board->seed + first;
	uint32_t rounds = board->kills < 4 ? 2 : board->kills / 2;
	struct peer workers[2] = { { 0 } };

	for (uint32_t round = 0; round < rounds; round++) {
		uint32_t victim = round < 2 ? round : random_below(&random, 2), other = !victim;

		if (round >= 2)
			peer_kill(workers[victim]);
		workers[victim] = start_worker((struct worker){ zone, board, first + victim, random });
		await_progress(board, first + victim, workers[victim], random_below(&random, 4) * 100);

		if (round >= 2 && !random_below(&random, 4)) {
			peer_stop(workers[other]);
			await_progress(board, first + victim, workers[victim], 100);
			/* Had it been taken for dead, it would miss its keepsakes. */
			kill(workers[other].pid, SIGCONT);
			await_progress(board, first + other, workers[other], 100);
		}
	}
	peer_kill(workers[0]);
	peer_kill(workers[1]);
}

TEST(nothing_hangs_overlaps_or_leaks)
{
	struct oz_zone *zone = private_zone(256 * MiB, OZ_EXACT);
	oz_handle monuments[MONUMENTS], handle = must_alloc(zone, sizeof(struct board), OZ_ZERO);
	struct board *board = oz_ptr(zone, handle);
	struct peer overseers[2];

	board->kills = setting("STORM_KILLS", scaled(300));
	board->seed = setting("SEED", 1);
	/* With gaps between them, for the workers to use. */
	for (uint32_t i = 0; i < MONUMENTS; i++) {
		must_alloc(zone, 3000, 0);
		monuments[i] = must_alloc(zone, i, 0);
		paint(zone, monuments[i], i, 0);
	}
	for (uint32_t i = 0; i < MONUMENTS; i++)
		ASSERT_OK(oz_free(zone, monuments[i] - objzone_block_length(3000)));

	for (int i = 0; i < 2; i++) {
		overseers[i] = peer_start("oversee", zone, 32 << i);
		tell(overseers[i].socket, handle);
	}
	ASSERT_TRUE(peer_succeeds(overseers[0]) & peer_succeeds(overseers[1]));
	TH_LOG("%u kills, %u frees of others' objects, %u gifts", board->kills, board->foreign_frees,
	       board->gifts);
	EXPECT_GT(board->foreign_frees + 0, 0);
	EXPECT_GT(board->gifts + 0, 0);

	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(1, stat_of(zone).clients);
	EXPECT_EQ(0, stat_of(zone).cached_bytes);
	for (uint32_t i = 0; i < MONUMENTS; i++) {
		EXPECT_TRUE(is_painted(zone, monuments[i], i, 0));
		ASSERT_OK(oz_free(zone, monuments[i]));
	}
	for (uint32_t i = 0; i < SLOTS; i++) {
		oz_handle object = oz_ref_handle(zone, board->slots[i]);

		if (!object)
			continue;
		EXPECT_EQ(0, oz_owner_of(zone, object));
		EXPECT_TRUE(is_intact_or_gone(zone, board->slots[i]));
		ASSERT_OK(oz_free(zone, object));
	}
	ASSERT_OK(oz_free(zone, handle));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_HARNESS_MAIN
