// SPDX-License-Identifier: MIT
/* Defining and describing types, which scripts know by name. */
#include "binding.h"

oz_type ozl_check_type(lua_State *L, int index, struct lzone *owner)
{
	oz_type type = oz_type_find(owner->zone, ozl_check_text(L, index, "a type's name"));

	if (!type)
		ozl_raise_last(L);
	return type;
}

/* As oz_field_parse() reads it. */
const char *ozl_push_kind(lua_State *L, const struct oz_cursor *value)
{
	char kind[OZ_NAME_MAX + 16];

	oz_kind_format(value->zone, value->kind, kind, sizeof(kind));
	lua_pushstring(L, kind);
	lua_pushfstring(L, value->count ? "[%I]" : "", (lua_Integer)value->count);
	lua_pushfstring(L, value->kind == OZ_STRING ? "[%I]" : "", (lua_Integer)value->size);
	lua_concat(L, 3);
	return lua_tostring(L, -1);
}

static uint32_t opt_bytes(lua_State *L, int table, const char *key, uint32_t otherwise)
{
	int is_whole, type = ozl_get(L, table, key);
	lua_Integer bytes = lua_tointegerx(L, -1, &is_whole);

	lua_pop(L, 1);
	if (type == LUA_TNIL)
		return otherwise;
	if (!is_whole || bytes < 0 || bytes >= OZ_AUTO)
		ozl_raise(L, "'%s' must be a number of bytes, below 4 GiB", key);
	return (uint32_t)bytes;
}

/* A key that would be passed over in silence is a mistake. */
static void check_keys(lua_State *L, int table, lua_Integer count, const char *const *named,
		       const char *advice)
{
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		bool is_known = lua_isinteger(L, -2) && lua_tointeger(L, -2) >= 1 &&
				lua_tointeger(L, -2) <= count;

		for (const char *const *key = named; *key && lua_type(L, -2) == LUA_TSTRING; key++)
			is_known |= !strcmp(*key, lua_tostring(L, -2));
		if (!is_known)
			ozl_raise(L, "unexpected key '%s': %s",
				  lua_isstring(L, -2) ? lua_tostring(L, -2) : luaL_typename(L, -2), advice);
	}
}

/* Pops a field's table. Its name goes into the table below, where no finalizer can take it away. */
static void check_field(lua_State *L, struct oz_zone *zone, struct oz_field *field, lua_Integer number)
{
	static const char advice[] = "a field is like { \"health\", \"i32\" }, with an optional offset";
	int table = lua_gettop(L);

	if (!lua_istable(L, table))
		ozl_raise(L, "field %lld is %s: %s", number, luaL_typename(L, table), advice);
	check_keys(L, table, 2, (const char *const[]){ "offset", NULL }, advice);
	*field = (struct oz_field){ .offset = opt_bytes(L, table, "offset", OZ_AUTO) };

	lua_rawgeti(L, table, 1);
	field->name = ozl_check_text(L, -1, "a field's name");
	lua_rawseti(L, table - 1, number);

	lua_rawgeti(L, table, 2);
	if (oz_field_parse(zone, ozl_check_text(L, -1, "a field's kind"), field))
		ozl_raise(L, "field '%s': %s", field->name, oz_last_error());
	lua_pop(L, 2);
}

static int zone_define(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const char *name = ozl_check_text(L, 2, "a type's name");
	struct oz_field *fields;
	lua_Unsigned count;
	oz_type parent;

	luaL_checktype(L, 3, LUA_TTABLE);
	count = lua_rawlen(L, 3);
	if (count > OZ_TYPE_MAX_FIELDS)
		ozl_raise(L, "type '%s' has more than %d fields", name, OZ_TYPE_MAX_FIELDS);
	check_keys(L, 3, (lua_Integer)count, (const char *const[]){ "extends", "size", NULL },
		   "list the fields in order, like { { \"health\", \"i32\" }, { \"name\", \"string[16]\" } }");
	parent = ozl_get(L, 3, "extends") == LUA_TNIL ? 0 : ozl_check_type(L, -1, owner);

	fields = lua_newuserdatauv(L, (size_t)count * sizeof(*fields), 0);
	lua_newtable(L);
	for (lua_Integer i = 0; i < (lua_Integer)count; i++) {
		lua_rawgeti(L, 3, i + 1);
		check_field(L, owner->zone, &fields[i], i + 1);
	}
	if (!oz_type_register(owner->zone, name, opt_bytes(L, 3, "size", 0), parent, fields, (size_t)count))
		ozl_raise_last(L);
	lua_settop(L, 2);
	return 1;
}

/* In the form that zone:define() takes. */
static int zone_type(lua_State *L)
{
	struct oz_zone *zone = ozl_check_zone(L)->zone;
	oz_type id = oz_type_find(zone, ozl_check_text(L, 2, "a type's name"));
	const struct oz_type_info *type = id ? oz_type_get(zone, id) : NULL;

	if (!type)
		return ozl_fail(L);
	lua_createtable(L, (int)type->field_count, 2);
	lua_pushinteger(L, type->size);
	lua_setfield(L, -2, "size");
	lua_pushstring(L, type->parent ? oz_type_get(zone, type->parent)->name : NULL);
	lua_setfield(L, -2, "extends");

	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct oz_field *field = &type->fields[i];

		lua_createtable(L, 2, 1);
		lua_pushstring(L, field->name);
		lua_rawseti(L, -2, 1);
		ozl_push_kind(L, &(struct oz_cursor){ zone, NULL, field->kind, field->size,
						      field->count, 0 });
		lua_rawseti(L, -2, 2);
		lua_pushinteger(L, field->offset);
		lua_setfield(L, -2, "offset");
		lua_rawseti(L, -2, i + 1);
	}
	return 1;
}

static int zone_type_of(lua_State *L)
{
	const struct oz_type_info *type = ozl_check_object(L, 2, ozl_check_zone(L))->type;

	lua_pushstring(L, type ? type->name : NULL);
	return 1;
}

const luaL_Reg ozl_type_methods[] = {
	{ "define", zone_define }, { "type", zone_type }, { "type_of", zone_type_of }, { NULL, NULL },
};
