// SPDX-License-Identifier: MIT
/*
 * Waiting for a lock, and handing it on. Its word has its holder's client id, so taking it and
 * saying who has it are one write. Ids are never reused, so one that is no client's is a dead holder's.
 */
#include <sys/param.h>

#include "sync/lock.h"

/* About as long as a short critical section. */
#define LOCK_SPINS 100

/**
 * struct attempt - a thread's wait for a mutex
 * @waiter: its timeout
 * @awaited: the mutex's word
 * @holder: the thread's
 * @object: the one that has the mutex; or 0 if none has, or it has yet to be sought
 * @has_met_restore: it has waited for one
 * @restores: the zone's count when it began
 * @entry: what to list
 * @ours: what to put in the word
 * @seen: the word as it last was
 * @sought: what its lists say that it waits for, or 0
 * @error: why the wait has ended without the mutex, or 0
 */
struct attempt {
	struct oz_waiter waiter;
	struct oz_awaited awaited;
	struct oz_holder *holder;
	oz_ref object;
	bool has_met_restore;
	uint32_t restores;
	uint32_t entry;
	uint32_t ours;
	uint32_t seen;
	uint32_t sought;
	int error;
};

static struct oz_mutex *mutex_of(const struct attempt *attempt)
{
	return (struct oz_mutex *)attempt->awaited.word;
}

/* A view has to ask the back end, so it does that only before it waits. */
static void seek_object(struct attempt *attempt, bool is_about_to_wait)
{
	struct oz_zone *zone = attempt->waiter.zone;

	if (!attempt->object && (zone->block_map || is_about_to_wait) && !oz_cmd_restore_state(zone))
		attempt->object = oz_object_with(zone, mutex_of(attempt));
}

/* Unlike a pause for a copy, this may last. So it is part of the lock's timeout. */
static int wait_out_restore(struct attempt *attempt, bool *has_waited)
{
	struct oz_zone *zone = attempt->waiter.zone;
	int ret;

	if (likely(!oz_cmd_restore_state(zone)) &&
	    (likely(!(attempt->holder->table->pause & OZ_PAUSE_IS_FIRM)) || !oz_gate_is_shut(attempt->holder)))
		return 0;

	*has_waited = true;
	attempt->has_met_restore = true;
	ret = oz_cmd_await_restorer(attempt->holder, &attempt->waiter);
	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot take the lock at %#x in time: the zone is being restored",
			       oz_handle_of(zone, mutex_of(attempt)));
	return ret ? oz_fail_call(zone, ret, "take a lock") : 0;
}

static int check_object(struct attempt *attempt)
{
	struct oz_zone *zone = attempt->waiter.zone;

	seek_object(attempt, attempt->has_met_restore);
	if (!attempt->object && attempt->has_met_restore && !oz_cmd_restore_state(zone))
		return oz_fail(-ESTALE, "cannot take the lock at %#x: a restore has ended its object",
			       oz_handle_of(zone, mutex_of(attempt)));
	return oz_lock_check_survives(zone, attempt->object, attempt->restores);
}

/* The time that this takes is no part of the lock's timeout. */
static int wait_out_pause(struct attempt *attempt)
{
	struct oz_waiter *waiter = &attempt->waiter;
	uint64_t start = oz_os_now_ns();
	int ret;

	/* We may have the only wake-up, and the other sleepers' clocks must stop too. */
	if (attempt->ours & OZ_WORD_CONTENDED)
		oz_cmd_wake(waiter->zone, attempt->awaited.word, OZ_WAKE_ALL, 0);
	seek_object(attempt, true);
	ret = oz_cmd_pass_gate(attempt->holder);
	if (waiter->deadline && waiter->timeout_ms > 0)
		waiter->deadline += oz_os_now_ns() - start;
	return ret ? oz_fail_call(waiter->zone, ret, "lock a mutex") : 0;
}

/* The mutex looks free, or its holder dead. Returns 1 if it is ours, or 0 to look again. */
static int take(struct attempt *attempt, bool *has_waited)
{
	_Atomic uint32_t *place = oz_held_find_room(attempt->holder);
	uint32_t ours = attempt->ours | (attempt->seen & OZ_WORD_CONTENDED), entry = attempt->entry;
	bool is_shut;

	if (IS_ERR(place))
		return PTR_ERR(place);
	list_try(place, oz_entry_offset(entry));
	is_shut = oz_gate_is_shut(attempt->holder);

	/* No restore can begin now, but one may have come and gone since the last look. */
	if (!is_shut && oz_lock_check_survives(attempt->waiter.zone, attempt->object, attempt->restores)) {
		oz_entry_set(place, 0);
		return -ESTALE;
	}
	/* A copy or a reaper frees any other kind of lock, and would so forget its dead holder. */
	if (!is_shut && attempt->seen & OZ_WORD_HELD) {
		entry = oz_entry_offset(entry) + OZ_LOCK_MUTEX;
		oz_entry_set(place, entry);
	}
	if (end_try(place, entry, !is_shut && swap(attempt->awaited.word, attempt->seen, ours)))
		return 1;
	*has_waited |= is_shut;
	return is_shut ? wait_out_pause(attempt) : 0;
}

