// SPDX-License-Identifier: GPL-2.0
/* Each handler copies in, validates, locks, calls a helper, unlocks and copies out. */
#include <linux/file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "internal.h"

/* One ioctl per this many allocations; a thread that exits wastes the rest. */
#define LEASE_SERIALS	4096

static int oz_copy_out(void __user *to, const void *from, size_t size)
{
	return copy_to_user(to, from, size) ? -EFAULT : 0;
}

/* Room for a batch, copied from @from unless that is NULL. */
static void *oz_batch_create(u32 count, size_t item_size, const __u64 *from)
{
	void *items;

	if (!count)
		return ERR_PTR(-EINVAL);
	if (count > oz_max_batch)
		return ERR_PTR(-E2BIG);

	items = kvmalloc_array(count, item_size, GFP_KERNEL_ACCOUNT);
	if (!items)
		return ERR_PTR(-ENOMEM);
	if (from && copy_from_user(items, u64_to_user_ptr(*from), count * item_size)) {
		kvfree(items);
		return ERR_PTR(-EFAULT);
	}
	return items;
}

static int oz_ioctl_bind(struct oz_client *client, void __user *argp)
{
	struct objzone_bind args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (!memchr(args.name, 0, sizeof(args.name)))
		return -ENAMETOOLONG;
	if (args.reserved || args.flags & ~(OBJZONE_CREATE | OBJZONE_EXCL | OBJZONE_PRIVATE |
					    OBJZONE_KEEP | OBJZONE_RDONLY | OBJZONE_COMMIT))
		return -EINVAL;
	if (args.flags & OBJZONE_RDONLY && args.flags != OBJZONE_RDONLY)
		return -EINVAL;
	if (args.flags & OBJZONE_EXCL && !(args.flags & OBJZONE_CREATE))
		return -EINVAL;
	if (args.flags & OBJZONE_PRIVATE && (args.flags & OBJZONE_KEEP || args.name[0]))
		return -EINVAL;
	if (!(args.flags & OBJZONE_PRIVATE) && (args.last_client || args.last_serial))
		return -EINVAL;

	return oz_zone_bind(client, &args);
}

static int oz_ioctl_publish(struct oz_client *client, void __user *argp)
{
	struct objzone_publish args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (!memchr(args.name, 0, sizeof(args.name)))
		return -ENAMETOOLONG;
	if (args.flags & ~OBJZONE_KEEP || args.reserved)
		return -EINVAL;

	return oz_zone_publish(client, args.name, args.flags);
}

static int oz_ioctl_keep(struct oz_client *client, void __user *argp)
{
	return argp ? -EINVAL : oz_zone_keep_later(client);
}

static int oz_ioctl_remove(struct oz_client *client, void __user *argp)
{
	struct objzone_name args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (!memchr(args.name, 0, sizeof(args.name)))
		return -ENAMETOOLONG;
	if (client->readonly)
		return -EROFS;

	return oz_zone_remove(client->user, args.name);
}

