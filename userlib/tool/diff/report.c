// SPDX-License-Identifier: MIT
/* Printing one difference, as text or as JSON. */
#include "diff.h"

struct differ differ;

struct side absent_side(void)
{
	return (struct side){ format("none"), json_null(), NULL };
}

struct side number_side(uint32_t value)
{
	return (struct side){ format("%u", value), json_integer(value), NULL };
}

struct side handle_side(oz_handle value)
{
	return value ? (struct side){ format("%#x", value), json_integer(value), NULL } : absent_side();
}

struct side text_side(const char *text)
{
	return (struct side){ escape(text), json_text(text), NULL };
}

/* With --by-path, where a difference is. Returns escaped text to free. */
static char *path_to(const char *kind, const char *name)
{
	char *object = pair_path(differ.pair);
	bool is_path = !strcmp(kind, "field") || (name && !strcmp(kind, "bytes") && (options.json || strchr(name, ' ')));
	char *path = is_path || options.json ? join_paths(object, is_path ? name : NULL) :
					       format("%s %s%s%s", object, kind, name ? " " : "", name ?: "");

	free(object);
	return path;
}

static void print_difference(const char *kind, const char *name, const char *first,
			     const char *second)
{
	if (differ.is_inside) {
		print("%#x %s.", differ.objects[0], differ.type);
	} else {
		if (differ.objects[0])
			print("%#x%s%s ", differ.objects[0], differ.type ? " " : "", differ.type ?: "");
		print("%s%s", kind, name ? " " : "");
	}
	print_escaped("%s: %s -> %s", name ?: "", first, second);
}

/* Takes the sides over. @name is escaped, or NULL. */
void report(const char *kind, const char *name, struct side first, struct side second)
{
	json_t *entry = pack("{ss sI so so so so}", "kind", kind, "handle", (json_int_t)differ.objects[0],
			     "type", json_text(differ.type), "name", json_escaped(name),
			     "first", first.json, "second", second.json);
	char *path = differ.pair && !differ.is_silent ? path_to(kind, name) : NULL;

	if (path)
		json_object_set_new(entry, "path", json_escaped(path));
	if (first.symbol || second.symbol)
		json_object_set_new(entry, "symbols", pack("[oo]", json_text(first.symbol), json_text(second.symbol)));
	differ.count++;
	if (differ.is_silent) {
		json_decref(entry);
	} else if (options.json) {
		append(differ.list, entry);
	} else {
		path ? print_escaped("%s: %s -> %s", path, first.text, second.text) :
		       print_difference(kind, name, first.text, second.text);
		putchar('\n');
		json_decref(entry);
	}
	free(path);
	free(first.text);
	free(second.text);
}

/* The same, for a @name as the zone has it. */
void report_named(const char *kind, const char *name, struct side first, struct side second)
{
	char *escaped = escape(name);

	report(kind, escaped, first, second);
	free(escaped);
}
