// SPDX-License-Identifier: GPL-2.0
/* A keeper is killed, and its standby takes over. No call fails, none happens twice, and nothing leaks. */
#include <stdatomic.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>
#include <objzone/type.h>

#include "harness.h"
#include "keepers.h"

#define LARGE	(40 * KiB)
#define WORKERS	4

/* Few stretches between two system calls of a keeper have more instructions. */
#define MOST_STEPS 2000

FIXTURE(takeover) {
	struct oz_zone *zone;
	pid_t keeper;
};

FIXTURE_SETUP(takeover)
{
	use_own_directory();
	adopt_keepers();
	self->zone = oz_open("world", 64 * MiB, OZ_CREATE | OZ_EXACT);
	ASSERT_NE(NULL, self->zone);
	self->keeper = keeper_of("world");
}

FIXTURE_TEARDOWN(takeover)
{
	oz_close(self->zone);
}

/* Each of these leaves the zone as it found it, and would fail if one of its calls had been made twice, or never. */
static void allocate_and_resize(struct oz_zone *zone)
{
	oz_handle large = must_alloc(zone, LARGE, OZ_UNINIT);
	struct objzone_resize resize = { .handle = large, .serial = (uint32_t)(oz_ref_of(zone, large) >> 32), .length = 2 * LARGE };

	MUST(!backend_call(zone, OBJZONE_IOC_RESIZE, &resize));
	resize.length = LARGE + 16;
	MUST(!backend_call(zone, OBJZONE_IOC_RESIZE, &resize) && !oz_free(zone, large));
}

static void allocate_in_batches(struct oz_zone *zone)
{
	static const size_t sizes[] = { 10, 3000, 200 };
	oz_handle objects[ARRAY_SIZE(sizes)];

	MUST(!oz_alloc_many(zone, sizes, ARRAY_SIZE(sizes), OZ_UNINIT, objects) && !oz_free_many(zone, objects, ARRAY_SIZE(sizes)));
}

/* The stale name's record is used again by the same call that drops it. */
static void name_and_move(struct oz_zone *zone)
{
	oz_handle object = must_alloc(zone, 10, 0), moved;

	MUST(!oz_name_publish(zone, "stale", object) && !oz_free(zone, object));
	object = must_alloc(zone, 10, OZ_OWNED);
	MUST(!oz_name_publish(zone, "a name of several words", object));
	moved = oz_realloc(zone, object, 1000, 0);
	MUST(moved && oz_name_find(zone, "a name of several words") == moved);
	MUST(!oz_name_remove(zone, "a name of several words") && !oz_free(zone, moved));
}

static oz_type label_type(struct oz_zone *zone)
{
	struct label { struct oz_text text; };
	static const struct oz_field fields[] = { OZ_FIELD(struct label, text, OZ_TEXT) };

	return OZ_TYPE_REGISTER(zone, "label", struct label, 0, fields);
}

/* The text's storage is found by a second pass of the sweep. */
static void fill_an_arena(struct oz_zone *zone)
{
	oz_arena arena = oz_arena_create(zone, 0);
	oz_handle label = oz_arena_type_alloc(zone, arena, label_type(zone));

	MUST(label && !oz_text_set(zone, oz_ptr(zone, label), (char[100]){ 0 }, 100));
	MUST(!oz_arena_free(zone, arena));
}

static void join_cache_and_leave(struct oz_zone *zone UNUSED)
{
	struct oz_zone *joined = oz_open("world", 0, 0);

	MUST(joined && oz_alloc(joined, 100, OZ_OWNED) && !oz_free(joined, oz_alloc(joined, 2000, 0)));
	oz_close(joined);
}

static void share_and_hang_up(struct oz_zone *zone)
{
	int shared = oz_share(zone, 0);

	MUST(shared >= 0 && stat_of(zone).clients == 2 && !close(shared));
}

