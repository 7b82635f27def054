// SPDX-License-Identifier: MIT
/* Mappings, and sleeping on a word of one. */
#include <stdio.h>
#include <sys/queue.h>

#include "os/windows/win32.h"

#define LONG_RANGE 0x100000U

/* A mapping that the relay has too, at @remote, so that it can use a futex there. */
struct waitable {
	char *address;
	size_t size;
	struct oz_relay *relay;
	int64_t remote;
	LIST_ENTRY(waitable) link;
};

static struct oz_os_mutex lock = OZ_OS_MUTEX_INIT;
static LIST_HEAD(, waitable) waitables;

/* Mappings start at multiples of this, and take up address space in such steps. */
size_t oz_os_page_size(void)
{
	return 0x10000;
}

int oz_os_map_private(size_t size, void **address)
{
	*address = VirtualAlloc(*address, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
	return *address ? 0 : -ENOMEM;
}

/* Pages that are committed again are zeros. */
int oz_os_discard(void *address, size_t size, bool is_shared)
{
	if (is_shared || !VirtualFree(address, size, MEM_DECOMMIT))
		return -ENOTSUP;
	return VirtualAlloc(address, size, MEM_COMMIT, PAGE_READWRITE) ? 0 : -ENOMEM;
}

void oz_os_release(void *address, size_t size)
{
	VirtualAlloc(address, size, MEM_RESET, PAGE_READWRITE);
}

int oz_os_map_shared(int fd, uint64_t offset, size_t size, bool is_writable, bool is_sparse, void **address)
{
	(void)is_sparse;
	*address = MapViewOfFileEx(oz_descriptor_at(fd)->section, is_writable ? FILE_MAP_WRITE : FILE_MAP_READ,
				   (DWORD)(offset >> 32), (DWORD)offset, size, *address);
	/* Wine takes a size of 2 GiB or more for a bad argument. */
	return *address ? 0 : GetLastError() == ERROR_INVALID_PARAMETER ? -ENOMEM : oz_win32_error();
}

/* Private memory is committed from the start. Of a shared zone, only its back end knows, which is worth asking for a long range. */
size_t oz_os_resident(char *base, size_t size, bool was_populated)
{
	MEMORY_BASIC_INFORMATION region;

	(void)was_populated;
	return size > LONG_RANGE && VirtualQuery(base, &region, sizeof(region)) && region.Type == MEM_MAPPED ? 0 : size;
}

bool oz_os_find_obstacle(uint64_t address, uint64_t size, char *text, size_t room)
{
	MEMORY_BASIC_INFORMATION region;

	for (uint64_t at = address; at < address + size && VirtualQuery((void *)(uintptr_t)at, &region, sizeof(region));
	     at += region.RegionSize) {
		char name[MAX_PATH] = "other memory";

		if (region.State == MEM_FREE)
			continue;
		if (region.Type == MEM_IMAGE)
			GetModuleFileNameA(region.AllocationBase, name, sizeof(name));
		snprintf(text, room, "%s, at %#llx", name, (unsigned long long)(uintptr_t)region.AllocationBase);
		return true;
	}
	return false;
}

int oz_os_map_waitable(int fd, size_t size, void **address)
{
	const struct oz_descriptor *file = oz_descriptor_at(fd);
	struct oz_relay_exchange map = { .message = { OZ_RELAY_MAP, 0, { file->remote, (int64_t)size } } };
	struct waitable *waitable = malloc(sizeof(*waitable));
	int ret;

	*address = NULL;
	ret = waitable ? oz_os_map_shared(fd, 0, size, true, true, address) ?: oz_relay_call(file->relay, &map) : -ENOMEM;
	if (ret) {
		oz_os_unmap(*address, size);
		free(waitable);
		return ret;
	}
	*waitable = (struct waitable){ *address, size, file->relay, map.message.numbers[0], { NULL, NULL } };
	oz_os_mutex_lock(&lock);
	LIST_INSERT_HEAD(&waitables, waitable, link);
	oz_os_mutex_unlock(&lock);
	return 0;
}

/* The caller keeps the mapping at @address from ending. */
static struct waitable *find_waitable(const void *address)
{
	struct waitable *waitable;

	oz_os_mutex_lock(&lock);
	LIST_FOREACH(waitable, &waitables, link) {
		if ((uintptr_t)address - (uintptr_t)waitable->address < waitable->size)
			break;
	}
	oz_os_mutex_unlock(&lock);
	return waitable;
}

void oz_os_unmap(const void *address, size_t size)
{
	struct waitable *waitable = find_waitable(address);

	if (waitable) {
		oz_os_mutex_lock(&lock);
		LIST_REMOVE(waitable, link);
		oz_os_mutex_unlock(&lock);
		oz_relay_ask(waitable->relay, OZ_RELAY_UNMAP, waitable->remote, (int64_t)size, 0);
		free(waitable);
	}
	if (address && !UnmapViewOfFile(address))
		VirtualFree((void *)address, 0, MEM_RELEASE);
}

int oz_os_protect(void *address, size_t size, enum oz_os_access access)
{
	static const DWORD protections[] = { PAGE_NOACCESS, PAGE_READONLY, PAGE_READWRITE };

	return VirtualProtect(address, size, protections[access], &(DWORD){ 0 }) ? 0 : oz_win32_error();
}

/* The relay has another clock, so it is told how long to wait. If it has been killed, we poll. */
int oz_os_shared_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
	const struct waitable *waitable = find_waitable(word);

	for (uint64_t now; (now = oz_os_now_ns()) < deadline; Sleep(1)) {
		int ret = oz_relay_ask(waitable->relay, OZ_RELAY_SHARED_WAIT,
				       waitable->remote + ((char *)word - waitable->address), value, (int64_t)(deadline - now));

		if (!oz_relay_is_dead(waitable->relay))
			return ret;
		if (*word != value)
			return 0;
	}
	return -ETIMEDOUT;
}
