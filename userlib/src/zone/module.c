// SPDX-License-Identifier: MIT
/* The only file that talks to the device. */
#include <assert.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "zone/private.h"
#include <objzone_layout.h>

_Static_assert(sizeof(off_t) == 8, "mmap offsets need _FILE_OFFSET_BITS=64");

int oz_device_open(void)
{
	int fd = open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int oz_device_ioctl(int fd, unsigned int command, void *arg)
{
	int ret = ioctl(fd, command, arg);

	return ret < 0 ? -errno : ret;
}

int oz_device_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	if (unlikely(zone->stand_in))
		return zone->stand_in->call(zone, command, arg);
	return oz_device_ioctl(atomic_load_explicit(&zone->fd, memory_order_relaxed), command, arg);
}

/* Returns the descriptor of a new client of @fd's zone. */
int oz_device_mint(int fd, bool readonly, uint32_t *client)
{
	struct objzone_mint args = { .flags = readonly ? OBJZONE_RDONLY : 0 };
	int ret = oz_device_ioctl(fd, OBJZONE_IOC_MINT, &args);

	if (ret)
		return ret;
	if (client)
		*client = args.client;
	return args.fd;
}

/* The program may have closed our descriptor, and opened something else in its place. */
bool oz_device_is_ours(const struct oz_zone *zone)
{
	struct objzone_info info;

	return !oz_device_ioctl(zone->fd, OBJZONE_IOC_INFO, &info) && info.zone.id == zone->id &&
	       info.client.id == zone->client;
}

static void *map(const struct oz_zone *zone, size_t length, int protection, off_t offset)
{
	void *address = mmap(NULL, length, protection, MAP_SHARED, zone->fd, offset);

	return address == MAP_FAILED ? NULL : address;
}

int oz_device_map_anchor(struct oz_zone *zone)
{
	zone->anchor = map(zone, 1, PROT_READ, OBJZONE_MMAP_ANCHOR);
	return zone->anchor ? 0 : -errno;
}

void *oz_device_map_range(const struct oz_zone *zone, uint32_t offset, uint32_t length)
{
	return map(zone, length, PROT_READ | (zone->flags & OZ_RDONLY ? 0 : PROT_WRITE), offset);
}

/* After a failure too, oz_device_unmap() cleans up. */
int oz_device_map(struct oz_zone *zone, const struct objzone_info *info)
{
	zone->mapping = (struct oz_mapping){ oz_device_map_range(zone, 0, zone->size), zone->size };
	if (!zone->mapping.base)
		return -errno;

	if (info->map_version == OBJZONE_MAP_VERSION) {
		zone->block_map_bytes = info->map_bytes;
		zone->block_map = map(zone, info->map_bytes, PROT_READ, OBJZONE_MMAP_BLOCK_MAP);
		if (!zone->block_map)
			return -errno;
	}
	return oz_device_map_anchor(zone);
}

void oz_device_unmap(struct oz_zone *zone)
{
	if (zone->mapping.base)
		munmap(zone->mapping.base, zone->mapping.size);
	if (zone->block_map)
		munmap((void *)zone->block_map, zone->block_map_bytes);
	if (zone->anchor)
		munmap((void *)zone->anchor, 1);
	zone->mapping.base = NULL;
	zone->block_map = NULL;
	zone->anchor = NULL;
}
