/* SPDX-License-Identifier: MIT */
/* Finding a key in a map. The hash is part of the save format. */
#ifndef OZ_VALUE_LOOKUP_H
#define OZ_VALUE_LOOKUP_H

#include "value/storage.h"

/* A key that has been checked against a map's kind. An integer is also in @bits, zero-extended. */
struct oz_key {
	const void *bytes;
	size_t size;
	uint64_t bits;
	uint32_t hash;
	bool is_text;
};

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
	*key = (struct oz_key){ bytes, size, .is_text = OZ_KIND_KEY(shape->kind) == OZ_TEXT };
	if (unlikely(!key->is_text && size != shape->key_size))
		return oz_failed(oz_fail_size(zone, shape->kind, "keys", shape->key_size, size));
	key->bits = key->is_text ? oz_digest(bytes, size) : oz_load_bits(bytes, size);
	key->hash = oz_hash_(key->bits);
	return 0;
}

OZ_FAST_ char *oz_slot_at(const struct oz_storage *map, uint32_t index)
{
	return map->items + index * map->shape.stride;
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

/* Returns 1 and the key's slot, or 0 and the one that it would take, or an error. */
OZ_FAST_ int oz_key_find(struct oz_zone *zone, const struct oz_storage *map,
			 const struct oz_key *key, uint32_t *index)
{
	struct oz_search_ search;
	const char *slot;

	oz_search_begin_(&search, key->hash, map->slots);
	while ((slot = oz_search_next_(&search, map->items, map->slots, map->shape.stride))) {
		const char *theirs = slot + map->shape.key_offset;
		int ret = key->is_text ? oz_text_is(zone, theirs, key->bytes, key->size) :
					 oz_load_bits(theirs, key->size) == key->bits;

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

#endif /* OZ_VALUE_LOOKUP_H */
