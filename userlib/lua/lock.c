// SPDX-License-Identifier: MIT
/* Locks in fields. A mutex gives a guard, so that a <close> variable unlocks after an error too. */
#include <objzone/sync.h>

#include "binding.h"

/* Its @ref is that of the mutex's object while it holds the mutex, and else 0. */
struct guard {
	struct lzone *owner;
	struct oz_mutex *mutex;
	oz_ref ref;
	bool has_ended;
};

static int release(struct guard *guard)
{
	struct oz_zone *zone = guard->owner->zone;
	oz_ref ref = guard->ref;

	guard->ref = 0;
	guard->has_ended = true;
	/* Freeing a locked object is a fair way to end it. */
	return zone && ref && oz_ref_handle(zone, ref) ? oz_mutex_unlock(zone, guard->mutex) : 0;
}

static int guard_unlock(lua_State *L)
{
	if (release(luaL_checkudata(L, 1, GUARD_CLASS)))
		ozl_raise_last(L);
	return 0;
}

/* An error would be raised at some unrelated line, or end LuaJIT. */
static int guard_collect(lua_State *L)
{
	release(luaL_checkudata(L, 1, GUARD_CLASS));
	return 0;
}

static int guard_exempt(lua_State *L)
{
	const struct guard *guard = luaL_checkudata(L, 1, GUARD_CLASS);
	struct oz_zone *zone = guard->owner->zone;

	if (!zone || !guard->ref || !oz_ref_handle(zone, guard->ref))
		ozl_raise(L, "the guard no longer holds its mutex");
	if (oz_mutex_exempt(zone, guard->mutex))
		ozl_raise_last(L);
	return 0;
}

/* For the zone at index 1. A lent zone's client lives on, so nothing else would. */
void ozl_unlock_all(lua_State *L)
{
	lua_getiuservalue(L, 1, ZONE_GUARDS);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
		release(lua_touserdata(L, -2));
	lua_pop(L, 1);
}

/*
 * The @latest guard has just got its mutex. Another that seems to have it has lost it to a free,
 * which a restore has undone. Those that have ended are dropped, so that the next search is short.
 */
static void end_stale_guards(lua_State *L, struct lzone *owner, const struct guard *latest)
{
	ozl_push_table(L, owner, ZONE_GUARDS);
	for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
		struct guard *guard = lua_touserdata(L, -2);

		if (guard == latest || (!guard->has_ended && (!guard->ref || guard->mutex != latest->mutex)))
			continue;
		guard->ref = 0;
		lua_pushvalue(L, -2);
		lua_pushnil(L);
		lua_rawset(L, -5);
	}
	lua_pop(L, 1);
}

/* The guard is on top. Until some function has repaired, each holder is told of the death. */
static void repair_or_raise(lua_State *L, struct guard *guard, const struct slot *mutex)
{
	bool can_repair = !lua_isnil(L, 5);

	lua_pushvalue(L, 5);
	if (can_repair && lua_pcall(L, 0, 0, 0) == LUA_OK)
		return;
	if (guard->owner->zone && guard->ref && oz_ref_handle(guard->owner->zone, guard->ref))
		oz_mutex_abandon(guard->owner->zone, guard->mutex);
	guard->ref = 0;
	if (can_repair)
		lua_error(L);
	ozl_raise_at(L, mutex, "had a holder that died, so what it guards may be half changed: give zone:lock() a function that repairs");
}

