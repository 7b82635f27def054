// SPDX-License-Identifier: MIT
/* Rebuilding a keeper's private memory from the ledger, and dropping it in a new standby. */
#include <malloc.h>
#include <unistd.h>

#include "../keeper.h"

/* More generations than one piece of work can have shown to clients before it was taken back. */
#define UNCOMMITTED_GENERATIONS 0x1000U

/* The anchor is not in the journal, since clients act on it at once. So it has the last word. */
static void rebuild_caches(struct ozc_zone *core)
{
	struct ozc_caches *caches = &core->caches;
	u32 generation = core->anchor->generation;

	*caches = books()->totals.caches;
	caches->last_generation += UNCOMMITTED_GENERATIONS;
	caches->are_wanted |= generation;
	caches->is_reclaiming = !generation && caches->are_wanted && !ozc_zone_is_frozen(core);
	caches->reclaim_from = 0;
}

static int rebuild_counts(struct ozc_zone *core)
{
	const struct oz_ledger *ledger = keeper.ledger;
	const struct objzone_status *status = &ledger->anchor.status;
	const struct totals *totals = &books()->totals;

	core_init(status->last_saved, ledger->last_serial);
	core->next_client = max(status->last_joined, status->last_saved) + 1;
	core->last_active = ledger->last_client;
	core->sweeps_begun = core->sweeps_ended = totals->sweeps_ended;
	core->has_had_arenas = totals->has_had_arenas;
	core->names.additions = totals->name_changes;
	core->fit.used = totals->used;
	core->fit.blocks = totals->blocks;
	core->fit.gaps = totals->gaps;
	core->fit.is_counted = !ozc_zone_is_frozen(core);
	core->fit.high_water = ledger->high_water / OBJZONE_GRANULE;
	rebuild_caches(core);
	/* The new index is stale throughout, so searches repair it from the map as they go. */
	return ozc_platform_grow_map(core, core->fit.high_water);
}

static int rebuild_name(u32 number)
{
	const struct oz_name_record *record = (void *)record_at(NAMES, number);
	struct objzone_entry entry = { .handle = (u32)record->ref, .serial = (u32)(record->ref >> 32), .space = record->space };

	memcpy(entry.name, record->name, strnlen(record->name, sizeof(entry.name) - 1));
	return ozc_name_adopt(&keeper.core, &entry, number);
}

static int rebuild_arena(u32 number)
{
	struct ozc_owner *arena = malloc(sizeof(*arena));

	if (!arena)
		return -ENOMEM;
	*arena = (struct ozc_owner){ .id = (u32)record_at(OWNERS, number)->key, .marked = regions_in(number) };
	keeper.core.nr_arenas++;
	return xa_insert(&keeper.core.arenas, arena->id, arena, 0);
}

static int rebuild_table(enum table table, int (*rebuild)(u32 number))
{
	int ret = 0;

	for (u32 number = 1; !ret && number <= books()->tables[table].count; number++) {
		if (record_at(table, number)->key)
			ret = rebuild(number);
		ledger_beat();
	}
	return ret;
}

/* The zone and its ledger are mapped, and nothing else is known. The keeper ends after a failure. */
int zone_rebuild(void)
{
	int ret;

	journal_roll_back();
	keeper.about = books()->identity.about;
	keeper.about.clients = 0;
	keeper.reason = books()->identity.reason;
	ret = rebuild_counts(&keeper.core) ?: rebuild_table(NAMES, rebuild_name) ?:
	      rebuild_table(OWNERS, rebuild_arena) ?: rebuild_table(CLIENTS, client_inherit);
	if (!ret)
		ledger_commit();
	return ret;
}

/* Become the keeper, in place of one that has died. */
int take_over(void)
{
	int ret = events_init() ?: zone_rebuild();

	if (ret)
		return ret;
	/* A client whose joining has been taken back may have been seen. To others it has come and gone. */
	ozc_zone_count_departure(&keeper.core);
	/* What was passed for a piece of work that has been taken back belongs to nobody. */
	for (u32 slot = 1; slot <= min(books()->tables[CLIENTS].count + 1, MAX_CLIENTS); slot++) {
		if (!client_in(slot) && held_fd(slot, CLIENT_SOCKET) >= 0)
			release_fds(slot);
	}
	return listener_inherit();
}

/* In a standby that a running keeper has started. It would only hold on to old memory. */
void zone_forget(void)
{
	ozc_zone_destroy(&keeper.core);
	free(keeper.core.fit.pages);
	clients_forget();
	close(keeper.epoll);
	keeper.epoll = -1;
	malloc_trim(0);
}
