// SPDX-License-Identifier: MIT
/*
 * Maps. An element stays in its slot until it is removed, and a walk goes by the slots' numbers. So
 * it sees each element that was there all along just once. value/storage/storage.h has the layout.
 *
 * A slot's tag alone says whether it has a key. That is stored last when one is added, and first
 * when one is removed, so a kill can leave the count and the index too full, but never a key half there.
 */
#include "container/private.h"

#define TABLE_SLOTS 8U

/* Open @map, and return 1 and the place of a key, 0 if there is no such key, or an error. */
OZ_FAST_ int look_up(struct oz_zone *zone, const struct oz_storage *map, const void *bytes, size_t size,
		     struct oz_place *place)
{
	struct oz_key key;
	int ret = map->ref ? oz_key_init(zone, &map->shape, bytes, size, &key) : 0;

	return ret || !map->ref ? ret : oz_key_find(zone, map, &key, place);
}

/* Returns 1 or an error. */
OZ_FAST_ int describe(struct oz_zone *zone, const struct oz_storage *map, uint32_t number,
		      struct oz_map_entry *entry)
{
	const struct oz_shape *shape = &map->shape;
	char *slot = oz_slot_at(map, number);
	const char *key = slot + shape->key_offset;
	uint32_t key_size = shape->key_size;

	if (shape->key == OZ_TEXT) {
		struct oz_storage text;
		int ret = oz_open_to_read(zone, OZ_TEXT, key, &text);

		if (ret)
			return ret;
		key = text.ref ? text.items : "";
		key_size = text.count;
	}
	*entry = (struct oz_map_entry){ key, slot + shape->value_offset, key_size, shape->size, number + 1, 0 };
	return 1;
}

int64_t oz_map_count(struct oz_zone *zone, const struct oz_map *map)
{
	struct oz_storage storage;

	if (oz_result(oz_open_to_read(zone, OZ_MAP, map, &storage)))
		return -1;
	return storage.count;
}

int oz_map_get(struct oz_zone *zone, const struct oz_map *map, const void *key, size_t key_size,
	       struct oz_map_entry *entry)
{
	struct oz_storage storage;
	struct oz_place place;
	int ret = oz_open_to_read(zone, OZ_MAP, map, &storage);

	if (!ret)
		ret = look_up(zone, &storage, key, key_size, &place);
	return oz_result(ret > 0 ? describe(zone, &storage, place.slot, entry) : ret);
}

/* A chunk is checked when a walk comes to it. */
static bool enters_sound_chunk(struct oz_zone *zone, const struct oz_storage *map, uint32_t position, uint32_t number)
{
	struct oz_storage table;

	if (!map->chunks || (position && (((position - 1) ^ number) < MIN(position - 1, number))))
		return true;
	return oz_chunk_open(zone, map, oz_chunk_of(map, &number), &table);
}

static int step(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry, bool is_forward)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_MAP, map, &storage);
	uint32_t number = entry->position;

	if (ret || !storage.ref)
		return ret;
	if (!is_forward)
		number = number ? number - 2 : storage.slots - 1;
	number = oz_slot_seek(&storage, number, is_forward);
	if (number == OZ_NO_SLOT_ ? !oz_chunks_are_sound(zone, &storage) :
				    !enters_sound_chunk(zone, &storage, entry->position, number))
		return oz_fail_storage(OZ_MAP, storage.ref);
	return number == OZ_NO_SLOT_ ? 0 : describe(zone, &storage, number, entry);
}

int oz_map_next(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry)
{
	return oz_result(step(zone, map, entry, true));
}

int oz_map_previous(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry)
{
	return oz_result(step(zone, map, entry, false));
}

static struct oz_index_entry_ *entry_at(const struct oz_storage *map, uint32_t at)
{
	return (struct oz_index_entry_ *)(void *)map->items + at;
}

