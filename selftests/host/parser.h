/* SPDX-License-Identifier: GPL-2.0 */
/* Saves of one frame, handled by the manual's offsets and not by the library's structs. */
#ifndef PARSER_H
#define PARSER_H

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <objzone/inspect.h>
#include <objzone/name.h>
#include <objzone/save.h>

enum {
	VERSION = 8, SIGNATURE_CRC = 12, BODY_BYTES = 16, ZONE_SIZE = 24, OBJECTS = 28, NAMES = 32,
	LAST_CLIENT = 36, SUMMARY_CRC = 44, BODY = 48, FRAME = 65536,
};

struct save {
	size_t size;
	unsigned char bytes[BODY + FRAME + 4];
};

static inline void put32(struct save *save, size_t offset, uint32_t value)
{
	memcpy(save->bytes + offset, &value, sizeof(value));
}

/* Make the length and the checksums right, whatever the rest says. */
static inline void reseal(struct save *save)
{
	uint32_t crc, body = save->size - BODY - 4;

	put32(save, SIGNATURE_CRC, crc32(0, save->bytes, SIGNATURE_CRC));
	put32(save, BODY_BYTES, body);
	put32(save, BODY_BYTES + 4, 0);
	crc = crc32(0, save->bytes + BODY_BYTES, SUMMARY_CRC - BODY_BYTES);
	put32(save, SUMMARY_CRC, crc);
	put32(save, BODY + body, crc32(crc, save->bytes + BODY, body));
}

/* With a @schema, this converts it, into a zone that has a back end. */
static inline struct oz_zone *open_save_as(const struct save *save, struct oz_zone *schema)
{
	int error, fd = memfd_create("save", 0);
	ssize_t written = write(fd, save->bytes, save->size);
	struct oz_zone *zone;
	char path[32];

	assert(written == (ssize_t)save->size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	zone = schema ? oz_load_with(path, NULL, OZ_PRIVATE, &(struct oz_load_options){ .schema = schema }) : oz_save_open(path);
	error = errno;
	close(fd);
	errno = error;
	return zone;
}

static inline struct oz_zone *open_save(const struct save *save)
{
	return open_save_as(save, NULL);
}

static inline int is_log(const struct oz_block_info *block, void *unused)
{
	(void)unused;
	return block->type == OZ_TYPE_LOG;
}

static inline int has_arena(const struct oz_block_info *block, void *unused)
{
	(void)unused;
	return !!block->owner;
}

static inline int look_at_name(const char *name, oz_handle object, void *zone)
{
	oz_handle found = oz_name_find(zone, name);

	return found ? found != object || oz_size_of(zone, object) < 0 : errno != EILSEQ;
}

/* A save that opens is sound, and saving it again gives the same bytes. Closes @zone. */
static inline int is_faithful(struct oz_zone *zone, const struct save *save)
{
	static struct save again;
	int faithful, fd = memfd_create("again", 0);

	faithful = !oz_check(zone) && !oz_name_foreach(zone, look_at_name, zone) &&
		   oz_schema_checksum(zone) >= 0 && !oz_save_fd(zone, fd);
	/* No save of ours has a log, or a later version than it needs. */
	if (faithful && !oz_block_foreach(zone, is_log, NULL) && save->bytes[VERSION] == 1 + oz_block_foreach(zone, has_arena, NULL))
		faithful = pread(fd, again.bytes, sizeof(again.bytes), 0) == (ssize_t)save->size &&
			   !memcmp(again.bytes, save->bytes, save->size);
	close(fd);
	oz_close(zone);
	return faithful;
}

#endif /* PARSER_H */
