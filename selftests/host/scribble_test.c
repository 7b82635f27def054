// SPDX-License-Identifier: GPL-2.0
/* Random commands to kmod/core, among random writes to its headers. $SEED picks another run. */
#include "core_fixture.h"

/* A model of which blocks exist: the length of each, by handle / OBJZONE_GRANULE. */
static u32 model[OBJZONE_ZONE_UNIT / OBJZONE_GRANULE + 1];

static void scribble(u32 handle)
{
	struct objzone_header *header = header_of(handle);

	switch (random_below(4)) {
	case 0:
		((u8 *)header)[random_below(sizeof(*header))] = random();
		break;
	case 1:
		header->word = objzone_word(random_below(4), random_below(2) ? bob->owner.id : 1, 32 + 16 * random_below(4));
		break;
	case 2:
		/* A forgery with a valid check. */
		header->size = random() >> random_below(32);
		header->check = objzone_check(handle, header->size, header->type,
					      objzone_word_serial(header->word));
		break;
	default:
		if (!random_below(20))
			test_zone_punch(&zone, (handle - 17) / OZC_PAGE_SIZE, 1);
	}
}

/* The handle of a block, or now and then any number. */
static u32 random_handle(void)
{
	u32 index = random_below(ARRAY_SIZE(model));

	if (!random_below(10))
		return (u32)mrand48() >> random_below(32);
	while (index && !model[index])
		index--;
	return index * OBJZONE_GRANULE + 1;
}

/* It takes the blocks whose words say that they are cached, forged or not, and no others. */
static void reclaim(void)
{
	struct ozc_call trim = CALL_FOR(alice, TRIM, NULL, NULL);

	open_caches(alice);
	for (u32 index = 0; index < ARRAY_SIZE(model); index++) {
		u64 word = model[index] ? header_of(index * OBJZONE_GRANULE + 1)->word : 0;

		if (objzone_word_owner(word) && word == objzone_cached_word(objzone_word_owner(word), model[index]))
			model[index] = 0;
	}
	while (ozc_call_step(&trim) == -EAGAIN)
		;
}

static void random_step(void)
{
	u32 handles[4], handle = random_handle(), index = handle / OBJZONE_GRANULE;
	u32 length = index < ARRAY_SIZE(model) ? model[index] : 0, size = random_below(400);
	struct ozc_client *client = random_below(2) ? alice : bob;
	struct objzone_alloc object;

	switch (random_below(8)) {
	case 0:
		/* With no room, this would start a reclaim that the model knows nothing of. */
		if (ozc_fit_largest(&zone.core.fit) * OBJZONE_GRANULE < objzone_block_length(size))
			break;
		object = alloc(client, size, random_below(2));
		if (object.handle)
			model[object.handle / OBJZONE_GRANULE] = objzone_block_length(size);
		name_add(random_below(3), numbered(size), object, random_below(4));
		break;
	case 1:
		length = objzone_block_length(size);
		for (int made = refill(client, handles, 1 + random_below(4), length); made > 0;)
			model[handles[--made] / OBJZONE_GRANULE] = length;
		break;
	case 2:
		if (release(handle) == 1)
			model[index] = 0;
		break;
	case 3:
		if (flush(client, &handle, 1) == 1)
			model[index] = 0;
		break;
	case 4:
		if (!RUN(client, REPAIR, NUMBER(handle)))
			model[index] = 0;
		break;
	case 5:
		give(client, handle, random_below(2) ? bob->owner.id : random_below(4));
		break;
	case 6:
		name_find(random_below(3), numbered(size));
		status_of(handle);
		break;
	default:
		if (length)
			scribble(index * OBJZONE_GRANULE + 1);
	}
}

TEST_F(core, scribbled_headers_never_change_which_blocks_exist)
{
	static struct objzone_block blocks[ARRAY_SIZE(model)];

	test_zone_destroy(&zone);
	start(OBJZONE_ZONE_UNIT, 0, 0);

	for (int round = 0; round < 1000; round++) {
		u32 count, expected = 0;

		for (int step = 0; step < 200; step++)
			random_step();

		if (!random_below(10))
			reclaim();
		count = walk(blocks, ARRAY_SIZE(blocks));
		for (size_t index = 0; index < ARRAY_SIZE(model); index++)
			expected += !!model[index];
		ASSERT_EQ(expected, count);
		for (u32 i = 0; i < count; i++) {
			u32 *length = &model[blocks[i].handle / OBJZONE_GRANULE];

			ASSERT_EQ(*length, blocks[i].length);
			ASSERT_LE(blocks[i].size, blocks[i].length - 16);
			/* The sweep below must take these, and no others. */
			if (blocks[i].owner == bob->owner.id)
				*length = 0;
		}
		/* A sweep finds a forged header only in a region that is marked. */
		RUN(bob, MARK, ARGS(mark, 0, zone.core.size));
		detach(bob);
		bob = attach(&clients[1], false);
	}
}

