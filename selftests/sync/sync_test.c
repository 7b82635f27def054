// SPDX-License-Identifier: GPL-2.0
/* Mutexes, conditions and events. A lost wake-up is a hang. */
#include <sched.h>
#include <signal.h>
#include <sys/time.h>

#include <objzone/name.h>
#include <objzone/sync.h>

#include "harness.h"

#define ROUNDS scaled(2000)

struct shared {
	struct oz_mutex mutex;
	struct oz_cond cond;
	struct oz_event events[2];
	uint32_t count;
	uint32_t turn;
};

static struct shared *shared_in(struct oz_zone *zone)
{
	oz_handle object = oz_name_find_or_create(zone, "shared", 0, sizeof(struct shared), NULL, NULL);

	MUST(object);
	return oz_ptr(zone, object);
}

ROLE(hold)
{
	MUST(!oz_mutex_lock(zone, &shared_in(zone)->mutex, -1));
	tell(socket, 0);
	hear(socket);
	MUST(!oz_mutex_unlock(zone, &shared_in(zone)->mutex));
}

THREAD_ROLE(lock_once)
{
	struct shared *shared = shared_in(zone);

	tell(socket, 0);
	tell(socket, oz_mutex_lock(zone, &shared->mutex, -1));
	MUST(!oz_mutex_unlock(zone, &shared->mutex));
}

ROLE(await_count)
{
	struct shared *shared = shared_in(zone);
	int ret = oz_mutex_lock(zone, &shared->mutex, -1);

	tell(socket, 0);
	while (!ret && !shared->count)
		ret = oz_cond_wait(zone, &shared->cond, &shared->mutex, -1);
	tell(socket, ret);
	MUST(!oz_mutex_unlock(zone, &shared->mutex));
}

THREAD_ROLE(await_count_when_told)
{
	tell(socket, 0);
	hear(socket);
	await_count(zone, socket);
}

ROLE(await_event)
{
	struct shared *shared = shared_in(zone);

	tell(socket, 0);
	MUST(!oz_event_wait(zone, &shared->events[0], -1));
}

static void take_turns(struct oz_zone *zone, uint32_t me)
{
	struct shared *shared = shared_in(zone);

	for (uint32_t i = 0; i < ROUNDS; i++) {
		uint32_t count;

		MUST(!oz_mutex_lock(zone, &shared->mutex, -1));
		count = shared->count;
		if (i % 8 == 0)
			sched_yield();
		shared->count = count + 1;
		MUST(!oz_mutex_unlock(zone, &shared->mutex));
	}
	for (uint32_t i = 0; i < ROUNDS; i++) {
		MUST(!oz_mutex_lock(zone, &shared->mutex, -1));
		while (shared->turn % 2 != me)
			MUST(!oz_cond_wait(zone, &shared->cond, &shared->mutex, -1));
		shared->turn++;
		MUST(!oz_mutex_unlock(zone, &shared->mutex) && !oz_cond_signal(zone, &shared->cond));
	}
	for (uint32_t i = 0; i < ROUNDS; i++) {
		MUST(me || !oz_event_set(zone, &shared->events[1]));
		MUST(!oz_event_wait(zone, &shared->events[me], -1));
		MUST(!oz_event_clear(zone, &shared->events[me]));
		MUST(!me || !oz_event_set(zone, &shared->events[0]));
	}
}

THREAD_ROLE(second_player)
{
	take_turns(zone, 1);
}

/* With this program's two builds, that is all four pairs. */
TEST(no_wake_up_is_lost_with_either_width)
{
	for (int width = 32; width <= 64; width += 32) {
		struct oz_zone *zone = private_zone(MiB, 0);
		struct peer peer = peer_start("second_player", zone, width);

		take_turns(zone, 0);
		ASSERT_TRUE(peer_succeeds(peer));
		EXPECT_EQ(2 * ROUNDS, shared_in(zone)->count);
		EXPECT_EQ(2 * ROUNDS, shared_in(zone)->turn);
	}
}

