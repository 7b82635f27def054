// SPDX-License-Identifier: MIT
/* Making a zone that has today's types from one that has a save's. */
#include "save/migrate/private.h"

/* From this size on, a 32-bit process may have no room to map a zone twice. */
#define LARGE_ZONE (256U << 20)

static int restore_blocks(const struct oz_migrator *migrator)
{
	struct oz_filler filler OZ_CLEANUP(oz_fill_end) = { .zone = migrator->public.zone };
	const uint64_t *order = migrator->order.items;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < migrator->order.count; i++) {
		const struct oz_move *move = (const struct oz_move *)migrator->moves.items + (uint32_t)order[i];

		ret = oz_fill_block(&filler, &(struct objzone_block){ move->to, oz_move_length(move), move->size,
								      move->old.serial, move->old.owner, move->type, 0 });
	}
	return ret ?: oz_fill_flush(&filler);
}

/* They get the schema's numbers. A zone that has them already is told what more the schema says. */
static int register_types(struct oz_zone *zone, struct oz_zone *schema)
{
	const struct oz_layout *type;
	int ret = 0;

	for (oz_type id = 1; !ret && (type = oz_layout_known(schema, id)); id++)
		ret = PTR_ERR_OR_ZERO(oz_layout_copy(zone, type, NULL));
	return ret;
}

static int register_arrays(const struct oz_migrator *migrator)
{
	const oz_type *elements = migrator->arrays.items;
	struct oz_zone *zone = migrator->public.zone;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < migrator->arrays.count; i++)
		ret = PTR_ERR_OR_ZERO(oz_array_type(zone, oz_layout_known(zone, elements[i])));
	return ret;
}

static int convert_object(struct oz_migrator *migrator, const struct oz_move *move)
{
	const char *from = oz_ptr(migrator->public.old, move->old.handle);
	char *to = oz_ptr(migrator->public.zone, move->to);
	uint32_t had = 0, has = 0;
	int ret = 0;

	if (move->step) {
		had = move->count * move->step->from.size;
		has = move->count * move->step->to.size;
		migrator->root = oz_ref_make(move->to, move->serial);
		migrator->claimed.count = 0;
		ret = move->count == 1 ? oz_convert(migrator, move->step, from, to, NULL) :
					 oz_convert_elements(migrator, move->step, from, to, move->count, NULL);
	}
	if (ret)
		return oz_fail_value(migrator, ret, &migrator->fault);
	if (had == move->old.size)
		return 0;
	return oz_copy_sparse(migrator, to + has, from + had, MIN(move->old.size - had, move->size - has));
}

static int convert_objects(struct oz_migrator *migrator)
{
	for_each_move(move, migrator) {
		int ret = move->to && !oz_is_storage(move) ? convert_object(migrator, move) : 0;

		if (ret)
			return ret;
	}
	oz_defaults_end(migrator);
	/* Where storage keeps its place, it has been given one before any container has claimed it. */
	for_each_move(move, migrator) {
		if (migrator->is_in_place && oz_is_storage(move) && !move->step)
			oz_ref_discard(migrator->public.zone, oz_ref_to(&move->old));
	}
	return oz_follow_links(migrator);
}

/* The new zone gets such a name when it needs it, whatever object the save has under it. */
static bool is_made_anew(const struct objzone_entry *entry)
{
	return entry->space == OBJZONE_SPACE_STORAGE || entry->space == OBJZONE_SPACE_LOGS;
}

static int move_names(const struct oz_migrator *migrator)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	while (!(ret = oz_backend_call(migrator->public.old, OBJZONE_IOC_NAME_NEXT, &entry))) {
		const struct oz_move *move = oz_move_at(migrator, entry.handle);

		if (!move || !move->to || oz_is_storage(move) || is_made_anew(&entry))
			continue;
		entry.handle = move->to;
		ret = oz_fill_name(migrator->public.zone, &entry);
		if (ret)
			return ret;
	}
	return ret == -ENOENT ? 0 : oz_fail_call(migrator->public.old, ret, "list names");
}

/* The hooks may have lent the zones to scripts, which have to let go of them first. */
static void end_hooks(const struct oz_migrator *migrator)
{
	OZ_KEEP_ERROR;
	if (!migrator->public.zone)
		return;
	if (migrator->options->end)
		migrator->options->end(migrator->options->arg);
	oz_quarantine_end(migrator->public.zone);
}

/* Forget all that an earlier try has done. */
static int start_over(struct oz_migrator *migrator)
{
	int count = oz_registry_update(migrator->options->schema, &oz_type_kind);

	end_hooks(migrator);
	oz_close(migrator->public.zone);
	migrator->public.zone = NULL;
	migrator->links.count = 0;
	migrator->left.count = 0;
	migrator->inner.count = 0;
	migrator->fault.address = NULL;
	for_each_move(move, migrator) {
		if (!oz_is_storage(move))
			continue;
		move->step = NULL;
		move->serial = 0;
		move->to = migrator->is_in_place ? move->old.handle : 0;
	}
	free(migrator->prototypes);
	migrator->prototypes = calloc(OZ_TYPE_MAX + 1, sizeof(*migrator->prototypes));
	return migrator->prototypes ? MIN(count, 0) : oz_fail_memory();
}

static int fill_new_zone(struct oz_migrator *migrator, const struct oz_choice *choice, struct objzone_bind bind,
			 unsigned int flags)
{
	int ret = start_over(migrator);
	struct oz_zone *zone = ret ? ERR_PTR(ret) : oz_zone_bind(choice, &bind, flags & (OZ_EXACT | OZ_ANYWHERE), 0);

	if (IS_ERR(zone))
		return PTR_ERR(zone);
	migrator->public.zone = zone;
	return restore_blocks(migrator) ?: register_types(zone, migrator->options->schema) ?: register_arrays(migrator) ?:
	       oz_gaps_keep_opaque(migrator) ?: convert_objects(migrator) ?: oz_symbols_move(migrator) ?:
	       move_names(migrator);
}

