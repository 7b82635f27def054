// SPDX-License-Identifier: MIT
/*
 * Maps: hash tables with linear probing, whose slots hold the keys and values themselves. A removed
 * key leaves a mark, so that nothing moves under an iteration. The hash is part of the save format.
 */
#include "container/private.h"

#define FEWEST_SLOTS	4U
#define SPARSE_SHARE	32U

OZ_FAST_ uint32_t *tag_at(const struct oz_storage *map, uint32_t index)
{
	return (uint32_t *)(void *)oz_slot_at(map, index);
}

OZ_FAST_ bool has_key(const struct oz_storage *map, uint32_t index)
{
	return oz_once_(tag_at(map, index)) > OZ_SLOT_REMOVED_;
}

/* Open @map, and return 1 and the slot of a key, 0 if there is no such key, or an error. */
OZ_FAST_ int look_up(struct oz_zone *zone, const struct oz_map *map, const void *bytes, size_t size,
		     struct oz_storage *storage, uint32_t *index)
{
	int ret = oz_open_to_read(zone, OZ_MAP, map, storage);
	struct oz_key key;

	if (ret || !storage->ref)
		return ret;
	ret = oz_key_init(zone, &storage->shape, bytes, size, &key);
	if (ret)
		return ret;
	return oz_key_find(zone, storage, &key, index);
}

/* Returns 1 or an error. */
OZ_FAST_ int describe(struct oz_zone *zone, const struct oz_storage *map, uint32_t index,
		      struct oz_map_entry *entry)
{
	const struct oz_shape *shape = &map->shape;
	char *slot = oz_slot_at(map, index);
	const char *key = slot + shape->key_offset;
	uint32_t key_size = shape->key_size;

	if (OZ_KIND_KEY(shape->kind) == OZ_TEXT) {
		struct oz_storage text;
		int ret = oz_open_to_read(zone, OZ_TEXT, key, &text);

		if (ret)
			return ret;
		key = text.ref ? text.items : "";
		key_size = text.count;
	}
	*entry = (struct oz_map_entry){ key, slot + shape->value_offset, key_size, shape->size,
					index + 1, 0 };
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
	uint32_t index;
	int ret = look_up(zone, map, key, key_size, &storage, &index);

	return oz_result(ret > 0 ? describe(zone, &storage, index, entry) : ret);
}

int oz_map_next(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry)
{
	uint32_t index = entry->position;
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_MAP, map, &storage);

	if (ret || !storage.ref)
		return oz_result(ret);
	if (!index)
		index = oz_once_(&oz_table_of(&storage)->first);
	for (; index < storage.slots; index++) {
		if (has_key(&storage, index))
			return oz_result(describe(zone, &storage, index, entry));
	}
	return 0;
}

static uint32_t first_empty(const struct oz_storage *map, uint32_t hash)
{
	struct oz_search_ search;

	oz_search_begin_(&search, hash, map->slots);
	/* It is bounded, in case another process is scribbling here. */
	while (search.left && oz_once_(tag_at(map, search.at)) != OZ_SLOT_EMPTY_)
		oz_search_step_(&search, map->slots);
	return search.at;
}

/* Give an integer key a slot, in a new table that has room and lacks that key. Returns the slot. */
uint32_t oz_map_place(const struct oz_storage *map, const void *bytes)
{
	uint32_t hash = oz_hash_(oz_load_bits(bytes, map->shape.key_size));
	uint32_t index = first_empty(map, hash);

	*tag_at(map, index) = hash;
	return index;
}

/* Move the keys to a table that is less than half full, and may be smaller. The old one stays. */
static int rehash(struct oz_zone *zone, const struct oz_storage *old, struct oz_storage *map)
{
	struct oz_site site = { old->root, old->shape.kind };
	uint32_t count = 0, stride = old->shape.stride;
	uint64_t slots = FEWEST_SLOTS;
	int ret;

	/* The count in the head may be one off after a kill, or damaged. */
	for (uint32_t i = 0; i < old->slots; i++)
		count += has_key(old, i);
	while (slots <= 2ULL * count)
		slots *= 2;
	*map = (struct oz_storage){ .count = count, .slots = (uint32_t)slots, .shape = old->shape };
	ret = oz_storage_alloc(zone, site, slots * stride, map);
	if (ret)
		return ret;

	memset(map->items, 0, map->room);
	*oz_table_of(map) = (struct oz_table){ .slots = map->slots, .used = count };
	map->head->count = count;
	for (uint32_t i = 0; i < old->slots; i++) {
		uint32_t hash = oz_once_(tag_at(old, i));

		if (hash > OZ_SLOT_REMOVED_)
			memcpy(oz_slot_at(map, first_empty(map, hash)), oz_slot_at(old, i), stride);
	}
	return 0;
}

/* A sparse table shrinks too, or each pass over it would cost as much as when it was full. */
OZ_FAST_ bool needs_rehash(const struct oz_storage *map)
{
	return !map->ref || oz_once_(&oz_table_of(map)->used) >= map->slots - map->slots / 4 ||
	       map->count < map->slots / SPARSE_SHARE;
}

static __attribute__((noinline)) int record_slot(struct oz_tx *tx, struct oz_storage_ *head,
						 const char *slot, uint32_t size)
{
	const char *table_end = (const char *)(head + 1) + sizeof(struct oz_table);
	int ret = oz_tx_record_write(tx, &head->count, (size_t)(table_end - (char *)&head->count));

	if (ret)
		return ret;
	return oz_tx_record_write(tx, slot, size);
}

