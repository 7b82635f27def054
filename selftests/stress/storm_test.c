// SPDX-License-Identifier: GPL-2.0
/* The storm for the heap: threads allocate, free each other's objects, and change owners. */
#include "harness.h"
#include "storm.h"

#define SLOTS		64
#define KEEPSAKES	16
#define MONUMENTS	200

/* Any object that is not owned is the board, a monument, or in a slot. */
struct board {
	struct storm storm;
	_Alignas(8) _Atomic uint64_t slots[SLOTS];
	atomic_uint clients[WORKERS];
	atomic_uint foreign_frees;
	atomic_uint gifts;
};

static struct board *board_of(const struct worker *worker)
{
	return (struct board *)worker->storm;
}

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
			board_of(worker)->foreign_frees++;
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
		ret = oz_owner_give(zone, object, board_of(worker)->clients[choice]);
		board_of(worker)->gifts += !ret;
	} else {
		ret = choice == WORKERS ? oz_owner_take(zone, object) : oz_owner_drop(zone, object);
	}
	MUST(!ret || errno == EBUSY || errno == ESRCH || errno == ENOENT || errno == EINVAL);
}

static void *work(void *arg)
{
	oz_ref keepsakes[KEEPSAKES] = { 0 };
	struct worker *worker = arg;

	for (;; worker->storm->progress[worker->number]++) {
		_Atomic uint64_t *slot = &board_of(worker)->slots[random_below(&worker->random, SLOTS)];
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

static void start_threads(struct worker *worker)
{
	struct worker threads[THREADS];
	pthread_t thread;

	if (!random_below(&worker->random, 4))
		worker->zone = second_client(worker->zone, OZ_EXACT);
	board_of(worker)->clients[worker->number] = oz_client_id(worker->zone);

	for (int i = 0; i < THREADS; i++) {
		threads[i] = *worker;
		threads[i].random += i;
		MUST(!i || !pthread_create(&thread, NULL, work, &threads[i]));
	}
	work(&threads[0]);
}

ROLE(oversee)
{
	torment(zone, socket,
		&(struct torment){ .work = start_threads, .stint = 100, .others_outrun_a_stop = true });
}

TEST(nothing_hangs_overlaps_or_leaks)
{
	struct oz_zone *zone = private_zone(256 * MiB, OZ_EXACT);
	oz_handle monuments[MONUMENTS], handle = must_alloc(zone, sizeof(struct board), OZ_ZERO);
	struct board *board = oz_ptr(zone, handle);

	/* With gaps between them, for the workers to use. */
	for (uint32_t i = 0; i < MONUMENTS; i++) {
		must_alloc(zone, 3000, 0);
		monuments[i] = must_alloc(zone, i, 0);
		paint(zone, monuments[i], i, 0);
	}
	for (uint32_t i = 0; i < MONUMENTS; i++)
		ASSERT_OK(oz_free(zone, monuments[i] - objzone_block_length(3000)));

	ASSERT_TRUE(run_storm(zone, &board->storm));
	TH_LOG("%u kills, %u frees of others' objects, %u gifts", board->storm.kills,
	       board->foreign_frees, board->gifts);
	EXPECT_GT(board->foreign_frees + 0, 0);
	EXPECT_GT(board->gifts + 0, 0);

	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(1, stat_of(zone).clients);
	EXPECT_EQ(0, stat_of(zone).cached_bytes + reclaimable_bytes(zone));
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
