/* SPDX-License-Identifier: MIT */
/*
 * A *still* is a zone that does not change, and the list of what a save of it holds. Mostly that
 * zone is a copy, made during a short pause. Where there is no room for one it is the original,
 * which then stays paused until the still is destroyed.
 *
 * A failure's message here is only the cause, which the caller puts in a sentence.
 */
#ifndef OZ_SAVE_STILL_H
#define OZ_SAVE_STILL_H

#include "save/private.h"
#include "sync/pause/pause.h"

enum oz_still_use {
	OZ_STILL_FOR_SAVE,	/* it may be the original */
	OZ_STILL_FOR_SNAPSHOT,
	OZ_STILL_FOR_RAW,	/* see oz_snapshot_raw(); it has no list */
};

/* Why an attempt has come to nothing, although another may not. Functions here can return these. */
enum oz_still_answer {
	OZ_LOCKS_MOVED = 1,
	OZ_HEAP_GREW,
	OZ_OBJECTS_MOVED,
	OZ_CONTAINER_MOVED,
	OZ_NO_ROOM_FOR_COPY,
};

/**
 * struct oz_still - it starts as zeros
 * @original: the caller's zone
 * @zone: @original, a copy of it, or NULL between attempts
 * @use: what it is for
 * @pause: of @original
 * @changes: the back end's counts, from before the names were read
 * @has_grown: an attempt has ended with OZ_HEAP_GREW
 * @suspect: the storage of a container that an attempt has found damaged, or 0
 * @suspect_root: that container's object
 * @objects: a struct objzone_block for each, by handle. One whose status is 0 has been struck off.
 * @transient: a struct oz_span for each object that is left out for its arena's sake, by handle
 * @gifts: refs to the objects that calls in flight carry
 * @owned: for a snapshot, a struct objzone_owner for each object that a client has owned
 * @records: for a save, their bytes as they go in the file
 * @record_count: how many those are
 * @names: likewise
 * @name_count: how many those are
 */
struct oz_still {
	struct oz_zone *original;
	struct oz_zone *zone;
	enum oz_still_use use;
	struct oz_pause pause;

	struct objzone_changes changes;
	bool has_grown;
	oz_ref suspect;
	oz_handle suspect_root;

	struct oz_array objects;
	struct oz_array transient;
	struct oz_array gifts;
	struct oz_array owned;
	struct oz_buffer records;
	uint32_t record_count;
	struct oz_array names;
	uint32_t name_count;
};

/* An object's payload. */
struct oz_span {
	oz_handle handle;
	uint32_t size;
};

/* Given bytes that a save holds as zeros. If @mask is not 0xff, it is only those bits of one byte. */
typedef int oz_clearer(oz_handle handle, uint32_t size, uint8_t mask, void *arg);

/* capture.c */
int oz_capture(struct oz_still *still);

/* gifts.c */
int oz_gifts_strike(struct oz_still *still);

/* listing.c */
int oz_note_unsaved(struct oz_still *still, struct oz_zone *zone, const struct objzone_block *block);
int oz_damage_found(struct oz_zone *zone);
int oz_listing_make(struct oz_still *still);
int oz_listing_recheck(struct oz_still *still);
int oz_scrub(const struct oz_still *still, const struct objzone_block *object, oz_clearer *clear,
	     void *arg);

/* reach.c */
int oz_storage_survey(struct oz_still *still);

/* still.c */
int oz_still_take(struct oz_still *still, struct oz_zone *zone, enum oz_still_use use,
		  int timeout_ms);
int oz_still_confirm(struct oz_still *still);
void oz_still_destroy(struct oz_still *still);

/*
 * Whether a live block is left out, by its header alone. A save brings no process along, and so
 * nothing that a call carries. A body can be built again. A block of the library's
 * that a client still owns is only half made.
 */
