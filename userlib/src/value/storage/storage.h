/* SPDX-License-Identifier: MIT */
/*
 * Storage is the block that holds a container's contents, and the container is a ref to it.
 * <objzone/contents.h> has what the library shares with C++, and this adds what needs a zone's types.
 *
 * Anyone may have written there. So each call copies what it needs, checks the copy against the
 * block's size, and takes the sizes of elements from this process's own layouts.
 *
 * A map's elements lie in *slots*, and never move. A small map is one *table* of slots, in which a
 * key is sought by its hash. When that is crowded it becomes the first *chunk* of a larger map, whose
 * container leads to an *index*: a hash table of the slots' places, twice as many entries as there
 * are slots. The refs of the chunks follow that, and then the sets of taken and of vacant slots.
 */
#ifndef OZ_VALUE_STORAGE_H
#define OZ_VALUE_STORAGE_H

#include <sys/param.h>

#include <objzone/contents.h>

#include "type/private.h"
#include "value/storage/bitset.h"

#define OZ_STORAGE_HEAD ((uint32_t)sizeof(struct oz_storage_))

/**
 * struct oz_table - what lies between a map's struct oz_storage_ and its slots
 * @slots: how many there are, or in an index, how many entries; a power of two
 * @used: those that are not empty, removed ones included
 * @first: no slot below this has a key; or in an index, is vacant
 * @chunks: how many an index has, and else 0
 */
struct oz_table {
	uint32_t slots;
	uint32_t used;
	uint32_t first;
	uint32_t chunks;
};

_Static_assert(sizeof(struct oz_table) == OZ_TABLE_SIZE_ && !offsetof(struct oz_table, slots), "table");
_Static_assert(offsetof(struct oz_table, chunks) == OZ_CHUNKS_WORD_ * sizeof(uint32_t), "chunks");
_Static_assert(OZ_TEXT == 17 && OZ_LIST == 18, "as objzone_storage_is_flat() has them");
_Static_assert(offsetof(struct oz_storage_block_, head) == sizeof(struct objzone_header), "header");
/* NOLINTNEXTLINE(misc-redundant-expression): the public header has its own copy of the number */
_Static_assert(OZ_UNOWNED_ == (uint64_t)OBJZONE_STATE_LIVE << 62, "word");

/**
 * struct oz_shape - how a kind of container lays its contents out
 * @kind: the container's
 * @element: the kind of its elements or values
 * @size: of one of those
 * @stride: from one element or slot to the next
 * @key: the kind of a map's keys
 * @key_size: of one of those in a slot
 * @key_offset: in a slot
 * @value_offset: in a slot; 0 in a list
 * @is_deep: the elements or values have containers
 */
struct oz_shape {
	uint32_t kind;
	uint32_t element;
	uint32_t size;
	uint32_t stride;
	uint32_t key;
	uint32_t key_size;
	uint32_t key_offset;
	uint32_t value_offset;
	bool is_deep;
};

/**
 * struct oz_storage - storage that has been checked
 * @ref: 0 for an empty container, which has none. All the rest is then 0 too.
 * @root: the object that it belongs to. This is set only for a change.
 * @head: in the zone
 * @items: the bytes, the elements, the slots of a table, or the entries of an index
 * @room: the bytes from there on
 * @count: of bytes, elements or keys
 * @slots: of a map, in all its chunks; for a list, @count
 * @chunks: how many an index has, and else 0
 * @mapping: that of the zone, in which an index's chunks lie
 * @shape: except for text, of which only the kind is set
 */
struct oz_storage {
	oz_ref ref;
	oz_ref root;
	struct oz_storage_ *head;
	char *items;
	uint32_t room;
	uint32_t count;
	uint32_t slots;
	uint32_t chunks;
	const struct oz_mapping *mapping;
	struct oz_shape shape;
};

/* storage.c */
int oz_fail_storage(uint32_t base, oz_ref storage) OZ_FAILS;
bool oz_is_own_slowly(struct oz_zone *zone, const void *container, oz_ref root);
int oz_fail_copy(uint32_t base) OZ_FAILS;
int oz_fail_access(struct oz_zone *zone, const void *container) OZ_FAILS;
int oz_fail_size(struct oz_zone *zone, uint32_t kind, const char *parts, uint32_t size,
		 size_t given) OZ_FAILS;

