/* SPDX-License-Identifier: GPL-2.0 */
/* Reaching a keeper as the library would not: as a process, and on a bare socket. */
#ifndef KEEPERS_H
#define KEEPERS_H

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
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

static inline void kill_keeper(pid_t adopted)
{
	MUST(!kill(adopted, SIGKILL) && status_of(adopted) == SIGKILL);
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
