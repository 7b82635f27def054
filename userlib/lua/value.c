// SPDX-License-Identifier: MIT
/* Lua values to the cursor's scalars, and back. Nothing is coerced, rounded to an integer or cut. */
#include <float.h>
#include <limits.h>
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

void ozl_push_scalar(lua_State *L, struct lzone *owner, const struct oz_scalar *scalar)
{
	switch (scalar->form) {
	case OZ_FORM_REAL:
		return lua_pushnumber(L, scalar->as.real);
	case OZ_FORM_BOOL:
		return lua_pushboolean(L, scalar->as.bits != 0);
	case OZ_FORM_VEC3:
		return push_vector(L, &scalar->as.vec3);
	case OZ_FORM_BYTES:
		return (void)lua_pushlstring(L, scalar->as.bytes, (size_t)scalar->length);
	case OZ_FORM_HANDLE:
		if (!scalar->as.bits)
			lua_pushnil(L);
		else if (!ozl_push_object_at(L, owner, (oz_handle)scalar->as.bits))
			ozl_push_handle(L, owner, (oz_handle)scalar->as.bits);
		return;
	case OZ_FORM_REF:
		return ozl_push_object(L, owner, scalar->as.bits);
	case OZ_FORM_FUNCTION:
		return ozl_push_symbol(L, owner, (oz_symbol)scalar->as.bits);
	default:
		return lua_pushinteger(L, scalar->as.integer);
	}
}

/* Push a copy of what @slot has at @cursor. A struct, an array, a list or a map gives false. */
bool ozl_push_one(lua_State *L, const struct slot *slot, const struct oz_cursor *cursor)
{
	struct oz_scalar scalar;
	int form = oz_cursor_read(cursor, &scalar);

	if (form >= OZ_FORM_STRUCT)
		return false;
	ozl_check_call(L, slot, form >= 0);
	if (cursor->detail && oz_cursor_role(cursor) == OZ_ROLE_FLAGS)
		ozl_push_flags(L, cursor);
	else if (!cursor->detail || !ozl_push_enumerator(L, cursor, scalar.as.bits))
		ozl_push_scalar(L, slot->owner, &scalar);
	return true;
}

static __attribute__((noreturn)) void raise_type(lua_State *L, const struct slot *slot, int index,
						 const char *wanted)
{
	const char *given = luaL_typename(L, index);

	if (lua_type(L, index) == LUA_TUSERDATA && luaL_getmetafield(L, index, "__name") == LUA_TSTRING)
		given = lua_tostring(L, -1);
	ozl_raise_at(L, slot, "takes %s, not %s", wanted, given);
}

static __attribute__((noreturn, cold)) void raise_range(lua_State *L, const struct slot *slot,
							uint32_t kind, const struct oz_scalar *value)
{
	int bits = CHAR_BIT * (int)oz_kind_size(slot->owner->zone, kind);
	lua_Integer least;

	if (value->form == OZ_FORM_REAL)
		ozl_raise_at(L, slot, "is float: %g is out of range", value->as.real);
	/* Every Lua integer fits 64 bits, so there are fewer here. */
	least = value->form == OZ_FORM_SIGNED ? -(1LL << (bits - 1)) : 0;
	ozl_raise_at(L, slot, "is %s, from %lld to %lld: %lld is out of range", oz_kind_name(kind),
		     least, least + (1LL << bits) - 1, (lua_Integer)value->as.integer);
}

static lua_Integer check_integer(lua_State *L, const struct slot *slot, int index)
{
	lua_Integer value;
	int is_whole;

	if (!ozl_is_number(L, index))
		raise_type(L, slot, index, "an integer");
	value = lua_tointegerx(L, index, &is_whole);
	if (!is_whole)
		ozl_raise_at(L, slot, "takes an integer, not %.14g", lua_tonumber(L, index));
	return value;
}

static lua_Number check_number(lua_State *L, const struct slot *slot, int index)
{
	if (lua_type(L, index) == LUA_TNUMBER)
		return lua_tonumber(L, index);
	if (!ozl_is_boxed(L, index))
		raise_type(L, slot, index, "a number");
	if (!ozl_is_exact(lua_tointeger(L, index)))
		ozl_raise_at(L, slot, "takes a number, and would round %lld", lua_tointeger(L, index));
	return (lua_Number)lua_tointeger(L, index);
}

