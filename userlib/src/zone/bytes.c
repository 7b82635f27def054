// SPDX-License-Identifier: MIT
/* Going through a range of a zone, which in a view may be larger than the budget. */
#include <string.h>
#include <sys/param.h>

#include "zone/private.h"

/* Windows are multiples of this and aligned to it, so a chunk never needs a special one. */
#define CHUNK_SIZE 0x10000U

/* From this size on, clearing drops pages, which makes even a used range sparse again. */
#define DROPPED_SIZE (256U << 10)

/* Pin and visit each chunk in turn, until one fails. */
int oz_chunks_visit(struct oz_zone *zone, oz_handle handle, size_t size, oz_chunk_visitor *visit,
		    void *arg)
{
	while (size) {
		size_t chunk = zone->view ? MIN(size, CHUNK_SIZE - (handle - 1) % CHUNK_SIZE) : size;
		OZ_SCOPED_PIN(pin);
		void *bytes = oz_do_pin(zone, handle, chunk, &pin);
		int ret = PTR_ERR_OR_ZERO(bytes) ?: visit(bytes, chunk, arg);

		if (ret)
			return ret;
		handle += (uint32_t)chunk;
		size -= chunk;
	}
	return 0;
}

/* The first hole in a range, in offsets. With none, or no way to find out, it is empty and at the end. */
struct objzone_range oz_hole_find(struct oz_zone *zone, uint32_t offset, uint32_t length)
{
	struct objzone_range hole = { offset, length };

	/* Less than two pages is not worth asking about. */
	if (length < 2 * oz_os_page_size() || oz_backend_call(zone, OBJZONE_IOC_FIND_HOLE, &hole))
		return (struct objzone_range){ offset + length, 0 };
	return hole;
}

/* Whether a range is known to have no hole worth skipping. Unlike a search for one, this takes no round trip. */
bool oz_has_no_holes(const struct oz_zone *zone, oz_handle handle, size_t size)
{
	size_t page = oz_os_page_size(), start = roundup(handle - 1, page), end = (handle - 1 + size) / page * page;

	if (size <= OBJZONE_SMALL_BLOCK || start >= end)
		return true;
	return !zone->view && oz_os_resident(zone->mapping.base + start, end - start, true) == end - start;
}

/*
 * oz_chunks_visit() for a visitor that only reads. Reading a page that was never written would
 * allocate it, so for those the visitor gets NULL, which stands for zeros.
 */
int oz_chunks_read(struct oz_zone *zone, oz_handle handle, size_t size, oz_chunk_visitor *visit,
		   void *arg)
{
	uint32_t offset = handle - 1, end = offset + (uint32_t)size;
	int ret = 0;

	/* The pin's message says what is wrong with such a range. */
	if (offset >= zone->size || size > zone->size - offset)
		return oz_chunks_visit(zone, handle, size, visit, arg);
	while (!ret && offset < end) {
		struct objzone_range hole = oz_hole_find(zone, offset, end - offset);

		ret = oz_chunks_visit(zone, offset + 1, hole.offset - offset, visit, arg);
		if (!ret && hole.length)
			ret = visit(NULL, hole.length, arg);
		offset = hole.offset + hole.length;
	}
	return ret;
}

static int read_chunk(void *bytes, size_t size, void *arg)
{
	char **to = arg;

	if (bytes)
		memcpy(*to, bytes, size);
	else
		memset(*to, 0, size);
	*to += size;
	return 0;
}

int oz_bytes_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size)
{
	return oz_chunks_read(zone, handle, size, read_chunk, &to);
}

static int read_unless_hole(void *bytes, size_t size, void *arg)
{
	char **to = arg;

	if (bytes)
		memcpy(*to, bytes, size);
	*to += size;
	return 0;
}

/* The same into memory that holds zeros, so that a hole costs nothing there either. */
int oz_bytes_read_sparse(struct oz_zone *zone, oz_handle handle, void *zeros, size_t size)
{
	return oz_chunks_read(zone, handle, size, read_unless_hole, &zeros);
}

int oz_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size)
{
	return oz_result(oz_bytes_read(zone, handle, to, size));
}

static int write_chunk(void *bytes, size_t size, void *arg)
{
	const char **from = arg;

	memcpy(bytes, *from, size);
	*from += size;
	return 0;
}

int oz_bytes_write(struct oz_zone *zone, oz_handle handle, const void *from, size_t size)
{
	return oz_chunks_visit(zone, handle, size, write_chunk, &from);
}

struct destination {
	struct oz_zone *zone;
	oz_handle next;
};

static int copy_chunk(void *bytes, size_t size, void *arg)
{
	struct destination *destination = arg;
	oz_handle to = destination->next;

	destination->next += (uint32_t)size;
	return bytes ? oz_bytes_write(destination->zone, to, bytes, size) : oz_bytes_clear(destination->zone, to, size);
}

/* The ranges must not overlap. Holes stay holes. */
int oz_bytes_copy(struct oz_zone *zone, oz_handle to, oz_handle from, size_t size)
{
	struct destination destination = { zone, to };

	if (size < DROPPED_SIZE && oz_has_no_holes(zone, from, size))
		return oz_chunks_visit(zone, from, size, copy_chunk, &destination);
	return oz_chunks_read(zone, from, size, copy_chunk, &destination);
}

/* With a @zone, this drops whole pages if it can. A mapping that has a locked page cannot. */
static int clear_chunk(void *bytes, size_t size, void *zone)
{
	size_t page = oz_os_page_size(), head = -(uintptr_t)bytes % page;
	size_t whole = size > head ? (size - head) / page * page : 0;
	char *start = bytes;

	if (!bytes)
		return 0;
	if (zone && whole && !oz_os_discard(start + head, whole, oz_zone_is_shared(zone))) {
		memset(start, 0, head);
		start += head + whole;
		size -= head + whole;
	}
	memset(start, 0, size);
	return 0;
}

static struct oz_zone *if_dropping_pages(struct oz_zone *zone, size_t size)
{
	return size >= DROPPED_SIZE && !(zone->flags & OZ_COMMIT) ? zone : NULL;
}

/*
 * Holes are clear already, so a large object keeps them. But only reading finds those
 * of private memory, where it is quicker to drop all.
 */
static bool should_skip_holes(struct oz_zone *zone, size_t size)
{
	if (size <= OBJZONE_SMALL_BLOCK || zone->flags & OZ_COMMIT)
		return false;
	return oz_zone_is_shared(zone) || size < DROPPED_SIZE;
}

/* oz_bytes_clear() for bytes that the caller has pinned already. */
void oz_clear(struct oz_zone *zone, void *bytes, size_t size)
{
	uint32_t start = oz_handle_of(zone, bytes) - 1, end = start + (uint32_t)size;
	struct objzone_range hole = { end, 0 };

	for (uint32_t offset = start; offset != end; offset = hole.offset + hole.length) {
		if (should_skip_holes(zone, size))
			hole = oz_hole_find(zone, offset, end - offset);
		clear_chunk((char *)bytes + (offset - start), hole.offset - offset,
			    if_dropping_pages(zone, size));
	}
}

int oz_bytes_clear(struct oz_zone *zone, oz_handle handle, size_t size)
{
	if (should_skip_holes(zone, size))
		return oz_chunks_read(zone, handle, size, clear_chunk, if_dropping_pages(zone, size));
	return oz_chunks_visit(zone, handle, size, clear_chunk, if_dropping_pages(zone, size));
}
