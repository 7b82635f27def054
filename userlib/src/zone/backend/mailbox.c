// SPDX-License-Identifier: MIT
/* Sending requests through a keeper's mailbox, and waiting for what comes of them. */
#include <string.h>
#include <sys/param.h>

#include "base/spin.h"
#include "zone/backend/keeper.h"

/* A keeper that is running on another CPU mostly answers within this time. */
#define SPIN_NS 30000

/* One that has to fault pages in takes longer. Sleeping through that would add a wake-up to each trip. */
#define WORK_SPIN_NS 1000000

/* A keeper that gets nothing done for this long is stopped, or as good as. */
#define STUCK_NS 400000000

/**
 * struct patience - how long a call waits for the keeper
 * @is_brief: only until that is stuck
 * @heartbeat: the keeper's, as last seen
 * @since: when it was first seen, or 0
 */
struct patience {
	bool is_brief;
	uint32_t heartbeat;
	uint64_t since;
};

static bool is_still_stuck(const struct oz_zone *zone, const struct patience *patience)
{
	uint64_t stuck_at = patience->is_brief ? oz_keeper_of(zone)->stuck_at : 0;

	return stuck_at && stuck_at == (OZ_STUCK_AT | oz_ledger_of(zone)->heartbeat);
}

static bool has_run_out(const struct oz_zone *zone, struct patience *patience)
{
	uint32_t heartbeat;

	if (!patience->is_brief)
		return false;
	heartbeat = oz_ledger_of(zone)->heartbeat;
	if (!patience->since || heartbeat != patience->heartbeat)
		*patience = (struct patience){ true, heartbeat, oz_os_now_ns() };
	else if (oz_os_now_ns() - patience->since >= STUCK_NS)
		oz_keeper_of(zone)->stuck_at = OZ_STUCK_AT | heartbeat;
	return is_still_stuck(zone, patience);
}

/* What is wrong with the socket, or 0. A futex cannot tell of the keeper's death, so sleepers ask. */
static int check_socket(const struct oz_zone *zone)
{
	if (!oz_keeper_owns_fd(zone))
		return -EBADF;
	return oz_os_channel_is_down(zone->fd) ? -EHOSTDOWN : 0;
}

static bool is_drained(const struct oz_keeper *keeper)
{
	return keeper->mailbox->taken == keeper->posted;
}

/* The CPUs are only hints, and pair with nothing. */
static bool is_on_other_cpu(const struct oz_mailbox *mailbox)
{
	return atomic_load_explicit(&mailbox->keeper_cpu, memory_order_relaxed) !=
	       atomic_load_explicit(&mailbox->client_cpu, memory_order_relaxed);
}

static bool is_worth_spinning(const struct oz_mailbox *mailbox, uint64_t spun_ns)
{
	if (spun_ns < SPIN_NS)
		return true;
	return spun_ns < WORK_SPIN_NS && mailbox->attention == OZ_AWAKE && is_on_other_cpu(mailbox);
}

static void spin_until_drained(const struct oz_keeper *keeper)
{
	uint64_t start;

	if (!is_on_other_cpu(keeper->mailbox))
		return;
	start = oz_os_now_ns();
	oz_spin_until(is_drained(keeper), is_worth_spinning(keeper->mailbox, oz_os_now_ns() - start));
}

/* Wait until the keeper has taken every request. */
static int drain(const struct oz_zone *zone, struct oz_keeper *keeper, struct patience *patience)
{
	struct oz_mailbox *mailbox = keeper->mailbox;
	uint32_t taken;
	int ret = 0;

	spin_until_drained(keeper);
	if (is_drained(keeper))
		return 0;
	mailbox->is_waiting = true;
	while (!ret && (taken = mailbox->taken) != keeper->posted) {
		if (has_run_out(zone, patience))
			ret = -ETIMEDOUT;
		else if (oz_os_shared_wait(&mailbox->taken, taken, oz_os_now_ns() + OZ_BRIEF_SLEEP_MS * 1000000ULL))
			ret = check_socket(zone);
	}
	mailbox->is_waiting = false;
	return is_drained(keeper) ? 0 : ret;
}

static void *array_of(const union ozc_arguments *args)
{
	return (void *)(uintptr_t)args->batch.items;
}