/* A slot is about to change, and perhaps the counts. */
OZ_FAST_ int will_change(struct oz_zone *zone, const struct oz_storage *map, uint32_t index)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : record_slot(tx, map->head, oz_slot_at(map, index), map->shape.stride);
}

/* The slot has its key and value. The counts rise first: a kill may leave them high, never low. */
OZ_FAST_ void occupy(const struct oz_storage *map, uint32_t index, uint32_t hash)
{
	struct oz_table *table = oz_table_of(map);

	table->used += oz_once_(tag_at(map, index)) == OZ_SLOT_EMPTY_;
	if (index < table->first)
		table->first = index;
	map->head->count = MIN(map->count + 1, map->slots);
	oz_set_word_(tag_at(map, index), hash);
}

/* The key and the value may be in the map itself, so both are copied before anything moves. */
static __attribute__((noinline)) void *add(struct oz_zone *zone, struct oz_map *container,
					   struct oz_storage map, struct oz_key key, uint32_t index,
					   const void *value)
{
	struct oz_site element = { map.root, map.shape.element };
	struct oz_storage text = { .ref = 0 }, old = map;
	char *slot;
	int ret;

	OZ_STAGED(staged);
	ret = oz_stage(zone, element, value, map.shape.size, &staged);
	if (!ret && key.is_text && key.size)
		ret = oz_text_create(zone, map.root, key.bytes, key.size, &text);
	if (ret)
		return ERR_PTR(ret);
	if (needs_rehash(&old)) {
		ret = rehash(zone, &old, &map);
		if (!ret) {
			index = first_empty(&map, key.hash);
			ret = oz_storage_publish(zone, container, map.ref, old.ref);
		}
	}
	if (!ret)
		ret = will_change(zone, &map, index);
	if (ret) {
		oz_cmd_free_ref(zone, text.ref);
		return ERR_PTR(ret);
	}

	slot = oz_slot_at(&map, index);
	memcpy(slot + map.shape.key_offset, key.is_text ? &text.ref : &key.bits, map.shape.key_size);
	memcpy(slot + map.shape.value_offset, staged.bytes, map.shape.size);
	staged.is_taken = true;
	occupy(&map, index, key.hash);
	return slot + map.shape.value_offset;
}

static __attribute__((noinline)) void *replace(struct oz_zone *zone, struct oz_site site, void *to,
					       const void *value, uint32_t size)
{
	int ret;

	OZ_STAGED(staged);
	ret = oz_stage(zone, site, value, size, &staged);
	if (ret)
		return ERR_PTR(ret);
	oz_stage_swap(&staged, to, size);
	return to;
}

void *oz_map_put(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size,
		 const void *value, size_t size)
{
	struct oz_storage storage;
	uint32_t index = 0;
	struct oz_key sought;
	char *slot;
	int ret = oz_open_to_write(zone, OZ_MAP, map, &storage);

	if (!ret && unlikely(!storage.ref)) {
		/* With its address given away, @storage could not stay in registers. */
		struct oz_storage empty = storage;

		ret = oz_storage_foresee(zone, OZ_MAP, map, &empty);
		storage = empty;
	}
	if (!ret && unlikely(size != storage.shape.size))
		ret = oz_failed(oz_fail_size(zone, storage.shape.kind, "elements",
					     storage.shape.size, size));
	if (!ret)
		ret = oz_key_init(zone, &storage.shape, key, key_size, &sought);
	if (likely(!ret && storage.ref))
		ret = oz_key_find(zone, &storage, &sought, &index);
	if (oz_result(ret) < 0)
		return NULL;
	if (!ret && unlikely(sought.is_text || storage.shape.is_deep || !value ||
			     needs_rehash(&storage)))
		return oz_result_ptr(add(zone, map, storage, sought, index, value));

	if (oz_result(will_change(zone, &storage, index)))
		return NULL;
	slot = oz_slot_at(&storage, index);
	if (unlikely(storage.shape.is_deep) && value) {
		struct oz_site element = { storage.root, storage.shape.element };

		return oz_result_ptr(replace(zone, element, slot + storage.shape.value_offset, value,
					     storage.shape.size));
	}
	if (value)
		oz_copy_small(slot + storage.shape.value_offset, value, storage.shape.size);
	if (!ret) {
		oz_copy_small(slot + storage.shape.key_offset, key, storage.shape.key_size);
		occupy(&storage, index, sought.hash);
	}
	return slot + storage.shape.value_offset;
}

static int vacate(struct oz_zone *zone, const struct oz_storage *map, uint32_t index)
{
	uint32_t *first = &oz_table_of(map)->first;
	char *slot = oz_slot_at(map, index);
	int ret = will_change(zone, map, index);

	if (ret)
		return ret;
	oz_set_word_(tag_at(map, index), OZ_SLOT_REMOVED_);
	if (map->count)
		map->head->count = map->count - 1;
	if (OZ_KIND_KEY(map->shape.kind) == OZ_TEXT)
		oz_value_release(zone, OZ_TEXT, slot + map->shape.key_offset);
	if (map->shape.is_deep)
		oz_value_release(zone, map->shape.element, slot + map->shape.value_offset);

	/* Otherwise, taking the first key again and again would take quadratic time. */
	index = oz_once_(first);
	while (index < map->slots && !has_key(map, index))
		index++;
	*first = index;
	return 1;
}

int oz_map_remove(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size)
{
	struct oz_storage storage;
	uint32_t index;
	int ret = oz_check_writable(zone, map);

	if (!ret)
		ret = look_up(zone, map, key, key_size, &storage, &index);
	return oz_result(ret > 0 ? vacate(zone, &storage, index) : ret);
}
