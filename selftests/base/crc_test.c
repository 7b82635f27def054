// SPDX-License-Identifier: GPL-2.0
/* Saves have zlib's CRC, however the library works it out. */
#include <zlib.h>

#include "harness.h"

uint32_t oz_crc(uint32_t crc, const void *bytes, size_t size);

TEST(it_is_zlibs_at_any_length_and_alignment)
{
	uint64_t random = setting("SEED", 1);
	static unsigned char bytes[70000];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = random_below(&random, 256);
	for (size_t size = 0; size < sizeof(bytes) - 16; size += size < 300 ? 1 : 9973) {
		uint32_t previous = random_below(&random, UINT32_MAX);

		ASSERT_EQ(crc32_z(previous, bytes + size % 16, size), oz_crc(previous, bytes + size % 16, size));
	}
}

TEST_HARNESS_MAIN
