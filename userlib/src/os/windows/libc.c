// SPDX-License-Identifier: MIT
/* What the library uses of glibc, and mingw does not have. */
#include <search.h>

#include "os/windows/win32.h"

void *reallocarray(void *memory, size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(memory, bytes);
}

char *stpcpy(char *to, const char *from)
{
	return (char *)mempcpy(to, from, strlen(from) + 1) - 1;
}

static int always_equal(const void *one, const void *other)
{
	(void)one;
	(void)other;
	return 0;
}

/* A node begins with its item, and any key matches the root. */
void tdestroy(void *root, void (*destroy)(void *item))
{
	while (root) {
		void *item = *(void **)root;

		tdelete(item, &root, always_equal);
		destroy(item);
	}
}
