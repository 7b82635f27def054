// SPDX-License-Identifier: MIT
/* Whole containers and structs, to and from tables. */
#include <sys/param.h>

#include "binding.h"

static void push_struct_key(lua_State *L, struct lzone *owner, const struct oz_cursor *key)
{
	struct oz_part part = { .position = 0 };
	struct oz_scalar scalar;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (oz_cursor_read(key, &scalar) < OZ_FORM_STRUCT) {
		if (!key->detail || !ozl_push_enumerator(L, key, scalar.as.bits))
			ozl_push_scalar(L, owner, &scalar);
		return;
	}
	for (lua_newtable(L); oz_cursor_next(key, &part) > 0; lua_rawset(L, -3)) {
		if (key->count)
			lua_pushinteger(L, part.key.as.integer + 1);
		else
			lua_pushstring(L, part.key.as.bytes);
		push_struct_key(L, owner, &part.value);
	}
}

static void push_map_key(lua_State *L, const struct slot *map, const struct oz_scalar *scalar)
{
	char bytes[OZ_KEY_MAX];
	struct oz_cursor key;

	oz_cursor_key(&map->value, &key);
	if (oz_cursor_form(&key) == OZ_FORM_STRUCT) {
		key.address = memcpy(bytes, scalar->as.bytes, key.size);
		push_struct_key(L, map->owner, &key);
	} else if (!key.detail || !ozl_push_enumerator(L, &key, scalar->as.bits)) {
		ozl_push_scalar(L, map->owner, scalar);
	}
}

/* Push the key of the field or the element that comes after @position, and advance that. */
bool ozl_next_key(lua_State *L, const struct slot *outer, uint32_t *position)
{
	int ret, form = ozl_form(outer);
	/* An array's keys do not depend on what is in the zone. */
	struct oz_cursor cursor = form == OZ_FORM_ARRAY || form == OZ_FORM_VEC3 ? outer->value : ozl_cursor(L, outer);
	struct oz_part part = { .position = *position };

	ret = oz_cursor_next(&cursor, &part);
	ozl_check_call(L, outer, ret >= 0);
	if (!ret)
		return false;
	*position = part.position;
	if (form == OZ_FORM_VEC3)
		lua_pushlstring(L, &"xyz"[part.key.as.bits], 1);
	else if (form == OZ_FORM_ARRAY || form == OZ_FORM_LIST)
		lua_pushinteger(L, part.key.as.integer + 1);
	else if (form == OZ_FORM_MAP)
		push_map_key(L, outer, &part.key);
	else
		ozl_push_scalar(L, outer->owner, &part.key);
	return true;
}

/* Push a copy of @slot's value, with tables where reading it would give parts. It leaves locks out. */
void ozl_push_table_of(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor = ozl_cursor(L, slot);
	struct slot inner;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (ozl_role(&cursor) == OZ_ROLE_OPTIONAL) {
		inner = ozl_unwrap(slot);
		return oz_cursor_unwrap(&cursor, &cursor) ? ozl_push_table_of(L, &inner) : lua_pushnil(L);
	}
	if (ozl_push_one(L, slot, &cursor))
		return;
	lua_newtable(L);
	for (uint32_t position = 0; ozl_next_key(L, slot, &position); lua_rawset(L, -3)) {
		inner = ozl_check_inner(L, slot, -1);
		if (inner.field && ozl_is_lock(&inner.value))
			lua_pushnil(L);
		else
			ozl_push_table_of(L, &inner);
		/* A nil would take the key out of the table. */
		if (inner.is_entry && lua_isnil(L, -1)) {
			lua_pop(L, 1);
			lua_pushboolean(L, false);
		}
	}
	if (!ozl_is_container(ozl_form(slot)))
		ozl_keep_unseen(L, slot);
}

static void push_plain(lua_State *L, int index, int depth)
{
	const struct slot *part;
	struct slot *given;

	ozl_check_depth(L, depth);
	luaL_checkstack(L, LUA_MINSTACK, NULL);
	index = lua_absindex(L, index);
	given = luaL_testudata(L, index, PART_CLASS);
	if (given && depth)
		given->is_copied = true;
	part = ozl_test_part(L, index);
	if (part) {
		ozl_push_table_of(L, part);
	} else if (lua_istable(L, index)) {
		lua_newtable(L);
		for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
			lua_pushvalue(L, -2);
			push_plain(L, -2, depth + 1);
			lua_rawset(L, -5);
		}
		ozl_pass_unseen(L, index);
	} else {
		lua_pushvalue(L, index);
	}
}

