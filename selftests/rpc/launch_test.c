// SPDX-License-Identifier: GPL-2.0
/* Launching a host. The hosts are this program's roles. */
#include <fcntl.h>
#include <sys/prctl.h>

#include <objzone/host.h>
#include <objzone/name.h>
#include <objzone/peer.h>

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
		peer_kill((struct peer){ host.pid, -1 });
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
	int lowest_free = dup(0);

	close(lowest_free);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(cases[i].error,
			  ERRNO_OF(oz_host_launch(zone, cases[i].argv, cases[i].timeout_ms, &host)));
		EXPECT_SAYS(cases[i].says);
	}
	EXPECT_EQ(EHOSTDOWN, ERRNO_OF(launch(zone, "give_up", OTHER_WIDTH)));
	EXPECT_SAYS("could not start: no \\x1b[1mmap");

	EXPECT_TRUE(has_no_child());
	EXPECT_EQ(1, stat_of(zone).clients);
	for (int fd = lowest_free; fd < lowest_free + 8; fd++)
		EXPECT_EQ(EBADF, ERRNO_OF(fcntl(fd, F_GETFD)));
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
