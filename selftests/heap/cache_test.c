// SPDX-License-Identifier: GPL-2.0
/* Cached blocks: their thread gets them back with no command, and to everyone else they are free space. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include <objzone/container.h>
#include <objzone/inspect.h>
#include <objzone/type.h>

#include "harness.h"

#define SIZE	(8 * MiB)
#define COUNT	8000
#define BLOCK	64
#define PAYLOAD	(BLOCK - 16)
#define LARGE	100000

static oz_handle objects[COUNT];

static void load_and_unload(struct oz_zone *zone, size_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		objects[i] = must_alloc(zone, size, OZ_UNINIT);
	/* 7,919 is a prime, so this frees each one, out of order. */
	for (uint32_t i = 0; i < count; i++)
		MUST(!oz_free(zone, objects[i * 7919 % count]));
}

ROLE(unload_and_idle)
{
	load_and_unload(zone, LARGE, 10);
	load_and_unload(zone, PAYLOAD, COUNT);
	tell(socket, objects[COUNT / 2]);
	hear(socket);
	/* Whatever has become of its cached blocks, it must get only free ones. */
	for (uint32_t i = 0; i < COUNT; i++) {
		size_t size = i % 1000 ? PAYLOAD : LARGE;

		paint(zone, must_alloc(zone, size, OZ_OWNED), size, 0);
	}
}

TEST(a_later_level_needs_no_command_even_in_a_zone_that_it_nearly_fills)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	const uint32_t size = MiB * 9 / 10 / COUNT / 16 * 16 - 16;
	const _Atomic uint32_t *commands;

	/* By then its latest lease of serials has enough left. */
	for (int level = 0; level < 5; level++)
		load_and_unload(zone, size, COUNT);
	commands = count_commands(zone);
	load_and_unload(zone, size, COUNT);
	EXPECT_EQ(0, *commands + 0);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(a_first_level_needs_few_commands)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	const _Atomic uint32_t *commands = count_commands(zone);
	uint64_t random = 1;

	for (int i = 0; i < 50000; i++)
		must_alloc(zone, random_below(&random, 400), OZ_UNINIT);
	EXPECT_LT(*commands + 0, 250);
}

/* Some objects of each frame outlast it, and some are large, or grow and shrink as a buffer does. */
static void play_frame(struct oz_zone *zone, uint64_t *random)
{
	static oz_handle lasting[200];
	oz_handle buffer = 0;

	for (uint32_t i = 0; i < 200; i++) {
		uint32_t size = i % 50 ? random_below(random, 300) : 17000 + random_below(random, 400000);
		oz_handle *slot = &lasting[random_below(random, ARRAY_SIZE(lasting))];

		MUST(!oz_free(zone, *slot));
		*slot = must_alloc(zone, size, i % 50 ? 0 : OZ_UNINIT);
		MUST(oz_size_of(zone, *slot) == size);
	}
	for (uint32_t size = 1024; size <= 64 * KiB; size *= 2) {
		MUST((buffer = oz_realloc(zone, buffer, size, OZ_UNINIT)));
		memset(oz_ptr(zone, buffer), 1, size);
	}
	MUST(oz_realloc(zone, buffer, 40 * KiB, 0) == buffer && !oz_free(zone, buffer));
}

TEST(steady_frames_need_no_command)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);
	const _Atomic uint32_t *commands = count_commands(zone);
	uint32_t with_commands = 0;
	uint64_t random = 1;

	for (int frame = 0; frame < 400; frame++)
		play_frame(zone, &random);
	for (int frame = 0; frame < 200; frame++) {
		uint32_t before = *commands;

		play_frame(zone, &random);
		with_commands += *commands != before;
	}
	/* Random sizes set a new record now and then. */
	EXPECT_LE(with_commands, 4);
}

TEST(shared__freeing_all_over_a_loaded_zone_soon_needs_no_command)
{
	struct oz_zone *zone = private_zone(64 * MiB, OZ_EXACT), *player = second_client(zone, 0);
	const _Atomic uint32_t *commands = count_commands(player);

	for (uint32_t i = 0; i < 200; i++) {
		objects[i] = must_alloc(zone, PAYLOAD, 0);
		must_alloc(zone, LARGE, OZ_UNINIT);
	}
	for (uint32_t i = 0; i < 200; i++)
		ASSERT_OK(oz_free(player, objects[i * 7919 % 200]));
	EXPECT_LT(*commands + 0, 25);
}