/* The restore has to bring back a block, a name and an arena, and to drop one of each. */
static void change_and_restore(struct oz_zone *zone)
{
	oz_arena earlier = oz_arena_create(zone, 0), later;
	oz_handle object = oz_arena_alloc(zone, earlier, LARGE, 0);
	struct oz_zone *snapshot;

	MUST(object && !oz_name_publish(zone, "earlier", object));
	snapshot = oz_snapshot(zone);
	later = oz_arena_create(zone, 0);
	MUST(snapshot && !oz_name_publish(zone, "later", oz_arena_alloc(zone, later, 10, 0)));
	MUST(!oz_name_remove(zone, "earlier") && !oz_arena_free(zone, earlier));

	MUST(!oz_restore(zone, snapshot, 0, -1));
	MUST(oz_name_find(zone, "earlier") == object && !oz_name_find(zone, "later"));
	MUST(oz_arena_free(zone, later) && !oz_arena_free(zone, earlier) && !oz_name_find(zone, "earlier"));
	oz_close(snapshot);
}

struct errand {
	void (*run)(struct oz_zone *zone);
	struct oz_zone *zone;
	atomic_bool is_done;
	atomic_bool may_end;
};

/* A keeper that had nothing to do would sleep, and its next step would never end. */
static void *run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->run(errand->zone);
	errand->is_done = true;
	while (!errand->may_end)
		MUST(!BACKEND_CALL(errand->zone, LOOKUP, block, .handle = 17));
	return NULL;
}

static struct objzone_stat totals_of(struct oz_zone *zone)
{
	struct objzone_stat stat;

	MUST(!backend_call(zone, OBJZONE_IOC_STAT, &stat));
	return stat;
}

/*
 * Kill the keeper after it has entered or left a system call @stops times, and then run @steps
 * more instructions. Returns how many stops there were before the errand ended.
 */
static uint32_t kill_during(struct errand *errand, pid_t *keeper, uint32_t stops, uint32_t steps)
{
	uint32_t made = 0;
	pthread_t thread;

	errand->is_done = errand->may_end = false;
	peer_await_sleep((struct peer){ .pid = *keeper, .socket = -1 });
	trace(*keeper);
	MUST(!pthread_create(&thread, NULL, run_errand, errand));
	for (; made < stops && !errand->is_done; made++)
		MUST(!ptrace(PTRACE_SYSCALL, *keeper, NULL, NULL) && WIFSTOPPED(status_of(*keeper)));
	while (steps-- && !errand->is_done)
		step(*keeper);
	errand->may_end = true;
	*keeper = kill_keeper(*keeper);
	MUST(!pthread_join(thread, NULL));
	return made;
}

/* Stepping all the way from the errand's start would take twenty times as long. */
TEST_F(takeover, works_wherever_the_keeper_is_killed)
{
	static void (*const errands[])(struct oz_zone *) = {
		allocate_and_resize, allocate_in_batches, name_and_move, fill_an_arena, join_cache_and_leave, share_and_hang_up,
		change_and_restore,
	};
	const uint32_t kills = setting("KILLS", 30);
	uint64_t random = setting("SEED", 1);
	struct oz_zone *zone = self->zone;
	oz_handle lasting = must_alloc(zone, 3000, 0);

	paint(zone, lasting, 3000, 0);
	ASSERT_OK(oz_name_publish(zone, "lasting", lasting));
	for (size_t i = 0; i < ARRAY_SIZE(errands); i++) {
		struct errand errand = { errands[i], zone, false, false };
		struct objzone_stat before, after;
		uint32_t stops, serials;

		errands[i](zone);
		before = totals_of(zone);
		errands[i](zone);
		serials = totals_of(zone).last_serial - before.last_serial;
		stops = kill_during(&errand, &self->keeper, UINT32_MAX, 0);
		for (uint32_t made = 0; made < kills; made++) {
			before = totals_of(zone);
			kill_during(&errand, &self->keeper, made * stops / kills, random_below(&random, MOST_STEPS));
			after = totals_of(zone);
			ASSERT_EQ(serials, after.last_serial - before.last_serial);
			ASSERT_TRUE(after.blocks == before.blocks && after.block_bytes == before.block_bytes && after.free_blocks == before.free_blocks &&
				    after.largest_free == before.largest_free)
				TH_LOG("errand %zu, kill %u", i, made);
			ASSERT_TRUE(stat_of(zone).clients == 1 && oz_name_find(zone, "lasting") == lasting && !oz_check(zone));
		}
	}
	EXPECT_TRUE(is_painted(zone, lasting, 3000, 0));
}

struct market {
	struct oz_txlock lock;
	oz_handle stock;
	int32_t trades;
	struct oz_mutex mutex;
	struct oz_cond turn_has_passed;
	int32_t turns;
	int32_t is_closing;
};

