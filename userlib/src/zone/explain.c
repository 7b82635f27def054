// SPDX-License-Identifier: MIT
/* The sentences for what a back end refuses: the cause, and what to do about it. */
#include <stdio.h>
#include <string.h>

#include "zone/private.h"

/* The failures that any command can have. @zone is NULL until there is one. */
int oz_fail_call(const struct oz_zone *zone, int error, const char *action)
{
	if (zone && zone->fork_error == -EDEADLK)
		return oz_fail(-EDEADLK,
			       "cannot %s: fork() was held up, and another thread was inside the library when it went on; open the zone again",
			       action);
	if (zone && zone->fork_error && zone->fork_error != -EBADF && zone->fork_error != -EHOSTDOWN)
		return oz_fail(zone->fork_error,
			       "cannot %s: at fork(), this process could not become a client (%s); open the zone again",
			       action, zone->fork_error == -ETIMEDOUT ? "the keeper did not answer" : strerror(-zone->fork_error));
	if (zone && zone->fork_error == -EHOSTDOWN)
		error = -EHOSTDOWN;
	if (zone && (error == -EBADF || error == -ENOTTY))
		return oz_fail(-EBADF,
			       "cannot %s: the program closed the zone's descriptor; open zones after closing descriptors, not before",
			       action);

	switch (error) {
	case -EINTR:
		return oz_fail(error, "cannot %s: the wait was interrupted", action);
	case -EROFS:
		return oz_fail(error, "cannot %s: the zone was opened read-only", action);
	case -EUSERS:
		return oz_fail(error,
			       "cannot %s: there are too many clients; close some, or raise the module's max_clients, or a keeper's limit on open files",
			       action);
	case -EHOSTDOWN:
		return oz_fail(error,
			       "cannot %s: the zone's keeper has died, and its standby too; a process that has the zone open can still oz_save() it, and then load that",
			       action);
	case -ENOTRECOVERABLE:
		return oz_fail(error, "cannot %s: " OZ_HALF_RESTORED, action);
	case -ENOLCK:
		return oz_fail(error, "cannot %s: too many threads allocate in this zone at one time", action);
	case -EOVERFLOW:
		return oz_fail(error, "cannot %s: it has used up its 2^30 client ids", action);
	default:
		return oz_fail_errno(error, action);
	}
}

/* Why a zone is to be in a keeper. */
const char *oz_reason_text(uint32_t reason)
{
	if (reason == OZ_REASON_NO_MODULE)
		return "the module is not loaded";
	return reason == OZ_REASON_NO_ACCESS ? "this user may not open " OBJZONE_DEVICE : "a keeper was asked for";
}

int oz_fail_device(int error)
{
	switch (error) {
	case -ENOENT:
	case -ENODEV:
	case -ENXIO:
		/* Not ENOENT, because to the caller that means a missing zone. */
		return oz_fail(-ENODEV,
			       "the objzone module is not loaded, or " OBJZONE_DEVICE " is hidden: run 'sudo modprobe objzone', or in a container pass in the device; without OZ_MODULE and OBJZONE_BACKEND, a keeper would do");
	case -EACCES:
	case -EPERM:
		return oz_fail(error,
			       "this user may not open " OBJZONE_DEVICE ": run 'sudo chmod 666 " OBJZONE_DEVICE "'; in a container, allow the device");
	default:
		return oz_fail_call(NULL, error, "open " OBJZONE_DEVICE);
	}
}

/* @other is a module or a keeper. */
int oz_fail_protocol(const char *other, uint32_t protocol, const char *remedy)
{
	return oz_fail(-EPROTO, "%s has protocol %u, and this library, release %s, has protocol %u: %s",
		       other, protocol, OZ_VERSION, OBJZONE_PROTOCOL, remedy);
}

int oz_fail_connect(int error, int from_fd)
{
	if (error == -EROFS)
		return oz_fail(error, "descriptor %d is read-only: open it with OZ_RDONLY", from_fd);
	if (error == -EBADF || error == -ENOTTY)
		return oz_fail(-EBADF,
			       "descriptor %d is not a zone: get one from oz_share(), and clear FD_CLOEXEC if it is to cross an exec",
			       from_fd);
	return oz_fail_call(NULL, error, "open the zone");
}

/* @directory is where keepers were looked for, or NULL. */
int oz_fail_no_zone(const char *name, const char *directory)
{
	return oz_fail(-ENOENT,
		       "this user has no zone '%s%s%s': create it with OZ_CREATE, and add OZ_KEEP if it is to outlast its last client",
		       name, directory ? "' in '" : "", directory ?: "");
}

/* The default zone's @name is empty. */
int oz_fail_remove(int error, const char *name)
{
	if (error != -ENOENT)
		return oz_fail_call(NULL, error, "remove the zone");
	if (*name)
		return oz_fail(error, "this user has no zone '%s' to remove", name);
	return oz_fail(error, "this user has no default zone to remove");
}

int oz_fail_bind(int error, const struct objzone_bind *bind)
{
	const char *unnamed = bind->flags & OZ_PRIVATE ? "a private zone" : "the default zone";
	char label[OBJZONE_NAME_SIZE + sizeof("zone ''")];

	if (*bind->name)
		snprintf(label, sizeof(label), "zone '%s'", bind->name);
	else
		snprintf(label, sizeof(label), "%s", unnamed);

	switch (error) {
	case -ENOENT:
		return oz_fail_no_zone(bind->name, NULL);
	case -EEXIST:
		return oz_fail(error, "%s exists already: open it, or remove it first", label);
	case -EHOSTDOWN:
		return oz_fail(error,
			       "%s has lost its keeper and the standby: its clients can still save it, and its name is theirs until they have closed it",
			       label);
	case -EOWNERDEAD:
		return oz_fail(error,
			       "%s was kept, but has been lost, as when its keeper and the standby are both killed: load a save under its name, or remove it to start anew",
			       label);
	case -EMEDIUMTYPE:
		return oz_fail(-EPROTO, "%s was kept by another release: save it with that one's objzone command, or remove it",
			       label);
	case -ERANGE:
		return oz_fail(error,
			       "%s exists and has less than %llu bytes: zones do not grow, so ask for size 0 or remove it first",
			       label, bind->size);
	case -EFBIG:
		return oz_fail(error, "%s cannot have %llu bytes: the limit is 4 GiB less 64 KiB",
			       label, bind->size);
	case -EDQUOT:
		return oz_fail(error,
			       "cannot create %s: this user has too many zones; remove some, or raise the module's max_zones",
			       label);
	case -ENOSPC:
		return oz_fail(error,
			       "cannot keep %s: this user's kept zones would be too large; remove some, or raise the module's max_kept_mb",
			       label);
	case -ENOMEM:
		return oz_fail(error, "there is not enough memory for %s", label);
	default:
		return oz_fail_call(NULL, error, "open the zone");
	}
}
