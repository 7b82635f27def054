/* SPDX-License-Identifier: MIT */
/*
 * What the files of the Lua binding share. Four rules keep a script from crashing it:
 *
 * - Each entry checks that its zone is open. It then stays so, as closing is refused inside a
 *   finalizer, a transaction or a linked call, and a snapshot is collected only when no value has it.
 * - Scripts' tables are read raw, so no metamethod runs in the middle of a function. Those of a value
 *   that is to be assigned run beforehand, in ozl_resolve().
 * - Any call that makes a Lua value can run a finalizer, which may free objects and replace
 *   errno and the library's message. Those are read before such a call, or checked after it.
 * - Only the library's cursor knows where a value's parts lie. A cursor is made anew for each use,
 *   and is not kept across a call that can run a finalizer.
 */
#ifndef OZ_LUA_BINDING_H
#define OZ_LUA_BINDING_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <objzone/arena.h>
#include <objzone/container.h>
#include <objzone/inspect.h>
#include <objzone/link.h>
#include <objzone/lua.h>
#include <objzone/save.h>
#include <objzone/sync.h>
#include <objzone/tx.h>
#include <objzone/value.h>

#include "dialect.h"

#define ZONE_CLASS	"objzone.zone"
#define OBJECT_CLASS	"objzone.object"
#define PART_CLASS	"objzone.part"
#define SYMBOL_CLASS	"objzone.symbol"
#define GUARD_CLASS	"objzone.guard"

/* A zone's user values. */
enum {
	ZONE_VALUES = 1,	/* weak: objects by ref, and symbols by their number << 32 */
	ZONE_FIELDS,		/* by type, a table of its fields by name */
	ZONE_GUARDS,		/* weak keys: those that have held a mutex */
	ZONE_HELD,		/* weak: parts, by where they are */
	ZONE_PLAIN,		/* by a field, a copy that says as little as the script's own definition */
	ZONE_DEFAULTS,		/* by the name of a type, the defaults of its own fields */
	ZONE_EXPORTS,		/* see export.c */
};

/* An object's user value after its zone. */
enum { OBJECT_FIELDS = 2 };

/* A part's user values after its zone. The first two keep what its slot points to; held.c has the last. */
enum { PART_OUTER = 2, PART_KEY, PART_HEIR };

/* The lock of a transaction in progress, unless its type calls it one and so protects it. */
struct llock {
	const struct oz_txlock *address;
	const struct llock *outer;
};

/**
 * struct lzone - a zone as a Lua value. The registry holds it while it is open, unless it is a snapshot.
 * @zone: NULL once closed
 * @thread: where functions that scripts export are to run: the latest to call out
 * @calls: linked calls in progress, in either direction, and loads that use it
 * @lock: that of the innermost zone:transaction(), or NULL
 * @transactions: how many of those have begun
 * @restores: oz_restore_count() when its values were last checked
 * @replays: the same, with OZ_REPLAY
 * @has_replaced: those that are open have overwritten a value that has parts, so elements may have moved
 * @timeout_ms: for calls to other clients
 * @is_lent: the engine closes @zone
 * @is_snapshot: collecting it closes @zone
 * @is_readonly: its mapping is
 */
struct lzone {
	struct oz_zone *zone;
	lua_State *thread;
	unsigned int calls;
	const struct llock *lock;
	uint64_t transactions;
	uint32_t restores;
	uint32_t replays;
	bool has_replaced;
	int timeout_ms;
	bool is_lent;
	bool is_snapshot;
	bool is_readonly;
};

/**
 * struct slot - somewhere that a value goes. Elements move, so it is a path and not an address.
 * @owner: the zone
 * @noun: for messages, such as "field"
 * @name: for messages too; an element has that of its array or its container
 * @value: what it is. The address holds only if there is no @outer; see ozl_cursor().
 * @ref: the object that it is in, or 0 if it is in private memory
 * @outer: the slot that it is a field or an element of, unless that is the object itself
 * @field: which field of @outer or of the object, or NULL for an element
 * @number: an element's key as a script gives it, the length of @text, or an argument's number
 * @text: an element's key, or NULL
 * @key: an element's key if that is a struct, whose size is then @number
 * @optional: 0, or the kind of the optional whose value it is
 * @is_contained: it is in a list or a map, at any depth
 * @is_entry: @outer is a list or a map
 * @has_struct_key: see @key
 */
