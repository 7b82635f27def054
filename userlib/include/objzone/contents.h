/* SPDX-License-Identifier: MIT */
/*
 * Not for programs: how the library and <objzone.hpp> both find a container's contents, hash a key
 * and search a map. These are inline because C++'s commonest operations cost less than a call.
 * Documentation/format.rst has the layouts. They and the hash are part of the save format.
 *
 * Any process may have written to the storage. So each word is read once, and nothing that could
 * lead out of the zone is trusted.
 */
#ifndef OBJZONE_CONTENTS_H
#define OBJZONE_CONTENTS_H

#include <objzone/container.h>

#if defined(OZ_MSVC_)
#define OZ_FAST_ static __forceinline
#elif defined(__cplusplus)
#define OZ_FAST_ __inline__ __attribute__((__always_inline__))
#else
#define OZ_FAST_ static __inline__ __attribute__((__always_inline__, __unused__))
#endif

#ifdef OZ_MSVC_
#define OZ_UNLIKELY_(condition) (condition)
#else
#define OZ_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
#endif

OZ_BEGIN_

/* The word of a live block that has no owner is this and its serial number. */
#define OZ_UNOWNED_	((uint64_t)1 << 62)

/* The bytes between a map's struct oz_storage_ and its slots. They begin with the slots' number. */
#define OZ_TABLE_SIZE_	16U

/* The last word of those. It is 0 unless the items are an index, which is followed by so many refs of chunks. */
#define OZ_CHUNKS_WORD_	3

/* Where a key of @size bytes begins in a slot, and what a value of @size bytes is aligned to. */
#define OZ_KEY_OFFSET_(size)	((size) % 8U ? 4U : 8U)
#define OZ_VALUE_ALIGN_(size)	(((size) | 16U) & (0U - ((size) | 16U)))

/* A slot or an entry of an index begins with one of these, or else with its key's hash. */
#define OZ_SLOT_EMPTY_		0U
#define OZ_SLOT_REMOVED_	1U

#define OZ_NO_SLOT_	0xffffffffU

/* How a container's storage begins. Its root is the object that it belongs to, however deeply. */
struct oz_storage_ {
	oz_ref root OZ_PADDED_(oz_ref);
	uint32_t count;
	uint32_t kind;
};

/* The same after its block's header, which is the struct objzone_header of <linux/objzone.h>. */
struct oz_storage_block_ {
	uint32_t size;
	uint32_t type_and_check;
	oz_u64 word OZ_PADDED_(oz_u64);
	struct oz_storage_ head;
} OZ_ATTRIBUTE_((__may_alias__));

/*
 * Storage that lies within its zone. From @items on it has @room bytes, and it claims to have
 * @slot_count slots or elements there. @count is of its bytes, elements or keys.
 */
struct oz_contents_ {
	struct oz_storage_block_ *block OZ_PADDED_(void *);
	char *items;
	uint32_t room;
	uint32_t count;
	uint32_t slot_count;
	uint32_t kind;
};

/* A slot's place has its chunk above so many bits, and in those its number there. No zone has room for more. */
#define OZ_PLACE_BITS_	27

struct oz_index_entry_ {
	uint32_t hash;
	uint32_t place;
};

struct oz_slot_shape_ {
	uint32_t key_offset;
	uint32_t value_offset;
	uint32_t stride;
};

/* A search for @hash is at slot @at, with @left to go. @vacant is the first free one on its way. */
struct oz_search_ {
	uint32_t hash;
	uint32_t at;
	uint32_t left;
	uint32_t vacant;
};

