// SPDX-License-Identifier: GPL-2.0
/* Types: agreeing on layouts, allocating by type, and going through objects. */
#include <pthread.h>

#include <objzone/inspect.h>

#include "annex.h"
#include "harness.h"
#include "sample.h"

#define REGISTER(zone, name, size, parent, ...)						\
	oz_type_register(zone, name, size, parent, (struct oz_field[]){ __VA_ARGS__ },	\
			 sizeof((struct oz_field[]){ __VA_ARGS__ }) / sizeof(struct oz_field))

/* This is how i386 aligns a plain int64_t. armhf has to be told. */
typedef int64_t careless_i64 __attribute__((aligned(sizeof(long))));

struct careless {
	int32_t level;
	careless_i64 gold;
};

static const struct oz_field careless_fields[] = {
	OZ_FIELD(struct careless, level, OZ_I32), OZ_FIELD(struct careless, gold, OZ_I64),
};

ROLE(register_types)
{
	sample_register(zone);
	MUST(oz_schema_checksum(zone) == SAMPLE_SCHEMA);
	MUST(OZ_TYPE_REGISTER(zone, "careless", struct careless, 0, careless_fields));
}

TEST(shared__the_widths_agree_unless_a_field_aligns_differently)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	ASSERT_TRUE(peer_succeeds(peer_start("register_types", zone, OTHER_WIDTH)));
	sample_register(zone);
	EXPECT_EQ(MY_WIDTH == 32 ? 12 : 16, sizeof(struct careless));
	EXPECT_EQ(EPROTOTYPE,
		  ERRNO_OF_NULL(OZ_TYPE_REGISTER(zone, "careless", struct careless, 0, careless_fields)));
	EXPECT_SAYS(MY_WIDTH == 32 ? "field 'gold' is at offset 4 here, and at offset 8 there" :
				     "field 'gold' is at offset 8 here, and at offset 4 there");
	EXPECT_SAYS("oz_i64");
}

TEST(shared__a_script_compiler_gets_the_layout_that_c_does)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct oz_field fields[ARRAY_SIZE(hero_fields)];
	const struct oz_type_info *info;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = (struct oz_field)FIELD(hero_fields[i].name, hero_fields[i].kind, OZ_AUTO, 0,
						   hero_fields[i].count);
	ASSERT_EQ(THING, REGISTER(zone, "thing", 0, 0, FIELD("name", OZ_STRING, OZ_AUTO, 12, 0),
				  FIELD("health", OZ_I32, OZ_AUTO, 0, 0)));
	ASSERT_EQ(HERO, oz_type_register(zone, "hero", 0, THING, fields, ARRAY_SIZE(fields)));
	sample_register(zone);

	zone = second_client(zone, OZ_RDONLY);
	info = oz_type_get(zone, oz_type_find(zone, "hero"));
	ASSERT_NE(NULL, info);
	EXPECT_EQ(sizeof(struct hero), info->size);
	EXPECT_EQ(THING, info->parent);
	EXPECT_EQ(ARRAY_SIZE(fields), info->field_count);
	EXPECT_EQ(12, oz_type_field(zone, HERO, "health")->offset);
	EXPECT_EQ(3, oz_type_field(zone, HERO, "bag")->count);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_field(zone, THING, "bag")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_find(zone, "villain")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_get(zone, 4)));
	EXPECT_EQ(EROFS, ERRNO_OF_NULL(oz_type_register(zone, "villain", 1, 0, NULL, 0)));
	EXPECT_TRUE(oz_type_extends(zone, HERO, THING));
	EXPECT_FALSE(oz_type_extends(zone, THING, HERO));
}

#define EXPECT_NO_TYPE(error, message, ...)					\
	do {									\
		EXPECT_EQ(error, ERRNO_OF_NULL(REGISTER(zone, __VA_ARGS__)));	\
		EXPECT_SAYS(message);						\
	} while (0)

TEST(each_difference_is_named)
{
	const struct oz_field a = FIELD("a", OZ_I32, 0, 0, 0), b = FIELD("b", OZ_STRING, 4, 4, 2);
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_type empty = oz_type_register(zone, "empty", 0, 0, NULL, 0);
	oz_type type = REGISTER(zone, "t", 16, 0, a, b);

	ASSERT_NE(0, type);
	EXPECT_EQ(type, REGISTER(zone, "t", 16, 0, b, a));
	EXPECT_NO_TYPE(EPROTOTYPE, "'b' is missing here", "t", 16, 0, a);
	EXPECT_NO_TYPE(EPROTOTYPE, "'c' is at offset 12 here, and missing there", "t", 16, 0, a, b,
		       FIELD("c", OZ_U8, 12, 0, 0));
	EXPECT_NO_TYPE(EPROTOTYPE, "is float here, and i32 there", "t", 16, 0, b,
		       FIELD("a", OZ_FLOAT, 0, 0, 0));
	EXPECT_NO_TYPE(EPROTOTYPE, "has 5 bytes here, and 4 there", "t", 16, 0, a,
		       FIELD("b", OZ_STRING, 4, 5, 2));
	EXPECT_NO_TYPE(EPROTOTYPE, "array of 3 here, and of 2 there", "t", 16, 0, a,
		       FIELD("b", OZ_STRING, 4, 4, 3));
	EXPECT_NO_TYPE(EPROTOTYPE, "20 bytes here, and 16 there", "t", 20, 0, a, b);
	EXPECT_NO_TYPE(EPROTOTYPE, "extends 'empty' here", "t", 16, empty, a, b);
}

