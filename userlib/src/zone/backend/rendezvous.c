// SPDX-License-Identifier: MIT
/* Finding the keeper that has a name, or starting one. */
#include <string.h>

#include "zone/backend/keeper.h"

/* Each further try means that a rival's zone of this name has come and gone meanwhile. */
#define MOST_BIND_TRIES 1000

/* A new keeper may be killed before it has a standby. One that ends this often cannot run. */
#define MOST_STARTS 3

/* A listing takes a keeper that does not answer in this time to be stuck. */
#define LISTING_PATIENCE_MS 1000

/* The name's file is there, but no keeper. */
#define UNATTENDED 1

/**
 * struct errand - a request to whichever keeper has a name
 * @hello: the request
 * @welcome: its answer
 * @directory: of names, or -1
 * @socket: the name's, there
 * @timeout_ms: for a keeper that is there already
 * @zone: NULL, or the one that is being opened, whose descriptor is then used
 * @fd: otherwise, the socket that is; or -1
 * @was_cut_off: a keeper has gone without answering, perhaps after it did the work
 */
struct errand {
	struct oz_hello hello;
	struct oz_welcome welcome;
	int directory;
	char socket[OZ_SOCKET_NAME_SIZE];
	int timeout_ms;
	struct oz_zone *zone;
	int fd;
	bool was_cut_off;
};

static void end_errand(const struct errand *errand)
{
	oz_os_close(errand->directory);
	oz_os_close(errand->fd);
}

#define ERRAND(name, request) \
	struct errand name OZ_CLEANUP(end_errand) = { .hello.command = (request), .directory = -1, .timeout_ms = -1, .fd = -1 }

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

static int socket_of(const struct errand *errand)
{
	return errand->zone ? errand->zone->fd : errand->fd;
}

/* Give the errand a new socket. With @their_end, that is one of a pair. Needs oz_lock(). */
static int renew_socket(struct errand *errand, int *their_end)
{
	int fd = oz_os_channel_create(their_end);

	if (fd < 0 || errand->zone)
		return fd < 0 ? fd : oz_os_move_fd(fd, errand->zone->fd);
	oz_os_close(errand->fd);
	errand->fd = fd;
	return 0;
}

static int hear(struct errand *errand, int timeout_ms)
{
	return oz_keeper_hear(socket_of(errand), errand->hello.command, timeout_ms, &errand->welcome);
}

/* Connecting is the one way to look for a file that the relay has too. */
static bool has_name_file(const struct errand *errand)
{
	char file[OZ_NAME_FILE_SIZE];

	snprintf(file, sizeof(file), ".%s", errand->socket);
	return oz_os_channel_connect(socket_of(errand), errand->directory, file) != -ENOENT;
}

/* Ask the keeper that listens at the name. Returns its result, -ENOENT or UNATTENDED, with no message. */
static int ask_listener(struct errand *errand)
{
	for (int tries = 0; tries < MOST_BIND_TRIES; tries++) {
		int cancel_state = oz_lock(), ret = renew_socket(errand, NULL);

		oz_unlock(cancel_state);
		ret = ret ?: oz_os_channel_connect(socket_of(errand), errand->directory, errand->socket);
		if (ret == -ENOENT || ret == -ECONNREFUSED)
			return has_name_file(errand) ? UNATTENDED : -ENOENT;
		ret = ret ?: oz_keeper_greet(socket_of(errand), &errand->hello, -1) ?: hear(errand, errand->timeout_ms);
		/* It has ended, or it has died and its successor knows nothing of us. */
		if (ret != -EHOSTDOWN)
			return ret;
		errand->was_cut_off = true;
	}
	return -EADDRINUSE;
}

static int find_keeper(uint32_t reason, char path[OZ_OS_PATH_SIZE])
{
	char *places OZ_CLEANUP(oz_free_memory) = NULL;
	bool is_denied = reason == OZ_REASON_NO_ACCESS;
	int ret = oz_os_keeper_find(path, &places);

	/* Not ENOENT, because to the caller that means a missing zone. */
	if (ret == -ENOENT)
		return oz_fail(is_denied ? -EACCES : -ENODEV,
			       "cannot find objzone-keeper, which holds a zone because %s: looked %s; install it, ship it beside the program, or set OBJZONE_KEEPER to its path%s",
			       oz_reason_text(reason), places,
			       is_denied ? "; or run 'sudo chmod 666 " OBJZONE_DEVICE "'" : "");
	return ret ? oz_fail_call(NULL, ret, "open the zone") : 0;
}

