// SPDX-License-Identifier: MIT
/*
 * Looking through the lock table, before a copy and after it.
 *
 * A thread counts a release before it makes it, and unlists the lock afterwards. So the first look
 * reads all counts before any entry, and the last one after them. Whatever happens to a lock in
 * between then changes one or the other.
 */
#include <objzone/contents.h>

#include "sync/pause/pause.h"

static uint64_t sum_of_releases(const struct oz_lock_table *table)
{
	const struct oz_lock_list *list;
	uint64_t sum = 0;

	oz_for_each_list(list, table)
		sum += list->releases;
	return sum;
}

static uint64_t print_of_entry(const struct oz_pause *pause, const struct oz_lock_list *list,
			       uint32_t entry, bool is_held)
{
	uint64_t index = (uint64_t)(list - pause->table->lists);

	/* A thread that has only tried may be on its way to the gate. */
	if (!is_held && oz_entry_kind(entry) == OZ_LOCK_TRIED)
		return 0;
	return oz_mix_((index * 2 + is_held) << 32 | entry);
}

/* The last look. */
uint64_t oz_census_fingerprint(const struct oz_pause *pause)
{
	const struct oz_lock_list *list;
	uint64_t sum = 0;

	oz_for_each_list(list, pause->table) {
		for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
			uint32_t entry = list->entries[i];

			if (entry)
				sum += print_of_entry(pause, list, entry,
						      oz_entry_is_held(pause->zone, entry, list->client));
		}
	}
	return sum + sum_of_releases(pause->table);
}

static bool has_list(struct oz_holder *holder, void *number)
{
	for (uint32_t index = 0; index < holder->lists.count; index++) {
		if (oz_holder_list(holder, index) == holder->table->lists + *(const size_t *)number)
			return true;
	}
	return false;
}

/* Whether @list is the calling thread's, on any of its clients of the zone. */
static bool is_own_list(const struct oz_pause *pause, const struct oz_lock_list *list)
{
	return list->is_saving && oz_holders_visit(pause->zone, has_list, &(size_t){ (size_t)(list - pause->table->lists) });
}

static bool is_saver_passed(const struct oz_pause *pause, unsigned int flags, const struct oz_lock_list *list,
			    enum oz_lock_kind kind)
{
	if (pause->is_for_restore)
		return is_own_list(pause, list);
	return list->is_saving && (kind != OZ_LOCK_MUTEX || flags & OZ_CENSUS_PASS_SAVERS);
}

/*
 * A live thread holds the lock of @entry, or is trying it and may have looked at the pause too early
 * to see it. If that thread stands still, a try has changed nothing, and a transaction can be undone.
 */
static int judge(struct oz_pause *pause, unsigned int flags, struct oz_lock_list *list,
		 uint32_t entry, bool is_held, struct oz_census *census)
{
	enum oz_lock_kind kind = oz_entry_kind(entry);
	bool is_whole = kind == OZ_LOCK_EXEMPT || is_saver_passed(pause, flags, list, kind);

	if (is_whole || (flags & OZ_CENSUS_PASS_TX && kind != OZ_LOCK_MUTEX)) {
		census->has_open_tx |= !is_whole && kind == OZ_LOCK_TX;
		return is_held ? oz_array_append(&pause->unheld, &entry) : 0;
	}
	if (flags & OZ_CENSUS_PASS_ALL)
		return 0;
	if (flags & OZ_CENSUS_MARK)
		list->is_awaited = true;
	census->has_awaited_blocker |= list->is_awaited;
	/* A mutex is the better one to name, since a transaction that stood still would be passed. */
	if (!census->blocker || oz_entry_kind(entry) == OZ_LOCK_MUTEX) {
		census->blocker = list;
		census->client = list->client;
		census->entry = entry;
	}
	return 0;
}

static bool has_entries(const struct oz_lock_list *list)
{
	for (uint32_t i = 0; i < OZ_LIST_ENTRIES; i++) {
		if (list->entries[i])
			return true;
	}
	return false;
}

static bool is_trying(const struct oz_pause *pause, uint32_t entry)
{
	return oz_entry_kind(entry) == OZ_LOCK_TRIED && entry < pause->zone->size;
}

/* A dead client's list is emptied, so that nobody has to ask about that client again. */
static void reap_dead(const struct oz_pause *pause)
{
	struct oz_lock_list *list;

	oz_for_each_list(list, pause->table) {
		uint32_t client = list->client;

		if (client && has_entries(list) && !oz_client_is_alive(pause->zone, client))
			oz_lock_table_reap(pause->zone, pause->table, client);
	}
}

static int count_list(struct oz_pause *pause, unsigned int flags, struct oz_lock_list *list,
		      struct oz_census *census)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < OZ_LIST_ENTRIES; i++) {
		uint32_t client, entry = list->entries[i];
		bool is_held;

		if (!entry)
			continue;
		/* A list can pass to a new client at any time, so this is read after the entry. */
		client = list->client;
		is_held = oz_entry_is_held(pause->zone, entry, client);
		census->fingerprint += print_of_entry(pause, list, entry, is_held);
		if ((is_held || is_trying(pause, entry)) && oz_client_is_alive(pause->zone, client))
			ret = judge(pause, flags, list, entry, is_held, census);
	}
	return ret;
}

/* The first look, which also fills in the pause's unheld locks. */
int oz_census_take(struct oz_pause *pause, unsigned int flags, struct oz_census *census)
{
	struct oz_lock_list *list;

	if (pause->holder)
		reap_dead(pause);
	*census = (struct oz_census){ .fingerprint = sum_of_releases(pause->table) };
	pause->unheld.count = 0;
	oz_for_each_list(list, pause->table) {
		if (count_list(pause, flags, list, census))
			return oz_fail(-ENOMEM, "there is no memory for a list of the held locks");
	}
	return 0;
}
