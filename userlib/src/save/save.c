// SPDX-License-Identifier: MIT
/* Writing a save: list what there is, write it, and check that the list still holds. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "save/private.h"
#include "type/registry.h"
#include "pool/private.h"

/**
 * struct listing - what a save is to hold
 * @zone: the zone
 * @stream: for messages
 * @summary: with the totals so far
 * @objects: the live ones
 * @room: in @objects
 * @checked: how many of them the second walk has seen
 * @names: as they go in the file
 * @name_bytes: their length
 */
struct listing {
	struct oz_zone *zone;
	struct oz_stream *stream;
	struct oz_save_summary summary;
	struct oz_save_object *objects;
	uint32_t room;
	uint32_t checked;
	char *names;
	size_t name_bytes;
};

static int fail_changed(const struct listing *listing)
{
	return oz_stream_fail(listing->stream, EAGAIN,
			      "objects or names came or went meanwhile; pause every writer, and save again");
}

/* Leaving a damaged object out would lose it in silence. */
static int fail_damaged(const struct listing *listing)
{
	if (!oz_check(listing->zone))
		return fail_changed(listing);
	return oz_stream_fail(listing->stream, errno, oz_last_error());
}

static struct oz_save_object record_of(const struct objzone_block *block)
{
	uint32_t slack = (block->length - objzone_block_length(block->size)) / OBJZONE_GRANULE;

	return (struct oz_save_object){ block->handle, block->size, block->serial, block->type,
					(uint16_t)MIN(slack, UINT16_MAX) };
}

/* Calls are between processes, which a load does not bring back. Bodies can be built again. */
static bool is_left_out(const struct objzone_block *block)
{
	return block->status == OBJZONE_BLOCK_CACHED || block->type == OZ_TYPE_PORT ||
	       block->type == OZ_TYPE_BODY;
}

static int list_object(const struct objzone_block *block, void *arg)
{
	struct listing *listing = arg;

	if (is_left_out(block))
		return 0;
	if (block->status != OBJZONE_BLOCK_LIVE)
		return fail_damaged(listing);
	if (listing->summary.objects == listing->room)
		return fail_changed(listing);

	listing->objects[listing->summary.objects++] = record_of(block);
	listing->summary.body_bytes += sizeof(*listing->objects) + block->size;
	return 0;
}

static int recheck_object(const struct objzone_block *block, void *arg)
{
	struct oz_save_object record = record_of(block);
	struct listing *listing = arg;

	if (is_left_out(block))
		return 0;
	if (listing->checked == listing->summary.objects ||
	    memcmp(&record, &listing->objects[listing->checked++], sizeof(record)) != 0)
		return fail_changed(listing);
	return 0;
}

