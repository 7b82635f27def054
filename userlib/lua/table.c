// SPDX-License-Identifier: MIT
/* Whole containers and structs, to and from tables. */
#include "binding.h"

/* No value of any type has tables deeper than this, so one that does contains itself. */
#define MOST_DEPTH (3 * OZ_TYPE_MAX_NESTING + 4)

/* Push the key after @position, and advance that. Pushes nothing at the end. */
bool ozl_container_next(lua_State *L, const struct slot *container, uint32_t *position)
{
	uint32_t kind = OZ_KIND_KEY(container->field->kind);
	struct oz_map_entry entry = { .position = *position };
	union oz_value key = { .u64 = 0 };
	int ret;

	if (ozl_is_list(container)) {
		if (*position >= ozl_container_length(L, container))
			return false;
		lua_pushinteger(L, ++*position);
		return true;
	}
	ret = oz_map_next(container->owner->zone, ozl_address(L, container), &entry);
	ozl_check_call(L, container, ret >= 0);
	if (!ret)
		return false;

	*position = entry.position;
	if (kind == OZ_TEXT) {
		lua_pushlstring(L, entry.key, entry.key_size);
	} else {
		memcpy(&key, entry.key, entry.key_size < sizeof(key.u64) ? entry.key_size : sizeof(key.u64));
		ozl_push_value(L, container->owner, kind, &key);
	}
	return true;
}

static void push_members(lua_State *L, const struct slot *slot)
{
	int table = lua_gettop(L);

	ozl_push_fields(L, slot->owner, OZ_KIND_TYPE(slot->field->kind));
	for (lua_pushnil(L); lua_next(L, table + 1);) {
		struct slot member = ozl_member(L, slot, -2);

		lua_copy(L, -2, -1);
		ozl_push_table_of(L, &member);
		lua_rawset(L, table);
	}
	lua_pop(L, 1);
}

static void push_elements(lua_State *L, const struct slot *slot)
{
	struct place place;
	struct slot element = ozl_element_slot(slot, &place);

	for (uint32_t position = 0; ozl_container_next(L, slot, &position); lua_rawset(L, -3)) {
		ozl_check_key(L, &place, -1);
		ozl_push_table_of(L, &element);
		/* A nil would take the key out of the table. */
		if (lua_isnil(L, -1)) {
			lua_pop(L, 1);
			lua_pushboolean(L, false);
		}
	}
}

/* Push a copy of @slot's value, with tables where reading it would give parts. */
void ozl_push_table_of(lua_State *L, const struct slot *slot)
{
	uint32_t base = OZ_KIND_BASE(slot->field->kind);
	union oz_value value;

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (ozl_is_array(slot)) {
		lua_newtable(L);
		for (uint32_t number = 1; number <= slot->field->count; number++) {
			struct slot element = ozl_nth(*slot, number);

			ozl_push_table_of(L, &element);
			lua_rawseti(L, -2, number);
		}
	} else if (base == OZ_VEC3) {
		memcpy(&value.vec3, ozl_address(L, slot), sizeof(value.vec3));
		ozl_push_value(L, slot->owner, base, &value);
	} else if (base > OZ_TEXT) {
		lua_newtable(L);
		base == OZ_STRUCT ? push_members(L, slot) : push_elements(L, slot);
	} else {
		ozl_read_one(L, slot);
	}
}

static void push_plain(lua_State *L, int index, int depth)
{
	const struct slot *part;

	if (depth > MOST_DEPTH)
		ozl_raise(L, "this table contains itself, or is deeper than any type");
	luaL_checkstack(L, LUA_MINSTACK, NULL);
	index = lua_absindex(L, index);
	part = ozl_test_part(L, index);
	if (part) {
		ozl_open_zone(L, part->owner);
		ozl_push_table_of(L, part);
	} else if (lua_istable(L, index)) {
		lua_newtable(L);
		for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
			lua_pushvalue(L, -2);
			push_plain(L, -2, depth + 1);
			lua_rawset(L, -5);
		}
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
	struct place place;
	struct slot element = ozl_element_slot(slot, &place);
	lua_Integer count = 0;

	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		count++;
	ozl_check_call(L, slot, !oz_list_resize(slot->owner->zone, ozl_address(L, slot), (size_t)count));
	for (place.number = 1; place.number <= count; place.number++, lua_pop(L, 1)) {
		if (lua_rawgeti(L, table, place.number) == LUA_TNIL)
			ozl_raise_at(L, slot, "takes a sequence, and this table of %lld has no element %lld", count,
				     place.number);
		fill(L, &element, lua_gettop(L));
	}
}

