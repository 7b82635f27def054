// SPDX-License-Identifier: GPL-2.0
/* All of kmod/core in user space, driven as a platform drives it. */
#include "core_fixture.h"

TEST_F(core, objects_go_in_the_first_gap_that_fits)
{
	struct objzone_alloc first = alloc(alice, 40, 0), second = alloc(bob, 0, 0);
	struct objzone_block block = { .handle = first.handle + 39 };

	EXPECT_EQ(17, first.handle);
	EXPECT_EQ(17 + 64, second.handle);
	EXPECT_EQ(first.serial + 1, second.serial);
	ASSERT_EQ(0, RUN(reader, LOOKUP, &block));
	EXPECT_EQ(first.handle, block.handle);
	EXPECT_EQ(40, block.size);
	EXPECT_EQ(64, block.length);

	EXPECT_EQ(1, release(first.handle));
	EXPECT_EQ(17 + 96, alloc(alice, 49, 0).handle);
	EXPECT_EQ(17, alloc(alice, 48, 0).handle);
	EXPECT_EQ(64 + 32 + 80, totals().block_bytes);
	EXPECT_EQ(ZONE_SIZE - 176, totals().largest_free);
}

TEST_F(core, bad_allocations_and_frees_are_refused)
{
	struct objzone_alloc object = alloc(alice, 100, 0);
	struct objzone_free stale = { object.handle, object.serial + 1, OBJZONE_FREE_SERIAL, 0 };

	EXPECT_REFUSED(EINVAL, try_alloc((struct objzone_alloc){ .flags = 2 }));
	EXPECT_REFUSED(EINVAL, try_alloc((struct objzone_alloc){ .type = OBJZONE_TYPE_PERMANENT }));
	EXPECT_REFUSED(EFBIG, try_alloc((struct objzone_alloc){ .size = 1ULL << 32 }));
	EXPECT_REFUSED(ENOSPC, try_alloc((struct objzone_alloc){ .size = ZONE_SIZE - 16 }));
	EXPECT_REFUSED(EINVAL, release(object.handle + 16));
	EXPECT_REFUSED(ENOENT, release(object.handle + 1024));
	EXPECT_REFUSED(ERANGE, release(ZONE_SIZE + 1));
	EXPECT_REFUSED(ESTALE, RUN_BATCH(bob, FREE_BATCH, &stale, 1));
	EXPECT_EQ(1, release(object.handle));
	EXPECT_REFUSED(ENOENT, release(object.handle));
}

TEST_F(core, a_batch_stops_at_its_first_failure_and_can_be_undone)
{
	struct objzone_alloc requests[4] = { { .size = 1 }, { .size = 2 }, { .flags = 2 } };
	struct objzone_free frees[3] = { { .handle = 17 }, { .handle = 17 }, { .handle = 49 } };
	struct ozc_call call = CALL_FOR(alice, ALLOC_BATCH, ARGS(batch, .count = 4), requests);

	ASSERT_EQ(2, ozc_call_step(&call));
	EXPECT_EQ(1, RUN_BATCH(bob, FREE_BATCH, frees, 3));

	/* The undo must spare the object that has taken the first one's place. */
	ASSERT_EQ(17, alloc(bob, 1, 0).handle);
	ozc_call_undo(&call, 2);
	EXPECT_EQ(OBJZONE_BLOCK_LIVE, status_of(17));
	EXPECT_EQ(1, totals().blocks);
}

TEST_F(core, only_its_own_client_flushes_a_cached_block)
{
	u32 handles[OBJZONE_MAX_FLUSH + 1];

	ASSERT_EQ(OBJZONE_MAX_FLUSH, refill(alice, handles, OBJZONE_MAX_FLUSH, 48));
	EXPECT_EQ(OBJZONE_BLOCK_CACHED, status_of(handles[5]));
	EXPECT_REFUSED(ENOENT, release(handles[0]));
	EXPECT_REFUSED(0, flush(bob, handles, 2));
	EXPECT_REFUSED(EINVAL, flush(alice, handles, 0));
	EXPECT_REFUSED(E2BIG, flush(alice, handles, OBJZONE_MAX_FLUSH + 1));

	header_of(handles[3])->word++;
	header_of(handles[4])->word = objzone_word(OBJZONE_STATE_HELD, alice->owner.id, 48);
	EXPECT_EQ(OBJZONE_MAX_FLUSH - 2, flush(alice, handles, OBJZONE_MAX_FLUSH));
	EXPECT_EQ(2, totals().blocks);
}

