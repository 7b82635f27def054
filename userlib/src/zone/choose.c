// SPDX-License-Identifier: MIT
/* Which back end has a zone, or is to have a new one. */
#include <string.h>

#include "zone/private.h"

/* Leaves no back end in @choice unless the program or its user insists on one. */
static int find_insistence(unsigned int flags, struct oz_choice *choice)
{
	const char *setting = oz_os_setting("OBJZONE_BACKEND");

	*choice = (struct oz_choice){ NULL, 0 };
	if (flags & OZ_MODULE && flags & OZ_KEEPER)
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

/* @name is NULL for a private zone. One that exists decides, and the module if both have it. */
int oz_backend_choose(const char *name, unsigned int flags, struct oz_choice *choice)
{
	int ret;

	if (flags & OZ_LOCAL) {
		*choice = (struct oz_choice){ &oz_local_backend, 0 };
		return 0;
	}
	ret = find_insistence(flags, choice);
	if (!ret)
		ret = oz_backend_prepare(name, choice->backend);
	oz_fork_catch_up();
	if (ret || choice->backend)
		return ret;
	*choice = (struct oz_choice){ &oz_keeper_backend, oz_module_reason() };
	if (choice->reason != OZ_REASON_MODULE)
		return 0;
	/* Should that zone end before we reach it, its successor is in a keeper for no lasting reason. */
	if (name && oz_keeper_backend.has_zone(name) && !oz_module_backend.has_zone(name))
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

/* Fill @zones with a struct oz_listed_zone for each that oz_open() could reach by name. */
int oz_zones_list(struct oz_array *zones)
{
	struct oz_choice choice;
	int ret = find_insistence(0, &choice);

	if (!ret)
		ret = oz_backend_prepare(NULL, choice.backend);
	if (ret)
		return ret;
	oz_fork_catch_up();
	if (!choice.backend && oz_module_reason() == OZ_REASON_MODULE)
		ret = oz_module_backend.list(zones);
	if (!ret)
		ret = choice.backend ? choice.backend->list(zones) : oz_keeper_backend.list(zones);
	if (zones->count)
		qsort(zones->items, zones->count, sizeof(struct oz_listed_zone), oldest_first);
	return ret;
}

unsigned int oz_backend(const struct oz_zone *zone)
{
	return zone->backend->flag;
}
