// SPDX-License-Identifier: MIT
/* Converting values by their plans. The new value starts as zeros, or as a copy if its layout is the same. */
#include "save/migrate/private.h"

static bool is_zero(const char *bytes, size_t size)
{
	return !size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1));
}

/*
 * Open a container of the save, and give the move of its storage, or NULL if it has none. Storage
 * that two containers had would be converted twice, and nested, any number of times.
 */
static struct oz_move *open_old(struct oz_migrator *migrator, const struct oz_step *step, uint32_t kind,
				const void *container, struct oz_storage *storage)
{
	bool is_sound = oz_storage_open_as(migrator->public.old, kind, container, storage);
	struct oz_move *move = is_sound && storage->ref ? oz_move_at(migrator, (oz_handle)storage->ref) : NULL;

	if (is_sound && !storage->ref)
		return NULL;
	if (!move || move->old.handle != (oz_handle)storage->ref || move->kind)
		return ERR_PTR(oz_fail(-EUCLEAN, "it is damaged, or shares its storage, as after a copy by memcpy()"));
	move->kind = kind;
	move->step = step;
	return move;
}

static int convert_text(struct oz_migrator *migrator, const struct oz_step *step, uint32_t from_kind, const char *from,
			uint32_t to_kind, char *to)
{
	struct oz_storage text = { .items = (char *)from };
	struct oz_move *move = from_kind == OZ_TEXT ? open_old(migrator, step, OZ_TEXT, from, &text) : NULL;
	uint32_t length = from_kind == OZ_TEXT ? text.count : (uint32_t)strnlen(from, step->from_size);
	int ret = PTR_ERR_OR_ZERO(move);

	if (ret || !length) {
		memset(to, 0, to_kind == OZ_TEXT ? sizeof(oz_ref) : 0);
		return ret;
	}
	if (to_kind == OZ_TEXT) {
		ret = oz_text_create(migrator->public.zone, migrator->root, text.items, length, &text);
		oz_container_store(to, ret ? 0 : text.ref);
		to = text.items;
	} else if (length >= step->to_size || memchr(text.items, 0, length)) {
		return oz_fail(-ERANGE, "its %u bytes do not fit string[%u], which ends at a NUL", length, step->to_size);
	} else {
		memcpy(to, text.items, length);
	}
	if (move && !ret)
		move->to = oz_handle_of(migrator->public.zone, to);
	return ret;
}

/* A stale ref stays as it is. No other object has its serial, so it stays stale. */
static oz_ref convert_ref(const struct oz_migrator *migrator, oz_ref ref)
{
	const struct oz_move *move = oz_move_at(migrator, (oz_handle)ref);

	if (!move || oz_ref_to(&move->old) != ref || !move->to || move->old.type == OZ_TYPE_STORAGE)
		return ref;
	return oz_ref_make(move->to, move->old.serial);
}

static int convert_element(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	oz_handle at = oz_handle_of(migrator->public.zone, to);

	if (step->is_plain) {
		oz_copy_small(to, from, step->to_size);
		return 0;
	}
	switch (OZ_KIND_BASE(step->from_kind)) {
	case OZ_STRUCT:
		return oz_convert_struct(migrator, step->plan, from, to);
	case OZ_STRING:
	case OZ_TEXT:
		return convert_text(migrator, step, step->from_kind, from, step->to_kind, to);
	case OZ_REF:
		oz_container_store(to, convert_ref(migrator, oz_container_load(from)));
		return 0;
	case OZ_HANDLE:
		/* It may lead into storage that has no place yet. */
		memcpy(to, from, sizeof(oz_handle));
		return !is_zero(from, sizeof(oz_handle)) && oz_array_append(&migrator->handles, &at) ? oz_fail_memory() : 0;
	default:
		return oz_convert_number(step->from_kind, from, step->to_kind, to);
	}
}

static int convert_elements(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
			    uint32_t count)
{
	int ret = 0;

	if (step->is_plain && count)
		memcpy(to, from, (size_t)count * step->to_size);
	for (uint32_t i = 0; !step->is_plain && !ret && i < count; i++)
		ret = convert_element(migrator, step, from + i * step->from_size, to + i * step->to_size);
	return ret;
}

