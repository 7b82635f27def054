// SPDX-License-Identifier: GPL-2.0
/* What bins may hold, who is blamed when they are in the way, and what the sweep takes back. */
#include <pthread.h>
#include <semaphore.h>

#include <objzone/inspect.h>

#include "harness.h"

#define SIZE	(8 * MiB)
#define REGION	(1U << OBJZONE_REGION_SHIFT)

/* Fill the thread's bins for many classes. Alone in a zone of SIZE, it keeps over 200 KiB. */
static void hoard(struct oz_zone *zone)
{
	oz_handle objects[24];

	for (size_t size = 500; size < 8000; size += size / 8) {
		size_t count = 12000 / size;

		for (size_t i = 0; i < count; i++)
			objects[i] = must_alloc(zone, size, 0);
		for (size_t i = 0; i < count; i++)
			MUST(!oz_free(zone, objects[i]));
	}
}

static sem_t has_hoarded;

static void *hoard_and_idle(void *zone)
{
	hoard(zone);
	sem_post(&has_hoarded);
	wait_to_be_killed();
}

static void add_idle_threads(struct oz_zone *zone, uint32_t count)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	MUST(!pthread_attr_init(&small_stack) && !pthread_attr_setstacksize(&small_stack, 256 * KiB));
	while (count--) {
		MUST(!pthread_create(&thread, &small_stack, hoard_and_idle, zone));
		MUST(!sem_wait(&has_hoarded));
	}
}

/* What a new thread would be granted, which is an eighth of the zone if nothing is reserved. */
static int next_grant(struct oz_zone *zone)
{
	struct oz_zone *other = second_client(zone, 0);
	int granted = BACKEND_CALL(other, RESERVE, reserve, 0, UINT32_MAX);

	oz_close(other);
	return granted;
}

ROLE(idle_in_threads)
{
	add_idle_threads(zone, 20);
	tell(socket, oz_client_id(zone));
	wait_to_be_killed();
}

TEST(shared__idle_threads_hold_at_most_a_quarter_and_a_latecomer_gets_some)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer latecomer;

	peer_start_asleep("idle_in_threads", zone, OTHER_WIDTH);
	add_idle_threads(zone, 30);
	EXPECT_LE(stat_of(zone).cached_bytes, SIZE / 4);
	EXPECT_GT(stat_of(zone).cached_bytes, SIZE / 16);

	latecomer = peer_fork();
	if (!latecomer.pid) {
		/* Once it asks again, classes that it no longer uses must give up their depth. */
		hoard(zone);
		for (int i = 0; i < 2000; i++)
			MUST(!oz_free(zone, must_alloc(zone, i % 64, 0)));
		forbid_system_calls();
		for (int i = 0; i < 500; i++)
			MUST(!oz_free(zone, must_alloc(zone, i % 64, 0)));
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(latecomer));
}

TEST(shared__a_thread_with_no_grant_works_and_later_gets_one)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct oz_zone *greedy = second_client(zone, 0);

	while (BACKEND_CALL(greedy, RESERVE, reserve, 0, UINT32_MAX) >= 32)
		;
	hoard(zone);
	EXPECT_EQ(0, stat_of(zone).cached_bytes);
	EXPECT_EQ(0, stat_of(zone).objects);

	oz_close(greedy);
	for (int i = 0; i < 1100; i++)
		ASSERT_OK(oz_free(zone, must_alloc(zone, 16, 0)));
	EXPECT_GT(stat_of(zone).cached_bytes, 0);
}

static void *hoard_and_exit(void *zone)
{
	hoard(zone);
	return NULL;
}

TEST(shared__reservations_come_back)
{
	struct oz_zone *zone = private_zone(SIZE, 0), *other = second_client(zone, 0);
	struct peer child;
	pthread_t thread;
	int grant;

	ASSERT_EQ(0, pthread_create(&thread, NULL, hoard_and_exit, zone));
	pthread_join(thread, NULL);
	EXPECT_EQ(SIZE / 8, next_grant(zone));

	add_idle_threads(other, 1);
	EXPECT_LT(next_grant(zone), SIZE / 8);
	oz_close(other);
	EXPECT_EQ(SIZE / 8, next_grant(zone));

	/* A child reserves for itself, and its death returns no more than that. */
	hoard(zone);
	grant = next_grant(zone);
	child = peer_fork();
	if (!child.pid) {
		hoard(zone);
		tell(child.socket, 0);
		wait_to_be_killed();
	}
	hear(child.socket);
	EXPECT_LT(next_grant(zone), grant);
	peer_kill(child);
	EXPECT_EQ(grant, next_grant(zone));

	ASSERT_OK(oz_flush(zone));
	EXPECT_EQ(SIZE / 8, next_grant(zone));
}

