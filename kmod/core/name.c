// SPDX-License-Identifier: GPL-2.0
/*
 * Names of objects. Clients free objects without the module hearing of it, so a
 * name holds a handle and a serial, is checked against the header at every use,
 * and is dropped when it is found stale.
 */
#include <linux/slab.h>

#include "../internal.h"

/* Checked per added name. With more than one, stale names cannot pile up. */
#define PRUNE_PER_ADD	2
/* Stale names dropped per hold of the zone's lock, when listing. */
#define PRUNE_PER_HOLD	256

struct oz_name {
	struct rb_node node;
	struct list_head queue;
	u32 handle;
	u32 serial;
	u32 space;
	char text[];
};

#define to_name(rb) rb_entry_safe(rb, struct oz_name, node)

void oz_names_init(struct oz_names *names)
{
	INIT_LIST_HEAD(&names->queue);
	init_waitqueue_head(&names->waiters);
}

void oz_names_destroy(struct oz_names *names)
{
	struct oz_name *name, *next;

	list_for_each_entry_safe(name, next, &names->queue, queue) {
		kfree(name);
		cond_resched();
	}
}

static int oz_name_order(u32 space, const char *text, const struct oz_name *name)
{
	return space == name->space ? strcmp(text, name->text) : space < name->space ? -1 : 1;
}

static int oz_name_compare(const void *key, const struct rb_node *node)
{
	const struct objzone_entry *entry = key;

	return oz_name_order(entry->space, entry->name, rb_entry(node, struct oz_name, node));
}

static bool oz_name_less(struct rb_node *a, const struct rb_node *b)
{
	const struct oz_name *name = rb_entry(a, struct oz_name, node);

	return oz_name_order(name->space, name->text, rb_entry(b, struct oz_name, node)) < 0;
}

static void oz_name_drop(struct oz_names *names, struct oz_name *name)
{
	rb_erase(&name->node, &names->tree);
	list_del(&name->queue);
	names->count--;
	kfree(name);
}

/* Returns -ENOENT, having dropped @name, if its object is gone. */
static int oz_name_check(struct oz_access *access, struct oz_name *name)
{
	int ret = oz_block_check_ref(access, name->handle, name->serial);

	if (ret != -ESTALE)
		return ret;
	/* Objects still hold a lost type's or symbol's number, so no other may get it. */
	if (name->space == OBJZONE_SPACE_TYPES || name->space == OBJZONE_SPACE_SYMBOLS)
		return -EUCLEAN;
	oz_name_drop(&access->zone->names, name);
	return -ENOENT;
}

static int oz_name_get(struct oz_access *access, const struct objzone_entry *key,
		       struct oz_name **name)
{
	lockdep_assert_held(&access->zone->lock);

	*name = to_name(rb_find(key, &access->zone->names.tree, oz_name_compare));
	return *name ? oz_name_check(access, *name) : -ENOENT;
}

static int oz_name_add_locked(struct oz_access *access, struct oz_client *client,
			      const struct objzone_entry *entry, struct oz_name *name)
{
	struct oz_names *names = &access->zone->names;
	struct oz_name *old;
	bool replaces;
	int i, ret;

	for (i = 0; i < PRUNE_PER_ADD && names->count; i++) {
		list_rotate_left(&names->queue);
		oz_name_check(access, list_last_entry(&names->queue, struct oz_name, queue));
	}

	ret = oz_name_get(access, entry, &old);
	replaces = ret == -EUCLEAN && entry->flags & OBJZONE_NAME_MEND;
	if (!replaces && ret != -ENOENT)
		return !ret || ret == -EUCLEAN ? -EEXIST : ret;
	if (!replaces && names->count >= READ_ONCE(oz_max_names))
		return -EDQUOT;

	ret = oz_block_check_ref(access, entry->handle, entry->serial);
	if (!ret && entry->flags & OBJZONE_NAME_DISOWN)
		ret = oz_block_set_owner(access, client, entry->handle, 0);
	if (ret)
		return ret == -ENOENT ? -ESTALE : ret;

	if (replaces)
		oz_name_drop(names, old);
	rb_add(&name->node, &names->tree, oz_name_less);
	list_add_tail(&name->queue, &names->queue);
	names->count++;
	WRITE_ONCE(names->additions, names->additions + 1);
	wake_up_interruptible_all(&names->waiters);
	return 0;
}

