// SPDX-License-Identifier: GPL-2.0
/*
 * The program's own fork handlers. In the "late" variant they precede the library's, which
 * dlopen() brings in afterwards.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include <objzone/sync.h>
#include <objzone/view.h>

#include "harness.h"

static void *library;
static struct oz_zone *zone;

#define LIB(function) (library ? (__typeof__(&(function)))dlsym(library, #function) : (function))

FIXTURE(handlers) {};
FIXTURE_VARIANT(handlers) { bool is_late; };
FIXTURE_VARIANT_ADD(handlers, linked) { false };
FIXTURE_VARIANT_ADD(handlers, late) { true };
FIXTURE_SETUP(handlers) {}
FIXTURE_TEARDOWN(handlers) {}

static void open_zone(bool is_late)
{
	library = is_late ? dlopen(built_path(MY_WIDTH, "libobjzone.so.2"), RTLD_NOW) : NULL;
	zone = LIB(oz_open)(NAME_UNLESS_LOCAL("zone"), MiB, LOCAL_FLAG | OZ_CREATE);
	MUST(zone && !library == !is_late);
}

static bool child_succeeds(bool (*work)(void))
{
	struct peer child = peer_fork();

	if (!child.pid)
		_exit(!work());
	return peer_succeeds(child);
}

static bool allocates(void)
{
	return LIB(oz_alloc)(zone, 64, OZ_OWNED);
}

static pthread_mutex_t engine = PTHREAD_MUTEX_INITIALIZER;
static atomic_int holds_engine, wants_engine;

static void lock_engine(void)
{
	wants_engine = true;
	pthread_mutex_lock(&engine);
}

static void unlock_engine(void)
{
	pthread_mutex_unlock(&engine);
}

/* Each of these calls takes a lock of the library. */
static void *work_under_the_engines_lock(void *unused)
{
	struct oz_zone *view;
	struct oz_pin pin;

	pthread_mutex_lock(&engine);
	holds_engine = true;
	while (!wants_engine)
		sched_yield();
	view = LIB(oz_view_open)("zone", 0, 0, MiB);
	MUST(allocates() && view && LIB(oz_pin)(view, 1, 1, &pin));
	pthread_mutex_unlock(&engine);
	for (;;)
		pause();
	return unused;
}

TEST_F(handlers, shared__may_wait_for_a_thread_that_calls_the_library)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_atfork(lock_engine, unlock_engine, unlock_engine));
	open_zone(variant->is_late);
	ASSERT_EQ(0, pthread_create(&thread, NULL, work_under_the_engines_lock, NULL));
	while (!holds_engine)
		sched_yield();
	EXPECT_TRUE(child_succeeds(allocates));
}

static void reopen(void)
{
	LIB(oz_close)(zone);
	zone = LIB(oz_open)("zone", 0, 0);
}

TEST_F(handlers, shared__may_close_and_open_zones)
{
	oz_handle owned;

	ASSERT_EQ(0, pthread_atfork(NULL, NULL, reopen));
	open_zone(variant->is_late);
	owned = LIB(oz_alloc)(zone, 64, OZ_OWNED);
	EXPECT_TRUE(child_succeeds(allocates));
	EXPECT_EQ(64, LIB(oz_size_of)(zone, owned));
	/* The child has not given the parent's cached blocks back. */
	EXPECT_EQ(owned + 80, LIB(oz_alloc)(zone, 64, 0));
}

static struct oz_mutex *mutex;
static oz_handle made_in_handler;

static void allocate_in_handler(void)
{
	made_in_handler = LIB(oz_alloc)(zone, 64, OZ_OWNED);
}

static bool owns_what_its_handler_made(void)
{
	return LIB(oz_owner_of)(zone, made_in_handler) == (int32_t)LIB(oz_client_id)(zone);
}

TEST_F(handlers, may_allocate)
{
	ASSERT_EQ(0, pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler));
	open_zone(variant->is_late);
	ASSERT_TRUE(allocates() && allocates() && allocates());
	EXPECT_TRUE(child_succeeds(owns_what_its_handler_made));
	EXPECT_TRUE(owns_what_its_handler_made());
}

static int unlock_error;

static void unlock_in_handler(void)
{
	unlock_error = ERRNO_OF(LIB(oz_mutex_unlock)(zone, mutex));
}

static bool was_refused(void)
{
	return unlock_error == EPERM;
}

TEST_F(handlers, shared__do_not_pass_for_the_parent_in_the_child)
{
	ASSERT_EQ(0, pthread_atfork(NULL, NULL, unlock_in_handler));
	open_zone(variant->is_late);
	mutex = oz_ptr(zone, LIB(oz_alloc)(zone, sizeof(*mutex), OZ_ZERO));
	ASSERT_EQ(0, LIB(oz_mutex_lock)(zone, mutex, 0));
	EXPECT_TRUE(child_succeeds(was_refused));
	EXPECT_EQ(0, LIB(oz_mutex_unlock)(zone, mutex));
}

TEST_HARNESS_MAIN
