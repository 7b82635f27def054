// SPDX-License-Identifier: GPL-2.0
/* The ioctls for blocks, with each of their refusals. */
#include "harness.h"

#define SIZE	MiB

#define FREE(fd, ...)		CALL(fd, FREE, free, __VA_ARGS__)
#define SET_OWNER(fd, ...)	CALL(fd, SET_OWNER, owner, __VA_ARGS__)
#define BATCH(fd, command, array, n)	CALL(fd, command, batch, (uintptr_t)(array), n, 0)

FIXTURE(block) {
	int fd;
	char *base;
};

FIXTURE_SETUP(block)
{
	self->fd = raw_private(SIZE);
	self->base = raw_map(self->fd);
}

FIXTURE_TEARDOWN(block)
{
}

static struct objzone_header *header_of(char *base, uint32_t object)
{
	return header_at(base + object - 1);
}

static uint32_t cached_block(int fd)
{
	struct objzone_run run;

	MUST(raw_refill(fd, &run, 1, 1, 64) == 1);
	return run.handle;
}

static uint32_t damaged_block(int fd, char *base)
{
	uint32_t object = raw_alloc(fd, 48, 0);

	header_of(base, object)->size--;
	return object;
}

TEST_F(block, alloc_writes_the_header)
{
	struct objzone_alloc args = { .size = 41, .type = 9, .flags = OBJZONE_ALLOC_OWNED };
	const struct objzone_header *header = (void *)self->base;

	ASSERT_EQ(0, call(self->fd, OBJZONE_IOC_ALLOC, &args));
	EXPECT_EQ(17, args.handle);
	EXPECT_EQ(41, header->size);
	EXPECT_EQ(9, header->type);
	EXPECT_EQ(objzone_check(17, 41, 9, args.serial), header->check);
	EXPECT_EQ(objzone_word(OBJZONE_STATE_LIVE, 1, args.serial), header->word);
}

TEST_F(block, alloc_rounds_to_granules)
{
	static const uint32_t cases[][2] = { { 0, 32 }, { 1, 32 }, { 16, 32 }, { 17, 48 }, { 999, 1024 } };
	uint32_t offset = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(offset + 17, raw_alloc(self->fd, cases[i][0], 0));
		offset += cases[i][1];
		EXPECT_EQ(offset, raw_stat(self->fd).block_bytes);
	}
}

TEST_F(block, alloc_takes_the_first_fit_and_free_merges)
{
	uint32_t objects[7];

	for (int i = 0; i < 7; i++)
		objects[i] = raw_alloc(self->fd, i == 5 ? 48 : 112, 0);
	ASSERT_EQ(0, FREE(self->fd, .handle = objects[1]));
	ASSERT_EQ(0, FREE(self->fd, .handle = objects[3]));
	ASSERT_EQ(0, FREE(self->fd, .handle = objects[5]));
	EXPECT_EQ(4, raw_stat(self->fd).free_blocks);

	/* Not the best fit, and not the latest. */
	EXPECT_EQ(objects[1], raw_alloc(self->fd, 48, 0));
	ASSERT_EQ(0, FREE(self->fd, .handle = objects[2]));
	EXPECT_EQ(3, raw_stat(self->fd).free_blocks);
	EXPECT_EQ(objects[6] + 128, raw_alloc(self->fd, 64 + 256 - 15, 0));
	EXPECT_EQ(objects[1] + 64, raw_alloc(self->fd, 64 + 256 - 16, 0));
}

TEST_F(block, alloc_refusals)
{
	static const struct objzone_alloc unwritable = { .size = 1 };
	int fd = self->fd;

	EXPECT_REFUSED(fd, EINVAL, CALL(fd, ALLOC, alloc, .flags = 2));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, ALLOC, alloc, .align_shift = OBJZONE_MAX_ALIGN_SHIFT + 1));
	EXPECT_REFUSED(fd, EFBIG, CALL(fd, ALLOC, alloc, .size = SIZE - 15));
	EXPECT_REFUSED(fd, EFBIG, CALL(fd, ALLOC, alloc, .size = UINT32_MAX));
	EXPECT_REFUSED(fd, EFBIG, CALL(fd, ALLOC, alloc, .size = 4 * GiB + 8));
	EXPECT_REFUSED(fd, EFBIG, CALL(fd, ALLOC, alloc, .size = UINT64_MAX));
	EXPECT_REFUSED(fd, EFAULT, call(fd, OBJZONE_IOC_ALLOC, (void *)&unwritable));

	EXPECT_EQ(17, raw_alloc(fd, SIZE - 16, 0));
	EXPECT_REFUSED(fd, ENOSPC, CALL(fd, ALLOC, alloc, .size = 0));
}