static __attribute__((noinline)) int record(struct oz_tx *tx, const struct oz_storage *map, struct oz_place place)
{
	const char *table_end = (const char *)(oz_table_of(map) + 1);
	int ret = oz_tx_record_write(tx, &map->head->count, (size_t)(table_end - (char *)&map->head->count));

	if (!ret && map->chunks)
		ret = oz_tx_record_write(tx, entry_at(map, place.at), sizeof(struct oz_index_entry_));
	if (!ret && map->chunks)
		ret = oz_bitset_record(tx, oz_slots_taken(map), place.slot);
	if (!ret && map->chunks)
		ret = oz_bitset_record(tx, oz_slots_vacant(map), place.slot);
	return ret ? ret : oz_tx_record_value(tx, oz_slot_at(map, place.slot), map->shape.stride);
}

/* The lowest slot of an index that has no key, or OZ_NO_SLOT_. */
OZ_FAST_ uint32_t vacant_slot(const struct oz_storage *map)
{
	struct oz_bitset vacant = oz_slots_vacant(map);
	uint32_t *lowest = &oz_table_of(map)->first;
	uint32_t number = oz_once_(lowest);

	/* Mostly the slots are being filled in turn. */
	if (likely(number < map->slots && oz_once_(&vacant.words[number / 32]) >> number % 32 & 1 &&
		   !oz_slot_has_key(map, number)))
		return number;
	while ((number = oz_bitset_seek(vacant, 0, true)) != OZ_NO_SLOT_ && oz_slot_has_key(map, number))
		oz_bitset_put(vacant, number, false);
	return number;
}

/* Whether the entries that searches go through are three quarters used, counting those of removed keys. */
OZ_FAST_ bool is_crowded(const struct oz_storage *map)
{
	uint32_t entries = map->chunks ? 2 * map->slots : map->slots;

	return oz_once_(&oz_table_of(map)->used) >= entries - entries / 4;
}

/* Give a map that has no keys a small table, in place of any storage that it has. */
static int start_afresh(struct oz_zone *zone, struct oz_map *container, struct oz_storage *map)
{
	const struct oz_shape shape = map->shape;
	struct oz_map old = { map->ref };
	int ret = oz_table_create(zone, &shape, map->root, TABLE_SLOTS, map);

	if (!ret)
		ret = oz_storage_publish(zone, container, map->ref, 0);
	if (!ret)
		oz_value_release(zone, shape.kind, &old);
	return ret;
}

/* Find a @place for @key in a @map that has none for it yet, is empty, or is a larger table than we would make. */
static __attribute__((noinline)) int make_room(struct oz_zone *zone, struct oz_map *container, struct oz_storage *map,
					       const struct oz_key *key, struct oz_place *place)
{
	int ret;

	if (!map->ref || oz_slot_seek(map, 0, true) == OZ_NO_SLOT_)
		ret = start_afresh(zone, container, map);
	else
		ret = oz_index_renew(zone, container, map, map->count >= map->slots);
	/* The count may have been too low, as after damage. */
	if (!ret && map->chunks && map->count == map->slots)
		ret = oz_index_renew(zone, container, map, true);
	if (!ret)
		ret = oz_key_find(zone, map, key, place);
	if (!ret && map->chunks)
		place->slot = vacant_slot(map);
	return ret > 0 || (!ret && place->slot == OZ_NO_SLOT_) ? oz_fail_storage(OZ_MAP, map->ref) : ret;
}

/* Returns the slot, whose key and value the caller then writes. After that, occupy() makes it part of the map. */
OZ_FAST_ char *claim_slot(struct oz_zone *zone, struct oz_map *container, struct oz_storage *map,
			  const struct oz_key *key, struct oz_place *place)
{
	struct oz_tx *tx = oz_tx_of(zone);
	int ret = 0;

	if (map->chunks)
		place->slot = vacant_slot(map);
	if (unlikely(!map->ref || is_crowded(map) || place->slot == OZ_NO_SLOT_ ||
		     (map->chunks ? !map->count : map->slots > TABLE_SLOTS))) {
		/* With its address given away, @map could not stay in registers. */
		struct oz_storage grown = *map;

		ret = make_room(zone, container, &grown, key, place);
		*map = grown;
	}
	if (!ret && map->chunks && unlikely(!oz_chunk_is_live(zone, map, place->slot)))
		ret = oz_failed(oz_fail_storage(OZ_MAP, map->ref));
	if (!ret && unlikely(tx))
		ret = record(tx, map, *place);
	if (ret)
		return ERR_PTR(ret);
	if (map->chunks) {
		oz_bitset_put(oz_slots_vacant(map), place->slot, false);
		oz_bitset_put(oz_slots_taken(map), place->slot, true);
	}
	return oz_slot_at(map, place->slot);
}

