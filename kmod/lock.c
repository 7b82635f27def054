// SPDX-License-Identifier: GPL-2.0
/*
 * Taking turns at a zone's lock. A task that drops a mutex and takes it again
 * at once beats a waiter that is spinning, and can do so for a whole sweep. So
 * waiters hold the turnstile, and long work passes it each time.
 */
#include "internal.h"

int oz_zone_lock_in_turn(struct oz_zone *zone)
{
	int ret = mutex_lock_killable(&zone->turnstile);

	if (ret)
		return ret;
	ret = mutex_lock_killable(&zone->lock);
	mutex_unlock(&zone->turnstile);
	return ret;
}

/* For clean-up, which has to happen even in a task that is being killed. */
void oz_zone_lock_uninterruptible(struct oz_zone *zone)
{
	mutex_lock(&zone->turnstile);
	mutex_lock(&zone->lock);
	mutex_unlock(&zone->turnstile);
}
