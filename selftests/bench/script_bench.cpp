// SPDX-License-Identifier: GPL-2.0
// Lua's field accesses and linked calls, beside what an engine would write by hand.
#include <lua.hpp>

#include <objzone/link.h>
#include <objzone/lua.h>

#include "bench.h"

namespace
{

struct Monster {
	int32_t health, armour;
	float speed;
	int32_t level;
};

// The usual binding: check the class, and compare the key with each name in turn.
int monster_index(lua_State *L)
{
	const Monster *monster = *static_cast<Monster **>(luaL_checkudata(L, 1, "Monster"));
	const char *key = luaL_checkstring(L, 2);

	if (!std::strcmp(key, "health"))
		lua_pushinteger(L, monster->health);
	else if (!std::strcmp(key, "armour"))
		lua_pushinteger(L, monster->armour);
	else if (!std::strcmp(key, "speed"))
		lua_pushnumber(L, monster->speed);
	else if (!std::strcmp(key, "level"))
		lua_pushinteger(L, monster->level);
	else
		return luaL_error(L, "no field %s", key);
	return 1;
}

int monster_newindex(lua_State *L)
{
	Monster *monster = *static_cast<Monster **>(luaL_checkudata(L, 1, "Monster"));
	const char *key = luaL_checkstring(L, 2);

	if (!std::strcmp(key, "health"))
		monster->health = static_cast<int32_t>(luaL_checkinteger(L, 3));
	else if (!std::strcmp(key, "armour"))
		monster->armour = static_cast<int32_t>(luaL_checkinteger(L, 3));
	else if (!std::strcmp(key, "speed"))
		monster->speed = static_cast<float>(luaL_checknumber(L, 3));
	else if (!std::strcmp(key, "level"))
		monster->level = static_cast<int32_t>(luaL_checkinteger(L, 3));
	else
		return luaL_error(L, "no field %s", key);
	return 0;
}

constexpr int ACCESSES = 100000;
constexpr const char *SCRIPT = R"(
	zone:define("monster", { { "health", "i32" }, { "armour", "i32" }, { "speed", "float" },
				 { "level", "i32" } })
	objzone = zone:new("monster")
	table = { health = 0, armour = 0, speed = 0.0, level = 0 }

	function read(m, count)
		for _ = 1, count // 4 do local a, b, c, d = m.health, m.armour, m.speed, m.level end
	end
	function write(m, count)
		for i = 1, count // 4 do m.health, m.armour, m.speed, m.level = i, i, 1.5, i end
	end
)";

void race_fields()
{
	static const luaL_Reg methods[] = { { "__index", monster_index }, { "__newindex", monster_newindex },
					    { nullptr, nullptr } };
	oz_zone *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);
	lua_State *L = luaL_newstate();
	Monster monster{};

	must(zone && L, "setting up");
	oz_lua_push_zone(L, zone);
	lua_setglobal(L, "zone");
	*static_cast<Monster **>(lua_newuserdatauv(L, sizeof(void *), 0)) = &monster;
	luaL_newmetatable(L, "Monster");
	luaL_setfuncs(L, methods, 0);
	lua_setmetatable(L, -2);
	lua_setglobal(L, "userdata");
	must(!luaL_dostring(L, SCRIPT), "the script");

	for (std::string access : { "read", "write" }) {
		std::vector<Contender> contenders;

		for (const char *name : { "userdata", "objzone", "table" }) {
			contenders.push_back({ name, [=] {
				lua_getglobal(L, access.c_str());
				lua_getglobal(L, name);
				lua_pushinteger(L, ACCESSES);
				return time_ns([=] { lua_call(L, 2, 0); }) / ACCESSES;
			} });
		}
		race(("lua-" + access).c_str(), contenders);
	}
}

int add(const oz_value *args, oz_value *result, void * /*arg*/)
{
	result->i32 = args[0].i32 + args[1].i32;
	return 0;
}

void race_linked_call()
{
	static oz_function *volatile pointer = add;
	static oz_value args[2], result;
	oz_zone *zone = oz_open(nullptr, 1 << 20, OZ_PRIVATE);

	must(zone && !oz_link_export(zone, "add", "i32(i32, i32)", add, nullptr), "oz_link_export");
	oz_symbol symbol = oz_link_find(zone, "add");

	race("linked-call", {
		repeating("pointer", [](uint32_t) { return !pointer(args, &result, nullptr); }),
		repeating("objzone", [=](uint32_t) { return !oz_link_call(zone, symbol, args, 2, &result, 0); }),
	});
}

} // namespace

int main(int argc, char **argv)
{
	return run_benchmarks(argc, argv, { { "lua", race_fields }, { "linked-call", race_linked_call } });
}
