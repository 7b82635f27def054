// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A zone's table of clients, and the events that each has yet to acknowledge. The core
 * only records an arrival or a departure. Waking those who wait for one is up to the
 * platform, once the call here has returned.
 */
#include "client.h"

/* A number that grows with every arrival and departure. */
static u32 ozc_changes(const struct ozc_zone *zone)
{
	const struct objzone_status *status = &zone->anchor->status;

	return READ_ONCE(status->last_joined) + READ_ONCE(status->last_spare) +
	       READ_ONCE(status->departures);
}

static int ozc_client_insert(struct ozc_client *client, struct ozc_zone *zone)
{
	int ret;

	if (zone->next_client > OBJZONE_MAX_CLIENT ||
	    (zone->next_client >= OBJZONE_FIRST_ARENA && READ_ONCE(zone->has_had_arenas)))
		return -EOVERFLOW;
	client->owner.id = zone->next_client;
	ret = xa_insert(&zone->clients, client->owner.id, client, GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret;
	zone->next_client++;

	/* Pairs with the library's load of this id, after which it must find the client. */
	smp_store_release(&zone->anchor->status.last_joined, client->owner.id);
	return 0;
}

/*
 * A reader's id never gets into the zone, so it can be used again. The search ends, since
 * there is not the memory for a client with every spare id.
 */
static int ozc_client_insert_spare(struct ozc_client *client, struct ozc_zone *zone)
{
	int ret;

	client->owner.id = zone->anchor->status.last_spare;
	do {
		client->owner.id = objzone_next_spare(client->owner.id);
		ret = xa_insert(&zone->clients, client->owner.id, client, GFP_KERNEL_ACCOUNT);
	} while (ret == -EBUSY);
	if (ret)
		return ret;

	/* Pairs with the library's acquire, after which it must find the client. */
	smp_store_release(&zone->anchor->status.last_spare, client->owner.id);
	return 0;
}

/*
 * Give @client an id in @zone. The platform must serialize the calls for one zone. The
 * zone's lock is not taken, because the module attaches from mmap(), which ranks below it.
 */
int ozc_client_attach(struct ozc_client *client, struct ozc_zone *zone)
{
	int ret;

	/* This comes first, because a writer can be given an object once it is in the table. */
	if (!client->readonly) {
		ret = ozc_owner_init(zone, &client->owner);
		if (ret)
			return ret;
	}
	if (client->readonly && zone->next_client > OBJZONE_MAX_READER)
		ret = ozc_client_insert_spare(client, zone);
	else
		ret = ozc_client_insert(client, zone);
	if (ret) {
		ozc_owner_destroy(zone, &client->owner);
		return ret;
	}

	client->changes_seen = ozc_changes(zone);
	/* Pairs with the acquire in ozc_client_zone(). */
	smp_store_release(&client->zone, zone);
	return 0;
}

/**
 * ozc_client_detach() - take one bounded step towards removing a client from its zone
 * @client: one whose process can no longer use its caches, and which sends no more commands
 *
 * Other clients can be served between the steps. They go on seeing this one until all that
 * it owned or cached has been released.
 *
 * Return: -EAGAIN if it must be called again, or 0 once @client may be freed.
 */
int ozc_client_detach(struct ozc_client *client)
{
	struct ozc_zone *zone = client->zone;
	struct ozc_access access;
	int ret;

	ozc_access_begin_uninterruptible(&access, zone);
	ret = ozc_owner_sweep(&access, &client->owner);
	if (!ret) {
		ozc_owner_destroy(zone, &client->owner);
		xa_erase(&zone->clients, client->owner.id);
		if (zone->anchor->restorer == client->owner.id)
			WRITE_ONCE(zone->anchor->restorer, OBJZONE_RESTORER_GONE);
		ozc_zone_count_departure(zone);
	}
	ozc_access_end(&access);
	return ret;
}

void ozc_client_describe(const struct ozc_client *client, struct objzone_client *out)
{
	out->id = client->owner.id;
	out->flags = client->readonly ? OBJZONE_RDONLY : 0;
	out->pid = ozc_platform_pid(client);
	out->width = client->width;
}

int ozc_client_ring(struct ozc_zone *zone, u32 id)
{
	struct ozc_client *client;

	/* A client is erased under this lock before it is freed, so it cannot vanish here. */
	xa_lock(&zone->clients);
	client = xa_load(&zone->clients, id);
	if (client) {
		WRITE_ONCE(client->rung, true);
		ozc_platform_ring(client);
	}
	xa_unlock(&zone->clients);
	return client ? 0 : -ESRCH;
}

void ozc_client_acknowledge(struct ozc_client *client)
{
	/*
	 * The lock orders this against a ring. A later ring stays pending, and the caller
	 * sees whatever the sender of an earlier one wrote before it rang.
	 */
	xa_lock(&client->zone->clients);
	WRITE_ONCE(client->rung, false);
	WRITE_ONCE(client->changes_seen, ozc_changes(client->zone));
	xa_unlock(&client->zone->clients);
}

/* Whether it has been rung, or a client has joined or left, since it last acknowledged. */
bool ozc_client_has_events(const struct ozc_client *client)
{
	return READ_ONCE(client->rung) ||
	       READ_ONCE(client->changes_seen) != ozc_changes(client->zone);
}
