// SPDX-License-Identifier: GPL-2.0
/* Launching a host. The hosts are this program's roles. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <objzone/host.h>
#include <objzone/name.h>
#include <objzone/peer.h>
#include <objzone/sync.h>

#include "harness.h"
#include "ports.h"

static struct oz_client_info host;

static int launch(struct oz_zone *zone, const char *role, int width)
{
	MUST(!setenv("TEST_ROLE", role, 1));
	return oz_host_launch(zone, (const char *[]){ built_path(width, "selftests/rpc/launch_test"), "-l", NULL },
			      -1, &host);
}

static bool has_no_child(void)
{
	return ERRNO_OF(waitpid(-1, NULL, WNOHANG)) == ECHILD;
}

/* Counts its starts, says how many to one caller, and ends with its front. */
ROLE(count_starts)
{
	uint32_t *starts;

	zone = oz_host_open(0);
	MUST(zone && ERRNO_OF_NULL(oz_host_open(0)) == EALREADY);
	starts = oz_ptr(zone, oz_name_find_or_create(zone, "starts", 0, 4, NULL, NULL));
	++*starts;
	served_port_in(zone);
	MUST(!oz_host_ready(zone) && ERRNO_OF(oz_host_ready(zone)) == EINVAL);
	MUST(!oz_call_reply(port_in(zone), must_receive(port_in(zone)), MESSAGE(.op = *starts)));
	MUST(!oz_peer_wait(zone, oz_host_front(zone), -1));
}

TEST(a_new_host_of_either_width_goes_on_with_the_objects)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_message reply;

	for (uint32_t start = 1; start <= 2; start++) {
		ASSERT_OK(launch(zone, "count_starts", 32 * start));
		EXPECT_EQ(32 * start, host.width);
		EXPECT_EQ(2, stat_of(zone).clients);
		ASSERT_OK(oz_call(port_in(zone), MESSAGE(.op = 0), &reply, -1));
		EXPECT_EQ(start, reply.op);
		EXPECT_EQ(host.id, reply.sender);
		peer_kill((struct peer){ .pid = host.pid, .socket = -1 });
	}
}

TEST(a_host_learns_that_its_front_has_died)
{
	struct peer front;
	int status;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	front = peer_fork();
	if (!front.pid) {
		struct oz_zone *zone = private_zone(MiB, 0);

		MUST(!launch(zone, "count_starts", OTHER_WIDTH));
		MUST(!oz_call(port_in(zone), MESSAGE(.op = 0), NULL, -1));
		tell(front.socket, host.pid);
		wait_to_be_killed();
	}
	host.pid = (pid_t)hear(front.socket);
	peer_kill(front);
	ASSERT_EQ(host.pid, waitpid(host.pid, &status, 0));
	EXPECT_EQ(0, status);
}

static int is_always_wanted(void *unused UNUSED)
{
	return 1;
}

TEST(a_watch_ends_a_launch_and_its_host)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	oz_interrupt_watch(&(struct oz_interrupt){ is_always_wanted, NULL }, NULL);
	EXPECT_EQ(EINTR, ERRNO_OF(oz_host_launch(zone, (const char *[]){ "sleep", "20", NULL }, -1, &host)));
	EXPECT_TRUE(has_no_child());
}

ROLE(give_up)
{
	oz_host_fail(oz_host_open(0), "no \033[1mmap");
	wait_to_be_killed();
}

