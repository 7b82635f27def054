/* SPDX-License-Identifier: MIT */
/*
 * Adding to a zone's types. This lies above the cursor, since whether two enums can be one depends
 * on the numbers that objects hold.
 */
#ifndef OZ_SCHEMA_PRIVATE_H
#define OZ_SCHEMA_PRIVATE_H

#include "type/text/text.h"
#include "value/private.h"

/**
 * struct oz_schema - the layer's state: what this client knows and the zone does not. It is under oz_lock().
 * @enums: a tsearch() tree of struct oz_named_kind, for oz_enum_define()
 * @texts: another, for oz_field_parse()
 * @amendments: pointers to those that the zone could not take
 * @memory: all that the trees and the types' defaults point to
 */
struct oz_schema {
	void *enums;
	void *texts;
	struct oz_array amendments;
	struct oz_chain memory;
};

/* A kind that this client has read, under the name of an enum or under its own canonical text. */
struct oz_named_kind {
	const char *name;
	struct oz_cursor value;
};

/* As in struct oz_type_spec. */
struct oz_defaults {
	const void *sample;
	const struct oz_initializer *initializer;
};

/**
 * struct oz_dispute - an enumerator of the zone's that a program numbers or names otherwise
 * @names: the enum, as one field of the zone's type has it
 * @enumerator: one of those
 * @field: the name of that field
 * @moved: any enumerator of @names, besides a count, that the program numbers otherwise; or NULL
 */
struct oz_dispute {
	const struct oz_enum *names;
	const struct oz_enumerator *enumerator;
	const char *field;
	const struct oz_enumerator *moved;
};

/**
 * struct oz_join - two descriptions of one type, made into one
 * @layout: a shallow copy of the zone's type, with all that either says
 * @disputes: a struct oz_dispute for each enumerator that no object may hold
 * @is_news: @layout says something else than the zone's type
 * @is_needed: and leaving that unsaid would lose or misread data
 * @memory: of @layout and of its new details
 */
struct oz_join {
	struct oz_layout *layout;
	struct oz_array disputes;
	bool is_news;
	bool is_needed;
	struct oz_chain memory;
};

/* amend.c */
int oz_type_check_amendment(struct oz_zone *zone, const struct oz_layout *type, const struct oz_layout *ours);
int oz_type_amend(struct oz_zone *zone, const struct oz_layout *type, const struct oz_layout *ours);

/* join.c */
int oz_layouts_join(struct oz_zone *zone, const struct oz_layout *theirs, const struct oz_layout *ours,
		    struct oz_join *join);
void oz_join_destroy(struct oz_join *join);

/* named.c */
struct oz_schema *oz_schema_of(struct oz_zone *zone);
int oz_enum_find(struct oz_zone *zone, const char *name, struct oz_cursor *value);
const struct oz_named_kind *oz_kind_keep(struct oz_zone *zone, const char *text, const struct oz_cursor *value,
					 struct oz_chain *memory);

/* register.c */
struct oz_layout *oz_layout_translate(struct oz_zone *zone, const struct oz_layout *layout, const uint32_t *numbers);
const struct oz_layout *oz_layout_copy(struct oz_zone *zone, const struct oz_layout *layout, const uint32_t *numbers);
const struct oz_layout *oz_array_type(struct oz_zone *zone, const struct oz_layout *element);

#endif /* OZ_SCHEMA_PRIVATE_H */
