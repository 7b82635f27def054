// SPDX-License-Identifier: MIT
/* Finding the calling thread's holder, and what thread exits, fork() and oz_close() do to holders. */
#include "sync/pause/holder.h"

/* The layer's state. @table is set once. */
struct mapped_table {
	struct oz_lock_table *_Atomic table;
};

/* Under oz_lock(). */
static LIST_HEAD(, oz_holder) holders;

/* No client has the serial 0. */
static const struct oz_latest_holder no_holder;

/*
 * @recent: answers of oz_holder_find(), by the client's serial
 * @latest: what the fast paths reach through latest_holder
 * @exit_hook: for thread_exits()
 * @busy_count: see oz_tx_count_()
 *
 * Its address stands for the thread.
 */
static _Thread_local struct {
	struct {
		uint32_t serial;
		struct oz_holder *holder;
	} recent[8];
	struct oz_latest_holder latest;
	struct oz_os_exit_hook exit_hook;
	uint32_t busy_count;
} self;

static _Thread_local const struct oz_latest_holder *latest_holder = &no_holder;

const uint32_t *oz_tx_count_(void)
{
	return &self.busy_count;
}

/* Another thread's own count stays as it is, which only costs that thread speed. */
static void forget_work(struct oz_holder *holder)
{
	uint32_t elsewhere = 0, *thread_busy_count = holder->thread_busy_count;

	if (holder->tx && holder->tx->writer != &holder->writer && holder->tx->writer->workers)
		holder->tx->writer->workers--;
	holder->tx = NULL;
	holder->joins = 0;
	holder->made = NULL;
	if (holder->thread != &self)
		holder->thread_busy_count = &elsewhere;
	if (holder->busy_count)
		oz_holder_set_busy(holder, -(int32_t)holder->busy_count);
	holder->thread_busy_count = thread_busy_count;
	oz_writer_forget(&holder->writer);
}

/* Its waiters look again by themselves. */
static void orphan_lock(struct oz_holder *holder, uint32_t offset, uint32_t next)
{
	struct oz_zone *zone = holder->zone;

	oz_count_release(oz_holder_list(holder, 0));
	if (oz_entry_is_held(zone, offset, zone->client)) {
		_Atomic uint32_t *word = oz_ptr(zone, offset + 1);

		*word = (*word & OZ_WORD_CONTENDED) | next;
	}
	oz_lock_table_replace(zone, holder->table, offset, NULL, 0);
}

static void orphan_locks_of(struct oz_holder *holder, const struct oz_tx *tx)
{
	for (; tx; tx = tx->next) {
		if (!tx->borrower)
			orphan_lock(holder, oz_handle_of(holder->zone, tx->mutex) - 1,
				    tx->has_news || tx->was_told ? OZ_WORD_ABANDONED : OZ_WORD_LEFT);
	}
}

/*
 * A rollback would need oz_lock(), so the transaction is left as a death would leave it. If the
 * thread @is_lost in a fork(), so are its mutexes, but for those that the @survivor has.
 */
static void abandon(struct oz_holder *holder, bool is_lost, struct oz_holder *survivor)
{
	struct oz_writer *writer = &holder->writer;

	if (writer->first)
		oz_log_disclaim(&holder->table->logs, writer->first);
	orphan_locks_of(holder, writer->held);
	orphan_locks_of(holder, writer->kept);
	forget_work(holder);

	for (uint32_t index = 0; index < holder->lists.count; index++) {
		struct oz_lock_list *list = oz_holder_list(holder, index);

		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if (entry && survivor && oz_held_find(survivor, oz_entry_offset(entry)))
				list->entries[i] = 0;
			else if (entry && is_lost && !(survivor && oz_writer_keeps(&survivor->writer, oz_entry_offset(entry))))
				orphan_lock(holder, oz_entry_offset(entry),
					    oz_entry_kind(entry) == OZ_LOCK_TX ? OZ_WORD_LEFT : OZ_WORD_ABANDONED);
		}
		list->thread = 0;
		list->sought = 0;
		list->is_saving = false;
		list->is_held_back = false;
	}
	holder->thread = NULL;
}

/* Needs oz_lock(). */
static struct oz_holder *holder_of(const struct oz_zone *zone, const void *thread)
{
	struct oz_holder *holder;

	LIST_FOREACH(holder, &holders, link) {
		/* A mutex outlasts its thread, and a new thread must not take it for its own. */
		if (holder->zone == zone && holder->thread == thread &&
		    (thread || (oz_held_is_empty(holder) && !holder->writer.workers)))
			break;
	}
	return holder;
}