static int zone_lock(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	int ret, timeout_ms = ozl_opt_timeout(L, 4);
	struct guard *guard;
	struct lwait wait;
	struct slot mutex;

	lua_settop(L, 5);
	if (!lua_isnil(L, 5))
		luaL_checktype(L, 5, LUA_TFUNCTION);
	mutex = ozl_check_field(L, 2, owner);
	if (mutex.value.kind != OZ_U32 || (ozl_role(&mutex.value) && ozl_role(&mutex.value) != OZ_ROLE_MUTEX))
		ozl_raise_at(L, &mutex, "cannot be a mutex: it is not u32 or mutex");
	guard = ozl_new_value(L, owner, sizeof(*guard), 1, GUARD_CLASS);
	*guard = (struct guard){ .owner = owner };
	ozl_push_table(L, owner, ZONE_GUARDS);
	lua_pushvalue(L, -2);
	lua_pushboolean(L, true);
	lua_rawset(L, -3);
	lua_pop(L, 1);

	guard->mutex = ozl_cursor(L, &mutex).address;
	ozl_wait_begin(L, &wait);
	ret = oz_mutex_lock(owner->zone, guard->mutex, timeout_ms);
	ozl_wait_end(L, &wait);
	if (ret < 0)
		ozl_raise_last(L);
	if (!oz_ref_handle(owner->zone, mutex.ref)) {
		oz_mutex_unlock(owner->zone, guard->mutex);
		ozl_raise_at(L, &mutex, "is gone: its object was freed during the wait");
	}
	guard->ref = mutex.ref;
	if (owner->restores)
		end_stale_guards(L, owner, guard);
	if (ret == OZ_HOLDER_DIED)
		repair_or_raise(L, guard, &mutex);
	lua_pushboolean(L, ret == OZ_HOLDER_DIED);
	return 2;
}

/* Whether the results from index 3 on are Lua's usual way to fail: nil or false, and a message. */
static bool is_failure(lua_State *L)
{
	return lua_gettop(L) >= 4 && !lua_toboolean(L, 3) && !lua_isnil(L, 4);
}

static int call_first(lua_State *L)
{
	lua_call(L, 0, LUA_MULTRET);
	return lua_gettop(L);
}

/* A coroutine that fails closes no variables, so this takes a function and gives no guard. */
static int zone_transaction(lua_State *L)
{
	struct lzone *owner = ozl_check_zone(L);
	const struct slot *lock = ozl_test_part(L, 2);
	int status, timeout_ms = ozl_opt_timeout(L, 4);
	struct llock held;
	struct lwait wait;
	struct oz_tx *tx;
	uint64_t number;
	void *address;

	luaL_argcheck(L, lock && lock->owner == owner && !lock->is_contained &&
			 lock->value.kind == OZ_U32 && lock->value.count == 4 &&
			 (!ozl_role(&lock->value) || ozl_role(&lock->value) == OZ_ROLE_TXLOCK), 2,
		      "a lock is a field of kind txlock or u32[4] in one of this zone's objects, such as world.lock");
	luaL_checktype(L, 3, LUA_TFUNCTION);
	lua_settop(L, 3);

	address = ozl_cursor(L, lock).address;
	ozl_wait_begin(L, &wait);
	tx = oz_tx_begin(owner->zone, address, timeout_ms);
	if (wait.has_error)
		oz_tx_abort(tx);
	ozl_wait_end(L, &wait);
	/* A timeout too, since a nil could be the function's own result. */
	if (!tx)
		ozl_raise_last(L);

	held = (struct llock){ ozl_is_lock(&lock->value) ? NULL : address, owner->lock };
	owner->lock = &held;
	number = ++owner->transactions;
	status = ozl_try(L, call_first, 1, LUA_MULTRET);
	owner->lock = held.outer;
	owner->has_replaced &= !!owner->lock;
	if (status != LUA_OK || is_failure(L)) {
		oz_tx_abort(tx);
		ozl_undo_moves(L, owner, number);
		return status == LUA_OK ? lua_gettop(L) - 2 : lua_error(L);
	}
	if (oz_tx_commit(tx)) {
		ozl_undo_moves(L, owner, number);
		lua_settop(L, 0);
		ozl_raise_last(L);
	}
	return lua_gettop(L) - 2;
}

const luaL_Reg ozl_guard_methods[] = {
	{ "unlock", guard_unlock }, { "__close", guard_unlock }, { "__gc", guard_collect },
	{ "exempt", guard_exempt }, { NULL, NULL },
};

const luaL_Reg ozl_lock_methods[] = { { "lock", zone_lock }, { "transaction", zone_transaction }, { NULL, NULL } };
