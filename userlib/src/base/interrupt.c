// SPDX-License-Identifier: MIT
/* Letting an interpreter end a wait, as at Ctrl-C. */
#include "base/private.h"

_Thread_local struct oz_interrupt oz_interrupt;

void oz_interrupt_watch(const struct oz_interrupt *watch, struct oz_interrupt *previous)
{
	struct oz_interrupt replaced = oz_interrupt;

	oz_interrupt = watch ? *watch : (struct oz_interrupt){ NULL, NULL };
	if (previous)
		*previous = replaced;
}

/* Whether a wait should end with -EINTR. Ask after each signal. */
bool oz_is_interrupted(void)
{
	return oz_interrupt.is_wanted && oz_interrupt.is_wanted(oz_interrupt.arg);
}
