// SPDX-License-Identifier: GPL-2.0
/* Cancelling and interrupting a thread in each call that waits or that runs the program's code. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/proxy.h>
#include <objzone/save.h>
#include <objzone/sync.h>

#include "harness.h"
#include "links.h"
#include "pools.h"
#include "ports.h"

/* The thread under test uses @zone, and @other is the client that it waits for. */
static struct oz_zone *zone, *other;
static struct shared {
	struct oz_mutex mutex;
	struct oz_cond cond;
	struct oz_event event;
	struct oz_proxy proxy;
} *shared;

FIXTURE(thread) {};
FIXTURE_TEARDOWN(thread) {}

FIXTURE_SETUP(thread)
{
	zone = private_zone(4 * MiB, 0);
	other = second_client_or_self(zone, 0);
	shared = oz_ptr(zone, must_alloc(zone, sizeof(*shared), OZ_ZERO));
	oz_proxy_mark(&shared->proxy);
	enter_scratch();
}

#define THEIRS(member) ((__typeof__(&shared->member))oz_ptr(other, oz_handle_of(zone, &shared->member)))

struct job {
	void (*work)(void);
	pthread_t thread;
	_Atomic pid_t id;
	int error;
};

static void *run_job(void *arg)
{
	struct job *job = arg;

	job->id = gettid();
	job->work();
	job->error = errno;
	return NULL;
}

static void start_and_await_sleep(struct job *job)
{
	MUST(!pthread_create(&job->thread, NULL, run_job, job));
	while (!job->id)
		sched_yield();
	thread_await_sleep(job->id);
}

static bool was_cancelled(struct job *job)
{
	void *result;

	MUST(!pthread_join(job->thread, &result));
	return result == PTHREAD_CANCELED;
}

static bool cancel_in(void (*work)(void))
{
	struct job job = { .work = work };

	start_and_await_sleep(&job);
	MUST(!pthread_cancel(job.thread));
	return was_cancelled(&job);
}

static void await_event(void)
{
	oz_event_wait(zone, &shared->event, -1);
}

static void await_name(void)
{
	oz_name_wait(zone, "never", -1);
}

static void await_peer(void)
{
	oz_peer_wait(zone, oz_client_id(other), -1);
}

static void await_request(void)
{
	struct oz_port *port = oz_port_open(zone, "own");

	MUST(!oz_port_serve(port));
	oz_call_receive(port, MESSAGE(.op = 0), -1);
}

static void await_reply(void)
{
	oz_call(port_in(zone), MESSAGE(.object = must_alloc(zone, 1, OZ_OWNED)), NULL, -1);
}

static void await_proxy(void)
{
	oz_proxy_read(port_in(zone), &shared->proxy, &(char){ 0 }, 0, -1);
}

static void await_function(void)
{
	oz_link_call(zone, must_import(zone, "add", "i32(i32, i32)"), ARGS({ .i32 = 1 }, { .i32 = 2 }), NULL, -1);
}

static void await_linked_call(void)
{
	oz_link_serve(zone, -1);
}

static void (*const waits[])(void) = {
	await_event, await_name, await_request, await_reply, await_proxy, await_linked_call,
	await_peer, await_function,
};

/* The last two wait only for another client. */
#define WAITS (ARRAY_SIZE(waits) - (is_on_local() ? 2 : 0))

static void offer_but_never_answer(void)
{
	served_port_in(other);
	MUST(!oz_link_export(other, "add", "i32(i32, i32)", add, NULL));
}

static bool no_call_is_left(void)
{
	return has_all_its_room(port_in(zone)) && ERRNO_OF(oz_link_serve(other, 0)) == ETIMEDOUT &&
	       stat_of(zone).objects == 1;
}

TEST_F(thread, waits_can_be_cancelled)
{
	offer_but_never_answer();
	for (size_t i = 0; i < WAITS; i++)
		EXPECT_TRUE(cancel_in(waits[i]));
	EXPECT_TRUE(no_call_is_left());
}

TEST_F(thread, a_call_that_waits_for_room_frees_its_gift)
{
	served_port_in(other);
	for (int i = 0; i < OZ_PORT_DEPTH; i++)
		must_post(port_in(zone), 0);
	EXPECT_TRUE(cancel_in(await_reply));
	EXPECT_EQ(1, stat_of(zone).objects);
}

static volatile sig_atomic_t signals;
static void (*watched)(void);

static void count_signal(int number UNUSED)
{
	signals++;
}

static int has_two_signals(void *unused UNUSED)
{
	return signals >= 2;
}

static void run_watched(void)
{
	oz_interrupt_watch(&(struct oz_interrupt){ has_two_signals, NULL }, NULL);
	watched();
}

static void await_mutex(void)
{
	oz_mutex_lock(zone, &shared->mutex, -1);
}

static void await_pipe(void)
{
	oz_load("pipe", NULL, UNNAMED);
}

