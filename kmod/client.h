/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _OBJZONE_CLIENT_H
#define _OBJZONE_CLIENT_H

#include "core/client.h"
#include "zone.h"

/**
 * struct oz_client - one open file
 * @core: its zone, id and rights
 * @user: who opened or minted it
 * @pid: the process that bound or minted it; set before it is attached
 * @may_publish: it made a private zone that has no name yet; guarded by its user's lock
 * @by_name: it bound to its zone by name, and was not minted; likewise
 * @bell: woken when it is rung
 */
struct oz_client {
	struct ozc_client core;
	struct oz_user *user;
	struct pid *pid;
	bool may_publish;
	bool by_name;
	wait_queue_head_t bell;
};

struct oz_client *oz_client_create(kuid_t uid, bool readonly);
void oz_client_destroy(struct oz_client *client);
int oz_client_bind_default(struct oz_client *client);
struct file *oz_client_mint(struct file *parent, bool readonly);

/* NULL until the client binds, which another thread may be doing at this moment. */
static inline struct oz_zone *oz_client_zone(const struct oz_client *client)
{
	struct ozc_zone *core = ozc_client_zone(&client->core);

	return core ? to_oz_zone(core) : NULL;
}

#endif /* _OBJZONE_CLIENT_H */
