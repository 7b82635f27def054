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
#include <objzone/native.h>
#include <objzone/save.h>
#include <objzone/value.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* How the default zone, which has no name, is typed and shown. */
#define DEFAULT_ZONE "@default"

/* What starts a SOURCE that can only be a zone, and one that can only be a file. */
#define ZONE_PREFIX "zone:"
#define FILE_PREFIX "./"

/* For the help of each verb that shows values. */
#define LIVE_HELP \
	"A zone is read through a snapshot, for which its writers pause. --live reads it as it\n" \
	"is: that holds nobody up, but may show a change that is half made.\n\n"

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

extern const struct verb ls_verb, create_verb, rm_verb, stat_verb, clients_verb, arenas_verb,
	heap_verb, show_verb, check_verb, leaks_verb, watch_verb, save_verb, label_verb, load_verb,
	restore_verb, preview_verb, diff_verb, checksum_verb, export_verb, import_verb, doctor_verb;

struct options {
	bool json;
	bool svg;
	bool commit;
	bool live;
	bool raw;
	bool finish;
	bool all;
	bool by_path;
	const char *type;
	const char *interval;
	const char *count;
	const char *label;
	const char *label_file;
	const char *timeout;
};

extern struct options options;

/*
 * output.c. Whatever it prints is made printable first, with \xNN for a byte that is not. So that
 * this cannot be mistaken for those four characters, a backslash is doubled. Text is "escaped" once
 * that has been done, as in a path or a value. It then goes to print_escaped() or json_escaped(),
 * as do the library's messages.
 */
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

struct text {
	char text[48];
};

void die(enum status status, const char *format, ...) PRINTF_LIKE(2) __attribute__((noreturn));
void complain(const char *format, ...) PRINTF_LIKE(1);
void must(bool worked);
void *need(void *allocated) __attribute__((returns_nonnull));
char *format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
void print(const char *format, ...) PRINTF_LIKE(1);
void line(const char *format, ...) PRINTF_LIKE(1);
void print_escaped(const char *format, ...) PRINTF_LIKE(1);
char *escape_bytes(const char *bytes, size_t length) __attribute__((returns_nonnull));
char *escape(const char *text) __attribute__((returns_nonnull));
void flush(void);
struct text human(uint64_t bytes);
json_t *json_escaped(const char *text);
json_t *json_bytes(const char *bytes, size_t length);
json_t *json_text(const char *text);
json_t *pack(const char *format, ...);
void append(json_t *array, json_t *item);
void write_json(FILE *file, json_t *value);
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
const char *source_zone(const char *arg);
struct oz_zone *open_zone(const char *arg, unsigned int flags);
struct oz_zone *open_source(const char *arg);
struct oz_zone *open_to_pause(const char *arg);
unsigned int flags_for_values(void);
struct oz_zone *values_of(struct oz_zone *zone);
struct oz_zone *open_values(const char *arg);
struct oz_zone *original_of(struct oz_zone *values);
void close_values(struct oz_zone *values);
bool symbols_are_whole(struct oz_zone *zone);
json_t *describe_stat(const struct oz_stat *stat);
struct oz_stat read_stat(struct oz_zone *zone);

/* value.c */
struct kind_text {
	char text[OZ_NAME_MAX + 16];
};

/* Where a stub has these, after the links of its ring. A group ends before the key. */
enum { NODE_POOL = 8, NODE_KEY = 16, NODE_SIZE = 24, NODE_GROUP = 28, NODE_FLAGS = 32, NODE_END = 36 };

bool is_object(const struct oz_block_info *block);
bool is_node(const struct oz_block_info *block);
bool is_in_flight(const struct oz_block_info *block);
bool follow(struct oz_zone *zone, oz_handle handle, struct oz_block_info *object);
bool is_arena(struct oz_zone *zone, uint32_t owner);
bool is_in_storage(struct oz_zone *zone, oz_handle handle);
const struct oz_type_info *type_of(struct oz_zone *zone, const struct oz_block_info *object);
oz_ref storage_of(const struct oz_cursor *value);
oz_ref root_of(struct oz_zone *zone, oz_handle storage);
bool is_compound(const struct oz_cursor *value);
bool is_lock(const struct oz_cursor *value);
size_t size_of(const struct oz_cursor *value);
struct oz_cursor unwrapped(struct oz_cursor value);
const char *kind_word(const struct oz_cursor *value);
char *enumerator_text(const struct oz_cursor *value, uint64_t number);
struct kind_text kind_text(struct oz_zone *zone, uint32_t kind);
char *integer_text(const struct oz_scalar *integer);
bool is_exact_in_json(const struct oz_scalar *integer);
struct text real_text(double real, bool is_float);
char *value_text(const struct oz_cursor *value);
json_t *scalar_json(const struct oz_cursor *value);
char *hex_text(const void *bytes, size_t size);

/* tree.c */

/**
 * struct child - a field or an element
 * @value: the child
 * @name: a field's, or NULL
 * @key: a map's, as escaped text, or NULL
 * @step: what that key adds to a path, such as ["key"]
 * @looks_nested: @name reads like a path into a sibling, as "a.b" does beside a struct "a"
 * @rank: orders it among its siblings, before @step does
 */
struct child {
	struct oz_cursor value;
	const char *name;
	char *key;
	char *step;
	bool looks_nested;
	uint64_t rank;
};

/* Only a map and a stub have @items. The children of anything else come straight from @outer. */
struct children {
	struct oz_cursor outer;
	struct child *items;
	size_t count;
	bool is_damaged;
};

/* It @is_outermost if it is a field of the object itself, or in an array that is. */
struct visited {
	struct oz_cursor value;
	char *path;
	struct children children;
	bool is_outermost;
};

/*
 * An array is not visited, but its elements are. @wants, if set, chooses the kinds. With @fold,
 * only the first elements of a long value are visited, and that is then told how many are left.
 */
struct walker {
	void (*visit)(const struct visited *visited, void *arg);
	bool (*wants)(uint32_t kind);
	void *arg;
	void (*fold)(const char *path, size_t left);
};

void forget_storage(void);
int order_children(const void *a, const void *b);
struct children list_children(const struct oz_cursor *value);
struct oz_cursor whole_object(struct oz_zone *zone, const struct oz_block_info *object, const void *bytes);
struct children list_fields(struct oz_zone *zone, const struct oz_block_info *object,
			    const void *bytes);
bool next_child(const struct children *children, size_t *position, struct child *child);
char *entry_step(const struct oz_cursor *map, const struct oz_scalar *key, char **text);
char *child_path(const char *path, const struct child *child);
void free_children(const struct children *children);
void walk_object(const struct walker *walker, struct oz_zone *zone,
		 const struct oz_block_info *object, const void *bytes);
void walk_value(const struct walker *walker, const struct oz_cursor *value, const char *path);
void write_value(FILE *file, const struct oz_cursor *value);
void write_fields(FILE *file, struct oz_zone *zone, const struct oz_block_info *object, const void *bytes);

/* path.c */
bool find_object(struct oz_zone *zone, const char *arg, struct oz_block_info *object);
struct oz_cursor find_value(struct oz_zone *zone, const char *path);
const char *name_of(struct oz_zone *zone, oz_handle object);
char *path_of(struct oz_zone *zone, oz_handle byte, struct oz_cursor *value);
void forget_paths(void);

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
unsigned char *copy_object(struct oz_zone *zone, const struct oz_block_info *object);
void show_object(struct oz_zone *zone, const struct oz_block_info *object, const unsigned char *bytes);

#endif /* TOOL_H */
