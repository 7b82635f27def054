/* SPDX-License-Identifier: MIT */
/*
 * Converting a loaded save into a second zone, which has today's types.
 * First, from the types alone, in ../plan:
 *
 *  renames.c	says what a name of the save is today;
 *  plan.c	pairs types and fields by name, which gives a *plan* for each struct;
 *  step.c	finds the *step* that turns one value into another;
 *  enums.c	pairs enumerators;
 *  gaps.c	finds places for opaque bytes;
 *  report.c	lists the changes, and refuse.c refuses those that would need a guess.
 *
 * Then, from the objects:
 *
 *  place.c	decides where each goes, which is its *move*;
 *  convert.c	carries the steps out, with containers.c, and defaults.c for new fields;
 *  follow.c	leads handles and refs to the new places;
 *  symbols.c	gives functions their new signatures;
 *  hooks.c	calls the program;
 *  path.c	says where a value is that has been refused.
 *
 * A message in these files is only the cause, which the loader puts in a sentence.
 */
#ifndef OZ_SAVE_MIGRATE_PRIVATE_H
#define OZ_SAVE_MIGRATE_PRIVATE_H

#include "container/private.h"
#include "save/private.h"
#include "schema/private.h"

enum oz_action {
	OZ_NO_RULE,
	OZ_COPY,
	OZ_CONVERT_NUMBER,
	OZ_CONVERT_ENUM,
	OZ_CONVERT_BYTES,	/* between strings and text */
	OZ_CONVERT_LINK,
	OZ_CONVERT_STRUCT,
	OZ_CONVERT_SEQUENCE,	/* between arrays and lists */
	OZ_CONVERT_MAP,
	OZ_CONVERT_OPTIONAL,	/* to or from one */
};

/**
 * struct oz_step - how one value becomes another
 * @from: its description in the save
 * @to: its description in the schema
 * @action: what it takes
 * @inner: for the elements of a sequence or a map, or for an optional's value
 * @key: for a map's keys
 * @plan: for a struct
 * @successors: for an enum, today's enumerator for each of the save's, or NULL where there is none
 * @from_length: of a sequence that is no list. A single value is a sequence of one.
 * @to_length: likewise
 * @is_plain: its bytes stay as they are
 * @is_in_place: all that it holds stays where it is, in its containers too
 * @is_changed: the program would call it a change. Saying more or less is none.
 * @keeps_zeros: a value that is all zeros stays so
 * @needs_defaults: it gains fields or elements, not counting those in its containers
 */
struct oz_step {
	struct oz_cursor from;
	struct oz_cursor to;
	enum oz_action action;
	const struct oz_step *inner;
	const struct oz_step *key;
	const struct oz_plan *plan;
	const struct oz_enumerator **successors;
	uint32_t from_length;
	uint32_t to_length;
	bool is_plain;
	bool is_in_place;
	bool is_changed;
	bool keeps_zeros;
	bool needs_defaults;
};

/**
 * struct oz_member - what becomes of a field of the save
 * @from: that field
 * @to: today's, or NULL
 * @step: from the one to the other; or NULL if its value is lost, and @to then stays zeros
 * @is_given_up: an entry allows that it, or a value that cannot be converted, is lost
 */
struct oz_member {
	const struct oz_field *from;
	const struct oz_field *to;
	const struct oz_step *step;
	bool is_given_up;
};

/* Bytes that are copied from one struct to another. Of each, only the bits in @mask are. */
struct oz_run {
	uint32_t from;
	uint32_t to;
	uint32_t size;
	uint32_t mask;
};

/**
 * struct oz_stray_gap - opaque bits whose fate depends on what an object has there
 * @gap: in the save's type
 * @place: for a union's, today's gap for it, or NULL
 */
struct oz_stray_gap {
	struct oz_gap gap;
	const struct oz_gap *place;
};

