// SPDX-License-Identifier: MIT
/* Reading a save into a private zone, which gets its name only once it is whole. */
#include <stdlib.h>
#include <sys/param.h>

#include "container/private.h"
#include "save/private.h"

#define LOAD_FLAGS (OZ_CREATE | OZ_EXCL | OZ_PRIVATE | OZ_KEEP | OZ_COMMIT | OZ_CLIENT_FLAGS | OZ_BACKENDS)

static int fail_malformed(const struct oz_stream *stream, const char *cause)
{
	return oz_fail(-EBADMSG, "%s: it is malformed: %s", stream->prefix, cause);
}

static int read_summary(struct oz_stream *stream, struct oz_save_summary *summary)
{
	int ret = oz_stream_start_reading(stream, summary);

	if (ret)
		return ret;
	if (!summary->zone_size || summary->zone_size % OBJZONE_ZONE_UNIT)
		return fail_malformed(stream, "no zone has its size");
	if (summary->last_client > OBJZONE_MAX_CLIENT)
		return fail_malformed(stream, "no client has its last id");
	return 0;
}

static int read_chunk(void *bytes, size_t size, void *stream)
{
	return oz_stream_read_sparse(stream, bytes, size);
}

static int read_payload(struct oz_stream *stream, struct oz_zone *zone, const struct oz_save_object *object)
{
	union oz_swappable copy = { .pool.budget = 0 }, stripped;
	int ret;

	if (likely(object->type < OZ_TYPE_GROUP && !zone->view))
		return oz_stream_read_sparse(stream, zone->mapping.base + object->handle - 1, object->size);
	if (!oz_is_swappable(object->type, object->size))
		return oz_chunks_visit(zone, object->handle, object->size, read_chunk, stream);
	ret = oz_stream_read(stream, &copy, object->size);
	if (ret)
		return ret;
	stripped = copy;
	oz_swappable_strip(object->type, &stripped);
	if (memcmp(&copy, &stripped, object->size) != 0)
		return fail_malformed(stream, "a pool or a stub is in use");
	return oz_bytes_write(zone, object->handle, &copy, object->size);
}

static int explain(const struct oz_stream *stream, int ret)
{
	return ret ? oz_stream_fail(stream, ret, oz_last_error()) : 0;
}

/* Returns the next @size bytes, for the caller to free. */
static void *read_record_bytes(struct oz_stream *stream, uint32_t size)
{
	void *bytes OZ_CLEANUP(oz_free_memory) = NULL, *result;
	int ret;

	if (size > MIN(stream->total, OZ_ANNEX_PORTS))
		return ERR_PTR(fail_malformed(stream, "its records run past its end"));
	bytes = malloc(size + 1);
	ret = bytes ? oz_stream_read(stream, bytes, size) : oz_stream_fail(stream, -ENOMEM, strerror(ENOMEM));
	if (ret)
		return ERR_PTR(ret);

	result = bytes;
	bytes = NULL;
	return result;
}

static int explain_records(const struct oz_stream *stream, int ret)
{
	if (ret == -EUCLEAN || ret == -ENOENT)
		return fail_malformed(stream, ret == -ENOENT ? "a type or a symbol is missing" : "a record is wrong");
	return explain(stream, ret);
}

static int read_records(struct oz_stream *stream, struct oz_zone *zone)
{
	int ret = 0;

	for (uint32_t left = stream->records; !ret && left; left--) {
		struct oz_save_record record;
		void *bytes;

		ret = oz_stream_read(stream, &record, sizeof(record));
		bytes = ret ? ERR_PTR(ret) : read_record_bytes(stream, record.size);
		if (IS_ERR(bytes))
			return PTR_ERR(bytes);
		ret = explain_records(stream, oz_record_load(zone, record.registry, bytes, record.size));
		free(bytes);
	}
	return ret;
}

/* Only the names, which come last, say which item it is. */
static int set_record_aside(struct oz_stream *stream, const struct oz_save_object *object, struct oz_array *records)
{
	struct oz_old_record record = { .handle = object->handle, .size = object->size };

	record.bytes = read_record_bytes(stream, object->size);
	if (IS_ERR(record.bytes))
		return PTR_ERR(record.bytes);
	if (!oz_array_append(records, &record))
		return 0;
	free(record.bytes);
	return oz_stream_fail(stream, -ENOMEM, strerror(ENOMEM));
}

