// SPDX-License-Identifier: MIT
/*
 * Bringing about a moment when no other thread holds a lock.
 *
 * The pauser holds back every thread that has no lock, and mostly the rest are done at once. But a
 * holder may be slow, or be waiting for a thread that is held back. So after a moment the pauser
 * marks the holders as *awaited*, and holds back only those, each once it has let go. Then it tries
 * all again. If an awaited thread does not let go either, it may be waiting for another such. The
 * pause then gives way altogether, and starts afresh with twice the patience.
 */
#include <sys/param.h>

#include "sync/pause/pause.h"

/* How long all threads are held back at a time while some still hold locks. */
#define FULL_MS			2U
/* The first and the longest wait for the awaited threads. */
#define FIRST_WINDOW_MS		2U
#define LONGEST_WINDOW_MS	512U
/* A transaction that outlasts the windows below this may be standing still, and is worth a copy. */
#define FIRST_ROLLBACK_MS	16U
/* Each wait spins for this long, and then sleeps for more and more, up to the second. */
#define SPIN_NS			20000U
#define LONGEST_NAP_US		1000U

static bool set_saving(struct oz_holder *holder, void *arg)
{
	struct oz_pause *pause = arg;

	oz_held_prune(holder);
	pause->has_mutexes |= oz_held_has(holder, OZ_LOCK_MUTEX);
	for (uint32_t index = 0; index < holder->lists.count; index++)
		oz_holder_list(holder, index)->is_saving = pause->is_wanted;
	/* A copy that has passed over this thread's locks must notice that it goes back to work. */
	if (!pause->is_wanted && !oz_held_is_empty(holder))
		oz_count_release(oz_holder_list(holder, 0));
	return false;
}

/* Wait for a restore to end. For one that does not, this gives -ENOTRECOVERABLE. */
static int await_restorer(struct oz_pause *pause)
{
	struct oz_waiter waiter = { .zone = pause->zone, .timeout_ms = pause->timeout_ms, .is_lock = true };
	int ret;

	if (!pause->holder) {
		ret = oz_cmd_await_restore(pause->zone);
	} else if (pause->table->pause & OZ_PAUSE_IS_FIRM || oz_cmd_restore_state(pause->zone)) {
		ret = oz_cmd_await_restorer(pause->holder, &waiter);
	} else {
		return 0;
	}

	if (ret == -ETIMEDOUT)
		return oz_fail(-EAGAIN, "another thread is restoring the zone, and was not done in time");
	if (ret == -ENOTRECOVERABLE || ret == -EHOSTDOWN)
		return oz_fail(-ENOTRECOVERABLE, OZ_HALF_RESTORED);
	return ret ? oz_fail_call(pause->zone, ret, "wait for a restore") : 0;
}

/* @pause starts as zeros. A @timeout_ms that is negative has no limit. */
int oz_pause_init(struct oz_pause *pause, struct oz_zone *zone, int timeout_ms)
{
	struct oz_holder *holder = NULL;
	struct oz_lock_table *table;

	pause->zone = zone;
	pause->timeout_ms = timeout_ms;
	pause->window_ms = FIRST_WINDOW_MS;
	pause->rollback_ms = FIRST_ROLLBACK_MS;
	pause->copy = oz_copy_read_begin(zone);
	if (!oz_zone_has_clients(zone))
		return 0;
	table = oz_lock_table_of(zone);
	if (IS_ERR(table))
		return PTR_ERR(table);
	if (!(zone->flags & OZ_RDONLY))
		holder = oz_holder_get(zone);
	if (IS_ERR(holder))
		return PTR_ERR(holder);

	pause->table = table;
	pause->holder = holder;
	pause->is_wanted = true;
	oz_holders_visit(zone, set_saving, pause);
	return pause->is_for_restore ? 0 : await_restorer(pause);
}

