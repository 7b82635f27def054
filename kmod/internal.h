/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lock order, outermost first:
 *
 *	oz_zone.turnstile
 *	  oz_zone.lock
 *	    the zone file's i_rwsem	(trim)
 *	      mmap_lock
 *		oz_user.lock		(mmap binds to the default zone)
 *		  oz_zone.clients' lock, oz_bucket.lock, the table of users' lock
 *
 * User memory is never copied under any of the module's locks, and neither
 * mmap nor a page fault takes oz_zone.lock.
 */
#ifndef _OBJZONE_INTERNAL_H
#define _OBJZONE_INTERNAL_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/objzone.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "compat.h"
#include "core/firstfit.h"

#define OZ_PAGE_GRANULES ((u32)(PAGE_SIZE / OBJZONE_GRANULE))

/**
 * struct oz_user - one uid's namespace of zones, and its use of the limits
 * @node: in the table of users
 * @refs: one for each of its clients and zones
 * @uid: the key
 * @nr_clients: clients that it opened or minted, on anybody's zone
 * @lock: guards the fields below, and the same group in each of its zones
 * @zones: its named zones, in order of id
 * @nr_zones: all of its zones
 * @kept_bytes: the sizes of its kept zones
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

/**
 * struct oz_backing - a shmem file that clients map
 * @file: for the module and for writable mappings
 * @readonly: the same inode opened O_RDONLY. A mapping of @file that merely
 *	lacks VM_MAYWRITE could regain it through remap_file_pages().
 */
struct oz_backing {
	struct file *file;
	struct file *readonly;
};

/**
 * struct oz_names - the names of a zone's objects; under the zone's lock
 * @tree: by space, then by text
 * @queue: the same names, the next to be checked first
 * @count: how many there are, stale ones included
 * @additions: how many there have been; waiters read it without the lock
 * @waiters: woken by every addition
 */
struct oz_names {
	struct rb_root tree;
	struct list_head queue;
	u32 count;
	u64 additions;
	wait_queue_head_t waiters;
};

#define OZ_BUCKET_BITS 5

struct oz_bucket {
	spinlock_t lock;	/* guards @sleepers */
	struct list_head sleepers;
};

/**
 * struct oz_waiting - who waits for something to happen in a zone
 * @status: a page that clients map read-only. Its departures change under the
 *	zone's lock, and its last_joined under the user's.
 * @pollers: woken when a client joins or leaves
 * @buckets: the tasks that sleep on words, by a hash of the handle, oldest first
 */
struct oz_waiting {
	struct objzone_status *status;
	wait_queue_head_t pollers;
	struct oz_bucket buckets[1 << OZ_BUCKET_BITS];
};

/**
 * struct oz_zone - a heap. It lives while it has clients or is kept.
 * @user: its creator
 * @id: unique, and fixed before anyone can see the zone
 * @size: in bytes
 * @data: the zone's pages, which clients can write and punch at will
 * @map: the pages of @fit's bitmap, on each of which the zone holds a reference
 * @waiting: sleepers and pollers
 * @node: in @user's list while it has a name; guarded by @user's lock
 * @name: likewise
 * @flags: OBJZONE_PRIVATE, _KEEP and _COMMIT; likewise
 * @nr_clients: likewise
 * @next_client: likewise
 * @clients: by id. Erasing takes @lock, so entries are stable under it.
 * @turnstile: held by whoever is next for @lock
 * @lock: guards the fields below, and the module's changes to headers
 * @fit: the record of which blocks exist
 * @next_serial: wraps
 * @last_active: the highest id of a client that has allocated or owned
 * @names: of its objects
 */
struct oz_zone {
	struct oz_user *user;
	u64 id;
	u32 size;
	struct oz_backing data;
	struct oz_backing map;
	struct oz_waiting waiting;

	struct list_head node;
	char name[OBJZONE_NAME_SIZE];
	u32 flags;
	u32 nr_clients;
	u32 next_client;
	struct xarray clients;

