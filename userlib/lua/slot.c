// SPDX-License-Identifier: MIT
/* Slots: making one for a field or an element, and following it to the value that is there now. */
#include "binding.h"

/* Whether @slot has been replaced, or anything that it has been read from. */
bool ozl_is_detached(const struct slot *slot)
{
	while (slot && !slot->is_replaced)
		slot = slot->outer;
	return slot;
}

/* Lua counts from 1, and a u64 from 2^63 up is negative there, as for string.pack(). */
struct oz_scalar ozl_key(const struct slot *element)
{
	struct oz_scalar key = { .as.integer = element->number, .form = OZ_FORM_UNSIGNED };

	if (element->text || element->has_struct_key)
		key = (struct oz_scalar){ .as.bytes = element->text ?: element->key, key.as.bits, OZ_FORM_BYTES };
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

/* An array of objects can have been resized in place. */
static bool is_within_object(const struct slot *step)
{
	struct oz_zone *zone = step->owner->zone;
	oz_handle object = (oz_handle)step->ref;

	return oz_handle_of(zone, step->value.address) - object + ozl_size(&step->value) <= (size_t)oz_size_of(zone, object);
}

/* Whether the union or the optional that has @step's value at @address still has it. */
static bool is_held_at(const struct slot *step, char *address)
{
	struct oz_cursor optional = ozl_cursor_on(step->owner->zone, step->optional ?: OZ_U8, address);

	if (step->field && !oz_field_is_selected(step->field, address - step->field->offset))
		return false;
	return !step->optional || oz_cursor_unwrap(&optional, &optional) > 0;
}

/* Find @step, which is on the way to @slot. It keeps its own description. */
static char *follow(lua_State *L, const struct slot *slot, const struct slot *step)
{
	struct oz_cursor cursor = step->value;

	if (!step->outer) {
		if (!oz_ref_handle(step->owner->zone, step->ref))
			ozl_raise_at(L, slot, "is gone: %s",
				     errno == ESTALE ? "its object has been freed" : oz_last_error());
		if (step->number && !is_within_object(step))
			ozl_raise_at(L, slot, "is gone: its array has become shorter");
	} else if (step->is_entry) {
		if (!ozl_find(L, step, &cursor))
			raise_gone(L, slot);
	} else if (step->field) {
		cursor.address = follow(L, slot, step->outer) + step->field->offset;
	} else {
		struct oz_scalar key = ozl_key(step);

		cursor = ozl_like(step->outer->value, follow(L, slot, step->outer));
		oz_cursor_get(&cursor, &key, &cursor);
	}
	if ((step->optional || (step->field && step->field->choice)) && !is_held_at(step, cursor.address))
		ozl_raise_at(L, slot, "is gone: %s", step->optional ? "it has been set to nil" : "the tag of its union has changed");
	return cursor.address;
}

struct oz_cursor ozl_cursor(lua_State *L, const struct slot *slot)
{
	ozl_open_zone(L, slot->owner);
	if (ozl_is_detached(slot))
		raise_gone(L, slot);
	return ozl_like(slot->value, follow(L, slot, slot));
}

/* False only for a member of a union whose tag selects another. */
bool ozl_is_selected(lua_State *L, const struct slot *slot)
{
	struct slot object;

	if (!slot->field || !slot->field->choice)
		return true;
	if (slot->outer)
		return oz_field_is_selected(slot->field, ozl_cursor(L, slot->outer).address);
	object = *slot;
	object.field = NULL;
	object.optional = 0;
	return oz_field_is_selected(slot->field, (char *)ozl_cursor(L, &object).address - slot->field->offset);
}

void ozl_check_selected(lua_State *L, const struct slot *slot)
{
	if (!ozl_is_selected(L, slot))
		ozl_raise_at(L, slot, "is a member of a union that '%s' does not select: set that first",
			     oz_field_tag(slot->field)->name);
}

/* The slot of the value that an optional has, or is about to get. */
struct slot ozl_unwrap(const struct slot *optional)
{
	struct oz_cursor description = ozl_like(optional->value, NULL);
	struct slot inner = *optional;

	oz_cursor_unwrap(&description, &inner.value);
	inner.value.address = optional->value.address;
	inner.optional = optional->value.kind;
	return inner;
}

struct oz_cursor ozl_cursor_to_write(lua_State *L, const struct slot *slot)
{
	struct oz_cursor cursor = ozl_cursor(L, slot);
	const char *start = cursor.address;

	for (const struct llock *lock = slot->owner->lock; lock; lock = lock->outer) {
		if (lock->address && (const char *)lock->address < start + ozl_size(&cursor) &&
		    start < (const char *)(lock->address + 1))
			ozl_raise_at(L, slot,
				     "cannot be assigned, as that would overwrite this transaction's lock");
	}
	return cursor;
}

struct slot ozl_member(const struct slot *outer, const struct oz_field *field)
{
	struct slot member = ozl_slot(outer->owner, outer->ref, outer->value.address, field);

