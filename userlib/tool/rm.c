// SPDX-License-Identifier: MIT
#include <limits.h>

#include "tool.h"

static enum status rm(char **args)
{
	json_t *removed = pack("[]");

	/* One mistyped name must not leave the job half done. */
	for (char **arg = args; *arg; arg++) {
		if (!zone_exists(*arg))
			die(STATUS_FAILED, "this user has no zone '%s'; nothing was removed", *arg);
	}
	for (; *args; args++) {
		must(!oz_remove(zone_name(*args)) || errno == ENOENT);
		append(removed, json_text(*args));
	}
	if (options.json)
		print_json(pack("{sO}", "removed", removed));
	json_decref(removed);
	return STATUS_OK;
}

const struct verb rm_verb = {
	"rm", " ZONE...", "Remove zones",
	"The name goes at once. Processes that have the zone open keep it until they end.\n\n"
	"Example:\n  objzone rm world " DEFAULT_ZONE "\n",
	"", 1, INT_MAX, rm
};
