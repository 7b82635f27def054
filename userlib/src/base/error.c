// SPDX-License-Identifier: MIT
/* Each thread's last message. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/private.h"

_Thread_local uint32_t oz_failures;

static _Thread_local struct {
	char *message;
	struct oz_os_exit_hook exit_hook;
} last;

const char *oz_last_error(void)
{
	return last.message ? last.message : "no error was recorded";
}

static void free_message(void)
{
	free(last.message);
	last.message = NULL;
}

/* Returns @error, which is negative. The arguments may include the previous message. */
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

	oz_os_at_thread_exit(&last.exit_hook, free_message);
	free(last.message);
	last.message = message;
	oz_failures++;
	return error;
}

struct oz_kept_error oz_error_set_aside(void)
{
	struct oz_kept_error kept = { last.message, oz_failures, errno };

	last.message = NULL;
	return kept;
}

void oz_error_put_back(const struct oz_kept_error *kept)
{
	/* In a child of fork(), the program's allocator may not be ready even for free(NULL). */
	if (last.message)
		free(last.message);
	last.message = kept->message;
	oz_failures = kept->failures;
	errno = kept->number;
}

int oz_fail_errno(int error, const char *action)
{
	return oz_fail(error, "cannot %s: %s", action, strerror(-error));
}

int oz_fail_flags(const char *function, unsigned int flags)
{
	return oz_fail(-EINVAL, "%s does not take the flags %#x", function, flags);
}

int oz_need_linux(const char *function, const char *remedy)
{
	return OZ_OS_IS_LINUX ? 0 : oz_fail(-ENOTSUP, "the Windows library does not have %s: %s", function, remedy);
}

/* Why a callback failed: in its own words, if it has left any since oz_failures was @failures. */
const char *oz_cause_since(uint32_t failures, int error)
{
	return oz_failures == failures ? strerror(-error) : oz_last_error();
}
