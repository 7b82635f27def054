// SPDX-License-Identifier: MIT
/* The calls that lead to keepers. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include <linux/objzone.h>

#include "relay.h"

static int find_hole(int64_t *numbers)
{
	uint32_t offset = (uint32_t)numbers[1], length = (uint32_t)numbers[2];
	int ret = oz_os_find_hole((int)numbers[0], &offset, &length);

	numbers[0] = offset;
	numbers[1] = length;
	return ret;
}

static int map(int64_t *numbers)
{
	void *address;
	int ret = oz_os_map_waitable((int)numbers[0], (size_t)numbers[1], &address);

	numbers[0] = (intptr_t)address;
	return ret;
}

static int create_channel(int64_t *numbers)
{
	int their_end = -1, fd = oz_os_channel_create(numbers[0] ? &their_end : NULL);

	numbers[0] = their_end;
	return fd;
}

static int send_lifeline(int fd, const void *bytes, size_t size)
{
	int ret, ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	ret = oz_os_channel_send(fd, bytes, size, ends[0]);
	close(ends[0]);
	if (ret)
		close(ends[1]);
	return ret ?: ends[1];
}

static int receive(struct call *call)
{
	int passed[OZ_OS_MOST_PASSED] = { -1, -1, -1, -1 };
	int64_t *numbers = call->message.numbers;
	long length = oz_os_channel_receive((int)numbers[0], call->bytes, MIN((size_t)numbers[1], OZ_RELAY_MOST_BYTES),
					    numbers[2] ? passed : NULL);

	for (int i = 0; i < OZ_OS_MOST_PASSED; i++)
		numbers[i] = passed[i];
	call->message.size = (uint32_t)MAX(length, 0);
	return (int)length;
}

static int open_directory(struct call *call)
{
	int fd = oz_os_directory_open(call->bytes, call->message.numbers[0]);

	call->message.size = (uint32_t)strlen(call->bytes) + 1;
	return fd;
}

static int list_file(const char *file, void *arg)
{
	uint32_t size = (uint32_t)strlen(file) + 1;
	struct call *call = arg;

	if (size > OZ_RELAY_MOST_BYTES - call->message.size)
		return -ENOBUFS;
	memcpy(call->bytes + call->message.size, file, size);
	call->message.size += size;
	return 0;
}

/* Returns 1 if it has. A module that this user cannot reach has no zone of theirs. */
static int module_has_zone(const char *name)
{
	int fd = open(OBJZONE_DEVICE, O_RDWR | O_CLOEXEC);
	struct objzone_zone zone = { .id = 0 };
	bool has = false;

	while (fd >= 0 && !has && !ioctl(fd, OBJZONE_IOC_NEXT_ZONE, &zone))
		has = !(zone.flags & OBJZONE_PRIVATE) && !strcmp(zone.name, name);
	oz_os_close(fd);
	return has;
}

/* Returns the result. @call's size is 0 by now, and its bytes have a zero after @request_size. */
int call_run(struct call *call, uint32_t request_size)
{
	int64_t *numbers = call->message.numbers;
	int fd = (int)numbers[0];

	switch (call->message.code) {
	case OZ_RELAY_PING:
		return 0;
	case OZ_RELAY_SET_DIRECTORY:
		return setenv("OBJZONE_DIR", call->bytes, true) ? -errno : 0;
	case OZ_RELAY_CLOSE:
		oz_os_close(fd);
		return 0;
	case OZ_RELAY_FIND_HOLE:
		return find_hole(numbers);
	case OZ_RELAY_MAP:
		return map(numbers);
	case OZ_RELAY_UNMAP:
		oz_os_unmap((void *)(intptr_t)numbers[0], (size_t)numbers[1]);
		return 0;
	case OZ_RELAY_SHARED_WAIT:
		return oz_os_shared_wait((void *)(intptr_t)numbers[0], (uint32_t)numbers[1],
					 oz_os_now_ns() + (uint64_t)numbers[2]);
	case OZ_RELAY_CHANNEL_CREATE:
		return create_channel(numbers);
	case OZ_RELAY_CHANNEL_CONNECT:
		return oz_os_channel_connect(fd, (int)numbers[1], call->bytes);
	case OZ_RELAY_CHANNEL_SEND:
		return numbers[1] == OZ_RELAY_LIFELINE ? send_lifeline(fd, call->bytes, request_size) :
		       oz_os_channel_send(fd, call->bytes, request_size, (int)numbers[1]);
	case OZ_RELAY_CHANNEL_AWAIT:
		return oz_os_channel_await(fd, (int)numbers[1]);
	case OZ_RELAY_CHANNEL_RECEIVE:
		return receive(call);
	case OZ_RELAY_CHANNEL_RING:
		return oz_os_channel_ring(fd);
	case OZ_RELAY_CHANNEL_IS_DOWN:
		return oz_os_channel_is_down(fd);
	case OZ_RELAY_DIRECTORY_OPEN:
		return open_directory(call);
	case OZ_RELAY_DIRECTORY_LIST:
		return oz_os_directory_visit(fd, list_file, call);
	case OZ_RELAY_KEEPER_START:
		/* The real path gives the keeper its name in ps, but an upgrade may have replaced that file. */
		return oz_os_keeper_start(realpath("/proc/self/exe", call->bytes) ?: "/proc/self/exe", fd);
	case OZ_RELAY_MODULE_HAS_ZONE:
		return module_has_zone(call->bytes);
	case OZ_RELAY_CHILD_START:
		return host_start(call, request_size);
	default:
		return host_call(call);
	}
}
