// SPDX-License-Identifier: MIT
/* Threads: their locks, their clock, and what runs when they exit or fork. */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/private.h"

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
/* Its value is the thread's list of hooks. */
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

void oz_os_mutex_lock(struct oz_os_mutex *mutex)
{
	pthread_mutex_lock(&mutex->mutex);
}

/* Returns whether it has. It may give up early if the system's clock is set. */
bool oz_os_mutex_lock_within(struct oz_os_mutex *mutex, uint32_t timeout_ms)
{
	struct timespec until;
	long long ns;

	if (!pthread_mutex_trylock(&mutex->mutex))
		return true;
	/* ThreadSanitizer does not know of pthread_mutex_clocklock(). */
	clock_gettime(CLOCK_REALTIME, &until);
	ns = until.tv_nsec + timeout_ms * 1000000LL;
	until.tv_sec += (time_t)(ns / 1000000000);
	until.tv_nsec = (long)(ns % 1000000000);
	return !pthread_mutex_timedlock(&mutex->mutex, &until);
}

void oz_os_mutex_unlock(struct oz_os_mutex *mutex)
{
	pthread_mutex_unlock(&mutex->mutex);
}

/* Returns the state to restore. */
int oz_os_cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

void oz_os_cancel_restore(int state)
{
	pthread_setcancelstate(state, NULL);
}

void oz_os_cancel_end(const int *state)
{
	oz_os_cancel_restore(*state);
}

/* A cancellation point. */
void oz_os_cancel_test(void)
{
	pthread_testcancel();
}

/*
 * Make a cancellation point of @wait, the way that libc does for its own system calls. The
 * thread can end at any instruction of @wait, which must therefore make one system call and
 * hold nothing. Without OZ_OS_CANCELS_SLEEP, a request takes effect only before @wait.
 */
int oz_os_cancellable(int (*wait)(void *arg), void *arg)
{
	int ret, type;

	if (!OZ_OS_CANCELS_SLEEP) {
		pthread_testcancel();
		return wait(arg);
	}
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	ret = wait(arg);
	pthread_setcanceltype(type, NULL);
	return ret;
}

static void run_exit_hooks(void *list)
{
	struct oz_os_exit_hook *next;

	for (struct oz_os_exit_hook *hook = list; hook; hook = next) {
		void (*run)(void) = hook->run;

		/* One of the program's destructors may use the library later, and add the hook again. */
		next = hook->next;
		hook->run = NULL;
		run();
	}
}

static void create_exit_key(void)
{
	has_exit_key = !pthread_key_create(&exit_key, run_exit_hooks);
}

/*
 * Linked into a plug-in, this code can be unloaded before threads that used it
 * exit. libc drops the fork handlers by itself, but not the key's destructor.
 */
static __attribute__((destructor)) void delete_exit_key(void)
{
	if (atomic_exchange(&has_exit_key, false))
		pthread_key_delete(exit_key);
}

/* Have @run called when this thread exits, unless @hook is due to run already. */
int oz_os_at_thread_exit(struct oz_os_exit_hook *hook, void (*run)(void))
{
	if (hook->run)
		return 0;
	pthread_once(&exit_key_once, create_exit_key);
	if (!has_exit_key)
		return -ENOMEM;
	hook->next = pthread_getspecific(exit_key);
	if (pthread_setspecific(exit_key, hook))
		return -ENOMEM;
	hook->run = run;
	return 0;
}

int oz_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
	/*
	 * An allocator such as jemalloc registers its handlers on first use. They have to come first,
	 * so that it locks itself only after @before has waited for threads that may need it.
	 */
	void *volatile memory = malloc(1);

	free(memory);
	return -pthread_atfork(before, in_parent, in_child);
}

/*
 * Whether this copy of the library has its thread-local data at one offset in every thread. That
 * is so in a program, and not in a plug-in. static_tls.c overrides this for the shared library.
 */
__attribute__((weak)) bool oz_os_has_static_tls(void)
{
	extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

	return getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
}

/* The argument for oz_os_tls_pointer() that leads to @variable, or 0 if there is none. */
uintptr_t oz_os_tls_offset(const void *variable)
{
	return oz_os_has_static_tls() ? (uintptr_t)variable - oz_os_thread_pointer() : 0;
}

static int futex_wait(_Atomic uint32_t *word, int operation, uint32_t value, uint64_t deadline)
{
	/* The system call takes longs, whatever time_t is. */
	const long until[2] = { (long)(deadline / 1000000000), (long)(deadline % 1000000000) };

	return syscall(SYS_futex, word, operation, value, deadline == UINT64_MAX ? NULL : until, NULL,
		       FUTEX_BITSET_MATCH_ANY) && errno != EAGAIN ? -errno : 0;
}

/*
 * Sleep while a word in private memory has @value, until @deadline. It may return early. It gives
 * -ETIMEDOUT, or -EINTR after a signal handler.
 */
int oz_os_word_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
	return futex_wait(word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline);
}

/* The same in a mapping from oz_os_map_waitable(). */
int oz_os_shared_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
	return futex_wait(word, FUTEX_WAIT_BITSET, value, deadline);
}

void oz_os_word_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* As if each thread of this process had run a full fence, wherever it is now. */
int oz_os_fence_all_threads(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) ||
	    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		return -errno;
	return 0;
}

void oz_os_sleep_us(uint32_t microseconds)
{
	OZ_NO_CANCEL;

	usleep(microseconds);
}

/* The clock of the back ends' deadlines. */
uint64_t oz_os_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int32_t oz_os_process_id(void)
{
	return getpid();
}

int32_t oz_os_thread_id(void)
{
	return gettid();
}

int32_t oz_os_cpu(void)
{
	return sched_getcpu();
}
