// SPDX-License-Identifier: MIT
/* Each thread's last message, and the explanations that many calls share. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zone/private.h"

const char *oz_last_error(void)
{
	return oz_thread.error ? oz_thread.error : "no error was recorded";
}

/* Returns -1. The arguments may include the previous message. */
int oz_fail(int error, const char *format, ...)
{
	char *raw, *message = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&raw, format, args) >= 0) {
		message = oz_printable(raw);
		free(raw);
	}
	va_end(args);

	oz_thread_watch();
	free(oz_thread.error);
	oz_thread.error = message;
	oz_thread.failures++;
	errno = error;
	return -1;
}

/* Why a callback failed: in its own words, if it left any since the count was @failures. */
const char *oz_cause_since(uint32_t failures, int error)
{
	return oz_thread.failures == failures ? strerror(error) : oz_last_error();
}

int oz_fail_flags(const char *function, unsigned int flags)
{
	return oz_fail(EINVAL, "%s does not take the flags %#x", function, flags);
}

int oz_fail_mapping(uint64_t size)
{
	return oz_fail(ENOMEM,
		       "a zone of %llu bytes does not fit in this %zu-bit process's address space: open it as a view, with oz_view_open() or oz_view_load()",
		       (unsigned long long)size, 8 * sizeof(void *));
}

int oz_fail_open(int error)
{
	switch (error) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
		/* ENOENT is what a missing zone gives. */
		return oz_fail(ENODEV,
			       "the objzone module is not loaded, or " OBJZONE_DEVICE " is hidden: run 'sudo modprobe objzone'; in a container, pass in the device or a descriptor from oz_share()");
	case EACCES:
	case EPERM:
		return oz_fail(error,
			       "this user may not open " OBJZONE_DEVICE ": run 'sudo chmod 666 " OBJZONE_DEVICE "'; in a container, allow the device");
	default:
		return oz_fail_call(NULL, error, "open " OBJZONE_DEVICE);
	}
}

/* The failures that any ioctl can have. @zone is NULL until there is one. */
int oz_fail_call(const struct oz_zone *zone, int error, const char *action)
{
	if (zone && zone->fork_error && zone->fork_error != EBADF)
		return oz_fail(zone->fork_error,
			       "cannot %s: at fork(), this process could not become a client (%s); open the zone again",
			       action, strerror(zone->fork_error));
	if (zone && (error == EBADF || error == ENOTTY))
		return oz_fail(EBADF,
			       "cannot %s: the program closed the zone's descriptor; open zones after closing descriptors, not before",
			       action);

	switch (error) {
	case EROFS:
		return oz_fail(error, "cannot %s: the zone was opened read-only", action);
	case EUSERS:
		return oz_fail(error,
			       "cannot %s: this user has too many clients; close some, or raise the module's max_clients",
			       action);
	case EOVERFLOW:
		return oz_fail(error, "cannot %s: it has used up its 2^30 client ids", action);
	default:
		return oz_fail(error, "cannot %s: %s", action, strerror(error));
	}
}

/* The failures of a call that needs a live object. */
int oz_fail_object(struct oz_zone *zone, int error, const char *action, oz_handle object)
{
	struct objzone_block block = { .handle = object };
	char whole_action[64];

	snprintf(whole_action, sizeof(whole_action), "%s object %#x", action, object);
	switch (error) {
	case ERANGE:
		if (!object)
			return oz_fail(error, "cannot %s: that is the NULL handle", whole_action);
		return oz_fail(error, "cannot %s: the zone has only %#x bytes", whole_action,
			       zone->size);
	case ENOENT:
		return oz_fail(error, "cannot %s: it has been freed, or was never allocated",
			       whole_action);
	case ESTALE:
		return oz_fail(error, "cannot %s: it has been freed", whole_action);
	case EINVAL:
		if (oz_device_call(zone, OBJZONE_IOC_LOOKUP, &block) ||
		    block.status != OBJZONE_BLOCK_LIVE)
			return oz_fail(error, "cannot %s: no object starts there", whole_action);
		return oz_fail(error, "cannot %s: that is byte %lld of object %#x, not its start",
			       whole_action, (long long)object - block.handle, block.handle);
	case EACCES:
		return oz_fail(error, "cannot %s: it is one of the library's own, so the handle may be stale",
			       whole_action);
	case EUCLEAN:
		return oz_fail(error,
			       "cannot %s: its header has been overwritten; oz_check() names the likely cause, and oz_repair() releases it",
			       whole_action);
	default:
		return oz_fail_call(zone, error, whole_action);
	}
}
