// SPDX-License-Identifier: GPL-2.0
/* A plug-in that tells the test, through the function "step", wherever it gets to. */
#include <objzone/plugin.h>

static int step(struct oz_zone *zone, const char *name)
{
	return oz_link_call(zone, oz_link_find(zone, "step"), &(union oz_value){ .string = name }, 1, NULL, -1);
}

static int work(const union oz_value *args, union oz_value *result, void *zone)
{
	(void)args;
	result->i32 = 7;
	return step(zone, "work") ?: oz_link_export(zone, "late", "i32()", work, zone);
}

static int load(struct oz_zone *zone, void **state)
{
	*state = "unload";
	return oz_link_export(zone, "work", "i32()", work, zone) ?: step(zone, "load");
}

static void unload(struct oz_zone *zone, void *state)
{
	step(zone, state);
}

OZ_PLUGIN(load, unload);
