// SPDX-License-Identifier: MIT
/* Kinds that a client keeps outside any type: enums that have a name, and the results of parsing. */
#include <search.h>

#include "schema/private.h"

static void keep_item(void *item)
{
	(void)item;
}

static void destroy_schema(void *state)
{
	struct oz_schema *schema = state;

	tdestroy(schema->enums, keep_item);
	tdestroy(schema->texts, keep_item);
	for (uint32_t i = 0; i < schema->amendments.count; i++)
		oz_layout_destroy(((void **)schema->amendments.items)[i]);
	free(schema->amendments.items);
	oz_chain_free(&schema->memory);
}

/* NULL means out of memory. */
struct oz_schema *oz_schema_of(struct oz_zone *zone)
{
	static const struct oz_layer layer = { .id = OZ_LAYER_SCHEMA, .size = sizeof(struct oz_schema),
					       .destroy = destroy_schema };

	return oz_layer_attach(zone, &layer);
}

static int order_by_name(const void *a, const void *b)
{
	return strcmp(oz_item_name(a), oz_item_name(b));
}

/* Needs oz_lock(). Returns the item that has @name, which is new unless there was one; or NULL. */
static struct oz_named_kind *add_kind(struct oz_schema *schema, void **tree, const char *name)
{
	struct oz_named_kind *item, **node = tfind(&name, tree, order_by_name);

	if (node)
		return *node;
	item = oz_chain_alloc(&schema->memory, sizeof(*item));
	if (item)
		item->name = oz_chain_text(&schema->memory, name, strlen(name));
	return item && item->name && tsearch(item, tree, order_by_name) ? item : NULL;
}

/* The kind whose canonical @text this is. If it is new, it takes over the @memory of @value's details. */
const struct oz_named_kind *oz_kind_keep(struct oz_zone *zone, const char *text, const struct oz_cursor *value,
					 struct oz_chain *memory)
{
	struct oz_schema *schema = oz_schema_of(zone);
	int cancel_state = oz_lock();
	struct oz_named_kind *item = schema ? add_kind(schema, &schema->texts, text) : NULL;

	if (item && !item->value.kind) {
		item->value = *value;
		oz_chain_take(&schema->memory, memory);
	}
	oz_unlock(cancel_state);
	return item ? item : ERR_PTR(oz_fail_errno(-ENOMEM, "describe a kind"));
}

static int describe_enum(struct oz_chain *memory, const char *name, bool is_flags,
			 const struct oz_enumerator *enumerators, size_t count, struct oz_cursor *value)
{
	struct oz_detail *detail = oz_chain_alloc(memory, sizeof(*detail));
	struct oz_enumerator *fitted = oz_chain_alloc(memory, MIN(count, OZ_ENUM_MAX) * sizeof(*fitted));

	if (!detail || !fitted)
		return oz_fail_errno(-ENOMEM, "describe an enum");
	for (size_t i = 0; count <= OZ_ENUM_MAX && i < count; i++) {
		uint64_t number = (uint64_t)enumerators[i].value;

		if (!oz_enumerator_fits(value->kind, is_flags, enumerators[i].value < 0 && value->kind != OZ_U64, &number))
			return oz_fail(-EINVAL, "enumerator '%s' is %lld, which does not fit %s",
				       enumerators[i].name ? enumerators[i].name : "", (long long)enumerators[i].value,
				       oz_kind_name(value->kind));
		fitted[i] = (struct oz_enumerator){ (int64_t)number, enumerators[i].name };
	}
	detail->role = is_flags ? OZ_ROLE_FLAGS : OZ_ROLE_ENUM;
	detail->names = oz_enum_create(memory, name, fitted, count);
	value->detail = detail;
	return PTR_ERR_OR_ZERO(detail->names);
}

static int name_enum(struct oz_zone *zone, const char *name, const struct oz_cursor *value)
{
	struct oz_schema *schema = oz_schema_of(zone);
	int cancel_state = oz_lock();
	struct oz_named_kind *item = add_kind(schema, &schema->enums, name);

	if (item)
		item->value = *value;
	oz_unlock(cancel_state);
	return item ? 0 : oz_fail_errno(-ENOMEM, "describe an enum");
}

