// SPDX-License-Identifier: GPL-2.0
/*
 * Taking turns at a zone's lock. A task that drops a mutex and takes it again at once
 * beats a waiter that is spinning, and could do so for a whole sweep. So a waiter holds a
 * second mutex, the turnstile, which long work has to take before each of its steps.
 */
#include "lock.h"

void ozc_lock_init(struct ozc_lock *lock)
{
	mutex_init(&lock->turnstile);
	mutex_init(&lock->mutex);
}

int ozc_lock_in_turn(struct ozc_lock *lock)
{
	int ret = mutex_lock_killable(&lock->turnstile);

	if (ret)
		return ret;
	ret = mutex_lock_killable(&lock->mutex);
	mutex_unlock(&lock->turnstile);
	return ret;
}

/* For clean-up, which has to happen even in a task that is being killed. */
void ozc_lock_uninterruptible(struct ozc_lock *lock)
{
	mutex_lock(&lock->turnstile);
	mutex_lock(&lock->mutex);
	mutex_unlock(&lock->turnstile);
}
