// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <sys/param.h>

#include <objzone/view.h>

#include "tool.h"

#define DUMP_WIDTH 16U

/* Say what a handle, a ref or a symbol leads to. */
static void print_target(const struct oz_cursor *value)
{
	struct oz_zone *zone = value->zone;
	const struct oz_type_info *type;
	struct oz_block_info target;
	struct oz_scalar scalar;
	int form = oz_cursor_read(value, &scalar);
	oz_ref ref = scalar.as.bits;

	if (!ref || oz_cursor_role(value) || (form != OZ_FORM_HANDLE && form != OZ_FORM_REF && form != OZ_FORM_FUNCTION))
		return;
	if (form == OZ_FORM_FUNCTION) {
		const struct oz_symbol_info *symbol = oz_link_symbol(zone, (oz_symbol)ref);

		if (symbol)
			print("  -> %s %s", symbol->name, symbol->signature);
		else
			print("  (no such symbol)");
	} else if (ref == OZ_OUTSIDE && value->kind != OZ_HANDLE) {
		print("  (outside the zone)");
	} else if (form == OZ_FORM_REF && !oz_ref_handle(zone, ref)) {
		print("  (stale)");
	} else if (follow(zone, (oz_handle)ref, &target) && target.object == (oz_handle)ref) {
		type = type_of(zone, &target);
		print("  -> %s", type ? type->name : "plain bytes");
		if (name_of(zone, target.object))
			print(" '%s'", name_of(zone, target.object));
	} else {
		char *path = path_of(zone, (oz_handle)ref, &(struct oz_cursor){ 0 });

		print_escaped("  %s%s", path ? "-> " : "(dangling)", path ?: "");
		free(path);
	}
}

static void print_fold(const char *path, size_t left)
{
	print_escaped("%16s%s[...]: %zu more, which --all shows", "", path, left);
	putchar('\n');
}

static void print_value(const struct visited *visited, void *object)
{
	const struct oz_cursor *value = &visited->value;
	char *text = value_text(value);

	if (visited->is_outermost)
		print("  +%-5td ", (char *)value->address - (char *)object);
	else
		print("%9s", "");
	print_escaped("%-6s %s = %s", kind_word(value), visited->path, text);
	if (visited->children.is_damaged)
		print(", damaged");
	else if (is_compound(value) && oz_cursor_form(value) != OZ_FORM_STRUCT)
		print(" of %zu", visited->children.count);
	print_target(value);
	putchar('\n');
	free(text);
}

static struct walker printer(const void *object)
{
	return (struct walker){ print_value, NULL, (void *)object, options.all ? NULL : print_fold };
}

/* A star stands for lines that repeat the one before. */
static void print_bytes(const unsigned char *bytes, uint32_t from, uint32_t size)
{
	bool repeating = false;

	for (uint32_t at = from; at < size; at += DUMP_WIDTH) {
		bool repeats = at > from && size - at > DUMP_WIDTH &&
			       !memcmp(bytes + at, bytes + at - DUMP_WIDTH, DUMP_WIDTH);
		char text[DUMP_WIDTH + 1] = "";

		if (repeats && !repeating)
			line("  *");
		repeating = repeats;
		if (repeats)
			continue;

		printf("  +%-5u", at);
		for (uint32_t i = 0; i < DUMP_WIDTH && at + i < size; i++) {
			printf(" %02x", bytes[at + i]);
			text[i] = (char)(isprint(bytes[at + i]) ? bytes[at + i] : '.');
		}
		/* One character for each byte, so a backslash is not doubled. */
		printf("%*s  %s\n", 3 * (int)(DUMP_WIDTH - strlen(text)), "", text);
	}
}

/* Reading in place would make every untouched page of a large object resident. */
unsigned char *copy_object(struct oz_zone *zone, const struct oz_block_info *object)
{
	unsigned char *bytes = need(malloc((size_t)object->size + 1));

	must(!oz_read(zone, object->object, bytes, object->size));
	return bytes;
}

void show_object(struct oz_zone *zone, const struct oz_block_info *object, const unsigned char *bytes)
{
	const struct oz_type_info *type = type_of(zone, object);
	struct oz_cursor whole = type ? whole_object(zone, object, bytes) : (struct oz_cursor){ .size = 0 };
	uint32_t typed = (uint32_t)size_of(&whole);
	const struct walker walker = printer(bytes);
	char *rest;

	forget_paths();
	if (!options.json) {
		print("%#x: %s, %u bytes, serial %u", object->object, type ? type->name : "plain bytes",
		      object->size, object->serial);
		if (!object->owner)
			line(", unowned");
		else if (is_arena(zone, object->owner))
			line(", in arena %#x", object->owner);
		else
			line(", owned by client %u", object->owner);
		if (type)
			walk_object(&walker, zone, object, bytes);
		print_bytes(bytes, typed, object->size);
		return;
	}

	rest = hex_text(bytes + typed, object->size - typed);
	printf("{\"handle\": %u, \"type\": ", object->object);
	write_json(stdout, json_text(type ? type->name : NULL));
	printf(", \"size\": %u, \"serial\": %u, \"owner\": %u, \"fields\": ", object->size, object->serial, object->owner);
	write_fields(stdout, zone, object, bytes);
	printf(", \"bytes\": \"%s\"}\n", rest);
	free(rest);
}

static void show_path(struct oz_zone *zone, const char *arg)
{
	const struct oz_cursor value = find_value(zone, arg);
	const struct walker walker = printer(NULL);
	char *path = escape(arg);

	forget_storage();
	if (options.json) {
		fputs("{\"value\": ", stdout);
		write_value(stdout, &value);
		puts("}");
	} else {
		walk_value(&walker, &value, path);
	}
	free(path);
}

static void show_named(struct oz_zone *zone, const char *arg)
{
	struct oz_block_info object;
	unsigned char *bytes;

	if (!find_object(zone, arg, &object))
		return show_path(zone, arg);
	bytes = copy_object(zone, &object);
	show_object(zone, &object, bytes);
	free(bytes);
}

static enum status show(char **args)
{
	struct oz_zone *zone = open_values(args[0]);

	if (args[1] && options.type)
		die(STATUS_USAGE, "--type chooses among all objects, and so takes no OBJECT");
	if (!args[1])
		show_contents(zone);
	else
		show_named(zone, args[1]);
	close_values(zone);
	return STATUS_OK;
}

const struct verb show_verb = {
	"show", " SOURCE [OBJECT] [--type TYPE] [--all] [--live]",
	"Show an object field by field, or list types, objects and names",
	"OBJECT is a name, or else the handle of any byte of an object. A path may follow, and goes\n"
	"on through handles and refs. --type lists only the objects of a type and its descendants.\n"
	"Long arrays, lists and maps are folded, except with --all or --json.\n" LIVE_HELP
	"Examples:\n  objzone show quick.ozs --type hero\n  objzone show world 0x1a1\n"
	"  objzone show quick.ozs 'world.units[1].leader.name'\n"
	"  objzone show world player --json | jq .fields.health\n",
	"laT", 1, 2, show
};