/* The core's table lacks the few commands that only a keeper has, and those have no array. */
static void copy_in(struct oz_mailbox *mailbox, struct oz_request *request, unsigned int number,
		    const void *arg)
{
	const struct ozc_command *command = ozc_command_find(number);

	request->command = number;
	if (_IOC_DIR(number) & _IOC_WRITE)
		memcpy(&request->args, arg, _IOC_SIZE(number));
	if (command && ozc_items_in(command, arg))
		memcpy(oz_items_of(mailbox, request, command), array_of(arg),
		       ozc_items_in(command, arg));
}

static int copy_out(struct oz_mailbox *mailbox, struct oz_request *request, unsigned int number,
		    void *arg)
{
	const struct ozc_command *command = ozc_command_find(number);
	int result = oz_os_error_from_linux(mailbox->result);

	if (command && ozc_items_out(command, result))
		memcpy(array_of(arg), oz_items_of(mailbox, request, command),
		       ozc_items_out(command, result));
	if (result >= 0 && _IOC_DIR(number) & _IOC_READ)
		memcpy(arg, &mailbox->reply, _IOC_SIZE(number));
	return result;
}

static int ring(const struct oz_zone *zone)
{
	return oz_keeper_owns_fd(zone) ? oz_os_channel_ring(zone->fd) : -EBADF;
}

/* Give up on a request that has not been posted. The keeper is rung only once, or its socket would fill up. */
int oz_mailbox_miss(const struct oz_zone *zone)
{
	bool was_told = atomic_exchange(&oz_keeper_of(zone)->mailbox->has_missed, true);

	return (was_told ? check_socket(zone) : ring(zone)) ?: -ETIMEDOUT;
}

static int post(const struct oz_zone *zone, struct oz_keeper *keeper, unsigned int command)
{
	struct oz_mailbox *mailbox = keeper->mailbox;
	uint32_t attention;

	atomic_store_explicit(&mailbox->client_cpu, oz_os_cpu(), memory_order_relaxed);
	mailbox->posted = ++keeper->posted;
	attention = mailbox->attention;
	if (attention == OZ_AWAKE)
		return 0;
	/* The keeper takes every flush before it runs anyone's call, so nobody can tell that one has waited. */
	if (attention == OZ_ASLEEP && command == OBJZONE_IOC_FLUSH && keeper->posted - mailbox->taken < OZ_REQUESTS / 2)
		return 0;
	return ring(zone);
}

/* A call that is given up stays in the ring, and only its reply is lost. */
static int call_locked(const struct oz_zone *zone, unsigned int command, void *arg, struct patience *patience)
{
	struct oz_keeper *keeper = oz_keeper_of(zone);
	struct oz_mailbox *mailbox = keeper->mailbox;
	struct oz_request *request = &mailbox->requests[keeper->posted % OZ_REQUESTS];
	int ret = keeper->error;

	if (!ret && keeper->posted - mailbox->taken == OZ_REQUESTS)
		ret = drain(zone, keeper, patience);
	if (ret == -ETIMEDOUT)
		return oz_mailbox_miss(zone);
	if (!ret) {
		copy_in(mailbox, request, command, arg);
		ret = post(zone, keeper, command);
	}
	if (!ret && !oz_has_no_reply(command))
		ret = drain(zone, keeper, patience);
	keeper->error = ret == -ETIMEDOUT ? 0 : ret;
	if (ret || oz_has_no_reply(command))
		return ret;
	oz_os_checker_define(&mailbox->reply, sizeof(mailbox->reply));
	oz_os_checker_define(&mailbox->items, sizeof(mailbox->items));
	return copy_out(mailbox, request, command, arg);
}

/* Another thread may have the lock, and be waiting for a stuck keeper with no end. */
static bool take_turn(const struct oz_zone *zone, struct patience *patience)
{
	struct oz_os_mutex *lock = &oz_keeper_of(zone)->lock;

	if (!patience->is_brief) {
		oz_os_mutex_lock(lock);
		return true;
	}
	if (is_still_stuck(zone, patience))
		return false;
	for (uint32_t timeout_ms = 1; !oz_os_mutex_lock_within(lock, timeout_ms); timeout_ms = OZ_BRIEF_SLEEP_MS) {
		if (has_run_out(zone, patience))
			return false;
	}
	return true;
}

