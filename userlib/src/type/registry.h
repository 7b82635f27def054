/* SPDX-License-Identifier: MIT */
/*
 * A zone's types are a log, and so are its symbols. Item n is a record that has the
 * name n in one of the module's spaces, so adding one is a single atomic ioctl: read to
 * the end of the log, publish the next number, and read on if another came first. Each
 * process keeps checked copies, which nothing written in the zone can change.
 *
 * A copy is one allocation, and begins with a pointer to its name.
 */
#ifndef OZ_LOG_H
#define OZ_LOG_H

#include "zone/pin.h"

/**
 * struct oz_log_kind - what a log holds
 * @noun: for messages
 * @space: of the records' names
 * @record_type: in their headers
 * @most: items in one zone
 * @state_size: bytes at a record's start that may change, and begin as zeros
 * @size: of the rest of an item's record
 * @write: that rest
 * @read: make item @id from that rest, which anyone can still be writing; or fail
 */
struct oz_log_kind {
	const char *noun;
	uint32_t space;
	uint16_t record_type;
	uint32_t most;
	uint32_t state_size;
	size_t (*size)(const void *item);
	void (*write)(const void *item, void *record);
	void *(*read)(const struct oz_zone *zone, uint32_t id, const void *record, size_t size);
};

extern const struct oz_log_kind oz_type_kind, oz_symbol_kind;

/* log.c */
int oz_log_record_read(struct oz_zone *zone, const struct oz_log *log, uint32_t id,
		       struct objzone_block *record);
int oz_log_update(struct oz_zone *zone, struct oz_log *log);
void *oz_log_get(struct oz_zone *zone, struct oz_log *log, uint32_t id);
void *oz_log_find(struct oz_zone *zone, struct oz_log *log, const char *name);
int oz_log_append(struct oz_zone *zone, const struct oz_log *log, const void *item, uint32_t id,
		  uint32_t flags);
void *oz_log_add(struct oz_zone *zone, struct oz_log *log, const void *item);
void oz_log_destroy(struct oz_log *log);

/* mend.c */
int oz_logs_verify(struct oz_zone *zone);
int oz_logs_mend(struct oz_zone *zone);

static inline const char *oz_item_name(const void *item)
{
	return *(const char *const *)item;
}

/* An item that this process has already read, or NULL. */
static inline void *oz_log_known(const struct oz_log *log, uint32_t id)
{
	if (unlikely(id - 1 >= atomic_load_explicit(&log->count, memory_order_acquire)))
		return NULL;
	return log->by_id[id - 1];
}

#endif /* OZ_LOG_H */
