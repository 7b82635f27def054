/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_CORE_CLIENT_H
#define _OBJZONE_CORE_CLIENT_H

#include "region.h"
#include "zone.h"

/**
 * struct ozc_client - a user of one zone. It starts as zeros, but for @width and @readonly.
 * @zone: NULL until it is attached. It is set once, with release order, after the next three.
 * @id: never reused in @zone, unless it is a reader's spare id
 * @width: the word size of its process, 32 or 64
 * @readonly: it may not change the zone
 * @needs_sweep: its id may be in a header; guarded by the zone's lock
 * @marks_first: it has promised to mark a region before it writes its id there; likewise
 * @marked: where it or the core has put its id in headers; likewise. A reader has none.
 * @reserved: the bytes that its bins may hold; likewise
 * @dead: it is being detached, and can no longer be given objects; likewise
 * @rung: it has been rung since it last acknowledged; guarded by the lock of the zone's xarray
 * @changes_seen: the count of arrivals and departures when it last acknowledged; likewise
 * @sweep_from: the granule at which its sweep goes on
 * @had_roots: that has released an object which may have had storage
 * @storage_from: the granule at which the search for such storage goes on
 */
struct ozc_client {
	struct ozc_zone *zone;
	u32 id;
	u8 width;
	bool readonly;
	bool needs_sweep;
	bool marks_first;
	struct ozc_regions marked;
	u32 reserved;
	bool dead;
	bool rung;
	u32 changes_seen;
	u32 sweep_from;
	bool had_roots;
	u32 storage_from;
};

int ozc_client_attach(struct ozc_client *client, struct ozc_zone *zone);
int ozc_client_detach(struct ozc_client *client);
void ozc_client_describe(const struct ozc_client *client, struct objzone_client *out);
int ozc_client_ring(struct ozc_zone *zone, u32 id);
void ozc_client_acknowledge(struct ozc_client *client);
bool ozc_client_has_events(const struct ozc_client *client);

/* The client's zone, for a caller that may be racing with ozc_client_attach(). */
static inline struct ozc_zone *ozc_client_zone(const struct ozc_client *client)
{
	/* Pairs with the release in ozc_client_attach(). */
	return smp_load_acquire(&client->zone);
}

/*
 * Record that @client makes or owns objects. With @in_headers, its id will be in some headers.
 * A client that was found in @zone's table may still be attaching, so its own zone is not used.
 */
static inline void ozc_client_mark_active(struct ozc_zone *zone, struct ozc_client *client,
					  bool in_headers)
{
	ozc_assert_locked(&zone->lock);

	client->needs_sweep |= in_headers;
	zone->last_active = max(zone->last_active, client->id);
}

/* Record that @client's id is about to be in headers from granule @first to @last. */
static inline void ozc_client_mark(struct ozc_zone *zone, struct ozc_client *client, u32 first,
				   u32 last)
{
	ozc_client_mark_active(zone, client, true);
	ozc_regions_add(&client->marked, first, last);
}

#endif /* _OBJZONE_CORE_CLIENT_H */
