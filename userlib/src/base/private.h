/* SPDX-License-Identifier: MIT */
/*
 * What every layer uses: errors, the process's lock, text and arrays.
 *
 * Below the public functions, a failure is a negative errno, or ERR_PTR() of one where the result
 * is a pointer. The function that returns it has recorded the cause with oz_fail(), so its caller
 * just passes it on. An outcome that the caller may not mind is no failure: it is a positive
 * number or a bool, and leaves oz_last_error() alone.
 *
 * Only the system gives a bare number. Whoever gets one either handles it, or explains it with
 * oz_fail() or one of its wrappers, such as oz_fail_call(). The system is:
 *
 *  - os/, whose names begin with oz_os_;
 *  - the back end of an open zone: oz_backend_call(), and the routines that do the work of a
 *    command in user space, whose names begin with oz_cmd_, with their files' static helpers;
 *  - allocators of private memory, which can fail in only one way. They return NULL, or -ENOMEM
 *    in the case of an array.
 *
 * A public function sets errno as its last step, through oz_result(). Where the library needs the
 * same work done, it calls oz_do_pin() in place of oz_pin(), and so on. It takes a cause from errno
 * only right after a user's callback. A clean-up must not replace the cause of the failure that
 * it follows, so it uses oz_cmd_ routines, or runs under OZ_KEEP_ERROR.
 */
#ifndef OZ_BASE_PRIVATE_H
#define OZ_BASE_PRIVATE_H

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <objzone/inspect.h>
#include <objzone/sync.h>
#include <objzone_private.h>

#include "os/private.h"

#define likely(condition)	__builtin_expect(!!(condition), 1)
#define unlikely(condition)	__builtin_expect(!!(condition), 0)
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#endif

/*
 * States an invariant of the library's own state, and never one of a zone's bytes, which anyone
 * can damage. Only the tests' build has OBJZONE_ASSERTS. Elsewhere @condition is not evaluated.
 */
#ifdef OBJZONE_ASSERTS
#define oz_assert(condition) assert(condition)
#else
#define oz_assert(condition) ((void)sizeof(!(condition)))
#endif

/* The compiler then finds any failure that would not reach the caller. */
#define OZ_FAILS __attribute__((cold, warn_unused_result))

/* Told that @error is one, the compiler can keep a fast path's results in registers. */
static inline int oz_failed(int error)
{
	if (error >= 0)
		__builtin_unreachable();
	return error;
}

/* For OZ_CLEANUP() on a pointer to memory from malloc(). */
static inline void oz_free_memory(void *pointer)
{
	free(*(void **)pointer);
}

/* With a constant unit of 32 bits, libc's roundup() drops the high half. */
static inline uint64_t oz_round_up(uint64_t number, uint32_t power_of_two)
{
	return (number + power_of_two - 1) & ~(uint64_t)(power_of_two - 1);
}

/* Most fields and elements are words, and one move is quicker than a call. */
static inline void oz_copy_small(void *to, const void *from, uint32_t size)
{
	if (size == sizeof(uint32_t))
		memmove(to, from, sizeof(uint32_t));
	else if (size == sizeof(uint64_t))
		memmove(to, from, sizeof(uint64_t));
	else
		memmove(to, from, size);
}

static inline bool oz_is_zero(const void *bytes, size_t size)
{
	const char *first = bytes;

	return !size || (!*first && (size == 1 || !memcmp(first, first + 1, size - 1)));
}

/* No allocation lies in the last page of the address space. */
#define MAX_ERRNO 4095

static inline void *ERR_PTR(int error)
{
	return (void *)(intptr_t)error;
}

static inline bool IS_ERR(const void *pointer)
{
	return unlikely((uintptr_t)pointer >= (uintptr_t)-MAX_ERRNO);
}

static inline int PTR_ERR(const void *pointer)
{
	return (int)(intptr_t)pointer;
}

static inline int PTR_ERR_OR_ZERO(const void *pointer)
{
	return IS_ERR(pointer) ? PTR_ERR(pointer) : 0;
}

/* What a public function returns for @ret. */
static inline int oz_result(int ret)
{
	if (likely(ret >= 0))
		return ret;
	errno = -ret;
	return -1;
}

static inline void *oz_result_ptr(const void *pointer)
{
	return oz_result(PTR_ERR_OR_ZERO(pointer)) ? NULL : (void *)pointer;
}

/* An errno from outside the library, as an error of ours. It may be too large for ERR_PTR(). */
static inline int oz_foreign_error(int number)
{
	return number > 0 ? -number : -ECANCELED;
}

