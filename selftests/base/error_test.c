// SPDX-License-Identifier: GPL-2.0
/* Messages, and the check of names. */
#include <pthread.h>

#include <objzone/tx.h>

#include "harness.h"
#include "links.h"
#include "pools.h"

TEST(shared__names_have_a_length_limit)
{
	char name[OZ_NAME_MAX + 2] = "";

	memset(name, 'x', OZ_NAME_MAX + 1);
	EXPECT_EQ(ENAMETOOLONG, ERRNO_OF_NULL(oz_open(name, MiB, OZ_CREATE)));
	EXPECT_SAYS("255 bytes");
	EXPECT_NE(NULL, oz_open(name + 1, MiB, OZ_CREATE));
}

static void *fail_otherwise(void *unused)
{
	MUST(oz_remove("theirs") && strstr(oz_last_error(), "theirs"));
	return unused;
}

TEST(each_thread_has_its_own_message)
{
	pthread_t thread;

	ASSERT_EQ(-1, oz_remove("mine"));
	ASSERT_EQ(0, pthread_create(&thread, NULL, fail_otherwise, NULL));
	pthread_join(thread, NULL);
	EXPECT_SAYS("mine");
}

/* Inside, the second export finds the first port taken, and the pool has a body to evict. */
TEST(shared__what_a_call_gets_past_leaves_no_message)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	struct oz_pool *pool = pool_in(zone, 100);

	ASSERT_EQ(-1, oz_remove("mine"));
	ASSERT_OK(oz_link_export(zone, "first", "i32(i32, i32)", add, NULL));
	ASSERT_OK(oz_link_export(other, "second", "i32(i32, i32)", add, NULL));
	ASSERT_EQ(1, oz_swap_in(pool, must_stub(pool, 0, 1, 100), 0));
	ASSERT_EQ(1, oz_swap_in(pool, must_stub(pool, 0, 2, 100), 0));
	EXPECT_SAYS("mine");
}

TEST(a_clean_up_that_fails_keeps_the_cause)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_txlock *lock = oz_ptr(zone, must_alloc(zone, sizeof(*lock), OZ_ZERO));
	struct oz_tx *tx = oz_tx_begin(zone, lock, 0);

	ASSERT_EQ(EFBIG, ERRNO_OF_NULL(oz_tx_alloc(tx, 2 * MiB, 0)));
	/* After this stray write, the abort cannot unlock. */
	memset(lock, 0, sizeof(*lock));
	oz_tx_abort(tx);
	EXPECT_EQ(EFBIG, errno);
	EXPECT_SAYS("cannot allocate");
}

TEST_HARNESS_MAIN
