// SPDX-License-Identifier: MIT
/* The kernel module as a back end. No other file talks to the device. */
#include <assert.h>
#include <fcntl.h>
#include <sys/ioctl.h>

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

const struct oz_backend oz_module_backend = {
	.connect = module_connect,
	.call = module_call,
	.map = module_map,
	.owns_fd = module_owns_fd,
};
