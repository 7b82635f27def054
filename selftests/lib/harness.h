/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's test harness, with the assertions that these tests add to it. */
#ifndef HARNESS_H
#define HARNESS_H

#include <kselftest_harness.h>

#include "helpers.h"

static inline void register_test(struct __test_metadata *test)
{
	/* Only a hang should reach this, even on a loaded emulator. */
	test->timeout = (int)setting("TEST_TIMEOUT", 480);
	/* A test that is for another back end is not counted at all, since a skip would be a failure. */
	if (is_test_for_here(test->fixture->name, test->name))
		__register_test(test);
}

static inline void register_variant(struct __fixture_metadata *fixture,
				    struct __fixture_variant_metadata *variant)
{
	if (is_variant_for_here(variant->name))
		__register_fixture_variant(fixture, variant);
}

#define __register_test register_test
#define __register_fixture_variant register_variant

/* An ioctl gives this errno, and leaves the zone of @fd as it was. */
#define EXPECT_REFUSED(fd, error, ioctl)				\
	do {								\
		uint64_t state_before = raw_fingerprint(fd);		\
									\
		EXPECT_EQ(-(error), ioctl);				\
		EXPECT_EQ(state_before, raw_fingerprint(fd));		\
	} while (0)

#define EXPECT_CONTAINS(text, part)					\
	EXPECT_TRUE(strstr(text, part))					\
		TH_LOG("'%s' is not in: %s", part, text)

#define EXPECT_SAYS(part) EXPECT_CONTAINS(oz_last_error(), part)

#define ASSERT_OK(call) ASSERT_EQ(0, call) TH_LOG("%s", oz_last_error())

#endif /* HARNESS_H */
