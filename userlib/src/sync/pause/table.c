// SPDX-License-Identifier: MIT
/* Claiming and releasing the lock table's lists, and checking their entries against the zone. */
#include <sys/param.h>

#include "sync/pause/table.h"

/* Dead clients' lists are sought once there are this many in all, and then at each doubling. */
#define FEWEST_TO_REAP	16U
/* A word that looks the same so often, and is never listed, is no lock's. */
#define MOST_LOOKS	100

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
	       (word & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | client);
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
	return (*word & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | client) && is_in_object(zone, offset + 1);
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
	list->sought = 0;
	list->is_saving = false;
	list->is_held_back = false;
	list->is_awaited = false;
}

void oz_lock_list_release(struct oz_lock_list *list)
{
	empty_list(list);
	list->client = 0;
}

static bool has_entry(const struct oz_lock_list *list, uint32_t offset, enum oz_lock_kind *kind)
{
	for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
		uint32_t entry = list->entries[i];

		*kind = oz_entry_kind(entry);
		if (oz_entry_offset(entry) == offset && *kind != OZ_LOCK_TRIED)
			return true;
	}
	return false;
}

/* The list in which @client has the lock at @offset, and as which @kind; or NULL. */
struct oz_lock_list *oz_lock_table_find(struct oz_lock_table *table, uint32_t client, uint32_t offset,
					enum oz_lock_kind *kind)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		if (list->client == client && has_entry(list, offset, kind))
			return list;
	}
	return NULL;
}

/* Whether @client lists the lock at @offset, even as a try. If not, this gives the sum of its @releases. */
static bool is_listed(const struct oz_lock_table *table, uint32_t client, uint32_t offset, uint32_t *releases)
{
	const struct oz_lock_list *list;

	*releases = 0;
	oz_for_each_list(list, table) {
		if (list->client != client)
			continue;
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			if (oz_entry_offset(list->entries[i]) == offset)
				return true;
		}
		*releases += list->releases;
	}
	return false;
}

/* Whether @word, which looks held, is a lock's. Its holder may be releasing and taking it all the while. */
bool oz_lock_table_has(struct oz_zone *zone, struct oz_lock_table *table, const uint32_t *word)
{
	const uint32_t seen = __atomic_load_n(word, __ATOMIC_SEQ_CST), offset = oz_handle_of(zone, word) - 1;
	uint32_t client = seen & OBJZONE_MAX_CLIENT, before, after;

	for (int tries = 0; tries < MOST_LOOKS; tries++) {
		if (!(seen & OZ_WORD_HELD) || is_listed(table, client, offset, &before) ||
		    __atomic_load_n(word, __ATOMIC_SEQ_CST) != seen || is_listed(table, client, offset, &after))
			return true;
		if (before == after)
			break;
	}
	return false;
}

/* Whether @client lists a lock at @offset, or with 0 at any, whose changes no log has. */
static bool has_mutex(const struct oz_lock_table *table, uint32_t client, uint32_t offset)
{
	const struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		for (uint32_t i = 0; list->client == client && i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if ((!offset || oz_entry_offset(entry) == offset) &&
			    (oz_entry_kind(entry) == OZ_LOCK_MUTEX || oz_entry_kind(entry) == OZ_LOCK_EXEMPT))
				return true;
		}
	}
	return false;
}

static void replace_holder(struct oz_zone *zone, uint32_t offset, uint32_t client, uint32_t next)
{
	OZ_KEEP_ERROR;
	OZ_SCOPED_PIN(pin);
	_Atomic uint32_t *word = oz_do_pin(zone, offset + 1, sizeof(*word), &pin);
	uint32_t seen = IS_ERR(word) ? 0 : *word;

	while ((seen & ~OZ_WORD_CONTENDED) == (OZ_WORD_HELD | client) &&
	       !atomic_compare_exchange_strong(word, &seen, (seen & OZ_WORD_CONTENDED) | next))
		;
}

/*
 * Nothing is half changed under a lock that was only being tried, or that a transaction had. So
 * its next holder is not told of a death. Another reaper may be ahead of us, and then takes each
 * such entry away before any list is emptied.
 */
static void excuse_list(struct oz_zone *zone, struct oz_lock_table *table, struct oz_lock_list *list,
			uint32_t client, bool has_mutexes)
{
	for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
		uint32_t entry = list->entries[i];

		if (!entry || (oz_entry_kind(entry) != OZ_LOCK_TRIED && oz_entry_kind(entry) != OZ_LOCK_TX))
			continue;
		if (oz_entry_is_held(zone, entry, client) &&
		    !(has_mutexes && has_mutex(table, client, oz_entry_offset(entry))) &&
		    list->entries[i] == entry && list->client == client)
			replace_holder(zone, oz_entry_offset(entry), client, OZ_WORD_LEFT);
		if (list->client != client)
			return;
		list->releases++;
		atomic_compare_exchange_strong(&list->entries[i], &entry, 0);
	}
}

/* A save must not have the dead holder's id, which may be a live client's in a zone that it is restored into. */
void oz_lock_list_abandon(struct oz_zone *zone, const struct oz_lock_list *list, uint32_t client)
{
	for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
		uint32_t entry = list->entries[i];

		if (oz_entry_is_held(zone, entry, client))
			replace_holder(zone, oz_entry_offset(entry), client, OZ_WORD_ABANDONED);
	}
}

/* Free the lists of a client that has gone. */
void oz_lock_table_reap(struct oz_zone *zone, struct oz_lock_table *table, uint32_t dead_client)
{
	bool has_mutexes = has_mutex(table, dead_client, 0);
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		if (list->client == dead_client)
			excuse_list(zone, table, list, dead_client, has_mutexes);
	}
	/* A list is ours while we empty it, so two reapers cannot empty it under its next thread. */
	oz_for_each_list(list, table) {
		uint32_t client = dead_client;

		if (list->client != client || !atomic_compare_exchange_strong(&list->client, &client, zone->client))
			continue;
		oz_lock_list_abandon(zone, list, dead_client);
		oz_lock_list_release(list);
	}
}

static void reap_all(struct oz_zone *zone, struct oz_lock_table *table)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, table) {
		uint32_t client = list->client;

		if (client && !oz_client_is_alive(zone, client))
			oz_lock_table_reap(zone, table, client);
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
