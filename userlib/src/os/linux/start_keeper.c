// SPDX-License-Identifier: MIT
/* Finding objzone-keeper, and starting it. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/private.h"

#define KEEPER "objzone-keeper"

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
 * that file may be relative, and /proc/self/exe may be the loader. If an update has replaced the
 * file, @file describes its successor.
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
	if (path)
		*(strstr(path, " (deleted)\n") ?: strchrnul(path, '\n')) = '\0';
	/* With no successor, only this user's keeper or root's will do. */
	if (path && stat(path, file))
		file->st_uid = 0;
	if (path)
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
 * The keeper gets @channel as its standard input, where its first request has to be by now. It
 * forks at once, and its first process ends. The program may reap that before we do.
 */
int oz_os_keeper_start(const char *path, int channel)
{
	char scheduling[OZ_OS_SCHEDULING_SIZE];
	/* The program's environment is for its own width, and may preload libraries. */
	char *const argv[] = { KEEPER, NULL }, *const environment[] = { oz_os_pass_scheduling(scheduling) ? scheduling : NULL, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	OZ_NO_CANCEL;
	sigset_t all;
	pid_t pid;
	int error;

	/* No signal for the program's group may end the keeper before it has left that. */
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO) ?:
		posix_spawn(&pid, path, &actions, &attributes, argv, environment);
	if (!error)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -error;
}
