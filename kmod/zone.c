// SPDX-License-Identifier: GPL-2.0
/* The life of a zone, and its name among its user's zones. */
#include <linux/compat.h>
#include <linux/module.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "client.h"
#include "params.h"
#include "user.h"
#include "zone.h"

static atomic64_t last_zone_id;

static void oz_zone_free(struct oz_zone *zone)
{
	ozc_zone_destroy(&zone->core);
	oz_memory_destroy(zone);
	free_page((unsigned long)zone->core.anchor);
	oz_user_put(zone->user);
	kfree(zone);
}

static u32 oz_new_size(const struct objzone_bind *args)
{
	return ozc_zone_size(args->size, oz_default_zone_mb);
}

static struct oz_zone *oz_zone_alloc(struct oz_user *user, const struct objzone_bind *args)
{
	struct objzone_anchor *anchor;
	struct oz_zone *zone;
	int ret;

	zone = kzalloc(sizeof(*zone), GFP_KERNEL_ACCOUNT);
	if (!zone)
		return ERR_PTR(-ENOMEM);
	anchor = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!anchor) {
		kfree(zone);
		return ERR_PTR(-ENOMEM);
	}

	ozc_zone_init(&zone->core, oz_new_size(args), anchor, args->last_client, args->last_serial);
	anchor->address_units = args->address_units;
	refcount_inc(&user->refs);
	zone->user = user;
	zone->flags = args->flags & (OBJZONE_PRIVATE | OBJZONE_COMMIT);
	strscpy(zone->name, args->name, sizeof(zone->name));
	INIT_LIST_HEAD(&zone->node);
	oz_waiting_init(&zone->waiting);

	ret = oz_memory_init(zone, args->flags & OBJZONE_COMMIT);
	if (ret) {
		oz_zone_free(zone);
		return ERR_PTR(ret);
	}
	return zone;
}

static struct oz_zone *oz_zone_find(struct oz_user *user, const char *name)
{
	struct oz_zone *zone;

	lockdep_assert_held(&user->lock);

	list_for_each_entry(zone, &user->zones, node) {
		if (!strcmp(zone->name, name))
			return zone;
	}
	return NULL;
}

static bool oz_may_keep(const struct oz_user *user, u32 size)
{
	return user->kept_bytes + size <= (u64)READ_ONCE(oz_max_kept_mb) * SZ_1M;
}

static int oz_may_create(const struct oz_user *user, u32 size, u32 flags)
{
	if (user->nr_zones >= READ_ONCE(oz_max_zones))
		return -EDQUOT;
	if (flags & OBJZONE_KEEP && !oz_may_keep(user, size))
		return -ENOSPC;
	return 0;
}

static void oz_zone_keep(struct oz_zone *zone)
{
	zone->flags |= OBJZONE_KEEP;
	zone->user->kept_bytes += zone->core.size;
	__module_get(THIS_MODULE);
}

int oz_zone_attach(struct oz_zone *zone, struct oz_client *client)
{
	int ret;

	lockdep_assert_held(&zone->user->lock);

	/* Others can find and describe the client as soon as it is attached. */
	client->pid = get_pid(task_tgid(current));
	client->core.width = in_compat_syscall() ? 32 : 64;
	ret = ozc_client_attach(&client->core, &zone->core);
	if (ret) {
		put_pid(client->pid);
		client->pid = NULL;
		return ret;
	}
	zone->nr_clients++;
	oz_announce_joined(&zone->waiting);
	return 0;
}

static int oz_zone_join(struct oz_client *client, struct oz_zone *zone, u32 flags)
{
	bool keep = flags & ~zone->flags & OBJZONE_KEEP;
	bool readonly = client->core.readonly;
	int ret;

	if (keep && !oz_may_keep(zone->user, zone->core.size))
		return -ENOSPC;

	client->core.readonly |= !!(flags & OBJZONE_RDONLY);
	ret = oz_zone_attach(zone, client);
	if (ret) {
		client->core.readonly = readonly;
		return ret;
	}
	client->by_name = !(flags & OBJZONE_PRIVATE);
	if (keep)
		oz_zone_keep(zone);
	return 0;
}

