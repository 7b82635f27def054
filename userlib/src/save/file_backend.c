// SPDX-License-Identifier: MIT
/*
 * A save in private memory. It answers the ioctls that load and read a zone, so
 * the rest of the library works on it unchanged, with no module.
 */
#include <stdlib.h>
#include <sys/mman.h>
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
	struct oz_stand_in stand_in;
	struct objzone_stat stat;
	struct objzone_extent *extents;
	struct name *names;
	uint32_t name_count;
};

static struct image *image_of(const struct oz_zone *zone)
{
	return (struct image *)zone->stand_in;
}

/* Make room for one more item. The room doubles whenever @count is a power of two. */
static void *grow(void *array, uint64_t count, size_t item_size)
{
	return count & (count - 1) ? array : reallocarray(array, (size_t)MAX(2 * count, 1), item_size);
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
		void *extents = grow(image->extents, stat->blocks, sizeof(*extent));

		if (!extents)
			return -ENOMEM;
		image->extents = extents;
		image->extents[stat->blocks++] = *extent;
		count_gap(stat, oz_block_offset(extent->handle));
		stat->block_bytes += extent->length;
		stat->high_water = oz_block_offset(extent->handle) + extent->length;
	}
	return (int)batch->count;
}

static int add_name(struct image *image, const struct objzone_entry *entry)
{
	void *names = grow(image->names, image->name_count, sizeof(*image->names));
	char *text = names ? strdup(entry->name) : NULL;

	if (names)
		image->names = names;
	if (!text)
		return -ENOMEM;
	image->names[image->name_count++] = (struct name){ entry->handle, entry->serial, entry->space,
							   text };
	return 0;
}

/* How many blocks start below @offset. */
static uint32_t blocks_below(const struct image *image, uint64_t offset)
{
	uint32_t low = 0, high = (uint32_t)image->stat.blocks;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (oz_block_offset(image->extents[middle].handle) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct objzone_block describe(const struct oz_zone *zone, uint32_t index)
{
	const struct objzone_extent *extent = &image_of(zone)->extents[index];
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
	args->offset = index < image->stat.blocks ? oz_block_offset(image->extents[index].handle) :
						    zone->mapping.size;
	return (int)done;
}

static struct objzone_entry entry_at(const struct image *image, uint32_t index)
{
	const struct name *name = &image->names[index];
	struct objzone_entry entry = { .handle = name->handle, .serial = name->serial,
				       .space = name->space };

	memcpy(entry.name, name->text, strlen(name->text));
	return entry;
}

/* Replace @entry with its equal, or with the @next one. */
static int find_name(const struct image *image, struct objzone_entry *entry, bool next)
{
	uint32_t low = 0, high = image->name_count;
	struct objzone_entry found;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		found = entry_at(image, middle);
		if (oz_entry_order(&found, entry) < (int)next)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == image->name_count)
		return -ENOENT;
	found = entry_at(image, low);
	if (!next && oz_entry_order(&found, entry))
		return -ENOENT;
	*entry = found;
	return 0;
}

static int call(struct oz_zone *zone, unsigned int command, void *arg)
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

static void destroy(struct oz_zone *zone)
{
	struct image *image = image_of(zone);

	while (image->name_count)
		free(image->names[--image->name_count].text);
	free(image->names);
	free(image->extents);
	free(image);
}

struct oz_zone *oz_image_create(const struct oz_save_summary *summary)
{
	struct oz_zone *zone = oz_zone_alloc(0);
	struct image *image = calloc(1, sizeof(*image));
	void *base = mmap(NULL, summary->zone_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (!zone || !image || base == MAP_FAILED) {
		if (base != MAP_FAILED)
			munmap(base, summary->zone_size);
		free(image);
		free(zone);
		oz_fail_mapping(summary->zone_size);
		return NULL;
	}
	/* Objects can be far apart, and each must not cost a huge page. */
	madvise(base, summary->zone_size, MADV_NOHUGEPAGE);

	image->stand_in = (struct oz_stand_in){ call, destroy };
	image->stat = (struct objzone_stat){ .size = summary->zone_size,
					     .last_client = summary->last_client,
					     .last_serial = summary->last_serial };
	zone->mapping = (struct oz_mapping){ base, summary->zone_size };
	zone->size = summary->zone_size;
	zone->stand_in = &image->stand_in;
	return zone;
}

/* Loading has finished. */
int oz_image_seal(struct oz_zone *zone)
{
	count_gap(&image_of(zone)->stat, zone->mapping.size);
	zone->flags |= OZ_RDONLY;
	if (mprotect(zone->mapping.base, zone->mapping.size, PROT_READ))
		return oz_fail_call(NULL, errno, "protect the save");
	return 0;
}
