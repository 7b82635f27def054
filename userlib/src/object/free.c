// SPDX-License-Identifier: MIT
/* The public ways to free an object, each of which frees the contents of its containers too. */
#include <stdlib.h>

#include "heap/cache/free.h"
#include "object/private.h"

void oz_object_release(struct oz_zone *zone, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);
	struct oz_cursor value;

	if (!type || !type->has_containers || zone->view || zone->flags & OZ_RDONLY)
		return;
	value = oz_cursor_of_object(zone, type, oz_ptr(zone, object->handle), object->size);
	oz_contents_release(&value, oz_ref_to(object));
}

static bool looks_flat(struct oz_zone *zone, oz_handle object)
{
	struct objzone_header seen;

	OZ_UNCHECKED;
	return !zone->view && oz_peek(zone, object, &seen) && oz_is_flat(zone, seen.type);
}

/* @serial may be NULL. Whatever is wrong with @object, the free that follows says so. */
static int empty(struct oz_zone *zone, oz_handle object, const uint32_t *serial)
{
	const struct oz_layout *type;
	struct objzone_block block;

	if (looks_flat(zone, object))
		return 0;
	if (!object || oz_cmd_lookup(zone, object, &block) || (serial && *serial != block.serial))
		return 0;
	type = oz_layout_of_user_object(zone, &block);
	if (type && !type->has_containers)
		zone->flat_types[type->id / CHAR_BIT] |= (unsigned char)(1U << type->id % CHAR_BIT);
	if (!type || !type->has_containers)
		return 0;
	if (zone->view && !(zone->flags & OZ_RDONLY))
		return -ENOTSUP;
	oz_object_release(zone, &block);
	return 0;
}

static int fail_free(struct oz_zone *zone, int error, oz_handle object)
{
	if (error != -ENOTSUP)
		return oz_fail_object(zone, error, "free", object);
	return oz_fail(error, "cannot free object %#x: containers need the whole zone mapped, and this is a view", object);
}

/*
 * What no rollback would bring back goes at once, unless it @is_to_last until the commit. Its contents
 * wait even so, as they may have been another container's.
 */
static int free_in_tx(struct oz_tx *tx, oz_handle object, const uint32_t *serial, bool is_to_last)
{
	struct oz_zone *zone = tx->writer->zone;
	struct objzone_block block;
	int ret = serial ? oz_cmd_lookup_ref(zone, oz_ref_make(object, *serial), &block) : oz_cmd_lookup(zone, object, &block);

	if (!ret && block.type >= OZ_TYPE_LIBRARY)
		ret = -EACCES;
	if (!ret && oz_tx_ends_object(tx, &block))
		ret = serial ? -ESTALE : -ENOENT;
	if (ret)
		return oz_fail_object(zone, ret, "free", object);
	oz_object_release(zone, &block);
	if (oz_can_go_at_once(oz_tx_flags_of(tx, oz_ref_to(&block)) & ~(is_to_last ? OZ_NOTED_NEW : 0)))
		return oz_do_ref_free(zone, oz_ref_to(&block));
	return oz_tx_record_free(tx, oz_ref_to(&block));
}

/* A stale ref must not wait for the locks of the object that has its place. */
static bool looks_live(struct oz_zone *zone, oz_handle object, const uint32_t *serial)
{
	struct objzone_header seen;

	OZ_UNCHECKED;
	return !zone->view && (serial ? oz_peek_ref(zone, oz_ref_make(object, *serial), &seen) : oz_peek(zone, object, &seen));
}

static int free_object(struct oz_zone *zone, oz_handle object, const uint32_t *serial, bool is_to_last)
{
	struct oz_tx *tx = object ? oz_tx_of(zone) : NULL;
	OZ_WORK(work);
	int ret = object ? oz_heap_enter(&work, zone, "free an object") ?: oz_check_not_globals(zone, object, "free") : 0;

	if (!ret && oz_is_busy(zone) && looks_live(zone, object, serial))
		ret = oz_guard_change(zone, oz_ptr(zone, object), 0, 0);
	if (ret)
		return ret;
	if (unlikely(tx))
		return free_in_tx(tx, object, serial, is_to_last);
	ret = empty(zone, object, serial);
	if (!ret && serial)
		return oz_do_ref_free(zone, oz_ref_make(object, *serial));
	ret = ret ?: oz_cmd_free(zone, object);
	return ret ? fail_free(zone, ret, object) : 0;
}