struct slot {
	struct lzone *owner;
	const char *noun;
	const char *name;
	struct oz_cursor value;
	oz_ref ref;
	const struct slot *outer;
	const struct oz_field *field;
	lua_Integer number;
	const char *text;
	char key[OZ_KEY_MAX];
	uint32_t optional;
	bool is_contained;
	bool is_entry;
	bool has_struct_key;
	/* The rest is for the slot of a part; see held.c. */
	bool is_replaced;
	bool has_heir;
	bool is_copied;
	uint64_t moved_in;
	oz_type object_type;	/* see restored.c */
};

/* Every value that belongs to a zone has that as its first user value. */
struct lobject {
	struct lzone *owner;
	oz_ref ref;
	const struct oz_type_info *type;	/* NULL for plain bytes */
	oz_type type_id;
};

struct lsymbol {
	struct lzone *owner;
	const struct oz_symbol_info *info;
};

/*
 * What a new object is to hold: @bytes, or else the plain table at @table, or else zeros. Only a
 * type that has containers or structs needs the table, since those can be filled only in place.
 */
struct contents {
	struct lzone *owner;
	oz_type type;
	const void *bytes;
	int table;
};

/* A thread's hook, as it was when a wait began. */
struct lhook {
	lua_State *thread;
	lua_Hook function;
	int mask;
};

/*
 * A call that may wait: the hooks of its thread and of the main thread, the engine's own watch,
 * and whether a hook has ended the wait.
 */
struct lwait {
	struct lhook hooks[2];
	struct oz_interrupt outer;
	bool has_error;
};

/* Each file uses only those that are listed above it, and those of dialect.h. */

/* error.c */
void ozl_raise(lua_State *L, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));
void ozl_raise_last(lua_State *L) __attribute__((noreturn));
void ozl_raise_at(lua_State *L, const struct slot *slot, const char *format, ...)
	__attribute__((noreturn, format(printf, 3, 4)));
void ozl_check_call(lua_State *L, const struct slot *slot, bool worked);
int ozl_fail(lua_State *L);
int ozl_result(lua_State *L, int ret);
const char *ozl_check_text(lua_State *L, int index, const char *what);
int ozl_opt_timeout(lua_State *L, int index);
size_t ozl_count_keys(lua_State *L, int table);
void ozl_check_keys(lua_State *L, int table, lua_Integer count, const char *const *named, const char *advice);

/* interrupt.c */
void ozl_wait_begin(lua_State *L, struct lwait *wait);
void ozl_wait_end(lua_State *L, const struct lwait *wait);

/* class.c */
void ozl_define_class(lua_State *L, const char *class, const luaL_Reg *functions);
void ozl_remember_zone(lua_State *L, struct lzone *owner);
void ozl_push_zone(lua_State *L, const struct lzone *owner);
void ozl_push_table(lua_State *L, struct lzone *owner, int which);
void *ozl_new_value(lua_State *L, struct lzone *owner, size_t size, int user_values,
		    const char *class);

/* restored.c */
void ozl_note_restores(lua_State *L, struct lzone *owner);
oz_type ozl_type_of(struct oz_zone *zone, oz_handle object);

/* identity.c */
void ozl_push_fields(lua_State *L, struct lzone *owner, oz_type type);
void ozl_push_object(lua_State *L, struct lzone *owner, oz_ref ref);
bool ozl_push_object_at(lua_State *L, struct lzone *owner, oz_handle handle);
struct lobject *ozl_check_own(lua_State *L, int index, struct lzone *owner);
struct lobject *ozl_check_object(lua_State *L, int index, struct lzone *owner);
void ozl_raise_no_field(lua_State *L, const struct oz_type_info *type, int key)
	__attribute__((noreturn));
void ozl_push_symbol(lua_State *L, struct lzone *owner, oz_symbol symbol);

/* crossing.c */
void ozl_push_handle(lua_State *L, struct lzone *owner, oz_handle handle);
struct lzone *ozl_zone_of_handle(lua_State *L, oz_handle handle);
uint64_t ozl_translate(lua_State *L, const struct slot *slot, struct lzone *from, uint64_t link, bool is_ref);

/* key.c */
void ozl_encode_key(lua_State *L, const struct slot *map, int index, const struct oz_cursor *to);