/* Put the next object in place, at or above @end, and advance that. */
static int read_object(struct oz_stream *stream, struct oz_filler *filler, uint64_t *end, struct oz_array *old_records)
{
	uint32_t span = stream->span;
	struct oz_save_object object = { .arena = 0 };
	int ret = oz_stream_read(stream, &object, oz_save_object_size(stream));
	uint32_t start = oz_block_offset(object.handle);

	if (ret)
		return ret;
	if (start % OBJZONE_GRANULE || start < *end || start >= span || object.size > span)
		return fail_malformed(stream, "an object is out of place");
	if (object.type == OZ_TYPE_PORT || object.type == OZ_TYPE_BODY)
		return fail_malformed(stream, "it holds a port or a body");
	if (object.arena && (!oz_is_arena(filler->zone, object.arena) || object.arena & OBJZONE_ARENA_TRANSIENT))
		return fail_malformed(stream, "an object is in an arena that no save can have");
	*end = (uint64_t)start + objzone_block_length(object.size) + (uint64_t)object.slack * OBJZONE_GRANULE;
	if (*end > span)
		return fail_malformed(stream, "an object ends outside the zone");
	if (stream->version < OZ_SAVE_WITH_RECORDS && (object.type == OZ_TYPE_RECORD || object.type == OZ_TYPE_SYMBOL))
		return set_record_aside(stream, &object, old_records);

	return read_payload(stream, filler->zone, &object) ?:
	       explain(stream, oz_fill_block(filler, &(struct objzone_block){
		       object.handle, (uint32_t)*end - start, object.size, object.serial, object.arena, object.type, 0 }));
}

static int read_objects(struct oz_stream *stream, struct oz_zone *zone, const struct oz_save_summary *summary,
			struct oz_array *old_records)
{
	struct oz_filler filler OZ_CLEANUP(oz_fill_end) = { .zone = zone };
	uint64_t end = 0;
	int ret = 0;

	for (uint32_t left = summary->objects; !ret && left; left--)
		ret = read_object(stream, &filler, &end, old_records);
	return ret ?: explain(stream, oz_fill_flush(&filler));
}

static int read_names(struct oz_stream *stream, struct oz_zone *zone, uint32_t left,
		      struct oz_array *old_records)
{
	struct objzone_entry previous = { .space = 0 };

	while (left--) {
		struct objzone_entry entry = { .space = 0 };
		struct objzone_block block;
		struct oz_save_name name;
		int ret;

		ret = oz_stream_read(stream, &name, sizeof(name)) ?: oz_stream_read(stream, entry.name, name.length);
		if (ret)
			return ret;
		entry.space = name.space;
		if (!name.length || strlen(entry.name) != name.length ||
		    oz_entry_order(&previous, &entry) >= 0)
			return fail_malformed(stream, "a name is empty, or out of order");
		if (entry.space == OBJZONE_SPACE_PORTS)
			return fail_malformed(stream, "it names a port");

		previous = entry;
		entry.handle = name.handle;
		if (entry.space == OBJZONE_SPACE_TYPES || entry.space == OBJZONE_SPACE_SYMBOLS) {
			if (!oz_old_record_name(old_records, &entry))
				return explain_records(stream, -ENOENT);
			continue;
		}
		/* The types themselves say which can have storage. */
		if (entry.space == OBJZONE_SPACE_STORAGE)
			continue;

		if (oz_cmd_lookup(zone, name.handle, &block))
			return fail_malformed(stream, "a name has no object");
		entry.serial = block.serial;
		ret = explain(stream, oz_fill_name(zone, &entry));
		if (ret)
			return ret;
	}
	return 0;
}

static int read_body(struct oz_stream *stream, struct oz_zone *zone,
		     const struct oz_save_summary *summary)
{
	struct oz_array old_records OZ_CLEANUP(oz_old_records_destroy) = { NULL, 0, 0 };
	int ret = read_records(stream, zone) ?: read_objects(stream, zone, summary, &old_records) ?:
		  read_names(stream, zone, summary->names, &old_records);

	if (ret)
		return ret;
	if (stream->done != stream->total || stream->at != stream->end)
		return fail_malformed(stream, "it is longer than its records");
	return explain_records(stream, oz_old_records_load(zone, &old_records)) ?:
	       explain(stream, oz_storage_announce_all(zone));
}

/**
 * struct load - where a save comes from, and what kind of zone it becomes
 * @fd: the source, unless there is a @path
 * @path: or NULL
 * @in_process: the zone is for oz_save_open(), and is a copy
 * @flags: as for oz_load()
 * @budget: of a view, or 0
 * @options: those of oz_load_with(), or zeros
 * @choice: the back end, unless it is @in_process
 */
struct load {
	int fd;
	const char *path;
	bool in_process;
	unsigned int flags;
	size_t budget;
	struct oz_load_options options;
	struct oz_choice choice;
};

