// SPDX-License-Identifier: MIT
/* Each live object, and each symbol, is one Lua value, and so can be a table's key. */
#include "binding.h"

/*
 * Record the new value on top as the only one for @key, in the table of values below it. If
 * a finalizer has recorded another while this one was being made, that takes its place.
 */
static void remember(lua_State *L, lua_Integer key)
{
	if (lua_rawgeti(L, -2, key) != LUA_TNIL)
		return lua_remove(L, -2);
	lua_copy(L, -2, -1);
	lua_rawseti(L, -3, key);
}

/* Push the table of a type's fields by name. */
void ozl_push_fields(lua_State *L, struct lzone *owner, oz_type id)
{
	const struct oz_field *field;

	ozl_push_table(L, owner, ZONE_FIELDS);
	if (lua_rawgeti(L, -1, id) == LUA_TNIL) {
		lua_pop(L, 1);
		lua_newtable(L);
		ozl_push_table(L, owner, ZONE_PLAIN);
		for (uint32_t i = 0; id && (field = oz_type_field_nth(owner->zone, id, i)); i++) {
			if (lua_rawgetp(L, -1, field) == LUA_TNIL) {
				lua_pop(L, 1);
				lua_pushlightuserdata(L, (void *)field);
			}
			lua_setfield(L, -3, field->name);
		}
		lua_pop(L, 1);
		lua_pushvalue(L, -1);
		lua_rawseti(L, -3, id);
	}
	lua_remove(L, -2);
}

/* A stale ref gives a value that raises an error when it is used. */
void ozl_push_object(lua_State *L, struct lzone *owner, oz_ref ref)
{
	struct lobject *object;
	bool is_live;
	oz_type type;

	if (!(oz_handle)ref)
		return lua_pushnil(L);
	ozl_push_table(L, owner, ZONE_VALUES);
	object = lua_rawgeti(L, -1, (lua_Integer)ref) == LUA_TNIL ? NULL : lua_touserdata(L, -1);
	if (object && (object->ref == ref || !oz_ref_handle(owner->zone, ref)))
		return lua_remove(L, -2);
	lua_pop(L, 1);
	/* A restore has ended that value, and its ref has been given out again. */
	if (object) {
		lua_pushnil(L);
		lua_rawseti(L, -2, (lua_Integer)ref);
	}

	/* In this order, so that the type is that of the ref's own object. */
	type = ozl_type_of(owner->zone, (oz_handle)ref);
	is_live = oz_ref_handle(owner->zone, ref);
	type = is_live ? type : 0;

	object = ozl_new_value(L, owner, sizeof(*object), OBJECT_FIELDS, OBJECT_CLASS);
	*object = (struct lobject){ owner, ref, type ? oz_type_get(owner->zone, type) : NULL, type };
	ozl_push_fields(L, owner, type);
	lua_setiuservalue(L, -2, OBJECT_FIELDS);
	if (is_live)
		remember(L, (lua_Integer)ref);
	lua_remove(L, -2);
}

/* Pushes nothing unless a program's live object starts at @handle. */
bool ozl_push_object_at(lua_State *L, struct lzone *owner, oz_handle handle)
{
	oz_ref ref = oz_ref_of(owner->zone, handle);

	if (!ref || oz_type_of(owner->zone, handle) >= (int32_t)OZ_TYPE_LIBRARY)
		return false;
	ozl_push_object(L, owner, ref);
	return true;
}

struct lobject *ozl_check_own(lua_State *L, int index, struct lzone *owner)
{
	struct lobject *object = luaL_checkudata(L, index, OBJECT_CLASS);

	luaL_argcheck(L, object->owner == owner, index, "it belongs to another zone");
	return object;
}

/* A live object of @owner. */
struct lobject *ozl_check_object(lua_State *L, int index, struct lzone *owner)
{
	struct lobject *object = ozl_check_own(L, index, owner);

	if (!oz_ref_handle(owner->zone, object->ref))
		ozl_raise_last(L);
	return object;
}

void ozl_raise_no_field(lua_State *L, const struct oz_type_info *type, int key)
{
	if (!type)
		ozl_raise(L, "this object has no type, and so no fields");
	ozl_raise(L, "type '%s' has no field '%s'", type->name,
		  lua_isstring(L, key) ? lua_tostring(L, key) : luaL_typename(L, key));
}

void ozl_push_symbol(lua_State *L, struct lzone *owner, oz_symbol symbol)
{
	lua_Integer key = (lua_Integer)symbol << 32;

	if (!symbol)
		return lua_pushnil(L);
	ozl_push_table(L, owner, ZONE_VALUES);
	if (lua_rawgeti(L, -1, key) == LUA_TNIL) {
		struct lsymbol value = { owner, oz_link_symbol(owner->zone, symbol) };

		if (!value.info)
			ozl_raise_last(L);
		lua_pop(L, 1);
		*(struct lsymbol *)ozl_new_value(L, owner, sizeof(value), 1, SYMBOL_CLASS) = value;
		remember(L, key);
	}
	lua_remove(L, -2);
}