static int oz_ioctl_next_zone(struct oz_client *client, void __user *argp)
{
	struct objzone_zone args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	return oz_zone_describe_next(client->user, args.id, &args) ?:
	       oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_info(struct oz_client *client, void __user *argp)
{
	struct objzone_info info = {
		.map_version = OBJZONE_MAP_VERSION,
		.map_bytes = i_size_read(file_inode(client->zone->map.file)),
		.max_batch = oz_max_batch,
	};

	oz_client_describe(client, &info.client);
	return oz_zone_describe(client->zone, &info.zone) ?: oz_copy_out(argp, &info, sizeof(info));
}

static int oz_ioctl_stat(struct oz_client *client, void __user *argp)
{
	struct oz_zone *zone = client->zone;
	struct objzone_stat stat = { .size = zone->size };
	struct oz_fit *fit = &zone->fit;

	if (oz_zone_lock(zone))
		return -EINTR;
	stat.blocks = fit->blocks;
	stat.block_bytes = (u64)fit->used * OBJZONE_GRANULE;
	stat.free_blocks = fit->gaps;
	stat.largest_free = (u64)oz_fit_largest(fit) * OBJZONE_GRANULE;
	stat.high_water = (u64)fit->high_water * OBJZONE_GRANULE;
	stat.resident_bytes = oz_memory_resident(zone);
	stat.metadata_bytes = oz_memory_metadata(zone);
	stat.last_client = zone->last_active;
	stat.last_serial = zone->next_serial - 1;
	mutex_unlock(&zone->lock);

	return oz_copy_out(argp, &stat, sizeof(stat));
}

static int oz_ioctl_mint(struct oz_client *client, void __user *argp)
{
	struct objzone_mint args;
	struct oz_client *minted;
	struct file *file;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (args.flags & ~OBJZONE_RDONLY || args.reserved)
		return -EINVAL;
	if (client->readonly && !(args.flags & OBJZONE_RDONLY))
		return -EROFS;

	args.fd = get_unused_fd_flags(O_CLOEXEC);
	if (args.fd < 0)
		return args.fd;
	file = oz_client_mint(client, args.flags & OBJZONE_RDONLY);
	if (IS_ERR(file)) {
		put_unused_fd(args.fd);
		return PTR_ERR(file);
	}

	minted = file->private_data;
	args.client = minted->id;
	if (copy_to_user(argp, &args, sizeof(args))) {
		fput(file);
		put_unused_fd(args.fd);
		return -EFAULT;
	}
	fd_install(args.fd, file);
	return 0;
}

static int oz_ioctl_next_client(struct oz_client *client, void __user *argp)
{
	struct oz_zone *zone = client->zone;
	struct objzone_client args;
	struct oz_client *next;
	unsigned long id;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	if (oz_zone_lock(zone))
		return -EINTR;
	id = args.id;
	next = xa_find_after(&zone->clients, &id, ULONG_MAX, XA_PRESENT);
	if (next)
		oz_client_describe(next, &args);
	mutex_unlock(&zone->lock);

	return next ? oz_copy_out(argp, &args, sizeof(args)) : -ENOENT;
}

static int oz_ioctl_lookup(struct oz_client *client, void __user *argp)
{
	struct objzone_block args;
	struct oz_access access;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	ret = oz_block_lookup(&access, args.handle, &args);
	oz_access_end(&access);

	return ret ?: oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_walk(struct oz_client *client, void __user *argp)
{
	struct objzone_block *blocks;
	struct objzone_walk args;
	struct oz_access access;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (args.offset > client->zone->size)
		return -ERANGE;
	blocks = oz_batch_create(args.count, sizeof(*blocks), NULL);
	if (IS_ERR(blocks))
		return PTR_ERR(blocks);

	ret = oz_access_begin(&access, client->zone);
	if (!ret) {
		ret = oz_block_walk(&access, &args.offset, blocks, args.count);
		oz_access_end(&access);
	}

	if (ret >= 0 &&
	    (copy_to_user(u64_to_user_ptr(args.blocks), blocks, ret * sizeof(*blocks)) ||
	     copy_to_user(argp, &args, sizeof(args))))
		ret = -EFAULT;
	kvfree(blocks);
	return ret;
}

/* Allocate in order until one fails. Returns how many, or why there are none. */
static int oz_alloc_many(struct oz_client *client, struct objzone_alloc *requests, u32 count,
			 void __user *results)
{
	struct oz_access access;
	int ret = 0;
	u32 done;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	for (done = 0; done < count; done++) {
		ret = oz_block_alloc(&access, client, &requests[done]);
		if (ret)
			break;
	}
	oz_access_end(&access);

	if (!copy_to_user(results, requests, done * sizeof(*requests)))
		return done ?: ret;

	/* The caller will never learn the handles. */
	oz_access_begin_uninterruptible(&access, client->zone);
	while (done--) {
		struct objzone_free undo = {
			.handle = requests[done].handle,
			.serial = requests[done].serial,
			.flags = OBJZONE_FREE_SERIAL,
		};

		oz_block_free(&access, &undo);
	}
	oz_access_end(&access);
	return -EFAULT;
}

/* Free in order until one fails. Returns how many, or why there are none. */
static int oz_free_many(struct oz_client *client, const struct objzone_free *requests, u32 count)
{
	struct oz_access access;
	int ret = 0;
	u32 done;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	for (done = 0; done < count; done++) {
		ret = oz_block_free(&access, &requests[done]);
		if (ret)
			break;
	}
	oz_access_end(&access);
	return done ?: ret;
}

static int oz_ioctl_alloc(struct oz_client *client, void __user *argp)
{
	struct objzone_alloc args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return min(oz_alloc_many(client, &args, 1, argp), 0);
}

static int oz_ioctl_free(struct oz_client *client, void __user *argp)
{
	struct objzone_free args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return min(oz_free_many(client, &args, 1), 0);
}

static void *oz_batch_copy_in(struct objzone_batch *args, void __user *argp, size_t item_size)
{
	if (copy_from_user(args, argp, sizeof(*args)))
		return ERR_PTR(-EFAULT);
	if (args->reserved)
		return ERR_PTR(-EINVAL);
	return oz_batch_create(args->count, item_size, &args->items);
}

static int oz_ioctl_alloc_batch(struct oz_client *client, void __user *argp)
{
	struct objzone_alloc *requests;
	struct objzone_batch args;
	int ret;

	requests = oz_batch_copy_in(&args, argp, sizeof(*requests));
	if (IS_ERR(requests))
		return PTR_ERR(requests);

	ret = oz_alloc_many(client, requests, args.count, u64_to_user_ptr(args.items));
	kvfree(requests);
	return ret;
}

static int oz_ioctl_free_batch(struct oz_client *client, void __user *argp)
{
	struct objzone_free *requests;
	struct objzone_batch args;
	int ret;

	requests = oz_batch_copy_in(&args, argp, sizeof(*requests));
	if (IS_ERR(requests))
		return PTR_ERR(requests);

	ret = oz_free_many(client, requests, args.count);
	kvfree(requests);
	return ret;
}

static int oz_ioctl_restore(struct oz_client *client, void __user *argp)
{
	struct objzone_extent *extents;
	struct objzone_batch args;
	u32 done = 0;
	int ret;

	extents = oz_batch_copy_in(&args, argp, sizeof(*extents));
	if (IS_ERR(extents))
		return PTR_ERR(extents);

	ret = oz_zone_lock(client->zone);
	if (!ret) {
		for (; done < args.count; done++) {
			ret = oz_block_restore(client->zone, &extents[done]);
			if (ret)
				break;
		}
		mutex_unlock(&client->zone->lock);
	}
	kvfree(extents);
	return done ?: ret;
}

static int oz_bin_copy_in(struct objzone_bin *bin, void __user *argp, u32 flags)
{
	if (copy_from_user(bin, argp, sizeof(*bin)))
		return -EFAULT;
	if (!bin->count || bin->flags & ~flags || bin->length < OBJZONE_MIN_BLOCK ||
	    bin->length % OBJZONE_GRANULE)
		return -EINVAL;
	return bin->count > OBJZONE_MAX_BIN ? -E2BIG : 0;
}

static int oz_ioctl_refill(struct oz_client *client, void __user *argp)
{
	u32 handles[OBJZONE_MAX_BIN];
	struct oz_access access;
	struct objzone_bin bin;
	int ret;

	ret = oz_bin_copy_in(&bin, argp, 0);
	if (ret)
		return ret;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	ret = oz_block_refill(&access, client, &bin, handles);
	oz_access_end(&access);

	if (ret < 0 || !copy_to_user(u64_to_user_ptr(bin.handles), handles, ret * sizeof(u32)))
		return ret;

	/* The caller will never learn the handles. */
	bin.count = ret;
	oz_access_begin_uninterruptible(&access, client->zone);
	oz_block_flush(&access, client, &bin, handles);
	oz_access_end(&access);
	return -EFAULT;
}

static int oz_ioctl_flush(struct oz_client *client, void __user *argp)
{
	u32 handles[OBJZONE_MAX_BIN];
	struct oz_access access;
	struct objzone_bin bin;
	int ret;

	ret = oz_bin_copy_in(&bin, argp, OBJZONE_FLUSH_CHECKED);
	if (ret)
		return ret;
	if (copy_from_user(handles, u64_to_user_ptr(bin.handles), bin.count * sizeof(u32)))
		return -EFAULT;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	ret = oz_block_flush(&access, client, &bin, handles);
	oz_access_end(&access);
	return ret;
}

static int oz_ioctl_lease(struct oz_client *client, void __user *argp)
{
	struct objzone_lease lease = { .count = LEASE_SERIALS };
	struct oz_zone *zone = client->zone;

	if (oz_zone_lock(zone))
		return -EINTR;
	/* A lease is also how a client says that it will cache blocks by itself. */
	oz_client_mark_active(client, true);
	lease.first = zone->next_serial;
	zone->next_serial += lease.count;
	mutex_unlock(&zone->lock);

	return oz_copy_out(argp, &lease, sizeof(lease));
}

static int oz_ioctl_set_owner(struct oz_client *client, void __user *argp)
{
	struct objzone_owner args;
	struct oz_access access;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	ret = oz_block_set_owner(&access, client, args.handle, args.owner);
	oz_access_end(&access);
	return ret;
}

static int oz_ioctl_repair(struct oz_client *client, void __user *argp)
{
	struct oz_access access;
	u32 handle;
	int ret;

	if (copy_from_user(&handle, argp, sizeof(handle)))
		return -EFAULT;

	if (oz_access_begin(&access, client->zone))
		return -EINTR;
	ret = oz_block_repair(&access, handle);
	oz_access_end(&access);
	return ret;
}

static int oz_ioctl_trim(struct oz_client *client, void __user *argp)
{
	return argp ? -EINVAL : oz_memory_trim(client->zone);
}

static int oz_entry_copy_in(struct objzone_entry *entry, void __user *argp, u32 flags, bool waits)
{
	if (copy_from_user(entry, argp, sizeof(*entry)))
		return -EFAULT;
	if (!memchr(entry->name, 0, sizeof(entry->name)))
		return -ENAMETOOLONG;
	if (entry->space > OBJZONE_MAX_SPACE || entry->flags & ~flags ||
	    (entry->deadline && !waits))
		return -EINVAL;
	return 0;
}

static int oz_ioctl_name_find(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	return oz_entry_copy_in(&args, argp, 0, true) ?: oz_name_find(client->zone, &args) ?:
	       oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_name_next(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	return oz_entry_copy_in(&args, argp, 0, false) ?: oz_name_next(client->zone, &args) ?:
	       oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_name_add(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	return oz_entry_copy_in(&args, argp, OBJZONE_NAME_DISOWN | OBJZONE_NAME_MEND, false) ?:
	       args.name[0] ? oz_name_add(client, &args) : -EINVAL;
}

static int oz_ioctl_name_remove(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	return oz_entry_copy_in(&args, argp, 0, false) ?: oz_name_remove(client->zone, &args);
}

static int oz_ioctl_wait(struct oz_client *client, void __user *argp)
{
	struct objzone_wait args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (args.reserved)
		return -EINVAL;
	/* It would take wake-ups away from writers. */
	if (args.handle && client->readonly)
		return -EROFS;

	return oz_wait(client->zone, &args);
}

static int oz_ioctl_wake(struct oz_client *client, void __user *argp)
{
	struct objzone_wake args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	if (!args.count || args.flags & ~OBJZONE_WAKE_GATE || args.reserved)
		return -EINVAL;

	return oz_wake(client->zone, &args);
}

static int oz_ioctl_ring(struct oz_client *client, void __user *argp)
{
	u32 id;

	if (copy_from_user(&id, argp, sizeof(id)))
		return -EFAULT;
	if (client->readonly && id != client->id)
		return -EROFS;

	return oz_ring(client->zone, id);
}

static int oz_ioctl_acknowledge(struct oz_client *client, void __user *argp)
{
	if (argp)
		return -EINVAL;

	oz_acknowledge(client);
	return 0;
}

enum oz_needs {
	/* A bound client may have been passed to another user, who must see no other zone. */
	NO_ZONE,
	READER,
	WRITER,
};

struct oz_command {
	int (*handler)(struct oz_client *client, void __user *argp);
	unsigned int cmd;
	enum oz_needs needs;
};

#define COMMAND(name, handler, needs) \
	[_IOC_NR(OBJZONE_IOC_##name)] = { handler, OBJZONE_IOC_##name, needs }

static const struct oz_command oz_commands[_IOC_NRMASK + 1] = {
	COMMAND(BIND,		oz_ioctl_bind,		NO_ZONE),
	COMMAND(REMOVE,		oz_ioctl_remove,	NO_ZONE),
	COMMAND(NEXT_ZONE,	oz_ioctl_next_zone,	NO_ZONE),
	COMMAND(INFO,		oz_ioctl_info,		READER),
	COMMAND(STAT,		oz_ioctl_stat,		READER),
	COMMAND(MINT,		oz_ioctl_mint,		READER),
	COMMAND(NEXT_CLIENT,	oz_ioctl_next_client,	READER),
	COMMAND(LOOKUP,		oz_ioctl_lookup,	READER),
	COMMAND(WALK,		oz_ioctl_walk,		READER),
	COMMAND(NAME_FIND,	oz_ioctl_name_find,	READER),
	COMMAND(NAME_NEXT,	oz_ioctl_name_next,	READER),
	COMMAND(WAIT,		oz_ioctl_wait,		READER),
	COMMAND(RING,		oz_ioctl_ring,		READER),
	COMMAND(ACKNOWLEDGE,	oz_ioctl_acknowledge,	READER),
	COMMAND(ALLOC,		oz_ioctl_alloc,		WRITER),
	COMMAND(FREE,		oz_ioctl_free,		WRITER),
	COMMAND(ALLOC_BATCH,	oz_ioctl_alloc_batch,	WRITER),
	COMMAND(FREE_BATCH,	oz_ioctl_free_batch,	WRITER),
	COMMAND(REFILL,		oz_ioctl_refill,	WRITER),
	COMMAND(FLUSH,		oz_ioctl_flush,		WRITER),
	COMMAND(LEASE,		oz_ioctl_lease,		WRITER),
	COMMAND(SET_OWNER,	oz_ioctl_set_owner,	WRITER),
	COMMAND(REPAIR,		oz_ioctl_repair,	WRITER),
	COMMAND(TRIM,		oz_ioctl_trim,		WRITER),
	COMMAND(NAME_ADD,	oz_ioctl_name_add,	WRITER),
	COMMAND(NAME_REMOVE,	oz_ioctl_name_remove,	WRITER),
	COMMAND(RESTORE,	oz_ioctl_restore,	WRITER),
	COMMAND(PUBLISH,	oz_ioctl_publish,	WRITER),
	COMMAND(KEEP,		oz_ioctl_keep,		WRITER),
	COMMAND(WAKE,		oz_ioctl_wake,		WRITER),
};

long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct oz_command *command = &oz_commands[_IOC_NR(cmd)];
	struct oz_client *client = file->private_data;
	int ret;

	if (!command->handler || command->cmd != cmd)
		return -ENOTTY;

	if (command->needs == NO_ZONE)
		ret = oz_client_zone(client) ? -EISCONN : 0;
	else
		ret = oz_client_bind_default(client);
	if (ret)
		return ret;
	if (command->needs == WRITER && client->readonly)
		return -EROFS;

	return command->handler(client, (void __user *)arg);
}