OZ_FAST_ void occupy(const struct oz_storage *map, struct oz_place place, char *slot, uint32_t hash)
{
	uint32_t *tag = (uint32_t *)(void *)slot;
	struct oz_table *table = oz_table_of(map);

	map->head->count = MIN(map->count + 1, map->slots);
	if (map->chunks) {
		table->used += oz_once_(&entry_at(map, place.at)->hash) == OZ_SLOT_EMPTY_;
		table->first = place.slot + 1;
		*entry_at(map, place.at) = (struct oz_index_entry_){ hash, oz_place_of(map, place.slot) };
	} else {
		table->used += oz_once_(tag) == OZ_SLOT_EMPTY_;
		table->first = MIN(table->first, place.slot);
	}
	oz_set_word_(tag, hash);
}

/* For a key that is text, or a value that needs more than its bytes copied. */
static __attribute__((noinline)) int add_deep(struct oz_zone *zone, struct oz_map *container, struct oz_storage *map,
					      const struct oz_key *key, struct oz_place *place, const void *value)
{
	struct oz_storage text = { .ref = 0 };
	char *slot;
	int ret;

	OZ_STAGED(staged);
	ret = oz_stage(zone, (struct oz_site){ map->root, map->shape.element }, value, map->shape.size, &staged);
	if (!ret && map->shape.key == OZ_TEXT && key->size)
		ret = oz_text_create(zone, map->root, key->bytes, key->size, &text);
	slot = ret ? ERR_PTR(ret) : claim_slot(zone, container, map, key, place);
	if (IS_ERR(slot)) {
		oz_free_or_defer(zone, text.ref);
		return PTR_ERR(slot);
	}
	memmove(slot + map->shape.key_offset, map->shape.key == OZ_TEXT ? &text.ref : key->bytes, map->shape.key_size);
	memcpy(slot + map->shape.value_offset, staged.bytes, map->shape.size);
	staged.is_taken = true;
	occupy(map, *place, slot, key->hash);
	return 0;
}

/* Add a key that @map lacks, with a copy of @value or with zeros. */
OZ_FAST_ int add(struct oz_zone *zone, struct oz_map *container, struct oz_storage *map, const struct oz_key *key,
		 struct oz_place *place, const void *value)
{
	char *slot;

	if (unlikely(map->shape.key == OZ_TEXT || (value && !oz_is_just_bytes(zone, &map->shape)))) {
		struct oz_storage copy = *map;
		int ret = add_deep(zone, container, &copy, key, place, value);

		*map = copy;
		return ret;
	}
	slot = claim_slot(zone, container, map, key, place);
	if (IS_ERR(slot))
		return PTR_ERR(slot);
	oz_copy_small(slot + map->shape.key_offset, key->bytes, map->shape.key_size);
	if (value)
		oz_copy_small(slot + map->shape.value_offset, value, map->shape.size);
	else
		memset(slot + map->shape.value_offset, 0, map->shape.size);
	occupy(map, *place, slot, key->hash);
	return 0;
}

static __attribute__((noinline)) int replace(struct oz_zone *zone, struct oz_site site, void *to, const void *value,
					     uint32_t size)
{
	struct oz_tx *tx = oz_tx_of(zone);
	int ret = tx ? oz_tx_record_value(tx, to, size) : 0;

	OZ_STAGED(staged);
	if (!ret && value)
		ret = oz_stage(zone, site, value, size, &staged);
	if (!ret && value)
		oz_stage_swap(&staged, to);
	return ret;
}

