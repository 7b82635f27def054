// SPDX-License-Identifier: MIT
/* Opening, sharing, closing, listing and removing zones. */
#include <stdlib.h>
#include <string.h>

#include "zone/annex/tally.h"

#define BIND_FLAGS (OZ_CREATE | OZ_EXCL | OZ_PRIVATE | OZ_KEEP | OZ_RDONLY | OZ_COMMIT)
#define OPEN_FLAGS (BIND_FLAGS | OZ_CLIENT_FLAGS | OZ_BACKENDS)

_Static_assert(OZ_CREATE == OBJZONE_CREATE && OZ_EXCL == OBJZONE_EXCL &&
	       OZ_PRIVATE == OBJZONE_PRIVATE && OZ_KEEP == OBJZONE_KEEP &&
	       OZ_RDONLY == OBJZONE_RDONLY && OZ_COMMIT == OBJZONE_COMMIT,
	       "these flags pass to and from the back end unchanged");

/* Check the name and flags of oz_open(), and put them in @bind. */
int oz_bind_init(struct objzone_bind *bind, const char *name, unsigned int flags)
{
	*bind = (struct objzone_bind){ .flags = flags & BIND_FLAGS };
	if (flags & ~OPEN_FLAGS)
		return oz_fail_flags("oz_open()", flags & ~OPEN_FLAGS);
	if (flags & OZ_RDONLY && (flags & BIND_FLAGS) != OZ_RDONLY)
		return oz_fail(-EINVAL, "a zone cannot be created or kept with OZ_RDONLY");
	if (flags & OZ_EXCL && !(flags & OZ_CREATE))
		return oz_fail(-EINVAL, "OZ_EXCL needs OZ_CREATE");
	if (flags & OZ_PRIVATE && (name || flags & OZ_KEEP))
		return oz_fail(-EINVAL, "a zone with OZ_PRIVATE has no name, and cannot be kept");
	if (flags & OZ_LOCAL && (name || flags & OZ_KEEP))
		return oz_fail(-EINVAL, "a zone with OZ_LOCAL has no name, and cannot be kept");
	if (flags & OZ_LOCAL && flags & (OZ_MODULE | OZ_KEEPER))
		return oz_fail(-EINVAL, "a zone with OZ_LOCAL is in neither the module nor a keeper");
	if (flags & OZ_LOCAL && flags & OZ_RDONLY)
		return oz_fail(-EINVAL, "a zone with OZ_LOCAL is a new one, and with OZ_RDONLY would stay empty");
	if (flags & OZ_LOCAL)
		bind->flags |= OZ_PRIVATE;
	if (name && !strcmp(name, "@default"))
		return oz_fail(-EINVAL, "'@default' is how the objzone command names the default zone: pass NULL");
	return name ? oz_name_copy(bind->name, name, "a zone") : 0;
}

/* A zone with no mapping yet. Its client is one of @from_fd's zone, or else has yet to bind. */
struct oz_zone *oz_zone_connect(const struct oz_backend *backend, int from_fd, unsigned int flags)
{
	struct oz_zone *zone;
	int ret = oz_process_init();

	if (ret)
		return ERR_PTR(ret);
	zone = calloc(1, sizeof(*zone));
	if (!zone)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "open the zone"));
	zone->backend = backend;
	zone->fd = -1;
	zone->checkers = oz_os_checkers();
	zone->flags = flags & (OZ_CLIENT_FLAGS | OZ_VIEW_DEBUG);

	ret = oz_process_add(zone, from_fd);
	if (!ret)
		return zone;
	free(zone);
	return ERR_PTR(ret);
}

/* @zone, unless @ret is a failure, in which case the zone is closed. */
struct oz_zone *oz_zone_or_close(struct oz_zone *zone, int ret)
{
	if (!ret)
		return zone;
	oz_close(zone);
	return ERR_PTR(ret);
}

