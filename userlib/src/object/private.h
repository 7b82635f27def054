/* SPDX-License-Identifier: MIT */
/* What is done to a whole object and depends on its type: naming, resizing, destroying, arenas. */
#ifndef OZ_OBJECT_PRIVATE_H
#define OZ_OBJECT_PRIVATE_H

#include "value/private.h"

/* free.c */
void oz_object_release(struct oz_zone *zone, const struct objzone_block *object);
void oz_object_dispose(struct oz_zone *zone, oz_ref object);

/* realloc.c */
int oz_alloc_to_grow(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type,
		     oz_handle *object);
bool oz_grow_large(struct oz_zone *zone, oz_ref object, uint16_t type, uint32_t old_size,
		   uint32_t size);

#endif /* OZ_OBJECT_PRIVATE_H */
