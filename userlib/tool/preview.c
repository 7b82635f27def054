// SPDX-License-Identifier: MIT
#include <limits.h>

#include "tool.h"

static void add_change(const char *type, const char *field, const char *change, void *changes)
{
	append(changes, pack("{so so so}", "type", json_text(type), "field", json_text(field),
			     "change", json_text(change)));
	if (!options.json)
		line("%s%s%s: %s", type, field ? "." : "", field ?: "", change);
}

/* A type's name may have dots in it, so what the save has as a type is one. This cuts @arg up. */
static struct oz_rename parse_rename(struct oz_zone *save, char *arg)
{
	char *equals = strrchr(arg, '='), *dot;

	if (!equals || equals == arg)
		die(STATUS_USAGE, "'%s' is no rename: use TYPE=NEW or TYPE.FIELD=NEW, and leave NEW out to drop it", arg);
	*equals = '\0';
	dot = oz_type_find(save, arg) ? NULL : strrchr(arg, '.');
	if (dot)
		*dot = '\0';
	return (struct oz_rename){ arg, dot ? dot + 1 : NULL, equals[1] ? equals + 1 : NULL };
}

static enum status preview(char **args)
{
	struct oz_zone *loaded, *save = oz_save_open(args[0]);
	struct oz_load_options load = { .report = add_change, .arg = pack("[]") };
	struct oz_rename *renames;
	size_t count = 0;

	must(save);
	while (args[2 + count])
		count++;
	load.renames = renames = need(calloc(count + 1, sizeof(*renames)));
	for (size_t i = 0; i < count; i++)
		renames[i] = parse_rename(save, args[2 + i]);
	oz_close(save);

	load.schema = open_source(args[1]);
	loaded = oz_load_with(args[0], NULL, OZ_PRIVATE, &load);
	must(loaded || errno == ERANGE || errno == EPROTOTYPE || errno == EUCLEAN || errno == EFBIG);
	if (options.json) {
		print_json(pack("{sO so}", "changes", load.arg,
				"refusal", json_escaped(loaded ? NULL : oz_last_error())));
	} else if (loaded) {
		line("Changes: %zu. It loads.", json_array_size(load.arg));
	} else {
		print_escaped("Changes: %zu. It is refused: %s", json_array_size(load.arg),
			      oz_last_error());
		putchar('\n');
	}
	oz_close(loaded);
	oz_close(load.schema);
	json_decref(load.arg);
	free(renames);
	return loaded ? STATUS_OK : STATUS_FOUND;
}

const struct verb preview_verb = {
	"preview", " FILE SOURCE [RENAME...]", "Say what loading a save under other types would change or refuse",
	"SOURCE has today's types. A RENAME is TYPE=NEW or TYPE.FIELD=NEW. With no NEW, a type\n"
	"is dropped, and a field that has changed its kind is left to the game's hook. It tries the\n"
	"load in a private zone, and exits with 1 if that is refused.\n\n"
	"Example:\n  objzone preview old.ozs today.ozs monster=beast hero.hp=health hero.level=\n",
	"", 2, INT_MAX, preview
};
