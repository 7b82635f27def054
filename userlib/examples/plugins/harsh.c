// SPDX-License-Identifier: MIT
/* A plug-in for dungeon.lua: strength is multiplied by a variable that the script exports. */
#include <objzone/plugin.h>

static int damage(const union oz_value *args, union oz_value *result, void *zone)
{
	const int32_t *danger = oz_ptr(zone, oz_link_variable(zone, oz_link_find(zone, "danger"), NULL));

	if (!danger)
		return -1;
	result->i32 = args[0].i32 * *danger;
	return 0;
}

static int load(struct oz_zone *zone, void **state)
{
	(void)state;
	if (!oz_link_import(zone, "danger", "i32"))
		return -1;
	return oz_link_export(zone, "damage", "i32(i32)", damage, zone);
}

OZ_PLUGIN(load, NULL);
