// SPDX-License-Identifier: MIT
/* What differs between Lua 5.4 and Lua 5.1, apart from integers. */
#include <stdlib.h>
#include <string.h>

#include "dialect.h"

static int do_nothing(lua_State *L)
{
	(void)L;
	return 0;
}

/* Make a call, so that a hook for calls runs. Returns as ozl_try() does. */
int ozl_try_nothing(lua_State *L)
{
	return ozl_try(L, do_nothing, 0, 0);
}

/* Push the weak table that the registry has under the address @key. */
void ozl_push_weak(lua_State *L, const void *key, const char *mode)
{
	if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) != LUA_TNIL)
		return;
	lua_pop(L, 1);
	lua_newtable(L);
	lua_createtable(L, 0, 1);
	lua_pushstring(L, mode);
	lua_setfield(L, -2, "__mode");
	lua_setmetatable(L, -2);
	lua_pushvalue(L, -1);
	lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

#if !OZL_IS_51

/* This comes before any of the functions below. */
void ozl_prepare_state(lua_State *L)
{
	(void)L;
}

/* A thread that lasts as long as the state does. */
lua_State *ozl_main_thread(lua_State *L)
{
	lua_State *thread;

	lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
	thread = lua_tothread(L, -1);
	lua_pop(L, 1);
	return thread;
}

/* As lua_pcall(), for a function that is not on the stack. This itself raises no error. */
int ozl_try(lua_State *L, lua_CFunction function, int arguments, int results)
{
	lua_pushcfunction(L, function);
	lua_insert(L, -1 - arguments);
	return lua_pcall(L, arguments, results, 0);
}

bool ozl_is_in_finalizer(lua_State *L)
{
	return lua_gc(L, LUA_GCISRUNNING) < 0;
}

/* False if the collector has been stopped. */
bool ozl_is_collecting(lua_State *L)
{
	return lua_gc(L, LUA_GCISRUNNING) > 0;
}

/* Push 64 bits that no script sees, as the value that lua_rawgeti() takes them for. */
void ozl_push_bits(lua_State *L, uint64_t bits)
{
	lua_pushinteger(L, (lua_Integer)bits);
}

uint64_t ozl_to_bits(lua_State *L, int index)
{
	return (uint64_t)lua_tointeger(L, index);
}

#else

/* LuaJIT's LUA_GCISRUNNING. Lua 5.1 answers with -1, as to any unknown question. */
#define IS_COLLECTOR_RUNNING 9

/* Their addresses are keys in the registry. */
static const char caller, main_thread, spare_thread;

/* Lua 5.4 and 5.1 stop about there by themselves, and LuaJIT only at the end of the C stack. */
#define MOST_NESTED_CALLS 200

static _Thread_local unsigned int nested_calls;
static _Thread_local bool has_hook_run;

/* Its last argument points to the function that takes the others. */
static int call_last(lua_State *L)
{
	const lua_CFunction *function = lua_touserdata(L, -1);

	if (nested_calls > MOST_NESTED_CALLS)
		return luaL_error(L, "C stack overflow");
	lua_pop(L, 1);
	return (*function)(L);
}

/* A coroutine cannot find the main thread, so one of our own stands in until we have met that. */
void ozl_prepare_state(lua_State *L)
{
	int top = lua_gettop(L);

	if (lua_rawgetp(L, LUA_REGISTRYINDEX, &caller) == LUA_TNIL) {
		lua_pushcfunction(L, call_last);
		lua_rawsetp(L, LUA_REGISTRYINDEX, &caller);
	}
	if (lua_pushthread(L)) {
		lua_rawsetp(L, LUA_REGISTRYINDEX, &main_thread);
	} else if (!ozl_main_thread(L)) {
		lua_newthread(L);
		lua_rawsetp(L, LUA_REGISTRYINDEX, &spare_thread);
	}
	lua_settop(L, top);
}

lua_State *ozl_main_thread(lua_State *L)
{
	lua_State *thread;

	lua_rawgetp(L, LUA_REGISTRYINDEX, &main_thread);
	lua_rawgetp(L, LUA_REGISTRYINDEX, &spare_thread);
	thread = lua_tothread(L, -2) ?: lua_tothread(L, -1);
	lua_pop(L, 2);
	return thread;
}

/* Pushing a C function takes memory here, so all calls go through one that is there already. */
int ozl_try(lua_State *L, lua_CFunction function, int arguments, int results)
{
	int status;

	lua_rawgetp(L, LUA_REGISTRYINDEX, &caller);
	lua_insert(L, -1 - arguments);
	lua_pushlightuserdata(L, (void *)&function);
	nested_calls++;
	status = lua_pcall(L, arguments + 1, results, 0);
	nested_calls--;
	return status;
}

static void note_hook(lua_State *L, lua_Debug *event)
{
	(void)L;
	(void)event;
	has_hook_run = true;
}

/* An error on @thread is raised on @L. */
static bool runs_hooks(lua_State *L, lua_State *thread)
{
	int mask = lua_gethookmask(thread), count = lua_gethookcount(thread), status;
	lua_Hook hook = lua_gethook(thread);

	if (!lua_checkstack(thread, 2))
		luaL_error(L, "stack overflow");
	has_hook_run = false;
	lua_sethook(thread, note_hook, LUA_MASKCALL, 0);
	status = ozl_try_nothing(thread);
	/* Ctrl-C may have set another meanwhile. */
	if (lua_gethook(thread) == note_hook)
		lua_sethook(thread, hook, mask, count);
	if (status == LUA_OK)
		return has_hook_run;
	lua_xmove(thread, L, 1);
	return lua_error(L);
}

