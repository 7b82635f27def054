// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Replacing a zone's blocks, arenas and names with those of a copy, whose bytes the client writes.
 *
 * A keeper's journal has neither the anchor nor the words that MAP_PUT stores. So each command
 * gives the same result when it is run again, and the one that lets others go on changes
 * nothing else.
 */
#include "arena.h"
#include "restore.h"

/* One step drops at most this many names. */
#define DROPS_PER_STEP	256
#define CELL_WORDS	((u32)(sizeof(struct objzone_cell) / sizeof(u64)))

static size_t ozc_names_room(const struct objzone_names *args)
{
	return args->count * sizeof(struct objzone_cell);
}

static void ozc_entry_from_range(struct objzone_entry *entry, const struct objzone_names *args)
{
	*entry = (struct objzone_entry){ .space = args->space };
	memcpy(entry->name, args->name, sizeof(entry->name));
}

/* Returns the bytes that it has written, or 0 if the name needs more than @room. */
static size_t ozc_name_pack(char *to, size_t room, const struct objzone_entry *entry)
{
	struct objzone_packed_name head = { entry->handle, entry->serial, entry->space,
					    strlen(entry->name) };

	if (sizeof(head) + head.length > room)
		return 0;
	memcpy(to, &head, sizeof(head));
	memcpy(to + sizeof(head), entry->name, head.length);
	return sizeof(head) + head.length;
}

/* Returns the bytes that it has read, which are 0 at the end; or -EINVAL. */
static int ozc_name_unpack(const char *from, size_t room, struct objzone_entry *entry)
{
	struct objzone_packed_name head;

	if (room < sizeof(head))
		return 0;
	memcpy(&head, from, sizeof(head));
	if (!head.length)
		return 0;
	if (sizeof(head) + head.length > room || memchr(from + sizeof(head), 0, head.length) ||
	    !head.handle || head.space == OBJZONE_SPACE_STORAGE)
		return -EINVAL;

	entry->handle = head.handle;
	entry->serial = head.serial;
	entry->space = head.space;
	memcpy(entry->name, from + sizeof(head), head.length);
	entry->name[head.length] = '\0';
	return (int)sizeof(head) + head.length;
}

/* A name whose object is damaged gives -EUCLEAN. */
int ozc_cmd_names_get(struct ozc_access *access, struct ozc_call *call)
{
	struct objzone_names *args = &call->args->names;
	size_t length, done = 0, room = ozc_names_room(args);
	struct objzone_entry entry;
	int ret;

	memset(call->items, 0, room);
	ozc_entry_from_range(&entry, args);
	while (!(ret = ozc_name_next(access, &entry))) {
		if (entry.space == OBJZONE_SPACE_STORAGE) {
			entry = (struct objzone_entry){ .space = entry.space + 1 };
			continue;
		}
		if (!entry.handle)
			return -EUCLEAN;
		length = ozc_name_pack((char *)call->items + done, room - done, &entry);
		if (!length)
			break;
		done += length;
		args->space = entry.space;
		memcpy(args->name, entry.name, sizeof(args->name));
	}
	/* After -EAGAIN, this step has dropped its share of stale names. */
	if (ret && ret != -ENOENT && ret != -EAGAIN)
		return ret;

	args->is_last = ret == -ENOENT;
	return done ? (int)DIV_ROUND_UP(done, sizeof(struct objzone_cell)) : 1;
}

int ozc_cmd_freeze(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_freeze *args = &call->args->freeze;
	struct ozc_zone *zone = access->zone;
	u32 restorer = zone->anchor->restorer, id = call->client->owner.id;
	int ret;

	if (restorer && restorer != id && restorer != OBJZONE_RESTORER_GONE)
		return -EINPROGRESS;
	if (args->high_water > zone->fit.granules)
		return -ERANGE;
	if (args->names > call->max_names)
		return -EDQUOT;
	if (!restorer && zone->sweeps_begun != zone->sweeps_ended)
		return -EBUSY;
	ret = ozc_platform_grow_map(zone, args->high_water);
	if (ret)
		return ret;

	zone->fit.high_water = max(zone->fit.high_water, args->high_water);
	zone->caches.is_reclaiming = false;
	WRITE_ONCE(zone->anchor->restorer, id);
	WRITE_ONCE(zone->anchor->generation, 0);
	WRITE_ONCE(zone->anchor->arenas_ended, zone->anchor->arenas_ended + 1);
	/* Pairs with the fence in oz_is_restored_since(), whose caller has read the zone. */
	smp_mb();
	return 0;
}

int ozc_cmd_map_put(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_piece *args = &call->args->piece;

	ozc_fit_put_words(&access->zone->fit, args->from, call->items, args->count * CELL_WORDS);
	return 0;
}

int ozc_cmd_arenas_put(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_piece *args = &call->args->piece;

	return ozc_arenas_put(access->zone, args->from, call->items, args->count);
}

/* After -EAGAIN it starts again, and soon passes what it has done. */
int ozc_cmd_names_put(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_names *args = &call->args->names;
	size_t done = 0, room = ozc_names_room(args);
	struct objzone_entry previous, entry = { 0 };
	struct ozc_zone *zone = access->zone;
	u32 budget = DROPS_PER_STEP;
	int length;

	ozc_entry_from_range(&previous, args);
	while ((length = ozc_name_unpack((char *)call->items + done, room - done, &entry)) > 0) {
		int ret;

		/* Out of order, later names would drop earlier ones, and it would never end. */
		if (entry.space < previous.space ||
		    (entry.space == previous.space && strcmp(entry.name, previous.name) <= 0))
			return -EINVAL;
		ret = ozc_names_drop_between(zone, &previous, &entry, &budget);
		if (!ret)
			ret = ozc_name_set(zone, &entry, call->max_names);
		if (ret)
			return ret;
		previous = entry;
		done += (size_t)length;
	}
	if (length || !args->is_last)
		return length;
	return ozc_names_drop_between(zone, &previous, NULL, &budget);
}

int ozc_cmd_settle(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_placing *args = &call->args->placing;
	struct ozc_zone *zone = access->zone;

	if (!ozc_fit_recount(&zone->fit, args->high_water))
		return -EAGAIN;

	zone->next_serial = args->next_serial;
	zone->caches.are_wanted = args->are_caches_wanted;
	zone->caches.closed_for = args->closed_for;
	zone->caches.growth_limit = args->growth_limit;
	return 0;
}

int ozc_cmd_thaw(struct ozc_access *access, struct ozc_call *call)
{
	const struct objzone_thaw *args = &call->args->thaw;
	struct ozc_zone *zone = access->zone;
	struct objzone_anchor *anchor = zone->anchor;

	if (args->reserved || args->generation == OBJZONE_NO_GENERATION)
		return -EINVAL;
	/* A keeper that has died may have done this already. */
	if (anchor->restorer != call->client->owner.id)
		return 0;
	/* The client has not settled the map, or a keeper that has died has. */
	if (!args->gives_up && !zone->fit.is_counted)
		return -ESTALE;
	if (!args->gives_up && args->sweeps_begun != zone->sweeps_begun)
		return -ESTALE;

	if (!args->gives_up) {
		WRITE_ONCE(anchor->generation, args->generation);
		WRITE_ONCE(anchor->restores, anchor->restores + 1);
	}
	/* Pairs with the acquire of those who wait for the restore. */
	smp_store_release(&anchor->restorer, args->gives_up ? OBJZONE_RESTORER_GONE : 0);
	/* Likewise, for those who wait for a name. */
	smp_store_release(&zone->names.additions, zone->names.additions + 1);
	ozc_zone_count_departure(zone);
	return 0;
}
