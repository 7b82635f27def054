/* SPDX-License-Identifier: GPL-2.0 */
/* Types from a line of text. */
#ifndef SCHEMA_H
#define SCHEMA_H

#include <stdlib.h>
#include <string.h>

#include <objzone/name.h>
#include <objzone/save.h>

#include "helpers.h"

/* As in "unit hp:i32; hero<unit bag:list<i32> name:string[8]". */
static inline void define(struct oz_zone *zone, const char *types)
{
	char *copy = strdup(types), *rest = copy;

	for (char *type; (type = strsep(&rest, ";")) && *type;) {
		char *parent = strtok(type, " "), *name = strsep(&parent, "<");
		struct oz_field fields[32] = { 0 };
		size_t count = 0;

		for (char *kind; (kind = strtok(NULL, " ")); count++) {
			fields[count].name = strsep(&kind, ":");
			fields[count].offset = OZ_AUTO;
			fields[count].text = kind;
		}
		MUST(oz_type_register(zone, name, 0, parent ? oz_type_find(zone, parent) : 0, fields, count));
	}
	free(copy);
}

#define RENAMES(...) ((const struct oz_rename[]){ __VA_ARGS__, { NULL } })

static inline oz_handle field_at(struct oz_zone *zone, oz_handle object, const char *name)
{
	const struct oz_field *field = oz_type_field(zone, (oz_type)oz_type_of(zone, object), name);

	MUST(field);
	return object + field->offset;
}

#endif /* SCHEMA_H */
