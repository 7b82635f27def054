/* SPDX-License-Identifier: MIT */
/* How the examples report, and check their own results. */
#ifndef DEMO_H
#define DEMO_H

#include <stdio.h>
#include <stdlib.h>

#include <objzone.h>

#ifdef _WIN32
#define errx(status, format, text) (fprintf(stderr, format "\n", text), exit(status))
#else
#include <err.h>
#endif

/* Stop with the library's message unless a call worked. */
static inline void must(int worked)
{
	if (!worked)
		errx(1, "%s", oz_last_error());
}

/* Stop unless the demo does what it says. */
static inline void expect(int holds, const char *claim)
{
	if (!holds)
		errx(1, "not true: %s", claim);
}

/* Start a line with who is speaking. */
static inline void speak(void)
{
#ifdef _WIN32
	printf("Windows, ");
#endif
	printf("%zu-bit (%zu-byte pointers): ", 8 * sizeof(void *), sizeof(void *));
}

#endif /* DEMO_H */