/*
 * The only sign is that hooks do not run there, so this is true inside a hook as well. Lua 5.1 shows that
 * only on the finalizer's own thread, which may have resumed this one.
 */
bool ozl_is_in_finalizer(lua_State *L)
{
	return !runs_hooks(L, L) || !runs_hooks(L, ozl_main_thread(L));
}

bool ozl_is_collecting(lua_State *L)
{
	return lua_gc(L, IS_COLLECTOR_RUNNING, 0) != 0;
}

/* What a double cannot hold is a string of its bytes. */
void ozl_push_bits(lua_State *L, uint64_t bits)
{
	if (ozl_is_exact((lua_Integer)bits))
		lua_pushnumber(L, (lua_Number)(lua_Integer)bits);
	else
		lua_pushlstring(L, (const char *)&bits, sizeof(bits));
}

uint64_t ozl_to_bits(lua_State *L, int index)
{
	uint64_t bits;

	if (lua_type(L, index) != LUA_TSTRING)
		return (uint64_t)(lua_Integer)lua_tonumber(L, index);
	memcpy(&bits, lua_tostring(L, index), sizeof(bits));
	return bits;
}

/* The rest are the functions of Lua 5.4 that have these names. Parentheses get at Lua 5.1's own. */

void ozl_copy(lua_State *L, int from, int to)
{
	to = lua_absindex(L, to);
	lua_pushvalue(L, from);
	lua_replace(L, to);
}

struct string {
	char *bytes;
	size_t size;
};

static int push_long_string(lua_State *L)
{
	const struct string *string = lua_touserdata(L, 1);

	(lua_pushlstring)(L, string->bytes, string->size);
	return 1;
}

/* Lua 5.1 runs finalizers before it reads the bytes, and those could free them. So it gets a copy. */
void ozl_pushlstring(lua_State *L, const char *bytes, size_t size)
{
	char room[1024];
	struct string copy = { size > sizeof(room) ? malloc(size) : room, size };
	int status;

	if (!copy.bytes)
		return (void)luaL_error(L, "not enough memory");
	if (size)
		memcpy(copy.bytes, bytes, size);
	if (copy.bytes == room)
		return (lua_pushlstring)(L, room, size);

	lua_pushlightuserdata(L, &copy);
	status = ozl_try(L, push_long_string, 1, 1);
	free(copy.bytes);
	if (status != LUA_OK)
		lua_error(L);
}

void ozl_pushstring(lua_State *L, const char *text)
{
	if (text)
		lua_pushlstring(L, text, strlen(text));
	else
		lua_pushnil(L);
}

int ozl_geti(lua_State *L, int index, lua_Integer key)
{
	index = lua_absindex(L, index);
	lua_pushnumber(L, (lua_Number)key);
	return lua_gettable(L, index);
}

void ozl_seti(lua_State *L, int index, lua_Integer key)
{
	index = lua_absindex(L, index);
	lua_pushnumber(L, (lua_Number)key);
	lua_insert(L, -2);
	lua_settable(L, index);
}

int ozl_rawgeti(lua_State *L, int table, lua_Integer key)
{
	table = lua_absindex(L, table);
	ozl_push_bits(L, (uint64_t)key);
	return lua_rawget(L, table);
}

void ozl_rawseti(lua_State *L, int table, lua_Integer key)
{
	table = lua_absindex(L, table);
	ozl_push_bits(L, (uint64_t)key);
	lua_insert(L, -2);
	lua_rawset(L, table);
}

int ozl_rawgetp(lua_State *L, int table, const void *key)
{
	table = lua_absindex(L, table);
	lua_pushlightuserdata(L, (void *)key);
	return lua_rawget(L, table);
}

/* Lua 5.1 would make room even for a nil, which could then fail. */
void ozl_rawsetp(lua_State *L, int table, const void *key)
{
	table = lua_absindex(L, table);
	if (lua_rawgetp(L, table, key) == LUA_TNIL && lua_isnil(L, -2))
		return lua_pop(L, 2);
	lua_pop(L, 1);
	lua_pushlightuserdata(L, (void *)key);
	lua_insert(L, -2);
	lua_rawset(L, table);
}

lua_Integer ozl_len(lua_State *L, int index)
{
	lua_Number length;

	if (!luaL_callmeta(L, index, "__len"))
		return (lua_Integer)lua_rawlen(L, index);
	length = lua_tonumber(L, -1);
	if (!lua_isnumber(L, -1) || !(length >= 0 && length < (lua_Number)FIRST_INEXACT))
		luaL_error(L, "__len has not given a length");
	lua_pop(L, 1);
	return (lua_Integer)length;
}

/* User values are the elements of the environment. */
void *ozl_newuserdatauv(lua_State *L, size_t size, int user_values)
{
	void *bytes = lua_newuserdata(L, size);

	if (user_values) {
		lua_createtable(L, user_values, 0);
		lua_setfenv(L, -2);
	}
	return bytes;
}

int ozl_getiuservalue(lua_State *L, int index, int which)
{
	lua_getfenv(L, index);
	(lua_rawgeti)(L, -1, which);
	lua_remove(L, -2);
	return lua_type(L, -1);
}

void ozl_setiuservalue(lua_State *L, int index, int which)
{
	lua_getfenv(L, index);
	lua_insert(L, -2);
	(lua_rawseti)(L, -2, which);
	lua_pop(L, 1);
}

void *ozl_testudata(lua_State *L, int index, const char *class)
{
	void *bytes = lua_touserdata(L, index);

	if (!bytes || !lua_getmetatable(L, index))
		return NULL;
	luaL_getmetatable(L, class);
	if (!lua_rawequal(L, -1, -2))
		bytes = NULL;
	lua_pop(L, 2);
	return bytes;
}

#endif