static int define_enum(struct oz_zone *zone, const char *name, uint32_t kind, unsigned int flags,
		       const struct oz_enumerator *enumerators, size_t count)
{
	struct oz_chain memory OZ_CLEANUP(oz_chain_free) = { NULL };
	const struct oz_named_kind *kept;
	struct oz_cursor value;
	OZ_SCOPED_BUFFER(text);
	int ret;

	if (flags & ~OZ_ENUM_FLAGS)
		return oz_fail_flags("oz_enum_define()", flags & ~OZ_ENUM_FLAGS);
	if (kind < OZ_I8 || kind > OZ_U64)
		return oz_fail(-EINVAL, "an enum has to be held in an integer, such as OZ_I32");
	value = oz_description_of_kind(zone, kind);
	ret = describe_enum(&memory, name, flags, enumerators, count, &value);
	if (ret)
		return ret;
	if (oz_name_is_reserved(name) || oz_layout_named(zone, name))
		return oz_fail(-EINVAL, "an enum cannot be called '%s', as a kind or a type is", name);

	oz_kind_print(&text, &value, OZ_TEXT_FULL);
	if (text.has_failed)
		return oz_fail_errno(-ENOMEM, "describe an enum");
	kept = oz_kind_keep(zone, oz_buffer_text(&text), &value, &memory);
	return IS_ERR(kept) ? PTR_ERR(kept) : name_enum(zone, name, &kept->value);
}

int oz_enum_define(struct oz_zone *zone, const char *name, uint32_t kind, unsigned int flags,
		   const struct oz_enumerator *enumerators, size_t count)
{
	return oz_result(define_enum(zone, name, kind, flags, enumerators, count));
}

/* Look through @value for an enum called @name, and make it @found. Returns false if that is another. */
static bool find_within(struct oz_cursor value, const char *name, struct oz_cursor *found)
{
	const struct oz_detail *detail = oz_detail_of(&value);
	const struct oz_layout *type = oz_layout_known(value.zone, OZ_KIND_TYPE(value.kind));

	if (!value.detail)
		return true;
	if (value.count || oz_kind_is_container(value.kind))
		return find_within(oz_element_of(&value), name, found) &&
		       (value.count || find_within(oz_key_of(&value), name, found));
	if (type && type->purpose && !detail->role)
		return find_within(oz_member_of(&value, type, 0), name, found) &&
		       (type->purpose != OZ_FOR_PAIR || find_within(oz_member_of(&value, type, 1), name, found));
	if (!detail->names || detail->bit_width || strcmp(detail->names->label, name) != 0)
		return true;
	if (found->kind && (found->kind != value.kind || !oz_enums_are_equal(found->detail->names, detail->names)))
		return false;
	*found = value;
	return true;
}

/* A script can name an enum that only its engine has defined. */
static int find_in_types(struct oz_zone *zone, const char *name, struct oz_cursor *value)
{
	struct oz_cursor found = { .kind = 0 };
	const struct oz_layout *type;

	for (oz_type id = 1; oz_types_have(zone, OZ_SCAN_ENUMS) && (type = oz_layout_known(zone, id)); id++) {
		for (uint32_t i = 0; i < type->info.field_count; i++) {
			if (!find_within(oz_description_of(zone, &type->fields[i]), name, &found))
				return oz_fail(-EINVAL, "the zone's types have several enums called '%s': define the one that is meant",
					       name);
		}
	}
	if (found.kind)
		*value = found;
	return found.kind != 0;
}

/* For struct oz_scope. */
int oz_enum_find(struct oz_zone *zone, const char *name, struct oz_cursor *value)
{
	struct oz_schema *schema = oz_layer_peek(zone, OZ_LAYER_SCHEMA);
	int cancel_state = oz_lock();
	struct oz_named_kind **node = schema ? tfind(&name, &schema->enums, order_by_name) : NULL;

	if (node)
		*value = (*node)->value;
	oz_unlock(cancel_state);
	if (node)
		return 1;
	/* What "int" means must not depend on the types of other programs. */
	return oz_keyword_find(name, strlen(name)) ? 0 : find_in_types(zone, name, value);
}
