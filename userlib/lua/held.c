// SPDX-License-Identifier: MIT
/*
 * A part behaves as a table would that was read from a field. Each place has one part at a time, which
 * an assignment to that place can find. The part then goes with its old value:
 *
 * - If it has been assigned elsewhere and the two are still equal, as in a swap or a sort, the part of
 *   that other place is its heir. It moves there, and the heir is replaced by it.
 * - Otherwise it is replaced by a plain copy, until it is assigned somewhere and so moves there.
 *
 * PART_HEIR has the heir while the slot has_heir, and what stands for the part once it is_replaced.
 * A part is_copied once it has been assigned inside a table, where it cannot follow. One that a
 * rollback would leave with the wrong value has that transaction's number in moved_in.
 */
#include "binding.h"

/* Push the table of held parts, and a string that only the same place has. */
static void push_place(lua_State *L, const struct slot *slot)
{
	/* Each field's name has an address of its own, and so has each outer part. */
	const uint64_t words[] = { slot->outer ? (uintptr_t)slot->outer : slot->ref,
				   (uintptr_t)(slot->field || !slot->outer ? slot->name : NULL), (uint64_t)slot->number };

	luaL_checkstack(L, LUA_MINSTACK, NULL);
	ozl_push_table(L, slot->owner, ZONE_HELD);
	lua_pushlstring(L, (const char *)words, sizeof(words));
	if (slot->text || slot->has_struct_key) {
		lua_pushlstring(L, slot->text ?: slot->key, (size_t)slot->number);
		lua_concat(L, 2);
	}
}

/* Pops a part or nil. */
static void hold(lua_State *L, const struct slot *place)
{
	push_place(L, place);
	lua_pushvalue(L, -3);
	lua_rawset(L, -3);
	lua_pop(L, 2);
}

/* Push the part that @slot has, or nil. */
static struct slot *look_up(lua_State *L, const struct slot *slot)
{
	push_place(L, slot);
	lua_rawget(L, -2);
	lua_remove(L, -2);
	return lua_touserdata(L, -1);
}

/* As ozl_new_part(), unless @slot has one already. */
void ozl_push_held(lua_State *L, const struct slot *slot)
{
	if (look_up(L, slot))
		return;
	lua_pop(L, 1);
	ozl_new_part(L, slot);
	/* A rollback may put another element at this index. */
	if (slot->owner->has_replaced && slot->outer && !slot->field && OZ_KIND_BASE(slot->outer->value.kind) != OZ_MAP)
		((struct slot *)lua_touserdata(L, -1))->moved_in = slot->owner->transactions;
	lua_pushvalue(L, -1);
	hold(L, slot);
}

/* The part at the positive @index takes the place of the one on top, which this pops. */
static void move(lua_State *L, int index)
{
	struct slot *part = lua_touserdata(L, index), *heir = lua_touserdata(L, -1);

	lua_pushvalue(L, index);
	hold(L, heir);
	for (int which = PART_OUTER; which <= PART_HEIR; which++) {
		lua_getiuservalue(L, -1, which);
		lua_setiuservalue(L, index, which);
	}
	*part = *heir;
	part->moved_in = part->owner->lock ? part->owner->transactions : 0;
	heir->is_replaced = true;
	lua_pushvalue(L, index);
	lua_setiuservalue(L, -2, PART_HEIR);
	lua_pop(L, 1);
}

static bool are_equal_scalars(const struct oz_cursor *one, const struct oz_cursor *other)
{
	struct oz_scalar left, right;

	if (oz_cursor_read(one, &left) < 0 || oz_cursor_read(other, &right) < 0)
		return false;
	if (left.form != OZ_FORM_BYTES)
		return left.as.bits == right.as.bits;
	return left.length == right.length && (!left.length || !memcmp(left.as.bytes, right.as.bytes, (size_t)left.length));
}

/* The two are of one kind. Locks do not count, and what is damaged equals nothing. */
static bool are_equal(struct oz_cursor one, struct oz_cursor other)
{
	struct oz_part part = { .position = 0 };
	struct oz_cursor twin;
	int ret;

	if (ozl_is_lock(&one))
		return true;
	if (ozl_role(&one) == OZ_ROLE_OPTIONAL) {
		ret = oz_cursor_unwrap(&one, &one);
		return ret == oz_cursor_unwrap(&other, &other) && (!ret || (ret > 0 && are_equal(one, other)));
	}
	if (oz_cursor_form(&one) < OZ_FORM_VEC3)
		return are_equal_scalars(&one, &other);
	if (oz_cursor_length(&one) != oz_cursor_length(&other))
		return false;
	while ((ret = oz_cursor_next(&one, &part)) > 0) {
		if (oz_cursor_get(&other, &part.key, &twin) <= 0 || !are_equal(part.value, twin))
			return false;
	}
	return !ret;
}

static int compare_protected(lua_State *L)
{
	lua_pushboolean(L, are_equal(ozl_cursor(L, lua_touserdata(L, 1)), ozl_cursor(L, lua_touserdata(L, 2))));
	return 1;
}

