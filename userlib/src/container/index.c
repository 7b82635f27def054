// SPDX-License-Identifier: MIT
/* Making and remaking a map's index, and the chunks of slots that it leads to. See value/storage/storage.h. */
#include "container/private.h"

/* Storage for a map, whose items are all zeros. */
static int create_block(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, uint64_t room,
			struct oz_table table, struct oz_storage *block)
{
	int ret = oz_storage_alloc(zone, (struct oz_site){ root, shape->kind }, room, block);

	if (ret)
		return oz_failed(ret);
	/* Keys soon touch every page, so it would be slower to keep or make holes. */
	memset(block->items, 0, block->room);
	*oz_table_of(block) = table;
	oz_storage_open(zone, OZ_MAP, &(oz_ref){ block->ref }, block);
	block->root = root;
	return 0;
}

/* A table, or a chunk, of @slots empty slots. */
int oz_table_create(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, uint32_t slots,
		    struct oz_storage *table)
{
	return create_block(zone, shape, root, (uint64_t)slots * shape->stride, (struct oz_table){ .slots = slots }, table);
}

/* An empty index for so many @slots in all, whose chunks have yet to be filled in. */
static int create_index(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, uint32_t slots,
			uint32_t chunks, struct oz_storage *index)
{
	return create_block(zone, shape, root, oz_index_size(slots, chunks),
			    (struct oz_table){ .slots = 2 * slots, .chunks = chunks }, index);
}

static bool have_same_key(const struct oz_storage *map, uint32_t one, uint32_t other)
{
	return !memcmp(oz_slot_at(map, one) + map->shape.key_offset, oz_slot_at(map, other) + map->shape.key_offset,
		       map->shape.key_size);
}

/* Returns false, and does nothing, if @is_strict and the index has a slot with the same key. */
OZ_FAST_ bool enter(const struct oz_storage *map, uint32_t number, struct oz_index_entry_ entry, bool is_strict)
{
	struct oz_index_entry_ *entries = (struct oz_index_entry_ *)(void *)map->items;
	struct oz_search_ search;

	oz_search_begin_(&search, entry.hash, 2 * map->slots);
	/* It is bounded, in case another process is scribbling here. */
	for (; search.left && oz_once_(&entries[search.at].hash); oz_search_step_(&search, 2 * map->slots)) {
		if (is_strict && entries[search.at].hash == entry.hash &&
		    have_same_key(map, number, oz_entry_slot(map, &entries[search.at])))
			return false;
	}
	entries[search.at] = entry;
	return true;
}

/* The slots of a word of the bit sets, whose entries are fetched together so that their cache misses overlap. */
struct batch {
	uint32_t hashes[32];
	uint32_t taken;
};

static void read_batch(const struct oz_storage *map, uint32_t first, uint32_t count, struct batch *batch)
{
	/* Only in a small map can a batch span chunks. */
	const char *run = first >= 32 ? oz_slot_at(map, first) : NULL;
	struct oz_search_ search;

	if (run && oz_slot_at(map, first + count - 1) != run + (count - 1) * map->shape.stride)
		run = NULL;
	for (uint32_t i = 0; i < count; i++) {
		batch->hashes[i] = oz_once_(run ? (const void *)(run + i * map->shape.stride) : oz_tag_at(map, first + i));
		batch->taken |= (uint32_t)(batch->hashes[i] > OZ_SLOT_REMOVED_) << i;
		oz_search_begin_(&search, batch->hashes[i], 2 * map->slots);
		__builtin_prefetch(map->items + search.at * sizeof(struct oz_index_entry_), 1);
	}
}

/*
 * Fill a new index from the first @known slots themselves, which also mends what a kill has left half
 * done. Returns OZ_NO_SLOT_, or if @is_strict, the first slot that has the key of an earlier one.
 */
static uint32_t fill_index(struct oz_storage *map, uint32_t known, bool is_strict)
{
	struct oz_bitset taken = oz_slots_taken(map), vacant = oz_slots_vacant(map);

	map->count = 0;
	for (uint32_t first = 0; first < map->slots; first += 32) {
		struct batch batch = { .taken = 0 };

		if (first < known)
			read_batch(map, first, MIN(known - first, 32), &batch);
		for (uint32_t left = batch.taken; left; left &= left - 1, map->count++) {
			uint32_t i = (uint32_t)__builtin_ctz(left);

			if (!enter(map, first + i, (struct oz_index_entry_){ batch.hashes[i], oz_place_of(map, first + i) }, is_strict))
				return first + i;
		}
		oz_bitset_add_word(taken, first / 32, batch.taken);
		oz_bitset_add_word(vacant, first / 32, ~batch.taken & (uint32_t)oz_low_bits(MIN(map->slots - first, 32)));
	}
	map->head->count = map->count;
	oz_table_of(map)->used = map->count;
	return OZ_NO_SLOT_;
}

