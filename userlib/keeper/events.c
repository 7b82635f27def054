// SPDX-License-Identifier: MIT
/* Events on sockets: those that the keeper waits for, and those that it sends its clients. */
#include <sys/epoll.h>
#include <sys/socket.h>

#include "keeper.h"

static LIST_HEAD(, connection) pollers;

int events_init(void)
{
	keeper.epoll = epoll_create1(0);
	return keeper.epoll < 0 ? -errno : 0;
}

/* With no @connection, @fd is the listener's or the standby's. */
int events_watch(int fd, struct connection *connection)
{
	struct epoll_event event = { EPOLLIN | EPOLLRDHUP, { .ptr = connection } };

	return epoll_ctl(keeper.epoll, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

/* Closing @fd would leave it in the set, since the standby or a client has a copy. */
void events_unwatch(int fd)
{
	epoll_ctl(keeper.epoll, EPOLL_CTL_DEL, fd, NULL);
}

static struct connection *to_connection(const struct ozc_client *core)
{
	return container_of(core, struct connection, core);
}

void stop_polling(struct connection *client)
{
	if (client->is_poller)
		LIST_REMOVE(client, poller);
	client->is_poller = false;
}

/* One byte makes the client's socket readable until it acknowledges. */
void notify(struct connection *client)
{
	stop_polling(client);
	if (!client->is_notified && client->mailbox && !client->has_hung_up)
		client->is_notified = send(client->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

/* The client may have taken the last byte, and not acknowledged. */
void notify_again(struct connection *client)
{
	client->is_notified = false;
	notify(client);
}

void notify_pollers(void)
{
	while (!LIST_EMPTY(&pollers))
		notify(LIST_FIRST(&pollers));
}

void ozc_platform_ring(struct ozc_client *client)
{
	notify(to_connection(client));
}

/* Returns whether the client has been sent a byte since it last did this. */
int client_acknowledge(struct connection *client)
{
	bool was_notified = client->is_notified;

	stop_polling(client);
	LIST_INSERT_HEAD(&pollers, client, poller);
	client->is_poller = true;
	client->is_notified = false;
	return was_notified;
}

int ozc_platform_pid(const struct ozc_client *client)
{
	return to_connection(client)->pid;
}
