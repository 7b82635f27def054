// SPDX-License-Identifier: GPL-2.0
/* Transactions beside mutexes, and beside other threads. */
#include <objzone/save.h>
#include <objzone/sync.h>

#include "bank.h"
#include "harness.h"

/* No type describes it. */
struct desk {
	struct oz_txlock lock;
	struct oz_mutex mutex;
	struct oz_cond cond;
	int32_t gold;
};

FIXTURE(locks) {
	struct oz_zone *zone;
	struct desk *desk;
	struct desk *other_desk;
	struct guild *guild;
	struct oz_tx *tx;
};

FIXTURE_SETUP(locks)
{
	self->zone = private_zone(4 * MiB, 0);
	self->desk = oz_ptr(self->zone, oz_name_find_or_create(self->zone, "desk", 0, sizeof(struct desk), NULL, NULL));
	self->other_desk = oz_ptr(self->zone, must_alloc(self->zone, sizeof(struct desk), 0));
	self->guild = guild_alloc(self->zone, 0);
}

FIXTURE_TEARDOWN(locks)
{
}

typedef FIXTURE_DATA(locks) locks_t;

/* Run @work in another thread, and give its result. */
static intptr_t elsewhere(void *(*work)(void *self), locks_t *self)
{
	pthread_t thread;
	void *result;

	MUST(!pthread_create(&thread, NULL, work, self) && !pthread_join(thread, &result));
	return (intptr_t)result;
}

static void *try_mutex(void *arg)
{
	locks_t *self = arg;
	intptr_t ret = oz_mutex_lock(self->zone, &self->desk->mutex, 0);

	MUST(ret < 0 || !oz_mutex_unlock(self->zone, &self->desk->mutex));
	return (void *)ret;
}

static void pay_under_mutex(struct oz_zone *zone, struct oz_tx *tx, struct desk *desk)
{
	MUST(!oz_mutex_lock(zone, &desk->mutex, -1) && !oz_tx_touch(tx, &desk->gold, sizeof(desk->gold)));
	desk->gold++;
	MUST(!oz_mutex_unlock(zone, &desk->mutex));
}

TEST_F(locks, a_mutex_is_kept_once_there_is_something_to_hide)
{
	struct oz_zone *zone = self->zone;
	struct oz_mutex *mutex = &self->desk->mutex;
	struct oz_tx *tx = must_begin(zone, &self->other_desk->lock);

	ASSERT_OK(oz_mutex_lock(zone, mutex, -1) || oz_mutex_unlock(zone, mutex));
	EXPECT_EQ(0, elsewhere(try_mutex, self));
	pay_under_mutex(zone, tx, self->desk);
	pay_under_mutex(zone, tx, self->desk);
	EXPECT_EQ(-1, elsewhere(try_mutex, self));
	EXPECT_EQ(EPERM, ERRNO_OF(oz_mutex_unlock(zone, mutex)));

	ASSERT_OK(oz_mutex_lock(zone, mutex, 0));
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_mutex_lock(zone, mutex, -1)));
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_cond_wait(zone, &self->desk->cond, mutex, -1)));
	oz_tx_abort(tx);
	EXPECT_EQ(-1, elsewhere(try_mutex, self));
	ASSERT_OK(oz_mutex_unlock(zone, mutex));
	EXPECT_EQ(0, elsewhere(try_mutex, self));
	EXPECT_EQ(0, self->desk->gold);
}

TEST_F(locks, a_rollback_neither_takes_nor_releases_a_mutex_that_no_type_describes)
{
	struct oz_zone *zone = self->zone, *other = second_client_or_self(zone, 0);
	struct oz_mutex *theirs = oz_ptr(other, oz_handle_of(zone, &self->desk->mutex));
	struct oz_tx *tx = must_begin(zone, &self->desk->lock);

	ASSERT_OK(oz_tx_touch(tx, self->desk, sizeof(*self->desk)) || oz_mutex_lock(other, theirs, 0));
	/* A number that only looks like a held mutex is restored. */
	self->desk->gold = (int32_t)theirs->word;
	oz_tx_abort(tx);
	EXPECT_EQ(-1, elsewhere(try_mutex, self));
	EXPECT_EQ(0, self->desk->gold);

	tx = must_begin(zone, &self->desk->lock);
	ASSERT_OK(oz_tx_touch(tx, self->desk, sizeof(*self->desk)) || oz_mutex_unlock(other, theirs));
	oz_tx_abort(tx);
	EXPECT_EQ(0, elsewhere(try_mutex, self));
}

