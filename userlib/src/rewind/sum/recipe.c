// SPDX-License-Identifier: MIT
/* Making a description into a recipe. A type holds only earlier ones, so the recursion is no deeper than the types. */
#include "rewind/sum/digest.h"

/* The ingredients so far, and where the value that is being added begins. */
struct draft {
	struct oz_chain *memory;
	struct oz_array ingredients;
	bool is_ordered;
	bool has_failed;
	uint32_t base;
};

static void add_value(struct draft *draft, const struct oz_cursor *value, uint32_t offset);

static void add(struct draft *draft, struct oz_ingredient ingredient)
{
	struct oz_ingredient *items = draft->ingredients.items;
	struct oz_ingredient *last = draft->ingredients.count ? &items[draft->ingredients.count - 1] : NULL;

	if (last && last->kind == OZ_TAKE_BYTES && ingredient.kind == OZ_TAKE_BYTES &&
	    last->offset + last->size == ingredient.offset)
		last->size += ingredient.size;
	else
		draft->has_failed |= !!oz_array_append(&draft->ingredients, &ingredient);
}

static void add_as(struct draft *draft, enum oz_ingredient_kind kind, const struct oz_cursor *value, uint32_t offset)
{
	add(draft, (struct oz_ingredient){ .kind = kind, .offset = offset, .size = oz_cursor_bytes(value), .value = *value });
}

static struct oz_recipe *finish(struct draft *draft)
{
	size_t size = draft->ingredients.count * sizeof(struct oz_ingredient);
	struct oz_recipe *recipe = draft->has_failed ? NULL : oz_chain_alloc(draft->memory, sizeof(*recipe) + size);

	if (recipe) {
		recipe->count = draft->ingredients.count;
		recipe->is_ordered = draft->is_ordered;
	}
	if (recipe && size)
		memcpy(recipe->ingredients, draft->ingredients.items, size);
	free(draft->ingredients.items);
	return recipe;
}

static struct oz_recipe *make_inner(struct draft *outer, const struct oz_cursor *value, uint32_t offset)
{
	struct draft draft = { .memory = outer->memory };
	struct oz_recipe *recipe;

	add_value(&draft, value, offset);
	recipe = finish(&draft);
	outer->has_failed |= !recipe;
	outer->is_ordered |= draft.is_ordered;
	return recipe;
}

static void add_array(struct draft *draft, const struct oz_cursor *array, uint32_t offset)
{
	const struct oz_cursor element = oz_element_of(array);
	struct oz_recipe *inner = make_inner(draft, &element, 0);
	uint32_t stride = oz_cursor_bytes(&element);

	if (!inner || !inner->count)
		return;
	if (inner->count == 1 && inner->ingredients->kind == OZ_TAKE_BYTES && inner->ingredients->size == stride)
		add_as(draft, OZ_TAKE_BYTES, array, offset);
	else
		add(draft, (struct oz_ingredient){ .kind = OZ_TAKE_ARRAY, .offset = offset, .size = stride,
						   .count = oz_array_length(array), .inner = inner });
}

/* The struct's address is NULL, so that of a gap is its offset. */
static int add_gap(const struct oz_found *gap, void *arg)
{
	struct draft *draft = arg;
	uint32_t offset = draft->base + (uint32_t)(uintptr_t)gap->value.address;

	if (gap->mask == UINT8_MAX)
		add_as(draft, OZ_TAKE_BYTES, &gap->value, offset);
	else
		add(draft, (struct oz_ingredient){ .kind = OZ_TAKE_BITS, .offset = offset, .count = gap->mask });
	return 0;
}

static void add_struct(struct draft *draft, const struct oz_cursor *value, uint32_t offset)
{
	const struct oz_layout *type = oz_kind_layout(value->zone, value->kind);
	const struct oz_cursor nowhere = oz_cursor_at(*value, NULL);

	for (uint32_t i = 0; i < oz_layout_count(type); i++) {
		const struct oz_cursor member = oz_member_of(value, type, i);
		const struct oz_field *field = oz_layout_nth(type, i);

		if (oz_field_is_case(field))
			add(draft, (struct oz_ingredient){ .kind = OZ_TAKE_CASE, .offset = offset, .field = field,
							   .inner = make_inner(draft, &member, field->offset) });
		else
			add_value(draft, &member, offset + field->offset);
	}

	draft->base = offset;
	if (!type->has_unions)
		oz_cursor_scan(&nowhere, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, add_gap, draft);
	else if (oz_traits_of(value) & OZ_SCAN_OPAQUE)
		add_as(draft, OZ_TAKE_GAPS, value, offset);
}

/* For a value that has no parts, or is a container. */
static enum oz_ingredient_kind kind_for(const struct oz_cursor *value, uint32_t role)
{
	if (oz_detail_of(value)->bit_width)
		return OZ_TAKE_BITS;
	if (role == OZ_ROLE_OPAQUE)
		return OZ_TAKE_BYTES;
	if (role == OZ_ROLE_ARENA)
		return OZ_TAKE_ARENA;
	if (oz_is_link(value))
		return oz_is_pointer(value) ? OZ_TAKE_POINTER : OZ_TAKE_LINK;
	if (oz_is_container(value))
		return OZ_TAKE_CONTAINER;
	if (value->kind == OZ_STRING)
		return OZ_TAKE_STRING;
	return value->kind == OZ_FUNCTION ? OZ_TAKE_FUNCTION : OZ_TAKE_BYTES;
}

static void add_value(struct draft *draft, const struct oz_cursor *value, uint32_t offset)
{
	uint32_t role = value->detail ? oz_role_of(value) : OZ_ROLE_PLAIN;
	enum oz_ingredient_kind kind;

	if (oz_role_is_lock(role))
		return;
	if (role != OZ_ROLE_OPAQUE && value->count)
		return add_array(draft, value, offset);
	if (role != OZ_ROLE_OPAQUE && OZ_KIND_BASE(value->kind) == OZ_STRUCT)
		return add_struct(draft, value, offset);

	kind = kind_for(value, role);
	draft->is_ordered |= oz_is_link(value) || kind == OZ_TAKE_ARENA || kind == OZ_TAKE_CONTAINER;
	add_as(draft, kind, value, offset);
}

struct oz_recipe *oz_recipe_make(struct oz_chain *memory, const struct oz_cursor *value)
{
	struct draft outer = { .memory = memory };

	return make_inner(&outer, value, 0);
}
