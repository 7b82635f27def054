// SPDX-License-Identifier: MIT
/* A type as it is stored in a zone, and so in a save. See Documentation/format.rst. */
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

/*
 * This follows the names, unless the least description says all. Then come each field's text with
 * a NUL, and a byte for each gap, which is 1 for padding.
 */
struct __attribute__((packed)) extension {
	uint8_t purpose;
	uint8_t flags;
	uint16_t element;
};

#define HAS_DEFAULTS	0x01U
#define IS_UNDECLARED	0x02U
/* The flags above those are the layout's align_shift. */
#define ALIGNMENT_SHIFT	3

/* The most fields with the longest names take a tenth of this. The rest is for enumerators. */
#define MAX_RECORD_SIZE	(16U << 20)

/*
 * A record has only the kinds up to OZ_FUNCTION. A field of a later kind is recorded as bytes, and
 * its name is followed by this mark and the kind in hex. The schema's checksum covers these too.
 */
#define SUFFIX_MARK	'\x1f'
#define SUFFIX_IS_ARRAY	0x8000U

/* With @numbers, each type that the record names is written as its entry there. */
void oz_record_print_least(struct oz_buffer *out, const struct oz_layout *layout, const uint32_t *numbers)
{
	const struct oz_field *field, *end = layout->fields + layout->info.field_count;
	const struct record record = { layout->info.size,
				       numbers ? numbers[layout->info.parent] : layout->info.parent,
				       layout->info.field_count };

	oz_buffer_add(out, &record, sizeof(record));
	for (field = layout->fields; field < end; field++) {
		struct record_field entry = { field->kind, field->offset, field->size, field->count };

		if (field->kind > OZ_FUNCTION)
			entry = (struct record_field){ OZ_U8, field->offset, 1, oz_field_bytes(field) };
		oz_buffer_add(out, &entry, sizeof(entry));
	}
	oz_buffer_add(out, layout->info.name, strlen(layout->info.name) + 1);
	for (field = layout->fields; field < end; field++) {
		oz_buffer_add(out, field->name, strlen(field->name));
		if (field->kind > OZ_FUNCTION)
			oz_buffer_printf(out, "%c%04x%08x", SUFFIX_MARK,
					 (field->kind & 0xffff) | (field->count ? SUFFIX_IS_ARRAY : 0),
					 numbers ? numbers[OZ_KIND_TYPE(field->kind)] : OZ_KIND_TYPE(field->kind));
		oz_buffer_add(out, "", 1);
	}
}

static bool needs_extension(const struct oz_layout *layout)
{
	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		if (layout->fields[i].text)
			return true;
	}
	return layout->purpose || layout->align_shift || layout->info.flags & OZ_HAS_DEFAULTS ||
	       (layout->gap_count && !layout->is_undeclared);
}

static void print_extension(struct oz_buffer *out, const struct oz_layout *layout, const uint32_t *numbers)
{
	struct extension extension = { (uint8_t)layout->purpose, (uint8_t)(layout->align_shift << ALIGNMENT_SHIFT),
				       (uint16_t)(numbers ? numbers[layout->info.element] : layout->info.element) };

	if (layout->info.flags & OZ_HAS_DEFAULTS)
		extension.flags |= HAS_DEFAULTS;
	if (layout->is_undeclared && layout->gap_count)
		extension.flags |= IS_UNDECLARED;
	oz_buffer_add(out, &extension, sizeof(extension));
	for (uint32_t i = 0; i < layout->info.field_count; i++) {
		const char *text = layout->fields[i].text ? layout->fields[i].text : "";

		oz_buffer_add(out, text, strlen(text) + 1);
	}
	for (uint32_t i = 0; i < layout->gap_count; i++)
		oz_buffer_add(out, &(uint8_t){ layout->gaps[i].is_padding }, 1);
}

