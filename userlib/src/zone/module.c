// SPDX-License-Identifier: MIT
/* The kernel module as a back end. No other file talks to the device. */
#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "zone/private.h"
#include <objzone_layout.h>

static int device_ioctl(int fd, unsigned int command, void *arg)
{
	int ret = ioctl(fd, command, arg);

	return ret < 0 ? -errno : ret;
}

static int module_connect(int from_fd, bool readonly, uint32_t *client)
{
	struct objzone_mint args = { .flags = readonly ? OBJZONE_RDONLY : 0 };
	OZ_FD_GUARD;
	int ret;

	if (from_fd < 0) {
		ret = open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC);
		return ret < 0 ? -errno : oz_os_fd_raise(ret);
	}
	ret = device_ioctl(from_fd, OBJZONE_IOC_MINT, &args);
	if (ret)
		return ret;
	if (client)
		*client = args.client;
	return oz_os_fd_raise(args.fd);
}

static int module_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	/* The number publishes no other data, so this pairs with nothing. */
	return device_ioctl(atomic_load_explicit(&zone->fd, memory_order_relaxed), command, arg);
}

struct command {
	struct oz_zone *zone;
	unsigned int command;
	void *arg;
};

static int run_command(void *arg)
{
	const struct command *command = arg;

	return module_call(command->zone, command->command, command->arg);
}

static int module_wait(struct oz_zone *zone, unsigned int command, void *arg, bool is_cancellable)
{
	struct command call = { zone, command, arg };

	return is_cancellable ? oz_os_cancellable(run_command, &call) : run_command(&call);
}

static int module_map(const struct oz_zone *zone, uint64_t offset, size_t length, void **address)
{
	bool is_writable = offset < OBJZONE_MMAP_BLOCK_MAP && !(zone->flags & OZ_RDONLY);
	/* A committed zone has no holes, and the status is one page that cannot grow. */
	bool is_sparse = !(zone->flags & OZ_COMMIT) && offset != OBJZONE_MMAP_ANCHOR;

	return oz_os_map_shared(zone->fd, offset, length, is_writable, is_sparse, address);
}

static bool module_owns_fd(const struct oz_zone *zone)
{
	struct objzone_info info;

	return !device_ioctl(zone->fd, OBJZONE_IOC_INFO, &info) && info.zone.id == zone->id &&
	       info.client.id == zone->client;
}

/* Under oz_lock(), a child of fork() does not get the descriptor, which would pin the module. */
static int module_list(const char *name, struct oz_array *zones)
{
	struct oz_listed_zone listed = { .backend = OZ_MODULE, .reason = OZ_REASON_MODULE };
	int cancel_state = oz_lock();
	int fd = module_connect(-1, false, NULL), ret = MIN(fd, 0);

	while (!ret && !(ret = device_ioctl(fd, OBJZONE_IOC_NEXT_ZONE, &listed.zone))) {
		if (!name || !strcmp(name, listed.zone.name))
			ret = oz_array_append(zones, &listed);
	}
	oz_os_close(fd);
	oz_unlock(cancel_state);
	return ret == -ENOENT && fd >= 0 ? 0 : ret;
}

/* Whether to use the module, or why not. After any other failure, the attempt to use it names the cause. */
uint32_t oz_module_reason(void)
{
	int cancel_state = oz_lock();
	int fd = module_connect(-1, false, NULL);

	oz_os_close(fd);
	oz_unlock(cancel_state);
	if (fd == -ENOENT || fd == -ENODEV || fd == -ENXIO)
		return OZ_REASON_NO_MODULE;
	return fd == -EACCES || fd == -EPERM ? OZ_REASON_NO_ACCESS : OZ_REASON_MODULE;
}

/* On Linux, either back end can be reached at any time. */
int oz_backend_prepare(const char *name, const struct oz_backend *insisted)
{
	(void)name;
	(void)insisted;
	return 0;
}

const struct oz_backend oz_module_backend = {
	.flag = OZ_MODULE,
	.call = module_call,
	.wait = module_wait,
	.map = module_map,
	.connect = module_connect,
	.owns_fd = module_owns_fd,
	.list = module_list,
};
