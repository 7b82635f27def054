/* SPDX-License-Identifier: MIT */
/*
 * What the library and objzone-keeper say to each other. Every struct has one layout in all
 * widths. Each side refuses one with another OBJZONE_PROTOCOL. So that it can name both, a
 * hello begins with its version and its command in every protocol, and a welcome with its version.
 *
 * A client is a SOCK_SEQPACKET socket. It carries the few requests that pass descriptors, and
 * single bytes: a doorbell towards the keeper, and notice of peer events towards the client.
 * All other requests go through the client's mailbox, which is shared memory.
 *
 * Commands have the numbers and the arguments of the core's table, where there is one.
 * Errors have the numbers of Linux.
 */
#ifndef OZ_ZONE_PROTOCOL_H
#define OZ_ZONE_PROTOCOL_H

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "core/command.h"

/* The commands that the module has no need of. */
#define OZ_KEEPER_ATTACH	_IO('K', 0x10)
#define OZ_KEEPER_SLEEP		_IOW('K', 0x11, struct oz_sleep)
#define OZ_KEEPER_LEAVE		_IO('K', 0x12)

/**
 * struct oz_hello - a request on a socket
 * @version: the sender's OBJZONE_PROTOCOL
 * @command: see below
 * @width: the word size of the sender's process
 * @reason: for a new zone, an enum oz_backend_reason
 * @bind: the name and the flags, for any command that has them
 * @zone_id: for REMOVE, 0 or the one zone that is meant, so that a second try spares a newer one
 *
 * On a new keeper's standard input, with the directory of names passed unless the zone is private:
 *	BIND	creates the zone, or takes it out of its file.
 *	INFO and REMOVE are for a name at which nobody listens, and that keeper then ends.
 *	They give -EADDRINUSE if somebody does, -EBUSY if the clients of a dead keeper still
 *	hold the name, -EOWNERDEAD for a lost zone, and -EMEDIUMTYPE for another protocol's.
 * On a connection to a zone's name:
 *	BIND	joins the zone. INFO and REMOVE make no client, and end the connection.
 *	INFO has the name's file in place of the name, here and above.
 * On a client's socket:
 *	MINT	passes the keeper's end of a new socket, where the answer then goes. That end
 *		has no name, and the client's must have an abstract one.
 *	PUBLISH	passes the directory for the name, and is answered with the name's file.
 *	ATTACH	may pass a lifeline, and is answered with the descriptors of enum oz_attachment.
 *
 * If the keeper dies, a connection that is no client yet ends, and has to be made again. Any
 * other request is answered by its successor, and so may be answered twice.
 */
struct oz_hello {
	uint32_t version;
	uint32_t command;
	uint32_t width;
	uint32_t reason;
	struct objzone_bind bind;
	__aligned_u64 zone_id;
};

/* The answer, with the keeper's own @version, and the @command of the request. */
struct oz_welcome {
	uint32_t version;
	int32_t result;
	uint32_t reason;
	uint32_t command;
	struct objzone_info info;
};

/*
 * The mailbox's descriptor holds a flock(). The client maps it and closes it, so the lock lasts
 * exactly as long as the process can use its caches, whatever becomes of the socket.
 *
 * A Windows process cannot hold that lock. It passes a *lifeline* instead: the reading end of a
 * pipe, to which only it can write. If the socket closes first, that pipe becomes the doorbell.
 *
 * Only a zone with a name passes that name's file. Its flock() keeps a new zone from the name.
 */
enum oz_attachment { OZ_FD_ZONE, OZ_FD_LEDGER, OZ_FD_MAILBOX, OZ_FD_NAME, OZ_ATTACHMENTS };

/*
 * The ledger is a file that only the keeper and its standby can write. It is valid at every
 * instruction, so that clients can save the zone even if both die. This is how it begins.
 */
struct oz_ledger {
	struct objzone_anchor anchor;
	_Atomic uint32_t names_added;
	uint32_t reserved[7];

	/* These are as in struct objzone_stat, and cover every request that has been answered. */
	uint32_t last_client;
	uint32_t last_serial;
	_Atomic uint32_t high_water;
	uint32_t name_records;
	_Atomic uint32_t journal_length;
	/* It changes whenever the keeper gets anything done. */
	_Atomic uint32_t heartbeat;
};

/* Where the rest lies in the ledger. Any page size divides these. */
#define OZ_LEDGER_BLOCK_MAP	0x10000U
#define OZ_LEDGER_NAMES		0x2020000U
#define OZ_LEDGER_JOURNAL	0x13020000U

/* The kinds of entry besides those of enum ozc_change. */
enum { OZ_SWAPPED_HEADER = OZC_RELEASE + 1, OZ_WROTE_LEDGER };

/*
 * An entry of the journal, which has what the keeper has changed in its unfinished piece of work,
 * oldest first. The last may not have happened, or only in part.
 */
struct oz_change {
	uint32_t kind;
	uint32_t at;		/* a granule of the zone, or the index of a 64-bit word of the ledger */
	union {
		struct {
			uint32_t granules;
			uint32_t count;
		};
		struct {
			_Alignas(8) uint64_t old_word;
			uint64_t new_word;
		};
	};
};

/* A record is in use while its @ref is not 0. They are in no order, and may be stale. */
struct oz_name_record {
	_Alignas(8) _Atomic uint64_t ref;
	uint32_t space;
	uint32_t next_free;
	char name[OBJZONE_NAME_SIZE];
};

