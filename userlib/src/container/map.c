// SPDX-License-Identifier: MIT
/*
 * Maps: hash tables with linear probing, whose slots hold the keys and values themselves. A removed
 * key leaves a mark, so that nothing moves under an iteration. The hash is part of the save format.
 */
#include "container/private.h"

#define FEWEST_SLOTS	4U
#define SPARSE_SHARE	32U

/* A key that has been checked against a map's kind. An integer is also in @bits, zero-extended. */
struct key {
	const void *bytes;
	size_t size;
	uint64_t bits;
	uint32_t hash;
	bool is_text;
};

static uint64_t digest(const char *bytes, size_t size)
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

OZ_FAST_ uint64_t load_integer(const void *bytes, size_t size)
{
	const union __attribute__((packed, may_alias)) {
		uint8_t u8;
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} *integer = bytes;

	if (size == sizeof(integer->u32))
		return integer->u32;
	if (size == sizeof(integer->u64))
		return integer->u64;
	return size == sizeof(integer->u16) ? integer->u16 : integer->u8;
}

OZ_FAST_ int key_init(struct oz_zone *zone, const struct oz_shape *shape, const void *bytes,
		      size_t size, struct key *key)
{
	*key = (struct key){ bytes, size, .is_text = OZ_KIND_KEY(shape->kind) == OZ_TEXT };
	if (unlikely(!key->is_text && size != shape->key_size))
		return oz_failed(oz_fail_size(zone, shape->kind, "keys", shape->key_size, size));
	key->bits = key->is_text ? digest(bytes, size) : load_integer(bytes, size);
	key->hash = oz_hash_(key->bits);
	return 0;
}

OZ_FAST_ char *slot_at(const struct oz_storage *map, uint32_t index)
{
	return map->items + index * map->shape.stride;
}

OZ_FAST_ uint32_t *tag_at(const struct oz_storage *map, uint32_t index)
{
	return (uint32_t *)(void *)slot_at(map, index);
}

OZ_FAST_ bool has_key(const struct oz_storage *map, uint32_t index)
{
	return oz_once_(tag_at(map, index)) > OZ_SLOT_REMOVED_;
}

/* Returns 1 if so, 0 if not, or an error. */
static int text_is(struct oz_zone *zone, const void *text, const void *bytes, size_t size)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_TEXT, text, &storage);

	if (ret)
		return ret;
	return storage.count == size && (!size || !memcmp(storage.items, bytes, size));
}

/* Returns 1 and the key's slot, or 0 and the one that it would take, or an error. */
OZ_FAST_ int find(struct oz_zone *zone, const struct oz_storage *map, const struct key *key,
		  uint32_t *index)
{
	struct oz_search_ search;
	const char *slot;

	oz_search_begin_(&search, key->hash, map->slots);
	while ((slot = oz_search_next_(&search, map->items, map->slots, map->shape.stride))) {
		const char *theirs = slot + map->shape.key_offset;
		int ret = key->is_text ? text_is(zone, theirs, key->bytes, key->size) :
					 load_integer(theirs, key->size) == key->bits;

		*index = search.at;
		if (likely(ret))
			return ret;
		oz_search_step_(&search, map->slots);
	}
	if (unlikely(!search.left))
		return oz_failed(oz_fail_storage(OZ_MAP, map->ref));
	*index = search.vacant;
	return 0;
}

/* Open @map, and return 1 and the slot of a key, 0 if there is no such key, or an error. */
OZ_FAST_ int look_up(struct oz_zone *zone, const struct oz_map *map, const void *bytes, size_t size,
		     struct oz_storage *storage, uint32_t *index)
{
	int ret = oz_open_to_read(zone, OZ_MAP, map, storage);
	struct key key;

	if (ret || !storage->ref)
		return ret;
	ret = key_init(zone, &storage->shape, bytes, size, &key);
	if (ret)
		return ret;
	return find(zone, storage, &key, index);
}

/* Returns 1 or an error. */
OZ_FAST_ int describe(struct oz_zone *zone, const struct oz_storage *map, uint32_t index,
		      struct oz_map_entry *entry)
{
	const struct oz_shape *shape = &map->shape;
	char *slot = slot_at(map, index);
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
	uint32_t hash = oz_hash_(load_integer(bytes, map->shape.key_size));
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
			memcpy(slot_at(map, first_empty(map, hash)), slot_at(old, i), stride);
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

	return likely(!tx) ? 0 : record_slot(tx, map->head, slot_at(map, index), map->shape.stride);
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
					   struct oz_storage map, struct key key, uint32_t index,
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

	slot = slot_at(&map, index);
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
	struct key sought;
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
		ret = key_init(zone, &storage.shape, key, key_size, &sought);
	if (likely(!ret && storage.ref))
		ret = find(zone, &storage, &sought, &index);
	if (oz_result(ret) < 0)
		return NULL;
	if (!ret && unlikely(sought.is_text || storage.shape.is_deep || !value ||
			     needs_rehash(&storage)))
		return oz_result_ptr(add(zone, map, storage, sought, index, value));

	if (oz_result(will_change(zone, &storage, index)))
		return NULL;
	slot = slot_at(&storage, index);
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
	char *slot = slot_at(map, index);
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
