// SPDX-License-Identifier: GPL-2.0
/* A keeper that is stopped. It goes on only after each wait here has ended, so a wait that needed it would never end. */
#include <stdatomic.h>

#include <objzone/inspect.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/sync.h>
#include <objzone/tx.h>

#include "harness.h"
#include "keepers.h"
#include "ports.h"

struct shared {
	struct oz_mutex held, other;
	struct oz_txlock lock;
	struct oz_cond cond;
	struct oz_event event;
};

static struct shared *shared_in(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find_or_create(zone, "shared", 0, sizeof(struct shared), NULL, NULL));
}

ROLE(hold_and_wait)
{
	struct shared *shared = shared_in(zone);

	served_port_in(zone);
	MUST(!oz_mutex_lock(zone, &shared->held, -1) && oz_tx_begin(zone, &shared->lock, -1));
	tell(socket, 0);
	MUST(!oz_event_wait(zone, &shared->event, -1));
}

FIXTURE(stuck) {
	struct oz_zone *zone;
	struct shared *shared;
	struct oz_port *port;
	struct peer holder;
	pid_t keeper;
};

FIXTURE_SETUP(stuck)
{
	use_own_directory();
	adopt_keepers();
	self->zone = oz_open("world", 16 * MiB, OZ_CREATE);
	ASSERT_NE(NULL, self->zone);
	self->holder = peer_start_asleep("hold_and_wait", self->zone, OTHER_WIDTH);
	self->shared = shared_in(self->zone);
	self->port = port_in(self->zone);
	self->keeper = keeper_of("world");
	stop_keeper(self->keeper);
}

FIXTURE_TEARDOWN(stuck)
{
	kill(self->keeper, SIGCONT);
}

/* There are more of them than a mailbox has room for. */
static void time_out_everywhere(struct oz_zone *zone, struct shared *shared, struct oz_port *port)
{
	for (int round = 0; round < 6; round++) {
		int timeout_ms = round % 2 * 5;

		MUST(ERRNO_OF_NULL(oz_name_wait(zone, "never", timeout_ms)) == ETIMEDOUT);
		MUST(ERRNO_OF(oz_mutex_lock(zone, &shared->held, timeout_ms)) == ETIMEDOUT);
		MUST(ERRNO_OF_NULL(oz_tx_begin(zone, &shared->lock, timeout_ms)) == ETIMEDOUT);
		MUST(ERRNO_OF(oz_event_wait(zone, &shared->event, timeout_ms)) == ETIMEDOUT);
		MUST(ERRNO_OF(oz_peer_wait(zone, oz_client_id(zone) + 2, timeout_ms)) == ETIMEDOUT);
		MUST(ERRNO_OF(oz_call(port, MESSAGE(.op = 1), NULL, timeout_ms)) == ETIMEDOUT);
		MUST(!oz_mutex_lock(zone, &shared->other, timeout_ms));
		MUST(ERRNO_OF(oz_cond_wait(zone, &shared->cond, &shared->other, timeout_ms)) == ETIMEDOUT);
		MUST(!oz_mutex_unlock(zone, &shared->other));
	}
}

TEST_F(stuck, a_timeout_is_a_timeout_and_no_wake_up_is_lost)
{
	time_out_everywhere(self->zone, self->shared, self->port);
	ASSERT_OK(oz_event_set(self->zone, &self->shared->event));
	ASSERT_EQ(0, kill(self->keeper, SIGCONT));
	EXPECT_TRUE(peer_succeeds(self->holder));
	EXPECT_NE(0, oz_alloc(self->zone, MiB, 0));
}

static struct oz_zone *stuck_zone;
static _Atomic pid_t blocked_thread;

static void *allocate(void *unused UNUSED)
{
	blocked_thread = gettid();
	return oz_ptr(stuck_zone, must_alloc(stuck_zone, MiB, 0));
}

static void *share(void *unused UNUSED)
{
	blocked_thread = gettid();
	return second_client(stuck_zone, 0);
}

static void *open_by_name(void *unused UNUSED)
{
	blocked_thread = gettid();
	return oz_open("world", 0, 0);
}

static void *start_polling(void *unused UNUSED)
{
	blocked_thread = gettid();
	return oz_peer_fd(stuck_zone) >= 0 ? stuck_zone : NULL;
}

static pthread_t start_blocked(void *(*run)(void *))
{
	pthread_t thread;

	blocked_thread = 0;
	MUST(!pthread_create(&thread, NULL, run, NULL));
	while (!blocked_thread)
		sched_yield();
	MUST(!shell("until grep -q '^State:.S' /proc/%d/task/%d/status; do :; done", getpid(), blocked_thread));
	return thread;
}

TEST_F(stuck, calls_with_no_timeout_wait_and_hold_up_nothing_else)
{
	struct oz_zone *other;
	pthread_t threads[4];
	struct peer child;
	void *result;

	stuck_zone = self->zone;
	threads[0] = start_blocked(allocate);
	threads[1] = start_blocked(share);
	threads[2] = start_blocked(open_by_name);
	threads[3] = start_blocked(start_polling);
	time_out_everywhere(self->zone, self->shared, self->port);

	other = oz_open("other", MiB, OZ_CREATE);
	ASSERT_NE(NULL, other);
	child = peer_fork();
	if (!child.pid) {
		MUST(ERRNO_OF_NULL(oz_alloc(self->zone, 10, 0)) == ETIMEDOUT && strstr(oz_last_error(), "did not answer"));
		_exit(!oz_alloc(other, 10, 0));
	}
	EXPECT_TRUE(peer_succeeds(child));
	EXPECT_EQ(0, shell("objzone ls >list && grep -q 'keeper (stuck) *world$' list && grep other list | grep -qv stuck"));
	oz_close(other);

	ASSERT_EQ(0, kill(self->keeper, SIGCONT));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		EXPECT_TRUE(!pthread_join(threads[i], &result) && result);
}

static int count_departure(const struct oz_peer_event *event, void *count)
{
	*(int *)count += event->kind == OZ_PEER_LEFT;
	return 0;
}

TEST_F(stuck, a_dispatch_returns_and_loses_no_event)
{
	int events, departures = 0;

	ASSERT_EQ(0, kill(self->keeper, SIGCONT));
	events = oz_peer_fd(self->zone);
	stop_keeper(self->keeper);
	peer_kill(self->holder);
	for (int i = 0; i < 3; i++)
		ASSERT_OK(oz_peer_dispatch(self->zone, count_departure, &departures));
	ASSERT_EQ(0, kill(self->keeper, SIGCONT));
	while (!departures && is_readable(events, -1))
		ASSERT_OK(oz_peer_dispatch(self->zone, count_departure, &departures));
	EXPECT_EQ(1, departures);
}

TEST_F(stuck, its_zone_can_be_closed)
{
	struct oz_zone *zone;

	oz_close(self->zone);
	ASSERT_EQ(0, kill(self->keeper, SIGCONT));
	zone = oz_open("world", 0, 0);
	EXPECT_EQ(2, stat_of(zone).clients);
}

TEST_HARNESS_MAIN