/* Saves of versions 1 and 2 do not say where their last object ends, so read one through for that. */
static int measure_span(const char *path, uint32_t *span)
{
	struct oz_stream *stream OZ_CLEANUP(oz_stream_destroy) = oz_stream_create(-1, "load", path);
	int ret = IS_ERR(stream) ? PTR_ERR(stream) : oz_stream_open(stream, path);
	struct oz_save_object object = { .size = 0 };
	struct oz_save_summary summary = { .objects = 0 };

	if (!ret)
		ret = read_summary(stream, &summary);
	for (uint32_t left = summary.objects; !ret && left; left--) {
		ret = oz_stream_read(stream, &object, oz_save_object_size(stream));
		if (!ret)
			ret = oz_stream_read(stream, NULL, object.size);
	}
	if (!ret)
		*span = (uint32_t)MIN((uint64_t)object.handle + objzone_block_length(object.size) +
				      (uint64_t)object.slack * OBJZONE_GRANULE, *span);
	return ret;
}

static struct oz_zone *create_copy(const struct oz_stream *stream, uint32_t zone_size)
{
	return oz_copy_create(zone_size, (uint32_t)oz_round_up(MAX(stream->span, 1), OBJZONE_ZONE_UNIT),
			      (uint64_t)stream->address_units * OBJZONE_ZONE_UNIT);
}

/* An opened save takes address space only up to its last object. */
static struct oz_zone *create_for_reading(struct oz_stream *stream, const char *path, uint32_t zone_size)
{
	struct oz_zone *copy = create_copy(stream, zone_size);

	if (copy == ERR_PTR(-ENOMEM) && stream->version < OZ_SAVE_WITH_LABEL) {
		int ret = measure_span(path, &stream->span);

		copy = ret ? ERR_PTR(ret) : create_copy(stream, zone_size);
	}
	if (copy != ERR_PTR(-ENOMEM))
		return copy;
	return ERR_PTR(oz_fail(-ENOMEM,
			       "%s: its objects lie in the first %u bytes of the zone, for which this %zu-bit process has no room; use oz_view_load(), or oz_save_label() for a menu",
			       stream->prefix, stream->span, 8 * sizeof(void *)));
}

static struct oz_zone *create_zone(struct oz_stream *stream, const struct load *load,
				   const struct oz_save_summary *summary)
{
	struct objzone_bind bind = {
		.size = MAX(summary->zone_size, load->options.size),
		.flags = OZ_PRIVATE | (load->flags & OZ_COMMIT),
		.address_units = stream->address_units,
		.last_client = summary->last_client,
		.last_serial = summary->last_serial,
	};
	unsigned int flags = load->flags & (OZ_EXACT | OZ_ANYWHERE | OZ_VIEW_DEBUG);

	if (load->in_process)
		return create_for_reading(stream, load->path, summary->zone_size);
	if (load->options.schema && bind.address_units)
		flags |= OZ_ANYWHERE;
	return oz_zone_bind(&load->choice, &bind, flags, load->budget);
}

/* The thread can be cancelled at each read. */
static struct oz_zone *read_save(struct oz_stream *stream, const struct load *load)
{
	struct oz_save_summary summary;
	int ret = read_summary(stream, &summary);
	struct oz_zone *unfinished OZ_CLEANUP(oz_close_unfinished) = ret ? ERR_PTR(ret) : create_zone(stream, load, &summary);
	struct oz_zone *zone = unfinished;
	char extra;

	if (IS_ERR(zone))
		return zone;
	ret = read_body(stream, zone, &summary);
	/* A save of version 1 may have logs, as it has any other object. */
	if (!ret)
		ret = oz_logs_replay_named(zone);
	if (!ret && load->in_process)
		ret = oz_copy_seal(zone, summary.last_client, summary.last_serial);
	if (!ret && load->path && oz_os_read(stream->fd, &extra, 1) > 0)
		ret = oz_stream_fail(stream, -EBADMSG,
				     "other bytes follow the save; oz_load_fd() reads one that is part of a file");
	if (ret)
		return ERR_PTR(ret);
	unfinished = NULL;
	if (load->options.schema)
		zone = oz_migrate(zone, &load->options, &load->choice, load->flags);
	return IS_ERR(zone) ? ERR_PTR(explain(stream, PTR_ERR(zone))) : zone;
}

/* Returns a private zone that holds the whole save. */
static struct oz_zone *read_source(const struct load *load)
{
	struct oz_stream *stream OZ_CLEANUP(oz_stream_destroy) = oz_stream_create(load->fd, "load", load->path);
	int ret = PTR_ERR_OR_ZERO(stream);

