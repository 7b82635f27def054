// SPDX-License-Identifier: MIT
/* The diff verb. Objects are matched by handle, which is what programs that are in step agree on; or else by path. */
#include "diff.h"

/* @zone is the one whose blocks are being listed. */
static int compare_block(const struct oz_block_info *block, void *zone)
{
	bool in_both, is_first = zone == differ.zones[0];
	struct oz_block_info other;

	if (!is_object(block) || is_in_flight(block))
		return 0;
	in_both = follow(differ.zones[is_first], block->object, &other) &&
		  other.object == block->object && !is_in_flight(&other);
	differ.objects[0] = block->object;
	differ.type = NULL;

	if (in_both && is_first)
		compare_objects(block, &other);
	else if (!in_both && is_first)
		report("object", NULL, object_side(0, block), absent_side());
	else if (!in_both)
		report("object", NULL, absent_side(), object_side(1, block));
	return 0;
}

static void compare_by_handle(void)
{
	uint32_t sizes[2] = { (uint32_t)read_stat(differ.zones[0]).size, (uint32_t)read_stat(differ.zones[1]).size };

	if (sizes[0] != sizes[1])
		report("zone_size", NULL, number_side(sizes[0]), number_side(sizes[1]));
	compare_types();
	compare_symbols();
	compare_names_and_pools();
	for (int side = 0; side < 2; side++)
		must(!oz_block_foreach(differ.zones[side], compare_block, differ.zones[side]));
}

/* @zone is the one whose names are being listed. */
static int pair_by_name(const char *name, oz_handle object, void *zone)
{
	bool is_first = zone == differ.zones[0];
	oz_handle other = oz_name_find(differ.zones[is_first], name);
	struct target named[2] = { { .place = "" }, { .place = "" } };
	char *step = escape(name);

	if (!other) {
		report("name", step, is_first ? handle_side(object) : absent_side(), is_first ? absent_side() : handle_side(object));
	} else if (is_first && follow(zone, object, &named[0].object) && follow(differ.zones[1], other, &named[1].object)) {
		if (!pair_up((struct oz_block_info[]){ named[0].object, named[1].object }, step))
			report("name", step, target_side(0, &named[0]), target_side(1, &named[1]));
	}
	free(step);
	return 0;
}

static void compare_by_path(void)
{
	struct oz_block_info objects[2];

	compare_types();
	compare_symbols();
	for (int side = 0; side < 2; side++)
		must(!oz_name_foreach(differ.zones[side], pair_by_name, differ.zones[side]));
	for (differ.pair = 1; get_pair(differ.pair, objects); differ.pair++)
		compare_objects(&objects[0], &objects[1]);
}

static enum status diff(char **args)
{
	differ.list = pack("[]");
	for (int side = 0; side < 2; side++) {
		differ.zones[side] = open_values(args[side]);
		must(!oz_check(original_of(differ.zones[side])));
	}

	options.by_path ? compare_by_path() : compare_by_handle();
	options.json ? print_json(pack("{so}", "differences", differ.list)) : json_decref(differ.list);
	close_values(differ.zones[0]);
	close_values(differ.zones[1]);
	return differ.count ? STATUS_FOUND : STATUS_OK;
}

const struct verb diff_verb = {
	"diff", " SOURCE SOURCE [--by-path] [--live]", "Compare two saves or zones, by object and field",
	"Objects are matched by handle, and types, functions and pools by name. Padding,\n"
	"locks, who owns an object, and what is bound or swapped in, do not count.\n"
	"--by-path matches objects by the way to them from the names instead, and so finds the\n"
	"field that makes two checksums differ, wherever the objects lie.\n"
	"Exits with 1 if there are differences, and is silent if not.\n" LIVE_HELP
	"Examples:\n  objzone diff client.ozs server.ozs\n  objzone diff quick.ozs world --by-path\n",
	"lp", 2, 2, diff
};
