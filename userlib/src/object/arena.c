// SPDX-License-Identifier: MIT
/*
 * Arenas. A new object is owned until one swap gives it to its arena. The back end has to know in
 * which regions an arena has objects, so the first gift in each goes through that.
 */
#include <objzone/arena.h>

#include "object/private.h"

_Static_assert(OZ_TRANSIENT == OBJZONE_ARENA_TRANSIENT && OZ_ARENA_MAX == OBJZONE_MAX_ARENAS &&
	       OZ_TYPE_ARENA == OBJZONE_TYPE_ARENA, "these are the back end's");

/* The layer's state: by a hash, the key_of() of gifts that the back end has accepted. */
struct accepted {
	_Alignas(8) _Atomic uint64_t keys[1024];
};

static const struct oz_layer arena_layer = { .id = OZ_LAYER_ARENA, .size = sizeof(struct accepted) };

/* An arena, a region, and the low bits of the count of arenas that have ended. So any end voids it. */
static uint64_t key_of(const struct oz_zone *zone, oz_arena arena, uint32_t region)
{
	return (uint64_t)zone->status->arenas_ended << 45 | (uint64_t)region << 29 | (arena - OBJZONE_FIRST_ARENA + 1);
}

static int fail_arena(struct oz_zone *zone, int error, const char *action, oz_arena arena)
{
	switch (error) {
	case -ESRCH:
		if (!arena)
			return oz_fail(error, "cannot %s: 0 is no arena; oz_arena_create() makes one", action);
		return oz_fail(error, "cannot %s: arena %#x has been freed, was left out of a save or a restore, or never existed", action, arena);
	case -EDQUOT:
		return oz_fail(error, "cannot %s: a zone has at most %d at one time", action, OZ_ARENA_MAX);
	case -ENOSPC:
		return oz_fail_full(zone, 0);
	default:
		return oz_fail_call(zone, error, action);
	}
}

/* Whether @arena is still there as @tx sees it: 0, or a bare error. */
int oz_arena_check(struct oz_tx *tx, uint32_t arena)
{
	struct oz_zone *zone = tx->writer->zone;

	if (!oz_is_arena(zone, arena) || oz_tx_ends_arena(tx, arena))
		return -ESRCH;
	return oz_backend_call(zone, OBJZONE_IOC_CHECK_OWNER, &arena);
}

/* The back end's steps, made one by one, so that the id is in the log before the arena exists. */
static int create_in_tx(struct oz_tx *tx, uint32_t flags)
{
	struct oz_zone *zone = tx->writer->zone;
	OZ_UNDO_ALLOC(record, zone);
	int ret = oz_alloc_exact(zone, 0, OZ_OWNED, OZ_TYPE_ARENA, &record.ref);
	uint32_t arena = oz_arena_id_for(record.ref, flags);

	if (ret) {
		record.ref = 0;
		return ret;
	}
	while (!oz_backend_call(zone, OBJZONE_IOC_CHECK_OWNER, &arena))
		arena = oz_arena_id_for(oz_ref_make(0, arena + 1), flags);
	ret = oz_tx_record_action(tx, (struct oz_log_entry){ .at = arena, .action = OZ_LOG_ARENA_CREATE }, NULL);
	if (ret)
		return ret;
	ret = oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &arena);
	if (ret < 0)
		return fail_arena(zone, ret, "make an arena", 0);
	ret = oz_do_owner_set(zone, (oz_handle)record.ref, arena, "give");
	if (ret)
		return ret;
	record.ref = 0;
	return (int)arena;
}

static int create(struct oz_zone *zone, uint32_t flags)
{
	struct oz_tx *tx = oz_tx_of(zone);
	OZ_WORK(work);
	int ret;

	if (flags & ~OZ_TRANSIENT)
		return oz_fail_flags("oz_arena_create()", flags & ~OZ_TRANSIENT);
	ret = oz_heap_enter(&work, zone, "make an arena");
	if (ret)
		return ret;
	if (tx)
		return create_in_tx(tx, flags);
	ret = oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &flags);
	if (ret == -ENOSPC && zone->is_debug && !oz_do_flush(zone))
		ret = oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &flags);
	return ret < 0 ? fail_arena(zone, ret, "make an arena", 0) : ret;
}

