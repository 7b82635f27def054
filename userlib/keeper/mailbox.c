// SPDX-License-Identifier: MIT
/* Clients' mailboxes. Only those that have been in use lately are watched. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "keeper.h"

/* Returns the locked descriptor, for the caller to pass on and close. */
int mailbox_create(struct connection *client)
{
	void *mailbox;
	int locked, fd = shared_file_create("objzone-mailbox", sizeof(*client->mailbox), &mailbox);

	if (fd < 0)
		return fd == -E2BIG ? -ENOMEM : fd;
	client->mailbox = mailbox;
	client->mailbox_fd = fd;
	locked = reopen(fd, O_RDWR);
	if (locked >= 0 && flock(locked, LOCK_EX | LOCK_NB)) {
		close(locked);
		return -ENOLCK;
	}
	return locked;
}

void mailbox_destroy(struct connection *client)
{
	if (!client->mailbox)
		return;
	munmap(client->mailbox, sizeof(*client->mailbox));
	if (client->mailbox_fd >= 0)
		close(client->mailbox_fd);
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
