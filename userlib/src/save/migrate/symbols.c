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

/* The move of the record of a symbol whose signature changes; or NULL. */
static struct oz_move *record_to_change(const struct oz_migrator *migrator, oz_symbol symbol)
{
	struct objzone_block record;

	if (!oz_new_signature(migrator, symbol) || oz_cmd_find_record(migrator->public.old, &oz_symbol_kind, symbol, &record))
		return NULL;
	return oz_move_at(migrator, record.handle);
}

/* Give those records their new sizes, before they are placed. */
void oz_signatures_place(const struct oz_migrator *migrator)
{
	for (oz_symbol symbol = 1; symbol_of_save(migrator, symbol); symbol++) {
		struct oz_move *move = record_to_change(migrator, symbol);

		if (!move)
			continue;
		move->step = NULL;
		move->type = OZ_TYPE_SYMBOL;
		move->size = (uint32_t)(sizeof(struct oz_binding) + oz_symbol_kind.size(oz_new_signature(migrator, symbol)));
	}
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

/* The objects have been converted, so a field that is dropped no longer counts. */
int oz_signatures_write(struct oz_migrator *migrator)
{
	struct oz_zone *zone = migrator->public.zone;
	bool is_any = false;

	for (oz_symbol symbol = 1; symbol_of_save(migrator, symbol); symbol++) {
		const struct oz_move *move = record_to_change(migrator, symbol);

		if (!move || !move->to)
			continue;
		memset(oz_ptr(zone, move->to), 0, move->size);
		oz_symbol_kind.write(oz_new_signature(migrator, symbol), oz_ptr(zone, move->to + sizeof(struct oz_binding)));
		is_any = true;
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
