// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "type/registry.h"

static int order_by_name(const void *a, const void *b)
{
	return strcmp(oz_item_name(a), oz_item_name(b));
}

static void *known_by_name(struct oz_log *log, const char *name)
{
	int cancel_state = oz_lock();
	void **node = tfind(&name, &log->by_name, order_by_name);
	void *item = node ? *node : NULL;

	oz_unlock(cancel_state);
	return item;
}

/* Takes @item over. Returns 0 or an errno. */
static int remember(struct oz_log *log, uint32_t id, void *item)
{
	int error = 0, cancel_state = oz_lock();

	if (!log->by_id)
		log->by_id = calloc(log->kind->most, sizeof(void *));

	/* Another thread may have read the same record. */
	if (log->count < id) {
		void **node = log->by_id ? tsearch(item, &log->by_name, order_by_name) : NULL;

		if (node && *node == item) {
			log->by_id[id - 1] = item;
			atomic_store_explicit(&log->count, id, memory_order_release);
			item = NULL;
		} else {
			error = node ? EUCLEAN : ENOMEM;
		}
	}
	oz_unlock(cancel_state);
	free(item);
	return error;
}

static struct objzone_entry entry_of(const struct oz_log *log, uint32_t id)
{
	struct objzone_entry entry = { .space = log->kind->space };

	snprintf(entry.name, sizeof(entry.name), "%u", id);
	return entry;
}

/* Returns 0 or a negative errno, which is -ENOENT past the end of the log. */
int oz_log_record_read(struct oz_zone *zone, const struct oz_log *log, uint32_t id,
		       struct objzone_block *record)
{
	struct objzone_entry entry = entry_of(log, id);
	int ret = id > log->kind->most ? -ENOENT : oz_device_call(zone, OBJZONE_IOC_NAME_FIND, &entry);

	if (ret)
		return ret;
	ret = oz_object_read(zone, entry.handle, record);
	return ret == -ENOENT || (!ret && record->size < log->kind->state_size) ? -EUCLEAN : ret;
}

/* Returns 0, -1, or 1 at the end of the log. */
static int read_item(struct oz_zone *zone, struct oz_log *log, uint32_t id)
{
	const struct oz_log_kind *kind = log->kind;
	struct objzone_block record;
	OZ_SCOPED_PIN(pin);
	char *bytes;
	void *item;
	int ret;

	ret = oz_log_record_read(zone, log, id, &record);
	if (ret == -ENOENT)
		return 1;
	if (ret == -EUCLEAN)
		return oz_fail(EUCLEAN,
			       "the record of %s %u has been overwritten; call oz_repair() in a process that knows the %s",
			       kind->noun, id, kind->noun);
	if (ret)
		return oz_fail_call(zone, -ret, "read the zone's records");

	bytes = oz_pin(zone, record.handle, record.size, &pin);
	if (!bytes)
		return -1;
	item = kind->read(zone, id, bytes + kind->state_size, record.size - kind->state_size);
	if (!item)
		return errno == ENOMEM ? -1 : oz_fail(EUCLEAN, "the record of %s %u is damaged: %s",
						      kind->noun, id, oz_last_error());
	ret = remember(log, id, item);
	if (ret == EUCLEAN)
		return oz_fail(EUCLEAN, "the record of %s %u repeats an earlier one's name", kind->noun, id);
	return ret ? oz_fail_call(zone, ret, "read the zone's records") : 0;
}

/* Read the items that have been added since the last time. */
int oz_log_update(struct oz_zone *zone, struct oz_log *log)
{
	int ret;

	do
		ret = read_item(zone, log, log->count + 1);
	while (!ret);
	return ret < 0 ? -1 : 0;
}

void *oz_log_get(struct oz_zone *zone, struct oz_log *log, uint32_t id)
{
	if (!oz_log_known(log, id) && !oz_log_update(zone, log) && !oz_log_known(log, id))
		oz_fail(ENOENT, "this zone has no %s %u", log->kind->noun, id);
	return oz_log_known(log, id);
}

void *oz_log_find(struct oz_zone *zone, struct oz_log *log, const char *name)
{
	void *item = known_by_name(log, name);

	if (item || oz_log_update(zone, log))
		return item;
	item = known_by_name(log, name);
	if (!item)
		oz_fail(ENOENT, "this zone has no %s '%s'", log->kind->noun, name);
	return item;
}

/* Try to make @item the log's entry @id. Returns 0 also if another came first. */
int oz_log_append(struct oz_zone *zone, const struct oz_log *log, const void *item, uint32_t id,
		  uint32_t flags)
{
	struct objzone_entry entry = entry_of(log, id);
	const struct oz_log_kind *kind = log->kind;
	OZ_SCOPED_PIN(pin);
	oz_handle record;
	void *bytes;
	int ret;

	if (id > kind->most)
		return oz_fail(EDQUOT, "cannot add %s '%s': a zone has at most %u", kind->noun,
			       oz_item_name(item), kind->most);
	if (zone->flags & OZ_RDONLY)
		return oz_fail(EROFS, "the zone has no %s '%s', and was opened read-only", kind->noun,
			       oz_item_name(item));

	record = oz_alloc_exact(zone, kind->state_size + kind->size(item), OZ_OWNED | OZ_ZERO,
				kind->record_type);
	if (!record || oz_entry_aim(zone, &entry, record))
		return -1;
	bytes = oz_pin(zone, record + kind->state_size, kind->size(item), &pin);
	if (!bytes) {
		oz_object_discard(zone, record);
		return -1;
	}
	kind->write(item, bytes);

	entry.flags = flags;
	ret = oz_entry_add_or_free(zone, &entry);
	if (ret == -EDQUOT)
		return oz_fail(EDQUOT, "cannot add %s '%s': the zone is at the module's max_names",
			       kind->noun, oz_item_name(item));
	return ret && ret != -EEXIST ? oz_fail_call(zone, -ret, "add a record") : 0;
}

/* The log's item that has the name of @item. If there is none, an equal of @item is added. */
void *oz_log_add(struct oz_zone *zone, struct oz_log *log, const void *item)
{
	void *found = known_by_name(log, oz_item_name(item));

	while (!found && !oz_log_update(zone, log)) {
		/* Counted first: an item that a thread reads after the search must not be passed over. */
		uint32_t id = log->count + 1;

		found = known_by_name(log, oz_item_name(item));
		if (!found && oz_log_append(zone, log, item, id, 0))
			break;
	}
	return found;
}

void oz_log_destroy(struct oz_log *log)
{
	tdestroy(log->by_name, free);
	free(log->by_id);
}
