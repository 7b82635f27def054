// SPDX-License-Identifier: MIT
/* Which back end has a zone, or is to have a new one. */
#include <string.h>

#include "zone/private.h"

/* Leaves no back end in @choice unless the program or its user insists on one. */
static int find_insistence(unsigned int flags, struct oz_choice *choice)
{
	const char *setting = oz_os_setting("OBJZONE_BACKEND");

	*choice = (struct oz_choice){ NULL, 0 };
	if ((flags & OZ_BACKENDS) == OZ_BACKENDS)
		return oz_fail(-EINVAL, "a zone cannot have both OZ_MODULE and OZ_KEEPER");
	if (flags & OZ_KEEPER)
		*choice = (struct oz_choice){ &oz_keeper_backend, OZ_REASON_FLAG };
	else if (flags & OZ_MODULE || (setting && !strcmp(setting, "module")))
		*choice = (struct oz_choice){ &oz_module_backend, OZ_REASON_MODULE };
	else if (setting && !strcmp(setting, "keeper"))
		*choice = (struct oz_choice){ &oz_keeper_backend, OZ_REASON_ENVIRONMENT };
	else if (setting)
		return oz_fail(-EINVAL, "OBJZONE_BACKEND is '%s': set it to 'module' or 'keeper', or unset it", setting);
	return 0;
}

static bool has_zone(const struct oz_backend *backend, const char *name)
{
	struct oz_array zones = { 0 };
	bool has = !backend->list(name, &zones) && zones.count;

	free(zones.items);
	return has;
}

/* @name is NULL for a private zone. One that exists decides, and the module if both have it. */
int oz_backend_choose(const char *name, unsigned int flags, struct oz_choice *choice)
{
	int ret = find_insistence(flags, choice) ?: oz_backend_prepare(name, choice->backend);

	oz_fork_catch_up();
	if (ret || choice->backend)
		return ret;
	*choice = (struct oz_choice){ &oz_keeper_backend, oz_module_reason() };
	if (choice->reason != OZ_REASON_MODULE)
		return 0;
	/* Should that zone end before we reach it, its successor is in a keeper for no lasting reason. */
	if (name && has_zone(&oz_keeper_backend, name) && !has_zone(&oz_module_backend, name))
		choice->reason = 0;
	else
		choice->backend = &oz_module_backend;
	return 0;
}

static int oldest_first(const void *one, const void *other)
{
	const struct oz_listed_zone *a = one, *b = other;

	return (a->zone.id > b->zone.id) - (a->zone.id < b->zone.id);
}

static int list_in(const struct oz_backend *backend, struct oz_array *zones)
{
	uint32_t failures = oz_failures;
	int ret = backend->list(NULL, zones);

	if (!ret || oz_has_failed_since(failures, ret))
		return ret;
	return backend == &oz_module_backend ? oz_fail_device(ret) : oz_fail_errno(ret, "list zones");
}

/* Fill @zones with a struct oz_listed_zone for each that oz_open() could reach by name. */
int oz_zones_list(struct oz_array *zones)
{
	struct oz_choice choice;
	int ret = find_insistence(0, &choice) ?: oz_backend_prepare(NULL, choice.backend);

	oz_fork_catch_up();
	if (!ret && choice.backend)
		ret = list_in(choice.backend, zones);
	else if (!ret)
		ret = (oz_module_reason() == OZ_REASON_MODULE ? list_in(&oz_module_backend, zones) : 0) ?:
		      list_in(&oz_keeper_backend, zones);
	if (zones->count)
		qsort(zones->items, zones->count, sizeof(struct oz_listed_zone), oldest_first);
	return ret;
}

unsigned int oz_backend(const struct oz_zone *zone)
{
	return zone->backend->flag;
}
