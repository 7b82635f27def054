// SPDX-License-Identifier: GPL-2.0
/* The life of a client: opened or minted, attached to a zone, swept. */
#include <linux/anon_inodes.h>
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "internal.h"

struct oz_client *oz_client_create(kuid_t uid, bool readonly)
{
	struct oz_client *client;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return ERR_PTR(-ENOMEM);

	client->readonly = readonly;
	init_waitqueue_head(&client->bell);
	client->user = oz_user_get(uid);
	if (!client->user) {
		kfree(client);
		return ERR_PTR(-ENOMEM);
	}
	if (atomic_inc_return(&client->user->nr_clients) > READ_ONCE(oz_max_clients)) {
		oz_client_destroy(client);
		return ERR_PTR(-EUSERS);
	}
	return client;
}

static void oz_client_detach(struct oz_client *client)
{
	struct oz_zone *zone = client->zone;

	/* Nobody would see the result of a sweep. */
	if (oz_zone_leave_if_last(zone))
		return;

	/* From here on, no gift can land behind the sweep. */
	oz_zone_lock_uninterruptible(zone);
	client->dead = true;
	mutex_unlock(&zone->lock);

	if (client->holds)
		oz_block_sweep(client);

	oz_zone_lock_uninterruptible(zone);
	xa_erase(&zone->clients, client->id);
	oz_announce_left(zone);
	mutex_unlock(&zone->lock);

	oz_zone_leave(zone);
}

void oz_client_destroy(struct oz_client *client)
{
	if (client->zone)
		oz_client_detach(client);
	put_pid(client->pid);
	atomic_dec(&client->user->nr_clients);
	oz_user_put(client->user);
	kfree(client);
}

int oz_client_attach(struct oz_client *client, struct oz_zone *zone)
{
	int ret;

	lockdep_assert_held(&zone->user->lock);

	if (zone->next_client > OBJZONE_MAX_CLIENT)
		return -EOVERFLOW;
	ret = xa_reserve(&zone->clients, zone->next_client, GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret;

	client->id = zone->next_client++;
	client->pid = get_pid(task_tgid(current));
	client->width = in_compat_syscall() ? 32 : 64;
	zone->nr_clients++;
	/* Cannot fail: the slot is reserved. */
	xa_store(&zone->clients, client->id, client, GFP_KERNEL_ACCOUNT);
	oz_announce_joined(zone, client);
	/* Pairs with the acquire in oz_client_zone(). */
	smp_store_release(&client->zone, zone);
	return 0;
}

/* Make sure that @client has a zone. */
int oz_client_bind_default(struct oz_client *client)
{
	static const struct objzone_bind default_zone;
	int ret;

	if (likely(oz_client_zone(client)))
		return 0;

	ret = oz_zone_bind(client, &default_zone);
	return ret == -EISCONN ? 0 : ret;
}

/* A new client of @parent's zone, as a file that has no descriptor yet. */
struct file *oz_client_mint(struct oz_client *parent, bool readonly)
{
	struct oz_zone *zone = parent->zone;
	struct oz_client *client;
	struct file *file;
	int ret;

	client = oz_client_create(current_euid(), readonly);
	if (IS_ERR(client))
		return ERR_CAST(client);

	ret = mutex_lock_killable(&zone->user->lock);
	if (ret)
		goto destroy;
	ret = oz_client_attach(client, zone);
	mutex_unlock(&zone->user->lock);
	if (ret)
		goto destroy;

	file = anon_inode_getfile("[objzone]", &oz_fops, client, readonly ? O_RDONLY : O_RDWR);
	if (!IS_ERR(file))
		return file;
	ret = PTR_ERR(file);
destroy:
	oz_client_destroy(client);
	return ERR_PTR(ret);
}

void oz_client_describe(const struct oz_client *client, struct objzone_client *out)
{
	out->id = client->id;
	out->flags = client->readonly ? OBJZONE_RDONLY : 0;
	out->pid = pid_vnr(client->pid);
	out->width = client->width;
}