static int attach_and_map(struct oz_zone *zone, size_t budget)
{
	int ret = oz_process_attach(zone);

	return ret ? ret : oz_zone_map(zone, budget);
}

static int keep_zone(struct oz_zone *zone, const struct objzone_bind *bind)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_KEEP, NULL);

	return ret ? oz_fail_bind(ret, bind) : 0;
}

struct oz_zone *oz_zone_bind(const struct oz_choice *choice, struct objzone_bind *bind, unsigned int flags,
			     size_t budget)
{
	struct oz_zone *zone = oz_zone_connect(choice->backend, -1, flags);
	bool keep = bind->flags & OZ_KEEP;
	int ret;

	if (IS_ERR(zone))
		return zone;
	zone->reason = choice->reason;
	zone->address = (uint64_t)bind->address_units * OBJZONE_ZONE_UNIT;
	/* Keeping comes last, so that a zone that cannot be mapped is not left behind. */
	bind->flags &= ~OZ_KEEP;
	ret = zone->backend->bind(zone, bind);
	if (!ret)
		ret = attach_and_map(zone, budget);
	if (!ret && keep)
		ret = keep_zone(zone, bind);
	return oz_zone_or_close(zone, ret);
}

static struct oz_zone *open_by_name(const char *name, uint64_t size, unsigned int flags, size_t budget, uint64_t address)
{
	struct objzone_bind bind;
	struct oz_choice choice;
	int ret = oz_bind_init(&bind, name, oz_flags_besides_view(flags, budget));

	if (!ret)
		ret = oz_backend_choose(flags & OZ_PRIVATE ? NULL : bind.name, flags, &choice);
	bind.size = size;
	bind.address_units = (uint32_t)(address / OBJZONE_ZONE_UNIT);
	return ret ? ERR_PTR(ret) : oz_zone_bind(&choice, &bind, flags, budget);
}

struct oz_zone *oz_open(const char *name, uint64_t size, unsigned int flags)
{
	return oz_result_ptr(open_by_name(name, size, flags, 0, 0));
}

struct oz_zone *oz_open_at(const char *name, uint64_t size, unsigned int flags, uint64_t address)
{
	return oz_result(oz_fixed_check(address, size)) ? NULL : oz_result_ptr(open_by_name(name, size, flags, 0, address));
}

int oz_view_check(size_t budget, unsigned int flags)
{
	if (flags & OZ_LOCAL)
		return oz_fail(-EINVAL, "a zone with OZ_LOCAL is in this process's memory, so it cannot be a view");
	if (budget >= OZ_VIEW_MIN_BUDGET)
		return 0;
	return oz_fail(-EINVAL, "a view needs a budget of at least %u bytes, not %zu", OZ_VIEW_MIN_BUDGET,
		       budget);
}

struct oz_zone *oz_view_open(const char *name, uint64_t size, unsigned int flags, size_t budget)
{
	if (oz_result(oz_view_check(budget, flags)))
		return NULL;
	return oz_result_ptr(open_by_name(name, size, flags, budget, 0));
}

/* A new client of the zone behind @fd. */
struct oz_zone *oz_zone_adopt(int fd, unsigned int flags, size_t budget)
{
	unsigned int unknown = oz_flags_besides_view(flags, budget) & ~OZ_CLIENT_FLAGS;
	struct oz_zone *zone;

	if (unknown)
		return ERR_PTR(oz_fail_flags("oz_open_fd()", unknown));
	if (fd < 0)
		return ERR_PTR(oz_fail(-EBADF, "%d is not a descriptor: get one from oz_share()", fd));

	zone = oz_zone_connect(oz_os_is_channel(fd) ? &oz_keeper_backend : &oz_module_backend, fd, flags);
	return IS_ERR(zone) ? zone : oz_zone_or_close(zone, attach_and_map(zone, budget));
}

static int need_descriptors(void)
{
	return oz_need_linux("descriptors of zones", "open the zone by name, or pass it with oz_host_launch()");
}

