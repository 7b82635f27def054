/* SPDX-License-Identifier: MIT */
/* A type's layout: checked, compared, and stored as an object of the zone. */
#ifndef OZ_TYPE_PRIVATE_H
#define OZ_TYPE_PRIVATE_H

#include <objzone/type.h>

#include "type/registry.h"

/**
 * struct oz_layout - this process's own copy of a type, in one allocation. It never changes.
 * @info: the public part
 * @parent: NULL for none
 * @id: in the zone, once it is there
 * @depth: the number of ancestors
 * @end: of the last field, its own or inherited
 * @align: the strictest of its fields' alignments
 * @by_name: its own fields, sorted for searching
 * @fields: what @info points to. The arrays of @by_name and the strings follow.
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
uint32_t oz_kind_size(uint32_t kind);
struct oz_layout *oz_layout_create(const char *name, uint64_t size, const struct oz_layout *parent,
				   const struct oz_field *fields, size_t count);
const struct oz_field *oz_layout_field(const struct oz_layout *layout, const char *name);
int oz_layout_compare(const struct oz_layout *theirs, const struct oz_layout *ours);

/* type_record.c */
extern const struct oz_registry_kind oz_type_kind;

size_t oz_record_size(const void *layout);
void oz_record_write(const struct oz_layout *layout, uint32_t parent, void *record);

/* A type that this process has already read, or NULL. */
static inline const struct oz_layout *oz_layout_known(const struct oz_zone *zone, oz_type type)
{
	return oz_registry_known(oz_layer_peek(zone, OZ_LAYER_TYPE), type);
}

#endif /* OZ_TYPE_PRIVATE_H */
