// SPDX-License-Identifier: MIT
/*
 * Taking an object out of a transaction when a message gives it away. Nothing calls a message back,
 * so a rollback must neither free the object nor change it under its receiver.
 */
#include <objzone/contents.h>

#include "sync/tx/tx.h"

struct gift {
	struct oz_writer *writer;
	oz_ref object;
};

static bool is_storage_of(const struct oz_zone *zone, oz_ref storage, oz_ref root)
{
	struct objzone_header seen;

	return oz_peek_ref(zone, storage, &seen) && seen.type == OZ_TYPE_STORAGE && seen.size >= sizeof(struct oz_storage_) &&
	       ((const struct oz_storage_ *)(const void *)(zone->mapping.base + ((oz_handle)storage - 1)))->root == root;
}

/* The object may come back with the reply, and what is then changed has to be logged afresh. */
static void forget_notes(struct oz_notes *notes, const struct oz_log_entry *entry)
{
	struct oz_note *note = oz_note_find(notes, OZ_NOTE_OBJECT, entry->object);
	uint32_t start = entry->at - (oz_handle)entry->object;

	if (!note)
		return;
	note->flags = (uint16_t)((note->flags & ~OZ_NOTED_NEW) | OZ_NOTED_SCRATCH);
	note->range.start = 0;
	note->range.end = 0;
	for (uint32_t step = 0; entry->size && step < start % OZ_LINE + entry->size; step += OZ_LINE) {
		note = oz_note_find(notes, OZ_NOTE_LINE, entry->object + (start - start % OZ_LINE + step));
		if (note)
			note->mask = 0;
	}
}

/* Settle an entry as a commit would, if it is about the gift or the storage of its containers. */
static int settle_entry(const struct oz_log_entry *entry, char *bytes, void *arg)
{
	const struct gift *gift = arg;
	struct oz_zone *zone = gift->writer->zone;
	bool is_gift = entry->object == gift->object;

	if (!is_gift && !is_storage_of(zone, entry->object, gift->object))
		return 0;
	if (entry->action == OZ_LOG_FREE && !is_gift)
		oz_cmd_free_ref(zone, entry->object);
	if (entry->action == OZ_LOG_WRITE || entry->action == OZ_LOG_ALLOC) {
		oz_log_void(entry, bytes);
		forget_notes(&gift->writer->notes, entry);
	}
	/* No entry before its allocation is about it. */
	return is_gift && entry->action == OZ_LOG_ALLOC;
}

/* NULL if @object can be sent. */
static const char *why_it_stays(struct oz_tx *tx, const struct objzone_block *object)
{
	uint32_t client = tx->writer->zone->client;

	if (object->owner != client)
		return oz_tx_owner_of(tx, object) == client ? "has taken it, and cannot pass it on yet; commit first" : NULL;
	if (oz_tx_ends_object(tx, object))
		return "has freed it";
	/* Storage cannot both go with one object and return to another. */
	if (oz_tx_flags_of(tx, oz_ref_to(object)) & OZ_NOTED_TRADED)
		return "has exchanged its contents with another's, which a rollback would need back; copy them, or commit first";
	return NULL;
}

int oz_tx_check_send(struct oz_zone *zone, const struct objzone_block *object)
{
	struct oz_tx *tx = oz_tx_of(zone);
	const char *cause = tx ? why_it_stays(tx, object) : NULL;

	return cause ? oz_fail(-EBUSY, "cannot send object %#x: this transaction %s", object->handle, cause) : 0;
}

/* The message has yet to be published, so a kill half way frees the object with all its storage. */
void oz_gift_let_go(struct oz_zone *zone, oz_ref object)
{
	struct oz_tx *tx = oz_tx_of(zone);

	/* Nor may an initializer that loses free it. */
	oz_made_replace(zone, object, 0);
	if (tx) {
		struct oz_writer *writer = tx->writer;

		OZ_USE_WRITER(writer);
		/* An object has a note once it or any of its containers has changed. */
		if (!oz_note_find(&writer->notes, OZ_NOTE_OBJECT, object))
			return;
		oz_log_count_change(writer->first);
		oz_log_visit(zone, &writer->holder->table->logs, writer->first, writer->last, settle_entry,
			     &(struct gift){ writer, object });
		oz_log_count_change(writer->first);
	}
}
