// SPDX-License-Identifier: GPL-2.0
/* The library: allocating and freeing, with and without caches. */
#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

#define SIZE (64 * MiB)

FIXTURE(heap) {
	struct oz_zone *zone;
};

FIXTURE_VARIANT(heap) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(heap, cached) { 0 };
FIXTURE_VARIANT_ADD(heap, exact) { OZ_EXACT };

FIXTURE_SETUP(heap)
{
	self->zone = private_zone(SIZE, variant->flags);
}

FIXTURE_TEARDOWN(heap)
{
	oz_close(self->zone);
}

TEST_F(heap, handles_and_pointers)
{
	struct oz_zone *zone = self->zone;
	oz_handle object = must_alloc(zone, 40, 0);
	char *base = oz_ptr(zone, 1), *payload = oz_ptr(zone, object);

	EXPECT_EQ(base + object - 1, payload);
	EXPECT_EQ(object + 8, oz_handle_of(zone, payload + 8));
	EXPECT_EQ(SIZE, oz_handle_of(zone, base + SIZE - 1));
	EXPECT_EQ(0, oz_handle_of(zone, base + SIZE));
	EXPECT_EQ(0, oz_handle_of(zone, base - 1));
	EXPECT_EQ(0, oz_handle_of(zone, NULL));
	EXPECT_EQ(NULL, oz_ptr(zone, 0));
	EXPECT_EQ(NULL, oz_ptr(zone, SIZE + 1));

	EXPECT_EQ(0, oz_free(zone, 0));
	EXPECT_EQ(0, oz_free_ptr(zone, NULL));
	EXPECT_EQ(ERANGE, ERRNO_OF(oz_free_ptr(zone, &object)));
	EXPECT_EQ(0, oz_free_ptr(zone, payload));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(heap, every_size_is_aligned_and_has_room)
{
	static oz_handle objects[2000];
	static uint32_t sizes[2000];
	struct oz_zone *zone = self->zone;
	uint32_t count = 0;

	for (uint32_t size = 0; size < 20000; size += size < 600 ? 1 : 15 * (100 / scaled(100))) {
		sizes[count] = size;
		objects[count] = must_alloc(zone, size, 0);
		ASSERT_EQ(0, (uintptr_t)oz_ptr(zone, objects[count]) % 16);
		paint(zone, objects[count++], size, 0);
	}
	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(count, stat_of(zone).objects);
	while (count--) {
		ASSERT_EQ(sizes[count], oz_size_of(zone, objects[count]));
		ASSERT_TRUE(is_painted(zone, objects[count], sizes[count], 0));
		ASSERT_OK(oz_free(zone, objects[count]));
	}
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(heap, zero_clears_reused_space)
{
	static const size_t sizes[] = { 1, 1000, 20001, 300001 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		oz_handle dirty = must_alloc(self->zone, sizes[i], 0);
		oz_handle above = must_alloc(self->zone, 20000, 0);

		paint(self->zone, dirty, sizes[i], 0);
		paint(self->zone, above, 20000, 0);
		ASSERT_OK(oz_free(self->zone, dirty));
		ASSERT_EQ(dirty, must_alloc(self->zone, sizes[i], OZ_ZERO));
		EXPECT_TRUE(is_filled(oz_ptr(self->zone, dirty), 0, sizes[i]));
		EXPECT_TRUE(is_painted(self->zone, above, 20000, 0));
	}
	EXPECT_EQ(0, oz_check(self->zone));
}

TEST_F(heap, alloc_refusals)
{
	struct oz_zone *zone = self->zone;

	ASSERT_OK(oz_free(zone, must_alloc(zone, 8, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_alloc(zone, 8, OZ_CREATE)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_alloc(zone, SIZE, 0)));
	EXPECT_SAYS("67108864");
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_alloc(zone, SIZE_MAX, 0)));
	/* In a 64-bit process, the low half of this is 8. */
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_alloc(zone, SIZE_MAX / 2 + 9, 0)));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(heap, a_full_zone_says_what_is_free)
{
	struct oz_zone *zone = self->zone;
	oz_handle hole = must_alloc(zone, 30000 - 16, 0);

	must_alloc(zone, SIZE - 50000 - 16, 0);
	ASSERT_OK(oz_free(zone, hole));
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, 40001, 0)));
	EXPECT_SAYS("40001 bytes");
	EXPECT_SAYS("50000 bytes are free");
	EXPECT_SAYS("largest gap has 30000");
	EXPECT_EQ(1, stat_of(zone).objects);
}

