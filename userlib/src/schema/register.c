// SPDX-License-Identifier: MIT
/* Registering types, and reading kinds that may need new implicit ones. */
#include <stdio.h>

#include "schema/private.h"

/* Add @ours to the zone, or confirm that it has the same type. */
static const struct oz_layout *add_layout(struct oz_zone *zone, struct oz_layout *ours)
{
	const struct oz_layout *theirs = oz_registry_named(zone, OZ_LAYER_TYPE, ours->info.name);
	OZ_SCOPED_BUFFER(record);
	int ret;

	if (!theirs) {
		ret = oz_record_print(&record, ours, NULL);
		if (ret)
			return ERR_PTR(ret);
		ours->record = record.bytes.items;
		ours->record_size = record.bytes.count;
		theirs = oz_registry_add(zone, &oz_type_kind, ours);
		ours->record = NULL;
		if (IS_ERR(theirs))
			return theirs;
	}
	ret = oz_layout_compare(zone, theirs, ours);
	if (!ret && !ours->purpose)
		ret = oz_type_amend(zone, theirs, ours);
	return ret ? ERR_PTR(ret) : theirs;
}

static const struct oz_layout *add_and_destroy(struct oz_zone *zone, struct oz_layout *ours)
{
	const struct oz_layout *theirs = IS_ERR(ours) ? ours : add_layout(zone, ours);

	if (!IS_ERR(ours))
		oz_layout_destroy(ours);
	return theirs;
}

static const struct oz_scope program_scope;

static const struct oz_layout *get_implicit(struct oz_zone *zone, const struct oz_type_spec *spec,
					    enum oz_purpose purpose)
{
	return add_and_destroy(zone, oz_layout_create(zone, &program_scope, spec, purpose));
}

static const struct oz_scope program_scope = { oz_layout_named, get_implicit, oz_enum_find };

/*
 * Another zone's @layout as one of @zone, for the caller to destroy. The types that it holds have
 * their entries in @numbers, or with NULL the same numbers.
 */
struct oz_layout *oz_layout_translate(struct oz_zone *zone, const struct oz_layout *layout, const uint32_t *numbers)
{
	OZ_SCOPED_BUFFER(record);
	int ret = oz_record_print(&record, layout, numbers);

	return ret ? ERR_PTR(ret) : oz_record_read(zone, record.bytes.items, record.bytes.count);
}

/* The same, and register it. */
const struct oz_layout *oz_layout_copy(struct oz_zone *zone, const struct oz_layout *layout, const uint32_t *numbers)
{
	return add_and_destroy(zone, oz_layout_translate(zone, layout, numbers));
}

static bool are_equal(const struct oz_defaults *known, const struct oz_type_spec *spec, uint32_t size)
{
	return known && known->initializer == spec->initializer && !known->sample == !spec->defaults &&
	       (!known->sample || !memcmp(known->sample, spec->defaults, size));
}

/* A migration in another thread may be using the old ones, so those last until the zone closes. */
static int set_defaults(struct oz_zone *zone, const struct oz_layout *type, const struct oz_type_spec *spec)
{
	size_t size = spec->defaults ? type->info.size : 0;
	struct oz_chain memory = { NULL };
	struct oz_defaults *defaults;
	struct oz_schema *schema;
	int cancel_state;

	if ((!spec->defaults && !spec->initializer) || are_equal(type->defaults, spec, type->info.size))
		return 0;
	schema = oz_schema_of(zone);
	defaults = schema ? oz_chain_alloc(&memory, sizeof(*defaults) + size) : NULL;
	if (!defaults)
		return oz_fail_errno(-ENOMEM, "keep a type's defaults");
	defaults->sample = spec->defaults ? memcpy(defaults + 1, spec->defaults, size) : NULL;
	defaults->initializer = spec->initializer;

	cancel_state = oz_lock();
	oz_chain_take(&schema->memory, &memory);
	((struct oz_layout *)type)->defaults = defaults;
	oz_unlock(cancel_state);
	return 0;
}

static int check_spec(const struct oz_type_spec *spec)
{
	if (spec->flags & ~(OZ_WHOLE | OZ_HAS_DEFAULTS))
		return oz_fail_flags("oz_type_define()", spec->flags & ~(OZ_WHOLE | OZ_HAS_DEFAULTS));
	if (!oz_is_zero(spec->reserved, sizeof(spec->reserved)))
		return oz_fail(-EINVAL, "the reserved members of struct oz_type_spec have to be zero");
	if (spec->defaults && !spec->size)
		return oz_fail(-EINVAL, "a type that has an object for its defaults needs its size too");
	return 0;
}

