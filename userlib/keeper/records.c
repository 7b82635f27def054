// SPDX-License-Identifier: MIT
/* The ledger's tables, and the core's records in them. Each table has room for the core's limit. */
#include "keeper.h"

_Static_assert(offsetof(struct oz_name_record, space) == offsetof(struct record, detail) &&
	       offsetof(struct oz_name_record, name) == sizeof(struct record), "a name's record is one like any other");
_Static_assert(OZ_LEDGER_JOURNAL == OZ_LEDGER_NAMES + OZC_MAX_NAMES * sizeof(struct oz_name_record),
	       "the journal follows the names");
_Static_assert(!((sizeof(struct client_record) | sizeof(struct totals) | sizeof(struct identity) |
		  offsetof(struct oz_ledger, last_client)) % sizeof(u64)), "the ledger is written in words");

static size_t owner_record_size(u32 zone_size)
{
	return sizeof(struct owner_record) + ozc_regions_words(zone_size) * sizeof(u64);
}

size_t ledger_size(u32 zone_size)
{
	return LEDGER_OWNERS + (MAX_CLIENTS + OBJZONE_MAX_ARENAS) * owner_record_size(zone_size);
}

struct record *record_at(enum table table, u32 number)
{
	size_t index = number - 1, offset;

	if (table == NAMES)
		offset = OZ_LEDGER_NAMES + index * sizeof(struct oz_name_record);
	else if (table == CLIENTS)
		offset = LEDGER_CLIENTS + index * sizeof(struct client_record);
	else
		offset = LEDGER_OWNERS + index * owner_record_size(keeper.core.size);
	return (struct record *)((char *)keeper.ledger + offset);
}

/* Returns the number of a record that is no longer free, and has no key yet. */
u32 record_add(enum table table)
{
	struct table_use use = books()->tables[table];
	u32 number = use.first_free ?: ++use.count;

	if (use.first_free)
		use.first_free = record_at(table, number)->next_free;
	ledger_write(&books()->tables[table], &use, sizeof(use));
	return number;
}

void record_free(enum table table, u32 number)
{
	struct table_use use = books()->tables[table];

	ledger_write(record_at(table, number), &(struct record){ .next_free = use.first_free }, sizeof(struct record));
	use.first_free = number;
	ledger_write(&books()->tables[table], &use, sizeof(use));
}

/* The key comes last, since the clients of a dead keeper read records as they are. */
static u32 record_name(u32 number, const struct objzone_entry *entry)
{
	u64 ref = (u64)entry->serial << 32 | entry->handle;

	if (!number) {
		struct oz_name_record named = { .space = entry->space };
		size_t length = strlen(entry->name);

		memcpy(named.name, entry->name, length);
		number = record_add(NAMES);
		ledger_write(record_at(NAMES, number), &named, sizeof(struct record) + oz_round_up(length + 1, sizeof(u64)));
	}
	ledger_write(&record_at(NAMES, number)->key, &ref, sizeof(ref));
	return number;
}

static void forget_name(u32 number)
{
	record_free(NAMES, number);
}

struct ozc_regions regions_in(u32 owner_record)
{
	return (struct ozc_regions){ ((struct owner_record *)record_at(OWNERS, owner_record))->regions,
				     keeper.core.size >> OBJZONE_REGION_SHIFT };
}

/* Regions are not in the journal. One too many does no harm, and only a sweep takes any out. */
static u64 *record_owner(u32 arena)
{
	u32 number = record_add(OWNERS);

	ledger_write(record_at(OWNERS, number), &(struct record){ .key = arena }, sizeof(struct record));
	return memset(regions_in(number).bits, 0, ozc_regions_words(keeper.core.size) * sizeof(u64));
}

static u32 number_of(const u64 *regions)
{
	return (u32)((size_t)((const char *)regions - (char *)record_at(OWNERS, 1)) / owner_record_size(keeper.core.size)) + 1;
}

static void forget_owner(u64 *regions)
{
	record_free(OWNERS, number_of(regions));
}

/* 0 if it has none. */
u32 owner_record_of(const struct ozc_owner *owner)
{
	return owner->marked.bits ? number_of(owner->marked.bits) : 0;
}

void ledger_record_identity(void)
{
	ledger_write(&books()->identity, &(struct identity){ keeper.about, keeper.reason, 0 }, sizeof(struct identity));
}

const struct ozc_ledger_ops ledger_ops = {
	.will_change = journal_add_blocks,
	.will_swap = journal_add_swap,
	.record_name = record_name,
	.forget_name = forget_name,
	.record_owner = record_owner,
	.forget_owner = forget_owner,
};
