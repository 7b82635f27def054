// SPDX-License-Identifier: GPL-2.0
/* A process is killed at each instruction of an operation in turn, by single-stepping. */
#include <signal.h>
#include <sys/ptrace.h>

#include "harness.h"

#define SIZE		100

struct operation {
	/* What the victim does first, at full speed. */
	void (*prepare)(struct oz_zone *zone);
	void (*run)(struct oz_zone *zone, oz_handle object);
	/* How many objects there are once it has taken effect. There is one before. */
	uint32_t objects_after;
};

static void stock_bin(struct oz_zone *zone)
{
	MUST(!oz_free(zone, must_alloc(zone, SIZE, OZ_OWNED)));
}

static void empty_bin(struct oz_zone *zone)
{
	stock_bin(zone);
	MUST(!oz_flush(zone));
}

/* Free until the bin overflows, and then until it is that full again. */
static void fill_bin(struct oz_zone *zone)
{
	struct oz_zone *supplier = second_client(zone, OZ_EXACT);
	uint64_t cached = 0, most = 0;

	while (!most || cached < most) {
		uint64_t previous = cached;

		MUST(!oz_free(zone, must_alloc(supplier, SIZE, 0)));
		cached = stat_of(zone).cached_bytes;
		most = cached <= previous ? previous : most;
	}
}

static void alloc_one(struct oz_zone *zone, oz_handle object)
{
	(void)object;
	oz_alloc(zone, SIZE, 0);
}

static void free_one(struct oz_zone *zone, oz_handle object)
{
	oz_free(zone, object);
}

/* Returns false if the operation had finished by then. */
static bool kill_after(uint32_t steps, struct oz_zone *zone, const struct operation *operation,
		       oz_handle object)
{
	struct peer victim = peer_fork();
	int status;

	if (!victim.pid) {
		zone = second_client(zone, 0);
		operation->prepare(zone);
		MUST(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		asm volatile("int3" ::: "memory");
		operation->run(zone, object);
		__builtin_trap();
	}

	MUST(waitpid(victim.pid, &status, 0) == victim.pid);
	while (steps-- && WSTOPSIG(status) == SIGTRAP) {
		MUST(!ptrace(PTRACE_SINGLESTEP, victim.pid, NULL, NULL));
		MUST(waitpid(victim.pid, &status, 0) == victim.pid);
	}
	MUST(WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGILL);
	peer_kill(victim);
	return WSTOPSIG(status) == SIGTRAP;
}

/* The operation takes effect at one instruction, whole, and nothing else is left behind. */
static void kill_throughout(struct __test_metadata *_metadata, struct operation operation,
			    uint32_t stride)
{
	uint32_t steps, before = 0, after = 0;
	bool more = true;

	for (steps = 0; more; steps += stride * setting("TEST_DIVISOR", 1)) {
		struct oz_zone *zone = private_zone(256 * KiB, OZ_EXACT);
		oz_handle object = must_alloc(zone, SIZE, 0);
		struct oz_stat stat;

		paint(zone, object, SIZE, 0);
		more = kill_after(steps, zone, &operation, object);

		stat = stat_of(zone);
		ASSERT_OK(oz_check(zone));
		ASSERT_EQ(stat.objects * SIZE, stat.object_bytes);
		ASSERT_EQ(stat.size, stat.used_bytes + stat.free_bytes);
		ASSERT_TRUE(!stat.objects || is_painted(zone, object, SIZE, 0));
		ASSERT_TRUE(stat.objects == operation.objects_after || (stat.objects == 1 && !after));
		*(stat.objects == 1 ? &before : &after) += 1;
		oz_close(zone);
	}
	TH_LOG("%u kills before it took effect, %u after", before, after);
	EXPECT_GT(before, 0);
	EXPECT_GT(after, 0);
}

/* The cost grows as the square of the length, so only a soak does all of the long ones. */
#define LONG_STRIDE setting("STEP_STRIDE", 23)

TEST(alloc_from_a_bin)
{
	kill_throughout(_metadata, (struct operation){ stock_bin, alloc_one, 2 }, 1);
}

TEST(free_to_a_bin)
{
	kill_throughout(_metadata, (struct operation){ stock_bin, free_one, 0 }, 1);
}

TEST(alloc_with_refill)
{
	kill_throughout(_metadata, (struct operation){ empty_bin, alloc_one, 2 }, LONG_STRIDE);
}

TEST(free_with_flush)
{
	kill_throughout(_metadata, (struct operation){ fill_bin, free_one, 0 }, LONG_STRIDE);
}

TEST_HARNESS_MAIN
