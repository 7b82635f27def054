// SPDX-License-Identifier: MIT
/*
 * The process's list of open zones, and what fork() does to them.
 *
 * A child that kept its parent's descriptor would keep a dead parent's client alive. So
 * descriptors are made and closed under oz_lock(), which fork() keeps clear of, and the child
 * swaps each one that is in the list for a client of its own. A zone in private memory has no
 * descriptor: the child has a copy of it, and goes on there as the same client.
 */
#include "zone/annex/tally.h"

/* A child whose keeper is stuck for this long goes on as no client. */
#define CHILD_PATIENCE_MS 2000

/* Under oz_lock(). */
static LIST_HEAD(, oz_zone) open_zones;

uint32_t oz_process_next_serial(void)
{
	static _Atomic uint32_t serials;

	return atomic_fetch_add(&serials, 2) + 1;
}

/* Any zone but @owner that still has this number has lost its descriptor, and must not use the new one. */
static void claim_fd(const struct oz_zone *owner, int fd)
{
	struct oz_zone *zone;

	LIST_FOREACH(zone, &open_zones, link) {
		if (zone == owner || fd < 0)
			continue;
		if (zone->fd == fd)
			zone->fd = -1;
		for (size_t i = 0; i < ARRAY_SIZE(zone->held); i++) {
			if (zone->held[i].fd == fd)
				zone->held[i].fd = -1;
		}
	}
}

/* The back end has given @zone new descriptors. Needs oz_lock(). */
void oz_process_claim_held(struct oz_zone *zone)
{
	for (size_t i = 0; i < ARRAY_SIZE(zone->held); i++)
		claim_fd(zone, zone->held[i].id ? zone->held[i].fd : -1);
}

static int attach(struct oz_zone *zone, int timeout_ms)
{
	return zone->backend->attach ? zone->backend->attach(zone, timeout_ms) : 0;
}

/* Returns @fd, or closes it and fails. */
static int confirm(const struct oz_backend *backend, int fd, int from_fd, int timeout_ms, uint32_t *client)
{
	int ret = fd >= 0 && backend->confirm ? backend->confirm(fd, from_fd, timeout_ms, client) : 0;

	if (ret)
		oz_os_close(fd);
	return ret ?: fd;
}

static int become_own_client(struct oz_zone *zone)
{
	int ret;

	if (!zone->backend->owns_fd(zone))
		return -EBADF;

	ret = zone->backend->connect(zone->fd, zone->flags & OZ_RDONLY, &zone->client);
	ret = confirm(zone->backend, ret, zone->fd, CHILD_PATIENCE_MS, &zone->client);
	if (ret >= 0)
		ret = oz_os_move_fd(ret, zone->fd) ?: attach(zone, CHILD_PATIENCE_MS) ?: oz_zone_map_status(zone);
	if (ret)
		oz_os_close(zone->fd);
	return ret;
}

/* The zone's private state cannot be trusted, not even to be freed. */
static void abandon(struct oz_zone *zone)
{
	for (int id = 0; id < OZ_LAYERS; id++)
		zone->states[id] = NULL;
	zone->common_tally = NULL;
	if (zone->view)
		zone->size = 0;
	zone->view = NULL;
	zone->serial = oz_process_next_serial();
	memset(zone->busy, 0, sizeof(zone->busy));
	zone->fork_error = -EDEADLK;
	oz_zone_check_fd(zone);
	oz_os_close(zone->fd);
	zone->fd = -1;
	zone->client = 0;
}

