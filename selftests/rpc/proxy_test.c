// SPDX-License-Identifier: GPL-2.0
/* Proxies. The host's state is one number, and a view holds many copies of it. */
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/name.h>
#include <objzone/proxy.h>
#include <objzone/save.h>
#include <objzone/tx.h>

#include "harness.h"
#include "ports.h"

#define VIEWS	1000
#define COPIES	32

struct view {
	struct oz_proxy proxy;
	uint32_t copies[COPIES];
};

enum mishap { NONE, CHANGE, FAIL, DIE };

struct world {
	atomic_uint state;
	atomic_uint calls;
	atomic_uint fills;
	atomic_uint mishap;
	struct view views[VIEWS];
};

static struct world *world_in(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find_or_create(zone, "world", 0, sizeof(struct world), NULL, NULL));
}

static void change(struct world *world, int view)
{
	world->state++;
	oz_proxy_mark(&world->views[view].proxy);
}

static int fill(struct oz_proxy *proxy, void *arg)
{
	struct world *world = arg;
	enum mishap mishap = atomic_exchange(&world->mishap, NONE);
	uint32_t state = world->state;

	world->fills++;
	for (int i = 0; i < COPIES; i++) {
		((volatile struct view *)proxy)->copies[i] = state;
		if (mishap == DIE)
			_exit(0);
	}
	if (mishap == CHANGE)
		change(world, 0);
	errno = EDOM;
	return -(mishap == FAIL);
}

static void *serve(void *zone)
{
	struct world *world = world_in(zone);
	struct oz_port *port = port_in(zone);
	struct oz_message request;

	for (;;) {
		oz_call_id call = oz_call_receive(port, &request, -1);

		world->calls++;
		MUST(!oz_proxy_answer(port, call, &request, fill, world));
	}
	return NULL;
}

THREAD_ROLE(host)
{
	pthread_t thread;

	served_port_in(zone);
	MUST(!pthread_create(&thread, NULL, serve, zone));
	tell(socket, 0);
	serve(zone);
}

/* The state in the first view, or a negative errno. */
static int read_state(struct oz_port *port, struct world *world)
{
	uint32_t copies[COPIES];

	if (oz_proxy_read(port, &world->views[0].proxy, copies, sizeof(copies), -1))
		return -errno;
	MUST(!memcmp(copies, copies + 1, sizeof(copies) - sizeof(*copies)));
	return (int)copies[0];
}

static int peek_state(struct world *world)
{
	uint32_t first;

	return oz_proxy_peek(&world->views[0].proxy, &first, sizeof(first)) ? (int)first : -1;
}

/* One thread is both front and host. */
static void refresh_here(struct oz_zone *zone, struct oz_port *port, struct world *world)
{
	oz_call_id call = oz_proxy_post(port, &(oz_handle){ oz_handle_of(zone, &world->views[0]) }, 1, 0);
	struct oz_message request;

	MUST(oz_call_receive(port, &request, 0) == call && !oz_proxy_answer(port, call, &request, fill, world));
	MUST(!oz_call_collect(port, call, NULL, 0));
}

TEST(what_is_filled_in_a_transaction_is_clean_only_in_a_world_that_has_it)
{
	struct oz_zone *zone = private_zone(MiB, 0), *copy;
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), 0));
	struct oz_port *port = served_port_in(zone);
	struct world *world = world_in(zone);

	enter_scratch();
	for (int commits = 0; commits < 2; commits++) {
		struct oz_tx *tx = oz_tx_begin(zone, lock, 0);

		ASSERT_OK(oz_tx_touch(tx, &world->state, sizeof(world->state)));
		for (int state = 1; state <= 2; state++) {
			change(world, 0);
			refresh_here(zone, port, world);
			EXPECT_EQ(state, peek_state(world));
		}
		ASSERT_OK(oz_save(zone, "half.ozs"));
		copy = oz_load("half.ozs", NULL, UNNAMED);
		ASSERT_NE(NULL, copy);
		EXPECT_EQ(-1, peek_state(world_in(copy)));
		oz_close(copy);

		if (commits)
			MUST(!oz_tx_commit(tx));
		else
			oz_tx_abort(tx);
		EXPECT_EQ(commits ? 2 : -1, peek_state(world));
		refresh_here(zone, port, world);
		EXPECT_EQ(commits ? 2 : 0, peek_state(world));
	}
}

static void *free_world(void *zone)
{
	return oz_free(zone, oz_handle_of(zone, world_in(zone))) ? NULL : zone;
}

TEST(a_fill_in_a_transaction_leaves_the_object_to_other_threads)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct world *world = world_in(zone);
	struct oz_port *port = served_port_in(zone);
	struct oz_tx *tx = oz_tx_begin(zone, oz_ptr(zone, must_alloc(zone, sizeof(struct oz_txlock), 0)), 0);
	pthread_t thread;
	void *freed;

	refresh_here(zone, port, world);
	ASSERT_EQ(0, pthread_create(&thread, NULL, free_world, zone) ?: pthread_join(thread, &freed));
	EXPECT_NE(NULL, freed);
	oz_tx_abort(tx);
	EXPECT_EQ(0, oz_check(zone));
}

FIXTURE(front)
{
	struct oz_zone *zone;
	struct oz_port *port;
	struct world *world;
	struct peer host;
};