/* A thread's errno and message, while they are set aside. */
struct oz_kept_error {
	char *message;
	uint32_t failures;
	int number;
};

/* Whatever fails in the rest of the scope, errno and oz_last_error() end up as they are now. */
#define OZ_KEEP_ERROR struct oz_kept_error kept OZ_CLEANUP(oz_error_put_back) = oz_error_set_aside()

/* error.c */
struct oz_kept_error oz_error_set_aside(void);
void oz_error_put_back(const struct oz_kept_error *kept);
int oz_fail(int error, const char *format, ...) OZ_FAILS __attribute__((format(OZ_OS_PRINTF, 2, 3)));
int oz_fail_errno(int error, const char *action) OZ_FAILS;
int oz_fail_flags(const char *function, unsigned int flags) OZ_FAILS;
int oz_need_linux(const char *function, const char *remedy) __attribute__((warn_unused_result));
const char *oz_cause_since(uint32_t failures, int error);

/* Counts this thread's messages, so that a caller can tell whether a callback left one. */
extern _Thread_local uint32_t oz_failures;

/* A sleep that may have to end for a reason that wakes nobody lasts at most this long. */
#define OZ_BRIEF_SLEEP_MS 200

/* interrupt.c */
extern _Thread_local struct oz_interrupt oz_interrupt;
bool oz_is_interrupted(void);

/* lock.c */
#define OZ_FORKING 0x80000000U

/* How many threads are in a critical section, and OZ_FORKING while a thread forks. */
extern _Atomic uint32_t oz_sections;

void oz_section_enter(void);
void oz_section_leave(void);
int oz_lock(void);
void oz_unlock(int cancel_state);
void oz_fork_begin(void (*in_child)(void));
void oz_fork_catch_up_slowly(void);
bool oz_thread_is_forking(void);
void oz_fork_end_in_parent(void);
bool oz_fork_end_in_child(void);

/* Pairs with nothing: a fork that this misses under oz_lock() waits for the unlock. */
static inline bool oz_fork_is_pending(void)
{
	return unlikely(atomic_load_explicit(&oz_sections, memory_order_relaxed) & OZ_FORKING);
}

/* Call this before using a zone's identity, in case this is a child whose handler precedes ours. */
static inline void oz_fork_catch_up(void)
{
	if (oz_fork_is_pending())
		oz_fork_catch_up_slowly();
}

/* crc.c */
uint32_t oz_crc(uint32_t crc, const void *bytes, size_t size);

/* name_check.c */
int oz_name_copy(char to[OBJZONE_NAME_SIZE], const char *name, const char *kind);

/* utf8.c */
bool oz_is_utf8(const char *text);

/* A growable array in private memory. All zeros is an empty one; free(items) ends it. */
struct oz_array {
	void *items;
	uint32_t count;
	uint32_t capacity;
};

/* array.c */
int oz_array_reserve(struct oz_array *array, uint64_t capacity, size_t item_size);
int oz_array_extend(struct oz_array *array, const void *items, uint32_t count, size_t item_size);

uint32_t oz_sorted_seek(const struct oz_array *array, uint32_t key, size_t item_size);
void *oz_sorted_find_or_add(struct oz_array *array, const void *item, size_t item_size);

#define oz_array_append(array, item) oz_array_extend(array, item, 1, sizeof(*(item)))

/* Allocations that end together. All zeros has none. */
struct oz_chain {
	void *last;
};

/* chain.c */
void *oz_chain_alloc(struct oz_chain *chain, size_t size);
char *oz_chain_text(struct oz_chain *chain, const char *text, size_t length);
void oz_chain_take(struct oz_chain *chain, struct oz_chain *other);
void oz_chain_free(struct oz_chain *chain);

/* Text that is being put together. All zeros is empty. After a lack of memory, it stays failed. */
struct oz_buffer {
	struct oz_array bytes;
	bool has_failed;
};

/* buffer.c */
void oz_buffer_add(struct oz_buffer *buffer, const void *bytes, size_t size);
void oz_buffer_printf(struct oz_buffer *buffer, const char *format, ...)
	__attribute__((format(OZ_OS_PRINTF, 2, 3)));
const char *oz_buffer_text(const struct oz_buffer *buffer);
int oz_buffer_copy(const struct oz_buffer *buffer, char *to, size_t size);
void oz_buffer_free(struct oz_buffer *buffer);

#define OZ_SCOPED_BUFFER(name) struct oz_buffer name OZ_CLEANUP(oz_buffer_free) = { .has_failed = false }

#endif /* OZ_BASE_PRIVATE_H */
