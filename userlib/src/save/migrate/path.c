// SPDX-License-Identifier: MIT
/* Naming a value of the save that has been refused. */
#include "save/migrate/private.h"

/* The move of the object that has @address in it or in its containers. */
static const struct oz_move *root_of(const struct oz_migrator *migrator, const void *address)
{
	struct oz_zone *old = migrator->public.old;
	const struct oz_move *move = oz_move_at(migrator, oz_handle_of(old, address));

	if (move && oz_is_storage(move))
		move = oz_move_at(migrator, (oz_handle)((struct oz_storage_ *)oz_ptr(old, move->old.handle))->root);
	return move && !oz_is_storage(move) && move->step ? move : NULL;
}

/* Add the place of @fault to the message of @error, and the entry that would allow the load. */
int oz_fail_value(const struct oz_migrator *migrator, int error, const struct oz_cursor *fault)
{
	struct oz_trail search = { .sought = fault, .budget = migrator->moves.count };
	const struct oz_move *move = fault->address ? root_of(migrator, fault->address) : NULL;
	struct oz_zone *old = migrator->public.old;
	const struct oz_layout *type;
	struct oz_cursor object;
	OZ_SCOPED_BUFFER(remedy);

	if (!move)
		return error;
	type = oz_layout_known(old, move->old.type);
	object = oz_cursor_of_object(old, type, oz_ptr(old, move->old.handle), move->old.size);
	oz_trail_find(&search, &object);
	if (search.field && oz_is_misfit(error) && !strstr(oz_last_error(), "NULL }"))
		oz_buffer_printf(&remedy, "; leave it to a hook with { \"%s\", \"%s\", NULL }", search.type->info.name,
				 search.field->name);
	error = oz_fail(error, "object %#x: %s%.*s: %s%s", move->old.handle, move->step->plan->from->info.name,
			(int)search.path.bytes.count, oz_buffer_text(&search.path), oz_last_error(), oz_buffer_text(&remedy));
	oz_buffer_free(&search.path);
	return error;
}