static int list_names(struct listing *listing)
{
	FILE *file = open_memstream(&listing->names, &listing->name_bytes);
	struct objzone_entry entry = { .space = 0 };
	int ret = file ? 0 : -ENOMEM;

	while (!ret && !(ret = oz_device_call(listing->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		struct oz_save_name name = { entry.handle, (uint8_t)entry.space,
					     (uint8_t)strlen(entry.name) };

		if (entry.space == OBJZONE_SPACE_PORTS)
			continue;
		if (!fwrite(&name, sizeof(name), 1, file) || !fwrite(entry.name, name.length, 1, file))
			ret = -ENOMEM;
		listing->summary.names++;
	}
	if (file && fclose(file))
		ret = -ENOMEM;
	listing->summary.body_bytes += listing->name_bytes;
	return ret == -ENOENT ? 0 : oz_fail_call(listing->zone, -ret, "save");
}

static int list(struct listing *listing)
{
	struct objzone_stat stat;
	int ret;

	if (oz_logs_verify(listing->zone))
		return oz_stream_fail(listing->stream, errno, oz_last_error());
	/* Before the objects, so that each name's object is listed or its loss noticed. */
	if (list_names(listing))
		return -1;
	ret = oz_device_call(listing->zone, OBJZONE_IOC_STAT, &stat);
	if (ret)
		return oz_fail_call(listing->zone, -ret, "save");

	listing->room = (uint32_t)stat.blocks;
	listing->objects = calloc(listing->room + 1, sizeof(*listing->objects));
	if (!listing->objects)
		return oz_stream_fail(listing->stream, ENOMEM, NULL);
	if (oz_walk(listing->zone, list_object, listing))
		return -1;

	/* After the objects, so that the counters cover every one of them. */
	ret = oz_device_call(listing->zone, OBJZONE_IOC_STAT, &stat);
	listing->summary.zone_size = (uint32_t)stat.size;
	listing->summary.last_client = stat.last_client;
	listing->summary.last_serial = stat.last_serial;
	return ret ? oz_fail_call(listing->zone, -ret, "save") : 0;
}

static int recheck(struct listing *listing)
{
	struct listing again = { .zone = listing->zone };
	int ret;

	if (oz_walk(listing->zone, recheck_object, listing))
		return -1;
	ret = list_names(&again);
	if (!ret && (listing->checked != listing->summary.objects ||
		     again.name_bytes != listing->name_bytes ||
		     memcmp(again.names, listing->names, again.name_bytes) != 0))
		ret = fail_changed(listing);
	free(again.names);
	return ret;
}

static int write_piece(void *bytes, size_t size, void *stream)
{
	return oz_stream_write(stream, bytes, size);
}

static int write_payload(struct oz_zone *zone, const struct oz_save_object *object, struct oz_stream *stream)
{
	union oz_swappable copy;

	if (!oz_is_swappable(object->type, object->size))
		return oz_pieces_visit(zone, object->handle, object->size, write_piece, stream);
	if (oz_bytes_read(zone, object->handle, &copy, object->size))
		return -1;
	oz_swappable_strip(object->type, &copy);
	return oz_stream_write(stream, &copy, object->size);
}

static int write_listed(struct listing *listing)
{
	struct oz_stream *stream = listing->stream;

	if (oz_stream_start_writing(stream, listing->summary))
		return -1;
	for (uint32_t i = 0; i < listing->summary.objects; i++) {
		const struct oz_save_object *object = &listing->objects[i];

		if (oz_stream_write(stream, object, sizeof(*object)) || write_payload(listing->zone, object, stream))
			return -1;
	}
	if (oz_stream_write(stream, listing->names, listing->name_bytes))
		return -1;
	/* Without its last frame, a save that fails here does not load. */
	return recheck(listing) ? -1 : oz_stream_flush(stream);
}

static int write_save(struct oz_zone *zone, struct oz_stream *stream)
{
	struct listing listing = { .zone = zone, .stream = stream };
	int ret = list(&listing) ? -1 : write_listed(&listing);

	free(listing.objects);
	free(listing.names);
	return ret;
}

int oz_save_fd(struct oz_zone *zone, int fd)
{
	struct oz_stream *stream = oz_stream_create(fd, "save to", NULL);
	int ret;

	if (!stream)
		return -1;
	ret = write_save(zone, stream);
	oz_stream_destroy(stream);
	return ret;
}

/* Write a new file in @directory, and rename it over @name once it is safely on disk. */
static int replace(struct oz_zone *zone, struct oz_stream *stream, int directory, const char *name)
{
	bool exists;
	char temporary[40];
	unsigned long long random = 0;
	struct stat old;
	int ret;

	exists = !fstatat(directory, name, &old, AT_SYMLINK_NOFOLLOW);
	if (exists && S_ISLNK(old.st_mode))
		return oz_stream_fail(stream, ENOENT, "it is a symbolic link that leads nowhere");
	if (exists && !S_ISREG(old.st_mode))
		return oz_stream_fail(stream, S_ISDIR(old.st_mode) ? EISDIR : EINVAL,
				      "it exists, and is not a regular file");
	if (exists && faccessat(directory, name, W_OK, AT_EACCESS))
		return oz_stream_fail(stream, errno, NULL);

	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
		return oz_stream_fail(stream, errno, NULL);
	snprintf(temporary, sizeof(temporary), ".objzone-%016llx.tmp", random);
	stream->fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			    exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE);
	if (stream->fd < 0)
		return oz_stream_fail(stream, errno, NULL);
	/* The umask may have narrowed it. Some file systems have no modes, and refuse. */
	if (exists)
		fchmod(stream->fd, old.st_mode & ACCESSPERMS);

	ret = write_save(zone, stream);
	if (!ret && (fsync(stream->fd) || renameat(directory, temporary, directory, name) ||
		     fsync(directory)))
		ret = oz_stream_fail(stream, errno, NULL);
	if (ret) {
		int error = errno;

		unlinkat(directory, temporary, 0);
		errno = error;
	}
	close(stream->fd);
	return ret;
}

static int save_as(struct oz_zone *zone, struct oz_stream *stream, char *path)
{
	char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	int ret, directory;

	if (!*name)
		return oz_stream_fail(stream, *path ? EISDIR : ENOENT, "that names no file");
	if (slash)
		*slash = '\0';
	directory = open(slash ? (*path ? path : "/") : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return oz_stream_fail(stream, errno,
				      errno == ENOENT ? "its directory does not exist" : NULL);
	ret = replace(zone, stream, directory, name);
	close(directory);
	return ret;
}

int oz_save(struct oz_zone *zone, const char *path)
{
	struct oz_stream *stream = oz_stream_create(-1, "save to", path);
	char *target;
	int ret;

	if (!stream)
		return -1;
	/* A symbolic link stays one. */
	target = realpath(path, NULL);
	if (!target && errno == ENOENT)
		target = strdup(path);
	ret = target ? save_as(zone, stream, target) : oz_stream_fail(stream, errno, NULL);
	free(target);
	oz_stream_destroy(stream);
	return ret;
}
