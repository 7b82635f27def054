// SPDX-License-Identifier: MIT
/* Putting the differences between a save's types and today's into words. */
#include <stdarg.h>
#include <stdio.h>

#include "save/migrate/private.h"

/* As oz_field_parse() takes it. */
struct oz_field_text oz_field_text(const struct oz_zone *zone, const struct oz_field *field)
{
	char count[16] = "", size[16] = "";
	struct oz_field_text result;

	if (field->count)
		snprintf(count, sizeof(count), "[%u]", field->count);
	if (field->kind == OZ_STRING)
		snprintf(size, sizeof(size), "[%u]", field->size);
	snprintf(result.text, sizeof(result.text), "%s%s%s", oz_kind_text(zone, field->kind).text, count, size);
	return result;
}

static __attribute__((format(OZ_OS_PRINTF, 4, 5))) void say(const struct oz_migrator *migrator, const struct oz_layout *type,
						      const struct oz_field *field, const char *format, ...)
{
	char change[2 * sizeof(struct oz_field_text) + 64];
	va_list args;

	va_start(args, format);
	vsnprintf(change, sizeof(change), format, args);
	va_end(args);
	migrator->options->report(type->info.name, field ? field->name : NULL, change, migrator->options->arg);
}

static void report_step(const struct oz_migrator *migrator, const struct oz_plan *plan, const struct oz_step *step)
{
	struct oz_field_text from, to;

	if (!step->to)
		return say(migrator, plan->from, step->from, "dropped");
	from = oz_field_text(migrator->public.old, step->from);
	to = oz_field_text(migrator->options->schema, step->to);
	if (strcmp(step->from->name, step->to->name) != 0)
		say(migrator, plan->from, step->from, "renamed to %s", step->to->name);
	if (strcmp(from.text, to.text) != 0 || !step->has_rule)
		say(migrator, plan->from, step->from, "%s -> %s%s", from.text, to.text, step->has_rule ? "" : ", which has no rule");
	else if (step->from->offset != step->to->offset)
		say(migrator, plan->from, step->from, "moved from offset %u to %u", step->from->offset, step->to->offset);
}

static bool fills(const struct oz_plan *plan, const struct oz_field *field)
{
	for (uint32_t i = 0; i < plan->count; i++) {
		if (plan->steps[i].to == field)
			return true;
	}
	return false;
}

static void report_plan(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	if (strcmp(plan->from->info.name, plan->to->info.name) != 0)
		say(migrator, plan->from, NULL, "renamed to %s", plan->to->info.name);
	if (plan->from->info.size != plan->to->info.size)
		say(migrator, plan->from, NULL, "%u -> %u bytes", plan->from->info.size, plan->to->info.size);
	for (uint32_t i = 0; i < plan->count; i++)
		report_step(migrator, plan, &plan->steps[i]);
	for (const struct oz_layout *type = plan->to; type && !plan->is_same; type = type->parent) {
		for (uint32_t i = 0; i < type->info.field_count; i++) {
			if (!fills(plan, &type->fields[i]))
				say(migrator, plan->to, &type->fields[i], "added, as zeros");
		}
	}
}

int oz_report_changes(struct oz_migrator *migrator)
{
	uint32_t matched[OZ_TYPE_MAX / 32 + 1] = { 0 };
	const struct oz_layout *type;

	for (oz_type id = 1; (type = oz_layout_known(migrator->public.old, id)); id++) {
		const struct oz_match *match = &migrator->matches[id];
		const struct oz_plan *plan = match->to ? oz_plan_for(migrator, type, match->to) : NULL;

		if (IS_ERR(plan))
			return PTR_ERR(plan);
		if (!plan) {
			say(migrator, type, NULL, "%s", match->is_dropped ? "dropped, with its objects" : "removed");
			continue;
		}
		matched[plan->to->id / 32] |= 1U << plan->to->id % 32;
		report_plan(migrator, plan);
	}
	for (oz_type id = 1; (type = oz_layout_known(migrator->options->schema, id)); id++) {
		if (!(matched[id / 32] >> id % 32 & 1))
			say(migrator, type, NULL, "added");
	}
	for (const struct oz_rename *rule = migrator->options->renames; rule && rule->type; rule++) {
		if (!oz_save_has_subject(migrator, rule))
			migrator->options->report(rule->type, rule->field, "not in the save, so its rename does nothing",
						  migrator->options->arg);
	}
	return 0;
}
