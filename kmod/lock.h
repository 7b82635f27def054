/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A zone's lock. The order of all the module's locks, outermost first, is:
 *
 *	ozc_lock.turnstile
 *	  ozc_lock.mutex
 *	    the zone file's i_rwsem	(trim)
 *	      mmap_lock
 *		oz_user.lock		(mmap binds to the default zone)
 *		  ozc_zone.clients' lock, oz_bucket.lock, the table of users' lock
 *
 * User memory is never copied under any of the module's locks, and neither
 * mmap nor a page fault takes a zone's lock.
 */
#ifndef _OBJZONE_LOCK_H
#define _OBJZONE_LOCK_H

#include <linux/lockdep.h>
#include <linux/mutex.h>

struct ozc_lock {
	struct mutex turnstile;	/* held by the task that is next in line for @mutex */
	struct mutex mutex;	/* the lock itself */
};

void ozc_lock_init(struct ozc_lock *lock);
int ozc_lock_in_turn(struct ozc_lock *lock);
void ozc_lock_uninterruptible(struct ozc_lock *lock);

/* Short work may overtake the task at the turnstile, as it does not keep it waiting for long. */
static inline int ozc_lock(struct ozc_lock *lock)
{
	might_lock(&lock->turnstile);
	return mutex_trylock(&lock->mutex) ? 0 : ozc_lock_in_turn(lock);
}

static inline void ozc_unlock(struct ozc_lock *lock)
{
	mutex_unlock(&lock->mutex);
}

static inline void ozc_assert_locked(struct ozc_lock *lock)
{
	lockdep_assert_held(&lock->mutex);
}

#endif /* _OBJZONE_LOCK_H */
