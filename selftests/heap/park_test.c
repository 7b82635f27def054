// SPDX-License-Identifier: GPL-2.0
/* Parked blocks: a thread gets them back cheaply, and to everyone else they are free space. */
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/inspect.h>

#include "harness.h"

#define SIZE	(8 * MiB)
#define COUNT	8000
#define BLOCK	64
#define PAYLOAD	(BLOCK - 16)

static oz_handle objects[COUNT];

static void load_and_unload(struct oz_zone *zone, size_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		objects[i] = must_alloc(zone, size, 0);
	/* 7,919 is a prime, so this frees each one, out of order. */
	for (uint32_t i = 0; i < count; i++)
		MUST(!oz_free(zone, objects[i * 7919 % count]));
}

/* Only the back end counts them as blocks. */
static uint64_t parked_bytes(struct oz_zone *zone)
{
	struct objzone_stat blocks;

	MUST(!backend_call(zone, OBJZONE_IOC_STAT, &blocks));
	return blocks.block_bytes + stat_of(zone).free_bytes - blocks.size;
}

ROLE(unload_and_idle)
{
	load_and_unload(zone, PAYLOAD, COUNT);
	tell(socket, objects[COUNT / 2]);
	hear(socket);
	/* Whatever has become of its parked blocks, it must get only free ones. */
	for (uint32_t i = 0; i < COUNT; i++)
		paint(zone, must_alloc(zone, PAYLOAD, OZ_OWNED), PAYLOAD, 0);
}

TEST(a_second_level_needs_no_back_end)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer child = peer_fork();

	if (!child.pid) {
		/* By then its latest lease of serials has enough left. */
		for (int level = 0; level < 5; level++)
			load_and_unload(zone, PAYLOAD, COUNT);
		forbid_system_calls();
		load_and_unload(zone, PAYLOAD, COUNT);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(child));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__to_programs_they_are_gaps)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer peer = peer_start("unload_and_idle", zone, OTHER_WIDTH);
	oz_handle parked = hear(peer.socket);
	struct oz_stat stat = stat_of(zone);
	struct oz_block_info block;

	ASSERT_EQ(OBJZONE_STATE_PARKED, objzone_word_state(header_at(oz_ptr(zone, parked))->word));
	EXPECT_GE(parked_bytes(zone), (COUNT - OBJZONE_MAX_BIN) * BLOCK);
	EXPECT_LE(stat.cached_bytes, OBJZONE_MAX_BIN * BLOCK);
	EXPECT_EQ(SIZE, stat.cached_bytes + stat.free_bytes);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_block_at(zone, parked, &block)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(zone, parked)));
	EXPECT_EQ(0, oz_repair(zone));

	peer_kill(peer);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__a_stopped_process_gives_them_up_before_the_zone_is_a_quarter_full)
{
	struct oz_zone *zone = private_zone(SIZE, OZ_EXACT);
	struct peer peer = peer_start("unload_and_idle", zone, OTHER_WIDTH);
	uint32_t count = 0, highest = 0;
	static oz_handle ours[SIZE / 4 / BLOCK];

	hear(peer.socket);
	peer_stop(peer);
	for (; count < ARRAY_SIZE(ours) - OBJZONE_MAX_BIN; count++) {
		ours[count] = must_alloc(zone, PAYLOAD, 0);
		paint(zone, ours[count], PAYLOAD, 1);
		highest = ours[count] > highest ? ours[count] : highest;
	}
	EXPECT_LT(highest, SIZE / 4);
	EXPECT_EQ(0, parked_bytes(zone));

	kill(peer.pid, SIGCONT);
	tell(peer.socket, 0);
	EXPECT_TRUE(peer_succeeds(peer));
	while (count--)
		ASSERT_TRUE(is_painted(zone, ours[count], PAYLOAD, 1));
}

