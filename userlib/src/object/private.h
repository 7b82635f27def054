/* SPDX-License-Identifier: MIT */
/* What is done to a whole object, and depends on its type or on a transaction. */
#ifndef OZ_OBJECT_PRIVATE_H
#define OZ_OBJECT_PRIVATE_H

#include "value/private.h"

/* arena.c */
int oz_arena_check(struct oz_tx *tx, uint32_t arena);

/* free.c */
void oz_object_release(struct oz_zone *zone, const struct objzone_block *object);
void oz_object_dispose(struct oz_zone *zone, oz_ref object);

/* globals.c */
int oz_globals_check_copy(struct oz_zone *zone, struct oz_zone *copy);

/* Some process may have its variables at those very pages. */
static inline bool oz_is_globals(const struct oz_zone *zone, oz_handle object)
{
	return unlikely(zone->address) && zone->door && object && zone->door->globals == object;
}

static inline int oz_check_not_globals(const struct oz_zone *zone, oz_handle object, const char *verb)
{
	return oz_is_globals(zone, object) ? oz_fail(-EACCES, "cannot %s object %#x: it is a program's globals", verb, object) : 0;
}

/* realloc.c */
int oz_alloc_to_grow(struct oz_zone *zone, uint32_t old_size, size_t size, unsigned int flags, uint16_t type,
		     oz_handle *object);
bool oz_grow_large(struct oz_zone *zone, oz_ref object, uint32_t old_size, uint32_t size);

/* Whether no rollback needs the object that a transaction has these flags for. */
static inline bool oz_can_go_at_once(unsigned int noted)
{
	return noted & OZ_NOTED_SCRATCH || (noted & (OZ_NOTED_NEW | OZ_NOTED_HEIR)) == OZ_NOTED_NEW;
}

/* Refuse a change to all of an object, if another thread's rollback could undo that. */
static inline int oz_check_object_change(struct oz_zone *zone, oz_handle object)
{
	if (likely(!oz_is_busy(zone)) || object - 1 >= zone->mapping.size)
		return 0;
	return oz_check_unjoined(zone, oz_ptr(zone, object), 0, 0);
}

#endif /* OZ_OBJECT_PRIVATE_H */