/*
 * A thread that is to sleep puts a ticket in a free one of the mailbox's sleeper words, posts
 * this, and waits for the word to change. The keeper swaps the ticket for OZ_WOKEN plus an errno
 * or 0. A thread that gives up swaps it for 0, so exactly one of the two succeeds.
 */
struct oz_sleep {
	struct objzone_wait wait;	/* the deadline is the client's own affair */
	uint32_t sleeper;
	uint32_t ticket;
	uint32_t is_for_name;		/* the word is the ledger's names_added, and not the zone's */
	uint32_t reserved;
};

#define OZ_TICKET	0x80000000U	/* set in every ticket */
#define OZ_WOKEN	1U

struct oz_request {
	_Alignas(64) uint32_t command;
	uint32_t reserved;
	union {
		union ozc_arguments args;
		struct oz_sleep sleep;
		/* A flush has no reply, so its handles cannot wait in the mailbox's one array. */
		struct {
			struct objzone_batch flush;
			uint32_t handles[OBJZONE_MAX_FLUSH];
		};
	};
};

/* The arrays that are too long for a request. Only the newest request can have one. */
union oz_items {
	struct objzone_block blocks[OBJZONE_SAFE_BATCH];
	struct objzone_extent extents[OBJZONE_SAFE_BATCH];
	struct objzone_alloc allocs[OBJZONE_SAFE_BATCH];
	struct objzone_free frees[OBJZONE_SAFE_BATCH];
	struct objzone_run runs[OBJZONE_SAFE_BATCH];
	struct objzone_cell cells[OBJZONE_SAFE_BATCH];
};

/* Whether a client has to ring the doorbell after it has posted a request. */
enum oz_attention {
	OZ_UNWATCHED,	/* always */
	OZ_ASLEEP,	/* unless the request can wait until anyone next makes a call */
	OZ_AWAKE,	/* never */
};

#define OZ_REQUESTS	32U
#define OZ_SLEEPERS	1024U

/**
 * struct oz_mailbox - a client's requests, which the keeper takes in order
 * @posted: how many the client has posted
 * @client_cpu: where it ran then. Spinning is no use on the CPU that the other side needs.
 * @is_waiting: it sleeps on @taken, as a futex, until that equals @posted
 * @has_missed: it has given up posting a request, since the keeper was stuck. The keeper then does
 *	all that a WAKE, a RING or a MARK could have done for others.
 * @reserved_for_client: zeros, which give each side a cache line of its own
 * @taken: how many the keeper has finished
 * @attention: an enum oz_attention
 * @keeper_cpu: where the keeper last ran
 * @result: of the latest call
 * @reply: its arguments. A request itself stays as it is, in case a successor has to run it again.
 * @requests: a ring, by those counts
 * @items: the newest request's array
 * @sleepers: futexes; see struct oz_sleep
 *
 * Each side stores its own word and then loads the other's, all sequentially consistent. So the
 * keeper sees @posted or the client sees @attention, and likewise for @taken and @is_waiting.
 */
struct oz_mailbox {
	_Atomic uint32_t posted;
	_Atomic int32_t client_cpu;
	_Atomic uint32_t is_waiting;
	_Atomic uint32_t has_missed;
	uint32_t reserved_for_client[12];

	_Atomic uint32_t taken;
	_Atomic uint32_t attention;
	_Atomic int32_t keeper_cpu;
	int32_t result;
	union ozc_arguments reply;

	struct oz_request requests[OZ_REQUESTS];
	union oz_items items;
	_Atomic uint32_t sleepers[OZ_SLEEPERS];
};

_Static_assert(sizeof(struct oz_hello) == 304 && sizeof(struct oz_welcome) == 352 &&
	       sizeof(struct oz_ledger) == 3168 && sizeof(struct oz_name_record) == 272 &&
	       sizeof(struct oz_sleep) == 40 && sizeof(struct oz_request) == 576 &&
	       sizeof(struct oz_change) == 24 && sizeof(struct oz_mailbox) == 29120, "the protocol has one layout");

/* Where the array of a @request lies. */
static inline void *oz_items_of(struct oz_mailbox *mailbox, struct oz_request *request,
				const struct ozc_command *command)
{
	return command->number == OBJZONE_IOC_FLUSH ? (void *)request->handles : &mailbox->items;
}

/* The client waits for the result of every other command. Those are the *calls*. */
static inline _Bool oz_has_no_reply(uint32_t command)
{
	return command == OBJZONE_IOC_FLUSH || command == OZ_KEEPER_SLEEP;
}

#define OZ_SOCKET_NAME_SIZE 17

/* A name has a socket while a keeper serves it, and a file whose name is a dot and the socket's. */
#define OZ_NAME_FILE_SIZE (1 + OZ_SOCKET_NAME_SIZE)

/* A zone's name may be longer than a socket's, and hold any byte. So the file has its FNV-1a hash. */
static inline void oz_socket_name(char file[OZ_SOCKET_NAME_SIZE], const char *name)
{
	unsigned long long hash = 0xcbf29ce484222325;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
	snprintf(file, OZ_SOCKET_NAME_SIZE, "%016llx", hash);
}

static inline _Bool oz_is_socket_name(const char *file)
{
	return strspn(file, "0123456789abcdef") == OZ_SOCKET_NAME_SIZE - 1 && !file[OZ_SOCKET_NAME_SIZE - 1];
}

#endif /* OZ_ZONE_PROTOCOL_H */
