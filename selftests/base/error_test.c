// SPDX-License-Identifier: GPL-2.0
/* Messages, and the check of names. */
#include <pthread.h>

#include "harness.h"

TEST(names_have_a_length_limit)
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

TEST_HARNESS_MAIN
