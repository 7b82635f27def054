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
	/* From version 3 on, with a label of no bytes. */
	SPAN = 48, LABEL_SIZE = 52, RECORDS = 56, PREFACE_CRC = 64, LABEL_CRC = 68, BODY_3 = 72,
};

struct save {
	size_t size;
	unsigned char bytes[BODY_3 + FRAME + 4];
};

static inline void put32(struct save *save, size_t offset, uint32_t value)
{
	memcpy(save->bytes + offset, &value, sizeof(value));
}

/* Make the length and the checksums right, whatever the rest says. */
static inline void reseal(struct save *save)
{
	uint32_t start = save->bytes[VERSION] == 3 && save->size >= BODY_3 + 4 ? BODY_3 : BODY;
	uint32_t crc, body = save->size - start - 4;

	put32(save, SIGNATURE_CRC, crc32(0, save->bytes, SIGNATURE_CRC));
	put32(save, BODY_BYTES, body);
	put32(save, BODY_BYTES + 4, 0);
	crc = crc32(0, save->bytes + BODY_BYTES, SUMMARY_CRC - BODY_BYTES);
	put32(save, SUMMARY_CRC, crc);
	if (start == BODY_3) {
		crc = crc32(crc, save->bytes + SPAN, PREFACE_CRC - SPAN);
		put32(save, PREFACE_CRC, crc);
		put32(save, LABEL_CRC, crc);
	}
	put32(save, start + body, crc32(crc, save->bytes + start, body));
}

/* With a @schema, this converts it, into a zone that has a back end. */
static inline struct oz_zone *open_save_as(const struct save *save, struct oz_zone *schema, const struct oz_rename *renames)
{
	const struct oz_load_options options = { .schema = schema, .renames = renames };
	int error, fd = memfd_create("save", 0);
	ssize_t written = write(fd, save->bytes, save->size);
	struct oz_zone *zone;
	char path[32];

	assert(written == (ssize_t)save->size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	zone = schema ? oz_load_with(path, NULL, OZ_PRIVATE, &options) : oz_save_open(path);
	error = errno;
	close(fd);
	errno = error;
	return zone;
}

static inline struct oz_zone *open_save(const struct save *save)
{
	return open_save_as(save, NULL, NULL);
}

static inline int look_at_name(const char *name, oz_handle object, void *zone)
{
	oz_handle found = oz_name_find(zone, name);

	return found ? found != object || oz_size_of(zone, object) < 0 : errno != EILSEQ;
}

/* Whether it worked. What does not fit in @save is cut off. */
static inline int save_into(struct oz_zone *zone, struct save *save)
{
	int fd = memfd_create("again", 0), ret = oz_save_fd(zone, fd), error = errno;

	save->size = (size_t)pread(fd, save->bytes, sizeof(save->bytes), 0);
	close(fd);
	errno = error;
	return !ret;
}

/* Storage may lose its spare room or be abandoned, and logs and calls' objects are left out. */
static inline int is_lost(const struct oz_block_info *block, void *pair)
{
	struct oz_zone **zones = pair;
	struct oz_block_info kept;

	if (block->type >= OZ_TYPE_PARCEL && block->type <= OZ_TYPE_LOG)
		return 0;
	return oz_block_at(zones[1], block->object, &kept) || memcmp(block, &kept, sizeof(kept)) != 0 ||
	       memcmp(oz_ptr(zones[0], block->object), oz_ptr(zones[1], block->object), block->size) != 0;
}

/*
 * A save that opens is sound. Unless a container is damaged, it saves again with all its objects,
 * and from then on with the same bytes. Closes @zone.
 */
static inline int is_faithful(struct oz_zone *zone)
{
	int faithful = !oz_check(zone) && !oz_name_foreach(zone, look_at_name, zone) &&
		       oz_schema_checksum(zone) >= 0;
	struct oz_zone *zones[2] = { zone, NULL };
	static struct save second, third;

	if (!save_into(zone, &second)) {
		faithful = faithful && errno == EUCLEAN &&
			   (strstr(oz_last_error(), "container") || strstr(oz_last_error(), "gap"));
	} else if (second.size < sizeof(second.bytes)) {
		zones[1] = open_save(&second);
		faithful = faithful && zones[1] && !oz_block_foreach(zone, is_lost, zones) &&
			   save_into(zones[1], &third) && second.size == third.size &&
			   !memcmp(second.bytes, third.bytes, second.size);
	}
	oz_close(zones[1]);
	oz_close(zone);
	return faithful;
}

#endif /* PARSER_H */
