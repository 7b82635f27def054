// SPDX-License-Identifier: MIT
#include "tool.h"

static enum status create(char **args)
{
	/* The shell splits "16 mb" unless it is quoted. */
	char *size = args[1] ? format("%s%s%s", args[1], args[2] ? " " : "", args[2] ? args[2] : "") :
			       NULL;
	struct oz_zone *zone = oz_open(zone_name(args[0]), size ? parse_size(size) : 0,
				       OZ_CREATE | OZ_EXCL | OZ_KEEP | (options.commit ? OZ_COMMIT : 0));

	must(zone);
	if (options.json)
		print_json(pack("{so sI}", "zone", json_text(args[0]), "size",
				(json_int_t)read_stat(zone).size));
	else
		line("Created '%s', of %s.", args[0], human(read_stat(zone).size).text);
	oz_close(zone);
	free(size);
	return STATUS_OK;
}

const struct verb create_verb = {
	"create", " ZONE [SIZE] [--commit]", "Create a zone that lasts until it is removed",
	"SIZE is rounded up to 64 KiB. K, M and G are powers of 1024, however they are spelled.\n"
	"Pages cost memory once they are touched, or with --commit, at once.\n\n"
	"Examples:\n  objzone create world 64M\n  objzone create world 1.5 GiB\n",
	"c", 1, 3, create
};
