// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "tool.h"

/* A load takes the place of such a zone. */
static int is_lost(const struct oz_zone_info *zone, void *arg)
{
	return zone->flags & OZ_LOST && !strcmp(*zone->name ? zone->name : DEFAULT_ZONE, arg);
}

static enum status load(char **args)
{
	unsigned int flags = OZ_KEEP | OZ_ANYWHERE | (options.commit ? OZ_COMMIT : 0);
	struct oz_zone *zone;

	/* The library would find out only after the whole file. */
	if (zone_exists(args[1]) && !oz_zone_foreach(is_lost, args[1]))
		die(STATUS_FAILED, "zone '%s' exists already: choose another name, or remove it with 'objzone rm'",
		    args[1]);
	zone = strcmp(args[0], "-") ? oz_load(args[0], zone_name(args[1]), flags) :
				      oz_load_fd(STDIN_FILENO, zone_name(args[1]), flags);
	must(zone);

	if (options.json)
		print_json(pack("{so so}", "zone", json_text(args[1]), "file", json_text(args[0])));
	else
		line("Loaded '%s' as '%s'.", args[0], args[1]);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb load_verb = {
	"load", " FILE ZONE [--commit]", "Make a new zone from a save",
	"The zone lasts until it is removed. A FILE of - is standard input. --commit gets all\n"
	"of the zone's memory at once.\n\n"
	"Examples:\n  objzone load quick.ozs world\n  zstdcat quick.ozs.zst | objzone load - world\n",
	"c", 2, 2, load
};
