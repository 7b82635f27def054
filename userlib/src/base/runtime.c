// SPDX-License-Identifier: MIT
/* The library's C run-time, for a caller that has another. */
#include <objzone/runtime.h>

#include "base/private.h"

int *oz_errno_location_(void)
{
	return &errno;
}

char *oz_string_copy(const char *text)
{
	return strdup(text) ?: oz_result_ptr(ERR_PTR(oz_fail_errno(-ENOMEM, "copy a string")));
}

void oz_string_free(char *text)
{
	free(text);
}
