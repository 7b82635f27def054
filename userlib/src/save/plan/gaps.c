// SPDX-License-Identifier: MIT
/*
 * Opaque bytes between a type's fields. They may be a member that nobody listed, which has no name
 * to be matched by. So they keep their place after the field that they follow, if today's type has
 * an opaque gap there too. A union's bytes go with its tag.
 */
#include "save/migrate/private.h"

/* Give @visit the bytes that have the bits of @gap, as runs to a place at bit @to. */
static int visit_runs(const struct oz_gap *gap, uint64_t to, int (*visit)(struct oz_run run, void *arg), void *arg)
{
	int ret = 0;

	for (uint64_t start = gap->start; !ret && start < gap->end;) {
		uint32_t width = (uint32_t)MIN(gap->end - start, 8 - start % 8);
		uint32_t size = width == 8 ? (uint32_t)((gap->end - start) / 8) : 1;

		ret = visit((struct oz_run){ (uint32_t)(start / 8), (uint32_t)((to + start - gap->start) / 8), size,
					     (uint32_t)oz_low_bits(width) << start % 8 }, arg);
		start += (uint64_t)width * size;
	}
	return ret;
}

/* It joins the latest run if it can. */
int oz_plan_add_run(struct oz_plan *plan, struct oz_run run)
{
	struct oz_run *last = plan->runs.count ? (struct oz_run *)plan->runs.items + plan->runs.count - 1 : NULL;

	if (!last || (last->mask & run.mask) != UINT8_MAX || last->from + last->size != run.from ||
	    last->to + last->size != run.to)
		return oz_array_append(&plan->runs, &run) ? oz_fail_memory() : 0;
	last->size += run.size;
	return 0;
}

static int add_run(struct oz_run run, void *plan)
{
	return oz_plan_add_run(plan, run);
}

/* Whether whatever lies in @gap would be aligned alike in @place, and fit there. */
static bool fits(const struct oz_gap *gap, const struct oz_gap *place)
{
	uint64_t bits = gap->end - gap->start, unit = 8;

	while (unit < 64 && 2 * unit <= bits)
		unit *= 2;
	return bits <= place->end - place->start && gap->start % unit == place->start % unit;
}

static int order_by_start(const void *bit, const void *gap)
{
	return oz_order_numbers(bit, &((const struct oz_gap *)gap)->start);
}

/* The gap of @type or of an ancestor that begins at @bit, or NULL. */
static const struct oz_gap *gap_at(const struct oz_layout *type, uint64_t bit)
{
	const struct oz_gap *gap = NULL;

	for (; type && !gap; type = type->parent)
		gap = bsearch(&bit, type->gaps, type->gap_count, sizeof(*gap), order_by_start);
	return gap;
}