/* Pass some time, and return whether @limit_ms since @start have yet to pass. */
static bool nap(const struct oz_pause *pause, uint64_t start, uint32_t limit_ms)
{
	uint64_t elapsed = oz_os_now_ns() - start;

	if (elapsed >= limit_ms * 1000000ULL)
		return false;
	oz_pause_renew(pause);
	if (elapsed < SPIN_NS)
		oz_relax();
	else
		oz_os_sleep_us((uint32_t)MIN(elapsed / 8000 + 1, LONGEST_NAP_US));
	return true;
}

/* Threads that want a pause count only if @has_had_turn, or two of them would wait for each other. */
static bool is_anyone_held_back(const struct oz_pause *pause, bool has_had_turn)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, pause->table) {
		uint32_t client = list->client;

		if (!list->is_held_back || list == oz_holder_list(pause->holder, 0) ||
		    (list->is_saving && !has_had_turn))
			continue;
		if (oz_client_is_alive(pause->zone, client))
			return true;
		if (client)
			oz_lock_table_reap(pause->zone, pause->table, client);
	}
	return false;
}

static void clear_marks(const struct oz_pause *pause)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, pause->table) {
		if (list->is_awaited)
			list->is_awaited = false;
	}
}

/* Wait until nobody else is pausing, and those whom the last pause held back have had their try. */
static int await_turn(struct oz_pause *pause)
{
	uint32_t pauses_begun = pause->table->pauses_begun;
	bool has_had_turn = !pause->table->pause;
	uint64_t start;
	int ret;

	if (oz_cmd_await_turn(pause->holder))
		return oz_fail(-EINTR, "it was interrupted");
	ret = await_restorer(pause);
	if (ret)
		return ret;
	/* That time went to another's copy, and not to a holder. But copies get past what a restore cannot. */
	if (pauses_begun != pause->table->pauses_begun && !pause->is_for_restore)
		pause->deadline = oz_deadline(pause->timeout_ms);

	start = oz_os_now_ns();
	while (is_anyone_held_back(pause, has_had_turn) && !pause->table->pause &&
	       nap(pause, start, FULL_MS))
		;
	return 0;
}

static int take_turn(struct oz_pause *pause, uint32_t wanted)
{
	struct oz_lock_list *own = oz_holder_list(pause->holder, 0);
	uint32_t seen;
	int ret;

	pause->word = 0;
	own->is_held_back = true;
	do {
		ret = await_turn(pause);
		seen = 0;
	} while (!ret && !atomic_compare_exchange_strong(&pause->table->pause, &seen, wanted));
	own->is_held_back = false;
	if (!ret)
		clear_marks(pause);
	return ret;
}

/* Hold back all threads, or with OZ_PAUSE_IS_PARTIAL those that are awaited. */
static int hold_back(struct oz_pause *pause, uint32_t flags)
{
	uint32_t seen = pause->word, wanted;

	if (!pause->holder)
		return await_restorer(pause);

	wanted = oz_holder_number(pause->holder) | flags;
	/* The swap fails if a thread that waited has ended our pause. */
	if (!seen || !atomic_compare_exchange_strong(&pause->table->pause, &seen, wanted)) {
		int ret = take_turn(pause, wanted);

		if (ret)
			return ret;
	}
	pause->word = wanted;
	oz_pause_renew(pause);
	if (flags & OZ_PAUSE_IS_PARTIAL)
		oz_gate_wake(pause->holder);
	return 0;
}

void oz_pause_end(struct oz_pause *pause)
{
	uint32_t seen = pause->word, next = 0;

	pause->word = 0;
	if (!seen)
		return;
	oz_os_checker_release();
	if (seen & OZ_PAUSE_IS_FIRM && oz_cmd_restore_state(pause->zone))
		next = OZ_PAUSE_IS_FIRM;
	if (atomic_compare_exchange_strong(&pause->table->pause, &seen, next))
		oz_gate_wake(pause->holder);
}

