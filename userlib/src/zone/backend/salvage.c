// SPDX-License-Identifier: MIT
/* Reading a zone whose keeper and standby have died, so that it can be saved: a core takes over its ledger. */
#include "core/block.h"
#include "zone/backend/keeper.h"
#include "zone/backend/local.h"

static int add_block(struct ozc_zone *core, uint32_t start, uint32_t end)
{
	return ozc_block_restore(core, &(struct objzone_extent){ ozc_handle_at(start), (end - start) * OBJZONE_GRANULE });
}

/* A block that the keeper was making or releasing is no object, whatever its header has become. */
static int drop_unfinished(struct ozc_access *access, const struct oz_change *change)
{
	uint32_t end = change->at + (change->kind == OZ_SWAPPED_HEADER ? 1 : change->granules * change->count);
	struct ozc_fit *fit = &access->zone->fit;
	struct ozc_block block;

	for (uint32_t start = change->at; start < fit->high_water; start += block.granules) {
		int ret;

		start = ozc_fit_next(fit, start, end);
		if (start == OZC_FIT_NONE)
			break;
		ret = ozc_block_read(access, start, &block);
		if (ret)
			return ret;
		if (block.status == OBJZONE_BLOCK_DAMAGED)
			ozc_fit_release(fit, start, block.granules, 1);
	}
	return 0;
}

static int read_journal(const struct oz_ledger *ledger, int fd, struct ozc_access *access)
{
	int ret = 0;

	for (uint32_t index = 0; !ret && index < ledger->journal_length; index++) {
		struct oz_change change;

		ret = oz_os_read_at(fd, &change, sizeof(change), OZ_LEDGER_JOURNAL + (uint64_t)index * sizeof(change));
		if (!ret && change.kind != OZ_WROTE_LEDGER)
			ret = drop_unfinished(access, &change);
	}
	return ret;
}

static int read_blocks(const struct oz_ledger *ledger, int fd, struct ozc_zone *core)
{
	uint32_t start = 0, granules = ledger->high_water / OBJZONE_GRANULE;
	struct ozc_access access;
	unsigned char bits[512];
	int ret = 0;

	ozc_access_begin_uninterruptible(&access, core);
	for (uint32_t granule = 0; !ret && granule <= granules; granule++) {
		uint32_t bit = granule % (8 * sizeof(bits));

		if (!bit)
			ret = oz_os_read_at(fd, bits, sizeof(bits), OZ_LEDGER_BLOCK_MAP + granule / 8);
		if (ret || (granule < granules && bits[bit / 8] >> bit % 8 & 1))
			continue;
		if (granule - start >= 2)
			ret = add_block(core, start, granule);
		start = granule;
	}
	ret = ret ?: read_journal(ledger, fd, &access);
	ozc_access_end(&access);
	return ret;
}

static int read_name(int fd, uint32_t index, struct ozc_zone *core)
{
	struct objzone_entry entry = { .space = 0 };
	struct oz_name_record record;
	int ret;

	ret = oz_os_read_at(fd, &record, sizeof(record),
			    OZ_LEDGER_NAMES + (uint64_t)index * sizeof(record));
	if (ret || !record.ref)
		return ret;
	entry.handle = (oz_handle)record.ref;
	entry.serial = (uint32_t)(record.ref >> 32);
	entry.space = record.space;
	memcpy(entry.name, record.name, sizeof(entry.name) - 1);
	return ozc_name_adopt(core, &entry, 0);
}

/* Nothing changes the ledger any more, so it is read once. Threads that race here read the same. */
static struct oz_local *salvage(struct oz_zone *zone, struct oz_keeper *keeper)
{
	const struct oz_ledger *ledger = oz_ledger_of(zone);
	struct objzone_bind counters = {
		.size = zone->size,
		.last_client = ledger->last_client,
		.last_serial = ledger->last_serial,
	};
	struct oz_local *first = NULL, *local = oz_local_create(zone, &counters, true);
	int ret, fd = oz_held_fd(zone, OZ_HELD_LEDGER);

	if (!local)
		return ERR_PTR(-ENOMEM);
	local->client.readonly = true;
	ret = read_blocks(ledger, fd, &local->core);
	for (uint32_t index = 0; !ret && index < ledger->name_records; index++)
		ret = read_name(fd, index, &local->core);
	if (!ret && atomic_compare_exchange_strong(&keeper->salvaged, &first, local))
		return local;
	oz_local_destroy(local);
	return ret ? ERR_PTR(ret) : first;
}

/* The ledger has no record of clients, and nothing can change any more. */
static bool is_in_ledger(unsigned int command)
{
	return command == OBJZONE_IOC_STAT || command == OBJZONE_IOC_LOOKUP ||
	       command == OBJZONE_IOC_WALK || command == OBJZONE_IOC_NAME_FIND ||
	       command == OBJZONE_IOC_NAME_NEXT || command == OBJZONE_IOC_NAMES_GET ||
	       command == OBJZONE_IOC_CHANGES;
}

int oz_salvage_call(struct oz_zone *zone, unsigned int command, void *arg)
{
	struct oz_keeper *keeper = oz_keeper_of(zone);
	struct oz_local *local = keeper->salvaged;

	if (!zone->status)
		return -EHOSTDOWN;
	if (command == OBJZONE_IOC_INFO) {
		*(struct objzone_info *)arg = keeper->info;
		return 0;
	}
	if (!is_in_ledger(command)) {
		zone->lost_calls++;
		return -EHOSTDOWN;
	}
	if (zone->status->restorer)
		return -ENOTRECOVERABLE;
	if (!local)
		local = salvage(zone, keeper);
	return IS_ERR(local) ? PTR_ERR(local) : oz_local_run(local, command, arg);
}
