// SPDX-License-Identifier: GPL-2.0
/* A save that a guest of the other architecture wrote. Only make test-ports has one to give. */
#include <objzone/link.h>
#include <objzone/save.h>

#include "harness.h"
#include "sample.h"

#define THEIRS "/work/port.ozs"

/* The sample world, a symbol, and churn with sizes on both sides of each page size. */
static struct oz_zone *build_world(void)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);
	oz_handle objects[100] = { 0 };
	uint64_t random = 1;

	sample_build(zone);
	MUST(oz_link_import(zone, "damage", "i32(ref, string, vec3)"));
	for (uint32_t i = 0; i < 5000; i++) {
		oz_handle *slot = &objects[random_below(&random, ARRAY_SIZE(objects))];
		uint32_t size = random_below(&random, 16U << random_below(&random, 12));

		if (i % 4) {
			MUST(!oz_free(zone, *slot));
			*slot = 0;
		}
		*slot = oz_realloc(zone, *slot, size + 1, 0);
		MUST(*slot);
		paint(zone, *slot, size + 1, i);
	}
	return zone;
}

/* The terminal is the only way out of a guest. */
ROLE(print_save)
{
	MUST(!oz_save(build_world(), "/tmp/ours") && !shell("base64 /tmp/ours | sed 's/^/save: /'"));
}

TEST(the_same_calls_give_the_same_bytes)
{
	enter_scratch();
	ASSERT_OK(oz_save(build_world(), "ours"));
	EXPECT_EQ(0, shell("cmp ours " THEIRS));
}

TEST(their_save_loads)
{
	struct oz_zone *zone = oz_load(THEIRS, NULL, OZ_PRIVATE);

	ASSERT_NE(NULL, zone) TH_LOG("%s", oz_last_error());
	sample_register(zone);
	ASSERT_OK(oz_check(zone));
	EXPECT_EQ(0, memcmp(oz_ptr(zone, oz_name_find(zone, "hero")), &sample_hero,
			    offsetof(struct hero, bag)));

	enter_scratch();
	ASSERT_OK(oz_save(zone, "again"));
	EXPECT_EQ(0, shell("cmp again " THEIRS));
}

TEST_HARNESS_MAIN