/**
 * struct oz_plan - what becomes of a struct
 * @step: the step that this plan is for
 * @from: its type in the save
 * @to: today's
 * @next: another plan of the migration
 * @sibling: another for the same @from
 * @runs: a struct oz_run for each stretch of plain fields and of opaque bytes
 * @others: pointers to the members that those do not cover, with those of unions last
 * @added: pointers to today's fields that no member fills
 * @strays: a struct oz_stray_gap for each gap that has to be looked at in each object
 * @lost_gap: an opaque gap that has no place today, or is empty
 * @widest_gap: the most bytes in a row that are opaque and are kept, not counting those in fields
 * @may_lose_bytes: an entry allows that opaque bytes are lost
 * @count: of @members
 * @members: for all of @from's fields, inherited ones too, by offset
 */
struct oz_plan {
	struct oz_step step;
	const struct oz_layout *from;
	const struct oz_layout *to;
	struct oz_plan *next;
	struct oz_plan *sibling;
	struct oz_array runs;
	struct oz_array others;
	struct oz_array added;
	struct oz_array strays;
	struct oz_gap lost_gap;
	uint32_t widest_gap;
	bool may_lose_bytes;
	uint32_t count;
	struct oz_member members[];
};

/**
 * struct oz_match - a type of the save
 * @to: today's, or NULL if the schema has none for it
 * @plan: from the one to the other
 * @plans: the latest of all that start from it
 * @array_type: for a type of arrays of objects, its number in the new zone once it has one
 * @is_dropped: an entry allows that its objects are lost
 */
struct oz_match {
	const struct oz_layout *to;
	const struct oz_plan *plan;
	struct oz_plan *plans;
	oz_type array_type;
	bool is_dropped;
};

/**
 * struct oz_move - what becomes of a block
 * @old: as it is in the save
 * @step: for a typed object, that of each of its structs; for storage, that of its container
 * @to: its new handle, or 0 if it has none
 * @size: its new one
 * @serial: likewise, or 0 for storage that no container has today
 * @count: of the structs in a typed object
 * @type: its new one
 * @align_shift: what that asks for
 */
struct oz_move {
	struct objzone_block old;
	const struct oz_step *step;
	oz_handle to;
	uint32_t size;
	uint32_t serial;
	uint32_t count;
	uint16_t type;
	uint16_t align_shift;
};

/* A value of the save, at @from, and the new one, at @to. */
struct oz_pending {
	const struct oz_step *step;
	oz_handle from;
	oz_handle to;
	bool is_given_up;
};

/**
 * struct oz_inner - a struct inside an object, for the program's convert_inner hook
 * @plan: how it has been converted
 * @root: the new object that holds it
 * @from: its handle in the save
 * @to: its new one
 * @is_in_key: it is a map's key, or a part of one
 */
struct oz_inner {
	const struct oz_plan *plan;
	oz_ref root;
	oz_handle from;
	oz_handle to;
	bool is_in_key;
};

/**
 * struct oz_migrator - all that a migration holds
 * @public: for the hooks
 * @options: the program's
 * @struct_step: oz_struct_step(), for step.c. Structs and other kinds hold each other, and files must not.
 * @convert: oz_convert(), for containers.c, likewise
 * @memory: of the steps, the plans and the matches
 * @renames: an index of the program's; see renames.c
 * @is_used: for each of those, whether the save has its subject
 * @types: how many the save has
 * @matches: by their numbers
 * @plans: the latest
 * @is_in_place: every plan is, so each object and all storage keep their handles
 * @arrays: today's number of the element, for each type of arrays that the schema lacks
 * @moves: a struct oz_move for each block, by old handle
 * @index: by the high bits of a handle, how many of those have lower ones
 * @indexed: those bits of the last one's handle
 * @order: for each object, its new handle above the index of its move, in 64 bits; sorted
 * @end: of the highest of those
 * @needed: a guess at the bytes that the new zone needs
 * @prototypes: by today's number, an object that has a type's defaults; see defaults.c
 * @links: a struct oz_pending for each handle and ref that has yet to be converted
 * @left: another for each value that has been left to the hook
 * @inner: a struct oz_inner for each that is to go to the hook, after those that it holds
 * @claimed: pointers to the moves of the storage that has been found in the current object
 * @root: that object
 * @is_given_up: an entry covers the value that is being converted
 * @fault: the innermost value of the save that could not be converted
 */