TEST_F(block, free_clears_the_word)
{
	uint32_t object = raw_alloc(self->fd, 1, 0);

	EXPECT_EQ(0, FREE(self->fd, .handle = 0));
	EXPECT_EQ(0, FREE(raw_mint(self->fd, 0), .handle = object));
	EXPECT_EQ(0, header_of(self->base, object)->word);
	EXPECT_EQ(SIZE, raw_stat(self->fd).largest_free);
}

TEST_F(block, free_refusals)
{
	int fd = self->fd;
	uint32_t object = raw_alloc(fd, 100, 0), freed = raw_alloc(fd, 100, 0);
	uint32_t cached = cached_block(fd), damaged = damaged_block(fd, self->base);
	uint32_t serial = raw_lookup(fd, object).serial;

	ASSERT_EQ(0, FREE(fd, .handle = freed));
	EXPECT_REFUSED(fd, ENOENT, FREE(fd, .handle = freed));
	EXPECT_REFUSED(fd, ENOENT, FREE(fd, .handle = SIZE / 2 + 1));
	EXPECT_REFUSED(fd, ENOENT, FREE(fd, .handle = cached));
	EXPECT_REFUSED(fd, EINVAL, FREE(fd, .handle = object + 1));
	EXPECT_REFUSED(fd, EINVAL, FREE(fd, .handle = object + 16));
	EXPECT_REFUSED(fd, EINVAL, FREE(fd, .handle = object - 16));
	EXPECT_REFUSED(fd, ERANGE, FREE(fd, .handle = SIZE + 1));
	EXPECT_REFUSED(fd, ERANGE, FREE(fd, .handle = UINT32_MAX));
	EXPECT_REFUSED(fd, EUCLEAN, FREE(fd, .handle = damaged));
	EXPECT_REFUSED(fd, EINVAL, FREE(fd, .handle = object, .flags = 2));
	EXPECT_REFUSED(fd, EINVAL, FREE(fd, .handle = object, .reserved = 1));
	EXPECT_REFUSED(fd, ESTALE, FREE(fd, object, serial + 1, OBJZONE_FREE_SERIAL, 0));
	EXPECT_EQ(0, FREE(fd, object, serial, OBJZONE_FREE_SERIAL, 0));
}

TEST_F(block, batches_stop_at_the_first_failure)
{
	struct objzone_alloc requests[] = { { .size = 1 }, { .size = 2 }, { .size = SIZE }, { .size = 3 } };
	struct objzone_free frees[] = { { .handle = 17 }, { .handle = 17 }, { .handle = 49 } };
	int fd = self->fd;

	EXPECT_EQ(2, BATCH(fd, ALLOC_BATCH, requests, 4));
	EXPECT_EQ(17, requests[0].handle);
	EXPECT_EQ(49, requests[1].handle);
	EXPECT_NE(requests[0].serial, requests[1].serial);
	EXPECT_REFUSED(fd, EFBIG, BATCH(fd, ALLOC_BATCH, requests + 2, 2));

	EXPECT_EQ(1, BATCH(fd, FREE_BATCH, frees, 3));
	EXPECT_REFUSED(fd, ENOENT, BATCH(fd, FREE_BATCH, frees + 1, 2));
	EXPECT_EQ(1, raw_stat(fd).blocks);
}

