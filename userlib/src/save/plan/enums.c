// SPDX-License-Identifier: MIT
/* Enums and flags, whose values go by name. */
#include "save/migrate/private.h"
#include "type/text/text.h"

/* The successor of an enumerator that an entry gives up. A flag is then just left out. */
static const struct oz_enumerator given_up;

static bool is_flags(const struct oz_step *step)
{
	return step->from.detail->role == OZ_ROLE_FLAGS;
}

/* A name for no flags, or for several, says nothing that the others do not. */
static bool has_meaning(const struct oz_step *step, const struct oz_enumerator *enumerator)
{
	return !is_flags(step) || __builtin_popcountll((uint64_t)enumerator->value) == 1;
}

/* Of the names that the save has for one number, from @index on, the first that has a successor decides. */
static const struct oz_enumerator *successor_of(const struct oz_step *step, uint32_t index)
{
	const struct oz_enum *names = step->from.detail->names;
	const struct oz_enumerator *found = NULL;

	for (uint32_t i = index; i < names->count && names->by_value[i].value == names->by_value[index].value; i++) {
		if (step->successors[i] && step->successors[i] != &given_up)
			return step->successors[i];
		found = found ? found : step->successors[i];
	}
	return found;
}

static int pair_by_name(struct oz_migrator *migrator, struct oz_step *step)
{
	const struct oz_enum *old = step->from.detail->names, *new = step->to.detail->names;

	step->successors = oz_chain_alloc(&migrator->memory, old->count * sizeof(void *));
	if (!step->successors)
		return oz_fail_memory();
	for (uint32_t i = 0; i < old->count; i++) {
		struct oz_fate fate;
		int ret = oz_fate_of(migrator, &(struct oz_names){ .step = step }, old->by_value[i].name, &fate);

		if (ret)
			return ret;
		step->successors[i] = oz_enum_by_name(new, fate.name);
		if (fate.is_renamed && !step->successors[i])
			return oz_fail(-EINVAL, "'%s' of enum '%s' is renamed to '%s', which today's enum does not have",
				       old->by_value[i].name, old->label, fate.name);
		if (fate.is_given_up && !step->successors[i])
			step->successors[i] = &given_up;
		step->is_changed |= fate.is_renamed || step->successors[i] == &given_up;
	}
	return 0;
}

/* Complete a step between two enums, or two sets of flags, that has been made as one between numbers. */
int oz_enum_step(struct oz_migrator *migrator, struct oz_step *step)
{
	const struct oz_enum *old = step->from.detail->names;
	int ret = pair_by_name(migrator, step);
	uint32_t renumbered = 0;

	for (uint32_t i = 0; !ret && i < old->count; i++) {
		const struct oz_enumerator *enumerator = &old->by_value[i], *successor = successor_of(step, i);

		if (!has_meaning(step, enumerator) || (i && enumerator[-1].value == enumerator->value))
			continue;
		if (successor && successor != &given_up && successor->value == enumerator->value)
			continue;
		step->action = OZ_CONVERT_ENUM;
		step->is_plain = false;
		step->keeps_zeros &= enumerator->value != 0;
		renumbered += successor != NULL;
		step->is_changed |= successor && !oz_is_name_of_a_count(enumerator->name);
	}
	/* A trailing Count that moves alone is no change to the rest. */
	step->is_changed |= renumbered > 1;
	return ret;
}

static const char *name_of_zero(const struct oz_step *step)
{
	const struct oz_enumerator *zero = is_flags(step) ? NULL : oz_enum_by_value(step->to.detail->names, 0);

	return zero ? zero->name : "0";
}

static int convert_one(const struct oz_step *step, uint64_t number, uint64_t *result)
{
	const struct oz_enum *names = step->from.detail->names;
	const struct oz_enumerator *successor, *enumerator = oz_enum_by_value(names, number);

	*result = number;
	if (!enumerator) {
		if (!step->is_changed || !number)
			return 0;
		return oz_fail(-ERANGE, "%s%lld has no name in '%s', which has changed", is_flags(step) ? "flag " : "",
			       (long long)number, names->label);
	}
	successor = successor_of(step, (uint32_t)(enumerator - names->by_value));
	if (!successor)
		return oz_fail(-ERANGE,
			       "today's '%s' has no '%s'; rename that with { \"%s\", \"%s\", \"new name\" }, or make it %s with { \"%s\", \"%s\", NULL }",
			       step->to.detail->names->label, enumerator->name, names->label, enumerator->name,
			       name_of_zero(step), names->label, enumerator->name);
	*result = (uint64_t)successor->value;
	return 0;
}

/* Replace a @number of the save with today's. */
int oz_enum_convert(const struct oz_step *step, struct oz_scalar *number)
{
	uint64_t one, all = 0;
	int ret = 0;

	if (!is_flags(step)) {
		ret = convert_one(step, number->as.bits, &all);
		/* An enumerator's number is in the terms of its own enum. */
		if (all != number->as.bits)
			number->form = oz_kind_form(step->to.kind);
	}
	for (uint64_t rest = is_flags(step) ? number->as.bits : 0; !ret && rest; rest &= rest - 1) {
		ret = convert_one(step, rest & -rest, &one);
		all |= one;
	}
	number->as.bits = all;
	return ret;
}
