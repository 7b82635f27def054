/* SPDX-License-Identifier: MIT */
/* How the examples report, and check their own results. */
#ifndef DEMO_H
#define DEMO_H

#include <err.h>
#include <stdio.h>

#include <objzone.h>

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
	printf("%zu-bit (%zu-byte pointers): ", 8 * sizeof(void *), sizeof(void *));
}

#endif /* DEMO_H */