TEST(shared__a_full_zone_says_whose_bins_are_in_the_way)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	struct peer peer = peer_start("idle_in_threads", zone, OTHER_WIDTH);
	uint32_t id = hear(peer.socket), theirs = stat_of(zone).cached_bytes;
	char text[100];

	add_idle_threads(zone, 1);
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, SIZE - 16, 0)));
	sprintf(text, "client %u (pid %d) has %u, client 1 (pid %d, this one) has %u;", id, peer.pid, theirs,
		getpid(), (uint32_t)stat_of(zone).cached_bytes - theirs);
	EXPECT_SAYS(text);
	EXPECT_SAYS("oz_flush()");

	/* With an object in the way too, the bins are not to blame. */
	must_alloc(zone, SIZE / 2, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, SIZE / 2, 0)));
	EXPECT_EQ(NULL, strstr(oz_last_error(), "bins"));
}

TEST(failing_again_and_again_seldom_walks_the_zone)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	uint32_t walks = 0;

	for (int i = 0; i < 20000; i++)
		must_alloc(zone, 16, 0);
	for (int i = 0; i < 100; i++) {
		ASSERT_EQ(ENOSPC, ERRNO_OF_NULL(oz_alloc(zone, MiB / 2, 0)));
		walks += !strstr(oz_last_error(), "objzone clients");
	}
	EXPECT_EQ(16 + 4, walks);
}

/* Give each region one small object, at its start, and one that no bin takes. */
static struct oz_zone *zone_of_regions(void)
{
	struct oz_zone *zone = private_zone(8 * REGION, 0), *exact = second_client(zone, OZ_EXACT);

	for (int i = 0; i < 8; i++) {
		must_alloc(exact, 16, 0);
		must_alloc(exact, REGION - 48, 0);
	}
	return zone;
}

/* Only a sweep that visits the region can release an object that is claimed behind the library's back. */
static void lay_bait(struct oz_zone *zone, oz_handle object)
{
	header_at(oz_ptr(zone, object))->word |= objzone_word(0, oz_client_id(zone), 0);
}

TEST(shared__a_death_sweeps_the_regions_that_the_client_touched_and_no_others)
{
	struct oz_zone *zone = zone_of_regions();
	struct peer child;

	/* The child must not take its parent's mark of this region for its own. */
	ASSERT_OK(oz_free(zone, 17));
	ASSERT_EQ(17, must_alloc(zone, 16, 0));
	child = peer_fork();
	if (!child.pid) {
		MUST(!oz_free(zone, 17) && !oz_free(zone, 17 + REGION));
		MUST(!oz_free(zone, 17 + 2 * REGION) && must_alloc(zone, 16, OZ_OWNED) == 17 + 2 * REGION);
		MUST(!oz_owner_take(zone, 17 + 3 * REGION));
		MUST(!oz_free(zone, 17 + 4 * REGION + 32));
		lay_bait(zone, 17 + 4 * REGION);
		lay_bait(zone, 17 + 7 * REGION);
		tell(child.socket, 0);
		wait_to_be_killed();
	}
	hear(child.socket);
	peer_kill(child);

	for (uint32_t region = 0; region < 8; region++) {
		struct oz_block_info block;

		EXPECT_EQ(region < 4 ? -1 : 0, oz_block_at(zone, 17 + region * REGION, &block));
	}
}

TEST(shared__a_client_without_bins_is_swept_by_region_too)
{
	struct oz_zone *zone = zone_of_regions(), *exact = second_client(zone, OZ_EXACT);
	struct oz_block_info block;

	ASSERT_OK(oz_owner_take(exact, 17));
	lay_bait(exact, 17 + REGION);
	oz_close(exact);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_block_at(zone, 17, &block)));
	EXPECT_EQ(0, oz_block_at(zone, 17 + REGION, &block));
}

TEST_HARNESS_MAIN
