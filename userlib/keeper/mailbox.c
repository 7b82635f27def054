// SPDX-License-Identifier: MIT
/* Clients' mailboxes. Only those that have been in use lately are watched. */
#include <sys/mman.h>

#include "keeper.h"

/* A standby gets none of these mappings, as it would keep them after their clients have gone. */
int mailbox_map(struct connection *client)
{
	void *mailbox;

	if (shared_file_map(held_fd(client->slot, CLIENT_MAILBOX), sizeof(*client->mailbox), &mailbox))
		return -ENOMEM;
	madvise(mailbox, sizeof(*client->mailbox), MADV_DONTFORK);
	client->mailbox = mailbox;
	return 0;
}

int mailbox_create(struct connection *client)
{
	int fd = shared_file_create("objzone-mailbox", sizeof(*client->mailbox));

	if (fd < 0)
		return fd == -E2BIG ? -ENOMEM : fd;
	hold_fd(client->slot, CLIENT_MAILBOX, fd);
	return mailbox_map(client);
}

void mailbox_destroy(struct connection *client)
{
	if (client->mailbox)
		munmap(client->mailbox, sizeof(*client->mailbox));
}

void set_attention(struct connection *client, enum oz_attention attention)
{
	if (client->attention != attention)
		client->mailbox->attention = attention;
	client->attention = attention;
}

void mailbox_watch(struct connection *client)
{
	if (!client->mailbox)
		return;
	if (client->attention == OZ_UNWATCHED)
		LIST_INSERT_HEAD(&keeper.watched, client, watched);
	set_attention(client, OZ_AWAKE);
	client->idle_rounds = 0;
}

void mailbox_unwatch(struct connection *client)
{
	if (client->attention != OZ_UNWATCHED)
		LIST_REMOVE(client, watched);
	set_attention(client, OZ_UNWATCHED);
}
