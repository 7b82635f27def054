/* SPDX-License-Identifier: MIT */
/*
 * A world as JSON that a person can edit. Its "frame" is a save of the same world with every value blanked.
 * That keeps what is not to be edited: types, symbols, pools, and where each object lies.
 */
#ifndef TOOL_JSON_H
#define TOOL_JSON_H

#include "../tool.h"

#define JSON_VERSION 1

/* The key of a struct's opaque gaps. No field can be named so. */
#define GAPS_KEY ""

/* One step of the way to a value: a @key, or if that is NULL an @index. */
struct step {
	const struct step *outer;
	const char *key;
	size_t index;
};

static inline bool can_be_null(const struct oz_cursor *value)
{
	int form = oz_cursor_form(value);

	return (form >= OZ_FORM_HANDLE && form <= OZ_FORM_FUNCTION) || (form == OZ_FORM_STRUCT && oz_cursor_role(value) == OZ_ROLE_OPTIONAL);
}

/* mistake.c */
char *step_path(const struct step *step);
void refuse(const struct step *at, const char *why, ...) PRINTF_LIKE(2) __attribute__((noreturn));
void check_keys(const struct step *at, json_t *object, const char *const *known);
uint32_t count_in(const struct step *at, json_t *object, const char *key);
char *bytes_of_hex(const struct step *at, const json_t *hex, size_t *size);
char *bytes_of(const struct step *at, json_t *text, size_t *size);
json_t *read_json(const char *path);

static inline void accept_call(const struct step *at, bool worked)
{
	if (!worked)
		refuse(at, "%s", oz_last_error());
}

/* frame.c */
struct oz_zone *open_scratch_copy(struct oz_zone *source);
bool is_editable(const struct oz_block_info *block);
char *object_id(struct oz_zone *zone, const struct oz_block_info *object);
struct oz_cursor described_part(struct oz_zone *zone, const struct oz_block_info *object);
bool find_link_target(struct oz_zone *zone, oz_handle byte, struct oz_block_info *block);
bool is_tag(const struct oz_cursor *outer, const struct oz_part *part);
void blank_object(struct oz_zone *zone, const struct oz_block_info *object);
void print_hex(const void *bytes, size_t size);
void print_frame(struct oz_zone *zone);
struct oz_zone *load_frame(const struct step *at, json_t *frame, uint64_t size);

/* print.c */
void print_string(const char *bytes, size_t length);
void begin_item(bool *is_first, int depth);
void end_items(bool is_empty, int depth, char bracket);
void print_link(struct oz_zone *zone, oz_handle byte);
void print_value(const struct oz_cursor *value, int depth);

/* fill.c */

/* @handles has each object's by its id. @late has the links that only the end can check. */
struct filling {
	struct oz_zone *zone;
	json_t *handles;
	json_t *late;
};

oz_handle link_target(struct filling *filling, const struct step *at, json_t *link);
void fill_value(struct filling *filling, const struct step *at, const struct oz_cursor *value, json_t *json);
void check_late_links(const struct filling *filling);

#endif /* TOOL_JSON_H */
