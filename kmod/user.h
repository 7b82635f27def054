/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_USER_H
#define _OBJZONE_USER_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

/**
 * struct oz_user - one uid's namespace of zones, and its use of the limits
 * @node: in the table of users
 * @refs: one for each of its clients and zones
 * @uid: the key
 * @nr_clients: clients that it opened or minted, on anybody's zone
 * @lock: guards the fields below and some in each of its zones, and serializes the
 *	attaching of clients to those zones
 * @zones: its named zones, in order of id
 * @nr_zones: counts all of its zones, private ones included
 * @kept_bytes: the sum of the sizes of its kept zones
 */
struct oz_user {
	struct hlist_node node;
	refcount_t refs;
	kuid_t uid;
	atomic_t nr_clients;

	struct mutex lock;	/* see above */
	struct list_head zones;
	unsigned int nr_zones;
	u64 kept_bytes;
};

struct oz_user *oz_user_get(kuid_t uid);
void oz_user_put(struct oz_user *user);

#endif /* _OBJZONE_USER_H */
