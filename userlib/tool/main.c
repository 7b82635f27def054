// SPDX-License-Identifier: MIT
/* The objzone command: options, help, and the choice of verb. */
#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

#include "tool.h"

static const struct verb *const verbs[] = {
	&ls_verb, &create_verb, &rm_verb, &stat_verb, &clients_verb, &arenas_verb, &heap_verb,
	&show_verb, &check_verb, &leaks_verb, &watch_verb, &save_verb, &label_verb, &load_verb,
	&restore_verb, &preview_verb, &diff_verb, &checksum_verb, &export_verb, &import_verb, &doctor_verb,
};

static const struct option option_table[] = {
	{ "help",	no_argument,		NULL, 'h' },
	{ "version",	no_argument,		NULL, 'V' },
	{ "json",	no_argument,		NULL, 'j' },
	{ "svg",	no_argument,		NULL, 's' },
	{ "commit",	no_argument,		NULL, 'c' },
	{ "interval",	required_argument,	NULL, 'i' },
	{ "count",	required_argument,	NULL, 'n' },
	{ "live",	no_argument,		NULL, 'l' },
	{ "raw",	no_argument,		NULL, 'r' },
	{ "label",	required_argument,	NULL, 'L' },
	{ "label-file",	required_argument,	NULL, 'F' },
	{ "timeout",	required_argument,	NULL, 't' },
	{ "finish",	no_argument,		NULL, 'f' },
	{ "all",	no_argument,		NULL, 'a' },
	{ "by-path",	no_argument,		NULL, 'p' },
	{ "type",	required_argument,	NULL, 'T' },
	{ 0 }
};

static void print_help(FILE *file)
{
	fputs("Usage: objzone VERB [ARGUMENTS] [--json]\n       objzone --version\n"
	      "Look at, save and load heaps that 32-bit and 64-bit processes share.\n\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		fprintf(file, "  %-8s %s\n", verbs[i]->name, verbs[i]->summary);
	fputs("\nA ZONE is the name of one of your zones, or " DEFAULT_ZONE ". A SOURCE is a ZONE or\n"
	      "a save file. If a name is both, write " ZONE_PREFIX "NAME or " FILE_PREFIX "NAME.\n"
	      "'objzone VERB --help' says more.\n\n"
	      "Examples:\n"
	      "  objzone create world 64M\n"
	      "  objzone show world player\n"
	      "  objzone heap quick.ozs --svg >heap.svg\n"
	      "  objzone diff client.ozs server.ozs\n\n"
	      "Exit status: 0 success, 1 problems or differences found, 2 bad usage, 3 failure.\n",
	      file);
}

static const struct verb *find_verb(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (!strcasecmp(verbs[i]->name, name))
			return verbs[i];
	}
	die(STATUS_USAGE, "there is no verb '%s'; see 'objzone --help'", name);
}

static void set_option(int letter)
{
	options.json |= letter == 'j';
	options.svg |= letter == 's';
	options.commit |= letter == 'c';
	options.live |= letter == 'l';
	options.raw |= letter == 'r';
	options.finish |= letter == 'f';
	options.all |= letter == 'a';
	options.by_path |= letter == 'p';
	if (letter == 'T')
		options.type = optarg;
	else if (letter == 'i')
		options.interval = optarg;
	else if (letter == 'n')
		options.count = optarg;
	else if (letter == 'L')
		options.label = optarg;
	else if (letter == 'F')
		options.label_file = optarg;
	else if (letter == 't')
		options.timeout = optarg;
}

/* Returns a bit for each entry of the table that was given. */
static unsigned int parse_options(int argc, char **argv)
{
	unsigned int given = 0;
	int letter, index = 0;

	/* The colon keeps getopt from printing what was typed, unescaped. */
	for (; (letter = getopt_long(argc, argv, ":h", option_table, &index)) != -1; index = 0) {
		if (letter == ':')
			die(STATUS_USAGE, "%s needs a value", argv[optind - 1]);
		if (letter == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
			die(STATUS_USAGE, "there is no option -%c; put -- before an argument that starts with -",
			    optopt);
		if (letter == '?')
			die(STATUS_USAGE, "unknown or ambiguous option '%s'; see 'objzone VERB --help'",
			    argv[optind - 1]);

		set_option(letter);
		given |= 1U << index;
	}
	return given;
}

static enum status run(char **args, int count, unsigned int given)
{
	bool help = given & 1;
	const struct verb *verb;

	if (given & 2) {
		options.json ? print_json(pack("{ss}", "version", oz_version())) :
			       line("objzone %s", oz_version());
		return STATUS_OK;
	}
	if (count && !strcmp(*args, "help")) {
		help = true;
		args++;
		count--;
	}
	if (!count) {
		print_help(help ? stdout : stderr);
		return help ? STATUS_OK : STATUS_USAGE;
	}

	verb = find_verb(*args++);
	if (help) {
		printf("Usage: objzone %s%s [--json]\n%s.\n\n%s", verb->name, verb->usage, verb->summary,
		       verb->help);
		return STATUS_OK;
	}
	for (const struct option *option = option_table; option->name; option++, given >>= 1) {
		if (given & 1 && option->val != 'j' && !strchr(verb->options, option->val))
			die(STATUS_USAGE, "%s does not take --%s", verb->name, option->name);
	}
	if (count - 1 < verb->least || count - 1 > verb->most)
		die(STATUS_USAGE, "too %s arguments; usage: objzone %s%s",
		    count - 1 < verb->least ? "few" : "many", verb->name, verb->usage);

	show_progress();
	return verb->run(args);
}

/*
 * A zone or a file that took the number of a closed stream would get its messages. What
 * takes the number here can be neither read nor written, so using the stream still fails.
 */
static void reserve_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
			die(STATUS_FAILED, "cannot reserve descriptor %d: %s", fd, strerror(errno));
	}
}

int main(int argc, char **argv)
{
	enum status status;
	unsigned int given;

	reserve_closed_streams();
	given = parse_options(argc, argv);
	status = run(argv + optind, argc - optind, given);
	flush();
	return status;
}
