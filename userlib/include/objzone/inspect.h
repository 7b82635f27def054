/* SPDX-License-Identifier: MIT */
/*
 * Looking at zones, clients and blocks, for tools and debugging.
 *
 * A foreach function calls @visit for each item, and stops when that returns
 * something other than 0. It returns that value, 0 at the end, or -1 on failure.
 * No lock is held during @visit, which may call the library.
 */
#ifndef OBJZONE_INSPECT_H
#define OBJZONE_INSPECT_H

#include <objzone.h>

OZ_BEGIN_

/* What may be wrong with a zone that is listed. Its @clients and @resident_bytes are then unknown. */
#define OZ_STUCK	0x20000U	/* its keeper does not answer, or has died with its standby */
#define OZ_LOST		0x40000U	/* it was kept, but its bytes are gone; oz_remove() frees the name */

/* Why a zone has its back end. All but the first are a keeper's. */
enum oz_backend_reason {
	OZ_REASON_MODULE = 1,	/* the module is loaded, which makes it the default */
	OZ_REASON_NO_MODULE,	/* it was not loaded, or its device was hidden */
	OZ_REASON_NO_ACCESS,	/* its creator was not allowed to open the device */
	OZ_REASON_FLAG,		/* its creator gave OZ_KEEPER */
	OZ_REASON_ENVIRONMENT,	/* its creator had OBJZONE_BACKEND=keeper */
	OZ_REASON_WINDOWS,	/* its creator was a Windows program */
};

/**
 * struct oz_zone_info - a zone, as seen from outside
 * @size: in bytes
 * @resident_bytes: its pages that are in memory
 * @flags: OZ_PRIVATE, OZ_KEEP, OZ_COMMIT, OZ_STUCK, OZ_LOST
 * @clients: the number of clients
 * @name: empty for the default zone and private ones. Raw ioctls can put any
 *	bytes here, so escape it before printing.
 * @backend: OZ_MODULE or OZ_KEEPER
 * @reason: an enum oz_backend_reason, which may gain values, or 0 if none applies
 * @reserved: zero
 */
struct oz_zone_info {
	uint64_t size;
	uint64_t resident_bytes;
	uint32_t flags;
	uint32_t clients;
	char name[OZ_NAME_MAX + 1];
	uint32_t backend;
	uint32_t reason;
	uint64_t reserved[3];
};

/**
 * struct oz_client_info - a client of a zone
 * @id: its oz_client_id()
 * @flags: 0 or OZ_RDONLY
 * @pid: the process that made it, or 0 if that is in another pid namespace
 * @width: that process's word size, 32 or 64
 * @reserved: zero
 */
struct oz_client_info {
	uint32_t id;
	uint32_t flags;
	int32_t pid;
	uint32_t width;
	uint32_t reserved[4];
};

/* The library assigns every type above OZ_TYPE_MAX. These two are objects like any other. */
#define OZ_TYPE_ALIGNED	0x8000U	/* plus n: plain bytes, at a multiple of 1 << n */
#define OZ_IS_TYPE_ALIGNED(type) ((type) - OZ_TYPE_ALIGNED <= 16U)
#define OZ_TYPE_GROUP	0xfd00U	/* see <objzone/pool.h> */
#define OZ_TYPE_STUB	0xfd01U
#define OZ_TYPE_PARCEL	0xfd02U	/* what a linked call or a refresh carries beyond its message */
#define OZ_TYPE_UNFINISHED 0xfd03U	/* a new object, until it has been cleared */

/* From this type up, a block is the library's own, and a free of it fails with EACCES. */
#define OZ_TYPE_LIBRARY	0xfe00U
#define OZ_TYPE_BODY	0xfe00U	/* of a stub that is swapped in */
#define OZ_TYPE_STORAGE	0xfe01U	/* the contents of a container */
#define OZ_TYPE_LOG	0xfe02U	/* part of the log of a thread's transactions */
#define OZ_TYPE_ARENA	0xfe03U	/* empty; each arena owns one */
#define OZ_TYPE_POOL	0xfffcU

/* A zone has no such blocks. Saves of versions 1 and 2 have the first and the last. */
#define OZ_TYPE_SYMBOL	0xfffdU
#define OZ_TYPE_PORT	0xfffeU
#define OZ_TYPE_RECORD	0xffffU

enum oz_block_status {
	OZ_BLOCK_LIVE = 1,
	OZ_BLOCK_CACHED = 2,	/* freed, but held back; what threads cache shows as gaps */
	OZ_BLOCK_DAMAGED = 3,	/* its header was overwritten */
	OZ_BLOCK_ORPHAN = 4,	/* its owner is neither a client nor an arena */
};

/**
 * struct oz_block_info - a range of a zone that is not free
 * @object: the handle of its payload
 * @offset: where it starts, with its header
 * @length: header, payload and padding
 * @status: an enum oz_block_status
 * @size: of a live object
 * @type: of a live object, or 0
 * @serial: of a live object: the high half of its ref
 * @owner: the client that owns or caches it, its arena, or 0
 * @reserved: zero
 */
struct oz_block_info {
	oz_handle object;
	uint32_t offset;
	uint32_t length;
	uint32_t status;
	uint32_t size;
	uint32_t type;
	uint32_t serial;
	uint32_t owner;
	uint32_t reserved[4];
};

/**
 * oz_zone_foreach() - visit this user's default and named zones, oldest first
 * @visit: the function
 * @arg: its last argument
 *
 * Return: see above.
 */
OZ_API int oz_zone_foreach(int (*visit)(const struct oz_zone_info *zone, void *arg), void *arg);

/**
 * oz_client_foreach() - visit a zone's clients in order of id
 * @zone: the zone
 * @visit: the function
 * @arg: its last argument
 *
 * Return: see above.
 */
OZ_API int oz_client_foreach(struct oz_zone *zone,
			     int (*visit)(const struct oz_client_info *client, void *arg),
			     void *arg);

/**
 * oz_block_foreach() - visit a zone's blocks in order of address
 * @zone: the zone. Blocks that come or go meanwhile may or may not be visited.
 * @visit: the function
 * @arg: its last argument
 *
 * Return: see above.
 */
OZ_API int oz_block_foreach(struct oz_zone *zone,
			    int (*visit)(const struct oz_block_info *block, void *arg), void *arg);

/**
 * oz_block_at() - find the block that holds a byte
 * @zone: the zone
 * @handle: of the byte, such as a field's handle
 * @block: the result
 *
 * Return: 0, or -1 with errno ENOENT (free space) or ERANGE (outside the zone).
 */
OZ_API int oz_block_at(struct oz_zone *zone, oz_handle handle, struct oz_block_info *block);

/**
 * oz_core_include() - have this process's core file hold the part of a zone that is in use now
 * @zone: the zone, which a core file otherwise leaves out
 *
 * This call is async-signal-safe, so that a crash handler can make it. It leaves no message.
 *
 * Return: 0, or -1 with errno ENOTSUP for a view.
 */
OZ_API int oz_core_include(struct oz_zone *zone);

/**
 * oz_printable() - make text from a zone safe to show
 * @text: any bytes
 *
 * Return: a copy for free() or oz_string_free(), in which each byte that is not printable UTF-8 is
 * written as \xNN; or NULL when out of memory.
 */
OZ_API char *oz_printable(const char *text);

OZ_END_

#endif /* OBJZONE_INSPECT_H */