TEST_F(core, a_refill_serves_its_wants_in_order_within_its_limits)
{
	struct objzone_refill request = { .count = 2, .wants = { { 3, 9 }, { 0, 0 }, { 1024, 2 }, { 2, 1 } } };
	struct objzone_run runs[2];
	struct ozc_call call = CALL_FOR(alice, REFILL, &request, runs);
	static u32 handles[UINT16_MAX];

	EXPECT_REFUSED(ESTALE, first_step(call));
	ASSERT_EQ(0, RUN(alice, LEASE, ARGS(lease, 0, 1)));
	request.generation = zone.anchor.generation + 1;
	EXPECT_REFUSED(ESTALE, first_step(call));
	EXPECT_REFUSED(EINVAL, refill(alice, handles, 1, 16));
	EXPECT_REFUSED(EINVAL, refill(alice, handles, 1, OBJZONE_SMALL_BLOCK + 16));

	request.generation--;
	ASSERT_EQ(2, ozc_call_step(&call));
	EXPECT_EQ(9, runs[0].count);
	EXPECT_EQ(17 + 9 * 48, runs[1].handle);
	EXPECT_EQ(1024, runs[1].granules);
	ozc_call_undo(&call, 2);
	EXPECT_EQ(0, totals().blocks);

	EXPECT_EQ(ZONE_SIZE / 8 / 64, refill(alice, handles, UINT16_MAX, 64));
}

TEST_F(core, a_lack_of_memory_leaves_no_half_made_block)
{
	u32 handles[OBJZONE_MAX_FLUSH];

	zone.map_is_full = true;
	EXPECT_REFUSED(ENOMEM, try_alloc((struct objzone_alloc){ .size = 1 }));
	zone.map_is_full = false;

	zone.failing_page = 1;
	EXPECT_EQ(4, refill(alice, handles, 10, OZC_PAGE_SIZE / 4));
	EXPECT_REFUSED(ENOMEM, try_alloc((struct objzone_alloc){ .size = 1 }));
	EXPECT_EQ(4, totals().blocks);
}

TEST_F(core, owners_give_objects_only_to_live_writers)
{
	struct objzone_alloc permanent = {
		.flags = OBJZONE_ALLOC_OWNED,
		.type = OBJZONE_TYPE_PERMANENT,
	};
	u32 handle = alloc(alice, 8, OBJZONE_ALLOC_OWNED).handle;

	EXPECT_REFUSED(EBUSY, give(bob, handle, bob->owner.id));
	EXPECT_REFUSED(EPERM, give(alice, handle, reader->owner.id));
	EXPECT_REFUSED(ESRCH, give(alice, handle, 99));
	EXPECT_EQ(0, give(alice, handle, bob->owner.id));
	EXPECT_EQ(bob->owner.id, totals().last_client);

	ASSERT_EQ(1, RUN_BATCH(alice, ALLOC_BATCH, &permanent, 1));
	EXPECT_EQ(0, give(alice, permanent.handle, 0));
	EXPECT_REFUSED(EACCES, release(permanent.handle));
	EXPECT_REFUSED(EACCES, give(alice, permanent.handle, alice->owner.id));

	detach(alice);
	EXPECT_EQ(OBJZONE_BLOCK_LIVE, status_of(handle));
	detach(bob);
	EXPECT_EQ(-ENOENT, status_of(handle));
}

TEST_F(core, a_client_can_be_given_an_object_while_it_is_being_attached)
{
	u32 handle = alloc(alice, 8, 0).handle;

	/* In the module, another thread can find a client in the table before this is set. */
	bob->zone = NULL;
	EXPECT_EQ(0, give(alice, handle, bob->owner.id));
	bob->zone = &zone.core;
	detach(bob);
	EXPECT_EQ(-ENOENT, status_of(handle));
}