/* Make the storage of the container at @to, for @slots elements, of which the first @cleared are zeros. */
static int create(struct oz_migrator *migrator, uint32_t kind, void *to, uint32_t slots, uint32_t cleared,
		  struct oz_storage *storage)
{
	struct oz_zone *zone = migrator->public.zone;
	int ret;

	oz_shape_of(zone, OZ_KIND_BASE(kind), kind, &storage->shape);
	storage->slots = slots;
	/* The analyzer cannot see that oz_fail() never gives 0. */
	if ((uint64_t)slots * storage->shape.stride > OBJZONE_ZONE_MAX)
		return oz_fail(-E2BIG, "its %u elements would not fit the largest zone", slots) ?: -E2BIG;
	ret = oz_storage_alloc(zone, (struct oz_site){ migrator->root, kind }, (uint64_t)slots * storage->shape.stride, storage);
	if (ret)
		return ret;
	memset(storage->items, 0, (size_t)cleared * storage->shape.stride);
	oz_container_store(to, storage->ref);
	return 0;
}

/* One side or both are a list, and any other is an array. A list keeps what it has reserved, in elements or in bytes. */
static int convert_list(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	struct oz_storage new, old = { .items = (char *)from, .count = step->from->count };
	struct oz_move *move = oz_field_is(step->from, OZ_LIST) ? open_old(migrator, step, step->from->kind, from, &old) : NULL;
	int ret = PTR_ERR_OR_ZERO(move);

	if (ret || (!move && !old.count))
		return ret;
	if (oz_field_is(step->to, OZ_LIST)) {
		ret = create(migrator, step->to->kind, to, move ? MAX(old.room / MAX(step->from_size, step->to_size), old.count) : old.count,
			     step->is_plain ? 0 : old.count, &new);
		if (ret)
			return ret;
		new.head->count = old.count;
		to = new.items;
	} else if (old.count > step->to->count) {
		return oz_fail(-ERANGE, "its %u elements do not fit an array of %u", old.count, step->to->count);
	}
	if (move)
		move->to = oz_handle_of(migrator->public.zone, to);
	return convert_elements(migrator, step, old.items, to, old.count);
}

/* Each key keeps its slot, and so the map its order, unless the keys change their kind. */
static int convert_slot(struct oz_migrator *migrator, const struct oz_step *step, const struct oz_storage *old,
			const struct oz_storage *new, uint32_t index)
{
	uint32_t from_key = OZ_KIND_KEY(old->shape.kind), to_key = OZ_KIND_KEY(new->shape.kind), tag;
	const char *from = old->items + index * old->shape.stride, *key = from + old->shape.key_offset;
	char converted[sizeof(uint64_t)], *to = new->items + index * new->shape.stride;
	int ret = 0;

	memcpy(&tag, from, sizeof(tag));
	if (from_key == to_key)
		memcpy(to, &tag, sizeof(tag));
	if (tag <= OZ_SLOT_REMOVED)
		return 0;
	if (from_key != to_key) {
		ret = oz_convert_number(from_key, key, to_key, converted);
		to = ret ? to : oz_map_place(new, converted);
		key = converted;
	}
	if (to_key == OZ_TEXT)
		ret = convert_text(migrator, step, OZ_TEXT, key, OZ_TEXT, to + new->shape.key_offset);
	else if (!ret)
		oz_copy_small(to + new->shape.key_offset, key, new->shape.key_size);
	return ret ?: convert_element(migrator, step, from + old->shape.value_offset, to + new->shape.value_offset);
}

