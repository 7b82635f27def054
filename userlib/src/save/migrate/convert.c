// SPDX-License-Identifier: MIT
/*
 * Converting values by their plans. The new value starts as zeros, or as a copy if its layout is
 * the same. Each cursor called @from is in the save, and each @to in the new zone.
 */
#include "save/migrate/private.h"

static bool is_zero(const char *bytes, size_t size)
{
	return !size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1));
}

/*
 * The move of the storage that a container of the save has, or NULL if it has none. Storage that
 * two containers had would be converted twice, and nested, any number of times.
 */
static struct oz_move *claim_storage(struct oz_migrator *migrator, const struct oz_step *step,
				     const struct oz_cursor *from, bool is_sound)
{
	oz_ref storage = oz_is_container(from) ? oz_container_load(from->address) : 0;
	struct oz_move *move;

	if (!storage)
		return NULL;
	move = is_sound ? oz_move_at(migrator, (oz_handle)storage) : NULL;
	if (!move || move->old.handle != (oz_handle)storage || move->kind)
		return ERR_PTR(oz_fail(-EUCLEAN,
				       "it is damaged, or shares its storage, as after a copy by memcpy()"));
	move->kind = from->kind;
	move->step = step;
	return move;
}

/* Handles into the old storage of @move, if there is one, are to lead to @parts. */
static void lead_to(struct oz_move *move, const struct oz_parts *parts)
{
	if (!move)
		return;
	move->to = oz_handle_of(parts->first.zone, parts->first.address);
	move->size = parts->stride;
}

static int convert_bytes(struct oz_migrator *migrator, const struct oz_step *step,
			 const struct oz_cursor *from, const struct oz_cursor *to)
{
	struct oz_scalar bytes;
	struct oz_move *move = claim_storage(migrator, step, from, !oz_scalar_load(from, &bytes));
	struct oz_storage text = { .items = to->address };
	int ret = PTR_ERR_OR_ZERO(move);

	if (to->kind == OZ_TEXT)
		oz_container_store(to->address, 0);
	if (ret || !bytes.length)
		return ret;
	if (to->kind == OZ_TEXT)
		ret = oz_text_create(to->zone, migrator->root, bytes.as.bytes, (size_t)bytes.length,
				     &text);
	else
		ret = oz_scalar_store(to, &bytes);
	if (ret)
		return ret;
	if (to->kind == OZ_TEXT)
		oz_container_store(to->address, text.ref);
	if (move)
		move->to = oz_handle_of(to->zone, text.items);
	return 0;
}

/* A stale ref stays as it is. No other object has its serial, so it stays stale. */
static oz_ref convert_ref(const struct oz_migrator *migrator, oz_ref ref)
{
	const struct oz_move *move = oz_move_at(migrator, (oz_handle)ref);

	if (!move || oz_ref_to(&move->old) != ref || !move->to || move->old.type == OZ_TYPE_STORAGE)
		return ref;
	return oz_ref_make(move->to, move->old.serial);
}

/* It may lead into storage that has no place yet, so oz_convert_handles() finishes this. */
static int convert_handle(struct oz_migrator *migrator, const struct oz_cursor *from,
			  const struct oz_cursor *to)
{
	oz_handle handle, at = oz_handle_of(to->zone, to->address);

	memcpy(&handle, from->address, sizeof(handle));
	memcpy(to->address, &handle, sizeof(handle));
	return handle && oz_array_append(&migrator->handles, &at) ? oz_fail_memory() : 0;
}

static int convert_value(struct oz_migrator *migrator, const struct oz_step *step,
			 const struct oz_cursor *from, const struct oz_cursor *to);