FIXTURE_SETUP(front)
{
	self->zone = private_zone(MiB, 0);
	self->port = port_in(self->zone);
	self->world = world_in(self->zone);
	self->host = peer_start_asleep("host", self->zone, OTHER_WIDTH);
	change(self->world, 0);
}

FIXTURE_TEARDOWN(front)
{
	EXPECT_EQ(1, stat_of(self->zone).objects);
}

TEST_F(front, a_dirty_read_calls_and_a_clean_one_makes_no_system_call)
{
	struct peer reader;

	EXPECT_EQ(1, read_state(self->port, self->world));
	reader = peer_fork();
	if (!reader.pid) {
		forbid_system_calls();
		MUST(read_state(self->port, self->world) == 1);
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(reader));
	EXPECT_EQ(1, self->world->calls + 0);
}

TEST_F(front, a_change_during_the_refresh_is_not_lost)
{
	self->world->mishap = CHANGE;
	EXPECT_EQ(1, read_state(self->port, self->world));
	EXPECT_EQ(2, read_state(self->port, self->world));
}

TEST_F(front, a_failed_fill_is_reported_and_leaves_it_dirty)
{
	self->world->mishap = FAIL;
	EXPECT_EQ(-EDOM, read_state(self->port, self->world));
	EXPECT_SAYS("could not refresh proxy");
	EXPECT_EQ(1, read_state(self->port, self->world));
	EXPECT_EQ(2, self->world->fills + 0);
}

TEST_F(front, a_writer_that_dies_half_way_gives_an_error_and_the_next_mends_it)
{
	self->world->mishap = DIE;
	EXPECT_EQ(-ECONNRESET, read_state(self->port, self->world));
	EXPECT_EQ(-ECONNREFUSED, read_state(self->port, self->world));
	peer_start_asleep("host", self->zone, MY_WIDTH);
	EXPECT_EQ(1, read_state(self->port, self->world));
}

TEST_F(front, many_refresh_in_one_call)
{
	static const int counts[] = { 1, 28, 29, VIEWS };
	oz_handle handles[VIEWS];
	uint32_t copy;

	for (int i = 0; i < VIEWS; i++)
		handles[i] = oz_handle_of(self->zone, &self->world->views[i]);
	/* A new proxy is dirty. */
	ASSERT_OK(oz_proxy_refresh(self->port, handles, VIEWS, -1));
	EXPECT_EQ(VIEWS, self->world->fills + 0);
	for (uint32_t round = 0; round < ARRAY_SIZE(counts); round++) {
		self->world->fills = 0;
		for (int i = 0; i < counts[round]; i += 2)
			change(self->world, i);
		for (int i = 0; i < 2; i++)
			ASSERT_OK(oz_proxy_refresh(self->port, handles, counts[round], -1));

		EXPECT_EQ(round + 2, self->world->calls + 0);
		EXPECT_EQ((counts[round] + 1) / 2, self->world->fills + 0);
		for (int i = 0; i < counts[round]; i += 2) {
			ASSERT_EQ(1, oz_proxy_peek(&self->world->views[i].proxy, &copy, sizeof(copy)));
			ASSERT_EQ(self->world->state + 0, copy);
		}
	}
}

THREAD_ROLE(change_and_read)
{
	struct oz_port *port = port_in(zone);
	struct world *world = world_in(zone);

	for (uint32_t i = 0; i < scaled(1000); i++) {
		int least = (int)++world->state;

		oz_proxy_mark(&world->views[0].proxy);
		for (int reads = 0; reads < 100; reads++)
			MUST(read_state(port, world) >= least);
	}
}

TEST_F(front, shared__a_refresh_can_be_posted)
{
	oz_handle proxies[VIEWS];
	uint32_t copies[COPIES];

	for (int i = 0; i < VIEWS; i++)
		proxies[i] = oz_handle_of(self->zone, &self->world->views[i]);
	ASSERT_OK(oz_call_collect(self->port, oz_proxy_post(self->port, proxies, VIEWS, 0), NULL, -1));
	ASSERT_EQ(1, oz_proxy_peek(&self->world->views[0].proxy, copies, sizeof(copies)));
	EXPECT_EQ(1, copies[0]);

	peer_kill(self->host);
	change(self->world, 0);
	EXPECT_EQ(ECONNREFUSED, ERRNO_OF_NULL(oz_proxy_post(self->port, proxies, VIEWS, 0)));
}

TEST_F(front, racing_readers_see_nothing_torn_or_stale)
{
	struct peer narrow = peer_start("change_and_read", self->zone, 32);
	struct peer wide = peer_start("change_and_read", self->zone, 64);

	EXPECT_TRUE(peer_succeeds(narrow) & peer_succeeds(wide));
}

TEST_F(front, misuse_is_refused)
{
	struct view outside = { .proxy.changes = 2 };
	uint32_t copy;

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_proxy_read(self->port, &outside.proxy, &copy, 4, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_proxy_fetch(self->port, &self->world->views->proxy, NULL, MiB, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_proxy_refresh(self->port, &(oz_handle){ MiB - 3 }, 1, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_proxy_answer(self->port, 0, MESSAGE(.op = 1), fill, NULL)));
}

TEST_HARNESS_MAIN
