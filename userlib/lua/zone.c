// SPDX-License-Identifier: MIT
/* A zone as a Lua value. Its class gathers the methods of the other files. */
#include <objzone/view.h>

#include "binding.h"

/* Also the finalizer, which for an open zone that is no snapshot runs only in lua_close(). */
int ozl_zone_release(lua_State *L)
{
	struct lzone *owner = luaL_checkudata(L, 1, ZONE_CLASS);
	struct oz_zone *zone = owner->zone;

	if (zone && !owner->is_snapshot)
		ozl_withdraw_all(L, owner);
	if (zone && owner->is_lent)
		ozl_unlock_all(L);
	owner->zone = NULL;
	lua_pushnil(L);
	lua_rawsetp(L, LUA_REGISTRYINDEX, owner);
	if (zone && owner->is_lent) {
		lua_pushnil(L);
		lua_rawsetp(L, LUA_REGISTRYINDEX, zone);
	} else {
		oz_close(zone);
	}
	return 0;
}

/* Raise an error if a function that is further up the stack may be using the zone. */
void ozl_check_idle(lua_State *L, const struct lzone *owner, const char *action)
{
	if (owner->calls || owner->lock)
		ozl_raise(L, "cannot %s from inside a linked call, a transaction, a load or an assignment", action);
	if (owner->zone && ozl_is_in_finalizer(L))
		ozl_raise(L, "cannot %s from inside a finalizer", action);
}

static int zone_close(lua_State *L)
{
	ozl_check_idle(L, luaL_checkudata(L, 1, ZONE_CLASS), "close the zone");
	return ozl_zone_release(L);
}

static int zone_client_id(lua_State *L)
{
	lua_pushinteger(L, oz_client_id(ozl_check_zone(L)->zone));
	return 1;
}

static int zone_backend(lua_State *L)
{
	switch (oz_backend(ozl_check_zone(L)->zone)) {
	case OZ_MODULE:
		lua_pushliteral(L, "module");
		break;
	case OZ_KEEPER:
		lua_pushliteral(L, "keeper");
		break;
	case OZ_LOCAL:
		lua_pushliteral(L, "local");
		break;
	default:
		lua_pushnil(L);
	}
	return 1;
}

static void define_classes(lua_State *L)
{
	static const luaL_Reg finalizer[] = { { "__gc", ozl_zone_release }, { NULL, NULL } };
	static const luaL_Reg own[] = {
		{ "close", zone_close }, { "__close", zone_close }, { "client_id", zone_client_id },
		{ "backend", zone_backend },
		{ NULL, NULL },
	};
	static const luaL_Reg *const methods[] = {
		own, ozl_arena_methods, ozl_enum_methods, ozl_export_methods, ozl_link_methods, ozl_lock_methods, ozl_name_methods,
		ozl_object_methods, ozl_access_methods, ozl_type_methods, finalizer, NULL,
	};

	/* The finalizer comes last, so it shows that no lack of memory cut this short. */
	bool are_defined = luaL_getmetatable(L, ZONE_CLASS) != LUA_TNIL && ozl_get(L, -1, "__gc") != LUA_TNIL;

	if (are_defined)
		return;
	ozl_define_class(L, OBJECT_CLASS, ozl_object_metamethods);
	ozl_define_class(L, PART_CLASS, ozl_part_metamethods);
	ozl_define_class(L, SYMBOL_CLASS, ozl_symbol_metamethods);
	ozl_define_class(L, GUARD_CLASS, ozl_guard_methods);
	for (const luaL_Reg *const *functions = methods; *functions; functions++)
		ozl_define_class(L, ZONE_CLASS, *functions);
}

/* Push a zone that is not open yet. After this, ozl_attach() needs no memory. */
struct lzone *ozl_new_zone(lua_State *L, bool is_snapshot)
{
	int top = lua_gettop(L);
	struct lzone *owner;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	ozl_prepare_state(L);
	define_classes(L);
	lua_settop(L, top);

	owner = lua_newuserdatauv(L, sizeof(*owner), ZONE_EXPORTS);
	*owner = (struct lzone){ .thread = ozl_main_thread(L), .timeout_ms = -1, .is_snapshot = is_snapshot };
	luaL_setmetatable(L, ZONE_CLASS);

	for (int which = ZONE_VALUES; which <= ZONE_EXPORTS; which++) {
		lua_newtable(L);
		if (which == ZONE_VALUES || which == ZONE_GUARDS || which == ZONE_HELD) {
			lua_createtable(L, 0, 1);
			lua_pushstring(L, which == ZONE_GUARDS ? "k" : "v");
			lua_setfield(L, -2, "__mode");
			lua_setmetatable(L, -2);
		}
		lua_setiuservalue(L, -2, which);
	}
	ozl_remember_zone(L, owner);
	return owner;
}

/* Open @owner on @zone; or, if that is NULL, let it be collected. */
void ozl_attach(lua_State *L, struct lzone *owner, struct oz_zone *zone)
{
	owner->zone = zone;
	if (zone) {
		owner->is_readonly = oz_flags(zone) & OZ_RDONLY;
	} else {
		lua_pushnil(L);
		lua_rawsetp(L, LUA_REGISTRYINDEX, owner);
	}
}

void oz_lua_push_zone(lua_State *L, struct oz_zone *zone)
{
	struct lzone *owner;

	if (oz_flags(zone) & OZ_VIEW)
		ozl_raise(L, "scripts need the whole zone mapped, and this is a view");
	if (lua_rawgetp(L, LUA_REGISTRYINDEX, zone) != LUA_TNIL)
		return;
	lua_pop(L, 1);
	owner = ozl_new_zone(L, false);
	lua_pushvalue(L, -1);
	lua_rawsetp(L, LUA_REGISTRYINDEX, zone);
	owner->is_lent = true;
	ozl_attach(L, owner, zone);
}
