// SPDX-License-Identifier: MIT
/* Pairing a save's types and fields with today's, by name. */
#include "save/migrate/private.h"

/* Returns 1 if both have the same types under the same numbers. */
int oz_schemas_are_equal(struct oz_zone *one, struct oz_zone *other)
{
	int count = oz_registry_update(one, &oz_type_kind), theirs = count < 0 ? count : oz_registry_update(other, &oz_type_kind);
	int ret = theirs < 0 ? theirs : count == theirs;

	for (oz_type id = 1; ret > 0 && id <= (oz_type)count; id++) {
		const struct oz_layout *a = oz_layout_known(one, id), *b = oz_layout_known(other, id);

		ret = !strcmp(a->info.name, b->info.name) && a->info.size == b->info.size && a->info.parent == b->info.parent &&
		      a->info.field_count == b->info.field_count;
		for (uint32_t i = 0; ret && i < a->info.field_count; i++)
			ret = !strcmp(a->fields[i].name, b->fields[i].name) &&
			      !memcmp(&a->fields[i].kind, &b->fields[i].kind, sizeof(struct oz_field) - offsetof(struct oz_field, kind));
	}
	return ret;
}

static bool is_or_extends(const struct oz_layout *type, const char *name)
{
	while (type && strcmp(type->info.name, name) != 0)
		type = type->parent;
	return type;
}

/* Whether @name is, or has ever been, that of the plan's type or of an ancestor. */
static bool names_type(const struct oz_migrator *migrator, const char *name, const struct oz_plan *plan)
{
	for (const struct oz_rename *rule = migrator->options->renames; rule->type; rule++) {
		if (!rule->field && rule->to && !strcmp(rule->type, name) && is_or_extends(plan->to, rule->to))
			return true;
	}
	return is_or_extends(plan->from, name) || is_or_extends(plan->to, name);
}

/* The next rule after @rule for the field @name in @plan, or with no @plan, for the type @name. */
static const struct oz_rename *next_rule(const struct oz_migrator *migrator, const struct oz_rename *rule,
					 const struct oz_plan *plan, const char *name)
{
	for (rule = rule ? rule + 1 : migrator->options->renames; rule && rule->type; rule++) {
		if (!plan && !rule->field && !strcmp(rule->type, name))
			return rule;
		if (plan && rule->field && !strcmp(rule->field, name) &&
		    names_type(migrator, rule->type, plan))
			return rule;
	}
	return NULL;
}

/*
 * A save that has the new name is from after the change, unless that name is renamed in turn. Its
 * old name has then come back for something else, which today's schema has too.
 */
static bool is_outdated(const struct oz_migrator *migrator, const struct oz_plan *plan, const struct oz_rename *rule)
{
	const struct oz_rename *onward = next_rule(migrator, NULL, plan, rule->to);

	if (onward && onward->to)
		return false;
	if (plan)
		return oz_layout_field(plan->from, rule->to) && oz_layout_field(plan->to, rule->field);
	return oz_layout_named(migrator->public.old, rule->to) &&
	       oz_layout_named(migrator->options->schema, rule->type);
}

static const struct oz_rename *rename_for(const struct oz_migrator *migrator, const struct oz_plan *plan, const char *name)
{
	const struct oz_rename *rule = NULL;

	while ((rule = next_rule(migrator, rule, plan, name)) && (!rule->to || is_outdated(migrator, plan, rule)))
		;
	return rule;
}

/* Whether a rule with no new name covers it. */
static bool is_given_up(const struct oz_migrator *migrator, const struct oz_plan *plan, const char *name)
{
	const struct oz_rename *rule = NULL;

	while ((rule = next_rule(migrator, rule, plan, name)) && rule->to)
		;
	return rule;
}

/* Whether the save has the type or the field that @rule is for. Its types need their plans. */
bool oz_save_has_subject(const struct oz_migrator *migrator, const struct oz_rename *rule)
{
	for (oz_type id = 1; rule->field && id <= migrator->types; id++) {
		for (const struct oz_plan *plan = migrator->matches[id].plans; plan; plan = plan->next) {
			if (names_type(migrator, rule->type, plan) && (!*rule->field || oz_layout_field(plan->from, rule->field)))
				return true;
		}
	}
	return !rule->field && oz_layout_named(migrator->public.old, rule->type);
}

/* A list and a fixed array are alike, but an array of lists is like only another. */
static bool shapes_agree(const struct oz_field *from, const struct oz_field *to)
{
	if (oz_field_is(from, OZ_MAP) || oz_field_is(to, OZ_MAP))
		return OZ_KIND_BASE(from->kind) == OZ_KIND_BASE(to->kind) &&
		       (OZ_KIND_KEY(from->kind) == OZ_TEXT) == (OZ_KIND_KEY(to->kind) == OZ_TEXT);
	if (oz_field_is(from, OZ_LIST) == oz_field_is(to, OZ_LIST))
		return true;
	return oz_field_is(from, OZ_LIST) ? !from->count && to->count : from->count && !to->count;
}

static bool keeps_a_field(const struct oz_plan *plan)
{
	for (uint32_t i = 0; i < plan->count; i++) {
		if (plan->steps[i].to)
			return true;
	}
	return false;
}

/* Whether a value of @kind means the same in the new zone, where objects lie elsewhere. */
static bool can_be_copied(uint32_t kind)
{
	return oz_kind_form(kind) != OZ_FORM_HANDLE && oz_kind_form(kind) != OZ_FORM_REF &&
	       !oz_kind_is_container(kind);
}

static bool forms_agree(enum oz_form from, enum oz_form to)
{
	return from == to || (oz_form_is_number(from) && oz_form_is_number(to));
}