/* Hold back all threads for a moment. If @census then has a blocker, all blockers are marked. */
static int await_all(struct oz_pause *pause, unsigned int flags, struct oz_census *census)
{
	int ret = hold_back(pause, 0);
	uint64_t start = oz_os_now_ns();

	if (ret)
		return ret;
	do
		ret = oz_census_take(pause, flags & ~OZ_CENSUS_PASS_TX, census);
	while (!ret && census->blocker && nap(pause, start, FULL_MS));
	if (ret || !census->blocker)
		return ret;
	return oz_census_take(pause, flags | (pause->holder ? OZ_CENSUS_MARK : 0), census);
}

/* Let the other threads run while the awaited ones finish. Give way if they do not. */
static int await_marked(struct oz_pause *pause, unsigned int flags)
{
	int ret = hold_back(pause, OZ_PAUSE_IS_PARTIAL);
	uint64_t start = oz_os_now_ns();
	struct oz_census census;

	if (ret)
		return ret;
	do {
		ret = oz_census_take(pause, flags & OZ_CENSUS_PASS_SAVERS, &census);
		if (ret || !(pause->holder ? census.has_awaited_blocker : !!census.blocker))
			return ret;
	} while (oz_deadline(0) < pause->deadline && nap(pause, start, pause->window_ms));

	oz_pause_end(pause);
	pause->window_ms = MIN(2 * pause->window_ms, LONGEST_WINDOW_MS);
	return 0;
}

static const char *advice_for(const struct oz_pause *pause, const struct oz_census *census)
{
	if (!census->blocker->thread)
		return "; that thread has ended without unlocking it";
	if (!pause->holder)
		return "; a read-only client cannot make others wait";
	if (pause->has_mutexes)
		return "; it may be waiting for a mutex of the caller's, who needs none for this";
	if (oz_entry_kind(census->entry) == OZ_LOCK_TX)
		return "";
	return "; if it is to be held for good, call oz_mutex_exempt()";
}

static int fail_held(const struct oz_pause *pause, const struct oz_census *census)
{
	bool is_tx = oz_entry_kind(census->entry) == OZ_LOCK_TX;
	struct oz_client_info holder = { .pid = 0 };

	oz_cmd_client_info(pause->zone, census->client, &holder);
	return oz_fail(-EAGAIN,
		       "client %u (process %d, thread %d) %s at %#x, and was not free of locks in time%s",
		       census->client, holder.pid, census->blocker->thread,
		       is_tx ? "is in a transaction under the lock" : "holds the mutex",
		       oz_entry_offset(census->entry) + 1, advice_for(pause, census));
}

/* With no keeper, nobody can tell a dead holder from a live one. */
static bool is_keeper_dead(const struct oz_pause *pause)
{
	struct oz_client_info info;

	return oz_cmd_client_info(pause->zone, pause->zone->client, &info) == -EHOSTDOWN;
}

static int gather(struct oz_pause *pause, bool can_roll_back, struct oz_census *census)
{
	unsigned int flags = 0;

	for (;;) {
		bool is_late = oz_deadline(0) >= pause->deadline;
		int ret;

		if (can_roll_back && (is_late || pause->window_ms >= pause->rollback_ms))
			flags |= OZ_CENSUS_PASS_TX;
		/*
		 * Another saver may be halfway through a change, so it is better to wait for its
		 * unlock. But it would wait for ours too.
		 */
		if (is_late || pause->has_mutexes)
			flags |= OZ_CENSUS_PASS_SAVERS;
		if (is_late && is_keeper_dead(pause))
			flags |= OZ_CENSUS_PASS_ALL;
		ret = await_all(pause, flags, census);
		if (ret || !census->blocker)
			return ret;
		/* Waiting for a turn may have put the deadline off. */
		if (is_late && oz_deadline(0) >= pause->deadline)
			return fail_held(pause, census);
		if (oz_is_interrupted())
			return oz_fail(-EINTR, "it was interrupted");
		ret = await_marked(pause, flags);
		if (ret)
			return ret;
	}
}

