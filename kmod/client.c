// SPDX-License-Identifier: GPL-2.0
/* The life of a client as an open file: opened or minted, attached to a zone, closed. */
#include <linux/anon_inodes.h>
#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "client.h"
#include "params.h"
#include "user.h"

struct oz_client *oz_client_create(kuid_t uid, bool readonly)
{
	struct oz_client *client;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return ERR_PTR(-ENOMEM);

	client->core.readonly = readonly;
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
	struct oz_zone *zone = oz_client_zone(client);

	/* If the zone ends with this client, nobody would see the result of a sweep. */
	if (oz_zone_leave_if_last(zone))
		return;

	while (ozc_client_detach(&client->core) == -EAGAIN)
		cond_resched();
	oz_announce_left(&zone->waiting);
	oz_zone_leave(zone);
}

void oz_client_destroy(struct oz_client *client)
{
	if (client->core.zone)
		oz_client_detach(client);
	put_pid(client->pid);
	atomic_dec(&client->user->nr_clients);
	oz_user_put(client->user);
	kfree(client);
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
struct file *oz_client_mint(struct file *parent, bool readonly)
{
	struct oz_zone *zone = oz_client_zone(parent->private_data);
	struct oz_client *client;
	struct file *file;
	int ret;

	client = oz_client_create(current_euid(), readonly);
	if (IS_ERR(client))
		return ERR_CAST(client);

	ret = mutex_lock_killable(&zone->user->lock);
	if (ret)
		goto destroy;
	ret = oz_zone_attach(zone, client);
	mutex_unlock(&zone->user->lock);
	if (ret)
		goto destroy;

	file = anon_inode_getfile("[objzone]", parent->f_op, client, readonly ? O_RDONLY : O_RDWR);
	if (!IS_ERR(file))
		return file;
	ret = PTR_ERR(file);
destroy:
	oz_client_destroy(client);
	return ERR_PTR(ret);
}
