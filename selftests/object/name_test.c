// SPDX-License-Identifier: GPL-2.0
/* Names of objects, through the library. */
#include <sched.h>
#include <signal.h>
#include <sys/time.h>

#include <objzone/name.h>

#include "harness.h"

#define RACERS	4
#define SIZE	1000

static int append_name(const char *name, oz_handle object, void *list)
{
	sprintf((char *)list + strlen(list), "%s=%#x ", name, object);
	return !strcmp(name, "stop") * 7;
}

TEST(shared__finding_a_name_again_takes_no_command)
{
	struct oz_zone *zone = private_zone(MiB, 0), *reader = second_client(zone, OZ_RDONLY);
	const _Atomic uint32_t *commands = count_commands(reader);
	oz_handle objects[300];
	char name[20];

	for (int pass = 0; pass < 3; pass++) {
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
			sprintf(name, "unit %zu", i);
			if (!pass)
				ASSERT_OK(oz_name_publish(zone, name, objects[i] = must_alloc(zone, 8, 0)));
			ASSERT_EQ(objects[i], oz_name_find(reader, name));
		}
	}
	EXPECT_EQ(ARRAY_SIZE(objects), *commands + 0);
}

ROLE(own_the_name)
{
	MUST(!oz_name_publish(zone, "hero", must_alloc(zone, 8, OZ_OWNED)));
	tell(socket, 0);
	wait_to_be_killed();
}

TEST(shared__a_name_that_was_found_follows_whatever_others_do_to_it)
{
	struct oz_zone *zone = private_zone(MiB, 0), *other = second_client(zone, 0);
	oz_handle first = must_alloc(other, 8, 0), second = must_alloc(other, 8, 0);
	struct peer owner;

	ASSERT_OK(oz_name_publish(other, "hero", first));
	ASSERT_EQ(first, oz_name_find(zone, "hero"));
	ASSERT_OK(oz_name_remove(other, "hero"));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "hero")));
	ASSERT_OK(oz_name_publish(other, "hero", second));
	EXPECT_EQ(second, oz_name_find(zone, "hero"));

	second = oz_realloc(other, second, 500, 0);
	EXPECT_EQ(second, oz_name_find(zone, "hero"));
	ASSERT_OK(oz_free(other, second));
	ASSERT_EQ(second, must_alloc(other, 500, 0));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "hero")));

	owner = peer_start_asleep("own_the_name", zone, OTHER_WIDTH);
	ASSERT_NE(0, oz_name_find(zone, "hero"));
	peer_kill(owner);
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "hero")));
}

TEST(publish_find_list_and_remove)
{
	struct oz_zone *zone = private_zone(MiB, OZ_EXACT);
	struct oz_zone *reader = second_client_or_self(zone, OZ_RDONLY);
	oz_handle first = must_alloc(zone, 1, 0), second = must_alloc(zone, 1, OZ_OWNED);
	char list[100] = "";

	ASSERT_OK(oz_name_publish(zone, "été", first));
	ASSERT_OK(oz_name_publish(zone, "b", second));
	ASSERT_OK(oz_name_publish(zone, "a", second));
	ASSERT_NE(0, oz_type_register(zone, "types are not listed", 1, 0, NULL, 0));
	EXPECT_EQ(first, oz_name_find(reader, "été"));
	EXPECT_EQ(oz_client_id(zone), oz_owner_of(zone, second));
	EXPECT_EQ(0, oz_name_foreach(reader, append_name, list));
	EXPECT_STREQ("a=0x31 b=0x31 été=0x11 ", list);

	EXPECT_EQ(EEXIST, ERRNO_OF(oz_name_publish(zone, "a", first)));
	EXPECT_SAYS("'a': it is in use");
	if (reader != zone)
		EXPECT_EQ(EROFS, ERRNO_OF(oz_name_remove(reader, "a")));
	ASSERT_OK(oz_name_remove(zone, "a"));
	EXPECT_EQ(ENOENT, ERRNO_OF(oz_name_remove(zone, "a")));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "a")));
	EXPECT_EQ(second, oz_name_find(zone, "b"));

	ASSERT_OK(oz_name_publish(zone, "stop", first));
	EXPECT_EQ(7, oz_name_foreach(zone, append_name, list));
}