/* Whether the part at @index has an heir. The engine, a restore or another client may have changed or ended either. */
static bool has_heir(lua_State *L, int index)
{
	bool is_equal;

	if (!((const struct slot *)lua_touserdata(L, index))->has_heir)
		return false;
	lua_pushvalue(L, index);
	lua_getiuservalue(L, index, PART_HEIR);
	is_equal = ozl_try(L, compare_protected, 2, 1) == LUA_OK && lua_toboolean(L, -1);
	lua_pop(L, 1);
	return is_equal;
}

static int copy_protected(lua_State *L)
{
	ozl_push_table_of(L, lua_touserdata(L, 1));
	return 1;
}

/* Push what is to stand for the part at @index, if its value is overwritten. */
static void push_successor(lua_State *L, int index)
{
	if (has_heir(L, index)) {
		lua_getiuservalue(L, index, PART_HEIR);
		return;
	}
	/* What is damaged has no copy, and must still be replaced. */
	lua_pushvalue(L, index);
	ozl_try(L, copy_protected, 1, 1);
}

/* The value of the part at @index has been overwritten. This pops its successor. */
static void succeed(lua_State *L, int index)
{
	struct slot *part = lua_touserdata(L, index);
	const struct slot *heir = lua_touserdata(L, -1);

	lua_pushnil(L);
	hold(L, part);
	if (heir && !ozl_is_detached(heir))
		return move(L, index);
	lua_setiuservalue(L, index, PART_HEIR);
	part->is_replaced = true;
	if (!part->owner->lock)
		return;
	/* After a rollback, the copy would take the writes that are meant for the zone. */
	part->moved_in = part->owner->transactions;
	ozl_push_table(L, part->owner, ZONE_HELD);
	lua_pushvalue(L, index);
	lua_rawsetp(L, -2, part);
	lua_pop(L, 1);
}

static bool is_like(const struct slot *one, const struct slot *other)
{
	return one->owner == other->owner && one->value.kind == other->value.kind && one->value.size == other->value.size &&
	       one->value.count == other->value.count && one->value.detail == other->value.detail;
}

/* The part at @index has been assigned to @slot. */
static void follow_assignment(lua_State *L, const struct slot *slot, int index)
{
	struct slot *part = lua_touserdata(L, index);
	struct slot place = ozl_role(&slot->value) == OZ_ROLE_OPTIONAL ? ozl_unwrap(slot) : *slot;

	if (!is_like(part, &place))
		return;
	ozl_push_held(L, &place);
	if (lua_rawequal(L, index, -1))
		return;
	if (!ozl_is_detached(part)) {
		part->has_heir = true;
		lua_setiuservalue(L, index, PART_HEIR);
		return;
	}
	/* One that lies in a copy leaves that. */
	if (!part->is_replaced) {
		lua_pushnil(L);
		hold(L, part);
	}
	move(L, index);
}

/* Push the part that the one at @index stands for; or else that value itself. */
static const struct slot *push_latest(lua_State *L, int index)
{
	lua_pushvalue(L, index);
	if (!ozl_test_part(L, lua_gettop(L)))
		lua_copy(L, index, -1);
	return luaL_testudata(L, -1, PART_CLASS);
}

/*
 * The copy at index 1 is about to get the value at index 3 for its @inner slot, whose key is at
 * index 2. Returns true if it has that already.
 */
bool ozl_leave_copy(lua_State *L, const struct slot *inner)
{
	struct slot *held = look_up(L, inner);

	if (!held || lua_rawequal(L, -1, 3))
		return held;
	lua_pushvalue(L, 2);
	lua_rawget(L, 1);
	lua_setiuservalue(L, -2, PART_HEIR);
	held->is_replaced = true;
	lua_pushnil(L);
	hold(L, inner);
	return false;
}

/* Have @change give @slot the value at the positive @index. */
void ozl_replace(lua_State *L, const struct slot *slot, int index,
		 void (*change)(lua_State *L, const struct slot *slot, int index))
{
	int top = lua_gettop(L), given = top + 1, old = top + 2;
	const struct slot *part, *held;

	if (ozl_form(slot) < OZ_FORM_VEC3 && ozl_role(&slot->value) != OZ_ROLE_FLAGS)
		return change(L, slot, index);
	slot->owner->has_replaced = slot->owner->lock;
	part = push_latest(L, index);
	held = look_up(L, slot);
	if (held && held == part)
		return lua_settop(L, top);
	if (held)
		push_successor(L, old);
	change(L, slot, index);
	lua_settop(L, held ? old + 1 : old);
	if (held)
		succeed(L, old);
	if (part && push_latest(L, given))
		follow_assignment(L, slot, lua_gettop(L));
	lua_settop(L, top);
}

/* After a rollback, the values of the parts that have moved are back where they were. */
void ozl_undo_moves(lua_State *L, struct lzone *owner, uint64_t transaction)
{
	ozl_push_table(L, owner, ZONE_HELD);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
		struct slot *part = lua_touserdata(L, -1);

		part->has_heir = false;
		if (part->moved_in < transaction)
			continue;
		part->is_replaced = true;
		lua_pushnil(L);
		lua_setiuservalue(L, -2, PART_HEIR);
		lua_pushvalue(L, -2);
		lua_pushnil(L);
		lua_rawset(L, -5);
	}
	lua_pop(L, 1);
}