static inline bool oz_is_unsaved(const struct oz_zone *zone, const struct objzone_block *block)
{
	if (likely(block->type < OZ_TYPE_PARCEL && block->owner < OBJZONE_FIRST_ARENA))
		return false;
	if (block->type == OZ_TYPE_PORT || block->type == OZ_TYPE_BODY ||
	    block->type == OZ_TYPE_PARCEL || block->type == OZ_TYPE_UNFINISHED)
		return true;
	if (oz_is_arena(zone, block->owner))
		return block->owner & OBJZONE_ARENA_TRANSIENT;
	return block->owner && block->type >= OZ_TYPE_LIBRARY;
}

/* It passes over those that have been struck off. */
#define oz_for_each_listed(object, still)							\
	for ((object) = (still)->objects.items;							\
	     (object) && (object) < (struct objzone_block *)(still)->objects.items + (still)->objects.count; \
	     (object)++)									\
		if (!(object)->status) {} else

/* For bsearch() in an array of spans. A handle may lead to just after an object's last byte. */
static inline int oz_span_compare(const void *byte, const void *item)
{
	oz_handle handle = *(const oz_handle *)byte;
	const struct oz_span *span = item;

	return handle < span->handle ? -1 : handle - span->handle > span->size;
}

static inline bool oz_spans_have(const struct oz_array *spans, oz_handle byte)
{
	return spans->count &&
	       bsearch(&byte, spans->items, spans->count, sizeof(struct oz_span), oz_span_compare);
}

static inline int oz_block_compare(const void *byte, const void *item)
{
	const struct objzone_block *block = item;

	return oz_span_compare(byte, &(struct oz_span){ block->handle, block->size });
}

/* The listed object that has @byte, even if it has been struck off; or NULL. */
static inline struct objzone_block *oz_listing_find(const struct oz_still *still, oz_handle byte)
{
	if (!still->objects.count)
		return NULL;
	return bsearch(&byte, still->objects.items, still->objects.count, sizeof(struct objzone_block),
		       oz_block_compare);
}

/* The object that @ref leads to, if it is listed and has not been struck off. */
static inline struct objzone_block *oz_listing_find_ref(const struct oz_still *still, oz_ref ref)
{
	struct objzone_block *object = oz_listing_find(still, (oz_handle)ref);

	return object && oz_ref_to(object) == ref ? object : NULL;
}

/* For qsort() on anything that begins with a handle or an offset. */
static inline int oz_order_by_handle(const void *a, const void *b)
{
	oz_handle first = *(const oz_handle *)a, second = *(const oz_handle *)b;

	return (first > second) - (first < second);
}

static inline void oz_sort_by_handle(const struct oz_array *array, size_t item_size)
{
	if (array->count)
		qsort(array->items, array->count, item_size, oz_order_by_handle);
}

static inline int oz_fail_memory(void)
{
	return oz_fail(-ENOMEM, "%s", strerror(ENOMEM));
}

/* A set of a zone's objects, with a bit for each granule. */
struct oz_block_set {
	unsigned char *bits;
};

static inline int oz_block_set_init(struct oz_block_set *set, const struct oz_zone *zone)
{
	set->bits = calloc(zone->size / OBJZONE_GRANULE / CHAR_BIT + 1, 1);
	return set->bits ? 0 : oz_fail_memory();
}

static inline void oz_block_set_destroy(struct oz_block_set *set)
{
	free(set->bits);
	set->bits = NULL;
}

static inline bool oz_block_set_has(const struct oz_block_set *set, oz_handle object)
{
	uint32_t granule = object / OBJZONE_GRANULE;

	return set->bits[granule / CHAR_BIT] >> granule % CHAR_BIT & 1;
}

static inline void oz_block_set_add(struct oz_block_set *set, oz_handle object)
{
	uint32_t granule = object / OBJZONE_GRANULE;

	set->bits[granule / CHAR_BIT] |= (unsigned char)(1U << granule % CHAR_BIT);
}

#endif /* OZ_SAVE_STILL_H */
