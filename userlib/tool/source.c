// SPDX-License-Identifier: MIT
/* From an argument to the zone or the save that it names. */
#include <sys/stat.h>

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

struct oz_zone *open_zone(const char *arg, unsigned int flags)
{
	struct oz_zone *zone;

	if (!zone_exists(arg))
		die(STATUS_FAILED, "this user has no zone '%s'; 'objzone ls' lists them", arg);
	zone = oz_open(zone_name(arg), 0, flags | OZ_ANYWHERE);
	must(zone);
	return zone;
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* The ZONE that a SOURCE stands for, if it is one. */
const char *source_zone(const char *arg)
{
	return starts_with(arg, ZONE_PREFIX) ? arg + strlen(ZONE_PREFIX) : arg;
}

/* Guessing would let "check" pass a sound zone when a damaged save was meant. */
static bool is_zone(const char *arg)
{
	struct stat file;
	int found, error;

	if (starts_with(arg, ZONE_PREFIX))
		return true;
	if (starts_with(arg, FILE_PREFIX))
		return false;

	found = oz_zone_foreach(has_name, (void *)arg);
	error = stat(arg, &file) ? errno : 0;
	if (found > 0 && !error && !S_ISDIR(file.st_mode))
		die(STATUS_USAGE,
		    "'%s' is ambiguous: write '%s%s' for the zone, or '%s%s' for the file",
		    arg, ZONE_PREFIX, arg, *arg == '/' ? "/." : FILE_PREFIX, arg);
	if (found < 0 && error == ENOENT)
		die(STATUS_FAILED, "there is no file '%s', and zones are out of reach: %s", arg,
		    oz_last_error());
	if (!found && error == ENOENT)
		die(STATUS_FAILED, "there is no zone or file '%s'; 'objzone ls' lists zones", arg);
	return found > 0;
}

static struct oz_zone *open_save(const char *path)
{
	struct oz_zone *zone = oz_save_open(path);

	must(zone);
	return zone;
}

/* A save, or a zone as it is. */
struct oz_zone *open_source(const char *arg)
{
	return is_zone(arg) ? open_zone(source_zone(arg), OZ_RDONLY) : open_save(arg);
}

/* The same, for a call that makes a zone's writers pause. Only a writer can. */
struct oz_zone *open_to_pause(const char *arg)
{
	return is_zone(arg) ? open_zone(source_zone(arg), 0) : open_save(arg);
}

/* The snapshots that are open. "diff" has two. */
static struct snapshot {
	struct oz_zone *copy;
	struct oz_zone *original;
} snapshots[2];

/* With a @copy of NULL, this finds a free entry. */
static struct snapshot *find_snapshot(const struct oz_zone *copy)
{
	for (size_t i = 0; i < ARRAY_SIZE(snapshots); i++) {
		if (snapshots[i].copy == copy)
			return &snapshots[i];
	}
	return NULL;
}

/* How to open a zone for values_of(). Only a writer can make the others pause. */
unsigned int flags_for_values(void)
{
	return options.live ? OZ_RDONLY : 0;
}

/* Where to read the values of @zone, which this takes over. The result is for close_values(). */
struct oz_zone *values_of(struct oz_zone *zone)
{
	struct snapshot *snapshot;

	if (options.live)
		return zone;
	snapshot = need(find_snapshot(NULL));
	*snapshot = (struct snapshot){ oz_snapshot_raw(zone), zone };
	if (!snapshot->copy)
		die(STATUS_FAILED, "%s; --live works without one, and reads the zone as it is",
		    oz_last_error());
	return snapshot->copy;
}

/* A save, or values_of() a zone. */
struct oz_zone *open_values(const char *arg)
{
	if (!is_zone(arg))
		return open_save(arg);
	return values_of(open_zone(source_zone(arg), flags_for_values()));
}

/* Where to ask about clients and cached blocks, which a snapshot lacks. */
struct oz_zone *original_of(struct oz_zone *values)
{
	const struct snapshot *snapshot = find_snapshot(values);

	return snapshot ? snapshot->original : values;
}

void close_values(struct oz_zone *values)
{
	struct snapshot *snapshot = find_snapshot(values);

	if (snapshot) {
		oz_close(snapshot->original);
		snapshot->copy = NULL;
	}
	oz_close(values);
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
