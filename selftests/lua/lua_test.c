// SPDX-License-Identifier: GPL-2.0
/* Lua inside an engine. script_test.lua has what needs only the stock interpreter. */
#include <pthread.h>

#include <lauxlib.h>
#include <lualib.h>

#include <objzone/lua.h>
#include <objzone/name.h>
#include <objzone/save.h>
#include <objzone/sync.h>

#include "harness.h"
#include "links.h"

#if LUA_VERSION_NUM == 501
#define LUA_OK 0
#endif

#define ASSERT_RUNS(script) ASSERT_FALSE(luaL_dostring(L, script)) TH_LOG("%s", lua_tostring(L, -1))

static lua_State *lend(struct oz_zone *zone, lua_State *L)
{
	luaL_openlibs(L);
	oz_lua_push_zone(L, zone);
	lua_setglobal(L, "zone");
	return L;
}

struct monster {
	char name[6];
	oz_i64 gold;
	struct oz_vec3 path[2];
	oz_symbol think;
};

static const struct oz_field fields[] = {
	OZ_FIELD(struct monster, name, OZ_STRING), OZ_FIELD(struct monster, gold, OZ_I64),
	OZ_ARRAY(struct monster, path, OZ_VEC3),   OZ_FIELD(struct monster, think, OZ_FUNCTION),
};

static struct monster *make_boss(struct oz_zone *zone)
{
	oz_type type = OZ_TYPE_REGISTER(zone, "monster", struct monster, 0, fields);

	return oz_ptr(zone, oz_name_find_or_create(zone, "boss", type, 0, NULL, NULL));
}

TEST(scripts_and_the_engine_share_objects_and_functions)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());
	struct monster *boss = make_boss(zone);

	MUST(boss);
	memcpy(boss->name, "sixsix", 6);
	boss->gold = 1LL << 40;
	ASSERT_OK(oz_link_export(zone, "add", "i32(i32, i32)", add, NULL));
	ASSERT_RUNS("zone:define('monster', { { 'name', 'string[6]' }, { 'gold', 'i64' },"
		    "			      { 'path', 'vec3[2]' }, { 'think', 'function' } })"
		    "local boss = zone:find('boss')"
		    "assert(boss.name == 'sixsix' and not pcall(zone.withdraw, zone, 'add'))"
		    "boss.gold = boss.gold + 1 "
		    "boss.path[2].y = 2.5 "
		    "zone:export('twice', 'i32(i32, i32)', function(a, b) return 2 * zone:import('add')(a, b) end)"
		    "boss.think = zone:import('twice')");
	EXPECT_EQ((1LL << 40) + 1, boss->gold);
	EXPECT_TRUE(boss->path[1].y == 2.5F);
	EXPECT_EQ(10, must_add(zone, boss->think, 2, 3));

	lua_close(L);
	EXPECT_EQ(ENOLINK, ERRNO_OF(oz_link_call(zone, boss->think, ARGS({ 1 }, { 2 }), NULL, -1)));
	EXPECT_EQ(1, stat_of(zone).objects);
}

static int is_always_wanted(void *unused UNUSED)
{
	return 1;
}

TEST(the_engines_watch_ends_a_scripts_wait_and_outlasts_it)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());

	oz_interrupt_watch(&(struct oz_interrupt){ is_always_wanted, NULL }, NULL);
	ASSERT_RUNS("local found, why = zone:wait('nobody', 5000) assert(not found and why:find('interrupted'), why)");
	EXPECT_EQ(EINTR, ERRNO_OF_NULL(oz_name_wait(zone, "nobody", 5000)));
}

static void *call_from_a_thread(void *zone)
{
	MUST(ERRNO_OF(oz_link_call(zone, oz_link_find(zone, "f"), NULL, 0, NULL, -1)) == EPERM);
	return NULL;
}

