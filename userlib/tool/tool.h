/* SPDX-License-Identifier: MIT */
/* What the verbs of the objzone command share. A function that cannot go on exits. */
#ifndef TOOL_H
#define TOOL_H

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>
#include <linux/objzone.h>
#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/inspect.h>
#include <objzone/link.h>
#include <objzone/name.h>
#include <objzone/save.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* How the default zone, which has no name, is typed and shown. */
#define DEFAULT_ZONE "@default"

enum status {
	STATUS_OK,
	STATUS_FOUND,	/* problems, or differences */
	STATUS_USAGE,
	STATUS_FAILED,
};

/**
 * struct verb - a subcommand
 * @name: as typed
 * @usage: its arguments and options
 * @summary: one line
 * @help: the rest, ending with examples
 * @options: the letters, in main.c's table, of those that it takes besides --json
 * @least: arguments
 * @most: arguments
 * @run: gets the arguments, and a NULL after them
 */
struct verb {
	const char *name;
	const char *usage;
	const char *summary;
	const char *help;
	const char *options;
	int least;
	int most;
	enum status (*run)(char **args);
};

extern const struct verb ls_verb, create_verb, rm_verb, stat_verb, clients_verb, arenas_verb, heap_verb,
	show_verb, check_verb, leaks_verb, watch_verb, save_verb, load_verb, preview_verb, diff_verb, doctor_verb;

struct options {
	bool json;
	bool svg;
	bool commit;
	const char *interval;
	const char *count;
};

extern struct options options;

/* output.c. Whatever it prints is made printable first. */
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

struct text {
	char text[48];
};

void die(enum status status, const char *format, ...) PRINTF_LIKE(2) __attribute__((noreturn));
void must(bool worked);
void *need(void *allocated) __attribute__((returns_nonnull));
char *format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
void print(const char *format, ...) PRINTF_LIKE(1);
void line(const char *format, ...) PRINTF_LIKE(1);
void flush(void);
struct text human(uint64_t bytes);
json_t *json_text(const char *text);
json_t *pack(const char *format, ...);
void append(json_t *array, json_t *item);
void print_json(json_t *value);
void show_progress(void);

/* parse.c */
uint64_t parse_size(const char *text);
double parse_seconds(const char *text);
bool parse_number(const char *text, uint32_t *number);

/* source.c */
const char *zone_name(const char *arg);
bool zone_exists(const char *arg);
uint32_t reason_for(const char *arg, unsigned int backend);
struct oz_zone *open_zone(const char *arg);
struct oz_zone *open_source(const char *arg);
bool symbols_are_whole(struct oz_zone *zone);
json_t *describe_stat(const struct oz_stat *stat);
struct oz_stat read_stat(struct oz_zone *zone);

/* value.c */
struct element {
	const struct oz_field *field;
	uint32_t index;
	uint32_t offset;
};

/* One value, and not an array. Its @bytes may be a private copy. */
struct value {
	struct oz_zone *zone;
	struct oz_field field;
	const unsigned char *bytes;
};

/* The bytes of a stub that hold its fields. Around them, and in a group, are the library's links. */
#define NODE_FIELDS_START	16U
#define NODE_FIELDS_END		36U

bool is_object(const struct oz_block_info *block);
bool is_node(const struct oz_block_info *block);
bool follow(struct oz_zone *zone, oz_handle handle, struct oz_block_info *object);
bool is_arena(struct oz_zone *zone, uint32_t owner);
bool is_in_storage(struct oz_zone *zone, oz_handle handle);
const struct oz_type_info *type_of(struct oz_zone *zone, const struct oz_block_info *object);
void for_each_element(struct oz_zone *zone, const struct oz_type_info *type,
		      void (*visit)(const struct element *element, void *arg), void *arg);
char *element_name(const struct element *element);
char *value_text(const struct value *value);
json_t *value_json(const struct value *value);
char *hex_text(const void *bytes, size_t size);

/* tree.c */

/**
 * struct child - a member of a struct, or an element of a list or a map
 * @value: the child
 * @step: what it adds to a path, such as .name or ["key"]; NULL for the @rank in brackets
 * @key: a map's, as text, or NULL
 * @rank: orders it among its siblings, before @step does
 * @index: in a struct's array
 */
struct child {
	struct value value;
	char *step;
	char *key;
	uint64_t rank;
	uint32_t index;
};

/* A list may be long, so it has only its @first, and no @items. */
struct children {
	struct child *items;
	struct value first;
	size_t count;
	bool is_damaged;
};

struct kind_text {
	char text[OZ_NAME_MAX + 16];
};

/* Returns whether to go on into the value. */
typedef bool value_visitor(const struct value *value, const char *path, const struct children *children, void *arg);

bool is_compound(const struct oz_field *field);
struct kind_text kind_text(struct oz_zone *zone, const struct oz_field *field);
char *text_with_nuls(const char *bytes, size_t length);
void forget_storage(void);
int order_children(const void *a, const void *b);
struct child child_at(const struct children *children, size_t index);
char *child_path(const char *path, const struct child *child);
struct children list_children(const struct value *value);
void free_children(const struct children *children);
void for_each_value(const struct value *value, const char *path, value_visitor *visit, void *arg);
void add_member_json(json_t *object, const struct oz_field *field, uint32_t index, json_t *value);
json_t *compound_json(const struct value *value);

/* backend.c */
struct reason {
	const char *brief;
	const char *text;
};

const char *backend_name(unsigned int backend);
struct reason describe_reason(uint32_t reason);
void set_backend(json_t *zone, unsigned int backend, uint32_t reason);

/* contents.c */
void show_contents(struct oz_zone *zone);

/* show.c */
bool find_object(struct oz_zone *zone, const char *arg, struct oz_block_info *object);
unsigned char *copy_object(struct oz_zone *zone, const struct oz_block_info *object);
json_t *fields_json(struct oz_zone *zone, const struct oz_block_info *object, const unsigned char *bytes);
void show_object(struct oz_zone *zone, const struct oz_block_info *object, const unsigned char *bytes);

#endif /* TOOL_H */