TEST_F(core, a_sweep_comes_in_steps_and_the_departure_comes_last)
{
	struct objzone_client next = { .id = alice->owner.id };
	u32 handles[2], gift = alloc(alice, 8, 0).handle;

	for (int i = 0; i < 300; i++) {
		alloc(bob, 100, OBJZONE_ALLOC_OWNED);
		alloc(bob, 100, 0);
		alloc(alice, 100, OBJZONE_ALLOC_OWNED);
		ASSERT_EQ(2, refill(bob, handles, 2, 32));
	}

	ASSERT_EQ(-EAGAIN, ozc_client_detach(bob));
	EXPECT_GT(totals().blocks, 1501 - 256);
	EXPECT_REFUSED(ESRCH, give(alice, gift, bob->owner.id));
	EXPECT_EQ(0, zone.anchor.status.departures);
	EXPECT_EQ(0, RUN(reader, NEXT_CLIENT, &next));
	EXPECT_EQ(bob->owner.id, next.id);

	EXPECT_GE(detach(bob), 5);
	EXPECT_EQ(601, totals().blocks);
	EXPECT_EQ(1, zone.anchor.status.departures);
	next.id = alice->owner.id;
	EXPECT_EQ(0, RUN(reader, NEXT_CLIENT, &next));
	EXPECT_EQ(reader->owner.id, next.id);
	EXPECT_EQ(OBJZONE_RDONLY, next.flags);
	EXPECT_EQ(1000 + (int)reader->owner.id, next.pid);
	EXPECT_EQ(-ENOENT, RUN(reader, NEXT_CLIENT, &next));
	EXPECT_EQ(1, detach(reader));
}

TEST_F(core, a_lease_takes_its_serials_from_those_of_allocations)
{
	struct objzone_alloc object = alloc(alice, 8, 0);
	struct objzone_lease lease = { .count = 100 };

	ASSERT_EQ(0, RUN(bob, LEASE, &lease));
	EXPECT_EQ(object.serial + 1, lease.first);
	EXPECT_EQ(lease.first + 100, alloc(alice, 8, 0).serial);
	EXPECT_EQ(bob->owner.id, totals().last_client);
}

TEST_F(core, an_arena_is_swept_in_steps_as_a_client_is)
{
	u32 arena = (u32)RUN(alice, ARENA_CREATE, NUMBER(0)), late = alloc(alice, 8, 0).handle;
	struct ozc_call call = CALL_FOR(bob, ARENA_FREE, &arena, NULL);
	int steps = 1;

	for (int i = 0; i < 1500; i++)
		ASSERT_EQ(0, give(alice, alloc(alice, 100, 0).handle, arena));
	ASSERT_EQ(-EAGAIN, ozc_call_step(&call));
	EXPECT_NE(NULL, call.ending);
	EXPECT_GT(totals().blocks, 1501 - 256);
	EXPECT_REFUSED(ESRCH, give(alice, late, arena));
	EXPECT_REFUSED(ESRCH, RUN(alice, ARENA_FREE, &arena));

	while (ozc_call_step(&call) == -EAGAIN)
		steps++;
	EXPECT_GE(steps, 5);
	EXPECT_EQ(NULL, call.ending);
	EXPECT_EQ(1, totals().blocks);
}

TEST_F(core, events_are_pending_until_acknowledged)
{
	EXPECT_TRUE(ozc_client_has_events(alice));
	EXPECT_FALSE(ozc_client_has_events(reader));
	ozc_client_acknowledge(alice);
	EXPECT_FALSE(ozc_client_has_events(alice));

	EXPECT_EQ(-EROFS, RUN(reader, RING, NUMBER(alice->owner.id)));
	EXPECT_EQ(-ESRCH, RUN(bob, RING, NUMBER(99)));
	EXPECT_EQ(0, RUN(bob, RING, NUMBER(alice->owner.id)));
	EXPECT_EQ(1, clients[0].rings);
	EXPECT_TRUE(ozc_client_has_events(alice));
	ozc_client_acknowledge(alice);
	EXPECT_FALSE(ozc_client_has_events(alice));

	detach(bob);
	EXPECT_TRUE(ozc_client_has_events(alice));
}