TEST(uncontended_use_makes_no_system_call)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct shared *shared = shared_in(zone);
	struct peer peer = peer_fork();

	if (!peer.pid) {
		/* A thread's first lock gets it a list in the lock table. */
		MUST(!oz_mutex_lock(zone, &shared->mutex, 0) && !oz_mutex_unlock(zone, &shared->mutex));
		forbid_system_calls();
		MUST(!oz_mutex_lock(zone, &shared->mutex, 1000));
		MUST(!oz_cond_signal(zone, &shared->cond) && !oz_cond_broadcast(zone, &shared->cond));
		MUST(!oz_mutex_unlock(zone, &shared->mutex));
		MUST(!oz_event_set(zone, shared->events) && !oz_event_wait(zone, shared->events, 1000));
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(peer));
}

TEST(shared__the_next_locker_is_told_of_a_death)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_mutex *mutex = &shared_in(zone)->mutex;

	peer_kill(peer_start_asleep("hold", zone, OTHER_WIDTH));
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(zone, mutex, 0));
	ASSERT_OK(oz_mutex_unlock(zone, mutex));
	EXPECT_EQ(0, oz_mutex_lock(zone, mutex, 0));
}

TEST(shared__one_of_those_that_wait_already_is_told_of_a_death)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer holder = peer_start_asleep("hold", zone, MY_WIDTH);
	struct peer first = peer_start_asleep("lock_once", zone, 32);
	struct peer second = peer_start_asleep("lock_once", zone, 64);

	peer_kill(holder);
	EXPECT_EQ(OZ_HOLDER_DIED, hear(first.socket) + hear(second.socket));
	EXPECT_TRUE(peer_succeeds(first) & peer_succeeds(second));
}

TEST(shared__a_stopped_holder_is_not_dead)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_mutex *mutex = &shared_in(zone)->mutex;
	struct peer holder = peer_start_asleep("hold", zone, OTHER_WIDTH);

	peer_stop(holder);
	oz_close(second_client(zone, 0));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, mutex, 0)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, mutex, 20)));
	EXPECT_SAYS("holds it");
	EXPECT_EQ(EPERM, ERRNO_OF(oz_mutex_unlock(zone, mutex)));

	tell(holder.socket, 0);
	kill(holder.pid, SIGCONT);
	EXPECT_EQ(0, oz_mutex_lock(zone, mutex, -1));
	EXPECT_TRUE(peer_succeeds(holder));
}

TEST(a_waiter_that_is_woken_and_stopped_holds_up_no_other)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_mutex *mutex = &shared_in(zone)->mutex;
	struct peer waiter;

	ASSERT_OK(oz_mutex_lock(zone, mutex, -1));
	waiter = peer_start_asleep("lock_once", zone, OTHER_WIDTH);
	/* As an unlock leaves it when its one wake-up goes to a process that then stops. */
	__atomic_store_n(&mutex->word, 0, __ATOMIC_SEQ_CST);
	EXPECT_EQ(0, hear(waiter.socket));
}

TEST(shared__a_condition_wait_returns_for_a_death_just_before_it)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct shared *shared = shared_in(zone);

	ASSERT_OK(oz_mutex_lock(zone, &shared->mutex, -1));
	close(oz_share(zone, 0));
	settle(zone);
	EXPECT_EQ(0, oz_cond_wait(zone, &shared->cond, &shared->mutex, 1000));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_cond_wait(zone, &shared->cond, &shared->mutex, 1)));
}

TEST(a_broadcast_wakes_all_and_signals_wake_one_each)
{
	for (int broadcasts = 0; broadcasts < 2; broadcasts++) {
		struct oz_zone *zone = private_zone(MiB, 0);
		struct shared *shared = shared_in(zone);
		struct peer first = peer_start_asleep("await_count_when_told", zone, 32);
		struct peer second = peer_start_asleep("await_count_when_told", zone, 64);

		/* A start is a departure, after which a waiter could be asleep on the mutex instead. */
		for (int i = 0; i < 2; i++) {
			struct peer waiter = i ? second : first;

			tell(waiter.socket, 0);
			hear(waiter.socket);
			peer_await_sleep(waiter);
		}
		/* Either one's exit would wake the other, so the mutex holds both up. */
		ASSERT_OK(oz_mutex_lock(zone, &shared->mutex, -1));
		shared->count = 1;
		if (broadcasts)
			ASSERT_OK(oz_cond_broadcast(zone, &shared->cond));
		for (int i = 0; !broadcasts && i < 2; i++) {
			EXPECT_EQ(OBJZONE_GATE_ARMED, shared->cond.gate & OBJZONE_GATE_ARMED);
			ASSERT_OK(oz_cond_signal(zone, &shared->cond));
		}
		EXPECT_EQ(0, shared->cond.gate & OBJZONE_GATE_ARMED);
		ASSERT_OK(oz_mutex_unlock(zone, &shared->mutex));
		EXPECT_TRUE(peer_succeeds(first) & peer_succeeds(second));
	}
}

