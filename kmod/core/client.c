// SPDX-License-Identifier: GPL-2.0
/*
 * A zone's table of clients, and the events that each has yet to acknowledge. The core
 * only records an arrival or a departure. Waking those who wait for one is up to the
 * platform, once the call here has returned.
 */
#include "block.h"
#include "client.h"

/* A number that grows with every arrival and departure. */
static u32 ozc_changes(const struct ozc_zone *zone)
{
	return READ_ONCE(zone->status->last_joined) + READ_ONCE(zone->status->departures);
}

/*
 * Give @client an id in @zone. The platform must serialize the calls for one zone. The
 * zone's lock is not taken, because the module attaches from mmap(), which ranks below it.
 */
int ozc_client_attach(struct ozc_client *client, struct ozc_zone *zone)
{
	int ret;

	if (zone->next_client > OBJZONE_MAX_CLIENT)
		return -EOVERFLOW;
	client->id = zone->next_client;
	ret = xa_insert(&zone->clients, client->id, client, GFP_KERNEL_ACCOUNT);
	if (ret)
		return ret;
	zone->next_client++;

	/* A process that reads this id from the status page must then find the client. */
	smp_store_release(&zone->status->last_joined, client->id);
	client->changes_seen = ozc_changes(zone);
	/* Pairs with the acquire in ozc_client_zone(). */
	smp_store_release(&client->zone, zone);
	return 0;
}

/**
 * ozc_client_detach() - take one bounded step towards removing a client from its zone
 * @client: one whose process can no longer use its bins, and which sends no more commands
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
	int ret = -EAGAIN;

	ozc_access_begin_uninterruptible(&access, zone);
	/* From here on it is given no object, which could lie where the sweep has passed. */
	client->dead = true;
	if (client->needs_sweep && client->sweep_from < zone->fit.granules) {
		ozc_block_sweep(&access, client->id, &client->sweep_from);
	} else {
		xa_erase(&zone->clients, client->id);
		/* A process that reads the new count must no longer find the client. */
		smp_store_release(&zone->status->departures, zone->status->departures + 1);
		ret = 0;
	}
	ozc_access_end(&access);
	return ret;
}

void ozc_client_describe(const struct ozc_client *client, struct objzone_client *out)
{
	out->id = client->id;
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
