// SPDX-License-Identifier: MIT
/* The framing of a save. No byte reaches the parser before its CRC has been checked. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "save/private.h"
#include "sync/pause/pause.h"

#define SMALLEST_PAGE 4096U

static _Thread_local struct {
	void (*report)(uint64_t done, uint64_t total, void *arg);
	void *arg;
} progress;

void oz_progress_watch(void (*report)(uint64_t done, uint64_t total, void *arg), void *arg)
{
	progress.report = report;
	progress.arg = arg;
}

/* @path is only for messages, and NULL for a descriptor. */
struct oz_stream *oz_stream_create(int fd, const char *verb, const char *path)
{
	struct oz_stream *stream = calloc(1, sizeof(*stream));

	if (!stream || (path ? asprintf(&stream->prefix, "cannot %s '%s'", verb, path) :
			       asprintf(&stream->prefix, "cannot %s descriptor %d", verb, fd)) < 0) {
		free(stream);
		return ERR_PTR(oz_fail_errno(-ENOMEM, "save or load"));
	}
	stream->fd = fd;
	return stream;
}

/* For OZ_CLEANUP(). The stream may be an error. */
void oz_stream_destroy(struct oz_stream *const *stream)
{
	if (IS_ERR(*stream))
		return;
	if ((*stream)->owns_fd)
		oz_os_close((*stream)->fd);
	free((*stream)->prefix);
	free(*stream);
}

/* A pipe or a socket can keep a save waiting, like any peer. */
static bool should_retry(long ret)
{
	return ret == -EINTR && !oz_is_interrupted();
}

int oz_stream_open(struct oz_stream *stream, const char *path)
{
	do
		stream->fd = oz_os_open_to_read(path);
	while (should_retry(stream->fd));
	stream->owns_fd = true;
	return stream->fd < 0 ? oz_stream_fail(stream, stream->fd, NULL) : 0;
}

/* With a @cause of NULL, the message has the errno's own text. */
int oz_stream_fail(const struct oz_stream *stream, int error, const char *cause)
{
	return oz_fail(error, "%s: %s", stream->prefix, cause ? cause : strerror(-error));
}

static int write_all(struct oz_stream *stream, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		long more = oz_os_write(stream->fd, (const char *)bytes + done, size - done);

		if (should_retry(more))
			continue;
		/* EAGAIN cannot be passed on, because from a save it means that the zone changed. */
		if (more == -EAGAIN)
			return oz_stream_fail(stream, -EINVAL, "it is non-blocking, and was full");
		if (more < 0)
			return oz_stream_fail(stream, (int)more, NULL);
		done += (size_t)more;
	}
	stream->written += size;
	return 0;
}

static int read_all(const struct oz_stream *stream, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		long more = oz_os_read(stream->fd, (char *)bytes + done, size - done);

		if (should_retry(more))
			continue;
		if (more < 0)
			return oz_stream_fail(stream, (int)more, NULL);
		if (!more)
			return oz_stream_fail(stream, -ENODATA,
					      "it is empty or truncated; copy it again, or use an earlier save");
		done += (size_t)more;
	}
	return 0;
}

/* The right CRC for a struct that ends with its own CRC, which continues @previous. */
#define own_crc(previous, value) oz_crc(previous, value, sizeof(*(value)) - sizeof((value)->crc))

static void advance(struct oz_stream *stream, uint32_t bytes)
{
	stream->done += bytes;
	stream->at = 0;
	if (stream->pause)
		oz_pause_renew(stream->pause);
	if (progress.report)
		progress.report(stream->done, stream->total, progress.arg);
}

/* Write @bytes, and then their CRC, which continues the one before. */
static int write_checked(struct oz_stream *stream, const void *bytes, size_t size)
{
	int ret = write_all(stream, bytes, size);

	if (size)
		stream->crc = oz_crc(stream->crc, bytes, size);
	return ret ? ret : write_all(stream, &stream->crc, sizeof(stream->crc));
}