int oz_name_add(struct oz_client *client, const struct objzone_entry *entry)
{
	size_t size = strlen(entry->name) + 1;
	struct oz_access access;
	struct oz_name *name;
	int ret;

	name = kmalloc(struct_size(name, text, size), GFP_KERNEL_ACCOUNT);
	if (!name)
		return -ENOMEM;
	name->handle = entry->handle;
	name->serial = entry->serial;
	name->space = entry->space;
	memcpy(name->text, entry->name, size);

	ret = oz_access_begin(&access, client->zone);
	if (!ret) {
		ret = oz_name_add_locked(&access, client, entry, name);
		oz_access_end(&access);
	}
	if (ret)
		kfree(name);
	return ret;
}

int oz_name_remove(struct oz_zone *zone, const struct objzone_entry *entry)
{
	struct oz_access access;
	struct oz_name *name;
	int ret;

	if (oz_access_begin(&access, zone))
		return -EINTR;
	ret = oz_name_get(&access, entry, &name);
	if (!ret || ret == -EUCLEAN) {
		oz_name_drop(&zone->names, name);
		ret = 0;
	}
	oz_access_end(&access);
	return ret;
}

int oz_name_find(struct oz_zone *zone, struct objzone_entry *entry)
{
	struct oz_names *names = &zone->names;

	for (;;) {
		struct oz_access access;
		struct oz_name *name;
		ktime_t left;
		u64 seen;
		int ret;

		if (oz_access_begin(&access, zone))
			return -EINTR;
		ret = oz_name_get(&access, entry, &name);
		if (!ret) {
			entry->handle = name->handle;
			entry->serial = name->serial;
		}
		seen = names->additions;
		oz_access_end(&access);
		if (ret != -ENOENT || !entry->deadline)
			return ret;

		left = oz_time_left(entry->deadline);
		if (left <= 0)
			return -ETIMEDOUT;
		ret = wait_event_interruptible_hrtimeout(names->waiters,
							 READ_ONCE(names->additions) != seen, left);
		if (ret == -ERESTARTSYS)
			return ret;
	}
}

static struct oz_name *oz_name_after(struct oz_names *names, const struct objzone_entry *key)
{
	struct rb_node *node = names->tree.rb_node, *lowest = NULL;

	while (node) {
		if (oz_name_compare(key, node) < 0) {
			lowest = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return to_name(lowest);
}

/* Returns -EAGAIN when it has only dropped stale names. */
static int oz_name_next_locked(struct oz_access *access, struct objzone_entry *entry)
{
	int pruned;

	for (pruned = 0; pruned < PRUNE_PER_HOLD; pruned++) {
		struct oz_name *name = oz_name_after(&access->zone->names, entry);
		int ret;

		if (!name)
			return -ENOENT;
		ret = oz_name_check(access, name);
		if (ret == -ENOENT)
			continue;
		if (ret && ret != -EUCLEAN)
			return ret;

		/* A damaged header may be that of a later object. */
		entry->handle = ret ? 0 : name->handle;
		entry->serial = ret ? 0 : name->serial;
		entry->space = name->space;
		strscpy_pad(entry->name, name->text, sizeof(entry->name));
		return 0;
	}
	return -EAGAIN;
}

/* Replace @entry with the one that follows it. */
int oz_name_next(struct oz_zone *zone, struct objzone_entry *entry)
{
	struct oz_access access;
	int ret;

	do {
		if (oz_access_begin_in_turn(&access, zone))
			return -EINTR;
		ret = oz_name_next_locked(&access, entry);
		oz_access_end(&access);
		cond_resched();
	} while (ret == -EAGAIN);
	return ret;
}
