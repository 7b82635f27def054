// SPDX-License-Identifier: MIT
/*
 * A swap, table.sort() and table.remove() read a value, overwrite where it was, and use what they
 * read. So a struct, a container or an element has one part at a time, which an assignment can find.
 * That part then keeps a copy of the old value, as a table would keep its contents.
 */
#include "binding.h"

/* If the slot is an element, it points to this place. */
struct held {
	struct slot slot;
	struct place place;
};

/* A string that only the same slot has. A struct and its first field differ in kind. */
static void push_path(lua_State *L, const struct slot *slot)
{
	const struct place *place = slot->place;

	luaL_checkstack(L, 4, NULL);
	if (place)
		push_path(L, place->container);
	else
		lua_pushfstring(L, "%I", (lua_Integer)slot->ref);
	lua_pushfstring(L, " %I %I %d %I:", (lua_Integer)slot->at, (lua_Integer)slot->field->kind, ozl_is_array(slot),
			!place ? 0 : place->text ? (lua_Integer)place->key_size : place->number);
	lua_pushlstring(L, place ? place->text : NULL, place && place->text ? place->key_size : 0);
	lua_concat(L, 3);
}

/* Push the table of held parts, @slot's path, and one more value. That is its part, unless this gives NULL. */
static struct held *look_up(lua_State *L, const struct slot *slot)
{
	struct held *held;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	ozl_push_table(L, slot->owner, ZONE_HELD);
	push_path(L, slot);
	lua_pushvalue(L, -1);
	lua_rawget(L, -3);
	held = lua_touserdata(L, -1);
	return held && !ozl_is_detached(&held->slot) ? held : NULL;
}

/* An element's key is at index 2. */
void ozl_push_held(lua_State *L, const struct slot *slot)
{
	struct held *held = look_up(L, slot);

	if (!held) {
		lua_pop(L, 1);
		held = ozl_new_part(L, slot, sizeof(*held));
		held->place = (struct place){ 0 };
		if (slot->place && slot->field == &slot->place->field) {
			held->place = *slot->place;
			held->slot.place = &held->place;
			held->slot.field = &held->place.field;
			lua_pushvalue(L, 2);
			lua_setiuservalue(L, -2, PART_KEY);
		}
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
	struct held *held = look_up(L, slot);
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
		held->slot.is_replaced = true;
		held->place.is_replaced = true;
	}
	lua_settop(L, part - 3);
}
