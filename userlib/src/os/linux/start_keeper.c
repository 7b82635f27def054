// SPDX-License-Identifier: MIT
/* Finding objzone-keeper, and starting it so that the program never notices a child. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/private.h"

#define KEEPER		"objzone-keeper"
#define STACK_SIZE	0x10000

static bool is_program(const char *path, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode) && !access(path, X_OK);
}

/* Look around @file, which is the program or the library, as a game or an installation lays it out. */
static bool find_near(const char *file, char path[OZ_OS_PATH_SIZE], FILE *tried)
{
	static const char *const places[] = { "", "/..", "/../bin", "/../../bin" };
	struct stat neighbour, status;
	char *directory = stat(file, &neighbour) ? NULL : realpath(file, NULL);
	bool is_found = false;

	if (!directory)
		return false;
	*strrchr(directory, '/') = '\0';
	fprintf(tried, "near %s/, ", directory);
	for (size_t i = 0; !is_found && i < sizeof(places) / sizeof(*places); i++) {
		snprintf(path, OZ_OS_PATH_SIZE, "%s%s/" KEEPER, directory, places[i]);
		/* A program may run from /tmp, where anyone can put a file beside it. */
		is_found = is_program(path, &status) &&
			   (status.st_uid == neighbour.st_uid || status.st_uid == geteuid() || !status.st_uid);
	}
	free(directory);
	return is_found;
}

static bool find_in(const char *directories, char path[OZ_OS_PATH_SIZE])
{
	struct stat status;

	for (size_t length; directories && *directories; directories += length + !!directories[length]) {
		length = strcspn(directories, ":");
		snprintf(path, OZ_OS_PATH_SIZE, "%.*s/" KEEPER, (int)length, directories);
		if (length && is_program(path, &status))
			return true;
	}
	return false;
}

/*
 * After -ENOENT, @places says where it has looked; free() it in any case. This takes the
 * loader's lock, under which a constructor may call the library, so do not hold oz_lock().
 */
int oz_os_keeper_find(char path[OZ_OS_PATH_SIZE], char **places)
{
	const char *chosen = oz_os_setting("OBJZONE_KEEPER");
	Dl_info program, library;
	bool is_found, is_shared;
	OZ_NO_CANCEL;
	size_t size;
	FILE *tried;

	*places = NULL;
	if (chosen)
		return snprintf(path, OZ_OS_PATH_SIZE, "%s", chosen) < OZ_OS_PATH_SIZE ? 0 : -ENAMETOOLONG;
	tried = open_memstream(places, &size);
	if (!tried)
		return -ENOMEM;
	is_shared = dladdr(oz_os_bindir, &library) && dladdr((void *)getauxval(AT_PHDR), &program) &&
		    library.dli_fbase != program.dli_fbase;
	is_found = find_near("/proc/thread-self/exe", path, tried) || (is_shared && find_near(library.dli_fname, path, tried)) ||
		   find_in(oz_os_bindir, path) || find_in(oz_os_setting("PATH"), path);
	fprintf(tried, "in %s and in PATH", oz_os_bindir);
	if (fclose(tried))
		return -ENOMEM;
	return is_found ? 0 : -ENOENT;
}

struct start {
	const char *path;
	int channel;
	volatile int error;
};

/* This child shares the program's memory, and ends at once so that the keeper is nobody's to reap. */
static int start_and_orphan(void *arg)
{
	struct start *start = arg;
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t pid = vfork();

	if (!pid) {
		setsid();
		dup2(start->channel, STDIN_FILENO);
		oz_os_restore_startup_state();
		/* The program's environment is for its own width, and may preload libraries. */
		execve(start->path, (char *const[]){ KEEPER, NULL }, (char *const[]){ NULL });
		start->error = errno;
		_exit(127);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (pid < 0)
		start->error = errno;
	else if (start->error)
		waitpid(pid, NULL, 0);
	_exit(0);
}

/* The keeper gets @channel as its standard input. */
int oz_os_keeper_start(const char *path, int channel)
{
	struct start start = { path, channel, 0 };
	sigset_t all, saved;
	OZ_NO_CANCEL;
	void *stack;
	int pid, ret = oz_os_map_private(STACK_SIZE, &stack);

	if (ret)
		return ret;
	/* None of the program's handlers may run in a child. The keeper unblocks them itself. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	/* With no signal in its flags, the child sends no SIGCHLD, and an ordinary wait() cannot see it. */
	pid = clone(start_and_orphan, (char *)stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &start);
	if (pid < 0)
		start.error = errno;
	else
		waitpid(pid, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	oz_os_unmap(stack, STACK_SIZE);
	return -start.error;
}
