// SPDX-License-Identifier: MIT
/*
 * Calling the program's hooks. They may free what other objects still lead to. So the blocks that
 * the migration has made are not reused meanwhile, and afterwards, links into them become null.
 */
#include "save/migrate/private.h"

/* It gives the hook's own message, if that has left one. */
int oz_fail_hook(uint32_t failures, const char *hook, const char *type)
{
	int error = oz_foreign_error(errno);
	const char *cause = oz_cause_since(failures, error);

	if (!type)
		return oz_fail(error, "%s failed: %s", hook, cause);
	return oz_fail(error, "%s of type '%s' failed: %s", hook, type, cause);
}

/* Whether the move has made a block of its own. A list that has become an array has not. */
static bool has_block(const struct oz_move *move)
{
	if (!move->to || !move->serial)
		return false;
	return !oz_is_storage(move) || oz_is_container(&move->step->to);
}

static bool is_alive(const struct oz_migrator *migrator, const struct oz_move *move)
{
	struct objzone_header seen;

	return oz_peek_ref(migrator->public.zone, oz_ref_make(move->to, move->serial), &seen);
}

/* A key has been hashed by now, so its map would no longer find one that had changed. */
static int call_for_inner(const struct oz_migrator *migrator, const struct oz_inner *inner)
{
	const struct oz_layout *from = inner->plan->from, *to = inner->plan->to;
	struct oz_zone *zone = migrator->public.zone;
	uint32_t failures = oz_failures;
	struct objzone_header seen;
	OZ_SCOPED_BUFFER(key);

	/* An earlier call may have freed its object. */
	if (!oz_peek_ref(zone, inner->root, &seen))
		return 0;
	if (!oz_object_locate(zone, inner->to, &seen))
		return oz_fail(-EBUSY, "a hook has moved a '%s' that had yet to be converted: change its container in the hook for the struct that has that",
			       from->info.name);
	if (inner->is_in_key)
		oz_buffer_add(&key, oz_ptr(zone, inner->to), to->info.size);
	if (key.has_failed)
		return oz_fail_memory();

	errno = 0;
	if (migrator->options->convert_inner(&migrator->public, from->id, inner->from, to->id, inner->to, migrator->options->arg))
		return oz_fail_hook(failures, "the hook for a struct", from->info.name);
	if (key.bytes.items && memcmp(key.bytes.items, oz_ptr(zone, inner->to), to->info.size) != 0)
		return oz_fail(-EPROTOTYPE, "a hook has changed a '%s' that is a map's key: drop the map, and fill it in the hook for the struct that has it",
			       from->info.name);
	return 0;
}

static int call_for_all_inner(const struct oz_migrator *migrator)
{
	const struct oz_inner *inner = migrator->inner.items;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < migrator->inner.count; i++)
		ret = call_for_inner(migrator, &inner[i]);
	return ret;
}

static int call_all(const struct oz_migrator *migrator)
{
	const struct oz_load_options *options = migrator->options;
	uint32_t failures = oz_failures;

	for_each_move(move, migrator) {
		OZ_SCOPED_BUFFER(hook);

		/* An earlier call may have freed it. */
		if (!options->convert || oz_is_storage(move) || !move->step || !move->step->is_changed ||
		    !is_alive(migrator, move))
			continue;
		errno = 0;
		if (options->convert(&migrator->public, move->old.handle, move->to, options->arg)) {
			int number = errno;

			oz_buffer_printf(&hook, "the hook for object %#x", move->old.handle);
			errno = number;
			return oz_fail_hook(failures, oz_buffer_text(&hook), move->step->plan->from->info.name);
		}
		failures = oz_failures;
	}
	errno = 0;
	if (options->finish && options->finish(&migrator->public, options->arg))
		return oz_fail_hook(failures, "the last hook", NULL);
	return 0;
}

/* The blocks that hooks have freed, by handle. */
struct graveyard {
	struct oz_zone *zone;
	struct oz_array ranges;
};

static int order_ranges(const void *a, const void *b)
{
	const struct objzone_range *left = a, *right = b;

	return (left->offset > right->offset) - (left->offset < right->offset);
}

static int place_byte(const void *byte, const void *item)
{
	const struct objzone_range *range = item;
	oz_handle handle = *(const oz_handle *)byte;

	return handle < range->offset ? -1 : handle - range->offset > range->length;
}

static int clear_if_dead(const struct oz_found *link, void *arg)
{
	oz_handle handle = (oz_handle)oz_integer_load(&link->value);
	const struct graveyard *dead = arg;
	struct objzone_header seen;

	/* The back end frees an arena's objects at once, so a hook's new object may be there after all. */
	if (bsearch(&handle, dead->ranges.items, dead->ranges.count, sizeof(struct objzone_range), place_byte) &&
	    !oz_object_locate(dead->zone, handle, &seen))
		oz_value_zero(&link->value);
	return 0;
}

static int clear_links_in(const struct objzone_block *block, void *arg)
{
	struct oz_zone *zone = ((const struct graveyard *)arg)->zone;
	const struct oz_layout *type = oz_layout_of_user_object(zone, block);
	struct oz_cursor object;

	if (block->status != OBJZONE_BLOCK_LIVE || !type)
		return 0;
	object = oz_cursor_of_object(zone, type, oz_ptr(zone, block->handle), block->size);
	return oz_cursor_scan(&object, OZ_SCAN_LINKS | OZ_SCAN_CONTENTS, clear_if_dead, arg);
}

static int clear_dead_links(const struct oz_migrator *migrator)
{
	struct graveyard dead = { .zone = migrator->public.zone };
	int ret = 0;

	for_each_move(move, migrator) {
		if (!ret && has_block(move) && !is_alive(migrator, move) &&
		    oz_array_append(&dead.ranges, (&(struct objzone_range){ move->to, move->size })))
			ret = oz_fail_memory();
	}
	if (!ret && dead.ranges.count) {
		qsort(dead.ranges.items, dead.ranges.count, sizeof(struct objzone_range), order_ranges);
		ret = oz_walk(dead.zone, clear_links_in, &dead);
	}
	free(dead.ranges.items);
	return ret;
}

int oz_call_hooks(struct oz_migrator *migrator)
{
	struct oz_zone *zone = migrator->public.zone;
	struct oz_zone *old = migrator->public.old;
	struct objzone_header seen;
	int ret;

	if (!migrator->options->convert && !migrator->options->finish && !migrator->inner.count)
		return 0;
	ret = oz_quarantine_begin(zone);
	if (ret)
		return ret;
	for_each_move(move, migrator) {
		if (!has_block(move))
			continue;
		oz_quarantine_watch(zone, move->to);
		if (oz_is_storage(move) && oz_peek(zone, move->to, &seen))
			move->size = seen.size;
	}
	old->migration = &migrator->public;
	ret = call_for_all_inner(migrator) ?: call_all(migrator);
	old->migration = NULL;
	return ret ? ret : clear_dead_links(migrator);
}
