/* SPDX-License-Identifier: MIT */
/*
 * For a program whose C run-time may not be the library's, as is usual on Windows. Each run-time
 * has an errno and a heap of its own. On Linux these are errno, strdup() and free().
 */
#ifndef OBJZONE_RUNTIME_H
#define OBJZONE_RUNTIME_H

#include <errno.h>

#include <objzone.h>

/* The errors that Windows has no name for. Each is 200 more than its number on Linux. */
#ifdef _WIN32
#define EUSERS		287
#define ESHUTDOWN	308
#define EHOSTDOWN	312
#define ESTALE		316
#define EUCLEAN		317
#define EDQUOT		322
#define ENOMEDIUM	323
#define EMEDIUMTYPE	324
#endif

/* The library's errno: read it after a call that fails, and set it in a callback that does. */
#define oz_errno (*oz_errno_location_())

OZ_BEGIN_

OZ_API int *oz_errno_location_(void);

/**
 * oz_string_copy() - make a string that the library can free, as a linked function's result
 * @text: the original
 *
 * Return: the copy, or NULL when out of memory.
 */
OZ_API char *oz_string_copy(const char *text);

/**
 * oz_string_free() - free a string from oz_printable(), oz_string_copy() or a linked function
 * @text: the string, or NULL
 */
OZ_API void oz_string_free(char *text);

OZ_END_

#endif /* OBJZONE_RUNTIME_H */