TEST_F(core, readers_may_not_write_and_attached_clients_may_not_bind)
{
	static const unsigned int writes[] = {
		OBJZONE_IOC_ALLOC, OBJZONE_IOC_FREE, OBJZONE_IOC_ALLOC_BATCH, OBJZONE_IOC_FREE_BATCH,
		OBJZONE_IOC_REFILL, OBJZONE_IOC_FLUSH, OBJZONE_IOC_LEASE, OBJZONE_IOC_SET_OWNER,
		OBJZONE_IOC_REPAIR, OBJZONE_IOC_TRIM, OBJZONE_IOC_NAME_ADD, OBJZONE_IOC_NAME_REMOVE,
		OBJZONE_IOC_RESTORE, OBJZONE_IOC_PUBLISH, OBJZONE_IOC_KEEP, OBJZONE_IOC_WAKE,
		OBJZONE_IOC_MARK, OBJZONE_IOC_RESIZE, OBJZONE_IOC_ALLOC_APART,
		OBJZONE_IOC_ARENA_CREATE, OBJZONE_IOC_ARENA_FREE, OBJZONE_IOC_ALLOC_GUARDED, OBJZONE_IOC_NAME_MOVE,
	};
	struct ozc_client unbound = { .readonly = true };

	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		struct ozc_call call = call_for(reader, writes[i], NULL, NULL);

		EXPECT_EQ(-EROFS, ozc_call_begin(&call));
		call.client = alice;
		EXPECT_EQ(0, ozc_call_begin(&call));
	}
	EXPECT_EQ(0, CHECK(reader, INFO, NULL));
	EXPECT_EQ(0, CHECK(reader, ACKNOWLEDGE, NULL));
	EXPECT_EQ(-EISCONN, CHECK(alice, NEXT_ZONE, NULL));
	EXPECT_EQ(0, CHECK(&unbound, BIND, ARGS(bind, 0)));

	EXPECT_EQ(-EROFS, CHECK(reader, MINT, &(struct objzone_mint){ 0 }));
	EXPECT_EQ(0, CHECK(reader, MINT, &(struct objzone_mint){ .flags = OBJZONE_RDONLY }));
	EXPECT_EQ(-EROFS, CHECK(&unbound, REMOVE, &(struct objzone_name){ "a" }));
	EXPECT_EQ(-EROFS, CHECK(reader, WAIT, &(struct objzone_wait){ .handle = 1 }));
	EXPECT_EQ(0, CHECK(reader, WAIT, &(struct objzone_wait){ 0 }));
}

TEST_F(core, malformed_arguments_are_refused)
{
	struct objzone_entry entry = { 0 };
	struct ozc_client unbound = { 0 };

	EXPECT_EQ(-EINVAL, CHECK(alice, FREE_BATCH, ARGS(batch, .count = 0)));
	EXPECT_EQ(-EINVAL, CHECK(alice, FREE_BATCH, ARGS(batch, .count = 1, .reserved = 1)));
	EXPECT_EQ(-E2BIG, CHECK(alice, FREE_BATCH, ARGS(batch, .count = 257)));
	EXPECT_EQ(0, CHECK(alice, FREE_BATCH, ARGS(batch, .count = 256)));
	EXPECT_EQ(-ERANGE, first_step(CALL_FOR(alice, WALK, ARGS(walk, .count = 1, .offset = U32_MAX), NULL)));
	EXPECT_EQ(0, CHECK(alice, WAIT, ARGS(wait, .handle = OBJZONE_ANNEX_SIZE - 4 + OBJZONE_IN_ANNEX)));
	EXPECT_EQ(-ERANGE, CHECK(alice, WAIT, ARGS(wait, .handle = OBJZONE_ANNEX_SIZE + OBJZONE_IN_ANNEX)));
	EXPECT_EQ(-ERANGE, CHECK(alice, WAIT, ARGS(wait, .handle = ZONE_SIZE + 1)));
	EXPECT_EQ(-EINVAL, CHECK(alice, WAIT, ARGS(wait, .handle = ZONE_SIZE)));
	EXPECT_EQ(-ERANGE, CHECK(alice, WAKE, ARGS(wake, .count = 1)));
	EXPECT_EQ(-EINVAL, CHECK(alice, WAKE, ARGS(wake, .handle = 1)));
	EXPECT_EQ(0, CHECK(alice, WAKE, ARGS(wake, .handle = ZONE_SIZE - 3, .count = 1)));
	EXPECT_EQ(-EINVAL, CHECK(&unbound, BIND, ARGS(bind, .flags = OBJZONE_EXCL)));
	EXPECT_EQ(-EINVAL, CHECK(&unbound, BIND, ARGS(bind, .flags = OBJZONE_PRIVATE, .name = "a")));
	EXPECT_EQ(-EINVAL, CHECK(&unbound, BIND, ARGS(bind, .last_serial = 1)));
	EXPECT_EQ(-EFBIG, CHECK(&unbound, BIND, ARGS(bind, .size = OBJZONE_ZONE_MAX + 1)));
	EXPECT_EQ(0, CHECK(&unbound, BIND, ARGS(bind, .size = OBJZONE_ZONE_MAX)));
	EXPECT_EQ(-EINVAL, CHECK(alice, PUBLISH, ARGS(publish, .flags = OBJZONE_CREATE)));

	EXPECT_EQ(-EINVAL, RUN(alice, NAME_ADD, &entry));
	EXPECT_EQ(-EINVAL, RUN(alice, NAME_NEXT, ARGS(entry, .deadline = 1)));
	EXPECT_EQ(-EINVAL, name_find(OBJZONE_MAX_SPACE + 1, "a"));
	memset(entry.name, 'a', sizeof(entry.name));
	EXPECT_EQ(-ENAMETOOLONG, RUN(alice, NAME_REMOVE, &entry));
}

