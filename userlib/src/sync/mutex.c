// SPDX-License-Identifier: MIT
/*
 * A mutex's word has its holder's client id, so taking it and saying who has it are
 * one write. Ids are never reused, so one that is no client's is a dead holder's.
 */
#include <sys/param.h>

#include "sync/pause/holder.h"
#include "sync/word.h"

/* About as long as a short critical section. */
#define LOCK_SPINS 100

static uint32_t offset_of(const struct oz_zone *zone, const struct oz_mutex *mutex)
{
	return oz_handle_of(zone, mutex) - 1;
}

/*
 * A thread lists its try before it looks at the pause, so a pauser waits for one that has been
 * preempted just after. Only a store that is still on its way can be missed, and spoil a copy.
 */
static inline void list_try(_Atomic uint32_t *place, uint32_t offset)
{
	oz_entry_set(place, offset + OZ_LOCK_TRIED);
	atomic_signal_fence(memory_order_seq_cst);
}

/* End the try that is listed at @place, and return @is_taken. */
static inline bool end_try(_Atomic uint32_t *place, uint32_t entry, bool is_taken)
{
	oz_entry_set(place, is_taken ? entry : 0);
	return is_taken;
}

/**
 * struct attempt - a thread's wait for a mutex
 * @waiter: its timeout
 * @awaited: the mutex's word
 * @holder: the thread's
 * @entry: what to list
 * @ours: what to put in the word
 * @seen: the word as it last was
 * @error: why the wait has ended without the mutex, or 0
 */
struct attempt {
	struct oz_waiter waiter;
	struct oz_awaited awaited;
	struct oz_holder *holder;
	uint32_t entry;
	uint32_t ours;
	uint32_t seen;
	int error;
};

static bool is_held_alive(struct oz_zone *zone, uint32_t word)
{
	return word & OZ_HELD && oz_client_is_alive(zone, word & OBJZONE_MAX_CLIENT);
}

/* The time that this takes is no part of the lock's timeout. */
static int wait_out_pause(struct attempt *attempt)
{
	struct oz_waiter *waiter = &attempt->waiter;
	uint64_t start = oz_os_now_ns();
	int ret;

	/* We may have the only wake-up, and the other sleepers' clocks must stop too. */
	if (attempt->ours & OZ_CONTENDED)
		oz_cmd_wake(waiter->zone, attempt->awaited.word, OZ_WAKE_ALL, 0);
	ret = oz_cmd_pass_gate(attempt->holder);
	if (waiter->deadline && waiter->timeout_ms > 0)
		waiter->deadline += oz_os_now_ns() - start;
	return ret ? oz_fail_call(waiter->zone, ret, "lock a mutex") : 0;
}

/* The mutex looks free, or its holder dead. Returns 1 if it is ours, or 0 to look again. */
static int take(struct attempt *attempt, bool *has_waited)
{
	_Atomic uint32_t *place = oz_held_find_room(attempt->holder);
	uint32_t ours = attempt->ours | (attempt->seen & OZ_CONTENDED);
	bool is_shut;

	if (IS_ERR(place))
		return PTR_ERR(place);
	list_try(place, oz_entry_offset(attempt->entry));
	is_shut = oz_gate_is_shut(attempt->holder);
	/* A copy frees a lock that is only being tried, and would so forget its dead holder. */
	if (!is_shut && attempt->seen & OZ_HELD)
		oz_entry_set(place, attempt->entry);
	if (end_try(place, attempt->entry, !is_shut && swap(attempt->awaited.word, attempt->seen, ours)))
		return 1;
	*has_waited |= is_shut;
	return is_shut ? wait_out_pause(attempt) : 0;
}

/* Returns whether the wait is over. If not, the attempt is ready for a sleep. */
static bool try_to_lock(struct attempt *attempt)
{
	_Atomic uint32_t *word = attempt->awaited.word;
	bool has_waited = false;
	int ret = 0;

	while (!ret) {
		uint32_t seen = attempt->seen = *word;

		if (!is_held_alive(attempt->waiter.zone, seen)) {
			ret = take(attempt, &has_waited);
		} else if (!attempt->waiter.timeout_ms || swap(word, seen, seen | OZ_CONTENDED)) {
			attempt->awaited.value = seen | OZ_CONTENDED;
			/* An unlock clears the bit and wakes only us, so we must wake the next. */
			attempt->ours |= OZ_CONTENDED;
			break;
		}
	}
	if (has_waited)
		oz_holder_list(attempt->holder, 0)->is_held_back = false;
	attempt->error = MIN(ret, 0);
	return ret;
}

