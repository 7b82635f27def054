// SPDX-License-Identifier: MIT
/* The kernel module as a back end. No other file talks to the device. */
#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "zone/private.h"
#include <objzone_layout.h>

static int device_ioctl(int fd, unsigned int command, void *arg)
{
	int ret = ioctl(fd, command, arg);

	return ret < 0 ? -errno : ret;
}

static int open_device(void)
{
	OZ_FD_GUARD;
	int fd = open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : oz_os_fd_raise(fd);
}

static int mint(int from_fd, bool readonly, uint32_t *client)
{
	struct objzone_mint args = { .flags = readonly ? OBJZONE_RDONLY : 0 };
	OZ_FD_GUARD;
	int ret = device_ioctl(from_fd, OBJZONE_IOC_MINT, &args);

	if (ret)
		return ret;
	if (client)
		*client = args.client;
	return oz_os_fd_raise(args.fd);
}

static int module_connect(int from_fd, bool readonly, uint32_t *client)
{
	int protocol, fd = from_fd < 0 ? open_device() : mint(from_fd, readonly, client);

	if (fd < 0)
		return from_fd < 0 ? oz_fail_device(fd) : oz_fail_connect(fd, from_fd);
	protocol = device_ioctl(fd, OBJZONE_IOC_PROTOCOL, &(uint32_t){ OBJZONE_PROTOCOL });
	if (protocol == OBJZONE_PROTOCOL)
		return fd;

	oz_os_close(fd);
	if (protocol < 0 && protocol != -ENOTTY)
		return oz_fail_device(protocol);
	/* The first protocol had no such command. */
	return oz_fail_protocol("the objzone module", protocol < 0 ? 1 : (uint32_t)protocol,
				"load this release's module, or set OBJZONE_BACKEND=keeper");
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
	bool is_annex = offset >= OBJZONE_MMAP_ANNEX;
	bool is_writable = (offset < OBJZONE_MMAP_BLOCK_MAP || is_annex) && !(zone->flags & OZ_RDONLY);
	/* A committed zone has no holes, and the status is one page that cannot grow. */
	bool is_sparse = is_annex || (!(zone->flags & OZ_COMMIT) && offset != OBJZONE_MMAP_ANCHOR);

	return oz_os_map_shared(zone->fd, offset, length, is_writable, is_sparse, address);
}

static bool module_owns_fd(const struct oz_zone *zone)
{
	struct objzone_info info;

	return !device_ioctl(zone->fd, OBJZONE_IOC_INFO, &info) && info.zone.id == zone->id &&
	       info.client.id == zone->client;
}

static int module_bind(struct oz_zone *zone, const struct objzone_bind *bind)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_BIND, (void *)bind);

	return ret ? oz_fail_bind(ret, bind) : 0;
}

static int module_publish(struct oz_zone *zone, const struct objzone_bind *wanted)
{
	struct objzone_publish args = { .flags = wanted->flags & OZ_KEEP };
	int ret;

	memcpy(args.name, wanted->name, sizeof(args.name));
	ret = oz_backend_call(zone, OBJZONE_IOC_PUBLISH, &args);
	return ret ? oz_fail_bind(ret, wanted) : 0;
}

/*
 * Run a command that needs no zone, on a client of its own. Under oz_lock(), a child of fork()
 * does not get the descriptor, which would pin the module.
 */
static int ask_in_passing(unsigned int command, void *arg)
{
	int cancel_state = oz_lock();
	int ret, fd = open_device();

	/* To the caller, ENOENT means a missing zone. */
	if (fd < 0)
		ret = fd == -ENOENT ? -ENODEV : fd;
	else
		ret = device_ioctl(fd, command, arg);
	oz_os_close(fd);
	oz_unlock(cancel_state);
	return ret;
}

static int module_remove(const char *name)
{
	struct objzone_name args = { 0 };
	int ret;

	memcpy(args.name, name, strlen(name) + 1);
	ret = ask_in_passing(OBJZONE_IOC_REMOVE, &args);
	if (ret == -ENOENT)
		return oz_fail_remove(ret, name);
	return ret ? oz_fail_device(ret) : 0;
}

static int module_list(struct oz_array *zones)
{
	struct oz_listed_zone listed = { .backend = OZ_MODULE, .reason = OZ_REASON_MODULE };
	int ret;

	while (!(ret = ask_in_passing(OBJZONE_IOC_NEXT_ZONE, &listed.zone))) {
		if (oz_array_append(zones, &listed))
			return oz_fail_errno(-ENOMEM, "list zones");
	}
	return ret == -ENOENT ? 0 : oz_fail_device(ret);
}

static bool module_has_zone(const char *name)
{
	struct objzone_zone zone = { .id = 0 };

	while (!ask_in_passing(OBJZONE_IOC_NEXT_ZONE, &zone)) {
		if (!strcmp(zone.name, name))
			return true;
	}
	return false;
}

/* Whether to use the module, or why not. After any other failure, the attempt to use it names the cause. */
uint32_t oz_module_reason(void)
{
	int cancel_state = oz_lock();
	int fd = open_device();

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
	.bind = module_bind,
	.publish = module_publish,
	.remove = module_remove,
	.list = module_list,
	.has_zone = module_has_zone,
};
