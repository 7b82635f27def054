// SPDX-License-Identifier: GPL-2.0
/* Writes where they do not belong. The guest's runner fails on any word from the kernel. */
#include "harness.h"

TEST(any_byte_of_a_header_is_noticed)
{
	for (uint32_t byte = 0; byte < sizeof(struct objzone_header); byte++) {
		struct oz_zone *zone = private_zone(MiB, 0);
		oz_handle culprit = must_alloc(zone, 48, 0), victim = must_alloc(zone, 48, 0);

		ASSERT_EQ(culprit + 64, victim);
		((unsigned char *)oz_ptr(zone, culprit))[48 + byte] ^= 0xa5;

		EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_check(zone)));
		EXPECT_SAYS("header of object 0x51");
		EXPECT_SAYS("neighbour, object 0x11 of 48 bytes");
		EXPECT_EQ(64, stat_of(zone).damaged_bytes);
		EXPECT_EQ(1, oz_repair(zone));
		EXPECT_EQ(0, oz_free(zone, culprit));
		EXPECT_TRUE(is_one_gap(zone));
		oz_close(zone);
	}
}

TEST(a_damaged_block_stays_out_of_use_until_repaired)
{
	struct oz_zone *zone = private_zone(MiB, 0), *exact = second_client(zone, OZ_EXACT);
	oz_handle culprit = must_alloc(zone, 48, 0), victim = must_alloc(zone, 48, 0);

	memset(oz_ptr(zone, culprit), 'x', 49);
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_free(zone, victim)));
	EXPECT_SAYS("oz_repair()");
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_free(exact, victim)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF_NULL(oz_realloc(zone, victim, 40, 0)));
	EXPECT_GT(must_alloc(exact, 48, 0), victim);

	EXPECT_EQ(1, oz_repair(zone));
	EXPECT_EQ(0, oz_check(zone));
	EXPECT_EQ(victim, must_alloc(exact, 48, 0));
}

TEST(a_forged_size_cannot_change_a_blocks_length)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, 48, 0);
	struct objzone_header *header = header_at(oz_ptr(zone, object));

	header->size = 112;
	header->check = objzone_check(object, 112, 0, objzone_word_serial(header->word));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_size_of(zone, object)));
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_free(zone, object)));
}

TEST(a_bin_does_not_hand_out_a_block_that_a_repair_took)
{
	struct oz_zone *zone = private_zone(MiB, 0), *exact = second_client(zone, OZ_EXACT);

	for (int flush = 0; flush < 2; flush++) {
		oz_handle cached = must_alloc(zone, 48, 0);

		ASSERT_OK(oz_free(zone, cached));
		memset(header_at(oz_ptr(zone, cached)), 0, sizeof(struct objzone_header));
		ASSERT_EQ(1, oz_repair(exact));
		ASSERT_EQ(cached, must_alloc(exact, 48, 0));

		EXPECT_EQ(0, flush ? oz_flush(zone) : 0);
		EXPECT_NE(cached, must_alloc(zone, 40, 0));
		EXPECT_EQ(48, oz_size_of(zone, cached));
	}
}

/* Restoring old bytes can revive a freed object, so that a second free puts it in a bin twice. */
TEST(a_block_that_is_in_a_bin_twice_is_flushed_once)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, 48, 0), later[100];
	struct objzone_header *header = header_at(oz_ptr(zone, object)), live = *header;

	/* The copies lie at the two ends of a bin that is about to overflow. */
	for (size_t i = 0; i < ARRAY_SIZE(later); i++)
		later[i] = must_alloc(zone, 48, 0);
	ASSERT_OK(oz_flush(zone));
	ASSERT_OK(oz_free(zone, object));
	for (size_t i = 0; i < 24; i++)
		ASSERT_OK(oz_free(zone, later[i]));
	*header = live;
	ASSERT_OK(oz_free(zone, object));
	for (size_t i = 24; i < 33; i++)
		ASSERT_OK(oz_free(zone, later[i]));

	for (size_t i = 0; i < ARRAY_SIZE(later); i++)
		ASSERT_EQ(48, oz_size_of(zone, must_alloc(zone, 48, 0)));
}

TEST(holes_punched_under_objects)
{
	struct oz_zone *zone = private_zone(MiB, 0), *owner = second_client(zone, 0);

	for (int i = 0; i < 100; i++)
		must_alloc(owner, 500, OZ_OWNED);
	ASSERT_EQ(0, madvise(oz_ptr(zone, 1), MiB, MADV_REMOVE));
	oz_close(owner);
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_check(zone)));
	EXPECT_GE(oz_repair(zone), 100);
	/* The repair has looked at the list of logs, which is beside the zone. */
	EXPECT_LE(stat_of(zone).resident_bytes, (uint64_t)sysconf(_SC_PAGESIZE));
	EXPECT_TRUE(is_one_gap(zone));
}

#define NOISY_SIZE (512 * KiB)

/* Any call may fail, but none may crash, spin or give a handle outside the zone. */
ROLE(use_despite_noise)
{
	oz_handle objects[200] = { 0 };
	uint64_t random = MY_WIDTH;
	uint32_t damage = 0;

	for (uint32_t i = 0; i < scaled(20000) || damage < 10; i++) {
		oz_handle *slot = &objects[random_below(&random, ARRAY_SIZE(objects))];
		uint32_t size = random_below(&random, 600);

		if (i % 8 == 0) {
			oz_realloc(zone, *slot, size, OZ_ZERO);
			oz_ref_handle(zone, oz_ref_of(zone, *slot));
			oz_owner_drop(zone, *slot);
		}
		if (i % 500 == 0)
			MUST(oz_repair(zone) >= 0 && !oz_trim(zone));
		damage += ERRNO_OF(oz_free(zone, *slot)) == EUCLEAN;
		*slot = oz_alloc(zone, size, i % 2 ? OZ_OWNED | OZ_ZERO : 0);
		MUST(*slot ? *slot - 1 + size <= NOISY_SIZE : errno == ENOSPC);
	}
}

TEST(random_bytes_over_a_busy_zone)
{
	struct oz_zone *zone = private_zone(NOISY_SIZE, 0);
	struct peer narrow = peer_start("use_despite_noise", zone, 32);
	struct peer wide = peer_start("use_despite_noise", zone, 64);
	struct peer noise = peer_fork();

	for (uint64_t random = 1; !noise.pid; usleep(2000)) {
		uint32_t *words = oz_ptr(zone, 1), sparseness = 1 + random_below(&random, 50);

		for (size_t i = 0; i < NOISY_SIZE / 4; i += 1 + random_below(&random, sparseness))
			words[i] = random_below(&random, UINT32_MAX) | 0x100;
	}
	EXPECT_TRUE(peer_succeeds(narrow));
	EXPECT_TRUE(peer_succeeds(wide));
	peer_kill(noise);
	EXPECT_TRUE(raw_clear(oz_share(zone, 0)));
}

TEST_HARNESS_MAIN
