// SPDX-License-Identifier: MIT
/* Names of objects. The back end keeps them. */
#include <stdio.h>
#include <string.h>

#include <objzone/arena.h>
#include <objzone/name.h>

#include "object/private.h"

static int name_fail(struct oz_zone *zone, int error, const char *verb, const char *name)
{
	char action[OBJZONE_NAME_SIZE + 32];

	snprintf(action, sizeof(action), "%s the name '%s'", verb, name);
	switch (error) {
	case -ENOENT:
		return oz_fail(error, "cannot %s: it is not published, or its object has been freed",
			       action);
	case -ETIMEDOUT:
		return oz_fail(error, "cannot %s: nobody published it in time", action);
	case -EEXIST:
		return oz_fail(error, "cannot %s: it is in use; remove it, or free its object", action);
	case -ESTALE:
		return oz_fail(error, "cannot %s: the object has been freed", action);
	case -EUCLEAN:
		return oz_fail(error, "cannot %s: its object's header has been overwritten; see oz_check()",
			       action);
	case -EDQUOT:
		return oz_fail(error,
			       "cannot %s: the zone has too many; remove some, or raise the module's max_names",
			       action);
	default:
		return oz_fail_call(zone, error, action);
	}
}

static int entry_init(struct objzone_entry *entry, const char *name)
{
	*entry = (struct objzone_entry){ .space = OBJZONE_SPACE_OBJECTS };
	return oz_name_copy(entry->name, name, "an object");
}

static oz_ref ref_in(const struct objzone_entry *entry)
{
	return oz_ref_make(entry->handle, entry->serial);
}

/* To a transaction, a name has ended once it has removed that, or freed its object. */
static bool has_ended(struct oz_zone *zone, const struct objzone_entry *entry)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_block block;

	return tx && !oz_cmd_lookup_ref(zone, ref_in(entry), &block) &&
	       (oz_tx_ends_object(tx, &block) || oz_tx_ends_name(tx, entry, false));
}

static int find(struct oz_zone *zone, struct objzone_entry *entry)
{
	int ret = oz_cmd_name_find(zone, entry);

	return !ret && has_ended(zone, entry) ? -ENOENT : ret;
}

static int record(struct oz_tx *tx, const struct objzone_entry *entry, uint16_t action)
{
	return oz_tx_record_action(tx, (struct oz_log_entry){ ref_in(entry), 0, (uint16_t)strlen(entry->name), action },
				   entry->name);
}

/* At once. In a transaction, @entry has been found. */
static int remove_name(struct oz_zone *zone, struct objzone_entry *entry)
{
	struct oz_tx *tx = oz_tx_of(zone);
	int ret = tx ? record(tx, entry, OZ_LOG_NAME_REMOVE) : 0;

	if (ret)
		return ret;
	entry->handle = 0;
	entry->serial = 0;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_REMOVE, entry);
	return ret ? name_fail(zone, ret, "remove", entry->name) : 0;
}

/* A rollback takes the name from this object, so it must not have had it before. */
static int prepare_to_add(struct oz_tx *tx, const struct objzone_entry *entry)
{
	struct oz_zone *zone = tx->writer->zone;
	struct objzone_entry found = { .space = entry->space };
	struct objzone_block block;
	int ret;

	memcpy(found.name, entry->name, sizeof(found.name));
	if (!oz_cmd_lookup_ref(zone, ref_in(entry), &block) && oz_tx_ends_object(tx, &block))
		return name_fail(zone, -ESTALE, "publish", entry->name);
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &found);
	if (!ret && !has_ended(zone, &found))
		return name_fail(zone, -EEXIST, "publish", entry->name);
	if (!ret)
		oz_tx_ends_name(tx, &found, true);
	return (ret ? 0 : remove_name(zone, &found)) ?: oz_guard_new(tx, ref_in(entry)) ?: record(tx, entry, OZ_LOG_NAME_ADD);
}

static int add_name(struct oz_zone *zone, struct objzone_entry *entry)
{
	struct oz_tx *tx = oz_tx_of(zone);
	int ret = tx ? prepare_to_add(tx, entry) : 0;

	if (ret)
		return ret;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, entry);
	if (ret)
		return name_fail(zone, ret, "publish", entry->name);
	oz_made_replace(zone, ref_in(entry), 0);
	return 0;
}

