// SPDX-License-Identifier: MIT
/* The directory in which a user's keepers have their sockets. Nobody else may be able to enter it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/private.h"

/* Any user can take names in /tmp, so there are this many to try. */
#define MOST_ALTERNATIVES 100000U

/* Returns a descriptor, or -EPERM if the directory is not this user's alone. */
static int open_private(const char *path, bool may_create, int flags)
{
	struct stat status;
	OZ_FD_GUARD;
	int fd;

	if (may_create && !mkdir(path, 0700))
		chmod(path, 0700);
	else if (may_create && errno != EEXIST)
		return -errno;
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH)))
		return oz_os_fd_raise(fd);
	oz_os_close(fd);
	return -EPERM;
}

/* Whoever was in the way may have gone since, so a directory that is in use has to be looked for. */
static int open_alternative(char path[OZ_OS_PATH_SIZE])
{
	int fd = -ENOENT;
	glob_t found;

	snprintf(path, OZ_OS_PATH_SIZE, "/tmp/objzone-%u.*", geteuid());
	if (glob(path, 0, NULL, &found))
		return fd;
	for (size_t i = 0; fd < 0 && i < found.gl_pathc; i++) {
		snprintf(path, OZ_OS_PATH_SIZE, "%s", found.gl_pathv[i]);
		fd = open_private(path, false, O_NOFOLLOW);
	}
	globfree(&found);
	return fd;
}

static bool is_taken(int error)
{
	return error == -EPERM || error == -EACCES || error == -ENOTDIR || error == -ELOOP;
}

static int open_in_tmp(char path[OZ_OS_PATH_SIZE], bool may_create)
{
	int fd, length = snprintf(path, OZ_OS_PATH_SIZE, "/tmp/objzone-%u", geteuid());

	fd = open_private(path, false, O_NOFOLLOW);
	if (fd == -ENOENT || is_taken(fd))
		fd = open_alternative(path);
	if (fd != -ENOENT && !is_taken(fd))
		return fd;

	/* Processes that race here try the same names in the same order, and so agree. */
	snprintf(path, OZ_OS_PATH_SIZE, "/tmp/objzone-%u", geteuid());
	fd = may_create ? open_private(path, true, O_NOFOLLOW) : -ENOENT;
	for (unsigned int number = 1; is_taken(fd) && !access("/tmp", W_OK) && number <= MOST_ALTERNATIVES; number++) {
		sprintf(path + length, ".%u", number);
		fd = open_private(path, true, O_NOFOLLOW);
	}
	return fd;
}

/* Returns a descriptor. @path gets the directory's name in any case. */
int oz_os_directory_open(char path[OZ_OS_PATH_SIZE], bool may_create)
{
	const char *chosen = oz_os_setting("OBJZONE_DIR"), *runtime = oz_os_setting("XDG_RUNTIME_DIR");
	struct stat status;
	OZ_NO_CANCEL;

	/* After su or sudo, the runtime directory may still be the first user's. */
	if (!chosen && (!runtime || *runtime != '/' || stat(runtime, &status) || status.st_uid != geteuid()))
		return open_in_tmp(path, may_create);
	if (snprintf(path, OZ_OS_PATH_SIZE, chosen ? "%s" : "%s/objzone", chosen ?: runtime) >= OZ_OS_PATH_SIZE)
		return -ENAMETOOLONG;
	return open_private(path, may_create, chosen ? 0 : O_NOFOLLOW);
}

/* Call @visit for each plain file, until it returns other than 0, and return that. */
int oz_os_directory_visit(int directory, int (*visit)(const char *file, void *arg), void *arg)
{
	struct dirent **entries;
	int count, ret = 0;
	OZ_NO_CANCEL;

	{
		OZ_FD_GUARD;

		count = scandirat(directory, ".", &entries, NULL, NULL);
	}
	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		if (!ret && (entries[i]->d_type == DT_REG || entries[i]->d_type == DT_UNKNOWN))
			ret = visit(entries[i]->d_name, arg);
		free(entries[i]);
	}
	free(entries);
	return ret;
}
