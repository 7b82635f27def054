// SPDX-License-Identifier: MIT
/*
 * The back end of a snapshot, or of a save that is open as a zone, in this process's private memory.
 * It answers the commands that load and read a zone, so the rest of the library works on it unchanged.
 */
#include "save/private.h"

static int restore(struct oz_image *image, const struct objzone_batch *batch)
{
	const struct objzone_extent *extents = (void *)(uintptr_t)batch->items;

	for (uint32_t i = 0; i < batch->count; i++) {
		if (oz_image_add_block(image, &extents[i]))
			return -ENOMEM;
	}
	return (int)batch->count;
}

/* A replay frees objects. The image forgets them all at once, in oz_file_zone_seal(). */
static int release(struct oz_zone *zone, const struct objzone_free *request)
{
	struct objzone_block block;
	int ret = oz_ref_read(zone, oz_ref_make(request->handle, request->serial), &block);

	if (!ret && block.type < OBJZONE_TYPE_PERMANENT)
		oz_pair_store(&oz_header(zone, request->handle)->word, 0);
	return ret;
}

/* The loader refuses a save whose blocks or names are out of order. */
static int file_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	struct oz_image *image = zone->backend_state;
	const struct objzone_entry *entry = arg;
	bool sealed = zone->flags & OZ_RDONLY;

	switch (command) {
	case OBJZONE_IOC_RESTORE:
		return sealed ? -EROFS : restore(image, arg);
	case OBJZONE_IOC_FREE:
		return sealed ? -EROFS : release(zone, arg);
	case OBJZONE_IOC_NAME_ADD:
		return sealed ? -EROFS :
		       oz_image_add_name(image, entry->space, entry->name, oz_ref_make(entry->handle, entry->serial));
	case OBJZONE_IOC_INFO:
		*(struct objzone_info *)arg = (struct objzone_info){ .zone.size = zone->size };
		return 0;
	case OBJZONE_IOC_NEXT_CLIENT:
		return -ENOENT;
	default:
		return oz_image_answers(command) ? oz_image_call(zone, image, command, arg) : -EROFS;
	}
}

/* No name will ever be added, so there is nothing to wait for. */
static int file_wait(struct oz_zone *zone, unsigned int command, void *arg, bool is_cancellable)
{
	(void)is_cancellable;
	return file_call(zone, command, arg);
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
	oz_image_destroy(zone->backend_state);
}

static const struct oz_backend file_backend = {
	.call = file_call,
	.wait = file_wait,
	.map = file_map,
	.destroy = file_destroy,
};

/* An empty zone to fill. It reports @size, but has only its first @mapped bytes. */
struct oz_zone *oz_file_zone_create(uint32_t size, uint32_t mapped)
{
	struct oz_image *image = oz_image_create(size);
	struct oz_zone *zone = image ? oz_zone_alloc(&file_backend, 0) : NULL;

	if (!zone) {
		oz_image_destroy(image);
		return ERR_PTR(oz_fail_errno(-ENOMEM, "copy a zone"));
	}
	zone->size = mapped;
	zone->backend_state = image;
	return oz_zone_or_close(zone, oz_zone_map(zone, 0));
}

/* It has been filled, so settle its transactions and make it read-only. */
int oz_file_zone_seal(struct oz_zone *zone, uint32_t last_client, uint32_t last_serial)
{
	struct oz_log_summary logs;
	int ret = oz_logs_summarize(zone, &logs) ?: oz_logs_replay(zone);

	if (ret)
		return ret;
	if (logs.is_pending)
		oz_image_prune(zone, zone->backend_state);
	oz_image_finish(zone->backend_state, last_client, last_serial);
	ret = oz_os_protect(zone->mapping.base, zone->mapping.size, true);
	zone->flags |= OZ_RDONLY;
	return ret ? oz_fail_errno(ret, "protect the copy") : 0;
}
