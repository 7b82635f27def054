// SPDX-License-Identifier: MIT
/* A holder's own lists: finding a lock in them, or room for one. */
#include <sys/param.h>

#include "sync/pause/holder.h"

/* Give @holder one more list. */
int oz_held_grow(struct oz_holder *holder)
{
	struct oz_lock_list *list = oz_lock_list_claim(holder->zone, holder->table);

	if (IS_ERR(list))
		return PTR_ERR(list);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	if (oz_array_append(&holder->lists, &list)) {
		oz_lock_list_release(list);
		return oz_fail_errno(-ENOMEM, "take a lock");
	}
	holder->hint = holder->lists.count - 1;
	return 0;
}

/* Forget the locks whose objects were freed while they were held. */
void oz_held_prune(struct oz_holder *holder)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		struct oz_lock_list *list = oz_holder_list(holder, index);

		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if (!entry || oz_entry_is_held(holder->zone, entry, holder->zone->client))
				continue;
			oz_count_release(list);
			list->entries[i] = 0;
		}
	}
}

static _Atomic uint32_t *search_list(struct oz_holder *holder, uint32_t index, uint32_t offset)
{
	struct oz_lock_list *list = index < holder->lists.count ? oz_holder_list(holder, index) : NULL;

	for (uint32_t i = 0; list && i < OZ_LIST_ENTRIES; i++) {
		if (oz_entry_offset(list->entries[i]) == offset) {
			holder->hint = index;
			return &list->entries[i];
		}
	}
	return NULL;
}

/*
 * Where the lock at @offset is listed, or NULL. No lock is at offset 0, which finds an empty entry.
 * The search spreads from the last find, so that many locks are released quickly in either order.
 */
_Atomic uint32_t *oz_held_find(struct oz_holder *holder, uint32_t offset)
{
	uint32_t middle = holder->hint;
	_Atomic uint32_t *place = search_list(holder, middle, offset);

	for (uint32_t distance = 1; !place && distance < holder->lists.count; distance++) {
		place = search_list(holder, middle + distance, offset);
		if (!place && distance <= middle)
			place = search_list(holder, middle - distance, offset);
	}
	return place;
}

/*
 * An empty entry. A thread that takes lock after lock would search all its lists for each new
 * one, so it does that only when their number has doubled.
 */
_Atomic uint32_t *oz_held_find_room(struct oz_holder *holder)
{
	bool is_at_end = holder->hint + 1 == holder->lists.count;
	_Atomic uint32_t *place = search_list(holder, 0, 0);
	int ret;

	if (!place)
		place = search_list(holder, holder->hint, 0);
	if (!place && (!is_at_end || powerof2(holder->lists.count)))
		place = oz_held_find(holder, 0);
	if (!place && powerof2(holder->lists.count)) {
		oz_held_prune(holder);
		place = oz_held_find(holder, 0);
	}
	if (place)
		return place;
	ret = oz_held_grow(holder);
	return ret ? ERR_PTR(ret) : oz_holder_list(holder, holder->hint)->entries;
}

bool oz_held_is_empty(const struct oz_holder *holder)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			if (oz_holder_list(holder, index)->entries[i])
				return false;
		}
	}
	return true;
}

/* Whether it holds a lock of that @kind. */
bool oz_held_has(const struct oz_holder *holder, enum oz_lock_kind kind)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = oz_holder_list(holder, index)->entries[i];

			if (oz_entry_kind(entry) == kind &&
			    oz_entry_is_held(holder->zone, entry, holder->zone->client))
				return true;
		}
	}
	return false;
}

/* Whether it holds a lock that lies in @object. */
bool oz_held_has_within(const struct oz_holder *holder, const struct objzone_block *object)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = oz_holder_list(holder, index)->entries[i];

			if (oz_entry_offset(entry) + 1 - object->handle < object->size &&
			    oz_entry_is_held(holder->zone, entry, holder->zone->client))
				return true;
		}
	}
	return false;
}

/* List the lock at @offset, which some thread of this client holds, as another @kind. */
void oz_held_relabel(struct oz_holder *holder, uint32_t offset, enum oz_lock_kind kind)
{
	_Atomic uint32_t *place = oz_held_find(holder, offset);

	/* To a save, this is as if the lock had been released and taken again. */
	oz_count_release(oz_holder_list(holder, 0));
	if (place)
		oz_entry_set(place, offset + kind);
	else
		oz_lock_table_replace(holder->zone, holder->table, offset, NULL, offset + kind);
}
