/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The commands that only serve the library's caches and its saves. They are no part of the ABI, and
 * this header is not installed for programs. A client gets -EPROTO from them until it has named the
 * module's own protocol. Documentation/architecture.rst says how the library uses them.
 */
#ifndef _OBJZONE_PRIVATE_H
#define _OBJZONE_PRIVATE_H

#include <linux/objzone.h>

/*
 * One number covers all that the library, the module, keepers and relays agree on: this header,
 * what keepers and relays are told, and how libraries that share a zone behave there. Raise it
 * in every release that changes any of those.
 */
#define OBJZONE_PROTOCOL	2U

/*
 * Name the caller's protocol, and return the module's. Any client may, with or without a zone.
 * This command stays the same in every protocol, so that a refusal can name both.
 */
#define OBJZONE_IOC_PROTOCOL	_IOW(OBJZONE_IOC_MAGIC, 0x03, __u32)

/*
 * A client may turn an object into a cached block, and back, each with a swap of the word. It may
 * leave a block cached only while the anchor's generation is not 0, and all of them have been taken
 * back once that has changed.
 */
static inline __u64 objzone_cached_word(__u32 owner, __u32 block_length)
{
	return objzone_word(OBJZONE_STATE_CACHED, owner, block_length);
}

#define OBJZONE_MAX_WANTS	64U
#define OBJZONE_MAX_REFILL	0x100000U	/* bytes */

/* Blocks of up to OBJZONE_SMALL_BLOCK. With a count of 0, it is not used. */
struct objzone_want {
	__u16 granules;
	__u16 count;
};

/* Blocks that lie side by side. */
struct objzone_run {
	__u32 handle;
	__u16 granules;
	__u16 count;
};

struct objzone_refill {
	__aligned_u64 runs;		/* address of an array of struct objzone_run */
	__u32 count;			/* the room there */
	__u32 generation;
	struct objzone_want wants[OBJZONE_MAX_WANTS];
};

/*
 * Make blocks that the caller caches, and return how many runs they form. They may be fewer than
 * are wanted, or none. Gives -ESTALE unless the generation is the anchor's, and is not 0.
 */
#define OBJZONE_IOC_REFILL	_IOW(OBJZONE_IOC_MAGIC, 0x24, struct objzone_refill)

#define OBJZONE_MAX_FLUSH	128U

/* The items are handles. Release those that the caller caches, and return how many that is. */
#define OBJZONE_IOC_FLUSH	_IOW(OBJZONE_IOC_MAGIC, 0x25, struct objzone_batch)

#define OBJZONE_LEASE		4096U		/* a thread's first lease */
#define OBJZONE_MAX_LEASE	0x1000000U

struct objzone_lease {
	__u32 first;			/* out */
	__u32 count;
};

/* Reserve serial numbers. This also makes saves record the caller's id as used. */
#define OBJZONE_IOC_LEASE	_IOWR(OBJZONE_IOC_MAGIC, 0x34, struct objzone_lease)

struct objzone_mark {
	__u32 offset;
	__u32 length;
};

/*
 * Say that the caller is about to write its id in headers there, so that its sweep looks. Even
 * with a length of 0, this makes saves record that id as used.
 */
#define OBJZONE_IOC_MARK	_IOW(OBJZONE_IOC_MAGIC, 0x30, struct objzone_mark)

#define OBJZONE_GUARD_LENGTH	64U
#define OBJZONE_GUARD_TAG	0xdb9a4d01U

/* ALLOC, and just above the object, a block of that length that the caller holds with that tag. */
#define OBJZONE_IOC_ALLOC_GUARDED _IOWR(OBJZONE_IOC_MAGIC, 0x38, struct objzone_alloc)

/*
 * The annex is memory that a zone's clients share besides the zone, with the same rights. It
 * starts as zeros, and the back end gives it no meaning.
 */
#define OBJZONE_MMAP_ANNEX	0x300000000ULL
#define OBJZONE_ANNEX_SIZE	0x10000000U

/* WAIT and WAKE take a word of the annex by its offset plus this. No word of the zone is so. */
#define OBJZONE_IN_ANNEX	2U

static inline int objzone_is_in_annex(__u32 handle)
{
	return handle % sizeof(__u32) == OBJZONE_IN_ANNEX;
}

/* All besides the blocks that decides which handles and serials come next. */
struct objzone_placing {
	__u32 high_water;		/* in granules */
	__u32 next_serial;
	__u32 generation;
	__u32 are_caches_wanted;	/* this and the next two are as in struct ozc_caches */
	__u32 closed_for;
	__u32 growth_limit;
};

/* Each count wraps. */
struct objzone_changes {
	__aligned_u64 names_sum;	/* equal sums mean equal names, in any two zones */
	__u32 names;			/* that have been added, replaced or removed */
	__u32 sweeps_begun;
	__u32 sweeps_ended;
	__u32 used;			/* granules in blocks */
	__u32 last_client;		/* as in struct objzone_stat */
	__u32 is_reclaiming;
	__u32 name_count;
	__u32 arena_count;
	struct objzone_placing placing;
};