/* Push a copy of a value that has no parts in it. So it lasts while its source is overwritten. */
void ozl_push_plain(lua_State *L, int index)
{
	push_plain(L, index, 0);
}

static void fill(lua_State *L, const struct slot *slot, int index);

static void fill_list(lua_State *L, const struct slot *slot, int table)
{
	lua_Integer count = (lua_Integer)ozl_count_keys(L, table);
	struct oz_cursor list = ozl_cursor(L, slot);
	struct slot entry = ozl_element(slot, 1);

	ozl_check_call(L, slot, !oz_list_resize(list.zone, list.address, (size_t)count));
	for (; entry.number <= count; entry.number++, lua_pop(L, 1)) {
		if (lua_rawgeti(L, table, entry.number) == LUA_TNIL)
			ozl_raise_at(L, slot, "takes a sequence, and this table has %lld keys, but no element %lld",
				     count, entry.number);
		fill(L, &entry, lua_gettop(L));
	}
}

/* As in a slot, and the number of its value in a list. */
struct key {
	lua_Integer number;
	const char *text;
	char bytes[OZ_KEY_MAX];
	lua_Integer value;
};

static int order_by_key(const void *a, const void *b)
{
	const struct key *one = a, *other = b;
	int order = memcmp(one->bytes, other->bytes, sizeof(one->bytes));

	if (one->text)
		order = memcmp(one->text, other->text, (size_t)MIN(one->number, other->number));
	return order ?: (one->number > other->number) - (one->number < other->number);
}

/*
 * Lua's order of keys changes from run to run, and would show in the handles and in a map's order,
 * so they are sorted. The table is our own copy, and keeps its keys meanwhile.
 */
static void fill_map(lua_State *L, const struct slot *slot, int table)
{
	size_t count = ozl_count_keys(L, table), taken = 0;
	struct key *keys = lua_newuserdatauv(L, count * sizeof(*keys), 0);
	struct slot entry;

	lua_newtable(L);
	for (lua_pushnil(L); lua_next(L, table); taken++) {
		entry = ozl_check_inner(L, slot, -2);
		keys[taken] = (struct key){ entry.number, entry.text, .value = (lua_Integer)taken + 1 };
		memcpy(keys[taken].bytes, entry.key, sizeof(entry.key));
		lua_rawseti(L, -3, keys[taken].value);
	}
	qsort(keys, taken, sizeof(*keys), order_by_key);
	for (size_t i = 0; i < taken; i++, lua_pop(L, 1)) {
		entry.number = keys[i].number;
		entry.text = keys[i].text;
		memcpy(entry.key, keys[i].bytes, sizeof(entry.key));
		if (i && !order_by_key(&keys[i - 1], &keys[i]))
			ozl_raise_at(L, &entry, "is given twice, by two keys that mean the same");
		lua_rawgeti(L, -1, keys[i].value);
		ozl_add_entry(L, &entry, NULL);
		fill(L, &entry, lua_gettop(L));
	}
	lua_pop(L, 2);
}

/* A type has the flag if any that it holds by value has defaults, but only scripts' are known here. */
static bool may_have_defaults(const struct oz_cursor *value)
{
	const struct oz_type_info *type = NULL;

	if (OZ_KIND_BASE(value->kind) == OZ_STRUCT)
		type = oz_type_get(value->zone, OZ_KIND_TYPE(value->kind));
	return type && type->flags & OZ_HAS_DEFAULTS;
}

/* Replace the nil on top with the default of @member, which is one of @type's own fields. */
static void use_default(lua_State *L, const struct slot *member, const struct oz_type_info *type)
{
	int place = lua_gettop(L);

	ozl_push_table(L, member->owner, ZONE_DEFAULTS);
	if (ozl_get(L, -1, type->name) == LUA_TNIL || ozl_get(L, -1, member->name) == LUA_TNIL) {
		if (may_have_defaults(&member->value))
			lua_newtable(L);
	}
	lua_replace(L, place);
	lua_settop(L, place);
}

/* The value for @inner is on top. @unseen is NULL, or has its bytes as they were when that was copied. */
static void fill_inner(lua_State *L, const struct slot *inner, const char *unseen)
{
	if (lua_isnil(L, -1) || ozl_is_lock(&inner->value) || (unseen && ozl_restore_string(L, inner, -1, unseen)))
		return;
	ozl_check_selected(L, inner);
	fill(L, inner, lua_gettop(L));
}