int oz_name_publish(struct oz_zone *zone, const char *name, oz_handle object)
{
	struct objzone_entry entry;

	return oz_result(entry_init(&entry, name) ?: oz_entry_set_object(zone, &entry, object) ?: add_name(zone, &entry));
}

oz_handle oz_name_find(struct oz_zone *zone, const char *name)
{
	/* A name that has been found before needs no check. */
	oz_ref known = name && !oz_is_busy(zone) ? oz_name_recall(zone, name) : 0;
	struct objzone_entry entry;
	int ret;

	if (known)
		return (oz_handle)known;
	if (oz_result(entry_init(&entry, name)))
		return 0;
	ret = find(zone, &entry);
	return ret && oz_result(name_fail(zone, ret, "find", name)) ? 0 : entry.handle;
}

oz_handle oz_name_wait(struct oz_zone *zone, const char *name, int timeout_ms)
{
	struct oz_waiter waiter = { .zone = zone, .timeout_ms = timeout_ms };
	struct objzone_entry entry;
	int ret;

	if (oz_result(entry_init(&entry, name)))
		return 0;
	ret = oz_cmd_wait(&waiter, OBJZONE_IOC_NAME_FIND, &entry, oz_deadline(timeout_ms), &entry.deadline);
	if (!ret && has_ended(zone, &entry))
		ret = -ENOENT;
	return ret && oz_result(name_fail(zone, ret, "find", name)) ? 0 : entry.handle;
}

/* Returns 1 if the object has gone meanwhile. */
static int check_found(struct oz_zone *zone, const struct objzone_entry *entry,
		       const struct oz_layout *type, size_t size)
{
	struct objzone_block block;
	int ret = oz_cmd_lookup_ref(zone, ref_in(entry), &block);

	if (ret)
		return ret == -ESTALE ? 1 : name_fail(zone, ret, "find", entry->name);
	if (type && !oz_layout_extends(oz_kind_layout(zone, OZ_STRUCT_OF(block.type)), type->id))
		return oz_fail(-EPROTOTYPE, "the object named '%s' exists, and is not of type '%s'",
			       entry->name, type->info.name);
	if (block.size < size)
		return oz_fail(-EPROTOTYPE, "the object named '%s' exists, and has %u bytes, not %zu",
			       entry->name, block.size, size);
	return 0;
}

/**
 * struct creation - one attempt at a named object
 * @zone: the client
 * @holder: the thread's, or NULL if nothing else can be allocated meanwhile
 * @made: the refs of what has been
 * @outer: the same for the initializer that this runs in, or NULL
 * @object: 0 once it has its name
 */
struct creation {
	struct oz_zone *zone;
	struct oz_holder *holder;
	struct oz_array made;
	struct oz_array *outer;
	oz_ref object;
};

static int begin_creation(struct creation *creation, bool has_init)
{
	struct oz_zone *zone = creation->zone;
	struct oz_holder *holder;

	if (zone->flags & OZ_RDONLY || (!has_init && !oz_is_busy(zone)))
		return 0;
	holder = oz_holder_get(zone);
	if (IS_ERR(holder))
		return PTR_ERR(holder);
	creation->holder = holder;
	creation->outer = holder->made;
	holder->made = &creation->made;
	oz_holder_set_busy(holder, 1);
	return 0;
}

/* What the initializer has given to another client is that one's. */
static void free_made(struct oz_zone *zone, oz_ref made)
{
	struct objzone_block block;

	if (!(oz_handle)made)
		oz_arena_free(zone, (oz_arena)(made >> 32));
	else if (!oz_cmd_lookup_ref(zone, made, &block) &&
		 (!block.owner || block.owner == zone->client || oz_is_arena(zone, block.owner)))
		oz_ref_free(zone, made);
}

static void end_creation(struct creation *creation)
{
	struct oz_holder *holder = creation->holder;
	struct objzone_block block;

	/* A child of fork() has forgotten it already. */
	if (holder && holder->made == &creation->made) {
		holder->made = creation->outer;
		oz_holder_set_busy(holder, -1);
	}
	if (creation->object) {
		OZ_KEEP_ERROR;

		if (!oz_cmd_lookup_ref(creation->zone, creation->object, &block))
			oz_object_release(creation->zone, &block);
		oz_ref_discard(creation->zone, creation->object);
		for (uint32_t index = creation->made.count; index--;)
			free_made(creation->zone, ((const oz_ref *)creation->made.items)[index]);
	}
	free(creation->made.items);
}

