// SPDX-License-Identifier: MIT
/* Making one description of two that agree on the least. "Theirs" is the zone's, and "ours" a program's. */
#include "schema/private.h"
#include "type/text/text.h"

/* Details that contradict each other give this, with no message yet. */
#define CONFLICT ERR_PTR(-EPROTOTYPE)

struct joiner {
	struct oz_join *join;
	const char *field;
	bool is_flags;
};

static int fail_memory(void)
{
	return oz_fail_errno(-ENOMEM, "compare two types");
}

static bool has_same(const struct oz_enum *names, const struct oz_enumerator *enumerator)
{
	const struct oz_enumerator *found = oz_enum_by_name(names, enumerator->name);

	return found && found->value == enumerator->value;
}

/* Whether the two have a name in common for @value. */
static bool agree_on(const struct oz_enum *theirs, const struct oz_enum *ours, uint64_t value)
{
	const struct oz_enumerator *alias = oz_enum_by_value(theirs, value);

	for (; alias && alias < theirs->by_value + theirs->count && (uint64_t)alias->value == value; alias++) {
		if (has_same(ours, alias))
			return true;
	}
	return false;
}

/* Whether @ours numbers their @enumerator otherwise, or has a name of its own for that number. */
static bool is_disputed(const struct oz_enum *theirs, const struct oz_enum *ours,
			const struct oz_enumerator *enumerator)
{
	uint64_t value = (uint64_t)enumerator->value;

	return !agree_on(theirs, ours, value) &&
	       (oz_enum_by_name(ours, enumerator->name) || oz_enum_by_value(ours, value));
}

/*
 * Mostly the program's names replace those that they dispute, since it is about to store them. But an
 * earlier build, whose trailing "Count" is lower, must not unname what a later one is storing.
 */
static bool is_earlier_build(const struct oz_enum *theirs, const struct oz_enum *ours)
{
	uint32_t differing = 0;

	for (uint32_t i = 0; i < ours->count; i++) {
		const struct oz_enumerator *own = &ours->by_value[i], *other = oz_enum_by_name(theirs, own->name);

		if (other && other->value == own->value)
			continue;
		if (!other || other->value < own->value || !oz_may_name_a_count(own->name) || differing++)
			return false;
	}
	return true;
}

static const struct oz_enumerator *find_moved(const struct oz_enum *theirs, const struct oz_enum *ours)
{
	for (const struct oz_enumerator *its = theirs->by_value; its < theirs->by_value + theirs->count; its++) {
		if (oz_enum_by_name(ours, its->name) && !agree_on(theirs, ours, (uint64_t)its->value) && !oz_is_name_of_a_count(its->name))
			return its;
	}
	return NULL;
}

static int list_disputes(const struct joiner *joiner, const struct oz_enum *theirs, const struct oz_enum *ours)
{
	const struct oz_enumerator *moved = joiner->is_flags ? NULL : find_moved(theirs, ours);

	for (uint32_t i = 0; i < theirs->count; i++) {
		const struct oz_dispute dispute = { theirs, &theirs->by_value[i], joiner->field, moved };

		/* A name for several flags, such as "All", changes with each new one and says nothing itself. */
		if (joiner->is_flags && __builtin_popcountll((uint64_t)dispute.enumerator->value) != 1)
			continue;
		if (is_disputed(theirs, ours, dispute.enumerator) && oz_array_append(&joiner->join->disputes, &dispute))
			return fail_memory();
	}
	return 0;
}

static const struct oz_enum *join_enums(const struct joiner *joiner, const struct oz_enum *theirs,
					const struct oz_enum *ours)
{
	struct oz_enumerator *all;
	size_t count = 0;
	int ret;

	if (!theirs || !ours)
		return theirs ? theirs : ours;
	ret = list_disputes(joiner, theirs, ours);
	if (ret)
		return ERR_PTR(ret);
	if (is_earlier_build(theirs, ours))
		return theirs;

	all = oz_chain_alloc(&joiner->join->memory, ((size_t)theirs->count + ours->count) * sizeof(*all));
	if (!all)
		return ERR_PTR(fail_memory());
	for (uint32_t i = 0; i < theirs->count; i++) {
		const struct oz_enumerator *old = &theirs->by_value[i];

		if (has_same(ours, old) || (!oz_enum_by_name(ours, old->name) && !is_disputed(theirs, ours, old)))
			all[count++] = *old;
		else
			joiner->join->is_needed = true;
	}
	for (uint32_t i = 0; i < ours->count; i++) {
		if (!has_same(theirs, &ours->by_value[i]))
			all[count++] = ours->by_value[i];
	}
	return oz_enum_create(&joiner->join->memory, theirs->label, all, count);
}

static bool targets_agree(const struct oz_detail *theirs, const struct oz_detail *ours)
{
	if (!theirs->target || !ours->target)
		return true;
	return theirs->target == ours->target && (!ours->target_name || !strcmp(theirs->target_name, ours->target_name));
}

static const struct oz_detail *keep(const struct joiner *joiner, struct oz_detail model)
{
	struct oz_detail *detail;

	if (IS_ERR(model.element) || IS_ERR(model.key))
		return IS_ERR(model.element) ? model.element : model.key;
	if (IS_ERR(model.names))
		return ERR_PTR(PTR_ERR(model.names));
	detail = oz_chain_alloc(&joiner->join->memory, sizeof(*detail));
	if (!detail)
		return ERR_PTR(fail_memory());
	*detail = model;
	return detail;
}

