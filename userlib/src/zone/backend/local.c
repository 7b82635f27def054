// SPDX-License-Identifier: MIT
/* Running the core's table of commands for a function call, and the back ends that do so. */
#include "core/sleep.h"
#include "core/walk.h"
#include "zone/annex/tally.h"
#include "zone/backend/local.h"

/* fork() waits for a section's end, so a child never gets a core that is half changed. */
static void lock(struct oz_local *local)
{
	oz_section_enter();
	oz_os_mutex_lock(&local->lock);
}

static void unlock(struct oz_local *local)
{
	oz_os_mutex_unlock(&local->lock);
	oz_section_leave();
}

/* A core for the first @zone->size bytes of a zone as large as @bind says. NULL if out of memory. */
struct oz_local *oz_local_create(struct oz_zone *zone, const struct objzone_bind *bind,
				 bool is_copy)
{
	struct oz_local *local = calloc(1, sizeof(*local));
	static _Atomic uint32_t last_id;

	if (!local)
		return NULL;
	local->map_bytes = (size_t)ozc_fit_pages_for(zone->size / OBJZONE_GRANULE) * OZC_PAGE_SIZE;
	if (oz_os_map_private(local->map_bytes, &local->map)) {
		free(local);
		return NULL;
	}
	local->zone = zone;
	local->id = ++last_id;
	local->lock = (struct oz_os_mutex)OZ_OS_MUTEX_INIT;
	INIT_LIST_HEAD(&local->sleepers);
	ozc_zone_init(&local->core, (u32)bind->size, &local->anchor, bind->last_client,
		      bind->last_serial);
	local->anchor.address_units = bind->address_units;
	if (is_copy) {
		local->core.is_copy = true;
		local->client.zone = &local->core;
		local->client.has_protocol = true;
	}
	return local;
}

void oz_local_destroy(struct oz_local *local)
{
	if (!local)
		return;
	ozc_zone_destroy(&local->core);
	free(local->core.fit.pages);
	oz_os_unmap(local->map, local->map_bytes);
	free(local);
}

/* It lives on its thread's stack, and is in the queue of @local until it @is_woken. */
struct sleeper {
	struct ozc_sleeper core;
	struct oz_local *local;
	uint64_t deadline;
	_Atomic uint32_t is_woken;
};

static bool wake(struct ozc_sleeper *core)
{
	struct sleeper *sleeper = container_of(core, struct sleeper, core);

	list_del(&core->node);
	sleeper->is_woken = true;
	oz_os_word_wake(&sleeper->is_woken);
	return true;
}

static atomic_t *word_at(const struct oz_local *local, oz_handle handle)
{
	if (objzone_is_in_annex(handle))
		return oz_annex_peek(local->zone, handle - OBJZONE_IN_ANNEX);
	return handle ? (atomic_t *)(void *)(local->zone->mapping.base + handle - 1) : NULL;
}

/* Most children only exec, so this waits for the first command. No cache is filled before one. */
static void reclaim_lost_caches(struct oz_local *local)
{
	struct ozc_access access;

	ozc_access_begin_uninterruptible(&access, &local->core);
	for (u32 from = 0; from < local->core.fit.granules;)
		ozc_sweep(&access, OZC_SWEEP_UNUSED, NULL, &from, local->core.fit.granules);
	local->has_lost_caches = false;
	ozc_access_end(&access);
}

static int run_steps(struct ozc_call *call)
{
	int ret;

	do
		ret = ozc_call_step(call);
	while (ret == -EAGAIN);
	return ret;
}

static int describe(const struct oz_local *local, struct objzone_info *info)
{
	*info = (struct objzone_info){
		.zone.id = local->id,
		.zone.size = local->zone->size,
		.zone.clients = !local->core.is_copy,
		.map_version = OBJZONE_MAP_VERSION,
		.map_bytes = (u32)local->map_bytes,
	};
	ozc_client_describe(&local->client, &info->client);
	return 0;
}

static int stat_zone(const struct oz_local *local, struct ozc_call *call)
{
	bool is_committed = local->zone->flags & OZ_COMMIT;
	struct objzone_stat *stat = &call->args->stat;
	int ret = run_steps(call);

	if (!local->core.is_copy)
		stat->resident_bytes = oz_os_resident(local->zone->mapping.base,
						      (size_t)(is_committed ? stat->size : stat->high_water),
						      is_committed);
	return ret;
}

