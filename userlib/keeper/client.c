// SPDX-License-Identifier: MIT
/* The life of a connection, and of the client that it stands for. */
#include <fcntl.h>
#include <linux/magic.h>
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
static struct connection *clients[1 + MAX_CLIENTS];
static u32 nr_strangers, nr_clients, nr_lifelines;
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

/* NULL if there is none. */
struct connection *client_in(u32 slot)
{
	return clients[slot];
}

/* Bring its record up to date, as part of the current piece of work. */
void client_record(const struct connection *client)
{
	const struct client_record record = {
		.head = { client->core.owner.id, client->state, 0 },
		.pid = client->pid,
		.owner = owner_record_of(&client->core.owner),
		.taken = client->taken,
		.progress = client->progress,
		.arena = client->call.ending ? client->call.ending->id : 0,
		.width = client->core.width,
		.readonly = client->core.readonly,
		.may_publish = client->may_publish,
		.by_name = client->by_name,
		.has_mailbox = !!client->mailbox,
		.has_lifeline = client->has_lifeline,
	};

	ledger_write(record_at(CLIENTS, client->slot), &record, sizeof(record));
}

static void client_free(struct connection *client)
{
	record_free(CLIENTS, client->slot);
	ledger_commit();
	mailbox_destroy(client);
	release_fds(client->slot);
	clients[client->slot] = NULL;
	nr_clients--;
	nr_lifelines -= client->has_lifeline;
	free(client);
}

/* Count a connection that has its slot and its state. */
void client_enlist(struct connection *client)
{
	clients[client->slot] = client;
	nr_clients++;
	nr_lifelines += client->has_lifeline;
	keeper.holders++;
	keeper.about.clients += client->state == LIVE;
}

/* Make a stranger a client. Each takes two descriptors and its lifeline, and some must be left for saying no. */
int client_join(struct connection *client, u32 width, bool readonly)
{
	u32 fds = 2 * nr_clients + nr_lifelines + most_strangers() + OWN_FDS;
	int ret;

	if (nr_clients >= MAX_CLIENTS || (nr_clients && fds >= (u32)getdtablesize()))
		return -EUSERS;
	client->core.width = width == 32 ? 32 : 64;
	client->core.readonly = readonly;
	client->core.has_protocol = true;
	ret = ozc_client_attach(&client->core, &keeper.core);
	if (ret)
		return ret;

	stop_being_a_stranger(client);
	client->state = LIVE;
	client->slot = record_add(CLIENTS);
	hold_fd(client->slot, CLIENT_SOCKET, client->fd);
	client_enlist(client);
	notify_pollers();
	return 0;
}

/* It may have written its id into the zone, without waiting for its MARK. */
static void note_active(const struct connection *client)
{
	if (client->state == LIVE && !client->core.readonly)
		keeper.core.last_active = max(keeper.core.last_active, client->core.owner.id);
}

/* It has set its mailbox's @has_missed. A reader can wake nobody else. */
void client_catch_up(struct connection *client)
{
	note_active(client);
	ledger_commit();
	client->mailbox->has_missed = false;
	notify_again(client);
	if (client->core.readonly)
		return;
	sleepers_wake_all();
	for (u32 slot = 1; slot <= books()->tables[CLIENTS].count; slot++) {
		if (clients[slot])
			notify(clients[slot]);
	}
}

/* Start the sweep of a LIVE client, whose process will not use its caches again. */
void client_leave(struct connection *client)
{
	client->state = LEAVING;
	sleepers_forget(client);
	TAILQ_INSERT_TAIL(&sweeps, client, link);
	keeper.sweeps_begun++;
	keeper.about.clients--;
	client_record(client);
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

		if (!ret)
			client->state = GONE;
		client_record(client);
		ledger_commit();
		if (ret)
			continue;
		TAILQ_REMOVE(&sweeps, client, link);
		stop_polling(client);
		if (client->has_hung_up)
			client_free(client);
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
	hold_fd(client->slot, CLIENT_LIFELINE, fd);
	client->has_lifeline = true;
	nr_lifelines++;
	return 0;
}

/* The socket was only the relay's. The lifeline takes its place, as a doorbell and until it too is closed. */
static bool falls_back_on_lifeline(struct connection *client)
{
	if (client->state != LIVE || !client->has_lifeline || client->fd == held_fd(client->slot, CLIENT_LIFELINE))
		return false;
	client->fd = held_fd(client->slot, CLIENT_LIFELINE);
	/* If that fails, the client is never swept, which is the lesser harm. */
	events_watch(client->fd, client);
	mailbox_watch(client);
	return true;
}

/* This may free @connection. A client's socket stays open until then, so a successor sees the hang-up too. */
void connection_hang_up(struct connection *connection)
{
	events_unwatch(connection->fd);
	if (connection->state == STRANGER) {
		stop_being_a_stranger(connection);
		close(connection->fd);
		free(connection);
		return;
	}
	shutdown(connection->fd, SHUT_RDWR);
	if (falls_back_on_lifeline(connection))
		return;
	connection->has_hung_up = true;
	mailbox_unwatch(connection);
	if (connection->mailbox && (connection->mailbox->has_missed || connection->mailbox->posted != connection->taken))
		note_active(connection);

	if (connection->state == LIVE) {
		/* Its process may live long, and nothing else would finish the arena that it is freeing. */
		while (connection->call.ending) {
			ozc_call_step(&connection->call);
			client_record(connection);
			ledger_commit();
		}
		TAILQ_INSERT_TAIL(&lingering, connection, link);
		latest_linger_ns = oz_os_now_ns();
		return;
	}
	keeper.holders--;
	if (connection->state == GONE)
		client_free(connection);
}

static bool can_still_run(const struct connection *client)
{
	return client->mailbox && !client->has_lifeline && flock(held_fd(client->slot, CLIENT_MAILBOX), LOCK_EX | LOCK_NB);
}

/* Sweep those that have hung up and can no longer run. Returns the ms until the next look, or -1. */
int clients_check_lingering(void)
{
	struct connection *next;

	for (struct connection *client = TAILQ_FIRST(&lingering); client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (can_still_run(client))
			continue;
		TAILQ_REMOVE(&lingering, client, link);
		client_leave(client);
		keeper.holders--;
	}
	if (TAILQ_EMPTY(&lingering))
		return -1;
	return (int)min_t(u64, FIRST_POLL_MS + (oz_os_now_ns() - latest_linger_ns) / 2000000, LAST_POLL_MS);
}

/* In a new standby, which has no mailbox mapped, and keeps only the descriptors of clients. */
void clients_forget(void)
{
	for (struct connection *next, *stranger = TAILQ_FIRST(&strangers); stranger; stranger = next) {
		next = TAILQ_NEXT(stranger, link);
		close(stranger->fd);
		free(stranger);
	}
	/* The keeper is changing the ledger meanwhile, so its count of records is no guide. */
	for (u32 slot = 1; nr_clients; slot++) {
		if (!clients[slot])
			continue;
		sleepers_forget(clients[slot]);
		stop_polling(clients[slot]);
		free(clients[slot]);
		clients[slot] = NULL;
		nr_clients--;
	}
	TAILQ_INIT(&strangers);
	TAILQ_INIT(&lingering);
	TAILQ_INIT(&sweeps);
	LIST_INIT(&keeper.watched);
	nr_strangers = nr_lifelines = keeper.holders = 0;
	keeper.sweeps_begun = keeper.sweeps_ended = 0;
}