/* Whether @kind is @wanted, which may also be just OZ_LIST or OZ_MAP. */
static inline bool oz_kind_matches(uint32_t kind, uint32_t wanted)
{
	return kind == wanted || (OZ_KIND_BASE(kind) == wanted && oz_kind_is_container(kind));
}

/*
 * One store changes a container, so a kill leaves it with the old storage or the new. The caller's
 * lock orders these, and they pair with nothing. A copy in private memory may not be aligned.
 */
static inline oz_ref oz_container_load(const void *container)
{
	oz_ref ref;

	memcpy(&ref, container, sizeof(ref));
	return ref;
}

static inline void oz_container_store(void *container, oz_ref ref)
{
	/* The compiler must have written the storage by now. */
	atomic_signal_fence(memory_order_seq_cst);
	if ((uintptr_t)container % sizeof(ref))
		memcpy(container, &ref, sizeof(ref));
	else
		atomic_store_explicit(&((union oz_pair *)container)->whole, ref, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline struct oz_table *oz_table_of(const struct oz_storage *map)
{
	return (struct oz_table *)(map->head + 1);
}

/* The bytes that follow the struct oz_table of an index. */
static inline uint64_t oz_index_size(uint32_t slots, uint32_t chunks)
{
	return 2ULL * slots * sizeof(struct oz_index_entry_) + (uint64_t)chunks * sizeof(oz_ref) +
	       2ULL * oz_bitset_words(slots) * sizeof(uint32_t);
}

/* For a list's or a map's @kind, whose base is given apart as a constant. Any other gives false. */
OZ_FAST_ bool oz_shape_of(struct oz_zone *zone, uint32_t base, uint32_t kind, struct oz_shape *shape)
{
	uint32_t element = OZ_KIND_ELEMENT(kind), key = OZ_KIND_KEY(kind), key_size = oz_kinds[key].size, size;
	struct oz_slot_shape_ slot;
	bool is_deep;

	if (base == OZ_MAP && unlikely(key == OZ_STRUCT)) {
		const struct oz_layout *entry = oz_kind_layout(zone, kind);

		if (!entry || entry->purpose != OZ_FOR_ENTRY)
			return false;
		key = entry->fields[0].kind;
		key_size = entry->fields[0].size;
		element = entry->fields[1].kind;
	}
	size = oz_kinds[OZ_KIND_BASE(element)].size;
	is_deep = element == OZ_TEXT;
	if (OZ_KIND_BASE(element) == OZ_STRUCT) {
		const struct oz_layout *type = oz_kind_layout(zone, element);

		size = type ? type->info.size : 0;
		is_deep = type && type->has_containers;
	}
	*shape = (struct oz_shape){ kind, element, size, .stride = size, .is_deep = is_deep };
	if (base != OZ_MAP)
		return size;

	oz_slot_lay_out_(key_size, size, &slot);
	shape->key = key;
	shape->key_size = key_size;
	shape->key_offset = slot.key_offset;
	shape->value_offset = slot.value_offset;
	shape->stride = slot.stride;
	return size && size < OBJZONE_ZONE_MAX && oz_kind_is_key(OZ_KIND_KEY(kind));
}

/* The rest of oz_storage_open() for an index. */
OZ_FAST_ bool oz_index_open(const struct oz_zone *zone, struct oz_storage *index)
{
	index->slots /= 2;
	return index->chunks < 32 && index->slots >> (index->chunks - 1) >= 2 && index->shape.stride <= zone->mapping.size &&
	       index->slots <= 1U << OZ_PLACE_BITS_ && oz_index_size(index->slots, index->chunks) <= index->room;
}

/* Whether a container of the constant @base kind is sound. Even if not, @storage gets its ref. */
OZ_FAST_ bool oz_storage_open(struct oz_zone *zone, uint32_t base, const void *container,
			      struct oz_storage *storage)
{
	oz_ref ref = oz_container_load(container);
	struct oz_contents_ contents;
	uint32_t size, check;

	if (!ref) {
		*storage = (struct oz_storage){ .ref = 0 };
		return true;
	}
	storage->ref = ref;
	/* A view's mapping has no size. */
	if (unlikely(!zone->mapping.size ||
		     !oz_contents_open_(zone->mapping.base, zone->mapping.size, ref, base, &contents)))
		return false;
	storage->mapping = &zone->mapping;
	storage->head = &contents.block->head;
	storage->items = contents.items;
	storage->room = contents.room;
	storage->count = contents.count;
	storage->slots = contents.slot_count;
	storage->chunks = base == OZ_MAP ? oz_once_(&oz_table_of(storage)->chunks) : 0;

	/* That much keeps us inside the zone. The rest is to notice damage. */
	size = (uint32_t)(contents.items - (char *)storage->head) + contents.room;
	check = objzone_check((oz_handle)ref, size, OZ_TYPE_STORAGE, (uint32_t)(ref >> 32));
	if (unlikely(oz_once_(&contents.block->type_and_check) != (check << 16 | OZ_TYPE_STORAGE)))
		return false;
	if (base == OZ_TEXT) {
		storage->shape = (struct oz_shape){ .kind = OZ_TEXT };
		/* Its last byte is a NUL too, so that strlen() ends even on text that is half written. */
		return contents.kind == OZ_TEXT && contents.count < contents.room &&
		       !contents.items[contents.room - 1];
	}
	if (base == OZ_MAP && unlikely(storage->slots < 2 || !powerof2(storage->slots) ||
				       storage->count > storage->slots))
		return false;
	if (unlikely(!oz_shape_of(zone, base, contents.kind, &storage->shape)))
		return false;
	return storage->chunks ? oz_index_open(zone, storage) : oz_contents_fit_(&contents, 0, storage->shape.stride);
}

static inline bool oz_is_writable(struct oz_zone *zone, const void *container)
{
	return oz_maps_words(zone, container, sizeof(oz_ref)) && !(zone->flags & OZ_RDONLY);
}

/* ../guard.c */
int oz_guard_change(struct oz_zone *zone, const void *bytes, size_t size, oz_ref storage);

/* Keep a change to bytes, or to their @storage, apart from any that a rollback could undo with it. */
static inline int oz_check_change(struct oz_zone *zone, const void *bytes, size_t size, oz_ref storage)
{
	return likely(!oz_is_busy(zone)) ? 0 : oz_guard_change(zone, bytes, size, storage);
}

static inline int oz_check_writable(struct oz_zone *zone, const void *container)
{
	if (unlikely(!oz_is_writable(zone, container)))
		return oz_failed(oz_fail_access(zone, container));
	return oz_check_change(zone, container, sizeof(oz_ref), oz_container_load(container));
}

OZ_FAST_ int oz_open_to_read(struct oz_zone *zone, uint32_t base, const void *container,
			     struct oz_storage *storage)
{
	if (likely(oz_storage_open(zone, base, container, storage)))
		return 0;
	if (zone->view)
		return oz_failed(oz_fail_access(zone, container));
	return oz_failed(oz_fail_storage(base, storage->ref));
}

/* Whether the sound @storage of a @container in the zone is its own. If not, that was copied byte by byte. */
OZ_FAST_ bool oz_is_own(struct oz_zone *zone, const void *container, const struct oz_storage *storage)
{
	const struct oz_contents_ contents = { .block = (struct oz_storage_block_ *)(void *)((char *)storage->head - OZ_HEADER_SIZE) };

	return likely(oz_is_own_(zone->mapping.base, &contents, container)) ||
	       oz_is_own_slowly(zone, container, storage->head->root);
}

OZ_FAST_ int oz_open_to_write(struct oz_zone *zone, uint32_t base, void *container,
			      struct oz_storage *storage)
{
	int ret = oz_check_writable(zone, container);

	if (unlikely(ret))
		return oz_failed(ret);
	if (unlikely(!oz_storage_open(zone, base, container, storage)))
		return oz_failed(oz_fail_storage(base, storage->ref));
	if (!storage->ref)
		return 0;
	storage->root = storage->head->root;
	return oz_is_own(zone, container, storage) ? 0 : oz_failed(oz_fail_copy(base));
}

/* oz_storage_open() for a @kind that is not a constant, and which the storage has to match. */
bool oz_storage_open_as(struct oz_zone *zone, uint32_t kind, const void *container,
			struct oz_storage *storage);

#endif /* OZ_VALUE_STORAGE_H */
