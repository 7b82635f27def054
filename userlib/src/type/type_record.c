// SPDX-License-Identifier: MIT
/* A type as it is stored in a zone, and so in a save. See Documentation/format.rst. */
#include <stdlib.h>
#include <string.h>

#include "type/private.h"

struct record_field {
	uint32_t kind;
	uint32_t offset;
	uint32_t size;
	uint32_t count;
};

/* The type's name and then its fields' names follow, each with its NUL. */
struct record {
	uint32_t size;
	uint32_t parent;
	uint32_t field_count;
	struct record_field fields[];
};

#define MAX_RECORD_SIZE (sizeof(struct record) + OBJZONE_NAME_SIZE + \
			 OZ_TYPE_MAX_FIELDS * (sizeof(struct record_field) + OBJZONE_NAME_SIZE))

size_t oz_record_size(const void *item)
{
	const struct oz_layout *layout = item;
	size_t size = sizeof(struct record) + strlen(layout->info.name) + 1;

	for (uint32_t i = 0; i < layout->info.field_count; i++)
		size += sizeof(struct record_field) + strlen(layout->fields[i].name) + 1;
	return size;
}

void oz_record_write(const struct oz_layout *layout, uint32_t parent, void *bytes)
{
	struct record *record = bytes;
	char *names = (char *)(record->fields + layout->info.field_count);

	*record = (struct record){ layout->info.size, parent, layout->info.field_count };
	names = stpcpy(names, layout->info.name) + 1;
	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		const struct oz_field *field = &layout->fields[i];

		record->fields[i] = (struct record_field){ field->kind, field->offset, field->size,
							   field->count };
		names = stpcpy(names, field->name) + 1;
	}
}

/* @record is private, and has a NUL after its @size bytes. */
static struct oz_layout *parse(const struct oz_zone *zone, const struct record *record, size_t size,
			       struct oz_field *fields)
{
	const struct oz_layout *parent = oz_layout_known(zone, record->parent);
	const char *name = (const char *)(record->fields + record->field_count);
	const char *end = (const char *)record + size, *next = name + strlen(name) + 1;
	uint32_t i;

	for (i = 0; i < record->field_count && next < end; i++, next += strlen(next) + 1) {
		const struct record_field *field = &record->fields[i];

		fields[i] = (struct oz_field){ next, field->kind, field->offset, field->size,
					       field->count, { 0 } };
	}
	if (i < record->field_count || next != end || (record->parent && !parent))
		return ERR_PTR(oz_fail(-EUCLEAN, "its names or its parent are missing"));
	return oz_layout_create(name, record->size, parent, fields, record->field_count);
}

static void *read_record(const struct oz_zone *zone, uint32_t id, const void *bytes, size_t size)
{
	size_t most_fields = size / sizeof(struct record_field);
	struct oz_layout *layout;
	struct oz_field *fields;
	struct record *record;

	if (size < sizeof(*record) || size > MAX_RECORD_SIZE)
		return ERR_PTR(oz_fail(-EUCLEAN, "no record has %zu bytes", size));

	record = calloc(1, size + 1);
	fields = calloc(most_fields + 1, sizeof(*fields));
	if (!record || !fields) {
		layout = ERR_PTR(oz_fail_errno(-ENOMEM, "read a type"));
	} else {
		memcpy(record, bytes, size);
		if (record->field_count > (size - sizeof(*record)) / sizeof(struct record_field))
			layout = ERR_PTR(oz_fail(-EUCLEAN, "its fields are missing"));
		else
			layout = parse(zone, record, size, fields);
	}
	if (!IS_ERR(layout))
		layout->id = id;
	free(fields);
	free(record);
	return layout;
}

static void write_record(const void *item, void *bytes)
{
	const struct oz_layout *layout = item;

	oz_record_write(layout, layout->info.parent, bytes);
}

const struct oz_registry_kind oz_type_kind = {
	.layer = { .id = OZ_LAYER_TYPE, .size = sizeof(struct oz_registry), .destroy = oz_registry_destroy },
	.noun = "type",
	.space = OBJZONE_SPACE_TYPES,
	.record_type = OZ_TYPE_RECORD,
	.most = OZ_TYPE_MAX,
	.size = oz_record_size,
	.write = write_record,
	.read = read_record,
};
