// SPDX-License-Identifier: GPL-2.0
/*
 * A rival withdraws a name and exports it again, at every pair of points in our own
 * export. The zone is protected meanwhile, so that each access to it is such a point.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "harness.h"
#include "links.h"

#define TRAP_FLAG 0x100

enum { WITHDRAW, EXPORT };

static volatile struct {
	void *base;
	int socket;
	uint32_t accesses, withdraw_at, export_at;
	bool rival_holds;
} race;

/* As a function, unless there is a @variable. */
static bool try_export(struct oz_zone *zone, oz_handle variable)
{
	int ret = variable ? oz_link_export_variable(zone, "prize", "i32", variable) :
			     oz_link_export(zone, "prize", "i32(i32, i32)", add, NULL);

	MUST(!ret || errno == EEXIST);
	return !ret;
}

ROLE(rival)
{
	oz_handle variable = hear(socket);

	for (;;) {
		if (hear(socket) == EXPORT) {
			tell(socket, try_export(zone, variable));
		} else {
			MUST(!oz_link_withdraw(zone, "prize"));
			tell(socket, false);
		}
	}
}

static void order_rival(int order)
{
	tell(race.socket, order);
	race.rival_holds = hear(race.socket);
}

static void protect(int protection)
{
	MUST(!mprotect(race.base, MiB, protection));
}

static void before_access(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	if (race.accesses == race.withdraw_at)
		order_rival(WITHDRAW);
	if (race.accesses++ == race.export_at)
		order_rival(EXPORT);
	protect(PROT_READ | PROT_WRITE);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void after_access(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	protect(PROT_NONE);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

/* Returns whether we got the name. The rival begins with it. */
static bool run_race(struct oz_zone *zone, oz_handle variable, uint32_t withdraw_at, uint32_t export_at)
{
	bool we_hold;

	if (!race.rival_holds)
		order_rival(EXPORT);
	MUST(race.rival_holds);
	race.accesses = 0;
	race.withdraw_at = withdraw_at;
	race.export_at = export_at;
	protect(PROT_NONE);
	we_hold = try_export(zone, variable);
	protect(PROT_READ | PROT_WRITE);
	MUST(!we_hold || !oz_link_withdraw(zone, "prize"));
	return we_hold;
}

FIXTURE(prize) {};

FIXTURE_VARIANT(prize) { bool is_variable; };
FIXTURE_VARIANT_ADD(prize, function) { false };
FIXTURE_VARIANT_ADD(prize, variable) { true };

FIXTURE_SETUP(prize)
{
	ASSERT_OK(sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = before_access, .sa_flags = SA_SIGINFO }, NULL));
	ASSERT_OK(sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = after_access, .sa_flags = SA_SIGINFO }, NULL));
}

FIXTURE_TEARDOWN(prize) {}

TEST_F(prize, never_has_two_exporters)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle variable = variant->is_variable ? must_alloc(zone, 4, 0) : 0;
	struct peer peer = peer_start("rival", zone, OTHER_WIDTH);
	uint32_t points, wins = 0;

	/* The first export also makes the symbol and the port. */
	ASSERT_TRUE(try_export(zone, variable));
	ASSERT_OK(oz_link_withdraw(zone, "prize"));
	tell(peer.socket, variable);
	race.base = oz_ptr(zone, 1);
	race.socket = peer.socket;
	ASSERT_TRUE(run_race(zone, variable, 0, UINT32_MAX));
	points = race.accesses;

	for (uint32_t first = 0; first < points; first++) {
		for (uint32_t second = first; second < points; second++) {
			bool we_held = run_race(zone, variable, first, second);

			ASSERT_FALSE(we_held && race.rival_holds)
				TH_LOG("it withdrew before access %u and exported before %u", first, second);
			wins += we_held;
		}
	}
	EXPECT_GT(wins, 0);
	peer_kill(peer);
}

TEST_HARNESS_MAIN