static struct market *market_in(struct oz_zone *zone)
{
	return oz_ptr(zone, oz_name_find_or_create(zone, "market", 0, sizeof(struct market), NULL, NULL));
}

static void trade(struct oz_zone *zone, struct market *market, uint32_t size)
{
	struct oz_tx *tx = oz_tx_begin(zone, &market->lock, -1);

	MUST(tx && !oz_tx_touch(tx, &market->stock, sizeof(market->stock) + sizeof(market->trades)));
	MUST(!market->stock || !oz_tx_free(tx, market->stock));
	market->stock = oz_tx_alloc(tx, size, 0);
	market->trades++;
	MUST(market->stock && !oz_tx_commit(tx));
}

/* A wake-up that was lost would stop everyone. Returns whether to go on. */
static bool take_turn(struct oz_zone *zone, struct market *market, int32_t me)
{
	bool is_open;

	MUST(!oz_mutex_lock(zone, &market->mutex, -1));
	while (market->turns % WORKERS != me && !market->is_closing)
		MUST(!oz_cond_wait(zone, &market->turn_has_passed, &market->mutex, -1));
	market->turns++;
	is_open = !market->is_closing;
	MUST(!oz_cond_broadcast(zone, &market->turn_has_passed) && !oz_mutex_unlock(zone, &market->mutex));
	return is_open;
}

ROLE(work)
{
	int32_t me = (int32_t)hear(socket), trades = 0;
	uint64_t random = setting("SEED", 1) + (uint64_t)me;
	struct market *market = market_in(zone);
	char name[] = { (char)('a' + me), 0 };

	for (; take_turn(zone, market, me); trades++) {
		uint32_t size = 1 + random_below(&random, 1U << random_below(&random, 18));
		struct oz_zone *other = me % 2 ? oz_open("world", 0, OZ_EXACT) : second_client(zone, 0);
		oz_handle object = other ? must_alloc(other, size, 0) : 0;
		oz_arena arena = oz_arena_create(zone, 0);

		MUST(object && oz_alloc(other, size, OZ_OWNED) && oz_arena_alloc(zone, arena, size, 0));
		paint(zone, object, size, 0);
		MUST(!oz_name_publish(other, name, object));
		trade(zone, market, size);
		MUST(!oz_arena_free(zone, arena) && (random_below(&random, 8) || !oz_trim(other)));
		oz_close(other);
		MUST(oz_name_wait(zone, name, -1) == object && is_painted(zone, object, size, 0));
		MUST(!oz_name_remove(zone, name) && !oz_free(zone, object));
	}
	tell(socket, (uint64_t)trades);
}

/* A successor is killed as soon as it has a standby, or up to 4 ms later, and so often while it takes over. */
TEST_F(takeover, goes_unnoticed_by_busy_clients_of_both_widths)
{
	struct market *market = market_in(self->zone);
	uint64_t random = setting("SEED", 1), trades = 0;
	struct peer workers[WORKERS];

	for (int i = 0; i < WORKERS; i++) {
		workers[i] = peer_start("work", self->zone, i / 2 ? 32 : 64);
		tell(workers[i].socket, (uint64_t)i);
	}
	for (uint32_t kills = 0; kills < setting("KILLS", 300) || READ_ONCE(market->trades) < 100; kills++) {
		self->keeper = kill_keeper(self->keeper);
		usleep(random_below(&random, 1U << random_below(&random, 13)));
		for (int i = 0; i < WORKERS; i++)
			ASSERT_FALSE(is_readable(workers[i].socket, 0));
	}
	ASSERT_OK(oz_mutex_lock(self->zone, &market->mutex, -1));
	market->is_closing = true;
	ASSERT_OK(oz_cond_broadcast(self->zone, &market->turn_has_passed) || oz_mutex_unlock(self->zone, &market->mutex));
	for (int i = 0; i < WORKERS; i++) {
		trades += hear(workers[i].socket);
		EXPECT_TRUE(peer_succeeds(workers[i]));
	}
	EXPECT_EQ(trades, market->trades);
	EXPECT_EQ(0, oz_check(self->zone));
	ASSERT_OK(oz_free(self->zone, market->stock) || oz_free(self->zone, oz_handle_of(self->zone, market)));
	EXPECT_EQ(1, stat_of(self->zone).clients);
	EXPECT_TRUE(is_one_gap(self->zone));
}

