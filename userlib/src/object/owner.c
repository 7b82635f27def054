// SPDX-License-Identifier: MIT
/* Whose an object is. In a transaction, a new owner gets it at the commit. */
#include "object/private.h"

int32_t oz_owner_of(struct oz_zone *zone, oz_handle object)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;

	if (oz_result(oz_object_read_for(zone, object, "get the owner of", &block)))
		return -1;
	return (int32_t)(tx ? oz_tx_owner_of(tx, &block) : block.owner);
}

/* What the back end would say to the change, as a bare error. */
static int foresee(struct oz_tx *tx, const struct objzone_block *object, uint32_t owner)
{
	struct oz_zone *zone = tx->writer->zone;
	uint32_t previous = oz_tx_owner_of(tx, object);
	struct oz_client_info client;
	int ret;

	if (oz_tx_ends_object(tx, object))
		return -ENOENT;
	if (previous && previous != zone->client && !oz_is_arena(zone, previous))
		return -EBUSY;
	if (owner && object->type >= OBJZONE_TYPE_PERMANENT)
		return -EACCES;
	if (!owner || owner == zone->client)
		return 0;
	if (oz_is_arena(zone, owner))
		return oz_arena_check(tx, owner);
	ret = oz_cmd_client_info(zone, owner, &client);
	return ret || !(client.flags & OZ_RDONLY) ? ret : -EPERM;
}

static int set_owner(struct oz_zone *zone, oz_handle object, uint32_t owner, const char *action)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;
	/* An owner's end would free them. */
	int ret = owner ? oz_check_not_globals(zone, object, action) : 0;

	if (ret)
		return ret;
	if (likely(!tx))
		return oz_check_object_change(zone, object) ?: oz_do_owner_set(zone, object, owner, action);
	ret = oz_cmd_lookup(zone, object, &block) ?: foresee(tx, &block, owner);
	if (ret)
		return oz_fail_owner(zone, ret, action, object, owner);
	if (oz_tx_flags_of(tx, oz_ref_to(&block)) & OZ_NOTED_SCRATCH)
		return oz_do_owner_set(zone, object, owner, action);
	if (oz_tx_owner_of(tx, &block) == owner)
		return 0;
	ret = oz_tx_record_owner(tx, &block, owner);
	return ret || !block.owner ? ret : oz_do_owner_set(zone, object, 0, action);
}

int oz_owner_take(struct oz_zone *zone, oz_handle object)
{
	return oz_result(set_owner(zone, object, oz_client_id(zone), "take"));
}

int oz_owner_give(struct oz_zone *zone, oz_handle object, uint32_t client)
{
	if (!client)
		return oz_result(oz_fail(-ESRCH, "cannot give object %#x to client 0: use oz_owner_drop()", object));
	return oz_result(set_owner(zone, object, client, "give"));
}

int oz_owner_drop(struct oz_zone *zone, oz_handle object)
{
	return oz_result(set_owner(zone, object, 0, "drop"));
}
