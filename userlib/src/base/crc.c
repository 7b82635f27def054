// SPDX-License-Identifier: MIT
/* zlib's CRC-32. On x86 that takes as long as writing the bytes does, so there the CPU does most of it. */
#include <string.h>
#include <zlib.h>

#include "base/private.h"

#if defined(__x86_64__) || defined(__i386__)
#include <wmmintrin.h>

#define LANES	4
#define STRIDE	(LANES * sizeof(__m128i))

/*
 * A CRC is a remainder of polynomials. So 64 bits of the message can be left out, if their product
 * with a power of x is added to the bits that come a stride later. These are x^544 and x^480 modulo
 * the CRC's polynomial, for the two halves of a lane, with their 33 bits in reverse order.
 */
#define LOW_FACTOR	0x154442bd4
#define HIGH_FACTOR	0x1c6e41596

/* Fold @strides of them into one that has the same CRC. */
static __attribute__((target("pclmul"))) uint32_t crc_of_strides(uint32_t crc, const char *next, size_t strides)
{
	const __m128i factors = _mm_set_epi64x(HIGH_FACTOR, LOW_FACTOR);
	__m128i lanes[LANES];

	memcpy(lanes, next, sizeof(lanes));
	/* zlib inverts a CRC on the way in and on the way out. */
	lanes[0] ^= _mm_cvtsi32_si128((int)~crc);
	while (--strides) {
		next += STRIDE;
#pragma GCC unroll 4
		for (int lane = 0; lane < LANES; lane++)
			lanes[lane] = _mm_clmulepi64_si128(lanes[lane], factors, 0x00) ^
				      _mm_clmulepi64_si128(lanes[lane], factors, 0x11) ^
				      _mm_loadu_si128((const __m128i_u *)next + lane);
	}
	return (uint32_t)crc32_z(UINT32_MAX, (const void *)lanes, sizeof(lanes));
}

/* Returns how many of the bytes it has added to @crc. */
static size_t add_quickly(uint32_t *crc, const void *bytes, size_t size)
{
	if (size < STRIDE || !__builtin_cpu_supports("pclmul"))
		return 0;
	*crc = crc_of_strides(*crc, bytes, size / STRIDE);
	return size - size % STRIDE;
}
#else
#define add_quickly(crc, bytes, size) 0
#endif

/* The CRC of what gave @crc, followed by @bytes. That of nothing is 0. */
uint32_t oz_crc(uint32_t crc, const void *bytes, size_t size)
{
	size_t done = add_quickly(&crc, bytes, size);

	return (uint32_t)crc32_z(crc, (const unsigned char *)bytes + done, size - done);
}
