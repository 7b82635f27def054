/* SPDX-License-Identifier: MIT */
/* The save format, and the stream that carries it. See Documentation/format.rst. */
#ifndef OZ_SAVE_PRIVATE_H
#define OZ_SAVE_PRIVATE_H

#include <objzone/save.h>

#include "link/private.h"
#include "pool/private.h"
#include "sync/tx/log.h"

#define OZ_SAVE_MAGIC	"\x89OZS\r\n\x1a\n"
#define OZ_SAVE_VERSION	3U
/* From this version on, each object has its arena. */
#define OZ_SAVE_WITH_ARENAS 2U
/* From this version on, a struct oz_save_preface and the label follow the summary. */
#define OZ_SAVE_WITH_LABEL 3U
/* From this version on, records are not among the objects. */
#define OZ_SAVE_WITH_RECORDS 3U
#define OZ_FRAME_BYTES	0x10000U

/* How long a save or a snapshot waits for locks, unless it is told otherwise. */
#define OZ_PAUSE_MS 1000

struct oz_pause;

/* This is the same in every version, so that a library can name a version that it cannot read. */
struct oz_save_signature {
	char magic[8];
	uint32_t version;
	uint32_t crc;
};

struct oz_save_summary {
	uint64_t body_bytes;
	uint32_t zone_size;
	uint32_t objects;
	uint32_t names;
	uint32_t last_client;
	uint32_t last_serial;
	uint32_t crc;
};

/* The label follows, and then its CRC. No block ends above @span. */
struct oz_save_preface {
	uint32_t span;
	uint32_t label_size;
	uint32_t records;
	uint32_t address_units;
	uint32_t crc;
};

/* Its bytes follow. @registry is an enum oz_registry_id. */
struct oz_save_record {
	uint32_t registry;
	uint32_t size;
};

/* Its payload follows. Version 1 has no @arena. */
struct oz_save_object {
	uint32_t handle;
	uint32_t size;
	uint32_t serial;
	uint16_t type;
	uint16_t slack;		/* granules beyond the shortest block */
	uint32_t arena;
};

/* Its text follows. */
struct oz_save_name {
	uint32_t handle;
	uint8_t space;
	uint8_t length;
} __attribute__((packed));

_Static_assert(sizeof(struct oz_save_signature) == 16 && sizeof(struct oz_save_summary) == 32 &&
	       sizeof(struct oz_save_preface) == 20 &&
	       sizeof(struct oz_save_object) == 20 && sizeof(struct oz_save_name) == 6, "no padding");

/**
 * struct oz_stream - a save's body, which goes in frames that each end with a CRC
 * @fd: the file
 * @owns_fd: it is closed with the stream
 * @written: the bytes that have gone to it
 * @prefix: how messages begin, such as "cannot load 'a.ozs'"
 * @version: of the format
 * @span: as in the preface; in older versions, the size of the zone
 * @label_size: likewise; or 0
 * @records: likewise
 * @address_units: likewise
 * @body_start: the offset of the first frame
 * @pause: NULL, or one to renew at each frame
 * @total: the length of the body
 * @done: the bytes of it that have been written to, or read from, the file
 * @crc: of all from the summary on, so that frames cannot be swapped
 * @at: the position in @frame
 * @end: when reading, the length of @frame
 * @frame: the current one, and room for its CRC
 */
struct oz_stream {
	int fd;
	bool owns_fd;
	uint64_t written;
	char *prefix;
	uint32_t version;
	uint32_t span;
	uint32_t label_size;
	uint32_t records;
	uint32_t address_units;
	uint32_t body_start;
	const struct oz_pause *pause;
	uint64_t total;
	uint64_t done;
	uint32_t crc;
	uint32_t at;
	uint32_t end;
	unsigned char frame[OZ_FRAME_BYTES + sizeof(uint32_t)];
};

static inline size_t oz_save_object_size(const struct oz_stream *stream)
{
	return stream->version < OZ_SAVE_WITH_ARENAS ? offsetof(struct oz_save_object, arena) : sizeof(struct oz_save_object);
}

/**
 * struct oz_filler - puts blocks in given places of a new zone, from the lowest up
 * @zone: the zone
 * @count: of the blocks that have yet to go to the back end
 * @waiting: NULL before the first of those
 * @told: NULL, or a hash table of each arena above the latest region in which the back end knows of it
 */
struct oz_filler {
	struct oz_zone *zone;
	uint32_t count;
	struct oz_waiting_blocks *waiting;
	uint64_t *told;
};

