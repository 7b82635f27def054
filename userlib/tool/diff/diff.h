/* SPDX-License-Identifier: MIT */
/* What the parts of the diff verb share. */
#ifndef TOOL_DIFF_H
#define TOOL_DIFF_H

#include "../tool.h"

/**
 * struct differ - the state of a comparison
 * @zones: the first and the second
 * @agreeing: by the first's types, the second's type that has the same name and layout, or 0
 * @objects: those being compared, or 0
 * @pair: their number, with --by-path
 * @type: their type's name, or NULL
 * @is_inside: its field that is being compared is a container or a struct
 * @is_silent: differences are only counted, to find out whether two elements are alike
 * @is_peeking: that has led through a link, and goes no further
 * @count: of differences
 * @list: those, for JSON
 */
struct differ {
	struct oz_zone *zones[2];
	oz_type agreeing[OZ_TYPE_MAX + 1];
	oz_handle objects[2];
	size_t pair;
	const char *type;
	bool is_inside;
	bool is_silent;
	bool is_peeking;
	uint64_t count;
	json_t *list;
};

extern struct differ differ;

/* What one side has, as escaped text and JSON; and a function's name, as its JSON is a number. */
struct side {
	char *text;
	json_t *json;
	const char *symbol;
};

/* Two values that are compared as bytes, and their path, which is NULL for the objects themselves. */
struct raw {
	const char *bases[2];
	const char *path;
};

/* pairs.c */

/* @place is the escaped rest of a path after that of @object; or NULL if the link leads nowhere. */
struct target {
	struct oz_block_info object;
	char *place;
	bool is_null;
};

size_t pair_of(int side, oz_handle object);
void add_pair(const struct oz_block_info objects[2], size_t outer, char *step);
bool get_pair(size_t number, struct oz_block_info objects[2]);
char *join_paths(const char *outer, const char *inner);
char *pair_path(size_t number);
struct target find_target(const struct oz_cursor *link);

/* report.c */
struct side absent_side(void);
struct side number_side(uint32_t value);
struct side handle_side(oz_handle value);
struct side text_side(const char *text);
void report(const char *kind, const char *name, struct side first, struct side second);
void report_named(const char *kind, const char *name, struct side first, struct side second);

/* tables.c */
void compare_types(void);
int list_add(json_t *list, const char *name, json_int_t value);
void compare_names_and_pools(void);
void compare_symbols(void);

/* bytes.c */
void compare_bytes(const struct raw *raw, uint32_t start, uint32_t limit, uint32_t mask);
void compare_gaps(const struct oz_cursor *first, const struct oz_cursor *second, const char *path);

/* scalars.c */
bool same_value(const struct oz_cursor *first, const struct oz_cursor *second);
struct side value_side(const struct child *child);

/* objects.c */
struct side target_side(int side, const struct target *target);
bool pair_up(const struct oz_block_info objects[2], const char *step);
struct side object_side(int side, const struct oz_block_info *object);
void compare_objects(const struct oz_block_info *first, const struct oz_block_info *second);

#endif /* TOOL_DIFF_H */