static int initialize(struct oz_zone *zone, const struct objzone_entry *entry, uint32_t size,
		      int (*init)(void *object, void *arg), void *arg)
{
	OZ_SCOPED_PIN(pin);
	void *bytes = oz_do_pin(zone, entry->handle, size, &pin);
	int ret;

	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	errno = 0;
	if (!init(bytes, arg))
		return 0;
	ret = oz_foreign_error(errno);
	return oz_fail(ret, "the initializer of '%s' failed: %s", entry->name, strerror(-ret));
}

/* Returns 1 if another came first. The object is owned until it has its name, so a kill cannot leak it. */
static int create(struct oz_zone *zone, struct objzone_entry entry, uint16_t type, size_t size,
		  int (*init)(void *object, void *arg), void *arg, oz_handle *object)
{
	OZ_WORK(work);
	struct creation creation OZ_CLEANUP(end_creation) = { .zone = zone };
	int ret = oz_heap_enter(&work, zone, "make a named object") ?: begin_creation(&creation, init) ?:
		  oz_alloc_as(zone, size, OZ_OWNED, type, object) ?: oz_entry_set_object(zone, &entry, *object);

	if (ret)
		return ret;
	creation.object = ref_in(&entry);
	ret = init ? initialize(zone, &entry, (uint32_t)size, init, arg) : 0;
	if (ret)
		return ret;

	entry.flags = OBJZONE_NAME_DISOWN;
	ret = add_name(zone, &entry);
	if (!ret)
		creation.object = 0;
	return ret == -EEXIST ? 1 : ret;
}

oz_handle oz_name_find_or_create(struct oz_zone *zone, const char *name, oz_type type, size_t size,
				 int (*init)(void *object, void *arg), void *arg)
{
	const struct oz_layout *layout = NULL;
	struct objzone_entry entry;
	oz_handle object;
	int ret = entry_init(&entry, name);

	if (!ret && type) {
		layout = oz_layout_get(zone, type);
		ret = PTR_ERR_OR_ZERO(layout);
	}
	if (!ret && layout && size && size != layout->info.size)
		ret = oz_fail(-EINVAL,
			      "type '%s' has %u bytes, not %zu: give a size of 0 with a type",
			      layout->info.name, layout->info.size, size);
	if (oz_result(ret))
		return 0;

	do {
		ret = find(zone, &entry);
		object = entry.handle;
		if (!ret)
			ret = check_found(zone, &entry, layout, size);
		else if (ret == -ENOENT)
			ret = create(zone, entry, (uint16_t)type, layout ? layout->info.size : size, init, arg, &object);
		else
			ret = name_fail(zone, ret, "find", name);
	} while (ret > 0);
	return oz_result(ret) ? 0 : object;
}

int oz_name_remove(struct oz_zone *zone, const char *name)
{
	struct oz_tx *tx = oz_tx_of(zone);
	struct objzone_entry entry;
	int ret;

	if (oz_result(entry_init(&entry, name)))
		return -1;
	ret = tx ? find(zone, &entry) : 0;
	if (tx && !ret)
		return oz_result(oz_tx_record_name_end(tx, &entry));
	return oz_result(ret && ret != -EUCLEAN ? name_fail(zone, ret, "remove", name) : remove_name(zone, &entry));
}

int oz_name_foreach(struct oz_zone *zone, int (*visit)(const char *name, oz_handle object, void *arg),
		    void *arg)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_OBJECTS };
	int ret = 0;

	while (!ret) {
		ret = oz_backend_call(zone, OBJZONE_IOC_NAME_NEXT, &entry);
		if (ret == -ENOENT || entry.space != OBJZONE_SPACE_OBJECTS)
			return 0;
		if (ret)
			return oz_result(oz_fail_call(zone, ret, "list names"));
		ret = has_ended(zone, &entry) ? 0 : visit(entry.name, entry.handle, arg);
	}
	return ret;
}
