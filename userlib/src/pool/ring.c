// SPDX-License-Identifier: MIT
/* A pool's nodes and rings. Any link may be wrong, so each is checked as it is followed. */
#include <sys/param.h>

#include "pool/private.h"

static uint32_t size_for(uint16_t type)
{
	switch (type) {
	case OZ_TYPE_BODY:
		return sizeof(struct oz_body_head);
	case OZ_TYPE_STUB:
		return sizeof(struct oz_stub);
	case OZ_TYPE_GROUP:
	case OZ_TYPE_POOL:
		return sizeof(struct oz_node);
	default:
		return UINT32_MAX;
	}
}

static struct oz_header *header_of(const struct oz_hold *hold)
{
	return (struct oz_header *)(void *)hold->node - 1;
}

static uint32_t serial_of(const struct oz_hold *hold)
{
	return objzone_word_serial(header_of(hold)->word.whole);
}

/* Pins as much as any node has before its data, so that its type need not be known yet. */
static int pin_node(struct oz_zone *zone, oz_handle handle, struct oz_hold *hold)
{
	uint32_t offset = oz_block_offset(handle), length = OZ_HEADER_SIZE + sizeof(struct oz_body_head);
	struct oz_header *header;

	oz_unpin(&hold->pin);
	if (offset >= zone->size - OZ_HEADER_SIZE || offset % OBJZONE_GRANULE)
		return OZ_NO_SUCH_NODE;
	header = oz_do_pin(zone, offset + 1, MIN(length, zone->size - offset), &hold->pin);
	if (IS_ERR(header))
		return PTR_ERR(header);
	hold->handle = handle;
	hold->node = (void *)(header + 1);
	return 0;
}

/* Returns OZ_NO_SUCH_NODE unless it is a live node of @pool, and of @type if that is not 0. */
int oz_node_hold(struct oz_pool *pool, oz_handle handle, uint16_t type, struct oz_hold *hold)
{
	int ret = pin_node(pool->zone, handle, hold);
	struct objzone_header seen;

	if (ret)
		return ret;
	seen.word = header_of(hold)->word.whole;
	if (!oz_looks_live(handle, header_of(hold), &seen))
		return OZ_NO_SUCH_NODE;
	hold->type = seen.type;
	if ((type && hold->type != type) || seen.size < size_for(hold->type) ||
	    seen.size > pool->zone->size - (handle - 1))
		return OZ_NO_SUCH_NODE;
	if (hold->type == OZ_TYPE_POOL)
		return handle == pool->handle ? 0 : OZ_NO_SUCH_NODE;
	if (hold->node->serial != objzone_word_serial(seen.word) || hold->node->pool != pool->handle)
		return OZ_NO_SUCH_NODE;
	if (hold->type == OZ_TYPE_BODY && hold->body->size != seen.size - sizeof(*hold->body))
		return OZ_NO_SUCH_NODE;
	return 0;
}

/* Make a node that is cleared up to its data, and that ends with this client until it is published. */
int oz_node_create(struct oz_pool *pool, uint16_t type, size_t size, struct oz_hold *hold)
{
	oz_ref node;
	int ret = oz_alloc_exact(pool->zone, size, OZ_OWNED | OZ_UNINIT, type, &node);

	if (ret)
		return ret;
	ret = pin_node(pool->zone, (oz_handle)node, hold);
	if (ret) {
		oz_ref_discard(pool->zone, node);
		return ret;
	}
	hold->type = type;
	memset(hold->node, 0, size_for(type));
	return 0;
}

/* Make it one of the pool's, or else free it. */
int oz_node_publish(struct oz_pool *pool, const struct oz_hold *hold)
{
	int ret;

	hold->node->pool = pool->handle;
	hold->node->serial = serial_of(hold);
	ret = oz_do_owner_set(pool->zone, hold->handle, 0, "drop");
	if (ret)
		oz_node_free(pool, hold);
	return ret;
}

void oz_node_free(struct oz_pool *pool, const struct oz_hold *hold)
{
	oz_ref_discard(pool->zone, oz_ref_make(hold->handle, serial_of(hold)));
}

/* A change cannot be finished. Unless @ret is a failure, a wrong link is to blame. */
int oz_pool_require_recovery(struct oz_pool *pool, int ret)
{
	pool->state->needs_recovery = 1;
	return ret < 0 ? ret : OZ_NEEDS_RECOVERY;
}

/* A link could not be followed, before anything changed. So a failure needs no recovery. */
int oz_pool_bad_link(struct oz_pool *pool, int ret)
{
	return ret < 0 ? ret : oz_pool_require_recovery(pool, ret);
}

static oz_handle next_of(const struct oz_hold *hold)
{
	return hold->node->next ?: hold->handle;
}

static oz_handle prev_of(const struct oz_hold *hold)
{
	return hold->node->prev ?: hold->handle;
}

/* An empty ring is stored as zeros, as in a new node. */
static void join(const struct oz_hold *left, const struct oz_hold *right)
{
	bool is_alone = left->handle == right->handle;

	left->node->next = is_alone ? 0 : right->handle;
	right->node->prev = is_alone ? 0 : left->handle;
}

/* Add @member at the tail. */
int oz_ring_add(struct oz_pool *pool, oz_handle head, const struct oz_hold *member)
{
	OZ_HOLD(first);
	OZ_HOLD(last);
	int ret = oz_node_hold(pool, head, 0, &first) ?: oz_node_hold(pool, prev_of(&first), 0, &last);

	if (ret || next_of(&last) != head)
		return oz_pool_bad_link(pool, ret);
	join(&last, member);
	join(member, &first);
	return 0;
}

int oz_ring_remove(struct oz_pool *pool, const struct oz_hold *member)
{
	OZ_HOLD(before);
	OZ_HOLD(after);
	int ret = oz_node_hold(pool, prev_of(member), 0, &before) ?:
		  oz_node_hold(pool, next_of(member), 0, &after);

	if (ret || next_of(&before) != member->handle || prev_of(&after) != member->handle)
		return oz_pool_bad_link(pool, ret);
	join(&before, &after);
	return 0;
}

/* Visit each member until @visit returns other than 0. It may remove the member that it is given. */
int oz_ring_visit(struct oz_pool *pool, oz_handle head, uint16_t type,
		  int (*visit)(struct oz_pool *pool, struct oz_hold *member, void *arg), void *arg)
{
	uint32_t most = pool->zone->size / OBJZONE_MIN_BLOCK;
	oz_handle before = head, previous = head, next;
	OZ_HOLD(member);
	int ret = oz_node_hold(pool, head, 0, &member);

	for (next = ret ? head : next_of(&member); !ret && next != head; most--) {
		ret = oz_node_hold(pool, next, type, &member);
		if (ret || !most || (prev_of(&member) != previous && prev_of(&member) != before))
			return oz_pool_bad_link(pool, ret);
		before = prev_of(&member);
		previous = next;
		next = next_of(&member);
		ret = visit(pool, &member, arg);
	}
	return ret;
}
