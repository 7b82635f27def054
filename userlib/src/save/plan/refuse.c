// SPDX-License-Identifier: MIT
/*
 * What a load refuses before it has looked at any value. A studio then meets the refusal with its
 * own saves, and not with a player's. Each message names the entry that would allow the load.
 */
#include "save/migrate/private.h"

/* A field that today's type has gained, and that @field may have become. */
static const char *likely_successor(const struct oz_plan *plan, const struct oz_field *field)
{
	const struct oz_field *const *added = plan->added.items;

	for (uint32_t i = 0; i < plan->added.count; i++) {
		if (OZ_KIND_BASE(added[i]->kind) == OZ_KIND_BASE(field->kind))
			return added[i]->name;
	}
	return "new name";
}

static int fail_member(const struct oz_plan *plan, const struct oz_member *member)
{
	const char *type = oz_declarer_of(plan->from, member->from)->info.name, *name = member->from->name;
	struct oz_cursor from, to;
	OZ_SCOPED_BUFFER(old);
	OZ_SCOPED_BUFFER(new);

	if (!member->to)
		return oz_fail(-EPROTOTYPE,
			       "field '%s' of type '%s' would be lost, as today's '%s' lacks it; if the save is not from a later build, rename the field with { \"%s\", \"%s\", \"%s\" }, or drop it with { \"%s\", \"%s\", NULL }",
			       name, type, plan->to->info.name, type, name, likely_successor(plan, member->from), type, name);
	from = oz_description_of(plan->step.from.zone, member->from);
	to = oz_description_of(plan->step.to.zone, member->to);
	oz_kind_print(&old, &from, OZ_TEXT_BRIEF);
	oz_kind_print(&new, &to, OZ_TEXT_BRIEF);
	return oz_fail(-EPROTOTYPE,
		       "field '%s' of type '%s': no rule makes %s of %s; leave it to a hook with { \"%s\", \"%s\", NULL }",
		       name, type, oz_buffer_text(&new), oz_buffer_text(&old), type, name);
}

/* A type that @type is, extends or holds by value, and whose defaults this process was never given. */
static const struct oz_layout *lacking_defaults(struct oz_zone *schema, const struct oz_layout *type)
{
	const struct oz_layout *found = NULL;

	if (!type || (type->info.flags & OZ_HAS_DEFAULTS && !type->defaults))
		return type;
	for (uint32_t i = 0; !found && !type->defaults && i < type->info.field_count; i++) {
		uint32_t kind = type->fields[i].kind;

		/* A type that is held many times over is searched once for each field that differs. */
		if (OZ_KIND_BASE(kind) == OZ_STRUCT && (!i || kind != type->fields[i - 1].kind) &&
		    oz_kind_layout(schema, kind)->info.flags & OZ_HAS_DEFAULTS)
			found = lacking_defaults(schema, oz_kind_layout(schema, kind));
	}
	return found || type->defaults ? found : lacking_defaults(schema, type->parent);
}

static int check_defaults(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	const struct oz_load_options *options = migrator->options;
	const struct oz_field *const *added = plan->added.items;
	const struct oz_layout *type = NULL;

	if (plan->added.count && !options->defaults && !(options->flags & OZ_WITHOUT_DEFAULTS))
		type = lacking_defaults(options->schema, plan->to);
	if (!type)
		return 0;
	return oz_fail(-EPROTOTYPE,
		       "type '%s' has a new field, '%s', and only another client knows the defaults of '%s'; register that type through the schema's own client, or put OZ_WITHOUT_DEFAULTS in the options' flags",
		       plan->to->info.name, added[0]->name, type->info.name);
}

static int check_plan(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	const struct oz_gap *gap = &plan->lost_gap;

	for (const struct oz_member *member = plan->members; member < plan->members + plan->count; member++) {
		if (!member->step && !member->is_given_up)
			return fail_member(plan, member);
	}
	if (gap->end)
		return oz_fail(-EPROTOTYPE,
			       "type '%s' has changed, and no field describes its bytes %u to %u; if they are padding or a hook copies them, say so with { \"%s\", \"\", NULL }",
			       plan->from->info.name, (uint32_t)(gap->start / 8), (uint32_t)((gap->end - 1) / 8),
			       plan->from->info.name);
	return check_defaults(migrator, plan);
}

int oz_refuse_by_schema(struct oz_migrator *migrator)
{
	int ret = 0;

	/* A plan that has no rule is never carried out, and the field that wanted it is refused instead. */
	for (const struct oz_plan *plan = migrator->plans; !ret && plan; plan = plan->next)
		ret = plan->step.action == OZ_NO_RULE ? 0 : check_plan(migrator, plan);
	return ret;
}

static bool is_opaque(const struct oz_step *step)
{
	if (oz_role_of(&step->from) == OZ_ROLE_OPAQUE)
		return oz_cursor_bytes(&step->from) >= sizeof(oz_handle);
	/* An older release may have listed one member of a union as if it were a plain field. */
	if (oz_role_of(&step->to) == OZ_ROLE_OPAQUE && step->action != OZ_CONVERT_LINK)
		return oz_cursor_bytes(&step->to) >= sizeof(oz_handle);
	return step->inner && is_opaque(step->inner);
}

static bool may_hide_handles(const struct oz_plan *plan)
{
	for (uint32_t i = 0; i < plan->count; i++) {
		if (plan->members[i].step && is_opaque(plan->members[i].step))
			return true;
	}
	return plan->widest_gap >= sizeof(oz_handle);
}

static int fail_hidden(const char *what, const char *type)
{
	return oz_fail(-EPROTOTYPE,
		       "objects can move under today's types, and %s may hold handles; convert those in a finish hook, or declare with OZ_NO_HANDLES(\"%s\") that there are none",
		       what, type);
}

static int check_untyped(const struct oz_migrator *migrator, const struct oz_move *move)
{
	const struct oz_plan *plan = move->step ? move->step->plan : NULL;
	uint32_t untyped = move->old.size - (plan ? move->count * plan->from->info.size : 0);
	OZ_SCOPED_BUFFER(what);

	if (!move->to || move->old.type >= OZ_TYPE_LIBRARY || untyped < sizeof(oz_handle) ||
	    (plan && oz_has_no_handles(migrator, plan)) || oz_has_no_handles(migrator, NULL))
		return 0;
	if (plan)
		oz_buffer_printf(&what, "the bytes of object %#x beyond its type", move->old.handle);
	else
		oz_buffer_printf(&what, "untyped objects, such as %#x,", move->old.handle);
	return fail_hidden(oz_buffer_text(&what), plan ? plan->from->info.name : "");
}

/* The objects have been placed. */
int oz_refuse_hidden_handles(struct oz_migrator *migrator)
{
	if (migrator->is_in_place || migrator->options->finish)
		return 0;
	for (const struct oz_plan *plan = migrator->plans; plan; plan = plan->next) {
		OZ_SCOPED_BUFFER(what);

		if (plan->step.action == OZ_NO_RULE || !may_hide_handles(plan) || oz_has_no_handles(migrator, plan))
			continue;
		oz_buffer_printf(&what, "the opaque bytes of type '%s'", plan->from->info.name);
		return fail_hidden(oz_buffer_text(&what), plan->from->info.name);
	}
	for_each_move(move, migrator) {
		int ret = check_untyped(migrator, move);

		if (ret)
			return ret;
	}
	return 0;
}
