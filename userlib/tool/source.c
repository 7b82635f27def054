// SPDX-License-Identifier: MIT
/* From an argument to the zone or the save that it names. */
#include <unistd.h>

#include "tool.h"

/* As the library takes it. */
const char *zone_name(const char *arg)
{
	return strcmp(arg, DEFAULT_ZONE) ? arg : NULL;
}

static int has_name(const struct oz_zone_info *zone, void *arg)
{
	return !strcmp(*zone->name ? zone->name : DEFAULT_ZONE, arg);
}

/* Opening the default zone to find out would create it. */
bool zone_exists(const char *arg)
{
	int found = oz_zone_foreach(has_name, (void *)arg);

	must(found >= 0);
	return found;
}

struct sought {
	const char *arg;
	unsigned int backend;
};

static int find_reason(const struct oz_zone_info *zone, void *arg)
{
	const struct sought *sought = arg;

	return zone->backend == sought->backend && has_name(zone, (void *)sought->arg) ? (int)zone->reason : 0;
}

/* Why that zone is in @backend, or 0 if it is no longer there. */
uint32_t reason_for(const char *arg, unsigned int backend)
{
	int reason = backend ? oz_zone_foreach(find_reason, &(struct sought){ arg, backend }) : 0;

	return reason > 0 ? (uint32_t)reason : 0;
}

struct oz_zone *open_zone(const char *arg)
{
	struct oz_zone *zone;

	if (!zone_exists(arg))
		die(STATUS_FAILED, "this user has no zone '%s'; 'objzone ls' lists them", arg);
	zone = oz_open(zone_name(arg), 0, OZ_RDONLY);
	must(zone);
	return zone;
}

/* A zone if there is one of that name, or else a save. */
struct oz_zone *open_source(const char *arg)
{
	int found = oz_zone_foreach(has_name, (void *)arg);
	bool no_file = access(arg, F_OK) && errno == ENOENT;
	struct oz_zone *zone;

	if (found > 0) {
		if (!no_file)
			fputs("objzone: a zone and a file have that name; using the zone. Put ./ before it for the file.\n",
			      stderr);
		return open_zone(arg);
	}
	if (no_file && found)
		die(STATUS_FAILED, "there is no file '%s', and zones are out of reach: %s", arg,
		    oz_last_error());
	if (no_file)
		die(STATUS_FAILED, "there is no zone or file '%s'; 'objzone ls' lists zones", arg);
	zone = oz_save_open(arg);
	must(zone);
	return zone;
}

/* Looking for a symbol that cannot exist makes the library read the record of every one. */
bool symbols_are_whole(struct oz_zone *zone)
{
	return !oz_link_symbol(zone, 0) && errno == ENOENT;
}

/* This process is not counted as a client. */
struct oz_stat read_stat(struct oz_zone *zone)
{
	struct oz_stat stat;

	must(!oz_stat(zone, &stat));
	stat.clients -= !!stat.clients;
	return stat;
}

json_t *describe_stat(const struct oz_stat *stat)
{
#define MEMBER(name) #name, (json_int_t)stat->name
	return pack("{sI sI sI sI sI sI sI sI sI sI sI sI sI}", MEMBER(size), MEMBER(objects),
		    MEMBER(object_bytes), MEMBER(used_bytes), MEMBER(cached_bytes),
		    MEMBER(damaged_bytes), MEMBER(free_bytes), MEMBER(free_blocks),
		    MEMBER(largest_free), MEMBER(high_water), MEMBER(resident_bytes),
		    MEMBER(metadata_bytes), MEMBER(clients));
#undef MEMBER
}