static __attribute__((noinline)) int lock_slowly(struct oz_zone *zone, struct oz_mutex *mutex,
						 enum oz_lock_kind kind, int timeout_ms)
{
	_Atomic uint32_t *word = shared(&mutex->word);
	int ret = check(zone, mutex, sizeof(*mutex), "lock a mutex"), spins = LOCK_SPINS;
	struct attempt attempt = {
		.waiter = { .zone = zone, .timeout_ms = timeout_ms, .is_lock = true },
		.awaited = { .word = word, .wakes_one = true },
		.holder = ret ? ERR_PTR(ret) : oz_holder_get(zone),
		.ours = OZ_HELD | zone->client,
	};
	uint32_t client;

	if (IS_ERR(attempt.holder))
		return PTR_ERR(attempt.holder);
	attempt.entry = offset_of(zone, mutex) + kind;
	if (timeout_ms)
		oz_spin_until(!*word || *word & OZ_CONTENDED, spins-- > 0);
	else
		oz_clients_recheck(zone);

	ret = oz_cmd_wait_until(&attempt.waiter, &attempt.awaited, try_to_lock(&attempt));
	oz_os_checker_acquire();
	client = attempt.seen & OBJZONE_MAX_CLIENT;
	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot lock the mutex at %#x in time: client %u holds it%s",
			       oz_handle_of(zone, mutex), client,
			       client == zone->client ? ", which is this one" : "");
	if (ret)
		return oz_fail_call(zone, ret, "lock a mutex");
	if (attempt.error)
		return attempt.error;
	return attempt.seen & OZ_HELD ? OZ_HOLDER_DIED : 0;
}

/* Whether the fast paths can serve @mutex. If so, this gives its @offset. */
static inline bool is_quick(const struct oz_zone *zone, const struct oz_latest_holder *latest,
			    const struct oz_mutex *mutex, uint32_t *offset)
{
	uintptr_t distance = (uintptr_t)mutex - (uintptr_t)zone->mapping.base;

	*offset = (uint32_t)distance;
	/* Rotating moves misaligned bits to the top, so one comparison tests range and alignment. */
	return likely(latest->serial == zone->serial) &&
	       likely((distance >> 2 | distance << (8 * sizeof(distance) - 2)) < latest->words);
}

/* Where @entry is among the first @count of @list, or NULL. */
static inline _Atomic uint32_t *find_entry(struct oz_lock_list *list, uint32_t entry, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (likely(atomic_load_explicit(&list->entries[i], memory_order_relaxed) == entry))
			return &list->entries[i];
	}
	return NULL;
}

/*
 * The fast paths, which swap between 0 and this client's word. They search @count entries. A
 * thread's outermost lock is in the first, and a search of only that one needs no loop.
 */
static inline __attribute__((always_inline)) bool
lock_quickly(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind, uint32_t count)
{
	const struct oz_latest_holder *latest = oz_holder_latest(zone);
	_Atomic uint32_t *place;
	uint32_t offset;

	if (!is_quick(zone, latest, mutex, &offset))
		return false;
	place = find_entry(latest->list, 0, count);
	if (unlikely(!place))
		return false;
	list_try(place, offset);
	/* The load pairs with nothing. A pause that we miss notices us, and copies again. */
	if (unlikely(atomic_load_explicit(&latest->table->pause, memory_order_relaxed)) ||
	    unlikely(!swap(shared(&mutex->word), 0, latest->held_word)))
		return end_try(place, 0, false);
	return end_try(place, offset + kind, true);
}

static inline __attribute__((always_inline)) bool
unlock_quickly(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind, uint32_t count)
{
	const struct oz_latest_holder *latest = oz_holder_latest(zone);
	_Atomic uint32_t *place;
	uint32_t offset;

	if (!is_quick(zone, latest, mutex, &offset))
		return false;
	place = find_entry(latest->list, offset + kind, count);
	if (unlikely(!place))
		return false;
	oz_count_release(latest->list);
	if (unlikely(!swap(shared(&mutex->word), latest->held_word, 0)))
		return false;
	oz_entry_set(place, 0);
	return true;
}

int oz_lock_take(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind,
		 int timeout_ms)
{
	if (lock_quickly(zone, mutex, kind, OZ_LIST_ENTRIES))
		return 0;
	return lock_slowly(zone, mutex, kind, timeout_ms);
}

