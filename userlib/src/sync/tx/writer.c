// SPDX-License-Identifier: MIT
/* A writer's memory. */
#include "sync/tx/writer.h"

#define FEWEST_SLOTS 64U

static void replace(struct oz_notes *notes, struct oz_notes others)
{
	struct oz_note *slots = notes->slots;
	int cancel_state = oz_lock();

	*notes = others;
	oz_unlock(cancel_state);
	free(slots);
}

int oz_notes_grow(struct oz_notes *notes)
{
	struct oz_notes grown = { NULL, notes->capacity ? 2 * notes->capacity : FEWEST_SLOTS, notes->count, 1 };

	grown.slots = grown.capacity ? calloc(grown.capacity, sizeof(*grown.slots)) : NULL;
	if (!grown.slots)
		return -ENOMEM;
	for (uint32_t at = 0; at < notes->capacity; at++) {
		struct oz_note note = notes->slots[at];

		if (note.generation != notes->generation)
			continue;
		note.generation = grown.generation;
		*oz_note_seek(&grown, note.sort, note.key) = note;
	}
	replace(notes, grown);
	return 0;
}

void oz_notes_drop(struct oz_notes *notes)
{
	replace(notes, (struct oz_notes){ 0 });
}

/* Whether it has the lock at @offset, which a worker may have taken for it. */
bool oz_writer_keeps(const struct oz_writer *writer, uint32_t offset)
{
	const struct oz_tx *lists[] = { writer->held, writer->kept };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct oz_tx *tx = lists[i]; tx; tx = tx->next) {
			if (oz_handle_of(writer->zone, tx->mutex) == offset + 1)
				return true;
		}
	}
	return false;
}

static void forget_locks(struct oz_writer *writer, struct oz_tx **list)
{
	for (struct oz_tx *tx; (tx = *list); writer->spare = tx) {
		*list = tx->next;
		tx->next = writer->spare;
		tx->is_open = false;
	}
}

/* Its transaction and its log are no longer this thread's to end. Needs oz_lock(). */
void oz_writer_forget(struct oz_writer *writer)
{
	forget_locks(writer, &writer->held);
	forget_locks(writer, &writer->kept);
	writer->depth = 0;
	writer->first = NULL;
	/* A worker may still be about to use the notes. */
	writer->notes.count = 0;
	writer->notes.generation++;
}

void oz_writer_destroy(struct oz_writer *writer)
{
	for (struct oz_tx *tx; (tx = writer->spare); free(tx))
		writer->spare = tx->next;
	free(writer->notes.slots);
	free(writer->audit);
}
