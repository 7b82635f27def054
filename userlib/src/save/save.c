// SPDX-License-Identifier: MIT
/*
 * Writing a save: list what there is, write it, and check that the list still holds. The thread
 * can be cancelled at each write, so all that a save holds is released by a cleanup.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "save/private.h"

/**
 * struct listing - what a save is to hold
 * @zone: the zone
 * @stream: for messages
 * @summary: with the totals so far
 * @objects: the live ones
 * @room: in @objects
 * @checked: how many of them the second walk has seen
 * @names: their bytes, as they go in the file
 * @logs: as they were at the start
 */
struct listing {
	struct oz_zone *zone;
	struct oz_stream *stream;
	struct oz_save_summary summary;
	struct oz_save_object *objects;
	uint32_t room;
	uint32_t checked;
	struct oz_array names;
	struct oz_log_summary logs;
};

static int fail_changed(const struct listing *listing)
{
	return oz_stream_fail(listing->stream, -EAGAIN,
			      "objects or names came or went meanwhile; pause every writer, and save again");
}

/* Leaving a damaged object out would lose it in silence. */
static int fail_damaged(const struct listing *listing)
{
	int ret = oz_do_check(listing->zone);

	return ret ? oz_stream_fail(listing->stream, ret, oz_last_error()) : fail_changed(listing);
}

static struct oz_save_object record_of(const struct oz_zone *zone, const struct objzone_block *block)
{
	uint32_t slack = (block->length - objzone_block_length(block->size)) / OBJZONE_GRANULE;

	return (struct oz_save_object){ block->handle, block->size, block->serial, block->type,
					(uint16_t)MIN(slack, UINT16_MAX), oz_arena_of(zone, block) };
}

/* The logs are empty, or this would be saving a snapshot. */
static bool is_left_out(struct oz_zone *zone, const struct objzone_block *block)
{
	return oz_is_left_out(zone, block) || block->type == OZ_TYPE_LOG;
}

static int list_object(const struct objzone_block *block, void *arg)
{
	struct listing *listing = arg;

	if (is_left_out(listing->zone, block))
		return 0;
	if (block->status != OBJZONE_BLOCK_LIVE)
		return fail_damaged(listing);
	if (listing->summary.objects == listing->room)
		return fail_changed(listing);

	listing->objects[listing->summary.objects++] = record_of(listing->zone, block);
	listing->summary.body_bytes += block->size;
	if (oz_arena_of(listing->zone, block))
		listing->stream->version = OZ_SAVE_WITH_ARENAS;
	return 0;
}

static int recheck_object(const struct objzone_block *block, void *arg)
{
	struct listing *listing = arg;
	struct oz_save_object record = record_of(listing->zone, block);

	if (is_left_out(listing->zone, block))
		return 0;
	if (listing->checked == listing->summary.objects ||
	    memcmp(&record, &listing->objects[listing->checked++], sizeof(record)) != 0)
		return fail_changed(listing);
	return 0;
}

