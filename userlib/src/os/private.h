/* SPDX-License-Identifier: MIT */
/*
 * All that the library asks of the operating system, apart from what a back end asks. Each
 * platform implements this in a folder of its own, so no other file needs an #ifdef.
 *
 * A function that can fail returns a negative errno, and records no message. None is a
 * cancellation point unless its comment says so.
 */
#ifndef OZ_OS_PRIVATE_H
#define OZ_OS_PRIVATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#include "os/windows/platform.h"
#else
#include "os/linux/platform.h"
#endif

/*
 * Call @function with the variable's address when it goes out of scope. The library is built
 * with -fexceptions, so that includes its thread being cancelled or ending, and a C++
 * exception from a callback. A longjmp() skips it, and leaves nothing dangling.
 */
#define OZ_CLEANUP(function) __attribute__((cleanup(function)))

/* Keep the thread from being cancelled until the end of the scope. */
#define OZ_NO_CANCEL int saved_cancel_state OZ_CLEANUP(oz_os_cancel_end) = oz_os_cancel_disable()

/* Which checkers watch this process. */
#define OZ_OS_THREADS_WATCHED	1U	/* ThreadSanitizer */
#define OZ_OS_BYTES_WATCHED	2U	/* Valgrind */

/* checkers.c; each does nothing unless the checker that it speaks to is there */
unsigned int oz_os_checkers(void);
void oz_os_checker_release(void);
void oz_os_checker_acquire(void);
void oz_os_checker_forget(void *bytes, size_t size);
void oz_os_checker_define(const void *bytes, size_t size);
void oz_os_checker_poison(const void *bytes, size_t size);
void oz_os_checker_unpoison(const void *bytes, size_t size);
void oz_os_checker_mute(void);
void oz_os_checker_unmute(void);

/* What oz_os_checkers() has found, which each open asks. It never changes after that, and pairs with nothing. */
extern _Atomic unsigned int oz_os_known_checkers;

static inline bool oz_os_unchecked_begin(void)
{
	if (__builtin_expect(!atomic_load_explicit(&oz_os_known_checkers, memory_order_relaxed), 1))
		return false;
	oz_os_checker_mute();
	return true;
}

static inline void oz_os_unchecked_end(const bool *is_muted)
{
	if (*is_muted)
		oz_os_checker_unmute();
}

/* Keep the checkers from looking at the rest of the scope. */
#define OZ_UNCHECKED bool is_muted OZ_CLEANUP(oz_os_unchecked_end) = oz_os_unchecked_begin()

enum oz_os_access { OZ_OS_NO_ACCESS, OZ_OS_READ, OZ_OS_WRITE };

/* image.c */
bool oz_os_find_obstacle(uint64_t address, uint64_t size, char *text, size_t room);
int oz_os_build_id(const void *start, size_t size, char *id, size_t room);

/* memory.c. A mapping goes at @address unless that is NULL, and never replaces another. */
size_t oz_os_page_size(void);
int oz_os_map_private(size_t size, void **address);
int oz_os_map_shared(int fd, uint64_t offset, size_t size, bool is_writable, bool is_sparse, void **address);
int oz_os_map_waitable(int fd, size_t size, void **address);
void *oz_os_find_room(size_t size, size_t alignment);
int oz_os_move_mapping(void *from, void *to, size_t size);
void oz_os_keep_from_children(void *address, size_t size);
int oz_os_include_in_core(void *address, size_t size);
void oz_os_unmap(const void *address, size_t size);
int oz_os_protect(void *address, size_t size, enum oz_os_access access);
int oz_os_discard(void *address, size_t size, bool is_shared);
void oz_os_release(void *address, size_t size);
int oz_os_populate(void *address, size_t size);
int oz_os_find_blank(const char *base, uint32_t *offset, uint32_t *length);
size_t oz_os_resident(char *base, size_t size, bool was_populated);

/* memory_room.c */
uint64_t oz_os_memory_room(void);

/* A thread-local variable of this type stands for one function that runs when its thread exits. */
struct oz_os_exit_hook {
	void (*run)(void);
	struct oz_os_exit_hook *next;
};

/* threads.c */
void oz_os_mutex_lock(struct oz_os_mutex *mutex);
bool oz_os_mutex_lock_within(struct oz_os_mutex *mutex, uint32_t timeout_ms);
void oz_os_mutex_unlock(struct oz_os_mutex *mutex);
int oz_os_cancel_disable(void);
void oz_os_cancel_restore(int state);
void oz_os_cancel_end(const int *state);
void oz_os_cancel_test(void);
int oz_os_cancellable(int (*wait)(void *arg), void *arg);
int oz_os_at_thread_exit(struct oz_os_exit_hook *hook, void (*run)(void));
int oz_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
uintptr_t oz_os_tls_offset(const void *variable);
int oz_os_word_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline);
void oz_os_word_wake(_Atomic uint32_t *word);
int oz_os_shared_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline);
int oz_os_fence_all_threads(void);
void oz_os_sleep_us(uint32_t microseconds);
uint64_t oz_os_now_ns(void);
int32_t oz_os_process_id(void);
int32_t oz_os_thread_id(void);
int32_t oz_os_cpu(void);

