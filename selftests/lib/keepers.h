/* SPDX-License-Identifier: GPL-2.0 */
/* Reaching a keeper as the library would not: as a process, and on a bare socket. */
#ifndef KEEPERS_H
#define KEEPERS_H

#include <dirent.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "helpers.h"
#include "zone/backend/protocol.h"

/* Work in a new directory, with the zones' names in "zones" below it. */
static inline void use_own_directory(void)
{
	char path[PATH_MAX], *scratch;

	enter_scratch();
	scratch = getcwd(NULL, 0);
	snprintf(path, sizeof(path), "%s/zones", scratch);
	free(scratch);
	MUST(!setenv("OBJZONE_DIR", path, 1) && !setenv("OBJZONE_BACKEND", "keeper", 1));
}

static inline struct sockaddr_un address_of(const char *name)
{
	struct sockaddr_un address = { AF_UNIX, "zones/" };

	oz_socket_name(address.sun_path + strlen("zones/"), name);
	return address;
}

/* Returns a socket, or -1. */
static inline int connect_to(const char *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_of(name);

	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

static inline pid_t keeper_of(const char *name)
{
	int fd = connect_to(name);
	struct ucred peer;

	MUST(!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) && !close(fd));
	return peer.pid;
}

/* Keepers that start from now on become this process's children, to wait for and to trace. */
static inline void adopt_keepers(void)
{
	MUST(!prctl(PR_SET_CHILD_SUBREAPER, 1));
}

static inline int status_of(pid_t adopted)
{
	int status;

	MUST(waitpid(adopted, &status, 0) == adopted);
	return status;
}

/* A keeper's only child. It is 0 while there is none. */
static inline pid_t child_of(pid_t keeper)
{
	char path[64], text[16] = "";
	FILE *children;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", keeper, keeper);
	children = fopen(path, "re");
	MUST(children);
	if (!fgets(text, sizeof(text), children))
		*text = '\0';
	fclose(children);
	return (pid_t)strtol(text, NULL, 10);
}

static inline pid_t standby_of(pid_t keeper)
{
	pid_t standby;

	while (!(standby = child_of(keeper)))
		sched_yield();
	return standby;
}

/* Returns its successor, which may have yet to notice. */
static inline pid_t kill_keeper(pid_t adopted)
{
	pid_t standby = standby_of(adopted);

	MUST(!kill(adopted, SIGKILL) && status_of(adopted) == SIGKILL);
	return standby;
}

static inline void stop_keeper(pid_t adopted)
{
	int status;

	MUST(!kill(adopted, SIGSTOP) && waitpid(adopted, &status, WUNTRACED) == adopted && WIFSTOPPED(status));
}

/* The keeper is stopped first, or it would start another standby. */
static inline void kill_keeper_and_standby(pid_t adopted)
{
	pid_t standby = standby_of(adopted);

	stop_keeper(adopted);
	MUST(!kill(standby, SIGKILL) && !kill(adopted, SIGKILL));
	MUST(status_of(adopted) == SIGKILL && status_of(standby) == SIGKILL);
}

static inline void trace(pid_t adopted)
{
	MUST(!ptrace(PTRACE_SEIZE, adopted, NULL, NULL) && !ptrace(PTRACE_INTERRUPT, adopted, NULL, NULL));
	MUST(WIFSTOPPED(status_of(adopted)));
}

static inline void step(pid_t traced)
{
	MUST(!ptrace(PTRACE_SINGLESTEP, traced, NULL, NULL) && WIFSTOPPED(status_of(traced)));
}

/* It is -1 if there is no such directory. */
static inline int count_files(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, NULL);

	for (int i = 0; i < count; i++)
		free(entries[i]);
	if (count >= 0)
		free(entries);
	return count < 0 ? -1 : count - 2;
}

static inline uint64_t status_number(pid_t pid, const char *key)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return read_number(path, key);
}

#endif /* KEEPERS_H */
