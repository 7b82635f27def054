// SPDX-License-Identifier: MIT
/* Finding the keeper that has a name, or starting one. */
#include <string.h>

#include "zone/keeper.h"

/* Each further try means that a rival's zone of this name has come and gone meanwhile. */
#define MOST_BIND_TRIES 1000

int oz_keeper_greet(int fd, struct oz_hello *hello, int passed)
{
	hello->version = OZ_PROTOCOL_VERSION;
	hello->width = 8 * sizeof(void *);
	return oz_os_channel_send(fd, hello, sizeof(*hello), passed);
}

/* Wait for the answer, and return its result. @passed is as for oz_os_channel_receive(). */
int oz_keeper_hear(int fd, struct oz_welcome *welcome, int *passed)
{
	long length;

	oz_os_channel_await(fd);
	length = oz_os_channel_receive(fd, welcome, sizeof(*welcome), passed);
	if (length < 0)
		return (int)length;
	if (length != sizeof(*welcome) || welcome->version != OZ_PROTOCOL_VERSION)
		return -EPROTO;
	return oz_os_error_from_linux(welcome->result);
}

static int ask(int fd, struct oz_hello *hello, int passed, struct oz_welcome *welcome)
{
	return oz_keeper_greet(fd, hello, passed) ?: oz_keeper_hear(fd, welcome, NULL);
}

static void close_fd(const int *fd)
{
	oz_os_close(*fd);
}

/* Without @may_create, a directory that is not there gives -ENOENT and no message. */
static int open_directory(char path[OZ_OS_PATH_SIZE], bool may_create)
{
	int fd = oz_os_directory_open(path, may_create);

	if (fd >= 0 || (fd == -ENOENT && !may_create))
		return fd;
	/* Not ENOENT, because to the caller that means a missing zone. */
	return oz_fail(fd == -ENOENT ? -ENOTDIR : fd,
		       "cannot use '%s' for the names of zones: %s; set OBJZONE_DIR to a directory that only you can write to",
		       path, fd == -EPERM ? "it is another user's, or others can write to it" : strerror(-fd));
}

/* Use @fd, which is not yet connected, to ask the keeper at @file. One that is ending counts as none. */
static int ask_at(int fd, int directory, const char *file, struct oz_hello *hello, struct oz_welcome *welcome)
{
	int ret = oz_os_channel_connect(fd, directory, file) ?: ask(fd, hello, -1, welcome);

	return ret == -EHOSTDOWN ? -ENOENT : ret;
}

/* The same for a request that makes no client. With no @file, that of the name in @hello. */
static int ask_in_passing(int directory, const char *file, struct oz_hello *hello, struct oz_welcome *welcome)
{
	int fd OZ_CLEANUP(close_fd) = oz_os_channel_create(NULL);
	char hashed[OZ_SOCKET_NAME_SIZE];

	oz_socket_name(hashed, hello->bind.name);
	return fd < 0 ? fd : ask_at(fd, directory, file ?: hashed, hello, welcome);
}

/* Put a new socket at the zone's descriptor. With a @keeper, start that at its other end. */
static int renew_socket(struct oz_zone *zone, const char *keeper)
{
	/* A child of fork() must get neither end, or they would not close when their process dies. */
	int their_end = -1, cancel_state = oz_lock();
	int ret = oz_os_channel_create(keeper ? &their_end : NULL);

	if (ret >= 0)
		ret = oz_os_move_fd(ret, zone->fd);
	if (!ret && keeper && (ret = oz_os_keeper_start(keeper, their_end)))
		ret = oz_fail(ret == -EAGAIN || ret == -ENOMEM ? ret : -ENODEV, "cannot start the keeper '%s': %s%s",
			      keeper, strerror(-ret),
			      ret == -ENOENT ? "; if the file is there, the 64-bit C library is not" : "");
	oz_os_close(their_end);
	oz_unlock(cancel_state);
	return ret;
}

static int create(struct oz_zone *zone, struct oz_hello *hello, int directory)
{
	char *places OZ_CLEANUP(oz_free_memory) = NULL;
	bool is_denied = zone->reason == OZ_REASON_NO_ACCESS;
	struct oz_welcome welcome;
	char path[OZ_OS_PATH_SIZE];
	int ret = oz_os_keeper_find(path, &places);

	/* Where nothing can hold a zone, programs for release 1.0 expect these numbers. */
	if (ret == -ENOENT)
		return oz_fail(is_denied ? -EACCES : -ENODEV,
			       "cannot find objzone-keeper, which holds a zone because %s: looked %s; install it, ship it beside the program, or set OBJZONE_KEEPER to its path%s",
			       oz_reason_text(zone->reason), places,
			       is_denied ? "; or run 'sudo chmod 666 " OBJZONE_DEVICE "'" : "");
	ret = ret ?: renew_socket(zone, path) ?: ask(zone->fd, hello, directory, &welcome);
	if (ret == -EHOSTDOWN && hello->bind.flags & OZ_COMMIT)
		return -ENOMEM;
	if (ret == -EHOSTDOWN || ret == -EPROTO)
		return oz_fail(-ENODEV, "the keeper '%s' did not start: run it with --version to see why", path);
	if (ret == -E2BIG)
		return oz_fail(-ENOMEM,
			       "a keeper needs the zone's size and 305 MiB of address space and of file size: raise 'ulimit -Hv' or 'ulimit -Hf'");
	if (ret == -ENOMEDIUM)
		return oz_fail(-ENODEV, "the keeper needs /proc: mount that");
	return ret;
}