TEST(a_failure_names_its_cause_and_leaves_nothing)
{
	static const struct {
		const char *argv[4];
		int timeout_ms;
		int error;
		const char *says;
	} cases[] = {
		{ { NULL }, -1, EINVAL, "no program" },
		{ { "/no/host" }, -1, ENOENT, "'/no/host': No such file" },
		{ { "/dev/null" }, -1, EACCES, "Permission denied" },
		{ { "sh", "-c", "exit 3" }, -1, EHOSTDOWN, "exited with status 3" },
		{ { "sh", "-c", "kill -9 $$" }, -1, EHOSTDOWN, "killed by signal 9" },
		{ { "sleep", "1000" }, 20, ETIMEDOUT, "within 20 ms" },
	};
	struct oz_zone *zone = private_zone(MiB, 0);
	int open_fds = count_open_fds();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(cases[i].error,
			  ERRNO_OF(oz_host_launch(zone, cases[i].argv, cases[i].timeout_ms, &host)));
		EXPECT_SAYS(cases[i].says);
	}
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(launch(zone, "give_up", OTHER_WIDTH)));
	EXPECT_SAYS("could not start: no \\x1b[1mmap");

	EXPECT_TRUE(has_no_child());
	EXPECT_EQ(1, stat_of(zone).clients);
	EXPECT_EQ(open_fds, count_open_fds());
}

/* Start @role through a shell that stays, as a wrapper script does. */
static int launch_wrapped(struct oz_zone *zone, const char *role, const char *script)
{
	const char *program = built_path(OTHER_WIDTH, "selftests/rpc/launch_test");

	MUST(!setenv("TEST_ROLE", role, 1));
	return oz_host_launch(zone, (const char *[]){ "sh", "-c", script, program, NULL }, -1, &host);
}

/* It is never ready, and may have its wrapper give up. */
ROLE(serve_and_hang)
{
	zone = oz_host_open(0);
	/* As setproctitle() does. */
	for (char **variable = environ; getenv("HIDDEN") && *variable; variable++) {
		if (!strncmp(*variable, "OBJZONE_HOST=", 13))
			**variable = '-';
	}
	MUST(zone && !oz_name_publish(zone, "serving", must_alloc(zone, 1, OZ_OWNED)));
	served_port_in(zone);
	if (getenv("WRAPPER"))
		kill((pid_t)setting("WRAPPER", 0), SIGKILL);
	wait_to_be_killed();
}

TEST(a_failed_launch_ends_the_host_behind_a_wrapper)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(launch_wrapped(zone, "serve_and_hang", "WRAPPER=$$ setsid $0 -l & wait")));
	EXPECT_EQ(0, oz_port_serve(port_in(zone)));
	EXPECT_EQ(0, stat_of(zone).objects);
	EXPECT_NE(0, shell("pgrep -f 'launch_tes[t] -l'"));
}

static void *launch_for_ever(void *zone)
{
	launch_wrapped(zone, "serve_and_hang", "HIDDEN=1 $0 -l; :");
	return NULL;
}

TEST(a_cancelled_launch_leaves_nothing_even_of_a_host_that_hides)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	int open_fds = count_open_fds();
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, launch_for_ever, zone));
	ASSERT_NE(0, oz_name_wait(zone, "serving", -1));
	ASSERT_EQ(0, pthread_cancel(thread) || pthread_join(thread, NULL));
	EXPECT_EQ(0, stat_of(zone).objects);
	EXPECT_EQ(open_fds, count_open_fds());
	EXPECT_TRUE(has_no_child());
}

TEST(a_wrapper_may_use_the_descriptors_up_to_9)
{
	ASSERT_OK(launch_wrapped(private_zone(MiB, 0), "count_starts",
				 "exec $0 -l 3>&2 4>&2 5>&2 6>&2 7>&2 8>&2 9>&2"));
	peer_kill((struct peer){ .pid = host.pid, .socket = -1 });
}

TEST(a_sandbox_may_forbid_pidfds)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	deny_system_call(SYS_pidfd_open, 0, EPERM);
	ASSERT_OK(launch(zone, "count_starts", OTHER_WIDTH));
	peer_kill((struct peer){ .pid = host.pid, .socket = -1 });
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(oz_host_launch(zone, (const char *[]){ "false", NULL }, -1, &host)));
	EXPECT_SAYS("status 1");
}

/* What a process passes on through exec. It has no padding. */
struct heritage {
	int32_t personality, policy, nice, cpus, closed_streams, odd_signals;
	uint64_t limits[3];
};

static const int limited[] = { RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_CPU };

