// SPDX-License-Identifier: MIT
/* Ending an object as a part of the thread's transaction, if it has one. */
#include "object/private.h"

/* Returns 1 if the object is the caller's to free. In a transaction, it goes at the commit. */
static int empty_out(struct oz_zone *zone, const struct objzone_block *object)
{
	const struct oz_layout *type = oz_layout_of_object(zone, object->type, object->size);
	struct oz_tx *tx = oz_tx_of(zone);

	if (type && type->has_containers && zone->view)
		return oz_fail(-ENOTSUP,
			       "cannot destroy object %#x: containers need the whole zone mapped, and this is a view",
			       object->handle);
	if (tx && object->type >= OZ_TYPE_LIBRARY)
		return oz_fail_object(zone, -EACCES, "free", object->handle);
	if (!tx)
		return 1;
	oz_object_release(zone, object);
	return oz_tx_record_free(tx, oz_ref_to(object));
}

int oz_destroy(struct oz_zone *zone, oz_handle object)
{
	struct objzone_block block;
	int ret;

	if (!object)
		return 0;
	ret = oz_cmd_lookup(zone, object, &block);
	/* Freeing says what is wrong with a bad handle. */
	if (ret && !oz_tx_of(zone))
		return oz_free(zone, object);
	ret = ret ? oz_fail_object(zone, ret, "free", object) : empty_out(zone, &block);
	return ret > 0 ? oz_free(zone, object) : oz_result(ret);
}

int oz_ref_destroy(struct oz_zone *zone, oz_ref ref)
{
	struct objzone_block block;
	int ret;

	if (!ref || oz_cmd_lookup_ref(zone, ref, &block))
		return oz_ref_free(zone, ref);
	ret = empty_out(zone, &block);
	return ret > 0 ? oz_ref_free(zone, ref) : oz_result(ret);
}

int oz_tx_free(struct oz_tx *tx, oz_handle object)
{
	if (!tx || !tx->writer->held)
		return oz_result(oz_fail_tx(0, "free an object"));
	if (oz_writer_find(tx->writer->zone) != tx->writer)
		return oz_result(oz_fail(-EPERM,
					 "cannot free an object: the transaction is another thread's"));
	return oz_destroy(tx->writer->zone, object);
}