/* The child is another client. The lists, the logs and the locks are the parent's. */
static void forget_parent(const struct oz_zone *zone)
{
	struct oz_holder *holder;

	LIST_FOREACH(holder, &holders, link) {
		if (holder->zone != zone)
			continue;
		forget_work(holder);
		holder->lists.count = 0;
		holder->thread = NULL;
	}
}

/* The child has a copy of a local zone, and only one of its threads. */
static void bury_other_threads(const struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_holder *holder, *survivor = holder_of(zone, &self);

	LIST_FOREACH(holder, &holders, link) {
		/* The mutexes of a thread that had ended already are the client's, as in the parent. */
		if (holder->zone == zone && holder != survivor)
			abandon(holder, !!holder->thread, survivor);
	}
	oz_logs_drop_recoveries(&table->logs);
	table->pause = oz_cmd_restore_state(zone) ? OZ_PAUSE_IS_FIRM : 0;
}

static void forked(struct oz_zone *zone, void *state)
{
	struct mapped_table *mapped = state;
	struct oz_holder *holder;

	if (!mapped->table)
		return;
	if (oz_zone_is_shared(zone))
		forget_parent(zone);
	else
		bury_other_threads(zone, mapped->table);
	LIST_FOREACH(holder, &holders, link)
		holder->writer.mutex = (struct oz_os_mutex)OZ_OS_MUTEX_INIT;
}

static void holder_destroy(struct oz_holder *holder)
{
	oz_writer_destroy(&holder->writer);
	for (uint32_t index = 0; index < holder->lists.count; index++)
		oz_lock_list_release(oz_holder_list(holder, index));
	LIST_REMOVE(holder, link);
	free(holder->lists.items);
	free(holder);
}

/* To other clients, the locks that are still held and an open transaction are a dead client's. */
static void close_holders(struct oz_zone *zone, void *state)
{
	int cancel_state = oz_lock();
	struct oz_holder *holder, *next;

	(void)state;
	LIST_FOREACH(holder, &holders, link) {
		if (holder->zone == zone)
			abandon(holder, false, NULL);
	}
	for (holder = LIST_FIRST(&holders); holder; holder = next) {
		next = LIST_NEXT(holder, link);
		if (holder->zone != zone)
			continue;
		for (uint32_t index = 0; index < holder->lists.count; index++)
			oz_lock_list_abandon(zone, oz_holder_list(holder, index), zone->client);
		holder_destroy(holder);
	}
	oz_unlock(cancel_state);
}

static const struct oz_layer locks_layer = {
	.id = OZ_LAYER_LOCKS,
	.size = sizeof(struct mapped_table),
	.forked = forked,
	.close = close_holders,
};

/* The table is mapped on first use, since many programs take no lock and never save. */
struct oz_lock_table *oz_lock_table_of(struct oz_zone *zone)
{
	struct mapped_table *mapped = oz_layer_attach(zone, &locks_layer);
	struct oz_lock_table *table = mapped ? mapped->table : ERR_PTR(-ENOMEM);

	if (!table)
		table = oz_annex_at(zone, OZ_ANNEX_LOCKS);
	if (IS_ERR(table))
		return ERR_PTR(oz_fail_call(zone, PTR_ERR(table), "map the zone's table of locks"));
	if (!mapped->table)
		mapped->table = table;
	return table;
}

/* Call this before an object that oz_realloc() has copied is freed. */
void oz_locks_move(struct oz_zone *zone, const struct objzone_block *old, oz_handle moved)
{
	const struct mapped_table *mapped = oz_layer_peek(zone, OZ_LAYER_LOCKS);

	if (mapped && mapped->table)
		oz_lock_table_move(zone, mapped->table, old, moved);
}

static void thread_exits(void)
{
	int cancel_state = oz_lock();
	struct oz_holder *holder;

	LIST_FOREACH(holder, &holders, link) {
		if (holder->thread != &self)
			continue;
		abandon(holder, false, NULL);
		oz_held_prune(holder);
	}
	memset(self.recent, 0, sizeof(self.recent));
	latest_holder = &no_holder;
	oz_unlock(cancel_state);
}

static uint32_t recent_index(const struct oz_zone *zone)
{
	return zone->serial / 2 % ARRAY_SIZE(self.recent);
}

