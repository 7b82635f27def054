// SPDX-License-Identifier: MIT
/* Putting the differences between a save's types and today's into words. */
#include <stdarg.h>
#include <stdio.h>

#include "save/migrate/private.h"

static __attribute__((format(OZ_OS_PRINTF, 4, 5))) void say(const struct oz_migrator *migrator, const char *type,
							    const char *field, const char *format, ...)
{
	char change[4 * OBJZONE_NAME_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(change, sizeof(change), format, args);
	va_end(args);
	migrator->options->report(type, field, change, migrator->options->arg);
}

static const struct oz_step *find_enum(const struct oz_step *step)
{
	const struct oz_step *found = NULL;

	if (!step || step->action == OZ_CONVERT_ENUM)
		return step;
	for (uint32_t i = 0; !found && step->plan && step->plan->from->purpose && i < step->plan->count; i++)
		found = find_enum(step->plan->members[i].step);
	return found ?: find_enum(step->key) ?: find_enum(step->inner);
}

static void report_member(const struct oz_migrator *migrator, const struct oz_plan *plan,
			  const struct oz_member *member)
{
	const char *type = plan->from->info.name, *name = member->from->name;
	const struct oz_step *names = find_enum(member->step);
	struct oz_cursor from, to;
	OZ_SCOPED_BUFFER(old);
	OZ_SCOPED_BUFFER(new);

	if (!member->to)
		return say(migrator, type, name, "dropped");
	from = oz_description_of(migrator->public.old, member->from);
	to = oz_description_of(migrator->options->schema, member->to);
	oz_kind_print(&old, &from, OZ_TEXT_BRIEF);
	oz_kind_print(&new, &to, OZ_TEXT_BRIEF);

	if (strcmp(name, member->to->name) != 0)
		say(migrator, type, name, "renamed to %s", member->to->name);
	if (!member->step)
		say(migrator, type, name, "%s -> %s, which has no rule", oz_buffer_text(&old), oz_buffer_text(&new));
	else if (member->step->is_changed && strcmp(oz_buffer_text(&old), oz_buffer_text(&new)) != 0)
		say(migrator, type, name, "%s -> %s", oz_buffer_text(&old), oz_buffer_text(&new));
	else if (member->from->offset != member->to->offset)
		say(migrator, type, name, "moved from offset %u to %u", member->from->offset, member->to->offset);
	if (names && names->is_changed)
		say(migrator, type, name, "%s has changed, and its values go by name", names->from.detail->names->label);
}

static void report_plan(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	const struct oz_field *const *added = plan->added.items;
	const char *type = plan->from->info.name;

	if (strcmp(type, plan->to->info.name) != 0)
		say(migrator, type, NULL, "renamed to %s", plan->to->info.name);
	if (plan->from->info.size != plan->to->info.size)
		say(migrator, type, NULL, "%u -> %u bytes", plan->from->info.size, plan->to->info.size);
	for (uint32_t i = 0; i < plan->count; i++)
		report_member(migrator, plan, &plan->members[i]);
	for (uint32_t i = 0; i < plan->added.count; i++)
		say(migrator, plan->to->info.name, added[i]->name, "added, %s",
		    plan->to->info.flags & OZ_HAS_DEFAULTS ? "with its default" : "as zeros");
}

static void report_types(const struct oz_migrator *migrator)
{
	uint32_t matched[OZ_TYPE_MAX / 32 + 1] = { 0 };
	const struct oz_layout *type;

	for (oz_type id = 1; (type = oz_layout_known(migrator->public.old, id)); id++) {
		const struct oz_match *match = &migrator->matches[id];

		if (match->plan) {
			matched[match->to->id / 32] |= 1U << match->to->id % 32;
			report_plan(migrator, match->plan);
		} else if (!type->purpose) {
			say(migrator, type->info.name, NULL, "%s", match->is_dropped ? "dropped, with its objects" : "removed");
		}
	}
	for (oz_type id = 1; (type = oz_layout_known(migrator->options->schema, id)); id++) {
		if (!type->purpose && !(matched[id / 32] >> id % 32 & 1))
			say(migrator, type->info.name, NULL, "added");
	}
}

void oz_report_changes(const struct oz_migrator *migrator)
{
	const struct oz_rename *renames = migrator->options->renames;
	const struct oz_link_item *old, *new;

	report_types(migrator);
	for (oz_symbol id = 1; (old = oz_registry_known(oz_layer_peek(migrator->public.old, OZ_LAYER_LINK), id)); id++) {
		new = oz_new_signature(migrator, id);
		if (new)
			say(migrator, old->info.name, NULL, "%s -> %s", old->info.signature, new->info.signature);
	}
	for (const struct oz_rename *entry = renames; entry && entry->type; entry++) {
		/* An entry with an empty new name is a declaration, which holds in any case. */
		if (!migrator->is_used[entry - renames] && !(entry->to && !*entry->to))
			say(migrator, entry->type, entry->field, "not in the save, so its rename does nothing");
	}
}