	struct mutex turnstile;	/* see above */
	struct mutex lock;	/* likewise */
	struct oz_fit fit;
	u32 next_serial;
	u32 last_active;
	struct oz_names names;
};

/**
 * struct oz_client - one open file
 * @user: who opened or minted it
 * @zone: NULL until it binds. Set once, with release order, after the next four.
 * @id: unique in @zone
 * @pid: the process that bound or minted it
 * @width: that process's word size
 * @readonly: it cannot change the zone
 * @may_publish: it made a private zone that has no name yet; under its user's lock
 * @by_name: it bound to its zone by name, and was not minted; likewise
 * @holds: its id may be in a header, so it needs a sweep; under the zone's lock
 * @dead: it is being swept and accepts no gifts; under the zone's lock
 * @rung: since it last acknowledged; under the lock of the zone's table of clients
 * @changes_seen: arrivals and departures when it last acknowledged; likewise
 * @bell: woken when it is rung
 */
struct oz_client {
	struct oz_user *user;
	struct oz_zone *zone;
	u32 id;
	struct pid *pid;
	u8 width;
	bool readonly;
	bool may_publish;
	bool by_name;
	bool holds;
	bool dead;
	bool rung;
	u32 changes_seen;
	wait_queue_head_t bell;
};

/**
 * struct oz_access - a locked zone, and the last of its pages that was used
 * @zone: the zone
 * @page: NULL, or a page that this holds a reference on
 * @headers: @page's address
 * @index: @page's place in the zone
 */
struct oz_access {
	struct oz_zone *zone;
	struct page *page;
	struct objzone_header *headers;
	pgoff_t index;
};

/* block.c */
int oz_block_alloc(struct oz_access *access, struct oz_client *client,
		   struct objzone_alloc *request);
int oz_block_free(struct oz_access *access, const struct objzone_free *request);
int oz_block_refill(struct oz_access *access, struct oz_client *client,
		    const struct objzone_bin *bin, u32 *handles);
int oz_block_flush(struct oz_access *access, struct oz_client *client,
		   const struct objzone_bin *bin, const u32 *handles);
int oz_block_set_owner(struct oz_access *access, struct oz_client *client, u32 handle, u32 owner);
int oz_block_check_ref(struct oz_access *access, u32 handle, u32 serial);
int oz_block_restore(struct oz_zone *zone, const struct objzone_extent *extent);
int oz_block_repair(struct oz_access *access, u32 handle);
int oz_block_lookup(struct oz_access *access, u32 handle, struct objzone_block *block);
int oz_block_walk(struct oz_access *access, u32 *offset, struct objzone_block *blocks, u32 count);
void oz_block_sweep(struct oz_client *client);

/* client.c */
struct oz_client *oz_client_create(kuid_t uid, bool readonly);
void oz_client_destroy(struct oz_client *client);
int oz_client_attach(struct oz_client *client, struct oz_zone *zone);
int oz_client_bind_default(struct oz_client *client);
struct file *oz_client_mint(struct oz_client *parent, bool readonly);
void oz_client_describe(const struct oz_client *client, struct objzone_client *out);

static inline struct oz_zone *oz_client_zone(const struct oz_client *client)
{
	/* Pairs with the release in oz_client_attach(). */
	return smp_load_acquire(&client->zone);
}

/* @client is making objects. With @holds, some of their headers will name it. */
static inline void oz_client_mark_active(struct oz_client *client, bool holds)
{
	lockdep_assert_held(&client->zone->lock);

	client->holds |= holds;
	client->zone->last_active = max(client->zone->last_active, client->id);
}

/* device.c */
extern const struct file_operations oz_fops;
extern unsigned int oz_default_zone_mb;
extern unsigned int oz_max_batch;
extern unsigned int oz_max_clients;
extern unsigned int oz_max_kept_mb;
extern unsigned int oz_max_names;
extern unsigned int oz_max_zones;

/* ioctl.c */
long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

