// SPDX-License-Identifier: GPL-2.0
/*
 * Each handler copies in, calls the core or the module's own helper, and copies out. The
 * locks are all taken in between, so a fault on user memory never blocks another client.
 */
#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "client.h"
#include "core/command.h"
#include "device.h"

static int oz_copy_out(void __user *to, const void *from, size_t size)
{
	return copy_to_user(to, from, size) ? -EFAULT : 0;
}

static int oz_ioctl_bind(struct oz_client *client, void __user *argp)
{
	struct objzone_bind args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_check_bind(&args) ?: oz_zone_bind(client, &args);
}

static int oz_ioctl_publish(struct oz_client *client, void __user *argp)
{
	struct objzone_publish args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_check_publish(&args) ?: oz_zone_publish(client, args.name, args.flags);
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
	return ozc_check_remove(&client->core, &args) ?: oz_zone_remove(client->user, args.name);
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
	struct oz_zone *zone = oz_client_zone(client);
	struct objzone_info info = {
		.map_version = OBJZONE_MAP_VERSION,
		.map_bytes = i_size_read(file_inode(zone->map.file)),
		.max_batch = oz_max_batch,
	};

	ozc_client_describe(&client->core, &info.client);
	return oz_zone_describe(zone, &info.zone) ?: oz_copy_out(argp, &info, sizeof(info));
}

static int oz_ioctl_stat(struct oz_client *client, void __user *argp)
{
	struct oz_zone *zone = oz_client_zone(client);
	struct objzone_stat stat;
	int ret;

	ret = ozc_cmd_stat(&client->core, &stat);
	if (ret)
		return ret;
	stat.resident_bytes = oz_memory_resident(zone);
	/* The core has counted the block map. The one page is that of the status. */
	stat.metadata_bytes += sizeof(*zone) + PAGE_SIZE;
	return oz_copy_out(argp, &stat, sizeof(stat));
}

