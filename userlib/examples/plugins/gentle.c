// SPDX-License-Identifier: MIT
/* A plug-in for dungeon.lua: monsters strike with their own strength. */
#include <objzone/plugin.h>

static int damage(const union oz_value *args, union oz_value *result, void *arg)
{
	(void)arg;
	result->i32 = args[0].i32;
	return 0;
}

static int load(struct oz_zone *zone, void **state)
{
	(void)state;
	return oz_link_export(zone, "damage", "i32(i32)", damage, NULL);
}

OZ_PLUGIN(load, NULL);