TEST(a_name_is_up_to_255_bytes_of_utf8)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_handle object = must_alloc(zone, 8, 0);
	char longest[OZ_NAME_MAX + 2] = "";

	memset(longest, 'x', OZ_NAME_MAX + 1);
	EXPECT_EQ(ENAMETOOLONG, ERRNO_OF(oz_name_publish(zone, longest, object)));
	EXPECT_SAYS("255");
	ASSERT_OK(oz_name_publish(zone, longest + 1, object));
	EXPECT_EQ(object, oz_name_find(zone, longest + 1));

	EXPECT_EQ(EILSEQ, ERRNO_OF(oz_name_publish(zone, "caf\xe9", object)));
	EXPECT_SAYS("caf\\xe9");
	EXPECT_EQ(EILSEQ, ERRNO_OF(oz_name_publish(zone, "\xc0\xaf", object)));
	EXPECT_EQ(EILSEQ, ERRNO_OF(oz_name_publish(zone, "\xed\xa0\x80", object)));
	EXPECT_EQ(EILSEQ, ERRNO_OF(oz_name_publish(zone, "\xf4\x90\x80\x80", object)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_name_publish(zone, "", object)));
	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_name_find(zone, NULL)));
	EXPECT_EQ(EINVAL, ERRNO_OF(oz_name_publish(zone, "inside", object + 4)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "\033[2J")));
	EXPECT_SAYS("\\x1b[2J");
}

TEST(shared__a_name_ends_with_its_object_and_moves_with_it)
{
	for (unsigned int flags = 0; flags <= OZ_EXACT; flags += OZ_EXACT) {
		struct oz_zone *zone = private_zone(MiB, flags), *owner = second_client(zone, 0);
		oz_handle object = must_alloc(zone, 40, 0), moved;

		ASSERT_OK(oz_name_publish(zone, "reused", object));
		ASSERT_OK(oz_free(zone, object));
		ASSERT_EQ(object, must_alloc(zone, 40, 0));
		EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "reused")));

		ASSERT_OK(oz_name_publish(zone, "reused", object));
		ASSERT_OK(oz_name_publish(zone, "alias", object));
		moved = oz_realloc(zone, object, 4000, 0);
		ASSERT_NE(object, moved);
		EXPECT_EQ(moved, oz_name_find(zone, "reused"));
		EXPECT_EQ(moved, oz_name_find(owner, "alias"));

		ASSERT_OK(oz_name_publish(zone, "owned", must_alloc(owner, 1, OZ_OWNED)));
		oz_close(owner);
		EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "owned")));
	}
}

THREAD_ROLE(wait_for_late)
{
	tell(socket, 0);
	tell(socket, oz_name_wait(zone, "late", -1));
}

TEST(a_waiter_wakes_for_its_own_name)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer waiter = peer_start_asleep("wait_for_late", zone, OTHER_WIDTH);
	oz_handle object = must_alloc(zone, 1, 0);

	ASSERT_OK(oz_name_publish(zone, "another", must_alloc(zone, 1, 0)));
	if (!waiter.is_thread) {
		peer_stop(waiter);
		kill(waiter.pid, SIGCONT);
	}
	peer_await_sleep(waiter);
	ASSERT_OK(oz_name_publish(zone, "late", object));
	EXPECT_EQ(object, hear(waiter.socket));
	EXPECT_TRUE(peer_succeeds(waiter));
}

static void ignore(int signal)
{
	(void)signal;
}

TEST(a_wait_ends_at_its_timeout_and_not_at_a_signal)
{
	struct oz_zone *zone = private_zone(MiB, 0);

	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_name_wait(zone, "never", 0)));
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_name_wait(zone, "never", 20)));
	EXPECT_SAYS("'never': nobody published it in time");

	/* A wait that is restarted every 10 ms must keep its deadline. */
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 10000 }, { 0, 10000 } }, NULL);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_name_wait(zone, "never", 100)));
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	EXPECT_EQ(ETIMEDOUT, ERRNO_OF_NULL(oz_name_wait(zone, "never", 100)));
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0 }, { 0 } }, NULL);
}

static int fill_slowly(void *object, void *unused)
{
	(void)unused;
	MUST(is_filled(object, 0, SIZE));
	sched_yield();
	memset(object, getpid() % 255 + 1, SIZE);
	return 0;
}

