// SPDX-License-Identifier: MIT
/* What the core asks of the keeper's memory, and what the ledger records of that. */
#include <fcntl.h>

#include "keeper.h"

struct keeper keeper;

/* The number of the first free record of a name, counted from 1, or 0. */
static u32 free_record;

/* The core has finished a piece of work. This comes before any client hears of the result. */
void ledger_settle(void)
{
	struct oz_ledger *ledger = keeper.ledger;

	ledger->last_client = keeper.core.last_active;
	ledger->last_serial = keeper.core.next_serial - 1;
	/* Clients read it alone, so it pairs with nothing. */
	atomic_store_explicit(&ledger->high_water, keeper.core.fit.high_water * OBJZONE_GRANULE,
			      memory_order_relaxed);
	ozc_platform_will_change(&keeper.core, 0, 0);
}

void ozc_platform_will_change(struct ozc_zone *zone, u32 start, u32 end)
{
	(void)zone;
	/* This is read only after our death, so only the compiler could get the order wrong. */
	atomic_signal_fence(memory_order_seq_cst);
	atomic_store_explicit(&keeper.ledger->changing, (u64)end << 32 | start, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static struct oz_name_record *record_at(u32 number)
{
	return (struct oz_name_record *)((char *)keeper.ledger + OZ_LEDGER_NAMES) + number - 1;
}

/* There is always room, since the core takes no more than OZC_MAX_NAMES. */
u32 ozc_platform_record_name(struct ozc_zone *zone, u32 number, const struct objzone_entry *entry)
{
	(void)zone;
	if (!number) {
		number = free_record ?: ++keeper.ledger->name_records;
		free_record = record_at(number)->next_free;
		record_at(number)->space = entry->space;
		memcpy(record_at(number)->name, entry->name, strlen(entry->name) + 1);
	}
	record_at(number)->ref = (u64)entry->serial << 32 | entry->handle;
	return number;
}

void ozc_platform_forget_name(struct ozc_zone *zone, u32 number)
{
	(void)zone;
	record_at(number)->ref = 0;
	record_at(number)->next_free = free_record;
	free_record = number;
}

void *ozc_platform_map_page(struct ozc_zone *zone, u32 index, bool create, void **pin)
{
	(void)zone;
	(void)create;
	(void)pin;
	return keeper.base + (size_t)index * OZC_PAGE_SIZE;
}

void ozc_platform_unpin(void *pin)
{
	(void)pin;
}

int ozc_platform_grow_map(struct ozc_zone *zone, u32 end)
{
	return ozc_flat_map_grow(&zone->fit, (char *)keeper.ledger + OZ_LEDGER_BLOCK_MAP, end);
}

int ozc_platform_punch(struct ozc_zone *zone, u32 offset, u32 length)
{
	(void)zone;
	if (fallocate(keeper.zone_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length))
		return -errno;
	return 0;
}