struct oz_zone *oz_open_fd(int fd, unsigned int flags)
{
	return oz_result(need_descriptors()) ? NULL : oz_result_ptr(oz_zone_adopt(fd, flags, 0));
}

struct oz_zone *oz_view_open_fd(int fd, unsigned int flags, size_t budget)
{
	if (oz_result(need_descriptors() ?: oz_view_check(budget, 0)))
		return NULL;
	return oz_result_ptr(oz_zone_adopt(fd, flags, budget));
}

int oz_zone_share(struct oz_zone *zone, unsigned int flags)
{
	if (flags & ~OZ_RDONLY)
		return oz_fail_flags("oz_share()", flags & ~OZ_RDONLY);
	if (!oz_zone_has_clients(zone))
		return oz_fail(-ENOTSUP, "a zone from oz_save_open() or oz_snapshot() cannot be shared: use oz_load()");
	if (!oz_zone_is_shared(zone))
		return oz_fail(-ENOTSUP, "a zone with OZ_LOCAL cannot be shared: open it with OZ_PRIVATE instead");
	oz_fork_catch_up();
	return oz_process_share(zone, flags & OZ_RDONLY);
}

int oz_share(struct oz_zone *zone, unsigned int flags)
{
	return oz_result(need_descriptors() ?: oz_zone_share(zone, flags));
}

void oz_close(struct oz_zone *zone)
{
	int saved_errno = errno;
	OZ_NO_CANCEL;

	/* Such a thread may have had a lock, and the sweep that is about to come needs none. */
	if (!zone || oz_os_has_lost_threads())
		return;
	oz_fork_catch_up();
	oz_layers_close(zone);
	if (zone->common_tally)
		oz_tally_release(zone->common_tally);
	if (zone->backend->leave)
		zone->backend->leave(zone);
	oz_process_remove(zone);
	/* Unmapping the status starts the module's sweep, which can be long, so no lock is held by now. */
	oz_zone_unmap(zone);
	if (zone->view)
		oz_view_destroy(zone->view);
	oz_layers_destroy(zone);
	oz_annex_unmap(zone);
	free(zone->origin.gifts.items);
	if (zone->backend->destroy)
		zone->backend->destroy(zone);
	free(zone);
	errno = saved_errno;
}

static int remove_by_name(const char *name)
{
	char checked[OBJZONE_NAME_SIZE] = "";
	int ret = name ? oz_name_copy(checked, name, "a zone") : 0;
	struct oz_choice choice;

	if (!ret)
		ret = oz_backend_choose(checked, 0, &choice);
	return ret ? ret : choice.backend->remove(checked);
}

int oz_remove(const char *name)
{
	return oz_result(remove_by_name(name));
}

static void end_listing(const struct oz_array *zones)
{
	free(zones->items);
}

/* Nothing is open while the visitor runs, so it is free to fork or to end its thread. */
int oz_zone_foreach(int (*visit)(const struct oz_zone_info *zone, void *arg), void *arg)
{
	struct oz_array zones OZ_CLEANUP(end_listing) = { 0 };
	int ret = oz_result(oz_zones_list(&zones));

	for (uint32_t i = 0; !ret && i < zones.count; i++) {
		const struct oz_listed_zone *listed = (struct oz_listed_zone *)zones.items + i;
		struct oz_zone_info info = {
			.size = listed->zone.size,
			.resident_bytes = listed->zone.resident_bytes,
			.flags = listed->zone.flags,
			.clients = listed->zone.clients,
			.backend = listed->backend,
			.reason = listed->reason,
		};

		memcpy(info.name, listed->zone.name, sizeof(info.name) - 1);
		ret = visit(&info, arg);
	}
	return ret;
}

uint32_t oz_client_id(const struct oz_zone *zone)
{
	oz_fork_catch_up();
	return zone->client;
}

unsigned int oz_flags(const struct oz_zone *zone)
{
	return zone->flags;
}

const char *oz_version(void)
{
	return OZ_VERSION;
}