static struct heritage heritage(void)
{
	struct heritage ours = { .personality = personality(0xffffffff), .policy = sched_getscheduler(0),
				 .nice = getpriority(PRIO_PROCESS, 0) };
	struct sigaction action;
	struct rlimit limit;
	sigset_t blocked;
	cpu_set_t cpus;

	MUST(!sched_getaffinity(0, sizeof(cpus), &cpus) && !sigprocmask(SIG_BLOCK, NULL, &blocked));
	ours.cpus = CPU_COUNT(&cpus);
	for (int fd = 0; fd < 3; fd++)
		ours.closed_streams += fcntl(fd, F_GETFD) < 0;
	for (int number = 1; number < 32; number++)
		ours.odd_signals += !sigaction(number, NULL, &action) &&
				    (action.sa_handler == SIG_IGN || sigismember(&blocked, number));
	for (size_t i = 0; i < ARRAY_SIZE(limited); i++)
		ours.limits[i] = getrlimit(limited[i], &limit) ? 0 : limit.rlim_cur;
	return ours;
}

ROLE(report_heritage)
{
	struct heritage ours = heritage();

	zone = oz_host_open(0);
	memcpy(oz_ptr(zone, oz_name_find(zone, "heritage")), &ours, sizeof(ours));
	MUST(!oz_host_ready(zone));
}

TEST(a_host_starts_as_the_front_did)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	void *theirs = oz_ptr(zone, oz_name_find_or_create(zone, "heritage", 0, sizeof(struct heritage), NULL, NULL));
	struct heritage before = heritage();
	struct rlimit limit;
	sigset_t signals;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(one), &one) || setpriority(PRIO_PROCESS, 0, before.nice + 5) ||
		     sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
	ASSERT_NE(-1, personality(ADDR_NO_RANDOMIZE | ADDR_LIMIT_3GB));
	for (size_t i = 0; i < ARRAY_SIZE(limited); i++) {
		ASSERT_EQ(0, getrlimit(limited[i], &limit));
		limit.rlim_cur = limited[i] == RLIMIT_STACK ? MiB : 900;
		ASSERT_EQ(0, setrlimit(limited[i], &limit));
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	ASSERT_EQ(0, sigprocmask(SIG_BLOCK, &signals, NULL) || close(0));

	ASSERT_OK(launch(zone, "report_heritage", OTHER_WIDTH));
	before.odd_signals = 0;
	/* Few users may raise a priority again. */
	if (setpriority(PRIO_PROCESS, 0, before.nice))
		before.nice = getpriority(PRIO_PROCESS, 0);
	EXPECT_EQ(0, memcmp(&before, theirs, sizeof(before)));
}

ROLE(lose_the_channel)
{
	const char *inherited = getenv("OBJZONE_HOST");
	int sockets[2], channel;

	MUST(inherited);
	channel = (int)strtol(strchr(inherited, ',') + 1, NULL, 10);
	zone = oz_host_open(0);
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && dup2(sockets[0], channel) == channel);
	MUST(ERRNO_OF(oz_host_ready(zone)) == EBADF && !is_readable(sockets[1], 0));
	oz_close(zone);
	_exit(fcntl(channel, F_GETFD) < 0 ? 1 : 42);
}

TEST(a_host_does_not_answer_into_a_file_of_its_own)
{
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(launch(private_zone(MiB, 0), "lose_the_channel", OTHER_WIDTH)));
	EXPECT_SAYS("status 42");
}

TEST(a_front_may_ignore_its_children)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	signal(SIGCHLD, SIG_IGN);
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(oz_host_launch(zone, (const char *[]){ "true", NULL }, -1, &host)));
	EXPECT_SAYS("ended before it was ready");
}

TEST(a_host_that_is_run_by_hand_is_told_so)
{
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_host_open(0)));
	EXPECT_SAYS("oz_host_launch()");
	/* As for a child of a host. */
	ASSERT_EQ(0, setenv("OBJZONE_HOST", "0,1,1,123456789", 1));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_host_open(0)));
	EXPECT_EQ(0, oz_host_front(private_zone(MiB, 0)));
}

TEST_HARNESS_MAIN
