// SPDX-License-Identifier: MIT
/* Finding one's way among a map's slots, which may lie in several chunks. */
#include "value/storage/lookup.h"

/* Whether a map's chunk is there, belongs with it, and has the slots that it should. */
bool oz_chunk_open(struct oz_zone *zone, const struct oz_storage *map, uint32_t chunk, struct oz_storage *table)
{
	uint32_t first = map->slots >> (map->chunks - 1);

	return oz_storage_open(zone, OZ_MAP, oz_chunk_refs(map) + chunk, table) && table->ref && !table->chunks &&
	       table->shape.kind == map->shape.kind && table->slots == (chunk ? first << (chunk - 1) : first) &&
	       table->head->root == map->head->root;
}

/* Opening a map does not look at its chunks, since a look-up needs only one. */
bool oz_chunks_are_sound(struct oz_zone *zone, const struct oz_storage *map)
{
	struct oz_storage table;

	for (uint32_t chunk = 0; chunk < map->chunks; chunk++) {
		if (!oz_chunk_open(zone, map, chunk, &table))
			return false;
	}
	return true;
}

/* The nearest slot that has a key, from @from on, that included; or OZ_NO_SLOT_. */
uint32_t oz_slot_seek(const struct oz_storage *map, uint32_t from, bool is_upwards)
{
	if (!from && is_upwards && !map->chunks && map->slots)
		from = oz_once_(&oz_table_of(map)->first);
	for (; from < map->slots; from = is_upwards ? from + 1 : from - 1) {
		if (oz_slot_has_key(map, from))
			return from;
		if (!map->chunks)
			continue;
		from = oz_bitset_seek(oz_slots_taken(map), from, is_upwards);
		if (from == OZ_NO_SLOT_ || oz_slot_has_key(map, from))
			return from;
	}
	return OZ_NO_SLOT_;
}

/* The slot that has the byte at @address, or OZ_NO_SLOT_. */
uint32_t oz_slot_at_address(const struct oz_storage *map, const void *address)
{
	uint32_t count = map->chunks ? map->slots >> (map->chunks - 1) : map->slots;

	for (uint32_t first = 0; first < map->slots; first += count, count = first) {
		uintptr_t offset = (uintptr_t)address - (uintptr_t)oz_slot_at(map, first);

		if (offset / map->shape.stride < count)
			return first + (uint32_t)(offset / map->shape.stride);
	}
	return OZ_NO_SLOT_;
}