/**
 * struct oz_os_replacement - a new file that is to take another's place in one step
 * @fd: where to write the new file
 * @cause: after a failure, NULL or a better explanation than the errno's
 * @place: the platform's own
 */
struct oz_os_replacement {
	int fd;
	const char *cause;
	struct oz_os_place place;
};

/* The standard descriptors that were closed, and that something harmless occupies for a moment. */
struct oz_os_fd_guard {
	bool is_plugged[3];
};

/* Declare this before making a descriptor, and pass that through oz_os_fd_raise(). */
#define OZ_FD_GUARD struct oz_os_fd_guard fd_guard OZ_CLEANUP(oz_os_fd_guard_end) = oz_os_fd_guard_begin()

/* files.c */
struct oz_os_fd_guard oz_os_fd_guard_begin(void);
void oz_os_fd_guard_end(const struct oz_os_fd_guard *guard);
int oz_os_fd_raise(int fd);
int oz_os_open_to_read(const char *path);
long oz_os_read(int fd, void *bytes, size_t size);
long oz_os_write(int fd, const void *bytes, size_t size);
void oz_os_complain(const char *message);
void oz_os_close(int fd);
int oz_os_move_fd(int from, int to);
uint64_t oz_os_file_id(int fd);
int oz_os_read_at(int fd, void *bytes, size_t size, uint64_t offset);
int oz_os_find_hole(int fd, uint32_t *offset, uint32_t *length);

/* replace.c */
int oz_os_replace_begin(struct oz_os_replacement *file, const char *path);
int oz_os_replace_commit(struct oz_os_replacement *file, uint64_t size);
void oz_os_replace_end(struct oz_os_replacement *file);

/**
 * struct oz_os_inheritance - what a launched program gets from its parent
 * @zone_fd: a client of the zone
 * @channel: where to send its one report
 * @parent: the parent's client id
 */
struct oz_os_inheritance {
	int zone_fd;
	int channel;
	uint32_t parent;
};

/* How a child ended: by @signal if that is not 0, or else with @status. */
struct oz_os_exit {
	int status;
	int signal;
	const char *signal_name;
};

/* spawn.c */
int oz_os_child_start(struct oz_os_child *child, const char *const argv[], int zone_fd, uint32_t parent);
long oz_os_child_receive(struct oz_os_child *child, void *report, size_t size, int timeout_ms,
			 bool (*is_interrupted)(void));
bool oz_os_child_kill_descendant(const struct oz_os_child *child, int32_t pid);
int oz_os_child_kill(struct oz_os_child *child, struct oz_os_exit *exit);
void oz_os_child_release(struct oz_os_child *child);
int oz_os_inherit(struct oz_os_inheritance *inheritance);
int oz_os_report(int channel, const void *report, size_t size);
void oz_os_report_end(int channel);

#define OZ_OS_MOST_PASSED	4
#define OZ_OS_PATH_SIZE		1024

/* channel.c; these give -EHOSTDOWN once the other side has gone, and -ETIMEDOUT if it takes nothing for seconds */
int oz_os_channel_create(int *their_end);
int oz_os_channel_connect(int fd, int directory, const char *file);
bool oz_os_is_channel(int fd);
int oz_os_channel_send(int fd, const void *bytes, size_t size, int passed);
int oz_os_channel_await(int fd, int timeout_ms);
long oz_os_channel_receive(int fd, void *bytes, size_t size, int *passed);
int oz_os_channel_ring(int fd);
bool oz_os_channel_is_down(int fd);

/* directory.c */
int oz_os_directory_open(char path[OZ_OS_PATH_SIZE], bool may_create);
int oz_os_directory_visit(int directory, int (*visit)(const char *file, void *arg), void *arg);

/* start_keeper.c */
int oz_os_keeper_find(char path[OZ_OS_PATH_SIZE], char **places);
int oz_os_keeper_start(const char *path, int channel);

/* startup.c */
const char *oz_os_setting(const char *name);

/* loader.c */
int oz_os_library_open(const char *path, void **library, const char **cause);
void *oz_os_library_symbol(void *library, const char *name);
void oz_os_library_close(void *library);

#endif /* OZ_OS_PRIVATE_H */
