// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "tool.h"

/* Returns bytes to free. */
static char *read_label(const char *path, size_t *size)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "rb") : stdin;
	char *label = need(malloc(OZ_LABEL_MAX + 1));

	if (file)
		*size = fread(label, 1, OZ_LABEL_MAX + 1, file);
	if (!file || ferror(file))
		die(STATUS_FAILED, "cannot read a label from '%s': %s", path, strerror(errno));
	if (*size > OZ_LABEL_MAX)
		die(STATUS_FAILED, "'%s' is too long for a label: the limit is %s", path,
		    human(OZ_LABEL_MAX).text);
	if (file != stdin)
		fclose(file);
	return label;
}

static enum status save(char **args)
{
	struct oz_save_options how = { .label = options.label };
	bool piped = !strcmp(args[1], "-");
	char *label_from_file = NULL;
	struct oz_zone *zone;

	if (piped && (options.json || isatty(STDOUT_FILENO)))
		die(STATUS_USAGE, "a save is binary: send it to a file or a pipe, without --json");
	if (options.label && options.label_file)
		die(STATUS_USAGE, "choose one of --label and --label-file");
	if (options.timeout)
		how.timeout_ms = (int32_t)(1000 * parse_seconds(options.timeout));
	if (options.label)
		how.label_size = strlen(options.label);
	if (options.label_file) {
		label_from_file = read_label(options.label_file, &how.label_size);
		how.label = label_from_file;
	}

	/* Only a writer can make the others pause. */
	zone = open_zone(args[0], 0);
	if (piped)
		must(!oz_save_fd_with(zone, STDOUT_FILENO, &how));
	else
		must(!oz_save_with(zone, args[1], &how));
	free(label_from_file);

	if (options.json)
		print_json(pack("{so so}", "zone", json_text(args[0]), "file", json_text(args[1])));
	else if (!piped)
		line("Saved '%s' to '%s'.", args[0], args[1]);
	oz_close(zone);
	return STATUS_OK;
}

const struct verb save_verb = {
	"save", " ZONE FILE [--label TEXT | --label-file PATH] [--timeout SECONDS]",
	"Write a zone's objects, types and names to a file",
	"The zone's writers pause while it is copied. The save fails if one keeps a lock for\n"
	"longer than the timeout, by default a second. FILE is replaced in one step; - is standard\n"
	"output. A label has up to 1 MiB, for 'objzone label'; a PATH of - is standard input.\n\n"
	"Examples:\n  objzone save world quick.ozs --label 'Visby, day 3'\n"
	"  objzone save world - --timeout 10 | zstd >quick.ozs.zst\n",
	"LFt", 2, 2, save
};
