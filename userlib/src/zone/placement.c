// SPDX-License-Identifier: MIT
/*
 * Which zone is mapped where, for callers that have only an address. They read this with no lock,
 * and keep pointers into it. So an entry is never freed, and serves again only for the same range.
 */
#include "zone/private.h"

/* userlib/install/objzone-gdb.py reads these, and through @types, the zone's registry of types. */
struct entry {
	struct oz_placement_ placement;
	struct entry *next;
	const void *types;
};

/* It is exported so that a debugger finds it in a library that has been stripped. It is not for programs. */
OZ_API struct entry *_Atomic oz_placements_;
static _Atomic uint32_t serials;

/* For a zone that is closed or read-only, so that the library sees every change and refuses it. */
static const uint32_t always_busy[2] = { 1, 1 };

static struct entry *entry_for(const struct oz_mapping *mapping)
{
	struct entry *entry;

	for (entry = oz_placements_; entry; entry = entry->next) {
		if (entry->placement.base == mapping->base && entry->placement.size == mapping->size)
			return entry;
	}
	entry = malloc(sizeof(*entry));
	if (!entry)
		return NULL;
	*entry = (struct entry){
		.placement = { .base = mapping->base, .busy = always_busy, .size = mapping->size },
		.next = oz_placements_,
	};
	while (!atomic_compare_exchange_weak(&oz_placements_, &entry->next, entry))
		;
	return entry;
}

static void occupy(struct entry *entry, struct oz_zone *zone)
{
	bool is_writable = oz_zone_has_clients(zone) && !(zone->flags & OZ_RDONLY);

	entry->types = &zone->states[OZ_LAYER_TYPE];
	zone->placement = &entry->placement;
	/* Whoever has an address in the zone has it from us, so these pair with nothing. */
	__atomic_store_n(&zone->placement->zone, zone, __ATOMIC_RELAXED);
	__atomic_store_n(&zone->placement->busy, is_writable ? zone->busy : always_busy, __ATOMIC_RELAXED);
}

/*
 * @zone has just been mapped whole, so no other zone can have its range. This is an allocator: it
 * fails only for lack of memory.
 */
int oz_placement_add(struct oz_zone *zone)
{
	struct entry *entry = entry_for(&zone->mapping);

	if (!entry)
		return -ENOMEM;
	entry->placement.serial = ++serials;
	occupy(entry, zone);
	return 0;
}

/* @zone has the mapping of another, or is about to. */
void oz_placement_take(struct oz_zone *zone, struct oz_zone *from)
{
	occupy((struct entry *)from->placement, zone);
	from->placement = NULL;
}

/* This comes before the unmapping, after which another zone may take the entry. */
void oz_placement_remove(struct oz_zone *zone)
{
	if (!zone->placement)
		return;
	__atomic_store_n(&zone->placement->busy, always_busy, __ATOMIC_RELAXED);
	__atomic_store_n(&zone->placement->zone, NULL, __ATOMIC_RELAXED);
	zone->placement = NULL;
}

const struct oz_placement_ *oz_placement_of_(const void *address)
{
	for (const struct entry *entry = oz_placements_; entry; entry = entry->next) {
		if ((uintptr_t)address - (uintptr_t)entry->placement.base < entry->placement.size &&
		    __atomic_load_n(&entry->placement.zone, __ATOMIC_RELAXED))
			return &entry->placement;
	}
	return NULL;
}

struct oz_zone *oz_zone_of_serial_(uint32_t serial)
{
	for (const struct entry *entry = oz_placements_; entry; entry = entry->next) {
		if (entry->placement.serial == serial)
			return __atomic_load_n(&entry->placement.zone, __ATOMIC_RELAXED);
	}
	return NULL;
}
