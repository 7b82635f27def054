/* SPDX-License-Identifier: MIT */
/*
 * Converting a loaded save into a second zone, which has today's types:
 *
 *  match.c	pairs types and fields by name, which gives a plan for each type;
 *  place.c	decides where each object goes, and afterwards leads from old handles to new ones;
 *  convert.c	carries a plan out on a value, and makes new storage for its containers;
 *  migrate.c	runs these, moves the names, and calls the hooks.
 *
 * A message in these files is only the cause, which the loader puts in a sentence.
 */
#ifndef OZ_SAVE_MIGRATE_PRIVATE_H
#define OZ_SAVE_MIGRATE_PRIVATE_H

#include "container/private.h"
#include "save/private.h"

/**
 * struct oz_step - what becomes of a field
 * @from: in the save
 * @to: today's, or NULL if its value is dropped
 * @plan: for it or for its elements, if those are structs
 * @has_rule: it can be converted
 * @is_optional: if a value cannot be, it is left to the hook
 * @is_same: it and all that it holds are laid out as before
 * @is_plain: it, or each of its elements, can be copied as it is
 */
struct oz_step {
	const struct oz_field *from;
	const struct oz_field *to;
	const struct oz_plan *plan;
	bool has_rule;
	bool is_optional;
	bool is_same;
	bool is_plain;
};

/**
 * struct oz_plan - what becomes of a struct
 * @from: its type in the save
 * @to: today's
 * @next: another for the same @from
 * @is_same: as for a step
 * @is_plain: it can be copied as it is
 * @may_lose_bytes: what no field describes is left to the hook
 * @count: of @steps
 * @steps: for all of @from's fields, inherited ones too, by offset
 */
struct oz_plan {
	const struct oz_layout *from;
	const struct oz_layout *to;
	struct oz_plan *next;
	bool is_same;
	bool is_plain;
	bool may_lose_bytes;
	uint32_t count;
	struct oz_step steps[];
};

/* A type of the save. It has no @to if today's schema has none for it. */
struct oz_match {
	const struct oz_layout *to;
	struct oz_plan *plans;
	bool is_dropped;
};

/**
 * struct oz_move - what becomes of a block
 * @old: as it is in the save
 * @to: its new handle, or 0 if it has none. For storage, that of its first new element.
 * @size: its new one. For storage, from one new element to the next.
 * @kind: for storage, once its container has been found, that one's kind
 * @plan: for a typed object
 * @step: for storage, that of the container's field
 */
struct oz_move {
	struct objzone_block old;
	oz_handle to;
	uint32_t size;
	uint32_t kind;
	const struct oz_plan *plan;
	const struct oz_step *step;
};

/**
 * struct oz_migrator - all that a migration holds
 * @public: for the hooks
 * @options: the program's
 * @types: how many the save has
 * @matches: by their numbers
 * @moves: a struct oz_move for each block, by old handle
 * @index: by the high bits of a handle, how many of those have lower ones
 * @indexed: those bits of the last one's handle
 * @order: for each object, its new handle above the index of its move, in 64 bits; sorted
 * @end: of the highest of those
 * @needed: a guess at the bytes that the new zone needs
 * @handles: where the new zone has handles that have yet to be converted
 * @root: the object that is being converted
 */
struct oz_migrator {
	struct oz_migration public;
	const struct oz_load_options *options;
	uint32_t types;
	struct oz_match *matches;
	struct oz_array moves;
	uint32_t *index;
	uint32_t indexed;
	struct oz_array order;
	uint32_t end;
	uint64_t needed;
	struct oz_array handles;
	oz_ref root;
};

/* convert.c */
int oz_convert_struct(struct oz_migrator *migrator, const struct oz_plan *plan, void *from,
		      void *to);

/* match.c */
int oz_schemas_are_equal(struct oz_zone *one, struct oz_zone *other);
bool oz_save_has_subject(const struct oz_migrator *migrator, const struct oz_rename *rule);
int oz_match_types(struct oz_migrator *migrator);
const struct oz_plan *oz_plan_for(struct oz_migrator *migrator, const struct oz_layout *from, const struct oz_layout *to);

/* place.c */
int oz_place_objects(struct oz_migrator *migrator);
struct oz_move *oz_move_at(const struct oz_migrator *migrator, oz_handle byte);
void oz_convert_handles(const struct oz_migrator *migrator);
uint32_t oz_move_length(const struct oz_move *move);

struct oz_field_text {
	char text[sizeof(struct oz_kind_text) + 32];
};

/* report.c */
struct oz_field_text oz_field_text(const struct oz_zone *zone, const struct oz_field *field);
int oz_report_changes(struct oz_migrator *migrator);

static inline int oz_fail_memory(void)
{
	return oz_fail(-ENOMEM, "there is not enough memory to convert it");
}

/* The elements of a field's lists or maps, or else of the field itself as an array. */
static inline struct oz_cursor oz_field_element(struct oz_zone *zone, const struct oz_field *field)
{
	if (oz_kind_form(field->kind) == OZ_FORM_LIST || oz_kind_form(field->kind) == OZ_FORM_MAP)
		return oz_cursor_of(zone, OZ_KIND_ELEMENT(field->kind), NULL);
	return (struct oz_cursor){ .zone = zone, .kind = field->kind, .size = field->size };
}

static inline bool oz_field_is(const struct oz_field *field, uint32_t base)
{
	return OZ_KIND_BASE(field->kind) == base;
}

#endif /* OZ_SAVE_MIGRATE_PRIVATE_H */
