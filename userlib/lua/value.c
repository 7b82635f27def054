// SPDX-License-Identifier: MIT
/* Single values of each kind, to and from Lua. Nothing is coerced, rounded to an integer or cut. */
#include <float.h>
#include <math.h>

#include "binding.h"

static const char *const axes[] = { "x", "y", "z" };

static void push_vector(lua_State *L, const struct oz_vec3 *vector)
{
	const float parts[] = { vector->x, vector->y, vector->z };

	lua_createtable(L, 0, 3);
	for (int axis = 0; axis < 3; axis++) {
		lua_pushnumber(L, parts[axis]);
		lua_setfield(L, -2, axes[axis]);
	}
}

void ozl_push_value(lua_State *L, struct lzone *owner, uint32_t kind, const union oz_value *value)
{
	switch (kind) {
	case OZ_I8:
		return lua_pushinteger(L, value->i8);
	case OZ_U8:
		return lua_pushinteger(L, value->u8);
	case OZ_I16:
		return lua_pushinteger(L, value->i16);
	case OZ_U16:
		return lua_pushinteger(L, value->u16);
	case OZ_I32:
		return lua_pushinteger(L, value->i32);
	case OZ_U32:
		return lua_pushinteger(L, value->u32);
	case OZ_I64:
	case OZ_U64:
		return lua_pushinteger(L, value->i64);
	case OZ_FLOAT:
		return lua_pushnumber(L, value->f32);
	case OZ_DOUBLE:
		return lua_pushnumber(L, value->f64);
	case OZ_BOOL:
		return lua_pushboolean(L, value->flag);
	case OZ_VEC3:
		return push_vector(L, &value->vec3);
	case OZ_STRING:
		return (void)lua_pushstring(L, value->string);
	case OZ_HANDLE:
		if (!value->handle)
			lua_pushnil(L);
		else if (!ozl_push_object_at(L, owner, value->handle))
			lua_pushinteger(L, value->handle);
		return;
	case OZ_REF:
		return ozl_push_object(L, owner, value->ref);
	default:
		return ozl_push_symbol(L, owner, value->function);
	}
}

static __attribute__((noreturn)) void raise_type(lua_State *L, const struct slot *slot, int index,
						 const char *wanted)
{
	const char *given = luaL_typename(L, index);

	if (lua_type(L, index) == LUA_TUSERDATA && luaL_getmetafield(L, index, "__name") == LUA_TSTRING)
		given = lua_tostring(L, -1);
	ozl_raise_at(L, slot, "takes %s, not %s", wanted, given);
}

static lua_Integer check_integer(lua_State *L, const struct slot *slot, uint32_t kind, int index)
{
	lua_Integer value;
	int is_whole;

	if (lua_type(L, index) != LUA_TNUMBER)
		raise_type(L, slot, index, "an integer");
	value = lua_tointegerx(L, index, &is_whole);
	if (!is_whole)
		ozl_raise_at(L, slot, "takes an integer, not %.14g", lua_tonumber(L, index));
	if (!ozl_fits(kind, value))
		ozl_raise_at(L, slot, "is %s, from %lld to %lld: %lld is out of range",
			     oz_kind_name(kind), ozl_ranges[kind][0], ozl_ranges[kind][1], value);
	return value;
}

static lua_Number check_number(lua_State *L, const struct slot *slot, int index)
{
	if (lua_type(L, index) != LUA_TNUMBER)
		raise_type(L, slot, index, "a number");
	return lua_tonumber(L, index);
}

static float check_float(lua_State *L, const struct slot *slot, int index)
{
	lua_Number number = check_number(L, slot, index);

	if (isfinite(number) && fabs(number) > FLT_MAX)
		ozl_raise_at(L, slot, "is float: %g is out of range", number);
	return (float)number;
}

static struct oz_vec3 check_vector(lua_State *L, const struct slot *slot, int index)
{
	const struct slot *part = ozl_test_part(L, index);
	struct oz_vec3 vector;
	float parts[3];

