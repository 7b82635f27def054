// SPDX-License-Identifier: GPL-2.0
/* Choosing between the module and a keeper, and that the choice changes no result. */
#include <sys/stat.h>

#include <objzone/inspect.h>
#include <objzone/name.h>

#include "harness.h"
#include "keepers.h"
#include "sample.h"

static unsigned int backend_of(const char *name, unsigned int flags)
{
	struct oz_zone *zone = oz_open(name, 0, flags);
	unsigned int backend = zone ? oz_backend(zone) : 0;

	oz_close(zone);
	return backend;
}

static int note_zone(const struct oz_zone_info *zone, void *log)
{
	return fprintf(log, "%s:%s:%u ", zone->name, zone->backend == OZ_MODULE ? "module" : "keeper", zone->reason) < 0;
}

TEST(on_module__an_existing_zone_decides_and_a_new_one_goes_to_the_module)
{
	char text[100] = "";
	FILE *log = fmemopen(text, sizeof(text), "w");

	ASSERT_TRUE(oz_open("kept", MiB, OZ_CREATE | OZ_KEEPER | OZ_KEEP) && oz_open("both", MiB, OZ_CREATE) &&
		    oz_open("both", MiB, OZ_CREATE | OZ_EXCL | OZ_KEEPER));
	EXPECT_EQ(OZ_MODULE, backend_of(NULL, OZ_PRIVATE));
	EXPECT_EQ(OZ_MODULE, backend_of("new", OZ_CREATE));
	EXPECT_EQ(OZ_MODULE, backend_of("both", 0));
	EXPECT_EQ(OZ_KEEPER, backend_of("kept", OZ_CREATE));
	EXPECT_EQ(0, backend_of("kept", OZ_MODULE));
	EXPECT_EQ(EEXIST, ERRNO_OF_NULL(oz_open("kept", 0, OZ_CREATE | OZ_EXCL)));
	EXPECT_EQ(EEXIST, ERRNO_OF_NULL(oz_load(built_path(0, "saves/v1.ozs"), "kept", 0)));
	ASSERT_EQ(0, oz_zone_foreach(note_zone, log) || fclose(log));
	EXPECT_STREQ("both:module:1 kept:keeper:4 both:keeper:4 ", text);
	EXPECT_EQ(0, oz_remove("kept"));

	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "keeper", 1));
	EXPECT_EQ(OZ_KEEPER, backend_of("both", 0));
	EXPECT_EQ(OZ_MODULE, backend_of("both", OZ_MODULE));
}

TEST(on_module__a_user_who_may_not_open_the_device_gets_a_keeper)
{
	struct peer user;

	ASSERT_EQ(0, chmod(OBJZONE_DEVICE, 0600));
	user = peer_fork();
	if (!user.pid) {
		become_user(NOBODY);
		MUST(backend_of("world", OZ_CREATE) == OZ_KEEPER);
		_exit(ERRNO_OF_NULL(oz_open(NULL, 0, OZ_MODULE)) != EACCES);
	}
	EXPECT_TRUE(peer_succeeds(user));
	ASSERT_EQ(0, chmod(OBJZONE_DEVICE, 0666));
}

TEST(a_choice_that_makes_no_sense_is_refused)
{
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, OZ_MODULE | OZ_KEEPER)));
	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "Keeper", 1));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_open(NULL, 0, 0)));
	EXPECT_SAYS("'Keeper': set it to 'module' or 'keeper'");
	ASSERT_EQ(0, setenv("OBJZONE_BACKEND", "", 1));
	EXPECT_NE(0, backend_of(NULL, OZ_PRIVATE));
}

/* It fills the zone, so that flushes that are still on their way would show. Returns a hash of the handles. */
static uint64_t play(unsigned int backend, const char *save)
{
	struct oz_zone *zone = private_zone(4 * MiB, backend), *other = second_client(zone, 0);
	uint64_t random = setting("SEED", 1), sum = 0;
	oz_handle objects[2000] = { 0 };

	MUST(oz_backend(other) == backend);
	sample_build(zone);
	for (uint32_t step = scaled(30000); step; step--) {
		oz_handle *object = &objects[random_below(&random, ARRAY_SIZE(objects))];
		uint32_t size = random_below(&random, 2U << random_below(&random, 15));
		struct oz_zone *client = step % 5 ? zone : other;

		if (step % 3) {
			MUST(!oz_free(client, *object));
			*object = oz_alloc(client, size, OZ_ZERO);
		} else {
			*object = oz_realloc(client, *object, size, OZ_ZERO) ?: *object;
		}
		sum = sum * 31 + (*object ? oz_ref_of(zone, *object) : 0);
	}
	MUST(!oz_save(zone, save));
	return sum;
}

TEST(on_module__the_same_calls_give_the_same_handles_and_save_on_a_keeper)
{
	enter_scratch();
	EXPECT_EQ(play(OZ_MODULE, "module"), play(OZ_KEEPER, "keeper"));
	EXPECT_EQ(0, shell("cmp module keeper"));
}

TEST_HARNESS_MAIN