	if (!ret && load->path)
		ret = oz_stream_open(stream, load->path);
	return ret ? ERR_PTR(ret) : read_save(stream, load);
}

/* The reader is a new client, and a 32-bit process may have no room to map the zone twice. */
static struct oz_zone *open_reader(struct oz_zone *loader, const struct load *load)
{
	/* But a client that has blocks needs them to close. */
	if (!oz_layer_peek(loader, OZ_LAYER_HEAP) && !oz_layer_peek(loader, OZ_LAYER_DEBUG))
		oz_zone_unmap(loader);
	return oz_zone_adopt(loader->fd, load->flags & (OZ_RDONLY | OZ_ANYWHERE | OZ_VIEW_DEBUG), load->budget);
}

static struct oz_zone *load_as(const char *name, struct load *load)
{
	unsigned int flags = load->flags, unknown = oz_flags_besides_view(flags, load->budget) & ~LOAD_FLAGS;
	struct oz_zone *loader, *zone;
	struct objzone_bind wanted;
	int ret;

	if (unknown)
		return ERR_PTR(oz_fail_flags("a load", unknown));
	ret = oz_bind_init(&wanted, name, flags & (OZ_PRIVATE | OZ_KEEP | OZ_BACKENDS));
	/* If either back end has the name, choosing that one makes the load fail as it should. */
	if (!ret)
		ret = oz_backend_choose(flags & OZ_PRIVATE ? NULL : wanted.name, flags, &load->choice);
	loader = ret ? ERR_PTR(ret) : read_source(load);
	if (IS_ERR(loader))
		return loader;
	if (flags & OZ_LOCAL)
		return oz_zone_or_close(loader, flags & OZ_RDONLY ? oz_local_seal(loader) : 0);

	zone = flags & OZ_RDONLY ? open_reader(loader, load) : loader;
	if (!IS_ERR(zone) && !(flags & OZ_PRIVATE))
		zone = oz_zone_or_close(zone, loader->backend->publish(loader, &wanted));
	if (flags & OZ_RDONLY)
		oz_close(loader);
	return zone;
}

struct oz_zone *oz_load(const char *path, const char *name, unsigned int flags)
{
	return oz_result_ptr(load_as(name, &(struct load){ .fd = -1, .path = path, .flags = flags }));
}

struct oz_zone *oz_load_with(const char *path, const char *name, unsigned int flags, const struct oz_load_options *options)
{
	static const struct oz_load_options none;
	struct load load = { .fd = -1, .path = path, .flags = flags, .options = options ? *options : none };

	if (memcmp(load.options.reserved, none.reserved, sizeof(none.reserved)) != 0)
		return oz_result_ptr(ERR_PTR(oz_fail(-EINVAL, "the reserved members of struct oz_load_options have to be zero")));
	if (load.options.flags & ~OZ_WITHOUT_DEFAULTS)
		return oz_result_ptr(ERR_PTR(oz_fail_flags("struct oz_load_options", load.options.flags)));
	if (!load.options.schema && (load.options.renames || load.options.convert || load.options.convert_inner || load.options.finish))
		return oz_result_ptr(ERR_PTR(oz_fail(-EINVAL, "renames and hooks need a schema: a zone that has today's types")));
	return oz_result_ptr(load_as(name, &load));
}

struct oz_zone *oz_load_fd(int fd, const char *name, unsigned int flags)
{
	if (oz_result(oz_need_linux("oz_load_fd()", "use oz_load()")))
		return NULL;
	return oz_result_ptr(load_as(name, &(struct load){ .fd = fd, .flags = flags }));
}

struct oz_zone *oz_view_load(const char *path, const char *name, unsigned int flags, size_t budget)
{
	struct load load = { .fd = -1, .path = path, .flags = flags, .budget = budget };

	if (oz_result(oz_view_check(budget, flags)))
		return NULL;
	return oz_result_ptr(load_as(name, &load));
}

struct oz_zone *oz_save_open(const char *path)
{
	return oz_result_ptr(read_source(&(struct load){ .fd = -1, .path = path, .in_process = true }));
}

int32_t oz_save_label(const char *path, void *label, size_t room)
{
	struct oz_stream *stream OZ_CLEANUP(oz_stream_destroy) = oz_stream_create(-1, "read the label of", path);
	int ret = IS_ERR(stream) ? PTR_ERR(stream) : oz_stream_open(stream, path);
	struct oz_save_summary summary;

	if (!ret)
		ret = oz_stream_read_head(stream, &summary, label, label ? room : 0);
	return oz_result(ret ? ret : (int)stream->label_size);
}
