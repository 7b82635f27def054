// SPDX-License-Identifier: MIT
/*
 * Arenas. A new object is owned until one swap gives it to its arena. The back end has to know in
 * which regions an arena has objects, so the first gift in each goes through that.
 */
#include <objzone/arena.h>

#include "sync/tx.h"
#include "type/private.h"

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
		return oz_fail(error, "cannot %s: arena %#x has been freed, was left out of a save, or never existed", action, arena);
	case -ENOTTY:
		return oz_fail(-ENOTSUP, "cannot %s: that needs the module of release 1.1 or later, or a keeper", action);
	case -EDQUOT:
		return oz_fail(error, "cannot %s: a zone has at most %d at one time", action, OZ_ARENA_MAX);
	case -ENOSPC:
		return oz_fail_full(zone, 0);
	default:
		return oz_fail_call(zone, error, action);
	}
}

oz_arena oz_arena_create(struct oz_zone *zone, unsigned int flags)
{
	uint32_t wanted = flags;
	int ret;

	if (flags & ~OZ_TRANSIENT)
		return oz_result(oz_fail_flags("oz_arena_create()", flags & ~OZ_TRANSIENT)) >= 0;
	ret = oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &wanted);
	if (ret == -ENOSPC && !oz_flush(zone))
		ret = oz_backend_call(zone, OBJZONE_IOC_ARENA_CREATE, &wanted);
	return ret < 0 && oz_result(fail_arena(zone, ret, "make an arena", 0)) ? 0 : (oz_arena)ret;
}

int oz_arena_free(struct oz_zone *zone, oz_arena arena)
{
	int ret = arena ? oz_backend_call(zone, OBJZONE_IOC_ARENA_FREE, &arena) : 0;

	return ret ? oz_result(fail_arena(zone, ret, "free an arena", arena)) : 0;
}

/*
 * The swap and the load after it pair with the barrier in ozc_arena_free(). So its sweep finds the
 * object, or the key has changed. If we die before we have acted on that, our own sweep frees it.
 */
static int give(struct oz_zone *zone, oz_ref ref, oz_arena arena)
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

static oz_handle alloc_in(struct oz_zone *zone, oz_arena arena, size_t size, unsigned int flags, uint16_t type)
{
	oz_handle object = 0;
	oz_ref ref = 0;
	int ret;

	if (flags & ~OZ_ZERO)
		return oz_result(oz_fail_flags("oz_arena_alloc()", flags & ~OZ_ZERO)) >= 0;
	if (oz_is_arena(zone, arena)) {
		object = oz_alloc_recorded(zone, size, flags | OZ_OWNED, type);
		ref = !object ? 0 : zone->view ? oz_ref_of(zone, object) : oz_ref_unchecked(zone, object);
		if (!ref)
			return 0;
	}
	ret = ref ? give(zone, ref, arena) : -ESRCH;
	if (likely(!ret))
		return object;
	oz_ref_discard(zone, ref);
	return oz_result(fail_arena(zone, ret, "allocate", arena)) >= 0;
}

oz_handle oz_arena_alloc(struct oz_zone *zone, oz_arena arena, size_t size, unsigned int flags)
{
	return alloc_in(zone, arena, size, flags, 0);
}

oz_handle oz_arena_type_alloc(struct oz_zone *zone, oz_arena arena, oz_type type)
{
	const struct oz_type_info *info = oz_type_get(zone, type);

	return info ? alloc_in(zone, arena, info->size, OZ_ZERO, (uint16_t)type) : 0;
}