static float check_axis(lua_State *L, const struct slot *slot, int index)
{
	struct oz_scalar axis = { .as.real = check_number(L, slot, index), .form = OZ_FORM_REAL };

	if (isfinite(axis.as.real) && fabs(axis.as.real) > FLT_MAX)
		raise_range(L, slot, OZ_FLOAT, &axis);
	return (float)axis.as.real;
}

static struct oz_vec3 check_vector(lua_State *L, const struct slot *slot, int index)
{
	const struct slot *part = ozl_test_part(L, index);
	float parts[3];

	if (part && ozl_form(part) == OZ_FORM_VEC3) {
		struct oz_cursor cursor = ozl_cursor(L, part);
		struct oz_scalar vector;

		oz_cursor_read(&cursor, &vector);
		return vector.as.vec3;
	}
	if (!lua_istable(L, index))
		raise_type(L, slot, index, "a vector");
	for (int axis = 0; axis < 3; axis++) {
		if (ozl_get(L, index, axes[axis]) == LUA_TNIL) {
			lua_pop(L, 1);
			if (lua_rawgeti(L, index, axis + 1) == LUA_TNIL)
				ozl_raise_at(L, slot, "takes a vector, and this table has no %s", axes[axis]);
		}
		parts[axis] = check_axis(L, slot, lua_gettop(L));
		lua_pop(L, 1);
	}
	return (struct oz_vec3){ parts[0], parts[1], parts[2] };
}

static void check_bytes(lua_State *L, const struct slot *slot, int index, struct oz_scalar *scalar)
{
	size_t length;

	if (lua_type(L, index) != LUA_TSTRING)
		raise_type(L, slot, index, "a string");
	scalar->as.bytes = lua_tolstring(L, index, &length);
	scalar->length = length;
	if (slot->value.kind == OZ_STRING && strlen(scalar->as.bytes) != length)
		ozl_raise_at(L, slot, "cannot hold a NUL");
}

/* A table's nil is no value at all, so in a container, false stands for it too. */
static bool is_null(lua_State *L, const struct slot *slot, int index)
{
	return slot->is_contained ? !lua_toboolean(L, index) : lua_isnil(L, index);
}

static oz_ref check_ref(lua_State *L, const struct slot *slot, int index, const char *wanted)
{
	const struct lobject *object = luaL_testudata(L, index, OBJECT_CLASS);
	oz_ref ref;

	if (is_null(L, slot, index))
		return 0;
	if (!object)
		raise_type(L, slot, index, wanted);
	ref = object->owner == slot->owner ? object->ref : ozl_translate(L, slot, object->owner, object->ref, true);
	/* table.remove() has to be able to move an element whose ref has gone stale, and a snapshot may have any. */
	if (ref && !((slot->is_contained || object->owner != slot->owner) && slot->value.kind == OZ_REF) &&
	    !oz_ref_handle(slot->owner->zone, ref))
		ozl_raise_at(L, slot, "cannot take an object that has been freed");
	return ref;
}

