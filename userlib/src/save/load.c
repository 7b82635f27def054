// SPDX-License-Identifier: MIT
/* Reading a save into a private zone, which gets its name only once it is whole. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "save/private.h"
#include "type/registry.h"
#include "pool/private.h"

#define LOAD_FLAGS (OZ_CREATE | OZ_EXCL | OZ_PRIVATE | OZ_KEEP | OZ_RDONLY | OZ_COMMIT | OZ_EXACT)

static int fail_malformed(const struct oz_stream *stream, const char *cause)
{
	return oz_fail(EBADMSG, "%s: it is malformed: %s", stream->label, cause);
}

static int read_summary(struct oz_stream *stream, struct oz_save_summary *summary)
{
	if (oz_stream_start_reading(stream, summary))
		return -1;
	if (!summary->zone_size || summary->zone_size % OBJZONE_ZONE_UNIT)
		return fail_malformed(stream, "no zone has its size");
	if (summary->last_client > OBJZONE_MAX_CLIENT)
		return fail_malformed(stream, "no client has its last id");
	return 0;
}

static int read_piece(void *bytes, size_t size, void *stream)
{
	return oz_stream_read(stream, bytes, size);
}

static int read_payload(struct oz_stream *stream, struct oz_zone *zone, const struct oz_save_object *object)
{
	union oz_swappable copy = { .pool.budget = 0 }, stripped;

	if (!oz_is_swappable(object->type, object->size))
		return oz_pieces_visit(zone, object->handle, object->size, read_piece, stream);
	if (oz_stream_read(stream, &copy, object->size))
		return -1;
	stripped = copy;
	oz_swappable_strip(object->type, &stripped);
	if (memcmp(&copy, &stripped, object->size) != 0)
		return fail_malformed(stream, "a pool or a stub is in use");
	return oz_bytes_write(zone, object->handle, &copy, object->size);
}

/* Put the next object in place, at or above @end, and advance that. */
static int read_object(struct oz_stream *stream, struct oz_zone *zone, uint64_t *end,
		       struct objzone_extent *extent)
{
	struct oz_save_object object;
	struct oz_header *header;
	OZ_SCOPED_PIN(pin);

	if (oz_stream_read(stream, &object, sizeof(object)))
		return -1;
	if (oz_block_offset(object.handle) % OBJZONE_GRANULE || oz_block_offset(object.handle) < *end ||
	    oz_block_offset(object.handle) >= zone->size || object.size > zone->size)
		return fail_malformed(stream, "an object is out of place");
	if (object.type == OZ_TYPE_PORT || object.type == OZ_TYPE_BODY)
		return fail_malformed(stream, "it holds a port or a body");

	*end = (uint64_t)oz_block_offset(object.handle) + objzone_block_length(object.size) +
	       (uint64_t)object.slack * OBJZONE_GRANULE;
	if (*end > zone->size)
		return fail_malformed(stream, "an object ends outside the zone");
	*extent = (struct objzone_extent){ object.handle,
					   (uint32_t)*end - oz_block_offset(object.handle) };

	header = oz_pin(zone, object.handle - OZ_HEADER_SIZE, OZ_HEADER_SIZE, &pin);
	if (!header)
		return -1;
	oz_pair_store(&header->fields, oz_fields(object.handle, object.size, object.type, object.serial));
	oz_pair_store(&header->word, objzone_word(OBJZONE_STATE_LIVE, 0, object.serial));
	return read_payload(stream, zone, &object);
}

static int read_objects(struct oz_stream *stream, struct oz_zone *zone, uint32_t left)
{
	struct objzone_extent extents[OBJZONE_SAFE_BATCH];
	uint64_t end = 0;

	while (left) {
		struct objzone_batch batch = { (uintptr_t)extents, MIN(left, OBJZONE_SAFE_BATCH), 0 };

		for (uint32_t i = 0; i < batch.count; i++) {
			if (read_object(stream, zone, &end, &extents[i]))
				return -1;
		}
		for (left -= batch.count; batch.count;) {
			int done = oz_device_call(zone, OBJZONE_IOC_RESTORE, &batch);

			if (done < 0)
				return oz_stream_fail(stream, -done, NULL);
			batch.items += (uint64_t)done * sizeof(*extents);
			batch.count -= (uint32_t)done;
		}
	}
	return 0;
}