int oz_keeper_bind(struct oz_zone *zone, const struct objzone_bind *bind)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_BIND, .reason = zone->reason, .bind = *bind };
	bool may_create = bind->flags & OZ_CREATE || !*bind->name;
	int directory OZ_CLEANUP(close_fd) = -1;
	char path[OZ_OS_PATH_SIZE], file[OZ_SOCKET_NAME_SIZE];
	struct oz_welcome welcome;
	int ret;

	if (bind->size > OBJZONE_ZONE_MAX)
		return -EFBIG;
	if (bind->flags & OZ_PRIVATE)
		return create(zone, &hello, -1);
	directory = open_directory(path, may_create);
	if (directory < 0)
		return directory == -ENOENT ? oz_fail_no_zone(bind->name, path) : directory;

	oz_socket_name(file, bind->name);
	for (int tries = 0; tries < MOST_BIND_TRIES; tries++) {
		ret = ask_at(zone->fd, directory, file, &hello, &welcome);
		if (ret != -ENOENT)
			return ret;
		if (!may_create)
			return oz_fail_no_zone(bind->name, path);
		ret = create(zone, &hello, directory);
		if (ret != -EEXIST || bind->flags & OZ_EXCL)
			return ret;
		ret = renew_socket(zone, NULL);
		if (ret)
			return ret;
	}
	return -EADDRINUSE;
}

int oz_keeper_publish(struct oz_zone *zone, const struct objzone_publish *args)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_INFO, .bind.flags = args->flags };
	char path[OZ_OS_PATH_SIZE];
	int ret, directory OZ_CLEANUP(close_fd) = open_directory(path, true);
	struct oz_welcome welcome;

	if (directory < 0)
		return directory;
	memcpy(hello.bind.name, args->name, sizeof(hello.bind.name));
	/* A keeper whose last client has just died still has the name. Asking it waits for its end. */
	ret = ask_in_passing(directory, NULL, &hello, &welcome);
	if (ret != -ENOENT)
		return ret ?: -EEXIST;
	hello.command = OBJZONE_IOC_PUBLISH;
	return oz_keeper_owns_fd(zone) ? ask(zone->fd, &hello, directory, &welcome) : -EBADF;
}

int oz_keeper_remove(const struct objzone_name *args)
{
	char path[OZ_OS_PATH_SIZE];
	int directory OZ_CLEANUP(close_fd) = open_directory(path, false);
	struct oz_hello hello = { .command = OBJZONE_IOC_REMOVE };
	struct oz_welcome welcome;

	memcpy(hello.bind.name, args->name, sizeof(hello.bind.name));
	return directory < 0 ? directory : ask_in_passing(directory, NULL, &hello, &welcome);
}

struct listing {
	int directory;
	struct oz_array *zones;
};

static int list_zone(const char *file, void *arg)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_INFO };
	const struct listing *listing = arg;
	struct oz_listed_zone listed;
	struct oz_welcome welcome;
	int ret = ask_in_passing(listing->directory, file, &hello, &welcome);

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	listed = (struct oz_listed_zone){ welcome.info.zone, OZ_KEEPER, welcome.reason };
	return oz_array_append(listing->zones, &listed);
}

static bool is_hashed(const char *file)
{
	return strspn(file, "0123456789abcdef") == OZ_SOCKET_NAME_SIZE - 1 && !file[OZ_SOCKET_NAME_SIZE - 1];
}

/* The directory may be one in which other programs have sockets too. */
static int list_if_ours(const char *file, void *listing)
{
	return is_hashed(file) ? list_zone(file, listing) : 0;
}

int oz_keeper_list(const char *name, struct oz_array *zones)
{
	char path[OZ_OS_PATH_SIZE];
	int directory OZ_CLEANUP(close_fd) = open_directory(path, false);
	struct listing listing = { directory, zones };
	char file[OZ_SOCKET_NAME_SIZE];

	if (directory < 0)
		return directory == -ENOENT ? 0 : directory;
	if (!name)
		return oz_os_directory_visit(directory, list_if_ours, &listing);
	oz_socket_name(file, name);
	return list_zone(file, &listing);
}