TEST_F(block, batch_refusals)
{
	static const struct objzone_alloc unwritable[3] = { { .size = 1 } };
	static struct objzone_alloc items[4096];
	int fd = self->fd;
	uint32_t most = raw_info(fd).max_batch;

	ASSERT_LT(most, ARRAY_SIZE(items));
	EXPECT_REFUSED(fd, EINVAL, BATCH(fd, ALLOC_BATCH, items, 0));
	EXPECT_REFUSED(fd, EINVAL, BATCH(fd, FREE_BATCH, items, 0));
	EXPECT_REFUSED(fd, E2BIG, BATCH(fd, ALLOC_BATCH, items, most + 1));
	EXPECT_REFUSED(fd, E2BIG, BATCH(fd, FREE_BATCH, items, UINT32_MAX));
	EXPECT_REFUSED(fd, EFAULT, BATCH(fd, ALLOC_BATCH, NULL, 1));
	EXPECT_REFUSED(fd, EFAULT, BATCH(fd, FREE_BATCH, NULL, 1));
	EXPECT_REFUSED(fd, EFAULT, BATCH(fd, ALLOC_BATCH, unwritable, 3));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, ALLOC_BATCH, batch, (uintptr_t)items, 1, 1));
	EXPECT_REFUSED(fd, EINVAL, CALL(fd, FREE_BATCH, batch, (uintptr_t)items, 1, 1));
	EXPECT_EQ(most, BATCH(fd, ALLOC_BATCH, items, most));
}

TEST_F(block, refill_takes_first_fits_and_may_be_partial)
{
	uint32_t objects[4];
	struct objzone_run runs[3];
	int fd = self->fd;

	for (int i = 0; i < 4; i++)
		objects[i] = raw_alloc(fd, 150, 0);
	ASSERT_EQ(0, FREE(fd, .handle = objects[0]) || FREE(fd, .handle = objects[2]));

	ASSERT_EQ(2, raw_refill(fd, runs, 2, 8, 64));
	EXPECT_EQ(objects[0], runs[0].handle);
	EXPECT_EQ(objects[2], runs[1].handle);
	EXPECT_EQ(2, runs[1].count);
	EXPECT_EQ(objzone_cached_word(1, 64), header_of(self->base, runs[1].handle + 64)->word);
	EXPECT_EQ(6, raw_stat(fd).blocks);
}

TEST_F(block, a_long_refill_passes_over_small_gaps_until_they_add_up)
{
	struct objzone_run runs[40];
	uint32_t objects[200];
	int fd = self->fd;

	for (int i = 0; i < 200; i++)
		objects[i] = raw_alloc(fd, 48, 0);
	ASSERT_EQ(0, FREE(fd, .handle = objects[0]));
	ASSERT_EQ(1, raw_refill(fd, runs, 40, 40, 64));
	EXPECT_EQ(objects[199] + 64, runs[0].handle);

	for (int i = 2; i < 200; i += 2)
		ASSERT_EQ(0, FREE(fd, .handle = objects[i]));
	ASSERT_EQ(40, raw_refill(fd, runs, 40, 40, 64));
	EXPECT_EQ(objects[0], runs[0].handle);
	EXPECT_EQ(objects[6], runs[3].handle);
}

TEST_F(block, refill_refusals)
{
	static const struct objzone_run unwritable = { 1, 0, 0 };
	struct objzone_run run;
	int fd = self->fd;

	EXPECT_REFUSED(fd, ESTALE, CALL(fd, REFILL, refill, (uintptr_t)&run, 1, 0, { { 4, 1 } }));
	cached_block(fd);
	EXPECT_REFUSED(fd, ESTALE, CALL(fd, REFILL, refill, (uintptr_t)&run, 1, 2, { { 4, 1 } }));
	EXPECT_REFUSED(fd, EINVAL, raw_refill(fd, &run, 0, 1, 64));
	EXPECT_REFUSED(fd, EINVAL, raw_refill(fd, &run, 1, 1, 16));
	EXPECT_REFUSED(fd, EINVAL, raw_refill(fd, &run, 1, 1, OBJZONE_SMALL_BLOCK + 16));
	EXPECT_REFUSED(fd, E2BIG, raw_refill(fd, &run, raw_info(fd).max_batch + 1, 1, 64));
	EXPECT_REFUSED(fd, EFAULT, raw_refill(fd, (struct objzone_run *)&unwritable, 1, 4, 64));
}

