// SPDX-License-Identifier: GPL-2.0
/* A process is killed at each instruction of an operation in turn, by single-stepping. */
#include "guild.h"
#include "harness.h"
#include "step.h"

#define SIZE		100

struct operation {
	void (*prepare)(struct oz_zone *zone);
	void (*run)(struct oz_zone *zone, oz_handle object);
	/* How many objects there are once it has taken effect. There is one before. */
	uint32_t objects_after;
};

static void stock_bin(struct oz_zone *zone)
{
	MUST(!oz_free(zone, must_alloc(zone, SIZE, OZ_OWNED)));
}

static void empty_bin(struct oz_zone *zone)
{
	stock_bin(zone);
	MUST(!oz_flush(zone));
}

/* Free until the bin overflows, and then until it is that full again. */
static void fill_bin(struct oz_zone *zone)
{
	struct oz_zone *supplier = second_client(zone, OZ_EXACT);

	for (uint32_t i = 0; i < 3 * OBJZONE_MAX_FLUSH; i++)
		MUST(!oz_free(zone, must_alloc(supplier, SIZE, 0)));
	MUST(reclaimable_bytes(zone) == 2 * OBJZONE_MAX_FLUSH * objzone_block_length(SIZE));
}

static void alloc_one(struct oz_zone *zone, oz_handle object)
{
	(void)object;
	oz_alloc(zone, SIZE, 0);
}

static void free_one(struct oz_zone *zone, oz_handle object)
{
	oz_free(zone, object);
}

/* The operation takes effect at one instruction, whole, and nothing else is left behind. */
static void kill_throughout(struct __test_metadata *_metadata, struct operation operation,
			    uint32_t stride)
{
	uint32_t steps, before = 0, after = 0;
	bool more = true;

	for (steps = 0; more; steps += stride * setting("TEST_DIVISOR", 1)) {
		struct oz_zone *zone = private_zone(256 * KiB, OZ_EXACT);
		oz_handle object = must_alloc(zone, SIZE, 0);
		struct oz_stat stat;

		paint(zone, object, SIZE, 0);
		more = kill_after(start_victim(zone, operation.prepare, operation.run, object), steps);

		stat = stat_of(zone);
		ASSERT_OK(oz_check(zone));
		ASSERT_EQ(stat.objects * SIZE, stat.object_bytes);
		ASSERT_EQ(stat.size, stat.used_bytes + stat.free_bytes);
		ASSERT_EQ(0, reclaimable_bytes(zone));
		ASSERT_TRUE(!stat.objects || is_painted(zone, object, SIZE, 0));
		/* How many instructions a call to a keeper takes depends on how soon that answers. */
		ASSERT_TRUE(stat.objects == operation.objects_after || (stat.objects == 1 && (!after || is_on_keeper())));
		*(stat.objects == 1 ? &before : &after) += 1;
		oz_close(zone);
	}
	TH_LOG("%u kills before it took effect, %u after", before, after);
	EXPECT_GT(before, 0);
	EXPECT_GT(after, 0);
}

TEST(alloc_from_a_bin)
{
	kill_throughout(_metadata, (struct operation){ stock_bin, alloc_one, 2 }, 1);
}

TEST(free_to_a_bin)
{
	kill_throughout(_metadata, (struct operation){ stock_bin, free_one, 0 }, 1);
}

TEST(alloc_with_refill)
{
	kill_throughout(_metadata, (struct operation){ empty_bin, alloc_one, 2 }, LONG_STRIDE);
}

TEST(free_with_flush)
{
	kill_throughout(_metadata, (struct operation){ fill_bin, free_one, 0 }, LONG_STRIDE);
}

/* The bin has room, and has yet to hear that the back end has taken its blocks. */
static void lose_bin(struct oz_zone *zone)
{
	stock_bin(zone);
	MUST(!oz_trim(second_client(zone, OZ_EXACT)));
}

TEST(free_after_a_reclaim)
{
	kill_throughout(_metadata, (struct operation){ lose_bin, free_one, 0 }, LONG_STRIDE / 4 + 1);
}

