// SPDX-License-Identifier: GPL-2.0
/* Old i386 programs call with a stack that is aligned to only 4 bytes. */
#include <objzone/name.h>
#include <objzone/save.h>

#include "harness.h"

#ifdef __i386__
/* Call @function with four words, and with the stack @skew bytes off its usual alignment. */
uintptr_t call_skewed(uintptr_t skew, void *function, uintptr_t first, uintptr_t second, uintptr_t third,
		      uintptr_t fourth);
__asm__(".text\ncall_skewed:\n"
	"push %ebp; mov %esp, %ebp; and $-16, %esp; sub 8(%ebp), %esp\n"
	"push 28(%ebp); push 24(%ebp); push 20(%ebp); push 16(%ebp)\n"
	"call *12(%ebp); leave; ret\n");

/* The size takes two words. */
#define SKEWED_OPEN(skew) SKEWED(skew, oz_open, NULL, MiB, 0, UNNAMED)
#else
/* Other ABIs have always kept the stack aligned, so there the call is a plain one. */
static uintptr_t call_skewed(uintptr_t skew UNUSED, void *volatile function, uintptr_t first, uintptr_t second,
			     uintptr_t third, uintptr_t fourth)
{
	return ((uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))function)(first, second, third, fourth);
}

#define SKEWED_OPEN(skew) ((uintptr_t)private_zone(MiB, 0))
#endif

#define SKEWED(skew, function, a, b, c, d) \
	call_skewed(skew, function, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d))

TEST(any_alignment_works)
{
	enter_scratch();
	for (uintptr_t skew = 0; skew < 16; skew += 4) {
		uintptr_t zone = SKEWED_OPEN(skew);
		oz_handle object = SKEWED(skew, oz_alloc, zone, 100, OZ_ZERO, 0);

		ASSERT_NE(0, object);
		EXPECT_EQ(0, (int)SKEWED(skew, oz_name_publish, zone, "name", object, 0));
		EXPECT_EQ(0, (int)SKEWED(skew, oz_save, zone, "save", 0, 0));
		EXPECT_NE(0, SKEWED(skew, oz_load, "save", NULL, UNNAMED, 0));
		EXPECT_EQ(-1, (int)SKEWED(skew, oz_free, zone, object + 4, 0, 0));
		SKEWED(skew, oz_close, zone, 0, 0, 0);
	}
}

TEST_HARNESS_MAIN