TEST_F(block, a_flush_passes_over_all_but_the_callers_cached_blocks)
{
	int fd = self->fd, other = raw_mint(fd, 0);
	uint32_t cached = cached_block(fd);
	uint32_t handles[] = {
		raw_alloc(fd, 48, 0), damaged_block(fd, self->base), cached_block(other),
		cached + 16, SIZE / 2 + 1, SIZE + 17, 0, cached, cached,
	};

	EXPECT_REFUSED(fd, EINVAL, BATCH(fd, FLUSH, &cached, 0));
	EXPECT_REFUSED(fd, E2BIG, BATCH(fd, FLUSH, &cached, OBJZONE_MAX_FLUSH + 1));
	EXPECT_REFUSED(fd, EFAULT, BATCH(fd, FLUSH, NULL, 1));
	EXPECT_EQ(1, BATCH(fd, FLUSH, handles, ARRAY_SIZE(handles)));
	EXPECT_EQ(0, header_of(self->base, cached)->word);
	EXPECT_EQ(3, raw_stat(fd).blocks);
}

TEST_F(block, an_allocation_gets_the_room_that_others_cache)
{
	cached_block(raw_mint(self->fd, 0));
	EXPECT_EQ(17, raw_alloc(self->fd, SIZE - 16, 0));
}

TEST_F(block, leases_and_allocations_share_one_counter)
{
	struct objzone_lease first = { .count = 7 }, second = { .count = 1 };
	uint32_t serial;

	ASSERT_EQ(0, call(self->fd, OBJZONE_IOC_LEASE, &first));
	serial = raw_lookup(self->fd, raw_alloc(self->fd, 1, 0)).serial;
	ASSERT_EQ(0, call(raw_mint(self->fd, 0), OBJZONE_IOC_LEASE, &second));
	EXPECT_EQ(7, first.count);
	EXPECT_EQ(first.first + first.count, serial);
	EXPECT_EQ(serial + 1, second.first);
}

TEST_F(block, close_sweeps_what_a_client_held)
{
	int fd = self->fd, owner = raw_mint(fd, 0), cacher = raw_mint(fd, 0), heir = raw_mint(fd, 0);
	uint32_t dropped = raw_alloc(owner, 1, OBJZONE_ALLOC_OWNED);
	uint32_t given = raw_alloc(owner, 1, OBJZONE_ALLOC_OWNED), taken = raw_alloc(fd, 1, 0);

	raw_alloc(owner, 1, 0);
	raw_alloc(owner, 1, OBJZONE_ALLOC_OWNED);
	cached_block(cacher);
	ASSERT_EQ(0, SET_OWNER(owner, dropped, 0));
	ASSERT_EQ(0, SET_OWNER(owner, given, raw_info(heir).client.id));
	ASSERT_EQ(0, SET_OWNER(owner, taken, raw_info(owner).client.id));

	close(owner);
	EXPECT_EQ(4, raw_stat(fd).blocks);
	EXPECT_EQ(-ENOENT, FREE(fd, .handle = taken));
	close(cacher);
	EXPECT_EQ(3, raw_stat(fd).blocks);
	close(heir);
	EXPECT_EQ(2, raw_stat(fd).blocks);
	EXPECT_EQ(0, FREE(fd, .handle = dropped));
}

TEST_F(block, set_owner_refusals)
{
	int fd = self->fd, other = raw_mint(fd, 0), reader = raw_mint(fd, OBJZONE_RDONLY);
	uint32_t object = raw_alloc(fd, 48, OBJZONE_ALLOC_OWNED);
	uint32_t cached = cached_block(fd), damaged = damaged_block(fd, self->base);

	close(raw_mint(fd, 0));
	EXPECT_REFUSED(fd, EBUSY, SET_OWNER(other, object, 2));
	EXPECT_REFUSED(fd, EBUSY, SET_OWNER(other, object, 0));
	EXPECT_REFUSED(fd, EPERM, SET_OWNER(fd, object, raw_info(reader).client.id));
	EXPECT_REFUSED(fd, ESRCH, SET_OWNER(fd, object, 4));
	EXPECT_REFUSED(fd, ESRCH, SET_OWNER(fd, object, 1U << 30 | 2));
	EXPECT_REFUSED(fd, ENOENT, SET_OWNER(fd, cached, 1));
	EXPECT_REFUSED(fd, EUCLEAN, SET_OWNER(fd, damaged, 1));
	EXPECT_REFUSED(fd, EINVAL, SET_OWNER(fd, object + 16, 1));
	EXPECT_REFUSED(fd, ERANGE, SET_OWNER(fd, 0, 1));
}

