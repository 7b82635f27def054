/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The ABI of /dev/objzone, and the format of a zone. Every struct has one
 * layout in 32-bit and 64-bit programs. Fields named "reserved" must be zero.
 * Documentation/ioctl.rst describes each command and its errors.
 *
 * A 40-byte object in the block at offset 0x1000 of a zone mapped at BASE:
 *
 *	0x1000	header		16 bytes
 *	0x1010	payload		handle 0x1011, address BASE + 0x1011 - 1
 *	0x1018	its third int	handle 0x1019
 *	0x1040	the next block
 */
#ifndef _UAPI_LINUX_OBJZONE_H
#define _UAPI_LINUX_OBJZONE_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Undo a program's packing. With -fpack-struct gcc cannot, but nothing here is padded. */
#ifndef __KERNEL__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma pack(push, 8)
#endif

#define OBJZONE_DEVICE		"/dev/objzone"

#define OBJZONE_GRANULE		16U		/* blocks are multiples of this */
#define OBJZONE_MIN_BLOCK	32U
#define OBJZONE_ZONE_UNIT	0x10000U	/* zones are multiples of this */
#define OBJZONE_ZONE_MAX	0xffff0000U
#define OBJZONE_NAME_SIZE	256		/* with the terminating NUL */
#define OBJZONE_SAFE_BATCH	256U		/* max_batch is never lower */
#define OBJZONE_MAX_CLIENT	0x3fffffffU	/* the highest id that can be in a zone */
#define OBJZONE_SMALL_BLOCK	0x4000U		/* only longer blocks can be resized */
#define OBJZONE_REGION_SHIFT	16		/* a sweep reads whole regions of 64 KiB */

/*
 * Read-only clients take ordinary ids only up to OBJZONE_MAX_READER, so that they cannot
 * use them up. After that they get spare ids, in a cycle that passes over those in use.
 */
#define OBJZONE_MAX_READER	0x1fffffffU
#define OBJZONE_FIRST_SPARE	0x40000000U
#define OBJZONE_LAST_SPARE	0x7fffffffU

/* The spare id that comes after @id. The first comes after 0. */
static __inline__ __u32 objzone_next_spare(__u32 id)
{
	return id && id < OBJZONE_LAST_SPARE ? id + 1 : OBJZONE_FIRST_SPARE;
}

/*
 * An arena is an owner that is no client. Its id is from OBJZONE_FIRST_ARENA to OBJZONE_MAX_CLIENT.
 * In any one zone, only clients or only arenas ever have such ids.
 */
#define OBJZONE_FIRST_ARENA	0x30000000U
#define OBJZONE_ARENA_TRANSIENT	0x08000000U	/* a bit of the id, which only saves care about */
#define OBJZONE_MAX_ARENAS	16384U		/* at one time */

/* mmap offsets. The zone itself starts at 0. */
#define OBJZONE_MMAP_BLOCK_MAP	0x100000000ULL
#define OBJZONE_MMAP_ANCHOR	0x200000000ULL

/*
 * The block map is a little-endian bitmap. Bit i is set when granules i - 1
 * and i belong to the same block, so a block of n granules at granule g reads,
 * from bit g on, as a zero, n - 1 ones and a zero. While the block exists, only
 * RESIZE changes those bits, and never the ones for its first OBJZONE_SMALL_BLOCK
 * bytes and the granule after them.
 */
#define OBJZONE_MAP_VERSION	1U

/**
 * struct objzone_header - the first 16 bytes of every block
 * @size: the size that was asked for
 * @type: any number below 0x8000. The rest are the library's; see OBJZONE_TYPE_PERMANENT.
 * @check: objzone_check() of a live object
 * @word: objzone_word(). It alone says what the block is; zero is invalid.
 */
struct objzone_header {
	__u32 size;
	__u16 type;
	__u16 check;
	__aligned_u64 word;
};

/* From this type up, an object that has no owner cannot be freed or given one. */
#define OBJZONE_TYPE_PERMANENT	0xff00U

/* An unowned object of this type begins with the handle and the serial of another, its root. */
#define OBJZONE_TYPE_STORAGE	0xfe01U

/* Each arena starts with an empty object of this type, so that a walk finds even an empty one. */
#define OBJZONE_TYPE_ARENA	0xfe03U

#define OBJZONE_STATE_LIVE	1U	/* an object */
#define OBJZONE_STATE_CACHED	2U	/* its owner may reuse it, or the back end take it back */
#define OBJZONE_STATE_HELD	3U	/* no object, and its owner's alone */

