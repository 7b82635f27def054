// SPDX-License-Identifier: MIT
/* Finding the keeper that has a name, or starting one. */
#include <string.h>

#include "zone/backend/keeper.h"

/* Each further try means that a rival's zone of this name has come and gone meanwhile. */
#define MOST_BIND_TRIES 1000

/* A rival has created the zone first. */
#define NAME_IS_TAKEN 1

int oz_keeper_greet(int fd, struct oz_hello *hello, int passed)
{
	hello->version = OBJZONE_PROTOCOL;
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
	if (length != sizeof(*welcome) || welcome->version != OBJZONE_PROTOCOL)
		return -EPROTO;
	return oz_os_error_from_linux(welcome->result);
}

static int ask(int fd, struct oz_hello *hello, int passed, struct oz_welcome *welcome)
{
	return oz_keeper_greet(fd, hello, passed) ?: oz_keeper_hear(fd, welcome, NULL);
}

/* oz_keeper_hear() has given -EPROTO. */
int oz_fail_keeper(const struct oz_welcome *welcome)
{
	return oz_fail_protocol("the zone's keeper", welcome->version,
				"end the programs that use the zone, or build them and this one with one release");
}

static int fail_answer(int error, const struct oz_welcome *welcome, const struct objzone_bind *bind)
{
	return error == -EPROTO ? oz_fail_keeper(welcome) : oz_fail_bind(error, bind);
}

static void close_fd(const int *fd)
{
	oz_os_close(*fd);
}

/* Without @may_create, a directory that is not there is no failure, and leaves @directory as -1. */
static int open_directory(char path[OZ_OS_PATH_SIZE], bool may_create, int *directory)
{
	int fd = oz_os_directory_open(path, may_create);

	*directory = fd < 0 ? -1 : fd;
	if (fd >= 0 || (fd == -ENOENT && !may_create))
		return 0;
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
	int ret = oz_os_channel_create(keeper ? &their_end : NULL), started = 0;

	if (ret >= 0)
		ret = oz_os_move_fd(ret, zone->fd);
	if (!ret && keeper)
		started = oz_os_keeper_start(keeper, their_end);
	oz_os_close(their_end);
	oz_unlock(cancel_state);

	if (started)
		return oz_fail(started == -EAGAIN || started == -ENOMEM ? started : -ENODEV,
			       "cannot start the keeper '%s': %s%s", keeper, strerror(-started),
			       started == -ENOENT ? "; if the file is there, the 64-bit C library is not" : "");
	return ret ? oz_fail_call(NULL, ret, "open the zone") : 0;
}

static int find_keeper(const struct oz_zone *zone, char path[OZ_OS_PATH_SIZE])
{
	char *places OZ_CLEANUP(oz_free_memory) = NULL;
	bool is_denied = zone->reason == OZ_REASON_NO_ACCESS;
	int ret = oz_os_keeper_find(path, &places);

	/* Not ENOENT, because to the caller that means a missing zone. */
	if (ret == -ENOENT)
		return oz_fail(is_denied ? -EACCES : -ENODEV,
			       "cannot find objzone-keeper, which holds a zone because %s: looked %s; install it, ship it beside the program, or set OBJZONE_KEEPER to its path%s",
			       oz_reason_text(zone->reason), places,
			       is_denied ? "; or run 'sudo chmod 666 " OBJZONE_DEVICE "'" : "");
	return ret ? oz_fail_call(NULL, ret, "open the zone") : 0;
}

/* Start a keeper for a new zone. Returns 0, NAME_IS_TAKEN or a failure. */
static int create(struct oz_zone *zone, struct oz_hello *hello, int directory)
{
	char path[OZ_OS_PATH_SIZE], label[OZ_OS_PATH_SIZE + sizeof("the keeper ''")];
	struct oz_welcome welcome = { .version = 0 };
	int ret = find_keeper(zone, path);

	if (!ret)
		ret = renew_socket(zone, path);
	if (ret)
		return ret;

	ret = ask(zone->fd, hello, directory, &welcome);
	if (!ret)
		return 0;
	snprintf(label, sizeof(label), "the keeper '%s'", path);
	if (ret == -EEXIST && !(hello->bind.flags & OZ_EXCL))
		return NAME_IS_TAKEN;
	if (ret == -EHOSTDOWN && hello->bind.flags & OZ_COMMIT)
		return oz_fail_bind(-ENOMEM, &hello->bind);
	if (ret == -EPROTO && welcome.version && welcome.version != OBJZONE_PROTOCOL)
		return oz_fail_protocol(label, welcome.version, OZ_KEEPER_REMEDY);
	if (ret == -EHOSTDOWN || ret == -EPROTO)
		return oz_fail(-ENODEV, "%s did not start: run it with --version to see why", label);
	if (ret == -E2BIG)
		return oz_fail(-ENOMEM,
			       "a keeper needs the zone's size and 305 MiB of address space and of file size: raise 'ulimit -Hv' or 'ulimit -Hf'");
	if (ret == -ENOMEDIUM)
		return oz_fail(-ENODEV, "the keeper needs /proc: mount that");
	return oz_fail_bind(ret, &hello->bind);
}

