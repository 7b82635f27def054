// SPDX-License-Identifier: MIT
/* Imported symbols: a function can be called, and a variable has a value. */
#include "binding.h"

/*
 * The library may now run exported functions. They run on @L, whose count of nested C
 * calls then limits any recursion. Returns what ozl_call_back() takes.
 */
lua_State *ozl_call_out(lua_State *L, struct lzone *owner)
{
	lua_State *previous = owner->thread;

	owner->thread = L;
	owner->calls++;
	return previous;
}

void ozl_call_back(struct lzone *owner, lua_State *previous)
{
	owner->thread = previous;
	owner->calls--;
}

static const struct lsymbol *check_symbol(lua_State *L)
{
	const struct lsymbol *symbol = luaL_checkudata(L, 1, SYMBOL_CLASS);

	ozl_open_zone(L, symbol->owner);
	return symbol;
}

static int push_string(lua_State *L)
{
	lua_pushstring(L, lua_touserdata(L, 1));
	return 1;
}

/* Frees @string even if Lua has no room for it. */
static int return_new_string(lua_State *L, char *string)
{
	int status;

	lua_pushlightuserdata(L, string);
	status = ozl_try(L, push_string, 1, 1);
	free(string);
	return status == LUA_OK ? 1 : lua_error(L);
}

static int symbol_call(lua_State *L)
{
	const struct lsymbol *symbol = check_symbol(L);
	const struct oz_symbol_info *info = symbol->info;
	struct slot slot = { .owner = symbol->owner, .noun = "argument", .name = info->value.name };
	uint32_t count = (uint32_t)lua_gettop(L) - 1;
	union oz_value args[OZ_ARGS_MAX], result;
	lua_State *previous;
	struct lwait wait;
	int ret;

	/* The library refuses any other count before it reads an argument. */
	for (int i = 0; count == info->arg_count && i < (int)count; i++) {
		slot.number = i + 1;
		ozl_check_value(L, &slot, info->args[i], i + 2, &args[i]);
	}

	previous = ozl_call_out(L, slot.owner);
	ozl_wait_begin(L, &wait);
	ret = oz_link_call(slot.owner->zone, info->symbol, args, count, &result, slot.owner->timeout_ms);
	ozl_call_back(slot.owner, previous);
	ozl_wait_end(L, &wait);
	if (ret)
		ozl_raise_last(L);

	if (info->value.kind == OZ_STRING)
		return return_new_string(L, result.new_string);
	if (info->value.kind)
		ozl_push_value(L, slot.owner, info->value.kind, &result);
	return !!info->value.kind;
}

static struct slot variable_slot(lua_State *L, const struct lsymbol *symbol)
{
	struct oz_zone *zone = symbol->owner->zone;
	oz_ref object;
	oz_handle at = oz_link_variable(zone, symbol->info->symbol, &object);
	struct slot slot;

	if (!at)
		ozl_raise_last(L);
	slot = ozl_slot(symbol->owner, object, oz_ptr(zone, at), &symbol->info->value);
	slot.noun = "variable";
	return slot;
}

static int symbol_index(lua_State *L)
{
	static const char *const keys[] = { "value", "name", "signature", "id", "bound", NULL };
	enum { VALUE, NAME, SIGNATURE, ID, BOUND };
	const struct lsymbol *symbol = check_symbol(L);
	struct slot slot;

	switch (luaL_checkoption(L, 2, NULL, keys)) {
	case VALUE:
		slot = variable_slot(L, symbol);
		ozl_read(L, &slot);
		break;
	case NAME:
		lua_pushstring(L, symbol->info->name);
		break;
	case SIGNATURE:
		lua_pushstring(L, symbol->info->signature);
		break;
	case ID:
		lua_pushinteger(L, symbol->info->symbol);
		break;
	default:
		lua_pushboolean(L, oz_link_exporter(symbol->owner->zone, symbol->info->symbol) > 0);
	}
	return 1;
}

static int symbol_newindex(lua_State *L)
{
	const struct lsymbol *symbol = check_symbol(L);
	struct slot slot;

	luaL_checkoption(L, 2, NULL, (const char *const[]){ "value", NULL });
	slot = variable_slot(L, symbol);
	ozl_write(L, &slot, 3);
	return 0;
}

const luaL_Reg ozl_symbol_metamethods[] = {
	{ "__call", symbol_call }, { "__index", symbol_index }, { "__newindex", symbol_newindex },
	{ NULL, NULL },
};

static int zone_import(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = ozl_check_text(L, 2, "a symbol's name");
	const char *signature = lua_isnoneornil(L, 3) ? NULL : ozl_check_text(L, 3, "a signature");
	oz_symbol symbol = oz_link_import(owner->zone, name, signature);

	if (!symbol)
		ozl_raise_last(L);
	ozl_push_symbol(L, owner, symbol);
	return 1;
}

static int zone_unimport(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;

	return ozl_result(L, oz_link_unimport(zone, ozl_check_text(L, 2, "a symbol's name")));
}

static void list_missing(const struct oz_symbol_info *symbol, void *arg)
{
	lua_State *L = arg;

	lua_pushstring(L, symbol->name);
	lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static int zone_link(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;

	lua_newtable(L);
	if (!oz_link(zone, list_missing, L))
		return ozl_result(L, 0);
	if (errno != ENOLINK)
		ozl_raise_last(L);
	ozl_fail(L);
	lua_pushvalue(L, -4);
	return 4;
}

static int zone_set_timeout(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);

	owner->timeout_ms = ozl_opt_timeout(L, 2);
	return 0;
}

const luaL_Reg ozl_link_methods[] = {
	{ "import", zone_import }, { "unimport", zone_unimport }, { "link", zone_link },
	{ "set_timeout", zone_set_timeout }, { NULL, NULL },
};
