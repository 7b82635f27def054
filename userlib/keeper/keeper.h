/* SPDX-License-Identifier: MIT */
/*
 * objzone-keeper: kmod/core as a process, for one zone. It has one thread, and after its start it
 * waits only in epoll. Clients can change a mailbox at any time, so each request is copied once
 * and then checked. zone/backend/protocol.h has what is said, and ledger.h what outlasts a kill.
 */
#ifndef KEEPER_H
#define KEEPER_H

#include <sys/queue.h>
#include <sys/un.h>

#include "ledger.h"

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

/* What a descriptor that the standby shares is for. A client's slot is the number of its record. */
enum role {
	CLIENT_SOCKET, CLIENT_MAILBOX, CLIENT_LIFELINE, ROLES,
	NAME_SOCKET = 0, NAME_DIRECTORY, NAME_FILE,
};

#define LISTENER_SLOT 0

struct sleeper;

/**
 * struct connection - a socket, and the client that it may stand for
 * @core: valid unless it is a STRANGER
 * @state: see above
 * @slot: the number of its record, unless it is a STRANGER
 * @fd: the socket, or after that has closed, its lifeline
 * @socket_id: 0, or the oz_os_file_id() of the socket if it is from an earlier keeper
 * @is_inherited: that keeper may have done the work of its next message
 * @pid: the process that made the socket
 * @has_hung_up: the socket is closed. The client is LIVE for as long as its process can run.
 * @may_publish: it made a private zone that has no name yet
 * @by_name: it joined or made the zone by name
 * @is_notified: it has been sent a byte for peer events, and has not acknowledged
 * @mailbox: NULL until it attaches
 * @has_lifeline: it is a Windows process
 * @attention: as last stored in @mailbox; it is in the list of watched ones unless OZ_UNWATCHED
 * @taken: the keeper's own count of requests
 * @progress: how many items of the oldest are finished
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
	u32 slot;
	int fd;
	u64 socket_id;
	bool is_inherited;
	pid_t pid;
	bool has_hung_up;
	bool may_publish;
	bool by_name;
	bool is_notified;

	struct oz_mailbox *mailbox;
	bool has_lifeline;
	enum oz_attention attention;
	u32 taken;
	u32 progress;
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
 * @is_standby: this process only waits for the keeper's death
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
	bool is_standby;
};

/* What the file of a name says, if nobody listens there. */
enum name_state {
	NAME_FREE,
	NAME_HELD,	/* by the clients of a keeper that has died with its standby */
	NAME_LOST,	/* a kept zone was there, and was not stored */
	NAME_STORED,
	NAME_FOREIGN,	/* it is from another protocol */
};

/* A zone is stored under this longer name until it is whole. */
#define DRAFT_SUFFIX ".new"

/* How the file of a name begins. */
struct name_head {
	u32 protocol;
	u32 is_stored;
	struct identity identity;
};

/**
 * struct name - a name in a directory, during this keeper's turn at it
 * @directory: a descriptor, like the next two, or -1
 * @turn: holds the lock that keeps rivals waiting
 * @fd: the name's file
 * @file: what that is called
 * @head: how it begins, or zeros
 * @state: what it says
 * @has_listener: another keeper serves the name
 */
struct name {
	int directory;
	int turn;
	int fd;
	char file[OZ_NAME_FILE_SIZE];
	struct name_head head;
	enum name_state state;
	bool has_listener;
};

extern struct keeper keeper;

static inline struct books *books(void)
{
	return (struct books *)((char *)keeper.ledger + LEDGER_BOOKS);
}

/* The socket that goes with the @file of a name. */
static inline const char *socket_of(const char *file)
{
	return file + 1;
}

static inline u64 ns_after(int ms)
{
	return oz_os_now_ns() + (u64)ms * 1000000;
}

static inline int ms_until(u64 ns)
{
	u64 now = oz_os_now_ns();

	return ns > now ? (int)DIV_ROUND_UP(ns - now, 1000000) : 0;
}

/* Of two timeouts, where -1 stands for none. */
static inline int shorter_ms(int one, int other)
{
	return (int)min((unsigned int)one, (unsigned int)other);
}

static inline bool zone_has_ended(void)
{
	return !keeper.holders && !(keeper.about.flags & OBJZONE_KEEP);
}

