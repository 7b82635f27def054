// SPDX-License-Identifier: MIT
/*
 * Carrying steps out. Each @from is in the save, and each @to is in the new zone and starts as
 * zeros. @defaults is NULL, or has what an enclosing struct's defaults say of the value.
 */
#include "save/migrate/private.h"

/* The first bytes of @bits become the new form of the number or the enum at @from. */
static int convert_number(const struct oz_step *step, const void *from, uint64_t *bits)
{
	struct oz_cursor value = oz_cursor_at(step->from, from);
	struct oz_scalar number;
	int ret = oz_scalar_load(&value, &number);

	if (!ret && step->action == OZ_CONVERT_ENUM)
		ret = oz_enum_convert(step, &number);
	if (ret)
		return ret;
	*bits = number.as.bits;
	return step->is_plain || oz_number_encode(&number, &step->to, bits) ? 0 : oz_fail_fit(&number, &step->to);
}

static int note(struct oz_migrator *migrator, struct oz_array *list, const struct oz_step *step, const char *from,
		const char *to)
{
	const struct oz_pending pending = { step, oz_handle_of(migrator->public.old, from),
					    oz_handle_of(migrator->public.zone, to), migrator->is_given_up };

	return oz_array_append(list, &pending) ? oz_fail_memory() : 0;
}

static int convert_optional(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to)
{
	bool is_new = oz_role_of(&step->to) == OZ_ROLE_OPTIONAL;
	const struct oz_cursor *optional = is_new ? &step->to : &step->from;
	const struct oz_field *value = oz_kind_layout(optional->zone, optional->kind)->fields;

	if (is_new)
		to[value->choice->tag->offset] = 1;
	else if (!oz_is_selected(value, from))
		return oz_fail(-ERANGE, "it is empty, and is no longer optional");
	return oz_convert(migrator, step->inner, from, to, NULL);
}

/* The lengths of the migrator's lists. */
struct progress {
	uint32_t links;
	uint32_t inner;
	uint32_t claimed;
};

/* Undo what has been done to a value since @before, and leave it to the hook. */
static int leave(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
		 struct progress before)
{
	struct oz_cursor value = oz_new_value(migrator, step->to, to);
	struct oz_move **moves = migrator->claimed.items;

	for (uint32_t i = before.claimed; i < migrator->claimed.count; i++)
		moves[i]->serial = 0;
	migrator->links.count = before.links;
	migrator->inner.count = before.inner;
	migrator->fault.address = NULL;
	oz_cursor_release(&value);
	oz_value_zero(&value);
	return note(migrator, &migrator->left, step, from, to);
}

/* @from, @to and @defaults are the structs. */
static int convert_member(struct oz_migrator *migrator, const struct oz_member *member, const char *from, char *to,
			  const char *defaults)
{
	const struct progress before = { migrator->links.count, migrator->inner.count, migrator->claimed.count };
	const char *old = from + member->from->offset;
	bool was_given_up = migrator->is_given_up;
	char *new = to + member->to->offset;
	int ret = 0;

	if (!oz_is_selected(member->from, from))
		return 0;
	if (oz_is_selected(member->to, to)) {
		migrator->is_given_up |= member->is_given_up;
		ret = oz_convert(migrator, member->step, old, new,
				 defaults && !member->to->choice ? defaults + member->to->offset : NULL);
		migrator->is_given_up = was_given_up;
		return member->is_given_up && oz_is_misfit(ret) ? leave(migrator, member->step, old, new, before) : ret;
	}
	/* A field that has become a member of a union loses nothing if it is zeros. */
	if (member->is_given_up || (!oz_field_is_case(member->from) && oz_is_zero(old, oz_field_bytes(member->from))))
		return note(migrator, &migrator->left, member->step, old, new);
	migrator->fault = oz_cursor_at(member->step->from, old);
	return oz_fail(-EPROTOTYPE, "it has a value, and today's tag '%s' does not select it", member->to->choice->tag->name);
}

static int add_fields(struct oz_migrator *migrator, const struct oz_plan *plan, char *to, const char *defaults)
{
	const struct oz_field *const *added = plan->added.items;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < plan->added.count; i++) {
		struct oz_cursor value = oz_description_of(migrator->public.zone, added[i]);

		value.address = to + added[i]->offset;
		/* The members of a union wait for its tag. */
		if (!oz_field_is_case(added[i]))
			ret = oz_defaults_copy(migrator, &value, defaults + added[i]->offset);
	}
	return ret;
}

