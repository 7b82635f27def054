/* SPDX-License-Identifier: MIT */
/* Linux's side of os/private.h: the types, and what has to be inline or a macro. */
#ifndef OZ_OS_LINUX_PLATFORM_H
#define OZ_OS_LINUX_PLATFORM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define OZ_OS_IS_LINUX	true
#define OZ_OS_HIDDEN	__attribute__((visibility("hidden")))
#define OZ_OS_PRINTF	__printf__
/* The descriptor by which a keeper is to know that this process lives; see enum oz_attachment. */
#define OZ_OS_LIFELINE	(-1)

/* 32-bit ARM's libc has no unwind tables for ioctl() or syscall(), so cleanups would be skipped. */
#ifdef __arm__
#define OZ_OS_CANCELS_SLEEP false
#else
#define OZ_OS_CANCELS_SLEEP true
#endif

struct oz_os_mutex {
	pthread_mutex_t mutex;
};

#define OZ_OS_MUTEX_INIT { PTHREAD_MUTEX_INITIALIZER }

/**
 * struct oz_os_child - a program that has been started, and has yet to report
 * @pid: its process id, or 0 once it is no longer ours to kill
 * @sockets: the channel for its report: the parent's end, then the child's
 * @setting: the variable in its environment, which is like that of no other launch
 */
struct oz_os_child {
	int32_t pid;
	int sockets[2];
	char setting[64];
};

#define OZ_OS_NO_CHILD { .sockets = { -1, -1 } }

/**
 * struct oz_os_place - where a struct oz_os_replacement is, and is to go
 * @path: storage for @name
 * @name: the name that the file will have in @directory
 * @directory: the descriptor of the directory that holds both files
 * @temporary: the name that the file has until then; empty while it has none
 */
struct oz_os_place {
	char *path;
	const char *name;
	int directory;
	char temporary[40];
};

/* Zones and keepers have Linux's numbers for errors. */
static inline int oz_os_error_from_linux(int result)
{
	return result;
}

static inline int oz_os_error_to_linux(int result)
{
	return result;
}

/* Whether the process is ending, and its other threads have been cut off wherever they were. */
static inline bool oz_os_has_lost_threads(void)
{
	return false;
}

/* threads.c and static_tls.c */
bool oz_os_has_static_tls(void);

/* bindir.c */
extern const char oz_os_bindir[];

/* files.c */
FILE *oz_os_open_stream(const char *path);
void oz_os_close_from(int lowest);

/* startup.c */
#define OZ_OS_SCHEDULING_SIZE 320

void oz_os_restore_startup_state(void);
bool oz_os_pass_scheduling(char setting[OZ_OS_SCHEDULING_SIZE]);
void oz_os_resume_scheduling(void);

/* Before version 11, gcc has the built-in function only for other machines than x86. */
static inline uintptr_t oz_os_thread_pointer(void)
{
#if __GNUC__ < 11 && (defined(__x86_64__) || defined(__i386__))
	uintptr_t pointer;

#ifdef __x86_64__
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
	__asm__("mov %%gs:0, %0" : "=r"(pointer));
#endif
	return pointer;
#else
	return (uintptr_t)__builtin_thread_pointer();
#endif
}

/*
 * The calling thread's instance of the pointer variable that has this oz_os_tls_offset().
 * Position-independent code gets there with no global offset table.
 *
 * An offset of 0 is safe too. It gives the thread control block, which begins with an aligned pointer
 * to memory of the C library's own. On x86 that points to the block itself, which saves a test.
 */
static inline void *oz_os_tls_pointer(uintptr_t offset)
{
#if !defined(__x86_64__) && !defined(__i386__)
	if (!offset)
		return (void *)oz_os_thread_pointer();
#endif
	return *(void **)(oz_os_thread_pointer() + offset);
}

#endif /* OZ_OS_LINUX_PLATFORM_H */
