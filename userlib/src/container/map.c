// SPDX-License-Identifier: MIT
/*
 * Maps: hash tables with linear probing, whose slots hold the keys and values themselves. A removed
 * key leaves a mark, so that nothing moves under an iteration. The hash is part of the save format.
 */
#include "container/private.h"

#define FEWEST_SLOTS	4U
#define SPARSE_SHARE	32U
#define NOWHERE		UINT32_MAX

#define fast_path static inline __attribute__((always_inline))

/* A key that has been checked against a map's kind. An integer is also in @bits, zero-extended. */
struct key {
	const void *bytes;
	size_t size;
	uint64_t bits;
	uint32_t hash;
	bool is_text;
};

fast_path uint64_t mix(uint64_t bits)
{
	bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ULL;
	return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ULL;
}

fast_path uint32_t hash_of(uint64_t bits)
{
	return MAX((uint32_t)(mix(bits) >> 32), OZ_SLOT_REMOVED + 1);
}

static uint64_t digest(const char *bytes, size_t size)
{
	uint64_t word, sum = size;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum = mix(sum ^ word);
	}
	for (word = 0; size--;)
		word = word << 8 | (unsigned char)bytes[size];
	return sum ^ word;
}

fast_path uint64_t load_integer(const void *bytes, size_t size)
{
	const union __attribute__((packed, may_alias)) {
		uint8_t u8;
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} *integer = bytes;

	return size == 4 ? integer->u32 : size == 8 ? integer->u64 : size == 2 ? integer->u16 : integer->u8;
}

fast_path int key_init(struct oz_zone *zone, const struct oz_shape *shape, const void *bytes, size_t size,
		       struct key *key)
{
	*key = (struct key){ .bytes = bytes, .size = size, .is_text = OZ_KIND_KEY(shape->kind) == OZ_TEXT };
	if (unlikely(!key->is_text && size != shape->key_size))
		return oz_failed(oz_fail_size(zone, shape->kind, "keys", shape->key_size, size));
	key->bits = key->is_text ? digest(bytes, size) : load_integer(bytes, size);
	key->hash = hash_of(key->bits);
	return 0;
}

/*
 * The factor differs with the table's size. Otherwise, keys that are put in one map's order would
 * all fall at the start of a smaller one, and copying a map would take quadratic time.
 */
fast_path uint32_t home_of(uint32_t hash, uint32_t slots)
{
	return (uint32_t)((uint64_t)(hash * ((slots - 1) * 0x9e3779b1U)) * slots >> 32);
}

fast_path char *slot_at(const struct oz_storage *map, uint32_t index)
{
	return map->items + index * map->shape.stride;
}

fast_path uint32_t *tag_at(const struct oz_storage *map, uint32_t index)
{
	return (uint32_t *)(void *)slot_at(map, index);
}

/* Returns 1 if so, 0 if not, or an error. */
static int text_is(struct oz_zone *zone, const void *text, const void *bytes, size_t size)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_TEXT, text, &storage);

	return ret ?: storage.count == size && (!size || !memcmp(storage.items, bytes, size));
}

/* Returns 1 and the key's slot, or 0 and the one that it would take, or an error. */
fast_path int find(struct oz_zone *zone, const struct oz_storage *map, const struct key *key, uint32_t *index)
{
	uint32_t at = home_of(key->hash, map->slots), removed = NOWHERE;

	for (uint32_t left = map->slots; left; left--, at = (at + 1) & (map->slots - 1)) {
		const char *theirs = slot_at(map, at) + map->shape.key_offset;
		uint32_t tag = oz_once(tag_at(map, at));

		if (tag == key->hash) {
			int ret = key->is_text ? text_is(zone, theirs, key->bytes, key->size) :
						 load_integer(theirs, key->size) == key->bits;

			*index = at;
			if (likely(ret))
				return ret;
		} else if (tag == OZ_SLOT_EMPTY) {
			*index = removed == NOWHERE ? at : removed;
			return 0;
		} else if (unlikely(tag == OZ_SLOT_REMOVED) && removed == NOWHERE) {
			removed = at;
		}
	}
	/* A sound table always has an empty slot. */
	return oz_failed(oz_fail_storage(OZ_MAP, map->ref));
}