TEST(shared__a_condition_waiter_is_told_of_a_death)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer waiter = peer_start_asleep("await_count", zone, OTHER_WIDTH);

	peer_kill(peer_start_asleep("hold", zone, MY_WIDTH));
	EXPECT_EQ(OZ_HOLDER_DIED, hear(waiter.socket));
	EXPECT_TRUE(peer_succeeds(waiter));
}

TEST(shared__a_brief_event_releases_a_waiter_that_was_stopped_throughout)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_event *event = shared_in(zone)->events;
	struct peer waiter = peer_start_asleep("await_event", zone, OTHER_WIDTH);

	peer_stop(waiter);
	ASSERT_OK(oz_event_set(zone, event));
	EXPECT_EQ(0, oz_event_wait(zone, event, 0));
	ASSERT_OK(oz_event_clear(zone, event));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_event_wait(zone, event, 0)));
	kill(waiter.pid, SIGCONT);
	EXPECT_TRUE(peer_succeeds(waiter));
}

static void ignore(int signal)
{
	(void)signal;
}

TEST(timeouts_hold_through_signals)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct shared *shared = shared_in(zone);

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 5000 } }, NULL);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_event_wait(zone, shared->events, 50)));
	ASSERT_OK(oz_mutex_lock(zone, &shared->mutex, 0));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_cond_wait(zone, &shared->cond, &shared->mutex, 50)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, &shared->mutex, 50)));
	EXPECT_SAYS("which is this one");
	EXPECT_EQ(0, oz_mutex_unlock(zone, &shared->mutex));
}

TEST(shared__a_child_of_fork_does_not_hold_its_parents_mutex)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_mutex *mutex = &shared_in(zone)->mutex;
	struct peer child;

	ASSERT_OK(oz_mutex_lock(zone, mutex, 0));
	child = peer_fork();
	if (!child.pid)
		_exit(ERRNO_OF(oz_mutex_unlock(zone, mutex)) != EPERM);
	EXPECT_TRUE(peer_succeeds(child));
	EXPECT_EQ(0, oz_mutex_unlock(zone, mutex));
}

TEST(shared__after_a_load_no_client_has_a_dead_holders_id)
{
	struct oz_zone *zone = private_zone(MiB, 0), *loaded;
	struct oz_mutex *mutex = &shared_in(zone)->mutex;
	/* The holder has never allocated. */
	struct peer holder = peer_start_asleep("hold", zone, OTHER_WIDTH);

	ASSERT_EQ(ETIMEDOUT, ERRNO_OF(oz_mutex_lock(zone, mutex, 1)));
	peer_kill(holder);
	enter_scratch();
	ASSERT_OK(oz_save(zone, "save"));
	loaded = oz_load("save", NULL, UNNAMED);
	ASSERT_NE(NULL, loaded);
	for (int i = 0; i < 8; i++)
		second_client(loaded, 0);
	EXPECT_EQ(OZ_HOLDER_DIED, oz_mutex_lock(loaded, &shared_in(loaded)->mutex, 0));
	EXPECT_EQ(0, oz_mutex_unlock(loaded, &shared_in(loaded)->mutex));
}

TEST(misuse_is_refused)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct shared *shared = shared_in(zone), outside = { .count = 0 };

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_mutex_lock(zone, &outside.mutex, 0)));
	EXPECT_SAYS("not an aligned address in this zone");
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_mutex_lock(zone, oz_ptr(zone, 18), 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cond_signal(zone, oz_ptr(zone, MiB - 3))));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_cond_signal(zone, NULL)));
	EXPECT_EQ(EPERM, ERRNO_OF(oz_cond_wait(zone, &shared->cond, &shared->mutex, 0)));
}

TEST(shared__a_reader_cannot_lock)
{
	struct oz_zone *zone = private_zone(MiB, 0), *reader = second_client(zone, OZ_RDONLY);

	shared_in(zone);
	EXPECT_EQ(EROFS, ERRNO_OF(oz_mutex_lock(reader, &shared_in(reader)->mutex, 0)));
}

TEST_HARNESS_MAIN