static int list_names(struct listing *listing)
{
	struct objzone_entry entry = { .space = 0 };
	int ret = 0;

	while (!ret && !(ret = oz_backend_call(listing->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		struct oz_save_name name = { entry.handle, (uint8_t)entry.space,
					     (uint8_t)strlen(entry.name) };
		struct objzone_block block;

		if (entry.space == OBJZONE_SPACE_PORTS ||
		    (!oz_cmd_lookup(listing->zone, entry.handle, &block) && is_left_out(listing->zone, &block)))
			continue;
		ret = oz_array_extend(&listing->names, &name, sizeof(name), 1) ?:
		      oz_array_extend(&listing->names, entry.name, name.length, 1);
		listing->summary.names++;
	}
	listing->summary.body_bytes += listing->names.count;
	return ret == -ENOENT ? 0 : oz_fail_call(listing->zone, ret, "save");
}

static int list(struct listing *listing)
{
	struct objzone_stat stat;
	int ret;

	ret = oz_registries_verify(listing->zone);
	if (ret < 0)
		return oz_stream_fail(listing->stream, ret, oz_last_error());
	/* Names come before the objects, so that each name's object is listed or its loss noticed. */
	ret = list_names(listing);
	if (ret)
		return ret;
	ret = oz_backend_call(listing->zone, OBJZONE_IOC_STAT, &stat);
	if (ret)
		return oz_fail_call(listing->zone, ret, "save");

	listing->room = (uint32_t)stat.blocks;
	listing->objects = calloc(listing->room + 1, sizeof(*listing->objects));
	if (!listing->objects)
		return oz_stream_fail(listing->stream, -ENOMEM, NULL);
	listing->stream->version = 1;
	ret = oz_walk(listing->zone, list_object, listing);
	if (ret)
		return ret;
	listing->summary.body_bytes += (uint64_t)listing->summary.objects * oz_save_object_size(listing->stream);

	/* The counters are read after the objects, so that they cover every one of them. */
	ret = oz_backend_call(listing->zone, OBJZONE_IOC_STAT, &stat);
	listing->summary.zone_size = (uint32_t)stat.size;
	listing->summary.last_client = stat.last_client;
	listing->summary.last_serial = stat.last_serial;
	return ret ? oz_fail_call(listing->zone, ret, "save") : 0;
}

static int recheck(struct listing *listing)
{
	struct listing again = { .zone = listing->zone };
	int ret;

	ret = oz_walk(listing->zone, recheck_object, listing);
	if (ret)
		return ret;
	ret = list_names(&again);
	if (!ret && (listing->checked != listing->summary.objects ||
		     again.names.count != listing->names.count ||
		     (again.names.count && memcmp(again.names.items, listing->names.items, again.names.count) != 0)))
		ret = fail_changed(listing);
	free(again.names.items);
	ret = ret ?: oz_logs_summarize(listing->zone, &again.logs);
	if (!ret && again.logs.changes != listing->logs.changes)
		return oz_stream_fail(listing->stream, -EAGAIN,
				      "a transaction went on meanwhile; take oz_snapshot() under its lock, and save that");
	return ret;
}

static int write_chunk(void *bytes, size_t size, void *stream)
{
	return oz_stream_write(stream, bytes, size);
}

static int write_payload(struct oz_zone *zone, const struct oz_save_object *object, struct oz_stream *stream)
{
	union oz_swappable copy;
	int ret;

	if (!oz_is_swappable(object->type, object->size))
		return oz_chunks_read(zone, object->handle, object->size, write_chunk, stream);
	ret = oz_bytes_read(zone, object->handle, &copy, object->size);
	if (ret)
		return ret;
	oz_swappable_strip(object->type, &copy);
	return oz_stream_write(stream, &copy, object->size);
}

static int write_listed(struct listing *listing)
{
	struct oz_stream *stream = listing->stream;
	int ret = oz_stream_start_writing(stream, listing->summary);

	for (uint32_t i = 0; !ret && i < listing->summary.objects; i++) {
		const struct oz_save_object *object = &listing->objects[i];

		ret = oz_stream_write(stream, object, oz_save_object_size(stream)) ?: write_payload(listing->zone, object, stream);
	}
	if (!ret && listing->names.count)
		ret = oz_stream_write(stream, listing->names.items, listing->names.count);
	/* Without its last frame, a save that fails here does not load. */
	return ret ?: recheck(listing) ?: oz_stream_flush(stream);
}

static void end_listing(const struct listing *listing)
{
	free(listing->objects);
	free(listing->names.items);
}

static int write_save(struct oz_zone *zone, struct oz_stream *stream)
{
	struct listing listing OZ_CLEANUP(end_listing) = { .zone = zone, .stream = stream };
	struct oz_zone *settled OZ_CLEANUP(oz_close_unfinished) = NULL;
	int ret = oz_logs_summarize(zone, &listing.logs);

	/* Half a transaction is undone in a copy, since the zone may be read-only, or its writer only paused. */
	if (!ret && listing.logs.is_pending) {
		listing.zone = settled = oz_snapshot_take(zone);
		ret = IS_ERR(settled) ? oz_stream_fail(stream, PTR_ERR(settled), oz_last_error()) :
					oz_logs_summarize(settled, &listing.logs);
	}
	return ret ?: list(&listing) ?: write_listed(&listing);
}

static int replace(struct oz_zone *zone, struct oz_stream *stream, const char *path)
{
	struct oz_os_replacement file OZ_CLEANUP(oz_os_replace_end);
	int ret = oz_os_replace_begin(&file, path);

	if (ret)
		return oz_stream_fail(stream, ret, file.cause);
	stream->fd = file.fd;
	ret = write_save(zone, stream);
	if (ret)
		return ret;
	ret = oz_os_replace_commit(&file, stream->written);
	return ret ? oz_stream_fail(stream, ret, file.cause) : 0;
}

/* To @fd, unless there is a @path. */
static int save(struct oz_zone *zone, int fd, const char *path)
{
	struct oz_stream *stream OZ_CLEANUP(oz_stream_destroy) = oz_stream_create(fd, "save to", path);

	if (IS_ERR(stream))
		return PTR_ERR(stream);
	return path ? replace(zone, stream, path) : write_save(zone, stream);
}

int oz_save_fd(struct oz_zone *zone, int fd)
{
	return oz_result(oz_need_linux("oz_save_fd()", "use oz_save()") ?: save(zone, fd, NULL));
}

int oz_save(struct oz_zone *zone, const char *path)
{
	return oz_result(save(zone, -1, path));
}
