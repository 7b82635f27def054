/* SPDX-License-Identifier: MIT */
/* A type's layout: checked, compared, and stored as an object of the zone. */
#ifndef OZ_LAYOUT_H
#define OZ_LAYOUT_H

#include <objzone/type.h>

#include "internal.h"

/**
 * struct oz_layout - this process's own copy of a type, in one allocation. It never changes.
 * @info: the public part
 * @parent: NULL for none
 * @id: in the zone, once it is there
 * @depth: the number of ancestors
 * @end: of the last field, its own or inherited
 * @align: the strictest of its fields' alignments
 * @by_name: its own fields, sorted for searching
 * @fields: behind @info; then come @by_name and the strings
 */
struct oz_layout {
	struct oz_type_info info;
	const struct oz_layout *parent;
	oz_type id;
	uint32_t depth;
	uint32_t end;
	uint32_t align;
	const struct oz_field **by_name;
	struct oz_field fields[];
};

/* layout.c */
struct oz_layout *oz_layout_create(const char *name, uint64_t size, const struct oz_layout *parent,
				   const struct oz_field *fields, size_t count);
const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name);
int oz_layout_compare(const struct oz_layout *theirs, const struct oz_layout *ours);

/* mend.c */
int oz_types_verify(struct oz_zone *zone);
int oz_types_mend(struct oz_zone *zone);

/* record.c */
size_t oz_record_size(const struct oz_layout *layout);
void oz_record_write(const struct oz_layout *layout, uint32_t parent, void *record);
struct oz_layout *oz_record_read(const struct oz_zone *zone, const void *record, size_t size);

/* type.c */
struct objzone_entry oz_type_entry(oz_type type);
int oz_type_append(struct oz_zone *zone, const struct oz_layout *layout, oz_type type);
int oz_types_update(struct oz_zone *zone);

/* A type that this process has already read, or NULL. */
static inline const struct oz_layout *oz_layout_known(const struct oz_zone *zone, oz_type type)
{
	if (unlikely(type - 1 >= atomic_load_explicit(&zone->types.count, memory_order_acquire)))
		return NULL;
	return zone->types.by_id[type - 1];
}

#endif /* OZ_LAYOUT_H */