TEST(shared__to_programs_they_are_gaps)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer peer = peer_start("unload_and_idle", zone, OTHER_WIDTH);
	oz_handle cached = hear(peer.socket);
	struct oz_block_info block;

	EXPECT_GE(reclaimable_bytes(zone), COUNT * BLOCK + 10 * LARGE);
	EXPECT_EQ(SIZE, stat_of(zone).largest_free);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_block_at(zone, cached, &block)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(zone, cached)));
	EXPECT_EQ(0, oz_repair(zone));

	peer_kill(peer);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__a_stopped_process_gives_up_every_byte_and_goes_on_later)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer peer = peer_start("unload_and_idle", zone, OTHER_WIDTH);
	oz_handle all;

	hear(peer.socket);
	peer_stop(peer);
	all = must_alloc(zone, SIZE - 16, OZ_UNINIT);
	ASSERT_EQ(all, oz_realloc(zone, all, SIZE / 2, 0));
	paint(zone, all, SIZE / 2, 1);

	kill(peer.pid, SIGCONT);
	tell(peer.socket, 0);
	EXPECT_TRUE(peer_succeeds(peer));
	EXPECT_TRUE(is_painted(zone, all, SIZE / 2, 1));
}

static sem_t has_unloaded;

static void *unload_and_wait(void *zone)
{
	load_and_unload(zone, 1000, 500);
	sem_post(&has_unloaded);
	wait_to_be_killed();
}

TEST(any_number_of_idle_threads_leave_the_whole_zone)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	pthread_attr_t small_stack;
	pthread_t thread;

	ASSERT_OK(pthread_attr_init(&small_stack) || pthread_attr_setstacksize(&small_stack, 256 * KiB));
	for (int i = 0; i < 20; i++) {
		ASSERT_OK(pthread_create(&thread, &small_stack, unload_and_wait, zone));
		ASSERT_OK(sem_wait(&has_unloaded));
	}
	ASSERT_GT(reclaimable_bytes(zone), 0);
	EXPECT_EQ(17, oz_alloc(zone, MiB - 16, OZ_UNINIT));
}

/* Its bin has room, so the free starts on the fast path, which has not yet heard of the reclaim. */
TEST(shared__a_block_that_is_freed_after_a_reclaim_is_not_kept)
{
	struct oz_zone *zone = private_zone(SIZE, OZ_EXACT), *idle = second_client(zone, 0);
	oz_handle object = must_alloc(idle, PAYLOAD, 0);

	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, SIZE - 16, OZ_UNINIT)));
	ASSERT_OK(oz_free(idle, object));
	EXPECT_EQ(17, oz_alloc(zone, SIZE - 16, OZ_UNINIT));
}

TEST(frees_are_cached_again_after_a_reclaim)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client_or_self(zone, 0);
	const _Atomic uint32_t *commands;

	load_and_unload(zone, PAYLOAD, COUNT);
	for (uint32_t i = 0; i < COUNT; i++)
		objects[i] = must_alloc(zone, PAYLOAD, 0);
	ASSERT_OK(oz_trim(other));
	commands = count_commands(zone);
	for (uint32_t i = 0; i < COUNT; i++)
		ASSERT_OK(oz_free(zone, objects[i]));
	EXPECT_GT(COUNT / 50, *commands + 0);
}

TEST(an_object_grows_in_place_over_a_cached_block)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);
	oz_handle object = must_alloc(zone, 4 * MiB, 0);

	ASSERT_OK(oz_free(zone, must_alloc(zone, MiB, 0)));
	EXPECT_EQ(object, oz_realloc(zone, object, 4 * MiB + 4096, 0));
}

TEST(an_object_that_cannot_move_grows_over_anothers_cached_block)
{
	struct label { struct oz_text text; };
	static const struct oz_field fields[] = { OZ_FIELD(struct label, text, OZ_TEXT) };
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client_or_self(zone, 0);
	oz_handle labels = oz_type_alloc_array(zone, OZ_TYPE_REGISTER(zone, "label", struct label, 0, fields), COUNT, 0);

	ASSERT_NE(0, labels);
	ASSERT_OK(oz_free(other, must_alloc(other, LARGE, 0)));
	EXPECT_EQ(labels, oz_realloc(zone, labels, (COUNT + 100) * sizeof(struct label), 0));
}

