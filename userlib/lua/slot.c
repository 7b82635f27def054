// SPDX-License-Identifier: MIT
/* Slots: making one for a field or an element, and following it to the value that is there now. */
#include "binding.h"

void ozl_check_call(lua_State *L, const struct slot *slot, bool worked)
{
	if (!worked)
		ozl_raise_at(L, slot, "fails: %s", oz_last_error());
}

/* Whether @slot has been replaced, or an entry or a container that it has been read from. */
bool ozl_is_detached(const struct slot *slot)
{
	for (const struct slot *step = slot; step->is_contained; step = step->outer) {
		if (step->is_entry && (step->is_replaced || step->outer->is_replaced))
			return true;
	}
	return slot->is_replaced;
}

/* Lua counts from 1, and a u64 from 2^63 up is negative there, as for string.pack(). */
struct oz_scalar ozl_key(const struct slot *element)
{
	struct oz_scalar key = { .as.integer = element->number, .form = OZ_FORM_UNSIGNED };

	if (element->text)
		key = (struct oz_scalar){ .as.bytes = element->text, key.as.bits, OZ_FORM_BYTES };
	else if (ozl_form(element->outer) != OZ_FORM_MAP)
		key.as.bits--;
	else if (OZ_KIND_KEY(element->outer->value.kind) != OZ_U64)
		key.form = OZ_FORM_SIGNED;
	return key;
}

/* Whether the container has @entry's key. */
bool ozl_find(lua_State *L, const struct slot *entry, struct oz_cursor *found)
{
	struct oz_cursor container = ozl_cursor(L, entry->outer);
	struct oz_scalar key = ozl_key(entry);
	int ret = oz_cursor_get(&container, &key, found);

	ozl_check_call(L, entry->outer, ret >= 0);
	return ret;
}

static __attribute__((noreturn)) void raise_gone(lua_State *L, const struct slot *slot)
{
	if (!slot->is_contained)
		ozl_raise_at(L, slot, "is gone: it has been replaced; read it again");
	ozl_raise_at(L, slot,
		     "is gone: what held it has been moved, replaced or removed; read it again");
}

/* Find @step, which is on the way to @slot. */
static void follow(lua_State *L, const struct slot *slot, const struct slot *step,
		   struct oz_cursor *cursor)
{
	if (!step->outer) {
		if (!oz_ref_handle(step->owner->zone, step->ref))
			ozl_raise_at(L, slot, "is gone: %s",
				     errno == ESTALE ? "its object has been freed" : oz_last_error());
		*cursor = step->value;
	} else if (step->is_entry) {
		if (!ozl_find(L, step, cursor))
			raise_gone(L, slot);
	} else if (step->field) {
		follow(L, slot, step->outer, cursor);
		oz_cursor_field(cursor->zone, cursor->address, step->field, cursor);
	} else {
		struct oz_scalar key = ozl_key(step);

		follow(L, slot, step->outer, cursor);
		oz_cursor_get(cursor, &key, cursor);
	}
}

struct oz_cursor ozl_cursor(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor;

	ozl_open_zone(L, slot->owner);
	if (ozl_is_detached(slot))
		raise_gone(L, slot);
	follow(L, slot, slot, &cursor);
	return cursor;
}

struct oz_cursor ozl_cursor_to_write(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor = ozl_cursor(L, slot);
	const char *start = cursor.address;

	for (const struct llock *lock = slot->owner->lock; lock; lock = lock->outer) {
		if ((const char *)lock->address < start + ozl_size(&cursor) &&
		    start < (const char *)(lock->address + 1))
			ozl_raise_at(L, slot,
				     "cannot be assigned, as that would overwrite this transaction's lock");
	}
	return cursor;
}

/* The same for a value that is to be overwritten whole. A transaction records what it holds now. */
struct oz_cursor ozl_touch(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor = ozl_cursor_to_write(L, slot);
	struct oz_tx *tx = oz_tx_current(cursor.zone);

	ozl_check_call(L, slot, !tx || !oz_tx_touch(tx, cursor.address, ozl_size(&cursor)));
	return cursor;
}

struct slot ozl_member(const struct slot *outer, const struct oz_field *field)
{
	struct slot member = ozl_slot(outer->owner, outer->ref, outer->value.address, field);

	member.noun = outer->noun;
	member.outer = outer;
	member.field = field;
	member.is_contained = outer->is_contained;
	return member;
}

struct slot ozl_element(const struct slot *outer, lua_Integer number)
{
	struct slot element = { outer->owner, outer->noun, outer->name, .ref = outer->ref,
				.outer = outer, .number = number };

