// SPDX-License-Identifier: MIT
/* Arenas. Each is its id, so that a field of kind u32 can hold it. */
#include "binding.h"

oz_arena ozl_check_arena(lua_State *L, int index)
{
	lua_Integer arena = luaL_checkinteger(L, index);

	luaL_argcheck(L, arena && arena == (oz_arena)arena, index, "not an arena");
	return (oz_arena)arena;
}

static int zone_new_arena(lua_State *L)
{
	static const char *const lives[] = { "lasting", "transient", NULL };
	struct oz_zone *zone = ozl_check_zone(L)->zone;
	oz_arena arena = oz_arena_create(zone, luaL_checkoption(L, 2, lives[0], lives) ? OZ_TRANSIENT : 0);

	if (!arena)
		ozl_raise_last(L);
	lua_pushinteger(L, arena);
	return 1;
}

static int zone_free_arena(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;

	if (oz_arena_free(zone, ozl_check_arena(L, 2)))
		ozl_raise_last(L);
	return 0;
}

static int zone_move(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	oz_handle object = (oz_handle)ozl_check_object(L, 2, owner)->ref;

	if (lua_isnil(L, 3) ? oz_owner_drop(owner->zone, object) : oz_owner_give(owner->zone, object, ozl_check_arena(L, 3)))
		ozl_raise_last(L);
	return 0;
}

static int zone_owner(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	int32_t id = oz_owner_of(owner->zone, (oz_handle)ozl_check_object(L, 2, owner)->ref);

	id > 0 ? lua_pushinteger(L, id) : lua_pushnil(L);
	return 1;
}

const luaL_Reg ozl_arena_methods[] = {
	{ "new_arena", zone_new_arena }, { "free_arena", zone_free_arena }, { "move", zone_move },
	{ "owner", zone_owner }, { NULL, NULL },
};
