// SPDX-License-Identifier: MIT
/*
 * Replacing a file so that a crash leaves either the old one or the new.
 *
 * The new file has no name while it is written, so a kill leaves nothing behind. It needs a
 * temporary one just before the rename, and all along on a file system without O_TMPFILE. Its
 * writer holds a lock on it, so the next save in that directory can tell a leftover, and
 * removes it.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/private.h"

static int refuse(struct oz_os_replacement *file, int error, const char *cause)
{
	file->cause = cause;
	return error;
}

/* Returns a descriptor. */
static int open_high(int directory, const char *path, int flags, mode_t mode)
{
	OZ_FD_GUARD;
	int fd = (int)TEMP_FAILURE_RETRY(openat(directory, path, flags | O_CLOEXEC, mode));

	return fd < 0 ? -errno : oz_os_fd_raise(fd);
}

static int open_directory(struct oz_os_replacement *file, const char *path)
{
	const char *directory = ".";
	char *slash;

	/* Resolving the path replaces the target of a symbolic link, and not the link. */
	file->place.path = realpath(path, NULL);
	if (!file->place.path && errno == ENOENT)
		file->place.path = strdup(path);
	if (!file->place.path)
		return -errno;

	slash = strrchr(file->place.path, '/');
	file->place.name = slash ? slash + 1 : file->place.path;
	if (!*file->place.name)
		return refuse(file, *file->place.path ? -EISDIR : -ENOENT, "that names no file");
	if (slash)
		*slash = '\0';
	if (slash)
		directory = *file->place.path ? file->place.path : "/";

	file->place.directory = open_high(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY, 0);
	/* A directory that may be written and not listed can take a save, but cannot be synced. */
	if (file->place.directory == -EACCES)
		file->place.directory = open_high(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
	if (file->place.directory < 0)
		return refuse(file, file->place.directory,
			      file->place.directory == -ENOENT ? "its directory does not exist" : NULL);
	return 0;
}

/* Whether the temporary name leads to the file of @fd. */
static bool is_named(const struct oz_os_replacement *file, int fd)
{
	struct stat named, opened;

	return !fstatat(file->place.directory, file->place.temporary, &named, AT_SYMLINK_NOFOLLOW) &&
	       !fstat(fd, &opened) && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static bool remove_leftover(const struct oz_os_replacement *file)
{
	int fd = open_high(file->place.directory, file->place.temporary, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0);
	bool is_removed = fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB) && is_named(file, fd) &&
			  !unlinkat(file->place.directory, file->place.temporary, 0);

	oz_os_close(fd);
	return is_removed;
}

static int link_unnamed(struct oz_os_replacement *file, mode_t unused)
{
	char path[sizeof("/proc/thread-self/fd/2147483647")];

	(void)unused;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", file->fd);
	return linkat(AT_FDCWD, path, file->place.directory, file->place.temporary, AT_SYMLINK_FOLLOW) ? -errno : 0;
}

static int create_named(struct oz_os_replacement *file, mode_t mode)
{
	int fd = open_high(file->place.directory, file->place.temporary, O_WRONLY | O_CREAT | O_EXCL, mode);

	if (fd < 0)
		return fd;
	/* Until it is locked, another save can take it for a leftover. */
	if ((flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) || !is_named(file, fd)) {
		oz_os_close(fd);
		return -EEXIST;
	}
	file->fd = fd;
	return 0;
}

/* Have @make give the file the first temporary name that no running save has. */
static int name_temporary(struct oz_os_replacement *file, int (*make)(struct oz_os_replacement *, mode_t),
			  mode_t mode)
{
	unsigned int number = 0;
	int ret;

	do {
		snprintf(file->place.temporary, sizeof(file->place.temporary), ".objzone-%u.tmp", number);
		ret = make(file, mode);
		number += ret == -EEXIST && !remove_leftover(file);
	} while (ret == -EEXIST);
	if (ret)
		*file->place.temporary = '\0';
	return ret;
}

static int create_temporary(struct oz_os_replacement *file, mode_t mode)
{
	file->fd = open_high(file->place.directory, ".", O_RDWR | O_TMPFILE, mode);
	if (file->fd < 0)
		return name_temporary(file, create_named, mode);
	flock(file->fd, LOCK_EX);
	return 0;
}

/* Whether or not this works, oz_os_replace_end() has to follow. */
int oz_os_replace_begin(struct oz_os_replacement *file, const char *path)
{
	struct stat old;
	OZ_NO_CANCEL;
	int ret;

	*file = (struct oz_os_replacement){ .fd = -1, .place.directory = -1 };
	ret = open_directory(file, path);
	if (ret)
		return ret;
	if (fstatat(file->place.directory, file->place.name, &old, AT_SYMLINK_NOFOLLOW))
		return create_temporary(file, DEFFILEMODE);

	if (S_ISLNK(old.st_mode))
		return refuse(file, -ENOENT, "it is a symbolic link that leads nowhere");
	if (!S_ISREG(old.st_mode))
		return refuse(file, S_ISDIR(old.st_mode) ? -EISDIR : -EINVAL,
			      "it exists, and is not a regular file");
	if (faccessat(file->place.directory, file->place.name, W_OK, AT_EACCESS))
		return -errno;
	ret = create_temporary(file, old.st_mode & ACCESSPERMS);
	/* The umask may have narrowed the mode. A file system without modes refuses, which is harmless. */
	if (!ret)
		fchmod(file->fd, old.st_mode & ACCESSPERMS);
	return ret;
}

/* A file system that has no way to sync is as safe as it can be. */
static int sync_if_possible(int fd)
{
	if (!TEMP_FAILURE_RETRY(fsync(fd)))
		return 0;
	return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS || errno == EBADF ? 0 : -errno;
}

/* For a sandbox that has no /proc, or that forbids links. */
static int copy_to_named(struct oz_os_replacement *file)
{
	int ret, unnamed = file->fd;
	struct stat status;
	off_t done = 0;

	ret = fstat(unnamed, &status) ? -errno : name_temporary(file, create_named, status.st_mode & ACCESSPERMS);
	if (ret)
		return ret;
	fchmod(file->fd, status.st_mode & ACCESSPERMS);
	while (!ret && done < status.st_size) {
		long sent = TEMP_FAILURE_RETRY(sendfile(file->fd, unnamed, &done, 1 << 30));

		ret = sent > 0 ? 0 : sent ? -errno : -EIO;
	}
	oz_os_close(unnamed);
	return ret ?: sync_if_possible(file->fd);
}

/* Give the new file its name, once it is safely on disk. The caller has written @size bytes to it. */
int oz_os_replace_commit(struct oz_os_replacement *file, uint64_t size)
{
	OZ_NO_CANCEL;
	int ret;

	/* No number is safe from a program that writes to a descriptor after closing it. */
	if (lseek(file->fd, 0, SEEK_CUR) != (off_t)size)
		return refuse(file, -EBADF, "the program wrote to the new file's descriptor, or closed it");
	ret = sync_if_possible(file->fd);
	if (!ret && !*file->place.temporary && name_temporary(file, link_unnamed, 0))
		ret = copy_to_named(file);
	if (ret)
		return ret;
	/* That happens if machines share the directory, but not their locks. */
	if (!is_named(file, file->fd))
		return refuse(file, -ENOENT, "another program removed the new file");
	if (renameat(file->place.directory, file->place.temporary, file->place.directory, file->place.name))
		return -errno;
	*file->place.temporary = '\0';
	ret = sync_if_possible(file->place.directory);
	return ret ? refuse(file, ret, "it is in place, but its directory could not be written to disk") : 0;
}

/* This removes a new file that was not committed. It leaves errno as it was. */
void oz_os_replace_end(struct oz_os_replacement *file)
{
	int saved_errno = errno;

	if (*file->place.temporary && is_named(file, file->fd))
		unlinkat(file->place.directory, file->place.temporary, 0);
	oz_os_close(file->fd);
	oz_os_close(file->place.directory);
	free(file->place.path);
	errno = saved_errno;
}