int oz_do_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms)
{
	return oz_lock_take(zone, mutex, OZ_LOCK_MUTEX, timeout_ms);
}

/* Out of line and last in the fast path, so that this needs no stack frame. */
static __attribute__((noinline)) int lock_or_set_errno(struct oz_zone *zone, struct oz_mutex *mutex,
						       int timeout_ms)
{
	return oz_result(oz_do_mutex_lock(zone, mutex, timeout_ms));
}

int oz_mutex_lock(struct oz_zone *zone, struct oz_mutex *mutex, int timeout_ms)
{
	if (lock_quickly(zone, mutex, OZ_LOCK_MUTEX, 1))
		return 0;
	return lock_or_set_errno(zone, mutex, timeout_ms);
}

static int fail_not_held(struct oz_zone *zone, const struct oz_mutex *mutex, const char *verb)
{
	return oz_fail(-EPERM, "cannot %s the mutex at %#x: this client does not hold it", verb,
		       oz_handle_of(zone, mutex));
}

static bool is_ours(const struct oz_zone *zone, struct oz_mutex *mutex)
{
	return (*shared(&mutex->word) & ~OZ_CONTENDED) == (OZ_HELD | zone->client);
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

static int unlock_slowly(struct oz_zone *zone, struct oz_mutex *mutex)
{
	int ret = check(zone, mutex, sizeof(*mutex), "unlock a mutex");
	_Atomic uint32_t *place, *word = shared(&mutex->word);
	struct oz_holder *holder;
	bool is_contended;

	if (ret)
		return ret;
	if (!is_ours(zone, mutex))
		return fail_not_held(zone, mutex, "unlock");
	holder = oz_holder_find(zone);
	place = holder ? oz_held_find(holder, offset_of(zone, mutex)) : NULL;
	if (place)
		oz_count_release(oz_holder_list(holder, 0));
	else
		place = take_entry_over(zone, offset_of(zone, mutex));

	oz_os_checker_release();
	is_contended = !swap(word, OZ_HELD | zone->client, 0);
	if (is_contended && !swap(word, OZ_HELD | OZ_CONTENDED | zone->client, 0))
		ret = fail_not_held(zone, mutex, "unlock");
	if (place)
		oz_entry_set(place, 0);
	if (ret || !is_contended)
		return ret;
	return explain(zone, oz_cmd_wake(zone, word, 1, 0), "wake a mutex's waiter");
}

static __attribute__((noinline)) int unlock_or_set_errno(struct oz_zone *zone,
							 struct oz_mutex *mutex)
{
	if (unlock_quickly(zone, mutex, OZ_LOCK_MUTEX, OZ_LIST_ENTRIES))
		return 0;
	return oz_result(unlock_slowly(zone, mutex));
}

int oz_mutex_unlock(struct oz_zone *zone, struct oz_mutex *mutex)
{
	return unlock_quickly(zone, mutex, OZ_LOCK_MUTEX, 1) ? 0 : unlock_or_set_errno(zone, mutex);
}

static __attribute__((noinline)) void unlock_and_keep_error(struct oz_zone *zone,
							    struct oz_mutex *mutex)
{
	OZ_KEEP_ERROR;

	unlock_slowly(zone, mutex);
}

/* Unlock as a clean-up. A waiter that cannot be woken looks again by itself. */
void oz_lock_release(struct oz_zone *zone, struct oz_mutex *mutex, enum oz_lock_kind kind)
{
	if (!unlock_quickly(zone, mutex, kind, OZ_LIST_ENTRIES))
		unlock_and_keep_error(zone, mutex);
}

void oz_mutex_release(struct oz_zone *zone, struct oz_mutex *mutex)
{
	oz_lock_release(zone, mutex, OZ_LOCK_MUTEX);
}

int oz_mutex_exempt(struct oz_zone *zone, struct oz_mutex *mutex)
{
	struct oz_lock_table *table;
	uint32_t offset;

	if (oz_result(check(zone, mutex, sizeof(*mutex), "exempt a mutex")))
		return -1;
	if (!is_ours(zone, mutex))
		return oz_result(fail_not_held(zone, mutex, "exempt"));
	table = oz_lock_table_of(zone);
	if (IS_ERR(table))
		return oz_result(PTR_ERR(table));
	offset = offset_of(zone, mutex);
	oz_lock_table_replace(zone, table, offset, NULL, offset + OZ_LOCK_EXEMPT);
	return 0;
}
