// SPDX-License-Identifier: MIT
#include "tool.h"

static enum status restore(char **args)
{
	double seconds = options.timeout ? parse_seconds(options.timeout) : 5;
	struct oz_zone *zone, *copy;

	if (!zone_exists(args[1]) && zone_exists(args[0]))
		die(STATUS_USAGE, "'%s' is a zone and '%s' is not: the save comes first, as in cp", args[0], args[1]);
	zone = open_zone(args[1], 0);
	copy = open_to_pause(args[0]);
	must(!oz_restore(zone, copy, 0, (int)(1000 * seconds)));
	if (options.json)
		print_json(pack("{so so}", "zone", json_text(args[1]), "source", json_text(args[0])));
	else
		line("Restored '%s' from '%s'.", args[1], args[0]);
	oz_close(copy);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb restore_verb = {
	"restore", " SOURCE ZONE [--timeout SECONDS]", "Replace a zone's world, with its clients attached",
	"The zone's objects and names are lost, and it gets those of the SOURCE. This also mends\n"
	"a zone whose restorer was killed. --timeout is the longest to wait for locks to be\n"
	"released, and is 5 unless given.\n\n"
	"Example:\n  objzone restore quick.ozs world\n",
	"t", 2, 2, restore
};