TEST_F(core, a_name_ends_with_its_object)
{
	struct objzone_alloc mine = alloc(alice, 8, OBJZONE_ALLOC_OWNED);
	struct objzone_alloc theirs = alloc(bob, 8, OBJZONE_ALLOC_OWNED);
	struct objzone_entry entry = entry_for(0, "hero");
	u32 added = ozc_names_added(&zone.core.names);

	ASSERT_EQ(-ENOENT, RUN(reader, NAME_FIND, &entry));
	EXPECT_REFUSED(EBUSY, name_add(0, "hero", theirs, OBJZONE_NAME_DISOWN));
	EXPECT_EQ(added, ozc_names_added(&zone.core.names));
	EXPECT_EQ(0, name_add(0, "hero", mine, OBJZONE_NAME_DISOWN));
	EXPECT_NE(added, ozc_names_added(&zone.core.names));
	EXPECT_EQ(0, objzone_word_owner(header_of(mine.handle)->word));
	EXPECT_REFUSED(EEXIST, name_add(0, "hero", theirs, OBJZONE_NAME_MEND));
	EXPECT_EQ((int)mine.handle, name_find(0, "hero"));
	EXPECT_EQ(-ENOENT, name_find(9, "hero"));

	release(mine.handle);
	ASSERT_EQ(mine.handle, alloc(alice, 8, 0).handle);
	EXPECT_EQ(-ENOENT, name_find(0, "hero"));
	EXPECT_REFUSED(ESTALE, name_add(0, "hero", mine, 0));
	EXPECT_EQ(0, name_add(0, "hero", theirs, 0));
	EXPECT_EQ(0, RUN(bob, NAME_REMOVE, &entry));
	EXPECT_REFUSED(ENOENT, RUN(bob, NAME_REMOVE, &entry));
}

TEST_F(core, names_are_listed_in_order_and_stale_ones_are_dropped_in_steps)
{
	struct objzone_alloc kept = alloc(alice, 8, 0), doomed = alloc(alice, 8, 0);
	u32 first = random_below(MAX_NAMES);
	struct objzone_entry entry = { 0 };

	/* 387 is coprime to MAX_NAMES, so this adds each number once, out of order. */
	for (u32 i = 0; i < MAX_NAMES; i++) {
		u32 number = (first + i * 387) % MAX_NAMES;

		ASSERT_EQ(0, name_add(number < 600 ? 0 : 200, numbered(number % 600),
				      number < 600 ? doomed : kept, 0));
	}
	EXPECT_REFUSED(EDQUOT, name_add(0, "more", kept, 0));

	release(doomed.handle);
	EXPECT_EQ(-EAGAIN, RUN(reader, NAME_NEXT, &entry));
	EXPECT_EQ(-EAGAIN, RUN(reader, NAME_NEXT, &entry));
	for (u32 number = 0; number < MAX_NAMES - 600; number++) {
		ASSERT_EQ(0, RUN(reader, NAME_NEXT, &entry));
		ASSERT_EQ(200, entry.space);
		ASSERT_STREQ(numbered(number), entry.name);
	}
	EXPECT_EQ(-ENOENT, RUN(reader, NAME_NEXT, &entry));
}

TEST_F(core, stale_names_do_not_pile_up)
{
	for (u32 number = 0; number < 3 * MAX_NAMES; number++) {
		struct objzone_alloc object = alloc(alice, 8, 0);

		ASSERT_EQ(0, name_add(0, numbered(number), object, 0));
		release(object.handle);
	}
	EXPECT_EQ(1, zone.core.names.count);
}

