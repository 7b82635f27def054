// SPDX-License-Identifier: GPL-2.0
/*
 * A libFuzzer target. Each input is tried as it is, and then with right checksums, and its containers
 * are read. With $FUZZ_MIGRATION it is also converted, which takes keepers and is far slower.
 */
#include <stdlib.h>

#include <objzone/container.h>

#include "../lib/shifted.h"
#include "parser.h"

static void read_value(struct oz_zone *zone, uint32_t kind, const char *value, uint32_t *budget);

static void read_struct(struct oz_zone *zone, oz_type id, const char *bytes, uint32_t *budget)
{
	for (const struct oz_type_info *type; id && (type = oz_type_get(zone, id)); id = type->parent) {
		for (uint32_t i = 0; i < type->field_count; i++)
			read_value(zone, type->fields[i].kind, bytes + type->fields[i].offset, budget);
	}
}

/* Containers may share their storage here, which could multiply the work without a @budget. */
static void read_value(struct oz_zone *zone, uint32_t kind, const char *value, uint32_t *budget)
{
	uint32_t element = OZ_KIND_ELEMENT(kind);
	struct oz_map_entry entry = { 0 }, found;
	const char *items;
	size_t count, size;

	if (!*budget)
		return;
	--*budget;
	switch (OZ_KIND_BASE(kind)) {
	case OZ_TEXT:
		items = oz_text_get(zone, (const void *)value, &count);
		assert(!items || strlen(items) + (unsigned char)items[count] < FRAME + 256U);
		break;
	case OZ_LIST:
		size = (size_t)oz_kind_size(zone, element);
		for (items = oz_list_get(zone, (const void *)value, size, &count); count--; items += size)
			read_value(zone, element, items, budget);
		break;
	case OZ_MAP:
		while (*budget && oz_map_next(zone, (const void *)value, &entry) > 0 &&
		       entry.value_size == oz_kind_size(zone, element)) {
			oz_map_get(zone, (const void *)value, entry.key, entry.key_size, &found);
			read_value(zone, element, entry.value, budget);
		}
		break;
	case OZ_STRUCT:
		read_struct(zone, OZ_KIND_TYPE(kind), value, budget);
	}
}

static int read_object(oz_handle object, void *zone)
{
	oz_type id = (oz_type)oz_type_of(zone, object);
	const struct oz_type_info *type = oz_type_get(zone, id);

	if (type && type->size <= oz_size_of(zone, object))
		read_struct(zone, id, oz_ptr(zone, object), &(uint32_t){ 10000 });
	return 0;
}

static void migrate(const struct save *save, struct oz_zone *opened)
{
	struct oz_zone *schema = oz_open(NULL, 1 << 20, OZ_PRIVATE), *zone;

	assert(schema);
	zone = open_save_as(save, shifted_schema(opened, schema), shifted_renames(opened));
	if (zone ? oz_check(zone) : errno != ERANGE && errno != EPROTOTYPE && errno != EUCLEAN && errno != EFBIG &&
				    errno != EOVERFLOW && errno != EBADMSG)
		abort();
	if (zone)
		oz_object_foreach(zone, 0, read_object, zone);
	oz_close(zone);
	oz_close(schema);
}

static void try(const struct save *save)
{
	struct oz_zone *zone = open_save(save);

	if (zone)
		oz_object_foreach(zone, 0, read_object, zone);
	if (zone && getenv("FUZZ_MIGRATION"))
		migrate(save, zone);
	if (zone ? !is_faithful(zone) :
		   errno != EMEDIUMTYPE && errno != ENOTSUP && errno != ENODATA && errno != EBADMSG)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct save save;

	if (size > sizeof(save.bytes))
		return 0;
	save.size = size;
	memcpy(save.bytes, bytes, size);
	try(&save);
	if (size >= BODY + 4) {
		reseal(&save);
		try(&save);
	}
	return 0;
}