/* Both files are mapped by now. */
static inline void core_init(u32 last_client, u32 last_serial)
{
	ozc_zone_init(&keeper.core, (u32)keeper.about.size, &keeper.ledger->anchor, last_client, last_serial);
	keeper.core.ledger = &ledger_ops;
}

/* Whether a zone that exists will do. */
static inline int check_join(const struct objzone_bind *bind)
{
	if (bind->flags & OBJZONE_EXCL)
		return -EEXIST;
	return bind->size > keeper.about.size ? -ERANGE : 0;
}

/* client.c */
struct connection *connection_add(int fd);
void connection_hang_up(struct connection *connection);
struct connection *client_in(u32 slot);
void client_enlist(struct connection *client);
int client_take_lifeline(struct connection *client, int passed);
int client_join(struct connection *client, u32 width, bool readonly);
void client_record(const struct connection *client);
void client_leave(struct connection *client);
void client_catch_up(struct connection *client);
int clients_check_lingering(void);
void clients_sweep(void);
void clients_forget(void);

/* command.c */
void describe(const struct connection *connection, struct objzone_info *info);
bool request_run(struct connection *client, struct oz_request *request, u32 number);

/* events.c */
int events_init(void);
int events_watch(int fd, struct connection *connection);
void events_unwatch(int fd);
void stop_polling(struct connection *client);
void notify(struct connection *client);
void notify_again(struct connection *client);
void notify_pollers(void);
int client_acknowledge(struct connection *client);

/* name/first.c */
int serve_first(struct connection *first, const struct oz_hello *hello, int directory);

/* hello.c */
void hello_receive(struct connection *connection);
bool hello_receive_first(struct connection *first);

/* standby/inherit.c */
int client_inherit(u32 slot);
struct connection *client_inherited_with(int socket);

/* name/listener.c */
int listener_file(char file[OZ_NAME_FILE_SIZE]);
int listener_start(struct name *name, const char *text);
int listener_inherit(void);
bool listener_check(void);
void listener_update(void);
void listener_keep(void);
int listener_share(void);
void listener_accept(void);
void listener_abandon(void);
void listener_remove(void);

/* loop.c */
void loop_run_once(int timeout_ms);

/* mailbox.c */
int mailbox_create(struct connection *client);
int mailbox_map(struct connection *client);
void mailbox_destroy(struct connection *client);
void mailbox_watch(struct connection *client);
void mailbox_unwatch(struct connection *client);
void set_attention(struct connection *client, enum oz_attention attention);

/* memory.c */
int shared_file_create(const char *name, u64 size);
int shared_file_map(int fd, u64 size, void **address);
int reopen(int fd, int flags);
int reopen_locked(int fd, int flags);
u64 resident_bytes(int fd);
u64 zone_resident_bytes(void);
int zone_map(void);
int zone_commit_memory(void);

/* message.c */
int message_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
ssize_t message_receive(int socket, void *bytes, size_t size, int *passed, int flags);

/* name/name.c */
struct sockaddr_un socket_address(int directory, const char *file);
int make_lasting(int directory, const char *file);
bool is_our_user(int fd);
bool is_deleted(int fd);
int name_open(struct name *name, int directory, const char *socket);
int name_refusal(const struct name *name);
void draft_delete(int directory, const char *file);
void name_delete(const struct name *name);
void name_close(struct name *name);
int name_file_create(int directory, const char *file);
int name_file_write(int fd, bool is_stored);

/* serve.c */
bool mailboxes_note(void);
bool mailboxes_prepare_to_sleep(void);
bool mailboxes_serve(void);

/* standby/standby.c */
int held_fd(u32 slot, enum role role);
void hold_fd(u32 slot, enum role role, int fd);
void release_fds(u32 slot);
int standby_due_in(void);
bool standby_fork(void);
void standby_watch(void);
void standby_check(void);
void standby_wait(void);
void standby_end(void);

/* name/store.c */
int zone_store_if_idle(void);
int zone_fetch(void);

/* standby/takeover.c */
int zone_rebuild(void);
int take_over(void);
void zone_forget(void);

/* wait.c */
void futex_wake(_Atomic uint32_t *word);
void sleeper_add(struct connection *client, const struct oz_sleep *args);
int sleepers_wake(const struct objzone_wake *args);
void sleepers_wake_for_name(void);
void sleepers_wake_all(void);
void sleepers_inherit(struct connection *client);
void sleepers_forget(struct connection *client);

#endif /* KEEPER_H */