static int run_to_end(struct ozc_call call)
{
	int ret = check(call);

	while (!ret && (ret = ozc_call_step(&call)) == -EAGAIN)
		ret = 0;
	return ret;
}

static void put_random_names(void)
{
	struct objzone_cell cells[4];
	u8 *bytes = (u8 *)cells;

	for (size_t i = 0; i < sizeof(cells); i++)
		bytes[i] = random_below(4) ? 1 + random_below(6) : (uint32_t)random();
	run_to_end(CALL_FOR(bob, NAMES_PUT, ARGS(names, .count = ARRAY_SIZE(cells), .is_last = random_below(2)), cells));
}

/* A restorer may be hostile, or may be given a copy that is damaged. */
TEST_F(core, any_block_map_gives_a_heap_that_adds_up)
{
	static struct objzone_block blocks[ARRAY_SIZE(model)];

	test_zone_destroy(&zone);
	start(OBJZONE_ZONE_UNIT, 0, 0);

	for (int round = 0; round < 200; round++) {
		struct objzone_arena arena = { OBJZONE_FIRST_ARENA + random_below(3), random_below(5000), random_below(5000) };
		u32 count, used = 0, high_water = random_below(zone.core.fit.granules + 1);
		struct objzone_cell cells[24];

		for (size_t i = 0; i < 3 * ARRAY_SIZE(cells); i++)
			cells[i / 3].words[i % 3] = random_below(3) ? (u64)mrand48() << 32 ^ mrand48() : -(u64)random_below(2);
		ASSERT_EQ(-EPERM, first_step(CALL_FOR(bob, MAP_PUT, ARGS(piece, .count = 1), cells)));
		ASSERT_EQ(0, RUN(bob, FREEZE, ARGS(freeze, high_water, 0)));
		ASSERT_EQ(-EINPROGRESS, RUN(alice, FREEZE, ARGS(freeze, 0, 0)));
		ASSERT_EQ(-EINPROGRESS, try_alloc((struct objzone_alloc){ .size = 8 }));
		ASSERT_EQ(0, first_step(CALL_FOR(bob, MAP_PUT, ARGS(piece, .count = ARRAY_SIZE(cells), .from = random_handle() % 70), cells)));
		run_to_end(CALL_FOR(bob, ARENAS_PUT, ARGS(piece, .count = 1), &arena));
		put_random_names();
		ASSERT_EQ(-ESTALE, RUN(bob, THAW, ARGS(thaw, .sweeps_begun = zone.core.sweeps_begun)));
		ASSERT_EQ(0, run_to_end(CALL_FOR(bob, SETTLE, ARGS(placing, .high_water = random_below(high_water + 1)), NULL)));
		ASSERT_EQ(0, RUN(bob, THAW, ARGS(thaw, .sweeps_begun = zone.core.sweeps_begun)));

		alloc(alice, random_below(400), 0);
		run_to_end(CALL_FOR(alice, ARENA_FREE, NUMBER(arena.id), NULL));
		run_to_end(CALL_FOR(alice, NAME_NEXT, ARGS(entry, .space = 0), NULL));
		count = walk(blocks, ARRAY_SIZE(blocks));
		for (u32 i = 0; i < count; i++)
			used += blocks[i].length;
		ASSERT_EQ(count, totals().blocks);
		ASSERT_EQ(used, zone.core.fit.used * OBJZONE_GRANULE);
		for (u32 i = 0; round % 2 && i < count; i++)
			ASSERT_TRUE(!RUN(alice, REPAIR, NUMBER(blocks[i].handle)) || release(blocks[i].handle) == 1);
	}
}

TEST_F(core, a_restored_name_that_leads_out_of_the_zone_is_stale)
{
	struct objzone_packed_name name = { .handle = zone.core.size + 17, .length = 1 };
	struct objzone_cell cell;

	memset(&cell, 0, sizeof(cell));
	memcpy(mempcpy(&cell, &name, sizeof(name)), "a", name.length);
	ASSERT_EQ(0, RUN(bob, FREEZE, ARGS(freeze, 0, 0)));
	ASSERT_EQ(0, run_to_end(CALL_FOR(bob, NAMES_PUT, ARGS(names, .count = 1), &cell)));
	ASSERT_EQ(0, RUN(bob, THAW, ARGS(thaw, .sweeps_begun = zone.core.sweeps_begun)));
	ASSERT_EQ(1, zone.core.names.count);
	ASSERT_EQ(-ENOENT, run_to_end(CALL_FOR(alice, NAME_NEXT, ARGS(entry, .space = 0), NULL)));
	ASSERT_EQ(0, zone.core.names.count);
}

int main(int argc, char **argv)
{
	const char *seed = getenv("SEED") ?: "1";

	printf("# SEED=%s\n", seed);
	srandom(strtoul(seed, NULL, 0));
	srand48(random());
	return test_harness_run(argc, argv);
}
