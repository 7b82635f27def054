/* SPDX-License-Identifier: MIT */
/*
 * For an engine that embeds Lua. It links libobjzone-lua.a for Lua 5.4, and
 * libobjzone-lua5.1.a for Lua 5.1 or LuaJIT. A stock interpreter needs none of
 * this: it finds objzone.so through package.cpath.
 */
#ifndef OBJZONE_LUA_H
#define OBJZONE_LUA_H

#include <objzone.h>

OZ_BEGIN_

struct lua_State;

/**
 * luaopen_objzone() - the module "objzone", which opens, saves and loads zones
 * @L: the state
 *
 * Return: 1, with the module on the stack.
 */
OZ_API int luaopen_objzone(struct lua_State *L);

/**
 * luaopen_objzone_plugin() - the module "objzone.plugin", which loads native code
 * @L: the state
 *
 * Return: 1, with the module on the stack.
 */
OZ_API int luaopen_objzone_plugin(struct lua_State *L);

/**
 * luaopen_objzone_compat() - the module "objzone.compat", which has what Lua 5.1 lacks
 * @L: the state, with the standard libraries "base" and "table" open
 *
 * It reaches nothing outside the Lua state, so it can be given to any script.
 *
 * Return: 1, with the module on the stack.
 */
OZ_API int luaopen_objzone_compat(struct lua_State *L);

/**
 * oz_lua_push_zone() - lend a zone to scripts, which need no module to use it
 * @L: the state. This raises an error when memory runs out, and for a view.
 * @zone: it must stay open until lua_close(), or until the value's close method has
 *	run. Either ends the loan, with the scripts' exports and locks, and no more.
 *
 * During one loan it pushes the same value each time.
 */
OZ_API void oz_lua_push_zone(struct lua_State *L, struct oz_zone *zone);

OZ_END_

#endif /* OBJZONE_LUA_H */
