// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A zone as a whole: its beginning and end, its totals and its free pages. */
#include "arena.h"
#include "client.h"

/**
 * ozc_zone_init() - set up an empty zone
 * @zone: to fill in
 * @size: a multiple of OBJZONE_ZONE_UNIT, up to OBJZONE_ZONE_MAX
 * @anchor: zeroed, and valid until ozc_zone_destroy()
 * @last_client: 0, or the counter of a saved zone that this one continues
 * @last_serial: likewise
 */
void ozc_zone_init(struct ozc_zone *zone, u32 size, struct objzone_anchor *anchor,
		   u32 last_client, u32 last_serial)
{
	*zone = (struct ozc_zone){
		.size = size,
		.anchor = anchor,
		.next_client = last_client + 1,
		.next_serial = last_serial + 1,
		.last_active = last_client,
	};
	anchor->status.last_saved = last_client;
	xa_init_flags(&zone->clients, XA_FLAGS_ACCOUNT);
	xa_init_flags(&zone->arenas, XA_FLAGS_ACCOUNT);
	ozc_lock_init(&zone->lock);
	ozc_fit_init(&zone->fit, size / OBJZONE_GRANULE);
	ozc_names_init(&zone->names);
}

/*
 * Clients need not be detached first, since nobody would see the result of their sweeps.
 * Those that are still attached may be freed only afterwards.
 */
void ozc_zone_destroy(struct ozc_zone *zone)
{
	struct ozc_client *client;
	unsigned long id = 0;

	while ((client = xa_find_after(&zone->clients, &id, ULONG_MAX, XA_PRESENT)))
		ozc_owner_destroy(zone, &client->owner);
	ozc_arenas_destroy(zone);
	ozc_names_destroy(&zone->names);
	xa_destroy(&zone->clients);
}

void ozc_zone_stat(struct ozc_zone *zone, struct objzone_stat *stat)
{
	struct ozc_fit *fit = &zone->fit;

	ozc_assert_locked(&zone->lock);

	*stat = (struct objzone_stat){
		.size = zone->size,
		.blocks = fit->blocks,
		.block_bytes = (u64)fit->used * OBJZONE_GRANULE,
		.free_blocks = fit->gaps,
		.largest_free = (u64)ozc_fit_largest(fit) * OBJZONE_GRANULE,
		.high_water = (u64)fit->high_water * OBJZONE_GRANULE,
		.metadata_bytes = (u64)fit->nr_pages * OZC_PAGE_SIZE +
				  ozc_fit_index_size(fit->max_pages),
		.last_client = zone->last_active,
		.last_serial = zone->next_serial - 1,
	};
}

/* Punch out the wholly free pages from granule @start to @limit, which are page boundaries. */
int ozc_zone_trim(struct ozc_zone *zone, u32 start, u32 limit)
{
	ozc_assert_locked(&zone->lock);

	while (start < limit) {
		u32 end = start;
		int ret;

		while (end < limit && ozc_fit_is_free(&zone->fit, end, OZC_PAGE_GRANULES))
			end += OZC_PAGE_GRANULES;
		if (end > start) {
			ret = ozc_platform_punch(zone, start * OBJZONE_GRANULE,
						 (end - start) * OBJZONE_GRANULE);
			if (ret)
				return ret;
		}
		start = end + OZC_PAGE_GRANULES;
	}
	return 0;
}
