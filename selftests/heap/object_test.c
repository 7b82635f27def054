// SPDX-License-Identifier: GPL-2.0
/* The library: resizing, refs and ownership. */
#include "harness.h"

FIXTURE(object) {
	struct oz_zone *zone;
	struct oz_zone *other;
};

FIXTURE_VARIANT(object) {
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(object, bins) { 0 };
FIXTURE_VARIANT_ADD(object, exact) { OZ_EXACT };

FIXTURE_SETUP(object)
{
	self->zone = private_zone(16 * MiB, variant->flags);
	self->other = second_client_or_self(self->zone, variant->flags);
}

FIXTURE_TEARDOWN(object)
{
}

TEST_F(object, realloc_keeps_bytes_and_clears_new_ones)
{
	static const size_t sizes[] = { 3, 10, 16, 17, 1000, 1001, 100000, 99999, 40, 0, 5 };
	struct oz_zone *zone = self->zone;
	oz_handle object = 0;
	size_t old = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i], kept = old < size ? old : size;
		char *bytes;

		object = oz_realloc(zone, object, size, OZ_ZERO);
		ASSERT_NE(0, object);
		bytes = oz_ptr(zone, object);
		EXPECT_EQ(size, oz_size_of(zone, object));
		EXPECT_TRUE(is_filled(bytes, 7, kept));
		EXPECT_TRUE(is_filled(bytes + kept, 0, size - kept));
		memset(bytes, 7, size);
		old = size;
	}
	EXPECT_EQ(1, stat_of(zone).objects);
	EXPECT_EQ(32, stat_of(zone).used_bytes);
}

TEST_F(object, realloc_in_place_keeps_refs)
{
	oz_handle object = must_alloc(self->zone, 20, 0);
	oz_ref ref = oz_ref_of(self->zone, object);

	EXPECT_EQ(object, oz_realloc(self->zone, object, 32, 0));
	EXPECT_EQ(object, oz_ref_handle(self->zone, ref));
	EXPECT_NE(object, oz_realloc(self->zone, object, 33, 0));
	EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(self->zone, ref)));
}

TEST(shrinking_needs_no_room)
{
	struct oz_zone *zone = private_zone(64 * KiB, 0);
	oz_handle whole = must_alloc(zone, 64 * KiB - 16, 0);

	EXPECT_EQ(whole, oz_realloc(zone, whole, 100, 0));
	EXPECT_EQ(100, oz_size_of(zone, whole));
	EXPECT_EQ(whole, oz_realloc(zone, whole, 200, 0));
}

TEST_F(object, realloc_keeps_the_owner)
{
	struct oz_zone *zone = self->zone;

	EXPECT_EQ(0, oz_owner_of(zone, oz_realloc(zone, must_alloc(zone, 1, 0), 500, 0)));
	EXPECT_EQ(oz_client_id(zone),
		  oz_owner_of(zone, oz_realloc(zone, must_alloc(zone, 1, OZ_OWNED), 500, 0)));
	EXPECT_EQ(oz_client_id(self->other),
		  oz_owner_of(zone, oz_realloc(zone, must_alloc(self->other, 1, OZ_OWNED), 500, 0)));
}

TEST_F(object, a_failed_realloc_changes_nothing)
{
	struct oz_zone *zone = self->zone;
	oz_handle object = must_alloc(zone, 100, 0);

	paint(zone, object, 100, 0);
	EXPECT_EQ(ENOSPC, ERRNO_OF_NULL(oz_realloc(zone, object, 16 * MiB - 32, 0)));
	EXPECT_EQ(EFBIG, ERRNO_OF_NULL(oz_realloc(zone, object, SIZE_MAX / 2 + 101, 0)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_realloc(zone, object, 1, OZ_OWNED)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_realloc(zone, object + 16, 1, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_realloc(zone, MiB + 1, 1, 0)));
	EXPECT_EQ(100, stat_of(zone).object_bytes);
	EXPECT_TRUE(is_painted(zone, object, 100, 0));
}

TEST_F(object, a_ref_notices_reuse)
{
	static const size_t sizes[] = { 24, 200000 };
	struct oz_zone *zone = self->zone;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		oz_handle object = must_alloc(zone, sizes[i], 0);
		oz_ref ref = oz_ref_of(zone, object);

		EXPECT_EQ(object, oz_ref_handle(self->other, ref));
		ASSERT_OK(oz_ref_free(zone, ref));
		EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(zone, ref)));
		EXPECT_EQ(ESTALE, ERRNO_OF(oz_ref_free(zone, ref)));
		EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_ref_of(zone, object)));

		ASSERT_EQ(object, must_alloc(zone, sizes[i], 0));
		EXPECT_EQ(ESTALE, ERRNO_OF_NULL(oz_ref_handle(self->other, ref)));
		EXPECT_EQ(ESTALE, ERRNO_OF(oz_ref_free(self->other, ref)));
		EXPECT_EQ(sizes[i], oz_size_of(zone, object));
	}
	EXPECT_EQ(0, oz_ref_free(zone, 0));
	EXPECT_EQ(ERANGE, ERRNO_OF_NULL(oz_ref_handle(zone, 0)));
}

