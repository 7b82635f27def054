// SPDX-License-Identifier: MIT
/* Starting a program that inherits a zone, and a socket on which it reports once. */
#include <errno.h>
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

#include "os/private.h"

/* Its value is the zone's descriptor, the socket, the parent's client id and the socket's inode. */
#define VARIABLE "OBJZONE_HOST"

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

/* Whether or not this works, oz_os_child_release() has to follow. */
int oz_os_child_start(struct oz_os_child *child, const char *const argv[], int zone_fd, uint32_t parent)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	char setting[64], **environment;
	sigset_t no_signals;
	int error;

	*child = (struct oz_os_child){ .pidfd = -1, .sockets = { -1, -1 } };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, child->sockets))
		return -errno;
	snprintf(setting, sizeof(setting), VARIABLE "=%d,%d,%u,%u", zone_fd, child->sockets[1], parent,
		 inode_of(child->sockets[1]));
	environment = environment_with(setting);
	if (!environment)
		return -ENOMEM;

	/* The launching thread may have signals blocked that the child needs. */
	sigemptyset(&no_signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &no_signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	/* Duplicating a descriptor onto itself lets it cross the exec. */
	error = posix_spawn_file_actions_adddup2(&actions, zone_fd, zone_fd) ?:
		posix_spawn_file_actions_adddup2(&actions, child->sockets[1], child->sockets[1]) ?:
		posix_spawnp(&child->pid, argv[0], &actions, &attributes, (char *const *)argv, environment);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	free(environment);
	return -error;
}

static int await_report_or_exit(const struct oz_os_child *child, int timeout_ms)
{
	struct pollfd fds[] = { { child->sockets[0], POLLIN, 0 }, { child->pidfd, POLLIN, 0 } };
	uint64_t deadline = oz_os_now_ns() + (uint64_t)timeout_ms * 1000000;

	for (;;) {
		int ready = poll(fds, 2, timeout_ms);
		uint64_t now = oz_os_now_ns();

		if (ready >= 0 || errno != EINTR)
			return ready > 0 ? 0 : ready ? -errno : -ETIMEDOUT;
		if (timeout_ms > 0)
			timeout_ms = now < deadline ? (int)((deadline - now) / 1000000) : 0;
	}
}

/* Returns the length of the child's report, or 0 if it ended without sending one. */
long oz_os_child_receive(struct oz_os_child *child, void *report, size_t size, int timeout_ms)
{
	long ret;

	child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
	ret = child->pidfd < 0 ? -errno : await_report_or_exit(child, timeout_ms);
	child->is_reaped = ret == -ESRCH;
	if (ret && !child->is_reaped)
		return ret;
	ret = recv(child->sockets[0], report, size, MSG_DONTWAIT);
	return ret < 0 ? 0 : ret;
}

/* Kill the child if it still runs, and reap it. This fails if the program has reaped it first. */
int oz_os_child_kill(struct oz_os_child *child, struct oz_os_exit *exit)
{
	int status;

	if (child->pidfd >= 0)
		syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0);
	else if (!child->is_reaped)
		kill(child->pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0)
		return -errno;
	if (WIFSIGNALED(status))
		*exit = (struct oz_os_exit){ 0, WTERMSIG(status), strsignal(WTERMSIG(status)) };
	else
		*exit = (struct oz_os_exit){ .status = WEXITSTATUS(status) };
	return 0;
}

void oz_os_child_release(struct oz_os_child *child)
{
	oz_os_close(child->sockets[0]);
	oz_os_close(child->sockets[1]);
	oz_os_close(child->pidfd);
}

/* In the child. Returns -ENOENT if this process is not one, and -EALREADY the second time. */
int oz_os_inherit(struct oz_os_inheritance *inheritance)
{
	static atomic_bool is_taken;
	char *setting = getenv(VARIABLE);
	unsigned long numbers[4] = { 0 };

	for (size_t i = 0; setting && i < 4; i++)
		numbers[i] = strtoul(setting + (i && *setting == ','), &setting, 10);
	/* The child's own children inherit the variable, but not the socket. */
	if (!numbers[3] || (!is_taken && inode_of((int)numbers[1]) != numbers[3]))
		return -ENOENT;
	/* By a second call, the descriptors' numbers may have other uses. */
	if (atomic_exchange(&is_taken, true))
		return -EALREADY;

	*inheritance = (struct oz_os_inheritance){ (int)numbers[0], (int)numbers[1], (uint32_t)numbers[2] };
	fcntl(inheritance->channel, F_SETFD, FD_CLOEXEC);
	return 0;
}

/* In the child. Returns -EPIPE if the parent is no longer waiting. */
int oz_os_report(int channel, const void *report, size_t size)
{
	if (TEMP_FAILURE_RETRY(send(channel, report, size, MSG_NOSIGNAL)) >= 0)
		return 0;
	return errno == ECONNRESET ? -EPIPE : -errno;
}