static oz_handle check_handle(lua_State *L, const struct slot *slot, int index)
{
	struct oz_scalar number = { .form = OZ_FORM_UNSIGNED };
	struct lzone *giver;
	oz_handle handle;

	if (lua_type(L, index) != LUA_TNUMBER)
		return (oz_handle)check_ref(L, slot, index, "an object, a handle or nil");
	number.as.integer = check_integer(L, slot, index);
	handle = (oz_handle)number.as.bits;
	if (handle != number.as.bits)
		raise_range(L, slot, OZ_U32, &number);
	giver = ozl_zone_of_handle(L, handle);
	if (giver && giver != slot->owner)
		handle = (oz_handle)ozl_translate(L, slot, giver, handle, false);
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
static inline void check_scalar(lua_State *L, const struct slot *slot, int form, int index,
				struct oz_scalar *scalar)
{
	*scalar = (struct oz_scalar){ .form = (uint32_t)form };
	switch (form) {
	case OZ_FORM_REAL:
		scalar->as.real = check_number(L, slot, index);
		break;
	case OZ_FORM_BOOL:
		if (!lua_isboolean(L, index))
			raise_type(L, slot, index, "a boolean");
		scalar->as.integer = lua_toboolean(L, index);
		break;
	case OZ_FORM_VEC3:
		scalar->as.vec3 = check_vector(L, slot, index);
		break;
	case OZ_FORM_BYTES:
		check_bytes(L, slot, index, scalar);
		break;
	case OZ_FORM_HANDLE:
		scalar->as.bits = check_handle(L, slot, index);
		break;
	case OZ_FORM_REF:
		scalar->as.bits = check_ref(L, slot, index, "an object or nil");
		break;
	case OZ_FORM_FUNCTION:
		scalar->as.bits = check_function(L, slot, index);
		break;
	default:
		if (ozl_role(&slot->value) == OZ_ROLE_FLAGS)
			scalar->as.bits = ozl_check_flags(L, slot, index);
		else if (ozl_role(&slot->value) == OZ_ROLE_ENUM)
			scalar->as.bits = ozl_check_enumerator(L, slot, index);
		else
			scalar->as.integer = check_integer(L, slot, index);
	}
}

static inline void store(lua_State *L, const struct slot *slot, const struct oz_cursor *to,
			 const struct oz_scalar *scalar)
{
	const struct oz_field *tag = slot->field && slot->field->choice && !oz_field_tag(slot->field) ? slot->field : NULL;

	if (tag ? !oz_field_select(to->zone, (char *)to->address - tag->offset, tag, scalar) : !oz_cursor_write(to, scalar))
		return;
	ozl_check_call(L, slot, errno == ERANGE && !to->detail);
	if (scalar->form != OZ_FORM_BYTES)
		raise_range(L, slot, to->kind, scalar);
	ozl_raise_at(L, slot, "holds at most %u bytes, not %zu", to->size - 1, (size_t)scalar->length);
}

/* Elements that a table leaves out become zeros. */
static void encode_array(lua_State *L, const struct slot *slot, int index, const struct oz_cursor *to)
{
	const struct slot *part = ozl_test_part(L, index);

	if (part && part->owner == slot->owner && part->value.kind == to->kind &&
	    part->value.size == to->size && part->value.count == to->count && part->value.detail == to->detail)
		return (void)memcpy(to->address, ozl_cursor(L, part).address, ozl_size(to));
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, or an array like itself, not %s",
			     luaL_typename(L, index));

	oz_cursor_clear(to);
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
		struct slot element = ozl_check_inner(L, slot, -2);
		struct oz_scalar key = ozl_key(&element);
		struct oz_cursor cursor;

		oz_cursor_get(to, &key, &cursor);
		ozl_encode(L, &element, lua_gettop(L), &cursor);
	}
}

/* Convert the value at the positive @index for @slot, and put it at @to, which is flat. */
void ozl_encode(lua_State *L, const struct slot *slot, int index, const struct oz_cursor *to)
{
	struct oz_scalar scalar;

	if (to->count)
		return encode_array(L, slot, index, to);
	check_scalar(L, slot, oz_cursor_form(to), index, &scalar);
	store(L, slot, to, &scalar);
}

/* Assign to @slot, which is no struct, array, list or map. */
void ozl_write_one(lua_State *L, const struct slot *slot, int index)
{
	struct oz_scalar scalar;
	struct oz_cursor cursor;

	ozl_check_writable(L, slot);
	check_scalar(L, slot, ozl_form(slot), index, &scalar);
	cursor = ozl_cursor_to_write(L, slot);
	store(L, slot, &cursor, &scalar);
}

/* For a linked call, whose strings are pointers and not arrays. */
void ozl_push_value(lua_State *L, struct lzone *owner, uint32_t kind, const union oz_value *value)
{
	struct oz_cursor cursor;
	struct oz_scalar scalar;

	if (kind == OZ_STRING)
		return (void)lua_pushstring(L, value->string);
	cursor = ozl_cursor_on(owner->zone, kind, (void *)value);
	oz_cursor_read(&cursor, &scalar);
	ozl_push_scalar(L, owner, &scalar);
}

/* The other way round. This gives @slot its @kind. */
void ozl_check_value(lua_State *L, struct slot *slot, uint32_t kind, int index,
		     union oz_value *value)
{
	struct oz_scalar string;

	*value = (union oz_value){ .u64 = 0 };
	if (kind != OZ_STRING) {
		slot->value = ozl_cursor_on(slot->owner->zone, kind, value);
		ozl_resolve(L, slot, index);
		return ozl_encode(L, slot, index, &slot->value);
	}
	slot->value.kind = kind;
	check_bytes(L, slot, index, &string);
	value->string = string.as.bytes;
}