static __attribute__((noinline)) int free_or_set_errno(struct oz_zone *zone, oz_handle object)
{
	return oz_result(free_object(zone, object, NULL, false));
}

int oz_free(struct oz_zone *zone, oz_handle object)
{
	enum oz_freed freed = unlikely(oz_is_busy(zone)) ? OZ_NOT_FREED : oz_free_fast(zone, object, true);

	if (likely(freed == OZ_FREED))
		return 0;
	return freed == OZ_FREED_LATE ? oz_cache_give_back(zone, object) : free_or_set_errno(zone, object);
}

int oz_free_ptr(struct oz_zone *zone, void *ptr)
{
	oz_handle object = oz_handle_of(zone, ptr);

	if (ptr && !object)
		return oz_result(oz_fail(-ERANGE, "cannot free address %p: it is not in this zone", ptr));
	return oz_free(zone, object);
}

int oz_ref_free(struct oz_zone *zone, oz_ref ref)
{
	return oz_result(free_object(zone, (oz_handle)ref, &(uint32_t){ (uint32_t)(ref >> 32) }, false));
}

int oz_destroy(struct oz_zone *zone, oz_handle object)
{
	return oz_result(free_object(zone, object, NULL, true));
}

int oz_ref_destroy(struct oz_zone *zone, oz_ref ref)
{
	return oz_result(free_object(zone, (oz_handle)ref, &(uint32_t){ (uint32_t)(ref >> 32) }, true));
}

int oz_tx_free(struct oz_tx *tx, oz_handle object)
{
	return oz_result(oz_tx_check_member(tx, "free an object") ?: free_object(tx->writer->zone, object, NULL, true));
}

static int empty_any(struct oz_zone *zone, oz_handle object)
{
	return empty(zone, object, NULL);
}

static int free_all(struct oz_zone *zone, const oz_handle *objects, size_t count, size_t *first_bad, size_t *bad)
{
	int ret = oz_cmd_free_all(zone, objects, count, empty_any, first_bad, bad);

	return ret ? fail_free(zone, ret, objects[*first_bad]) : 0;
}

static int free_each(struct oz_zone *zone, const oz_handle *objects, size_t count, size_t *first_bad, size_t *bad)
{
	int ret = 0;

	for (*first_bad = 0; *first_bad < count && !(ret = free_object(zone, objects[*first_bad], NULL, false));)
		++*first_bad;
	if (!ret)
		return 0;
	OZ_KEEP_ERROR;
	*bad = 1;
	for (size_t i = *first_bad + 1; i < count; i++)
		*bad += !!free_object(zone, objects[i], NULL, false);
	return ret;
}

static bool has_globals(const struct oz_zone *zone, const oz_handle *objects, size_t count)
{
	for (size_t i = 0; zone->address && i < count; i++) {
		if (oz_is_globals(zone, objects[i]))
			return true;
	}
	return false;
}

int oz_free_many(struct oz_zone *zone, const oz_handle *objects, size_t count)
{
	void *copy OZ_CLEANUP(oz_free_memory) = NULL;
	size_t first_bad = 0, bad = 0;
	OZ_WORK(work);
	int ret;

	if (oz_result(oz_heap_enter(&work, zone, "free objects")))
		return -1;
	/* The array may lie in one of the objects, whose block another thread can have as soon as it is free. */
	if (count && oz_handle_of(zone, objects)) {
		copy = calloc(count, sizeof(*objects));
		if (!copy)
			return oz_result(oz_fail(-ENOMEM, "cannot free a batch of %zu: %s", count, strerror(ENOMEM)));
		objects = memcpy(copy, objects, count * sizeof(*objects));
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see the clean-up */
	ret = (oz_is_busy(zone) || has_globals(zone, objects, count) ? free_each : free_all)(zone, objects, count, &first_bad, &bad);
	if (!ret)
		return 0;
	return oz_result(oz_fail(ret, "all but %zu of the batch of %zu have been freed; at item %zu, %s", bad, count,
				 first_bad, oz_last_error()));
}

/* oz_ref_discard() for an object of the program's. */
void oz_object_dispose(struct oz_zone *zone, oz_ref object)
{
	OZ_KEEP_ERROR;
	/* The object goes at once, so a rollback must not find its contents waiting. */
	OZ_OUTSIDE_TX(zone);
	OZ_WORK(work);

	if (oz_cmd_heap_enter(&work, zone))
		return;
	empty(zone, (oz_handle)object, &(uint32_t){ (uint32_t)(object >> 32) });
	oz_ref_discard(zone, object);
}