/* @from and @to are the first of @count elements that lie side by side. */
static int convert_elements(struct oz_migrator *migrator, const struct oz_step *step,
			    const struct oz_cursor *from, const struct oz_cursor *to,
			    uint32_t count)
{
	int ret = 0;

	if (step->is_plain && !oz_kind_is_container(from->kind)) {
		memcpy(to->address, from->address, (size_t)count * to->size);
		return 0;
	}
	for (uint32_t i = 0; !ret && i < count; i++) {
		struct oz_cursor element = oz_cursor_nth(*from, i), target = oz_cursor_nth(*to, i);

		ret = convert_value(migrator, step, &element, &target);
	}
	return ret;
}

/* One side or both are a list, and any other is an array. */
static int convert_list(struct oz_migrator *migrator, const struct oz_step *step,
			const struct oz_cursor *from, const struct oz_cursor *to)
{
	struct oz_parts old, new;
	struct oz_move *move = claim_storage(migrator, step, from, oz_parts_open(from, &old));
	int ret = PTR_ERR_OR_ZERO(move);

	if (ret || (!move && !old.count))
		return ret;
	if (!to->count)
		ret = oz_list_create_like(to, migrator->root, &old, move != NULL, &new);
	else if (!oz_parts_open(to, &new) || old.count > new.count)
		ret = oz_fail(-ERANGE, "its %u elements do not fit an array of %u", old.count,
			      to->count);
	if (ret)
		return ret;
	lead_to(move, &new);
	if (!step->is_plain)
		memset(new.first.address, 0, (size_t)old.count * new.stride);
	return convert_elements(migrator, step, &old.first, &new.first, old.count);
}

/* A key keeps its @slot, and so the map its order, unless the keys change their kind. */
static int convert_key(struct oz_migrator *migrator, const struct oz_step *step,
		       const struct oz_parts *old, const struct oz_parts *new, uint32_t *slot)
{
	struct oz_cursor from = oz_key_at(old, *slot), to = oz_key_at(new, *slot);
	uint64_t number;
	int ret;

	if (from.kind == OZ_TEXT)
		return convert_bytes(migrator, step, &from, &to);
	if (from.kind == to.kind) {
		oz_copy_small(to.address, from.address, to.size);
		return 0;
	}
	to.address = &number;
	ret = oz_number_convert(&from, &to);
	if (ret)
		return ret;
	*slot = oz_map_place(&new->storage, &number);
	oz_copy_small(oz_key_at(new, *slot).address, &number, to.size);
	return 0;
}

static int convert_map(struct oz_migrator *migrator, const struct oz_step *step,
		       const struct oz_cursor *from, const struct oz_cursor *to)
{
	struct oz_parts old, new;
	struct oz_move *move = claim_storage(migrator, step, from, oz_parts_open(from, &old));
	struct oz_cursor element, target;
	int ret;

	if (IS_ERR(move) || !move)
		return PTR_ERR(move);
	ret = oz_map_create_like(to, migrator->root, &old, &new);
	if (!ret && old.key_kind == new.key_kind)
		lead_to(move, &new);
	for (uint32_t i = 0; !ret && i < old.slots; i++) {
		uint32_t slot = i;

		if (!oz_part_at(&old, i, &element))
			continue;
		ret = convert_key(migrator, step, &old, &new, &slot);
		if (ret)
			return ret;
		oz_part_at(&new, slot, &target);
		ret = convert_value(migrator, step, &element, &target);
	}
	return ret;
}

/* Neither is an array. */
static int convert_value(struct oz_migrator *migrator, const struct oz_step *step,
			 const struct oz_cursor *from, const struct oz_cursor *to)
{
	enum oz_form form = oz_kind_form(from->kind);

	if (form == OZ_FORM_LIST)
		return convert_list(migrator, step, from, to);
	if (form == OZ_FORM_MAP)
		return convert_map(migrator, step, from, to);
	if (step->is_plain) {
		oz_copy_small(to->address, from->address, to->size);
		return 0;
	}
	switch (form) {
	case OZ_FORM_STRUCT:
		return oz_convert_struct(migrator, step->plan, from->address, to->address);
	case OZ_FORM_BYTES:
		return convert_bytes(migrator, step, from, to);
	case OZ_FORM_REF:
		oz_container_store(to->address,
				   convert_ref(migrator, oz_container_load(from->address)));
		return 0;
	case OZ_FORM_HANDLE:
		return convert_handle(migrator, from, to);
	default:
		return oz_number_convert(from, to);
	}
}

