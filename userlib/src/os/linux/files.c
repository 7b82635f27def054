// SPDX-License-Identifier: MIT
/* Descriptors, and replacing a file so that a crash leaves either the old one or the new. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/private.h"

/* Returns a descriptor. */
int oz_os_open_to_read(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* These two return how many bytes they moved, which may be fewer than @size. */
long oz_os_read(int fd, void *bytes, size_t size)
{
	long done = TEMP_FAILURE_RETRY(read(fd, bytes, size));

	return done < 0 ? -errno : done;
}

long oz_os_write(int fd, const void *bytes, size_t size)
{
	long done = TEMP_FAILURE_RETRY(write(fd, bytes, size));

	return done < 0 ? -errno : done;
}

/* A negative @fd does nothing. */
void oz_os_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

/* Put the file of @from in place of that of @to. @from is closed in any case. */
int oz_os_move_fd(int from, int to)
{
	int ret = dup3(from, to, O_CLOEXEC) < 0 ? -errno : 0;

	close(from);
	return ret;
}

static int refuse(struct oz_os_replacement *file, int error, const char *cause)
{
	file->cause = cause;
	return error;
}

static int open_directory(struct oz_os_replacement *file, const char *path)
{
	char *slash;

	/* Resolving the path replaces the target of a symbolic link, and not the link. */
	file->path = realpath(path, NULL);
	if (!file->path && errno == ENOENT)
		file->path = strdup(path);
	if (!file->path)
		return -errno;

	slash = strrchr(file->path, '/');
	file->name = slash ? slash + 1 : file->path;
	if (!*file->name)
		return refuse(file, *file->path ? -EISDIR : -ENOENT, "that names no file");
	if (slash)
		*slash = '\0';
	file->directory = open(slash ? (*file->path ? file->path : "/") : ".",
			       O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (file->directory < 0)
		return refuse(file, -errno, errno == ENOENT ? "its directory does not exist" : NULL);
	return 0;
}

static int create_temporary(struct oz_os_replacement *file, mode_t mode)
{
	unsigned long long random = 0;

	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		return -errno;
	snprintf(file->temporary, sizeof(file->temporary), ".objzone-%016llx.tmp", random);
	file->fd = openat(file->directory, file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return 0;
	*file->temporary = '\0';
	return -errno;
}

/* Whether or not this works, oz_os_replace_end() has to follow. */
int oz_os_replace_begin(struct oz_os_replacement *file, const char *path)
{
	struct stat old;
	int ret;

	*file = (struct oz_os_replacement){ .fd = -1, .directory = -1 };
	ret = open_directory(file, path);
	if (ret)
		return ret;
	if (fstatat(file->directory, file->name, &old, AT_SYMLINK_NOFOLLOW))
		return create_temporary(file, DEFFILEMODE);

	if (S_ISLNK(old.st_mode))
		return refuse(file, -ENOENT, "it is a symbolic link that leads nowhere");
	if (!S_ISREG(old.st_mode))
		return refuse(file, S_ISDIR(old.st_mode) ? -EISDIR : -EINVAL,
			      "it exists, and is not a regular file");
	if (faccessat(file->directory, file->name, W_OK, AT_EACCESS))
		return -errno;
	ret = create_temporary(file, old.st_mode & ACCESSPERMS);
	/* The umask may have narrowed the mode. A file system without modes refuses, which is harmless. */
	if (!ret)
		fchmod(file->fd, old.st_mode & ACCESSPERMS);
	return ret;
}

/* Give the new file its name, once it is safely on disk. */
int oz_os_replace_commit(struct oz_os_replacement *file)
{
	if (fsync(file->fd) || renameat(file->directory, file->temporary, file->directory, file->name))
		return -errno;
	*file->temporary = '\0';
	return fsync(file->directory) ? -errno : 0;
}

/* This removes a new file that was not committed. */
void oz_os_replace_end(struct oz_os_replacement *file)
{
	if (*file->temporary)
		unlinkat(file->directory, file->temporary, 0);
	oz_os_close(file->fd);
	oz_os_close(file->directory);
	free(file->path);
}
