// SPDX-License-Identifier: MIT
/* Opening, sharing, closing and removing zones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "type/registry.h"

#define BIND_FLAGS (OZ_CREATE | OZ_EXCL | OZ_PRIVATE | OZ_KEEP | OZ_RDONLY | OZ_COMMIT)

_Static_assert(OZ_CREATE == OBJZONE_CREATE && OZ_EXCL == OBJZONE_EXCL &&
	       OZ_PRIVATE == OBJZONE_PRIVATE && OZ_KEEP == OBJZONE_KEEP &&
	       OZ_RDONLY == OBJZONE_RDONLY && OZ_COMMIT == OBJZONE_COMMIT,
	       "these flags pass to and from the module unchanged");

/* Check the name and flags of oz_open(), and put them in @bind. */
int oz_bind_init(struct objzone_bind *bind, const char *name, unsigned int flags)
{
	*bind = (struct objzone_bind){ .flags = flags & BIND_FLAGS };
	if (flags & ~(BIND_FLAGS | OZ_EXACT))
		return oz_fail_flags("oz_open()", flags & ~(BIND_FLAGS | OZ_EXACT));
	if (flags & OZ_RDONLY && (flags & BIND_FLAGS) != OZ_RDONLY)
		return oz_fail(EINVAL, "a zone cannot be created or kept with OZ_RDONLY");
	if (flags & OZ_EXCL && !(flags & OZ_CREATE))
		return oz_fail(EINVAL, "OZ_EXCL needs OZ_CREATE");
	if (flags & OZ_PRIVATE && (name || flags & OZ_KEEP))
		return oz_fail(EINVAL, "a zone with OZ_PRIVATE has no name, and cannot be kept");
	if (name && !strcmp(name, "@default"))
		return oz_fail(EINVAL, "'@default' is how the objzone command names the default zone: pass NULL");
	return name ? oz_name_copy(bind->name, name, "a zone") : 0;
}

static int fail_bind(int error, const struct objzone_bind *bind)
{
	const char *unnamed = bind->flags & OZ_PRIVATE ? "a private zone" : "the default zone";
	char label[OBJZONE_NAME_SIZE + sizeof("zone ''")];

	if (*bind->name)
		snprintf(label, sizeof(label), "zone '%s'", bind->name);
	else
		snprintf(label, sizeof(label), "%s", unnamed);

	switch (error) {
	case ENOENT:
		return oz_fail(error,
			       "this user has no %s: create it with OZ_CREATE, and add OZ_KEEP if it is to outlast its last client",
			       label);
	case EEXIST:
		return oz_fail(error, "%s exists already: open it, or remove it first", label);
	case ERANGE:
		return oz_fail(error,
			       "%s exists and has less than %llu bytes: zones do not grow, so ask for size 0 or remove it first",
			       label, bind->size);
	case EFBIG:
		return oz_fail(error, "%s cannot have %llu bytes: the limit is 4 GiB less 64 KiB",
			       label, bind->size);
	case EDQUOT:
		return oz_fail(error,
			       "cannot create %s: this user has too many zones; remove some, or raise the module's max_zones",
			       label);
	case ENOSPC:
		return oz_fail(error,
			       "cannot keep %s: this user's kept zones would be too large; remove some, or raise the module's max_kept_mb",
			       label);
	case ENOMEM:
		return oz_fail(error, "there is not enough memory for %s", label);
	default:
		return oz_fail_call(NULL, error, "open the zone");
	}
}

/* Returns NULL, and sets no message, when out of memory. */
struct oz_zone *oz_zone_alloc(unsigned int flags)
{
	/* From here on, fork() waits for oz_lock(). */
	struct oz_zone *zone = oz_thread_watch() ? NULL : calloc(1, sizeof(*zone));

	if (zone) {
		zone->thread_offset = (uintptr_t)&oz_thread - (uintptr_t)__builtin_thread_pointer();
		zone->types.kind = &oz_type_kind;
		zone->symbols.kind = &oz_symbol_kind;
		zone->fd = -1;
		zone->verdict_fd = -1;
		zone->flags = flags & (OZ_RDONLY | OZ_EXACT | OZ_VIEW_DEBUG);
	}
	return zone;
}