TEST_F(block, repair_releases_only_the_damaged)
{
	int fd = self->fd;
	uint32_t live = raw_alloc(fd, 48, 0), cached = cached_block(fd), inside = live + 16, null = 0;
	uint32_t damaged = damaged_block(fd, self->base), orphan = raw_alloc(fd, 1, 0);

	header_of(self->base, orphan)->word |= objzone_word(0, 99, 0);
	EXPECT_EQ(OBJZONE_BLOCK_ORPHAN, raw_lookup(fd, orphan).status);
	EXPECT_REFUSED(fd, EBUSY, call(fd, OBJZONE_IOC_REPAIR, &live));
	EXPECT_REFUSED(fd, EBUSY, call(fd, OBJZONE_IOC_REPAIR, &cached));
	EXPECT_REFUSED(fd, EINVAL, call(fd, OBJZONE_IOC_REPAIR, &inside));
	EXPECT_REFUSED(fd, ERANGE, call(fd, OBJZONE_IOC_REPAIR, &null));

	EXPECT_EQ(0, call(fd, OBJZONE_IOC_REPAIR, &damaged));
	EXPECT_EQ(0, call(fd, OBJZONE_IOC_REPAIR, &orphan));
	EXPECT_REFUSED(fd, ENOENT, call(fd, OBJZONE_IOC_REPAIR, &damaged));
	EXPECT_EQ(2, raw_stat(fd).blocks);
}

TEST_F(block, lookup_finds_the_block_of_any_byte)
{
	int fd = self->fd;
	uint32_t below = raw_alloc(fd, 1, 0), object = raw_alloc(fd, 5000, OBJZONE_ALLOC_OWNED);
	struct objzone_block block = raw_lookup(fd, object + 4999);

	EXPECT_EQ(object, block.handle);
	EXPECT_EQ(5024, block.length);
	EXPECT_EQ(5000, block.size);
	EXPECT_EQ(1, block.owner);
	EXPECT_EQ(OBJZONE_BLOCK_LIVE, block.status);
	EXPECT_EQ(object, raw_lookup(fd, object - 16).handle);
	EXPECT_EQ(below, raw_lookup(fd, object - 17).handle);

	EXPECT_EQ(-ENOENT, CALL(fd, LOOKUP, block, .handle = object + 5008));
	EXPECT_EQ(-ERANGE, CALL(fd, LOOKUP, block, .handle = 0));
	EXPECT_EQ(-ERANGE, CALL(fd, LOOKUP, block, .handle = SIZE + 1));
}

TEST_F(block, walk_resumes_where_it_stopped)
{
	struct objzone_block blocks[2];
	struct objzone_walk walk = { .blocks = (uintptr_t)blocks, .count = 2 };
	int fd = self->fd;
	uint32_t live = raw_alloc(fd, 1, 0), cached = cached_block(fd);
	uint32_t damaged = damaged_block(fd, self->base);

	memset(blocks, 0xa5, sizeof(blocks));
	ASSERT_EQ(2, call(fd, OBJZONE_IOC_WALK, &walk));
	EXPECT_EQ(live, blocks[0].handle);
	EXPECT_EQ(cached, blocks[1].handle);
	EXPECT_EQ(OBJZONE_BLOCK_CACHED, blocks[1].status);
	EXPECT_EQ(0, blocks[1].size);

	ASSERT_EQ(1, call(fd, OBJZONE_IOC_WALK, &walk));
	EXPECT_EQ(damaged, blocks[0].handle);
	EXPECT_EQ(OBJZONE_BLOCK_DAMAGED, blocks[0].status);
	EXPECT_EQ(SIZE, walk.offset);
	EXPECT_EQ(0, call(fd, OBJZONE_IOC_WALK, &walk));
}