static const struct oz_layout *define(struct oz_zone *zone, struct oz_type_spec spec)
{
	const struct oz_layout *type = spec.parent ? oz_layout_get(zone, spec.parent) : NULL;
	int ret = IS_ERR(type) ? PTR_ERR(type) : check_spec(&spec);

	if (ret)
		return ERR_PTR(ret);
	for (size_t i = 0; spec.count <= OZ_TYPE_MAX_FIELDS && i < spec.count; i++)
		oz_kind_layout(zone, spec.fields[i].kind);
	if (spec.defaults || spec.initializer)
		spec.flags |= OZ_HAS_DEFAULTS;
	type = add_and_destroy(zone, oz_layout_create(zone, &program_scope, &spec, OZ_FOR_PROGRAM));
	ret = IS_ERR(type) ? PTR_ERR(type) : set_defaults(zone, type, &spec);
	return ret ? ERR_PTR(ret) : type;
}

oz_type oz_type_define(struct oz_zone *zone, const struct oz_type_spec *spec)
{
	const struct oz_layout *type = oz_result_ptr(define(zone, *spec));

	return type ? type->id : 0;
}

oz_type oz_type_register_aligned_(struct oz_zone *zone, const char *name, size_t size, oz_type parent,
				  const struct oz_field *fields, size_t count, uint32_t alignment)
{
	const struct oz_type_spec spec = { .name = name, .size = size, .fields = fields, .count = count,
					   .parent = parent, .alignment = alignment };

	return oz_type_define(zone, &spec);
}

oz_type oz_type_register(struct oz_zone *zone, const char *name, size_t size, oz_type parent,
			 const struct oz_field *fields, size_t count)
{
	return oz_type_register_aligned_(zone, name, size, parent, fields, count, 0);
}

/* The type of objects that are arrays of @element, which it registers if need be. */
const struct oz_layout *oz_array_type(struct oz_zone *zone, const struct oz_layout *element)
{
	char name[OBJZONE_NAME_SIZE + 2];
	const struct oz_type_spec spec = { .name = name, .alignment = 1U << element->align_shift };
	const struct oz_layout *known;
	struct oz_layout *ours;

	if (element->purpose || !element->info.size)
		return ERR_PTR(oz_fail(-EINVAL, "there can be no array of type '%s', which is %s", element->info.name,
				       element->purpose ? "implicit" : "empty"));
	snprintf(name, sizeof(name), "%s[]", element->info.name);
	known = oz_registry_named(zone, OZ_LAYER_TYPE, name);
	if (known && known->info.element == element->id)
		return known;
	ours = oz_layout_create(zone, &program_scope, &spec, OZ_FOR_ARRAYS);
	if (!IS_ERR(ours))
		ours->info.element = element->id;
	return add_and_destroy(zone, ours);
}

static int alloc_array(struct oz_zone *zone, oz_type type, size_t count, unsigned int flags, oz_handle *object)
{
	const struct oz_layout *array, *element = oz_layout_get(zone, type);

	if (IS_ERR(element))
		return PTR_ERR(element);
	if (element->info.size && count > zone->size / element->info.size)
		return oz_fail(-EFBIG, "cannot allocate %zu of type '%s': the whole zone has only %u bytes", count,
			       element->info.name, zone->size);
	array = oz_array_type(zone, element);
	if (IS_ERR(array))
		return PTR_ERR(array);
	return oz_alloc_as(zone, count * element->info.size, flags | OZ_ZERO, (uint16_t)array->id, object);
}

oz_handle oz_type_alloc_array(struct oz_zone *zone, oz_type type, size_t count, unsigned int flags)
{
	oz_handle object = 0;

	return oz_result(alloc_array(zone, type, count, flags, &object)) ? 0 : object;
}

static int parse_field(struct oz_zone *zone, const char *text, struct oz_field *field)
{
	struct oz_chain memory OZ_CLEANUP(oz_chain_free) = { NULL };
	struct oz_spelling spelling;
	int ret = oz_spelling_parse(zone, &program_scope, &memory, text, false, &spelling);
	const struct oz_named_kind *kept = NULL;
	OZ_SCOPED_BUFFER(canonical);

	if (ret)
		return ret;
	if (spelling.is_padding || spelling.tag || oz_detail_of(&spelling.value)->bit_width)
		return oz_fail(-EINVAL, "'%.200s' means something only in a type: give it as the field's text", text);
	if (spelling.value.detail) {
		oz_kind_print(&canonical, &spelling.value, OZ_TEXT_FULL);
		if (canonical.has_failed)
			return oz_fail_errno(-ENOMEM, "describe a kind");
		kept = oz_kind_keep(zone, oz_buffer_text(&canonical), &spelling.value, &memory);
		if (IS_ERR(kept))
			return PTR_ERR(kept);
	}
	field->kind = spelling.value.kind;
	field->size = spelling.value.size;
	field->count = spelling.value.count;
	field->text = kept ? kept->name : NULL;
	field->detail = kept ? kept->value.detail : NULL;
	return 0;
}

int oz_field_parse(struct oz_zone *zone, const char *text, struct oz_field *field)
{
	return oz_result(parse_field(zone, text, field));
}
