// SPDX-License-Identifier: GPL-2.0
/*
 * A rival withdraws a name and exports it, in either order, at every pair of points in our
 * own export. The zone and its records are protected meanwhile, so that each access is such a point.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "annex.h"
#include "harness.h"
#include "links.h"

#define TRAP_FLAG 0x100

enum { WITHDRAW, EXPORT, REPLACE_OBJECT, CONFIRM };

static volatile struct {
	void *base, *records;
	int socket;
	uint32_t accesses, withdraw_at, export_at;
	bool rival_holds, is_stale;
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
	oz_handle variable = hear(socket) ? must_alloc(zone, 4, 0) : 0;

	for (;;) {
		uint64_t order = hear(socket);

		MUST(order != WITHDRAW || !oz_link_withdraw(zone, "prize"));
		MUST(order != REPLACE_OBJECT || (!oz_free(zone, variable) && must_alloc(zone, 4, 0) == variable));
		if (order == CONFIRM)
			tell(socket, oz_link_exporter(zone, oz_link_find(zone, "prize")) == (int32_t)oz_client_id(zone));
		else
			tell(socket, order == EXPORT && try_export(zone, variable));
	}
}

static void order_rival(int order)
{
	tell(race.socket, order);
	race.rival_holds = hear(race.socket);
}

static void protect(int protection)
{
	MUST(!mprotect(race.base, MiB, protection) && !mprotect(race.records, 4096, protection));
}

static void before_access(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	/* Were we stopped or killed here, a rival that has the name must still have it. */
	if (race.is_stale && race.rival_holds && race.accesses > race.export_at) {
		tell(race.socket, CONFIRM);
		MUST(hear(race.socket));
	}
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

/* Returns whether we got the name. The rival begins with it, but perhaps for a freed object. */
static bool run_race(struct oz_zone *zone, oz_handle variable, uint32_t withdraw_at, uint32_t export_at)
{
	bool we_hold;

	if (!race.rival_holds)
		order_rival(EXPORT);
	MUST(race.rival_holds);
	if (race.is_stale)
		order_rival(REPLACE_OBJECT);
	race.accesses = 0;
	race.withdraw_at = withdraw_at;
	race.export_at = export_at;
	protect(PROT_NONE);
	we_hold = try_export(zone, variable);
	protect(PROT_READ | PROT_WRITE);
	return we_hold;
}

FIXTURE(prize) {};

FIXTURE_VARIANT(prize) { bool is_variable, is_stale; };
FIXTURE_VARIANT_ADD(prize, function) { false, false };
FIXTURE_VARIANT_ADD(prize, variable) { true, false };
FIXTURE_VARIANT_ADD(prize, freed_variable) { true, true };

FIXTURE_SETUP(prize)
{
	ASSERT_OK(sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = before_access, .sa_flags = SA_SIGINFO }, NULL));
	ASSERT_OK(sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = after_access, .sa_flags = SA_SIGINFO }, NULL));
}

FIXTURE_TEARDOWN(prize) {}

TEST_F(prize, has_the_exporter_that_was_told_so)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle variable = variant->is_variable ? must_alloc(zone, 4, 0) : 0;
	struct peer peer = peer_start("rival", zone, OTHER_WIDTH);
	uint32_t points, wins = 0;

	/* The first export also makes the symbol and the port. */
	ASSERT_TRUE(try_export(zone, variable));
	ASSERT_OK(oz_link_withdraw(zone, "prize"));
	tell(peer.socket, variant->is_variable);
	race.base = oz_ptr(zone, 1);
	race.records = (void *)((uintptr_t)find_in_records(zone, "prize") & ~4095UL);
	race.socket = peer.socket;
	race.is_stale = variant->is_stale;
	ASSERT_TRUE(run_race(zone, variable, race.is_stale ? UINT32_MAX : 0, UINT32_MAX));
	ASSERT_OK(oz_link_withdraw(zone, "prize"));
	points = race.accesses;

	for (uint32_t first = 0; first < points; first++) {
		for (uint32_t second = first; second < points; second++) {
			bool we_hold = race.is_stale ? run_race(zone, variable, second, first) :
						       run_race(zone, variable, first, second);
			bool is_bound = oz_link_exporter(zone, oz_link_find(zone, "prize"));

			ASSERT_EQ(we_hold + race.rival_holds, is_bound)
				TH_LOG("the rival acted before accesses %u and %u", first, second);
			ASSERT_OK(we_hold ? oz_link_withdraw(zone, "prize") : 0);
			wins += we_hold;
		}
	}
	EXPECT_GT(wins, 0);
	peer_kill(peer);
}

TEST_HARNESS_MAIN