struct oz_migrator {
	struct oz_migration public;
	const struct oz_load_options *options;
	const struct oz_step *(*struct_step)(struct oz_migrator *migrator, const struct oz_cursor *from,
					     const struct oz_cursor *to);
	int (*convert)(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
		       const char *defaults);
	struct oz_chain memory;
	struct oz_array renames;
	bool *is_used;
	uint32_t types;
	struct oz_match *matches;
	struct oz_plan *plans;
	bool is_in_place;
	struct oz_array arrays;

	struct oz_array moves;
	uint32_t *index;
	uint32_t indexed;
	struct oz_array order;
	uint32_t end;
	uint64_t needed;

	oz_handle *prototypes;
	struct oz_array links;
	struct oz_array left;
	struct oz_array inner;
	struct oz_array claimed;
	oz_ref root;
	bool is_given_up;
	struct oz_cursor fault;
};

/* Where a name is looked up: among a plan's fields, the enumerators of a step, or else the types. */
struct oz_names {
	const struct oz_plan *plan;
	const struct oz_step *step;
};

/* What the entries say of a name. It @is_renamed even if @name is then the same. */
struct oz_fate {
	const char *name;
	bool is_renamed;
	bool is_given_up;
};

/* convert.c */
int oz_convert(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
	       const char *defaults);

/* containers.c */
int oz_convert_elements(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
			uint32_t count, const char *defaults);
int oz_copy_sparse(const struct oz_migrator *migrator, void *to, const void *from, uint32_t size);
int oz_convert_bytes(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to);
int oz_convert_sequence(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to,
			const char *defaults);
int oz_convert_map(struct oz_migrator *migrator, const struct oz_step *step, const char *from, char *to);

/* defaults.c */
const char *oz_defaults_of(struct oz_migrator *migrator, const struct oz_cursor *value);
int oz_defaults_copy(struct oz_migrator *migrator, const struct oz_cursor *value, const char *defaults);
void oz_defaults_end(const struct oz_migrator *migrator);

/* enums.c */
int oz_enum_step(struct oz_migrator *migrator, struct oz_step *step);
int oz_enum_convert(const struct oz_step *step, struct oz_scalar *number);

/* follow.c */
oz_handle oz_migrated_to(const struct oz_migration *migration, oz_handle old, const struct oz_detail *target);
int oz_follow_links(struct oz_migrator *migrator);

/* gaps.c */
int oz_plan_add_run(struct oz_plan *plan, struct oz_run run);
int oz_gaps_plan(struct oz_migrator *migrator, struct oz_plan *plan);
int oz_gaps_convert(const struct oz_plan *plan, const char *from, char *to);
int oz_gaps_keep_opaque(const struct oz_migrator *migrator);

/* hooks.c */
int oz_fail_hook(uint32_t failures, const char *hook, const char *type) OZ_FAILS;
int oz_call_hooks(struct oz_migrator *migrator);

/* path.c */
int oz_fail_value(const struct oz_migrator *migrator, int error, const struct oz_cursor *fault) OZ_FAILS;

/* place.c */
int oz_place_objects(struct oz_migrator *migrator);
uint32_t oz_move_length(const struct oz_move *move);

/* plan.c */
int oz_match_types(struct oz_migrator *migrator);
const struct oz_step *oz_struct_step(struct oz_migrator *migrator, const struct oz_cursor *from,
				     const struct oz_cursor *to);
void oz_plans_destroy(const struct oz_migrator *migrator);

