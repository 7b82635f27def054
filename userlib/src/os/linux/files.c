// SPDX-License-Identifier: MIT
/*
 * Descriptors. Programs write to 1 and 2 whether or not those are open, and dup2() onto 0 to
 * 2 without looking. A shell script does the same with 3 to 9. So ours are never among them.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/private.h"

#define LOWEST_FD 10

/*
 * A new descriptor gets the lowest free number, where another thread could write to it before
 * it has been raised. Using an O_PATH descriptor fails just as using a closed one does.
 */
struct oz_os_fd_guard oz_os_fd_guard_begin(void)
{
	struct oz_os_fd_guard guard = { { false } };
	OZ_NO_CANCEL;
	int fd;

	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		guard.is_plugged[fd] = true;
	oz_os_close(fd);
	return guard;
}

void oz_os_fd_guard_end(const struct oz_os_fd_guard *guard)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		/* Another thread may have put a file of its own there by now. */
		if (guard->is_plugged[fd] && (fcntl(fd, F_GETFL) & (O_PATH | O_ACCMODE)) == O_PATH)
			oz_os_close(fd);
	}
}

/* Returns the number to use in place of @fd. A negative @fd is passed on. */
int oz_os_fd_raise(int fd)
{
	int raised;

	if (fd < 0 || fd >= LOWEST_FD)
		return fd;
	raised = fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_FD);
	/* A process that may have hardly any descriptors has to take what it gets. */
	if (raised < 0 && fd > STDERR_FILENO)
		return fd;
	oz_os_close(fd);
	return raised < 0 ? -EMFILE : raised;
}

/* Returns a descriptor. This and the next two are cancellation points, and can give -EINTR. */
int oz_os_open_to_read(const char *path)
{
	OZ_FD_GUARD;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : oz_os_fd_raise(fd);
}

/* These two return how many bytes they moved, which may be fewer than @size. */
long oz_os_read(int fd, void *bytes, size_t size)
{
	long done = read(fd, bytes, size);

	return done < 0 ? -errno : done;
}

long oz_os_write(int fd, const void *bytes, size_t size)
{
	long done = write(fd, bytes, size);

	return done < 0 ? -errno : done;
}

/* A negative @fd does nothing. Since this runs in cleanups, it leaves errno as it was. */
void oz_os_close(int fd)
{
	int saved_errno = errno;
	OZ_NO_CANCEL;

	if (fd >= 0)
		close(fd);
	errno = saved_errno;
}

/* closefrom(), which glibc has only from 2.34 on. */
void oz_os_close_from(int lowest)
{
	const struct dirent *entry;
	DIR *open_fds;

	/* That leaves a number for the directory, even at the limit on open files. */
	close(lowest);
	open_fds = opendir("/proc/self/fd");
	if (!open_fds)
		return;
	while ((entry = readdir(open_fds))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd >= lowest && fd != dirfd(open_fds))
			close(fd);
	}
	closedir(open_fds);
}

/* Put the file of @from in place of that of @to. @from is closed in any case. */
int oz_os_move_fd(int from, int to)
{
	int ret = dup3(from, to, O_CLOEXEC) < 0 ? -errno : 0;

	oz_os_close(from);
	return ret;
}

/* A number that differs between the files that are open, or 0 if @fd is not. It is async-signal-safe. */
uint64_t oz_os_file_id(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_dev << 40 ^ status.st_ino;
}

/* Read exactly @size bytes from a file in memory. */
int oz_os_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	OZ_NO_CANCEL;
	long done = pread(fd, bytes, size, (off_t)offset);

	return done < 0 ? -errno : (size_t)done == size ? 0 : -EIO;
}

/*
 * Narrow a range of a file to its first hole, or else to an empty range at its end. SEEK_HOLE
 * would go on beyond the range, through all of a full zone. This is async-signal-safe.
 */
int oz_os_find_hole(int fd, uint32_t *offset, uint32_t *length)
{
	off_t start = *offset, end = start + *length, data = end, page = getpagesize();

	while (start < end && (data = lseek(fd, start, SEEK_DATA)) == start)
		start = MIN((start / page + 1) * page, end);
	if (data < 0 && errno != ENXIO)
		return -errno;
	*offset = (uint32_t)start;
	*length = (uint32_t)((data > start ? MIN(data, end) : end) - start);
	return 0;
}

/* As fopen() to read, but on a descriptor that is out of the program's way. */
FILE *oz_os_open_stream(const char *path)
{
	int fd = oz_os_open_to_read(path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		oz_os_close(fd);
	return file;
}

/* One line on the standard error, for what no call can return. */
/* Not through stdio, whose lock a thread may hold while it allocates. */
void oz_os_complain(const char *message)
{
	OZ_NO_CANCEL;

	dprintf(STDERR_FILENO, "objzone: %s\n", message);
}
