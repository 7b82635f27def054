// SPDX-License-Identifier: MIT
/*
 * What a transaction logs unasked: the library's own changes, and whatever C++ reaches, before it is
 * known whether that is to be written. A log cannot tell whose store has changed a byte. So the
 * object's locks are taken first, and nobody else can write it until the transaction ends.
 */
#include "sync/lock.h"
#include "value/private.h"

/**
 * struct guards - where the locks are that guard some bytes
 * @tx: the thread's transaction
 * @count: of @parts
 * @parts: the object, or the one that has the container; and then a map's element
 * @has_lock: any lock has been found there
 * @has_taken: one of the locks has had to be taken, so its last holder may have changed anything
 */
struct guards {
	struct oz_tx *tx;
	uint32_t count;
	struct oz_located parts[2];
	bool has_lock;
	bool has_taken;
};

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

/* Contents are guarded by the locks beside their @container. Those in a list move, and so cannot be kept. */
static struct guards find_guards(struct oz_tx *tx, const void *container, const struct oz_located *reach)
{
	struct oz_zone *zone = tx->writer->zone;
	const struct oz_storage_ *head = (const void *)oz_located_base(zone, reach);
	struct guards guards = { .tx = tx };
	struct objzone_header seen;

	if (reach->type != OZ_TYPE_STORAGE)
		return (struct guards){ .tx = tx, .count = 1, .parts = { *reach } };
	if (reach->size < sizeof(*head))
		return guards;
	if (container && oz_object_around(zone, container, &seen) == head->root)
		guards.count = find_reach(zone, container, sizeof(oz_ref), guards.parts);
	else if (oz_peek_ref(zone, head->root, &seen))
		guards.count = find_reach(zone, oz_ptr(zone, (oz_handle)head->root), 0, guards.parts);
	if (OZ_KIND_BASE(head->kind) == OZ_MAP)
		guards.parts[guards.count++] = *reach;
	return guards;
}

/* The size of each lock in @found, or 0 if nothing is guarded by those. */
static uint32_t lock_size(const struct oz_found *found)
{
	uint32_t role = oz_role_of(&found->value);

	return role == OZ_ROLE_TXLOCK ? sizeof(struct oz_txlock) : role == OZ_ROLE_MUTEX ? sizeof(struct oz_mutex) : 0;
}

static int take_lock(const struct oz_found *found, void *arg)
{
	uint32_t size = lock_size(found);
	struct guards *guards = arg;

	for (uint32_t offset = 0; size && offset + size <= oz_cursor_bytes(&found->value); offset += size) {
		int ret = oz_tx_guard(guards->tx, (void *)((char *)found->value.address + offset), size == sizeof(struct oz_txlock));

		if (ret < 0)
			return ret;
		guards->has_lock = true;
		guards->has_taken |= ret > 0;
	}
	return 0;
}

static int has_lock(const struct oz_found *found, void *tx)
{
	uint32_t size = lock_size(found);

	for (uint32_t offset = 0; size && offset + size <= oz_cursor_bytes(&found->value); offset += size) {
		if (oz_tx_has_lock(tx, (void *)((char *)found->value.address + offset)))
			return 1;
	}
	return 0;
}

/* A note is of a whole object, and so cannot be made for some elements of an array. */
static int note_if_whole(struct oz_tx *tx, const struct oz_located *part, unsigned int flag)
{
	return !part->start && part->end == part->size ? oz_tx_add_flags(tx, part->object, flag) : 0;
}

/* Returns 1 if any lock had to be taken. Its last holder may have freed the @block that is about to be used. */
static int take_all(struct guards *guards, oz_ref block)
{
	struct oz_zone *zone = guards->tx->writer->zone;

	for (const struct oz_located *part = guards->parts; part < guards->parts + guards->count; part++) {
		int ret = guards->has_taken ? oz_lock_check_live(zone, block) : 0;

		if (!ret && part->type && !(oz_tx_flags_of(guards->tx, part->object) & (OZ_NOTED_GUARDED | OZ_NOTED_NEW)))
			ret = oz_scan_locks(zone, part, take_lock, guards);
		if (ret)
			return ret;
	}
	return guards->has_taken ? oz_lock_check_live(zone, block) ?: 1 : 0;
}

