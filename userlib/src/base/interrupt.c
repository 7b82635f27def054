// SPDX-License-Identifier: MIT
/* Letting an interpreter end a wait, as at Ctrl-C. */
#include <objzone/sync.h>

#include "base/private.h"

_Thread_local struct oz_interrupt oz_interrupt;

void oz_interrupt_watch(int (*is_wanted)(void *arg), void *arg)
{
	oz_interrupt = (struct oz_interrupt){ is_wanted, arg };
}

/* Whether a wait should end with -EINTR. Ask after each signal. */
bool oz_is_interrupted(void)
{
	return oz_interrupt.is_wanted && oz_interrupt.is_wanted(oz_interrupt.arg);
}