/* Whether the word has a live holder. A dead one's lists may show that it has left no news. */
static bool look_at_word(struct attempt *attempt)
{
	struct oz_zone *zone = attempt->waiter.zone;
	uint32_t seen, client;

	do {
		seen = attempt->seen = *attempt->awaited.word;
		client = seen & OZ_WORD_HELD ? seen & OBJZONE_MAX_CLIENT : 0;
		if (!client || oz_client_is_alive(zone, client))
			return client;
		oz_lock_table_reap(zone, attempt->holder->table, client);
	} while (seen != *attempt->awaited.word);
	return false;
}

/* The thread is about to sleep. */
static int check_for_deadlock(struct attempt *attempt)
{
	struct oz_holder *holder = attempt->holder;
	bool is_first_look = !attempt->sought;

	if (!attempt->waiter.timeout_ms || (!*holder->thread_busy_count && oz_held_is_empty(holder)))
		return 0;
	if (is_first_look) {
		attempt->sought = oz_entry_offset(attempt->entry) +
				  (holder->can_retry ? OZ_WAIT_CAN_RETRY : *holder->thread_busy_count ? OZ_WAIT_IN_TX : OZ_WAIT_FIRM);
		oz_sought_set(holder, attempt->sought);
	}
	if (!oz_must_give_way(holder, attempt->sought, is_first_look))
		return 0;
	return oz_fail(-EDEADLK,
		       "cannot take the lock at %#x in a transaction: this thread holds it, or its holder waits for one that this thread holds; roll back and try again",
		       oz_entry_offset(attempt->entry) + 1);
}

/* Returns whether the wait is over. If not, the attempt is ready for a sleep. */
static bool try_to_lock(struct attempt *attempt)
{
	_Atomic uint32_t *word = attempt->awaited.word;
	bool has_waited = false;
	int ret = 0;

	while (!ret) {
		uint32_t seen, restores = oz_restores(attempt->waiter.zone);
		bool is_held;

		ret = wait_out_restore(attempt, &has_waited);
		if (ret)
			break;

		is_held = look_at_word(attempt);
		seen = attempt->seen;
		ret = check_object(attempt);
		/* What it has read may be half restored. */
		if (oz_is_restored_since(attempt->waiter.zone, restores)) {
			ret = 0;
		} else if (ret) {
			break;
		} else if (!is_held) {
			ret = take(attempt, &has_waited);
		} else if (!attempt->waiter.timeout_ms || swap(word, seen, seen | OZ_WORD_CONTENDED)) {
			seek_object(attempt, attempt->waiter.timeout_ms);
			attempt->awaited.value = seen | OZ_WORD_CONTENDED;
			/* An unlock clears the bit and wakes only us, so we must wake the next. */
			attempt->ours |= OZ_WORD_CONTENDED;
			ret = check_for_deadlock(attempt);
			break;
		}
	}
	if (has_waited)
		oz_holder_list(attempt->holder, 0)->is_held_back = false;
	attempt->error = MIN(ret, 0);
	return ret;
}