TEST_F(block, walk_refusals)
{
	struct objzone_block block;
	int fd = self->fd;

	raw_alloc(fd, 1, 0);
	EXPECT_EQ(-ERANGE, CALL(fd, WALK, walk, (uintptr_t)&block, 1, SIZE + 1));
	EXPECT_EQ(-EINVAL, CALL(fd, WALK, walk, (uintptr_t)&block, 0, 0));
	EXPECT_EQ(-E2BIG, CALL(fd, WALK, walk, (uintptr_t)&block, UINT32_MAX, 0));
	EXPECT_EQ(-EFAULT, CALL(fd, WALK, walk, 0, 1, 0));
}

TEST_F(block, stat_counts)
{
	uint32_t first = raw_alloc(self->fd, 16, 0), last;
	struct objzone_stat stat;

	raw_alloc(self->fd, 48, 0);
	last = raw_alloc(self->fd, 16, 0);
	ASSERT_EQ(0, FREE(self->fd, .handle = first));
	ASSERT_EQ(0, FREE(self->fd, .handle = last));

	stat = raw_stat(self->fd);
	EXPECT_EQ(SIZE, stat.size);
	EXPECT_EQ(1, stat.blocks);
	EXPECT_EQ(64, stat.block_bytes);
	EXPECT_EQ(2, stat.free_blocks);
	EXPECT_EQ(SIZE - 96, stat.largest_free);
	EXPECT_EQ(128, stat.high_water);
	EXPECT_EQ(PAGE, stat.resident_bytes);
	EXPECT_GT(stat.metadata_bytes, PAGE);
	EXPECT_TRUE(is_filled(stat.reserved, 0, sizeof(stat.reserved)));
}

TEST_F(block, trim_drops_only_wholly_free_pages)
{
	int fd = self->fd;
	uint32_t low = raw_alloc(fd, PAGE, 0), middle = raw_alloc(fd, 10 * PAGE, 0);
	uint32_t high = raw_alloc(fd, 100, 0);

	memset(self->base + low - 1, 1, PAGE);
	memset(self->base + middle - 1, 2, 10 * PAGE);
	memset(self->base + high - 1, 3, 100);
	ASSERT_EQ(0, FREE(fd, .handle = middle));
	EXPECT_EQ(-EINVAL, call(fd, OBJZONE_IOC_TRIM, &fd));
	EXPECT_EQ(12 * PAGE, raw_stat(fd).resident_bytes);

	ASSERT_EQ(0, call(fd, OBJZONE_IOC_TRIM, NULL));
	EXPECT_EQ(3 * PAGE, raw_stat(fd).resident_bytes);
	EXPECT_TRUE(is_filled(self->base + low - 1, 1, PAGE));
	EXPECT_TRUE(is_filled(self->base + high - 1, 3, 100));
	EXPECT_EQ(middle, raw_alloc(fd, 1, 0));
}

TEST(offsets_above_2_gib)
{
	int fd = raw_private(OBJZONE_ZONE_MAX);
	uint32_t low = raw_alloc(fd, OBJZONE_ZONE_MAX - PAGE - 16, 0);
	uint32_t top = raw_alloc(fd, PAGE - 16, 0);
	struct objzone_header *header = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd,
					     OBJZONE_ZONE_MAX - PAGE);

	ASSERT_NE(MAP_FAILED, header);
	EXPECT_EQ(OBJZONE_ZONE_MAX - PAGE + 17, top);
	EXPECT_EQ(PAGE - 16, header->size);
	EXPECT_EQ(low, raw_lookup(fd, 3 * GiB).handle);
	EXPECT_REFUSED(fd, ENOSPC, CALL(fd, ALLOC, alloc, .size = 0));
	EXPECT_EQ(0, FREE(fd, .handle = top));
	EXPECT_EQ(0, FREE(fd, .handle = low));
	EXPECT_EQ(OBJZONE_ZONE_MAX, raw_stat(fd).largest_free);
}

TEST_HARNESS_MAIN
