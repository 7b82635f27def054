// SPDX-License-Identifier: MIT
/*
 * The back end of a save that is open as a zone, in this process's private memory. It answers
 * the commands that load and read a zone, so the rest of the library works on it unchanged.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "save/private.h"

struct name {
	uint32_t handle;
	uint32_t serial;
	uint32_t space;
	char *text;
};

/* Both arrays are in order, because the loader refuses a save that is not. */
struct image {
	struct objzone_stat stat;
	struct oz_array extents;
	struct oz_array names;
};

static struct image *image_of(const struct oz_zone *zone)
{
	return zone->backend_state;
}

static const struct objzone_extent *extent_at(const struct image *image, uint32_t index)
{
	return (const struct objzone_extent *)image->extents.items + index;
}

static const struct name *name_at(const struct image *image, uint32_t index)
{
	return (const struct name *)image->names.items + index;
}

static void count_gap(struct objzone_stat *stat, uint64_t end)
{
	stat->free_blocks += end > stat->high_water;
	stat->largest_free = MAX(stat->largest_free, end - stat->high_water);
}

static int restore(struct image *image, const struct objzone_batch *batch)
{
	const struct objzone_extent *extent = (void *)(uintptr_t)batch->items;
	struct objzone_stat *stat = &image->stat;

	for (uint32_t i = 0; i < batch->count; i++, extent++) {
		if (oz_array_append(&image->extents, extent))
			return -ENOMEM;
		stat->blocks++;
		count_gap(stat, oz_block_offset(extent->handle));
		stat->block_bytes += extent->length;
		stat->high_water = oz_block_offset(extent->handle) + extent->length;
	}
	return (int)batch->count;
}

static int add_name(struct image *image, const struct objzone_entry *entry)
{
	struct name name = { entry->handle, entry->serial, entry->space, strdup(entry->name) };
	int ret = name.text ? oz_array_append(&image->names, &name) : -ENOMEM;

	if (ret)
		free(name.text);
	return ret;
}

/* How many blocks start below @offset. */
static uint32_t blocks_below(const struct image *image, uint64_t offset)
{
	uint32_t low = 0, high = (uint32_t)image->stat.blocks;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (oz_block_offset(extent_at(image, middle)->handle) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct objzone_block describe(const struct oz_zone *zone, uint32_t index)
{
	const struct objzone_extent *extent = extent_at(image_of(zone), index);
	const struct objzone_header *header = (void *)oz_header(zone, extent->handle);

	return (struct objzone_block){ extent->handle, extent->length, header->size,
				       objzone_word_serial(header->word), 0, header->type,
				       OBJZONE_BLOCK_LIVE };
}

static int look_up(const struct oz_zone *zone, struct objzone_block *block)
{
	uint32_t offset = block->handle - 1, count = blocks_below(image_of(zone), block->handle);

	if (offset >= zone->mapping.size)
		return -ERANGE;
	if (!count)
		return -ENOENT;
	*block = describe(zone, count - 1);
	return offset - oz_block_offset(block->handle) < block->length ? 0 : -ENOENT;
}

static int walk(const struct oz_zone *zone, struct objzone_walk *args)
{
	struct objzone_block *blocks = (void *)(uintptr_t)args->blocks;
	const struct image *image = image_of(zone);
	uint32_t done, index = blocks_below(image, args->offset);

	for (done = 0; done < args->count && index < image->stat.blocks; done++)
		blocks[done] = describe(zone, index++);
	args->offset = index < image->stat.blocks ? oz_block_offset(extent_at(image, index)->handle) :
						    zone->mapping.size;
	return (int)done;
}

static struct objzone_entry entry_at(const struct image *image, uint32_t index)
{
	const struct name *name = name_at(image, index);
	struct objzone_entry entry = { .handle = name->handle, .serial = name->serial,
				       .space = name->space };

	memcpy(entry.name, name->text, strlen(name->text));
	return entry;
}

/* Replace @entry with its equal, or with the @next one. */
static int find_name(const struct image *image, struct objzone_entry *entry, bool next)
{
	uint32_t low = 0, high = image->names.count;
	struct objzone_entry found;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		found = entry_at(image, middle);
		if (oz_entry_order(&found, entry) < (int)next)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == image->names.count)
		return -ENOENT;
	found = entry_at(image, low);
	if (!next && oz_entry_order(&found, entry))
		return -ENOENT;
	*entry = found;
	return 0;
}

static int file_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	struct image *image = image_of(zone);
	bool sealed = zone->flags & OZ_RDONLY;

	switch (command) {
	case OBJZONE_IOC_RESTORE:
		return sealed ? -EROFS : restore(image, arg);
	case OBJZONE_IOC_NAME_ADD:
		return sealed ? -EROFS : add_name(image, arg);
	case OBJZONE_IOC_INFO:
		*(struct objzone_info *)arg = (struct objzone_info){ .zone.size = image->stat.size };
		return 0;
	case OBJZONE_IOC_STAT:
		*(struct objzone_stat *)arg = image->stat;
		return 0;
	case OBJZONE_IOC_NEXT_CLIENT:
		return -ENOENT;
	case OBJZONE_IOC_LOOKUP:
		return look_up(zone, arg);
	case OBJZONE_IOC_WALK:
		return walk(zone, arg);
	case OBJZONE_IOC_NAME_FIND:
	case OBJZONE_IOC_NAME_NEXT:
		return find_name(image, arg, command == OBJZONE_IOC_NAME_NEXT);
	default:
		return -EROFS;
	}
}

/* Only the whole zone is ever asked for, since INFO offers no block map and there are no clients. */
static int file_map(const struct oz_zone *zone, uint64_t offset, size_t length, void **address)
{
	(void)zone;
	(void)offset;
	return oz_os_map_private(length, address);
}

static void file_destroy(struct oz_zone *zone)
{
	struct image *image = image_of(zone);

	for (uint32_t i = 0; i < image->names.count; i++)
		free(name_at(image, i)->text);
	free(image->names.items);
	free(image->extents.items);
	free(image);
}

static const struct oz_backend file_backend = {
	.call = file_call,
	.map = file_map,
	.destroy = file_destroy,
};

/* An empty zone for the loader to fill. */
struct oz_zone *oz_file_zone_create(const struct oz_save_summary *summary)
{
	struct image *image = calloc(1, sizeof(*image));
	struct oz_zone *zone = image ? oz_zone_alloc(&file_backend, 0) : NULL;

	if (!zone) {
		free(image);
		return ERR_PTR(oz_fail_errno(-ENOMEM, "open a save"));
	}
	image->stat = (struct objzone_stat){ .size = summary->zone_size,
					     .last_client = summary->last_client,
					     .last_serial = summary->last_serial };
	zone->backend_state = image;
	return oz_zone_or_close(zone, oz_zone_map(zone, 0));
}

/* Loading has finished, so make the zone read-only. */
int oz_file_zone_seal(struct oz_zone *zone)
{
	int ret = oz_os_protect(zone->mapping.base, zone->mapping.size, true);

	count_gap(&image_of(zone)->stat, zone->mapping.size);
	zone->flags |= OZ_RDONLY;
	return ret ? oz_fail_errno(ret, "protect the save") : 0;
}