/* Returns -EAGAIN if the zone may be created and there is no @fresh one to use. */
static int oz_zone_bind_locked(struct oz_client *client, const struct objzone_bind *args,
			       struct oz_zone *fresh)
{
	struct oz_user *user = client->user;
	struct oz_zone *zone = NULL;
	u32 flags = args->flags;
	int ret;

	if (client->core.zone)
		return -EISCONN;
	if (client->core.readonly && flags & ~OBJZONE_RDONLY)
		return -EROFS;

	if (!(flags & OBJZONE_PRIVATE))
		zone = oz_zone_find(user, args->name);
	if (zone) {
		if (flags & OBJZONE_EXCL)
			return -EEXIST;
		return args->size > zone->core.size ? -ERANGE : oz_zone_join(client, zone, flags);
	}

	if (*args->name && !(flags & OBJZONE_CREATE))
		return -ENOENT;
	ret = oz_may_create(user, oz_new_size(args), flags);
	if (ret)
		return ret;
	if (!fresh)
		return -EAGAIN;

	fresh->id = atomic64_inc_return(&last_zone_id);
	ret = oz_zone_join(client, fresh, flags);
	if (ret)
		return ret;
	user->nr_zones++;
	if (flags & OBJZONE_PRIVATE)
		client->may_publish = true;
	else
		list_add_tail(&fresh->node, &user->zones);
	return 0;
}

/* Bind @client to a zone of its user's, creating it if need be. @args must be valid. */
int oz_zone_bind(struct oz_client *client, const struct objzone_bind *args)
{
	struct oz_user *user = client->user;
	struct oz_zone *fresh = NULL;
	int ret;

	/* Committing takes a while, so a new zone is made outside the lock, between two tries. */
	for (;;) {
		ret = mutex_lock_killable(&user->lock);
		if (ret)
			break;
		ret = oz_zone_bind_locked(client, args, fresh);
		mutex_unlock(&user->lock);
		if (ret != -EAGAIN)
			break;

		fresh = oz_zone_alloc(user, args);
		if (IS_ERR(fresh))
			return PTR_ERR(fresh);
	}
	if (fresh && oz_client_zone(client) != fresh)
		oz_zone_free(fresh);
	return ret;
}

static int oz_zone_publish_locked(struct oz_client *client, const char *name, u32 flags)
{
	struct oz_zone *older, *zone = oz_client_zone(client);
	struct oz_user *user = zone->user;
	struct list_head *place = &user->zones;

	/* A minted client may belong to another user, who must not add to this user's names. */
	if (!client->may_publish)
		return -EPERM;
	if (oz_zone_find(user, name))
		return -EEXIST;
	if (flags & OBJZONE_KEEP) {
		if (!oz_may_keep(user, zone->core.size))
			return -ENOSPC;
		oz_zone_keep(zone);
	}

	list_for_each_entry_reverse(older, &user->zones, node) {
		if (older->id < zone->id) {
			place = &older->node;
			break;
		}
	}
	list_add(&zone->node, place);
	strscpy(zone->name, name, sizeof(zone->name));
	zone->flags &= ~OBJZONE_PRIVATE;
	client->may_publish = false;
	return 0;
}

/* Give a private zone a name, now that it is ready to be seen. */
int oz_zone_publish(struct oz_client *client, const char *name, u32 flags)
{
	struct oz_user *user = oz_client_zone(client)->user;
	int ret;

	if (mutex_lock_killable(&user->lock))
		return -EINTR;
	ret = oz_zone_publish_locked(client, name, flags);
	mutex_unlock(&user->lock);
	return ret;
}