	oz_cursor_element(&outer->value, &element.value);
	/* Any address will do, but ozl_member() must not add to NULL. */
	element.value.address = outer->value.address;
	element.is_entry = ozl_is_container(ozl_form(outer));
	element.is_contained = element.is_entry || outer->is_contained;
	return element;
}

/* Whether the value at @index is of the type that @entry's container takes. A string stays Lua's. */
bool ozl_set_key(lua_State *L, struct slot *entry, int index)
{
	bool takes_text = OZ_KIND_KEY(entry->outer->value.kind) == OZ_TEXT;
	int is_whole = false;
	size_t length;

	if (lua_type(L, index) != (takes_text ? LUA_TSTRING : LUA_TNUMBER))
		return false;
	if (takes_text) {
		entry->text = lua_tolstring(L, index, &length);
		entry->number = (lua_Integer)length;
		return true;
	}
	entry->number = lua_tointegerx(L, index, &is_whole);
	return is_whole;
}

static void check_key(lua_State *L, struct slot *entry, int index)
{
	uint32_t kind = OZ_KIND_KEY(entry->outer->value.kind);
	bool fits = ozl_set_key(L, entry, index);
	const char *type;

	if (fits && kind && !entry->text) {
		struct oz_scalar key = ozl_key(entry);
		union oz_value room;
		struct oz_cursor trial = ozl_cursor_on(entry->owner->zone, kind, &room);

		fits = !oz_cursor_write(&trial, &key);
	}
	if (fits)
		return;
	/* Making text of a number changes its type. */
	type = luaL_typename(L, index);
	ozl_raise_at(L, entry->outer, "takes keys of kind %s, not the %s %s",
		     kind ? oz_kind_name(kind) : "integer", type,
		     lua_isstring(L, index) ? lua_tostring(L, index) : "given");
}

static const struct oz_field *check_name(lua_State *L, const struct slot *outer, int index)
{
	oz_type type = OZ_KIND_TYPE(outer->value.kind);
	const struct oz_field *field;

	index = lua_absindex(L, index);
	ozl_push_fields(L, outer->owner, type);
	lua_pushvalue(L, index);
	lua_rawget(L, -2);
	field = lua_touserdata(L, -1);
	if (!field)
		ozl_raise_no_field(L, oz_type_get(outer->owner->zone, type), index);
	lua_pop(L, 2);
	return field;
}

/* The field or the element of @outer that the value at @index picks. An entry need not exist. */
struct slot ozl_check_inner(lua_State *L, const struct slot *outer, int index)
{
	lua_Integer number;
	struct slot entry;

	if (outer->value.count) {
		number = lua_type(L, index) == LUA_TNUMBER ? lua_tointeger(L, index) : 0;
		if (number < 1 || number > outer->value.count)
			ozl_raise_at(L, outer, "has elements 1 to %u, and no %s", outer->value.count,
				     lua_isstring(L, index) ? lua_tostring(L, index) :
							      luaL_typename(L, index));
		return ozl_element(outer, number);
	}
	if (ozl_form(outer) == OZ_FORM_STRUCT)
		return ozl_member(outer, check_name(L, outer, index));
	entry = ozl_element(outer, 0);
	check_key(L, &entry, index);
	return entry;
}

/* Make @entry, as a copy of @from or as zeros. */
void ozl_add_entry(lua_State *L, const struct slot *entry, const struct oz_cursor *from)
{
	struct oz_cursor container = ozl_cursor(L, entry->outer);
	struct oz_scalar key = ozl_key(entry);

	ozl_check_call(L, entry->outer, !oz_cursor_add(&container, &key, from, NULL));
}

/* If @slot has an outer one, that is the part at index 1, and its key is at index 2. */
void ozl_new_part(lua_State *L, const struct slot *slot)
{
	*(struct slot *)ozl_new_value(L, slot->owner, sizeof(*slot), PART_COPY, PART_CLASS) = *slot;
	if (slot->outer) {
		lua_pushvalue(L, 1);
		lua_setiuservalue(L, -2, PART_OUTER);
		lua_pushvalue(L, 2);
		lua_setiuservalue(L, -2, PART_KEY);
	}
}

/* The part at the positive @index, or NULL. One that has been replaced turns into its copy. */
const struct slot *ozl_test_part(lua_State *L, int index)
{
	const struct slot *part = luaL_testudata(L, index, PART_CLASS);

	if (!part || !part->is_replaced)
		return part;
	if (lua_getiuservalue(L, index, PART_COPY) != LUA_TTABLE)
		ozl_raise_at(L, part, "is gone: it was damaged, and has been replaced");
	lua_replace(L, index);
	return NULL;
}
