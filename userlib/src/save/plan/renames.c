// SPDX-License-Identifier: MIT
/*
 * What a program's entries make of a name. One table serves saves of every age, so an entry has to
 * tell from the save itself whether that is from before the change.
 */
#include "save/migrate/private.h"

/* A cycle of more renames than this is taken for a chain. */
#define LONGEST_CYCLE 64

/* An entry, under a name that its type has had. Those for types themselves have a @field of NULL. */
struct key {
	const char *type;
	const char *field;
	const struct oz_rename *entry;
};

/* What a name stands for on one side: its place among the others, and a number for its kind. */
struct subject {
	bool exists;
	uint64_t place;
	uint64_t kind;
};

static int order_subjects(const struct key *left, const struct key *right)
{
	if (!left->field != !right->field)
		return left->field ? 1 : -1;
	return strcmp(left->type, right->type) ?: left->field ? strcmp(left->field, right->field) : 0;
}

static int order_keys(const void *a, const void *b)
{
	const struct key *left = a, *right = b;

	return order_subjects(left, right) ?: (left->entry > right->entry) - (left->entry < right->entry);
}

/* The first entry for @wanted's subject that comes after its entry, among the first @count keys. */
static const struct oz_rename *find_after(const struct oz_array *index, uint32_t count, struct key wanted)
{
	const struct key *keys = index->items;
	uint32_t low = 0, high = count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (order_keys(&keys[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && !order_subjects(&keys[low], &wanted) ? keys[low].entry : NULL;
}

/* An entry for a field is also filed under today's name for its type, which the first @types keys give. */
static int index_field(struct oz_array *index, uint32_t types, const struct oz_rename *entry)
{
	struct key key = { entry->type, entry->field, entry }, type = { entry->type, NULL, NULL };
	int ret = oz_array_append(index, &key);

	while (!ret && (type.entry = find_after(index, types, type))) {
		key.type = type.entry->to;
		ret = key.type ? oz_array_append(index, &key) : 0;
	}
	return ret;
}

int oz_renames_index(struct oz_migrator *migrator)
{
	const struct oz_rename *entry, *first = migrator->options->renames;
	struct oz_array *index = &migrator->renames;
	uint32_t types;
	int ret = 0;

	if (!first || !first->type)
		return 0;
	for (entry = first; !ret && entry->type; entry++)
		ret = entry->field ? 0 : oz_array_append(index, (&(struct key){ entry->type, NULL, entry }));
	types = index->count;
	if (types)
		qsort(index->items, types, sizeof(struct key), order_keys);
	for (entry = first; !ret && entry->type; entry++)
		ret = entry->field ? index_field(index, types, entry) : 0;
	migrator->is_used = ret ? NULL : oz_chain_alloc(&migrator->memory, (size_t)(entry - first));
	if (!migrator->is_used)
		return oz_fail_memory();
	qsort(index->items, index->count, sizeof(struct key), order_keys);
	return 0;
}

/* Lower @best to the first entry for @type and @field after @previous. */
static void consider(const struct oz_migrator *migrator, const char *type, const char *field,
		     const struct oz_rename *previous, const struct oz_rename **best)
{
	const struct oz_array *index = &migrator->renames;
	const struct oz_rename *entry = find_after(index, index->count, (struct key){ type, field, previous });

	if (entry && (!*best || entry < *best))
		*best = entry;
}

/* The next entry for @name after @previous, in the order of the program's table. */
static const struct oz_rename *next_entry(const struct oz_migrator *migrator, const struct oz_names *names,
					  const char *name, const struct oz_rename *previous)
{
	const struct oz_rename *best = NULL;

	if (names->step) {
		consider(migrator, names->step->from.detail->names->label, name, previous, &best);
		consider(migrator, names->step->to.detail->names->label, name, previous, &best);
	} else if (names->plan) {
		for (const struct oz_layout *type = names->plan->from; type; type = type->parent)
			consider(migrator, type->info.name, name, previous, &best);
		for (const struct oz_layout *type = names->plan->to; type; type = type->parent)
			consider(migrator, type->info.name, name, previous, &best);
	} else {
		consider(migrator, name, NULL, previous, &best);
	}
	return best;
}

/* The same for those that give another name. */
static const struct oz_rename *next_rename(const struct oz_migrator *migrator, const struct oz_names *names,
					   const char *name, const struct oz_rename *entry)
{
	do
		entry = next_entry(migrator, names, name, entry);
	while (entry && (!entry->to || !strcmp(entry->to, name)));
	return entry;
}

/* Whether some entry for @name has @to as its new name. Either may be empty, and @to NULL. */
static bool has_entry(const struct oz_migrator *migrator, const struct oz_names *names, const char *name,
		      const char *to)
{
	const struct oz_rename *entry = NULL;

	while ((entry = next_entry(migrator, names, name, entry))) {
		if (to ? entry->to && !strcmp(entry->to, to) : !entry->to) {
			migrator->is_used[entry - migrator->options->renames] = true;
			return true;
		}
	}
	return false;
}

bool oz_is_given_up(const struct oz_migrator *migrator, const struct oz_names *names, const char *name)
{
	return has_entry(migrator, names, name, NULL);
}

/* Whether OZ_NO_HANDLES() covers a plan's opaque bytes, or with no @plan, the untyped objects. */
bool oz_has_no_handles(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	const struct oz_rename *entry = NULL, *previous;

	if (plan)
		return has_entry(migrator, &(struct oz_names){ .plan = plan }, "", "");
	do {
		previous = entry;
		entry = NULL;
		consider(migrator, "", "", previous, &entry);
	} while (entry && (!entry->to || *entry->to));
	return entry;
}

/* Types are in no order, so what tells two apart is the names of their fields. */
static uint64_t hash_of_names(const struct oz_layout *type)
{
	uint64_t hash = 0;

	for (uint32_t i = 0; i < oz_layout_count(type); i++) {
		for (const char *name = oz_layout_nth(type, i)->name; *name; name++)
			hash = hash * 131 + (unsigned char)*name;
		hash *= 131;
	}
	return hash;
}

static struct subject find_subject(const struct oz_migrator *migrator, const struct oz_names *names,
				   const char *name, bool is_today)
{
	const struct oz_enumerator *enumerator;
	const struct oz_layout *type;
	const struct oz_field *field;

	if (names->step) {
		enumerator = oz_enum_by_name((is_today ? names->step->to : names->step->from).detail->names, name);
		return (struct subject){ enumerator, enumerator ? (uint64_t)enumerator->value : 0, 0 };
	}
	if (!names->plan) {
		type = oz_layout_named(is_today ? migrator->options->schema : migrator->public.old, name);
		return (struct subject){ type, 0, type ? hash_of_names(type) : 0 };
	}
	field = oz_layout_field(is_today ? names->plan->to : names->plan->from, name);
	if (!field)
		return (struct subject){ .exists = false };
	/* The high half of a kind is a type's number, which each zone has its own of. */
	return (struct subject){ true, oz_field_first_bit(field), (uint64_t)field->count << 16 | (uint16_t)field->kind };
}

/* Whether the save has the two names as they were before the one became the other. */
static bool is_before_swap(const struct oz_migrator *migrator, const struct oz_names *names, const char *name,
			   const char *to)
{
	struct subject old = find_subject(migrator, names, name, false), old_other = find_subject(migrator, names, to, false);
	struct subject new = find_subject(migrator, names, name, true), new_other = find_subject(migrator, names, to, true);

	if (!old.exists || !old_other.exists || (old.kind != new.kind && old.kind == new_other.kind))
		return true;
	return (old.place < old_other.place) != (new.place < new_other.place);
}

static int fail_swap(const struct oz_rename *entry)
{
	if (!entry->field)
		return oz_fail(-EPROTOTYPE,
			       "types '%s' and '%s' are swapped, and their fields do not show that the save is from before that; if it is from after, use OZ_SWAP_TYPES(\"%s\", \"%s\")",
			       entry->type, entry->to, entry->type, entry->to);
	return oz_fail(-EPROTOTYPE,
		       "'%s' and '%s' of '%s' are swapped, but the save has them in today's order, so it may be from before that or after; keep them in the other order than old saves do, and use OZ_SWAP(\"%s\", \"%s\", \"%s\")",
		       entry->field, entry->to, entry->type, entry->type, entry->field, entry->to);
}

/* Returns 1 if @entry, which renames @name, applies to this save. */
static int applies(const struct oz_migrator *migrator, const struct oz_names *names, const char *name,
		   const struct oz_rename *entry)
{
	const struct oz_rename *onward = next_rename(migrator, names, entry->to, NULL);
	bool is_before = false, is_dated = false;
	const char *from = name, *to = entry->to;

	/* A save that has the new name is from after the change, if the old one has come back since. */
	if (!onward)
		return !find_subject(migrator, names, to, false).exists || !find_subject(migrator, names, name, true).exists;

	for (int length = 0; length < LONGEST_CYCLE; length++) {
		is_before |= is_before_swap(migrator, names, from, to);
		is_dated |= has_entry(migrator, names, from, from);
		if (!strcmp(to, name))
			return is_before || is_dated ? is_before : fail_swap(entry);
		onward = next_rename(migrator, names, to, NULL);
		if (!onward)
			break;
		from = to;
		to = onward->to;
	}
	return 1;
}

/* For a @name that the save has. */
int oz_fate_of(const struct oz_migrator *migrator, const struct oz_names *names, const char *name,
	       struct oz_fate *fate)
{
	const struct oz_rename *entry = NULL;
	int ret = 0;

	*fate = (struct oz_fate){ name, false, oz_is_given_up(migrator, names, name) };
	while (!ret && (entry = next_rename(migrator, names, name, entry))) {
		migrator->is_used[entry - migrator->options->renames] = true;
		ret = applies(migrator, names, name, entry);
	}
	if (ret <= 0)
		return ret;
	fate->name = entry->to;
	fate->is_renamed = true;
	return 0;
}
