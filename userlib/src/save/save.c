// SPDX-License-Identifier: MIT
/*
 * Writing a save from a still. The thread can be cancelled at each write, so all that a save holds
 * is released by a cleanup.
 */
#include <sys/param.h>

#include "save/still.h"

#define SHORT_RANGE 0x2000U

/**
 * struct output - a save that is being written
 * @still: what it holds
 * @stream: where it goes
 * @next: the next byte of the zone to write
 * @next_lock: the index of the first of the pause's unheld locks that may lie above that
 */
struct output {
	struct oz_still still;
	struct oz_stream *stream;
	oz_handle next;
	uint32_t next_lock;
};

static int summarize(struct output *output, struct oz_save_summary *summary)
{
	struct oz_zone *original = output->still.original;
	const struct objzone_block *object;
	struct objzone_stat stat;
	/* The counters are read after the objects, so that they cover every one of them. */
	int ret = oz_backend_call(original, OBJZONE_IOC_STAT, &stat);

	if (ret)
		return oz_fail_call(original, ret, "read the zone's counters");
	*summary = (struct oz_save_summary){
		.body_bytes = (uint64_t)output->still.records.bytes.count + output->still.names.count,
		.zone_size = (uint32_t)stat.size,
		.names = output->still.name_count,
		.last_client = stat.last_client,
		.last_serial = stat.last_serial,
	};
	output->stream->records = output->still.record_count;
	output->stream->address_units = (uint32_t)(original->address / OBJZONE_ZONE_UNIT);
	oz_for_each_listed(object, &output->still) {
		summary->objects++;
		summary->body_bytes += sizeof(struct oz_save_object) + object->size;
		output->stream->span = oz_block_offset(object->handle) + object->length;
	}
	return 0;
}

static int write_chunk(void *bytes, size_t size, void *stream)
{
	return oz_stream_write(stream, bytes, size);
}

/* Go on up to @end, with the zone's bytes or with zeros. */
static int advance(struct output *output, oz_handle end, bool is_cleared)
{
	oz_handle start = output->next;

	if (end <= start)
		return 0;
	output->next = end;
	if (is_cleared)
		return oz_stream_write(output->stream, NULL, end - start);
	/* So few bytes are not worth a search for holes. */
	if (likely(end - start < SHORT_RANGE && !output->still.zone->view))
		return oz_stream_write(output->stream, oz_ptr(output->still.zone, start), end - start);
	return oz_chunks_read(output->still.zone, start, end - start, write_chunk, output->stream);
}

/* Write the zone's bytes up to @end. The locks of live threads are free in the save. */
static int write_until(struct output *output, oz_handle end)
{
	const struct oz_array *unheld = &output->still.pause.unheld;
	int ret = 0;

	for (; !ret && output->next_lock < unheld->count; output->next_lock++) {
		uint32_t entry = ((const uint32_t *)unheld->items)[output->next_lock];
		oz_handle lock = oz_entry_offset(entry) + 1;

		if (lock >= end)
			break;
		ret = advance(output, lock, false);
		if (!ret)
			ret = advance(output, MIN(lock + (uint32_t)sizeof(struct oz_mutex), end), true);
	}
	return ret ? ret : advance(output, end, false);
}

static int write_zeros_at(oz_handle handle, uint32_t size, uint8_t mask, void *arg)
{
	struct output *output = arg;
	int ret = write_until(output, handle);
	uint8_t byte;

	if (ret || mask == 0xff || output->next != handle)
		return ret ? ret : advance(output, handle + size, true);
	ret = oz_bytes_read(output->still.zone, output->next++, &byte, sizeof(byte));
	if (ret)
		return ret;
	byte &= (uint8_t)~mask;
	return oz_stream_write(output->stream, &byte, sizeof(byte));
}

static int write_swappable(struct output *output, const struct objzone_block *object)
{
	union oz_swappable copy;
	int ret = oz_bytes_read(output->still.zone, object->handle, &copy, object->size);

	if (ret)
		return ret;
	oz_swappable_strip(object->type, &copy);
	return oz_stream_write(output->stream, &copy, object->size);
}