static __inline__ __u64 objzone_word(__u32 state, __u32 owner, __u32 serial)
{
	return (__u64)(state << 30 | owner) << 32 | serial;
}

static __inline__ __u32 objzone_word_state(__u64 word)
{
	return (__u32)(word >> 62);
}

static __inline__ __u32 objzone_word_owner(__u64 word)
{
	return (__u32)(word >> 32) & OBJZONE_MAX_CLIENT;
}

static __inline__ __u32 objzone_word_serial(__u64 word)
{
	return (__u32)word;
}

/* Changing any one byte of the size, type or serial changes the result. */
static __inline__ __u16 objzone_check(__u32 handle, __u32 size, __u16 type, __u32 serial)
{
	return (__u16)((handle + size + serial) * 0x9e3779b1U >> 16 ^ type);
}

/* The length of the smallest block for @size bytes, if that fits any zone. */
static __inline__ __u32 objzone_block_length(__u32 size)
{
	return size ? (size + 2 * OBJZONE_GRANULE - 1) & ~(OBJZONE_GRANULE - 1) : OBJZONE_MIN_BLOCK;
}

/* Flags of struct objzone_bind, and where they apply, of the structs that follow. */
#define OBJZONE_CREATE		0x01U
#define OBJZONE_EXCL		0x02U
#define OBJZONE_PRIVATE		0x04U
#define OBJZONE_KEEP		0x08U
#define OBJZONE_RDONLY		0x10U
#define OBJZONE_COMMIT		0x20U

struct objzone_bind {
	__aligned_u64 size;
	__u32 flags;
	__u32 address_units;		/* for a new zone's anchor */
	__u32 last_client;		/* with PRIVATE: from a saved zone's STAT */
	__u32 last_serial;		/* likewise */
	char name[OBJZONE_NAME_SIZE];	/* empty: the default zone */
};

struct objzone_publish {
	__u32 flags;			/* KEEP */
	__u32 reserved;
	char name[OBJZONE_NAME_SIZE];
};

struct objzone_name {
	char name[OBJZONE_NAME_SIZE];
};

struct objzone_zone {
	__aligned_u64 id;		/* never reused while the module is loaded */
	__aligned_u64 size;
	__aligned_u64 resident_bytes;
	__u32 flags;			/* PRIVATE, KEEP, COMMIT */
	__u32 clients;
	char name[OBJZONE_NAME_SIZE];
};

struct objzone_client {
	__u32 id;
	__u32 flags;			/* RDONLY */
	__s32 pid;			/* 0 outside the caller's pid namespace */
	__u32 width;			/* 32 or 64 */
};

struct objzone_info {
	struct objzone_zone zone;
	struct objzone_client client;
	__u32 map_version;
	__u32 map_bytes;
	__u32 max_batch;
	__u32 reserved[5];
};

struct objzone_mint {
	__u32 flags;			/* RDONLY */
	__u32 reserved;
	__s32 fd;			/* out */
	__u32 client;			/* out */
};

#define OBJZONE_ALLOC_OWNED	0x01U
#define OBJZONE_MAX_ALIGN_SHIFT	16U

struct objzone_alloc {
	__aligned_u64 size;
	__u32 flags;
	__u16 type;
	__u16 align_shift;		/* the payload's offset has so many low zeros, or more */
	__u32 handle;			/* out */
	__u32 serial;			/* out */
};

#define OBJZONE_FREE_SERIAL	0x01U	/* only if the object has this serial */

struct objzone_free {
	__u32 handle;
	__u32 serial;
	__u32 flags;
	__u32 reserved;
};

struct objzone_batch {
	__aligned_u64 items;		/* address of an array */
	__u32 count;
	__u32 reserved;
};

struct objzone_resize {
	__u32 handle;
	__u32 serial;
	__u32 length;			/* header included */
	__u32 reserved;
};

struct objzone_owner {
	__u32 handle;
	__u32 owner;			/* 0: nobody */
};

#define OBJZONE_BLOCK_LIVE	1
#define OBJZONE_BLOCK_CACHED	2
#define OBJZONE_BLOCK_DAMAGED	3
#define OBJZONE_BLOCK_ORPHAN	4	/* its owner is not a client */

