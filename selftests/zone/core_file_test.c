// SPDX-License-Identifier: GPL-2.0
/* A crash with core dumps on. */
#include <sys/resource.h>

#include "harness.h"
#include "pools.h"

#define SIZE (64 * MiB)

static struct oz_zone *crashing;

static void include_zone(int number)
{
	if (oz_core_include(crashing)) /* NOLINT(bugprone-signal-handler): it is documented as safe */
		_exit(1);
	signal(number, SIG_DFL);
	raise(number);
}

/* Returns whether the core file holds @text. */
static bool crash(struct oz_zone *zone, void (*handler)(int), const char *text)
{
	struct peer child = peer_fork();
	struct file core;
	struct oz_pin pin;
	bool has_text;

	if (!child.pid) {
		crashing = zone;
		MUST(oz_pin(view_of(zone, OZ_RDONLY, 256 * MiB), SIZE / 2, MiB, &pin));
		MUST(!setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
		signal(SIGSEGV, handler);
		raise(SIGSEGV);
	}
	MUST(!peer_succeeds(child));
	core = read_file("core");
	has_text = memmem(core.bytes, core.size, text, strlen(text));
	free(core.bytes);
	return has_text;
}

TEST(as_root__it_has_the_used_part_only_on_request_and_fills_nothing)
{
	struct oz_zone *zone = private_zone(SIZE, 0);
	char *bytes = oz_ptr(zone, must_alloc(zone, SIZE / 4, OZ_ZERO)), *text = bytes + SIZE / 8;

	enter_scratch();
	/* Written in place, so that this process has no other copy for the core file to hold. */
	for (int i = 0; i < 40; i++)
		text[i] = (char)('a' + i * i % 23);
	for (size_t offset = 0; offset < SIZE / 4; offset += 256 * KiB)
		bytes[offset + 100] = 1;
	EXPECT_FALSE(crash(zone, SIG_DFL, text));
	EXPECT_TRUE(crash(zone, include_zone, text));
	EXPECT_LT(stat_of(zone).resident_bytes, 100 * PAGE);
	EXPECT_EQ(ENOTSUP, ERRNO_OF(oz_core_include(view_of(zone, 0, MiB))));
}

TEST_HARNESS_MAIN
