// SPDX-License-Identifier: MIT
/* What zones, objects, types, ports, symbols and pools may be called. */
#include <string.h>

#include "base/private.h"

/* Check the name of @kind of thing, and copy it, padded with zeros. */
int oz_name_copy(char to[OBJZONE_NAME_SIZE], const char *name, const char *kind)
{
	size_t length = name ? strnlen(name, OBJZONE_NAME_SIZE) : 0;

	if (!length)
		return oz_fail(-EINVAL, "the name of %s cannot be empty", kind);
	if (length > OZ_NAME_MAX)
		return oz_fail(-ENAMETOOLONG, "the name of %s can have at most %d bytes", kind, OZ_NAME_MAX);
	if (!oz_is_utf8(name))
		return oz_fail(-EILSEQ, "the name of %s must be UTF-8, and '%s' is not", kind, name);
	memset(mempcpy(to, name, length), 0, OBJZONE_NAME_SIZE - length);
	return 0;
}
