// SPDX-License-Identifier: MIT
/* Making a zone that has today's types from one that has a save's. */
#include "save/migrate/private.h"

/* From this size on, a 32-bit process may have no room to map a zone twice. */
#define LARGE_ZONE (256U << 20)

static struct oz_move *first_move(const struct oz_migrator *migrator)
{
	return migrator->moves.items;
}

static struct oz_move *end_of_moves(const struct oz_migrator *migrator)
{
	return migrator->moves.count ? first_move(migrator) + migrator->moves.count : NULL;
}

static bool is_placed(const struct oz_move *move)
{
	return move->to && move->old.type != OZ_TYPE_STORAGE;
}

static int restore_objects(const struct oz_migrator *migrator)
{
	struct oz_filler filler OZ_CLEANUP(oz_fill_end) = { .zone = migrator->public.zone };
	int ret = 0;

	for (uint32_t i = 0; !ret && i < migrator->order.count; i++) {
		const struct oz_move *move = first_move(migrator) + (uint32_t)((const uint64_t *)migrator->order.items)[i];
		uint16_t type = move->plan ? (uint16_t)move->plan->to->id : move->old.type;

		ret = oz_fill_block(&filler, &(struct objzone_block){ move->to, oz_move_length(move), move->size,
									   move->old.serial, move->old.owner, type, 0 });
	}
	return ret ?: oz_fill_flush(&filler);
}

static int register_types(const struct oz_migrator *migrator)
{
	const struct oz_layout *type;
	int ret = 0;

	for (oz_type id = 1; !ret && (type = oz_layout_known(migrator->options->schema, id)); id++)
		ret = oz_registry_append(migrator->public.zone, &oz_type_kind, type, id, 0);
	return ret ?: MIN(oz_registry_update(migrator->public.zone, &oz_type_kind), 0);
}

static int convert_object(struct oz_migrator *migrator, const struct oz_move *move)
{
	const struct oz_plan *plan = move->plan && !move->plan->is_plain ? move->plan : NULL;
	uint32_t done = plan ? plan->from->info.size : 0, rest = move->old.size - done;
	char *to = migrator->public.zone->mapping.base + (move->to - 1);
	struct oz_zone *old = migrator->public.old;
	int ret;

	migrator->root = oz_ref_make(move->to, move->old.serial);
	ret = plan ? oz_convert_struct(migrator, plan, oz_ptr(old, move->old.handle), to) : 0;
	if (ret)
		return oz_fail(ret, "object %#x: %s", move->old.handle, oz_last_error());
	return rest ? oz_bytes_read_sparse(old, move->old.handle + done, to + (move->size - rest), rest) : 0;
}

static int convert_objects(struct oz_migrator *migrator)
{
	int ret = 0;

	for (const struct oz_move *move = first_move(migrator); !ret && move != end_of_moves(migrator); move++)
		ret = is_placed(move) ? convert_object(migrator, move) : 0;
	if (!ret)
		oz_convert_handles(migrator);
	return ret;
}

/* The new zone gets such a name when it needs it, whatever object the save has under it. */
static bool is_made_anew(const struct objzone_entry *entry)
{
	return entry->space == OBJZONE_SPACE_TYPES || entry->space == OBJZONE_SPACE_STORAGE || entry->space == OBJZONE_SPACE_LOGS;
}

static int move_names(const struct oz_migrator *migrator)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	while (!(ret = oz_backend_call(migrator->public.old, OBJZONE_IOC_NAME_NEXT, &entry))) {
		const struct oz_move *move = oz_move_at(migrator, entry.handle);

		if (!move || !is_placed(move) || is_made_anew(&entry))
			continue;
		entry.handle = move->to;
		ret = oz_fill_name(migrator->public.zone, &entry);
		if (ret)
			return ret;
	}
	return ret == -ENOENT ? 0 : oz_fail_call(migrator->public.old, ret, "list names");
}

static int fill_new_zone(struct oz_migrator *migrator, const struct oz_choice *choice, struct objzone_bind bind, unsigned int flags)
{
	struct oz_zone *zone;

	oz_close(migrator->public.zone);
	zone = oz_zone_bind(choice, &bind, flags & OZ_EXACT, 0);
	migrator->public.zone = IS_ERR(zone) ? NULL : zone;
	migrator->handles.count = 0;
	for (struct oz_move *move = first_move(migrator); move != end_of_moves(migrator); move++) {
		if (move->old.type == OZ_TYPE_STORAGE)
			move->to = move->kind = 0;
	}
	return PTR_ERR_OR_ZERO(zone) ?: restore_objects(migrator) ?: register_types(migrator) ?: convert_objects(migrator) ?:
	       move_names(migrator);
}