/* How many of the plan's members begin before @bit. */
static uint32_t count_before(const struct oz_plan *plan, uint64_t bit)
{
	uint32_t low = 0, high = plan->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (oz_field_first_bit(plan->members[middle].from) < bit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Today's gap that has the same neighbour as @gap, or NULL. */
static const struct oz_gap *counterpart_of(const struct oz_plan *plan, const struct oz_gap *gap)
{
	uint32_t index = count_before(plan, gap->start);
	const struct oz_gap *found;

	if (gap->tag) {
		const struct oz_field *member = plan->members[index].to;

		found = member ? gap_at(plan->to, oz_field_first_bit(member)) : NULL;
		return found && found->tag ? found : NULL;
	}
	if (index && !plan->members[index - 1].to)
		return NULL;
	/* The field before may be a short member of a union, or be followed by its type's own last gap. */
	found = gap_at(plan->to, index ? oz_field_end_bit(plan->members[index - 1].to) + gap->start -
					 oz_field_end_bit(plan->members[index - 1].from) : gap->start);
	return found && !found->tag ? found : NULL;
}

/* Whether a compiler could have left @gap to align what follows it. */
static bool could_be_padding(const struct oz_plan *plan, const struct oz_gap *gap)
{
	uint32_t next = count_before(plan, gap->end), align = plan->from->align;

	if (next < plan->count)
		align = oz_kind_align(plan->step.from.zone, plan->members[next].from->kind);
	return gap->end - gap->start < 8ULL * align;
}

/* Whether @plan's two types have the same gaps, so that the new zone can be told which were opaque. */
static bool keeps_its_gaps(const struct oz_plan *plan)
{
	if (!plan || !plan->step.is_in_place || plan->added.count || plan->from->gap_count != plan->to->gap_count)
		return false;
	for (uint32_t i = 0; i < plan->from->gap_count; i++) {
		if (plan->from->gaps[i].start != plan->to->gaps[i].start || plan->from->gaps[i].end != plan->to->gaps[i].end)
			return false;
	}
	return true;
}

/* @gap is one of @owner's, which is the plan's type or an ancestor. */
static int plan_gap(struct oz_migrator *migrator, struct oz_plan *plan, const struct oz_layout *owner,
		    const struct oz_gap *gap)
{
	const struct oz_match *match = &migrator->matches[owner->id];
	const struct oz_plan *owners = owner == plan->from && plan->to == match->to ? plan : match->plan;
	bool stays_opaque = keeps_its_gaps(owners) && oz_layout_extends(plan->to, match->to->id);
	const struct oz_gap *place = stays_opaque ? gap_at(match->to, gap->start) : counterpart_of(plan, gap);
	/* Older releases could not say which gaps were padding, so most of theirs are. */
	bool is_doubtful = owner->is_undeclared && could_be_padding(plan, gap);
	struct oz_stray_gap stray = { *gap, NULL };

	if (place && is_doubtful && place->is_padding && !stays_opaque && fits(gap, place) && fits(place, gap))
		return 0;
	if (place && fits(gap, place) && (stays_opaque || !place->is_padding)) {
		if (!is_doubtful)
			plan->widest_gap = MAX(plan->widest_gap, (uint32_t)((gap->end - gap->start) / 8));
		if (!gap->tag)
			return visit_runs(gap, place->start, add_run, plan);
		stray.place = place;
	} else if (plan->may_lose_bytes) {
		plan->step.is_changed = true;
		plan->step.is_plain = false;
		return 0;
	} else {
		plan->step.is_plain = false;
		if (!is_doubtful && !gap->tag)
			plan->lost_gap = *gap;
	}
	return oz_array_append(&plan->strays, &stray) ? oz_fail_memory() : 0;
}

int oz_gaps_plan(struct oz_migrator *migrator, struct oz_plan *plan)
{
	uint64_t limit = UINT64_MAX;
	int ret = 0;

	for (const struct oz_layout *owner = plan->from; owner; owner = owner->parent) {
		for (uint32_t i = 0; !ret && i < owner->gap_count; i++) {
			struct oz_gap gap = owner->gaps[i];

			/* C++ may put a child's fields in the gap at its parent's end. */
			gap.end = MIN(gap.end, limit);
			if (!gap.is_padding && gap.start < gap.end)
				ret = plan_gap(migrator, plan, owner, &gap);
		}
		if (owner->info.field_count)
			limit = oz_field_first_bit(owner->fields);
	}
	return ret;
}

struct structs {
	const char *from;
	char *to;
};

static int is_used(struct oz_run run, void *arg)
{
	const char *bytes = ((const struct structs *)arg)->from + run.from;

	return run.mask == UINT8_MAX ? !oz_is_zero(bytes, run.size) : ((uint8_t)*bytes & run.mask) != 0;
}

static int copy_run(struct oz_run run, void *arg)
{
	const struct structs *structs = arg;

	for (uint32_t i = 0; i < run.size; i++)
		((uint8_t *)structs->to)[run.to + i] |= (uint8_t)((uint8_t)structs->from[run.from + i] & run.mask);
	return 0;
}

static bool has_selected_member(const struct oz_field *tag, const char *base)
{
	const struct oz_layout *type = tag->choice->layout;

	for (const struct oz_field *field = type->fields; field < type->fields + type->info.field_count; field++) {
		if (field->choice && field->choice->tag == tag && oz_is_selected(field, base))
			return true;
	}
	return false;
}

/* Deal with a plan's strays, once the struct at @to has its fields. */
int oz_gaps_convert(const struct oz_plan *plan, const char *from, char *to)
{
	const struct oz_stray_gap *stray = plan->strays.items;
	struct structs structs = { from, to };

	for (uint32_t left = plan->strays.count; left; left--, stray++) {
		const struct oz_gap *gap = &stray->gap;

		if ((gap->tag && has_selected_member(gap->tag, from)) || !visit_runs(gap, 0, is_used, &structs))
			continue;
		if (stray->place && !has_selected_member(stray->place->tag, to))
			visit_runs(gap, stray->place->start, copy_run, &structs);
		else if (!plan->may_lose_bytes)
			return oz_fail(-EPROTOTYPE,
				       "type '%s' has changed, and no field describes its bytes %u to %u, which are not zeros; drop them, or leave them to a hook, with { \"%s\", \"\", NULL }",
				       plan->from->info.name, (uint32_t)(gap->start / 8), (uint32_t)((gap->end - 1) / 8),
				       plan->from->info.name);
	}
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see the clean-ups */
/* Where a type's layout stays, a gap that the save leaves opaque stays so, whatever the schema says. */
int oz_gaps_keep_opaque(const struct oz_migrator *migrator)
{
	struct oz_zone *zone = migrator->public.zone;
	int ret = 0;

	for (oz_type id = 1; !ret && id <= migrator->types; id++) {
		const struct oz_plan *plan = migrator->matches[id].plan;
		struct oz_layout *both OZ_CLEANUP(oz_free_memory) = NULL;
		const struct oz_layout *type;
		size_t size;

		if (!keeps_its_gaps(plan) || plan->from->info.flags & OZ_WHOLE)
			continue;
		type = oz_layout_known(zone, plan->to->id);
		size = sizeof(*type) + type->info.field_count * sizeof(*type->fields);
		both = malloc(size);
		if (!both)
			return oz_fail_memory();
		memcpy(both, type, size);
		both->gaps = plan->from->gaps;
		both->is_undeclared = plan->from->is_undeclared;
		ret = oz_type_amend(zone, type, both);
	}
	return ret;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