struct objzone_block {
	__u32 handle;
	__u32 length;			/* header included */
	__u32 size;
	__u32 serial;
	__u32 owner;
	__u16 type;
	__u16 status;
};

struct objzone_walk {
	__aligned_u64 blocks;		/* address of an array of struct objzone_block */
	__u32 count;
	__u32 offset;			/* in and out; the zone's size at the end */
};

struct objzone_stat {
	__aligned_u64 size;
	__aligned_u64 blocks;		/* live, cached or damaged */
	__aligned_u64 block_bytes;
	__aligned_u64 free_blocks;
	__aligned_u64 largest_free;
	__aligned_u64 high_water;
	__aligned_u64 resident_bytes;
	__aligned_u64 metadata_bytes;
	__u32 last_client;		/* the highest id that has allocated or owned */
	__u32 last_serial;		/* given out or leased */
	__aligned_u64 reserved[7];
};

struct objzone_extent {
	__u32 handle;
	__u32 length;			/* header included */
};

struct objzone_range {
	__u32 offset;
	__u32 length;
};

/* Each space has its own names. Those below 128 are the library's. */
#define OBJZONE_SPACE_OBJECTS	0U
#define OBJZONE_SPACE_TYPES	1U	/* this and the next two: in saves before version 3 */
#define OBJZONE_SPACE_PORTS	2U
#define OBJZONE_SPACE_SYMBOLS	3U
#define OBJZONE_SPACE_POOLS	4U
#define OBJZONE_SPACE_STORAGE	5U	/* the types that have had storage; no object is needed */
#define OBJZONE_SPACE_LOGS	6U
#define OBJZONE_SPACE_BUILD	7U	/* the program whose globals the zone has */
#define OBJZONE_MAX_SPACE	255U

#define OBJZONE_NAME_DISOWN	0x01U	/* in the same step, make the object unowned */
#define OBJZONE_NAME_MEND	0x02U	/* replace an entry whose object is damaged */

struct objzone_entry {
	__aligned_u64 deadline;		/* CLOCK_MONOTONIC, in ns; 0: do not wait */
	__u32 handle;
	__u32 serial;
	__u32 space;
	__u32 flags;
	char name[OBJZONE_NAME_SIZE];
};

struct objzone_status {
	__u32 departures;		/* rises when a client leaves or a restore ends; wraps */
	__u32 last_joined;		/* the highest ordinary id that has been given out */
	__u32 last_saved;		/* ids up to this one are from before a load */
	__u32 last_spare;		/* the latest spare id that has been given out, or 0 */
};

#define OBJZONE_NAMED_WORDS	512
#define OBJZONE_NAME_BUCKETS	256

/* What the anchor mapping shows. */
struct objzone_anchor {
	struct objzone_status status;
	__u32 generation;		/* private to the library */
	__u32 arenas_ended;		/* changes before an arena is swept; see ARENA_FREE */
	__u32 restorer;			/* 0, unless a restore has begun and not finished */
	__u32 restores;			/* that have finished; wraps */
	__u32 address_units;		/* where to map the zone, in OBJZONE_ZONE_UNITs; or 0 */
	__u32 reserved;
	__u32 named[OBJZONE_NAMED_WORDS];	/* private to the library */
	__u32 removed[OBJZONE_NAME_BUCKETS];	/* likewise */
};

struct objzone_wait {
	__aligned_u64 deadline;		/* CLOCK_MONOTONIC, in ns */
	__u32 handle;			/* of an aligned __u32; 0 for none */
	__u32 value;
	__u32 departures;
	__u32 reserved;
};

/*
 * An eventcount is a word that sleepers wait on until it changes. A sleeper first sets its
 * low bit, OBJZONE_GATE_ARMED, so that a waker can skip the system call while it is clear.
 */
#define OBJZONE_GATE_ARMED	1U
#define OBJZONE_WAKE_GATE	0x01U	/* advance an odd word; to even if no sleeper remains */

struct objzone_wake {
	__u32 handle;
	__u32 count;
	__u32 flags;
	__u32 reserved;
};

#define OBJZONE_IOC_MAGIC	0xD7

/* The numbers that are missing here are private to the library. For a client with no zone yet: */
#define OBJZONE_IOC_BIND	_IOW(OBJZONE_IOC_MAGIC, 0x00, struct objzone_bind)
#define OBJZONE_IOC_REMOVE	_IOW(OBJZONE_IOC_MAGIC, 0x01, struct objzone_name)
#define OBJZONE_IOC_NEXT_ZONE	_IOWR(OBJZONE_IOC_MAGIC, 0x02, struct objzone_zone)