static int convert_map(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	struct oz_storage old, new;
	struct oz_move *move = open_old(migrator, step, step->from->kind, from, &old);
	int ret;

	if (IS_ERR(move) || !move)
		return PTR_ERR(move);
	ret = create(migrator, step->to->kind, to, old.slots, old.slots, &new);
	if (ret)
		return ret;
	new.head->count = old.count;
	*oz_table_of(&new) = *oz_table_of(&old);
	if (OZ_KIND_KEY(old.shape.kind) == OZ_KIND_KEY(new.shape.kind))
		move->to = oz_handle_of(migrator->public.zone, new.items);
	else
		*oz_table_of(&new) = (struct oz_table){ .slots = old.slots, .used = old.count };
	for (uint32_t i = 0; !ret && i < old.slots; i++)
		ret = convert_slot(migrator, step, &old, &new, i);
	return ret;
}

static int convert_field(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	uint32_t had = MAX(step->from->count, 1), count = MIN(had, MAX(step->to->count, 1));
	int ret = 0;

	if (!step->has_rule)
		return oz_fail(-EPROTOTYPE,
			       "no rule makes %s of %s; rename the field to nothing, and fill it in a hook",
			       oz_field_text(migrator->options->schema, step->to).text,
			       oz_field_text(migrator->public.old, step->from).text);
	if (oz_field_is(step->from, OZ_LIST) != oz_field_is(step->to, OZ_LIST))
		return convert_list(migrator, step, from, to);
	if (!is_zero(from + count * step->from->size, (size_t)(had - count) * step->from->size))
		return oz_fail(-ERANGE, "it now has only %u of its %u elements, and the rest are not all zeros", count, had);
	if (!oz_field_is(step->from, OZ_LIST) && !oz_field_is(step->from, OZ_MAP))
		return convert_elements(migrator, step, from, to, count);
	for (uint32_t i = 0; !ret && i < count; i++, from += sizeof(oz_ref), to += sizeof(oz_ref))
		ret = (oz_field_is(step->from, OZ_MAP) ? convert_map : convert_list)(migrator, step, from, to);
	return ret;
}

static int convert_or_leave(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	uint32_t handles = migrator->handles.count;
	int ret = convert_field(migrator, step, from, to);

	if (!step->is_optional || (ret != -ERANGE && ret != -EPROTOTYPE))
		return ret;
	migrator->handles.count = handles;
	for (uint32_t offset = 0; offset < oz_field_bytes(step->to); offset += step->to->size)
		oz_value_release(migrator->public.zone, step->to->kind, to + offset);
	memset(to, 0, oz_field_bytes(step->to));
	return 0;
}

/*
 * Bytes that no field describes have no place in a type that has changed. A gap that is shorter
 * than the alignment of what follows is only padding.
 */
static int check_gaps(struct oz_zone *old, const struct oz_plan *plan, const char *from)
{
	uint32_t start = 0;

	for (uint32_t i = 0; i <= plan->count && !plan->may_lose_bytes; i++) {
		const struct oz_field *field = i < plan->count ? plan->steps[i].from : NULL;
		uint32_t end = field ? field->offset : plan->from->info.size;
		uint32_t align = !field ? plan->from->align : oz_field_is(field, OZ_STRUCT) ? oz_kind_layout(old, field->kind)->align :
										       oz_kinds[OZ_KIND_BASE(field->kind)].align;

		if (end - start >= align && !is_zero(from + start, end - start))
			return oz_fail(-EPROTOTYPE, "type '%s' has changed, and no field describes its bytes %u to %u; rename its field \"\" to nothing, and copy them in a hook",
				       plan->from->info.name, start, end - 1);
		start = field ? end + oz_field_bytes(field) : end;
	}
	return 0;
}

int oz_convert_struct(struct oz_migrator *migrator, const struct oz_plan *plan, const char *from, char *to)
{
	int ret = plan->is_same ? 0 : check_gaps(migrator->public.old, plan, from);

	if (plan->is_same)
		memcpy(to, from, plan->from->info.size);
	for (const struct oz_step *step = plan->steps; !ret && !plan->is_plain && step < plan->steps + plan->count; step++) {
		ret = step->to ? convert_or_leave(migrator, step, from + step->from->offset, to + step->to->offset) : 0;
		if (ret)
			ret = oz_fail(ret, "field '%s' of type '%s': %s", step->from->name, plan->from->info.name, oz_last_error());
	}
	return ret;
}