TEST_F(heap, bad_frees_are_refused_from_any_client)
{
	struct oz_zone *zone = self->zone;
	struct oz_zone *clients[] = {
		zone, second_client_or_self(zone, 0), second_client_or_self(zone, OZ_EXACT),
	};
	oz_handle object = must_alloc(zone, 100, 0), freed = must_alloc(zone, 100, 0);

	ASSERT_OK(oz_free(zone, freed));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(clients[i], freed)));
		EXPECT_SAYS("has been freed");
		EXPECT_EQ(ENOENT, ERRNO_OF(oz_free(clients[i], SIZE / 2 + 1)));
		EXPECT_EQ(EINVAL, ERRNO_OF(oz_free(clients[i], object + 4)));
		EXPECT_SAYS("byte 4 of object 0x11");
		EXPECT_EQ(EINVAL, ERRNO_OF(oz_free(clients[i], object + 32)));
		EXPECT_EQ(EINVAL, ERRNO_OF(oz_free(clients[i], 1)));
		EXPECT_EQ(ERANGE, ERRNO_OF(oz_free(clients[i], SIZE + 1)));
		EXPECT_EQ(ERANGE, ERRNO_OF(oz_free(clients[i], 0xfffffff1)));
	}
	ASSERT_OK(oz_free(zone, object));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(heap, a_payload_that_looks_like_a_header_is_not_an_object)
{
	struct oz_zone *zone = self->zone;
	oz_handle object = must_alloc(zone, 112, 0), forged = object + 64;

	/* It ends where the real block does, so even its length fits. */
	*header_at(oz_ptr(zone, forged)) = (struct objzone_header){
		.size = 48,
		.check = objzone_check(forged, 48, 0, 5),
		.word = objzone_word(OBJZONE_STATE_LIVE, 0, 5),
	};
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_free(zone, forged)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_size_of(zone, forged)));
}

TEST_F(heap, on_module__raw_and_library_objects_are_one_kind)
{
	struct oz_zone *zone = self->zone;
	int fd = oz_share(zone, 0);

	for (uint32_t size = 0; size < 3000; size += 37) {
		ASSERT_OK(oz_free(zone, raw_alloc(fd, size, 0)));
		ASSERT_EQ(0, CALL(fd, FREE, free, .handle = must_alloc(zone, size, 0)));
	}
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(heap, stat_and_trim)
{
	struct oz_zone *zone = self->zone;
	oz_handle large = must_alloc(zone, MiB, 0);
	struct oz_stat stat;

	must_alloc(zone, 10, 0);
	paint(zone, large, MiB, 0);
	stat = stat_of(zone);
	EXPECT_EQ(2, stat.objects);
	EXPECT_EQ(MiB + 10, stat.object_bytes);
	EXPECT_EQ(MiB + 16 + 32, stat.used_bytes);
	EXPECT_EQ(variant->flags ? 0 : 32, reclaimable_bytes(zone));
	EXPECT_EQ(SIZE, stat.used_bytes + stat.cached_bytes + stat.free_bytes);
	EXPECT_EQ(MiB + PAGE, stat.resident_bytes);
	EXPECT_EQ(1, stat.clients);
	EXPECT_TRUE(is_filled(stat.reserved, 0, sizeof(stat.reserved)));

	ASSERT_OK(oz_free(zone, large));
	ASSERT_OK(oz_trim(zone));
	EXPECT_EQ(PAGE, stat_of(zone).resident_bytes);
	EXPECT_EQ(0, reclaimable_bytes(zone));
}

#define RACED 20000

struct race {
	struct oz_zone *zone;
	oz_handle objects[RACED];
	atomic_uint wins;
};

static void *free_all(void *arg)
{
	struct race *race = arg;

	for (uint32_t i = 0; i < scaled(RACED); i++) {
		if (!oz_free(race->zone, race->objects[i]))
			race->wins++;
		else
			MUST(errno == ENOENT);
	}
	return NULL;
}

TEST_F(heap, of_racing_frees_one_wins)
{
	static struct race race;
	pthread_t threads[3];

	race.zone = self->zone;
	for (uint32_t i = 0; i < scaled(RACED); i++)
		race.objects[i] = must_alloc(race.zone, 16, 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, free_all, &race));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);

	EXPECT_EQ(scaled(RACED), race.wins + 0);
	/* The threads' caches were emptied when they exited. */
	EXPECT_TRUE(is_one_gap(race.zone));
}

