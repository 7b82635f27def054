// SPDX-License-Identifier: GPL-2.0
/* How large a zone must be, and how little memory it takes. */
#include <pthread.h>

#include "harness.h"

#define OBJECTS		65536
#define MAX_SIZE	1000

/*
 * The classic way to defeat first fit: at each size, keep only enough objects to
 * cut the gaps just short of the next size, then fill up with that size.
 * Returns false if an allocation fails.
 */
static bool fragment(struct oz_zone *zone, uint32_t limit)
{
	static const uint32_t sizes[] = { 16, 48, 112, 240, 496, 752, MAX_SIZE };
	oz_handle *objects = calloc(limit, sizeof(*objects));
	bool fitted = true;
	uint32_t live = 0;

	MUST(objects);
	for (size_t round = 0; round < ARRAY_SIZE(sizes); round++) {
		uint32_t kept = 0;

		while (fitted && live < limit) {
			objects[live] = oz_alloc(zone, sizes[round], 0);
			fitted = objects[live++];
		}
		for (uint32_t i = 0; i < live; i++) {
			if (i % 2 && round + 1 < ARRAY_SIZE(sizes))
				objects[kept++] = objects[i];
			else
				MUST(!oz_free(zone, objects[i]));
		}
		live = kept;
	}
	free(objects);
	return fitted;
}

/* Put a gap that is just too short beside half of the largest objects, then add the rest. */
static bool strand(struct oz_zone *zone, uint32_t limit)
{
	oz_handle *objects = calloc(limit, sizeof(*objects));
	bool fitted = true;

	MUST(objects);
	for (uint32_t i = 0; i < limit && fitted; i++) {
		objects[i] = oz_alloc(zone, i % 2 ? MAX_SIZE - 60 : MAX_SIZE, 0);
		fitted = objects[i];
	}
	for (uint32_t i = 1; i < limit; i += 2)
		MUST(!oz_free(zone, objects[i]));
	for (uint32_t i = 1; i < limit; i += 2) {
		objects[i] = oz_alloc(zone, MAX_SIZE, 0);
		fitted &= !!objects[i];
	}
	for (uint32_t i = 0; i < limit; i++)
		MUST(!oz_free(zone, objects[i]));
	free(objects);
	return fitted;
}

static void survive(struct __test_metadata *_metadata, unsigned int flags)
{
	uint32_t objects = scaled(OBJECTS);
	struct oz_zone *zone = private_zone(oz_size_for(objects, MAX_SIZE, 1), flags);

	EXPECT_TRUE(fragment(zone, objects));
	EXPECT_TRUE(strand(zone, objects));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(size_for_survives_fragmentation_with_caches)
{
	survive(_metadata, 0);
}

TEST(size_for_survives_fragmentation_without_caches)
{
	survive(_metadata, OZ_EXACT);
}

TEST(a_zone_a_third_larger_than_its_objects_does_not)
{
	struct oz_zone *zone = private_zone(2048 * objzone_block_length(MAX_SIZE) * 4 / 3, OZ_EXACT);

	EXPECT_FALSE(strand(zone, 2048));
	EXPECT_SAYS("largest gap");
}

static pthread_barrier_t turn;

static void *hoard(void *zone)
{
	oz_handle objects[300];

	for (size_t size = 16; size <= MAX_SIZE; size += 16) {
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			objects[i] = must_alloc(zone, size, 0);
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			MUST(!oz_free(zone, objects[i]));
	}
	pthread_barrier_wait(&turn);
	wait_to_be_killed();
}

TEST(size_for_allows_for_other_threads_caches)
{
	uint32_t hoarders = scaled(12);
	struct oz_zone *zone = private_zone(oz_size_for(300, MAX_SIZE, hoarders + 1), 0);
	pthread_t thread;

	pthread_barrier_init(&turn, NULL, 2);
	for (uint32_t i = 0; i < hoarders; i++) {
		ASSERT_EQ(0, pthread_create(&thread, NULL, hoard, zone));
		pthread_barrier_wait(&turn);
	}
	EXPECT_GT(reclaimable_bytes(zone), 100 * KiB);
	EXPECT_TRUE(fragment(zone, 300));
}

TEST(size_for_limits)
{
	EXPECT_EQ(64 * KiB, oz_size_for(0, 0, 0));
	EXPECT_EQ(128 * MiB, oz_size_for(OBJECTS, MAX_SIZE, 0));
	/* Each thread counts as one more object. */
	EXPECT_EQ(128 * MiB + 64 * KiB, oz_size_for(OBJECTS, MAX_SIZE, 32));
	EXPECT_EQ(208 * MiB + 64 * KiB, oz_size_for(100, MiB, 4));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_size_for(UINT32_MAX, 0, 0)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_size_for(1, UINT32_MAX, 0)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_size_for(1, 1, UINT32_MAX)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_size_for(UINT32_MAX, INT32_MAX / 2, UINT32_MAX)));
}

TEST(as_root__a_large_zone_with_few_objects_is_small)
{
	struct oz_zone *zone;
	struct oz_stat stat;

	/* The cgroup sees all that the kernel and the library spend, page tables included. */
	enter_cgroup(GiB);
	zone = private_zone(GiB, 0);
	for (size_t size = 1; size <= 100; size++)
		paint(zone, must_alloc(zone, size, 0), size, 0);

	stat = stat_of(zone);
	EXPECT_LT(stat.resident_bytes + stat.metadata_bytes, 64 * KiB);
	EXPECT_GE(read_number("memory.current", ""), stat.resident_bytes);
	EXPECT_LT(read_number("memory.current", ""), is_on_keeper() ? 2 * MiB : MiB);
}

TEST(a_large_cleared_object_stays_sparse)
{
	struct oz_zone *zone = private_zone(GiB, 0);

	must_alloc(zone, 100 * MiB, OZ_ZERO);
	EXPECT_LE(stat_of(zone).resident_bytes, 2 * PAGE);
}

TEST_HARNESS_MAIN
