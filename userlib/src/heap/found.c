// SPDX-License-Identifier: MIT
/*
 * The names of objects that this client has found before, so that finding one again takes no round
 * trip. A name still holds while its object lives and its count of removals in the anchor is the same.
 */
#include <stdlib.h>

#include "heap/private.h"

#define FEWEST_BUCKETS 64U

struct found_name {
	struct found_name *next;
	oz_ref object;
	uint32_t hash;
	uint32_t removals;
	char text[];
};

/**
 * struct found_names - the layer's state, a hash table
 * @lock: guards the rest, and no other of the library's is taken inside it
 * @buckets: NULL until the first name is added
 * @bucket_count: a power of two
 * @count: of the names, stale ones included
 */
struct found_names {
	struct oz_os_mutex lock;
	struct found_name **buckets;
	uint32_t bucket_count;
	uint32_t count;
};

static void init_table(void *state)
{
	*(struct found_names *)state = (struct found_names){ .lock = OZ_OS_MUTEX_INIT };
}

/* Another thread may have been changing the table, so the child leaves it and starts a new one. */
static void forget_table(struct oz_zone *zone, void *state)
{
	(void)zone;
	init_table(state);
}

static void destroy_table(void *state)
{
	struct found_names *table = state;

	for (uint32_t index = 0; index < table->bucket_count; index++) {
		for (struct found_name *next, *name = table->buckets[index]; name; name = next) {
			next = name->next;
			free(name);
		}
	}
	free(table->buckets);
}

static const struct oz_layer found_layer = {
	.id = OZ_LAYER_FOUND,
	.size = sizeof(struct found_names),
	.init = init_table,
	.forked = forget_table,
	.destroy = destroy_table,
};

static uint32_t removals_of(const struct oz_zone *zone, uint32_t hash)
{
	return zone->status->removed[hash % OBJZONE_NAME_BUCKETS];
}

/* Another client's object is left to the back end, which may know that its owner has just died. */
static bool still_holds(const struct oz_zone *zone, const struct found_name *name)
{
	struct objzone_header seen;
	uint32_t owner;

	if (!oz_peek_ref(zone, name->object, &seen) || removals_of(zone, name->hash) != name->removals)
		return false;
	owner = objzone_word_owner(seen.word);
	return !owner || owner == zone->client || oz_is_arena(zone, owner);
}

/* The link that leads to the name, or else the NULL at the end of its chain. */
static struct found_name **link_to(const struct found_names *table, const char *text, uint32_t hash)
{
	/* The low bits of the hash are its weakest. */
	struct found_name **link = &table->buckets[(hash ^ hash >> 16) & (table->bucket_count - 1)];

	while (*link && ((*link)->hash != hash || strcmp((*link)->text, text) != 0))
		link = &(*link)->next;
	return link;
}

/* Drop the stale names, and leave room for as many again as there are others. */
static bool rebuild(const struct oz_zone *zone, struct found_names *table)
{
	struct found_names rebuilt = { .bucket_count = FEWEST_BUCKETS };
	uint32_t holding = 0;

	for (uint32_t index = 0; index < table->bucket_count; index++) {
		for (const struct found_name *name = table->buckets[index]; name; name = name->next)
			holding += still_holds(zone, name);
	}
	while (rebuilt.bucket_count < 2 * holding)
		rebuilt.bucket_count *= 2;
	rebuilt.buckets = calloc(rebuilt.bucket_count, sizeof(void *));
	if (!rebuilt.buckets)
		return false;

	for (uint32_t index = 0; index < table->bucket_count; index++) {
		for (struct found_name *next, *name = table->buckets[index]; name; name = next) {
			next = name->next;
			name->next = NULL;
			if (still_holds(zone, name)) {
				*link_to(&rebuilt, name->text, name->hash) = name;
				rebuilt.count++;
			} else {
				free(name);
			}
		}
	}
	free(table->buckets);
	table->buckets = rebuilt.buckets;
	table->bucket_count = rebuilt.bucket_count;
	table->count = rebuilt.count;
	return true;
}

/* Without memory for it, a name is just not remembered. Needs the lock. */
static void remember(const struct oz_zone *zone, struct found_names *table, const char *text, oz_ref object,
		     uint32_t removals)
{
	uint32_t hash = objzone_name_hash(text);
	size_t size = strlen(text) + 1;
	struct found_name **link;

	if (table->count >= table->bucket_count && !rebuild(zone, table))
		return;
	link = link_to(table, text, hash);
	if (!*link) {
		*link = calloc(1, sizeof(**link) + size);
		if (!*link)
			return;
		(*link)->hash = hash;
		memcpy((*link)->text, text, size);
		table->count++;
	}
	(*link)->object = object;
	(*link)->removals = removals;
}

/* The object that has the name, if this client has found that before; or else 0. */
oz_ref oz_name_recall(struct oz_zone *zone, const char *text)
{
	struct found_names *table;
	const struct found_name *name;
	oz_ref object;

	oz_fork_catch_up();
	table = oz_layer_peek(zone, OZ_LAYER_FOUND);
	if (!table || !zone->status)
		return 0;
	oz_checker_order(zone);
	/* Where a stale ref's header was, there may now be a poisoned block. */
	OZ_UNCHECKED;
	oz_os_mutex_lock(&table->lock);
	name = table->count ? *link_to(table, text, objzone_name_hash(text)) : NULL;
	object = name && still_holds(zone, name) ? name->object : 0;
	oz_os_mutex_unlock(&table->lock);
	return object;
}

/* OBJZONE_IOC_NAME_FIND for the name of an object. */
int oz_cmd_name_find(struct oz_zone *zone, struct objzone_entry *entry)
{
	oz_ref object = oz_name_recall(zone, entry->name);
	struct found_names *table;
	uint32_t removals;
	int ret;

	if (object) {
		entry->handle = (oz_handle)object;
		entry->serial = (uint32_t)(object >> 32);
		return 0;
	}
	/* A core in this process is as quick as the table, and a view could not check it. */
	if (!oz_zone_is_shared(zone) || zone->view || !zone->status)
		return oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, entry);

	/* The count is read first, so that a removal after the search cannot be missed. */
	removals = removals_of(zone, objzone_name_hash(entry->name));
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, entry);
	table = ret ? NULL : oz_layer_attach(zone, &found_layer);
	if (!table)
		return ret;
	OZ_UNCHECKED;
	oz_os_mutex_lock(&table->lock);
	remember(zone, table, entry->name, oz_ref_make(entry->handle, entry->serial), removals);
	oz_os_mutex_unlock(&table->lock);
	return 0;
}
