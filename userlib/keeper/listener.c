// SPDX-License-Identifier: MIT
/* The zone's name, which is a listening socket in its user's directory. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "keeper.h"

static struct {
	int fd;
	int directory;
	int inotify;
	struct sockaddr_un address;
	struct stat file;
} listener = { .fd = -1, .directory = -1, .inotify = -1 };

/* The directory keeps others out too, but its mode can be changed. */
static bool is_our_user(int fd)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) && peer.uid == geteuid();
}

/* Returns 0 if nobody listens at our address, so that any file there is stale. */
static int check_free(void)
{
	int ret, probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);

	if (probe < 0)
		return -errno;
	if (!connect(probe, (struct sockaddr *)&listener.address, sizeof(listener.address)))
		ret = is_our_user(probe) ? -EEXIST : 0;
	else if (errno == ECONNREFUSED || errno == ENOENT || errno == EPROTOTYPE)
		ret = 0;
	else
		ret = errno == EAGAIN ? -EEXIST : -errno;
	close(probe);
	return ret;
}

/* Needs the name's lock, or we might take a rival that has yet to listen for a stale file. */
static int take_name(void)
{
	int ret = check_free();

	if (ret)
		return ret;
	unlink(listener.address.sun_path);
	listener.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	if (bind(listener.fd, (struct sockaddr *)&listener.address, sizeof(listener.address)) ||
	    lstat(listener.address.sun_path, &listener.file) || listen(listener.fd, SOMAXCONN))
		return -errno;
	return events_watch(listener.fd, NULL);
}

/* Only keepers that want this name take its lock. Whoever has it deletes the file before letting go. */
static int take_name_in_turn(void)
{
	char path[sizeof(listener.address.sun_path) + sizeof(".lock")];
	struct stat status;
	int ret = 0, fd;

	snprintf(path, sizeof(path), "%s.lock", listener.address.sun_path);
	do {
		fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
		if (fd < 0 || flock(fd, LOCK_EX) || fstat(fd, &status)) {
			ret = -errno;
		} else if (status.st_nlink) {
			ret = take_name() ?: 1;
			unlink(path);
		}
		close(fd);
	} while (!ret);
	return min(ret, 0);
}

static bool still_has_file(void)
{
	struct stat file;

	return listener.fd >= 0 && !lstat(listener.address.sun_path, &file) &&
	       file.st_dev == listener.file.st_dev && file.st_ino == listener.file.st_ino;
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* This is async-signal-safe. While we still listen no rival replaces the file, so it needs no lock. */
void listener_unlink(void)
{
	if (still_has_file())
		unlink(listener.address.sun_path);
}

/* The zone becomes private: it loses its name, and ends with its last client. */
void listener_remove(void)
{
	listener_unlink();
	close_fd(&listener.fd);
	close_fd(&listener.directory);
	close_fd(&listener.inotify);
	memset(keeper.about.name, 0, sizeof(keeper.about.name));
	keeper.about.flags = (keeper.about.flags & ~OBJZONE_KEEP) | OBJZONE_PRIVATE;
}

int listener_publish(int directory, const char *name)
{
	char file[OZ_SOCKET_NAME_SIZE];
	int ret;

	listener.directory = openat(directory, ".", O_RDONLY | O_DIRECTORY);
	if (listener.directory < 0)
		return -errno;
	oz_socket_name(file, name);
	listener.address.sun_family = AF_UNIX;
	/* The directory's own path may be too long for a socket's. */
	snprintf(listener.address.sun_path, sizeof(listener.address.sun_path), "/proc/self/fd/%d/%s",
		 listener.directory, file);

	ret = take_name_in_turn();
	if (ret) {
		listener_remove();
		return ret;
	}
	memcpy(keeper.about.name, name, strlen(name) + 1);
	keeper.about.flags &= ~OBJZONE_PRIVATE;
	return 0;
}

void listener_keep(void)
{
	/* A zone that has become private was removed, which also ends its keeping. */
	if (keeper.about.flags & (OBJZONE_KEEP | OBJZONE_PRIVATE))
		return;
	keeper.about.flags |= OBJZONE_KEEP;
	/* Once its file is deleted, as at a logout, nobody could ever remove the zone. */
	listener.inotify = inotify_init1(IN_NONBLOCK);
	inotify_add_watch(listener.inotify, listener.address.sun_path, IN_ATTRIB);
	events_watch(listener.inotify, NULL);
}

void listener_handle_events(void)
{
	struct inotify_event event;
	int fd;

	if (read(listener.inotify, &event, sizeof(event)) > 0 && !still_has_file())
		listener_remove();
	fd = accept(listener.fd, NULL, NULL);
	if (fd < 0)
		return;
	if (is_our_user(fd))
		connection_add(fd);
	else
		close(fd);
}
