// SPDX-License-Identifier: MIT
/* Claiming and releasing the lock table's lists, and checking their entries against the zone. */
#include <sys/param.h>

#include "sync/pause/table.h"

/* Dead clients' lists are sought once there are this many in all, and then at each doubling. */
#define FEWEST_TO_REAP 16U

static bool is_in_object(struct oz_zone *zone, oz_handle byte)
{
	struct objzone_block block = { .handle = byte };
	struct objzone_header seen;

	if (zone->block_map)
		return oz_object_locate(zone, byte, &seen);
	return !oz_backend_call(zone, OBJZONE_IOC_LOOKUP, &block) &&
	       block.status == OBJZONE_BLOCK_LIVE && byte - block.handle < block.size;
}

/* If a view cannot map the word just now, it counts as held, so that no save is torn. */
static bool word_is_held_in_view(struct oz_zone *zone, uint32_t offset, uint32_t client)
{
	uint32_t word;

	OZ_KEEP_ERROR;
	return oz_bytes_read(zone, offset + 1, &word, sizeof(word)) ||
	       (word & ~OZ_CONTENDED) == (OZ_HELD | client);
}

/* Whether @client holds the lock of @entry, and that is in a live object. */
bool oz_entry_is_held(struct oz_zone *zone, uint32_t entry, uint32_t client)
{
	uint32_t offset = oz_entry_offset(entry);
	const _Atomic uint32_t *word;

	if (!entry || offset >= zone->size)
		return false;
	/* The lock may have been freed, and its bytes poisoned. */
	OZ_UNCHECKED;
	if (zone->view)
		return word_is_held_in_view(zone, offset, client) && is_in_object(zone, offset + 1);
	word = oz_ptr(zone, offset + 1);
	return (*word & ~OZ_CONTENDED) == (OZ_HELD | client) && is_in_object(zone, offset + 1);
}

/* A lock that is still held stays so. Its word alone tells the next to take it of a death. */
static void empty_list(struct oz_lock_list *list)
{
	for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
		if (!list->entries[i])
			continue;
		oz_count_release(list);
		list->entries[i] = 0;
	}
	list->is_saving = false;
	list->is_held_back = false;
	list->is_awaited = false;
}

void oz_lock_list_release(struct oz_lock_list *list)
{
	empty_list(list);
	list->client = 0;
}

/* The list is ours while we empty it, so two reapers cannot empty it under its next thread. */
void oz_lock_list_reap(struct oz_zone *zone, struct oz_lock_list *list, uint32_t dead_client)
{
	if (atomic_compare_exchange_strong(&list->client, &dead_client, zone->client))
		oz_lock_list_release(list);
}

static void reap_all(struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		uint32_t client = list->client;

		if (client && !oz_client_is_alive(zone, client))
			oz_lock_list_reap(zone, list, client);
	}
}

static struct oz_lock_list *claim_free(const struct oz_zone *zone, struct oz_lock_table *table,
				       uint32_t from)
{
	for (uint32_t index = from; index < oz_lists_used(table); index++) {
		struct oz_lock_list *list = &table->lists[index];
		uint32_t nobody = 0;

		if (!list->client &&
		    atomic_compare_exchange_strong(&list->client, &nobody, zone->client))
			return list;
	}
	return NULL;
}

/* An empty list for the calling thread. */
struct oz_lock_list *oz_lock_list_claim(struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_lock_list *list = claim_free(zone, table, 0);
	uint32_t used = oz_lists_used(table);

	if (!list && used >= FEWEST_TO_REAP && (powerof2(used) || used == OZ_MOST_LISTS)) {
		reap_all(zone, table);
		list = claim_free(zone, table, 0);
	}
	for (; !list && used < OZ_MOST_LISTS; used = oz_lists_used(table)) {
		uint32_t seen = used;

		atomic_compare_exchange_strong(&table->lists_used, &seen, used + 1);
		list = claim_free(zone, table, used);
	}
	if (!list)
		return ERR_PTR(oz_fail(-ENOLCK,
				       "cannot take another lock: a zone has room for %u threads that use locks, and each %u locks that one holds count as a thread",
				       OZ_MOST_LISTS, OZ_LIST_ENTRIES));
	/* A free list is empty, unless a stray write has been there. */
	empty_list(list);
	list->thread = oz_os_thread_id();
	return list;
}

/* Change the entry of any thread of this client that has the lock at @offset, except @spared. */
void oz_lock_table_replace(const struct oz_zone *zone, struct oz_lock_table *table, uint32_t offset,
			   const _Atomic uint32_t *spared, uint32_t replacement)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		if (list->client != zone->client)
			continue;
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if (oz_entry_offset(entry) == offset && oz_entry_kind(entry) != OZ_LOCK_TRIED &&
			    &list->entries[i] != spared)
				atomic_compare_exchange_strong(&list->entries[i], &entry, replacement);
		}
	}
}

/* The object @old has been copied to @moved, and is about to be freed. Its held mutexes go along. */
void oz_lock_table_move(struct oz_zone *zone, struct oz_lock_table *table,
			const struct objzone_block *old, oz_handle moved)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		for (uint32_t i = 0; list->client == zone->client && i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if (oz_entry_offset(entry) + 1 - old->handle < old->size &&
			    oz_entry_kind(entry) != OZ_LOCK_TRIED)
				atomic_compare_exchange_strong(&list->entries[i], &entry,
							       entry - old->handle + moved);
		}
	}
}