static int start_keeper(struct errand *errand, const char *path)
{
	/* A child of fork() must get neither end, or they would not close when their process dies. */
	int their_end = -1, cancel_state = oz_lock();
	int ret = renew_socket(errand, &their_end) ?: oz_keeper_greet(socket_of(errand), &errand->hello, errand->directory);
	int started = ret ? 0 : oz_os_keeper_start(path, their_end);

	oz_os_close(their_end);
	oz_unlock(cancel_state);
	if (started)
		return oz_fail(started == -EAGAIN || started == -ENOMEM ? started : -ENODEV,
			       "cannot start the keeper '%s': %s%s", path, strerror(-started),
			       started == -ENOENT ? "; if the file is there, the 64-bit C library is not" : "");
	return ret ? oz_fail_call(NULL, ret, "open the zone") : 0;
}

/* Start a keeper for the errand. This explains why none runs, and otherwise gives its bare answer in @result. */
static int ask_new_keeper(struct errand *errand, int *result)
{
	char path[OZ_OS_PATH_SIZE], label[OZ_OS_PATH_SIZE + sizeof("the keeper ''")];
	const struct oz_welcome *welcome = &errand->welcome;
	int ret = find_keeper(errand->hello.reason, path);

	*result = -EHOSTDOWN;
	for (int starts = 0; !ret && *result == -EHOSTDOWN && starts < MOST_STARTS; starts++) {
		errand->was_cut_off |= starts;
		ret = start_keeper(errand, path);
		*result = ret ?: hear(errand, -1);
	}
	if (ret)
		return ret;
	snprintf(label, sizeof(label), "the keeper '%s'", path);
	if (*result == -EPROTO && welcome->version && welcome->version != OBJZONE_PROTOCOL)
		return oz_fail_protocol(label, welcome->version, OZ_KEEPER_REMEDY);
	if (*result == -EHOSTDOWN || *result == -EPROTO)
		return oz_fail(-ENODEV, "%s did not start: run it with --version to see why", label);
	if (*result == -E2BIG)
		return oz_fail(-ENOMEM,
			       "a keeper needs 17/16 of the zone's size and 340 MiB of address space, and files as large: raise 'ulimit -Hv' or 'ulimit -Hf'");
	return *result == -ENOMEDIUM ? oz_fail(-ENODEV, "the keeper needs /proc: mount that") : 0;
}

/* Ask the name's keeper, or a new one if it has a file but none, or if that @may_create it. Results are as above. */
static int run_errand(struct errand *errand, bool may_create, int *result)
{
	for (int tries = 0; tries < MOST_BIND_TRIES; tries++) {
		int ret;

		*result = ask_listener(errand);
		if (*result != UNATTENDED && !(*result == -ENOENT && may_create))
			break;
		ret = ask_new_keeper(errand, result);
		if (ret || *result != -EADDRINUSE)
			return ret;
	}
	return 0;
}

/* The errand is about the zone that has this @name. */
static int address_errand(struct errand *errand, const char *name, char path[OZ_OS_PATH_SIZE], bool may_create)
{
	const char *text = errand->hello.command == OBJZONE_IOC_INFO ? errand->socket : name;

	oz_socket_name(errand->socket, name);
	memcpy(errand->hello.bind.name, text, strlen(text) + 1);
	return open_directory(path, may_create, &errand->directory);
}

static int fail_answer(int error, const struct errand *errand, const struct objzone_bind *bind)
{
	return error == -EPROTO ? oz_fail_keeper(&errand->welcome) : oz_fail_bind(error == -EBUSY ? -EHOSTDOWN : error, bind);
}

int oz_keeper_bind(struct oz_zone *zone, const struct objzone_bind *bind)
{
	bool may_create = bind->flags & OZ_CREATE || !*bind->name;
	ERRAND(errand, OBJZONE_IOC_BIND);
	char path[OZ_OS_PATH_SIZE];
	int ret, result = -ENOENT;

	if (bind->size > OBJZONE_ZONE_MAX)
		return oz_fail_bind(-EFBIG, bind);
	errand.zone = zone;
	errand.hello.reason = zone->reason;
	errand.hello.bind = *bind;
	if (bind->flags & OZ_PRIVATE)
		return ask_new_keeper(&errand, &result) ?: result ? fail_answer(result, &errand, bind) : 0;
	ret = address_errand(&errand, bind->name, path, may_create);
	if (!ret && errand.directory >= 0)
		ret = run_errand(&errand, may_create, &result);
	if (ret || !result)
		return ret;
	return result == -ENOENT ? oz_fail_no_zone(bind->name, path) : fail_answer(result, &errand, bind);
}

static int take_name_file(struct oz_zone *zone, const struct oz_welcome *welcome, const int *fds)
{
	(void)welcome;
	oz_keeper_hold(zone, OZ_HELD_NAME, fds[0]);
	return 0;
}

