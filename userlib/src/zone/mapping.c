// SPDX-License-Identifier: MIT
/* Mapping a zone whole or as a view, together with its block map and its status. */
#include "zone/private.h"

extern inline void *oz_ptr(const struct oz_zone *zone, oz_handle handle);
extern inline oz_handle oz_handle_of(const struct oz_zone *zone, const void *ptr);

_Static_assert(offsetof(struct oz_status, removed) == offsetof(struct objzone_anchor, removed),
	       "the status is the back end's");

/* Another thread may take the room that has been found. After so many tries, there is none. */
#define MOST_TRIES 16

static int map_anchor(struct oz_zone *zone)
{
	void *address = NULL;
	int ret = zone->backend->map(zone, OBJZONE_MMAP_ANCHOR, sizeof(*zone->status), &address);

	zone->status = address;
	if (!ret)
		zone->address = (uint64_t)zone->status->address_units * OBJZONE_ZONE_UNIT;
	return ret;
}

/* What a child of fork() does to be a new client. */
int oz_zone_map_status(struct oz_zone *zone)
{
	return map_anchor(zone) ?: oz_marks_start(zone);
}

/* Objects are aligned by their offsets, so the mapping has to be too. */
static int map_anywhere(struct oz_zone *zone)
{
	void *address;
	int ret, tries = 0;

	do {
		address = oz_os_find_room(zone->size, 1U << OBJZONE_MAX_ALIGN_SHIFT);
		ret = zone->backend->map(zone, 0, zone->size, &address);
	} while ((ret == -EEXIST || ret == -ENOMEM) && ++tries < MOST_TRIES);
	if (ret)
		return ret == -EEXIST ? -ENOMEM : ret;

	zone->mapping = (struct oz_mapping){ address, zone->size };
	return (uintptr_t)address % (1U << OBJZONE_MAX_ALIGN_SHIFT) ? -ENOMEM : oz_placement_add(zone);
}

static int fail_address(const struct oz_zone *zone)
{
	if (!zone->address)
		return oz_fail(-EXDEV, "the zone exists, and was made with no address");
	return oz_fail(-EXDEV, "the zone exists, and its address is %#llx", (unsigned long long)zone->address);
}

static int map_whole(struct oz_zone *zone, const struct objzone_info *info)
{
	int ret = zone->mapping.base ? 0 : map_anywhere(zone);
	void *address = NULL;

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
	uint64_t wanted = zone->address;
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
	ret = oz_zone_has_clients(zone) ? map_anchor(zone) : 0;
	if (!ret && wanted && wanted != zone->address)
		return fail_address(zone);
	if (!ret && oz_is_fixed(zone)) {
		ret = oz_fixed_map(zone);
		if (ret)
			return ret;
	}

	if (!ret)
		ret = budget ? oz_view_create(zone, budget) : map_whole(zone, &info);
	if (!ret && oz_zone_has_clients(zone))
		ret = oz_marks_start(zone);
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
	if (oz_is_fixed(zone) && zone->mapping.base) {
		oz_fixed_unmap(zone);
	} else {
		oz_placement_remove(zone);
		oz_os_unmap(zone->mapping.base, zone->mapping.size);
	}
	if (oz_zone_is_shared(zone)) {
		oz_os_unmap(zone->block_map, zone->block_map_bytes);
		oz_os_unmap(zone->status, sizeof(*zone->status));
	}
	oz_marks_destroy(zone);
	zone->mapping.base = NULL;
	zone->block_map = NULL;
	zone->status = NULL;
}