/*
 * This is no cancellation point. An array may have at most OBJZONE_SAFE_BATCH items. A call that
 * @is_brief has no array in the mailbox's own, and gives -ETIMEDOUT if the keeper is stuck.
 */
int oz_mailbox_call(struct oz_zone *zone, unsigned int command, void *arg, bool is_brief)
{
	struct patience patience = { is_brief && zone->status, 0, 0 };
	struct oz_keeper *keeper = oz_keeper_of(zone);
	int ret;

	if (!keeper || !keeper->mailbox)
		return -EBADF;
	if (!take_turn(zone, &patience))
		return oz_mailbox_miss(zone);
	ret = call_locked(zone, command, arg, &patience);
	oz_os_mutex_unlock(&keeper->lock);
	return ret;
}

struct sleeper {
	_Atomic uint32_t *word;
	uint32_t ticket;
	uint64_t until;
};

static int sleep_once(void *arg)
{
	const struct sleeper *sleeper = arg;

	return oz_os_shared_wait(sleeper->word, sleeper->ticket, sleeper->until);
}

/* Free the word. Returns what the keeper has put there, or else the ticket. */
static uint32_t end_sleep(struct sleeper *sleeper)
{
	_Atomic uint32_t *word = sleeper->word;

	sleeper->word = NULL;
	return word ? atomic_exchange(word, 0) : 0;
}

static bool take_word(struct oz_keeper *keeper, struct oz_sleep *sleep)
{
	sleep->ticket = keeper->tickets++ | OZ_TICKET;
	for (sleep->sleeper = 0; sleep->sleeper < OZ_SLEEPERS; sleep->sleeper++) {
		if (atomic_compare_exchange_strong(&keeper->mailbox->sleepers[sleep->sleeper], &(uint32_t){ 0 },
						   sleep->ticket))
			return true;
	}
	return false;
}

/* Callers look again after any wake-up, so a thread that cannot sleep in the keeper can poll. */
static int nap(const struct oz_sleep *sleep, bool is_cancellable)
{
	oz_os_sleep_us(10000);
	if (is_cancellable)
		oz_os_cancel_test();
	return oz_os_now_ns() < sleep->wait.deadline ? 0 : -ETIMEDOUT;
}

/* This has the results of OBJZONE_IOC_WAIT. */
int oz_mailbox_sleep(struct oz_zone *zone, struct oz_sleep *sleep, bool is_cancellable)
{
	struct sleeper sleeper OZ_CLEANUP(end_sleep) = { NULL, 0, 0 };
	struct oz_keeper *keeper = oz_keeper_of(zone);
	uint32_t outcome;
	int ret;

	if (!keeper->mailbox || !zone->status)
		return -EBADF;
	/* The keeper would wake us at once, and the thread would sleep only for the round trip. */
	if (sleep->wait.departures != zone->status->departures)
		return 0;
	if (!take_word(keeper, sleep))
		return nap(sleep, is_cancellable);
	sleeper = (struct sleeper){ &keeper->mailbox->sleepers[sleep->sleeper], sleep->ticket, 0 };
	ret = oz_mailbox_call(zone, OZ_KEEPER_SLEEP, sleep, true);
	if (ret == -ETIMEDOUT)
		return nap(sleep, is_cancellable);

	while (!ret && *sleeper.word == sleeper.ticket) {
		sleeper.until = oz_os_now_ns() + OZ_BRIEF_SLEEP_MS * 1000000ULL;
		sleeper.until = MIN(sleeper.until, sleep->wait.deadline);
		ret = is_cancellable ? oz_os_cancellable(sleep_once, &sleeper) : sleep_once(&sleeper);
		if (ret)
			ret = check_socket(zone) ?: ret == -ETIMEDOUT && sleeper.until < sleep->wait.deadline ? 0 : ret;
		/* The caller may have decided to sleep on a question that a stuck keeper left open, so it asks again. */
		if (keeper->stuck_at)
			break;
	}
	/* Report a wake-up even after a timeout or a signal, or it would be lost to everyone. */
	outcome = end_sleep(&sleeper);
	return outcome == sleeper.ticket ? ret : oz_os_error_from_linux((int)(OZ_WOKEN - outcome));
}
