// SPDX-License-Identifier: MIT
/* What scripts can do with an object. It has no methods, so that a field can have any name. */
#include <stdio.h>

#include "binding.h"

static lua_Integer length_of(const struct lobject *array)
{
	struct oz_zone *zone = array->owner->zone;

	return oz_size_of(zone, (oz_handle)array->ref) / oz_type_get(zone, array->type->element)->size;
}

/* The element of an @array of objects that the value at @index picks. */
static struct slot element_of(lua_State *L, const struct lobject *array, int index)
{
	struct oz_zone *zone = array->owner->zone;
	lua_Integer number = ozl_is_number(L, index) ? lua_tointeger(L, index) : 0;
	struct slot slot = { array->owner, "element", array->type->name, .ref = array->ref, .number = number };

	if (number < 1 || number > length_of(array))
		ozl_raise(L, "this %s has elements 1 to %lld, and no %s", array->type->name, length_of(array),
			  lua_isstring(L, index) ? lua_tostring(L, index) : luaL_typename(L, index));
	slot.value = ozl_cursor_on(zone, OZ_STRUCT_OF(array->type->element), NULL);
	slot.value.address = oz_ptr(zone, (oz_handle)array->ref + (uint32_t)(number - 1) * slot.value.size);
	return slot;
}

static bool is_array(const struct lobject *object)
{
	return object->type && object->type->element;
}

/* The field of @object, at @index, that the next value names. It leaves two values on the stack. */
static inline struct slot field_of(lua_State *L, const struct lobject *object, int index)
{
	const struct oz_field *field;

	lua_getiuservalue(L, index, OBJECT_FIELDS);
	lua_pushvalue(L, index + 1);
	lua_rawget(L, -2);
	field = lua_touserdata(L, -1);
	if (!field) {
		ozl_check_object(L, index, object->owner);
		if (is_array(object))
			return element_of(L, object, index + 1);
		ozl_raise_no_field(L, object->type, index + 1);
	}
	return ozl_slot(object->owner, object->ref,
			oz_ptr(object->owner->zone, (oz_handle)object->ref), field);
}

/* An object at @index, and a field's name after it. */
struct slot ozl_check_field(lua_State *L, int index, struct lzone *owner)
{
	luaL_checkany(L, index + 1);
	return field_of(L, ozl_check_object(L, index, owner), index);
}

/* For a metamethod, whose upvalue is the class. That saves looking it up by name. */
static inline const struct lobject *check_self(lua_State *L)
{
	const struct lobject *object = lua_touserdata(L, 1);

	if (!object || !lua_getmetatable(L, 1) || !lua_rawequal(L, -1, lua_upvalueindex(1)))
		object = luaL_checkudata(L, 1, OBJECT_CLASS);
	ozl_open_zone(L, object->owner);
	return object;
}

static int object_index(lua_State *L)
{
	const struct lobject *object = check_self(L);
	struct slot slot;

	/* ipairs() reads one past the end. */
	if (is_array(object) && lua_isinteger(L, 2) &&
	    lua_tointeger(L, 2) == length_of(ozl_check_object(L, 1, object->owner)) + 1)
		return 0;
	slot = field_of(L, object, 1);
	ozl_read(L, &slot);
	return 1;
}

static int object_length(lua_State *L)
{
	const struct lobject *object = ozl_check_object(L, 1, check_self(L)->owner);

	luaL_argcheck(L, is_array(object), 1, "only an array of objects has a length");
	lua_pushinteger(L, length_of(object));
	return 1;
}

static int object_newindex(lua_State *L)
{
	struct slot slot = field_of(L, check_self(L), 1);

	ozl_write(L, &slot, 3);
	return 0;
}

/* Replace the key on top, which is at index 2, with the one that follows it. */
static bool next_key(lua_State *L, const struct lobject *object)
{
	lua_Integer number = lua_tointeger(L, 2);

	if (is_array(object)) {
		if (number >= length_of(object))
			return false;
		lua_pushinteger(L, number + 1);
		lua_replace(L, 2);
		return true;
	}
	lua_getiuservalue(L, 1, OBJECT_FIELDS);
	lua_insert(L, 2);
	if (!lua_next(L, 2))
		return false;
	lua_remove(L, 2);
	return true;
}

static int object_next(lua_State *L)
{
	const struct lobject *object = luaL_checkudata(L, 1, OBJECT_CLASS);
	struct slot slot;

	ozl_open_zone(L, object->owner);
	ozl_check_object(L, 1, object->owner);
	do {
		lua_settop(L, 2);
		if (!next_key(L, object))
			return 0;
		slot = field_of(L, object, 1);
	} while (!ozl_is_selected(L, &slot));
	lua_settop(L, 2);
	ozl_read(L, &slot);
	return 2;
}

static int object_pairs(lua_State *L)
{
	lua_pushcfunction(L, object_next);
	lua_pushvalue(L, 1);
	return 2;
}

