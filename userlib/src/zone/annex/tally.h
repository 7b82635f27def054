/* SPDX-License-Identifier: MIT */
/*
 * Allocating and freeing take no lock, so a pause does not stop them. Yet a restore must not meet
 * a thread that is halfway through one. So each thread counts such calls, as it begins and ends
 * them, in a *tally* that others can read.
 *
 * A restorer first closes the *door*, at which the slow paths wait. Once those are empty, it spoils
 * each tally's generation, which sends the fast paths to the door too. A snapshot holds nobody back.
 * It only compares the counts before and after, as with a seqlock.
 */
#ifndef OZ_ZONE_TALLY_H
#define OZ_ZONE_TALLY_H

#include "zone/annex/annex.h"

/**
 * struct oz_tally - that of a thread's cache, or a client's common one for all other work
 * @client: 0 if it is free
 * @thread: for messages; 0 in a common one
 * @begun: calls that may change the heap. It is never set back, not even for the next thread.
 * @ended: likewise
 * @generation: that of the cache, or OBJZONE_NO_GENERATION, which turns its fast paths off
 * @touching: how many threads are in a call that writes to an object, and leaves the heap alone
 * @reserved: zeros, which give each tally a cache line of its own
 */
struct oz_tally {
	_Atomic uint32_t client;
	_Atomic int32_t thread;
	_Atomic uint32_t begun;
	_Atomic uint32_t ended;
	_Atomic uint32_t generation;
	_Atomic uint32_t touching;
	uint32_t reserved[10];
};

/**
 * struct oz_undone - the serials that a replay will give out again
 * @restores: the zone's count of those, once it had finished
 * @leased: the first that was left of the thread's lease
 * @leased_end: the end of that lease
 * @next: the back end's next, and all after it
 */
struct oz_undone {
	_Atomic uint32_t restores;
	_Atomic uint32_t leased;
	_Atomic uint32_t leased_end;
	_Atomic uint32_t next;
};

/**
 * struct oz_door - what comes before the tallies
 * @closer: 0, or the client that has closed it
 * @is_awaited: some thread may be asleep on @closer
 * @tallies_used: no later tally has ever been claimed
 * @lease_epoch: a thread's serials are void once this has changed
 * @replays: restores with OZ_REPLAY
 * @undone: by the latest of those
 * @has_pools: some client has opened a pool
 * @body_built: an eventcount for all pools
 * @globals: 0, or the object that some client has attached its globals to
 * @build: the CRC of that object's name in OBJZONE_SPACE_BUILD
 * @reserved: zeros
 */
struct oz_door {
	_Atomic uint32_t closer;
	_Atomic uint32_t is_awaited;
	_Atomic uint32_t tallies_used;
	_Atomic uint32_t lease_epoch;
	_Atomic uint32_t replays;
	struct oz_undone undone;
	_Atomic uint32_t has_pools;
	_Atomic uint32_t body_built;
	_Atomic uint32_t globals;
	_Atomic uint32_t build;
	uint32_t reserved[3];
};

#define OZ_MOST_TALLIES	16383U

_Static_assert(sizeof(struct oz_tally) == 64 && sizeof(struct oz_door) == 64 &&
	       OZ_ANNEX_TALLIES + (1 + OZ_MOST_TALLIES) * 64 <= OZ_ANNEX_RECORDS, "one layout in both widths");

enum oz_work_kind { OZ_CHANGES_HEAP, OZ_TOUCHES_OBJECT };

/**
 * struct oz_work - a call that a restore has to wait for. It starts as zeros.
 * @zone: the client; NULL once a child of fork() has forgotten the work
 * @tally: where it is counted; NULL if it is part of other work on @zone, or has not begun
 * @kind: what it does
 * @outer: the thread's work on another client, or NULL
 */
struct oz_work {
	const struct oz_zone *zone;
	struct oz_tally *tally;
	enum oz_work_kind kind;
	struct oz_work *outer;
};

/* Declares work that ends with its scope. */
#define OZ_WORK(name) struct oz_work name OZ_CLEANUP(oz_work_end) = { .tally = NULL }

/**
 * struct oz_tally_sums - one look at all tallies
 * @all: changes with each call that may change the heap
 * @by_others: the same, but for the caller's own tally
 * @busy: a tally whose thread is in such a call, or NULL
 * @touching: one with any other work under way, or NULL
 */
struct oz_tally_sums {
	uint32_t all;
	uint32_t by_others;
	const struct oz_tally *busy;
	const struct oz_tally *touching;
};

/* tally.c; as for a back end's commands, the caller explains a failure */
struct oz_door *oz_door_of(struct oz_zone *zone);
struct oz_tally *oz_tally_claim(struct oz_zone *zone, int32_t thread);
void oz_tally_release(struct oz_tally *tally);
int oz_tallies_sum(struct oz_zone *zone, const struct oz_tally *own, struct oz_tally_sums *sums);
void oz_tallies_spoil(struct oz_zone *zone);
void oz_tallies_release(struct oz_zone *zone);

/* work.c; likewise */
bool oz_is_at_work(const struct oz_zone *zone);
int oz_cmd_work_try(struct oz_work *work, struct oz_zone *zone, struct oz_tally *tally, enum oz_work_kind kind);
int oz_cmd_work_begin(struct oz_work *work, struct oz_zone *zone, struct oz_tally *tally, enum oz_work_kind kind);
void oz_work_end_slowly(struct oz_work *work);
void oz_work_forked(struct oz_zone *zone);
void oz_door_open(struct oz_zone *zone);

static inline void oz_work_end(struct oz_work *work)
{
	if (work->tally)
		oz_work_end_slowly(work);
}

/*
 * For a thread's own tally, which needs no atomic addition. This release keeps the zone's bytes
 * before an end, and that of the header's swap keeps them after a beginning. Both pair with the
 * fences in oz_tallies_sum().
 */
static inline __attribute__((always_inline)) void oz_tally_add(_Atomic uint32_t *count, int32_t step)
{
	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + (uint32_t)step,
			      memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

#endif /* OZ_ZONE_TALLY_H */
