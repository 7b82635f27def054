/* SPDX-License-Identifier: MIT */
/*
 * Holding a zone still, for a copy or a save:
 *
 *	struct oz_pause pause OZ_CLEANUP(oz_pause_destroy) = { 0 };
 *
 *	oz_pause_init(&pause, ...);
 *	do {
 *		oz_pause_begin(&pause);
 *		...			read the zone, and call oz_pause_renew() often
 *		moved = oz_pause_check(&pause);
 *		oz_pause_end(&pause);
 *	} while (moved && oz_pause_may_retry(&pause));
 *	oz_pause_finish(&pause);	the thread's own locks count again
 *
 * What was read is whole if no other thread held a lock at the start, and none has taken or
 * released one since. The check sees to that by itself. Holding threads back only makes it likely
 * to pass, so a lock needs no fence against a pause, and anyone may end a pause that has stalled.
 *
 * A restore writes, so it needs more. oz_pause_seize() begins a pause that is *firm*: that ends only
 * with the call, or with the restorer's death.
 */
#ifndef OZ_SYNC_PAUSE_H
#define OZ_SYNC_PAUSE_H

#include "sync/pause/holder.h"

/* A copy can be spoilt by chance, and can outlast the timeout by itself. */
#define OZ_FEWEST_ATTEMPTS 3U

/**
 * struct oz_pause - one call's attempts at holding a zone still
 * @zone: the client
 * @copy: the same if that is a copy, which only has to be kept from being refilled
 * @table: NULL if nothing can change the zone, because it is a copy
 * @holder: the calling thread's. A read-only client has none, and so holds nobody back.
 * @is_wanted: the thread's lists say that it is saving
 * @has_mutexes: the thread holds some
 * @is_for_restore: no other thread's lock is passed over, unless it is exempt. Set this before oz_pause_init().
 * @restores: the zone's count, at the beginning
 * @timeout_ms: how long to wait for holders
 * @deadline: when that has passed
 * @attempts: how often the pause has begun
 * @word: what this thread has put in the table's pause, or 0
 * @window_ms: how long to wait next for the threads that are awaited
 * @rollback_ms: once @window_ms is this, open transactions count as standing still; 0 for never
 * @fingerprint: of all lists, at the beginning
 * @has_open_tx: another thread's transaction is open, and is to be rolled back in the copy
 * @logs: as they were at the beginning
 * @unheld: the entries of locks that live threads hold, and that are to be free in the copy
 */
struct oz_pause {
	struct oz_zone *zone;
	struct oz_zone *copy;
	struct oz_lock_table *table;
	struct oz_holder *holder;
	bool is_wanted;
	bool has_mutexes;
	bool is_for_restore;
	uint32_t restores;

	int timeout_ms;
	uint64_t deadline;
	uint32_t attempts;
	uint32_t word;
	uint32_t window_ms;
	uint32_t rollback_ms;

	uint64_t fingerprint;
	bool has_open_tx;
	struct oz_log_summary logs;
	struct oz_array unheld;
};

/**
 * struct oz_census - what one look through the lock table has found
 * @fingerprint: it changes whenever a lock is taken or released
 * @blocker: a list with a lock that the pause has to wait for, or NULL
 * @client: that list's
 * @entry: that lock's
 * @has_awaited_blocker: some such list is marked as awaited
 * @has_open_tx: a transaction was passed over as standing still
 */
struct oz_census {
	uint64_t fingerprint;
	const struct oz_lock_list *blocker;
	uint32_t client;
	uint32_t entry;
	bool has_awaited_blocker;
	bool has_open_tx;
};

/* Flags of oz_census_take(). */
#define OZ_CENSUS_PASS_TX	1U	/* open transactions and tries are no blockers */
#define OZ_CENSUS_PASS_SAVERS	2U	/* nor are the mutexes of threads that want a pause */
#define OZ_CENSUS_PASS_ALL	4U	/* nor is anything else; it stays held in the copy */
#define OZ_CENSUS_MARK		8U	/* mark the blockers as awaited */

/* census.c */
int oz_census_take(struct oz_pause *pause, unsigned int flags, struct oz_census *census);
uint64_t oz_census_fingerprint(const struct oz_pause *pause);

/* pause.c; a failure's message is only the cause, which the caller puts in a sentence */
int oz_pause_init(struct oz_pause *pause, struct oz_zone *zone, int timeout_ms);
int oz_pause_begin(struct oz_pause *pause, bool can_roll_back);
int oz_pause_seize(struct oz_pause *pause);
int oz_pause_look_again(struct oz_pause *pause);
int oz_pause_check(struct oz_pause *pause);
void oz_pause_end(struct oz_pause *pause);
void oz_pause_finish(struct oz_pause *pause);
bool oz_pause_may_retry(const struct oz_pause *pause);
void oz_pause_destroy(struct oz_pause *pause);

/* Show those who wait that this thread is getting on. */
static inline void oz_pause_renew(const struct oz_pause *pause)
{
	if (pause->word)
		pause->table->progress++;
}

#endif /* OZ_SYNC_PAUSE_H */