static void churn_once(struct oz_zone *zone)
{
	for (size_t size = 0; size < 16000; size += 1 + size / 8)
		MUST(!oz_free(zone, must_alloc(zone, size, OZ_OWNED)));
}

TEST(the_common_path_makes_no_system_call)
{
	struct oz_zone *zone = private_zone(256 * MiB, 0);
	struct peer child = peer_fork();

	if (!child.pid) {
		churn_once(zone);
		forbid_system_calls();
		for (int i = 0; i < 10; i++)
			churn_once(zone);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(child));
}

TEST(a_cache_is_emptied_before_a_zone_is_called_full)
{
	struct oz_zone *zone = private_zone(SIZE, 0);

	churn_once(zone);
	ASSERT_GT(reclaimable_bytes(zone), 0);
	EXPECT_EQ(17, oz_alloc(zone, SIZE - 16, 0));
}

TEST(a_zone_fills_to_its_last_block)
{
	struct oz_zone *zone = private_zone(64 * KiB, 0);
	uint32_t count = 0;

	while (oz_alloc(zone, 16, 0))
		count++;
	EXPECT_EQ(ENOSPC, errno);
	EXPECT_EQ(64 * KiB / 32, count);
}

static pthread_barrier_t turn;

static void *outlive_zone(void *arg)
{
	struct oz_zone **zone = arg;

	churn_once(*zone);
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
	churn_once(*zone);
	return NULL;
}

TEST(shared__close_empties_the_caches_of_threads_that_live_on)
{
	struct oz_zone *watcher = private_zone(SIZE, 0), *zone = second_client(watcher, 0);
	pthread_t thread;

	pthread_barrier_init(&turn, NULL, 2);
	ASSERT_EQ(0, pthread_create(&thread, NULL, outlive_zone, &zone));
	pthread_barrier_wait(&turn);
	ASSERT_GT(reclaimable_bytes(watcher), 0);
	oz_close(zone);
	EXPECT_TRUE(is_one_gap(watcher));

	/* This is likely to get the address of the closed one. */
	zone = private_zone(SIZE, 0);
	pthread_barrier_wait(&turn);
	pthread_join(thread, NULL);
	EXPECT_TRUE(is_one_gap(zone));
	EXPECT_TRUE(is_one_gap(watcher));
}

TEST(one_thread_keeps_its_zones_apart)
{
	struct oz_zone *zones[] = { private_zone(MiB, 0), private_zone(MiB, 0), private_zone(MiB, 0) };

	for (uint32_t i = 0; i < 300; i++)
		ASSERT_EQ(17 + i / 3 * 32, must_alloc(zones[i % 3], i % 3, 0));
	for (uint32_t i = 0; i < 3; i++)
		EXPECT_EQ(100 * i, stat_of(zones[i]).object_bytes);
}

TEST_HARNESS_MAIN