/* For any client: */
#define OBJZONE_IOC_INFO	_IOR(OBJZONE_IOC_MAGIC, 0x10, struct objzone_info)
#define OBJZONE_IOC_STAT	_IOR(OBJZONE_IOC_MAGIC, 0x11, struct objzone_stat)
#define OBJZONE_IOC_MINT	_IOWR(OBJZONE_IOC_MAGIC, 0x12, struct objzone_mint)
#define OBJZONE_IOC_NEXT_CLIENT	_IOWR(OBJZONE_IOC_MAGIC, 0x13, struct objzone_client)
#define OBJZONE_IOC_LOOKUP	_IOWR(OBJZONE_IOC_MAGIC, 0x14, struct objzone_block)
#define OBJZONE_IOC_WALK	_IOWR(OBJZONE_IOC_MAGIC, 0x15, struct objzone_walk)
#define OBJZONE_IOC_NAME_FIND	_IOWR(OBJZONE_IOC_MAGIC, 0x16, struct objzone_entry)
#define OBJZONE_IOC_NAME_NEXT	_IOWR(OBJZONE_IOC_MAGIC, 0x17, struct objzone_entry)
#define OBJZONE_IOC_WAIT	_IOW(OBJZONE_IOC_MAGIC, 0x18, struct objzone_wait)
#define OBJZONE_IOC_RING	_IOW(OBJZONE_IOC_MAGIC, 0x19, __u32)
#define OBJZONE_IOC_ACKNOWLEDGE	_IO(OBJZONE_IOC_MAGIC, 0x1a)
#define OBJZONE_IOC_FIND_HOLE	_IOWR(OBJZONE_IOC_MAGIC, 0x1f, struct objzone_range)

/* For a client that may write: */
#define OBJZONE_IOC_ALLOC	_IOWR(OBJZONE_IOC_MAGIC, 0x20, struct objzone_alloc)
#define OBJZONE_IOC_FREE	_IOW(OBJZONE_IOC_MAGIC, 0x21, struct objzone_free)
#define OBJZONE_IOC_ALLOC_BATCH	_IOW(OBJZONE_IOC_MAGIC, 0x22, struct objzone_batch)
#define OBJZONE_IOC_FREE_BATCH	_IOW(OBJZONE_IOC_MAGIC, 0x23, struct objzone_batch)
#define OBJZONE_IOC_SET_OWNER	_IOW(OBJZONE_IOC_MAGIC, 0x27, struct objzone_owner)
#define OBJZONE_IOC_REPAIR	_IOW(OBJZONE_IOC_MAGIC, 0x28, __u32)
#define OBJZONE_IOC_TRIM	_IO(OBJZONE_IOC_MAGIC, 0x29)
#define OBJZONE_IOC_NAME_ADD	_IOW(OBJZONE_IOC_MAGIC, 0x2a, struct objzone_entry)
#define OBJZONE_IOC_NAME_REMOVE	_IOW(OBJZONE_IOC_MAGIC, 0x2b, struct objzone_entry)
#define OBJZONE_IOC_RESTORE	_IOW(OBJZONE_IOC_MAGIC, 0x2c, struct objzone_batch)
#define OBJZONE_IOC_PUBLISH	_IOW(OBJZONE_IOC_MAGIC, 0x2d, struct objzone_publish)
#define OBJZONE_IOC_KEEP	_IO(OBJZONE_IOC_MAGIC, 0x2e)
#define OBJZONE_IOC_WAKE	_IOW(OBJZONE_IOC_MAGIC, 0x2f, struct objzone_wake)
#define OBJZONE_IOC_RESIZE	_IOW(OBJZONE_IOC_MAGIC, 0x32, struct objzone_resize)
#define OBJZONE_IOC_ALLOC_APART	_IOWR(OBJZONE_IOC_MAGIC, 0x33, struct objzone_alloc)
#define OBJZONE_IOC_ARENA_CREATE _IOW(OBJZONE_IOC_MAGIC, 0x36, __u32)
#define OBJZONE_IOC_ARENA_FREE	_IOW(OBJZONE_IOC_MAGIC, 0x37, __u32)

#ifndef __KERNEL__
#pragma pack(pop)
#pragma GCC diagnostic pop
#endif

#endif /* _UAPI_LINUX_OBJZONE_H */
