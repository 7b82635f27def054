// SPDX-License-Identifier: GPL-2.0
/*
 * The storm for split engines. Each worker serves a port of its own, and meanwhile
 * calls the others, reads their proxies, and takes a mutex that they all share.
 */
#include <objzone/proxy.h>

#include "harness.h"
#include "ports.h"
#include "storm.h"

#define COPIES 16

/* Its worker alone changes @state. */
struct view {
	struct oz_proxy proxy;
	uint32_t copies[COPIES];
	atomic_uint state;
	atomic_uint marked;
};

struct board {
	struct storm storm;
	struct oz_mutex mutex;
	struct oz_cond cond;
	volatile uint32_t halves[2];
	struct view views[WORKERS];
	atomic_uint replies, broken_calls, reads, deaths_told;
};

static struct board *board_of(const struct worker *worker)
{
	return (struct board *)worker->storm;
}

static struct oz_port *port_of(struct oz_zone *zone, uint32_t number)
{
	struct oz_port *port = oz_port_open(zone, (char[]){ (char)('a' + number), 0 });

	MUST(port);
	return port;
}

/* A message's op says what its object must hold. */
static struct oz_message make_message(struct oz_zone *zone, uint32_t op)
{
	struct oz_message message = { .op = op, .object = must_alloc(zone, op % 300, OZ_OWNED) };

	paint(zone, message.object, op % 300, op);
	return message;
}

static void consume(struct oz_zone *zone, const struct oz_message *message)
{
	MUST(oz_owner_of(zone, message->object) == (int32_t)oz_client_id(zone));
	MUST(is_painted(zone, message->object, message->op % 300, message->op));
	MUST(!oz_free(zone, message->object));
}

static int fill(struct oz_proxy *proxy, void *arg)
{
	volatile struct view *view = (struct view *)proxy;
	uint32_t state = view->state;

	(void)arg;
	for (int i = 0; i < COPIES; i++)
		view->copies[i] = state;
	return 0;
}

static void *serve(void *arg)
{
	struct worker *worker = arg;
	struct oz_port *port = port_of(worker->zone, worker->number);
	struct oz_message message;

	for (;;) {
		oz_call_id call = oz_call_receive(port, &message, -1);

		MUST(call);
		if (message.op == OZ_OP_REFRESH) {
			MUST(!oz_proxy_answer(port, call, &message, fill, NULL) || errno == EPIPE);
			continue;
		}
		consume(worker->zone, &message);
		message = make_message(worker->zone, message.op + 1);
		MUST(!oz_call_reply(port, call, &message) || errno == EPIPE);
	}
	return NULL;
}

/* No limit on time, so that a lost wake-up hangs; or none at all, so that the call is cancelled. */
static void call_worker(struct worker *worker, struct oz_port *port)
{
	uint32_t op = random_below(&worker->random, 1U << 30);
	struct oz_message message = make_message(worker->zone, op);

	if (!oz_call(port, &message, &message, op % 8 ? -1 : 0)) {
		MUST(message.op == op + 1);
		consume(worker->zone, &message);
		board_of(worker)->replies++;
	} else if (errno != ETIMEDOUT && errno != EAGAIN) {
		MUST(errno == ECONNREFUSED || errno == ECONNRESET);
		board_of(worker)->broken_calls++;
	}
}

static void read_view(struct worker *worker, struct oz_port *port, struct view *view)
{
	uint32_t copies[COPIES], marked = view->marked;

	if (oz_proxy_read(port, &view->proxy, copies, sizeof(copies), -1)) {
		MUST(errno == ECONNREFUSED || errno == ECONNRESET);
		return;
	}
	MUST(copies[0] >= marked && !memcmp(copies, copies + 1, sizeof(copies) - sizeof(*copies)));
	board_of(worker)->reads++;
}

static void change_view(struct view *view)
{
	uint32_t state = ++view->state;

	oz_proxy_mark(&view->proxy);
	view->marked = state;
}

static void check_halves(struct board *board, int locked)
{
	if (locked == OZ_HOLDER_DIED) {
		board->halves[1] = board->halves[0];
		board->deaths_told++;
	}
	MUST(board->halves[0] == board->halves[1]);
}

static void use_mutex(struct worker *worker)
{
	struct board *board = board_of(worker);
	int locked = oz_mutex_lock(worker->zone, &board->mutex, -1);

	MUST(locked >= 0);
	check_halves(board, locked);
	if (!random_below(&worker->random, 8))
		check_halves(board, oz_cond_wait(worker->zone, &board->cond, &board->mutex, 1));
	board->halves[0]++;
	sched_yield();
	board->halves[1]++;
	MUST(!oz_cond_signal(worker->zone, &board->cond) && !oz_mutex_unlock(worker->zone, &board->mutex));
}

static void work(struct worker *worker)
{
	struct view *views = board_of(worker)->views;
	struct oz_port *ports[WORKERS];
	pthread_t thread;

	for (uint32_t i = 0; i < WORKERS; i++)
		ports[i] = port_of(worker->zone, i);
	MUST(!oz_port_serve(ports[worker->number]));
	for (int i = 0; i < THREADS; i++)
		MUST(!pthread_create(&thread, NULL, serve, worker));

	for (;; worker->storm->progress[worker->number]++) {
		uint32_t other = random_below(&worker->random, WORKERS);

		change_view(&views[worker->number]);
		call_worker(worker, ports[other]);
		read_view(worker, ports[other], &views[other]);
		use_mutex(worker);
	}
}

ROLE(oversee)
{
	/* A stopped worker rightly holds up those that call it, or want its mutex. */
	torment(zone, socket, &(struct torment){ .work = work, .stint = 3, .others_outrun_a_stop = false });
}

TEST(nothing_hangs_tears_or_leaks)
{
	struct oz_zone *zone = private_zone(16 * MiB, OZ_EXACT);
	struct board *board = oz_ptr(zone, must_alloc(zone, sizeof(struct board), OZ_ZERO));

	ASSERT_TRUE(run_storm(zone, &board->storm));
	TH_LOG("%u kills, %u replies, %u broken calls, %u reads, %u deaths told by the mutex",
	       board->storm.kills, board->replies, board->broken_calls, board->reads, board->deaths_told);
	EXPECT_GT(board->replies + 0, 0);
	EXPECT_GT(board->broken_calls + 0, 0);
	EXPECT_GT(board->reads + 0, 0);

	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(1, stat_of(zone).objects);
	EXPECT_GE(oz_mutex_lock(zone, &board->mutex, 0), 0);
	for (uint32_t i = 0; i < WORKERS; i++) {
		ASSERT_OK(oz_port_serve(port_of(zone, i)));
		EXPECT_TRUE(has_all_its_room(port_of(zone, i)));
	}
}

TEST_HARNESS_MAIN