TEST(a_bad_description_adds_nothing)
{
	const struct oz_field a = FIELD("a", OZ_I32, 0, 0, 0);
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_type base = REGISTER(zone, "base", 0, 0, a), deep = base;
	uint64_t used = stat_of(zone).used_bytes;

	EXPECT_NO_TYPE(EINVAL, "overlaps field 'a'", "t", 0, 0, a, FIELD("b", OZ_U8, 3, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "overlaps its parent 'base'", "t", 0, base, FIELD("b", OZ_U8, 3, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "two fields named 'a'", "t", 0, 0, a, FIELD("a", OZ_U8, 4, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "two fields named 'a'", "t", 0, base, FIELD("a", OZ_U8, 4, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "need 4", "t", 3, 0, a);
	EXPECT_NO_TYPE(EINVAL, "unknown kind", "t", 0, 0, FIELD("a", 99, 0, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "needs a size", "t", 0, 0, FIELD("a", OZ_STRING, 0, 0, 0));
	EXPECT_NO_TYPE(EINVAL, "has 8 bytes, and kind i32 has 4", "t", 0, 0, FIELD("a", OZ_I32, 0, 8, 0));
	EXPECT_NO_TYPE(EINVAL, "cannot be empty", "t", 0, 0, FIELD(NULL, OZ_I32, 0, 0, 0));
	EXPECT_NO_TYPE(EFBIG, "beyond the largest zone", "t", 0, 0, FIELD("a", OZ_I64, 8, 0, 1U << 29));
	EXPECT_NO_TYPE(ENOENT, "no type 2", "t", 0, 2, a);
	EXPECT_EQ(E2BIG, ERRNO_OF_NULL(oz_type_register(zone, "t", 0, 0, &a, OZ_TYPE_MAX_FIELDS + 1)));
	EXPECT_EQ(used, stat_of(zone).used_bytes);

	for (int depth = 1; depth <= OZ_TYPE_MAX_DEPTH; depth++)
		deep = oz_type_register(zone, (char[]){ '#', (char)('0' + depth), 0 }, 0, deep, NULL, 0);
	EXPECT_TRUE(oz_type_extends(zone, deep, base));
	EXPECT_EQ(E2BIG, ERRNO_OF_NULL(oz_type_register(zone, "t", 0, deep, NULL, 0)));
}

TEST(the_checksum_follows_layouts_and_not_their_order)
{
	const struct oz_field x = FIELD("x", OZ_I32, 0, 0, 0);
	struct oz_zone *zones[3];

	for (int i = 0; i < 3; i++) {
		zones[i] = private_zone(MiB, 0);
		if (i)
			ASSERT_NE(0, oz_type_register(zones[i], "other", 1, 0, NULL, 0));
		ASSERT_NE(0, REGISTER(zones[i], "child", 0, REGISTER(zones[i], "parent", 0, 0, x),
				      FIELD("y", i < 2 ? OZ_I32 : OZ_U32, 4, 0, 0)));
		ASSERT_NE(0, oz_type_register(zones[i], "other", 1, 0, NULL, 0));
	}
	EXPECT_EQ(oz_schema_checksum(zones[0]), oz_schema_checksum(zones[1]));
	EXPECT_NE(oz_schema_checksum(zones[1]), oz_schema_checksum(zones[2]));
}

ROLE(race_to_register)
{
	uint32_t first = hear(socket);

	for (uint32_t i = 0; i < 100; i++) {
		uint32_t size = (first + i) % 100 + 1;
		char name[16];

		snprintf(name, sizeof(name), "%u", size);
		MUST(oz_size_of(zone, oz_type_alloc(zone, oz_type_register(zone, name, size, 0, NULL, 0),
						    OZ_OWNED)) == size);
	}
}

TEST(shared__racing_processes_register_each_type_once)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0), *alone = private_zone(MiB, OZ_EXACT);
	struct peer racers[4];

	for (int i = 0; i < 4; i++)
		racers[i] = peer_start("race_to_register", zone, 32 << i % 2);
	for (int i = 0; i < 4; i++)
		tell(racers[i].socket, i / 2 * 50);
	for (int i = 0; i < 4; i++)
		EXPECT_TRUE(peer_succeeds(racers[i]));
	EXPECT_NE(NULL, oz_type_get(zone, 100));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_get(zone, 101)));
	ASSERT_NE(0, oz_type_register(alone, "1", 1, 0, NULL, 0));
	EXPECT_EQ(100 * stat_of(alone).used_bytes, stat_of(zone).used_bytes);
}

TEST(typed_allocation_clears_and_makes_no_system_call)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer peer;

	sample_register(zone);
	peer = peer_fork();
	if (!peer.pid) {
		MUST(!oz_free(zone, oz_type_alloc(zone, HERO, 0)));
		forbid_system_calls();
		for (int i = 0; i < 1000; i++) {
			oz_handle hero = oz_type_alloc(zone, HERO, i % 2 ? OZ_OWNED : 0);

			MUST(oz_type_of(zone, hero) == HERO);
			MUST(is_filled(oz_ptr(zone, hero), 0, sizeof(struct hero)));
			paint(zone, hero, sizeof(struct hero), 0);
			MUST(!oz_free(zone, hero));
		}
		exit_thread();
	}
	EXPECT_TRUE(peer_succeeds(peer));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_alloc(zone, 0, 0)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_alloc(zone, 0x10000 + HERO, 0)));
}