/* slot.c */
bool ozl_is_detached(const struct slot *slot);
struct oz_scalar ozl_key(const struct slot *element);
bool ozl_find(lua_State *L, const struct slot *entry, struct oz_cursor *found);
struct oz_cursor ozl_cursor(lua_State *L, const struct slot *slot);
struct oz_cursor ozl_cursor_to_write(lua_State *L, const struct slot *slot);
struct slot ozl_member(const struct slot *outer, const struct oz_field *field);
struct slot ozl_element(const struct slot *outer, lua_Integer number);
struct slot ozl_unwrap(const struct slot *optional);
bool ozl_is_selected(lua_State *L, const struct slot *slot);
void ozl_check_selected(lua_State *L, const struct slot *slot);
bool ozl_to_enumerator(lua_State *L, int index, const struct oz_cursor *value, uint64_t *number);
bool ozl_set_key(lua_State *L, struct slot *entry, int index);
struct slot ozl_check_inner(lua_State *L, const struct slot *outer, int index);
void ozl_add_entry(lua_State *L, const struct slot *entry, const struct oz_cursor *from);
void ozl_new_part(lua_State *L, const struct slot *slot);
const struct slot *ozl_test_part(lua_State *L, int index);

/* enum.c */
extern const luaL_Reg ozl_enum_methods[];
bool ozl_push_enumerator(lua_State *L, const struct oz_cursor *value, uint64_t number);
uint64_t ozl_check_enumerator(lua_State *L, const struct slot *slot, int index);
uint64_t ozl_check_flags(lua_State *L, const struct slot *slot, int index);
void ozl_push_flags(lua_State *L, const struct oz_cursor *flags);
int ozl_flags_index(lua_State *L, const struct slot *flags);
int ozl_flags_newindex(lua_State *L, const struct slot *flags);

/* unseen.c */
void ozl_keep_unseen(lua_State *L, const struct slot *slot);
void ozl_pass_unseen(lua_State *L, int index);
bool ozl_is_copy(lua_State *L, int index);
const char *ozl_unseen_bytes(lua_State *L, const struct slot *slot, int index);
void ozl_restore_gaps(lua_State *L, const struct slot *slot, const char *unseen);
bool ozl_restore_string(lua_State *L, const struct slot *slot, int index, const char *unseen);

/* resolve.c */
void ozl_resolve(lua_State *L, const struct slot *slot, int index);

/* value.c */
void ozl_push_scalar(lua_State *L, struct lzone *owner, const struct oz_scalar *scalar);
bool ozl_push_one(lua_State *L, const struct slot *slot, const struct oz_cursor *cursor);
void ozl_encode(lua_State *L, const struct slot *slot, int index, const struct oz_cursor *to);
void ozl_write_one(lua_State *L, const struct slot *slot, int index);
void ozl_push_value(lua_State *L, struct lzone *owner, uint32_t kind, const union oz_value *value);
void ozl_check_value(lua_State *L, struct slot *slot, uint32_t kind, int index,
		     union oz_value *value);

/* table.c */
bool ozl_next_key(lua_State *L, const struct slot *outer, uint32_t *position);
void ozl_push_table_of(lua_State *L, const struct slot *slot);
void ozl_push_plain(lua_State *L, int index);
bool ozl_try_fill(lua_State *L, const struct slot *slot);
void ozl_write_whole(lua_State *L, const struct slot *slot, int index);

/* held.c */
void ozl_push_held(lua_State *L, const struct slot *slot);
bool ozl_leave_copy(lua_State *L, const struct slot *inner);
void ozl_undo_moves(lua_State *L, struct lzone *owner, uint64_t transaction);
void ozl_replace(lua_State *L, const struct slot *slot, int index,
		 void (*change)(lua_State *L, const struct slot *slot, int index));

/* access.c */
extern const luaL_Reg ozl_access_methods[];
void ozl_push_found(lua_State *L, const struct slot *slot, const struct oz_cursor *cursor);
void ozl_read(lua_State *L, const struct slot *slot);
void ozl_write(lua_State *L, const struct slot *slot, int index);

/* container.c */
int ozl_container_index(lua_State *L, const struct slot *container);
int ozl_container_newindex(lua_State *L, const struct slot *container);
lua_Integer ozl_container_length(lua_State *L, const struct slot *container);
void ozl_rehearse_insert(lua_State *L, const struct slot *list);

/* part.c */
extern const luaL_Reg ozl_part_metamethods[];
int ozl_table_next(lua_State *L);

/* type.c */
extern const luaL_Reg ozl_type_methods[];
oz_type ozl_check_type(lua_State *L, int index, struct lzone *owner);
const char *ozl_push_kind(lua_State *L, const struct oz_cursor *value);

/* arena.c */
extern const luaL_Reg ozl_arena_methods[];
oz_arena ozl_check_arena(lua_State *L, int index);

/* object.c */
extern const luaL_Reg ozl_object_methods[], ozl_object_metamethods[];
struct slot ozl_check_field(lua_State *L, int index, struct lzone *owner);
struct contents ozl_check_contents(lua_State *L, int index, struct lzone *owner, oz_type type);
bool ozl_put_contents(lua_State *L, const struct contents *contents, void *object);