static int compare_refs(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(oz_ref));
}

TEST_F(object, refs_differ_across_clients_and_leases)
{
	static oz_ref serials[20000];

	for (size_t i = 0; i < ARRAY_SIZE(serials); i++) {
		struct oz_zone *zone = i % 2 ? self->zone : self->other;
		oz_ref ref = oz_ref_of(zone, must_alloc(zone, 1, 0));

		serials[i] = ref >> 32;
		ASSERT_OK(oz_ref_free(zone, ref));
	}
	qsort(serials, ARRAY_SIZE(serials), sizeof(*serials), compare_refs);
	for (size_t i = 1; i < ARRAY_SIZE(serials); i++)
		ASSERT_NE(serials[i - 1], serials[i]);
}

TEST_F(object, shared__take_give_and_drop)
{
	struct oz_zone *zone = self->zone, *other = self->other;
	oz_handle taken = must_alloc(zone, 1, 0), given = must_alloc(zone, 1, OZ_OWNED);
	oz_handle dropped = must_alloc(other, 1, OZ_OWNED), passed = must_alloc(other, 1, OZ_OWNED);
	oz_ref ref = oz_ref_of(zone, passed);

	ASSERT_OK(oz_owner_take(other, taken));
	ASSERT_OK(oz_owner_give(zone, given, oz_client_id(other)));
	ASSERT_OK(oz_owner_drop(other, dropped));
	ASSERT_OK(oz_owner_give(other, passed, oz_client_id(zone)));
	EXPECT_EQ(oz_client_id(other), oz_owner_of(zone, given));

	oz_close(other);
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_owner_of(zone, taken)));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_owner_of(zone, given)));
	EXPECT_EQ(0, oz_owner_of(zone, dropped));
	EXPECT_EQ(passed, oz_ref_handle(zone, ref));
}

TEST_F(object, shared__ownership_refusals)
{
	struct oz_zone *zone = self->zone, *reader = second_client(zone, OZ_RDONLY);
	oz_handle object = must_alloc(zone, 1, OZ_OWNED);

	EXPECT_EQ(EBUSY, ERRNO_OF(oz_owner_take(self->other, object)));
	EXPECT_SAYS("another client owns it");
	EXPECT_EQ(EBUSY, ERRNO_OF(oz_owner_drop(self->other, object)));
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_owner_give(zone, object, 999)));
	EXPECT_SAYS("client 999");
	EXPECT_EQ(ESRCH, ERRNO_OF(oz_owner_give(zone, object, 0)));
	EXPECT_EQ(EPERM, ERRNO_OF(oz_owner_give(zone, object, oz_client_id(reader))));
	EXPECT_EQ(oz_client_id(zone), oz_owner_of(zone, object));
	/* Owning an object does not stop others from freeing it. */
	EXPECT_EQ(0, oz_free(self->other, object));
}

TEST(a_thread_leases_at_most_twice_the_serials_that_it_uses)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct objzone_stat stat;
	uint32_t used = 5 * OBJZONE_LEASE;

	for (uint32_t serial = 1; serial <= used; serial++) {
		oz_handle object = must_alloc(zone, 1, 0);

		ASSERT_EQ(serial, oz_ref_of(zone, object) >> 32);
		ASSERT_OK(oz_free(zone, object));
	}
	ASSERT_EQ(0, backend_call(zone, OBJZONE_IOC_STAT, &stat));
	EXPECT_EQ(8 * OBJZONE_LEASE, stat.last_serial);
}

TEST_HARNESS_MAIN
