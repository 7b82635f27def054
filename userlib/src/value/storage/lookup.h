/* SPDX-License-Identifier: MIT */
/* Finding a key in a map. The hash is part of the save format. */
#ifndef OZ_VALUE_LOOKUP_H
#define OZ_VALUE_LOOKUP_H

#include "value/storage/storage.h"

/* A key that has been checked against a map's kind. @bits are an integer, or else the digest of the bytes. */
struct oz_key {
	const void *bytes;
	size_t size;
	uint64_t bits;
	uint32_t hash;
};

/* Where a key is, or would be: its slot, and in a map that has an index, its entry there. */
struct oz_place {
	uint32_t slot;
	uint32_t at;
};

/* slots.c */
bool oz_chunk_open(struct oz_zone *zone, const struct oz_storage *map, uint32_t chunk, struct oz_storage *table);
bool oz_chunks_are_sound(struct oz_zone *zone, const struct oz_storage *map);
uint32_t oz_slot_seek(const struct oz_storage *map, uint32_t from, bool is_upwards);
uint32_t oz_slot_at_address(const struct oz_storage *map, const void *address);

static inline uint64_t oz_digest(const char *bytes, size_t size)
{
	uint64_t word, sum = size;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum = oz_mix_(sum ^ word);
	}
	for (word = 0; size--;)
		word = word << 8 | (unsigned char)bytes[size];
	return sum ^ word;
}

/* A value need not be aligned. Each size is one load or store, which other processes see whole. */
union __attribute__((packed, may_alias)) oz_word {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	float f32;
	double f64;
};

OZ_FAST_ uint64_t oz_load_bits(const void *bytes, size_t size)
{
	const union oz_word *word = bytes;

	if (size == sizeof(word->u32))
		return word->u32;
	if (size == sizeof(word->u64))
		return word->u64;
	return size == sizeof(word->u16) ? word->u16 : word->u8;
}

OZ_FAST_ int oz_key_init(struct oz_zone *zone, const struct oz_shape *shape, const void *bytes,
			 size_t size, struct oz_key *key)
{
	*key = (struct oz_key){ .bytes = bytes, .size = size };
	if (unlikely(shape->key != OZ_TEXT && size != shape->key_size))
		return oz_failed(oz_fail_size(zone, shape->kind, "keys", shape->key_size, size));
	key->bits = likely(shape->key <= OZ_U64) ? oz_load_bits(bytes, size) : oz_digest(bytes, size);
	key->hash = oz_hash_(key->bits);
	return 0;
}

/* This and the next three are for a map that has an index. */
OZ_FAST_ oz_ref *oz_chunk_refs(const struct oz_storage *map)
{
	return (oz_ref *)(void *)(map->items + 2 * (size_t)map->slots * sizeof(struct oz_index_entry_));
}

OZ_FAST_ struct oz_bitset oz_slots_taken(const struct oz_storage *map)
{
	return (struct oz_bitset){ (uint32_t *)(oz_chunk_refs(map) + map->chunks), map->slots };
}

OZ_FAST_ struct oz_bitset oz_slots_vacant(const struct oz_storage *map)
{
	return (struct oz_bitset){ oz_slots_taken(map).words + oz_bitset_words(map->slots), map->slots };
}

/* The inverse of oz_slot_number_(). */
OZ_FAST_ uint32_t oz_place_of(const struct oz_storage *map, uint32_t number)
{
	/* How many chunks come after its own, if that is not the first. */
	uint32_t later = (uint32_t)(__builtin_clz(number | 1) - __builtin_clz(map->slots)) - 1;

	if (!number || later >= map->chunks - 1)
		return number;
	return (map->chunks - 1 - later) << OZ_PLACE_BITS_ | (number - (map->slots >> (later + 1)));
}

/* The slot @number becomes its number within its chunk. */
OZ_FAST_ uint32_t oz_chunk_of(const struct oz_storage *map, uint32_t *number)
{
	uint32_t place = oz_place_of(map, *number);

	*number = place & ((1U << OZ_PLACE_BITS_) - 1);
	return place >> OZ_PLACE_BITS_;
}