static int object_tostring(lua_State *L)
{
	const struct lobject *object = luaL_checkudata(L, 1, OBJECT_CLASS);
	bool is_live = object->owner->zone && oz_ref_handle(object->owner->zone, object->ref);
	char text[4 * OZ_NAME_MAX + 32];
	char *name = oz_printable(!is_live ? "gone" : object->type ? object->type->name : "object");

	snprintf(text, sizeof(text), "%s: %#x", name ?: "", (oz_handle)object->ref);
	free(name);
	lua_pushstring(L, text);
	return 1;
}

/* A value that a finalizer has kept is no longer the only one for its object. */
static int object_equal(lua_State *L)
{
	const struct lobject *left = luaL_testudata(L, 1, OBJECT_CLASS);
	const struct lobject *right = luaL_testudata(L, 2, OBJECT_CLASS);

	lua_pushboolean(L, left && right && left->owner == right->owner && left->ref == right->ref);
	return 1;
}

const luaL_Reg ozl_object_metamethods[] = {
	{ "__index", object_index }, { "__newindex", object_newindex }, { "__pairs", object_pairs },
	{ "__tostring", object_tostring }, { "__eq", object_equal }, { "__len", object_length }, { NULL, NULL },
};

/* Whether each field can be filled by itself, in private memory. */
static bool is_flat(struct oz_zone *zone, oz_type id)
{
	const struct oz_type_info *type;

	for (; id; id = type->parent) {
		type = oz_type_get(zone, id);
		for (const struct oz_field *field = type->fields; field < type->fields + type->field_count; field++) {
			if (!ozl_is_flat(field->kind) || field->choice || (field->count && field->detail))
				return false;
		}
	}
	return true;
}

/* A new object's contents, from the table or nil at @index. They stay on the stack. */
struct contents ozl_check_contents(lua_State *L, int index, struct lzone *owner, oz_type id)
{
	const struct oz_type_info *type = oz_type_get(owner->zone, id);
	char *bytes;

	if (type->flags & OZ_IMPLICIT)
		ozl_raise(L, "type '%s' is the library's own: for an array, use zone:new_array()", type->name);
	if (lua_isnoneornil(L, index)) {
		if (!(type->flags & OZ_HAS_DEFAULTS))
			return (struct contents){ owner, id, NULL, 0 };
		lua_newtable(L);
		return (struct contents){ owner, id, NULL, lua_gettop(L) };
	}
	if (!luaL_testudata(L, index, PART_CLASS))
		luaL_checktype(L, index, LUA_TTABLE);
	ozl_resolve(L, &(struct slot){ owner, "field", type->name, .value = ozl_cursor_on(owner->zone, OZ_STRUCT_OF(id), owner) }, index);
	if (!lua_istable(L, index) || type->flags & OZ_HAS_DEFAULTS || !is_flat(owner->zone, id) || ozl_is_copy(L, index)) {
		ozl_push_plain(L, index);
		return (struct contents){ owner, id, NULL, lua_gettop(L) };
	}
	bytes = memset(lua_newuserdatauv(L, type->size, 0), 0, type->size);
	ozl_push_fields(L, owner, id);
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 2)) {
		const struct oz_field *field;
		struct slot slot;

		lua_pushvalue(L, -2);
		lua_rawget(L, -4);
		field = lua_touserdata(L, -1);
		if (!field)
			ozl_raise_no_field(L, type, -3);
		slot = ozl_slot(owner, 0, bytes, field);
		if (!ozl_is_lock(&slot.value))
			ozl_encode(L, &slot, lua_gettop(L) - 1, &slot.value);
	}
	return (struct contents){ owner, id, bytes, 0 };
}

/* This raises no error. After a failure, one is on the stack. */
bool ozl_put_contents(lua_State *L, const struct contents *contents, void *object)
{
	struct oz_zone *zone = contents->owner->zone;
	const struct oz_type_info *type = oz_type_get(zone, contents->type);
	struct slot whole = { .owner = contents->owner, .noun = "field", .name = type->name };

	if (contents->bytes)
		memcpy(object, contents->bytes, type->size);
	if (!contents->table)
		return true;
	whole.value = ozl_cursor_on(zone, OZ_STRUCT_OF(contents->type), object);
	whole.ref = oz_ref_of(zone, oz_handle_of(zone, object));
	lua_pushvalue(L, contents->table);
	return ozl_try_fill(L, &whole);
}

/* Takes the zone and the address of a ref. */
static int push_new(lua_State *L)
{
	ozl_push_object(L, lua_touserdata(L, 1), *(oz_ref *)lua_touserdata(L, 2));
	return 1;
}

/* Make a value of the new object @ref, unless it could not be filled. An error is then on the stack. */
static int finish_new(lua_State *L, struct lzone *owner, oz_ref ref, bool is_filled)
{
	if (is_filled) {
		/* If Lua has no room for the value, the script could never free the object. */
		lua_pushvalue(L, 1);
		lua_pushlightuserdata(L, &ref);
		if (ozl_try(L, push_new, 2, 1) == LUA_OK)
			return 1;
	}
	oz_ref_destroy(owner->zone, ref);
	return lua_error(L);
}

static const char *const lives[] = { "unowned", "owned", NULL };