int oz_keeper_bind(struct oz_zone *zone, const struct objzone_bind *bind)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_BIND, .reason = zone->reason, .bind = *bind };
	bool may_create = bind->flags & OZ_CREATE || !*bind->name;
	int directory OZ_CLEANUP(close_fd) = -1;
	char path[OZ_OS_PATH_SIZE], file[OZ_SOCKET_NAME_SIZE];
	struct oz_welcome welcome = { .version = 0 };
	int ret;

	if (bind->size > OBJZONE_ZONE_MAX)
		return oz_fail_bind(-EFBIG, bind);
	if (bind->flags & OZ_PRIVATE)
		return create(zone, &hello, -1);
	ret = open_directory(path, may_create, &directory);
	if (ret)
		return ret;
	if (directory < 0)
		return oz_fail_no_zone(bind->name, path);

	oz_socket_name(file, bind->name);
	for (int tries = 0; tries < MOST_BIND_TRIES; tries++) {
		ret = ask_at(zone->fd, directory, file, &hello, &welcome);
		if (ret != -ENOENT)
			return ret ? fail_answer(ret, &welcome, bind) : 0;
		if (!may_create)
			return oz_fail_no_zone(bind->name, path);
		ret = create(zone, &hello, directory);
		if (ret != NAME_IS_TAKEN)
			return ret;
		ret = renew_socket(zone, NULL);
		if (ret)
			return ret;
	}
	return oz_fail_bind(-EADDRINUSE, bind);
}

int oz_keeper_publish(struct oz_zone *zone, const struct objzone_bind *wanted)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_INFO, .bind.flags = wanted->flags & OZ_KEEP };
	struct oz_welcome welcome = { .version = 0 };
	int directory OZ_CLEANUP(close_fd) = -1;
	char path[OZ_OS_PATH_SIZE];
	int ret = open_directory(path, true, &directory);

	if (ret)
		return ret;
	memcpy(hello.bind.name, wanted->name, sizeof(hello.bind.name));
	/* A keeper whose last client has just died still has the name. Asking it waits for its end. */
	ret = ask_in_passing(directory, NULL, &hello, &welcome);
	if (ret != -ENOENT)
		return fail_answer(ret ? ret : -EEXIST, &welcome, wanted);
	hello.command = OBJZONE_IOC_PUBLISH;
	ret = oz_keeper_owns_fd(zone) ? ask(zone->fd, &hello, directory, &welcome) : -EBADF;
	return ret ? fail_answer(ret, &welcome, wanted) : 0;
}

int oz_keeper_remove(const char *name)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_REMOVE };
	struct oz_welcome welcome = { .version = 0 };
	int directory OZ_CLEANUP(close_fd) = -1;
	char path[OZ_OS_PATH_SIZE];
	int ret = open_directory(path, false, &directory);

	if (ret)
		return ret;
	memcpy(hello.bind.name, name, strlen(name) + 1);
	ret = directory < 0 ? -ENOENT : ask_in_passing(directory, NULL, &hello, &welcome);
	if (ret == -EPROTO)
		return oz_fail_keeper(&welcome);
	return ret ? oz_fail_remove(ret, name) : 0;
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
	struct oz_welcome welcome = { .version = 0 };
	int ret = ask_in_passing(listing->directory, file, &hello, &welcome);

	/* Games ship keepers of their own, and one of another release must not spoil the list. */
	if (ret)
		return ret == -ENOENT || ret == -EPROTO ? 0 : ret;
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

int oz_keeper_list(struct oz_array *zones)
{
	int directory OZ_CLEANUP(close_fd) = -1;
	char path[OZ_OS_PATH_SIZE];
	int ret = open_directory(path, false, &directory);

	if (ret || directory < 0)
		return ret;
	ret = oz_os_directory_visit(directory, list_if_ours, &(struct listing){ directory, zones });
	return ret ? oz_fail_errno(ret, "list zones") : 0;
}

/* A keeper of another protocol counts, so that an open is refused, and makes no second zone. */
bool oz_keeper_has_zone(const char *name)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_INFO };
	char path[OZ_OS_PATH_SIZE];
	int ret, directory OZ_CLEANUP(close_fd) = oz_os_directory_open(path, false);
	struct oz_welcome welcome;

	if (directory < 0)
		return false;
	memcpy(hello.bind.name, name, strlen(name) + 1);
	ret = ask_in_passing(directory, NULL, &hello, &welcome);
	return !ret || ret == -EPROTO;
}