/* All that @layout says now. @numbers is as above. */
int oz_record_print(struct oz_buffer *out, const struct oz_layout *layout, const uint32_t *numbers)
{
	oz_record_print_least(out, layout, numbers);
	if (needs_extension(layout))
		print_extension(out, layout, numbers);
	if (out->has_failed)
		return oz_fail_errno(-ENOMEM, "describe a type");
	if (out->bytes.count > MAX_RECORD_SIZE)
		return oz_fail(-E2BIG, "the description of type '%s' has more than %u bytes", layout->info.name,
			       MAX_RECORD_SIZE);
	return 0;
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
	field->kind = kind;
	field->size = size;
	field->count = bits >> 32 & SUFFIX_IS_ARRAY ? field->count / size : 0;
}

/* A record names only earlier types, so reading it never has to read on. */
static const struct oz_layout *find_known(struct oz_zone *zone, const char *name)
{
	return oz_registry_named(zone, OZ_LAYER_TYPE, name);
}

static const struct oz_layout *get_known(struct oz_zone *zone, const struct oz_type_spec *spec,
					 enum oz_purpose purpose)
{
	const struct oz_layout *type = find_known(zone, spec->name);
	bool is_alike = type && type->purpose == purpose;

	/* A cursor gives its fields the details of the text, so they have to be just what that says. */
	for (size_t i = 0; is_alike && i < spec->count; i++) {
		const struct oz_field *wanted = &spec->fields[i], *field = &type->fields[i];

		is_alike = field->kind == wanted->kind && field->count == wanted->count &&
			   (!wanted->size || field->size == wanted->size);
	}
	return is_alike ? type : ERR_PTR(oz_fail(-EUCLEAN, "there is no implicit type '%s'", spec->name));
}

static const struct oz_scope record_scope = { .find_type = find_known, .get_implicit = get_known };

static bool is_plain_field(const struct oz_field *field)
{
	return !field->detail && !field->choice;
}

/* Other code counts on the fields that each purpose has. */
static bool suits_purpose(const struct oz_zone *zone, const struct oz_layout *layout)
{
	const struct oz_layout *element = oz_layout_known(zone, layout->info.element);
	const struct oz_field *fields = layout->fields;
	uint32_t count = layout->info.field_count;

	if (layout->purpose == OZ_FOR_ARRAYS)
		return !layout->parent && !layout->info.size && element && !element->purpose && element->info.size &&
		       layout->align_shift == element->align_shift;
	if (layout->info.element || !layout->purpose)
		return !layout->info.element;
	if (layout->parent || !count || fields[0].offset || fields[0].detail)
		return false;
	if (layout->purpose == OZ_FOR_ELEMENT)
		return count == 1 && oz_field_bytes(fields) == layout->info.size;
	if (layout->purpose == OZ_FOR_ENTRY)
		return count == 2 && oz_can_be_key(zone, &fields[0]) && is_plain_field(&fields[1]) && !fields[1].count &&
		       !oz_kind_fault(zone, OZ_LIST_OF(fields[1].kind)) && OZ_KIND_ELEMENT(OZ_LIST_OF(fields[1].kind)) == fields[1].kind;
	if (layout->purpose == OZ_FOR_PAIR)
		return count == 2 && is_plain_field(&fields[0]) && is_plain_field(&fields[1]);
	return layout->purpose == OZ_FOR_OPTIONAL && count == 2 && fields[1].kind == OZ_BOOL &&
	       !fields[1].detail && oz_field_is_case(fields) && fields->choice->count == 1 &&
	       *fields->choice->values == 1;
}

/**
 * struct reader - a record that is being read
 * @next: in a private copy, which has a NUL after it
 * @end: of that copy
 */
struct reader {
	char *next;
	char *end;
};

/* NULL at the end. */
static char *take_text(struct reader *reader)
{
	char *text = reader->next;

	if (text >= reader->end)
		return NULL;
	reader->next += strlen(text) + 1;
	return text;
}

static int take_fields(const struct oz_zone *zone, struct reader *reader, const struct record *record,
		       struct oz_field *fields)
{
	for (uint32_t i = 0; i < record->field_count; i++) {
		const struct record_field *entry = &record->fields[i];
		char *name = take_text(reader);

		if (!name)
			return oz_fail(-EUCLEAN, "its names are missing");
		if (!entry->kind || entry->kind > OZ_FUNCTION)
			return oz_fail(-EUCLEAN, "field '%s' has an unknown kind", name);
		fields[i] = (struct oz_field){ .name = name, .kind = entry->kind, .offset = entry->offset,
					       .size = entry->size, .count = entry->count };
		restore_kind(zone, &fields[i], name);
	}
	return 0;
}