/* Returns 1 and the place of the @key, or 0 and that which it would take, or an error. */
OZ_FAST_ int open_to_add(struct oz_zone *zone, struct oz_map *container, const void *bytes, size_t size,
			 struct oz_storage *map, struct oz_key *key, struct oz_place *place)
{
	int ret = oz_open_to_write(zone, OZ_MAP, container, map);

	*place = (struct oz_place){ 0, 0 };
	if (!ret && unlikely(!map->ref)) {
		struct oz_storage empty = *map;

		ret = oz_storage_foresee(zone, OZ_MAP, container, &empty);
		*map = empty;
	}
	if (!ret)
		ret = oz_key_init(zone, &map->shape, bytes, size, key);
	return ret || !map->ref ? ret : oz_key_find(zone, map, key, place);
}

void *oz_map_put(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size,
		 const void *value, size_t size)
{
	struct oz_storage storage;
	struct oz_place place;
	struct oz_key sought;
	int ret = 0, found = open_to_add(zone, map, key, key_size, &storage, &sought, &place);
	bool is_bytes;
	char *stored;

	if (oz_result(found) < 0)
		return NULL;
	if (unlikely(size != storage.shape.size))
		return oz_result_ptr(ERR_PTR(oz_fail_size(zone, storage.shape.kind, "elements", storage.shape.size, size)));
	is_bytes = oz_is_just_bytes(zone, &storage.shape);
	if (unlikely(!is_bytes) && value)
		ret = oz_element_check(zone, map, storage.shape.kind, value);
	if (!ret && !found)
		ret = add(zone, map, &storage, &sought, &place, value);
	if (oz_result(ret))
		return NULL;

	stored = oz_slot_at(&storage, place.slot) + storage.shape.value_offset;
	if (found && unlikely(!is_bytes || oz_tx_of(zone)))
		ret = replace(zone, (struct oz_site){ storage.root, storage.shape.element }, stored, value, storage.shape.size);
	else if (found && value)
		oz_copy_small(stored, value, storage.shape.size);
	return oz_result(ret) ? NULL : stored;
}

int oz_map_add(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size, struct oz_map_entry *entry)
{
	struct oz_storage storage;
	struct oz_place place;
	struct oz_key sought;
	int found = open_to_add(zone, map, key, key_size, &storage, &sought, &place);
	int ret = found ? MIN(found, 0) : add(zone, map, &storage, &sought, &place, NULL);

	if (!ret)
		ret = describe(zone, &storage, place.slot, entry);
	return oz_result(ret < 0 ? ret : !found);
}

static int vacate(struct oz_zone *zone, const struct oz_storage *map, struct oz_place place)
{
	uint32_t *first = &oz_table_of(map)->first;
	struct oz_tx *tx = oz_tx_of(zone);
	char *slot = oz_slot_at(map, place.slot);
	int ret = unlikely(tx) ? record(tx, map, place) : 0;

	if (ret)
		return ret;
	if (map->chunks)
		oz_bitset_put(oz_slots_vacant(map), place.slot, true);
	oz_set_word_((uint32_t *)(void *)slot, OZ_SLOT_REMOVED_);
	if (map->count)
		map->head->count = map->count - 1;
	if (map->shape.key == OZ_TEXT)
		oz_value_release(zone, OZ_TEXT, slot + map->shape.key_offset);
	if (map->shape.is_deep)
		oz_value_release(zone, map->shape.element, slot + map->shape.value_offset);

	if (!map->chunks) {
		/* Otherwise, taking the first key again and again would take quadratic time. */
		*first = MIN(oz_slot_seek(map, 0, true), map->slots);
		return 1;
	}
	entry_at(map, place.at)->hash = OZ_SLOT_REMOVED_;
	*first = MIN(oz_once_(first), place.slot);
	oz_bitset_put(oz_slots_taken(map), place.slot, false);
	return 1;
}

int oz_map_remove(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size)
{
	struct oz_storage storage;
	struct oz_place place;
	int ret = oz_open_to_write(zone, OZ_MAP, map, &storage);

	if (!ret)
		ret = look_up(zone, &storage, key, key_size, &place);
	return oz_result(ret > 0 ? vacate(zone, &storage, place) : ret);
}
