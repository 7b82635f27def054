// SPDX-License-Identifier: MIT
/* Pairing a save's types and fields with today's, by name. */
#include "save/migrate/private.h"

static bool is_today(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	return plan->to == migrator->matches[plan->from->id].to;
}

static int match_field(struct oz_migrator *migrator, struct oz_plan *plan, uint32_t index)
{
	struct oz_cursor from = oz_member_of(&plan->step.from, plan->from, index), to;
	const struct oz_names names = { .plan = plan };
	struct oz_member *member = &plan->members[index];
	const struct oz_step *step;
	struct oz_fate fate;
	int ret;

	member->from = oz_layout_nth(plan->from, index);
	ret = oz_fate_of(migrator, &names, member->from->name, &fate);
	if (ret)
		return ret;
	member->to = oz_layout_field(plan->to, fate.name);
	member->is_given_up = fate.is_given_up || (fate.is_renamed && oz_is_given_up(migrator, &names, fate.name));
	plan->step.is_changed |= fate.is_renamed;
	if (!member->to && fate.is_renamed && is_today(migrator, plan))
		return oz_fail(-EINVAL, "field '%s' of type '%s' is renamed to '%s', which today's type does not have%s",
			       member->from->name, plan->from->info.name, fate.name,
			       strchr(fate.name, '.') ? "; to move it into a struct, drop it and have a hook copy it" : "");
	if (!member->to)
		return 0;

	to = oz_member_of(&plan->step.to, plan->to, oz_index_of(plan->to, member->to));
	step = oz_step_for(migrator, &from, &to);
	if (IS_ERR(step))
		return PTR_ERR(step);
	member->step = step->action == OZ_NO_RULE ? NULL : step;
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see the clean-ups */
/* A field that may be dropped is, if another is renamed to its name. */
static int yield_to_renames(struct oz_plan *plan)
{
	bool *is_taken OZ_CLEANUP(oz_free_memory) = calloc(oz_layout_count(plan->to) + 1, sizeof(*is_taken));
	struct oz_member *member;

	if (!is_taken)
		return oz_fail_memory();
	for (member = plan->members; member < plan->members + plan->count; member++) {
		if (member->to && strcmp(member->from->name, member->to->name) != 0)
			is_taken[oz_index_of(plan->to, member->to)] = true;
	}
	for (member = plan->members; member < plan->members + plan->count; member++) {
		if (member->to && member->is_given_up && is_taken[oz_index_of(plan->to, member->to)] &&
		    !strcmp(member->from->name, member->to->name)) {
			member->to = NULL;
			member->step = NULL;
		}
	}
	return 0;
}

static int list_added(struct oz_plan *plan)
{
	uint32_t count = oz_layout_count(plan->to);
	bool *is_filled OZ_CLEANUP(oz_free_memory) = calloc(count + 1, sizeof(*is_filled));

	if (!is_filled)
		return oz_fail_memory();
	for (const struct oz_member *member = plan->members; member < plan->members + plan->count; member++) {
		if (!member->to)
			continue;
		if (is_filled[oz_index_of(plan->to, member->to)])
			return oz_fail(-EINVAL, "two fields of type '%s' would both become '%s'; rename or drop one",
				       plan->from->info.name, member->to->name);
		is_filled[oz_index_of(plan->to, member->to)] = true;
	}
	for (uint32_t i = 0; i < count; i++) {
		const struct oz_field *field = oz_layout_nth(plan->to, i);

		if (!is_filled[i] && oz_array_extend(&plan->added, &field, 1, sizeof(void *)))
			return oz_fail_memory();
	}
	return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

/* Whether the same numbers of the same tag select both. */
static bool has_same_case(const struct oz_plan *plan, const struct oz_member *member)
{
	const struct oz_case *from = member->from->choice, *to = member->to->choice;

	if (!oz_field_is_case(member->from) || !oz_field_is_case(member->to))
		return oz_field_is_case(member->from) == oz_field_is_case(member->to);
	return plan->members[oz_index_of(plan->from, from->tag)].to == to->tag && from->count == to->count &&
	       !memcmp(from->values, to->values, from->count * sizeof(*from->values));
}

/* What holds for the struct follows from what holds for its fields. */
static void sum_up(const struct oz_migrator *migrator, struct oz_plan *plan)
{
	struct oz_step *whole = &plan->step;
	bool keeps_a_field = false;

	whole->is_in_place = plan->from->info.size == plan->to->info.size && plan->from->align_shift >= plan->to->align_shift;
	whole->needs_defaults = plan->added.count;
	whole->is_plain = !plan->added.count;
	whole->keeps_zeros = true;
	for (const struct oz_member *member = plan->members; member < plan->members + plan->count; member++) {
		const struct oz_step *step = member->step;

		if (!step) {
			whole->is_in_place = false;
			continue;
		}
		keeps_a_field = true;
		whole->is_in_place &= step->is_in_place && member->from->offset == member->to->offset;
		whole->is_changed |= step->is_changed || !has_same_case(plan, member);
		whole->is_plain &= step->is_plain && has_same_case(plan, member);
		whole->keeps_zeros &= step->keeps_zeros;
		whole->needs_defaults |= step->needs_defaults;
	}
	whole->is_plain &= whole->is_in_place;
	whole->is_changed |= !whole->is_in_place || plan->added.count;
	whole->keeps_zeros &= !whole->needs_defaults;
	if (!plan->from->purpose)
		whole->is_changed |= strcmp(plan->from->info.name, plan->to->info.name) != 0 ||
				     plan->from->depth != plan->to->depth;

	/* An implicit struct has no name by which an entry could give up a part of it. */
	if (plan->from->purpose || plan->to->purpose) {
		keeps_a_field = plan->from->purpose == plan->to->purpose;
		for (uint32_t i = 0; i < plan->count; i++)
			keeps_a_field &= plan->members[i].step != NULL;
	}
	whole->action = keeps_a_field || is_today(migrator, plan) ? OZ_CONVERT_STRUCT : OZ_NO_RULE;
}

/* A union's members come last, since their tag has to be converted first. */
static int order_work(struct oz_plan *plan, bool wants_cases)
{
	int ret = 0;

	for (const struct oz_member *member = plan->members; !ret && member < plan->members + plan->count; member++) {
		if (!member->step || wants_cases != (oz_field_is_case(member->from) || oz_field_is_case(member->to)))
			continue;
		if (!wants_cases && member->step->is_plain && !oz_detail_of(&member->step->from)->bit_width)
			ret = oz_plan_add_run(plan, (struct oz_run){ member->from->offset, member->to->offset,
								     oz_field_bytes(member->from), UINT8_MAX });
		else if (oz_array_extend(&plan->others, &member, 1, sizeof(void *)))
			ret = oz_fail_memory();
	}
	return ret;
}

static int fill_plan(struct oz_migrator *migrator, struct oz_plan *plan)
{
	int ret = 0;

	plan->may_lose_bytes = oz_is_given_up(migrator, &(struct oz_names){ .plan = plan }, "");
	for (uint32_t i = 0; !ret && i < plan->count; i++)
		ret = match_field(migrator, plan, i);
	if (!ret)
		ret = yield_to_renames(plan);
	if (!ret)
		ret = list_added(plan);
	if (ret)
		return ret;
	sum_up(migrator, plan);
	ret = order_work(plan, false) ?: order_work(plan, true) ?: oz_gaps_plan(migrator, plan);
	if (oz_is_hooked(migrator, plan))
		plan->step.is_plain = plan->step.keeps_zeros = false;
	return ret;
}

/* An implicit struct's details are those of the field that has it, so its plan is that field's alone. */
const struct oz_step *oz_struct_step(struct oz_migrator *migrator, const struct oz_cursor *from,
				     const struct oz_cursor *to)
{
	const struct oz_layout *old = oz_kind_layout(from->zone, from->kind), *new = oz_kind_layout(to->zone, to->kind);
	struct oz_match *match = &migrator->matches[old->id];
	bool is_shared = !from->detail && !to->detail;
	struct oz_plan *plan;
	int ret;

	for (plan = is_shared ? match->plans : NULL; plan; plan = plan->sibling) {
		if (plan->to == new)
			return &plan->step;
	}
	plan = oz_chain_alloc(&migrator->memory, sizeof(*plan) + oz_layout_count(old) * sizeof(*plan->members));
	if (!plan)
		return ERR_PTR(oz_fail_memory());
	*plan = (struct oz_plan){ .step = { .from = *from, .to = *to, .plan = plan }, .from = old, .to = new,
				  .next = migrator->plans, .count = oz_layout_count(old) };
	migrator->plans = plan;
	if (is_shared) {
		plan->sibling = match->plans;
		match->plans = plan;
	}
	ret = fill_plan(migrator, plan);
	return ret ? ERR_PTR(ret) : &plan->step;
}

static int match_type(struct oz_migrator *migrator, const struct oz_layout *type)
{
	struct oz_match *match = &migrator->matches[type->id];
	struct oz_fate fate;
	int ret = oz_fate_of(migrator, &(struct oz_names){ NULL, NULL }, type->info.name, &fate);

	if (ret)
		return ret;
	match->to = oz_layout_named(migrator->options->schema, fate.name);
	if (match->to && match->to->purpose)
		match->to = NULL;
	match->is_dropped = !match->to && fate.is_given_up;
	if (fate.is_renamed && !match->to)
		return oz_fail(-EINVAL, "type '%s' is renamed to '%s', which today's schema does not have",
			       type->info.name, fate.name);
	return 0;
}

static int plan_type(struct oz_migrator *migrator, const struct oz_layout *type)
{
	struct oz_match *match = &migrator->matches[type->id];
	struct oz_cursor from = oz_cursor_of_type(migrator->public.old, type, NULL);
	struct oz_cursor to = oz_cursor_of_type(migrator->options->schema, match->to, NULL);
	const struct oz_step *step = oz_struct_step(migrator, &from, &to);

	if (IS_ERR(step))
		return PTR_ERR(step);
	match->plan = step->plan;
	migrator->is_in_place &= step->is_in_place;
	return 0;
}

/* Make a plan for each type that the schema has too, whether or not it has objects. */
int oz_match_types(struct oz_migrator *migrator)
{
	struct oz_zone *old = migrator->public.old;
	int count = oz_registry_update(old, &oz_type_kind);
	int ret = count < 0 ? count : MIN(oz_registry_update(migrator->options->schema, &oz_type_kind), 0);

	if (ret)
		return ret;
	migrator->matches = oz_chain_alloc(&migrator->memory, ((size_t)count + 1) * sizeof(*migrator->matches));
	if (!migrator->matches)
		return oz_fail_memory();
	migrator->types = (uint32_t)count;
	migrator->is_in_place = true;

	for (oz_type id = 1; !ret && id <= migrator->types; id++)
		ret = oz_layout_known(old, id)->purpose ? 0 : match_type(migrator, oz_layout_known(old, id));
	for (oz_type id = 1; !ret && id <= migrator->types; id++) {
		migrator->is_in_place &= !migrator->matches[id].is_dropped;
		ret = migrator->matches[id].to ? plan_type(migrator, oz_layout_known(old, id)) : 0;
	}
	return ret;
}

void oz_plans_destroy(const struct oz_migrator *migrator)
{
	for (const struct oz_plan *plan = migrator->plans; plan; plan = plan->next) {
		free(plan->runs.items);
		free(plan->others.items);
		free(plan->added.items);
		free(plan->strays.items);
	}
}