ROLE(stall_with_kept_mutex)
{
	struct desk *desk = oz_ptr(zone, oz_name_find(zone, "desk"));

	pay_under_mutex(zone, must_begin(zone, &desk->lock), desk);
	tell(socket, 0);
	wait_to_be_killed();
}

TEST_F(locks, shared__a_kept_mutex_holds_up_no_save_and_outlasts_a_death_whole)
{
	struct peer holder = peer_start_asleep("stall_with_kept_mutex", self->zone, OTHER_WIDTH);
	struct oz_zone *copy = oz_snapshot(self->zone);
	const struct desk *saved;

	ASSERT_NE(NULL, copy);
	saved = oz_ptr(copy, oz_name_find(copy, "desk"));
	EXPECT_TRUE(!saved->gold && !saved->mutex.word && self->desk->gold);
	peer_kill(holder);
	EXPECT_EQ(0, oz_mutex_lock(self->zone, &self->desk->mutex, -1));
	EXPECT_EQ(0, self->desk->gold);
}

TEST_F(locks, the_news_of_a_death_can_be_passed_on)
{
	struct oz_mutex *mutex = &self->desk->mutex;
	struct oz_tx *tx;

	EXPECT_EQ(EPERM, ERRNO_OF(oz_mutex_abandon(self->zone, mutex)));
	ASSERT_OK(oz_mutex_lock(self->zone, mutex, 0) || oz_mutex_abandon(self->zone, mutex));
	tx = must_begin(self->zone, &self->desk->lock);
	ASSERT_OK(oz_tx_touch(tx, &self->desk->gold, 4));
	for (int i = 0; i < 2; i++)
		ASSERT_TRUE(oz_mutex_lock(self->zone, mutex, 0) == OZ_HOLDER_DIED && !oz_mutex_abandon(self->zone, mutex));
	oz_tx_abort(tx);
	EXPECT_EQ(OZ_HOLDER_DIED, elsewhere(try_mutex, self));
	EXPECT_EQ(0, elsewhere(try_mutex, self));
}

/* Returns whether it has had to give way. */
static bool take_both(struct oz_zone *zone, struct desk *first, struct desk *second, int socket)
{
	struct oz_tx *inner, *outer = must_begin(zone, &first->lock);

	tell(socket, 0);
	hear(socket);
	inner = oz_tx_begin(zone, &second->lock, -1);
	MUST(inner || errno == EDEADLK);
	oz_tx_abort(inner);
	oz_tx_abort(outer);
	return !inner;
}

THREAD_ROLE(take_in_other_order)
{
	struct desk *other_desk = oz_ptr(zone, (oz_handle)hear(socket));

	tell(socket, take_both(zone, other_desk, oz_ptr(zone, oz_name_find(zone, "desk")), socket));
}

TEST_F(locks, a_deadlock_is_refused)
{
	struct peer rival = peer_start("take_in_other_order", self->zone, OTHER_WIDTH);
	bool gave_way;

	tell(rival.socket, oz_handle_of(self->zone, self->other_desk));
	gave_way = take_both(self->zone, self->desk, self->other_desk, rival.socket);
	EXPECT_TRUE(hear(rival.socket) || gave_way);
	EXPECT_TRUE(peer_succeeds(rival));
}

static bool append_rank(locks_t *self)
{
	return oz_list_append(self->zone, &self->guild->ranks, &(int32_t){ 1 }, sizeof(int32_t));
}