/* Nothing is left but one cached block, which is far too long. */
static void cache_the_rest(struct oz_zone *zone)
{
	MUST(!oz_free(zone, must_alloc(zone, stat_of(zone).largest_free - 16, OZ_OWNED | OZ_UNINIT)));
}

TEST(alloc_with_a_reclaim)
{
	kill_throughout(_metadata, (struct operation){ cache_the_rest, alloc_one, 2 }, LONG_STRIDE);
}

#define LARGE 20000

static void cache_a_large_block(struct oz_zone *zone)
{
	stock_bin(zone);
	MUST(!oz_free(zone, must_alloc(zone, LARGE, OZ_OWNED | OZ_UNINIT)));
}

static void reuse_a_large_block(struct oz_zone *zone, oz_handle object)
{
	oz_free(zone, oz_alloc(zone, LARGE, OZ_OWNED | OZ_UNINIT));
	oz_free(zone, object);
}

TEST(alloc_and_free_of_a_large_block)
{
	kill_throughout(_metadata, (struct operation){ cache_a_large_block, reuse_a_large_block, 0 }, LONG_STRIDE / 4 + 1);
}

/* The victim's own blocks lie in another region than the object that it is to free. */
static void stock_bin_elsewhere(struct oz_zone *zone)
{
	oz_handle spacer = must_alloc(zone, 128 * KiB, 0);

	stock_bin(zone);
	MUST(!oz_free(zone, spacer));
}

TEST(free_in_a_new_region)
{
	kill_throughout(_metadata, (struct operation){ stock_bin_elsewhere, free_one, 0 }, LONG_STRIDE);
}

static struct guild *owned_guild;

static void own_a_guild(struct oz_zone *zone)
{
	owned_guild = guild_fill(zone, guild_alloc(zone, OZ_OWNED), 3);
}

/* This makes storage for both containers of the value, and a larger table. */
static void put_one(struct oz_zone *zone, oz_handle object UNUSED)
{
	oz_map_put(zone, &owned_guild->stock, &(int64_t){ 1 }, 8, &owned_guild->banner, sizeof(struct item));
}

TEST(an_owners_death_leaves_no_storage)
{
	bool more = true;

	for (uint32_t steps = 0; more; steps += (2 * LONG_STRIDE - 1) * setting("TEST_DIVISOR", 1)) {
		struct oz_zone *zone = private_zone(MiB, OZ_EXACT);

		more = kill_after(start_victim(zone, own_a_guild, put_one, 0), steps);
		ASSERT_OK(oz_check(zone));
		ASSERT_EQ(0, count_storage(zone));
		oz_close(zone);
	}
}

static void grow_and_shrink(struct oz_zone *zone, oz_handle object)
{
	oz_realloc(zone, object, LARGE + 64, OZ_ZERO);
	oz_realloc(zone, object, LARGE - 64, 0);
}

TEST(resize_in_place)
{
	uint32_t seen = 0;
	bool more = true;

	for (uint32_t steps = 0; more; steps += LONG_STRIDE * setting("TEST_DIVISOR", 1)) {
		struct oz_zone *zone = private_zone(64 * KiB, OZ_EXACT);
		oz_handle object = must_alloc(zone, LARGE, 0);
		int64_t size;

		memset(oz_ptr(zone, object), 7, LARGE + 64);
		more = kill_after(start_victim(zone, empty_bin, grow_and_shrink, object), steps);

		ASSERT_OK(oz_check(zone));
		size = oz_size_of(zone, object);
		ASSERT_TRUE(size == LARGE || size == LARGE + 64 || size == LARGE - 64);
		ASSERT_TRUE(size <= LARGE || is_filled(oz_ptr(zone, object + LARGE), 0, 64));
		ASSERT_TRUE(is_filled(oz_ptr(zone, object), 7, LARGE - 64));
		seen += size != LARGE;
		oz_close(zone);
	}
	EXPECT_GT(seen, 0);
}

TEST_HARNESS_MAIN
