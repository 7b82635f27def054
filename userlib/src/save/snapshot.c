// SPDX-License-Identifier: MIT
/*
 * Copying a zone into private memory. Other threads may allocate and free all the while, so each
 * object is taken as the walk finds it, and only what would make the copy unsound is refused.
 */
#include <sys/param.h>

#include "save/private.h"
#include "sync/tx.h"

/* A shorter object is not worth a search for holes. */
#define SHORT_OBJECT 0x2000U

/* An object that is made meanwhile may start below the high-water mark, and end this far above it. */
#define MARGIN 0x100000U

struct snapshot {
	struct oz_zone *zone;
	struct oz_zone *copy;
	uint32_t high_water;
	struct oz_filler filler;
};

/* What must be the same before and after. */
struct version {
	struct oz_log_summary logs;
	int types;
	int symbols;
};

static int read_version(struct oz_zone *zone, struct version *version)
{
	version->types = oz_registry_update(zone, &oz_type_kind);
	version->symbols = version->types < 0 ? version->types : oz_registry_update(zone, &oz_symbol_kind);
	return version->symbols < 0 ? version->symbols : oz_logs_summarize(zone, &version->logs);
}

static int check_version(struct oz_zone *zone, const struct version *before)
{
	struct version now;
	int ret = read_version(zone, &now);

	if (!ret && now.logs.changes != before->logs.changes)
		return oz_fail(-EAGAIN, "cannot take a snapshot: a transaction went on meanwhile; hold every transaction lock that is in use, and try again");
	if (!ret && (now.types != before->types || now.symbols != before->symbols))
		return oz_fail(-EAGAIN, "cannot take a snapshot: a type or a symbol was added meanwhile; try again");
	return ret;
}

/* A name whose object is not copied ends with it, as usual. */
static int copy_names(const struct snapshot *snapshot)
{
	struct objzone_entry entry = { .space = 0 };
	int ret;

	while (!(ret = oz_backend_call(snapshot->zone, OBJZONE_IOC_NAME_NEXT, &entry))) {
		ret = oz_copy_add_name(snapshot->copy, &entry);
		if (ret)
			return ret;
	}
	return ret == -ENOENT ? 0 : oz_fail_call(snapshot->zone, ret, "take a snapshot");
}

/* Whether an object, or the root of storage, is in a transient arena. */
bool oz_is_transient(struct oz_zone *zone, const struct objzone_block *block)
{
	uint32_t owner = block->owner;
	uint64_t word;
	oz_ref root;

	/* The header alone will do, since the root of a long object would take a call to the back end. */
	if (block->type == OZ_TYPE_STORAGE && block->size >= sizeof(root) &&
	    !oz_bytes_read(zone, block->handle, &root, sizeof(root)) && oz_block_offset((oz_handle)root) < zone->size &&
	    !oz_bytes_read(zone, (oz_handle)root - (uint32_t)sizeof(word), &word, sizeof(word)) &&
	    objzone_word_serial(word) == root >> 32)
		owner = objzone_word_owner(word);
	return owner & OBJZONE_ARENA_TRANSIENT && oz_is_arena(zone, owner);
}

/* Returns 1 once it has passed the high-water mark that there was at the start. */
static int copy_object(const struct objzone_block *block, void *arg)
{
	struct snapshot *snapshot = arg;
	struct oz_zone *zone = snapshot->zone, *copy = snapshot->copy;
	char *payload = oz_ptr(copy, block->handle);
	int ret = 0;

	if (oz_is_left_out(zone, block))
		return 0;
	if (block->status != OBJZONE_BLOCK_LIVE)
		return oz_do_check(zone) ?:
		       oz_fail(-EAGAIN, "cannot take a snapshot: the zone was being repaired; try again");
	if (oz_block_offset(block->handle) >= snapshot->high_water)
		return 1;
	if (oz_block_offset(block->handle) + block->length > copy->size)
		return oz_fail(-EAGAIN, "cannot take a snapshot: object %#x was made or grew meanwhile; try again", block->handle);

	oz_header_write(oz_header(copy, block->handle), block, oz_arena_of(zone, block));
	if (likely(block->size < SHORT_OBJECT && !zone->view))
		memcpy(payload, oz_ptr(zone, block->handle), block->size);
	else
		ret = oz_bytes_read_sparse(zone, block->handle, payload, block->size);
	if (unlikely(oz_is_swappable(block->type, block->size)))
		oz_swappable_strip(block->type, (union oz_swappable *)(void *)payload);
	return ret ? ret : oz_fill_extent(&snapshot->filler, block, 0);
}

/* The caller's locks are only there for the copying, and would make saves differ by its client id. */
static void release_locks(const struct snapshot *snapshot)
{
	for (const struct oz_tx *tx = oz_tx_of(snapshot->zone); tx; tx = tx->next) {
		oz_handle lock = oz_handle_of(snapshot->zone, tx->lock);

		if (lock + sizeof(*tx->lock) <= snapshot->copy->size)
			memset(oz_ptr(snapshot->copy, lock), 0, offsetof(struct oz_lock_words, tag));
	}
}

static int read_stat(struct oz_zone *zone, struct objzone_stat *stat)
{
	int ret = oz_backend_call(zone, OBJZONE_IOC_STAT, stat);

	return ret ? oz_fail_call(zone, ret, "take a snapshot") : 0;
}

static int fill_copy(struct snapshot *snapshot, const struct version *version)
{
	struct objzone_stat stat;
	int ret = copy_names(snapshot);

	if (!ret)
		ret = oz_walk(snapshot->zone, copy_object, snapshot);
	if (ret >= 0)
		ret = oz_fill_flush(&snapshot->filler);
	if (ret)
		return ret;
	release_locks(snapshot);

	ret = check_version(snapshot->zone, version);
	/* The counters are read after the objects, so that they cover every one of them. */
	if (!ret)
		ret = read_stat(snapshot->zone, &stat);
	if (!ret)
		ret = oz_logs_replay(snapshot->copy);
	return ret ? ret : oz_copy_seal(snapshot->copy, stat.last_client, stat.last_serial);
}

struct oz_zone *oz_snapshot_take(struct oz_zone *zone)
{
	struct snapshot snapshot = { .zone = zone };
	struct objzone_stat stat;
	struct version version;
	uint32_t mapped;
	int ret = read_version(zone, &version) ?: read_stat(zone, &stat);

	if (ret)
		return ERR_PTR(ret);
	snapshot.high_water = (uint32_t)stat.high_water;
	mapped = (uint32_t)MIN(oz_round_up(stat.high_water + MARGIN, OBJZONE_ZONE_UNIT), stat.size);
	snapshot.copy = oz_copy_create((uint32_t)stat.size, mapped);
	if (IS_ERR(snapshot.copy))
		return PTR_ERR(snapshot.copy) != -ENOMEM ? snapshot.copy :
		       ERR_PTR(oz_fail(-ENOMEM, "cannot take a snapshot: this process has no room for %u more bytes", mapped));

	snapshot.filler.zone = snapshot.copy;
	return oz_zone_or_close(snapshot.copy, fill_copy(&snapshot, &version));
}

struct oz_zone *oz_snapshot(struct oz_zone *zone)
{
	return oz_result_ptr(oz_snapshot_take(zone));
}
