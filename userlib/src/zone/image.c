// SPDX-License-Identifier: MIT
/*
 * A record of a zone's blocks and names that no longer changes, in private memory. It answers the
 * commands that read a zone, for a save that is open as one and for a zone whose keeper has died.
 */
#include <string.h>
#include <sys/param.h>

#include "base/atomics.h"
#include "zone/private.h"

#define HEADER_SIZE ((uint32_t)sizeof(struct objzone_header))

struct name {
	oz_ref ref;
	uint32_t space;
	char *text;
};

/* Both arrays are in order. */
struct oz_image {
	struct objzone_stat stat;
	struct oz_array extents;
	struct oz_array names;
};

static const struct objzone_extent *extent_at(const struct oz_image *image, uint32_t index)
{
	return (const struct objzone_extent *)image->extents.items + index;
}

static const struct name *name_at(const struct oz_image *image, uint32_t index)
{
	return (const struct name *)image->names.items + index;
}

static uint32_t offset_of(const struct objzone_extent *extent)
{
	return extent->handle - 1 - HEADER_SIZE;
}

struct oz_image *oz_image_create(uint32_t size)
{
	struct oz_image *image = calloc(1, sizeof(*image));

	if (image)
		image->stat.size = size;
	return image;
}

void oz_image_destroy(struct oz_image *image)
{
	if (!image)
		return;
	for (uint32_t i = 0; i < image->names.count; i++)
		free(name_at(image, i)->text);
	free(image->names.items);
	free(image->extents.items);
	free(image);
}

static void count_gap(struct objzone_stat *stat, uint64_t end)
{
	stat->free_blocks += end > stat->high_water;
	stat->largest_free = MAX(stat->largest_free, end - stat->high_water);
}

/* Blocks must be added from the lowest up. */
int oz_image_add_block(struct oz_image *image, const struct objzone_extent *extent)
{
	struct objzone_stat *stat = &image->stat;

	if (oz_array_append(&image->extents, extent))
		return -ENOMEM;
	stat->blocks++;
	count_gap(stat, offset_of(extent));
	stat->block_bytes += extent->length;
	stat->high_water = offset_of(extent) + extent->length;
	return 0;
}

/* Unless names are added in order, none can be found until oz_image_finish(). */
int oz_image_add_name(struct oz_image *image, uint32_t space, const char *text, oz_ref ref)
{
	struct name name = { ref, space, strdup(text) };
	int ret = name.text ? oz_array_append(&image->names, &name) : -ENOMEM;

	if (ret)
		free(name.text);
	return ret;
}

static int order_names(const void *one, const void *other)
{
	const struct name *a = one, *b = other;

	return a->space == b->space ? strcmp(a->text, b->text) : a->space < b->space ? -1 : 1;
}

/* Forget the blocks whose headers have been cleared. */
void oz_image_prune(struct oz_zone *zone, struct oz_image *image)
{
	uint32_t count = image->extents.count;

	image->extents.count = 0;
	image->stat = (struct objzone_stat){ .size = image->stat.size };
	for (uint32_t i = 0; i < count; i++) {
		struct objzone_extent extent = *extent_at(image, i);

		/* The array does not grow, so this cannot fail. */
		if (((const struct objzone_header *)oz_ptr(zone, extent.handle))[-1].word)
			oz_image_add_block(image, &extent);
	}
}

void oz_image_finish(struct oz_image *image, uint32_t last_client, uint32_t last_serial)
{
	image->stat.last_client = last_client;
	image->stat.last_serial = last_serial;
	count_gap(&image->stat, image->stat.size);
	if (image->names.count)
		qsort(image->names.items, image->names.count, sizeof(struct name), order_names);
}

/* After a keeper's death, bins still turn blocks into objects and back. This follows ozc_block_status(). */
int oz_image_describe(struct oz_zone *zone, const struct objzone_extent *extent, struct objzone_block *block)
{
	OZ_SCOPED_PIN(pin);
	const union oz_pair *pairs = oz_pin(zone, extent->handle - HEADER_SIZE, HEADER_SIZE, &pin);
	struct objzone_header header;
	uint64_t fields;

	if (!pairs)
		return -errno;
	header.word = pairs[1].whole;
	fields = pairs[0].whole;
	memcpy(&header, &fields, sizeof(fields));

	*block = (struct objzone_block){ extent->handle, extent->length, header.size, objzone_word_serial(header.word),
					 objzone_word_owner(header.word), header.type, OBJZONE_BLOCK_LIVE };
	if (objzone_word_state(header.word) == OBJZONE_STATE_LIVE && header.size <= extent->length - HEADER_SIZE &&
	    header.check == objzone_check(block->handle, block->size, block->type, block->serial))
		return 0;

	*block = (struct objzone_block){ extent->handle, extent->length, .status = OBJZONE_BLOCK_DAMAGED };
	if ((objzone_word_state(header.word) == OBJZONE_STATE_CACHED && objzone_word_owner(header.word)) ||
	    header.word == objzone_parked_word(objzone_word_owner(header.word) ?: 1, extent->length) ||
	    pairs[1].whole != header.word) {
		block->owner = objzone_word_owner(header.word);
		block->status = OBJZONE_BLOCK_CACHED;
	}
	return 0;
}

