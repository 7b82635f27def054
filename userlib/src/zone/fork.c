// SPDX-License-Identifier: MIT
/*
 * The process's list of open zones, and what fork() does to them.
 *
 * A child that kept its parent's descriptor would keep a dead parent's client alive. So
 * descriptors are made and closed under oz_lock(), which fork() holds, and the child
 * swaps each one that is in the list for a client of its own.
 */
#include "zone/private.h"

/* All three are under oz_lock(). */
static LIST_HEAD(, oz_zone) open_zones;
static bool has_fork_handlers;
static int fork_cancel_state;

static int become_own_client(struct oz_zone *zone)
{
	int ret;

	if (!zone->backend->owns_fd(zone))
		return -EBADF;

	ret = zone->backend->connect(zone->fd, zone->flags & OZ_RDONLY, &zone->client);
	if (ret >= 0)
		ret = oz_os_move_fd(ret, zone->fd) ?: oz_zone_map_status(zone);
	if (ret)
		oz_os_close(zone->fd);
	return ret;
}

static void for_each_view(void (*action)(struct oz_view *view))
{
	struct oz_zone *zone;

	LIST_FOREACH(zone, &open_zones, link) {
		if (zone->view)
			action(zone->view);
	}
}

static void before_fork(void)
{
	fork_cancel_state = oz_lock();
	for_each_view(oz_view_lock);
}

static void after_fork_in_parent(void)
{
	for_each_view(oz_view_unlock);
	oz_unlock(fork_cancel_state);
}

static void after_fork_in_child(void)
{
	struct oz_zone *zone;
	int saved_errno = errno;

	for_each_view(oz_view_unlock);
	LIST_FOREACH(zone, &open_zones, link) {
		oz_layers_forked(zone);
		/* The child does not inherit this mapping. */
		zone->status = NULL;
		zone->registered_id = 0;
		if (zone->fd < 0)
			continue;

		/* A zone that is not ready belongs to a thread that the child does not have. */
		if (zone->ready)
			zone->fork_error = become_own_client(zone);
		else
			oz_os_close(zone->fd);
		if (zone->fork_error || !zone->ready) {
			zone->fd = -1;
			zone->client = 0;
		}
	}
	oz_unlock(fork_cancel_state);
	errno = saved_errno;
}

/* Make a client, and return its descriptor. Needs oz_lock(). */
static int connect_locked(const struct oz_backend *backend, int from_fd, bool readonly)
{
	int fd = backend->connect(from_fd, readonly, NULL);
	struct oz_zone *zone;

	/* A zone that still has this number has lost its descriptor, and must not use the new one. */
	LIST_FOREACH(zone, &open_zones, link) {
		if (fd >= 0 && zone->fd == fd)
			zone->fd = -1;
	}
	return fd;
}

/* Forget @zone's descriptor if the program has closed it. Needs oz_lock(). */
void oz_process_check_fd(struct oz_zone *zone)
{
	if (zone->ready && !zone->backend->owns_fd(zone))
		zone->fd = -1;
}

/* Give @zone a client: of @from_fd's zone, or of none yet if that is negative. Quiet. */
int oz_process_add(struct oz_zone *zone, int from_fd)
{
	int ret = -ENOMEM, cancel_state = oz_lock();
	struct oz_zone *other;

	LIST_FOREACH(other, &open_zones, link) {
		if (from_fd >= 0 && other->fd == from_fd)
			oz_process_check_fd(other);
	}
	if (!has_fork_handlers)
		has_fork_handlers = !oz_os_at_fork(before_fork, after_fork_in_parent, after_fork_in_child);
	if (has_fork_handlers)
		ret = connect_locked(zone->backend, from_fd, zone->flags & OZ_RDONLY);
	if (ret >= 0) {
		zone->fd = ret;
		LIST_INSERT_HEAD(&open_zones, zone, link);
	}
	oz_unlock(cancel_state);
	return ret < 0 ? ret : 0;
}

/* Returns the descriptor of a new client of @zone, which is the caller's to close. Quiet. */
int oz_process_share(struct oz_zone *zone, bool readonly)
{
	int cancel_state = oz_lock();
	int fd = zone->fd < 0 ? -EBADF : connect_locked(zone->backend, zone->fd, readonly);

	oz_unlock(cancel_state);
	return fd;
}

void oz_process_remove(struct oz_zone *zone)
{
	int cancel_state = oz_lock();

	oz_process_check_fd(zone);
	LIST_REMOVE(zone, link);
	oz_os_close(zone->fd);
	oz_unlock(cancel_state);
}