THREAD_ROLE(race_to_create)
{
	uint32_t rounds = hear(socket);
	uint64_t sum = 0;

	for (uint32_t i = 0; i < rounds; i++) {
		unsigned char *bytes;
		char name[16];

		snprintf(name, sizeof(name), "%u", i);
		bytes = oz_ptr(zone, oz_name_find_or_create(zone, name, 0, SIZE, fill_slowly, NULL));
		MUST(bytes && *bytes && is_filled(bytes, *bytes, SIZE));
		sum = sum * 31 + oz_handle_of(zone, bytes);
	}
	tell(socket, sum);
}

TEST(racing_creators_agree_on_one_whole_object)
{
	struct oz_zone *zone = private_zone(16 * MiB, 0);
	uint32_t rounds = scaled(1000);
	struct peer racers[RACERS];
	uint64_t sums[RACERS];

	for (int i = 0; i < RACERS; i++)
		racers[i] = peer_start("race_to_create", zone, 32 << i % 2);
	for (int i = 0; i < RACERS; i++)
		tell(racers[i].socket, rounds);
	for (int i = 0; i < RACERS; i++) {
		sums[i] = hear(racers[i].socket);
		EXPECT_EQ(sums[0], sums[i]);
		EXPECT_TRUE(peer_succeeds(racers[i]));
	}
	EXPECT_EQ(rounds, stat_of(zone).objects);
}

static int fill_when_told(void *object, void *socket)
{
	tell(*(int *)socket, 0);
	memset(object, (int)hear(*(int *)socket), SIZE);
	return 0;
}

ROLE(create_when_told)
{
	tell(socket, oz_name_find_or_create(zone, "world", 0, SIZE, fill_when_told, &socket));
	wait_to_be_killed();
}

TEST(shared__a_creator_that_dies_or_stalls_holds_nobody_up)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	struct peer creators[3];
	oz_handle world;

	for (int i = 0; i < 3; i++) {
		creators[i] = peer_start("create_when_told", zone, 32 << i % 2);
		hear(creators[i].socket);
	}
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "world")));
	peer_kill(creators[0]);
	EXPECT_EQ(2, stat_of(zone).objects);

	tell(creators[2].socket, 2);
	world = hear(creators[2].socket);
	peer_kill(creators[2]);
	tell(creators[1].socket, 1);
	EXPECT_EQ(world, hear(creators[1].socket));
	EXPECT_EQ(1, stat_of(zone).objects);
	peer_kill(creators[1]);

	EXPECT_EQ(world, oz_name_find(zone, "world"));
	EXPECT_TRUE(is_filled(oz_ptr(zone, world), 2, SIZE));
}

static int give_up(void *object, void *unused)
{
	(void)object;
	(void)unused;
	errno = EIO;
	return -1;
}

TEST(find_or_create_checks_what_it_finds)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	oz_type base = oz_type_register(zone, "base", 8, 0, NULL, 0);
	oz_type derived = oz_type_register(zone, "derived", 16, base, NULL, 0);
	oz_handle object = oz_name_find_or_create(zone, "a", derived, 0, NULL, NULL);

	EXPECT_EQ(derived, oz_type_of(zone, object));
	EXPECT_EQ(object, oz_name_find_or_create(zone, "a", base, 0, give_up, NULL));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(oz_name_find_or_create(zone, "a", 0, 17, NULL, NULL)));
	EXPECT_SAYS("has 16 bytes, not 17");
	ASSERT_NE(0, oz_name_find_or_create(zone, "b", base, 0, NULL, NULL));
	EXPECT_EQ(EPROTOTYPE, ERRNO_OF_NULL(oz_name_find_or_create(zone, "b", derived, 0, NULL, NULL)));
	EXPECT_SAYS("not of type 'derived'");

	EXPECT_EQ(EINVAL, ERRNO_OF_NULL(oz_name_find_or_create(zone, "c", base, 9, NULL, NULL)));
	EXPECT_EQ(EIO, ERRNO_OF_NULL(oz_name_find_or_create(zone, "c", 0, 1, give_up, NULL)));
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_name_find(zone, "c")));
	EXPECT_EQ(2, stat_of(zone).objects);
}

TEST_HARNESS_MAIN
