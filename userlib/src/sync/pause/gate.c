// SPDX-License-Identifier: MIT
/* Waiting for another thread's pause to end: at the gate before a lock, or for a turn to pause. */
#include "sync/pause/holder.h"

/* A pauser that shows no progress for this long is stopped, or as good as, and loses its pause. */
#define STALL_MS	250
/* How often to look where there is no back end to sleep in, as after a keeper's death. */
#define POLL_US		200

/* A thread says that it is held back before it looks at the pause. One that cannot be woken looks again by itself. */
void oz_gate_wake(const struct oz_holder *holder)
{
	const struct oz_lock_list *list;

	oz_for_each_list(list, holder->table) {
		if (list->is_held_back && list != oz_holder_list(holder, 0)) {
			oz_cmd_wake(holder->zone, &holder->table->pause, OZ_WAKE_ALL, 0);
			return;
		}
	}
}

/* This is always safe. A pauser keeps its copy only if no lock has moved meanwhile. */
static void end_pause(struct oz_holder *holder, uint32_t pause)
{
	if (atomic_compare_exchange_strong(&holder->table->pause, &pause, 0))
		oz_gate_wake(holder);
}

static bool is_awaited(const struct oz_holder *holder)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		if (oz_holder_list(holder, index)->is_awaited)
			return true;
	}
	return false;
}

static bool holds_back(const struct oz_holder *holder, uint32_t pause)
{
	/* A restorer waits for such work to end, and looks at the locks again afterwards. */
	if (pause & OZ_PAUSE_IS_FIRM)
		return !oz_is_at_work(holder->zone);
	if (!pause || (pause & ~OZ_PAUSE_IS_PARTIAL) == oz_holder_number(holder))
		return false;
	return !(pause & OZ_PAUSE_IS_PARTIAL) || is_awaited(holder);
}

/* If not, @awaited is ready for a sleep. A firm pause is for oz_cmd_await_restorer() to wait for. */
static bool may_go_on(struct oz_holder *holder, struct oz_awaited *awaited, bool wants_turn)
{
	uint32_t pause = holder->table->pause, index = (pause & ~OZ_PAUSE_IS_PARTIAL) - 1;

	if (pause & OZ_PAUSE_IS_FIRM)
		return true;
	if (wants_turn ? !pause : !holds_back(holder, pause))
		return true;
	awaited->value = pause;
	if (index < OZ_MOST_LISTS &&
	    oz_client_is_alive(holder->zone, holder->table->lists[index].client))
		return false;
	end_pause(holder, pause);
	return true;
}

/* Returns 0, -ETIMEDOUT or -EINTR. */
static int wait_a_while(struct oz_holder *holder, struct oz_awaited *awaited, bool wants_turn)
{
	struct oz_waiter waiter = { .zone = holder->zone, .timeout_ms = STALL_MS, .is_lock = true };
	int ret = oz_cmd_wait_until(&waiter, awaited, may_go_on(holder, awaited, wants_turn));

	if (!ret || ret == -ETIMEDOUT || ret == -EINTR)
		return ret;
	while (!may_go_on(holder, awaited, wants_turn)) {
		if (oz_waiter_is_late(&waiter))
			return -ETIMEDOUT;
		oz_os_sleep_us(POLL_US);
	}
	return 0;
}

static int wait_for_end(struct oz_holder *holder, bool wants_turn)
{
	struct oz_awaited awaited = { .word = &holder->table->pause };
	uint32_t progress;
	int ret;

	do {
		progress = holder->table->progress;
		ret = wait_a_while(holder, &awaited, wants_turn);
	} while (ret == -ETIMEDOUT && progress != holder->table->progress);
	if (ret != -ETIMEDOUT)
		return ret;
	end_pause(holder, awaited.value);
	return 0;
}

/* Wait until nobody is pausing the zone. Returns 0 or -EINTR. */
int oz_cmd_await_turn(struct oz_holder *holder)
{
	return wait_for_end(holder, true);
}

/* Whether @pause is that of a restorer who has died or given up. */
bool oz_pause_is_abandoned(struct oz_holder *holder, uint32_t pause)
{
	return pause & OZ_PAUSE_IS_FIRM && !oz_client_is_alive(holder->zone, pause & OBJZONE_MAX_CLIENT);
}

/* If not, @awaited is ready for a sleep. Sets @error if half a world is left. */
static bool is_restorer_done(struct oz_holder *holder, struct oz_awaited *awaited, int *error)
{
	uint32_t pause = awaited->value = holder->table->pause;

	if (pause & OZ_PAUSE_IS_FIRM && !oz_pause_is_abandoned(holder, pause))
		return !holds_back(holder, pause);

	if (!oz_cmd_restore_state(holder->zone)) {
		if (pause & OZ_PAUSE_IS_FIRM)
			end_pause(holder, pause);
		return true;
	}
	/* Another restore may have begun since the word was read. */
	if (holder->table->pause == pause && oz_cmd_restore_state(holder->zone))
		*error = -ENOTRECOVERABLE;
	return true;
}

/* Wait for the end of a firm pause. The caller clears is_held_back, as after oz_cmd_pass_gate(). */
int oz_cmd_await_restorer(struct oz_holder *holder, struct oz_waiter *waiter)
{
	struct oz_awaited awaited = { .word = &holder->table->pause };
	int ret, error = 0;

	oz_holder_list(holder, 0)->is_held_back = true;
	ret = oz_cmd_wait_until(waiter, &awaited, is_restorer_done(holder, &awaited, &error));
	return ret ? ret : error;
}

static bool has_locks(struct oz_holder *holder, void *unused)
{
	(void)unused;
	return oz_held_has(holder, OZ_LOCK_MUTEX) || oz_held_has(holder, OZ_LOCK_TX);
}

/* Whether the thread has to wait before it takes a lock. One that holds any goes on to release it. */
bool oz_gate_is_shut(struct oz_holder *holder)
{
	return unlikely(holds_back(holder, holder->table->pause)) &&
	       !oz_holders_visit(holder->zone, has_locks, NULL);
}

/*
 * Wait until the gate is open. Returns 0 or -EINTR. The caller clears is_held_back once it has
 * tried its lock. The next pauser waits for that, so pause after pause cannot starve a writer.
 */
int oz_cmd_pass_gate(struct oz_holder *holder)
{
	oz_holder_list(holder, 0)->is_held_back = true;
	return wait_for_end(holder, false);
}