TEST_F(core, only_damaged_and_orphaned_blocks_are_repaired)
{
	u32 damaged = alloc(alice, 8, OBJZONE_ALLOC_OWNED).handle;
	struct objzone_alloc orphan = alloc(alice, OZC_PAGE_SIZE, 0);
	u32 punched = alloc(alice, 8, 0).handle;

	EXPECT_REFUSED(EBUSY, RUN(bob, REPAIR, NUMBER(damaged)));
	header_of(damaged)->size++;
	header_of(orphan.handle)->word = objzone_word(OBJZONE_STATE_LIVE, 99, orphan.serial);
	test_zone_punch(&zone, 1, 1);

	EXPECT_REFUSED(EUCLEAN, release(damaged));
	detach(alice);
	EXPECT_EQ(OBJZONE_BLOCK_DAMAGED, status_of(damaged));
	EXPECT_EQ(OBJZONE_BLOCK_ORPHAN, status_of(orphan.handle));
	EXPECT_EQ(OBJZONE_BLOCK_DAMAGED, status_of(punched));
	EXPECT_EQ(0, RUN(bob, REPAIR, NUMBER(damaged)));
	EXPECT_EQ(0, RUN(bob, REPAIR, NUMBER(orphan.handle)));
	EXPECT_EQ(0, RUN(bob, REPAIR, NUMBER(punched)));
	EXPECT_EQ(0, totals().blocks);
	EXPECT_EQ(NULL, zone.pages[1]);
}

TEST_F(core, a_trim_punches_exactly_the_free_pages)
{
	u32 gap = alloc(alice, ZONE_SIZE - 2 * OZC_PAGE_SIZE - 32, 0).handle;
	struct ozc_call trim = CALL_FOR(alice, TRIM, NULL, NULL);
	u32 pages = ZONE_SIZE / OZC_PAGE_SIZE;

	/* This block straddles the boundary between the third and second pages from the end. */
	ASSERT_NE(0, alloc(alice, 8, 0).handle);
	release(gap);
	for (u32 page = 0; page < pages; page++)
		test_zone_at(&zone, page * OZC_PAGE_SIZE);

	EXPECT_EQ(-EAGAIN, ozc_call_step(&trim));
	EXPECT_EQ(0, ozc_call_step(&trim));
	for (u32 page = 0; page < pages; page++)
		ASSERT_EQ(page == pages - 3 || page == pages - 2, !!zone.pages[page]);
}

TEST_F(core, a_reclaim_comes_in_steps_and_whoever_needs_room_finishes_it)
{
	struct objzone_alloc requests[] = { { .size = 16 }, { .size = ZONE_SIZE - 48 } };
	struct ozc_call batch = CALL_FOR(alice, ALLOC_BATCH, ARGS(batch, .count = 2), requests);
	u32 handles[1000];
	int ret, steps = 0;

	ASSERT_EQ(1000, refill(alice, handles, 1000, 32));
	ASSERT_EQ(-EAGAIN, RUN(bob, TRIM, NULL));
	EXPECT_EQ(0, zone.anchor.generation);
	detach(bob);

	while ((ret = ozc_call_step(&batch)) == -EAGAIN)
		steps++;
	EXPECT_EQ(2, ret);
	EXPECT_GT(steps, 1);
	EXPECT_EQ(2, totals().blocks);
	EXPECT_EQ(2, zone.anchor.generation);
}

TEST_F(core, a_reclaim_leaves_held_blocks_and_a_zone_with_no_caches_has_none)
{
	u32 handles[2], object = alloc(alice, 100, 0).handle;

	zone.pages_mapped = 0;
	EXPECT_EQ(-ENOSPC, try_alloc((struct objzone_alloc){ .size = ZONE_SIZE - 16 }));
	EXPECT_EQ(0, zone.pages_mapped);

	release(object);
	ASSERT_EQ(2, refill(alice, handles, 2, 32));
	header_of(handles[1])->word = objzone_word(OBJZONE_STATE_HELD, alice->owner.id, 32);
	EXPECT_EQ(-ENOSPC, try_alloc((struct objzone_alloc){ .size = ZONE_SIZE - 16 }));
	EXPECT_EQ(-ENOENT, status_of(handles[0]));
	EXPECT_EQ(OBJZONE_BLOCK_CACHED, status_of(handles[1]));
}

