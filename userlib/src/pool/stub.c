// SPDX-License-Identifier: MIT
/* Stubs and groups. */
#include "pool/private.h"

/* Bodies can be built again, so in a full zone they give way to a stub or a group. */
static int create_node(struct oz_pool *pool, uint16_t type, size_t size, struct oz_hold *hold)
{
	int ret;

	do
		ret = oz_node_create(pool, type, size, hold);
	while (ret == -ENOSPC && !(ret = oz_pool_evict_for_gap(pool, size, 0)));
	return ret;
}

static int create_group(struct oz_pool *pool, void *handle)
{
	OZ_HOLD(group);
	int ret = create_node(pool, OZ_TYPE_GROUP, sizeof(struct oz_node), &group) ?:
		  oz_node_publish(pool, &group);

	*(oz_handle *)handle = group.handle;
	return ret;
}

oz_handle oz_group_create(struct oz_pool *pool)
{
	oz_handle group = 0;

	return oz_result(oz_pool_call(pool, create_group, &group, "add a group to", 0)) ? 0 : group;
}

static int create_stub(struct oz_pool *pool, void *arg)
{
	struct oz_stub_info *info = arg;
	OZ_HOLD(group);
	OZ_HOLD(stub);
	int ret;

	if (info->size > pool->state->budget)
		return OZ_OVER_BUDGET;
	ret = (info->group ? oz_node_hold(pool, info->group, OZ_TYPE_GROUP, &group) : 0) ?:
	      create_node(pool, OZ_TYPE_STUB, sizeof(struct oz_stub), &stub);
	if (ret)
		return ret;
	stub.stub->key = info->key;
	stub.stub->size = info->size;
	stub.stub->group = info->group;
	info->stub = stub.handle;

	ret = oz_node_publish(pool, &stub);
	if (ret || !info->group)
		return ret;
	ret = oz_ring_add(pool, info->group, &stub);
	if (ret)
		oz_node_free(pool, &stub);
	return ret;
}

oz_handle oz_stub_create(struct oz_pool *pool, oz_handle group, uint64_t key, size_t size)
{
	struct oz_stub_info info = { .key = key, .group = group, .size = (uint32_t)size };
	int ret = size < pool->zone->size ? oz_pool_run(pool, create_stub, &info) : OZ_OVER_BUDGET;

	return oz_result(oz_pool_explain(pool, ret, "add a stub to", group)) ? 0 : info.stub;
}

/* Visit @target if it is a stub, or its stubs if it is a group. */
int oz_stubs_visit(struct oz_pool *pool, oz_handle target,
		   int (*visit)(struct oz_pool *pool, struct oz_hold *stub, void *arg), void *arg)
{
	OZ_HOLD(hold);
	int ret = oz_node_hold(pool, target, 0, &hold);

	if (ret)
		return ret;
	if (hold.type == OZ_TYPE_GROUP)
		return oz_ring_visit(pool, target, OZ_TYPE_STUB, visit, arg);
	return hold.type == OZ_TYPE_STUB ? visit(pool, &hold, arg) : OZ_NO_SUCH_NODE;
}

static int refuse_if_pinned(struct oz_pool *pool, struct oz_hold *stub, void *unused)
{
	OZ_HOLD(body);
	int ret = oz_body_hold(pool, stub, &body);

	(void)unused;
	if (ret)
		return ret == OZ_SWAPPED_OUT ? 0 : ret;
	return oz_body_is_pinned(pool, body.body) ? OZ_BODY_PINNED : 0;
}

static int free_stub(struct oz_pool *pool, struct oz_hold *stub, void *unused)
{
	OZ_HOLD(body);
	int ret = oz_body_hold(pool, stub, &body) ?: oz_body_discard(pool, &body);

	(void)unused;
	if (!ret || ret == OZ_SWAPPED_OUT)
		ret = oz_ring_remove(pool, stub);
	if (!ret)
		oz_node_free(pool, stub);
	return ret;
}

static int free_target(struct oz_pool *pool, void *arg)
{
	oz_handle target = *(oz_handle *)arg;
	OZ_HOLD(hold);
	int ret = oz_node_hold(pool, target, 0, &hold) ?:
		  oz_stubs_visit(pool, target, refuse_if_pinned, NULL) ?:
		  oz_stubs_visit(pool, target, free_stub, NULL);

	if (!ret && hold.type == OZ_TYPE_GROUP)
		oz_node_free(pool, &hold);
	return ret;
}

int oz_pool_free(struct oz_pool *pool, oz_handle target)
{
	if (!target)
		return 0;
	oz_clients_recheck(pool->zone);
	return oz_result(oz_pool_call(pool, free_target, &target, "free", target));
}

struct oz_stub_info oz_stub_describe(const struct oz_hold *hold)
{
	const struct oz_stub *stub = hold->stub;

	return (struct oz_stub_info){ .key = stub->key, .stub = hold->handle, .group = stub->group,
				      .size = stub->size, .flags = stub->flags, .is_in = !!stub->body };
}

int oz_stub_get(struct oz_pool *pool, oz_handle handle, struct oz_stub_info *info)
{
	OZ_HOLD(stub);
	int ret = oz_node_hold(pool, handle, OZ_TYPE_STUB, &stub);

	if (ret)
		return oz_result(oz_pool_explain(pool, ret, "read stub", handle));
	*info = oz_stub_describe(&stub);
	return 0;
}

int64_t oz_stub_flag(struct oz_pool *pool, oz_handle handle, uint32_t clear, uint32_t set)
{
	OZ_HOLD(stub);
	int ret = oz_node_hold(pool, handle, OZ_TYPE_STUB, &stub);
	uint32_t flags;

	if (ret)
		return oz_result(oz_pool_explain(pool, ret, "flag stub", handle));
	flags = stub.stub->flags;
	while (!atomic_compare_exchange_weak(&stub.stub->flags, &flags, (flags & ~clear) | set))
		;
	return flags;
}
