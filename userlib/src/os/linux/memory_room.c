// SPDX-License-Identifier: MIT
/* How much more memory this process can get before the kernel kills somebody for it. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "os/private.h"

#define CGROUPS "/sys/fs/cgroup"

/* The names in one version of the memory controller. Its page cache can be reclaimed. */
struct controller {
	const char *tag;
	const char *root;
	const char *limit;
	const char *usage;
	const char *cache[2];
};

static const struct controller controllers[] = {
	{ "::", CGROUPS, "memory.max", "memory.current", { "active_file ", "inactive_file " } },
	{ ":memory:", CGROUPS "/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	  { "total_active_file ", "total_inactive_file " } },
};

/* The number after @key at the start of a line, or @otherwise. */
static uint64_t number_in(const char *directory, const char *file, const char *key, uint64_t otherwise)
{
	char path[2 * OZ_OS_PATH_SIZE], line[128], *end;
	uint64_t number = otherwise;
	FILE *stream;

	snprintf(path, sizeof(path), "%s/%s", directory, file);
	stream = oz_os_open_stream(path);
	if (!stream)
		return otherwise;
	while (fgets(line, sizeof(line), stream)) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		number = strtoull(line + strlen(key), &end, 10);
		number = end == line + strlen(key) ? otherwise : number;
		break;
	}
	fclose(stream);
	return number;
}

static uint64_t left_of(uint64_t limit, uint64_t usage)
{
	return limit - MIN(usage, limit);
}

static uint64_t room_in_group(const struct controller *controller, const char *group, uint64_t free_swap)
{
	uint64_t usage, swap, limit = number_in(group, controller->limit, "", UINT64_MAX);

	if (limit >= INT64_MAX / 2)
		return UINT64_MAX;
	usage = number_in(group, controller->usage, "", 0);
	for (size_t i = 0; i < sizeof(controller->cache) / sizeof(*controller->cache); i++)
		usage = left_of(usage, number_in(group, "memory.stat", controller->cache[i], 0));
	swap = left_of(number_in(group, "memory.swap.max", "", UINT64_MAX), number_in(group, "memory.swap.current", "", 0));
	return left_of(limit, usage) + MIN(swap, free_swap);
}

/* @line is from /proc/self/cgroup. Each group above ours has its limit too. */
static uint64_t room_in_groups(const struct controller *controller, const char *line, uint64_t free_swap)
{
	const char *tag = strchr(line, ':');
	char group[OZ_OS_PATH_SIZE], *slash;
	uint64_t room = UINT64_MAX;

	if (!tag || strncmp(tag, controller->tag, strlen(controller->tag)) != 0)
		return room;
	tag += strlen(controller->tag);
	snprintf(group, sizeof(group), "%s%.*s/", controller->root, (int)strcspn(tag, "\n"), tag);
	while ((slash = strrchr(group + strlen(controller->root), '/'))) {
		uint64_t in_group;

		*slash = '\0';
		in_group = room_in_group(controller, group, free_swap);
		room = MIN(room, in_group);
	}
	return room;
}

/* It is an estimate, and as good as unlimited if the system does not say. */
uint64_t oz_os_memory_room(void)
{
	OZ_NO_CANCEL;
	uint64_t free_swap = number_in("/proc", "meminfo", "SwapFree:", 0) << 10;
	uint64_t room = (number_in("/proc", "meminfo", "MemAvailable:", UINT32_MAX) << 10) + free_swap;
	FILE *groups = oz_os_open_stream("/proc/thread-self/cgroup");
	char line[OZ_OS_PATH_SIZE / 2];

	if (!groups)
		return room;
	while (fgets(line, sizeof(line), groups)) {
		for (size_t i = 0; i < sizeof(controllers) / sizeof(*controllers); i++) {
			uint64_t in_groups = room_in_groups(&controllers[i], line, free_swap);

			room = MIN(room, in_groups);
		}
	}
	fclose(groups);
	return room;
}
