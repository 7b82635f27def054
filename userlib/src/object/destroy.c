// SPDX-License-Identifier: MIT
/* Ending an object together with the storage of its containers. */
#include "object/private.h"

static void release(struct oz_zone *zone, const struct oz_layout *type, oz_handle object)
{
	if (type && type->has_containers && !zone->view && !(zone->flags & OZ_RDONLY))
		oz_value_release(zone, OZ_STRUCT_OF(type->id), oz_ptr(zone, object));
}

void oz_object_release(struct oz_zone *zone, const struct objzone_block *object)
{
	release(zone, oz_layout_of_object(zone, object->type, object->size), object->handle);
}

/* With a @tx, this has the object freed too. */
static int release_for_destroy(struct oz_zone *zone, struct oz_tx *tx, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);

	if (type && type->has_containers && zone->view)
		return oz_fail(-ENOTSUP, "cannot destroy object %#x: containers need the whole zone mapped, and this is a view",
			       object->handle);
	if (tx && object->type >= OZ_TYPE_LIBRARY)
		return oz_fail_object(zone, -EACCES, "free", object->handle);
	release(zone, type, object->handle);
	return tx ? oz_tx_record_free(tx, oz_ref_to(object)) : 0;
}

int oz_destroy(struct oz_zone *zone, oz_handle object)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;
	int ret;

	if (!object)
		return 0;
	ret = oz_object_read(zone, object, &block);
	if (tx)
		return oz_result(ret ? oz_fail_object(zone, ret, "free", object) : release_for_destroy(zone, tx, &block));
	/* Freeing says what is wrong with any other handle. */
	return !ret && oz_result(release_for_destroy(zone, NULL, &block)) ? -1 : oz_free(zone, object);
}

int oz_ref_destroy(struct oz_zone *zone, oz_ref ref)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;

	if (!ref || oz_ref_read(zone, ref, &block))
		return oz_ref_free(zone, ref);
	return oz_result(release_for_destroy(zone, tx, &block)) ?: tx ? 0 : oz_ref_free(zone, ref);
}

int oz_tx_free(struct oz_tx *tx, oz_handle object)
{
	if (!tx || !tx->writer->held)
		return oz_result(oz_fail_tx(0, "free an object"));
	if (oz_writer_find(tx->writer->zone) != tx->writer)
		return oz_result(oz_fail(-EPERM, "cannot free an object: the transaction is another thread's"));
	return oz_destroy(tx->writer->zone, object);
}