static void shared_zone_forked(struct oz_zone *zone, bool is_consistent)
{
	oz_layers_forked(zone);
	oz_work_forked(zone);
	if (zone->backend->forked)
		zone->backend->forked(zone);
	/* The child does not inherit this mapping. */
	zone->status = NULL;
	zone->is_registered = false;
	zone->serial = oz_process_next_serial();
	if (!is_consistent)
		abandon(zone);
	if (zone->fd < 0)
		return;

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

static void private_zone_forked(struct oz_zone *zone, bool is_consistent)
{
	if (!is_consistent) {
		oz_layers_forked(zone);
		abandon(zone);
	} else if (zone->ready && zone->backend->forked) {
		zone->backend->forked(zone);
	}
}

static void after_fork_in_child(void)
{
	struct oz_zone *zone;
	bool is_consistent;

	/* An earlier handler's call has done this already. */
	if (!oz_thread_is_forking())
		return;
	OZ_KEEP_ERROR;
	is_consistent = oz_fork_end_in_child();
	LIST_FOREACH(zone, &open_zones, link) {
		if (oz_zone_is_shared(zone))
			shared_zone_forked(zone, is_consistent);
		else
			private_zone_forked(zone, is_consistent);
	}
}

static void before_fork(void)
{
	struct oz_zone *zone;
	int cancel_state;

	oz_fork_catch_up();
	oz_fork_begin(after_fork_in_child);

	/* A child's handler may run before ours, and must not act as the parent on a fast path. */
	cancel_state = oz_lock();
	LIST_FOREACH(zone, &open_zones, link) {
		zone->cache_offset = 0;
		zone->holder_offset = 0;
		zone->registered_id = 0;
	}
	oz_unlock(cancel_state);
}

int oz_process_init(void)
{
	static atomic_bool has_handlers;

	if (!atomic_exchange(&has_handlers, true) &&
	    oz_os_at_fork(before_fork, oz_fork_end_in_parent, after_fork_in_child)) {
		has_handlers = false;
		return oz_fail_errno(-ENOMEM, "open the zone");
	}
	oz_fork_catch_up();
	return 0;
}

/* The earlier that our handlers are registered, the closer to the fork itself they run. */
static __attribute__((constructor(101))) void init_early(void)
{
	oz_process_init();
}

/* Make a client, and return its descriptor. Needs oz_lock(). */
static int connect_locked(const struct oz_backend *backend, int from_fd, bool readonly)
{
	int fd = backend->connect(from_fd, readonly, NULL);

	claim_fd(NULL, fd);
	return fd;
}

/* List @zone. If it can be shared, give it a client: of @from_fd's zone, or else of none yet. */
int oz_process_add(struct oz_zone *zone, int from_fd)
{
	int ret = 0, cancel_state = oz_lock();
	struct oz_zone *other;

	zone->serial = oz_process_next_serial();
	LIST_FOREACH(other, &open_zones, link) {
		if (from_fd >= 0 && other->fd == from_fd)
			oz_zone_check_fd(other);
	}
	if (oz_zone_is_shared(zone)) {
		ret = connect_locked(zone->backend, from_fd, zone->flags & OZ_RDONLY);
		zone->fd = ret;
	}
	if (ret >= 0)
		LIST_INSERT_HEAD(&open_zones, zone, link);
	oz_unlock(cancel_state);
	if (ret < 0 || from_fd < 0 || !zone->backend->confirm)
		return ret < 0 ? ret : 0;

	ret = zone->backend->confirm(zone->fd, from_fd, -1, NULL);
	if (ret)
		oz_process_remove(zone);
	return ret;
}

/* @zone's client has been given a zone. */
int oz_process_attach(struct oz_zone *zone)
{
	int ret = attach(zone, -1);

	return ret ? oz_fail_call(NULL, ret, "open the zone") : 0;
}

/* Returns the descriptor of a new client of @zone, which is the caller's to close. */
int oz_process_share(struct oz_zone *zone, bool readonly)
{
	int cancel_state = oz_lock();
	int fd;

	oz_zone_check_fd(zone);
	fd = zone->fd < 0 ? -EBADF : connect_locked(zone->backend, zone->fd, readonly);
	oz_unlock(cancel_state);
	fd = confirm(zone->backend, fd, zone->fd, -1, NULL);
	return fd < 0 ? oz_fail_call(zone, fd, "share the zone") : fd;
}

void oz_process_remove(struct oz_zone *zone)
{
	int cancel_state = oz_lock();

	oz_zone_check_fd(zone);
	LIST_REMOVE(zone, link);
	oz_os_close(zone->fd);
	oz_unlock(cancel_state);
}