/* The first signal must not end the wait, or the second would find no thread asleep. */
static int error_after_two_signals(void (*work)(void), int flags)
{
	struct job job = { .work = run_watched };

	MUST(!sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal, .sa_flags = flags }, NULL));
	watched = work;
	signals = 0;
	start_and_await_sleep(&job);
	MUST(!pthread_kill(job.thread, SIGUSR1));
	while (!signals)
		sched_yield();
	thread_await_sleep(job.id);
	MUST(!pthread_kill(job.thread, SIGUSR1) && !was_cancelled(&job));
	return job.error;
}

TEST_F(thread, a_watch_can_interrupt_waits)
{
	offer_but_never_answer();
	for (size_t i = 0; i < WAITS; i++)
		EXPECT_EQ(EINTR, error_after_two_signals(waits[i], 0));
	EXPECT_TRUE(no_call_is_left());

	ASSERT_OK(oz_mutex_lock(other, THEIRS(mutex), 0) || mkfifo("pipe", 0600));
	EXPECT_EQ(EINTR, error_after_two_signals(await_mutex, SA_RESTART));
	EXPECT_EQ(EINTR, error_after_two_signals(await_pipe, 0));
}

static int wait_briefly(const union oz_value *args UNUSED, union oz_value *result, void *arg UNUSED)
{
	result->i32 = ERRNO_OF(oz_event_wait(zone, &shared->event, 250));
	return 0;
}

TEST_F(thread, a_watch_does_not_apply_inside_a_linked_function)
{
	union oz_value result;

	signals = 2;
	oz_interrupt_watch(&(struct oz_interrupt){ has_two_signals, NULL }, NULL);
	ASSERT_OK(oz_link_export(zone, "wait", "i32()", wait_briefly, NULL));
	ASSERT_OK(oz_link_call(zone, oz_link_find(zone, "wait"), NULL, 0, &result, -1));
	EXPECT_EQ(ETIMEDOUT, result.i32);
	EXPECT_EQ(EINTR, ERRNO_OF(oz_event_wait(zone, &shared->event, -1)));
}

static int unlock_result = -2;

static void unlock(void *unused UNUSED)
{
	unlock_result = oz_mutex_unlock(zone, &shared->mutex);
}

static void await_condition(void)
{
	MUST(!oz_mutex_lock(zone, &shared->mutex, -1));
	pthread_cleanup_push(unlock, NULL);
	for (;;)
		oz_cond_wait(zone, &shared->cond, &shared->mutex, -1);
	pthread_cleanup_pop(0);
}

TEST_F(thread, a_condition_has_its_mutex_again_for_the_cleanup)
{
	EXPECT_TRUE(cancel_in(await_condition));
	EXPECT_EQ(0, unlock_result);
}

TEST_F(thread, taking_a_mutex_is_no_cancellation_point)
{
	struct job job = { .work = await_mutex };

	ASSERT_OK(oz_mutex_lock(other, THEIRS(mutex), 0));
	start_and_await_sleep(&job);
	ASSERT_OK(pthread_cancel(job.thread) || oz_mutex_unlock(other, THEIRS(mutex)));
	EXPECT_FALSE(was_cancelled(&job));
	EXPECT_EQ(0, oz_mutex_unlock(zone, &shared->mutex));
}

static bool got_through;

static void work_with_a_cancellation_pending(void)
{
	struct oz_zone *opened;

	pthread_cancel(pthread_self());
	opened = oz_open(NAME_UNLESS_LOCAL("named"), MiB, LOCAL_FLAG | OZ_CREATE);
	MUST(opened && oz_alloc(opened, 1, 0) && !oz_event_set(zone, &shared->event));
	MUST(is_on_local() || !oz_remove("named"));
	MUST(!oz_link_export(opened, "add", "i32(i32, i32)", add, NULL) && !oz_link_withdraw(opened, "add"));
	MUST(oz_link_serve(opened, 0) && !oz_check(opened));
	oz_close(opened);
	got_through = true;
	/* This need not wait, and acts on it all the same. */
	await_event();
}

TEST_F(thread, calls_that_do_not_wait_are_not_cut)
{
	struct job job = { .work = work_with_a_cancellation_pending };

	ASSERT_EQ(0, pthread_create(&job.thread, NULL, run_job, &job));
	EXPECT_TRUE(was_cancelled(&job));
	EXPECT_TRUE(got_through);
}

static void hang_in_progress(uint64_t done UNUSED, uint64_t total UNUSED, void *unused UNUSED)
{
	pause();
}

static void save(void)
{
	oz_progress_watch(hang_in_progress, NULL);
	oz_save(zone, "save");
}

static void load(void)
{
	oz_progress_watch(hang_in_progress, NULL);
	oz_load("save", NAME_UNLESS_LOCAL("loaded"), LOCAL_FLAG);
}