/* A new member of a union gets its default if the tag selects it both here and in the defaults. */
static int add_cases(struct oz_migrator *migrator, const struct oz_plan *plan, char *to, const char *defaults)
{
	const struct oz_field *const *added = plan->added.items;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < plan->added.count; i++) {
		struct oz_cursor value = oz_description_of(migrator->public.zone, added[i]);

		value.address = to + added[i]->offset;
		if (oz_field_is_case(added[i]) && oz_is_selected(added[i], to) && oz_is_selected(added[i], defaults))
			ret = oz_defaults_copy(migrator, &value, defaults + added[i]->offset);
	}
	return ret;
}

static int convert_struct(struct oz_migrator *migrator, const struct oz_plan *plan, const char *from, char *to,
			  const char *defaults)
{
	const struct oz_member *const *others = plan->others.items;
	const struct oz_run *run = plan->runs.items;
	int ret = 0;

	if (!defaults && plan->step.needs_defaults)
		defaults = oz_defaults_of(migrator, &plan->step.to);
	if (IS_ERR(defaults))
		return PTR_ERR(defaults);
	for (uint32_t left = plan->runs.count; !ret && left; left--, run++) {
		if (likely(run->mask == UINT8_MAX))
			ret = oz_copy_sparse(migrator, to + run->to, from + run->from, run->size);
		else
			((uint8_t *)to)[run->to] |= (uint8_t)((uint8_t)from[run->from] & run->mask);
	}
	if (!ret && defaults)
		ret = add_fields(migrator, plan, to, defaults);
	for (uint32_t i = 0; !ret && i < plan->others.count; i++)
		ret = convert_member(migrator, others[i], from, to, defaults);
	if (!ret && defaults && plan->to->has_unions)
		ret = add_cases(migrator, plan, to, defaults);
	return ret || likely(!plan->strays.count) ? ret : oz_gaps_convert(plan, from, to);
}

/* An object's own struct goes to the other hook. */
static int note_inner(struct oz_migrator *migrator, const struct oz_plan *plan, const char *from, const char *to)
{
	const struct oz_inner inner = { plan, migrator->root, oz_handle_of(migrator->public.old, from),
					oz_handle_of(migrator->public.zone, to), false };
	const struct oz_move *move = oz_move_at(migrator, inner.from);

	if (move && move->step == &plan->step)
		return 0;
	return oz_array_append(&migrator->inner, &inner) ? oz_fail_memory() : 0;
}

static int convert(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
		   const char *defaults)
{
	struct oz_cursor number;
	uint64_t bits;
	int ret;

	switch (step->action) {
	case OZ_CONVERT_NUMBER:
	case OZ_CONVERT_ENUM:
		ret = convert_number(step, from, &bits);
		number = oz_cursor_at(step->to, to);
		if (!ret)
			oz_number_put(&number, bits);
		return ret;
	case OZ_CONVERT_LINK:
		/* It may lead into storage that has no place yet. */
		return oz_load_bits(from, step->from.size) ? note(migrator, &migrator->links, step, from, to) : 0;
	case OZ_CONVERT_BYTES:
		return oz_convert_bytes(migrator, step, from, to);
	case OZ_CONVERT_SEQUENCE:
		return oz_convert_sequence(migrator, step, from, to, defaults);
	case OZ_CONVERT_MAP:
		return oz_convert_map(migrator, step, from, to);
	case OZ_CONVERT_OPTIONAL:
		return convert_optional(migrator, step, from, to);
	default:
		if (!step->plan || step->is_plain)
			return oz_copy_sparse(migrator, to, from, oz_cursor_bytes(&step->from));
		ret = convert_struct(migrator, step->plan, from, to, defaults);
		return ret || !oz_is_hooked(migrator, step->plan) ? ret : note_inner(migrator, step->plan, from, to);
	}
}

int oz_convert(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
	       const char *defaults)
{
	int ret = convert(migrator, step, from, to, defaults);

	if (unlikely(ret) && !migrator->fault.address)
		migrator->fault = oz_cursor_at(step->from, from);
	return ret;
}
