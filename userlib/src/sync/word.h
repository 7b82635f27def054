/* SPDX-License-Identifier: MIT */
/* What mutexes, conditions and events have in common. Only their two files include this. */
#ifndef OZ_SYNC_WORD_H
#define OZ_SYNC_WORD_H

#include "sync/private.h"

_Static_assert(sizeof(struct oz_mutex) == 4 && sizeof(struct oz_cond) == 8 &&
	       sizeof(struct oz_event) == 4, "one layout in both widths");

static inline _Atomic uint32_t *shared(uint32_t *word)
{
	return (_Atomic uint32_t *)word;
}

static inline int check(struct oz_zone *zone, const void *address, size_t size, const char *action)
{
	if (unlikely(!oz_holds_words(zone, address, size)))
		return oz_fail(-EINVAL, "cannot %s at %p: that is not an aligned address in this zone",
			       action, address);
	return oz_client_register(zone, action);
}

static inline int explain(struct oz_zone *zone, int ret, const char *action)
{
	if (ret == -ETIMEDOUT)
		return oz_fail(-ETIMEDOUT, "cannot %s: the time ran out", action);
	return ret ? oz_fail_call(zone, ret, action) : 0;
}

/*
 * The swap that unlocks pairs with the one that next locks. A dead holder makes none, and the
 * back end's count of departures takes its place.
 */
static inline bool swap(_Atomic uint32_t *word, uint32_t from, uint32_t to)
{
	return atomic_compare_exchange_strong_explicit(word, &from, to, memory_order_acq_rel,
						       memory_order_relaxed);
}

#endif /* OZ_SYNC_WORD_H */
