// SPDX-License-Identifier: MIT
/* Names of objects. The back end keeps them. */
#include <stdio.h>
#include <string.h>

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

int oz_name_publish(struct oz_zone *zone, const char *name, oz_handle object)
{
	struct objzone_entry entry;
	int ret;

	if (oz_result(entry_init(&entry, name) ?: oz_entry_set_object(zone, &entry, object)))
		return -1;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_ADD, &entry);
	return ret ? oz_result(name_fail(zone, ret, "publish", name)) : 0;
}

oz_handle oz_name_find(struct oz_zone *zone, const char *name)
{
	struct objzone_entry entry;
	int ret;

	if (oz_result(entry_init(&entry, name)))
		return 0;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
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
	return ret && oz_result(name_fail(zone, ret, "find", name)) ? 0 : entry.handle;
}

/* Returns 1 if the object has gone meanwhile. */
static int check_found(struct oz_zone *zone, const struct objzone_entry *entry,
		       const struct oz_layout *type, size_t size)
{
	struct objzone_block block;
	int ret = oz_cmd_lookup_ref(zone, oz_ref_make(entry->handle, entry->serial), &block);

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

/* The initializer may have filled the object's containers. */
static void undo_create(const struct oz_undo_alloc *undo)
{
	struct objzone_block block;

	if (undo->ref && !oz_cmd_lookup_ref(undo->zone, undo->ref, &block))
		oz_object_release(undo->zone, &block);
	oz_undo_alloc(undo);
}

/* Returns 1 if another came first. @object is owned until it has its name, so a kill cannot leak it. */
static int initialize_and_publish(struct oz_zone *zone, struct objzone_entry entry, oz_handle object,
				  int (*init)(void *object, void *arg), void *arg)
{
	struct objzone_block block;
	struct oz_undo_alloc undo OZ_CLEANUP(undo_create) = { zone, 0 };
	OZ_SCOPED_PIN(pin);
	void *bytes;
	int ret = oz_object_read_for(zone, object, "name", &block);

	if (ret)
		return ret;
	undo.ref = oz_ref_to(&block);
	bytes = init ? oz_do_pin(zone, object, block.size, &pin) : NULL;
	if (IS_ERR(bytes))
		return PTR_ERR(bytes);
	errno = 0;
	if (init && init(bytes, arg)) {
		ret = oz_foreign_error(errno);
		return oz_fail(ret, "the initializer of '%s' failed: %s", entry.name, strerror(-ret));
	}

	ret = oz_cmd_name_add(zone, &entry, undo.ref);
	if (ret)
		return ret == -EEXIST ? 1 : name_fail(zone, ret, "publish", entry.name);
	undo.ref = 0;
	return 0;
}

oz_handle oz_name_find_or_create(struct oz_zone *zone, const char *name, oz_type type, size_t size,
				 int (*init)(void *object, void *arg), void *arg)
{
	const struct oz_layout *layout = NULL;
	struct objzone_entry entry;
	oz_handle object;
	int ret = entry_init(&entry, name);

	/* Others can find the object at once, and would lose their work with it in a rollback. */
	OZ_OUTSIDE_TX(zone);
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
		ret = oz_backend_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
		object = entry.handle;
		if (!ret) {
			ret = check_found(zone, &entry, layout, size);
		} else if (ret == -ENOENT) {
			ret = oz_do_alloc(zone, layout ? layout->info.size : size,
					  OZ_OWNED, (uint16_t)type, &object);
			if (!ret)
				ret = initialize_and_publish(zone, entry, object, init, arg);
		} else {
			ret = name_fail(zone, ret, "find", name);
		}
	} while (ret > 0);
	return oz_result(ret) ? 0 : object;
}

int oz_name_remove(struct oz_zone *zone, const char *name)
{
	struct objzone_entry entry;
	int ret;

	if (oz_result(entry_init(&entry, name)))
		return -1;
	ret = oz_backend_call(zone, OBJZONE_IOC_NAME_REMOVE, &entry);
	return ret ? oz_result(name_fail(zone, ret, "remove", name)) : 0;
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
		ret = visit(entry.name, entry.handle, arg);
	}
	return ret;
}