fast_path int describe(struct oz_zone *zone, const struct oz_storage *map, uint32_t index, struct oz_map_entry *entry)
{
	const struct oz_shape *shape = &map->shape;
	const void *key = slot_at(map, index) + shape->key_offset;
	size_t key_size = shape->key_size;

	if (OZ_KIND_KEY(shape->kind) == OZ_TEXT)
		key = oz_text_get(zone, key, &key_size);
	if (unlikely(!key))
		return -errno;
	*entry = (struct oz_map_entry){ key, slot_at(map, index) + shape->value_offset, (uint32_t)key_size, shape->size,
					index + 1, 0 };
	return 1;
}

int64_t oz_map_count(struct oz_zone *zone, const struct oz_map *map)
{
	struct oz_storage storage;

	return oz_result(oz_open_to_read(zone, OZ_MAP, map, &storage)) ? -1 : (int64_t)storage.count;
}

int oz_map_get(struct oz_zone *zone, const struct oz_map *map, const void *key, size_t key_size,
	       struct oz_map_entry *entry)
{
	struct oz_storage storage;
	struct key sought;
	uint32_t index;
	int ret = oz_open_to_read(zone, OZ_MAP, map, &storage);

	if (!ret && storage.ref)
		ret = key_init(zone, &storage.shape, key, key_size, &sought) ?: find(zone, &storage, &sought, &index);
	return oz_result(ret > 0 ? describe(zone, &storage, index, entry) : ret);
}

int oz_map_next(struct oz_zone *zone, const struct oz_map *map, struct oz_map_entry *entry)
{
	struct oz_storage storage;
	int ret = oz_open_to_read(zone, OZ_MAP, map, &storage);

	if (ret || !storage.ref)
		return oz_result(ret);
	for (uint32_t index = entry->position ?: oz_once(&oz_table_of(&storage)->first); index < storage.slots; index++) {
		if (oz_once(tag_at(&storage, index)) > OZ_SLOT_REMOVED)
			return oz_result(describe(zone, &storage, index, entry));
	}
	return 0;
}

static uint32_t first_empty(const struct oz_storage *map, uint32_t hash)
{
	uint32_t at = home_of(hash, map->slots);

	/* It is bounded, in case another process is scribbling here. */
	for (uint32_t left = map->slots; left && oz_once(tag_at(map, at)); left--)
		at = (at + 1) & (map->slots - 1);
	return at;
}

/* Give an integer key a slot in a new table that has room, and does not have that key. Returns the slot. */
uint32_t oz_map_place(const struct oz_storage *map, const void *bytes)
{
	uint32_t hash = hash_of(load_integer(bytes, map->shape.key_size)), index = first_empty(map, hash);

	*tag_at(map, index) = hash;
	return index;
}

/* Move the keys to a table that is less than half full, which may also be smaller. The old one stays. */
static int rehash(struct oz_zone *zone, struct oz_site site, const struct oz_storage *old, struct oz_storage *map)
{
	uint32_t count = 0, stride = old->shape.stride;
	uint64_t slots = FEWEST_SLOTS;
	int ret;

	/* The count in the head may be one off after a kill, or damaged. */
	for (uint32_t i = 0; i < old->slots; i++)
		count += oz_once(tag_at(old, i)) > OZ_SLOT_REMOVED;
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
		uint32_t hash = oz_once(tag_at(old, i));

		if (hash > OZ_SLOT_REMOVED)
			memcpy(slot_at(map, first_empty(map, hash)), slot_at(old, i), stride);
	}
	return 0;
}

/* A table that has become sparse shrinks too, or each pass over it would cost as much as when it was full. */
fast_path bool needs_rehash(const struct oz_storage *map)
{
	return !map->ref || oz_once(&oz_table_of(map)->used) >= map->slots - map->slots / 4 ||
	       map->count < map->slots / SPARSE_SHARE;
}

static __attribute__((noinline)) int record_slot(struct oz_tx *tx, struct oz_storage_ *head, const char *slot, uint32_t size)
{
	return oz_tx_record_write(tx, &head->count, OZ_STORAGE_HEAD - offsetof(struct oz_storage_, count) + sizeof(struct oz_table)) ?:
	       oz_tx_record_write(tx, slot, size);
}

