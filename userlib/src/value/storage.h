/* SPDX-License-Identifier: MIT */
/*
 * Storage is the block that holds a container's contents, and the container is a ref to it. It
 * begins with a struct oz_storage_, whose root is the object that it belongs to, however deeply.
 * Documentation/format.rst has the layouts.
 *
 * Anyone may have written there. So each call copies what it needs, checks the copy against the
 * block's size, and takes the sizes of elements from this process's own layouts.
 */
#ifndef OZ_VALUE_STORAGE_H
#define OZ_VALUE_STORAGE_H

#include <sys/param.h>

#include "sync/tx.h"
#include "type/private.h"

#define OZ_STORAGE_HEAD ((uint32_t)sizeof(struct oz_storage_))

/**
 * struct oz_table - what lies between a map's struct oz_storage_ and its slots
 * @slots: how many there are, a power of two
 * @used: those that are not empty, removed ones included
 * @first: no slot below this has a key
 * @reserved: zero
 */
struct oz_table {
	uint32_t slots;
	uint32_t used;
	uint32_t first;
	uint32_t reserved;
};

/* A slot begins with one of these, or else with its key's hash. */
#define OZ_SLOT_EMPTY	0U
#define OZ_SLOT_REMOVED	1U

/**
 * struct oz_shape - how a kind of container lays its contents out
 * @kind: the container's
 * @element: the kind of its elements or values
 * @size: of one of those
 * @stride: from one element or slot to the next
 * @key_size: of a map's integer keys, or of the struct oz_text that its slots have
 * @key_offset: in a slot
 * @value_offset: in a slot; 0 in a list
 * @is_deep: the elements or values have containers
 */
struct oz_shape {
	uint32_t kind;
	uint32_t element;
	uint32_t size;
	uint32_t stride;
	uint32_t key_size;
	uint32_t key_offset;
	uint32_t value_offset;
	bool is_deep;
};

/**
 * struct oz_storage - storage that has been checked
 * @ref: 0 for an empty container, which has none. All the rest is then 0 too.
 * @head: in the zone
 * @items: the bytes, elements or slots
 * @room: the bytes from there on
 * @count: of bytes, elements or keys
 * @slots: of a map; for a list, @count
 * @shape: except for text, of which only the kind is set
 */
struct oz_storage {
	oz_ref ref;
	struct oz_storage_ *head;
	char *items;
	uint32_t room;
	uint32_t count;
	uint32_t slots;
	struct oz_shape shape;
};

/* storage.c */
int oz_fail_storage(uint32_t base, oz_ref storage) OZ_FAILS;
int oz_fail_access(struct oz_zone *zone, const void *container) OZ_FAILS;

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

/* A word of storage, read once, since a check on a second reading would prove nothing. */
static inline uint32_t oz_once(const uint32_t *word)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED);
}

static inline struct oz_table *oz_table_of(const struct oz_storage *map)
{
	return (struct oz_table *)(map->head + 1);
}

/* For a list's or a map's @kind, whose base is given apart as a constant. Any other gives false. */
static inline __attribute__((always_inline)) bool oz_shape_of(struct oz_zone *zone, uint32_t base, uint32_t kind,
							      struct oz_shape *shape)
{
	uint32_t align, element = OZ_KIND_ELEMENT(kind), size = oz_kinds[OZ_KIND_BASE(element)].size;

	shape->is_deep = element == OZ_TEXT;
	if (OZ_KIND_BASE(element) == OZ_STRUCT) {
		const struct oz_layout *type = oz_kind_layout(zone, kind);

		size = type ? type->info.size : 0;
		shape->is_deep = type && type->has_containers;
	}
	shape->kind = kind;
	shape->element = element;
	shape->size = shape->stride = size;
	shape->key_size = shape->key_offset = shape->value_offset = 0;
	if (base != OZ_MAP)
		return size;

	/* A struct's size is a multiple of whatever alignment the compiler has given it. */
	align = MIN(size & -size, OBJZONE_GRANULE);
	shape->key_size = oz_kinds[OZ_KIND_KEY(kind)].size;
	shape->key_offset = MAX(shape->key_size, (uint32_t)sizeof(uint32_t));
	shape->value_offset = (shape->key_offset + shape->key_size + align - 1) & -align;
	align = MAX(align, shape->key_offset);
	shape->stride = (shape->value_offset + size + align - 1) & -align;
	return size && size < OBJZONE_ZONE_MAX && oz_kind_is_key(OZ_KIND_KEY(kind));
}

/* Check the storage of a container of the constant @base kind. Quiet: false means damage. */
static inline __attribute__((always_inline)) bool oz_storage_open(struct oz_zone *zone, uint32_t base,
								  const void *container, struct oz_storage *storage)
{
	const uint32_t head_size = OZ_STORAGE_HEAD + (base == OZ_MAP ? (uint32_t)sizeof(struct oz_table) : 0);
	oz_ref ref = oz_container_load(container);
	struct objzone_header seen;
	uint32_t kind;

	if (!ref) {
		*storage = (struct oz_storage){ .ref = 0 };
		return true;
	}
	storage->ref = ref;
	if (unlikely(!oz_peek_ref(zone, ref, &seen) || seen.type != OZ_TYPE_STORAGE || seen.size < head_size))
		return false;
	storage->head = (struct oz_storage_ *)(oz_header(zone, (oz_handle)ref) + 1);
	storage->items = (char *)storage->head + head_size;
	storage->room = seen.size - head_size;
	storage->slots = storage->count = oz_once(&storage->head->count);
	kind = oz_once(&storage->head->kind);

	/* Its last byte is a NUL too, so that strlen() ends even on text that is half written. */
	if (base == OZ_TEXT) {
		storage->shape = (struct oz_shape){ .kind = kind };
		return kind == OZ_TEXT && storage->count < storage->room && !storage->items[storage->room - 1];
	}
	if (unlikely(OZ_KIND_BASE(kind) != base || !oz_shape_of(zone, base, kind, &storage->shape)))
		return false;
	if (base == OZ_MAP) {
		storage->slots = oz_once(&oz_table_of(storage)->slots);
		if (unlikely(storage->slots < 2 || !powerof2(storage->slots) || storage->count > storage->slots))
			return false;
	}
	return (uint64_t)storage->slots * storage->shape.stride <= storage->room;
}

/* The same for a @kind that is not a constant, and which the storage has to match. */
bool oz_storage_open_as(struct oz_zone *zone, uint32_t kind, const void *container, struct oz_storage *storage);

#endif /* OZ_VALUE_STORAGE_H */
