// SPDX-License-Identifier: MIT
/*
 * The part of a transaction that needs types: logging what C++ reaches, before it knows whether that
 * is to be written. A log cannot tell whose store has changed a byte. So whatever is logged unasked
 * has its own locks taken first, and nobody else can write it until the transaction ends.
 */
#include "value/private.h"

/* The first of the naps before a transaction that has met a deadlock is begun again, and the longest. */
#define FIRST_NAP_US	20U
#define LONGEST_NAP_US	1000U

struct oz_tx *oz_tx_begin(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms)
{
	struct oz_tx *tx = oz_do_tx_begin(zone, lock, timeout_ms);

	if (unlikely(zone->is_debug) && !IS_ERR(tx))
		oz_audit_begin(tx);
	return oz_result_ptr(tx);
}

int oz_tx_commit(struct oz_tx *tx)
{
	if (likely(tx) && unlikely(tx->writer->audit))
		oz_audit_end(tx);
	return oz_result(oz_do_tx_commit(tx));
}

void oz_tx_abort(struct oz_tx *tx)
{
	if (tx && unlikely(tx->writer->audit))
		oz_audit_end(tx);
	oz_do_tx_abort(tx);
}

/*
 * Find what a program can write through a pointer to @size bytes: the whole of a struct, or of the
 * elements of an array of objects. A @size of 0 is for a pointer that may be indexed. Returns false
 * for what is none of a program's objects.
 */
static bool find_reach(struct oz_zone *zone, const void *bytes, size_t size, struct oz_located *reach)
{
	const struct oz_layout *type;
	struct objzone_header seen;
	oz_ref object = oz_object_around(zone, bytes, &seen);
	uint32_t start = oz_handle_of(zone, bytes) - (oz_handle)object, stride = 1;

	if (!object || (seen.type > OZ_TYPE_MAX && seen.type != OZ_TYPE_STORAGE))
		return false;
	*reach = (struct oz_located){ object, seen.size, seen.type, 0, seen.size };
	type = seen.type == OZ_TYPE_STORAGE ? NULL : oz_layout_of_object(zone, seen.type, seen.size);
	if (type && !type->info.element)
		return true;
	if (type)
		stride = oz_layout_known(zone, type->info.element)->info.size;
	if (!size && (!type || !start))
		return true;
	reach->start = start - start % stride;
	reach->end = (uint32_t)MIN(roundup((uint64_t)start + MAX(size, 1), stride), seen.size);
	return true;
}

static int guard_lock(const struct oz_found *lock, void *tx)
{
	uint32_t role = oz_role_of(&lock->value), size = role == OZ_ROLE_TXLOCK ? sizeof(struct oz_txlock) : sizeof(struct oz_mutex);
	int ret = 0;

	if (role != OZ_ROLE_MUTEX && role != OZ_ROLE_TXLOCK)
		return 0;
	for (uint32_t offset = 0; !ret && offset + size <= oz_cursor_bytes(&lock->value); offset += size)
		ret = oz_tx_guard(tx, (void *)((char *)lock->value.address + offset), role == OZ_ROLE_TXLOCK);
	return ret;
}

static int guard_object(struct oz_tx *tx, const struct oz_located *reach)
{
	bool is_whole = !reach->start && reach->end == reach->size;
	int ret;

	if (!reach->type || oz_tx_flags_of(tx, reach->object) & (OZ_NOTED_GUARDED | OZ_NOTED_NEW))
		return 0;
	ret = oz_scan_locks(tx->writer->zone, reach, guard_lock, tx);
	return ret || !is_whole ? ret : oz_tx_add_flags(tx, reach->object, OZ_NOTED_GUARDED);
}

/* Contents are guarded by the locks beside their @container. Those in a list move, and so cannot be kept. */
static int guard_contents(struct oz_tx *tx, const void *container, const struct oz_located *contents)
{
	struct oz_zone *zone = tx->writer->zone;
	const struct oz_storage_ *head = (const void *)oz_located_base(zone, contents);
	struct objzone_header seen;
	struct oz_located root;
	int ret = 0;

	if (contents->size < sizeof(*head))
		return 0;
	if (container && oz_object_around(zone, container, &seen) == head->root) {
		if (find_reach(zone, container, sizeof(oz_ref), &root))
			ret = guard_object(tx, &root);
	} else if (oz_peek_ref(zone, head->root, &seen) && find_reach(zone, oz_ptr(zone, (oz_handle)head->root), 0, &root)) {
		ret = guard_object(tx, &root);
	}
	return ret || OZ_KIND_BASE(head->kind) != OZ_MAP ? ret : oz_scan_locks(zone, contents, guard_lock, tx);
}

static int reach(struct oz_tx *tx, const void *container, const void *bytes, size_t size)
{
	struct oz_located found;
	int ret = 0;

	if (!find_reach(tx->writer->zone, bytes, size, &found))
		return 0;
	if (!oz_tx_has(tx, &found))
		ret = found.type == OZ_TYPE_STORAGE ? guard_contents(tx, container, &found) : guard_object(tx, &found);
	return ret ? ret : oz_tx_cover(tx, &found, found.type ? oz_log_besides_locks : oz_log_bytes);
}

int oz_tx_reach_(struct oz_zone *zone, const void *container, const void *bytes, size_t size)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return tx ? oz_result(reach(tx, container, bytes, size)) : 0;
}

/* A lock in an object with no type may be anywhere in its struct, so all of that object is logged. */
static int reach_beside(struct oz_tx *tx, const struct oz_txlock *lock)
{
	struct objzone_header seen;

	return reach(tx, NULL, lock, oz_object_around(tx->writer->zone, lock, &seen) && seen.type ? sizeof(*lock) : 0);
}

/*
 * Others may take the object's locks in another order. A thread that has no other lock need not
 * trouble its program with that, since it can let go of all and start again.
 */
struct oz_tx *oz_tx_begin_reaching_(struct oz_zone *zone, struct oz_txlock *lock, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };

	for (uint32_t nap_us = FIRST_NAP_US;; nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
		struct oz_tx *tx = oz_tx_begin(zone, lock, timeout_ms);
		struct oz_holder *holder = tx ? oz_holder_peek(zone) : NULL;
		bool can_retry;
		int ret;

		if (!tx)
			return NULL;
		can_retry = holder->tx == tx && *holder->thread_busy_count == 1 && !oz_held_has(holder, OZ_LOCK_MUTEX);
		holder->can_retry = can_retry;
		ret = reach_beside(tx, lock);
		holder->can_retry = false;
		if (likely(!ret))
			return tx;
		{
			OZ_KEEP_ERROR;

			/* It has changed nothing, and an outer transaction may yet go on. */
			oz_tx_commit(tx);
		}
		if (ret != -EDEADLK || !can_retry || oz_waiter_is_late(&waiter))
			return oz_result_ptr(ERR_PTR(ret));
		oz_os_sleep_us(nap_us);
	}
}