TEST(nothing_is_parked_once_the_heap_has_passed_a_quarter)
{
	struct oz_zone *zone = private_zone(SIZE, 0);

	ASSERT_OK(oz_free(zone, must_alloc(zone, SIZE / 4, 0)));
	ASSERT_OK(oz_trim(zone));
	load_and_unload(zone, PAYLOAD, COUNT);
	EXPECT_EQ(0, parked_bytes(zone));
}

TEST(anyones_trim_gives_their_pages_back_and_parking_goes_on)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client_or_self(zone, 0);

	for (int round = 0; round < 2; round++) {
		load_and_unload(other, PAYLOAD, COUNT);
		ASSERT_GT(parked_bytes(zone), COUNT * BLOCK / 2);
		ASSERT_OK(oz_trim(zone));
		EXPECT_EQ(0, parked_bytes(zone));
	}
	/* It must not touch the headers that it has lost. */
	ASSERT_OK(oz_flush(other));
	ASSERT_OK(oz_trim(zone));
	ASSERT_OK(oz_flush(other));
	EXPECT_EQ(0, stat_of(zone).resident_bytes);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(shared__a_thread_that_only_frees_parks_nothing)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *consumer = second_client(zone, 0);

	for (uint32_t i = 0; i < COUNT; i++)
		ASSERT_OK(oz_free(consumer, must_alloc(zone, PAYLOAD, 0)));
	EXPECT_EQ(0, parked_bytes(zone));
	EXPECT_LT(stat_of(zone).high_water, COUNT * BLOCK / 8);
}

TEST(levels_of_other_sizes_reuse_the_space)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0);

	for (uint32_t block = BLOCK; block <= 256; block += 16)
		load_and_unload(zone, block - 16, COUNT * BLOCK / block);
	EXPECT_LT(stat_of(zone).high_water, 3 * COUNT * BLOCK);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(large_objects_reuse_the_space_too)
{
	struct oz_zone *zone = private_zone(SIZE, 0);

	for (uint32_t i = 0; i < COUNT; i++)
		objects[i] = must_alloc(zone, PAYLOAD, 0);
	ASSERT_OK(oz_free_many(zone, objects, COUNT));
	for (uint32_t bytes = 0; bytes < COUNT * BLOCK; bytes += 20000)
		must_alloc(zone, 20000, 0);
	EXPECT_LT(stat_of(zone).high_water, COUNT * BLOCK * 3 / 2);
}

TEST(shared__they_are_reclaimed_before_an_allocation_would_fail)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client(zone, 0);

	load_and_unload(other, PAYLOAD, COUNT);
	ASSERT_GT(parked_bytes(zone), COUNT * BLOCK / 2);
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, SIZE - 16, 0)));
	EXPECT_EQ(0, parked_bytes(zone));
}

TEST(shared__a_trim_seeks_them_only_if_there_may_be_some)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client(zone, 0);
	int generation;

	must_alloc(other, 1, 0);
	ASSERT_OK(oz_trim(zone));
	generation = backend_call(other, OBJZONE_IOC_PARK, NULL);
	EXPECT_EQ(1, generation);
	ASSERT_OK(oz_trim(zone));
	ASSERT_OK(oz_trim(zone));
	EXPECT_EQ(generation + 1, backend_call(other, OBJZONE_IOC_PARK, NULL));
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

static atomic_uint working;

static void *load_levels(void *zone)
{
	oz_handle own[1000];

	for (uint32_t level = 0; level < scaled(200); level++) {
		for (size_t i = 0; i < ARRAY_SIZE(own); i++) {
			own[i] = must_alloc(zone, PAYLOAD, 0);
			paint(zone, own[i], PAYLOAD, (uintptr_t)own + i);
		}
		for (size_t i = 0; i < ARRAY_SIZE(own); i++)
			MUST(is_painted(zone, own[i], PAYLOAD, (uintptr_t)own + i) && !oz_free(zone, own[i]));
	}
	working--;
	return NULL;
}

TEST(reclaiming_races_with_parking_and_loses_nothing)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	pthread_t threads[2];

	working = ARRAY_SIZE(threads);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, load_levels, zone));
	while (working)
		ASSERT_OK(oz_trim(zone));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_HARNESS_MAIN
