// SPDX-License-Identifier: MIT
/* Launching a host. It inherits the zone and a socket, and sends one verdict back. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <objzone/host.h>

#include "sync/private.h"

/* Its value is the zone's descriptor, the socket, the front's id and the socket's inode. */
#define VARIABLE "OBJZONE_HOST"

struct verdict {
	uint32_t client;	/* 0: it failed */
	char reason[1004];
};

struct launch {
	struct oz_zone *zone;
	const char *program;
	int zone_fd;
	int sockets[2];		/* the front's, the host's */
	pid_t pid;
	int pidfd;
	bool is_reaped;		/* by the program, or because it ignores SIGCHLD */
};

static uint32_t inode_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint32_t)status.st_ino;
}

/* This process's environment with @setting in place of any of its own, to free(). */
static char **environment_with(char *setting)
{
	size_t count = 0;
	char **copy;

	while (environ && environ[count])
		count++;
	copy = calloc(count + 2, sizeof(*copy));
	if (!copy)
		return NULL;

	copy[0] = setting;
	for (size_t from = 0, to = 1; from < count; from++) {
		if (strncmp(environ[from], VARIABLE "=", sizeof(VARIABLE)) != 0)
			copy[to++] = environ[from];
	}
	return copy;
}

/* Returns an errno. */
static int spawn(struct launch *launch, const char *const argv[])
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	char setting[64], **environment;
	sigset_t no_signals;
	int error;

	snprintf(setting, sizeof(setting), VARIABLE "=%d,%d,%u,%u", launch->zone_fd, launch->sockets[1],
		 launch->zone->client, inode_of(launch->sockets[1]));
	environment = environment_with(setting);
	if (!environment)
		return ENOMEM;

	/* The launching thread may have signals blocked that the host needs. */
	sigemptyset(&no_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	/* Duplicating a descriptor onto itself lets it cross the exec. */
	error = posix_spawn_file_actions_adddup2(&actions, launch->zone_fd, launch->zone_fd) ?:
		posix_spawn_file_actions_adddup2(&actions, launch->sockets[1], launch->sockets[1]) ?:
		posix_spawnp(&launch->pid, argv[0], &actions, &attributes, (char *const *)argv,
			     environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	free(environment);
	return error;
}

/* Kill the child if it still runs. Returns its status, or -1 if another has reaped it. */
static int end_child(const struct launch *launch)
{
	int status = -1;

	if (launch->pidfd >= 0)
		syscall(SYS_pidfd_send_signal, launch->pidfd, SIGKILL, NULL, 0);
	else if (!launch->is_reaped)
		kill(launch->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
	return status;
}

static int fail_ended(const struct launch *launch)
{
	int status = end_child(launch);

	if (status == -1)
		return oz_fail(EHOSTDOWN, "host '%s' ended before it was ready", launch->program);
	if (WIFSIGNALED(status))
		return oz_fail(EHOSTDOWN, "host '%s' was killed by signal %d (%s) before it was ready",
			       launch->program, WTERMSIG(status), strsignal(WTERMSIG(status)));
	return oz_fail(EHOSTDOWN, "host '%s' exited with status %d before it called oz_host_ready()",
		       launch->program, WEXITSTATUS(status));
}

/* Wait for a verdict or for the child's end. Returns an errno. */
static int await_child(struct launch *launch, int timeout_ms)
{
	struct pollfd fds[] = { { launch->sockets[0], POLLIN, 0 }, { launch->pidfd, POLLIN, 0 } };
	uint64_t deadline = oz_deadline(timeout_ms);

	for (;;) {
		int ready = poll(fds, ARRAY_SIZE(fds), timeout_ms);
		uint64_t now = oz_deadline(0);

		if (ready >= 0 || errno != EINTR)
			return ready > 0 ? 0 : ready ? errno : ETIMEDOUT;
		if (timeout_ms > 0)
			timeout_ms = now < deadline ? (int)((deadline - now) / 1000000) : 0;
	}
}

static int await_verdict(struct launch *launch, int timeout_ms, struct oz_client_info *host)
{
	struct verdict verdict = { .client = 0 };
	int error;

	launch->pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);
	error = launch->pidfd < 0 ? errno : await_child(launch, timeout_ms);
	launch->is_reaped = error == ESRCH;
	if (error && !launch->is_reaped) {
		end_child(launch);
		if (error == ETIMEDOUT)
			return oz_fail(error, "host '%s' did not call oz_host_ready() within %d ms",
				       launch->program, timeout_ms);
		return oz_fail_call(NULL, error, "wait for the host");
	}

	if (recv(launch->sockets[0], &verdict, sizeof(verdict) - 1, MSG_DONTWAIT) <= 0)
		return fail_ended(launch);
	if (!verdict.client) {
		end_child(launch);
		return oz_fail(EHOSTDOWN, "host '%s' could not start: %s", launch->program,
			       verdict.reason);
	}

	/* It was ready, even if it has left since. */
	*host = (struct oz_client_info){ .id = verdict.client };
	oz_client_read(launch->zone, verdict.client, host);
	host->pid = launch->pid;
	return 0;
}

int oz_host_launch(struct oz_zone *zone, const char *const argv[], int timeout_ms,
		   struct oz_client_info *host)
{
	struct launch launch = { .zone = zone, .sockets = { -1, -1 }, .pidfd = -1 };
	int ret, error;

	if (!argv || !argv[0])
		return oz_fail(EINVAL, "cannot start a host: no program was given");
	launch.program = argv[0];
	launch.zone_fd = oz_share(zone, zone->flags & OZ_RDONLY);
	if (launch.zone_fd < 0)
		return -1;

	error = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, launch.sockets) ?
		errno : spawn(&launch, argv);
	close(launch.zone_fd);
	if (error)
		ret = oz_fail(error, "cannot start host '%s': %s%s", argv[0], strerror(error),
			      error == ENOENT ? "; if the file is there, the C library for its width is not" : "");
	else
		ret = await_verdict(&launch, timeout_ms, host);

	error = errno;
	close(launch.sockets[0]);
	close(launch.sockets[1]);
	close(launch.pidfd);
	errno = error;
	return ret;
}

