// SPDX-License-Identifier: MIT
/* Naming a value of the save that has been refused. It is searched for, so that converting need keep no path. */
#include "save/migrate/private.h"

/* Text keys are cut to this many bytes. */
#define LONGEST_KEY 60

/**
 * struct search - for a value within an object
 * @fault: the value
 * @path: from the object to the part that is being searched
 * @type: the innermost type on the way to @fault that an entry can name, once it has been found
 * @field: the field of that type
 * @budget: how many more containers may be opened. Damaged ones can share their storage.
 */
struct search {
	const struct oz_cursor *fault;
	struct oz_buffer path;
	const struct oz_layout *type;
	const struct oz_field *field;
	uint32_t budget;
};

static bool is_fault(const struct search *search, const struct oz_cursor *value)
{
	return value->address == search->fault->address && value->kind == search->fault->kind &&
	       oz_detail_of(value)->bit_shift == oz_detail_of(search->fault)->bit_shift &&
	       value->count <= search->fault->count;
}

static void print_key(struct oz_buffer *path, const struct oz_cursor *key)
{
	struct oz_scalar scalar;
	uint32_t length;

	OZ_KEEP_ERROR;
	if (oz_scalar_load(key, &scalar) || scalar.form >= OZ_FORM_STRUCT)
		return oz_buffer_printf(path, "[...]");
	if (scalar.form == OZ_FORM_BYTES)
		return oz_buffer_printf(path, "[\"%.*s\"]", (int)MIN(scalar.length, LONGEST_KEY), scalar.as.bytes);
	oz_buffer_printf(path, "[");
	length = path->bytes.count;
	oz_enum_print(path, key, scalar.as.bits);
	if (path->bytes.count == length)
		oz_buffer_printf(path, scalar.form == OZ_FORM_SIGNED ? "%lld" : "%llu", (long long)scalar.as.bits);
	oz_buffer_printf(path, "]");
}

static bool find(struct search *search, const struct oz_cursor *value);

static bool find_in_part(struct search *search, const struct oz_parts *parts, uint32_t slot)
{
	const struct oz_field *field = parts->type ? oz_layout_nth(parts->type, slot) : NULL;
	struct oz_cursor part, key = { .address = NULL };

	if (!oz_part_at(parts, slot, &part))
		return false;
	if (parts->key_kind) {
		key = oz_key_at(parts, slot);
		print_key(&search->path, &key);
	} else if (!field) {
		oz_buffer_printf(&search->path, "[%u]", slot);
	} else if (parts->type->purpose != OZ_FOR_OPTIONAL) {
		oz_buffer_printf(&search->path, ".%s", field->name);
	}
	if (!(key.address && find(search, &key)) && !find(search, &part))
		return false;
	if (field && !search->field && !parts->type->purpose) {
		search->type = oz_declarer_of(parts->type, field);
		search->field = field;
	}
	return true;
}

static bool find(struct search *search, const struct oz_cursor *value)
{
	uintptr_t offset = (uintptr_t)search->fault->address - (uintptr_t)value->address;
	uint32_t length = search->path.bytes.count;
	struct oz_parts parts;

	if (is_fault(search, value))
		return true;
	if (offset >= oz_cursor_bytes(value) && !oz_kind_has_containers(value->zone, value->kind))
		return false;
	oz_assert(value->address);
	if (oz_is_container(value) && (!oz_container_load(value->address) || !search->budget || !search->budget--))
		return false;
	if (!oz_parts_open(value, &parts))
		return false;
	for (uint32_t slot = 0; slot < parts.slots; slot++) {
		if (find_in_part(search, &parts, slot))
			return true;
		search->path.bytes.count = length;
	}
	return false;
}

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
	struct search search = { .fault = fault, .budget = migrator->moves.count };
	const struct oz_move *move = fault->address ? root_of(migrator, fault->address) : NULL;
	struct oz_zone *old = migrator->public.old;
	const struct oz_layout *type;
	struct oz_cursor object;
	OZ_SCOPED_BUFFER(remedy);

	if (!move)
		return error;
	type = oz_layout_known(old, move->old.type);
	object = oz_cursor_of_object(old, type, oz_ptr(old, move->old.handle), move->old.size);
	find(&search, &object);
	if (search.field && oz_is_misfit(error) && !strstr(oz_last_error(), "NULL }"))
		oz_buffer_printf(&remedy, "; leave it to a hook with { \"%s\", \"%s\", NULL }", search.type->info.name,
				 search.field->name);
	error = oz_fail(error, "object %#x: %s%.*s: %s%s", move->old.handle, move->step->plan->from->info.name,
			(int)search.path.bytes.count, oz_buffer_text(&search.path), oz_last_error(), oz_buffer_text(&remedy));
	oz_buffer_free(&search.path);
	return error;
}
