// SPDX-License-Identifier: MIT
/*
 * OBJZONE_DEBUG's search for writes that a transaction has not logged. It copies the heap at the
 * start, and compares at the end. Nothing tells whose store a change was, so it keeps silent about
 * whatever another thread may have written by right.
 */
#include <stdio.h>

#include "value/private.h"

/* Each transaction earns this many bytes of copying, so a large heap is compared less often. */
#define ALLOWANCE 0x100000U

/**
 * struct audit - what a transaction has found at its start, but for @is_alone
 * @others: see activity_of_others()
 * @is_alone: no other thread has used a lock, and there is no other client
 * @size: of @bytes
 * @bytes: the zone's, from its start
 */
struct audit {
	uint64_t others;
	bool is_alone;
	uint32_t size;
	char bytes[];
};

/* The first transaction of a thread is always compared. */
static _Thread_local uint64_t debt;

/* A sum that changes whenever another thread takes or releases a lock; or 0 if one holds any now. */
static uint64_t activity_of_others(const struct oz_holder *holder)
{
	const struct oz_lock_list *list, *own = oz_holder_list(holder, 0);
	uint64_t sum = 1;

	oz_for_each_list(list, holder->table) {
		if (list->client == own->client && list->thread == own->thread)
			continue;
		sum += list->releases;
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			if (list->entries[i] && oz_entry_kind(list->entries[i]) != OZ_LOCK_EXEMPT)
				return 0;
		}
	}
	return sum;
}

static int count_client(const struct oz_client_info *client, void *count)
{
	(void)client;
	return ++*(uint32_t *)count > 1;
}

static bool is_alone(const struct oz_holder *holder)
{
	const struct oz_lock_list *list, *own = oz_holder_list(holder, 0);
	uint32_t clients = 0;

	oz_for_each_list(list, holder->table) {
		if (list->client == own->client && list->thread != own->thread)
			return false;
	}
	return !oz_client_foreach(holder->zone, count_client, &clients);
}

/* The heap has guards and freed blocks. ASan would report a memcpy() or a memcmp() of those, and sees no loop. */
static int copy_words(void *bytes, size_t size, void *arg)
{
	const volatile uint32_t *from = bytes;
	uint32_t **to = arg;

	for (size_t i = 0; from && i < size / sizeof(*from); i++)
		(*to)[i] = from[i];
	*to += size / sizeof(*from);
	return 0;
}

static bool words_differ(const void *in_zone, const void *in_copy, size_t size)
{
	const volatile uint32_t *now = in_zone;
	const uint32_t *before = in_copy;

	for (size_t i = 0; i < howmany(size, sizeof(*now)); i++) {
		if (now[i] != before[i])
			return true;
	}
	return false;
}

/* With no memory for a copy, there is no audit. */
void oz_audit_begin(struct oz_tx *tx)
{
	struct oz_writer *writer = tx->writer;
	struct oz_zone *zone = writer->zone;
	struct objzone_stat stat;
	struct audit *audit;

	if (tx != writer->holder->tx || writer->depth > 1)
		return;
	free(writer->audit);
	writer->audit = NULL;
	debt -= MIN(debt, ALLOWANCE);
	if (debt || oz_backend_call(zone, OBJZONE_IOC_STAT, &stat))
		return;
	debt = MIN(stat.high_water, zone->size);
	audit = calloc(1, sizeof(*audit) + (size_t)debt);
	if (!audit)
		return;
	OZ_KEEP_ERROR;
	OZ_UNCHECKED;
	audit->others = activity_of_others(writer->holder);
	audit->size = (uint32_t)debt;
	if (oz_chunks_read(zone, 1, audit->size, copy_words, &(uint32_t *){ (void *)audit->bytes }))
		audit->others = 0;
	writer->audit = audit;
}

static int say_found(const struct oz_found *lock, void *address)
{
	return (uintptr_t)address - (uintptr_t)lock->value.address < oz_cursor_bytes(&lock->value);
}

