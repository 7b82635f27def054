/* SPDX-License-Identifier: MIT */
/* Linux's side of os/private.h: the types, and what has to be inline or a macro. */
#ifndef OZ_OS_LINUX_PLATFORM_H
#define OZ_OS_LINUX_PLATFORM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct oz_os_mutex {
	pthread_mutex_t mutex;
};

#define OZ_OS_MUTEX_INIT { PTHREAD_MUTEX_INITIALIZER }

/**
 * struct oz_os_child - a program that has been started, and has yet to report
 * @pid: its process id
 * @pidfd: the same as a descriptor, or -1
 * @sockets: the channel for its report: the parent's end, then the child's
 * @is_reaped: the program has collected its status, or ignores SIGCHLD
 */
struct oz_os_child {
	int32_t pid;
	int pidfd;
	int sockets[2];
	bool is_reaped;
};

/* These two enclose code inside which the thread may end. If it does, @function runs. */
#define oz_os_cleanup_push(function, arg)	pthread_cleanup_push(function, arg)
#define oz_os_cleanup_pop(also_run)		pthread_cleanup_pop(also_run)

/*
 * The calling thread's instance of the pointer variable that has this oz_os_tls_offset().
 * Position-independent code gets there with no global offset table.
 *
 * An offset of 0 is safe too. It gives the first word of the thread control block, which
 * always points to memory of the C library's own, and so to nothing of ours.
 */
static inline void *oz_os_tls_pointer(uintptr_t offset)
{
	return *(void **)((uintptr_t)__builtin_thread_pointer() + offset);
}

#endif /* OZ_OS_LINUX_PLATFORM_H */
