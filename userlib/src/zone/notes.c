// SPDX-License-Identifier: MIT
/*
 * A word of private memory beside any address, for the pointers and containers of C++ that are in
 * no zone. They are found as pages are by a processor, so this takes no lock, and a fork cannot
 * catch it half done. No table is freed: they take twice the pages that have ever held such a local.
 */
#include <objzone/container.h>

#include "zone/private.h"

/* A pointer has 4 bytes, so a table of notes is for 2 KiB. */
#define NOTE_SHIFT	2
#define TABLE_BITS	9
#define TABLE_SIZE	(1U << TABLE_BITS)
#define LEVELS		((sizeof(uintptr_t) * CHAR_BIT - NOTE_SHIFT + TABLE_BITS - 1) / TABLE_BITS)

static void *_Atomic root;

/* The table that this thread has used last, and the address bits that lead to it. */
static _Thread_local struct {
	uintptr_t key;
	uint64_t *notes;
} latest;

static void *table_at(void *_Atomic *place, size_t entry_size, bool is_needed)
{
	void *table = *place, *made;

	if (table || !is_needed)
		return table;
	made = calloc(TABLE_SIZE, entry_size);
	if (!made || atomic_compare_exchange_strong(place, &table, made))
		return made;
	free(made);
	return table;
}

uint64_t *oz_note_of_(const void *address, int is_needed)
{
	uintptr_t index = (uintptr_t)address >> NOTE_SHIFT;
	void *_Atomic *place = &root;
	uint64_t *notes;

	if (likely(latest.notes && latest.key == index >> TABLE_BITS))
		return latest.notes + index % TABLE_SIZE;
	for (size_t level = LEVELS - 1; place && level; level--) {
		void *_Atomic *table = table_at(place, sizeof(void *), is_needed);

		place = table ? table + (index >> level * TABLE_BITS) % TABLE_SIZE : NULL;
	}
	notes = place ? table_at(place, sizeof(*notes), is_needed) : NULL;
	if (!notes)
		return is_needed ? oz_result_ptr(ERR_PTR(oz_fail_errno(-ENOMEM, "keep track of a local"))) : NULL;
	latest.key = index >> TABLE_BITS;
	latest.notes = notes;
	return notes + index % TABLE_SIZE;
}
