// SPDX-License-Identifier: GPL-2.0
/* The header format's inline functions. */
#include <kselftest_harness.h>

#include <linux/objzone.h>

TEST(a_word_gives_back_its_parts)
{
	__u64 word = objzone_word(OBJZONE_STATE_CACHED, OBJZONE_MAX_CLIENT, 0x80000001);

	EXPECT_EQ(0xbfffffff80000001, word);
	EXPECT_EQ(OBJZONE_STATE_CACHED, objzone_word_state(word));
	EXPECT_EQ(OBJZONE_MAX_CLIENT, objzone_word_owner(word));
	EXPECT_EQ(0x80000001, objzone_word_serial(word));
}

TEST(the_check_catches_any_changed_byte)
{
	for (int trial = 0; trial < 2000; trial++) {
		__u32 handle = mrand48(), size = mrand48(), serial = mrand48();
		__u16 type = mrand48(), check = objzone_check(handle, size, type, serial);

		for (int shift = 0; shift < 32; shift += 8) {
			for (__u32 byte = 1; byte < 256; byte++) {
				__u32 flip = byte << shift;

				ASSERT_NE(check, objzone_check(handle, size ^ flip, type, serial));
				ASSERT_NE(check, objzone_check(handle, size, type, serial ^ flip));
				ASSERT_NE(check, objzone_check(handle, size, type ^ (flip | flip >> 16),
							       serial));
			}
		}
	}
}

TEST_HARNESS_MAIN
