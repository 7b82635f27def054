/* SPDX-License-Identifier: MIT */
/*
 * What objzone.dll and its relay say to each other.
 *
 * A Windows program in Wine can use files and pipes, but has no Unix sockets, futexes or children
 * that it could wait for. So it starts "objzone-keeper --relay FILE", which makes the calls of
 * os/private.h that need those, and holds their descriptors. The DLL opens a descriptor for itself
 * by its path in /proc.
 *
 * A *line* is two pipes and a thread of the relay, and carries one call at a time. The first
 * line ends with the Windows process, and the relay with it.
 *
 * The DLL refuses a relay whose greeting, which is the same in every protocol, has another
 * OBJZONE_PROTOCOL than its own.
 */
#ifndef OZ_OS_RELAY_H
#define OZ_OS_RELAY_H

#include <stdint.h>

#include <objzone_private.h>

#define OZ_RELAY_MOST_BYTES	(256U << 10)

/* In place of a descriptor to pass: the reading end of a new pipe. The result is then its other end. */
#define OZ_RELAY_LIFELINE	(-2)

/* What the relay writes to FILE: its pid, and the DLL's ends of the first line. */
struct oz_relay_greeting {
	uint32_t version;
	int32_t pid;
	int32_t requests;
	int32_t answers;
};

/*
 * Most are the function of that name in os/private.h. Before the arrow are the numbers and the
 * bytes of the request, and after it those of the answer. Strings end in a zero.
 */
enum oz_relay_call {
	OZ_RELAY_PING,
	OZ_RELAY_OPEN_LINE,		/* -> requests, answers */
	OZ_RELAY_SET_DIRECTORY,		/* OBJZONE_DIR; only before a second line is opened */
	OZ_RELAY_CLOSE,			/* fd */
	OZ_RELAY_FIND_HOLE,		/* fd, offset, length -> offset, length */
	OZ_RELAY_MAP,			/* fd, size -> address */
	OZ_RELAY_UNMAP,			/* address, size */
	OZ_RELAY_SHARED_WAIT,		/* address, value, nanoseconds */
	OZ_RELAY_CHANNEL_CREATE,	/* whether it has another end -> that end */
	OZ_RELAY_CHANNEL_CONNECT,	/* fd, directory; file */
	OZ_RELAY_CHANNEL_SEND,		/* fd, passed; message */
	OZ_RELAY_CHANNEL_AWAIT,		/* fd, timeout_ms */
	OZ_RELAY_CHANNEL_RECEIVE,	/* fd, size, whether to take descriptors -> four of them; message */
	OZ_RELAY_CHANNEL_RING,		/* fd */
	OZ_RELAY_CHANNEL_IS_DOWN,	/* fd */
	OZ_RELAY_DIRECTORY_OPEN,	/* may_create -> path */
	OZ_RELAY_DIRECTORY_LIST,	/* fd -> files */
	OZ_RELAY_KEEPER_START,		/* channel */
	OZ_RELAY_MODULE_HAS_ZONE,	/* name */
	OZ_RELAY_CHILD_START,		/* zone_fd, parent; working directory, arguments -> child, pid */
	OZ_RELAY_CHILD_RECEIVE,		/* child, size, timeout_ms -> report */
	OZ_RELAY_CHILD_KILL_DESCENDANT,	/* child, pid */
	OZ_RELAY_CHILD_KILL,		/* child -> status, signal; the signal's name */
	OZ_RELAY_CHILD_RELEASE,		/* child */
};

/**
 * struct oz_relay_message - a request or its answer
 * @code: an enum oz_relay_call; in the answer, the result, which may be a negative errno of Linux
 * @size: of the bytes that follow, up to OZ_RELAY_MOST_BYTES
 * @numbers: see the calls
 */
struct oz_relay_message {
	int32_t code;
	uint32_t size;
	int64_t numbers[4];
};

_Static_assert(sizeof(struct oz_relay_message) == 40, "the protocol has one layout");

#endif /* OZ_OS_RELAY_H */