TEST(a_script_runs_only_on_its_own_thread)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());
	pthread_t thread;

	ASSERT_RUNS("zone:export('f', 'void()', function() runs = (runs or 0) + 1 end)");
	ASSERT_EQ(0, pthread_create(&thread, NULL, call_from_a_thread, zone) || pthread_join(thread, NULL));
	ASSERT_OK(oz_link_call(zone, oz_link_find(zone, "f"), NULL, 0, NULL, -1));
	ASSERT_RUNS("assert(runs == 1) zone:close()");
	EXPECT_EQ(0, oz_link_exporter(zone, oz_link_find(zone, "f")));
}

static int fire(lua_State *L)
{
	struct oz_zone *zone = lua_touserdata(L, lua_upvalueindex(1));

	lua_pushboolean(L, !oz_link_call(zone, oz_link_find(zone, "on_hit"), NULL, 0, NULL, -1));
	return 1;
}

TEST(recursion_through_the_engine_does_not_overflow_the_stack)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());

	lua_pushlightuserdata(L, zone);
	lua_pushcclosure(L, fire, 1);
	lua_setglobal(L, "fire");
	ASSERT_RUNS("local function dive(depth)"
		    "  if depth == 0 then return assert(fire()) end"
		    "  ('x'):gsub('x', function() dive(depth - 1) end)"
		    "end "
		    "zone:export('on_hit', 'void()', function() coroutine.wrap(dive)(90) end)"
		    "assert(not fire())");
}

TEST(the_end_of_a_loan_releases_its_locks)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());

	ASSERT_RUNS("zone:define('t', { { 'mutex', 'u32' } })"
		    "guard = zone:lock(zone:find_or_create('o', 't'), 'mutex') zone:close()");
	EXPECT_EQ(0, *(uint32_t *)oz_ptr(zone, oz_name_find(zone, "o")));
}

TEST(a_save_that_is_lent_cannot_be_written)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L;

	enter_scratch();
	make_boss(zone)->gold = 5;
	ASSERT_OK(oz_save(zone, "save"));
	L = lend(oz_save_open("save"), luaL_newstate());
	ASSERT_RUNS("local boss = zone:find('boss')"
		    "assert(boss.gold == 5 and not pcall(function() boss.gold = 6 end))"
		    "assert(not pcall(zone.new, zone, 'monster') and not pcall(zone.serve, zone, 0))");
}

TEST(an_object_smaller_than_its_type_has_no_fields)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());
	struct objzone_alloc runt = { .size = 1, .type = 1 };

	make_boss(zone);
	ASSERT_EQ(0, backend_call(zone, OBJZONE_IOC_ALLOC, &runt));
	ASSERT_OK(oz_name_publish(zone, "runt", runt.handle));
	ASSERT_RUNS("assert(select(2, pcall(function() zone:find('runt').gold = 1 end)):find('no fields'))");
}

/* From here on, a ref is more than a double holds. */
TEST(an_object_with_a_high_serial_is_one_value)
{
	struct oz_zone *zone = private_zone(MiB, 0);
	lua_State *L = lend(zone, luaL_newstate());
	oz_handle object;

	make_boss(zone);
	do {
		struct oz_zone *copy = oz_snapshot(zone);

		/* A restore drops the rest of the thread's serials. */
		MUST(copy && !oz_restore(zone, copy, 0, -1));
		oz_close(copy);
		MUST(object = oz_alloc(zone, 1, 0));
	} while (oz_ref_of(zone, object) < 1ULL << 53 && !oz_free(zone, object));
	ASSERT_RUNS("local rat, seen = zone:new('monster'), {}"
		    "for monster in zone:objects('monster') do seen[monster] = true end "
		    "assert(seen[rat] and rawequal(rat, zone:object(zone:handle(rat))))"
		    "zone:free(rat) assert(not zone:alive(rat) and zone:new('monster') ~= rat)");
}