TEST_F(core, the_largest_zone_is_restored_up_to_its_last_byte_and_client)
{
	struct objzone_extent extents[] = { { 17, 32 }, { OBJZONE_ZONE_MAX - 15, 32 }, { 81, 32 } };
	struct objzone_block blocks[3];
	struct test_client extra;

	test_zone_destroy(&zone);
	start(OBJZONE_ZONE_MAX, OBJZONE_MAX_CLIENT - 2, U32_MAX);
	EXPECT_EQ(OBJZONE_MAX_CLIENT - 2, zone.anchor.status.last_saved);
	EXPECT_EQ(OBJZONE_MAX_CLIENT, zone.anchor.status.last_joined);
	EXPECT_EQ(NULL, attach(&extra, false));

	EXPECT_EQ(-EINVAL, RUN_BATCH(alice, RESTORE, ARGS(extent, 18, 32), 1));
	EXPECT_EQ(-ERANGE, RUN_BATCH(alice, RESTORE, ARGS(extent, OBJZONE_ZONE_MAX - 15, 48), 1));
	EXPECT_EQ(2, RUN_BATCH(alice, RESTORE, extents, 3));
	EXPECT_EQ(-EBUSY, RUN_BATCH(alice, RESTORE, &extents[2], 1));
	ASSERT_EQ(2, walk(blocks, 3));
	EXPECT_EQ(OBJZONE_ZONE_MAX - 15, blocks[1].handle);
	EXPECT_EQ(OBJZONE_BLOCK_DAMAGED, blocks[1].status);

	EXPECT_EQ(49, alloc(bob, 3U << 30, OBJZONE_ALLOC_OWNED).handle);
	EXPECT_EQ(0, totals().last_serial);
	detach(bob);
	EXPECT_EQ(64, totals().block_bytes);
}

#define REGION	(1U << OBJZONE_REGION_SHIFT)
#define LARGE	(OBJZONE_SMALL_BLOCK + OBJZONE_GRANULE)

TEST_F(core, a_sweep_reads_only_the_regions_that_are_marked)
{
	u32 handles[OBJZONE_MAX_FLUSH], gift = 17 + 40 * REGION, freed = 17 + 50 * REGION - 1024;
	u32 blocks = ZONE_SIZE / 1024;

	while (alloc(alice, 1008, 0).handle)
		;
	ASSERT_EQ(0, give(alice, gift, bob->owner.id));

	release(17 + 10 * REGION);
	ASSERT_EQ(17 + 10 * REGION, alloc(bob, 1008, OBJZONE_ALLOC_OWNED).handle);
	release(17 + 20 * REGION - 1024);
	release(17 + 20 * REGION);
	release(17 + 30 * REGION);
	/* A refill takes only an eighth of the free space. */
	for (u32 i = 0; i < 32; i++)
		release(17 + 60 * REGION + i * 1024);
	ASSERT_EQ(3, refill(bob, handles, 3, 1024));
	ASSERT_EQ(0, RUN(bob, MARK, ARGS(mark, freed - 17, 1024)));
	header_of(freed)->word = objzone_cached_word(bob->owner.id, 1024);

	zone.pages_mapped = 0;
	detach(bob);
	EXPECT_EQ(6 * REGION / OZC_PAGE_SIZE, zone.pages_mapped);
	EXPECT_EQ(blocks - 6 - 32, totals().blocks);
}

TEST_F(core, marks_stay_inside_the_zone)
{
	EXPECT_EQ(-ERANGE, RUN(bob, MARK, ARGS(mark, ZONE_SIZE, 1)));
	EXPECT_EQ(-ERANGE, RUN(bob, MARK, ARGS(mark, 1, U32_MAX)));
	EXPECT_EQ(0, totals().last_client);
	EXPECT_EQ(0, RUN(bob, MARK, ARGS(mark, ZONE_SIZE, 0)));
	EXPECT_EQ(bob->owner.id, totals().last_client);
	EXPECT_EQ(0, RUN(bob, MARK, ARGS(mark, 0, ZONE_SIZE)));
	detach(bob);
}

static int resize(struct objzone_alloc object, u32 length)
{
	return RUN(bob, RESIZE, ARGS(resize, object.handle, object.serial, length, 0));
}