/* A zone with a descriptor, and nothing else yet. */
static struct oz_zone *zone_begin(int from_fd, unsigned int flags)
{
	struct oz_zone *zone = oz_zone_alloc(flags);
	int ret = zone ? oz_process_add(zone, from_fd) : -ENOMEM;

	if (!ret)
		return zone;

	free(zone);
	if (from_fd < 0)
		oz_fail_open(-ret);
	else if (ret == -EROFS)
		oz_fail(EROFS, "descriptor %d is read-only: open it with OZ_RDONLY", from_fd);
	else if (ret == -EBADF || ret == -ENOTTY)
		oz_fail(EBADF,
			"descriptor %d is not a zone: get one from oz_share(), and clear FD_CLOEXEC if it is to cross an exec",
			from_fd);
	else
		oz_fail_call(NULL, -ret, "open the zone");
	return NULL;
}

/* Map the zone that @zone's descriptor is bound to; as a view if there is a @budget. */
static int zone_finish(struct oz_zone *zone, size_t budget)
{
	struct objzone_info info;
	int ret, cancel_state;

	ret = oz_device_call(zone, OBJZONE_IOC_INFO, &info);
	if (ret)
		return oz_fail_call(zone, -ret, "open the zone");
	zone->id = info.zone.id;
	zone->client = info.client.id;
	zone->flags |= info.zone.flags & OZ_COMMIT;
	zone->size = (uint32_t)info.zone.size;

	if (budget) {
		zone->flags |= OZ_VIEW | OZ_EXACT;
		/* fork() takes the lock of each view that it sees. */
		cancel_state = oz_lock();
		ret = oz_view_create(zone, budget) ?: oz_device_map_anchor(zone);
		oz_unlock(cancel_state);
	} else {
		ret = oz_device_map(zone, &info);
	}
	if (ret == -ENOMEM && !budget)
		return oz_fail_mapping(info.zone.size);
	if (ret)
		return oz_fail_call(zone, -ret, "map the zone");

	cancel_state = oz_lock();
	zone->ready = true;
	oz_unlock(cancel_state);
	return 0;
}

struct oz_zone *oz_zone_bind(struct objzone_bind *bind, unsigned int flags, size_t budget)
{
	struct oz_zone *zone = zone_begin(-1, flags);
	bool keep = bind->flags & OZ_KEEP;
	int ret;

	if (!zone)
		return NULL;
	/* A zone that cannot be mapped must not be left kept. */
	bind->flags &= ~OZ_KEEP;
	ret = oz_device_call(zone, OBJZONE_IOC_BIND, bind);
	if (!ret && !zone_finish(zone, budget)) {
		ret = keep ? oz_device_call(zone, OBJZONE_IOC_KEEP, NULL) : 0;
		if (!ret)
			return zone;
	}
	if (ret)
		fail_bind(-ret, bind);
	oz_close(zone);
	return NULL;
}

static struct oz_zone *open_by_name(const char *name, uint64_t size, unsigned int flags, size_t budget)
{
	struct objzone_bind bind;

	if (oz_bind_init(&bind, name, oz_flags_besides_view(flags, budget)))
		return NULL;
	bind.size = size;
	return oz_zone_bind(&bind, flags, budget);
}

struct oz_zone *oz_open(const char *name, uint64_t size, unsigned int flags)
{
	return open_by_name(name, size, flags, 0);
}

int oz_view_check(size_t budget)
{
	if (budget >= OZ_VIEW_MIN_BUDGET)
		return 0;
	return oz_fail(EINVAL, "a view needs a budget of at least %u bytes, not %zu", OZ_VIEW_MIN_BUDGET,
		       budget);
}