/* refuse.c */
int oz_refuse_by_schema(struct oz_migrator *migrator);
int oz_refuse_hidden_handles(struct oz_migrator *migrator);

/* renames.c */
int oz_renames_index(struct oz_migrator *migrator);
int oz_fate_of(const struct oz_migrator *migrator, const struct oz_names *names, const char *name,
	       struct oz_fate *fate);
bool oz_is_given_up(const struct oz_migrator *migrator, const struct oz_names *names, const char *name);
bool oz_has_no_handles(const struct oz_migrator *migrator, const struct oz_plan *plan);

/* report.c */
void oz_report_changes(const struct oz_migrator *migrator);

/* step.c */
const struct oz_step *oz_step_for(struct oz_migrator *migrator, const struct oz_cursor *from,
				  const struct oz_cursor *to);

/* symbols.c */
const struct oz_link_item *oz_new_signature(const struct oz_migrator *migrator, oz_symbol symbol);
int oz_signatures_differ(const struct oz_migrator *migrator);
int oz_symbols_move(struct oz_migrator *migrator);

/* NOLINTBEGIN(bugprone-macro-parentheses): @move is declared here */
#define for_each_move(move, migrator) \
	for (struct oz_move *move = (migrator)->moves.items; \
	     move && move < (struct oz_move *)(migrator)->moves.items + (migrator)->moves.count; move++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int oz_fail_memory(void)
{
	return oz_failed(oz_fail(-ENOMEM, "there is not enough memory to convert it"));
}

/* Whether an entry can excuse @error, since it only means that a value has no new form. */
static inline bool oz_is_misfit(int error)
{
	return error == -ERANGE || error == -EPROTOTYPE;
}

/* Finding a block mostly waits for memory, so the index leaves few to choose from. */
#define OZ_INDEX_SHIFT 8

static inline const uint32_t *oz_index_for(const struct oz_migrator *migrator, oz_handle byte)
{
	return &migrator->index[MIN(byte >> OZ_INDEX_SHIFT, migrator->indexed)];
}

/* That of the block which has @byte in its payload or just after it; or NULL. */
static inline struct oz_move *oz_move_at(const struct oz_migrator *migrator, oz_handle byte)
{
	const uint32_t *index = oz_index_for(migrator, byte);
	uint32_t low = index[0], high = index[1];
	struct oz_move *move, *moves = migrator->moves.items;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (moves[middle].old.handle <= byte)
			low = middle + 1;
		else
			high = middle;
	}
	move = low ? &moves[low - 1] : NULL;
	return move && byte - move->old.handle <= move->old.size ? move : NULL;
}

/* Whether each struct that follows @plan goes to the hook, so that none can be passed over as bytes or as zeros. */
static inline bool oz_is_hooked(const struct oz_migrator *migrator, const struct oz_plan *plan)
{
	return migrator->options->convert_inner && plan->step.is_changed && !plan->from->purpose;
}

/* Whether each key of a map keeps its hash. */
static inline bool oz_keeps_hashes(const struct oz_step *map)
{
	return map->key->is_plain || map->key->from.kind == OZ_TEXT;
}

static inline bool oz_is_storage(const struct oz_move *move)
{
	return move->old.type == OZ_TYPE_STORAGE;
}

/* A value of the schema's description, at its @address in the new zone. */
static inline struct oz_cursor oz_new_value(const struct oz_migrator *migrator, struct oz_cursor value,
					    const void *address)
{
	value.zone = migrator->public.zone;
	return oz_cursor_at(value, address);
}

/* Where @field is among all of @type's, inherited ones too. */
static inline uint32_t oz_index_of(const struct oz_layout *type, const struct oz_field *field)
{
	type = oz_declarer_of(type, field);
	return type->inherited + (uint32_t)(field - type->fields);
}

#endif /* OZ_SAVE_MIGRATE_PRIVATE_H */
