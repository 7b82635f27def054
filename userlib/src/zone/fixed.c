// SPDX-License-Identifier: MIT
/*
 * Mapping a zone at its own address. A process's clients of one zone share that mapping. C++ finds a client by
 * an address, so only one of them can be a writer. That one has the placement, and so stands for all.
 */
#include <sys/param.h>

#include "zone/private.h"

/* Under oz_lock(). */
static struct oz_zone *fixed_zones;

/* For oz_open_at(). */
int oz_fixed_check(uint64_t address, uint64_t size)
{
	if (!address || address % OBJZONE_ZONE_UNIT)
		return oz_fail(-EINVAL, "a zone's address has to be 64 KiB or a multiple of that, and not %#llx",
			       (unsigned long long)address);
	if (address / OBJZONE_ZONE_UNIT > UINT32_MAX - MIN(size, OBJZONE_ZONE_MAX) / OBJZONE_ZONE_UNIT)
		return oz_fail(-EINVAL, "a zone has to lie below 2^48, and not at %#llx", (unsigned long long)address);
	return 0;
}

static bool is_writer(const struct oz_zone *zone)
{
	return !(zone->flags & OZ_RDONLY);
}

/* A client in the list that has the mapping of @zone: the one with the placement, if there is one. */
static struct oz_zone *find_sharer(const struct oz_zone *zone)
{
	struct oz_zone *found = NULL;

	for (struct oz_zone *other = fixed_zones; other; other = other->next_fixed) {
		if (oz_is_same_zone(other, zone) && (!found || other->placement))
			found = other;
	}
	return found;
}

/* The readers' mapping may be of a descriptor that allows no more. */
static int make_writable(struct oz_zone *zone, struct oz_zone *reader)
{
	void *base = NULL;
	int ret = zone->backend->map(zone, 0, zone->size, &base) ?: oz_os_move_mapping(base, reader->mapping.base, zone->size);

	if (ret)
		oz_os_unmap(base, zone->size);
	else
		oz_placement_take(zone, reader);
	return ret;
}

/* Needs oz_lock(). */
static int map_or_share(struct oz_zone *zone)
{
	void *base = (void *)(uintptr_t)zone->address; /* NOLINT(performance-no-int-to-ptr) */
	struct oz_zone *sharer = find_sharer(zone);
	int ret = 0;

	if (!sharer)
		ret = zone->backend->map(zone, 0, zone->size, &base);
	else if (is_writer(zone))
		ret = is_writer(sharer) ? -EBUSY : make_writable(zone, sharer);
	if (ret)
		return ret;

	zone->mapping = (struct oz_mapping){ base, zone->size };
	zone->next_fixed = fixed_zones;
	fixed_zones = zone;
	return sharer ? 0 : oz_placement_add(zone);
}

#define CANNOT_MAP "cannot map the zone at its address, %#llx to %#llx: "

static int fail_place(const struct oz_zone *zone, int error)
{
	unsigned long long start = zone->address, end = start + zone->size;
	bool is_zone = false;
	char obstacle[256];
	int cancel_state = oz_lock();

	for (const struct oz_zone *other = fixed_zones; other; other = other->next_fixed)
		is_zone |= !oz_is_same_zone(other, zone) && other->address < end && other->address + other->size > start;
	oz_unlock(cancel_state);

	if (error == -EBUSY)
		return oz_fail(-EADDRINUSE, CANNOT_MAP "this process has a writer of it there; use that, or OZ_ANYWHERE", start, end);
	if (error == -EAGAIN)
		return oz_fail(error, CANNOT_MAP OZ_LOCKED_CAUSE, start, end);
	if (error == -ENOTSUP)
		return oz_fail(error, CANNOT_MAP "a read-only client has it there; open the writer first", start, end);
	if (is_zone)
		return oz_fail(-EADDRINUSE, CANNOT_MAP "another zone is there; close that, or oz_restore() into it from a zone that has OZ_ANYWHERE", start, end);
	if (oz_os_find_obstacle(start, zone->size, obstacle, sizeof(obstacle)))
		return oz_fail(-EADDRINUSE, CANNOT_MAP "%s, is in the way", start, end, obstacle);
	return oz_fail(-EADDRNOTAVAIL, CANNOT_MAP "this process is not given those addresses, or is at a limit (%s)", start, end, strerror(-error));
}

int oz_fixed_map(struct oz_zone *zone)
{
	int ret, cancel_state;

	if (zone->address + zone->size > UINTPTR_MAX)
		return oz_fail(-EADDRNOTAVAIL, "the zone's address, %#llx, is beyond a %zu-bit process; open it with OZ_ANYWHERE",
			       (unsigned long long)zone->address, 8 * sizeof(void *));

	cancel_state = oz_lock();
	ret = map_or_share(zone);
	oz_unlock(cancel_state);
	return ret ? fail_place(zone, ret) : 0;
}

void oz_fixed_unmap(struct oz_zone *zone)
{
	struct oz_zone **link = &fixed_zones, *heir;
	int cancel_state = oz_lock();

	while (*link != zone)
		link = &(*link)->next_fixed;
	*link = zone->next_fixed;

	heir = find_sharer(zone);
	if (!heir) {
		oz_placement_remove(zone);
		oz_os_unmap(zone->mapping.base, zone->mapping.size);
	} else if (zone->placement) {
		oz_placement_take(heir, zone);
		oz_os_protect(zone->mapping.base, zone->mapping.size, OZ_OS_READ);
	}
	oz_unlock(cancel_state);
}

uint64_t oz_address(const struct oz_zone *zone)
{
	return zone->address;
}