/* The stream's span, address and count of records have been set. */
int oz_stream_start_writing(struct oz_stream *stream, struct oz_save_summary summary,
			    const void *label, uint32_t label_size)
{
	struct {
		struct oz_save_signature signature;
		struct oz_save_summary summary;
		struct oz_save_preface preface;
	} head = {
		{ .version = OZ_SAVE_VERSION }, summary,
		{ stream->span, label_size, stream->records, stream->address_units, 0 },
	};
	int ret;

	memcpy(head.signature.magic, OZ_SAVE_MAGIC, sizeof(head.signature.magic));
	head.signature.crc = own_crc(0, &head.signature);
	head.summary.crc = own_crc(0, &head.summary);
	head.preface.crc = own_crc(head.summary.crc, &head.preface);
	stream->crc = head.preface.crc;
	stream->total = summary.body_bytes;
	ret = write_all(stream, &head, offsetof(typeof(head), preface) + sizeof(head.preface));
	return ret ? ret : write_checked(stream, label, label_size);
}

int oz_stream_flush(struct oz_stream *stream)
{
	int ret;

	/* A struct's padding may never have been written. */
	oz_os_checker_define(stream->frame, stream->at);
	stream->crc = oz_crc(stream->crc, stream->frame, stream->at);
	memcpy(stream->frame + stream->at, &stream->crc, sizeof(stream->crc));
	ret = write_all(stream, stream->frame, stream->at + sizeof(stream->crc));
	if (ret)
		return ret;
	advance(stream, stream->at);
	return 0;
}

/* oz_stream_write() for any size. The last frame waits for oz_stream_flush(), even when it is full. */
int oz_stream_write_frames(struct oz_stream *stream, const void *bytes, size_t size)
{
	for (;;) {
		size_t part = MIN(size, OZ_FRAME_BYTES - stream->at);
		int ret;

		if (bytes)
			memcpy(stream->frame + stream->at, bytes, part);
		else
			memset(stream->frame + stream->at, 0, part);
		stream->at += (uint32_t)part;
		if (likely(part == size))
			return 0;
		ret = oz_stream_flush(stream);
		if (ret)
			return ret;
		bytes = bytes ? (const char *)bytes + part : NULL;
		size -= part;
	}
}

static int fail_checksum(const struct oz_stream *stream, uint64_t offset, size_t size)
{
	return oz_fail(-EBADMSG,
		       "%s: it is damaged, as the checksum of bytes %llu to %llu is wrong; use a backup or an earlier save",
		       stream->prefix, (unsigned long long)offset, (unsigned long long)offset + size - 1);
}

static int read_frame(struct oz_stream *stream)
{
	uint64_t offset = stream->body_start + stream->done / OZ_FRAME_BYTES * sizeof(stream->frame);
	int ret;

	stream->end = (uint32_t)MIN(stream->total - stream->done, OZ_FRAME_BYTES);
	ret = read_all(stream, stream->frame, stream->end + sizeof(stream->crc));
	if (ret)
		return ret;
	stream->crc = oz_crc(stream->crc, stream->frame, stream->end);
	if (memcmp(stream->frame + stream->end, &stream->crc, sizeof(stream->crc)) != 0)
		return fail_checksum(stream, offset, stream->end + sizeof(stream->crc));
	advance(stream, stream->end);
	return 0;
}

static int read_signature(struct oz_stream *stream)
{
	struct oz_save_signature signature;
	int ret;

	/* This reads a byte at a time, so that a short file of another kind is not called truncated. */
	for (size_t i = 0; i < sizeof(signature.magic); i++) {
		ret = read_all(stream, &signature.magic[i], 1);
		if (ret)
			return ret;
		if (signature.magic[i] != OZ_SAVE_MAGIC[i])
			return oz_stream_fail(stream, -EMEDIUMTYPE, i < 4 ? "it is not an objzone save" :
					      "its signature is wrong, as when a save is copied as text");
	}
	ret = read_all(stream, (char *)&signature + sizeof(signature.magic),
		       sizeof(signature) - sizeof(signature.magic));
	if (ret)
		return ret;
	if (signature.crc != own_crc(0, &signature) || !signature.version)
		return fail_checksum(stream, 0, sizeof(signature));
	if (signature.version > OZ_SAVE_VERSION)
		return oz_fail(-ENOTSUP,
			       "%s: it has format version %u, and this library reads up to %u; use a newer objzone",
			       stream->prefix, signature.version, OZ_SAVE_VERSION);
	stream->version = signature.version;
	return 0;
}