/* A field that is no array counts as an array of one. */
static int convert_field(struct oz_migrator *migrator, const struct oz_step *step,
			 const struct oz_cursor *from, const struct oz_cursor *to)
{
	uint32_t had = MAX(from->count, 1), count = MIN(had, MAX(to->count, 1));

	if (!step->has_rule)
		return oz_fail(-EPROTOTYPE,
			       "no rule makes %s of %s; rename the field to nothing, and fill it in a hook",
			       oz_field_text(migrator->options->schema, step->to).text,
			       oz_field_text(from->zone, step->from).text);
	if (!from->count && !to->count)
		return convert_value(migrator, step, from, to);
	if (oz_field_is(step->from, OZ_LIST) != oz_field_is(step->to, OZ_LIST))
		return convert_list(migrator, step, from, to);
	if (!is_zero(oz_cursor_nth(*from, count).address, (size_t)(had - count) * from->size))
		return oz_fail(-ERANGE,
			       "it now has only %u of its %u elements, and the rest are not all zeros",
			       count, had);
	return convert_elements(migrator, step, from, to, count);
}

/* Carry out a step on the structs at @old and @new. */
static int convert_or_leave(struct oz_migrator *migrator, const struct oz_step *step, void *old,
			    void *new)
{
	uint32_t handles = migrator->handles.count;
	struct oz_cursor from, to;
	int ret;

	oz_cursor_field(migrator->public.old, old, step->from, &from);
	oz_cursor_field(migrator->public.zone, new, step->to, &to);
	ret = convert_field(migrator, step, &from, &to);
	if (!step->is_optional || (ret != -ERANGE && ret != -EPROTOTYPE))
		return ret;
	migrator->handles.count = handles;
	oz_cursor_release(&to);
	memset(to.address, 0, oz_cursor_bytes(&to));
	return 0;
}

/*
 * Bytes that no field describes have no place in a type that has changed. A gap that is shorter
 * than the alignment of what follows is only padding.
 */
static int check_gaps(struct oz_zone *old, const struct oz_plan *plan, const char *from)
{
	uint32_t start = 0;

	for (uint32_t i = 0; i <= plan->count; i++) {
		const struct oz_field *field = i < plan->count ? plan->steps[i].from : NULL;
		uint32_t end = field ? field->offset : plan->from->info.size;

		if (!is_zero(from + start, end - start) &&
		    end - start >= (field ? oz_kind_align(old, field->kind) : plan->from->align))
			return oz_fail(-EPROTOTYPE,
				       "type '%s' has changed, and no field describes its bytes %u to %u; rename its field \"\" to nothing, and copy them in a hook",
				       plan->from->info.name, start, end - 1);
		if (field)
			start = end + oz_field_bytes(field);
	}
	return 0;
}

int oz_convert_struct(struct oz_migrator *migrator, const struct oz_plan *plan, void *from,
		      void *to)
{
	int ret = 0;

	if (plan->is_same)
		memcpy(to, from, plan->from->info.size);
	else if (!plan->may_lose_bytes)
		ret = check_gaps(migrator->public.old, plan, from);
	if (ret || plan->is_plain)
		return ret;
	for (const struct oz_step *step = plan->steps; step < plan->steps + plan->count; step++) {
		ret = step->to ? convert_or_leave(migrator, step, from, to) : 0;
		if (ret)
			return oz_fail(ret, "field '%s' of type '%s': %s", step->from->name,
				       plan->from->info.name, oz_last_error());
	}
	return 0;
}