/* lock.c */
int oz_zone_lock_in_turn(struct oz_zone *zone);
void oz_zone_lock_uninterruptible(struct oz_zone *zone);

/* For short work. Returns 0 or -EINTR. */
static inline int oz_zone_lock(struct oz_zone *zone)
{
	might_lock(&zone->turnstile);
	return mutex_trylock(&zone->lock) ? 0 : oz_zone_lock_in_turn(zone);
}

/* memory.c */
int oz_memory_init(struct oz_zone *zone, bool commit);
void oz_memory_destroy(struct oz_zone *zone);
int oz_memory_grow_map(struct oz_zone *zone, u32 end);
int oz_memory_trim(struct oz_zone *zone);
struct page *oz_memory_get(struct oz_zone *zone, pgoff_t index, bool create);
void oz_memory_put(struct page *page);
u64 oz_memory_resident(const struct oz_zone *zone);
u64 oz_memory_metadata(const struct oz_zone *zone);
int oz_access_begin(struct oz_access *access, struct oz_zone *zone);
int oz_access_begin_in_turn(struct oz_access *access, struct oz_zone *zone);
void oz_access_begin_uninterruptible(struct oz_access *access, struct oz_zone *zone);
void oz_access_end(struct oz_access *access);
struct objzone_header *oz_access_move(struct oz_access *access, pgoff_t index, bool create);

/*
 * The header at @granule, valid until the next call. Clients can change it at
 * any time. Without @create, a hole in the zone gives NULL.
 */
static __always_inline struct objzone_header *oz_access_header(struct oz_access *access,
							       u32 granule, bool create)
{
	struct objzone_header *headers = access->headers;

	if (!headers || access->index != granule / OZ_PAGE_GRANULES) {
		headers = oz_access_move(access, granule / OZ_PAGE_GRANULES, create);
		if (IS_ERR_OR_NULL(headers))
			return headers;
	}
	return headers + granule % OZ_PAGE_GRANULES;
}

/* mmap.c */
int oz_mmap(struct file *file, struct vm_area_struct *vma);

/* name.c */
void oz_names_init(struct oz_names *names);
void oz_names_destroy(struct oz_names *names);
int oz_name_add(struct oz_client *client, const struct objzone_entry *entry);
int oz_name_remove(struct oz_zone *zone, const struct objzone_entry *entry);
int oz_name_find(struct oz_zone *zone, struct objzone_entry *entry);
int oz_name_next(struct oz_zone *zone, struct objzone_entry *entry);

/* user.c */
struct oz_user *oz_user_get(kuid_t uid);
void oz_user_put(struct oz_user *user);

/* wait.c */
int oz_waiting_init(struct oz_waiting *waiting, u32 last_saved);
void oz_waiting_destroy(struct oz_waiting *waiting);
ktime_t oz_time_left(u64 deadline);
int oz_wait(struct oz_zone *zone, const struct objzone_wait *args);
int oz_wake(struct oz_zone *zone, const struct objzone_wake *args);
void oz_announce_joined(struct oz_zone *zone, struct oz_client *client);
void oz_announce_left(struct oz_zone *zone);
int oz_ring(struct oz_zone *zone, u32 id);
void oz_acknowledge(struct oz_client *client);
__poll_t oz_poll(struct file *file, struct poll_table_struct *table);

/* zone.c */
int oz_zone_bind(struct oz_client *client, const struct objzone_bind *args);
int oz_zone_publish(struct oz_client *client, const char *name, u32 flags);
int oz_zone_keep_later(struct oz_client *client);
bool oz_zone_leave_if_last(struct oz_zone *zone);
void oz_zone_leave(struct oz_zone *zone);
int oz_zone_remove(struct oz_user *user, const char *name);
int oz_zone_describe(struct oz_zone *zone, struct objzone_zone *out);
int oz_zone_describe_next(struct oz_user *user, u64 after, struct objzone_zone *out);

#endif /* _OBJZONE_INTERNAL_H */
