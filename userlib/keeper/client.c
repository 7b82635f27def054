// SPDX-License-Identifier: MIT
/* The life of a connection, and of the client that it stands for. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "keeper.h"

/* Descriptors that are no client's, besides the strangers'. */
#define OWN_FDS 32

/*
 * No event tells of a lock's end, so it is polled. A dying process drops it a moment after its
 * socket. Only one that has closed our descriptor by mistake lingers for longer.
 */
#define FIRST_POLL_MS	1
#define LAST_POLL_MS	250

TAILQ_HEAD(queue, connection);

static struct queue strangers = TAILQ_HEAD_INITIALIZER(strangers);
static struct queue lingering = TAILQ_HEAD_INITIALIZER(lingering);
static struct queue sweeps = TAILQ_HEAD_INITIALIZER(sweeps);
static u32 nr_strangers, nr_connections;
static u64 latest_linger_ns;

/* Under a low limit on open files, most of them are still for clients. */
static u32 most_strangers(void)
{
	return min(MAX_STRANGERS, (u32)getdtablesize() / 4);
}

/* This takes @fd over, and gives NULL if it is not a socket of our kind or there is no memory. */
struct connection *connection_add(int fd)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	struct ucred peer;
	int type, domain;

	if (!connection || getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) ||
	    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(domain) }) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    type != SOCK_SEQPACKET || domain != AF_UNIX || events_watch(fd, connection)) {
		free(connection);
		close(fd);
		return NULL;
	}
	connection->fd = fd;
	connection->pid = peer.pid;
	TAILQ_INSERT_TAIL(&strangers, connection, link);
	nr_connections++;
	/* This round's events may still name the oldest, so the next round is left to find it closed. */
	if (++nr_strangers > most_strangers())
		shutdown(TAILQ_FIRST(&strangers)->fd, SHUT_RDWR);
	return connection;
}

static void stop_being_a_stranger(struct connection *connection)
{
	TAILQ_REMOVE(&strangers, connection, link);
	nr_strangers--;
}

static void connection_free(struct connection *connection)
{
	mailbox_destroy(connection);
	free(connection);
	nr_connections--;
}

/* Make a stranger a client. Each takes two descriptors, and some must be left for saying no. */
int client_join(struct connection *client, u32 width, bool readonly)
{
	u32 clients = nr_connections - nr_strangers;
	int ret;

	if (clients >= MAX_CLIENTS || (clients && 2 * clients + most_strangers() + OWN_FDS >= (u32)getdtablesize()))
		return -EUSERS;
	client->core.width = width == 32 ? 32 : 64;
	client->core.readonly = readonly;
	client->core.has_protocol = true;
	ret = ozc_client_attach(&client->core, &keeper.core);
	if (ret)
		return ret;

	stop_being_a_stranger(client);
	client->state = LIVE;
	keeper.holders++;
	keeper.about.clients++;
	notify_pollers();
	return 0;
}

/* Start the sweep of a LIVE client, whose process will not use its caches again. */
void client_leave(struct connection *client)
{
	client->state = LEAVING;
	sleepers_forget(client);
	TAILQ_INSERT_TAIL(&sweeps, client, link);
	keeper.sweeps_begun++;
	keeper.about.clients--;
}

/* A client may have died in the middle of freeing an arena. */
static int sweep_step(struct connection *client)
{
	if (!client->call.ending)
		return ozc_client_detach(&client->core);
	ozc_call_step(&client->call);
	return -EAGAIN;
}

void clients_sweep(void)
{
	for (int steps = SWEEP_STEPS; steps && !TAILQ_EMPTY(&sweeps); steps--) {
		struct connection *client = TAILQ_FIRST(&sweeps);
		int ret = sweep_step(client);

		ledger_settle();
		if (ret)
			continue;
		TAILQ_REMOVE(&sweeps, client, link);
		client->state = GONE;
		stop_polling(client);
		if (client->has_hung_up)
			connection_free(client);
		keeper.sweeps_ended++;
		sleepers_wake_all();
		notify_pollers();
	}
}

/* A named FIFO might never tell of its writer's end. Opening it anew keeps the client from making it block. */
int client_take_lifeline(struct connection *client, int passed)
{
	struct statfs status;
	int fd = fstatfs(passed, &status) || status.f_type != PIPEFS_MAGIC ? -EINVAL : reopen(passed, O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		return fd;
	close(client->mailbox_fd);
	client->mailbox_fd = fd;
	client->has_lifeline = true;
	return 0;
}

/* The socket was only the relay's. The lifeline takes its place, as a doorbell and until it too is closed. */
static bool falls_back_on_lifeline(struct connection *client)
{
	if (client->state != LIVE || !client->has_lifeline || client->mailbox_fd < 0)
		return false;
	client->fd = client->mailbox_fd;
	client->mailbox_fd = -1;
	/* If that fails, the client is never swept, which is the lesser harm. */
	events_watch(client->fd, client);
	mailbox_watch(client);
	return true;
}

/* This may free @connection. */
void connection_hang_up(struct connection *connection)
{
	/* The other side may have kept a copy of our end, which would stay in the set. */
	epoll_ctl(keeper.epoll, EPOLL_CTL_DEL, connection->fd, NULL);
	close(connection->fd);
	if (falls_back_on_lifeline(connection))
		return;
	connection->has_hung_up = true;
	mailbox_unwatch(connection);

	if (connection->state == LIVE) {
		/* Its process may live long, and nothing else would finish the arena that it is freeing. */
		while (connection->call.ending)
			ozc_call_step(&connection->call);
		TAILQ_INSERT_TAIL(&lingering, connection, link);
		latest_linger_ns = oz_os_now_ns();
		return;
	}
	if (connection->state == STRANGER)
		stop_being_a_stranger(connection);
	else
		keeper.holders--;
	if (connection->state != LEAVING)
		connection_free(connection);
}

/* Sweep those that have hung up and can no longer run. Returns the ms until the next look, or -1. */
int clients_check_lingering(void)
{
	struct connection *next;

	for (struct connection *client = TAILQ_FIRST(&lingering); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client->mailbox && !client->has_lifeline && flock(client->mailbox_fd, LOCK_EX | LOCK_NB))
			continue;
		TAILQ_REMOVE(&lingering, client, link);
		client_leave(client);
		keeper.holders--;
	}
	if (TAILQ_EMPTY(&lingering))
		return -1;
	return (int)min_t(u64, FIRST_POLL_MS + (oz_os_now_ns() - latest_linger_ns) / 2000000, LAST_POLL_MS);
}
