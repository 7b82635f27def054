// SPDX-License-Identifier: GPL-2.0
/* A locker, a caller, a server and a proxy's writer are killed throughout their work. */
#include <objzone/proxy.h>

#include "harness.h"
#include "ports.h"
#include "step.h"

#define SIZE 100

/* The two halves differ only while they are being written. */
struct shared {
	struct oz_mutex mutex;
	struct oz_proxy proxy;
	volatile uint32_t halves[2];
};

/* How far the victim came. */
enum outcome { NOT_BEGUN, HALF_WAY, DONE, OUTCOMES };

struct trial {
	struct oz_zone *zone;
	oz_handle handle;
	struct shared *shared;
	uint32_t steps;
	bool was_cut_short;
};

/* The victim's, from before it is stepped. */
static struct oz_port *victims_port;
static oz_handle gift;

static void finish_off(struct trial *trial, struct peer victim)
{
	trial->was_cut_short = kill_after(victim, trial->steps);
	settle(trial->zone);
}

/* Each outcome is whole, and nothing is left behind. */
static void kill_throughout(struct __test_metadata *_metadata,
			    enum outcome (*attempt)(struct trial *trial), uint32_t stride)
{
	struct trial trial = { .was_cut_short = true };
	enum outcome outcome, previous = NOT_BEGUN;
	uint32_t counts[OUTCOMES] = { 0 };

	for (; trial.was_cut_short; trial.steps += stride * setting("TEST_DIVISOR", 1)) {
		trial.zone = private_zone(256 * KiB, OZ_EXACT);
		trial.handle = must_alloc(trial.zone, sizeof(struct shared), OZ_ZERO);
		trial.shared = oz_ptr(trial.zone, trial.handle);
		outcome = attempt(&trial);

		/* Only a short path takes as many instructions each time. Others allocate, or wait for a keeper. */
		ASSERT_TRUE(outcome >= previous || stride > 1 || is_on_keeper());
		ASSERT_TRUE(has_all_its_room(served_port_in(trial.zone)));
		ASSERT_OK(oz_check(trial.zone));
		ASSERT_EQ(1, stat_of(trial.zone).objects);
		previous = outcome;
		counts[outcome]++;
		oz_close(trial.zone);
	}
	TH_LOG("%u kills before it began, %u half-way, %u after", counts[NOT_BEGUN], counts[HALF_WAY],
	       counts[DONE]);
	EXPECT_GT(counts[NOT_BEGUN], 0);
	EXPECT_GT(counts[DONE], 0);
}

static void prepare_to_call(struct oz_zone *zone)
{
	victims_port = port_in(zone);
	gift = must_alloc(zone, SIZE, OZ_OWNED);
	paint(zone, gift, SIZE, 0);
	/* The first use after a departure looks at every slot, which takes long to step. */
	oz_call_receive(victims_port, MESSAGE(.op = 0), 0);
}

static void prepare_to_serve(struct oz_zone *zone)
{
	prepare_to_call(zone);
	served_port_in(zone);
}

static void accept_gift(struct oz_zone *zone, const struct oz_message *message)
{
	MUST(oz_owner_of(zone, message->object) == (int32_t)oz_client_id(zone));
	MUST(is_painted(zone, message->object, SIZE, 0) && !oz_free(zone, message->object));
}

static int write_halves(struct oz_proxy *proxy, void *arg)
{
	struct shared *shared = arg;

	(void)proxy;
	shared->halves[0] = 1;
	shared->halves[1] = 1;
	return 0;
}

static void write_locked(struct oz_zone *zone, oz_handle object)
{
	struct shared *shared = oz_ptr(zone, object);

	oz_mutex_lock(zone, &shared->mutex, -1);
	write_halves(NULL, shared);
	oz_mutex_unlock(zone, &shared->mutex);
}

/* A thread's first lock sets up its list, which takes long to step. */
static void prepare_to_lock(struct oz_zone *zone)
{
	struct oz_mutex *mutex = oz_ptr(zone, must_alloc(zone, sizeof(*mutex), OZ_OWNED));

	prepare_to_call(zone);
	MUST(!oz_mutex_lock(zone, mutex, 0) && !oz_mutex_unlock(zone, mutex));
}