static int read_names(struct oz_stream *stream, struct oz_zone *zone, uint32_t left,
		      uint32_t *records)
{
	struct objzone_entry previous = { .space = 0 };

	while (left--) {
		struct objzone_entry entry = { .space = 0 };
		struct objzone_block block;
		struct oz_save_name name;
		int ret;

		if (oz_stream_read(stream, &name, sizeof(name)) ||
		    oz_stream_read(stream, entry.name, name.length))
			return -1;
		entry.space = name.space;
		if (!name.length || strlen(entry.name) != name.length ||
		    oz_entry_order(&previous, &entry) >= 0)
			return fail_malformed(stream, "a name is empty, or out of order");
		if (entry.space == OBJZONE_SPACE_PORTS)
			return fail_malformed(stream, "it names a port");
		if (oz_object_read(zone, name.handle, &block))
			return fail_malformed(stream, "a name has no object");

		entry.handle = block.handle;
		entry.serial = block.serial;
		ret = oz_device_call(zone, OBJZONE_IOC_NAME_ADD, &entry);
		if (ret)
			return oz_stream_fail(stream, -ret, ret != -EDQUOT ? NULL :
					      "it has more names than the module's max_names");
		*records += entry.space == OBJZONE_SPACE_TYPES || entry.space == OBJZONE_SPACE_SYMBOLS;
		previous = entry;
	}
	return 0;
}

static int read_body(struct oz_stream *stream, struct oz_zone *zone,
		     const struct oz_save_summary *summary)
{
	uint32_t records = 0;

	if (read_objects(stream, zone, summary->objects) ||
	    read_names(stream, zone, summary->names, &records))
		return -1;
	if (stream->done != stream->total || stream->at != stream->end)
		return fail_malformed(stream, "it is longer than its records");
	if (oz_logs_verify(zone))
		return errno == EUCLEAN ? fail_malformed(stream, "a record is wrong") : -1;
	if (zone->types.count + zone->symbols.count != records)
		return fail_malformed(stream, "a type or a symbol is missing");
	return 0;
}

/* Returns a zone that holds the whole save, or NULL. */
static struct oz_zone *read_save(struct oz_stream *stream, bool as_image, unsigned int flags,
				 size_t budget)
{
	struct oz_save_summary summary;
	struct oz_zone *zone;

	if (read_summary(stream, &summary))
		return NULL;
	zone = as_image ? oz_image_create(&summary) :
			  oz_zone_bind(&(struct objzone_bind){
					       .size = summary.zone_size,
					       .flags = OZ_PRIVATE | (flags & OZ_COMMIT),
					       .last_client = summary.last_client,
					       .last_serial = summary.last_serial,
				       }, flags & (OZ_EXACT | OZ_VIEW_DEBUG), budget);
	if (zone && (read_body(stream, zone, &summary) || (as_image && oz_image_seal(zone)))) {
		oz_close(zone);
		return NULL;
	}
	return zone;
}

static struct oz_zone *read_source(int fd, const char *path, bool as_image, unsigned int flags,
				   size_t budget)
{
	struct oz_stream *stream = oz_stream_create(fd, "load", path);
	struct oz_zone *zone = NULL;
	char extra;

	if (!stream)
		return NULL;
	if (path)
		stream->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (path && stream->fd < 0)
		oz_stream_fail(stream, errno, NULL);
	else
		zone = read_save(stream, as_image, flags, budget);

	if (zone && path && read(stream->fd, &extra, 1) > 0) {
		oz_stream_fail(stream, EBADMSG,
			       "other bytes follow the save; oz_load_fd() reads one that is part of a file");
		oz_close(zone);
		zone = NULL;
	}
	if (path && stream->fd >= 0)
		close(stream->fd);
	oz_stream_destroy(stream);
	return zone;
}

static struct oz_zone *load(int fd, const char *path, const char *name, unsigned int flags,
			    size_t budget)
{
	unsigned int unknown = oz_flags_besides_view(flags, budget) & ~LOAD_FLAGS;
	struct oz_zone *loader, *zone;
	struct objzone_bind wanted;

	if (unknown) {
		oz_fail_flags("a load", unknown);
		return NULL;
	}
	if (oz_bind_init(&wanted, name, flags & (OZ_PRIVATE | OZ_KEEP)))
		return NULL;

	loader = read_source(fd, path, false, flags, budget);
	zone = loader;
	if (loader && flags & OZ_RDONLY) {
		/* A 32-bit process may have no room for the zone twice. */
		oz_device_unmap(loader);
		zone = oz_zone_adopt(loader->fd, flags & (OZ_RDONLY | OZ_VIEW_DEBUG), budget);
	}
	if (zone && !(flags & OZ_PRIVATE) && oz_zone_publish(loader, &wanted)) {
		if (zone != loader)
			oz_close(zone);
		zone = NULL;
	}
	if (zone != loader)
		oz_close(loader);
	return zone;
}

struct oz_zone *oz_load(const char *path, const char *name, unsigned int flags)
{
	return load(-1, path, name, flags, 0);
}

struct oz_zone *oz_load_fd(int fd, const char *name, unsigned int flags)
{
	return load(fd, NULL, name, flags, 0);
}

struct oz_zone *oz_view_load(const char *path, const char *name, unsigned int flags, size_t budget)
{
	return oz_view_check(budget) ? NULL : load(-1, path, name, flags, budget);
}

struct oz_zone *oz_save_open(const char *path)
{
	return read_source(-1, path, true, 0, 0);
}
