/* SPDX-License-Identifier: MIT */
/* How the library reaches a zone's bytes where it may be a view. */
#ifndef OZ_VIEW_H
#define OZ_VIEW_H

#include <objzone/view.h>

#include "zone/private.h"

/* Declares a pin that ends with its scope. Give it to oz_pin() at most once. */
#define OZ_SCOPED_PIN(name) struct oz_pin name __attribute__((cleanup(oz_unpin))) = { 0 }

typedef int oz_piece_visitor(void *bytes, size_t size, void *arg);

/* In the functions that open a zone, a budget of 0 asks for the whole mapping. */
static inline unsigned int oz_flags_besides_view(unsigned int flags, size_t budget)
{
	return budget ? flags & ~OZ_VIEW_DEBUG : flags;
}

/* view.c */
int oz_view_create(struct oz_zone *zone, size_t budget);
void oz_view_destroy(struct oz_view *view);
void oz_view_lock(struct oz_view *view);
void oz_view_unlock(struct oz_view *view);
oz_handle oz_view_handle_of(struct oz_view *view, const void *address, size_t size);

/* piece.c */
int oz_pieces_visit(struct oz_zone *zone, oz_handle handle, size_t size, oz_piece_visitor *visit,
		    void *arg);
int oz_bytes_read(struct oz_zone *zone, oz_handle handle, void *to, size_t size);
int oz_bytes_write(struct oz_zone *zone, oz_handle handle, const void *from, size_t size);
int oz_bytes_copy(struct oz_zone *zone, oz_handle to, oz_handle from, size_t size);
void oz_clear(const struct oz_zone *zone, void *bytes, size_t size);
int oz_bytes_clear(struct oz_zone *zone, oz_handle handle, size_t size);

#endif /* OZ_VIEW_H */
