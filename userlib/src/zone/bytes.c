// SPDX-License-Identifier: MIT
/* Going through a range of a zone, which in a view may be larger than the budget. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "zone/pin.h"

/* No window is smaller, and each starts at a multiple of it. */
#define PIECE_SIZE 0x10000U

/* From this size on, clearing drops pages, so that a large object stays sparse. */
#define SPARSE_ZERO_SIZE (256U << 10)

/* Returns 0, or -1 if a pin or a visit fails. */
int oz_pieces_visit(struct oz_zone *zone, oz_handle handle, size_t size, oz_piece_visitor *visit,
		    void *arg)
{
	while (size) {
		size_t piece = zone->view ? MIN(size, PIECE_SIZE - (handle - 1) % PIECE_SIZE) : size;
		OZ_SCOPED_PIN(pin);
		void *bytes = oz_pin(zone, handle, piece, &pin);

		if (!bytes || visit(bytes, piece, arg))
			return -1;
		handle += (uint32_t)piece;
		size -= piece;
	}
	return 0;
}

static int read_piece(void *bytes, size_t size, void *arg)
{
	char **to = arg;

	*to = mempcpy(*to, bytes, size);
	return 0;
}

int oz_bytes_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size)
{
	return oz_pieces_visit(zone, handle, size, read_piece, &to);
}

static int write_piece(void *bytes, size_t size, void *arg)
{
	const char **from = arg;

	memcpy(bytes, *from, size);
	*from += size;
	return 0;
}

int oz_bytes_write(struct oz_zone *zone, oz_handle handle, const void *from, size_t size)
{
	return oz_pieces_visit(zone, handle, size, write_piece, &from);
}

struct source {
	struct oz_zone *zone;
	oz_handle next;
};

static int copy_piece(void *bytes, size_t size, void *arg)
{
	struct source *source = arg;

	source->next += (uint32_t)size;
	return oz_bytes_read(source->zone, source->next - (uint32_t)size, bytes, size);
}

/* The ranges do not overlap. */
int oz_bytes_copy(struct oz_zone *zone, oz_handle to, oz_handle from, size_t size)
{
	return oz_pieces_visit(zone, to, size, copy_piece, &(struct source){ zone, from });
}

static int clear_piece(void *bytes, size_t size, void *is_sparse)
{
	size_t page = (size_t)getpagesize(), head = -(uintptr_t)bytes % page;
	size_t whole = size > head ? (size - head) / page * page : 0;
	char *start = bytes;

	if (*(bool *)is_sparse && whole && !madvise(start + head, whole, MADV_REMOVE)) {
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

/* For bytes that are mapped already. */
void oz_clear(const struct oz_zone *zone, void *bytes, size_t size)
{
	clear_piece(bytes, size, &(bool){ clears_sparsely(zone, size) });
}

int oz_bytes_clear(struct oz_zone *zone, oz_handle handle, size_t size)
{
	return oz_pieces_visit(zone, handle, size, clear_piece, &(bool){ clears_sparsely(zone, size) });
}