static enum outcome kill_locker(struct trial *trial)
{
	struct shared *shared = trial->shared;
	int ret;

	finish_off(trial, start_victim(trial->zone, prepare_to_lock, write_locked, trial->handle));
	ret = oz_mutex_lock(trial->zone, &shared->mutex, 0);
	if (ret == OZ_HOLDER_DIED)
		return HALF_WAY;
	MUST(!ret && shared->halves[0] == shared->halves[1]);
	return shared->halves[0] ? DONE : NOT_BEGUN;
}

TEST(locker)
{
	kill_throughout(_metadata, kill_locker, 1);
}

static void post_gift(struct oz_zone *zone, oz_handle object)
{
	struct shared *shared = oz_ptr(zone, object);

	shared->halves[0] = oz_call_post(victims_port, MESSAGE(.object = gift), 0);
}

static enum outcome kill_caller(struct trial *trial)
{
	struct oz_port *port = served_port_in(trial->zone);

	finish_off(trial, start_victim(trial->zone, prepare_to_call, post_gift, trial->handle));
	MUST(ERRNO_OF_NULL(oz_call_receive(port, MESSAGE(.op = 0), 0)) == ETIMEDOUT);
	return trial->shared->halves[0] ? DONE : NOT_BEGUN;
}

TEST(caller)
{
	kill_throughout(_metadata, kill_caller, LONG_STRIDE);
}

static void trade_gifts(struct oz_zone *zone, oz_handle object)
{
	(void)zone;
	(void)object;
	oz_call_reply(victims_port, oz_call_receive(victims_port, MESSAGE(.op = 0), 0),
		      MESSAGE(.object = gift));
}

static enum outcome kill_server(struct trial *trial)
{
	struct peer victim = start_victim(trial->zone, prepare_to_serve, trade_gifts, 0);
	struct oz_message message = { .object = must_alloc(trial->zone, SIZE, OZ_OWNED) };
	struct oz_port *port = port_in(trial->zone);
	oz_call_id call = oz_call_post(port, &message, 0);

	MUST(call);
	finish_off(trial, victim);
	if (oz_call_collect(port, call, &message, 0)) {
		MUST(errno == ECONNREFUSED || errno == ECONNRESET);
		return errno == ECONNREFUSED ? NOT_BEGUN : HALF_WAY;
	}
	accept_gift(trial->zone, &message);
	return DONE;
}

TEST(server)
{
	kill_throughout(_metadata, kill_server, LONG_STRIDE);
}

static void answer_refresh(struct oz_port *port, struct shared *shared)
{
	struct oz_message request;
	oz_call_id call = oz_call_receive(port, &request, 0);

	MUST(!oz_proxy_answer(port, call, &request, write_halves, shared));
}

static void refresh(struct oz_zone *zone, oz_handle object)
{
	answer_refresh(victims_port, oz_ptr(zone, object));
}

static oz_call_id post_refresh(struct trial *trial)
{
	oz_handle proxy = oz_handle_of(trial->zone, &trial->shared->proxy);

	return oz_proxy_post(port_in(trial->zone), &proxy, 1, 0);
}

static enum outcome kill_writer(struct trial *trial)
{
	struct peer victim = start_victim(trial->zone, prepare_to_serve, refresh, trial->handle);
	struct oz_port *port = port_in(trial->zone);
	struct shared *shared = trial->shared;
	enum outcome outcome = DONE;
	uint32_t copy[2];
	oz_call_id call;

	oz_proxy_mark(&shared->proxy);
	call = post_refresh(trial);
	finish_off(trial, victim);

	if (!oz_proxy_peek(&shared->proxy, copy, sizeof(copy))) {
		outcome = shared->halves[0] ? HALF_WAY : NOT_BEGUN;
		MUST(oz_call_collect(port, call, NULL, 0));
		served_port_in(trial->zone);
		call = post_refresh(trial);
		answer_refresh(port, shared);
		MUST(oz_proxy_peek(&shared->proxy, copy, sizeof(copy)));
	}
	MUST(copy[0] == 1 && copy[1] == 1 && oz_call_cancel(port, call) == 1);
	return outcome;
}

TEST(writer_of_a_proxy)
{
	kill_throughout(_metadata, kill_writer, LONG_STRIDE);
}

TEST_HARNESS_MAIN
