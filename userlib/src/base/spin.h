/* SPDX-License-Identifier: MIT */
/* The one loop that spins, for the library and the keeper. */
#ifndef OZ_BASE_SPIN_H
#define OZ_BASE_SPIN_H

#include <stdbool.h>

static inline void oz_relax(void)
{
#if defined(__i386__) || defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__arm__) || defined(__aarch64__)
	__asm__ __volatile__("yield");
#endif
}

/*
 * Spin until @is_done, and give whether that came about. Before each pause, @may_go_on has to hold.
 * It bounds the spin by turns, as "turns-- > 0" does, or by a clock, as "now() < end" does.
 */
#define oz_spin_until(is_done, may_go_on) ({			\
	bool spin_is_done;					\
								\
	while (!(spin_is_done = (is_done)) && (may_go_on))	\
		oz_relax();					\
	spin_is_done;						\
})

#endif /* OZ_BASE_SPIN_H */