/* An empty index of @old's slots, which are a table's or those of an index, and of @added if that is not 0. */
static int create_index_over(struct oz_zone *zone, const struct oz_storage *old, oz_ref added, struct oz_storage *index)
{
	uint32_t had = MAX(old->chunks, 1);
	int ret = create_index(zone, &old->shape, old->root, added ? 2 * old->slots : old->slots, had + !!added, index);

	if (ret)
		return ret;
	memcpy(oz_chunk_refs(index), old->chunks ? oz_chunk_refs(old) : &old->ref, had * sizeof(oz_ref));
	if (added)
		oz_chunk_refs(index)[had] = added;
	return 0;
}

/* Give @map, which is the @container's, a new index; and if it @needs_slots, as many again. None of them moves. */
int oz_index_renew(struct oz_zone *zone, void *container, struct oz_storage *map, bool needs_slots)
{
	struct oz_storage index, chunk = { .ref = 0 };
	int ret = oz_chunks_are_sound(zone, map) ? 0 : oz_fail_storage(OZ_MAP, map->ref);

	if (!ret && needs_slots)
		ret = oz_table_create(zone, &map->shape, map->root, map->slots, &chunk);
	if (!ret)
		ret = create_index_over(zone, map, chunk.ref, &index);
	if (ret) {
		oz_free_or_defer(zone, chunk.ref);
		return ret;
	}
	fill_index(&index, map->slots, false);
	ret = oz_storage_publish(zone, container, index.ref, map->chunks ? map->ref : 0);
	if (!ret)
		*map = index;
	return ret;
}

/*
 * For a migration that has given the slots of @map other keys and hashes. Returns 0, or 1 and the
 * slot of a key that is there twice, or an error.
 */
int oz_index_rebuild(struct oz_zone *zone, void *container, const struct oz_storage *map, uint32_t *twice)
{
	struct oz_storage index;
	int ret = create_index_over(zone, map, 0, &index);

	if (ret)
		return ret;
	*twice = fill_index(&index, map->slots, true);
	ret = oz_storage_publish(zone, container, index.ref, map->chunks ? map->ref : 0);
	return ret ? ret : *twice != OZ_NO_SLOT_;
}

static void free_chunks(struct oz_zone *zone, const struct oz_storage *map, uint32_t count)
{
	for (uint32_t chunk = 0; chunk < count; chunk++)
		oz_free_or_defer(zone, oz_container_load(oz_chunk_refs(map) + chunk));
}

/* Give @new, which has a block like that of the index @old, its entries and its sets. */
void oz_index_copy(const struct oz_storage *new, const struct oz_storage *old)
{
	memcpy(new->items, old->items, 2 * (size_t)old->slots * sizeof(struct oz_index_entry_));
	memcpy(oz_slots_taken(new).words, oz_slots_taken(old).words, 2 * sizeof(uint32_t) * oz_bitset_words(old->slots));
}

/* Make storage of a @shape that has the slots of @old, and finds keys as that does. The slots are all zeros. */
int oz_map_create_like(struct oz_zone *zone, const struct oz_shape *shape, oz_ref root, const struct oz_storage *old,
		       struct oz_storage *new)
{
	uint32_t slots = old->chunks ? old->slots >> (old->chunks - 1) : old->slots;
	int ret = old->chunks ? create_index(zone, shape, root, old->slots, old->chunks, new) :
				oz_table_create(zone, shape, root, slots, new);

	if (ret)
		return ret;
	for (uint32_t made = 0; made < old->chunks; slots <<= made++ ? 1 : 0) {
		struct oz_storage chunk;

		ret = oz_table_create(zone, shape, root, slots, &chunk);
		if (ret) {
			free_chunks(zone, new, made);
			oz_free_or_defer(zone, new->ref);
			return ret;
		}
		oz_chunk_refs(new)[made] = chunk.ref;
	}
	if (old->chunks)
		oz_index_copy(new, old);
	oz_table_of(new)->used = oz_once_(&oz_table_of(old)->used);
	oz_table_of(new)->first = oz_once_(&oz_table_of(old)->first);
	new->count = old->count;
	new->head->count = old->count;
	return 0;
}
