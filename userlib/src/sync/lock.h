/* SPDX-License-Identifier: MIT */
/* Taking and releasing the word of a mutex or of a transaction's lock. */
#ifndef OZ_SYNC_LOCK_H
#define OZ_SYNC_LOCK_H

#include "sync/pause/holder.h"
#include "sync/word.h"

/* Besides OZ_HOLDER_DIED: the lock has been taken, and was OZ_WORD_LEFT. */
#define OZ_LOCK_WAS_LEFT 2

/* lock.c */
int oz_lock_take_slowly(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind,
			int timeout_ms);
int oz_lock_check_held(struct oz_zone *zone, struct oz_mutex *mutex, const char *action);
int oz_lock_hand_on(struct oz_zone *zone, struct oz_mutex *mutex, uint32_t next);
void oz_lock_leave(struct oz_zone *zone, struct oz_mutex *mutex, uint32_t next);

static inline uint32_t offset_of(const struct oz_zone *zone, const struct oz_mutex *mutex)
{
	return oz_handle_of(zone, mutex) - 1;
}

/*
 * A thread lists its try before it looks at the pause, so a pauser waits for one that has been
 * preempted just after. Only a store that is still on its way can be missed, and spoil a copy.
 */
static inline void list_try(_Atomic uint32_t *place, uint32_t offset)
{
	oz_entry_set(place, offset + OZ_LOCK_TRIED);
	atomic_signal_fence(memory_order_seq_cst);
}

/* End the try that is listed at @place, and return @is_taken. */
static inline bool end_try(_Atomic uint32_t *place, uint32_t entry, bool is_taken)
{
	oz_entry_set(place, is_taken ? entry : 0);
	return is_taken;
}

/* Whether the fast paths can serve @mutex. If so, this gives its @offset. */
static inline bool is_quick(const struct oz_zone *zone, const struct oz_latest_holder *latest,
			    const struct oz_mutex *mutex, uint32_t *offset)
{
	uintptr_t distance = (uintptr_t)mutex - (uintptr_t)zone->mapping.base;

	*offset = (uint32_t)distance;
	/* Rotating moves misaligned bits to the top, so one comparison tests range and alignment. */
	return likely(latest->serial == zone->serial) &&
	       likely((distance >> 2 | distance << (8 * sizeof(distance) - 2)) < latest->words);
}

/* Where @entry is among the first @count of @list, or NULL. */
static inline _Atomic uint32_t *find_entry(struct oz_lock_list *list, uint32_t entry, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (likely(atomic_load_explicit(&list->entries[i], memory_order_relaxed) == entry))
			return &list->entries[i];
	}
	return NULL;
}

/*
 * The fast paths, which swap between 0 and this client's word. They search @count entries. A
 * thread's outermost lock is in the first, and a search of only that one needs no loop.
 *
 * Here and below, an @object that is not 0 is the one that has to have the lock. The library gives
 * it where a restore could have ended that since the program's call began.
 */
static inline __attribute__((always_inline)) bool
lock_quickly(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind, uint32_t count)
{
	const struct oz_latest_holder *latest = oz_holder_latest(zone);
	struct objzone_header seen;
	_Atomic uint32_t *place;
	uint32_t offset;

	if (!is_quick(zone, latest, mutex, &offset))
		return false;
	place = find_entry(latest->list, 0, count);
	if (unlikely(!place))
		return false;
	list_try(place, offset);
	/* The load pairs with nothing. A pause that we miss notices us, and copies again. */
	if (unlikely(atomic_load_explicit(&latest->table->pause, memory_order_relaxed)) ||
	    (object && unlikely(!oz_peek_ref(zone, object, &seen))) ||
	    unlikely(!swap(shared(&mutex->word), 0, latest->held_word)))
		return end_try(place, 0, false);
	return end_try(place, offset + kind, true);
}

static inline __attribute__((always_inline)) bool
unlock_quickly(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind, uint32_t count)
{
	const struct oz_latest_holder *latest = oz_holder_latest(zone);
	_Atomic uint32_t *place;
	uint32_t offset;

	if (!is_quick(zone, latest, mutex, &offset))
		return false;
	place = find_entry(latest->list, offset + kind, count);
	if (unlikely(!place))
		return false;
	oz_count_release(latest->list);
	if (unlikely(!swap(shared(&mutex->word), latest->held_word, 0)))
		return false;
	oz_entry_set(place, 0);
	return true;
}

/* Returns 0, OZ_HOLDER_DIED, OZ_LOCK_WAS_LEFT or an error. With OZ_HOLDER_DIED, it is listed as a mutex. */
static inline int oz_lock_take(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind,
			       int timeout_ms)
{
	if (likely(lock_quickly(zone, mutex, object, kind, OZ_LIST_ENTRIES)))
		return 0;
	return oz_lock_take_slowly(zone, mutex, object, kind, timeout_ms);
}

/* Unlock as a clean-up. */
static inline void oz_lock_release(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind)
{
	if (unlikely(!unlock_quickly(zone, mutex, kind, OZ_LIST_ENTRIES)))
		oz_lock_leave(zone, mutex, 0);
}

#endif /* OZ_SYNC_LOCK_H */