static int plan_step(struct oz_migrator *migrator, struct oz_step *step)
{
	struct oz_cursor from = oz_field_element(migrator->public.old, step->from);
	struct oz_cursor to = oz_field_element(migrator->options->schema, step->to);
	bool is_alike = from.kind == to.kind && from.size == to.size;

	step->has_rule = forms_agree(oz_form_of(&from), oz_form_of(&to));
	step->is_plain = step->has_rule && is_alike && can_be_copied(to.kind);
	if (step->has_rule && oz_form_of(&from) == OZ_FORM_STRUCT) {
		const struct oz_plan *plan = oz_plan_for(migrator,
							 oz_kind_layout(from.zone, from.kind),
							 oz_kind_layout(to.zone, to.kind));

		if (IS_ERR(plan))
			return PTR_ERR(plan);
		step->plan = plan;
		step->has_rule = plan->to == migrator->matches[plan->from->id].to || keeps_a_field(plan);
		step->is_plain = plan->is_plain;
		is_alike = plan->is_same;
	}
	step->has_rule &= shapes_agree(step->from, step->to);
	/* The high half of a kind is a type's number. */
	step->is_same = step->has_rule && is_alike && step->from->count == step->to->count &&
			(uint16_t)step->from->kind == (uint16_t)step->to->kind;
	return 0;
}

static int match_field(struct oz_migrator *migrator, const struct oz_plan *plan, struct oz_step *step)
{
	const char *name = step->from->name;
	const struct oz_rename *rule = rename_for(migrator, plan, name);
	int ret;

	step->to = oz_layout_field(plan->to, rule ? rule->to : name);
	if (rule && !step->to && plan->to == migrator->matches[plan->from->id].to)
		return oz_fail(-EINVAL, "field '%s' of type '%s' is renamed to '%s', which today's type does not have", name,
			       plan->from->info.name, rule->to);
	ret = step->to ? plan_step(migrator, step) : 0;
	step->is_optional = step->to && (is_given_up(migrator, plan, name) || is_given_up(migrator, plan, step->to->name));
	if (step->is_optional && !step->has_rule)
		*step = (struct oz_step){ .from = step->from };
	return ret;
}

static int order_fields(const void *a, const void *b)
{
	const struct oz_field *const *left = a, *const *right = b;

	return ((*left)->offset > (*right)->offset) - ((*left)->offset < (*right)->offset);
}

static int check_targets(const struct oz_plan *plan)
{
	const struct oz_field **targets = calloc(plan->count + 1, sizeof(void *));
	size_t count = 0;
	int ret = 0;

	if (!targets)
		return oz_fail_memory();
	for (uint32_t i = 0; i < plan->count; i++) {
		if (plan->steps[i].to)
			targets[count++] = plan->steps[i].to;
	}
	qsort(targets, count, sizeof(void *), order_fields);
	for (size_t i = 1; !ret && i < count; i++) {
		if (targets[i] == targets[i - 1])
			ret = oz_fail(-EINVAL, "two fields of type '%s' would both become '%s'", plan->from->info.name,
				      targets[i]->name);
	}
	free(targets);
	return ret;
}

/* Types nest only so deep, which bounds the recursion through plan_step(). */
const struct oz_plan *oz_plan_for(struct oz_migrator *migrator, const struct oz_layout *from, const struct oz_layout *to)
{
	struct oz_match *match = &migrator->matches[from->id];
	uint32_t count = oz_layout_count(from);
	struct oz_plan *plan;
	int ret = 0;

	for (plan = match->plans; plan; plan = plan->next) {
		if (plan->to == to)
			return plan;
	}
	plan = calloc(1, sizeof(*plan) + count * sizeof(*plan->steps));
	if (!plan)
		return ERR_PTR(oz_fail_memory());
	*plan = (struct oz_plan){ from, to, match->plans, .is_plain = true, .count = count };
	plan->is_same = from->info.size == to->info.size && count == oz_layout_count(to);
	plan->may_lose_bytes = is_given_up(migrator, plan, "");
	match->plans = plan;

	for (uint32_t i = count; !ret && i--;) {
		struct oz_step *step = &plan->steps[i];

		step->from = oz_layout_nth(from, i);
		ret = match_field(migrator, plan, step);
		plan->is_same &= step->is_same && step->to->offset == step->from->offset;
		plan->is_plain &= step->is_plain && !oz_kind_is_container(step->from->kind);
	}
	plan->is_plain &= plan->is_same;
	ret = ret ?: check_targets(plan);
	return ret ? ERR_PTR(ret) : plan;
}

int oz_match_types(struct oz_migrator *migrator)
{
	struct oz_zone *old = migrator->public.old;
	int count = oz_registry_update(old, &oz_type_kind);

	if (count < 0)
		return count;
	migrator->matches = calloc((size_t)count + 1, sizeof(*migrator->matches));
	if (!migrator->matches)
		return oz_fail_memory();
	migrator->types = (uint32_t)count;

	for (oz_type id = 1; id <= migrator->types; id++) {
		const char *name = oz_layout_known(old, id)->info.name;
		const struct oz_rename *rule = rename_for(migrator, NULL, name);
		struct oz_match *match = &migrator->matches[id];

		match->to = oz_layout_named(migrator->options->schema, rule ? rule->to : name);
		match->is_dropped = !match->to && is_given_up(migrator, NULL, name);
		if (rule && !match->to)
			return oz_fail(-EINVAL, "type '%s' is renamed to '%s', which today's schema does not have", name, rule->to);
	}
	return 0;
}