int oz_keeper_publish(struct oz_zone *zone, const struct objzone_bind *wanted)
{
	struct oz_hello hello = { .command = OBJZONE_IOC_PUBLISH, .bind.flags = wanted->flags & OZ_KEEP };
	ERRAND(errand, OBJZONE_IOC_INFO);
	char path[OZ_OS_PATH_SIZE];
	int ret = address_errand(&errand, wanted->name, path, true);

	if (ret)
		return ret;
	/* A keeper whose last client has just died still has the name. Asking it waits for its end. */
	ret = ask_listener(&errand);
	if (ret != -ENOENT && ret != UNATTENDED)
		return fail_answer(ret ? ret : -EEXIST, &errand, wanted);
	memcpy(hello.bind.name, wanted->name, sizeof(hello.bind.name));
	ret = !oz_keeper_owns_fd(zone) ? -EBADF : oz_keeper_greet(zone->fd, &hello, errand.directory) ?:
	      oz_keeper_hear_files(zone, hello.command, -1, take_name_file);
	if (ret == -EHOSTDOWN)
		return oz_fail_call(zone, ret, "name the zone");
	return ret ? fail_answer(ret, &errand, wanted) : 0;
}

int oz_keeper_remove(const char *name)
{
	ERRAND(look, OBJZONE_IOC_INFO);
	ERRAND(errand, OBJZONE_IOC_REMOVE);
	char path[OZ_OS_PATH_SIZE];
	int ret = address_errand(&look, name, path, false) ?: address_errand(&errand, name, path, false), result = -ENOENT;

	/* Looking first waits for a keeper that is ending. So one that goes in the middle of the removal has done it. */
	if (!ret && look.directory >= 0 && errand.directory >= 0 && ask_listener(&look) != -ENOENT) {
		errand.hello.zone_id = look.welcome.version == OBJZONE_PROTOCOL ? look.welcome.info.zone.id : 0;
		ret = run_errand(&errand, false, &result);
	}
	if (ret || !result || (result == -ENOENT && errand.was_cut_off))
		return ret;
	return result == -EPROTO ? oz_fail_keeper(&errand.welcome) : oz_fail_remove(result, name);
}

struct listing {
	struct errand *errand;
	struct oz_array *zones;
	bool has_failed;
};

/* The directory may be one in which other programs have files too. */
static int list_zone(const char *file, void *arg)
{
	struct listing *listing = arg;
	struct errand *errand = listing->errand;
	struct oz_listed_zone listed;
	int ret, result;

	if (*file != '.' || !oz_is_socket_name(file + 1))
		return 0;
	memcpy(errand->socket, file + 1, sizeof(errand->socket));
	memcpy(errand->hello.bind.name, errand->socket, sizeof(errand->socket));
	ret = run_errand(errand, false, &result);
	/* A new keeper can read what the name's file says of it. */
	if (!ret && result == -ETIMEDOUT)
		ret = ask_new_keeper(errand, &result);
	listing->has_failed = ret;
	/* Games ship keepers of their own, and one of another release must not spoil the list. */
	if (ret || result == -ENOENT || result == -EPROTO || result == -EMEDIUMTYPE)
		return ret;
	if (result && result != -EADDRINUSE)
		return result;
	listed = (struct oz_listed_zone){ errand->welcome.info.zone, OZ_KEEPER, errand->welcome.reason };
	return oz_array_append(listing->zones, &listed);
}

int oz_keeper_list(struct oz_array *zones)
{
	ERRAND(errand, OBJZONE_IOC_INFO);
	struct listing listing = { &errand, zones, false };
	char path[OZ_OS_PATH_SIZE];
	int ret = open_directory(path, false, &errand.directory);

	if (ret || errand.directory < 0)
		return ret;
	errand.timeout_ms = LISTING_PATIENCE_MS;
	ret = oz_os_directory_visit(errand.directory, list_zone, &listing);
	return ret && !listing.has_failed ? oz_fail_errno(ret, "list zones") : ret;
}

/* A zone that is lost, stuck or of another protocol counts, so that an open is refused, and makes no second one. */
bool oz_keeper_has_zone(const char *name)
{
	ERRAND(errand, OBJZONE_IOC_INFO);
	char path[OZ_OS_PATH_SIZE];
	int result = -ENOENT;
	OZ_KEEP_ERROR;

	errand.timeout_ms = LISTING_PATIENCE_MS;
	if (address_errand(&errand, name, path, false) || errand.directory < 0 || run_errand(&errand, false, &result))
		return false;
	return !result || result == -ETIMEDOUT || result == -EPROTO || result == -EMEDIUMTYPE;
}