	if (part && part->field->kind == OZ_VEC3 && (part->index || !part->field->count)) {
		memcpy(&vector, ozl_address(L, part), sizeof(vector));
		return vector;
	}
	if (!lua_istable(L, index))
		raise_type(L, slot, index, "a vector");
	for (int axis = 0; axis < 3; axis++) {
		if (ozl_get(L, index, axes[axis]) == LUA_TNIL) {
			lua_pop(L, 1);
			if (lua_rawgeti(L, index, axis + 1) == LUA_TNIL)
				ozl_raise_at(L, slot, "takes a vector, and this table has no %s", axes[axis]);
		}
		parts[axis] = check_float(L, slot, lua_gettop(L));
		lua_pop(L, 1);
	}
	return (struct oz_vec3){ parts[0], parts[1], parts[2] };
}

static const char *check_string(lua_State *L, const struct slot *slot, int index)
{
	const char *string;
	size_t length;

	if (lua_type(L, index) != LUA_TSTRING)
		raise_type(L, slot, index, "a string");
	string = lua_tolstring(L, index, &length);
	if (strlen(string) != length)
		ozl_raise_at(L, slot, "cannot hold a NUL");
	return string;
}

/* A table's nil is no value at all, so in a container, false stands for it too. */
static bool is_null(lua_State *L, const struct slot *slot, int index)
{
	return slot->place ? !lua_toboolean(L, index) : lua_isnil(L, index);
}

static oz_ref check_ref(lua_State *L, const struct slot *slot, int index, const char *wanted)
{
	const struct lobject *object = luaL_testudata(L, index, OBJECT_CLASS);

	if (is_null(L, slot, index))
		return 0;
	if (!object)
		raise_type(L, slot, index, wanted);
	if (object->owner != slot->owner)
		ozl_raise_at(L, slot, "cannot take an object of another zone");
	/* table.remove() has to be able to move an element whose ref has gone stale. */
	if (!(slot->place && slot->field->kind == OZ_REF) && !oz_ref_handle(slot->owner->zone, object->ref))
		ozl_raise_at(L, slot, "cannot take an object that has been freed");
	return object->ref;
}

static oz_handle check_handle(lua_State *L, const struct slot *slot, int index)
{
	oz_handle handle;

	if (lua_type(L, index) != LUA_TNUMBER)
		return (oz_handle)check_ref(L, slot, index, "an object, a handle or nil");
	handle = (oz_handle)check_integer(L, slot, OZ_U32, index);
	if (handle && !oz_ptr(slot->owner->zone, handle))
		ozl_raise_at(L, slot, "takes a handle, and %#x is outside the zone", handle);
	return handle;
}

static oz_symbol check_function(lua_State *L, const struct slot *slot, int index)
{
	const struct lsymbol *symbol = luaL_testudata(L, index, SYMBOL_CLASS);

	if (is_null(L, slot, index))
		return 0;
	if (!symbol)
		raise_type(L, slot, index, "what zone:import() returns, or nil");
	if (symbol->owner != slot->owner || symbol->info->is_variable)
		ozl_raise_at(L, slot, "takes a function of its own zone");
	return symbol->info->symbol;
}

/* @index is positive. A string stays Lua's. */
union oz_value ozl_check_value(lua_State *L, const struct slot *slot, uint32_t kind, int index)
{
	switch (kind) {
	case OZ_FLOAT:
		return (union oz_value){ .f32 = check_float(L, slot, index) };
	case OZ_DOUBLE:
		return (union oz_value){ .f64 = check_number(L, slot, index) };
	case OZ_BOOL:
		if (!lua_isboolean(L, index))
			raise_type(L, slot, index, "a boolean");
		return (union oz_value){ .flag = (uint8_t)lua_toboolean(L, index) };
	case OZ_VEC3:
		return (union oz_value){ .vec3 = check_vector(L, slot, index) };
	case OZ_STRING:
		return (union oz_value){ .string = check_string(L, slot, index) };
	case OZ_HANDLE:
		return (union oz_value){ .handle = check_handle(L, slot, index) };
	case OZ_REF:
		return (union oz_value){ .ref = check_ref(L, slot, index, "an object or nil") };
	case OZ_FUNCTION:
		return (union oz_value){ .function = check_function(L, slot, index) };
	default:
		/* Little-endian, so this sets the narrower members too. */
		return (union oz_value){ .i64 = check_integer(L, slot, kind, index) };
	}
}

