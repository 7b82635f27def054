/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Access to the headers of a locked zone. Finding a page is the dearest part of most
 * commands, and consecutive headers often share one, so the last page is remembered.
 */
#ifndef _OBJZONE_CORE_ACCESS_H
#define _OBJZONE_CORE_ACCESS_H

#include "zone.h"

/**
 * struct ozc_access - a locked zone, and the last of its pages that was used
 * @zone: the zone
 * @pin: NULL, or what the platform holds to keep that page in place
 * @headers: the page's address, or NULL before the first
 * @index: the page's place in the zone
 */
struct ozc_access {
	struct ozc_zone *zone;
	void *pin;
	struct objzone_header *headers;
	u32 index;
};

/* For short work. Returns 0 or -EINTR. */
static inline int ozc_access_begin(struct ozc_access *access, struct ozc_zone *zone)
{
	*access = (struct ozc_access){ .zone = zone };
	return ozc_lock(&zone->lock);
}

/* For a step of long work, which must let others in between its steps. */
static inline int ozc_access_begin_in_turn(struct ozc_access *access, struct ozc_zone *zone)
{
	*access = (struct ozc_access){ .zone = zone };
	return ozc_lock_in_turn(&zone->lock);
}

/* For clean-up, which has to happen even if the caller is being killed. */
static inline void ozc_access_begin_uninterruptible(struct ozc_access *access,
						    struct ozc_zone *zone)
{
	*access = (struct ozc_access){ .zone = zone };
	ozc_lock_uninterruptible(&zone->lock);
}

static inline void ozc_access_end(struct ozc_access *access)
{
	if (access->pin)
		ozc_platform_unpin(access->pin);
	ozc_unlock(&access->zone->lock);
}

/* Let others in, between the steps of work that has to be finished. */
static inline void ozc_access_pause(struct ozc_access *access)
{
	ozc_access_end(access);
	cond_resched();
	ozc_access_begin_uninterruptible(access, access->zone);
}

/*
 * The header at @granule, or an ERR_PTR(). It is valid until the next call, and clients
 * can change it at any time. Without @create, a hole in the zone may give NULL.
 */
static __always_inline struct objzone_header *ozc_access_header(struct ozc_access *access,
								u32 granule, bool create)
{
	struct objzone_header *headers = access->headers;
	u32 index = granule / OZC_PAGE_GRANULES;

	if (!headers || access->index != index) {
		headers = ozc_platform_map_page(access->zone, index, create, &access->pin);
		if (IS_ERR_OR_NULL(headers))
			return headers;
		access->headers = headers;
		access->index = index;
	}
	return headers + granule % OZC_PAGE_GRANULES;
}

#endif /* _OBJZONE_CORE_ACCESS_H */