/* How many blocks start below @offset. */
static uint32_t blocks_below(const struct oz_image *image, uint64_t offset)
{
	uint32_t low = 0, high = image->extents.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (offset_of(extent_at(image, middle)) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int look_up(struct oz_zone *zone, const struct oz_image *image, struct objzone_block *block)
{
	uint32_t offset = block->handle - 1, count = blocks_below(image, block->handle);

	if (offset >= image->stat.size)
		return -ERANGE;
	if (!count || offset - offset_of(extent_at(image, count - 1)) >= extent_at(image, count - 1)->length)
		return -ENOENT;
	return oz_image_describe(zone, extent_at(image, count - 1), block);
}

static int walk(struct oz_zone *zone, const struct oz_image *image, struct objzone_walk *args)
{
	struct objzone_block *blocks = (void *)(uintptr_t)args->blocks;
	uint32_t done, index = blocks_below(image, args->offset);

	for (done = 0; done < args->count && index < image->extents.count; done++) {
		int ret = oz_image_describe(zone, extent_at(image, index++), &blocks[done]);

		if (ret)
			return ret;
	}
	args->offset = index < image->extents.count ? offset_of(extent_at(image, index)) : (uint32_t)image->stat.size;
	return (int)done;
}

/* Returns -ENOENT if the name has ended with its object. This follows ozc_name_check(). */
static int check_name(struct oz_zone *zone, const struct oz_image *image, const struct name *name)
{
	struct objzone_block block = { .handle = (oz_handle)name->ref };
	int ret = look_up(zone, image, &block);

	if (ret && ret != -ENOENT)
		return ret;
	if (!ret && block.handle == (oz_handle)name->ref) {
		if (block.status == OBJZONE_BLOCK_DAMAGED)
			return -EUCLEAN;
		if (block.status == OBJZONE_BLOCK_LIVE && block.serial == name->ref >> 32)
			return 0;
	}
	return name->space == OBJZONE_SPACE_TYPES || name->space == OBJZONE_SPACE_SYMBOLS ? -EUCLEAN : -ENOENT;
}

/* How many names come before @key, or with @or_equal, not after it. */
static uint32_t names_before(const struct oz_image *image, const struct name *key, bool or_equal)
{
	uint32_t low = 0, high = image->names.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (order_names(name_at(image, middle), key) < (int)or_equal)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Replace @entry with its equal, or with the @next one. */
static int find_name(struct oz_zone *zone, const struct oz_image *image, struct objzone_entry *entry, bool next)
{
	const struct name key = { 0, entry->space, entry->name };

	for (uint32_t index = names_before(image, &key, next); index < image->names.count; index++) {
		const struct name *name = name_at(image, index);
		int ret = !next && order_names(name, &key) ? -ENOENT : check_name(zone, image, name);

		if (next && ret == -ENOENT)
			continue;
		if (ret && !(next && ret == -EUCLEAN))
			return ret;
		*entry = (struct objzone_entry){ .handle = ret ? 0 : (oz_handle)name->ref,
						 .serial = ret ? 0 : (uint32_t)(name->ref >> 32), .space = name->space };
		memcpy(entry->name, name->text, strlen(name->text));
		return 0;
	}
	return -ENOENT;
}

bool oz_image_answers(unsigned int command)
{
	return command == OBJZONE_IOC_STAT || command == OBJZONE_IOC_LOOKUP || command == OBJZONE_IOC_WALK ||
	       command == OBJZONE_IOC_NAME_FIND || command == OBJZONE_IOC_NAME_NEXT;
}

int oz_image_call(struct oz_zone *zone, const struct oz_image *image, unsigned int command, void *arg)
{
	switch (command) {
	case OBJZONE_IOC_STAT:
		*(struct objzone_stat *)arg = image->stat;
		return 0;
	case OBJZONE_IOC_LOOKUP:
		return look_up(zone, image, arg);
	case OBJZONE_IOC_WALK:
		return walk(zone, image, arg);
	default:
		return find_name(zone, image, arg, command == OBJZONE_IOC_NAME_NEXT);
	}
}
