// SPDX-License-Identifier: MIT
/* Starting a program that inherits a zone, and a socket on which it reports once. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/private.h"

/* Its value is the zone's descriptor, the socket, the parent's client id and the socket's inode. */
#define VARIABLE "OBJZONE_HOST"

#define POLL_MS			10
/* A process that is stuck in the kernel must not hold the launcher up for ever. */
#define MOST_KILL_PASSES	100

/* In a child: that of its channel, by which it notices if the program has closed that. */
static uint32_t channel_inode;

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

/* posix_spawn() cannot set limits, CPUs or a personality. Returns the child's pid. */
static __attribute__((noinline)) int spawn(const char *const argv[], char **environment, int zone_fd,
					   int channel)
{
	volatile int error = 0;
	sigset_t all, none, saved;
	pid_t pid;

	/* None of the program's handlers may run in a child that shares its memory. */
	sigfillset(&all);
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid = vfork();
	if (!pid) {
		fcntl(zone_fd, F_SETFD, 0);
		fcntl(channel, F_SETFD, 0);
		oz_os_restore_startup_state();
		sigprocmask(SIG_SETMASK, &none, NULL);
		execvpe(argv[0], (char *const *)argv, environment);
		error = errno;
		_exit(127);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (pid < 0)
		error = errno;
	else if (error)
		waitpid(pid, NULL, 0);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error ? -error : pid;
}

static int make_channel(int sockets[2])
{
	OZ_FD_GUARD;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	sockets[0] = oz_os_fd_raise(sockets[0]);
	sockets[1] = oz_os_fd_raise(sockets[1]);
	return sockets[0] < 0 || sockets[1] < 0 ? -EMFILE : 0;
}

/* @child is OZ_OS_NO_CHILD. Whether or not this works, oz_os_child_release() has to follow. */
int oz_os_child_start(struct oz_os_child *child, const char *const argv[], int zone_fd, uint32_t parent)
{
	char **environment;
	OZ_NO_CANCEL;
	int ret;

	ret = make_channel(child->sockets);
	if (ret)
		return ret;
	snprintf(child->setting, sizeof(child->setting), VARIABLE "=%d,%d,%u,%u", zone_fd, child->sockets[1],
		 parent, inode_of(child->sockets[1]));
	environment = environment_with(child->setting);
	if (!environment)
		return -ENOMEM;
	ret = spawn(argv, environment, zone_fd, child->sockets[1]);
	free(environment);
	if (ret < 0)
		return ret;
	child->pid = ret;
	return 0;
}

/* Returns 1 if it has, and -ECHILD if the program has reaped it too. This reaps nothing. */
static int has_ended(const struct oz_os_child *child)
{
	siginfo_t info = { .si_pid = 0 };

	return waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) ? -ECHILD : !!info.si_pid;
}

/*
 * Returns the length of the child's report, or 0 if it ended without sending one. This is a
 * cancellation point. It asks about the child now and then, since some sandboxes forbid pidfds.
 */
long oz_os_child_receive(struct oz_os_child *child, void *report, size_t size, int timeout_ms,
			 bool (*is_interrupted)(void))
{
	uint64_t deadline = timeout_ms < 0 ? UINT64_MAX : oz_os_now_ns() + (uint64_t)timeout_ms * 1000000;

	for (;;) {
		bool is_over = has_ended(child);
		long length = recv(child->sockets[0], report, size, MSG_DONTWAIT);

		if (length > 0 || is_over)
			return length > 0 ? length : 0;
		if (oz_os_now_ns() >= deadline)
			return -ETIMEDOUT;
		if (is_interrupted())
			return -EINTR;
		poll(&(struct pollfd){ child->sockets[0], POLLIN, 0 }, 1, POLL_MS);
	}
}

/* Returns 0 if that cannot be found out. */
static int32_t parent_of(int32_t pid)
{
	char path[sizeof("/proc/-2147483648/stat")], text[256] = "", *name_end;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = oz_os_open_to_read(path);
	name_end = oz_os_read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	oz_os_close(fd);
	/* The state comes first, as one letter. */
	return name_end && strlen(name_end) > 3 ? (int32_t)strtol(name_end + 3, NULL, 10) : 0;
}

/* This still shows once the processes in between have ended. */
static bool has_environment_of(const struct oz_os_child *child, int32_t pid)
{
	char path[sizeof("/proc/-2147483648/environ")], *setting = NULL;
	bool is_found = false;
	size_t room = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	file = oz_os_open_stream(path);
	if (!file)
		return false;
	while (!is_found && getdelim(&setting, &room, '\0', file) > 0)
		is_found = !strcmp(setting, child->setting);
	free(setting);
	fclose(file);
	return is_found;
}

/* Kill process @pid if it descends from the child, and return whether it did. */
bool oz_os_child_kill_descendant(const struct oz_os_child *child, int32_t pid)
{
	int32_t ancestor = pid;
	OZ_NO_CANCEL;

	/* A process may have overwritten its environment, or hidden it. */
	while (child->pid && ancestor > 1 && ancestor != child->pid)
		ancestor = parent_of(ancestor);
	return pid > 0 && ((child->pid && ancestor == child->pid) || has_environment_of(child, pid)) &&
	       !kill(pid, SIGKILL);
}

/*
 * A process group would be simpler, but the terminal would then withhold Ctrl-C and input
 * from the host, and from a debugger in front of it. Returns whether there was any.
 */
static bool kill_descendants(const struct oz_os_child *child)
{
	int fd = oz_os_open_to_read("/proc");
	DIR *processes = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	bool has_killed = false;

	if (!processes) {
		oz_os_close(fd);
		return false;
	}
	while ((entry = readdir(processes)))
		has_killed |= oz_os_child_kill_descendant(child, (int32_t)strtol(entry->d_name, NULL, 10));
	closedir(processes);
	return has_killed;
}

/* Kill the child and all that it has started, and reap it. This fails if the program did that first. */
int oz_os_child_kill(struct oz_os_child *child, struct oz_os_exit *exit)
{
	OZ_NO_CANCEL;
	int status, ret = has_ended(child);

	/* Once the child has been reaped, its id may be another's. */
	if (ret >= 0) {
		kill(child->pid, SIGKILL);
		ret = TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0 ? -ECHILD : 0;
	}
	child->pid = 0;
	/* A process shows no environment in the middle of an exec, so one empty pass is not enough. */
	for (int passes = 0, empty = 0; empty < 2 && passes < MOST_KILL_PASSES; passes++) {
		empty = kill_descendants(child) ? 0 : empty + 1;
		oz_os_sleep_us(POLL_MS * 1000);
	}
	if (ret)
		return ret;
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

	channel_inode = (uint32_t)numbers[3];
	*inheritance = (struct oz_os_inheritance){ (int)numbers[0], (int)numbers[1], (uint32_t)numbers[2] };
	fcntl(inheritance->channel, F_SETFD, FD_CLOEXEC);
	return 0;
}

/* In the child. Returns -EPIPE if the parent is no longer waiting. */
int oz_os_report(int channel, const void *report, size_t size)
{
	OZ_NO_CANCEL;

	if (inode_of(channel) != channel_inode)
		return -EBADF;
	if (TEMP_FAILURE_RETRY(send(channel, report, size, MSG_NOSIGNAL)) >= 0)
		return 0;
	return errno == ECONNRESET ? -EPIPE : -errno;
}

/* Close the channel, unless its number has another use by now. */
void oz_os_report_end(int channel)
{
	if (channel >= 0 && inode_of(channel) == channel_inode)
		oz_os_close(channel);
}