	member.noun = outer->noun;
	member.outer = outer;
	member.is_contained = outer->is_contained;
	/* The details of a pair's fields are those of the pair itself. */
	if (outer->value.detail) {
		const struct oz_scalar name = { .as.bytes = field->name, strlen(field->name), OZ_FORM_BYTES };

		if (oz_cursor_role(&outer->value) == OZ_ROLE_PLAIN)
			oz_cursor_get(&outer->value, &name, &member.value);
	}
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

static bool has_named_keys(const struct slot *outer, struct oz_cursor *key)
{
	return outer->value.detail && ozl_form(outer) == OZ_FORM_MAP && !oz_cursor_key(&outer->value, key) &&
	       oz_enum_nth(key, 0);
}

/* Whether the string at @index names a number of @value's enum. If not, the library has said why. */
bool ozl_to_enumerator(lua_State *L, int index, const struct oz_cursor *value, uint64_t *number)
{
	struct oz_scalar scalar = { .form = OZ_FORM_BYTES };
	uint64_t room = 0;
	struct oz_cursor trial = ozl_like(*value, &room);
	size_t length;

	scalar.as.bytes = lua_tolstring(L, index, &length);
	scalar.length = length;
	if (oz_cursor_write(&trial, &scalar))
		return false;
	oz_cursor_read(&trial, &scalar);
	*number = scalar.as.bits;
	return true;
}

static bool set_struct_key(lua_State *L, struct slot *entry, int index)
{
	const struct slot *part;
	struct oz_cursor key;

	if (!lua_istable(L, index) && !luaL_testudata(L, index, PART_CLASS))
		return false;
	oz_cursor_key(&entry->outer->value, &key);
	key.address = entry->key;
	lua_pushvalue(L, index);
	part = ozl_test_part(L, lua_gettop(L));
	if (part && part->owner == entry->owner && part->value.kind == key.kind && !part->value.count)
		memcpy(entry->key, ozl_cursor(L, part).address, key.size);
	else
		ozl_encode_key(L, entry->outer, lua_gettop(L), &key);
	lua_pop(L, 1);
	entry->number = key.size;
	entry->has_struct_key = true;
	return true;
}

/* Whether the value at @index is of the type that @entry's container takes. A string stays Lua's. */
bool ozl_set_key(lua_State *L, struct slot *entry, int index)
{
	bool takes_text = OZ_KIND_KEY(entry->outer->value.kind) == OZ_TEXT;
	int is_whole = false;
	struct oz_cursor key;
	size_t length;

	if (OZ_KIND_KEY(entry->outer->value.kind) == OZ_STRUCT)
		return set_struct_key(L, entry, index);
	if (!takes_text && lua_type(L, index) == LUA_TSTRING && has_named_keys(entry->outer, &key))
		return ozl_to_enumerator(L, index, &key, (uint64_t *)&entry->number);
	if (takes_text ? lua_type(L, index) != LUA_TSTRING : !ozl_is_number(L, index))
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
	struct oz_cursor trial;
	const char *type;

	if (fits && kind && !entry->text && !entry->has_struct_key) {
		struct oz_scalar key = ozl_key(entry);
		union oz_value room;

		oz_cursor_key(&entry->outer->value, &trial);
		trial.address = &room;
		fits = !oz_cursor_write(&trial, &key);
	}
	if (fits)
		return;
	if (lua_type(L, index) == LUA_TSTRING && has_named_keys(entry->outer, &trial))
		ozl_check_call(L, entry->outer, false);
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
		lua_Integer length = oz_cursor_length(&outer->value);

		number = ozl_is_number(L, index) ? lua_tointeger(L, index) : 0;
		if (number < 1 || number > length)
			ozl_raise_at(L, outer, "has elements 1 to %lld, and no %s", length,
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
	struct slot *part = ozl_new_value(L, slot->owner, sizeof(*slot), PART_HEIR, PART_CLASS);

	*part = *slot;
	if (slot->outer) {
		lua_pushvalue(L, 1);
		lua_setiuservalue(L, -2, PART_OUTER);
		lua_pushvalue(L, 2);
		lua_setiuservalue(L, -2, PART_KEY);
	} else {
		part->object_type = ozl_type_of(slot->owner->zone, (oz_handle)slot->ref);
	}
}

static const struct slot *resolve_part(lua_State *L, int index, int *steps_left)
{
	const struct slot *part;

	while ((part = luaL_testudata(L, index, PART_CLASS)) && ozl_is_detached(part)) {
		/* A script can put a part into the very copy that stands for it. */
		if (!(*steps_left)--)
			raise_gone(L, part);
		luaL_checkstack(L, LUA_MINSTACK, NULL);
		if (part->is_replaced) {
			lua_getiuservalue(L, index, PART_HEIR);
		} else {
			lua_getiuservalue(L, index, PART_OUTER);
			resolve_part(L, lua_gettop(L), steps_left);
			lua_getiuservalue(L, index, PART_KEY);
			lua_gettable(L, -2);
			lua_remove(L, -2);
		}
		if (!lua_istable(L, -1) && !luaL_testudata(L, -1, PART_CLASS))
			raise_gone(L, part);
		lua_replace(L, index);
	}
	return part;
}

/*
 * The part at the positive @index, or NULL. One that is detached turns into what it now stands
 * for, which is another part or a plain table.
 */
const struct slot *ozl_test_part(lua_State *L, int index)
{
	return resolve_part(L, index, &(int){ 200 });
}