static int write_object(struct output *output, const struct objzone_block *object)
{
	uint32_t slack = (object->length - objzone_block_length(object->size)) / OBJZONE_GRANULE;
	const struct oz_save_object record = {
		.handle = object->handle,
		.size = object->size,
		.serial = object->serial,
		.type = object->type,
		.slack = (uint16_t)MIN(slack, UINT16_MAX),
		.arena = oz_arena_of(output->still.zone, object),
	};
	int ret = oz_stream_write(output->stream, &record, sizeof(record));

	if (ret)
		return ret;
	if (oz_is_swappable(object->type, object->size))
		return write_swappable(output, object);
	output->next = object->handle;
	ret = object->type ? oz_scrub(&output->still, object, write_zeros_at, output) : 0;
	return ret ? ret : write_until(output, object->handle + object->size);
}

static int write_body(struct output *output)
{
	const struct oz_array *records = &output->still.records.bytes;
	int ret = oz_stream_write(output->stream, records->items, records->count);
	const struct objzone_block *object;

	oz_for_each_listed(object, &output->still) {
		if (!ret)
			ret = write_object(output, object);
	}
	return ret ? ret : oz_stream_write(output->stream, output->still.names.items, output->still.names.count);
}

static void end_output(struct output *output)
{
	output->stream->pause = NULL;
	oz_still_destroy(&output->still);
}

static int write_save(struct oz_zone *zone, struct oz_stream *stream,
		      const struct oz_save_options *options)
{
	struct output output OZ_CLEANUP(end_output) = { .stream = stream };
	int timeout_ms = options->timeout_ms ? options->timeout_ms : OZ_PAUSE_MS;
	int ret = oz_still_take(&output.still, zone, OZ_STILL_FOR_SAVE, timeout_ms);
	struct oz_save_summary summary = { .objects = 0 };

	if (!ret)
		ret = summarize(&output, &summary);
	if (ret)
		return oz_stream_fail(stream, ret, oz_last_error());

	stream->pause = &output.still.pause;
	ret = oz_stream_start_writing(stream, summary, options->label, (uint32_t)options->label_size);
	if (!ret)
		ret = write_body(&output);
	if (ret)
		return ret;
	/* Without its last frame, a save that fails here does not load. */
	ret = oz_still_confirm(&output.still);
	return ret ? oz_stream_fail(stream, ret, oz_last_error()) : oz_stream_flush(stream);
}

static int replace(struct oz_zone *zone, struct oz_stream *stream, const char *path,
		   const struct oz_save_options *options)
{
	struct oz_os_replacement file OZ_CLEANUP(oz_os_replace_end);
	int ret = oz_os_replace_begin(&file, path);

	if (ret)
		return oz_stream_fail(stream, ret, file.cause);
	stream->fd = file.fd;
	ret = write_save(zone, stream, options);
	if (ret)
		return ret;
	ret = oz_os_replace_commit(&file, stream->written);
	return ret ? oz_stream_fail(stream, ret, file.cause) : 0;
}

/* To @fd, unless there is a @path. */
static int save(struct oz_zone *zone, int fd, const char *path, const struct oz_save_options *options)
{
	struct oz_stream *stream OZ_CLEANUP(oz_stream_destroy) = oz_stream_create(fd, "save to", path);
	static const struct oz_save_options none;

	if (IS_ERR(stream))
		return PTR_ERR(stream);
	if (!options)
		options = &none;
	if (memcmp(options->reserved, none.reserved, sizeof(none.reserved)) != 0)
		return oz_stream_fail(stream, -EINVAL,
				      "the reserved members of struct oz_save_options have to be zero");
	if (options->label_size > OZ_LABEL_MAX)
		return oz_fail(-EMSGSIZE, "%s: its label has %zu bytes, and the most is %u",
			       stream->prefix, options->label_size, OZ_LABEL_MAX);
	if (options->label_size && !options->label)
		return oz_stream_fail(stream, -EINVAL, "its label has a size, but is NULL");
	return path ? replace(zone, stream, path, options) : write_save(zone, stream, options);
}

int oz_save_fd_with(struct oz_zone *zone, int fd, const struct oz_save_options *options)
{
	int ret = oz_need_linux("oz_save_fd()", "use oz_save()");

	return oz_result(ret ? ret : save(zone, fd, NULL, options));
}

int oz_save_fd(struct oz_zone *zone, int fd)
{
	return oz_save_fd_with(zone, fd, NULL);
}

int oz_save_with(struct oz_zone *zone, const char *path, const struct oz_save_options *options)
{
	return oz_result(save(zone, -1, path, options));
}

int oz_save(struct oz_zone *zone, const char *path)
{
	return oz_save_with(zone, path, NULL);
}
