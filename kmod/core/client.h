/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef _OBJZONE_CORE_CLIENT_H
#define _OBJZONE_CORE_CLIENT_H

#include "owner.h"

/**
 * struct ozc_client - a user of one zone. It starts as zeros, but for @width and @readonly.
 * @zone: NULL until it is attached. It is set once, with release order, after the next three.
 * @owner: its id, which @zone never reuses unless it is a reader's spare id, and its regions
 * @width: the word size of its process, 32 or 64
 * @readonly: it may not change the zone
 * @has_protocol: it has named our OBJZONE_PROTOCOL, and so may use the private commands
 * @rung: it has been rung since it last acknowledged; guarded by the lock of the zone's xarray
 * @changes_seen: the count of arrivals and departures when it last acknowledged; likewise
 */
struct ozc_client {
	struct ozc_zone *zone;
	struct ozc_owner owner;
	u8 width;
	bool readonly;
	bool has_protocol;
	bool rung;
	u32 changes_seen;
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
 * Record that @client makes or owns objects, so that no zone loaded from this one reuses its id.
 * A client that was found in @zone's table may still be attaching, so its own zone is not used.
 */
static inline void ozc_client_note_active(struct ozc_zone *zone, const struct ozc_client *client)
{
	ozc_assert_locked(&zone->lock);

	zone->last_active = max(zone->last_active, client->owner.id);
}

/* Record that @client's id is about to be in headers from granule @first to @last. */
static inline void ozc_client_mark(struct ozc_zone *zone, struct ozc_client *client, u32 first,
				   u32 last)
{
	ozc_assert(!client->readonly && !client->owner.is_ending);

	ozc_client_note_active(zone, client);
	ozc_regions_add(&client->owner.marked, first, last);
}

#endif /* _OBJZONE_CORE_CLIENT_H */
