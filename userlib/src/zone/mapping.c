// SPDX-License-Identifier: MIT
/* Mapping a zone whole or as a view, together with its block map and its status. */
#include "zone/private.h"

extern inline void *oz_ptr(const struct oz_zone *zone, oz_handle handle);
extern inline oz_handle oz_handle_of(const struct oz_zone *zone, const void *ptr);

_Static_assert(offsetof(struct oz_status, removed) == offsetof(struct objzone_anchor, removed),
	       "the status is the back end's");

/* What every new client does, also in a child of fork(). */
int oz_zone_map_status(struct oz_zone *zone)
{
	void *address = NULL;
	int ret = zone->backend->map(zone, OBJZONE_MMAP_ANCHOR, sizeof(*zone->status), &address);

	zone->status = address;
	return ret ?: oz_marks_start(zone);
}

static int map_whole(struct oz_zone *zone, const struct objzone_info *info)
{
	void *address;
	int ret = zone->backend->map(zone, 0, zone->size, &address);

	if (ret)
		return ret;
	zone->mapping = (struct oz_mapping){ address, zone->size };
	ret = oz_placement_add(zone);
	if (ret)
		return ret;

	ret = zone->backend->map(zone, OBJZONE_MMAP_BLOCK_MAP, info->map_bytes, &address);
	if (ret)
		return ret;
	zone->block_map = address;
	zone->block_map_bytes = info->map_bytes;
	if (oz_zone_has_clients(zone) && !(zone->flags & OZ_RDONLY))
		zone->is_debug = strcmp(oz_os_setting("OBJZONE_DEBUG") ?: "0", "0") != 0;
	return 0;
}

/* Finish opening a zone; as a view if there is a @budget. After a failure, oz_close() cleans up. */
int oz_zone_map(struct oz_zone *zone, size_t budget)
{
	struct objzone_info info;
	int ret, cancel_state;

	ret = oz_backend_call(zone, OBJZONE_IOC_INFO, &info);
	if (ret)
		return oz_fail_call(zone, ret, "open the zone");
	zone->id = info.zone.id;
	zone->client = info.client.id;
	zone->flags |= info.zone.flags & OZ_COMMIT;
	zone->size = (uint32_t)info.zone.size;

	if (budget)
		zone->flags |= OZ_VIEW | OZ_EXACT;
	ret = budget ? oz_view_create(zone, budget) : map_whole(zone, &info);
	if (!ret && oz_zone_has_clients(zone))
		ret = oz_zone_map_status(zone);
	if (ret == -ENOMEM && zone->backend->flag == OZ_LOCAL)
		return oz_fail(ret, "this %zu-bit process has no room for a local zone of %u bytes",
			       8 * sizeof(void *), zone->size);
	if (ret == -ENOMEM && !budget)
		return oz_fail(ret,
			       "a zone of %u bytes does not fit in this %zu-bit process's address space: open it as a view, with oz_view_open() or oz_view_load()",
			       zone->size, 8 * sizeof(void *));
	if (ret == -EAGAIN)
		return oz_fail(ret, "cannot map the zone: " OZ_LOCKED_CAUSE);
	if (ret)
		return oz_fail_call(zone, ret, "map the zone");

	cancel_state = oz_lock();
	zone->ready = true;
	oz_unlock(cancel_state);
	return 0;
}

/* This leaves a view's windows. */
void oz_zone_unmap(struct oz_zone *zone)
{
	oz_placement_remove(zone);
	oz_os_unmap(zone->mapping.base, zone->mapping.size);
	if (oz_zone_is_shared(zone)) {
		oz_os_unmap(zone->block_map, zone->block_map_bytes);
		oz_os_unmap(zone->status, sizeof(*zone->status));
	}
	oz_marks_destroy(zone);
	zone->mapping.base = NULL;
	zone->block_map = NULL;
	zone->status = NULL;
}
