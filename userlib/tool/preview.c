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
	char *equals = strrchr(arg, '='), *colon = strrchr(arg, ':'), *dot;

	if (!equals && colon && !strcmp(colon, ":no-handles")) {
		*colon = '\0';
		return (struct oz_rename)OZ_NO_HANDLES(arg);
	}
	if (!equals || equals == arg)
		die(STATUS_USAGE, "'%s' is no rename: use TYPE=NEW, TYPE.FIELD=NEW or TYPE:no-handles, and leave NEW out to drop it", arg);
	*equals = '\0';
	dot = oz_type_find(save, arg) ? NULL : strrchr(arg, '.');
	if (dot)
		*dot = '\0';
	return (struct oz_rename){ arg, dot ? dot + 1 : NULL, equals[1] ? equals + 1 : NULL };
}

/* It stands for the game's own hook. */
static int finish(const struct oz_migration *migration, void *arg)
{
	(void)migration;
	(void)arg;
	return 0;
}

static enum status preview(char **args)
{
	struct oz_zone *loaded, *save = oz_save_open(args[0]);
	struct oz_load_options load = { .report = add_change, .arg = pack("[]"), .flags = OZ_WITHOUT_DEFAULTS,
					.finish = options.finish ? finish : NULL };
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
	loaded = oz_load_with(args[0], NULL, OZ_PRIVATE | OZ_ANYWHERE, &load);
	must(loaded || errno == ERANGE || errno == EPROTOTYPE || errno == EUCLEAN || errno == EFBIG ||
	     errno == EINVAL);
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
	"preview", " FILE SOURCE [RENAME...] [--finish]",
	"Say what loading a save under other types would change or refuse",
	"SOURCE has today's types. A RENAME is TYPE=NEW, TYPE.FIELD=NEW or ENUM.NAME=NEW. With no\n"
	"NEW, that is dropped, or is left to the game's hook. TYPE:no-handles says that a type's\n"
	"opaque bytes hold none, and :no-handles the same of untyped objects. --finish says that\n"
	"the game has a finish hook. It tries the load in a private zone, and exits with 1 if that\n"
	"is refused.\n\n"
	"Example:\n  objzone preview old.ozs today.ozs monster=beast hero.hp=health hero.level=\n",
	"f", 2, INT_MAX, preview
};