#define OBJZONE_IOC_CHANGES	_IOR(OBJZONE_IOC_MAGIC, 0x39, struct objzone_changes)

/* Gives -ESRCH unless the client or the arena exists, and its sweep has not begun. */
#define OBJZONE_IOC_CHECK_OWNER	_IOW(OBJZONE_IOC_MAGIC, 0x3a, __u32)

/* Refs: each has a handle in its low half, and a serial in its high one. */
struct objzone_move {
	__aligned_u64 from;
	__aligned_u64 to;
};

/* Give the names of one object to another. */
#define OBJZONE_IOC_NAME_MOVE	_IOW(OBJZONE_IOC_MAGIC, 0x3b, struct objzone_move)

/* Arrays of names and of the block map are counted in these. */
struct objzone_cell {
	__aligned_u64 words[3];
};

/* Its text follows, with no NUL and no padding. A length of 0 ends the array early. */
struct objzone_packed_name {
	__u32 handle;
	__u32 serial;
	__u8 space;
	__u8 length;
} __attribute__((packed));

/* A range of the names, in their order. Those of OBJZONE_SPACE_STORAGE are never part of one. */
struct objzone_names {
	__aligned_u64 cells;		/* address of an array, which holds packed names */
	__u32 count;
	__u32 is_last;			/* no name follows; or else the range ends with the array */
	__u32 space;			/* the range begins after this and @name */
	__u32 reserved;
	char name[OBJZONE_NAME_SIZE];
};

/* List the next names, move on past them, and return how many cells they take. */
#define OBJZONE_IOC_NAMES_GET	_IOWR(OBJZONE_IOC_MAGIC, 0x3c, struct objzone_names)

/*
 * A restore replaces a zone's blocks, arenas and names: FREEZE, any of the three PUT commands,
 * SETTLE and THAW. Each can be repeated. Meanwhile the caller is the anchor's restorer, and the
 * back end touches no header. Commands that would have to give -EINPROGRESS. If the restorer leaves
 * or gives up, they give -ENOTRECOVERABLE until another restore has finished.
 */
#define OBJZONE_RESTORER_GONE	0xffffffffU

struct objzone_freeze {
	__u32 high_water;		/* no new block will end above this granule */
	__u32 names;			/* how many there will be */
};

/* Gives -EBUSY while an owner is being swept. After any failure, nothing has changed. */
#define OBJZONE_IOC_FREEZE	_IOW(OBJZONE_IOC_MAGIC, 0x40, struct objzone_freeze)

struct objzone_piece {
	__aligned_u64 items;		/* address of an array */
	__u32 count;
	__u32 from;
};

/* The items are cells, which replace the block map's 64-bit words from number @from on. */
#define OBJZONE_IOC_MAP_PUT	_IOW(OBJZONE_IOC_MAGIC, 0x41, struct objzone_piece)

/* The headers of an arena's objects lie between two granules. */
struct objzone_arena {
	__u32 id;
	__u32 first;
	__u32 last;
};

#define OBJZONE_END_OF_ARENAS	0xffffffffU

/* The items, in order of id, become the only arenas above the id @from and up to the last's. */
#define OBJZONE_IOC_ARENAS_PUT	_IOW(OBJZONE_IOC_MAGIC, 0x42, struct objzone_piece)

/* The names in the array become the only ones in its range. */
#define OBJZONE_IOC_NAMES_PUT	_IOW(OBJZONE_IOC_MAGIC, 0x43, struct objzone_names)

/* The block map is complete. */
#define OBJZONE_IOC_SETTLE	_IOW(OBJZONE_IOC_MAGIC, 0x44, struct objzone_placing)

struct objzone_thaw {
	__u32 generation;		/* as it was settled; with 0, caches open in due course */
	__u32 sweeps_begun;		/* from before the caller checked the objects' owners */
	__u32 gives_up;
	__u32 reserved;
};

/*
 * Gives -ESTALE if another sweep has begun, or the map has to be settled again. Otherwise it counts
 * as a departure, and wakes all sleepers.
 */
#define OBJZONE_IOC_THAW	_IOW(OBJZONE_IOC_MAGIC, 0x45, struct objzone_thaw)

/* No anchor has this generation. */
#define OBJZONE_NO_GENERATION	0xffffffffU

/* While this bit of the anchor's named[] is clear, the object at @handle has no name. */
static inline __u32 objzone_named_bit(__u32 handle)
{
	return handle / OBJZONE_GRANULE * 0x9e3779b1U >> 18;
}

/*
 * Modulo OBJZONE_NAME_BUCKETS, this picks a count in the anchor's removed[]. That changes whenever
 * a name with the hash is removed, or is given another object. It is FNV-1a.
 */
static inline __u32 objzone_name_hash(const char *name)
{
	__u32 hash = 0x811c9dc5U;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 0x01000193U;
	return hash;
}

/*
 * Storage has its root, a count and a kind, and then its items. With a kind of text, or of a list
 * of anything but text or structs, none of those is a container.
 */
static inline int objzone_storage_is_flat(__u32 kind)
{
	return kind == 17 || (kind % 32 == 18 && kind / 32 % 32 < 17);
}

#endif /* _OBJZONE_PRIVATE_H */