/* Fixed sizes make each copy one load or store, which other processes see whole. */
static inline void copy_value(void *to, const void *from, uint32_t size)
{
	if (size == 4)
		memcpy(to, from, 4);
	else if (size == 8)
		memcpy(to, from, 8);
	else if (size == 1)
		memcpy(to, from, 1);
	else if (size == 2)
		memcpy(to, from, 2);
	else
		memcpy(to, from, sizeof(struct oz_vec3));
}

/* Push what @slot holds, which is one value and has none inside it. */
void ozl_read_one(lua_State *L, const struct slot *slot)
{
	const struct oz_field *field = slot->field;
	const char *bytes = ozl_address(L, slot);
	union oz_value value;
	size_t length;

	if (field->kind == OZ_TEXT) {
		bytes = oz_text_get(slot->owner->zone, (const struct oz_text *)bytes, &length);
		ozl_check_call(L, slot, bytes);
		lua_pushlstring(L, bytes, length);
	} else if (field->kind == OZ_STRING) {
		lua_pushlstring(L, bytes, strnlen(bytes, field->size));
	} else {
		copy_value(&value, bytes, field->size);
		ozl_push_value(L, slot->owner, field->kind, &value);
	}
}

/* It writes @bytes only once the value is known to fit. */
static inline void encode_one(lua_State *L, const struct slot *slot, int index, void *bytes)
{
	const struct oz_field *field = slot->field;
	union oz_value value = ozl_check_value(L, slot, field->kind, index);

	if (field->kind != OZ_STRING)
		return copy_value(bytes ?: ozl_address_to_write(L, slot), &value, field->size);

	/* C code may count on the NUL. */
	if (strlen(value.string) >= field->size)
		ozl_raise_at(L, slot, "holds at most %u bytes, not %zu", field->size - 1,
			     strlen(value.string));
	strncpy(bytes ?: ozl_address_to_write(L, slot), value.string, field->size);
}

/* Elements that a table leaves out become zeros. */
static void encode_array(lua_State *L, const struct slot *slot, int index, char *bytes)
{
	const struct slot *part = luaL_testudata(L, index, PART_CLASS);
	const struct oz_field *field = slot->field;

	if (part && part->owner == slot->owner && ozl_is_array(part) && part->field->kind == field->kind &&
	    part->field->size == field->size && part->field->count == field->count)
		return (void)memcpy(bytes, ozl_address(L, part), (size_t)field->count * field->size);
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, or an array like itself, not %s",
			     luaL_typename(L, index));

	memset(bytes, 0, (size_t)field->count * field->size);
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
		struct slot element = ozl_element(L, *slot, -2);

		encode_one(L, &element, lua_gettop(L), bytes + (element.at - slot->at));
	}
}

/* Convert the value at the positive @index into private memory. */
void ozl_encode(lua_State *L, const struct slot *slot, int index, void *bytes)
{
	if (ozl_is_array(slot))
		encode_array(L, slot, index, bytes);
	else
		encode_one(L, slot, index, bytes);
}

static void write_text(lua_State *L, const struct slot *slot, int index)
{
	const char *text;
	size_t length;

	if (lua_type(L, index) != LUA_TSTRING)
		ozl_raise_at(L, slot, "takes a string, not %s", luaL_typename(L, index));
	text = lua_tolstring(L, index, &length);
	ozl_check_call(L, slot, !oz_text_set(slot->owner->zone, ozl_address(L, slot), text, length));
}

void ozl_write_one(lua_State *L, const struct slot *slot, int index)
{
	ozl_check_writable(L, slot);
	if (slot->field->kind == OZ_TEXT)
		write_text(L, slot, index);
	else
		encode_one(L, slot, index, NULL);
}