/* Only converting shows how much storage there will be. So a zone that proves too small is made again, half as large again. */
static int build(struct oz_migrator *migrator, const struct oz_choice *choice, const struct objzone_stat *saved, unsigned int flags)
{
	struct objzone_bind bind = { saved->size, OZ_PRIVATE | (flags & OZ_COMMIT), 0, saved->last_client, saved->last_serial, "" };
	uint64_t size = MAX(migrator->needed, migrator->end);
	int ret;

	for (size = size > saved->size ? size + size / 8 : saved->size;; size += size / 2) {
		bind.size = MIN(oz_round_up(size, OBJZONE_ZONE_UNIT), OBJZONE_ZONE_MAX);
		ret = fill_new_zone(migrator, choice, bind, flags);
		if ((ret != -ENOSPC && ret != -EFBIG) || !migrator->public.zone || bind.size == OBJZONE_ZONE_MAX)
			return ret == -E2BIG ? oz_fail(-EFBIG, "%s", oz_last_error()) : ret;
	}
}

/* It gives the hook's own message, if that has left one. */
static int fail_hook(uint32_t failures, const struct oz_move *move)
{
	int error = oz_foreign_error(errno);
	const char *cause = oz_cause_since(failures, error);

	if (!move)
		return oz_fail(error, "the last hook failed: %s", cause);
	return oz_fail(error, "the hook failed on object %#x of type '%s': %s", move->old.handle, move->plan->from->info.name, cause);
}

static int call_hooks(const struct oz_migrator *migrator)
{
	const struct oz_load_options *options = migrator->options;
	uint32_t failures = oz_failures;

	for (const struct oz_move *move = first_move(migrator); options->convert && move != end_of_moves(migrator); move++) {
		struct objzone_header seen;

		/* An earlier call may have freed it, and another object may be there by now. */
		if (!move->plan || move->plan->is_same || !oz_peek_ref(migrator->public.zone, oz_ref_make(move->to, move->old.serial), &seen))
			continue;
		errno = 0;
		if (options->convert(&migrator->public, move->old.handle, move->to, options->arg))
			return fail_hook(failures, move);
		failures = oz_failures;
	}
	errno = 0;
	return options->finish && options->finish(&migrator->public, options->arg) ? fail_hook(failures, NULL) : 0;
}

static void end_migrator(const struct oz_migrator *migrator)
{
	for (oz_type id = 1; id <= migrator->types; id++) {
		for (struct oz_plan *next, *plan = migrator->matches[id].plans; plan; plan = next) {
			next = plan->next;
			free(plan);
		}
	}
	free(migrator->matches);
	free(migrator->moves.items);
	free(migrator->index);
	free(migrator->order.items);
	free(migrator->handles.items);
	oz_close(migrator->public.old);
	oz_close(migrator->public.zone);
}

/* A snapshot takes address space only for what is used. */
static int shrink_old(struct oz_migrator *migrator)
{
	struct oz_zone *copy = oz_do_snapshot_raw(migrator->public.old);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	oz_close(migrator->public.old);
	migrator->public.old = copy;
	return 0;
}

/* This takes the private zone @loaded over, and returns it or another. */
struct oz_zone *oz_migrate(struct oz_zone *loaded, const struct oz_load_options *options, const struct oz_choice *choice,
			   unsigned int flags)
{
	struct oz_migrator migrator OZ_CLEANUP(end_migrator) = { .public.old = loaded, .options = options };
	int ret = oz_schemas_are_equal(loaded, options->schema);
	struct objzone_stat saved;

	if (ret > 0) {
		migrator.public.old = NULL;
		return loaded;
	}
	if (!ret && (ret = oz_backend_call(loaded, OBJZONE_IOC_STAT, &saved)))
		ret = oz_fail_call(loaded, ret, "read the zone's statistics");
	if (!ret && sizeof(void *) < sizeof(uint64_t) && loaded->size > LARGE_ZONE)
		ret = shrink_old(&migrator);
	ret = ret ?: oz_match_types(&migrator);
	if (!ret && options->report)
		ret = oz_report_changes(&migrator);
	ret = ret ?: oz_place_objects(&migrator) ?: build(&migrator, choice, &saved, flags) ?: call_hooks(&migrator);
	if (ret)
		return ERR_PTR(ret);
	loaded = migrator.public.zone;
	migrator.public.zone = NULL;
	return loaded;
}