static int zone_new(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	oz_type type = ozl_check_type(L, 2, owner);
	oz_arena arena = lua_type(L, 4) == LUA_TNUMBER ? ozl_check_arena(L, 4) : 0;
	bool is_owned = !arena && luaL_checkoption(L, 4, lives[0], lives);
	struct contents contents = ozl_check_contents(L, 3, owner, type);
	oz_handle object = arena ? oz_arena_type_alloc(owner->zone, arena, type) :
				   oz_type_alloc(owner->zone, type, is_owned ? OZ_OWNED : 0);
	oz_ref ref = object ? oz_ref_of(owner->zone, object) : 0;

	if (!ref)
		ozl_raise_last(L);
	return finish_new(L, owner, ref, ozl_put_contents(L, &contents, oz_ptr(owner->zone, object)));
}

static int zone_new_array(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	oz_type type = ozl_check_type(L, 2, owner);
	lua_Integer count = luaL_checkinteger(L, 3);
	bool is_owned = luaL_checkoption(L, 4, lives[0], lives), is_filled = true;
	struct slot whole = { .owner = owner, .noun = "element", .name = oz_type_get(owner->zone, type)->name };
	oz_handle object;

	luaL_argcheck(L, count >= 0 && count <= UINT32_MAX, 3, "no array has so many elements");
	lua_newtable(L);
	object = oz_type_alloc_array(owner->zone, type, (size_t)count, is_owned ? OZ_OWNED : 0);
	whole.ref = object ? oz_ref_of(owner->zone, object) : 0;
	if (!whole.ref)
		ozl_raise_last(L);
	if (count && oz_type_get(owner->zone, type)->flags & OZ_HAS_DEFAULTS && !oz_cursor_open(owner->zone, object, &whole.value))
		is_filled = ozl_try_fill(L, &whole);
	return finish_new(L, owner, whole.ref, is_filled);
}

static int zone_free(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);

	if (!lua_isnil(L, 2) && oz_ref_destroy(owner->zone, ozl_check_own(L, 2, owner)->ref))
		ozl_raise_last(L);
	return 0;
}

static int zone_alive(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);

	lua_pushboolean(L, !lua_isnil(L, 2) && oz_ref_handle(owner->zone, ozl_check_own(L, 2, owner)->ref));
	return 1;
}

static int zone_object(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	lua_Integer handle = luaL_checkinteger(L, 2);

	if (handle != (oz_handle)handle || !ozl_push_object_at(L, owner, (oz_handle)handle))
		lua_pushnil(L);
	return 1;
}

static int zone_handle(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	struct slot field, slot;

	lua_settop(L, 4);
	if (lua_isnil(L, 3)) {
		ozl_push_handle(L, owner, (oz_handle)ozl_check_object(L, 2, owner)->ref);
		return 1;
	}
	field = ozl_check_field(L, 2, owner);
	if (!lua_isnil(L, 4) && !field.value.count)
		ozl_raise_at(L, &field, "is not an array");
	slot = lua_isnil(L, 4) ? field : ozl_check_inner(L, &field, 4);
	ozl_push_handle(L, owner, oz_handle_of(owner->zone, ozl_cursor(L, &slot).address));
	return 1;
}

struct listing {
	lua_State *L;
	struct oz_zone *zone;
	lua_Integer count;
};

/* The library holds nothing during a visit, so an error may leave from here. */
static int list_object(oz_handle object, void *arg)
{
	struct listing *listing = arg;

	ozl_push_bits(listing->L, oz_ref_of(listing->zone, object));
	lua_rawseti(listing->L, -2, ++listing->count);
	return 0;
}

/* Its upvalues are the zone, a list of refs, and how many of them are done. */
static int next_listed(lua_State *L)
{
	struct lzone *owner = lua_touserdata(L, lua_upvalueindex(1));
	lua_Integer done = lua_tointeger(L, lua_upvalueindex(3));
	struct oz_zone *zone = ozl_open_zone(L, owner);
	oz_ref ref;

	do {
		if (lua_rawgeti(L, lua_upvalueindex(2), ++done) == LUA_TNIL)
			return 0;
		ref = ozl_to_bits(L, -1);
		lua_pop(L, 1);
	} while (!oz_ref_handle(zone, ref));

	lua_pushinteger(L, done);
	lua_replace(L, lua_upvalueindex(3));
	ozl_push_object(L, owner, ref);
	return 1;
}

static int zone_objects(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	oz_type type = lua_isnoneornil(L, 2) ? 0 : ozl_check_type(L, 2, owner);

	lua_settop(L, 1);
	lua_newtable(L);
	if (oz_object_foreach(owner->zone, type, list_object, &(struct listing){ L, owner->zone, 0 }))
		ozl_raise_last(L);
	lua_pushinteger(L, 0);
	lua_pushcclosure(L, next_listed, 3);
	return 1;
}

const luaL_Reg ozl_object_methods[] = {
	{ "new", zone_new }, { "free", zone_free }, { "alive", zone_alive }, { "object", zone_object },
	{ "objects", zone_objects }, { "new_array", zone_new_array }, { "handle", zone_handle }, { NULL, NULL },
};
