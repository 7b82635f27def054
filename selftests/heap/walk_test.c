// SPDX-License-Identifier: GPL-2.0
/* A walk reads most blocks without the back end, and must find what that would. */
#include <objzone/inspect.h>
#include <objzone/view.h>

#include "harness.h"

#define COUNT 6000

struct listing {
	uint32_t count;
	uint32_t statuses;
	struct oz_block_info blocks[3 * COUNT];
};

static int list_block(const struct oz_block_info *block, void *arg)
{
	struct listing *listing = arg;

	MUST(listing->count < ARRAY_SIZE(listing->blocks));
	listing->blocks[listing->count++] = *block;
	listing->statuses |= 1U << block->status;
	return 0;
}

/* A view has no block map, so it asks the back end about every block. */
TEST(it_agrees_with_a_view_on_every_kind_of_block_and_gap)
{
	struct oz_zone *zone = private_zone(64 * MiB, 0), *other = second_client(zone, 0);
	struct oz_zone *view = oz_view_open_fd(oz_share(zone, 0), 0, 4 * MiB);
	uint64_t random = setting("SEED", 1);
	static struct listing whole, viewed;
	static oz_handle objects[COUNT];

	ASSERT_NE(NULL, view);
	for (int i = 0; i < COUNT; i++)
		objects[i] = must_alloc(i % 3 ? zone : other, random_below(&random, i % 400 ? 1500 : 200000),
					i % 5 ? 0 : OZ_OWNED);
	for (int i = 0; i < COUNT; i++) {
		struct objzone_header *header = header_at(oz_ptr(zone, objects[i]));

		if (i % 1000 == 501)
			header->check ^= 1;
		else if (i % 1000 == 702)
			header->word |= objzone_word(0, 1024, 0);
		else if (i % 1000 == 903)
			header->word = objzone_word(OBJZONE_STATE_HELD, oz_client_id(zone), 0);
		else if (random_below(&random, 2))
			ASSERT_OK(oz_free(i % 2 ? zone : other, objects[i]));
	}

	ASSERT_OK(oz_block_foreach(zone, list_block, &whole));
	ASSERT_OK(oz_block_foreach(view, list_block, &viewed));
	EXPECT_EQ(1 << OZ_BLOCK_LIVE | 1 << OZ_BLOCK_CACHED | 1 << OZ_BLOCK_DAMAGED | 1 << OZ_BLOCK_ORPHAN, whole.statuses);
	EXPECT_EQ(viewed.count, whole.count);
	EXPECT_EQ(0, memcmp(&whole, &viewed, sizeof(whole)));
}

TEST_HARNESS_MAIN
