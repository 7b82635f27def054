/* SPDX-License-Identifier: MIT */
/*
 * The binding is written for the C API of Lua 5.4. This makes the part of it that we use out of
 * Lua 5.1's, which is LuaJIT's too, so one build serves both of those. What cannot be made to look
 * the same has a function of our own, at the end.
 */
#ifndef OZ_LUA_DIALECT_H
#define OZ_LUA_DIALECT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include <lauxlib.h>
#include <lua.h>

#define OZL_IS_51 (LUA_VERSION_NUM == 501)

#if OZL_IS_51

/* LuaJIT has some of these, but not as Lua 5.4 has them. */
#undef LUA_OK
#undef luaL_getmetatable
#undef luaL_newlib

#define lua_Integer	long long
#define lua_Unsigned	unsigned long long
#define LUA_MAXINTEGER	LLONG_MAX
#define LUA_OK		0

#define lua_absindex			ozl_absindex
#define lua_compare(L, a, b, less)	lua_lessthan(L, a, b)
#define lua_copy			ozl_copy
#define lua_geti			ozl_geti
#define lua_getiuservalue		ozl_getiuservalue
#define lua_gettable(L, table)		(lua_gettable(L, table), lua_type(L, -1))
#define lua_newuserdatauv		ozl_newuserdatauv
#define lua_pushlstring(L, bytes, size)	ozl_pushlstring(L, bytes, size)
#define lua_pushstring(L, text)		ozl_pushstring(L, text)
#define lua_rawget(L, table)		(lua_rawget(L, table), lua_type(L, -1))
#define lua_rawgeti(L, table, key)	ozl_rawgeti(L, table, key)
#define lua_rawgetp			ozl_rawgetp
#define lua_rawlen			lua_objlen
#define lua_rawseti(L, table, key)	ozl_rawseti(L, table, key)
#define lua_rawsetp			ozl_rawsetp
#define lua_seti			ozl_seti
#define lua_setiuservalue		ozl_setiuservalue
#define luaL_getmetafield(L, index, key) (luaL_getmetafield(L, index, key) ? lua_type(L, -1) : LUA_TNIL)
#define luaL_getmetatable(L, class)	(lua_getfield(L, LUA_REGISTRYINDEX, class), lua_type(L, -1))
#define luaL_len			ozl_len
#define luaL_newlib(L, functions)	(lua_newtable(L), luaL_register(L, NULL, functions))
#define luaL_setfuncs(L, functions, none) luaL_register(L, NULL, functions)
#define luaL_setmetatable(L, class)	(lua_getfield(L, LUA_REGISTRYINDEX, class), lua_setmetatable(L, -2))
#define luaL_testudata			ozl_testudata

#define lua_isinteger			ozl_isinteger
#define lua_pushinteger(L, integer)	ozl_pushinteger(L, integer)
#define lua_tointeger(L, index)		ozl_tointegerx(L, index, NULL)
#define lua_tointegerx			ozl_tointegerx
#define luaL_checkinteger(L, index)	ozl_checkinteger(L, index)
#define luaL_optinteger(L, index, usual) (lua_isnoneornil(L, index) ? (usual) : ozl_checkinteger(L, index))

/* dialect.c */
void ozl_copy(lua_State *L, int from, int to);
void ozl_pushlstring(lua_State *L, const char *bytes, size_t size);
void ozl_pushstring(lua_State *L, const char *text);
int ozl_geti(lua_State *L, int index, lua_Integer key);
void ozl_seti(lua_State *L, int index, lua_Integer key);
int ozl_rawgeti(lua_State *L, int table, lua_Integer key);
void ozl_rawseti(lua_State *L, int table, lua_Integer key);
int ozl_rawgetp(lua_State *L, int table, const void *key);
void ozl_rawsetp(lua_State *L, int table, const void *key);
lua_Integer ozl_len(lua_State *L, int index);
void *ozl_newuserdatauv(lua_State *L, size_t size, int user_values);
int ozl_getiuservalue(lua_State *L, int index, int which);
void ozl_setiuservalue(lua_State *L, int index, int which);
void *ozl_testudata(lua_State *L, int index, const char *class);

/* integer.c */
void ozl_pushinteger(lua_State *L, lua_Integer integer);
lua_Integer ozl_tointegerx(lua_State *L, int index, int *is_whole);
bool ozl_isinteger(lua_State *L, int index);
lua_Integer ozl_checkinteger(lua_State *L, int index);

static inline int ozl_absindex(lua_State *L, int index)
{
	return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + 1 + index;
}

#else
_Static_assert(LUA_VERSION_RELEASE_NUM >= 50404, "lua_gc() must tell when a finalizer is running");
_Static_assert(sizeof(lua_Integer) == sizeof(uint64_t), "a ref is a table's key");
#endif

/* dialect.c */
void ozl_prepare_state(lua_State *L);
lua_State *ozl_main_thread(lua_State *L);
int ozl_try(lua_State *L, lua_CFunction function, int arguments, int results);
int ozl_try_nothing(lua_State *L);
bool ozl_is_in_finalizer(lua_State *L);
bool ozl_is_collecting(lua_State *L);
void ozl_push_weak(lua_State *L, const void *key, const char *mode);
void ozl_push_bits(lua_State *L, uint64_t bits);
uint64_t ozl_to_bits(lua_State *L, int index);

/* integer.c */
void ozl_push_digits(lua_State *L, lua_Integer integer);
bool ozl_is_boxed(lua_State *L, int index);
void ozl_unbox_cdata(lua_State *L, int index);

/* From here on, a double stands for more than one integer. */
#define FIRST_INEXACT (1LL << 53)

static inline bool ozl_is_exact(lua_Integer integer)
{
	return integer > -FIRST_INEXACT && integer < FIRST_INEXACT;
}

static inline bool ozl_is_number(lua_State *L, int index)
{
	return lua_type(L, index) == LUA_TNUMBER || ozl_is_boxed(L, index);
}

#endif /* OZ_LUA_DIALECT_H */
