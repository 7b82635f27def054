// SPDX-License-Identifier: GPL-2.0
/* The table of users. Each has a lock of its own, so one cannot stall another. */
#include <linux/hashtable.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "user.h"

static DEFINE_HASHTABLE(users, 6);
static DEFINE_SPINLOCK(users_lock);

/* Find or create @uid's record. Returns NULL when out of memory. */
struct oz_user *oz_user_get(kuid_t uid)
{
	struct oz_user *user, *fresh;

	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return NULL;
	fresh->uid = uid;
	refcount_set(&fresh->refs, 1);
	mutex_init(&fresh->lock);
	INIT_LIST_HEAD(&fresh->zones);

	spin_lock(&users_lock);
	hash_for_each_possible(users, user, node, __kuid_val(uid)) {
		if (uid_eq(user->uid, uid)) {
			refcount_inc(&user->refs);
			spin_unlock(&users_lock);
			kfree(fresh);
			return user;
		}
	}
	hash_add(users, &fresh->node, __kuid_val(uid));
	spin_unlock(&users_lock);
	return fresh;
}

void oz_user_put(struct oz_user *user)
{
	bool last;

	spin_lock(&users_lock);
	last = refcount_dec_and_test(&user->refs);
	if (last)
		hash_del(&user->node);
	spin_unlock(&users_lock);

	if (last)
		kfree(user);
}
