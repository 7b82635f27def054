// SPDX-License-Identifier: MIT
/* The process's open zones, and what happens to them at fork, thread exit and dlclose. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "heap/cache.h"
#include "zone/pin.h"

_Thread_local struct oz_thread oz_thread __attribute__((tls_model("initial-exec"))) = {
	.caches = &oz_no_cache,
};

/* Guards the list of zones and their lists of caches. fork() holds it. */
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, oz_zone) open_zones;

static pthread_once_t init_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static atomic_bool initialized;

/* open() and close() are cancellation points, and a cancelled thread would keep the lock. */
int oz_lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&process_lock);
	return cancel_state;
}

void oz_unlock(int cancel_state)
{
	pthread_mutex_unlock(&process_lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void end_thread(void *unused)
{
	int cancel_state = oz_lock();

	(void)unused;
	oz_cache_end_thread();
	oz_unlock(cancel_state);
	free(oz_thread.error);
	oz_thread.error = NULL;
}

/* Swap the inherited descriptor, which would keep a dead parent alive, for a new client. */
static int become_own_client(struct oz_zone *zone)
{
	int ret, minted;

	if (!oz_device_is_ours(zone))
		return -EBADF;

	minted = oz_device_mint(zone->fd, zone->flags & OZ_RDONLY, &zone->client);
	ret = minted;
	if (minted >= 0) {
		ret = dup3(minted, zone->fd, O_CLOEXEC) < 0 ? -errno : oz_device_map_anchor(zone);
		close(minted);
	}
	if (ret)
		close(zone->fd);
	return ret;
}

static int fork_cancel_state;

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
		oz_cache_forget_zone(zone);
		oz_exports_forget(zone);
		zone->anchor = NULL;
		zone->enrolled = 0;
		/* Another thread may have been half-way through moving the list, so it is not freed. */
		zone->peers = (struct oz_peers){ .known = NULL };
		if (zone->fd < 0)
			continue;

		/* A zone that is not ready belongs to a thread that the child does not have. */
		if (zone->ready)
			zone->fork_error = -become_own_client(zone);
		else
			close(zone->fd);
		if (zone->fork_error || !zone->ready) {
			zone->fd = -1;
			zone->client = 0;
		}
	}
	oz_unlock(fork_cancel_state);
	errno = saved_errno;
}

static void init(void)
{
	initialized = !pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) &&
		      !pthread_key_create(&thread_key, end_thread);
}

/*
 * Linked into a plug-in, this code can be unloaded before threads that used it
 * exit. libc drops the fork handlers by itself, but not the key's destructor.
 */
static __attribute__((destructor)) void unload(void)
{
	if (atomic_exchange(&initialized, false))
		pthread_key_delete(thread_key);
}

/* Have this thread's state cleaned up when it exits. Returns 0, or nonzero if it cannot be. */
int oz_thread_watch(void)
{
	pthread_once(&init_once, init);
	return !initialized || pthread_setspecific(thread_key, &oz_thread);
}

/*
 * @fd has just been given out. A zone that still has that number lost its own
 * descriptor, and must not take another client's for it. Needs oz_lock().
 */
void oz_process_saw_fd(int fd)
{
	struct oz_zone *zone;

	LIST_FOREACH(zone, &open_zones, link) {
		if (zone->fd == fd)
			zone->fd = -1;
	}
}

static void forget_if_replaced(int fd)
{
	struct oz_zone *zone;

	LIST_FOREACH(zone, &open_zones, link) {
		if (zone->fd == fd && zone->ready && !oz_device_is_ours(zone))
			zone->fd = -1;
	}
}

/*
 * Give @zone a descriptor: the device, or a new client of @from_fd's zone. That
 * happens under the lock, so that no child of fork() inherits one unnoticed.
 * Returns 0 or a negative errno.
 */
int oz_process_add(struct oz_zone *zone, int from_fd)
{
	int fd, cancel_state;

	cancel_state = oz_lock();
	if (from_fd >= 0)
		forget_if_replaced(from_fd);
	fd = from_fd < 0 ? oz_device_open() : oz_device_mint(from_fd, zone->flags & OZ_RDONLY, NULL);
	if (fd >= 0) {
		oz_process_saw_fd(fd);
		zone->fd = fd;
		LIST_INSERT_HEAD(&open_zones, zone, link);
	}
	oz_unlock(cancel_state);
	return fd < 0 ? fd : 0;
}

void oz_process_remove(struct oz_zone *zone)
{
	int cancel_state = oz_lock();

	if (zone->ready && !oz_device_is_ours(zone))
		zone->fd = -1;
	oz_cache_end_zone(zone);
	LIST_REMOVE(zone, link);
	if (zone->fd >= 0)
		close(zone->fd);
	oz_unlock(cancel_state);
}

const char *oz_version(void)
{
	return OZ_VERSION;
}
