// SPDX-License-Identifier: MIT
#include "tool.h"

static enum status checksum(char **args)
{
	struct oz_zone *zone = open_to_pause(args[0]);
	struct oz_block_info root = { .object = 0 };
	char text[17];
	uint64_t sum;

	if (args[1] && !find_object(zone, args[1], &root))
		die(STATUS_FAILED, "'%s' has no object '%s'; 'objzone show' lists the names", args[0], args[1]);
	must(!oz_checksum(zone, root.object, &sum));

	snprintf(text, sizeof(text), "%016" PRIx64, sum);
	options.json ? print_json(pack("{ss}", "checksum", text)) : line("%s", text);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb checksum_verb = {
	"checksum", " SOURCE [OBJECT]", "Print a sum that is the same for equal worlds",
	"It covers every name, or one OBJECT, and all that those lead to. Handles, serials and\n"
	"the writer's width do not count. 'objzone diff --by-path' says why two sums differ.\n\n"
	"Examples:\n  objzone checksum quick.ozs\n  objzone checksum world player\n",
	"", 1, 2, checksum
};