static void note_beginning(struct oz_pause *pause, const struct oz_census *census)
{
	oz_os_checker_acquire();
	pause->fingerprint = census->fingerprint;
	pause->logs = oz_logs_summarize(&pause->table->logs);
	pause->has_open_tx = census->has_open_tx;
	pause->restores = oz_restores(pause->zone);
}

/*
 * Wait until no other thread holds a lock. If the caller @can_roll_back, it need not wait for a
 * transaction that stands still. After a failure, nobody is held back.
 */
int oz_pause_begin(struct oz_pause *pause, bool can_roll_back)
{
	struct oz_census census;
	int ret;

	if (!pause->attempts++)
		pause->deadline = oz_deadline(pause->timeout_ms);
	if (!pause->table)
		return 0;
	ret = gather(pause, can_roll_back, &census);
	if (ret) {
		oz_pause_end(pause);
		return ret;
	}
	note_beginning(pause, &census);
	if (pause->word)
		pause->table->pauses_begun++;
	return 0;
}

/* The same, for a firm pause. It takes over from a restorer that has left half a world, where nobody has a lock. */
int oz_pause_seize(struct oz_pause *pause)
{
	uint32_t seen, firm = OZ_PAUSE_IS_FIRM | pause->zone->client;

	for (;;) {
		int ret = oz_pause_begin(pause, false);

		seen = ret ? pause->table->pause : pause->word;
		if (ret && ret != -ENOTRECOVERABLE)
			return ret;
		if (ret && is_keeper_dead(pause))
			return oz_fail_call(pause->zone, -EHOSTDOWN, "go on");
		if (ret && seen && !oz_pause_is_abandoned(pause->holder, seen))
			continue;
		if (atomic_compare_exchange_strong(&pause->table->pause, &seen, firm))
			break;
	}
	pause->word = firm;
	return 0;
}

/*
 * Threads that are at work pass a firm pause, and may leave that with a lock. Returns 1 if some
 * other thread has one, and otherwise makes this the beginning.
 */
int oz_pause_look_again(struct oz_pause *pause)
{
	struct oz_census census;
	int ret = oz_census_take(pause, 0, &census);

	if (ret || census.blocker)
		return ret ? ret : 1;
	note_beginning(pause, &census);
	return 0;
}

/* Returns 1 if a lock has been taken or released, or a transaction or another's restore has gone on, since the beginning. */
int oz_pause_check(struct oz_pause *pause)
{
	if (!pause->table)
		return 0;
	/* Pairs with oz_entry_set() and oz_count_release(), and follows all reading of the zone. */
	atomic_thread_fence(memory_order_acquire);
	if (!pause->is_for_restore && oz_is_restored_since(pause->zone, pause->restores))
		return 1;
	if (oz_logs_summarize(&pause->table->logs).changes == pause->logs.changes &&
	    oz_census_fingerprint(pause) == pause->fingerprint)
		return 0;
	/* It was not standing still after all, so wait longer before taking it for that again. */
	if (pause->has_open_tx)
		pause->rollback_ms = 2 * pause->window_ms;
	return 1;
}

bool oz_pause_may_retry(const struct oz_pause *pause)
{
	return pause->attempts < OZ_FEWEST_ATTEMPTS || oz_deadline(0) < pause->deadline;
}

/* There will be no further attempt. */
void oz_pause_finish(struct oz_pause *pause)
{
	oz_pause_end(pause);
	if (!pause->is_wanted)
		return;
	if (pause->holder)
		oz_holder_list(pause->holder, 0)->is_held_back = false;
	pause->is_wanted = false;
	oz_holders_visit(pause->zone, set_saving, pause);
}

void oz_pause_destroy(struct oz_pause *pause)
{
	oz_pause_finish(pause);
	oz_copy_read_end(&pause->copy);
	free(pause->unheld.items);
}