struct key {
	lua_Integer number;
	const char *text;
	size_t size;
};

static int order_by_key(const void *a, const void *b)
{
	const struct key *one = a, *other = b;
	int order = one->text ? memcmp(one->text, other->text, one->size < other->size ? one->size : other->size) : 0;

	return order ?: one->text ? (one->size > other->size) - (one->size < other->size) :
				    (one->number > other->number) - (one->number < other->number);
}

/*
 * Lua's order of keys changes from run to run, and would show in the handles and in a map's order.
 * This leaves the keys on the stack as an array. The table has no others, as it is our own copy.
 */
static const struct key *sort_keys(lua_State *L, int table, struct place *place, size_t *count)
{
	struct key *keys;

	*count = 0;
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		++*count;
	keys = lua_newuserdatauv(L, *count * sizeof(*keys), 0);
	*count = 0;
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
		ozl_check_key(L, place, -2);
		keys[(*count)++] = (struct key){ place->number, place->text, place->key_size };
	}
	qsort(keys, *count, sizeof(*keys), order_by_key);
	return keys;
}

static void fill_map(lua_State *L, const struct slot *slot, int table)
{
	struct place place;
	struct slot element = ozl_element_slot(slot, &place);
	size_t count;

	for (const struct key *key = sort_keys(L, table, &place, &count); count--; key++, lua_pop(L, 1)) {
		place.number = key->number;
		place.text = key->text;
		place.key_size = key->size;
		key->text ? (void)lua_pushlstring(L, key->text, key->size) : lua_pushinteger(L, key->number);
		lua_rawget(L, table);
		ozl_add_element(L, &place, NULL);
		fill(L, &element, lua_gettop(L));
	}
	lua_pop(L, 1);
}

/* In the order of the fields, for the same reason. */
static void fill_struct(lua_State *L, const struct slot *slot, int table)
{
	const struct oz_type_info *type;

	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		ozl_member(L, slot, -2);
	for (oz_type id = OZ_KIND_TYPE(slot->field->kind); id; id = type->parent) {
		type = oz_type_get(slot->owner->zone, id);
		for (uint32_t i = 0; i < type->field_count; i++, lua_pop(L, 1)) {
			struct slot member = *slot;

			member.field = &type->fields[i];
			member.index = 0;
			member.at += member.field->offset;
			if (ozl_get(L, table, member.field->name) != LUA_TNIL)
				fill(L, &member, lua_gettop(L));
		}
	}
}

static void fill_array(lua_State *L, const struct slot *slot, int table)
{
	for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
		ozl_element(L, *slot, -2);
	for (uint32_t number = 1; number <= slot->field->count; number++, lua_pop(L, 1)) {
		struct slot element = ozl_nth(*slot, number);

		if (lua_rawgeti(L, table, number) != LUA_TNIL)
			fill(L, &element, lua_gettop(L));
	}
}

/* Give @slot, which is all zeros, the plain value at the positive @index. */
static void fill(lua_State *L, const struct slot *slot, int index)
{
	uint32_t base = OZ_KIND_BASE(slot->field->kind);

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	if (base <= OZ_TEXT && !ozl_is_array(slot))
		return ozl_write_one(L, slot, index);
	if (!lua_istable(L, index))
		ozl_raise_at(L, slot, "takes a table, not %s", luaL_typename(L, index));
	(ozl_is_array(slot) ? fill_array : base == OZ_LIST ? fill_list : base == OZ_MAP ? fill_map : fill_struct)(L, slot, index);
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
	lua_pushcfunction(L, fill_protected);
	lua_insert(L, -2);
	lua_pushlightuserdata(L, (void *)slot);
	return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

static void clear(const struct slot *slot, char *value, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		oz_assign(slot->owner->zone, slot->field->kind, value + i * slot->field->size, NULL);
}

/* Assign to a container or a struct, all or nothing. The old value waits in private memory. */
void ozl_write_whole(lua_State *L, const struct slot *slot, int index)
{
	uint32_t count = ozl_is_array(slot) ? slot->field->count : 1, size = count * slot->field->size;
	char *old = lua_newuserdatauv(L, size, 0), *value;

	ozl_push_plain(L, index);
	value = ozl_address_to_write(L, slot);
	memcpy(old, value, size);
	memset(value, 0, size);
	if (ozl_try_fill(L, slot)) {
		clear(slot, old, count);
		return lua_pop(L, 1);
	}
	value = ozl_address(L, slot);
	clear(slot, value, count);
	memcpy(value, old, size);
	lua_error(L);
}
