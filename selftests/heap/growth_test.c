// SPDX-License-Identifier: GPL-2.0
/* What oz_realloc() copies, and how far an object can grow. */
#include "harness.h"

#define STEP 1024

struct buffer {
	oz_handle object;
	uint32_t size;
};

/* Resize, and put the size in the last word. Returns how many bytes had to be copied. */
static uint32_t resize(struct oz_zone *zone, struct buffer *buffer, uint32_t size)
{
	struct buffer old = *buffer;

	*buffer = (struct buffer){ oz_realloc(zone, old.object, size, 0), size };
	MUST(buffer->object);
	*(uint32_t *)oz_ptr(zone, buffer->object + size - 4) = size;
	if (buffer->object == old.object)
		return 0;
	return old.size < size ? old.size : size;
}

static bool has_every_step(struct oz_zone *zone, struct buffer buffer)
{
	for (uint32_t size = STEP; size <= buffer.size; size += STEP) {
		if (*(uint32_t *)oz_ptr(zone, buffer.object + size - 4) != size)
			return false;
	}
	return true;
}

FIXTURE(buffers) {
};

FIXTURE_VARIANT(buffers) {
	uint32_t count;
	uint32_t zone_size;
	/* The size of an object that is allocated, and kept, after each step. */
	uint32_t litter;
};

FIXTURE_VARIANT_ADD(buffers, one) { 1, 64 * MiB, 0 };
FIXTURE_VARIANT_ADD(buffers, one_among_small_objects) { 1, 64 * MiB, 1000 };
FIXTURE_VARIANT_ADD(buffers, two) { 2, 64 * MiB, 0 };
FIXTURE_VARIANT_ADD(buffers, five_among_small_objects) { 5, 64 * MiB, 200 };
FIXTURE_VARIANT_ADD(buffers, three_in_a_tight_zone) { 3, 2 * MiB, 0 };

FIXTURE_SETUP(buffers)
{
}

FIXTURE_TEARDOWN(buffers)
{
}

TEST_F(buffers, growing_in_turn_copies_a_few_times_their_size)
{
	struct oz_zone *zone = private_zone(variant->zone_size, 0);
	struct buffer buffers[5] = { 0 };
	uint64_t copied = 0;

	for (uint32_t size = STEP; size <= MiB / variant->count; size += STEP) {
		for (uint32_t i = 0; i < variant->count; i++) {
			copied += resize(zone, &buffers[i], size);
			if (variant->litter)
				must_alloc(zone, variant->litter, 0);
		}
		ASSERT_LE(copied, 5 * MiB);
	}
	TH_LOG("%llu KiB copied", copied / KiB);
	for (uint32_t i = 0; i < variant->count; i++)
		EXPECT_TRUE(has_every_step(zone, buffers[i]));
	EXPECT_EQ(0, oz_check(zone));
}

TEST(shrinking_a_large_object_copies_nothing_and_frees_its_tail)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct buffer buffer = { 0 };

	resize(zone, &buffer, 200 * KiB);
	/* It keeps some room to grow again, but at most its own size, and 1/32 of the zone. */
	for (uint32_t size = 199 * KiB; size >= 16 * KiB; size -= STEP) {
		ASSERT_EQ(0, resize(zone, &buffer, size));
		ASSERT_LE(stat_of(zone).used_bytes, size + 16 + (size < 32 * KiB ? size + 16 : 32 * KiB));
	}
	EXPECT_EQ(1, stat_of(zone).free_blocks);
	resize(zone, &buffer, 16);
	EXPECT_EQ(32, stat_of(zone).used_bytes);
}

TEST(shared__an_object_grows_to_fill_its_zone_and_stays_itself)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0), *other = second_client(zone, 0);
	oz_handle object = must_alloc(other, 33 * MiB, OZ_OWNED | OZ_ZERO);
	oz_ref ref = oz_ref_of(zone, object);

	/* This leaves blocks of the thread's own bins in the way. */
	ASSERT_OK(oz_free(zone, must_alloc(zone, 100, 0)));
	ASSERT_EQ(object, oz_realloc(zone, object, 33 * MiB + 64, OZ_ZERO));
	ASSERT_EQ(object, oz_realloc(zone, object, 64 * MiB - 16, OZ_ZERO));
	EXPECT_LE(stat_of(zone).resident_bytes, 3ULL * getpagesize());
	EXPECT_TRUE(is_filled(oz_ptr(zone, object + 33 * MiB), 0, 1000));
	EXPECT_EQ(64 * MiB - 16, oz_size_of(other, object));
	EXPECT_EQ(object, oz_ref_handle(other, ref));

	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_realloc(zone, object, 64 * MiB - 15, 0)));
	oz_close(other);
	EXPECT_TRUE(is_one_gap(zone));
}

TEST(an_object_that_can_neither_grow_nor_move_is_unchanged)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, MiB / 2, 0);

	must_alloc(zone, 16, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_realloc(zone, object, MiB / 2 + 1, 0)));
	EXPECT_SAYS("largest gap");
	EXPECT_EQ(MiB / 2, oz_size_of(zone, object));
}

TEST(an_exact_client_moves_by_first_fit)
{
	struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
	oz_handle object = must_alloc(zone, 20000 - 16, 0);

	EXPECT_EQ(17 + 20000, object = oz_realloc(zone, object, 30000, 0));
	EXPECT_EQ(17, oz_realloc(zone, object, 20000 - 16, 0));
}

TEST_HARNESS_MAIN