/* All of it is checked, and its first @room bytes go to @label. */
static int read_label(struct oz_stream *stream, unsigned char *label, size_t room)
{
	uint32_t crc, offset = stream->body_start;
	int ret = 0;

	for (uint32_t done = 0, part; !ret && done < stream->label_size; done += part) {
		part = MIN(stream->label_size - done, OZ_FRAME_BYTES);
		ret = read_all(stream, stream->frame, part);
		stream->crc = oz_crc(stream->crc, stream->frame, part);
		if (done < room)
			memcpy(label + done, stream->frame, MIN(part, room - done));
	}
	if (!ret)
		ret = read_all(stream, &crc, sizeof(crc));
	stream->body_start += stream->label_size + (uint32_t)sizeof(crc);
	if (!ret && crc != stream->crc)
		ret = fail_checksum(stream, offset, stream->body_start - offset);
	return ret;
}

static int read_preface(struct oz_stream *stream)
{
	struct oz_save_preface preface;
	int ret = read_all(stream, &preface, sizeof(preface));

	if (ret)
		return ret;
	if (preface.crc != own_crc(stream->crc, &preface))
		return fail_checksum(stream, stream->body_start, sizeof(preface));
	if (preface.span > stream->span || preface.label_size > OZ_LABEL_MAX)
		return oz_stream_fail(stream, -EBADMSG, "it is malformed: its preface is out of range");
	stream->crc = preface.crc;
	stream->span = preface.span;
	stream->records = preface.records;
	stream->address_units = preface.address_units;
	stream->label_size = preface.label_size;
	stream->body_start += (uint32_t)sizeof(preface);
	return 0;
}

/* Read all that comes before the body. The first @room bytes of the label go to @label. */
int oz_stream_read_head(struct oz_stream *stream, struct oz_save_summary *summary, void *label,
			size_t room)
{
	int ret = read_signature(stream);

	if (!ret)
		ret = read_all(stream, summary, sizeof(*summary));
	if (ret)
		return ret;
	if (summary->crc != own_crc(0, summary))
		return fail_checksum(stream, sizeof(struct oz_save_signature), sizeof(*summary));
	stream->crc = summary->crc;
	stream->total = summary->body_bytes;
	stream->span = summary->zone_size;
	stream->body_start = sizeof(struct oz_save_signature) + sizeof(*summary);
	if (stream->version < OZ_SAVE_WITH_LABEL)
		return 0;
	ret = read_preface(stream);
	return ret ? ret : read_label(stream, label, room);
}

int oz_stream_start_reading(struct oz_stream *stream, struct oz_save_summary *summary)
{
	int ret = oz_stream_read_head(stream, summary, NULL, 0);

	return ret ? ret : read_frame(stream);
}

/* Skip each page's worth that is all zeros, as writing it would allocate the page. */
static void copy_onto_zeros(char *to, const unsigned char *from, size_t size)
{
	for (size_t part; size; to += part, from += part, size -= part) {
		part = MIN(size, SMALLEST_PAGE - (uintptr_t)to % SMALLEST_PAGE);
		if (*from || memcmp(from, from + 1, part - 1) != 0)
			memcpy(to, from, part);
	}
}

static inline int read_into(struct oz_stream *stream, void *bytes, size_t size, bool is_zeroed)
{
	for (;;) {
		size_t part = MIN(size, stream->end - stream->at);
		int ret;

		if (is_zeroed)
			copy_onto_zeros(bytes, stream->frame + stream->at, part);
		else if (bytes)
			memcpy(bytes, stream->frame + stream->at, part);
		stream->at += (uint32_t)part;
		if (likely(part == size))
			return 0;
		if (stream->done == stream->total)
			return oz_stream_fail(stream, -EBADMSG, "it is malformed: its records run past its end");
		ret = read_frame(stream);
		if (ret)
			return ret;
		bytes = bytes ? (char *)bytes + part : NULL;
		size -= part;
	}
}

/* oz_stream_read() for any size. */
int oz_stream_read_frames(struct oz_stream *stream, void *bytes, size_t size)
{
	return read_into(stream, bytes, size, false);
}

/* The same into memory that holds zeros, so that what was sparse when saved is sparse again. */
int oz_stream_read_sparse(struct oz_stream *stream, void *zeros, size_t size)
{
	return read_into(stream, zeros, size, size >= SMALLEST_PAGE);
}