/* What is missing or left over here makes the record differ from the one that its layout gives. */
static struct oz_layout *parse(struct oz_zone *zone, struct record *record, size_t size,
			       struct oz_field *fields)
{
	struct reader reader = { (char *)(record->fields + record->field_count), (char *)record + size };
	struct oz_type_spec spec = { .name = take_text(&reader), .size = record->size, .fields = fields,
				     .count = record->field_count, .parent = record->parent };
	struct extension extension = { .flags = IS_UNDECLARED };
	int ret = take_fields(zone, &reader, record, fields);
	struct oz_layout *layout;

	if (!ret && record->parent && !oz_layout_known(zone, record->parent))
		ret = oz_fail(-EUCLEAN, "its parent is missing");
	if (ret)
		return ERR_PTR(ret);
	if (reader.end - reader.next >= (ptrdiff_t)sizeof(extension)) {
		memcpy(&extension, reader.next, sizeof(extension));
		reader.next += sizeof(extension);
	}
	for (uint32_t i = 0; i < record->field_count; i++) {
		const char *text = take_text(&reader);

		fields[i].text = text && *text ? text : NULL;
	}
	spec.flags = extension.flags & HAS_DEFAULTS ? OZ_HAS_DEFAULTS : 0;
	spec.alignment = 1U << (extension.flags >> ALIGNMENT_SHIFT);

	layout = oz_layout_create(zone, &record_scope, &spec, extension.purpose);
	if (IS_ERR(layout))
		return layout;
	layout->info.element = extension.element;
	layout->has_containers |= oz_kind_has_containers(zone, OZ_STRUCT_OF(extension.element));
	layout->is_undeclared = extension.flags & IS_UNDECLARED;
	for (uint32_t i = 0; i < layout->gap_count; i++)
		layout->gaps[i].is_padding = reader.next < reader.end && *reader.next++ && !layout->is_undeclared;
	oz_layout_note_gaps(layout);
	return layout;
}

/* Each type has just one record, which it keeps for saves and copies. */
static int keep_record(const struct oz_zone *zone, struct oz_layout *layout, const void *bytes, size_t size)
{
	OZ_SCOPED_BUFFER(canonical);
	int ret = oz_record_print(&canonical, layout, NULL);

	if (ret)
		return ret;
	if (canonical.bytes.count != size || memcmp(canonical.bytes.items, bytes, size) != 0 ||
	    !suits_purpose(zone, layout))
		return oz_fail(-EUCLEAN, "it is not as the library writes one");
	layout->record = oz_chain_text(&layout->memory, canonical.bytes.items, size);
	layout->record_size = size;
	return layout->record ? 0 : oz_fail_errno(-ENOMEM, "read a type");
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see the clean-ups */
/* Returns a layout for the caller to destroy. */
struct oz_layout *oz_record_read(struct oz_zone *zone, const void *bytes, size_t size)
{
	struct oz_field *fields OZ_CLEANUP(oz_free_memory) = NULL;
	struct record *record OZ_CLEANUP(oz_free_memory) = NULL;
	struct oz_layout *layout;
	int ret;

	if (size < sizeof(*record) || size > MAX_RECORD_SIZE)
		return ERR_PTR(oz_fail(-EUCLEAN, "no record has %zu bytes", size));
	record = calloc(1, size + 1);
	if (!record)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "read a type"));
	memcpy(record, bytes, size);
	if (record->field_count > MIN((size - sizeof(*record)) / sizeof(struct record_field), OZ_TYPE_MAX_FIELDS))
		return ERR_PTR(oz_fail(-EUCLEAN, "its fields are missing"));
	fields = calloc(record->field_count + 1, sizeof(*fields));
	if (!fields)
		return ERR_PTR(oz_fail_errno(-ENOMEM, "read a type"));

	layout = parse(zone, record, size, fields);
	if (IS_ERR(layout))
		return layout;
	ret = keep_record(zone, layout, bytes, size);
	if (!ret)
		return layout;
	oz_layout_destroy(layout);
	return ERR_PTR(ret);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
