// SPDX-License-Identifier: MIT
/* Making a pool's rings and counts again from its nodes: groups first, then stubs, then bodies. */
#include "pool/private.h"

struct pass {
	struct oz_pool *pool;
	uint16_t type;
};

static int recover_stub(struct oz_pool *pool, const struct oz_hold *stub)
{
	OZ_HOLD(other);
	int ret = oz_node_hold(pool, stub->stub->body, OZ_TYPE_BODY, &other);

	if (ret < 0)
		return ret;
	if (ret || other.body->stub != stub->handle || other.body->size != stub->stub->size)
		stub->stub->body = 0;

	ret = oz_node_hold(pool, stub->stub->group, OZ_TYPE_GROUP, &other);
	if (ret != OZ_NO_SUCH_NODE)
		return ret ?: oz_ring_add(pool, other.handle, stub);
	stub->stub->group = 0;
	return 0;
}

static int recover_body(struct oz_pool *pool, const struct oz_hold *body)
{
	OZ_HOLD(stub);
	int ret = oz_node_hold(pool, body->body->stub, OZ_TYPE_STUB, &stub);

	if (ret < 0)
		return ret;
	/* Even if its stub has been freed by oz_free(), a pinned body stays. */
	if ((ret || stub.stub->body != body->handle) && !oz_body_is_pinned(pool, body->body)) {
		oz_node_free(pool, body);
		return 0;
	}
	pool->state->body_bytes += body->body->size;
	pool->state->bodies++;
	return oz_ring_add(pool, pool->handle, body);
}

static int recover_block(const struct objzone_block *block, void *arg)
{
	const struct pass *pass = arg;
	OZ_HOLD(hold);
	int ret;

	if (block->status != OBJZONE_BLOCK_LIVE || block->type != pass->type)
		return 0;
	ret = oz_node_hold(pass->pool, block->handle, pass->type, &hold);
	if (ret)
		return ret < 0 ? ret : 0;
	hold.node->next = 0;
	hold.node->prev = 0;
	if (pass->type == OZ_TYPE_STUB)
		return recover_stub(pass->pool, &hold);
	return pass->type == OZ_TYPE_BODY ? recover_body(pass->pool, &hold) : 0;
}

int oz_pool_recover(struct oz_pool *pool)
{
	static const uint16_t types[] = { OZ_TYPE_GROUP, OZ_TYPE_STUB, OZ_TYPE_BODY };
	struct oz_pool_state *state = pool->state;

	state->node.next = 0;
	state->node.prev = 0;
	state->body_bytes = 0;
	state->bodies = 0;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		int ret = oz_walk(pool->zone, recover_block, &(struct pass){ pool, types[i] });

		if (ret)
			return ret;
	}
	state->needs_recovery = 0;
	return 0;
}
