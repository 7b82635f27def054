// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "tool.h"

static enum status save(char **args)
{
	bool piped = !strcmp(args[1], "-");
	struct oz_zone *zone;

	if (piped && (options.json || isatty(STDOUT_FILENO)))
		die(STATUS_USAGE, "a save is binary: send it to a file or a pipe, without --json");
	zone = open_zone(args[0]);
	must(!(piped ? oz_save_fd(zone, STDOUT_FILENO) : oz_save(zone, args[1])));

	if (options.json)
		print_json(pack("{so so}", "zone", json_text(args[0]), "file", json_text(args[1])));
	else if (!piped)
		line("Saved '%s' to '%s'.", args[0], args[1]);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb save_verb = {
	"save", " ZONE FILE", "Write a zone's objects, types and names to a file",
	"Pause the zone's writers first. FILE is replaced in one step; - is standard output.\n\n"
	"Examples:\n  objzone save world quick.ozs\n  objzone save world - | zstd >quick.ozs.zst\n",
	"", 2, 2, save
};