static int oz_ioctl_mint(struct oz_client *client, void __user *argp)
{
	struct objzone_mint args;
	struct oz_client *minted;
	struct file *file;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	ret = ozc_check_mint(&client->core, &args);
	if (ret)
		return ret;

	args.fd = get_unused_fd_flags(O_CLOEXEC);
	if (args.fd < 0)
		return args.fd;
	file = oz_client_mint(client, args.flags & OBJZONE_RDONLY);
	if (IS_ERR(file)) {
		put_unused_fd(args.fd);
		return PTR_ERR(file);
	}

	minted = file->private_data;
	args.client = minted->core.id;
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
	struct objzone_client args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_next_client(&client->core, &args) ?: oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_lookup(struct oz_client *client, void __user *argp)
{
	struct objzone_block args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_lookup(&client->core, &args) ?: oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_walk(struct oz_client *client, void __user *argp)
{
	struct objzone_block *blocks;
	struct objzone_walk args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	ret = ozc_check_walk(&client->core, &args, oz_max_batch);
	if (ret)
		return ret;
	blocks = kvmalloc_array(args.count, sizeof(*blocks), GFP_KERNEL_ACCOUNT);
	if (!blocks)
		return -ENOMEM;

	ret = ozc_cmd_walk(&client->core, &args, blocks);
	if (ret >= 0 &&
	    (copy_to_user(u64_to_user_ptr(args.blocks), blocks, ret * sizeof(*blocks)) ||
	     copy_to_user(argp, &args, sizeof(args))))
		ret = -EFAULT;
	kvfree(blocks);
	return ret;
}

static __always_inline int oz_alloc_many(struct oz_client *client, struct objzone_alloc *requests,
					 u32 count, void __user *results)
{
	int ret = ozc_cmd_alloc(&client->core, requests, count);

	if (ret < 0 || !copy_to_user(results, requests, ret * sizeof(*requests)))
		return ret;
	ozc_undo_alloc(&client->core, requests, ret);
	return -EFAULT;
}

static int oz_ioctl_alloc(struct oz_client *client, void __user *argp)
{
	struct objzone_alloc args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return min(oz_alloc_many(client, &args, 1, argp), 0);
}

static int oz_alloc_placed(struct oz_client *client, void __user *argp, enum ozc_placing placing)
{
	struct objzone_alloc args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	ret = ozc_cmd_alloc_placed(&client->core, &args, placing);
	if (ret || !copy_to_user(argp, &args, sizeof(args)))
		return ret;
	ozc_undo_alloc(&client->core, &args, 1);
	return -EFAULT;
}

static int oz_ioctl_alloc_apart(struct oz_client *client, void __user *argp)
{
	return oz_alloc_placed(client, argp, OZC_APART);
}

static int oz_ioctl_alloc_guarded(struct oz_client *client, void __user *argp)
{
	return oz_alloc_placed(client, argp, OZC_GUARDED);
}

static int oz_ioctl_resize(struct oz_client *client, void __user *argp)
{
	struct objzone_resize args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_resize(&client->core, &args);
}

static int oz_ioctl_free(struct oz_client *client, void __user *argp)
{
	struct objzone_free args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return min(ozc_cmd_free(&client->core, &args, 1), 0);
}

/* Returns a copy of the batch's items, for kvfree(). */
static void *oz_batch_copy_in(struct objzone_batch *args, void __user *argp, size_t item_size)
{
	void *items;
	int ret;

	if (copy_from_user(args, argp, sizeof(*args)))
		return ERR_PTR(-EFAULT);
	ret = ozc_check_batch(args, oz_max_batch);
	if (ret)
		return ERR_PTR(ret);

	items = kvmalloc_array(args->count, item_size, GFP_KERNEL_ACCOUNT);
	if (!items)
		return ERR_PTR(-ENOMEM);
	if (copy_from_user(items, u64_to_user_ptr(args->items), args->count * item_size)) {
		kvfree(items);
		return ERR_PTR(-EFAULT);
	}
	return items;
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

	ret = ozc_cmd_free(&client->core, requests, args.count);
	kvfree(requests);
	return ret;
}

static int oz_ioctl_restore(struct oz_client *client, void __user *argp)
{
	struct objzone_extent *extents;
	struct objzone_batch args;
	int ret;

	extents = oz_batch_copy_in(&args, argp, sizeof(*extents));
	if (IS_ERR(extents))
		return PTR_ERR(extents);

	ret = ozc_cmd_restore(&client->core, extents, args.count);
	kvfree(extents);
	return ret;
}

static int oz_ioctl_refill(struct oz_client *client, void __user *argp)
{
	u32 handles[OBJZONE_MAX_BIN];
	struct objzone_bin args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	ret = ozc_cmd_refill(&client->core, &args, handles);
	if (ret < 0 || !copy_to_user(u64_to_user_ptr(args.handles), handles, ret * sizeof(u32)))
		return ret;
	ozc_undo_refill(&client->core, &args, handles, ret);
	return -EFAULT;
}

static int oz_ioctl_flush(struct oz_client *client, void __user *argp)
{
	u32 handles[OBJZONE_MAX_BIN];
	struct objzone_bin args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	ret = ozc_check_bin(&args, OBJZONE_FLUSH_CHECKED);
	if (ret)
		return ret;
	if (copy_from_user(handles, u64_to_user_ptr(args.handles), args.count * sizeof(u32)))
		return -EFAULT;
	return ozc_cmd_flush(&client->core, &args, handles);
}

static int oz_ioctl_lease(struct oz_client *client, void __user *argp)
{
	struct objzone_lease lease;

	return ozc_cmd_lease(&client->core, &lease, OBJZONE_LEASE) ?:
	       oz_copy_out(argp, &lease, sizeof(lease));
}

static int oz_ioctl_lease_many(struct oz_client *client, void __user *argp)
{
	struct objzone_lease lease;

	if (copy_from_user(&lease, argp, sizeof(lease)))
		return -EFAULT;
	return ozc_cmd_lease(&client->core, &lease, lease.count) ?:
	       oz_copy_out(argp, &lease, sizeof(lease));
}

static int oz_ioctl_park(struct oz_client *client, void __user *argp)
{
	return argp ? -EINVAL : ozc_cmd_park(&client->core);
}

static int oz_ioctl_mark(struct oz_client *client, void __user *argp)
{
	struct objzone_mark args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_mark(&client->core, &args);
}

static int oz_ioctl_reserve(struct oz_client *client, void __user *argp)
{
	struct objzone_reserve args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_reserve(&client->core, &args);
}

static int oz_ioctl_set_owner(struct oz_client *client, void __user *argp)
{
	struct objzone_owner args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_set_owner(&client->core, &args);
}

static int oz_ioctl_arena_create(struct oz_client *client, void __user *argp)
{
	u32 wanted;

	if (copy_from_user(&wanted, argp, sizeof(wanted)))
		return -EFAULT;
	return ozc_cmd_arena_create(&client->core, wanted);
}

static int oz_ioctl_arena_free(struct oz_client *client, void __user *argp)
{
	u32 id;

	if (copy_from_user(&id, argp, sizeof(id)))
		return -EFAULT;
	return ozc_cmd_arena_free(&client->core, id);
}

static int oz_ioctl_repair(struct oz_client *client, void __user *argp)
{
	u32 handle;

	if (copy_from_user(&handle, argp, sizeof(handle)))
		return -EFAULT;
	return ozc_cmd_repair(&client->core, handle);
}

static int oz_ioctl_trim(struct oz_client *client, void __user *argp)
{
	u32 from = 0;
	int ret;

	if (argp)
		return -EINVAL;

	do {
		if (fatal_signal_pending(current))
			return -EINTR;
		ret = ozc_cmd_trim(&client->core, &from);
		cond_resched();
	} while (ret == -EAGAIN);
	return ret;
}

static int oz_ioctl_name_find(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return oz_wait_for_name(client, &args) ?: oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_name_next(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	do {
		ret = ozc_cmd_name_next(&client->core, &args);
		cond_resched();
	} while (ret == -EAGAIN);
	return ret ?: oz_copy_out(argp, &args, sizeof(args));
}

static int oz_ioctl_name_add(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;
	int ret;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;

	ret = ozc_cmd_name_add(&client->core, &args, READ_ONCE(oz_max_names));
	if (!ret)
		oz_announce_name(&oz_client_zone(client)->waiting);
	return ret;
}

static int oz_ioctl_name_remove(struct oz_client *client, void __user *argp)
{
	struct objzone_entry args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_cmd_name_remove(&client->core, &args);
}

static int oz_ioctl_wait(struct oz_client *client, void __user *argp)
{
	struct objzone_wait args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_check_wait(&client->core, &args) ?: oz_wait(oz_client_zone(client), &args);
}

static int oz_ioctl_wake(struct oz_client *client, void __user *argp)
{
	struct objzone_wake args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return ozc_check_wake(&client->core, &args) ?: oz_wake(oz_client_zone(client), &args);
}

static int oz_ioctl_ring(struct oz_client *client, void __user *argp)
{
	u32 id;

	if (copy_from_user(&id, argp, sizeof(id)))
		return -EFAULT;
	return ozc_cmd_ring(&client->core, id);
}

static int oz_ioctl_acknowledge(struct oz_client *client, void __user *argp)
{
	if (argp)
		return -EINVAL;

	ozc_client_acknowledge(&client->core);
	return 0;
}

static int oz_ioctl_find_hole(struct oz_client *client, void __user *argp)
{
	struct objzone_range args;

	if (copy_from_user(&args, argp, sizeof(args)))
		return -EFAULT;
	return oz_memory_find_hole(oz_client_zone(client), &args) ?:
	       oz_copy_out(argp, &args, sizeof(args));
}

struct oz_command {
	int (*handler)(struct oz_client *client, void __user *argp);
	unsigned int cmd;
};

#define COMMAND(name, handler) \
	[_IOC_NR(OBJZONE_IOC_##name)] = { handler, OBJZONE_IOC_##name }

static const struct oz_command oz_commands[_IOC_NRMASK + 1] = {
	COMMAND(BIND,		oz_ioctl_bind),
	COMMAND(REMOVE,		oz_ioctl_remove),
	COMMAND(NEXT_ZONE,	oz_ioctl_next_zone),
	COMMAND(INFO,		oz_ioctl_info),
	COMMAND(STAT,		oz_ioctl_stat),
	COMMAND(MINT,		oz_ioctl_mint),
	COMMAND(NEXT_CLIENT,	oz_ioctl_next_client),
	COMMAND(LOOKUP,		oz_ioctl_lookup),
	COMMAND(WALK,		oz_ioctl_walk),
	COMMAND(NAME_FIND,	oz_ioctl_name_find),
	COMMAND(NAME_NEXT,	oz_ioctl_name_next),
	COMMAND(WAIT,		oz_ioctl_wait),
	COMMAND(RING,		oz_ioctl_ring),
	COMMAND(ACKNOWLEDGE,	oz_ioctl_acknowledge),
	COMMAND(FIND_HOLE,	oz_ioctl_find_hole),
	COMMAND(ALLOC,		oz_ioctl_alloc),
	COMMAND(FREE,		oz_ioctl_free),
	COMMAND(ALLOC_BATCH,	oz_ioctl_alloc_batch),
	COMMAND(FREE_BATCH,	oz_ioctl_free_batch),
	COMMAND(REFILL,		oz_ioctl_refill),
	COMMAND(FLUSH,		oz_ioctl_flush),
	COMMAND(LEASE,		oz_ioctl_lease),
	COMMAND(SET_OWNER,	oz_ioctl_set_owner),
	COMMAND(REPAIR,		oz_ioctl_repair),
	COMMAND(TRIM,		oz_ioctl_trim),
	COMMAND(NAME_ADD,	oz_ioctl_name_add),
	COMMAND(NAME_REMOVE,	oz_ioctl_name_remove),
	COMMAND(RESTORE,	oz_ioctl_restore),
	COMMAND(PUBLISH,	oz_ioctl_publish),
	COMMAND(KEEP,		oz_ioctl_keep),
	COMMAND(WAKE,		oz_ioctl_wake),
	COMMAND(MARK,		oz_ioctl_mark),
	COMMAND(RESERVE,	oz_ioctl_reserve),
	COMMAND(RESIZE,		oz_ioctl_resize),
	COMMAND(ALLOC_APART,	oz_ioctl_alloc_apart),
	COMMAND(LEASE_MANY,	oz_ioctl_lease_many),
	COMMAND(PARK,		oz_ioctl_park),
	COMMAND(ARENA_CREATE,	oz_ioctl_arena_create),
	COMMAND(ARENA_FREE,	oz_ioctl_arena_free),
	COMMAND(ALLOC_GUARDED,	oz_ioctl_alloc_guarded),
};

long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct oz_command *command = &oz_commands[_IOC_NR(cmd)];
	struct oz_client *client = file->private_data;
	int ret;

	if (!command->handler || command->cmd != cmd)
		return -ENOTTY;

	if (ozc_needs_zone(cmd) && unlikely(!oz_client_zone(client))) {
		ret = oz_client_bind_default(client);
		if (ret)
			return ret;
	}
	return ozc_check_rights(&client->core, cmd) ?: command->handler(client, (void __user *)arg);
}
