/* SPDX-License-Identifier: MIT */
/* Objects: allocating them, reading their headers, walking through them, and naming them. */
#ifndef OZ_HEAP_PRIVATE_H
#define OZ_HEAP_PRIVATE_H

#include "heap/header.h"
#include "zone/annex/tally.h"

#define OZ_CLEARING_FLAGS	(OZ_ZERO | OZ_UNINIT)
#define OZ_UNOWNED_FLAGS	(OZ_CLEARING_FLAGS | OZ_UNLOGGED)
#define OZ_ALLOC_FLAGS		(OZ_UNOWNED_FLAGS | OZ_OWNED)

/* Beyond this length, asking the back end about a block costs less than reading the block map here. */
#define OZ_LOCAL_GRANULES	((2U << 20) / OBJZONE_GRANULE)

/* With both flags, as where a wrapper adds one to its caller's, the safe one wins. */
static inline bool oz_is_to_clear(unsigned int flags)
{
	return (flags & OZ_CLEARING_FLAGS) != OZ_UNINIT;
}

/*
 * The back end makes an object live before the library has cleared it, and a save that came in
 * between would have a freed object's bytes. So until oz_alloc_finish(), it has another type. The
 * library's own blocks need none, as they are still owned.
 */
static inline uint16_t oz_type_until_finished(uint16_t type, unsigned int flags)
{
	return oz_is_to_clear(flags) && type < OZ_TYPE_LIBRARY ? OZ_TYPE_UNFINISHED : type;
}

static inline oz_ref oz_ref_make(oz_handle object, uint32_t serial)
{
	return (oz_ref)serial << 32 | object;
}

static inline oz_ref oz_ref_to(const struct objzone_block *block)
{
	return oz_ref_make(block->handle, block->serial);
}

/* For an object that the caller has just allocated, in a zone that is mapped whole. */
static inline oz_ref oz_ref_unchecked(const struct oz_zone *zone, oz_handle object)
{
	return oz_ref_make(object, objzone_word_serial(oz_pair_peek(&oz_header(zone, object)->word)));
}

/* Change such an object's owner without the back end, whose sweep has to cover its region already. */
static inline bool oz_swap_owner(const struct oz_zone *zone, oz_ref object, uint32_t from, uint32_t to)
{
	uint64_t word = objzone_word(OBJZONE_STATE_LIVE, from, (uint32_t)(object >> 32));

	return atomic_compare_exchange_strong(&oz_header(zone, (oz_handle)object)->word.whole, &word,
					      objzone_word(OBJZONE_STATE_LIVE, to, (uint32_t)(object >> 32)));
}

/* Only a bad free can make this fail. */
static inline bool oz_disown(const struct oz_zone *zone, oz_ref object)
{
	return oz_swap_owner(zone, object, zone->client, 0);
}

/* Whether @owner would be an arena, and not a client. */
static inline bool oz_is_arena(const struct oz_zone *zone, uint32_t owner)
{
	return owner >= OBJZONE_FIRST_ARENA && owner <= OBJZONE_MAX_CLIENT &&
	       (!zone->status || zone->status->last_joined < OBJZONE_FIRST_ARENA);
}

/* The id that the back end first tries for an arena whose record is @object. No other object gives it. */
static inline uint32_t oz_arena_id_for(oz_ref object, uint32_t flags)
{
	return OBJZONE_FIRST_ARENA | flags | (uint32_t)(object >> 32) % OBJZONE_ARENA_TRANSIENT;
}

/* Anyone can have the space of a cached block, so to a program it is a gap. */
static inline bool oz_is_reclaimable(const struct objzone_block *block)
{
	return block->status == OBJZONE_BLOCK_CACHED && block->serial == block->length;
}

static inline bool oz_is_damaged(const struct objzone_block *block)
{
	return block->status == OBJZONE_BLOCK_DAMAGED || block->status == OBJZONE_BLOCK_ORPHAN;
}

/* An object that is freed at the end of the scope, unless @ref has been set to 0 by then. */
struct oz_undo_alloc {
	struct oz_zone *zone;
	oz_ref ref;
};

#define OZ_UNDO_ALLOC(name, zone) struct oz_undo_alloc name OZ_CLEANUP(oz_undo_alloc) = { zone, 0 }

/* alloc.c */
int oz_fail_full(struct oz_zone *zone, size_t size) OZ_FAILS;
bool oz_is_cheap_to_move(struct oz_zone *zone, size_t size);
bool oz_may_keep_block(struct oz_zone *zone, const struct objzone_block *block, uint32_t size);
bool oz_clear_way(struct oz_zone *zone, oz_handle start, oz_handle end);
int oz_alloc_finish(struct oz_zone *zone, oz_ref object, uint32_t size, uint16_t type);
int oz_alloc_exact(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_ref *object);
int oz_alloc_apart(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, oz_handle *object);
int oz_do_alloc_aligned(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type, uint16_t align_shift,
			oz_handle *object);