oz_arena oz_arena_create(struct oz_zone *zone, unsigned int flags)
{
	int arena = create(zone, flags);
	int ret = arena < 0 ? arena : oz_made_add(zone, oz_ref_make(0, (uint32_t)arena));

	if (ret && arena > 0)
		oz_backend_call(zone, OBJZONE_IOC_ARENA_FREE, &arena);
	return oz_result(ret) ? 0 : (oz_arena)arena;
}

int oz_arena_free(struct oz_zone *zone, oz_arena arena)
{
	struct oz_tx *tx = oz_tx_of(zone);
	int ret;

	if (!arena)
		return 0;
	ret = tx ? oz_arena_check(tx, arena) : oz_backend_call(zone, OBJZONE_IOC_ARENA_FREE, &arena);
	if (ret)
		return oz_result(fail_arena(zone, ret, "free an arena", arena));
	return tx ? oz_result(oz_tx_record_arena_free(tx, arena)) : 0;
}

/*
 * The swap and the load after it pair with the barrier in ozc_arena_free(). So its sweep finds the
 * object, or the key has changed. If we die before we have acted on that, our own sweep frees it.
 */
static int oz_cmd_give(struct oz_zone *zone, oz_ref ref, oz_arena arena)
{
	struct accepted *accepted = oz_layer_peek(zone, OZ_LAYER_ARENA) ?: oz_layer_attach(zone, &arena_layer);
	struct objzone_owner args = { (oz_handle)ref, arena };
	uint32_t region = oz_block_offset(args.handle) >> OBJZONE_REGION_SHIFT;
	_Atomic uint64_t *slot = accepted ? &accepted->keys[(region + arena * 0x9e3779b1U) % ARRAY_SIZE(accepted->keys)] : NULL;
	uint64_t key = key_of(zone, arena, region);
	int ret;

	if (likely(slot && *slot == key && !zone->view)) {
		oz_swap_owner(zone, ref, zone->client, arena);
		if (likely(key == key_of(zone, arena, region)))
			return 0;
		/* Some arena has ended. Unless its sweep has the object, take that back and ask. */
		if (!oz_swap_owner(zone, ref, arena, zone->client))
			return -ESRCH;
	}
	ret = oz_backend_call(zone, OBJZONE_IOC_SET_OWNER, &args);
	if (!ret && slot)
		*slot = key;
	return ret;
}

static int alloc_in(struct oz_zone *zone, oz_arena arena, size_t size, unsigned int flags,
		    uint16_t type, oz_handle *object)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;
	OZ_WORK(work);
	oz_ref ref;
	int ret;

	if (flags & ~OZ_UNOWNED_FLAGS)
		return oz_fail_flags("oz_arena_alloc()", flags & ~OZ_UNOWNED_FLAGS);
	if (!oz_is_arena(zone, arena) || (tx && oz_tx_ends_arena(tx, arena)))
		return fail_arena(zone, -ESRCH, "allocate", arena);
	ret = oz_heap_enter(&work, zone, "allocate") ?: oz_alloc_as(zone, size, flags | OZ_OWNED, type, object);
	if (unlikely(ret))
		return ret;
	if (zone->view) {
		ret = oz_object_read_for(zone, *object, "refer to", &block);
		if (ret)
			return ret;
		ref = oz_ref_to(&block);
	} else {
		ref = oz_ref_unchecked(zone, *object);
	}

	ret = oz_cmd_give(zone, ref, arena);
	if (likely(!ret))
		return 0;
	oz_ref_discard(zone, ref);
	return fail_arena(zone, ret, "allocate", arena);
}

oz_handle oz_arena_alloc(struct oz_zone *zone, oz_arena arena, size_t size, unsigned int flags)
{
	oz_handle object = 0;

	return oz_result(alloc_in(zone, arena, size, flags, 0, &object)) ? 0 : object;
}

oz_handle oz_arena_type_alloc(struct oz_zone *zone, oz_arena arena, oz_type type)
{
	const struct oz_layout *layout = oz_layout_get(zone, type);
	int ret = PTR_ERR_OR_ZERO(layout);
	oz_handle object = 0;

	if (!ret)
		ret = alloc_in(zone, arena, layout->info.size, 0, (uint16_t)type, &object);
	return oz_result(ret) ? 0 : object;
}