/* A slot is about to change, and perhaps the counts. */
fast_path int will_change(struct oz_zone *zone, const struct oz_storage *map, uint32_t index)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return likely(!tx) ? 0 : record_slot(tx, map->head, slot_at(map, index), map->shape.stride);
}

/* The slot has its key and its value. The counts rise first, as a kill may leave them high but never low. */
fast_path void occupy(const struct oz_storage *map, uint32_t index, uint32_t hash)
{
	struct oz_table *table = oz_table_of(map);

	table->used += oz_once(tag_at(map, index)) == OZ_SLOT_EMPTY;
	if (index < table->first)
		table->first = index;
	map->head->count = MIN(map->count + 1, map->slots);
	oz_set_word(tag_at(map, index), hash);
}

/* The key and the value may be in the map itself, so both are copied before anything moves. */
static __attribute__((noinline)) void *add(struct oz_zone *zone, struct oz_map *container, struct oz_storage map,
					   struct oz_site site, struct key key, uint32_t index, const void *value)
{
	struct oz_storage text = { .ref = 0 }, old = map;
	char *slot;
	int ret;

	OZ_STAGED(staged);
	ret = oz_stage(zone, (struct oz_site){ site.root, map.shape.element }, value, map.shape.size, &staged);
	if (!ret && key.is_text && key.size)
		ret = oz_text_create(zone, site.root, key.bytes, key.size, &text);
	if (ret)
		return ERR_PTR(ret);
	if (needs_rehash(&old)) {
		ret = rehash(zone, site, &old, &map) ?: oz_storage_publish(zone, container, &map, old.ref);
		index = ret ? 0 : first_empty(&map, key.hash);
	}
	ret = ret ?: will_change(zone, &map, index);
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

static __attribute__((noinline)) void *replace(struct oz_zone *zone, struct oz_site site, void *to, const void *value,
					       uint32_t size)
{
	int ret;

	OZ_STAGED(staged);
	ret = oz_stage(zone, site, value, size, &staged);
	if (ret)
		return ERR_PTR(ret);
	oz_stage_swap(&staged, to, size);
	return to;
}

void *oz_map_put(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size, const void *value,
		 size_t size)
{
	struct oz_storage storage;
	struct oz_site site;
	uint32_t index = 0;
	struct key sought;
	char *slot;
	int ret = oz_open_to_write(zone, OZ_MAP, map, &storage, &site) ?: oz_check_size(zone, &storage.shape, size) ?:
		  key_init(zone, &storage.shape, key, key_size, &sought);

	if (likely(!ret && storage.ref))
		ret = find(zone, &storage, &sought, &index);
	if (oz_result(ret) < 0)
		return NULL;
	if (!ret && unlikely(sought.is_text || storage.shape.is_deep || !value || needs_rehash(&storage)))
		return oz_result_ptr(add(zone, map, storage, site, sought, index, value));

	if (oz_result(will_change(zone, &storage, index)))
		return NULL;
	slot = slot_at(&storage, index);
	if (unlikely(storage.shape.is_deep) && value)
		return oz_result_ptr(replace(zone, (struct oz_site){ site.root, storage.shape.element },
					     slot + storage.shape.value_offset, value, storage.shape.size));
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
	oz_set_word(tag_at(map, index), OZ_SLOT_REMOVED);
	map->head->count = map->count - !!map->count;
	oz_value_release(zone, OZ_KIND_KEY(map->shape.kind), slot + map->shape.key_offset);
	oz_value_release(zone, map->shape.element, slot + map->shape.value_offset);

	/* Otherwise, taking the first key again and again would take quadratic time. */
	for (index = oz_once(first); index < map->slots && oz_once(tag_at(map, index)) <= OZ_SLOT_REMOVED;)
		index++;
	*first = index;
	return 1;
}

int oz_map_remove(struct oz_zone *zone, struct oz_map *map, const void *key, size_t key_size)
{
	struct oz_storage storage;
	struct key sought;
	uint32_t index;
	int ret = oz_check_writable(zone, map) ?: oz_open_to_read(zone, OZ_MAP, map, &storage);

	if (!ret && storage.ref)
		ret = key_init(zone, &storage.shape, key, key_size, &sought) ?: find(zone, &storage, &sought, &index);
	return oz_result(ret > 0 ? vacate(zone, &storage, index) : ret);
}