static void *meddle(void *arg)
{
	locks_t *self = arg;
	struct oz_zone *zone = self->zone;
	oz_handle guild = oz_handle_of(zone, self->guild);

	MUST(ERRNO_OF_NULL(append_rank(self)) == EBUSY && ERRNO_OF(oz_text_set(zone, &self->guild->motto, "x", 1)) == EBUSY);
	MUST(ERRNO_OF(oz_free(zone, guild)) == EBUSY && ERRNO_OF_NULL(oz_realloc(zone, guild, 500, 0)) == EBUSY);
	MUST(ERRNO_OF(oz_tx_touch(self->tx, &self->desk->gold, 4)) == EPERM && ERRNO_OF(oz_tx_commit(self->tx)) == EPERM);
	MUST(!oz_free(zone, oz_handle_of(zone, guild_fill(zone, guild_alloc(zone, 0), 3))));

	/* Under a lock, another part of the object is this thread's to change. */
	MUST(!oz_mutex_lock(zone, &self->desk->mutex, 0) && !oz_text_set(zone, &self->guild->motto, "x", 1));
	MUST(ERRNO_OF_NULL(append_rank(self)) == EBUSY && !oz_mutex_unlock(zone, &self->desk->mutex));
	return NULL;
}

TEST_F(locks, a_thread_that_has_not_joined_is_refused)
{
	ASSERT_TRUE(append_rank(self));
	self->tx = must_begin(self->zone, &self->desk->lock);
	ASSERT_TRUE(append_rank(self));
	elsewhere(meddle, self);
	oz_tx_abort(self->tx);
	EXPECT_TRUE(text_is(self->zone, &self->guild->motto, "x", 1));
}

static void do_chores(locks_t *self)
{
	for (uint32_t i = 0; i < scaled(500); i++) {
		pay_under_mutex(self->zone, self->tx, self->desk);
		MUST(!oz_mutex_lock(self->zone, &self->other_desk->mutex, -1) && append_rank(self));
		MUST(!oz_mutex_unlock(self->zone, &self->other_desk->mutex) && oz_alloc(self->zone, 8, 0));
	}
}

static void *work(void *arg)
{
	locks_t *self = arg;

	MUST(!oz_tx_join(self->tx) && oz_tx_current(self->zone) == self->tx && ERRNO_OF(oz_tx_commit(self->tx)) == EPERM);
	__atomic_fetch_add(&self->other_desk->gold, 1, __ATOMIC_SEQ_CST);
	do_chores(self);
	/* For the first to get here, its end does this. */
	if (__atomic_exchange_n(&self->other_desk->cond.gate, 2, __ATOMIC_SEQ_CST))
		oz_tx_leave(self->tx);
	return NULL;
}

TEST_F(locks, workers_join_and_the_end_waits_for_them)
{
	for (uint32_t commits = 0; commits < 2; commits++) {
		pthread_t threads[2];
		size_t count;

		self->other_desk->gold = 0;
		self->tx = must_begin(self->zone, &self->desk->lock);
		for (int i = 0; i < 2; i++)
			ASSERT_OK(pthread_create(&threads[i], NULL, work, self));
		do_chores(self);
		while (__atomic_load_n(&self->other_desk->gold, __ATOMIC_SEQ_CST) < 2)
			usleep(100);
		if (commits)
			ASSERT_OK(oz_tx_commit(self->tx));
		oz_tx_abort(commits ? NULL : self->tx);

		ASSERT_NE(NULL, oz_list_get(self->zone, &self->guild->ranks, sizeof(int32_t), &count));
		EXPECT_EQ(commits * 3 * scaled(500), count);
		EXPECT_EQ(count, self->desk->gold);
		EXPECT_EQ(3 + count, stat_of(self->zone).objects);
		EXPECT_EQ(0, elsewhere(try_mutex, self));
		for (int i = 0; i < 2; i++)
			ASSERT_OK(pthread_join(threads[i], NULL));
	}
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_tx_join(self->tx)));
}

TEST_HARNESS_MAIN