/* Returns 0 or a negative errno. */
static int send_verdict(int fd, uint32_t client, const char *reason)
{
	struct verdict verdict = { .client = client };

	snprintf(verdict.reason, sizeof(verdict.reason), "%.1000s", reason);
	return TEMP_FAILURE_RETRY(send(fd, &verdict, sizeof(verdict), MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

struct oz_zone *oz_host_open(unsigned int flags)
{
	static atomic_bool opened;
	char *setting = getenv(VARIABLE);
	unsigned long numbers[4] = { 0 };
	struct oz_zone *zone;

	for (size_t i = 0; setting && i < ARRAY_SIZE(numbers); i++)
		numbers[i] = strtoul(setting + (i && *setting == ','), &setting, 10);
	/* A host's own children inherit the variable, but not the socket. */
	if (!numbers[3] || (!opened && inode_of((int)numbers[1]) != numbers[3])) {
		oz_fail(ENOENT, "this program is a host: a front must start it with oz_host_launch()");
		return NULL;
	}
	/* The descriptors' numbers have other uses by now. */
	if (atomic_exchange(&opened, true)) {
		oz_fail(EALREADY, "a process can call oz_host_open() only once");
		return NULL;
	}

	zone = oz_open_fd((int)numbers[0], flags);
	if (!zone) {
		int error = errno;

		send_verdict((int)numbers[1], 0, oz_last_error());
		errno = error;
		return NULL;
	}
	close((int)numbers[0]);
	fcntl((int)numbers[1], F_SETFD, FD_CLOEXEC);
	zone->verdict_fd = (int)numbers[1];
	zone->front = (uint32_t)numbers[2];
	return zone;
}

uint32_t oz_host_front(const struct oz_zone *zone)
{
	return zone->front;
}

static int answer_front(struct oz_zone *zone, uint32_t client, const char *reason)
{
	int ret, fd = atomic_exchange(&zone->verdict_fd, -1);

	if (fd < 0)
		return oz_fail(EINVAL, "cannot answer the front: this zone is not from oz_host_open(), or has answered already");
	ret = send_verdict(fd, client, reason);
	close(fd);
	if (ret == -EPIPE || ret == -ECONNRESET)
		return oz_fail(EPIPE, "cannot answer the front: it is gone");
	return ret ? oz_fail_call(NULL, -ret, "answer the front") : 0;
}

int oz_host_ready(struct oz_zone *zone)
{
	return answer_front(zone, zone->client, "");
}

int oz_host_fail(struct oz_zone *zone, const char *reason)
{
	return answer_front(zone, 0, reason ?: "it gave no reason");
}
