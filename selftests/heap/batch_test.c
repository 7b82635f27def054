// SPDX-License-Identifier: GPL-2.0
/* oz_alloc_many() and oz_free_many(), with bins, without them, and in a view. */
#include <objzone/inspect.h>
#include <objzone/view.h>

#include "harness.h"

#define SIZE	(16 * MiB)
#define COUNT	1000

FIXTURE(batch)
{
	struct oz_zone *zone;
	size_t sizes[COUNT];
	oz_handle objects[COUNT];
};

FIXTURE_VARIANT(batch)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(batch, bins) { 0 };
FIXTURE_VARIANT_ADD(batch, exact) { OZ_EXACT };
FIXTURE_VARIANT_ADD(batch, shared__view) { OZ_VIEW };

static struct oz_zone *zone_with(unsigned int flags)
{
	struct oz_zone *zone = flags & OZ_VIEW ? oz_view_open(NULL, SIZE, OZ_PRIVATE, 4 * MiB) : private_zone(SIZE, flags);

	MUST(zone);
	return zone;
}

FIXTURE_SETUP(batch)
{
	uint64_t random = setting("SEED", 1);

	self->zone = zone_with(variant->flags);
	for (int i = 0; i < COUNT; i++)
		self->sizes[i] = random_below(&random, i % 50 < 47 ? 600 : 40000);
	memset(self->objects, 0xa5, sizeof(self->objects));
}

FIXTURE_TEARDOWN(batch)
{
}

TEST_F(batch, gives_the_objects_that_single_calls_would)
{
	struct oz_zone *zone = self->zone, *twin = zone_with(variant->flags);

	ASSERT_OK(oz_alloc_many(zone, self->sizes, COUNT, OZ_OWNED, self->objects));
	for (int i = 0; i < COUNT; i++) {
		ASSERT_EQ(oz_ref_of(twin, must_alloc(twin, self->sizes[i], 0)), oz_ref_of(zone, self->objects[i]));
		ASSERT_EQ(self->sizes[i], oz_size_of(zone, self->objects[i]));
		ASSERT_EQ(oz_client_id(zone), oz_owner_of(zone, self->objects[i]));
	}
	ASSERT_OK(oz_free_many(zone, self->objects, COUNT));
	EXPECT_TRUE(is_one_gap(zone));
}

TEST_F(batch, clears_on_request)
{
	struct oz_zone *whole = second_client_or_self(self->zone, OZ_EXACT);

	memset(oz_ptr(whole, 1), 0xa5, SIZE / 4);
	ASSERT_OK(oz_alloc_many(self->zone, self->sizes, COUNT, OZ_ZERO, self->objects));
	for (int i = 0; i < COUNT; i++)
		ASSERT_TRUE(is_filled(oz_ptr(whole, self->objects[i]), 0, self->sizes[i]));
}

TEST_F(batch, that_does_not_fit_allocates_nothing)
{
	const size_t too_large[] = { SIZE - 1000, SIZE_MAX };

	for (int i = 0; i < 2; i++) {
		self->sizes[700] = too_large[i];
		EXPECT_EQ(i ? EFBIG : ENOSPC, ERRNO_OF(oz_alloc_many(self->zone, self->sizes, COUNT, 0, self->objects)));
		EXPECT_SAYS("at item 700, cannot allocate");
		EXPECT_TRUE(is_filled(self->objects, 0, sizeof(self->objects)));
		EXPECT_TRUE(is_one_gap(self->zone));
	}
}

TEST_F(batch, names_the_first_bad_handle_and_frees_the_rest)
{
	oz_handle *objects = self->objects, spared[3];
	char text[100];

	self->sizes[300] = 100;
	ASSERT_OK(oz_alloc_many(self->zone, self->sizes, COUNT, 0, objects));
	spared[0] = objects[300];
	spared[1] = objects[600];
	spared[2] = objects[999];
	objects[300] += 16;
	objects[600] = objects[0];
	objects[999] = UINT32_MAX;
	ASSERT_OK(oz_free(self->zone, objects[5]));
	objects[5] = 0;

	EXPECT_EQ(EINVAL, ERRNO_OF(oz_free_many(self->zone, objects, COUNT)));
	sprintf(text, "all but 3 of the batch of 1000 have been freed; at item 300, cannot free object %#x", objects[300]);
	EXPECT_SAYS(text);
	ASSERT_OK(oz_free_many(self->zone, spared, 3));
	EXPECT_TRUE(is_one_gap(self->zone));
}

/* There is room for this only where the parent was. */
static void *take_parents_place(void *zone)
{
	while (!oz_alloc(zone, 10 * MiB, 0))
		sched_yield();
	return NULL;
}

TEST(a_batch_may_lie_in_an_object_that_it_frees)
{
	struct oz_zone *zone = private_zone(SIZE, OZ_EXACT);
	const size_t count = 20000 / setting("TEST_DIVISOR", 1);
	oz_handle parent = must_alloc(zone, 10 * MiB, 0), *objects = oz_ptr(zone, parent);
	pthread_t thread;

	objects[0] = parent;
	for (size_t i = 1; i < count; i++)
		objects[i] = must_alloc(zone, 16, 0);
	MUST(!pthread_create(&thread, NULL, take_parents_place, zone));
	ASSERT_OK(oz_free_many(zone, objects, count));
	MUST(!pthread_join(thread, NULL));
	EXPECT_EQ(1, stat_of(zone).objects);
}

TEST_F(batch, shared__refusals)
{
	struct oz_zone *reader = second_client(self->zone, OZ_RDONLY);
	oz_handle object = must_alloc(self->zone, 1, 0);

	EXPECT_EQ(0, oz_alloc_many(self->zone, NULL, 0, 0, NULL));
	EXPECT_EQ(0, oz_free_many(self->zone, NULL, 0));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_alloc_many(self->zone, self->sizes, COUNT, OZ_KEEP, self->objects)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_alloc_many(reader, self->sizes, COUNT, 0, self->objects)));
	EXPECT_EQ(EROFS, ERRNO_OF(oz_free_many(reader, &object, 1)));
	EXPECT_EQ(1, stat_of(self->zone).objects);
}

TEST_HARNESS_MAIN