/* Returns 1 if the transaction has any of the locks, or needs none. */
static int has_any(const struct guards *guards)
{
	struct oz_tx *tx = guards->tx;

	for (const struct oz_located *part = guards->parts; part < guards->parts + guards->count; part++) {
		if (oz_tx_flags_of(tx, part->object) & (OZ_NOTED_LOCKED | OZ_NOTED_NEW | OZ_NOTED_SCRATCH))
			return 1;
		if (part->type && oz_scan_locks(tx->writer->zone, part, has_lock, tx) > 0)
			return note_if_whole(tx, part, OZ_NOTED_LOCKED) ?: 1;
	}
	return 0;
}

/* As oz_tx_reach_(). */
int oz_reach(struct oz_tx *tx, const void *container, const void *bytes, size_t size)
{
	struct oz_located found;
	struct guards guards;
	int has_taken = 0;

	if (!find_reach(tx->writer->zone, bytes ?: container, bytes ? size : sizeof(oz_ref), &found))
		return 0;
	if (!bytes || !oz_tx_has(tx, &found)) {
		guards = find_guards(tx, container, &found);
		has_taken = take_all(&guards, found.object);
		if (has_taken >= 0 && guards.has_lock && note_if_whole(tx, guards.parts, OZ_NOTED_GUARDED))
			return tx->writer->error;
	}
	if (has_taken < 0 || !bytes)
		return has_taken;
	return oz_tx_cover(tx, &found, found.type ? oz_log_besides_locks : oz_log_bytes) ?: has_taken;
}

int oz_tx_reach_(struct oz_zone *zone, const void *container, const void *bytes, size_t size)
{
	struct oz_tx *tx = oz_tx_of(zone);

	return tx ? oz_result(oz_reach(tx, container, bytes, size)) : 0;
}

/* A name lets others find an @object that a rollback may yet free. Its locks make them wait for the end. */
int oz_guard_new(struct oz_tx *tx, oz_ref object)
{
	struct oz_zone *zone = tx->writer->zone;
	struct guards guards = { .tx = tx };

	if (!(oz_tx_flags_of(tx, object) & OZ_NOTED_NEW) || !find_reach(zone, oz_ptr(zone, (oz_handle)object), 1, guards.parts))
		return 0;
	return guards.parts->type ? oz_scan_locks(zone, guards.parts, take_lock, &guards) : 0;
}

/*
 * oz_check_change() while some thread is busy. With a @size of 0, the change is to the whole object. Only
 * the bytes that change are logged, so if the program has one of their locks, that is taken for the right one.
 */
int oz_guard_change(struct oz_zone *zone, const void *bytes, size_t size, oz_ref storage)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct oz_located found;
	struct guards guards;
	int ret = 0;

	if (tx && find_reach(zone, bytes, MAX(size, 1), &found)) {
		guards = find_guards(tx, NULL, &found);
		ret = has_any(&guards) ?: take_all(&guards, found.object);
	}
	return ret ? MIN(ret, 0) : oz_check_unjoined(zone, bytes, size, storage);
}

struct overwrite {
	struct oz_tx *tx;
	const char *base;
};

static int record_overwritten(uint32_t offset, uint32_t size, void *arg)
{
	const struct overwrite *overwrite = arg;
	int ret = oz_tx_check_overwrite(overwrite->tx, overwrite->base + offset, size);

	return ret ? ret : oz_tx_record_write(overwrite->tx, overwrite->base + offset, size);
}

/* Call this before replacing a value. It records the old one, if a transaction may need it back. */
int oz_will_overwrite(const struct oz_cursor *cursor)
{
	struct oz_zone *zone = cursor->zone;
	struct oz_tx *tx;
	int ret;

	if (!oz_handle_of(zone, cursor->address))
		return 0;
	if (unlikely(zone->flags & OZ_RDONLY))
		return oz_fail_call(zone, -EROFS, "change a value");
	ret = oz_check_change(zone, cursor->address, oz_cursor_bytes(cursor), 0);
	tx = oz_tx_of(zone);
	if (ret || likely(!tx))
		return ret;
	return oz_visit_besides_locks(cursor, record_overwritten, &(struct overwrite){ tx, cursor->address });
}
