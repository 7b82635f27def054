// SPDX-License-Identifier: MIT
/*
 * A lock is no part of the value that has it. Other threads change it while the value is being
 * written, so an assignment must not store to it, and a rollback must not put its old bytes back.
 */
#include "value/private.h"

/* The bytes from @base on are being visited, up to @end. Those before @done have been. */
struct ranges {
	const char *base;
	const char *done;
	const char *end;
	oz_range_visitor *visit;
	void *arg;
};

static int visit_until(struct ranges *ranges, const char *stop)
{
	const char *start = ranges->done;

	stop = MIN(stop, ranges->end);
	if (stop <= start)
		return 0;
	ranges->done = stop;
	return ranges->visit((uint32_t)(start - ranges->base), (uint32_t)(stop - start), ranges->arg);
}

static int skip_lock(const struct oz_found *lock, void *arg)
{
	const char *start = lock->value.address;
	struct ranges *ranges = arg;
	int ret = visit_until(ranges, start);

	ranges->done = MAX(ranges->done, start + oz_cursor_bytes(&lock->value));
	return ret;
}

/* Visit the bytes of @value that are not in a described lock. */
int oz_visit_besides_locks(const struct oz_cursor *value, oz_range_visitor *visit, void *arg)
{
	const char *start = value->address;
	struct ranges ranges = { start, start, start + oz_cursor_bytes(value), visit, arg };
	const struct oz_scan scan = { .wanted = OZ_SCAN_LOCKS, .visit = skip_lock, .arg = &ranges };
	int ret = 0;

	if (value->detail || OZ_KIND_BASE(value->kind) == OZ_STRUCT)
		ret = oz_scan_value(&scan, value);
	return ret ? ret : visit_until(&ranges, ranges.end);
}

static int clear_lock(const struct oz_found *lock, void *unused)
{
	(void)unused;
	oz_value_zero(&lock->value);
	return 0;
}

/* For a new copy of a value, which nobody else can see yet. */
void oz_locks_clear(const struct oz_cursor *value)
{
	const struct oz_scan scan = { .wanted = OZ_SCAN_LOCKS | OZ_SCAN_CONTENTS, .visit = clear_lock };

	if (oz_types_have(value->zone, OZ_SCAN_LOCKS))
		oz_scan_value(&scan, value);
}

/* Visit the described locks that lie among @bytes, or overlap them. */
int oz_scan_locks(struct oz_zone *zone, const struct oz_located *bytes, int (*visit)(const struct oz_found *lock, void *arg),
		  void *arg)
{
	const char *base = oz_located_base(zone, bytes);
	const struct oz_scan scan = { .wanted = OZ_SCAN_LOCKS, .visit = visit, .arg = arg,
				      .start = base + bytes->start, .end = base + bytes->end };
	struct oz_cursor block = oz_cursor_of_block(zone, &bytes->object, bytes->type, bytes->size);
	struct oz_parts parts;

	if (bytes->type != OZ_TYPE_STORAGE)
		return oz_scan_value(&scan, &block);
	if (oz_traits_of(&block) >> OZ_IN_CONTENTS & OZ_SCAN_LOCKS && oz_parts_open(&block, &parts))
		return oz_scan_parts(&scan, &parts);
	return 0;
}

struct recorder {
	struct oz_writer *writer;
	struct oz_located run;
};

static int log_range(uint32_t offset, uint32_t size, void *arg)
{
	struct recorder *recorder = arg;

	recorder->run.start = offset;
	recorder->run.end = offset + size;
	return oz_log_bytes(recorder->writer, &recorder->run);
}

/* The oz_logger for an object that has a type. */
int oz_log_besides_locks(struct oz_writer *writer, const struct oz_located *bytes)
{
	const char *base = oz_located_base(writer->zone, bytes);
	struct recorder recorder = { writer, *bytes };
	struct ranges ranges = { base, base + bytes->start, base + bytes->end, log_range, &recorder };

	return oz_scan_locks(writer->zone, bytes, skip_lock, &ranges) ?: visit_until(&ranges, ranges.end);
}

/* Record any bytes of one object, but for the locks that its type describes among them. */
int oz_tx_record_value(struct oz_tx *tx, const void *bytes, size_t size)
{
	return oz_tx_record(tx, bytes, size, oz_log_besides_locks);
}

int oz_tx_touch(struct oz_tx *tx, const void *ptr, size_t size)
{
	return oz_result(oz_tx_check_member(tx, "record a change") ?: oz_tx_record_value(tx, ptr, size));
}
