// SPDX-License-Identifier: MIT
/*
 * A swap, table.sort() and table.remove() read a value, overwrite where it was, and use what they
 * read. So a struct, a container or an element has one part at a time, which an assignment can find.
 * That part then keeps a copy of the old value, as a table would keep its contents.
 */
#include "binding.h"

/* A string that only the same slot has. Each field's name has an address of its own. */
static void push_path(lua_State *L, const struct slot *slot)
{
	luaL_checkstack(L, 4, NULL);
	if (slot->outer)
		push_path(L, slot->outer);
	else
		lua_pushfstring(L, "%I", (lua_Integer)slot->ref);
	lua_pushfstring(L, " %I %I:", (lua_Integer)(uintptr_t)slot->name, slot->number);
	lua_pushlstring(L, slot->text, slot->text ? (size_t)slot->number : 0);
	lua_concat(L, 3);
}

/* Push the table of held parts, @slot's path, and one more value: its part, unless this gives NULL. */
static struct slot *look_up(lua_State *L, const struct slot *slot)
{
	struct slot *held;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	ozl_push_table(L, slot->owner, ZONE_HELD);
	push_path(L, slot);
	lua_pushvalue(L, -1);
	lua_rawget(L, -3);
	held = lua_touserdata(L, -1);
	return held && !ozl_is_detached(held) ? held : NULL;
}

/* As ozl_new_part(), unless @slot has one already. */
void ozl_push_held(lua_State *L, const struct slot *slot)
{
	if (!look_up(L, slot)) {
		lua_pop(L, 1);
		ozl_new_part(L, slot);
		lua_pushvalue(L, -2);
		lua_pushvalue(L, -2);
		lua_rawset(L, -5);
	}
	lua_replace(L, -3);
	lua_pop(L, 1);
}

static int copy_protected(lua_State *L)
{
	ozl_push_table_of(L, lua_touserdata(L, 1));
	return 1;
}

/* Have @change give @slot the value at the positive @index. */
void ozl_replace(lua_State *L, const struct slot *slot, int index,
		 void (*change)(lua_State *L, const struct slot *slot, int index))
{
	struct slot *held = look_up(L, slot);
	int part = lua_gettop(L);

	if (!held) {
		change(L, slot, index);
	} else if (!lua_rawequal(L, index, part)) {
		/* What is damaged has no copy, and must still be replaced. */
		lua_pushcfunction(L, copy_protected);
		lua_pushlightuserdata(L, (void *)slot);
		lua_pcall(L, 1, 1, 0);
		lua_setiuservalue(L, part, PART_COPY);
		change(L, slot, index);
		held->is_replaced = true;
	}
	lua_settop(L, part - 3);
}
