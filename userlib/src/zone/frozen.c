// SPDX-License-Identifier: MIT
/* Waiting while the back end is frozen for a restore. */
#include "zone/private.h"

/* This needs no right to write, since the end of a restore counts as a departure. */
int oz_cmd_await_restore(struct oz_zone *zone)
{
	for (;;) {
		struct objzone_wait args = { .deadline = UINT64_MAX, .departures = zone->status->departures };
		int ret = oz_cmd_restore_state(zone);

		if (ret != -EINPROGRESS)
			return ret;
		ret = zone->backend->wait(zone, OBJZONE_IOC_WAIT, &args, false);
		/* With no keeper, the restore will never finish. */
		if (ret && ret != -EINTR)
			return ret == -EHOSTDOWN ? -ENOTRECOVERABLE : ret;
	}
}

/* The back end has refused @command with -EINPROGRESS. */
int oz_backend_call_again(struct oz_zone *zone, unsigned int command, void *arg)
{
	int ret = -EINPROGRESS;

	while (ret == -EINPROGRESS && zone->status)
		ret = oz_cmd_await_restore(zone) ?: zone->backend->call(zone, command, arg);
	return ret;
}