int oz_lock_take_slowly(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object, enum oz_lock_kind kind,
			int timeout_ms)
{
	_Atomic uint32_t *word = shared(&mutex->word);
	int ret = check(zone, mutex, sizeof(*mutex), "lock a mutex"), spins = LOCK_SPINS;
	struct attempt attempt = {
		.waiter = { .zone = zone, .timeout_ms = timeout_ms, .is_lock = true },
		.awaited = { .word = word, .wakes_one = true },
		.holder = ret ? ERR_PTR(ret) : oz_holder_get(zone),
		.restores = oz_restores(zone),
		.object = object,
		.ours = OZ_WORD_HELD | zone->client,
	};
	uint32_t client;

	if (IS_ERR(attempt.holder))
		return PTR_ERR(attempt.holder);
	seek_object(&attempt, false);
	attempt.entry = offset_of(zone, mutex) + kind;
	if (timeout_ms)
		oz_spin_until(!*word || *word & OZ_WORD_CONTENDED, spins-- > 0);
	else
		oz_clients_recheck(zone);

	ret = oz_cmd_wait_until(&attempt.waiter, &attempt.awaited, try_to_lock(&attempt));
	oz_os_checker_acquire();
	if (attempt.sought)
		oz_sought_set(attempt.holder, 0);
	client = attempt.seen & OBJZONE_MAX_CLIENT;
	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot lock the mutex at %#x in time: client %u holds it%s",
			       oz_handle_of(zone, mutex), client,
			       client == zone->client ? ", which is this one" : "");
	if (ret)
		return oz_fail_call(zone, ret, "lock a mutex");
	if (attempt.error)
		return attempt.error;
	if (attempt.seen & OZ_WORD_HELD)
		return OZ_HOLDER_DIED;
	return attempt.seen & OBJZONE_MAX_CLIENT ? OZ_LOCK_WAS_LEFT : 0;
}

/* For the library's own mutexes, which no transaction keeps. Returns 0, OZ_HOLDER_DIED or an error. */
int oz_mutex_acquire(struct oz_zone *zone, struct oz_mutex *mutex, oz_ref object)
{
	int ret = oz_lock_take(zone, mutex, object, OZ_LOCK_MUTEX, -1);

	return ret == OZ_LOCK_WAS_LEFT ? 0 : ret;
}

static int fail_not_held(struct oz_zone *zone, const struct oz_mutex *mutex, const char *action)
{
	return oz_fail(-EPERM, "cannot %s at %#x: this client does not hold it", action, oz_handle_of(zone, mutex));
}

int oz_lock_check_held(struct oz_zone *zone, struct oz_mutex *mutex, const char *action)
{
	int ret = check(zone, mutex, sizeof(*mutex), action);

	if (ret || (*shared(&mutex->word) & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | zone->client))
		return ret;
	return fail_not_held(zone, mutex, action);
}

/*
 * Another thread of this client took the mutex. Move its entry to our lists while the word is still
 * held, since afterwards that thread could list the mutex anew. With no memory or no room for that,
 * the mutex is unlocked all the same, and its stale entry is pruned later.
 */
static _Atomic uint32_t *take_entry_over(struct oz_zone *zone, uint32_t offset)
{
	OZ_KEEP_ERROR;
	struct oz_holder *holder = oz_holder_get(zone);
	_Atomic uint32_t *place = IS_ERR(holder) ? (void *)holder : oz_held_find_room(holder);

	if (IS_ERR(place))
		return NULL;
	oz_entry_set(place, offset + OZ_LOCK_MUTEX);
	oz_count_release(oz_holder_list(holder, 0));
	oz_lock_table_replace(zone, holder->table, offset, place, 0);
	return place;
}

/* Unlock, and leave @next in the word: 0, OZ_WORD_LEFT or OZ_WORD_ABANDONED. */
int oz_lock_hand_on(struct oz_zone *zone, struct oz_mutex *mutex, uint32_t next)
{
	int ret = oz_lock_check_held(zone, mutex, "unlock a mutex");
	_Atomic uint32_t *place, *word = shared(&mutex->word);
	struct oz_holder *holder;
	bool is_contended;

	if (ret)
		return ret;
	holder = oz_holder_find(zone);
	place = holder ? oz_held_find(holder, offset_of(zone, mutex)) : NULL;
	if (place)
		oz_count_release(oz_holder_list(holder, 0));
	else
		place = take_entry_over(zone, offset_of(zone, mutex));

	oz_os_checker_release();
	is_contended = !swap(word, OZ_WORD_HELD | zone->client, next);
	if (is_contended && !swap(word, OZ_WORD_HELD | OZ_WORD_CONTENDED | zone->client, next))
		ret = fail_not_held(zone, mutex, "unlock a mutex");
	if (place)
		oz_entry_set(place, 0);
	if (ret || !is_contended)
		return ret;
	return explain(zone, oz_cmd_wake(zone, word, 1, 0), "wake a mutex's waiter");
}

/* The same as a clean-up. A waiter that cannot be woken looks again by itself. */
void oz_lock_leave(struct oz_zone *zone, struct oz_mutex *mutex, uint32_t next)
{
	OZ_KEEP_ERROR;

	oz_lock_hand_on(zone, mutex, next);
}

void oz_mutex_release(struct oz_zone *zone, struct oz_mutex *mutex)
{
	oz_lock_release(zone, mutex, OZ_LOCK_MUTEX);
}
