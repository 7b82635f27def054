// SPDX-License-Identifier: MIT
/* Classes, and making the values that belong to a zone. */
#include "binding.h"

/* Each function gets the class as its upvalue. Scripts cannot reach the class itself. */
void ozl_define_class(lua_State *L, const char *class, const luaL_Reg *functions)
{
	luaL_newmetatable(L, class);
	lua_pushstring(L, class);
	lua_setfield(L, -2, "__metatable");
	lua_pushstring(L, class);
	lua_setfield(L, -2, "__name");
	if (ozl_get(L, -1, "__index") == LUA_TNIL) {
		lua_newtable(L);
		lua_setfield(L, -3, "__index");
	}
	lua_pop(L, 1);

	for (; functions->name; functions++) {
		if (strncmp(functions->name, "__", 2) != 0)
			ozl_get(L, -1, "__index");
		else
			lua_pushvalue(L, -1);
		lua_pushvalue(L, -2);
		lua_pushcclosure(L, functions->func, 1);
		lua_setfield(L, -2, functions->name);
		lua_pop(L, 1);
	}
	lua_pop(L, 1);
}

static const char snapshots;

/* For the zone on top. */
void ozl_remember_zone(lua_State *L, struct lzone *owner)
{
	if (owner->is_snapshot)
		ozl_push_weak(L, &snapshots, "v");
	else
		lua_pushvalue(L, LUA_REGISTRYINDEX);
	lua_pushvalue(L, -2);
	lua_rawsetp(L, -2, owner);
	lua_pop(L, 1);
}

void ozl_push_zone(lua_State *L, const struct lzone *owner)
{
	if (owner->is_snapshot) {
		ozl_push_weak(L, &snapshots, "v");
		lua_rawgetp(L, -1, owner);
		lua_remove(L, -2);
	} else {
		lua_rawgetp(L, LUA_REGISTRYINDEX, owner);
	}
	if (lua_isnil(L, -1))
		ozl_raise(L, "the zone has been closed");
}

void ozl_push_table(lua_State *L, struct lzone *owner, int which)
{
	ozl_push_zone(L, owner);
	lua_getiuservalue(L, -1, which);
	lua_remove(L, -2);
}

/* A value that keeps @owner from being collected. The caller fills it in. */
void *ozl_new_value(lua_State *L, struct lzone *owner, size_t size, int user_values, const char *class)
{
	void *value = lua_newuserdatauv(L, size, user_values);

	ozl_push_zone(L, owner);
	lua_setiuservalue(L, -2, 1);
	luaL_setmetatable(L, class);
	return value;
}