TEST_F(core, only_a_large_block_is_resized_and_only_into_free_space)
{
	struct objzone_alloc small = alloc(alice, OBJZONE_SMALL_BLOCK - 16, 0);
	struct objzone_alloc large = alloc(alice, 20000 - 16, 0), gap = alloc(alice, 48, 0);
	struct objzone_alloc top = alloc(alice, LARGE - 16, 0), stale = large;
	u32 rest = ZONE_SIZE - (top.handle - 17);

	release(gap.handle);
	stale.serial++;
	EXPECT_REFUSED(EPERM, resize(small, LARGE));
	EXPECT_REFUSED(ESTALE, resize(stale, 20016));
	EXPECT_REFUSED(ENOENT, resize(gap, LARGE));
	EXPECT_REFUSED(EINVAL, resize(large, 20008));
	EXPECT_REFUSED(EINVAL, resize(large, OBJZONE_SMALL_BLOCK));
	EXPECT_REFUSED(EBUSY, resize(large, 20000 - 16));
	EXPECT_REFUSED(ENOSPC, resize(large, 20000 + 80));
	EXPECT_REFUSED(ENOSPC, resize(top, rest + 16));
	EXPECT_REFUSED(ENOSPC, resize(top, 0xfffffff0));
	zone.map_is_full = true;
	EXPECT_REFUSED(ENOMEM, resize(top, rest));
	zone.map_is_full = false;

	EXPECT_EQ(0, resize(large, 20000 + 64));
	EXPECT_EQ(0, resize(top, rest));
	EXPECT_EQ(ZONE_SIZE, totals().block_bytes);
	EXPECT_EQ(0, totals().free_blocks);
	EXPECT_EQ(OBJZONE_BLOCK_LIVE, status_of(large.handle + 20000));
	EXPECT_EQ(0, resize(large, 20000));
	EXPECT_EQ(gap.handle, alloc(alice, 48, 0).handle);
}

TEST_F(core, the_length_of_a_long_block_comes_from_the_tree)
{
	struct objzone_alloc object = alloc(alice, ZONE_SIZE / 2, 0);
	u64 *middle = zone.core.fit.pages[1], saved = *middle;

	ASSERT_EQ(0, resize(object, ZONE_SIZE / 2 + 1024));
	/* A scan would stop here, and find the block too short for its object. */
	*middle = 0;
	EXPECT_EQ(0, resize(object, ZONE_SIZE / 2 + 2048));
	*middle = saved;
}

static u32 alloc_apart(u32 length)
{
	struct objzone_alloc request = { .size = length - 16 };

	return RUN(alice, ALLOC_APART, &request) ? 0 : request.handle;
}

TEST_F(core, a_large_block_is_placed_apart_if_there_is_room)
{
	EXPECT_EQ(17 + LARGE, alloc_apart(LARGE));
	EXPECT_EQ(17 + 3 * LARGE, alloc_apart(LARGE));
	EXPECT_EQ(17, alloc_apart(OBJZONE_SMALL_BLOCK));
	EXPECT_EQ(17 + 4 * LARGE, alloc_apart(ZONE_SIZE / 2));
	EXPECT_EQ(0, alloc_apart(ZONE_SIZE / 2));
}

TEST_F(core, readers_cannot_use_up_the_ids)
{
	static struct test_client extra, writer;

	test_zone_destroy(&zone);
	start(ZONE_SIZE, OBJZONE_MAX_READER - 3, 0);
	EXPECT_EQ(OBJZONE_MAX_READER, reader->owner.id);

	for (u32 i = 0; i < 100; i++) {
		ozc_client_acknowledge(alice);
		ASSERT_EQ(OBJZONE_FIRST_SPARE + i, attach(&extra, true)->owner.id);
		ASSERT_TRUE(ozc_client_has_events(alice));
		ASSERT_EQ(-EPERM, give(alice, alloc(alice, 8, 0).handle, extra.core.owner.id));
		detach(&extra.core);
	}
	EXPECT_EQ(OBJZONE_MAX_READER + 1, attach(&writer, false)->owner.id);

	/* The cycle starts again, and passes over an id that is in use. */
	detach(reader);
	zone.anchor.status.last_spare = OBJZONE_LAST_SPARE;
	EXPECT_EQ(OBJZONE_FIRST_SPARE, attach(&clients[2], true)->owner.id);
	zone.anchor.status.last_spare = OBJZONE_LAST_SPARE;
	EXPECT_EQ(OBJZONE_FIRST_SPARE + 1, attach(&extra, true)->owner.id);
}

TEST_HARNESS_MAIN
