// SPDX-License-Identifier: GPL-2.0
/* A program with a malloc() of its own, which locks itself around fork() as jemalloc does. */
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/type.h>

#include "harness.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *memory);

static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_slow;
static atomic_bool is_inside;

static void lock_heap(void)
{
	pthread_mutex_lock(&heap);
}

static void unlock_heap(void)
{
	pthread_mutex_unlock(&heap);
}

static void enter_heap(void)
{
	static atomic_bool has_handlers;

	if (!atomic_exchange(&has_handlers, true))
		pthread_atfork(lock_heap, unlock_heap, unlock_heap);
	lock_heap();
	unlock_heap();
}

void *malloc(size_t size)
{
	enter_heap();
	return __libc_malloc(size);
}

/* The table of types is the only large array, and the library makes it under its lock. */
void *calloc(size_t count, size_t size)
{
	if (is_slow && count >= OZ_TYPE_MAX) {
		is_inside = true;
		usleep(200000);
	}
	enter_heap();
	return __libc_calloc(count, size);
}

void free(void *memory)
{
	enter_heap();
	__libc_free(memory);
}

static void *register_a_type(void *zone)
{
	must_alloc(zone, 64, 0);
	is_slow = true;
	MUST(oz_type_register(zone, "thing", 4, 0, NULL, 0));
	wait_to_be_killed();
}

TEST(a_fork_waits_for_a_thread_that_needs_memory)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer child;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, register_a_type, zone));
	while (!is_inside)
		sched_yield();
	child = peer_fork();
	if (!child.pid)
		_exit(!oz_alloc(zone, 64, 0));
	EXPECT_TRUE(peer_succeeds(child));
}

TEST_HARNESS_MAIN
