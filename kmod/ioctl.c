// SPDX-License-Identifier: GPL-2.0
/*
 * Running the core's table of commands for a system call: copy in, run, copy out. The locks are
 * all taken in between, so a fault on user memory never blocks another client.
 */
#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "client.h"
#include "core/command.h"
#include "device.h"
#include "params.h"

static int oz_run_steps(struct ozc_call *call)
{
	for (;;) {
		int ret = ozc_call_step(call);

		if (ret != -EAGAIN)
			return ret;
		if (!call->ending && fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}

static int oz_ioctl_info(struct oz_client *client, struct objzone_info *info)
{
	struct oz_zone *zone = oz_client_zone(client);

	info->map_version = OBJZONE_MAP_VERSION;
	info->map_bytes = i_size_read(file_inode(zone->map.file));
	info->max_batch = oz_max_batch;
	ozc_client_describe(&client->core, &info->client);
	return oz_zone_describe(zone, &info->zone);
}

static int oz_ioctl_stat(struct oz_zone *zone, struct ozc_call *call)
{
	struct objzone_stat *stat = &call->args->stat;
	int ret = oz_run_steps(call);

	stat->resident_bytes = oz_memory_resident(zone);
	/* The core has counted the block map. The one page is that of the status. */
	stat->metadata_bytes += sizeof(*zone) + PAGE_SIZE;
	return ret;
}

static int oz_ioctl_name_find(struct oz_zone *zone, struct ozc_call *call)
{
	u64 deadline = call->args->entry.deadline;
	int ret;

	do {
		u32 added = ozc_names_added(&zone->core.names);

		ret = oz_run_steps(call);
		if (ret != -ENOENT || !deadline)
			return ret;
		ret = oz_wait_for_name(zone, added, deadline);
	} while (!ret);
	return ret;
}

static int oz_ioctl_name_add(struct oz_zone *zone, struct ozc_call *call)
{
	int ret = oz_run_steps(call);

	if (!ret)
		oz_announce_name(&zone->waiting);
	return ret;
}

static int oz_ioctl_thaw(struct oz_zone *zone, struct ozc_call *call)
{
	int ret = oz_run_steps(call);

	if (!ret) {
		oz_announce_left(&zone->waiting);
		oz_announce_name(&zone->waiting);
	}
	return ret;
}

/* The commands that the core leaves to its platform, or to which the module adds something. */
static int oz_run(struct oz_client *client, struct ozc_call *call)
{
	struct oz_zone *zone = oz_client_zone(client);
	union ozc_arguments *args = call->args;

	switch (call->command->number) {
	case OBJZONE_IOC_BIND:
		return oz_zone_bind(client, &args->bind);
	case OBJZONE_IOC_REMOVE:
		return oz_zone_remove(client->user, args->name.name);
	case OBJZONE_IOC_NEXT_ZONE:
		return oz_zone_describe_next(client->user, args->zone.id, &args->zone);
	case OBJZONE_IOC_PUBLISH:
		return oz_zone_publish(client, args->publish.name, args->publish.flags);
	case OBJZONE_IOC_KEEP:
		return oz_zone_keep_later(client);
	case OBJZONE_IOC_INFO:
		return oz_ioctl_info(client, &args->info);
	case OBJZONE_IOC_STAT:
		return oz_ioctl_stat(zone, call);
	case OBJZONE_IOC_FIND_HOLE:
		return oz_memory_find_hole(zone, &args->range);
	case OBJZONE_IOC_NAME_FIND:
		return oz_ioctl_name_find(zone, call);
	case OBJZONE_IOC_NAME_ADD:
		return oz_ioctl_name_add(zone, call);
	case OBJZONE_IOC_THAW:
		return oz_ioctl_thaw(zone, call);
	case OBJZONE_IOC_WAIT:
		return oz_wait(zone, &args->wait);
	case OBJZONE_IOC_WAKE:
		return oz_wake(zone, &args->wake);
	default:
		return oz_run_steps(call);
	}
}

/* A descriptor cannot be taken back once it is installed, so this copies out by itself. */
static int oz_ioctl_mint(struct file *parent, struct objzone_mint *args, void __user *argp)
{
	struct oz_client *minted;
	struct file *file;

	args->fd = get_unused_fd_flags(O_CLOEXEC);
	if (args->fd < 0)
		return args->fd;
	file = oz_client_mint(parent, args->flags & OBJZONE_RDONLY);
	if (IS_ERR(file)) {
		put_unused_fd(args->fd);
		return PTR_ERR(file);
	}

	minted = file->private_data;
	args->client = minted->core.owner.id;
	if (copy_to_user(argp, args, sizeof(*args))) {
		fput(file);
		put_unused_fd(args->fd);
		return -EFAULT;
	}
	fd_install(args->fd, file);
	return 0;
}

static int oz_copy_in(unsigned int cmd, union ozc_arguments *args, void __user *argp)
{
	if (_IOC_DIR(cmd) == _IOC_NONE)
		return argp ? -EINVAL : 0;
	if (_IOC_DIR(cmd) & _IOC_WRITE)
		return copy_from_user(args, argp, _IOC_SIZE(cmd)) ? -EFAULT : 0;
	memset(args, 0, _IOC_SIZE(cmd));
	return 0;
}

static int oz_copy_out(const struct ozc_call *call, int result, void __user *argp)
{
	size_t items_size = ozc_items_out(call->command, result);
	unsigned int cmd = call->command->number;

	if (items_size &&
	    copy_to_user(u64_to_user_ptr(call->args->batch.items), call->items, items_size))
		return -EFAULT;
	if (_IOC_DIR(cmd) & _IOC_READ && copy_to_user(argp, call->args, _IOC_SIZE(cmd)))
		return -EFAULT;
	return 0;
}

static int oz_run_and_copy_out(struct oz_client *client, struct ozc_call *call, void __user *argp)
{
	int ret = oz_run(client, call);

	if (ret >= 0 && oz_copy_out(call, ret, argp)) {
		ozc_call_undo(call, ret);
		return -EFAULT;
	}
	return ret;
}

static int oz_run_with_items(struct oz_client *client, struct ozc_call *call, void __user *argp)
{
	const struct objzone_batch *batch = &call->args->batch;
	size_t size = (size_t)batch->count * call->command->item_size;
	/* A flush's handles fit here, so the commonest calls allocate nothing. */
	u64 on_stack[OBJZONE_MAX_FLUSH * sizeof(u32) / sizeof(u64)];
	int ret = -EFAULT;

	call->items = size <= sizeof(on_stack) ? on_stack : kvmalloc(size, GFP_KERNEL_ACCOUNT);
	if (!call->items)
		return -ENOMEM;
	if (!(call->command->flags & OZC_ITEMS_IN) ||
	    !copy_from_user(call->items, u64_to_user_ptr(batch->items), size))
		ret = oz_run_and_copy_out(client, call, argp);
	if (call->items != on_stack)
		kvfree(call->items);
	return ret;
}

long oz_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct oz_client *client = file->private_data;
	void __user *argp = (void __user *)arg;
	union ozc_arguments args;
	struct ozc_call call = {
		.command = ozc_command_find(cmd),
		.client = &client->core,
		.args = &args,
		.max_batch = oz_max_batch,
		.max_names = READ_ONCE(oz_max_names),
	};
	int ret;

	if (!call.command)
		return -ENOTTY;
	if (ozc_command_needs_zone(call.command)) {
		ret = oz_client_bind_default(client);
		if (ret)
			return ret;
	}

	ret = ozc_call_begin(&call);
	/* A library that names no protocol cannot tell its user what is wrong either. */
	if (ret == -EPROTO)
		pr_info_once("objzone: refused a library of protocol 1; this module has protocol %u\n",
			     OBJZONE_PROTOCOL);
	if (!ret)
		ret = oz_copy_in(cmd, &args, argp);
	if (!ret)
		ret = ozc_call_check(&call);
	if (ret)
		return ret;

	if (cmd == OBJZONE_IOC_MINT)
		return oz_ioctl_mint(file, &args.mint, argp);
	if (call.command->item_size)
		return oz_run_with_items(client, &call, argp);
	return oz_run_and_copy_out(client, &call, argp);
}
