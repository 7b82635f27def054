/* SPDX-License-Identifier: MIT */
/* Windows's side of os/private.h: the types, what has to be inline or a macro, and what its libc lacks. */
#ifndef OZ_OS_WINDOWS_PLATFORM_H
#define OZ_OS_WINDOWS_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <objzone/runtime.h>

#include "os/relay.h"

#define OZ_OS_IS_LINUX		false
#define OZ_OS_CANCELS_SLEEP	true
#define OZ_OS_LIFELINE		OZ_RELAY_LIFELINE
#define OZ_OS_HIDDEN
#define OZ_OS_PRINTF		__MINGW_PRINTF_FORMAT

#define LONG_BIT		32
#define MIN(a, b)		((a) < (b) ? (a) : (b))
#define MAX(a, b)		((a) > (b) ? (a) : (b))
#define howmany(number, unit)	(((number) + (unit) - 1) / (unit))
#define powerof2(number)	(!((number) & ((number) - 1)))
#define roundup(number, unit)	(howmany(number, unit) * (unit))

/* An SRWLOCK, so that other files need no <windows.h>. */
struct oz_os_mutex {
	void *lock;
};

#define OZ_OS_MUTEX_INIT { NULL }

/**
 * struct oz_os_child - a program that has been started, and has yet to report
 * @pid: its process id on Linux, or 0 once it is no longer ours to kill
 * @relay: its parent, or NULL
 * @remote: what that calls it
 * @signal_name: storage for struct oz_os_exit
 */
struct oz_os_child {
	int32_t pid;
	struct oz_relay *relay;
	int64_t remote;
	char signal_name[64];
};

#define OZ_OS_NO_CHILD { .relay = NULL }

/* The whole paths of a struct oz_os_replacement: where it is, and where it is to go. */
struct oz_os_place {
	wchar_t *temporary;
	wchar_t *path;
};

/* errors.c */
int oz_os_error_from_linux(int result);
int oz_os_error_to_linux(int result);
const char *oz_os_strerror(int number);
#define strerror oz_os_strerror

/* libc.c */
void *reallocarray(void *memory, size_t count, size_t size);
char *stpcpy(char *to, const char *from);
void tdestroy(void *root, void (*destroy)(void *item));

/* relay_start.c and remote.c */
int oz_os_relay_start(char **message, uint32_t *protocol);
bool oz_os_module_has_zone(const char *name);

/* tls.c */
bool oz_os_has_lost_threads(void);
void *oz_os_tls_pointer(uintptr_t offset);

#endif /* OZ_OS_WINDOWS_PLATFORM_H */
