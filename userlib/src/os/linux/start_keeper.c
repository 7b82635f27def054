// SPDX-License-Identifier: MIT
/* Finding objzone-keeper, and starting it so that the program never notices a child. */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/private.h"

#define KEEPER		"objzone-keeper"
#define STACK_SIZE	0x10000

static bool is_program(const char *path, struct stat *status, FILE *tried)
{
	if (stat(path, status) || !S_ISREG(status->st_mode))
		return false;
	if (!access(path, X_OK))
		return true;
	fprintf(tried, "where %s is not executable, ", path);
	return false;
}

/*
 * The directory of the file that is mapped at @address, to free(), or NULL. The loader's name for
 * that file may be relative, and /proc/self/exe may be the loader.
 */
static char *directory_of(uintptr_t address, struct stat *file)
{
	FILE *maps = oz_os_open_stream("/proc/thread-self/maps");
	char *line = NULL, *path = NULL, *directory = NULL;
	size_t room = 0;

	if (!maps)
		return NULL;
	while (!path && getline(&line, &room, maps) > 0) {
		if (strtoumax(line, &path, 16) > address || strtoumax(path + 1, NULL, 16) <= address)
			path = NULL;
	}
	path = path ? strchr(path, '/') : NULL;
	if (path && !stat(strsep(&(char *){ path }, "\n"), file))
		directory = strndup(path, (size_t)(strrchr(path, '/') - path));
	free(line);
	fclose(maps);
	return directory;
}

/* Look around the program and then the library, as a game or an installation lays them out. */
static bool find_near(char path[OZ_OS_PATH_SIZE], FILE *tried)
{
	static const char *const places[] = { "", "/..", "/../bin", "/../../bin" };
	struct stat neighbours[2], status;
	char *directories[] = { directory_of(getauxval(AT_PHDR), &neighbours[0]),
				directory_of((uintptr_t)oz_os_bindir, &neighbours[1]) };
	bool is_found = false;

	for (size_t i = 0; !is_found && i < 2; i++) {
		if (!directories[i] || (i && directories[0] && !strcmp(directories[0], directories[1])))
			continue;
		fprintf(tried, "near %s/, ", directories[i]);
		for (size_t place = 0; !is_found && place < sizeof(places) / sizeof(*places); place++) {
			snprintf(path, OZ_OS_PATH_SIZE, "%s%s/" KEEPER, directories[i], places[place]);
			/* A program may run from /tmp, where anyone can put a file beside it. */
			is_found = is_program(path, &status, tried) &&
				   (status.st_uid == neighbours[i].st_uid || status.st_uid == geteuid() || !status.st_uid);
		}
	}
	free(directories[0]);
	free(directories[1]);
	return is_found;
}

static bool find_in(const char *directories, char path[OZ_OS_PATH_SIZE], FILE *tried)
{
	struct stat status;

	for (size_t length; directories && *directories; directories += length + !!directories[length]) {
		length = strcspn(directories, ":");
		snprintf(path, OZ_OS_PATH_SIZE, "%.*s/" KEEPER, (int)length, directories);
		if (length && is_program(path, &status, tried))
			return true;
	}
	return false;
}

/* After -ENOENT, @places says where it has looked; free() it in any case. */
int oz_os_keeper_find(char path[OZ_OS_PATH_SIZE], char **places)
{
	const char *chosen = oz_os_setting("OBJZONE_KEEPER");
	OZ_NO_CANCEL;
	bool is_found;
	size_t size;
	FILE *tried;

	*places = NULL;
	if (chosen)
		return snprintf(path, OZ_OS_PATH_SIZE, "%s", chosen) < OZ_OS_PATH_SIZE ? 0 : -ENAMETOOLONG;
	tried = open_memstream(places, &size);
	if (!tried)
		return -ENOMEM;
	is_found = find_near(path, tried) || find_in(oz_os_bindir, path, tried) ||
		   find_in(oz_os_setting("PATH"), path, tried);
	fprintf(tried, "in %s and in PATH", oz_os_bindir);
	if (fclose(tried))
		return -ENOMEM;
	return is_found ? 0 : -ENOENT;
}

/*
 * The two children below share the program's memory, so they must not enter a sanitizer's wrapper
 * for any function. ThreadSanitizer's would, for one, turn vfork() into fork(). Hence the raw
 * system calls, and this name, which glibc exports and no sanitizer wraps.
 */
extern __typeof__(clone) __clone;

struct start {
	const char *path;
	int channel;
	char *stack;
	volatile int error;
};

static int become_keeper(void *arg)
{
	/* The program's environment is for its own width, and may preload libraries. */
	static char *const argv[] = { KEEPER, NULL }, *const environment[] = { NULL };
	struct start *start = arg;

	setsid();
	syscall(SYS_dup3, start->channel, STDIN_FILENO, 0);
	oz_os_restore_startup_resources();
	syscall(SYS_execve, start->path, argv, environment);
	start->error = errno;
	return 127;
}

/* This child ends at once, so that the keeper is nobody's to reap. */
static int start_and_orphan(void *arg)
{
	struct start *start = arg;
	int pid = __clone(become_keeper, start->stack + STACK_SIZE / 2, CLONE_VM | CLONE_VFORK | SIGCHLD, start);

	if (pid < 0)
		start->error = errno;
	else if (start->error)
		syscall(SYS_wait4, pid, NULL, 0, NULL);
	return 0;
}

/* The keeper gets @channel as its standard input. */
int oz_os_keeper_start(const char *path, int channel)
{
	struct start start = { .path = path, .channel = channel };
	sigset_t all, saved;
	OZ_NO_CANCEL;
	void *stack;
	int pid, ret = oz_os_map_private(STACK_SIZE, &stack);

	if (ret)
		return ret;
	start.stack = stack;
	/* None of the program's handlers may run in a child. The keeper unblocks them itself. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	/* With no signal in its flags, the child sends no SIGCHLD, and an ordinary wait() cannot see it. */
	pid = __clone(start_and_orphan, start.stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &start);
	if (pid < 0)
		start.error = errno;
	else
		waitpid(pid, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	oz_os_unmap(stack, STACK_SIZE);
	return -start.error;
}
