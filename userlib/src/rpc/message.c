// SPDX-License-Identifier: MIT
/*
 * Messages, into and out of slots. An owned object goes to the receiver first, or
 * the sender's death would free it while the receiver uses it.
 */
#include <sys/param.h>

#include "rpc/private.h"
#include "sync/tx/tx.h"

/* Fills in @cargo, whose stamp may have been set already. */
int oz_message_check(struct oz_port *port, const struct oz_message *message, uint32_t highest_op,
		     struct oz_cargo *cargo)
{
	struct oz_zone *zone = port->zone;
	struct objzone_block block;

	cargo->gift = 0;
	if (message->object) {
		int ret;

		cargo->stamp = cargo->stamp ?: oz_stamp_now(zone);
		ret = oz_stamp_is_old(zone, cargo->stamp) ? -ESTALE : oz_object_read_for(zone, message->object, "send", &block);
		if (oz_stamp_is_old(zone, cargo->stamp))
			return oz_port_fail(port, -ESTALE, "send to");
		ret = ret ? ret : oz_tx_check_send(zone, &block);
		if (ret)
			return ret;
		if (block.owner == zone->client)
			cargo->gift = oz_ref_to(&block);
	}

	if (message->size > OZ_MESSAGE_DATA)
		return oz_fail(-EMSGSIZE,
			       "cannot send %u bytes to port '%s': a message holds %d; pass an object",
			       message->size, port->name, OZ_MESSAGE_DATA);
	if (message->op > highest_op)
		return oz_fail(-EINVAL, "cannot send op %#x to port '%s': those from %#x up are the library's",
			       message->op, port->name, OZ_OP_LIBRARY);
	if (message->reserved[0] | message->reserved[1])
		return oz_fail(-EINVAL, "cannot send to port '%s': the message's reserved words are not zero",
			       port->name);
	return 0;
}

/* Returns 1 if @receiver has gone. Then, as after a failure, the object's owner is as it was. */
int oz_message_put(struct oz_port *port, struct oz_slot *slot, const struct oz_message *message,
		   const struct oz_cargo *cargo, uint32_t receiver, const char *action)
{
	struct objzone_owner owner = { message->object, receiver };
	OZ_WORK(work);
	int ret;

	/*
	 * Pairs with the fence in oz_link_wake_callers(), which reads slots that it does not hold.
	 * Without it these bytes could be seen before the swap that took the slot.
	 */
	atomic_thread_fence(memory_order_release);
	oz_checker_order(port->zone);
	memcpy(&slot->message, message, offsetof(struct oz_message, data) + message->size);
	if (unlikely(port->zone->checkers)) {
		oz_os_checker_define(&slot->message, sizeof(slot->message));
		oz_os_checker_release();
	}

	/* Whoever publishes the slot orders this too. */
	atomic_store_explicit(&slot->stamp, cargo->stamp, memory_order_relaxed);
	if (likely(!cargo->gift))
		return 0;

	ret = oz_stamp_is_old(port->zone, cargo->stamp) ? 0 : oz_cmd_work_begin(&work, port->zone, NULL, OZ_TOUCHES_OBJECT);
	if (ret || oz_stamp_is_old(port->zone, cargo->stamp))
		return oz_port_fail(port, ret ? ret : -ESTALE, action);

	/* The gift is recorded first, so that it is freed if this process dies just after giving it. */
	slot->gift.whole = cargo->gift;
	ret = oz_backend_call(port->zone, OBJZONE_IOC_SET_OWNER, &owner);
	if (!ret) {
		oz_gift_let_go(port->zone, cargo->gift);
		return 0;
	}
	slot->gift.whole = 0;
	return ret == -ESRCH ? 1 : oz_port_fail(port, ret, action);
}

void oz_message_take(const struct oz_port *port, struct oz_slot *slot, struct oz_message *message, uint32_t sender)
{
	/* The size is read once, as a stray write may change it. */
	uint32_t size = *(volatile uint32_t *)&slot->message.size;

	oz_checker_order(port->zone);
	message->op = slot->message.op;
	message->size = MIN(size, OZ_MESSAGE_DATA);
	message->object = slot->message.object;
	message->sender = sender;
	memset(message->reserved, 0, sizeof(message->reserved));
	memcpy(message->data, slot->message.data, message->size);
	oz_checker_order(port->zone);
	if (unlikely(oz_pair_peek(&slot->gift)))
		slot->gift.whole = 0;
}

/* Give @message a new owned object, which no save holds, and pin that. The caller is at work. */
void *oz_message_attach(struct oz_zone *zone, struct oz_message *message, size_t size,
			struct oz_pin *pin)
{
	oz_handle object;
	int ret = oz_do_alloc(zone, size, OZ_OWNED | OZ_UNINIT, OZ_TYPE_PARCEL, &object);
	void *bytes;

	if (ret)
		return ERR_PTR(ret);
	bytes = oz_do_pin(zone, object, size, pin);
	if (IS_ERR(bytes))
		oz_object_discard(zone, object);
	else
		message->object = object;
	return bytes;
}

/* Free the object of a @message that has come with @stamp. Returns a copy of its bytes, for the caller to free. */
void *oz_message_detach(struct oz_zone *zone, const struct oz_message *message, uint32_t stamp, uint32_t *size)
{
	struct objzone_block block;
	OZ_WORK(work);
	void *copy;
	int ret = oz_stamp_is_old(zone, stamp) ? 0 : oz_heap_enter(&work, zone, "read a call");

	if (!ret && oz_stamp_is_old(zone, stamp))
		ret = oz_fail(-ESTALE, "the zone has been restored, which has ended the object that the call carried");
	if (!ret)
		ret = oz_object_read_for(zone, message->object, "get the size of", &block);
	if (ret)
		return ERR_PTR(ret);

	*size = block.size;
	copy = malloc((size_t)block.size + 1);
	ret = copy ? oz_bytes_read(zone, message->object, copy, block.size) : oz_fail_call(zone, -ENOMEM, "read a call");
	if (block.owner == zone->client)
		oz_cmd_free_ref(zone, oz_ref_to(&block));
	if (!ret)
		return copy;
	free(copy);
	return ERR_PTR(ret);
}