/* fill.c */
void oz_fill_end(const struct oz_filler *filler);
int oz_fill_block(struct oz_filler *filler, const struct objzone_block *block);
int oz_fill_extent(struct oz_filler *filler, const struct objzone_block *block, uint32_t arena);
int oz_fill_flush(struct oz_filler *filler);
int oz_fill_name(struct oz_zone *zone, struct objzone_entry *entry);

/* stream.c */
struct oz_stream *oz_stream_create(int fd, const char *verb, const char *path);
void oz_stream_destroy(struct oz_stream *const *stream);
int oz_stream_open(struct oz_stream *stream, const char *path);
int oz_stream_fail(const struct oz_stream *stream, int error, const char *cause) OZ_FAILS;
int oz_stream_start_writing(struct oz_stream *stream, struct oz_save_summary summary,
			    const void *label, uint32_t label_size);
int oz_stream_write_frames(struct oz_stream *stream, const void *bytes, size_t size);
int oz_stream_flush(struct oz_stream *stream);
int oz_stream_read_head(struct oz_stream *stream, struct oz_save_summary *summary, void *label,
			size_t room);
int oz_stream_start_reading(struct oz_stream *stream, struct oz_save_summary *summary);
int oz_stream_read_frames(struct oz_stream *stream, void *bytes, size_t size);
int oz_stream_read_sparse(struct oz_stream *stream, void *zeros, size_t size);

/* With @bytes of NULL, write zeros. */
static inline int oz_stream_write(struct oz_stream *stream, const void *bytes, size_t size)
{
	if (unlikely(!bytes || size > OZ_FRAME_BYTES - stream->at))
		return oz_stream_write_frames(stream, bytes, size);
	memcpy(stream->frame + stream->at, bytes, size);
	stream->at += (uint32_t)size;
	return 0;
}

/* With @bytes of NULL, pass over them. */
static inline int oz_stream_read(struct oz_stream *stream, void *bytes, size_t size)
{
	if (unlikely(!bytes || size > stream->end - stream->at))
		return oz_stream_read_frames(stream, bytes, size);
	memcpy(bytes, stream->frame + stream->at, size);
	stream->at += (uint32_t)size;
	return 0;
}

/* migrate.c */
struct oz_zone *oz_migrate(struct oz_zone *loaded, const struct oz_load_options *options, const struct oz_choice *choice,
			   unsigned int flags);

/* check.c */
int oz_do_check(struct oz_zone *zone);

/* A record that a save of version 1 or 2 has as an object, and the item that its name makes it. */
struct oz_old_record {
	oz_handle handle;
	uint32_t registry;
	uint32_t id;
	uint32_t size;
	void *bytes;
};

/* records.c */
int oz_records_read(struct oz_zone *zone);
int oz_records_print(struct oz_zone *zone, struct oz_buffer *out);
int oz_records_copy(struct oz_zone *copy, struct oz_zone *zone);
int oz_record_load(struct oz_zone *zone, uint32_t registry, const void *bytes, uint32_t size);
bool oz_old_record_name(struct oz_array *records, const struct objzone_entry *entry);
int oz_old_records_load(struct oz_zone *zone, struct oz_array *records);
void oz_old_records_destroy(const struct oz_array *records);

/* snapshot.c */
struct oz_zone *oz_snapshot_slowly(struct oz_zone *zone, struct oz_array *owned);
struct oz_zone *oz_do_snapshot_raw(struct oz_zone *zone);
void oz_snapshot_set_origin(struct oz_zone *copy, const struct oz_zone *zone);
void oz_snapshot_free_locks(struct oz_zone *copy, const struct oz_pause *pause);

/* What a copy keeps of an object's owner. */
static inline uint32_t oz_arena_of(const struct oz_zone *zone, const struct objzone_block *block)
{
	return unlikely(oz_is_arena(zone, block->owner)) ? block->owner : 0;
}

/* Make the header of an object in a new copy of a zone. */
static inline void oz_header_write(struct oz_header *header, const struct objzone_block *block, uint32_t arena)
{
	oz_pair_store(&header->fields, oz_fields(block->handle, block->size, block->type, block->serial));
	oz_pair_store(&header->word, objzone_word(OBJZONE_STATE_LIVE, arena, block->serial));
}

/* For OZ_CLEANUP() on a zone, or on an error in its place. */
static inline void oz_close_unfinished(struct oz_zone *const *zone)
{
	if (!IS_ERR(*zone))
		oz_close(*zone);
}

#endif /* OZ_SAVE_PRIVATE_H */
