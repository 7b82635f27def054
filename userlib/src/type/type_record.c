// SPDX-License-Identifier: MIT
/* A type as it is stored in a zone, and so in a save. See Documentation/format.rst. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

/*
 * A record has only the kinds up to OZ_FUNCTION. A field of a later kind is recorded as bytes, and
 * its name is followed by this mark and the kind in hex. The schema's checksum covers these too.
 */
#define SUFFIX_MARK	'\x1f'
#define SUFFIX_IS_ARRAY	0x8000U

size_t oz_record_size(const void *item)
{
	const struct oz_layout *layout = item;
	size_t size = sizeof(struct record) + strlen(layout->info.name) + 1;

	for (uint32_t i = 0; i < layout->info.field_count; i++)
		size += sizeof(struct record_field) + strlen(layout->fields[i].name) + 1 +
			(layout->fields[i].kind > OZ_FUNCTION ? OZ_KIND_SUFFIX_SIZE : 0);
	return size;
}

/* With @numbers, each type that the record names is written as its entry there. */
void oz_record_write(const struct oz_layout *layout, const uint32_t *numbers, void *bytes)
{
	uint32_t parent = numbers ? numbers[layout->info.parent] : layout->info.parent;
	struct record *record = bytes;
	char *names = (char *)(record->fields + layout->info.field_count);

	*record = (struct record){ layout->info.size, parent, layout->info.field_count };
	names = stpcpy(names, layout->info.name) + 1;
	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		const struct oz_field *field = &layout->fields[i];

		record->fields[i] = (struct record_field){ field->kind, field->offset, field->size,
							   field->count };
		names = stpcpy(names, field->name) + 1;
		if (field->kind <= OZ_FUNCTION)
			continue;
		record->fields[i] = (struct record_field){ OZ_U8, field->offset, 1, field->size * MAX(field->count, 1) };
		names += sprintf(names - 1, "%c%04x%08x", SUFFIX_MARK,
				 (field->kind & 0xffff) | (field->count ? SUFFIX_IS_ARRAY : 0),
				 numbers ? numbers[OZ_KIND_TYPE(field->kind)] : OZ_KIND_TYPE(field->kind));
	}
}

/* If @field, whose @name this is, stands for one of a later kind, make it that. */
static void restore_kind(const struct oz_zone *zone, struct oz_field *field, char *name)
{
	size_t length = strlen(name);
	char *suffix = name + length - MIN(length, OZ_KIND_SUFFIX_SIZE);
	const struct oz_layout *type;
	uint32_t kind, size;
	uint64_t bits;

	if (field->kind != OZ_U8 || suffix == name || *suffix != SUFFIX_MARK ||
	    strspn(suffix + 1, "0123456789abcdef") != OZ_KIND_SUFFIX_SIZE - 1)
		return;
	bits = strtoull(suffix + 1, NULL, 16);
	kind = ((uint32_t)(bits >> 32) & ~SUFFIX_IS_ARRAY) | (uint32_t)bits << 16;
	type = oz_layout_known(zone, OZ_KIND_TYPE(kind));
	size = OZ_KIND_BASE(kind) == OZ_STRUCT && type ? type->info.size : (uint32_t)sizeof(oz_ref);

	/* Any other name is one that a program has chosen. */
	if (kind <= OZ_FUNCTION || (uint32_t)bits > OZ_TYPE_MAX || oz_kind_fault(zone, kind) || !field->count ||
	    (bits >> 32 & SUFFIX_IS_ARRAY ? field->count % size : field->count != size))
		return;
	*suffix = '\0';
	*field = (struct oz_field){ name, kind, field->offset, size, bits >> 32 & SUFFIX_IS_ARRAY ? field->count / size : 0,
				    { 0 } };
}

/* @record is private, and has a NUL after its @size bytes. */
static struct oz_layout *parse(const struct oz_zone *zone, struct record *record, size_t size,
			       struct oz_field *fields)
{
	const struct oz_layout *parent = oz_layout_known(zone, record->parent);
	char *name = (char *)(record->fields + record->field_count);
	char *end = (char *)record + size, *next = name + strlen(name) + 1;
	uint32_t i;

	for (i = 0; i < record->field_count && next < end; i++) {
		const struct record_field *field = &record->fields[i];
		char *its_name = next;

		if (field->kind > OZ_FUNCTION)
			return ERR_PTR(oz_fail(-EUCLEAN, "field '%s' has an unknown kind", its_name));
		next += strlen(next) + 1;
		fields[i] = (struct oz_field){ its_name, field->kind, field->offset, field->size,
					       field->count, { 0 } };
		restore_kind(zone, &fields[i], its_name);
	}
	if (i < record->field_count || next != end || (record->parent && !parent))
		return ERR_PTR(oz_fail(-EUCLEAN, "its names or its parent are missing"));
	return oz_layout_create(zone, name, record->size, parent, fields, record->field_count);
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
	oz_record_write(item, NULL, bytes);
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