/* Only converting shows how much storage there will be. So a zone that proves too small is made again, larger. */
static int build(struct oz_migrator *migrator, const struct oz_choice *choice, const struct objzone_stat *saved,
		 unsigned int flags)
{
	struct objzone_bind bind = { saved->size, OZ_PRIVATE | (flags & OZ_COMMIT),
				     (uint32_t)(migrator->public.old->address / OBJZONE_ZONE_UNIT), saved->last_client,
				     saved->last_serial, "" };
	uint64_t size = MAX(migrator->needed, migrator->end);
	int ret;

	for (size = size > saved->size ? size + size / 8 : saved->size;; size += size / 2) {
		bind.size = MIN(oz_round_up(size, OBJZONE_ZONE_UNIT), OBJZONE_ZONE_MAX);
		ret = fill_new_zone(migrator, choice, bind, flags);
		if ((ret != -ENOSPC && ret != -EFBIG) || !migrator->public.zone || bind.size == OBJZONE_ZONE_MAX)
			return ret == -E2BIG ? oz_fail(-EFBIG, "%s", oz_last_error()) : ret;
	}
}

static void end_migrator(struct oz_migrator *migrator)
{
	end_hooks(migrator);
	oz_plans_destroy(migrator);
	oz_chain_free(&migrator->memory);
	free(migrator->renames.items);
	free(migrator->arrays.items);
	free(migrator->moves.items);
	free(migrator->index);
	free(migrator->order.items);
	free(migrator->prototypes);
	free(migrator->links.items);
	free(migrator->left.items);
	free(migrator->inner.items);
	free(migrator->claimed.items);
	oz_close(migrator->public.old);
	oz_close(migrator->public.zone);
}

/* Whether both have the same types under the same numbers, though either may say more of them. */
static bool has_todays_types(const struct oz_migrator *migrator)
{
	const struct oz_layout *old, *new;
	oz_type id = 1;

	for (; (new = oz_layout_known(migrator->options->schema, id)); id++) {
		old = oz_layout_known(migrator->public.old, id);
		if (!old || old->purpose != new->purpose || strcmp(old->info.name, new->info.name) != 0)
			return false;
		if (!old->purpose && (migrator->matches[id].to != new || migrator->matches[id].plan->step.is_changed))
			return false;
	}
	/* A program adds implicit types as it runs. */
	while ((old = oz_layout_known(migrator->public.old, id)) && old->purpose)
		id++;
	return !old && migrator->is_in_place;
}

/* Returns 1 if the loaded zone will do as it is. An object may hold an enumerator that has moved. */
static int is_up_to_date(struct oz_migrator *migrator)
{
	int ret = oz_signatures_differ(migrator);

	if (ret || !has_todays_types(migrator))
		return MIN(ret, 0);
	ret = register_types(migrator->public.old, migrator->options->schema);
	if (ret == -EPROTOTYPE)
		return 0;
	return ret ? ret : 1;
}

/* A snapshot takes address space only for what is used. */
static int shrink_old(struct oz_migrator *migrator)
{
	struct oz_zone *copy = oz_do_snapshot_raw(migrator->public.old);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	oz_close(migrator->public.old);
	migrator->public.old = copy;

	/* The plans were about the old zone's layouts. */
	oz_plans_destroy(migrator);
	migrator->plans = NULL;
	return oz_match_types(migrator) ?: MIN(oz_signatures_differ(migrator), 0);
}

static int migrate(struct oz_migrator *migrator, const struct oz_choice *choice, unsigned int flags)
{
	struct objzone_stat saved;
	int ret = oz_backend_call(migrator->public.old, OBJZONE_IOC_STAT, &saved);

	if (ret)
		return oz_fail_call(migrator->public.old, ret, "read the zone's statistics");
	if (migrator->options->report)
		oz_report_changes(migrator);
	ret = oz_refuse_by_schema(migrator);
	if (!ret && sizeof(void *) < sizeof(uint64_t) && saved.size > LARGE_ZONE)
		ret = shrink_old(migrator);
	return ret ?: oz_place_objects(migrator) ?: oz_refuse_hidden_handles(migrator) ?:
	       build(migrator, choice, &saved, flags) ?: oz_call_hooks(migrator);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not see the clean-ups */
/* This takes the private zone @loaded over, and returns it or another. */
struct oz_zone *oz_migrate(struct oz_zone *loaded, const struct oz_load_options *options,
			   const struct oz_choice *choice, unsigned int flags)
{
	struct oz_migrator migrator OZ_CLEANUP(end_migrator) = {
		.public.old = loaded, .options = options, .struct_step = oz_struct_step, .convert = oz_convert,
	};
	int ret = oz_renames_index(&migrator) ?: oz_match_types(&migrator) ?: is_up_to_date(&migrator);

	/* The loaded zone has kept clear of its address, for the sake of a new one. */
	if (ret > 0 && loaded->address && !(flags & OZ_ANYWHERE))
		ret = 0;
	if (ret > 0) {
		migrator.public.old = NULL;
		return loaded;
	}
	if (!ret)
		ret = migrate(&migrator, choice, flags);
	if (ret)
		return ERR_PTR(ret);
	end_hooks(&migrator);
	loaded = migrator.public.zone;
	migrator.public.zone = NULL;
	return loaded;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