/* Fails from the allocation at which @left reaches 0. */
static void *allocate_until(void *left, void *old, size_t old_size, size_t size)
{
	if (!size) {
		free(old);
		return NULL;
	}
	if (*(int *)left > 0)
		--*(int *)left;
	return *(int *)left || (old && size <= old_size) ? realloc(old, size) : NULL;
}

TEST(running_out_of_memory_anywhere_leaves_no_export_behind)
{
	static const char script[] =
		"zone:define('t', { { 'a', 'i32[2]' } })"
		"local object = zone:find_or_create('o', 't', { a = { 1, 2 } })"
		"zone:export_variable('v', object, 'a')"
		"zone:export('f', 'string(string, ref)', function(s, o) return s .. o.a[2] end)"
		"assert(zone:import('f')(('x'):rep(100), object):sub(-1) == '2')";
	struct oz_zone *zone = private_zone(MiB, 0);
	int status = LUA_ERRMEM, budget;

	for (budget = 1; status != LUA_OK; budget++) {
		int left = -1;
		lua_State *L = lend(zone, lua_newstate(allocate_until, &left));

		ASSERT_EQ(LUA_OK, luaL_loadstring(L, script));
		left = budget;
		status = lua_pcall(L, 0, 0, 0);
		if (status != LUA_OK)
			EXPECT_CONTAINS(lua_tostring(L, -1), "memory");
		lua_close(L);
		ASSERT_GE(0, oz_link_exporter(zone, oz_link_find(zone, "f")));
		ASSERT_GE(0, oz_link_exporter(zone, oz_link_find(zone, "v")));
		ASSERT_LT(budget, 1000);
	}
	EXPECT_GT(budget, 20);
}

/* Runs @script with memory for @budget allocations, and returns its status. */
static int run_within(lua_State *L, int *left, int budget, const char *script)
{
	int status;

	MUST(luaL_loadstring(L, script) == LUA_OK);
	*left = budget;
	status = lua_pcall(L, 0, 0, 0);
	*left = -1;
	MUST(status == LUA_OK || strstr(lua_tostring(L, -1), "not enough memory"));
	lua_settop(L, 0);
	return status;
}

TEST(a_call_that_runs_out_of_memory_leaves_nothing_in_the_zone)
{
	static const char *const scripts[] = { "zone:new('monster')", "zone:export('f', 'void()', print)" };
	struct oz_zone *zone = private_zone(MiB, 0);

	make_boss(zone);
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
		uint64_t objects = stat_of(zone).objects;
		int status = LUA_ERRMEM;

		for (int budget = 1; status != LUA_OK; budget++) {
			int left = -1;
			lua_State *L = lend(zone, lua_newstate(allocate_until, &left));

			status = run_within(L, &left, budget, scripts[i]);
			if (status != LUA_OK) {
				EXPECT_EQ(objects, stat_of(zone).objects);
				EXPECT_GE(0, oz_link_exporter(zone, oz_link_find(zone, "f")));
			}
			lua_close(L);
		}
	}
}

/* For the value on top. */
static bool is_zone(lua_State *L)
{
	bool is_one;

	if (!lua_getmetatable(L, -1))
		return false;
	luaL_getmetatable(L, "objzone.zone");
	is_one = lua_rawequal(L, -1, -2);
	lua_pop(L, 2);
	return is_one;
}

TEST(an_open_that_runs_out_of_memory_leaves_nothing_in_the_registry)
{
	int status = LUA_ERRMEM;

	for (int budget = 1; status != LUA_OK; budget++) {
		int left = -1;
		lua_State *L = lua_newstate(allocate_until, &left);

		lua_pushcfunction(L, luaopen_objzone);
		lua_call(L, 0, 1);
		lua_setglobal(L, "objzone");
		status = run_within(L, &left, budget, "objzone.open('nowhere')");
		for (lua_pushnil(L); lua_next(L, LUA_REGISTRYINDEX); lua_pop(L, 1))
			ASSERT_FALSE(is_zone(L));
		lua_close(L);
	}
}

TEST_HARNESS_MAIN
