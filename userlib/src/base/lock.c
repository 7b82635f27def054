// SPDX-License-Identifier: MIT
/*
 * The process's lock, and how fork() keeps clear of the library's critical sections.
 *
 * libc takes the locks of malloc() after all of the program's fork handlers have run. Our
 * handlers are registered when the library is loaded, which mostly has the same effect. But
 * after a dlopen(), the program's earlier handlers run between ours and the fork. They may call
 * the library, or wait for a thread that is calling it.
 *
 * So fork() holds no lock. It waits until no thread is in a critical section, and makes others
 * wait at the entrance. The forking thread may enter. So may a thread that has waited for long,
 * as the fork is then presumably waiting for it. The child can tell if one was still inside.
 */
#include "base/private.h"

/* Far longer than a fork takes, and short enough to pass for a hiccup. */
#define STALLED_FORK_NS 1000000000
/* A section that lasts this long is presumably waiting for a lock that a handler has taken. */
#define STALLED_SECTION_NS 5000000000ULL

_Atomic uint32_t oz_sections;

/* Guards what changes seldom: the lists of zones, caches, types and exports. */
static struct oz_os_mutex process_lock = OZ_OS_MUTEX_INIT;
/* Lets one thread fork at a time. */
static struct oz_os_mutex fork_lock = OZ_OS_MUTEX_INIT;
/* Counts the forks that have begun. */
static _Atomic uint32_t forks;
/* The process that is forking, and the handler that its child has to run; under fork_lock. */
static int32_t parent_id;
static void (*child_handler)(void);

/*
 * @depth: of the critical sections that the thread is in
 * @stalled_fork: the value of forks for which it has stopped waiting
 * @is_forking: it is between our fork handlers
 */
static _Thread_local struct {
	uint32_t depth;
	uint32_t stalled_fork;
	bool is_forking;
} self;

/* Every lock of the library in private memory is taken between these two. */
void oz_section_enter(void)
{
	uint32_t awaited = 0;
	uint64_t deadline = 0;

	if (self.depth++ || self.is_forking)
		return;
	for (;;) {
		uint32_t seen = oz_sections, latest = forks;

		if (likely(!(seen & OZ_FORKING)) || self.stalled_fork == latest) {
			if (atomic_compare_exchange_weak(&oz_sections, &seen, seen + 1))
				return;
			continue;
		}
		if (awaited != latest) {
			awaited = latest;
			deadline = oz_os_now_ns() + STALLED_FORK_NS;
		}
		oz_os_word_wait(&oz_sections, seen, deadline);
		if (oz_os_now_ns() >= deadline)
			self.stalled_fork = awaited;
	}
}

void oz_section_leave(void)
{
	if (!--self.depth && !self.is_forking && atomic_fetch_sub(&oz_sections, 1) == OZ_FORKING + 1)
		oz_os_word_wake(&oz_sections);
}

/*
 * Returns the argument for oz_unlock(). Cancellation is off in between, because open() and
 * close() are cancellation points, and a cancelled thread would keep the lock.
 */
int oz_lock(void)
{
	int cancel_state = oz_os_cancel_disable();

	oz_section_enter();
	oz_os_mutex_lock(&process_lock);
	return cancel_state;
}

void oz_unlock(int cancel_state)
{
	oz_os_mutex_unlock(&process_lock);
	oz_section_leave();
	oz_os_cancel_restore(cancel_state);
}

void oz_fork_begin(void (*in_child)(void))
{
	uint64_t deadline;
	uint32_t seen;

	oz_os_mutex_lock(&fork_lock);
	parent_id = oz_os_process_id();
	child_handler = in_child;
	forks++;
	oz_sections |= OZ_FORKING;
	deadline = oz_os_now_ns() + STALLED_SECTION_NS;
	while ((seen = oz_sections) != OZ_FORKING && oz_os_now_ns() < deadline)
		oz_os_word_wait(&oz_sections, seen, deadline);
	self.is_forking = true;
}

void oz_fork_catch_up_slowly(void)
{
	if (self.is_forking && oz_os_process_id() != parent_id)
		child_handler();
}

bool oz_thread_is_forking(void)
{
	return self.is_forking;
}

void oz_fork_end_in_parent(void)
{
	self.is_forking = false;
	oz_sections &= ~OZ_FORKING;
	oz_os_word_wake(&oz_sections);
	oz_os_mutex_unlock(&fork_lock);
}

/* Returns false if another thread was in a critical section, whose data may be half changed. */
bool oz_fork_end_in_child(void)
{
	bool is_consistent = oz_sections == OZ_FORKING;

	if (!is_consistent)
		process_lock = (struct oz_os_mutex)OZ_OS_MUTEX_INIT;
	self.is_forking = false;
	/* The thread is in a section of its own if a handler's call has found that it is the child. */
	oz_sections = !!self.depth;
	oz_os_mutex_unlock(&fork_lock);
	return is_consistent;
}
