// SPDX-License-Identifier: GPL-2.0
/* Plug-ins. This program and plugin.so link the shared library. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#include <objzone/plugin.h>

#include "harness.h"
#include "links.h"

#define PLUGIN built_path(MY_WIDTH, "selftests/link/plugin.so")

static struct oz_zone *zone;
static struct oz_plugin *plugin;
static char steps[64];
static int (*at_step)(const char *name);

static int step(const union oz_value *args, union oz_value *result UNUSED, void *arg UNUSED)
{
	int ret = at_step ? at_step(args[0].string) : 0;

	snprintf(steps + strlen(steps), sizeof(steps) - strlen(steps), "%s ", args[0].string);
	return ret;
}

static oz_symbol set_up(void)
{
	zone = private_zone(MiB, 0);
	MUST(!oz_link_export(zone, "step", "void(string)", step, NULL));
	return must_import(zone, "work", "i32()");
}

static bool is_bound(const char *name)
{
	return oz_link_exporter(zone, oz_link_find(zone, name)) > 0;
}

TEST(reloading_binds_the_same_symbols)
{
	oz_symbol work = set_up();
	union oz_value result;

	for (int load = 0; load < 2; load++) {
		EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link_call(zone, work, NULL, 0, &result, -1)));
		plugin = oz_plugin_load(zone, PLUGIN);
		ASSERT_OK(oz_link_call(zone, work, NULL, 0, &result, -1));
		EXPECT_EQ(7, result.i32);
		EXPECT_TRUE(is_bound("late"));
		ASSERT_OK(oz_plugin_unload(plugin));
		EXPECT_FALSE(is_bound("late"));
		EXPECT_TRUE(is_bound("step"));
		EXPECT_EQ(NULL, dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD));
	}
	ASSERT_EQ(0, chdir(built_path(MY_WIDTH, "selftests/link")));
	EXPECT_NE(NULL, oz_plugin_load(zone, "plugin.so"));
	oz_close(zone);
	EXPECT_STREQ("load work unload load work unload load unload ", steps);
}

static sem_t is_inside;

/* Stays in the plug-in until its unloading has begun, and then long enough to be overtaken. */
static int linger(const char *name)
{
	if (strcmp(name, "work") != 0)
		return 0;
	sem_post(&is_inside);
	while (is_bound("work"))
		usleep(1000);
	MUST(ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "work"), NULL, 0, NULL, -1)) == ENOLINK);
	usleep(100000);
	return 0;
}

static void *call_work(void *arg)
{
	MUST(!oz_link_call(zone, oz_link_find(zone, "work"), NULL, 0, NULL, -1));
	return arg;
}

TEST(unloading_waits_for_a_call_in_flight)
{
	pthread_t thread;

	set_up();
	at_step = linger;
	plugin = oz_plugin_load(zone, PLUGIN);
	ASSERT_EQ(0, sem_init(&is_inside, 0, 0) || pthread_create(&thread, NULL, call_work, NULL));
	sem_wait(&is_inside);
	ASSERT_OK(oz_plugin_unload(plugin));
	EXPECT_STREQ("load work unload ", steps);
	EXPECT_FALSE(is_bound("late"));
	EXPECT_EQ(0, pthread_join(thread, NULL));
}

static int unload_from_inside(const char *name)
{
	return strcmp(name, "work") ? 0 : oz_plugin_unload(plugin);
}

TEST(it_cannot_be_unloaded_from_inside)
{
	oz_symbol work = set_up();

	at_step = unload_from_inside;
	plugin = oz_plugin_load(zone, PLUGIN);
	EXPECT_EQ(EDEADLK, ERRNO_OF(oz_link_call(zone, work, NULL, 0, NULL, -1)));
	EXPECT_TRUE(is_bound("work"));
}

TEST(shared__a_rebuilt_file_is_never_taken_for_the_old_one)
{
	struct oz_zone *other;

	set_up();
	other = second_client(zone, 0);
	enter_scratch();
	ASSERT_EQ(0, shell("cp %s rules.so", PLUGIN));
	plugin = oz_plugin_load(zone, "rules.so");
	ASSERT_EQ(0, shell("cp %s new.so && mv new.so rules.so", built_path(MY_WIDTH, "examples/plugins/gentle.so")));
	EXPECT_EQ(EBUSY, ERRNO_OF_NULL(oz_plugin_load(other, "rules.so")));
	ASSERT_OK(oz_plugin_unload(plugin));
	EXPECT_NE(NULL, oz_plugin_load(other, "rules.so"));
	EXPECT_TRUE(is_bound("damage"));
}

TEST(shared__a_child_does_not_run_its_parents_unload_hook)
{
	struct peer child;

	set_up();
	plugin = oz_plugin_load(zone, PLUGIN);
	child = peer_fork();
	if (!child.pid) {
		/* The hook would wait for the parent, which does not serve. */
		oz_close(zone);
		_exit(0);
	}
	EXPECT_TRUE(peer_succeeds(child));
}

static int refuse(const char *name UNUSED)
{
	return oz_link_fail(EDOM, "not today");
}

TEST(a_failed_load_says_why_and_leaves_nothing)
{
	set_up();
	EXPECT_EQ(ENOENT, ERRNO_OF_NULL(oz_plugin_load(zone, "libz.so.1")));
	EXPECT_EQ(ENOEXEC, ERRNO_OF_NULL(oz_plugin_load(zone, built_path(OTHER_WIDTH, "selftests/link/plugin.so"))));
	EXPECT_SAYS("ELF class");
	EXPECT_EQ(ENOEXEC, ERRNO_OF_NULL(oz_plugin_load(zone, built_path(MY_WIDTH, "libobjzone.so.2"))));
	EXPECT_SAYS("OZ_PLUGIN");
	EXPECT_EQ(ENOEXEC, ERRNO_OF_NULL(oz_plugin_load(zone, built_path(MY_WIDTH, "selftests/link/static_plugin.so"))));
	EXPECT_SAYS("another copy");

	at_step = refuse;
	EXPECT_EQ(EDOM, ERRNO_OF_NULL(oz_plugin_load(zone, PLUGIN)));
	EXPECT_SAYS("not today");
	EXPECT_FALSE(is_bound("work"));
	EXPECT_STREQ("load ", steps);
}

TEST_HARNESS_MAIN
