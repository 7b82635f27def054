// SPDX-License-Identifier: MIT
/* Defining and describing types, which scripts know by name. */
#include <stdio.h>

#include "binding.h"

oz_type ozl_check_type(lua_State *L, int index, struct lzone *owner)
{
	oz_type type = oz_type_find(owner->zone, ozl_check_text(L, index, "a type's name"));

	if (!type)
		ozl_raise_last(L);
	return type;
}

/* Its least description, as oz_field_parse() reads it. */
const char *ozl_push_kind(lua_State *L, const struct oz_cursor *value)
{
	char kind[OZ_NAME_MAX + 48];

	oz_kind_format(value->zone, value->kind, kind, OZ_NAME_MAX + 16);
	if (value->count)
		sprintf(strchr(kind, '\0'), "[%u]", value->count);
	if (value->kind == OZ_STRING)
		sprintf(strchr(kind, '\0'), "[%u]", value->size);
	lua_pushstring(L, kind);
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

/* The stack of zone:define(), after the zone. */
enum { NAME = 2, LIST, FIELDS, STRINGS, DEFAULTS };

/* The string on top goes into STRINGS, where no finalizer can take it away. */
static const char *keep_text(lua_State *L, const char *what)
{
	const char *text = ozl_check_text(L, -1, what);

	lua_rawseti(L, STRINGS, (lua_Integer)lua_rawlen(L, STRINGS) + 1);
	return text;
}

/* Pops a field's table. */
static void check_field(lua_State *L, struct oz_field *field, lua_Integer number)
{
	static const char advice[] = "a field is like { \"health\", \"i32\" }, with an optional offset and default";
	int table = lua_gettop(L);

	if (!lua_istable(L, table))
		ozl_raise(L, "field %lld is %s: %s", number, luaL_typename(L, table), advice);
	ozl_check_keys(L, table, 2, (const char *const[]){ "offset", "default", NULL }, advice);
	*field = (struct oz_field){ .offset = opt_bytes(L, table, "offset", OZ_AUTO) };
	lua_rawgeti(L, table, 1);
	field->name = keep_text(L, "a field's name");
	lua_rawgeti(L, table, 2);
	field->text = keep_text(L, "a field's kind");
	if (ozl_get(L, table, "default") != LUA_TNIL) {
		ozl_push_plain(L, -1);
		lua_setfield(L, DEFAULTS, field->name);
	}
	lua_settop(L, table - 1);
}

/* A script that calls a field an integer sees an integer, even if another program knows it for an enum. */
static void keep_plain(lua_State *L, struct lzone *owner, oz_type type, const struct oz_field *field)
{
	struct oz_field *copy;

	ozl_push_table(L, owner, ZONE_PLAIN);
	/* Slots point to an earlier copy. */
	if (lua_rawgetp(L, -1, field) == LUA_TNIL) {
		ozl_push_fields(L, owner, type);
		copy = lua_newuserdatauv(L, sizeof(*copy), 0);
		*copy = *field;
		copy->detail = NULL;
		lua_pushvalue(L, -1);
		lua_rawsetp(L, -5, field);
		lua_setfield(L, -2, field->name);
	}
	lua_settop(L, DEFAULTS);
}

/* Note what the script has said of @given. Returns whether that holds a type that has defaults. */
static bool read_field(lua_State *L, struct lzone *owner, const struct oz_field *given, bool *is_plain)
{
	struct oz_field field = { .name = given->name };
	union oz_value room = { .u64 = 0 };
	struct slot slot;

	*is_plain = false;
	/* This fails for what only a whole type can have, such as a bit-field. */
	if (oz_field_parse(owner->zone, given->text, &field))
		return false;
	*is_plain = !field.text && field.kind != OZ_HANDLE && field.kind != OZ_REF &&
		    OZ_KIND_ELEMENT(field.kind) != OZ_HANDLE && OZ_KIND_ELEMENT(field.kind) != OZ_REF;
	slot = ozl_slot(owner, 0, &room, &field);
	if (ozl_get(L, DEFAULTS, field.name) != LUA_TNIL && ozl_is_flat(field.kind) && ozl_size(&slot.value) <= sizeof(room))
		ozl_encode(L, &slot, lua_gettop(L), &slot.value);
	lua_pop(L, 1);
	return OZ_KIND_BASE(field.kind) == OZ_STRUCT &&
	       oz_type_get(owner->zone, OZ_KIND_TYPE(field.kind))->flags & OZ_HAS_DEFAULTS;
}

static struct oz_type_spec check_spec(lua_State *L, struct lzone *owner)
{
	struct oz_type_spec spec = { .name = ozl_check_text(L, NAME, "a type's name") };

	luaL_checktype(L, LIST, LUA_TTABLE);
	if (lua_rawlen(L, LIST) > OZ_TYPE_MAX_FIELDS)
		ozl_raise(L, "type '%s' has more than %d fields", spec.name, OZ_TYPE_MAX_FIELDS);
	spec.count = (size_t)lua_rawlen(L, LIST);
	ozl_check_keys(L, LIST, (lua_Integer)spec.count, (const char *const[]){ "extends", "size", "padding", NULL },
		       "list the fields in order, like { { \"health\", \"i32\" }, { \"name\", \"string[16]\" } }");
	spec.size = opt_bytes(L, LIST, "size", 0);
	spec.parent = ozl_get(L, LIST, "extends") == LUA_TNIL ? 0 : ozl_check_type(L, -1, owner);
	if (ozl_get(L, LIST, "padding") != LUA_TNIL && !lua_isboolean(L, -1))
		ozl_raise(L, "'padding' must be true if the gaps between the fields hold nothing");
	spec.flags = lua_toboolean(L, -1) ? OZ_WHOLE : 0;
	if (spec.parent)
		spec.flags |= oz_type_get(owner->zone, spec.parent)->flags & OZ_HAS_DEFAULTS;
	lua_settop(L, LIST);
	return spec;
}

static int zone_define(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	struct oz_type_spec spec = check_spec(L, owner);
	struct oz_field *fields = lua_newuserdatauv(L, spec.count * (sizeof(*fields) + sizeof(bool)), 0);
	bool *is_plain = (bool *)(fields + spec.count);
	oz_type type;

	lua_newtable(L);
	lua_newtable(L);
	for (size_t i = 0; i < spec.count; i++) {
		lua_rawgeti(L, LIST, (lua_Integer)i + 1);
		check_field(L, &fields[i], (lua_Integer)i + 1);
		if (read_field(L, owner, &fields[i], &is_plain[i]))
			spec.flags |= OZ_HAS_DEFAULTS;
	}
	spec.fields = fields;
	spec.flags |= ozl_count_keys(L, DEFAULTS) ? OZ_HAS_DEFAULTS : 0;
	type = oz_type_define(owner->zone, &spec);
	if (!type)
		ozl_raise_last(L);

	for (size_t i = 0; i < spec.count; i++) {
		const struct oz_field *field = is_plain[i] ? oz_type_field(owner->zone, type, fields[i].name) : NULL;

		if (field && !field->choice)
			keep_plain(L, owner, type, field);
	}
	if (spec.flags & OZ_HAS_DEFAULTS) {
		ozl_push_table(L, owner, ZONE_DEFAULTS);
		lua_pushvalue(L, DEFAULTS);
		lua_setfield(L, -2, spec.name);
	}
	lua_settop(L, NAME);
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
	lua_pushboolean(L, (type->flags & OZ_WHOLE) != 0);
	lua_setfield(L, -2, "padding");

	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct oz_field *field = &type->fields[i];

		lua_createtable(L, 2, 1);
		lua_pushstring(L, field->name);
		lua_rawseti(L, -2, 1);
		if (field->text)
			lua_pushstring(L, field->text);
		else
			ozl_push_kind(L, &(struct oz_cursor){ zone, NULL, field->kind, field->size, field->count, 0, NULL });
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