static void fill_fields(lua_State *L, const struct slot *slot, int table, const struct oz_type_info *type,
			bool wants_cases)
{
	bool wants_defaults = type->flags & OZ_HAS_DEFAULTS && !ozl_is_copy(L, table);
	const char *unseen = ozl_unseen_bytes(L, slot, table);

	for (uint32_t i = 0; i < type->field_count; i++) {
		struct slot member;

		if (wants_cases != (oz_field_tag(&type->fields[i]) != NULL))
			continue;
		lua_pushstring(L, type->fields[i].name);
		member = ozl_check_inner(L, slot, -1);
		if (lua_rawget(L, table) == LUA_TNIL && wants_defaults && ozl_is_selected(L, &member))
			use_default(L, &member, type);
		fill_inner(L, &member, unseen ? unseen + member.field->offset : NULL);
		lua_pop(L, 1);
	}
}

/* For the same reason this has a fixed order: a type's own fields, with tags before their unions, and then its parent's. */
static void fill_struct(lua_State *L, const struct slot *slot, int table)
{
	const char *unseen = ozl_unseen_bytes(L, slot, table);
	const struct oz_type_info *type;

	for (oz_type id = OZ_KIND_TYPE(slot->value.kind); id; id = type->parent) {
		type = oz_type_get(slot->owner->zone, id);
		fill_fields(L, slot, table, type, false);
		fill_fields(L, slot, table, type, true);
	}
	if (unseen)
		ozl_restore_gaps(L, slot, unseen);
}

static void fill_array(lua_State *L, const struct slot *slot, int table)
{
	bool wants_defaults = may_have_defaults(&slot->value);
	const char *unseen = ozl_unseen_bytes(L, slot, table);
	lua_Integer length = oz_cursor_length(&slot->value);
	struct slot element = ozl_element(slot, 1);

	for (; element.number <= length; element.number++, lua_pop(L, 1)) {
		if (lua_rawgeti(L, table, element.number) == LUA_TNIL && wants_defaults) {
			lua_pop(L, 1);
			lua_newtable(L);
		}
		fill_inner(L, &element, unseen ? unseen + (size_t)(element.number - 1) * ozl_size(&element.value) : NULL);
	}
}

/* A table's nil is no value at all, so in a container, false stands for it too. */
static void fill_optional(lua_State *L, const struct slot *slot, int index)
{
	struct slot inner = ozl_unwrap(slot);
	struct oz_cursor cursor;

	if (lua_isnil(L, index) || (slot->is_entry && !lua_toboolean(L, index) && ozl_form(&inner) != OZ_FORM_BOOL))
		return;
	cursor = ozl_cursor(L, slot);
	ozl_check_call(L, slot, !oz_cursor_engage(&cursor));
	fill(L, &inner, index);
}

/* Give @slot, which is all zeros, the plain value at the positive @index. */
static void fill(lua_State *L, const struct slot *slot, int index)
{
	int form = ozl_form(slot);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (form < OZ_FORM_STRUCT)
		return ozl_write_one(L, slot, index);
	if (ozl_role(&slot->value) == OZ_ROLE_OPTIONAL)
		return fill_optional(L, slot, index);
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, not %s", luaL_typename(L, index));
	if (form == OZ_FORM_LIST)
		return fill_list(L, slot, index);
	if (form == OZ_FORM_MAP)
		return fill_map(L, slot, index);
	/* A key that would be passed over in silence is a mistake. */
	for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
		ozl_check_inner(L, slot, -2);
	if (form == OZ_FORM_STRUCT)
		fill_struct(L, slot, index);
	else
		fill_array(L, slot, index);
}

static int fill_protected(lua_State *L)
{
	fill(L, lua_touserdata(L, 2), 1);
	return 0;
}

/*
 * Fill @slot with the plain value on top, which this pops. After a failure, the error is there
 * instead, and the slot has some of the value.
 */
bool ozl_try_fill(lua_State *L, const struct slot *slot)
{
	lua_pushlightuserdata(L, (void *)slot);
	return ozl_try(L, fill_protected, 2, 0) == LUA_OK;
}

/* Assign to a container or a struct, all or nothing. The old value waits in private memory. */
void ozl_write_whole(lua_State *L, const struct slot *slot, int index)
{
	size_t size = ozl_size(&slot->value);
	struct oz_cursor cursor, old = ozl_like(slot->value, memset(lua_newuserdatauv(L, size, 0), 0, size));

	ozl_push_plain(L, index);
	cursor = ozl_cursor_to_write(L, slot);
	ozl_check_call(L, slot, !oz_cursor_swap(&cursor, &old));
	if (ozl_try_fill(L, slot)) {
		oz_cursor_clear(&old);
		return lua_pop(L, 1);
	}
	cursor = ozl_cursor(L, slot);
	oz_cursor_clear(&cursor);
	oz_cursor_swap(&cursor, &old);
	lua_error(L);
}
