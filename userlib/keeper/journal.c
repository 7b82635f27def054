// SPDX-License-Identifier: MIT
/* The ledger's journal: entering changes, committing them, and taking them back. ledger.h says why. */
#include "keeper.h"

struct keeper keeper;

static struct oz_change *journal(void)
{
	return (struct oz_change *)((char *)keeper.ledger + OZ_LEDGER_JOURNAL);
}

static u32 journal_length(void)
{
	return atomic_load_explicit(&keeper.ledger->journal_length, memory_order_relaxed);
}

/* The journal is read only after our death, so only the compiler could get the order wrong. */
static void set_journal_length(u32 length)
{
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&keeper.ledger->journal_length, length, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static void journal_add(struct oz_change change)
{
	/* No piece of work fills it. If one did, it would be less harm to split that than to overrun. */
	u32 length = journal_length() % MAX_CHANGES;

	journal()[length] = change;
	set_journal_length(length + 1);
}

void journal_add_blocks(enum ozc_change change, u32 start, u32 granules, u32 count)
{
	journal_add((struct oz_change){ change, start, .granules = granules, .count = count });
}

void journal_add_swap(u32 start, u64 old_word, u64 new_word)
{
	journal_add((struct oz_change){ OZ_SWAPPED_HEADER, start, .old_word = old_word, .new_word = new_word });
}

/* Change the ledger, one whole word at a time and in order. A standby that drops its copy of the core changes nothing. */
void ledger_write(void *to, const void *from, size_t size)
{
	for (u64 *word = to; size && !keeper.is_standby; word++, size -= sizeof(*word)) {
		u64 value;

		memcpy(&value, from, sizeof(value));
		from = (const char *)from + sizeof(value);
		if (value == *word)
			continue;
		journal_add((struct oz_change){ OZ_WROTE_LEDGER, (u32)(word - (u64 *)keeper.ledger), .old_word = *word });
		WRITE_ONCE(*word, value);
	}
}

/* Show the clients that we are not stuck. They read it alone, so it pairs with nothing. */
void ledger_beat(void)
{
	_Atomic uint32_t *heartbeat = &keeper.ledger->heartbeat;

	atomic_store_explicit(heartbeat, atomic_load_explicit(heartbeat, memory_order_relaxed) + 1, memory_order_relaxed);
}

/* A piece of work is finished. This comes before any client hears of the result. */
void ledger_commit(void)
{
	const struct ozc_zone *core = &keeper.core;
	const u32 counters[] = { core->last_active, core->next_serial - 1, core->fit.high_water * OBJZONE_GRANULE,
				 books()->tables[NAMES].count };
	const struct totals totals = {
		.used = core->fit.used,
		.blocks = core->fit.blocks,
		.gaps = core->fit.gaps,
		.sweeps_ended = core->sweeps_ended,
		.name_changes = core->names.additions + core->names.removals,
		.has_had_arenas = core->has_had_arenas,
		.caches = core->caches,
	};

	ledger_write(&keeper.ledger->last_client, counters, sizeof(counters));
	ledger_write(&books()->totals, &totals, sizeof(totals));
	set_journal_length(0);
	ledger_beat();
}

/* Set or clear the bits of the block map that lie inside one block. Clients may be reading their neighbours. */
static void fill_block(u32 start, u32 granules, bool is_set)
{
	u64 *map = (u64 *)((char *)keeper.ledger + OZ_LEDGER_BLOCK_MAP);

	for (u32 bit = start + 1, end = start + granules; bit < end; bit = (bit | 63) + 1) {
		u64 mask = ~0ULL << bit % 64;

		if (bit / 64 == end / 64)
			mask &= ~(~0ULL << end % 64);
		WRITE_ONCE(map[bit / 64], is_set ? map[bit / 64] | mask : map[bit / 64] & ~mask);
	}
}

static struct objzone_header *header_at(u32 granule)
{
	return (struct objzone_header *)keeper.base + granule;
}

/* This does the same if the change has happened only in part, or has been taken back in part. */
static void take_back(const struct oz_change *change)
{
	if (change->kind == OZ_WROTE_LEDGER) {
		WRITE_ONCE(((u64 *)keeper.ledger)[change->at], change->old_word);
		return;
	}
	/* A client may have freed the object meanwhile, and that stands. */
	if (change->kind == OZ_SWAPPED_HEADER) {
		cmpxchg(&header_at(change->at)->word, change->new_word, change->old_word);
		return;
	}
	for (u32 i = 0, start = change->at; i < change->count; i++, start += change->granules) {
		fill_block(start, change->granules, change->kind == OZC_RELEASE);
		if (change->kind == OZC_MAKE)
			WRITE_ONCE(header_at(start)->word, 0);
	}
}

/* Each entry goes once it has been taken back, so our own successor can go on from there. */
void journal_roll_back(void)
{
	for (u32 length = journal_length(); length; length--) {
		take_back(&journal()[length - 1]);
		set_journal_length(length - 1);
	}
}