TEST(a_buffer_that_grows_in_small_steps_does_not_hop_between_cached_blocks)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);
	oz_handle buffer;
	int moves = 0;

	for (uint32_t i = 0; i < 100; i++)
		objects[i] = must_alloc(zone, 20000 + 2000 * i, OZ_UNINIT);
	for (uint32_t i = 0; i < 100; i++)
		ASSERT_OK(oz_free(zone, objects[i]));
	buffer = must_alloc(zone, 17000, 0);
	for (uint32_t size = 18000; size < 220000; size += 1000) {
		oz_handle grown = oz_realloc(zone, buffer, size, 0);

		ASSERT_NE(0, grown);
		moves += grown != buffer;
		buffer = grown;
	}
	EXPECT_GE(2, moves);
}

TEST(sparse_objects_stay_sparse_when_they_are_reused_or_moved)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);

	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 0; i < 20; i++)
			objects[i] = must_alloc(zone, 2 * LARGE, 0);
		for (uint32_t i = 0; i < 20; i++)
			ASSERT_OK(oz_free(zone, round ? oz_realloc(zone, objects[i], 2 * LARGE + 20000, 0) : objects[i]));
	}
	EXPECT_GT(MiB, stat_of(zone).resident_bytes);
}

TEST(shared__an_object_that_looks_like_a_reclaimed_block_is_left_alone)
{
	struct oz_zone *zone = private_zone(SIZE, OZ_EXACT), *idle = second_client(zone, 0);
	uint64_t *words, lookalike = objzone_cached_word(oz_client_id(idle), BLOCK);

	load_and_unload(idle, PAYLOAD, 100);
	ASSERT_OK(oz_trim(zone));
	words = oz_ptr(zone, must_alloc(zone, LARGE, 0));
	for (uint32_t i = 0; i < LARGE / sizeof(*words); i++)
		words[i] = lookalike;
	for (uint32_t i = 0; i < 100; i++)
		ASSERT_GT(must_alloc(idle, PAYLOAD, 0), LARGE);
}

static uint32_t generation_of(struct oz_zone *zone)
{
	return anchor_of(zone)->generation;
}

TEST(evicting_at_each_failure_seldom_sweeps_the_zone_and_caching_resumes)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	uint32_t count = 0, first;

	while (count < COUNT && (objects[count] = oz_alloc(zone, 128, 0)))
		count++;
	ASSERT_LT(count, COUNT);
	first = generation_of(zone);
	for (uint32_t i = 0; i < 1000; i++) {
		ASSERT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, 128, 0)));
		ASSERT_OK(oz_free(zone, objects[i]));
		objects[i] = must_alloc(zone, 128, 0);
	}
	while (count--)
		ASSERT_OK(oz_free(zone, objects[count]));
	EXPECT_GT(generation_of(zone), first);
	EXPECT_LT(generation_of(zone), first + 20);
	EXPECT_GT(reclaimable_bytes(zone), MiB / 2);
}

TEST(anyones_trim_gives_their_pages_back_and_caching_goes_on)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client_or_self(zone, 0);

	for (int round = 0; round < 2; round++) {
		oz_handle large = must_alloc(other, MiB, 0);

		paint(other, large, MiB, 0);
		load_and_unload(other, PAYLOAD, COUNT);
		ASSERT_OK(oz_free(other, large));
		ASSERT_GE(reclaimable_bytes(zone), COUNT * BLOCK + MiB);
		ASSERT_OK(oz_trim(zone));
		EXPECT_EQ(0, reclaimable_bytes(zone));
	}
	/* It must not touch the headers that it has lost. */
	ASSERT_OK(oz_flush(other));
	EXPECT_EQ(0, stat_of(zone).resident_bytes);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__a_thread_that_only_frees_keeps_little)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0), *consumer = second_client(zone, 0);

	for (uint32_t i = 0; i < scaled(10 * COUNT); i++)
		ASSERT_OK(oz_free(consumer, must_alloc(zone, PAYLOAD, 0)));
	EXPECT_LT(stat_of(zone).high_water, MiB / 2);
	for (uint32_t i = 0; i < 300; i++)
		ASSERT_OK(oz_free(consumer, must_alloc(zone, LARGE, OZ_UNINIT)));
	EXPECT_LT(stat_of(zone).high_water, 5 * MiB);
	EXPECT_EQ(1, generation_of(zone));
}