int oz_do_alloc(struct oz_zone *zone, size_t size, unsigned int flags, uint16_t type,
		oz_handle *object);
int oz_do_ref_free(struct oz_zone *zone, oz_ref ref);
int oz_do_flush(struct oz_zone *zone);
int oz_do_trim(struct oz_zone *zone);
int oz_cmd_free(struct oz_zone *zone, oz_handle object);
int oz_cmd_free_ref(struct oz_zone *zone, oz_ref ref);
void oz_ref_discard(struct oz_zone *zone, oz_ref ref);
void oz_object_discard(struct oz_zone *zone, oz_handle object);

/* Frees the contents of an object's containers. It returns 0, or a bare error if the object is not to be freed. */
typedef int oz_emptier(struct oz_zone *zone, oz_handle object);

/* batch.c */
int oz_do_alloc_many(struct oz_zone *zone, const size_t *sizes, size_t count, unsigned int flags, oz_handle *objects,
		     size_t *failed_item);
int oz_cmd_free_all(struct oz_zone *zone, const oz_handle *objects, size_t count, oz_emptier *empty,
		    size_t *first_bad, size_t *bad);

/* cache/thread.c */
int oz_cmd_heap_enter(struct oz_work *work, struct oz_zone *zone);
int oz_heap_enter(struct oz_work *work, struct oz_zone *zone, const char *action);

/* debug.c */
void oz_debug_resize(struct oz_zone *zone, oz_ref object, uint32_t size);
int oz_debug_check(struct oz_zone *zone, const struct objzone_block *block);

/* found.c */
oz_ref oz_name_recall(struct oz_zone *zone, const char *text);
int oz_cmd_name_find(struct oz_zone *zone, struct objzone_entry *entry);

/* inspect.c */
int oz_changes_read(struct oz_zone *zone, struct objzone_changes *changes);
int oz_client_next(struct oz_zone *zone, struct oz_client_info *info);
int oz_cmd_client_info(struct oz_zone *zone, uint32_t id, struct oz_client_info *info);

/* locate.c */
oz_handle oz_object_locate(const struct oz_zone *zone, oz_handle byte, struct objzone_header *seen);

/* name_table.c */
int oz_entry_order(const struct objzone_entry *a, const struct objzone_entry *b);
int oz_entry_set_object(struct oz_zone *zone, struct objzone_entry *entry, oz_handle object);
int oz_cmd_name_add(struct oz_zone *zone, struct objzone_entry *entry, oz_ref object);
int oz_cmd_name_add_or_free(struct oz_zone *zone, struct objzone_entry *entry, oz_ref object);
int oz_entry_find_or_create(struct oz_zone *zone, struct objzone_entry *entry, uint16_t type,
			    uint32_t size, const char *action);

/* object.c */
int oz_fail_object(struct oz_zone *zone, int error, const char *action, oz_handle object) OZ_FAILS;
bool oz_object_read_locally(const struct oz_zone *zone, oz_handle object, struct objzone_block *block);
int oz_cmd_lookup(struct oz_zone *zone, oz_handle object, struct objzone_block *block);
int oz_object_read_for(struct oz_zone *zone, oz_handle object, const char *action,
		       struct objzone_block *block);
int oz_cmd_lookup_ref(struct oz_zone *zone, oz_ref ref, struct objzone_block *block);
int oz_fail_owner(struct oz_zone *zone, int error, const char *action, oz_handle object, uint32_t owner) OZ_FAILS;
int oz_do_owner_set(struct oz_zone *zone, oz_handle object, uint32_t owner, const char *action);

/* sizeclass.c */
uint32_t oz_length_for(uint32_t size);

/* quarantine.c */
int oz_quarantine_begin(struct oz_zone *zone);
void oz_quarantine_watch(struct oz_zone *zone, oz_handle object);
bool oz_quarantine_take(struct oz_zone *zone, const struct objzone_free *request);
void oz_quarantine_end(struct oz_zone *zone);

/* walk.c */
int oz_walk(struct oz_zone *zone, int (*visit)(const struct objzone_block *block, void *arg), void *arg);

/* The live object that has the byte at @address, in a zone that is mapped whole; or 0. */
static inline oz_ref oz_object_around(const struct oz_zone *zone, const void *address, struct objzone_header *seen)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)zone->mapping.base;
	oz_handle object = likely(offset < zone->mapping.size) ? oz_object_locate(zone, (oz_handle)offset + 1, seen) : 0;

	return likely(object) ? oz_ref_make(object, objzone_word_serial(seen->word)) : 0;
}

static inline void oz_undo_alloc(const struct oz_undo_alloc *undo)
{
	if (unlikely(undo->ref))
		oz_ref_discard(undo->zone, undo->ref);
}

#endif /* OZ_HEAP_PRIVATE_H */