static const struct oz_detail *join_details(struct joiner *joiner, const struct oz_detail *theirs,
					    const struct oz_detail *ours)
{
	struct oz_detail both;

	if (!theirs || !ours)
		return theirs ? theirs : ours;
	if (theirs->role == OZ_ROLE_OPAQUE || ours->role == OZ_ROLE_OPAQUE) {
		joiner->join->is_needed |= theirs->role != OZ_ROLE_OPAQUE;
		return theirs->role == OZ_ROLE_OPAQUE ? theirs : ours;
	}
	if (theirs->row && ours->row && theirs->row != ours->row)
		return CONFLICT;
	/* The side that has no rows describes the innermost elements. */
	if (theirs->row || ours->row) {
		both = (struct oz_detail){ .row = MAX(theirs->row, ours->row) };
		both.element = join_details(joiner, theirs->row ? theirs->element : theirs,
					    ours->row ? ours->element : ours);
		return keep(joiner, both);
	}

	both = theirs->role ? *theirs : *ours;
	both.is_bool = theirs->is_bool || ours->is_bool;
	both.is_pointer = theirs->is_pointer || ours->is_pointer;
	if ((ours->role && ours->role != both.role) || both.is_bool + both.is_pointer + !!both.role > 1 || !targets_agree(theirs, ours))
		return CONFLICT;
	if (theirs->target) {
		both.target = theirs->target;
		both.target_name = theirs->target_name;
	}
	joiner->is_flags = both.role == OZ_ROLE_FLAGS;
	both.names = join_enums(joiner, theirs->names, ours->names);
	both.key = join_details(joiner, theirs->key, ours->key);
	both.element = join_details(joiner, theirs->element, ours->element);
	return keep(joiner, both);
}

static int fail_conflict(struct oz_zone *zone, const struct oz_layout *type, const struct oz_field *there,
			 const struct oz_field *here)
{
	OZ_SCOPED_BUFFER(our_text);
	OZ_SCOPED_BUFFER(their_text);

	oz_field_print(&our_text, zone, here, OZ_TEXT_BRIEF);
	oz_field_print(&their_text, zone, there, OZ_TEXT_BRIEF);
	return oz_fail(-EPROTOTYPE, "type '%s' differs from the zone's: field '%s' at offset %u is %s here, and %s there",
		       type->info.name, here->name, here->offset, oz_buffer_text(&our_text),
		       oz_buffer_text(&their_text));
}

/* @field is a copy of the zone's. */
static int join_field(struct oz_zone *zone, struct oz_join *join, struct oz_field *field,
		      const struct oz_field *ours)
{
	struct joiner joiner = { join, ours->name, false };
	const struct oz_detail *detail;
	OZ_SCOPED_BUFFER(text);

	if (!ours->text || (field->text && !strcmp(field->text, ours->text)))
		return 0;
	detail = join_details(&joiner, field->detail, ours->detail);
	if (IS_ERR(detail))
		return detail == CONFLICT ? fail_conflict(zone, join->layout, field, ours) : PTR_ERR(detail);
	field->detail = detail;
	oz_field_print(&text, zone, field, OZ_TEXT_FULL);
	join->is_news |= !field->text || strcmp(field->text, oz_buffer_text(&text)) != 0;
	field->text = oz_chain_text(&join->memory, oz_buffer_text(&text), text.bytes.count);
	return field->text && !text.has_failed ? 0 : fail_memory();
}

static void join_gaps(struct oz_join *join, const struct oz_layout *ours)
{
	struct oz_layout *layout = join->layout;

	for (uint32_t i = 0; i < layout->gap_count; i++) {
		if (layout->gaps[i].is_padding && !ours->gaps[i].is_padding) {
			layout->gaps[i].is_padding = false;
			join->is_news = true;
			join->is_needed = true;
		}
	}
	/* Only a migration brings such a description to a zone that has another. */
	if (ours->is_undeclared && !layout->is_undeclared && layout->info.flags & OZ_WHOLE && layout->gap_count)
		layout->is_undeclared = true;
}

static struct oz_layout *copy_layout(const struct oz_layout *theirs, struct oz_chain *memory)
{
	size_t size = sizeof(*theirs) + theirs->info.field_count * sizeof(*theirs->fields);
	struct oz_layout *copy = oz_chain_alloc(memory, size);
	struct oz_gap *gaps = oz_chain_alloc(memory, theirs->gap_count * sizeof(*gaps));
	int cancel_state;

	if (!copy || !gaps)
		return NULL;
	/* This keeps an amendment from being half applied. */
	cancel_state = oz_lock();
	memcpy(copy, theirs, size);
	memcpy(gaps, theirs->gaps, theirs->gap_count * sizeof(*gaps));
	oz_unlock(cancel_state);
	copy->gaps = gaps;
	return copy;
}

/* The two have the same least description. @join needs oz_join_destroy() even after a failure. */
int oz_layouts_join(struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours,
		    struct oz_join *join)
{
	int ret = 0;

	*join = (struct oz_join){ .layout = NULL };
	join->layout = copy_layout(theirs, &join->memory);
	if (!join->layout)
		return fail_memory();
	for (uint32_t i = 0; !ret && i < theirs->info.field_count; i++)
		ret = join_field(zone, join, &join->layout->fields[i], &ours->fields[i]);
	join_gaps(join, ours);
	join->is_news |= ours->info.flags & ~join->layout->info.flags & OZ_HAS_DEFAULTS;
	join->layout->info.flags |= ours->info.flags & OZ_HAS_DEFAULTS;
	return ret;
}

void oz_join_destroy(struct oz_join *join)
{
	free(join->disputes.items);
	oz_chain_free(&join->memory);
}
