// SPDX-License-Identifier: MIT
/* Going through a range of a zone, which in a view may be larger than the budget. */
#include <string.h>
#include <sys/param.h>

#include "zone/private.h"

/* Windows are multiples of this and aligned to it, so a chunk never needs a special one. */
#define CHUNK_SIZE 0x10000U

/* From this size on, clearing drops pages, so that a large object stays sparse. */
#define SPARSE_ZERO_SIZE (256U << 10)

/* Pin and visit each chunk in turn, until one fails. */
int oz_chunks_visit(struct oz_zone *zone, oz_handle handle, size_t size, oz_chunk_visitor *visit,
		    void *arg)
{
	while (size) {
		size_t chunk = zone->view ? MIN(size, CHUNK_SIZE - (handle - 1) % CHUNK_SIZE) : size;
		OZ_SCOPED_PIN(pin);
		void *bytes = oz_pin(zone, handle, chunk, &pin);
		int ret = bytes ? visit(bytes, chunk, arg) : -errno;

		if (ret)
			return ret;
		handle += (uint32_t)chunk;
		size -= chunk;
	}
	return 0;
}

static int read_chunk(void *bytes, size_t size, void *arg)
{
	char **to = arg;

	*to = mempcpy(*to, bytes, size);
	return 0;
}

int oz_bytes_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size)
{
	return oz_chunks_visit(zone, handle, size, read_chunk, &to);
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

struct source {
	struct oz_zone *zone;
	oz_handle next;
};

static int copy_chunk(void *bytes, size_t size, void *arg)
{
	struct source *source = arg;

	source->next += (uint32_t)size;
	return oz_bytes_read(source->zone, source->next - (uint32_t)size, bytes, size);
}

/* The ranges must not overlap. */
int oz_bytes_copy(struct oz_zone *zone, oz_handle to, oz_handle from, size_t size)
{
	return oz_chunks_visit(zone, to, size, copy_chunk, &(struct source){ zone, from });
}

static int clear_chunk(void *bytes, size_t size, void *is_sparse)
{
	size_t page = oz_os_page_size(), head = -(uintptr_t)bytes % page;
	size_t whole = size > head ? (size - head) / page * page : 0;
	char *start = bytes;

	if (*(bool *)is_sparse && whole && !oz_os_discard(start + head, whole)) {
		memset(start, 0, head);
		start += head + whole;
		size -= head + whole;
	}
	memset(start, 0, size);
	return 0;
}

static bool clears_sparsely(const struct oz_zone *zone, size_t size)
{
	return size >= SPARSE_ZERO_SIZE && !(zone->flags & OZ_COMMIT);
}

/* oz_bytes_clear() for bytes that the caller has pinned already. */
void oz_clear(const struct oz_zone *zone, void *bytes, size_t size)
{
	clear_chunk(bytes, size, &(bool){ clears_sparsely(zone, size) });
}

int oz_bytes_clear(struct oz_zone *zone, oz_handle handle, size_t size)
{
	return oz_chunks_visit(zone, handle, size, clear_chunk, &(bool){ clears_sparsely(zone, size) });
}