TEST(a_typed_object_can_grow_and_not_shrink)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle hero = oz_handle_of(zone, sample_build(zone));

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_realloc(zone, hero, sizeof(struct hero) - 1, 0)));
	EXPECT_EQ(HERO, oz_type_of(zone, oz_realloc(zone, hero, 5000, 0)));
}

struct tour {
	struct oz_zone *zone;
	oz_handle last;
	oz_handle doomed;
	uint32_t visits;
};

static int visit(oz_handle object, void *arg)
{
	struct tour *tour = arg;

	MUST(object > tour->last && !oz_free(tour->zone, tour->doomed));
	*tour = (struct tour){ tour->zone, object, 0, tour->visits + 1 };
	return 0;
}

static uint32_t count_objects(struct oz_zone *zone, oz_type type, oz_handle doomed)
{
	struct tour tour = { zone, 0, doomed, 0 };

	MUST(!oz_object_foreach(zone, type, visit, &tour));
	return tour.visits;
}

TEST(objects_are_visited_by_type)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct hero *hero = sample_build(zone);

	for (int i = 0; i < 600; i++)
		ASSERT_NE(0, oz_type_alloc(zone, THING, 0));
	EXPECT_EQ(600 + SAMPLE_OBJECTS, count_objects(zone, 0, 0));
	EXPECT_EQ(603, count_objects(second_client_or_self(zone, OZ_RDONLY), THING, 0));
	EXPECT_EQ(1, count_objects(zone, HERO, 0));
	EXPECT_EQ(602, count_objects(zone, THING, (oz_handle)hero->victim));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_object_foreach(zone, 9, visit, NULL)));
}

TEST(shared__a_stray_write_to_a_record_never_reaches_a_known_type)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	uint32_t refusals = 0, size = 60;
	char *bytes;

	sample_register(zone);
	/* Its size, its parent, its count and its two fields come before its name. */
	bytes = find_in_records(zone, "thing") - 44;

	for (uint32_t i = 0; i < size; i++) {
		struct oz_zone *newcomer = second_client(zone, OZ_RDONLY);

		((uint8_t *)bytes)[i] ^= 0x80;
		if (oz_schema_checksum(newcomer) < 0)
			refusals += errno == EUCLEAN;
		EXPECT_NE(SAMPLE_SCHEMA, oz_schema_checksum(newcomer));
		EXPECT_EQ(SAMPLE_SCHEMA, oz_schema_checksum(zone));
		((uint8_t *)bytes)[i] ^= 0x80;
		oz_close(newcomer);
	}
	EXPECT_GT(refusals, size / 2);
}

TEST(shared__a_save_has_the_records_as_its_writer_read_them)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	enter_scratch();
	sample_build(zone);
	*find_in_records(zone, "thing") = '\0';
	EXPECT_EQ(EUCLEAN, ERRNO_OF(oz_save(second_client(zone, 0), "save")));
	EXPECT_SAYS("the record of type 1 is damaged");
	ASSERT_OK(oz_save(zone, "save"));
	sample_check(oz_load("save", NULL, UNNAMED));
}

static void *register_many(void *zone)
{
	for (uint32_t i = 1; i <= scaled(1000); i++) {
		char name[16];

		snprintf(name, sizeof(name), "%u", i);
		MUST(oz_type_register(zone, name, i, 0, NULL, 0) == i);
	}
	return NULL;
}

TEST(threads_register_the_same_types)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, register_many, zone));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_type_get(zone, scaled(1000) + 1)));
}

TEST_HARNESS_MAIN