/* Whether the byte at @offset is in a lock, described or not. */
static bool is_in_lock(struct oz_writer *writer, const struct audit *audit, const struct oz_located *byte)
{
	struct oz_zone *zone = writer->zone;
	const char *base = oz_located_base(zone, byte);
	uint32_t before, now, word = byte->start & ~3U;

	for (uint32_t at = word - MIN(word, sizeof(struct oz_txlock) - 4); at <= word; at += 4) {
		if (byte->size - at >= sizeof(struct oz_txlock) &&
		    oz_is_tagged_lock(base + at, (oz_handle)byte->object + at, byte->object))
			return true;
	}
	memcpy(&before, audit->bytes + (base + word - zone->mapping.base), sizeof(before));
	memcpy(&now, base + word, sizeof(now));
	if ((before & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | zone->client) || (now & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | zone->client))
		return true;
	return byte->type && oz_scan_locks(zone, byte, say_found, (void *)(base + byte->start));
}

/* A container needs no record of what lies beyond its old count, and an owned buffer is its owner's alone. */
static bool is_exempt(struct oz_writer *writer, const struct objzone_block *block)
{
	const struct oz_note *note = oz_note_find(&writer->notes, OZ_NOTE_OBJECT, oz_ref_to(block));
	const struct oz_located count = { oz_ref_to(block), .start = offsetof(struct oz_storage_, count),
					  .end = offsetof(struct oz_storage_, kind) };

	if (block->status != OBJZONE_BLOCK_LIVE || (note && note->flags & (OZ_NOTED_NEW | OZ_NOTED_SCRATCH)))
		return true;
	/* Others may fill their own objects with no lock at all. */
	if (!((const struct audit *)writer->audit)->is_alone && !note && !oz_held_has_within(writer->holder, block))
		return true;
	if (block->type == OZ_TYPE_STORAGE)
		return oz_notes_have(&writer->notes, &count, true);
	return block->type > OZ_TYPE_MAX || (block->owner && !block->type && !oz_is_arena(writer->zone, block->owner));
}

static void complain(struct oz_zone *zone, const struct objzone_block *block, uint32_t offset)
{
	const struct oz_layout *type = oz_layout_of_user_object(zone, block);
	char message[2 * OZ_NAME_MAX + 200], where[2 * OZ_NAME_MAX + 32] = "";

	for (uint32_t i = 0; type && i < type->inherited + type->info.field_count; i++) {
		const struct oz_field *field = oz_layout_nth(type, i);

		if (field->offset <= offset)
			snprintf(where, sizeof(where), " (%s.%s)", type->info.name, field->name);
	}
	snprintf(message, sizeof(message),
		 "byte %u of %s %#x%s was written in a transaction that has not logged it, so no rollback would undo that; touch it first",
		 offset, block->type == OZ_TYPE_STORAGE ? "the container's storage at" : "object", block->handle, where);
	oz_os_complain(message);
}

/* Ends the walk at the first such write. */
static int compare_block(const struct objzone_block *block, void *arg)
{
	struct oz_writer *writer = arg;
	const struct audit *audit = writer->audit;
	uint32_t start = block->handle - 1;
	const char *now = writer->zone->mapping.base + start, *before = audit->bytes + start;

	if (start + block->size > audit->size || is_exempt(writer, block))
		return 0;
	/* With another header, it is an object that some other thread has made or changed. */
	if (words_differ(now - OZ_HEADER_SIZE, before - OZ_HEADER_SIZE, OZ_HEADER_SIZE) || !words_differ(now, before, block->size))
		return 0;
	for (uint32_t offset = 0; offset < block->size; offset++) {
		const struct oz_located byte = { oz_ref_to(block), block->size, block->type, offset, offset + 1 };

		if (now[offset] == before[offset] || oz_notes_have(&writer->notes, &byte, true) || is_in_lock(writer, audit, &byte))
			continue;
		if (audit->others == activity_of_others(writer->holder))
			complain(writer->zone, block, offset);
		return 1;
	}
	return 0;
}

/* @tx is about to end, and may be any of its transaction's locks. */
void oz_audit_end(struct oz_tx *tx)
{
	struct oz_writer *writer = tx->writer;
	struct audit *audit = writer->audit;

	if (oz_holder_find(writer->zone) != writer->holder || writer->workers || !tx->is_open || writer->depth > 1)
		return;
	OZ_KEEP_ERROR;
	OZ_UNCHECKED;
	audit->is_alone = is_alone(writer->holder);
	if (audit->others && audit->others == activity_of_others(writer->holder))
		oz_walk(writer->zone, compare_block, writer);
	writer->audit = NULL;
	free(audit);
}
