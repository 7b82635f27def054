// SPDX-License-Identifier: MIT
/* The process's lock. It guards what changes seldom: the lists of zones, caches, types and exports. */
#include "base/private.h"

static struct oz_os_mutex process_lock = OZ_OS_MUTEX_INIT;

/*
 * Returns the argument for oz_unlock(). Cancellation is off in between, because open() and
 * close() are cancellation points, and a cancelled thread would keep the lock.
 */
int oz_lock(void)
{
	int cancel_state = oz_os_cancel_disable();

	oz_os_mutex_lock(&process_lock);
	return cancel_state;
}

void oz_unlock(int cancel_state)
{
	oz_os_mutex_unlock(&process_lock);
	oz_os_cancel_restore(cancel_state);
}
