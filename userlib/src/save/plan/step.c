// SPDX-License-Identifier: MIT
/* The rules: how a value of one kind becomes a value of another. */
#include "save/migrate/private.h"

static uint32_t width_of(const struct oz_cursor *value)
{
	return oz_detail_of(value)->bit_width;
}

static bool is_list(const struct oz_cursor *value)
{
	return oz_form_of(value) == OZ_FORM_LIST;
}

static bool is_optional(const struct oz_cursor *value)
{
	return oz_role_of(value) == OZ_ROLE_OPTIONAL;
}

/* For values that have no parts. */
static bool have_same_bits(const struct oz_cursor *one, const struct oz_cursor *other)
{
	return one->size == other->size && width_of(one) == width_of(other) &&
	       oz_detail_of(one)->bit_shift == oz_detail_of(other)->bit_shift;
}

/* Make @step one whose action is all that there is to say. */
static int make_simple(struct oz_step *step, enum oz_action action)
{
	bool is_alike = step->from.kind == step->to.kind && have_same_bits(&step->from, &step->to);

	step->action = action;
	step->is_plain = is_alike && action != OZ_CONVERT_LINK && step->from.kind != OZ_TEXT;
	step->is_changed = !is_alike;
	step->is_in_place = have_same_bits(&step->from, &step->to) &&
			    (step->from.kind == OZ_TEXT) == (step->to.kind == OZ_TEXT);
	step->keeps_zeros = true;
	/* A bit-field shares its bytes, so it is stored as a number. */
	if (step->is_plain && !width_of(&step->from))
		step->action = OZ_COPY;
	return 0;
}

static int make_number(struct oz_migrator *migrator, struct oz_step *step)
{
	const struct oz_detail *from = oz_detail_of(&step->from), *to = oz_detail_of(&step->to);

	if (from->names && to->names && from->role != to->role)
		return 0;
	make_simple(step, OZ_CONVERT_NUMBER);
	return from->names && to->names ? oz_enum_step(migrator, step) : 0;
}

/* Today's name for a type that a link leads to. The save need not have that type. */
static const char *target_today(struct oz_migrator *migrator, const char *name)
{
	const struct oz_layout *type = oz_layout_named(migrator->public.old, name);
	struct oz_fate fate;

	if (type)
		return migrator->matches[type->id].to ? migrator->matches[type->id].to->info.name : name;
	OZ_KEEP_ERROR;
	return oz_fate_of(migrator, &(struct oz_names){ NULL, NULL }, name, &fate) ? name : fate.name;
}

/* A number may change its kind together with the handles that lead to it. */
static bool targets_agree(struct oz_migrator *migrator, const struct oz_detail *from, const struct oz_detail *to)
{
	const struct oz_layout *type;
	const char *name;

	if (!from->target || !to->target)
		return true;
	if (from->target != OZ_STRUCT || to->target != OZ_STRUCT)
		return from->target == to->target ||
		       (oz_form_is_number(oz_kind_form(from->target)) && oz_form_is_number(oz_kind_form(to->target)));
	name = target_today(migrator, from->target_name);
	type = oz_layout_named(migrator->options->schema, name);
	while (type && strcmp(name, to->target_name) != 0) {
		type = type->parent;
		name = type ? type->info.name : name;
	}
	return !strcmp(name, to->target_name);
}

/* Take over what holds for @step's parts. Returns false if there is no rule for those. */
static bool inherit(struct oz_step *step, enum oz_action action, const struct oz_step *inner)
{
	if (inner->action == OZ_NO_RULE)
		return false;
	step->action = action;
	step->inner = inner;
	step->is_in_place = inner->is_in_place;
	step->is_changed = inner->is_changed;
	step->keeps_zeros = true;
	return true;
}

static uint32_t dimensions_of(struct oz_cursor value, bool counts_lists)
{
	uint32_t count = 0;

	for (; value.count || (counts_lists && is_list(&value)); count++)
		value = oz_element_of(&value);
	return count;
}

/* Step into a sequence, and return its length, or 0 for a list. */
static uint32_t enter(struct oz_cursor *value, bool is_flat)
{
	uint32_t length = is_flat ? value->count : oz_array_length(value);

	do
		*value = oz_element_of(value);
	while (is_flat && value->count);
	return length;
}

static int make_sequence(struct oz_migrator *migrator, struct oz_step *step)
{
	struct oz_cursor from = step->from, to = step->to;
	uint32_t from_depth = dimensions_of(from, true), to_depth = dimensions_of(to, true);
	/* A description that has no rows only says less than one that has. */
	bool is_flat = from.count && to.count && dimensions_of(from, false) != dimensions_of(to, false) &&
		       from_depth != to_depth;
	const struct oz_step *inner;

	if (is_flat ? from.count != to.count :
		      from_depth != to_depth && !(from_depth > to_depth ? from.count : to.count))
		return 0;
	step->from_length = is_flat || from_depth >= to_depth ? enter(&from, is_flat) : 1;
	step->to_length = is_flat || to_depth >= from_depth ? enter(&to, is_flat) : 1;
	inner = oz_step_for(migrator, &from, &to);
	if (IS_ERR(inner) || !inherit(step, OZ_CONVERT_SEQUENCE, inner))
		return PTR_ERR_OR_ZERO(inner);

	step->is_in_place &= step->from_length == step->to_length;
	step->is_changed |= step->from.count != step->to.count || step->from_length != step->to_length;
	step->is_plain = inner->is_plain && step->from_length && step->from_length == step->to_length;
	if (step->is_plain && !width_of(&from))
		step->action = OZ_COPY;
	step->needs_defaults = step->to_length && (inner->needs_defaults || step->from_length < step->to_length);
	step->keeps_zeros = !step->needs_defaults && (!step->from_length || (step->to_length && inner->keeps_zeros));
	return 0;
}

