// SPDX-License-Identifier: MIT
/*
 * All of a zone's logs, which are named by number. A dead writer's locks stay dirty, and so
 * nobody goes on under them until its log has been replayed. Anyone may therefore replay that log,
 * with or without those locks, and a lock need not say which log it is.
 */
#include <stdio.h>

#include "sync/pause/holder.h"

typedef int log_visitor(struct oz_zone *zone, struct oz_log *log, void *arg);

static int pin_and_visit(struct oz_zone *zone, oz_handle handle, log_visitor *visit, void *arg)
{
	OZ_SCOPED_PIN(pin);
	struct oz_log *log = oz_do_pin(zone, handle, sizeof(*log), &pin);

	return IS_ERR(log) ? PTR_ERR(log) : visit(zone, log, arg);
}

/* Visit each log until @visit returns other than 0, and return that. */
static int visit_logs(struct oz_zone *zone, log_visitor *visit, void *arg)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_LOGS };
	struct objzone_block block;
	int ret = 0;

	while (!ret) {
		ret = oz_backend_call(zone, OBJZONE_IOC_NAME_NEXT, &entry);
		if (ret == -ENOENT || entry.space != OBJZONE_SPACE_LOGS)
			return 0;
		if (ret)
			return oz_fail_call(zone, ret, "find the transactions' logs");
		if (!oz_cmd_lookup(zone, entry.handle, &block) && block.type == OZ_TYPE_LOG &&
		    block.size == sizeof(struct oz_log))
			ret = pin_and_visit(zone, entry.handle, visit, arg);
	}
	return ret;
}

/* Replay @log and give it to @heir, unless it has a live writer. Returns 1 if so. */
static int take_over(struct oz_zone *zone, struct oz_log *log, uint32_t heir, int timeout_ms)
{
	bool is_free;
	int ret;

	if (oz_client_is_alive(zone, log->writer))
		return 0;
	/* To a save, a replay that stands still is like a transaction: the copy can finish it. */
	ret = oz_lock_take(zone, &log->takeover, OZ_LOCK_TX, timeout_ms);
	if (ret < 0)
		return ret;
	is_free = !oz_client_is_alive(zone, log->writer);
	ret = is_free && log->used ? oz_log_replay(zone, log) : 0;
	if (is_free && !ret)
		log->writer = heir;
	oz_lock_release(zone, &log->takeover, OZ_LOCK_TX);
	return ret ? ret : is_free;
}

static int recover(struct oz_zone *zone, struct oz_log *log, void *timeout_ms)
{
	int ret = log->used ? take_over(zone, log, 0, *(int *)timeout_ms) : 0;

	if (ret == -ETIMEDOUT)
		return oz_fail(ret, "cannot begin a transaction in time: another client is still undoing a dead one's");
	return ret < 0 ? ret : 0;
}

/* Settle every transaction whose writer has gone. */
int oz_logs_recover(struct oz_zone *zone, int timeout_ms)
{
	return visit_logs(zone, recover, &timeout_ms);
}

/* This recovers on its way, as a dead writer's lock may never be taken again. */
static int try_claim(struct oz_zone *zone, struct oz_log *log, void *arg)
{
	struct oz_log **claimed = arg;

	if ((!*claimed || log->used) && take_over(zone, log, *claimed ? 0 : zone->client, 0) > 0 && !*claimed)
		*claimed = log;
	return 0;
}

/* An empty log that is this client's until it ends. */
struct oz_log *oz_log_claim(struct oz_zone *zone)
{
	struct oz_log *claimed = NULL;
	int ret = visit_logs(zone, try_claim, &claimed);

	/* A name that leads to anything but a log is passed over. */
	for (uint32_t number = 1; ret >= 0 && !claimed; number++) {
		struct objzone_entry entry = { .space = OBJZONE_SPACE_LOGS };

		snprintf(entry.name, sizeof(entry.name), "%u", number);
		ret = oz_entry_find_or_create(zone, &entry, OZ_TYPE_LOG, sizeof(*claimed),
					      "make a transaction's log");
		if (!ret)
			try_claim(zone, oz_ptr(zone, entry.handle), &claimed);
	}
	return claimed ?: ERR_PTR(ret);
}

static int add_to_summary(struct oz_zone *zone, struct oz_log *log, void *arg)
{
	struct oz_log_summary *summary = arg;

	(void)zone;
	summary->changes += log->changes;
	summary->is_pending |= log->used != 0;
	return 0;
}

/* What is copied between two calls that give the same count can be settled by its own logs. */
int oz_logs_summarize(struct oz_zone *zone, struct oz_log_summary *summary)
{
	int ret;

	*summary = (struct oz_log_summary){ 0, false };
	/* Both pair with oz_log_count_change(). */
	atomic_thread_fence(memory_order_acquire);
	ret = visit_logs(zone, add_to_summary, summary);
	atomic_thread_fence(memory_order_acquire);
	return ret;
}

static int replay(struct oz_zone *zone, struct oz_log *log, void *unused)
{
	(void)unused;
	return log->used ? oz_log_replay(zone, log) : 0;
}

/* Settle every transaction in a copy of a zone, which nobody else has yet. */
int oz_logs_replay(struct oz_zone *zone)
{
	return visit_logs(zone, replay, NULL);
}
