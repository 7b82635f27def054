// SPDX-License-Identifier: GPL-2.0
/* The orders in Documentation/architecture.rst that no other test or model shows. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "harness.h"

static atomic_bool finished;

static void *close_it(void *fd)
{
	close((int)(intptr_t)fd);
	finished = true;
	return NULL;
}

static pthread_t start_closing(int fd)
{
	pthread_t thread;

	finished = false;
	MUST(!pthread_create(&thread, NULL, close_it, (void *)(intptr_t)fd));
	return thread;
}

static void own_many(int fd, uint32_t count)
{
	struct objzone_alloc requests[250];

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		requests[i] = (struct objzone_alloc){ .flags = OBJZONE_ALLOC_OWNED };
	for (uint32_t done = 0; done < count; done += ARRAY_SIZE(requests))
		MUST(CALL(fd, ALLOC_BATCH, batch, (uintptr_t)requests, ARRAY_SIZE(requests), 0) ==
		     ARRAY_SIZE(requests));
}

TEST(a_stalled_double_free_misses_the_next_payload)
{
	int fd = raw_private(MiB);
	uint32_t below = raw_alloc(fd, 16, 0), object = raw_alloc(fd, 16, 0);
	struct objzone_header *header = header_at(raw_map(fd) + object - 1);
	__u64 seen = header->word;

	ASSERT_EQ(0, CALL(fd, FREE, free, .handle = object));
	ASSERT_EQ(0, CALL(fd, FREE, free, .handle = below));
	ASSERT_EQ(below, raw_alloc(fd, 100, 0));
	EXPECT_FALSE(__sync_bool_compare_and_swap(&header->word, seen, 1));
}

/* The module's swap of the word races with one that takes no lock, and so does its reading. */
TEST(a_free_into_a_bin_races_with_the_module)
{
	struct oz_zone *zone = private_zone(MiB, 0), *exact = second_client(zone, OZ_EXACT);
	_Atomic uint64_t *latest = oz_ptr(zone, must_alloc(zone, sizeof(*latest), OZ_ZERO));
	_Atomic uint32_t *won = oz_ptr(zone, must_alloc(zone, sizeof(*won), OZ_ZERO));
	uint32_t lost = 0, rounds = scaled(200000);
	struct peer rival = peer_fork();

	while (!rival.pid && *latest != UINT64_MAX) {
		oz_ref ref = *latest;

		*won += ref && !oz_ref_free(exact, ref);
		MUST(random() % 8 || !oz_check(exact));
	}
	if (!rival.pid)
		_exit(0);

	for (uint32_t i = 0; i < rounds; i++) {
		oz_handle object = must_alloc(zone, i % 16, 0);
		oz_ref ref = oz_ref_of(zone, object);

		*latest = ref;
		for (volatile uint32_t pause = i % 512; pause; pause--)
			;
		lost += !!oz_ref_free(zone, ref);
	}
	*latest = UINT64_MAX;
	ASSERT_TRUE(peer_succeeds(rival));
	EXPECT_EQ(lost, *won + 0);
	EXPECT_EQ(2, stat_of(zone).objects);
}

TEST(gifts_to_a_dying_client_do_not_leak)
{
	int fd = raw_private(64 * MiB);
	uint32_t refused_during_sweep = 0;

	while (refused_during_sweep < 3) {
		int dying = raw_mint(fd, 0);
		uint32_t id = raw_info(dying).client.id, gift;
		pthread_t thread;

		own_many(dying, scaled(50000));
		thread = start_closing(dying);
		/* First fit puts each gift just where the sweep has already been. */
		do
			gift = raw_alloc(fd, 0, 0);
		while (!CALL(fd, SET_OWNER, owner, gift, id));
		refused_during_sweep += raw_stat(fd).blocks > 1;
		pthread_join(thread, NULL);

		ASSERT_EQ(0, CALL(fd, FREE, free, .handle = gift));
		ASSERT_EQ(0, raw_stat(fd).blocks);
	}
}

TEST(the_sweep_of_a_million_objects_lets_others_in)
{
	uint32_t count = scaled(1000000), turns = 0;
	int fd = raw_private(64 * MiB);

	while (turns < 10) {
		int dying = raw_mint(fd, 0);
		uint64_t last = count;
		pthread_t thread;

		own_many(dying, count);
		thread = start_closing(dying);
		while (!finished) {
			uint64_t blocks = raw_stat(fd).blocks;

			turns += blocks && blocks < last;
			last = blocks;
		}
		pthread_join(thread, NULL);
		ASSERT_EQ(0, raw_stat(fd).blocks);
	}
}

TEST(a_client_that_never_held_anything_is_not_swept)
{
	int fd = raw_private(MiB), idle = raw_mint(fd, 0);
	uint32_t bait = raw_alloc(idle, 1, 0);

	header_at(raw_map(fd) + bait - 1)->word |= objzone_word(0, raw_info(idle).client.id, 0);
	close(idle);
	EXPECT_EQ(OBJZONE_BLOCK_ORPHAN, raw_lookup(fd, bait).status);
}

static void *trim_until_finished(void *zone)
{
	while (!finished)
		MUST(!oz_trim(zone));
	return NULL;
}

TEST(trim_never_wipes_a_new_object)
{
	struct oz_zone *zone = private_zone(128 * KiB, OZ_EXACT);
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, trim_until_finished, zone));
	for (uint32_t i = 0; i < scaled(4000); i++) {
		oz_handle object = must_alloc(zone, 2 * PAGE, 0);

		ASSERT_EQ(17, object);
		paint(zone, object, 2 * PAGE, i);
		ASSERT_TRUE(is_painted(zone, object, 2 * PAGE, i));
		ASSERT_OK(oz_free(zone, object));
	}
	finished = true;
	pthread_join(thread, NULL);
}

/* Start a process whose refill waits for ever on the page for its results. */
static struct peer stall_in_refill(int fd)
{
	struct peer peer = peer_fork();
	struct uffdio_register range = { .range.len = PAGE, .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg fault;
	int faults;

	if (peer.pid) {
		faults = hear_fd(peer.socket);
		MUST(read(faults, &fault, sizeof(fault)) == sizeof(fault));
		return peer;
	}
	range.range.start = (uintptr_t)mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
	MUST(!ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	MUST(!ioctl(faults, UFFDIO_REGISTER, &range));
	tell_fd(peer.socket, faults);
	raw_refill(raw_mint(fd, 0), (void *)(uintptr_t)range.range.start, 1, 10, 64);
	abort();
}

TEST(a_stalled_user_buffer_blocks_nobody_and_can_be_killed)
{
	int fd = raw_private(MiB);
	struct peer stalled = stall_in_refill(fd);

	EXPECT_EQ(10, raw_stat(fd).blocks);
	raw_map(fd)[raw_alloc(fd, 1, 0) - 1] = 1;
	EXPECT_EQ(0, call(fd, OBJZONE_IOC_TRIM, NULL));
	peer_kill(stalled);
	EXPECT_EQ(1, raw_stat(fd).blocks);
}

TEST(ioctl_buffers_may_lie_in_the_zone)
{
	int fd = raw_private(MiB);
	char *base = raw_map(fd);
	struct objzone_run *runs = (void *)(base + MiB / 2);

	EXPECT_EQ(0, call(fd, OBJZONE_IOC_ALLOC, base + MiB / 4));
	EXPECT_EQ(1, raw_refill(fd, runs, 1, 2, 64));
	EXPECT_EQ(49, runs->handle);
}

TEST_HARNESS_MAIN