struct oz_zone *oz_view_open(const char *name, uint64_t size, unsigned int flags, size_t budget)
{
	return oz_view_check(budget) ? NULL : open_by_name(name, size, flags, budget);
}

/* Give a private zone that this client made the name, and the OZ_KEEP, in @wanted. */
int oz_zone_publish(struct oz_zone *zone, const struct objzone_bind *wanted)
{
	struct objzone_publish args = { .flags = wanted->flags & OZ_KEEP };
	int ret;

	memcpy(args.name, wanted->name, sizeof(args.name));
	ret = oz_device_call(zone, OBJZONE_IOC_PUBLISH, &args);
	return ret ? fail_bind(-ret, wanted) : 0;
}

struct oz_zone *oz_zone_adopt(int fd, unsigned int flags, size_t budget)
{
	unsigned int unknown = oz_flags_besides_view(flags, budget) & ~(OZ_RDONLY | OZ_EXACT);
	struct oz_zone *zone;

	if (unknown) {
		oz_fail_flags("oz_open_fd()", unknown);
		return NULL;
	}
	if (fd < 0) {
		oz_fail(EBADF, "%d is not a descriptor: get one from oz_share()", fd);
		return NULL;
	}

	zone = zone_begin(fd, flags);
	if (zone && zone_finish(zone, budget)) {
		oz_close(zone);
		return NULL;
	}
	return zone;
}

struct oz_zone *oz_open_fd(int fd, unsigned int flags)
{
	return oz_zone_adopt(fd, flags, 0);
}

struct oz_zone *oz_view_open_fd(int fd, unsigned int flags, size_t budget)
{
	return oz_view_check(budget) ? NULL : oz_zone_adopt(fd, flags, budget);
}

int oz_share(struct oz_zone *zone, unsigned int flags)
{
	int fd, cancel_state;

	if (flags & ~OZ_RDONLY)
		return oz_fail_flags("oz_share()", flags & ~OZ_RDONLY);
	if (zone->stand_in)
		return oz_fail(ENOTSUP, "a zone from oz_save_open() cannot be shared: use oz_load()");

	cancel_state = oz_lock();
	fd = oz_device_mint(zone->fd, flags & OZ_RDONLY, NULL);
	if (fd >= 0)
		oz_process_saw_fd(fd);
	oz_unlock(cancel_state);
	return fd < 0 ? oz_fail_call(zone, -fd, "share the zone") : fd;
}

void oz_close(struct oz_zone *zone)
{
	int saved_errno = errno;

	if (!zone)
		return;
	if (zone->unload_plugins)
		zone->unload_plugins(zone);
	if (zone->stand_in)
		zone->stand_in->destroy(zone);
	else
		oz_process_remove(zone);
	/* Unmapping the anchor starts the sweep, with the process's lock no longer held. */
	oz_device_unmap(zone);
	if (zone->view)
		oz_view_destroy(zone->view);
	oz_ports_destroy(zone);
	if (zone->verdict_fd >= 0)
		close(zone->verdict_fd);
	free(zone->peers.known);
	oz_log_destroy(&zone->types);
	oz_log_destroy(&zone->symbols);
	free(zone);
	errno = saved_errno;
}

int oz_remove(const char *name)
{
	struct objzone_name args = { 0 };
	int fd, ret;

	if (name && oz_name_copy(args.name, name, "a zone"))
		return -1;
	fd = oz_device_open();
	if (fd < 0)
		return oz_fail_open(-fd);
	ret = oz_device_ioctl(fd, OBJZONE_IOC_REMOVE, &args);
	close(fd);

	if (ret == -ENOENT && name)
		return oz_fail(ENOENT, "this user has no zone '%s' to remove", name);
	if (ret == -ENOENT)
		return oz_fail(ENOENT, "this user has no default zone to remove");
	return ret ? oz_fail_call(NULL, -ret, "remove the zone") : 0;
}

uint32_t oz_client_id(const struct oz_zone *zone)
{
	return zone->client;
}

unsigned int oz_flags(const struct oz_zone *zone)
{
	return zone->flags;
}