/* OBJZONE_KEEP for a client that has first made sure that it can map the zone. */
int oz_zone_keep_later(struct oz_client *client)
{
	struct oz_zone *zone = oz_client_zone(client);
	int ret = 0;

	if (mutex_lock_killable(&zone->user->lock))
		return -EINTR;
	if (!client->by_name) {
		ret = -EPERM;
	} else if (!(zone->flags & (OBJZONE_KEEP | OBJZONE_PRIVATE))) {
		/* One that has become private was removed, which also ends its keeping. */
		if (oz_may_keep(zone->user, zone->core.size))
			oz_zone_keep(zone);
		else
			ret = -ENOSPC;
	}
	mutex_unlock(&zone->user->lock);
	return ret;
}

/* Drop the user's lock, and end the zone if nothing holds it any more. */
static void oz_zone_unlock_and_reap(struct oz_zone *zone)
{
	bool unused = !zone->nr_clients && !(zone->flags & OBJZONE_KEEP);
	struct oz_user *user = zone->user;

	if (unused) {
		list_del(&zone->node);
		user->nr_zones--;
	}
	mutex_unlock(&user->lock);
	if (unused)
		oz_zone_free(zone);
}

/* If the caller is the last client of a zone that is not kept, end the zone and return true. */
bool oz_zone_leave_if_last(struct oz_zone *zone)
{
	bool last;

	mutex_lock(&zone->user->lock);
	last = zone->nr_clients == 1 && !(zone->flags & OBJZONE_KEEP);
	if (last)
		zone->nr_clients = 0;
	oz_zone_unlock_and_reap(zone);
	return last;
}

void oz_zone_leave(struct oz_zone *zone)
{
	/* Another task may free the zone, and so the user, while we are still in mutex_unlock(). */
	struct oz_user *user = zone->user;

	refcount_inc(&user->refs);
	mutex_lock(&user->lock);
	zone->nr_clients--;
	oz_zone_unlock_and_reap(zone);
	oz_user_put(user);
}

/* The zone becomes private: it loses its name, and ends with its last client. */
int oz_zone_remove(struct oz_user *user, const char *name)
{
	struct oz_zone *zone;

	if (mutex_lock_killable(&user->lock))
		return -EINTR;

	zone = oz_zone_find(user, name);
	if (!zone) {
		mutex_unlock(&user->lock);
		return -ENOENT;
	}
	if (zone->flags & OBJZONE_KEEP) {
		user->kept_bytes -= zone->core.size;
		module_put(THIS_MODULE);
	}
	list_del_init(&zone->node);
	memset(zone->name, 0, sizeof(zone->name));
	zone->flags = (zone->flags & ~OBJZONE_KEEP) | OBJZONE_PRIVATE;
	oz_zone_unlock_and_reap(zone);
	return 0;
}

static void oz_zone_describe_locked(const struct oz_zone *zone, struct objzone_zone *out)
{
	lockdep_assert_held(&zone->user->lock);

	out->id = zone->id;
	out->size = zone->core.size;
	out->resident_bytes = oz_memory_resident(zone);
	out->flags = zone->flags;
	out->clients = zone->nr_clients;
	strscpy_pad(out->name, zone->name, sizeof(out->name));
}

int oz_zone_describe(struct oz_zone *zone, struct objzone_zone *out)
{
	if (mutex_lock_killable(&zone->user->lock))
		return -EINTR;
	oz_zone_describe_locked(zone, out);
	mutex_unlock(&zone->user->lock);
	return 0;
}

/* Describe @user's named zone with the lowest id above @after. */
int oz_zone_describe_next(struct oz_user *user, u64 after, struct objzone_zone *out)
{
	struct oz_zone *zone;
	int ret = -ENOENT;

	if (mutex_lock_killable(&user->lock))
		return -EINTR;
	list_for_each_entry(zone, &user->zones, node) {
		if (zone->id > after) {
			oz_zone_describe_locked(zone, out);
			ret = 0;
			break;
		}
	}
	mutex_unlock(&user->lock);
	return ret;
}