/* name.c */
extern const luaL_Reg ozl_name_methods[];

/* lock.c */
extern const luaL_Reg ozl_lock_methods[], ozl_guard_methods[];
void ozl_unlock_all(lua_State *L);

/* link.c */
extern const luaL_Reg ozl_link_methods[], ozl_symbol_metamethods[];
lua_State *ozl_call_out(lua_State *L, struct lzone *owner);
void ozl_call_back(struct lzone *owner, lua_State *previous);

/* export.c */
extern const luaL_Reg ozl_export_methods[];
void ozl_withdraw_all(lua_State *L, struct lzone *owner);

/* zone.c */
int ozl_zone_release(lua_State *L);
void ozl_check_idle(lua_State *L, const struct lzone *owner, const char *action);
struct lzone *ozl_new_zone(lua_State *L, bool is_snapshot);
void ozl_attach(lua_State *L, struct lzone *owner, struct oz_zone *zone);

/* rewind.c */
extern const luaL_Reg ozl_rewind_functions[];

/* migrate.c */
int ozl_load_with(lua_State *L, const char *path, const char *name, unsigned int flags,
		  uint64_t size);

static inline struct oz_zone *ozl_open_zone(lua_State *L, struct lzone *owner)
{
	if (!owner->zone)
		ozl_raise(L, "the zone has been closed");
	/* A finalizer may have kept a value of a snapshot whose own finalizer is about to run. */
	if (owner->is_snapshot) {
		ozl_push_zone(L, owner);
		lua_pop(L, 1);
	} else if (oz_restore_count(owner->zone, 0) != owner->restores) {
		ozl_note_restores(L, owner);
	}
	return owner->zone;
}

/* At the first argument. */
static inline struct lzone *ozl_check_zone(lua_State *L)
{
	struct lzone *owner = luaL_checkudata(L, 1, ZONE_CLASS);

	ozl_open_zone(L, owner);
	return owner;
}

/* No value of any type has tables deeper than this. */
static inline void ozl_check_depth(lua_State *L, int depth)
{
	if (depth > 3 * OZ_TYPE_MAX_NESTING + 4)
		ozl_raise(L, "this table contains itself, or is deeper than any type");
}

static inline void ozl_check_writable(lua_State *L, const struct slot *slot)
{
	if (slot->owner->is_readonly)
		ozl_raise_at(L, slot, "cannot change: the zone was opened read-only");
}

/* The slot of @field, in the object @ref at @base. */
static inline struct slot ozl_slot(struct lzone *owner, oz_ref ref, void *base,
				   const struct oz_field *field)
{
	struct slot slot = { .owner = owner, .noun = "field", .name = field->name, .ref = ref, .field = field };

	oz_cursor_field(owner->zone, base, field, &slot.value);
	return slot;
}

static inline int ozl_form(const struct slot *slot)
{
	return oz_cursor_form(&slot->value);
}

/* Most values have neither details nor a type, and so no role. */
static inline int ozl_role(const struct oz_cursor *value)
{
	return value->detail || OZ_KIND_TYPE(value->kind) ? oz_cursor_role(value) : OZ_ROLE_PLAIN;
}

static inline bool ozl_is_lock(const struct oz_cursor *value)
{
	return ozl_role(value) >= OZ_ROLE_MUTEX;
}

static inline bool ozl_is_container(int form)
{
	return form == OZ_FORM_LIST || form == OZ_FORM_MAP;
}

/* Whether a value, or each of an array's, has no struct or container in it, and so is its bytes. */
static inline bool ozl_is_flat(uint32_t kind)
{
	return kind < OZ_TEXT;
}

static inline size_t ozl_size(const struct oz_cursor *cursor)
{
	return (size_t)cursor->size * (cursor->count ?: 1);
}

/* A value like @cursor's, in the private memory at @bytes. */
static inline struct oz_cursor ozl_like(struct oz_cursor cursor, void *bytes)
{
	cursor.address = bytes;
	return cursor;
}

static inline struct oz_cursor ozl_cursor_on(struct oz_zone *zone, uint32_t kind, void *bytes)
{
	return (struct oz_cursor){ zone, bytes, kind, (uint32_t)oz_kind_size(zone, kind), 0, 0, NULL };
}

/* Like lua_getfield(), but raw. */
static inline int ozl_get(lua_State *L, int table, const char *key)
{
	table = lua_absindex(L, table);
	lua_pushstring(L, key);
	return lua_rawget(L, table);
}

#endif /* OZ_LUA_BINDING_H */