ROLE(own_and_idle)
{
	tell(socket, must_alloc(zone, 100, OZ_OWNED));
	wait_to_be_killed();
}

static int count_departure(const struct oz_peer_event *event, void *count)
{
	*(int *)count += event->kind == OZ_PEER_LEFT;
	return 0;
}

TEST_F(takeover, finds_a_client_that_died_with_the_keeper)
{
	struct peer owner = peer_start("own_and_idle", self->zone, OTHER_WIDTH);
	oz_handle owned = (oz_handle)hear(owner.socket);
	int departures = 0, events = oz_peer_fd(self->zone);

	ASSERT_OK(oz_peer_dispatch(self->zone, count_departure, &departures));
	stop_keeper(self->keeper);
	peer_kill(owner);
	kill_keeper(self->keeper);
	ASSERT_TRUE(is_readable(events, -1));
	EXPECT_EQ(0, stat_of(self->zone).objects);
	EXPECT_EQ(-1, oz_size_of(self->zone, owned));
	ASSERT_OK(oz_peer_dispatch(self->zone, count_departure, &departures));
	EXPECT_EQ(1, departures);
	EXPECT_FALSE(is_readable(events, 0));
}

/* The library passes over the successor's notice while it waits for an answer, as a load does for its name. */
TEST_F(takeover, repeats_a_notice_that_lies_before_an_answer)
{
	int fd = connect_to("world");
	struct oz_hello hello = { OBJZONE_PROTOCOL, OBJZONE_IOC_BIND, 64, 0, { .name = "world" }, 0 };
	struct oz_welcome welcome;

	for (int i = 0; i < 2; i++, hello.command = OZ_KEEPER_ATTACH)
		ASSERT_TRUE(send(fd, &hello, sizeof(hello), 0) > 0 && recv(fd, &welcome, sizeof(welcome), 0) == sizeof(welcome));
	settle(self->zone);
	kill_keeper(self->keeper);
	settle(self->zone);
	hello.command = OBJZONE_IOC_PUBLISH;
	ASSERT_GT(send(fd, &hello, sizeof(hello), 0), 0);
	ASSERT_EQ(1, recv(fd, &welcome, sizeof(welcome), 0));
	ASSERT_EQ(sizeof(welcome), recv(fd, &welcome, sizeof(welcome), 0));
	EXPECT_EQ(1, recv(fd, &welcome, sizeof(welcome), 0));
}

static pid_t replace_standby(pid_t keeper)
{
	pid_t old = standby_of(keeper), fresh;

	MUST(!kill(old, SIGKILL));
	while ((fresh = standby_of(keeper)) == old)
		sched_yield();
	peer_await_sleep((struct peer){ .pid = fresh, .socket = -1 });
	return fresh;
}

TEST_F(takeover, a_standby_that_dies_is_replaced_by_a_small_one)
{
	struct oz_zone *zone = self->zone;
	oz_handle object = must_alloc(zone, 10, 0);
	char name[16];
	pid_t standby;

	for (int i = 0; i < 30000; i++) {
		snprintf(name, sizeof(name), "%d", i);
		ASSERT_OK(oz_name_publish(zone, name, object));
	}
	standby = replace_standby(self->keeper);
	EXPECT_GT(256 * PAGE / KiB, status_number(standby, "RssAnon:"));
	EXPECT_EQ(standby, kill_keeper(self->keeper));
	EXPECT_EQ(object, oz_name_find(zone, "29999"));
	EXPECT_EQ(standby, keeper_of("world"));
}

TEST_F(takeover, a_stopped_standby_holds_nobody_up)
{
	pid_t stopped = standby_of(self->keeper);

	ASSERT_EQ(0, kill(stopped, SIGSTOP));
	while (standby_of(self->keeper) == stopped)
		join_cache_and_leave(self->zone);
	kill_keeper(self->keeper);
	EXPECT_EQ(1, stat_of(self->zone).clients);
}

TEST_F(takeover, the_last_successor_ends_with_its_zone_and_leaves_nothing)
{
	pid_t successor = kill_keeper(self->keeper);

	oz_close(self->zone);
	self->zone = NULL;
	EXPECT_EQ(0, status_of(successor));
	EXPECT_EQ(ECHILD, ERRNO_OF(waitpid(-1, NULL, WNOHANG)));
	EXPECT_EQ(0, count_files("zones"));
}

TEST_HARNESS_MAIN