static const struct oz_step *step_between(struct oz_migrator *migrator, struct oz_cursor from, struct oz_cursor to)
{
	return oz_step_for(migrator, &from, &to);
}

static int make_map(struct oz_migrator *migrator, struct oz_step *step)
{
	const struct oz_step *inner, *key = step_between(migrator, oz_key_of(&step->from), oz_key_of(&step->to));

	if (IS_ERR(key) || key->action == OZ_NO_RULE)
		return PTR_ERR_OR_ZERO(key);
	inner = step_between(migrator, oz_element_of(&step->from), oz_element_of(&step->to));
	if (IS_ERR(inner) || !inherit(step, OZ_CONVERT_MAP, inner))
		return PTR_ERR_OR_ZERO(inner);
	step->key = key;
	step->is_changed |= key->is_changed;
	step->is_in_place &= oz_keeps_hashes(step);
	return 0;
}

static struct oz_cursor unwrap(const struct oz_cursor *value)
{
	return is_optional(value) ? oz_member_of(value, oz_kind_layout(value->zone, value->kind), 0) : *value;
}

/* Only one of the two is an optional. */
static int make_optional(struct oz_migrator *migrator, struct oz_step *step)
{
	const struct oz_step *inner = step_between(migrator, unwrap(&step->from), unwrap(&step->to));

	if (IS_ERR(inner) || !inherit(step, OZ_CONVERT_OPTIONAL, inner))
		return PTR_ERR_OR_ZERO(inner);
	step->is_in_place = false;
	step->is_changed = true;
	step->keeps_zeros = false;
	return 0;
}

/*
 * Opaque bytes may mean anything, so they can only be copied. Their least kind gives their size,
 * and an array of them can grow.
 */
static int make_opaque(struct oz_step *step)
{
	uint32_t had = oz_cursor_bytes(&step->from), has = oz_cursor_bytes(&step->to);

	if (OZ_KIND_BASE(step->from.kind) != OZ_KIND_BASE(step->to.kind) || had > has ||
	    !have_same_bits(&step->from, &step->to) || oz_kind_has_containers(step->to.zone, step->to.kind))
		return 0;
	step->action = width_of(&step->from) ? OZ_CONVERT_NUMBER : OZ_COPY;
	step->is_plain = had == has;
	step->is_in_place = had == has;
	step->is_changed = had != has;
	step->keeps_zeros = true;
	return 0;
}

static int make_step(struct oz_migrator *migrator, struct oz_step *step)
{
	enum oz_form from = oz_form_of(&step->from), to = oz_form_of(&step->to);

	if (oz_role_of(&step->from) == OZ_ROLE_OPAQUE)
		return make_opaque(step);
	if (is_optional(&step->from) != is_optional(&step->to))
		return make_optional(migrator, step);
	if (from == OZ_FORM_ARRAY || from == OZ_FORM_LIST || to == OZ_FORM_ARRAY || to == OZ_FORM_LIST)
		return make_sequence(migrator, step);
	if (oz_form_is_number(from) && oz_form_is_number(to))
		return make_number(migrator, step);
	if (from != to)
		return 0;
	switch (from) {
	case OZ_FORM_MAP:
		return make_map(migrator, step);
	case OZ_FORM_BYTES:
		return make_simple(step, OZ_CONVERT_BYTES);
	case OZ_FORM_HANDLE:
	case OZ_FORM_REF:
		if (!targets_agree(migrator, oz_detail_of(&step->from), oz_detail_of(&step->to)))
			return 0;
		make_simple(step, OZ_CONVERT_LINK);
		step->is_changed |= oz_is_pointer(&step->from) != oz_is_pointer(&step->to);
		return 0;
	default:
		return make_simple(step, OZ_COPY);
	}
}

/* Where there is no rule, that is the step's action. Kinds nest only so deep, which bounds the recursion. */
const struct oz_step *oz_step_for(struct oz_migrator *migrator, const struct oz_cursor *from,
				  const struct oz_cursor *to)
{
	struct oz_step *step;
	int ret;

	if (oz_form_of(from) == OZ_FORM_STRUCT && oz_form_of(to) == OZ_FORM_STRUCT &&
	    oz_role_of(from) != OZ_ROLE_OPAQUE && is_optional(from) == is_optional(to))
		return migrator->struct_step(migrator, from, to);
	step = oz_chain_alloc(&migrator->memory, sizeof(*step));
	if (!step)
		return ERR_PTR(oz_fail_memory());
	*step = (struct oz_step){ .from = *from, .to = *to, .is_changed = true };
	ret = make_step(migrator, step);
	return ret ? ERR_PTR(ret) : step;
}
