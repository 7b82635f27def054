// SPDX-License-Identifier: MIT
/* The module "objzone.plugin". It is apart because native code can do anything. */
#include <objzone/plugin.h>

#include "binding.h"

#define PLUGIN_CLASS "objzone.plugin"

struct lplugin {
	struct lzone *owner;
	struct oz_plugin *plugin;
};

static int plugin_load(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *path = ozl_check_text(L, 2, "a path");
	struct lplugin *value = ozl_new_value(L, owner, sizeof(*value), 1, PLUGIN_CLASS);
	lua_State *previous = ozl_call_out(L, owner);

	*value = (struct lplugin){ owner, oz_plugin_load(owner->zone, path) };
	ozl_call_back(owner, previous);
	return value->plugin ? 1 : ozl_fail(L);
}

static int plugin_unload(lua_State *L)
{
	struct lplugin *value = luaL_checkudata(L, 1, PLUGIN_CLASS);
	struct oz_plugin *plugin = value->plugin;
	lua_State *previous;
	int ret;

	if (!value->owner->zone)
		return 0;
	/* Its hook may call a script that comes here again. */
	value->plugin = NULL;
	previous = ozl_call_out(L, value->owner);
	ret = oz_plugin_unload(plugin);
	ozl_call_back(value->owner, previous);
	if (!ret)
		return 0;
	value->plugin = plugin;
	ozl_raise_last(L);
}

int luaopen_objzone_plugin(lua_State *L)
{
	static const luaL_Reg methods[] = {
		{ "unload", plugin_unload }, { "__close", plugin_unload }, { NULL, NULL },
	};
	static const luaL_Reg functions[] = { { "load", plugin_load }, { NULL, NULL } };

	ozl_define_class(L, PLUGIN_CLASS, methods);
	luaL_newlib(L, functions);
	return 1;
}
