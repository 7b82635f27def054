// SPDX-License-Identifier: MIT
#include <sys/param.h>
#include <time.h>

#include "tool.h"

/* The object as it was last shown. What its containers hold is only in its @fields. */
struct memory {
	struct oz_block_info object;
	void *bytes;
	char *fields;
};

static void report_zone(struct oz_zone *zone, bool first)
{
	struct oz_stat stat = read_stat(zone);
	time_t now = time(NULL);
	char clock[16];

	if (options.json) {
		json_t *result = describe_stat(&stat);

		json_object_set_new(result, "time", json_integer(now));
		print_json(result);
		return;
	}
	if (first)
		line("%-8s %9s %10s %10s %10s %10s %7s", "TIME", "OBJECTS", "USED", "CACHED", "FREE",
		     "RESIDENT", "CLIENTS");
	strftime(clock, sizeof(clock), "%T", localtime(&now));
	line("%s %9" PRIu64 " %10s %10s %10s %10s %7" PRIu64, clock, stat.objects,
	     human(stat.used_bytes).text, human(stat.cached_bytes).text, human(stat.free_bytes).text,
	     human(stat.resident_bytes).text, stat.clients);
}

/* The links of a stub or a group are not shown, so a change in them is none. */
static bool is_unchanged(const struct oz_block_info *object, const unsigned char *bytes, const struct memory *last)
{
	uint32_t end = is_node(object) ? MIN(object->size, NODE_END) : object->size;
	uint32_t start = is_node(object) ? MIN(end, NODE_KEY) : 0;

	return last->bytes && !memcmp(object, &last->object, sizeof(*object)) &&
	       !memcmp(bytes + start, (char *)last->bytes + start, end - start);
}

static void report_object(struct oz_zone *zone, const char *arg, struct memory *last, bool first)
{
	struct oz_block_info object;
	unsigned char *bytes;
	char *fields;
	bool is_same;
	size_t size;
	FILE *file;

	if (!find_object(zone, arg, &object)) {
		if (first || last->object.object)
			options.json ? line("null") : line("No live object has the name or handle '%s'.", arg);
		last->object.object = 0;
		return;
	}
	bytes = copy_object(zone, &object);
	file = need(open_memstream(&fields, &size));
	write_fields(file, zone, &object, bytes);
	need(fclose(file) ? NULL : fields);
	is_same = is_unchanged(&object, bytes, last) && last->fields && !strcmp(fields, last->fields);
	free(last->bytes);
	free(last->fields);
	*last = (struct memory){ object, bytes, fields };
	if (!is_same)
		show_object(zone, &object, bytes);
}

static enum status watch(char **args)
{
	double seconds = options.interval ? parse_seconds(options.interval) : 1;
	struct timespec interval = { (time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds)) };
	unsigned int flags = args[1] ? flags_for_values() : OZ_RDONLY;
	struct memory last = { .bytes = NULL };
	struct oz_zone *zone;
	uint32_t count = 0;

	if (options.count && (!parse_number(options.count, &count) || !count))
		die(STATUS_USAGE, "'%s' is not a count from 1 up", options.count);

	/* Open only while it looks, so that the zone can end with its real clients. */
	zone = open_zone(args[0], flags);
	for (uint64_t looks = 1; zone; looks++) {
		if (args[1]) {
			zone = values_of(zone);
			report_object(zone, args[1], &last, looks == 1);
			close_values(zone);
		} else {
			report_zone(zone, looks == 1);
			oz_close(zone);
		}
		flush();
		if (looks == count)
			break;
		nanosleep(&interval, NULL);
		zone = zone_exists(args[0]) ? oz_open(zone_name(args[0]), 0, flags | OZ_ANYWHERE) : NULL;
		must(zone || !zone_exists(args[0]));
	}
	if (!zone)
		fputs("objzone: the zone has ended\n", stderr);
	free(last.bytes);
	free(last.fields);
	return STATUS_OK;
}

const struct verb watch_verb = {
	"watch", " ZONE [OBJECT] [--interval TIME] [--count N] [--all] [--live]",
	"Follow a zone, or one object in it",
	"Looks every TIME, by default a second, until it has looked N times or the zone ends.\n"
	"An OBJECT is shown whenever it has changed. With --json, each report is a line.\n"
	"Each look at an OBJECT takes a snapshot, for which the zone's writers pause. --live\n"
	"holds nobody up, but may show a change that is half made.\n\n"
	"Examples:\n  objzone watch world\n  objzone watch world player --interval 100ms\n",
	"inla", 1, 2, watch
};