TEST(levels_of_other_sizes_reuse_the_space)
{
	struct oz_zone *zone = private_zone(GiB, 0);

	for (uint32_t size = 4096; size <= 40 * MiB; size *= 3)
		load_and_unload(zone, size, 30 * MiB / size + 1);
	EXPECT_LT(stat_of(zone).high_water, 64 * MiB);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__an_idle_threads_cache_does_not_make_the_heap_grow)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);

	for (int i = 0; i < 6; i++)
		load_and_unload(second_client(zone, 0), MiB, 30);
	EXPECT_LT(stat_of(zone).high_water, 40 * MiB);
}

/* No reclaim can shorten the block of a live object. */
TEST(blocks_that_are_too_long_waste_little_of_a_zone)
{
	for (uint32_t size = 64; size < LARGE; size *= 20) {
		struct oz_zone *zone = private_zone(size * 2048 < SIZE ? size * 2048 : SIZE, 0);
		uint64_t room = stat_of(zone).size;
		uint32_t count = 0;

		load_and_unload(zone, size * 3 / 2 - 16, room * 8 / 10 / (size * 3 / 2));
		while (oz_alloc(zone, size - 16, OZ_UNINIT))
			count++;
		EXPECT_GT(count, room / size * 85 / 100) TH_LOG("blocks of %u", size);
		oz_close(zone);
	}
}

TEST(large_objects_are_not_rounded_up)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);

	for (int level = 0; level < 2; level++)
		load_and_unload(zone, MiB, 63);
	EXPECT_EQ(63 * (MiB + 16), stat_of(zone).high_water);
}

TEST(more_large_blocks_than_a_cache_lists_are_all_given_back)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);

	load_and_unload(zone, 17000, 1500);
	EXPECT_LT(reclaimable_bytes(zone), 1100 * 17000);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(a_cached_block_is_cleared_at_any_size)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);

	for (uint32_t size = 100; size < 4 * MiB; size = size * 3 + 1) {
		oz_handle used = must_alloc(zone, size, 0);

		paint(zone, used, size, 0);
		ASSERT_OK(oz_free(zone, used));
		ASSERT_EQ(used, must_alloc(zone, size, 0));
		ASSERT_TRUE(is_filled(oz_ptr(zone, used), 0, size));
	}
}

TEST(bad_frees_of_a_large_object_are_refused)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	oz_handle object = must_alloc(zone, LARGE, 0);
	oz_ref ref = oz_ref_of(zone, object);

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_free(zone, object + 32 * KiB)));
	ASSERT_OK(oz_free(zone, object));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(zone, object)));
	ASSERT_EQ(object, must_alloc(zone, LARGE - 100, 0));
	EXPECT_EQ(ESTALE, ERRNO_OF(oz_ref_free(zone, ref)));
}

TEST(shared__a_stray_write_costs_only_the_block_that_it_hits)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	oz_handle hit;

	load_and_unload(zone, PAYLOAD, COUNT);
	hit = objects[COUNT / 2];
	header_at(oz_ptr(zone, hit))->word ^= 16;
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_check(zone)));
	EXPECT_EQ(1, oz_repair(zone));
	ASSERT_EQ(hit, must_alloc(second_client(zone, OZ_EXACT), PAYLOAD, 0));
	for (uint32_t i = 0; i < COUNT; i++)
		ASSERT_NE(hit, must_alloc(zone, PAYLOAD, 0));
}

#define OWN	300
#define MOST	2000

static atomic_uint working;

static void *load_levels(void *zone)
{
	uint64_t random = (uintptr_t)&random;
	oz_handle own[OWN];

	for (uint32_t level = 0; level < scaled(200); level++) {
		uint32_t size = MOST - random_below(&random, MOST * 3 / 4);

		for (size_t i = 0; i < OWN; i++) {
			own[i] = must_alloc(zone, size, OZ_UNINIT);
			paint(zone, own[i], PAYLOAD, (uintptr_t)own + i);
		}
		for (size_t i = 0; i < OWN; i++)
			MUST(is_painted(zone, own[i], PAYLOAD, (uintptr_t)own + i) && !oz_free(zone, own[i]));
	}
	working--;
	return NULL;
}

/* The zone is only as large as is promised, so the threads reclaim each other's blocks too. */
TEST(reclaiming_races_with_caching_and_refuses_and_loses_nothing)
{
	pthread_t threads[3];
	struct oz_zone *zone = private_zone(oz_size_for(ARRAY_SIZE(threads) * OWN, MOST, ARRAY_SIZE(threads)), 0);

	working = ARRAY_SIZE(threads);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, load_levels, zone));
	while (working) {
		ASSERT_OK(oz_trim(zone));
		usleep(3000);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_HARNESS_MAIN