/* The number of the slot that an @entry leads to. If that is damaged, it is still one of the map's. */
OZ_FAST_ uint32_t oz_entry_slot(const struct oz_storage *map, const struct oz_index_entry_ *entry)
{
	return oz_slot_number_(map->slots, map->chunks, oz_once_(&entry->place)) & (map->slots - 1);
}

/* Whether the chunk that has the slot @number is still live storage, and is long enough. */
OZ_FAST_ bool oz_chunk_is_live(const struct oz_zone *zone, const struct oz_storage *map, uint32_t number)
{
	oz_ref ref = oz_container_load(oz_chunk_refs(map) + oz_chunk_of(map, &number));
	struct oz_contents_ chunk;

	return oz_contents_open_(zone->mapping.base, zone->mapping.size, ref, OZ_MAP, &chunk) &&
	       (number + 1ULL) * map->shape.stride <= chunk.room;
}

/* If a chunk's ref is damaged, the slot is still in the zone. */
OZ_FAST_ char *oz_slot_at(const struct oz_storage *map, uint32_t number)
{
	uint32_t offset;

	if (!map->chunks)
		return map->items + number * map->shape.stride;
	offset = oz_slot_offset_((const char *)oz_chunk_refs(map), oz_place_of(map, number), map->shape.stride);
	return map->mapping->base + (unlikely(offset > map->mapping->size - map->shape.stride) ? 0 : offset);
}

OZ_FAST_ uint32_t *oz_tag_at(const struct oz_storage *map, uint32_t number)
{
	return (uint32_t *)(void *)oz_slot_at(map, number);
}

OZ_FAST_ bool oz_slot_has_key(const struct oz_storage *map, uint32_t number)
{
	return oz_once_(oz_tag_at(map, number)) > OZ_SLOT_REMOVED_;
}

/* Returns 1 if so, 0 if not, or an error. */
static inline int oz_text_is(struct oz_zone *zone, const void *text, const void *bytes, size_t size)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_TEXT, text, &storage);

	if (ret)
		return ret;
	return storage.count == size && (!size || !memcmp(storage.items, bytes, size));
}

/* Returns 1 if @slot has @key, 0 if not, or an error. */
OZ_FAST_ int oz_slot_is_for(struct oz_zone *zone, const struct oz_shape *shape, const char *slot, const struct oz_key *key)
{
	const char *theirs = slot + shape->key_offset;

	if (unlikely(oz_once_((const uint32_t *)(const void *)slot) != key->hash))
		return 0;
	if (likely(shape->key <= OZ_U64))
		return oz_load_bits(theirs, key->size) == key->bits;
	return shape->key == OZ_TEXT ? oz_text_is(zone, theirs, key->bytes, key->size) : !memcmp(theirs, key->bytes, key->size);
}

/* Returns 1 and the key's place; or 0 and the entry or the table's slot that it would take; or an error. */
OZ_FAST_ int oz_key_find(struct oz_zone *zone, const struct oz_storage *map, const struct oz_key *key,
			 struct oz_place *place)
{
	uint32_t count = map->chunks ? 2 * map->slots : map->slots;
	uint32_t step = map->chunks ? (uint32_t)sizeof(struct oz_index_entry_) : map->shape.stride;
	struct oz_search_ search;
	const char *slot;

	oz_search_begin_(&search, key->hash, count);
	for (; (slot = oz_search_next_(&search, map->items, count, step)); oz_search_step_(&search, count)) {
		int ret;

		*place = (struct oz_place){ search.at, search.at };
		if (map->chunks) {
			place->slot = oz_entry_slot(map, (const void *)slot);
			slot = oz_slot_at(map, place->slot);
		}
		ret = oz_slot_is_for(zone, &map->shape, slot, key);
		if (likely(ret))
			return ret;
		if (map->chunks && !oz_chunk_is_live(zone, map, place->slot))
			return oz_failed(oz_fail_storage(OZ_MAP, map->ref));
	}
	if (unlikely(!search.left))
		return oz_failed(oz_fail_storage(OZ_MAP, map->ref));
	*place = (struct oz_place){ search.vacant, search.vacant };
	return 0;
}

#endif /* OZ_VALUE_LOOKUP_H */
