/* SPDX-License-Identifier: MIT */
/*
 * objzone-keeper: kmod/core as a process, for one zone. It has one thread, and after its start it
 * waits only in epoll. Clients can change a mailbox at any time, so each request is copied once
 * and then checked. zone/backend/protocol.h has what is said.
 */
#ifndef KEEPER_H
#define KEEPER_H

#include <sys/queue.h>
#include <sys/types.h>

#include "zone/backend/protocol.h"

/* The module's default. */
#define MAX_CLIENTS		16384U

/* The steps of long work between two looks at the mailboxes: about a thousand blocks. */
#define SWEEP_STEPS		4

/* Connections that have not yet said what they want. One more ends the oldest. */
#define MAX_STRANGERS		256U

enum state {
	STRANGER,
	LIVE,
	LEAVING,	/* its sweep is under way */
	GONE,		/* no client, but a child of fork() may yet mint one on the socket */
};

struct sleeper;

/**
 * struct connection - a socket, and the client that it may stand for
 * @core: valid unless it is a STRANGER
 * @state: see above
 * @fd: the socket
 * @pid: the process that made the socket
 * @has_hung_up: the socket is closed. The client is LIVE for as long as its process can run.
 * @may_publish: it made a private zone that has no name yet
 * @by_name: it joined or made the zone by name
 * @is_notified: it has been sent a byte for peer events, and has not acknowledged
 * @mailbox: NULL until it attaches
 * @mailbox_fd: for testing the lock. With @has_lifeline it is that pipe, and then -1 once it has become @fd.
 * @has_lifeline: it is a Windows process
 * @attention: as last stored in @mailbox; it is in the list of watched ones unless OZ_UNWATCHED
 * @taken: the keeper's own count of requests
 * @noted: how many had been posted when this round began
 * @idle_rounds: since it last posted
 * @has_begun: the oldest request has been tried already, and the next four are its state
 * @sweeps_awaited: how many had begun when that was first tried
 * @call: how far it has come
 * @args: the copy of its arguments
 * @items: and of its array
 * @sleepers: NULL until one of its threads sleeps
 * @link: in the queue of strangers, of those that linger, or of sweeps
 * @watched: see @attention
 * @poller: in the list of those to notify of the next arrival or departure, if @is_poller
 * @is_poller: see @poller
 */
struct connection {
	struct ozc_client core;
	enum state state;
	int fd;
	pid_t pid;
	bool has_hung_up;
	bool may_publish;
	bool by_name;
	bool is_notified;

	struct oz_mailbox *mailbox;
	int mailbox_fd;
	bool has_lifeline;
	enum oz_attention attention;
	u32 taken;
	u32 noted;
	u32 idle_rounds;
	bool has_begun;
	u64 sweeps_awaited;
	struct ozc_call call;
	union ozc_arguments args;
	union oz_items items;
	struct sleeper *sleepers;

	TAILQ_ENTRY(connection) link;
	LIST_ENTRY(connection) watched;
	LIST_ENTRY(connection) poller;
	bool is_poller;
};

/**
 * struct keeper - the zone
 * @core: its blocks, names and clients
 * @base: its bytes
 * @ledger: the whole file
 * @zone_fd: for writers
 * @readonly_fd: for readers
 * @ledger_fd: for both
 * @about: its id, size, flags, name and number of clients
 * @reason: why it is in a keeper, as its creator said
 * @holders: the connections that keep it from ending
 * @sweeps_begun: and @sweeps_ended, which do so in the same order
 * @sweeps_ended: see @sweeps_begun
 * @watched: the clients whose mailboxes it looks at
 * @epoll: where the keeper waits
 */
struct keeper {
	struct ozc_zone core;
	char *base;
	struct oz_ledger *ledger;
	int zone_fd;
	int readonly_fd;
	int ledger_fd;
	struct objzone_zone about;
	u32 reason;
	u32 holders;
	u64 sweeps_begun;
	u64 sweeps_ended;
	LIST_HEAD(, connection) watched;
	int epoll;
};

extern struct keeper keeper;

static inline bool zone_has_ended(void)
{
	return !keeper.holders && !(keeper.about.flags & OBJZONE_KEEP);
}

/* client.c */
struct connection *connection_add(int fd);
void connection_hang_up(struct connection *connection);
int client_take_lifeline(struct connection *client, int passed);
int client_join(struct connection *client, u32 width, bool readonly);
void client_leave(struct connection *client);
int clients_check_lingering(void);
void clients_sweep(void);

/* command.c */
void describe(const struct connection *connection, struct objzone_info *info);
bool request_run(struct connection *client, struct oz_request *request, u32 number);

/* events.c */
int events_init(void);
int events_watch(int fd, struct connection *connection);
void stop_polling(struct connection *client);
void notify_pollers(void);
int client_acknowledge(struct connection *client);

/* hello.c */
void hello_receive(struct connection *connection);

/* ledger.c */
void ledger_settle(void);

/* listener.c */
int listener_publish(int directory, const char *name);
void listener_keep(void);
void listener_unlink(void);
void listener_remove(void);
void listener_handle_events(void);

/* loop.c */
void loop_run_once(bool may_sleep);

/* mailbox.c */
int mailbox_create(struct connection *client);
void mailbox_destroy(struct connection *client);
void mailbox_watch(struct connection *client);
void mailbox_unwatch(struct connection *client);
void set_attention(struct connection *client, enum oz_attention attention);

/* memory.c */
int shared_file_create(const char *name, u64 size, void **address);
int reopen(int fd, int flags);
int zone_create(const struct objzone_bind *bind);
u64 zone_resident_bytes(void);

/* serve.c */
bool mailboxes_note(void);
bool mailboxes_prepare_to_sleep(void);
bool mailboxes_serve(void);

/* wait.c */
void futex_wake(_Atomic uint32_t *word);
void sleeper_add(struct connection *client, const struct oz_sleep *args);
int sleepers_wake(const struct objzone_wake *args);
void sleepers_wake_for_name(void);
void sleepers_wake_all(void);
void sleepers_forget(struct connection *client);

#endif /* KEEPER_H */
