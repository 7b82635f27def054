// SPDX-License-Identifier: MIT
/* Comparing types, names, pools and symbols. They are matched by name, since each zone numbers them as they come. */
#include <objzone/pool.h>

#include "diff.h"

/* A kind that holds a type has that type's number in its zone. */
static uint32_t kind_in_second(uint32_t kind)
{
	return (kind & 0xffff) | differ.agreeing[OZ_KIND_TYPE(kind)] << 16;
}

static bool same_layout(const struct oz_type_info *first, const struct oz_type_info *second)
{
	if (first->size != second->size || first->field_count != second->field_count ||
	    differ.agreeing[first->element] != second->element ||
	    differ.agreeing[first->parent] != second->parent || !first->parent != !second->parent)
		return false;
	for (uint32_t i = 0; i < first->field_count; i++) {
		const struct oz_field *a = &first->fields[i], *b = &second->fields[i];

		if (strcmp(a->name, b->name) != 0 || kind_in_second(a->kind) != b->kind || a->offset != b->offset ||
		    a->size != b->size || a->count != b->count)
			return false;
	}
	return true;
}

void compare_types(void)
{
	const struct oz_type_info *type;

	for (oz_type id = 1; (type = oz_type_get(differ.zones[0], id)); id++) {
		oz_type other = oz_type_find(differ.zones[1], type->name);

		if (other && same_layout(type, oz_type_get(differ.zones[1], other)))
			differ.agreeing[id] = other;
		else if (!(type->flags & OZ_IMPLICIT) && (other || !options.by_path))
			report_named("type", type->name, text_side("defined"),
				     other ? text_side("another layout") : absent_side());
	}
	must(errno == ENOENT);
	for (oz_type id = 1; (type = oz_type_get(differ.zones[1], id)); id++) {
		if (!(type->flags & OZ_IMPLICIT) && !options.by_path && !oz_type_find(differ.zones[0], type->name))
			report_named("type", type->name, absent_side(), text_side("defined"));
	}
	must(errno == ENOENT);
}

/* The names are any bytes, as a raw ioctl can give those, and no lookup would take them. */
int list_add(json_t *list, const char *name, json_int_t value)
{
	need(json_object_set_new_nocheck(list, name, json_integer(value)) ? NULL : list);
	return 0;
}

static int list_name(const char *name, oz_handle object, void *list)
{
	return list_add(list, name, object);
}

/* The rest of a pool says what is swapped in, which no save keeps. */
static int list_pool(const struct oz_pool_stat *pool, void *list)
{
	return list_add(list, pool->name, (json_int_t)pool->budget);
}

/* Each list has a number for each name. Takes the lists over. */
static void compare_lists(const char *kind, json_t *lists[2], struct side (*describe)(uint32_t value))
{
	const char *name;
	json_t *value;

	json_object_foreach(lists[0], name, value) {
		const json_t *other = json_object_get(lists[1], name);
		uint32_t ours = (uint32_t)json_integer_value(value);
		uint32_t theirs = (uint32_t)json_integer_value(other);

		if (!json_equal(value, other))
			report_named(kind, name, describe(ours),
				     other ? describe(theirs) : absent_side());
	}
	json_object_foreach(lists[1], name, value) {
		if (!json_object_get(lists[0], name))
			report_named(kind, name, absent_side(),
				     describe((uint32_t)json_integer_value(value)));
	}
	json_decref(lists[0]);
	json_decref(lists[1]);
}

void compare_names_and_pools(void)
{
	json_t *names[2], *pools[2];

	for (int side = 0; side < 2; side++) {
		names[side] = pack("{}");
		pools[side] = pack("{}");
		must(!oz_name_foreach(differ.zones[side], list_name, names[side]));
		must(!oz_pool_foreach(differ.zones[side], list_pool, pools[side]));
	}
	compare_lists("name", names, handle_side);
	compare_lists("pool", pools, number_side);
}

/* A symbol that only one side has shows what has been linked there, and counts only in a field. */
void compare_symbols(void)
{
	const struct oz_symbol_info *symbol;

	must(symbols_are_whole(differ.zones[0]) && symbols_are_whole(differ.zones[1]));
	for (oz_symbol id = 1; (symbol = oz_link_symbol(differ.zones[0], id)); id++) {
		const struct oz_symbol_info *other = oz_link_symbol(differ.zones[1],
								    oz_link_find(differ.zones[1], symbol->name));

		if (other && strcmp(symbol->signature, other->signature) != 0)
			report_named("symbol", symbol->name, text_side(symbol->signature),
				     text_side(other->signature));
	}
}