/* A check on one reading of a word would prove nothing about a second. */
OZ_FAST_ uint32_t oz_once_(const uint32_t *word)
{
#ifdef OZ_MSVC_
	return *(const volatile uint32_t *)word;
#else
	return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

/* Store a count or a hash after the bytes that it makes part of a container, in case of a kill. */
OZ_FAST_ void oz_set_word_(uint32_t *word, uint32_t value)
{
#ifdef OZ_MSVC_
	*(volatile uint32_t *)word = value;
#else
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	__atomic_store_n(word, value, __ATOMIC_RELAXED);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
#endif
}

/*
 * Whether @ref leads to live storage whose kind has the base @kind, in a zone that is mapped whole
 * at @base. The caller's lock orders these loads, so they pair with nothing.
 */
OZ_FAST_ int oz_contents_open_(char *base, uint32_t zone_size, oz_ref ref, uint32_t kind,
			       struct oz_contents_ *contents)
{
	const uint32_t head_size = sizeof(struct oz_storage_);
	const uint32_t header_size = (uint32_t)sizeof(struct oz_storage_block_) - head_size;
	const uint32_t last = zone_size - header_size - head_size;
	const uint32_t offset = (uint32_t)ref - 1 - header_size;
	struct oz_storage_block_ *block;

	if (OZ_UNLIKELY_(offset % header_size || offset > last))
		return 0;
	block = (struct oz_storage_block_ *)(void *)(base + offset);
	contents->block = block;
	contents->items = (char *)(block + 1);
	/* A size that is too small for the head wraps, and is then too large for the zone. */
	contents->room = oz_once_(&block->size) - head_size;
	if (OZ_UNLIKELY_(block->word != (OZ_UNOWNED_ | ref >> 32) || contents->room > last - offset))
		return 0;
	contents->kind = oz_once_(&block->head.kind);
	if (OZ_UNLIKELY_(OZ_KIND_BASE(contents->kind) != kind))
		return 0;
	contents->count = oz_once_(&block->head.count);
	contents->slot_count = contents->count;
	if (kind != OZ_MAP)
		return 1;

	if (OZ_UNLIKELY_(contents->room < OZ_TABLE_SIZE_))
		return 0;
	contents->slot_count = oz_once_((uint32_t *)(void *)contents->items);
	contents->items += OZ_TABLE_SIZE_;
	contents->room -= OZ_TABLE_SIZE_;
	return 1;
}

/* Whether there is room for the slots or elements that @contents claims, and for @more. */
OZ_FAST_ int oz_contents_fit_(const struct oz_contents_ *contents, uint32_t more, uint32_t stride)
{
	return ((uint64_t)contents->slot_count + more) * stride <= contents->room;
}

/*
 * Whether a @container, which lies in the zone at @base, is plainly the one that @contents belong
 * to: it is a field of their root, and so is no copy. For one in an element, this cannot tell.
 */
OZ_FAST_ int oz_is_own_(const char *base, const struct oz_contents_ *contents, const void *container)
{
	const uint32_t header_size = (uint32_t)(sizeof(struct oz_storage_block_) - sizeof(struct oz_storage_));
	const uint32_t root = oz_once_((const uint32_t *)(const void *)&contents->block->head.root) - 1;
	const uint32_t offset = (uint32_t)((const char *)container - base);

	return root >= header_size && root <= offset && !(root % header_size) &&
	       offset - root < oz_once_((const uint32_t *)(const void *)(base + root - header_size));
}

/* A slot has a hash, a key and a value, each aligned alike in both widths. */
OZ_FAST_ void oz_slot_lay_out_(uint32_t key_size, uint32_t value_size, struct oz_slot_shape_ *slot)
{
	/* A struct's size is a multiple of its alignment, which in a zone is at most 16. */
	uint32_t align = OZ_VALUE_ALIGN_(value_size);

	slot->key_offset = OZ_KEY_OFFSET_(key_size);
	slot->value_offset = (slot->key_offset + key_size + align - 1) & ~(align - 1);
	if (align < slot->key_offset)
		align = slot->key_offset;
	slot->stride = (slot->value_offset + value_size + align - 1) & ~(align - 1);
}

OZ_FAST_ uint64_t oz_mix_(uint64_t bits)
{
	const uint64_t golden_ratio = (uint64_t)0x9e3779b9U << 32 | 0x7f4a7c15U;

	bits = (bits ^ bits >> 32) * golden_ratio;
	return (bits ^ bits >> 32) * golden_ratio;
}

/* The hash of a key whose @bits are a zero-extended integer, or the digest of text. */
OZ_FAST_ uint32_t oz_hash_(uint64_t bits)
{
	uint32_t hash = (uint32_t)(oz_mix_(bits) >> 32);

	return hash > OZ_SLOT_REMOVED_ ? hash : OZ_SLOT_REMOVED_ + 1;
}

/*
 * The factor differs with the table's size. Otherwise, keys that are put in one map's order would
 * all fall at the start of a smaller one, and copying a map would take quadratic time.
 */
OZ_FAST_ void oz_search_begin_(struct oz_search_ *search, uint32_t hash, uint32_t slot_count)
{
	uint32_t factor = (slot_count - 1) * 0x9e3779b1U;

	search->hash = hash;
	search->at = (uint32_t)((uint64_t)(hash * factor) * slot_count >> 32);
	search->left = slot_count;
	search->vacant = OZ_NO_SLOT_;
}

/* This stays within the table even if @slot_count is damaged, and is no power of two. */
OZ_FAST_ void oz_search_step_(struct oz_search_ *search, uint32_t slot_count)
{
	search->at = (search->at + 1) & (slot_count - 1);
	search->left--;
}

/*
 * Go on to the next slot that has the hash, and return it. If its key is another, take a step and
 * call this again. NULL means that the key is absent, or if no slots are left, that the map is
 * damaged: a sound one always has an empty slot.
 */
OZ_FAST_ char *oz_search_next_(struct oz_search_ *search, char *items, uint32_t slot_count,
			       uint32_t stride)
{
	for (; search->left; oz_search_step_(search, slot_count)) {
		char *slot = items + search->at * stride;
		uint32_t tag = oz_once_((uint32_t *)(void *)slot);

		if (tag == search->hash)
			return slot;
		if (tag <= OZ_SLOT_REMOVED_ && search->vacant == OZ_NO_SLOT_)
			search->vacant = search->at;
		if (tag == OZ_SLOT_EMPTY_)
			break;
	}
	return NULL;
}

/*
 * An index leads to @total slots in so many @chunks. The first two chunks are alike, and each later
 * one is twice the one before. Returns the number of the slot at a @place.
 */
OZ_FAST_ uint32_t oz_slot_number_(uint32_t total, uint32_t chunks, uint32_t place)
{
	const uint32_t chunk = place >> OZ_PLACE_BITS_, within = place & ((1U << OZ_PLACE_BITS_) - 1);

	return within + (chunk ? total >> ((chunks - chunk) & 31) : 0);
}

/* The offset in the zone of the slot at a @place, given the @refs of the chunks. The caller checks it. */
OZ_FAST_ uint32_t oz_slot_offset_(const char *refs, uint32_t place, uint32_t stride)
{
	const uint32_t handle = oz_once_((const uint32_t *)(const void *)(refs + (place >> OZ_PLACE_BITS_) * sizeof(oz_ref)));

	return (handle & ~15U) + (uint32_t)sizeof(struct oz_storage_) + OZ_TABLE_SIZE_ + (place & ((1U << OZ_PLACE_BITS_) - 1)) * stride;
}

/* The chunks of a map, which are 0 unless it has an index. */
OZ_FAST_ uint32_t oz_chunks_of_(const struct oz_contents_ *map)
{
	return oz_once_((const uint32_t *)(const void *)(map->items - OZ_TABLE_SIZE_) + OZ_CHUNKS_WORD_);
}

OZ_END_

#endif /* OBJZONE_CONTENTS_H */