/* The first frame is read before the zone exists. */
static void hang_in_later_progress(uint64_t done, uint64_t total UNUSED, void *unused UNUSED)
{
	if (done > 64 * KiB)
		pause();
}

static void load_half(void)
{
	oz_progress_watch(hang_in_later_progress, NULL);
	oz_load("save", NAME_UNLESS_LOCAL("loaded"), LOCAL_FLAG);
}

TEST_F(thread, a_cancelled_save_or_load_leaves_nothing)
{
	int open_fds = count_open_fds();

	must_alloc(zone, 200 * KiB, OZ_ZERO);
	ASSERT_OK(oz_save(zone, "save"));
	EXPECT_TRUE(cancel_in(save) && cancel_in(load) && cancel_in(load_half));
	EXPECT_EQ(open_fds, count_open_fds());
	EXPECT_EQ(0, shell("[ \"$(ls -A)\" = save ]"));
	EXPECT_NE(NULL, oz_load("save", NAME_UNLESS_LOCAL("loaded"), LOCAL_FLAG));
}

static int hang_in_visitor(const struct oz_peer_event *event UNUSED, void *unused UNUSED)
{
	return pause();
}

static int count_event(const struct oz_peer_event *event UNUSED, void *count)
{
	++*(int *)count;
	return 0;
}

static void dispatch(void)
{
	oz_peer_dispatch(zone, hang_in_visitor, NULL);
}

TEST_F(thread, shared__a_cancelled_dispatch_leaves_the_rest_to_the_next)
{
	int count = 0, fd = oz_peer_fd(zone);

	close(oz_share(zone, 0));
	EXPECT_TRUE(cancel_in(dispatch));
	EXPECT_TRUE(is_readable(fd, 0));
	EXPECT_EQ(0, oz_peer_dispatch(zone, count_event, &count));
	EXPECT_EQ(1, count);
}

static int end_thread(const union oz_value *args UNUSED, union oz_value *result UNUSED, void *arg UNUSED)
{
	pthread_cancel(pthread_self());
	return pause();
}

TEST_F(thread, shared__a_cancelled_function_answers_its_caller_and_can_be_withdrawn)
{
	struct job job = { .work = await_linked_call };

	ASSERT_OK(oz_link_export(zone, "end", "void()", end_thread, NULL));
	start_and_await_sleep(&job);
	EXPECT_EQ(ECANCELED, ERRNO_OF(oz_link_call(other, oz_link_find(other, "end"), NULL, 0, NULL, -1)));
	EXPECT_SAYS("cancelled");
	EXPECT_TRUE(was_cancelled(&job));
	EXPECT_EQ(0, oz_link_withdraw(zone, "end"));
}

static int end_in_fill(struct oz_proxy *proxy UNUSED, void *arg)
{
	return end_thread(NULL, NULL, arg);
}

static void answer(void)
{
	struct oz_message request;
	oz_call_id call = oz_call_receive(served_port_in(zone), &request, -1);

	oz_proxy_answer(port_in(zone), call, &request, end_in_fill, NULL);
}

TEST_F(thread, a_cancelled_fill_answers_its_reader_and_unlocks)
{
	struct job job = { .work = answer };

	start_and_await_sleep(&job);
	EXPECT_EQ(ECANCELED, ERRNO_OF(oz_proxy_read(port_in(other), THEIRS(proxy), &(char){ 0 }, 0, -1)));
	EXPECT_TRUE(was_cancelled(&job));
	EXPECT_EQ(0, oz_mutex_lock(zone, &shared->proxy.writer, 0));
}

static int hang_in_initializer(void *object UNUSED, void *unused UNUSED)
{
	return pause();
}

static void create(void)
{
	oz_name_find_or_create(zone, "name", 0, 4, hang_in_initializer, NULL);
}

TEST_F(thread, a_cancelled_initializer_leaves_no_object)
{
	EXPECT_TRUE(cancel_in(create));
	EXPECT_EQ(1, stat_of(zone).objects);
}

static struct oz_pool *pool;
static oz_handle stub;

static int hang_in_builder(void *body UNUSED, const struct oz_stub_info *info UNUSED, void *unused UNUSED)
{
	return pause();
}

static void swap_in(void)
{
	oz_swap_in(pool, stub, -1);
}

TEST_F(thread, a_builder_and_one_who_waits_for_it_can_be_cancelled)
{
	struct job builder = { .work = swap_in };

	pool = oz_pool_open(zone, "pool", MiB, hang_in_builder, NULL);
	stub = must_stub(pool, 0, 1, 100);
	start_and_await_sleep(&builder);
	EXPECT_TRUE(cancel_in(swap_in));
	ASSERT_EQ(0, pthread_cancel(builder.thread));
	EXPECT_TRUE(was_cancelled(&builder));
	EXPECT_EQ(1, oz_swap_in(pool_in(other, 0), stub, 0));
}

TEST_HARNESS_MAIN
