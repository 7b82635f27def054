// SPDX-License-Identifier: MIT
/* A symbol that the schema has too takes the schema's signature, unless a field holds the symbol. */
#include "save/migrate/private.h"

static const struct oz_link_item *symbol_of_save(const struct oz_migrator *migrator, oz_symbol symbol)
{
	return oz_registry_known(oz_layer_peek(migrator->public.old, OZ_LAYER_LINK), symbol);
}

/* The schema's symbol for one of the save's, if its signature is another; or else NULL. */
const struct oz_link_item *oz_new_signature(const struct oz_migrator *migrator, oz_symbol symbol)
{
	const struct oz_link_item *new = NULL, *old = symbol_of_save(migrator, symbol);

	if (old)
		new = oz_registry_named(migrator->options->schema, OZ_LAYER_LINK, old->info.name);
	return new && strcmp(old->info.signature, new->info.signature) != 0 ? new : NULL;
}

/* Returns 1 if any does. This also reads both zones' symbols, for the functions here. */
int oz_signatures_differ(const struct oz_migrator *migrator)
{
	int count = oz_registry_update(migrator->public.old, &oz_symbol_kind);
	int ret = count <= 0 ? count : MIN(oz_registry_update(migrator->options->schema, &oz_symbol_kind), 0);

	for (oz_symbol symbol = 1; !ret && symbol <= (oz_symbol)count; symbol++)
		ret = oz_new_signature(migrator, symbol) != NULL;
	return ret;
}

static int check_function(const struct oz_found *found, void *arg)
{
	oz_symbol symbol = (oz_symbol)oz_integer_load(&found->value);
	const struct oz_link_item *new = oz_new_signature(arg, symbol);

	if (!new)
		return 0;
	return oz_fail(-EPROTOTYPE,
		       "it holds function '%s', which was %s and is now %s; give the new one another name, or drop the field that holds it",
		       new->info.name, symbol_of_save(arg, symbol)->info.signature, new->info.signature);
}

/* One whose signature changes starts as a new symbol does. */
static int add_symbol(const struct oz_migrator *migrator, oz_symbol symbol)
{
	const struct oz_link_item *new = oz_new_signature(migrator, symbol);
	const struct oz_link_item *item = new ? new : symbol_of_save(migrator, symbol);
	struct oz_zone *zone = migrator->public.zone;
	const struct oz_link_item *added = oz_symbol_add(zone, item->info.name, item->info.signature);

	if (!IS_ERR(added) && !new)
		memcpy(oz_binding_of(zone, added), oz_binding_of(migrator->public.old, item), sizeof(struct oz_binding));
	return PTR_ERR_OR_ZERO(added);
}

/* Symbols keep their numbers. The objects have been converted, so a field that is dropped no longer counts. */
int oz_symbols_move(struct oz_migrator *migrator)
{
	struct oz_zone *zone = migrator->public.zone;
	bool is_any = false;

	for (oz_symbol symbol = 1; symbol_of_save(migrator, symbol); symbol++) {
		int ret = add_symbol(migrator, symbol);

		if (ret)
			return ret;
		is_any |= oz_new_signature(migrator, symbol) != NULL;
	}

	for_each_move(move, migrator) {
		struct oz_cursor object;
		int ret;

		if (!is_any || !move->to || !move->step || oz_is_storage(move))
			continue;
		object = oz_cursor_of_object(zone, oz_layout_known(zone, move->type), oz_ptr(zone, move->to), move->size);
		ret = oz_cursor_scan(&object, OZ_SCAN_FUNCTIONS | OZ_SCAN_CONTENTS, check_function, migrator);
		if (ret)
			return oz_fail(ret, "object %#x of type '%s': %s", move->old.handle, move->step->plan->from->info.name,
				       oz_last_error());
	}
	return 0;
}