static void remember(const struct oz_zone *zone, struct oz_holder *holder)
{
	self.recent[recent_index(zone)].serial = zone->serial;
	self.recent[recent_index(zone)].holder = holder;
}

/* The calling thread's, or NULL if it has taken no lock on this client. */
struct oz_holder *oz_holder_find(struct oz_zone *zone)
{
	uint32_t index;

	oz_fork_catch_up();
	index = recent_index(zone);
	if (unlikely(self.recent[index].serial != zone->serial)) {
		int cancel_state = oz_lock();

		remember(zone, holder_of(zone, &self));
		oz_unlock(cancel_state);
	}
	return self.recent[index].holder;
}

/* Needs oz_lock(). An ended thread's holder comes with its lists. */
static struct oz_holder *adopt_or_create(struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_holder *holder = holder_of(zone, NULL);
	int ret;

	if (!holder) {
		holder = calloc(1, sizeof(*holder));
		if (!holder)
			return ERR_PTR(oz_fail_errno(-ENOMEM, "take a lock"));
		holder->zone = zone;
		holder->table = table;
		holder->writer = (struct oz_writer){ .zone = zone, .holder = holder, .mutex = OZ_OS_MUTEX_INIT };
		LIST_INSERT_HEAD(&holders, holder, link);
	}
	ret = holder->lists.count ? 0 : oz_held_grow(holder);
	if (ret)
		return ERR_PTR(ret);
	for (uint32_t index = 0; index < holder->lists.count; index++)
		oz_holder_list(holder, index)->thread = oz_os_thread_id();
	holder->thread = &self;
	holder->thread_busy_count = &self.busy_count;
	remember(zone, holder);
	return holder;
}

static struct oz_holder *start_holder(struct oz_zone *zone)
{
	struct oz_lock_table *table = oz_lock_table_of(zone);
	struct oz_holder *holder;
	int cancel_state;

	if (IS_ERR(table))
		return (void *)table;
	if (oz_os_at_thread_exit(&self.exit_hook, thread_exits))
		return ERR_PTR(oz_fail_errno(-ENOMEM, "take a lock"));
	cancel_state = oz_lock();
	holder = adopt_or_create(zone, table);
	oz_unlock(cancel_state);
	return holder;
}

/* A client that is registered may put its id in locks, with no fork pending and no checker. */
static void enable_fast_paths(struct oz_zone *zone, uintptr_t offset)
{
	int cancel_state = oz_lock();

	if (zone->registered_id && !oz_fork_is_pending())
		atomic_store_explicit(&zone->holder_offset, offset, memory_order_relaxed);
	oz_unlock(cancel_state);
}

/* The calling thread's holder on a writer, made if need be. It becomes the latest. */
struct oz_holder *oz_holder_get(struct oz_zone *zone)
{
	struct oz_holder *holder = oz_holder_find(zone);
	uintptr_t offset;

	oz_assert(!(zone->flags & OZ_RDONLY));
	if (!holder)
		holder = start_holder(zone);
	if (IS_ERR(holder))
		return holder;

	self.latest = (struct oz_latest_holder){
		.serial = zone->serial,
		.held_word = OZ_WORD_HELD | zone->client,
		.words = zone->mapping.size / sizeof(uint32_t),
		.list = oz_holder_list(holder, 0),
		.table = holder->table,
		.holder = holder,
	};
	latest_holder = &self.latest;
	offset = zone->holder_offset || !zone->registered_id ? 0 : oz_os_tls_offset(&latest_holder);
	if (offset)
		enable_fast_paths(zone, offset);
	return holder;
}

/* Visit the calling thread's holders on all its clients of @zone's zone. Returns whether one ended that. */
bool oz_holders_visit(const struct oz_zone *zone, oz_holder_visitor *visit, void *arg)
{
	int cancel_state = oz_lock();
	struct oz_holder *holder;

	LIST_FOREACH(holder, &holders, link) {
		if (holder->thread == &self && oz_is_same_zone(holder->zone, zone) && visit(holder, arg))
			break;
	}
	oz_unlock(cancel_state);
	return holder;
}

/* The same for all threads' holders on this one client. */
bool oz_client_holders_visit(const struct oz_zone *zone, oz_holder_visitor *visit, void *arg)
{
	int cancel_state = oz_lock();
	struct oz_holder *holder;

	LIST_FOREACH(holder, &holders, link) {
		if (holder->zone == zone && visit(holder, arg))
			break;
	}
	oz_unlock(cancel_state);
	return holder;
}