static int add_name(struct oz_local *local, struct ozc_call *call)
{
	const struct objzone_wake all = { .handle = OZC_NAMES_HANDLE, .count = U32_MAX };
	int ret = run_steps(call);

	if (!ret)
		ozc_sleepers_wake(&local->sleepers, &all, NULL, wake);
	return ret;
}

/* Nobody sleeps on a part of the annex that has never been used. */
static int wake_sleepers(struct oz_local *local, const struct objzone_wake *args)
{
	atomic_t *word = word_at(local, args->handle);

	return word ? ozc_sleepers_wake(&local->sleepers, args, word, wake) : 0;
}

static int thaw(struct oz_local *local, struct ozc_call *call)
{
	int ret = run_steps(call);

	if (!ret)
		ozc_sleepers_wake_all(&local->sleepers, wake);
	return ret;
}

/* Nothing has to be copied, as the caller is this same library. Needs the lock. */
static int run(struct oz_local *local, unsigned int number, void *arg)
{
	struct ozc_call call = {
		.command = ozc_command_find(number),
		.client = &local->client,
		.args = arg,
		.max_batch = OBJZONE_SAFE_BATCH,
		/* A copy's names are from a zone that had room for them. */
		.max_names = local->core.is_copy ? U32_MAX : OZC_MAX_NAMES,
	};
	int ret = ozc_call_begin(&call);

	if (!ret)
		ret = ozc_call_check(&call);
	if (ret)
		return ret;
	if (call.command->item_size)
		call.items = (void *)(uintptr_t)call.args->batch.items;
	if (unlikely(local->has_lost_caches) && !ozc_zone_is_frozen(&local->core))
		reclaim_lost_caches(local);

	switch (number) {
	case OBJZONE_IOC_INFO:
		return describe(local, arg);
	case OBJZONE_IOC_STAT:
		return stat_zone(local, &call);
	case OBJZONE_IOC_NAME_ADD:
		return add_name(local, &call);
	case OBJZONE_IOC_WAIT:
		return ozc_should_sleep(&local->core, arg, word_at(local, call.args->wait.handle));
	case OBJZONE_IOC_WAKE:
		return wake_sleepers(local, arg);
	case OBJZONE_IOC_THAW:
		return thaw(local, &call);
	default:
		return run_steps(&call);
	}
}

int oz_local_run(struct oz_local *local, unsigned int number, void *arg)
{
	int ret;

	lock(local);
	ret = run(local, number, arg);
	unlock(local);
	return ret;
}

static int local_call(struct oz_zone *zone, unsigned int number, void *arg)
{
	struct objzone_range *range = arg;
	OZ_UNCHECKED;

	/* This needs no lock, and may be asked in a signal handler. */
	if (number == OBJZONE_IOC_FIND_HOLE)
		return oz_os_find_blank(zone->mapping.base, &range->offset, &range->length);
	return zone->fork_error ? -EBADF : oz_local_run(zone->backend_state, number, arg);
}

static int sleep_once(void *arg)
{
	struct sleeper *sleeper = arg;

	return oz_os_word_wait(&sleeper->is_woken, false, sleeper->deadline);
}

/* Taking the lock also waits for a waker to be done with this stack. */
static void leave_queue(struct sleeper *const *sleeper)
{
	lock((*sleeper)->local);
	if (!(*sleeper)->is_woken)
		list_del(&(*sleeper)->core.node);
	unlock((*sleeper)->local);
}

static int sleep_in_queue(struct sleeper *sleeper, bool is_cancellable)
{
	struct sleeper *queued OZ_CLEANUP(leave_queue) = sleeper;
	int ret = 0;

	while (!ret && !queued->is_woken)
		ret = is_cancellable ? oz_os_cancellable(sleep_once, queued) : sleep_once(queued);
	return ret;
}

