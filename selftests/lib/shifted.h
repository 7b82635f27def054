/* SPDX-License-Identifier: GPL-2.0 */
/* A schema under which every object of a save changes. */
#ifndef SHIFTED_H
#define SHIFTED_H

#include <stdio.h>

#include <objzone/save.h>

#include "helpers.h"

/* Register each type of @save in @schema, with a field before its own, until one is refused. */
static inline struct oz_zone *shifted_schema(struct oz_zone *save, struct oz_zone *schema)
{
	const struct oz_type_info *type;

	for (oz_type id = 1; (type = oz_type_get(save, id)) && type->field_count < 64; id++) {
		char name[16];
		struct oz_field fields[64] = { FIELD(name, OZ_U64, OZ_AUTO, 0, 9) };

		if (type->flags & OZ_IMPLICIT)
			continue;
		sprintf(name, "new%u", id);
		for (uint32_t i = 0; i < type->field_count; i++) {
			fields[i + 1] = type->fields[i];
			fields[i + 1].offset = OZ_AUTO;
			fields[i + 1].size = type->fields[i].kind == OZ_STRING ? type->fields[i].size : 0;
		}
		if (!oz_type_register(schema, type->name, 0, type->parent, fields, type->field_count + 1))
			break;
	}
	return schema;
}

/* The entries that such a load of @save needs: no gap matters, and no opaque byte is a handle. They last until the next call. */
static inline const struct oz_rename *shifted_renames(struct oz_zone *save)
{
	static struct oz_rename entries[128] = { OZ_NO_HANDLES("") };
	struct oz_rename *next = entries + 1;
	const struct oz_type_info *type;

	for (oz_type id = 1; id < 64 && (type = oz_type_get(save, id)); id++) {
		if (type->flags & OZ_IMPLICIT)
			continue;
		*next++ = (struct oz_rename){ type->name, "", NULL };
		*next++ = (struct oz_rename)OZ_NO_HANDLES(type->name);
	}
	*next = (struct oz_rename){ NULL };
	return entries;
}

#endif /* SHIFTED_H */