static int local_wait(struct oz_zone *zone, unsigned int number, void *arg, bool is_cancellable)
{
	const union ozc_arguments *args = arg;
	bool is_for_name = number == OBJZONE_IOC_NAME_FIND, should_sleep;
	struct oz_local *local = zone->backend_state;
	int ret;

	if (zone->fork_error)
		return -EBADF;
	do {
		struct sleeper sleeper = {
			.core.handle = is_for_name ? OZC_NAMES_HANDLE : args->wait.handle,
			.local = local,
			.deadline = is_for_name ? args->entry.deadline : args->wait.deadline,
		};

		if (is_cancellable)
			oz_os_cancel_test();
		lock(local);
		ret = run(local, number, arg);
		should_sleep = is_for_name ? ret == -ENOENT : ret > 0;
		if (should_sleep)
			list_add_tail(&sleeper.core.node, &local->sleepers);
		unlock(local);
		if (!should_sleep)
			return ret;

		ret = sleep_in_queue(&sleeper, is_cancellable);
		/* Report a wake-up even after a timeout or a signal, or it would be lost to all. */
		if (sleeper.is_woken)
			ret = 0;
	} while (!ret && is_for_name);
	return ret;
}

/* No name will ever be added to a copy, so there is nothing to wait for. */
static int copy_wait(struct oz_zone *zone, unsigned int number, void *arg, bool is_cancellable)
{
	(void)is_cancellable;
	return local_call(zone, number, arg);
}

/* The zone's bytes and its annex are the caller's to unmap. The other two stay the core's. */
static int local_map(const struct oz_zone *zone, uint64_t offset, size_t length, void **address)
{
	struct oz_local *local = zone->backend_state;
	int ret;

	if (offset >= OBJZONE_MMAP_ANNEX)
		return oz_os_map_private(length, address);
	if (offset) {
		*address = offset == OBJZONE_MMAP_ANCHOR ? &local->anchor : local->map;
		return 0;
	}
	ret = oz_os_map_private(length, address);
	if (!ret && zone->flags & OZ_COMMIT && (length > oz_os_memory_room() || oz_os_populate(*address, length))) {
		oz_os_unmap(*address, length);
		return -ENOMEM;
	}
	return ret;
}

static int local_bind(struct oz_zone *zone, const struct objzone_bind *wanted)
{
	struct objzone_bind bind = *wanted;
	struct oz_local *local;
	int ret;

	if (bind.size > OBJZONE_ZONE_MAX)
		return oz_fail_bind(-EFBIG, wanted);
	bind.size = zone->size = ozc_zone_size(bind.size, OZC_DEFAULT_ZONE_MB);
	zone->flags |= bind.flags & OZ_COMMIT;
	zone->backend_state = local = oz_local_create(zone, &bind, false);
	if (!local)
		return oz_fail_bind(-ENOMEM, wanted);

	local->client = (struct ozc_client){ .width = 8 * sizeof(void *), .has_protocol = true };
	ret = ozc_client_attach(&local->client, &local->core);
	return ret ? oz_fail_bind(ret, wanted) : 0;
}

/*
 * Another thread may have been halfway through a change to its cache, which takes no lock. So the
 * child forgets all caches, and takes their blocks back by their headers, as a sweep would.
 */
static void local_forked(struct oz_zone *zone)
{
	struct oz_local *local = zone->backend_state;

	if (!local)
		return;
	INIT_LIST_HEAD(&local->sleepers);
	if (local->anchor.restorer)
		local->anchor.restorer = OBJZONE_RESTORER_GONE;
	oz_work_forked(zone);
	oz_layer_forked(zone, OZ_LAYER_LOCKS);
	oz_layer_forked(zone, OZ_LAYER_LINK);
	if (zone->states[OZ_LAYER_HEAP] && !zone->is_debug) {
		oz_layer_forked(zone, OZ_LAYER_HEAP);
		local->has_lost_caches = true;
	}
}

static void local_destroy(struct oz_zone *zone)
{
	/* After such a fork() the core may be half changed, and is not safe even to free. */
	if (!zone->fork_error)
		oz_local_destroy(zone->backend_state);
}

static int64_t local_high_water(struct oz_zone *zone)
{
	const struct oz_local *local = zone->backend_state;

	return (int64_t)READ_ONCE(local->core.fit.high_water) * OBJZONE_GRANULE;
}

const struct oz_backend oz_local_backend = {
	.flag = OZ_LOCAL,
	.call = local_call,
	.wait = local_wait,
	.map = local_map,
	.bind = local_bind,
	.forked = local_forked,
	.destroy = local_destroy,
	.high_water = local_high_water,
};

const struct oz_backend oz_copy_backend = {
	.call = local_call,
	.wait = copy_wait,
	.map = local_map,
	.destroy = local_destroy,
	.high_water = local_high_water,
};
