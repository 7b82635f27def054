// SPDX-License-Identifier: MIT
/* Names of objects. The module keeps them. */
#include <stdio.h>
#include <string.h>

#include <objzone/name.h>

#include "sync/private.h"

static int name_fail(struct oz_zone *zone, int error, const char *verb, const char *name)
{
	char action[OBJZONE_NAME_SIZE + 32];

	snprintf(action, sizeof(action), "%s the name '%s'", verb, name);
	switch (error) {
	case ENOENT:
		return oz_fail(error, "cannot %s: it is not published, or its object has been freed",
			       action);
	case ETIMEDOUT:
		return oz_fail(error, "cannot %s: nobody published it in time", action);
	case EEXIST:
		return oz_fail(error, "cannot %s: it is in use; remove it, or free its object", action);
	case ESTALE:
		return oz_fail(error, "cannot %s: the object has been freed", action);
	case EUCLEAN:
		return oz_fail(error, "cannot %s: its object's header has been overwritten; see oz_check()",
			       action);
	case EDQUOT:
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

	if (entry_init(&entry, name) || oz_entry_aim(zone, &entry, object))
		return -1;
	ret = oz_device_call(zone, OBJZONE_IOC_NAME_ADD, &entry);
	return ret ? name_fail(zone, -ret, "publish", name) : 0;
}

static oz_handle find(struct oz_zone *zone, const char *name, uint64_t deadline)
{
	struct objzone_entry entry;
	int ret;

	if (entry_init(&entry, name))
		return 0;
	entry.deadline = deadline;
	do
		ret = oz_device_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
	while (ret == -EINTR);
	if (ret)
		name_fail(zone, -ret, "find", name);
	return entry.handle;
}

oz_handle oz_name_find(struct oz_zone *zone, const char *name)
{
	return find(zone, name, 0);
}

oz_handle oz_name_wait(struct oz_zone *zone, const char *name, int timeout_ms)
{
	return find(zone, name, oz_deadline(timeout_ms));
}

/* Returns 0, -1, or 1 if the object has gone meanwhile. */
static int check_found(struct oz_zone *zone, const struct objzone_entry *entry, oz_type type,
		       size_t size)
{
	struct objzone_block block;
	int ret = oz_ref_read(zone, (oz_ref)entry->serial << 32 | entry->handle, &block);

	if (ret)
		return ret == -ESTALE ? 1 : name_fail(zone, -ret, "find", entry->name);
	if (type && !oz_type_extends(zone, block.type, type))
		return oz_fail(EPROTOTYPE, "the object named '%s' exists, and is not of type '%s'",
			       entry->name, oz_type_get(zone, type)->name);
	if (block.size < size)
		return oz_fail(EPROTOTYPE, "the object named '%s' exists, and has %u bytes, not %zu",
			       entry->name, block.size, size);
	return 0;
}

/* Returns 0, -1, or 1 if another came first. Until published it is ours, so it dies with us. */
static int create(struct oz_zone *zone, struct objzone_entry entry, oz_handle object,
		  int (*init)(void *object, void *arg), void *arg)
{
	OZ_SCOPED_PIN(pin);
	void *bytes;
	int ret;

	if (!object || oz_entry_aim(zone, &entry, object))
		return -1;
	bytes = init ? oz_pin(zone, object, (size_t)oz_size_of(zone, object), &pin) : NULL;
	if (init && !bytes) {
		oz_object_discard(zone, object);
		return -1;
	}
	errno = 0;
	if (init && init(bytes, arg)) {
		ret = errno ? errno : ECANCELED;
		oz_free(zone, object);
		return oz_fail(ret, "the initializer of '%s' failed: %s", entry.name, strerror(ret));
	}

	ret = oz_entry_add_or_free(zone, &entry);
	if (ret == -EEXIST)
		return 1;
	return ret ? name_fail(zone, -ret, "publish", entry.name) : 0;
}

oz_handle oz_name_find_or_create(struct oz_zone *zone, const char *name, oz_type type, size_t size,
				 int (*init)(void *object, void *arg), void *arg)
{
	struct objzone_entry entry;
	oz_handle object;
	int ret;

	if (entry_init(&entry, name) || (type && !oz_type_get(zone, type)))
		return 0;
	if (type && size && size != oz_type_get(zone, type)->size) {
		oz_fail(EINVAL, "type '%s' has %u bytes, not %zu: give a size of 0 with a type",
			oz_type_get(zone, type)->name, oz_type_get(zone, type)->size, size);
		return 0;
	}

	do {
		ret = oz_device_call(zone, OBJZONE_IOC_NAME_FIND, &entry);
		object = entry.handle;
		if (ret == -ENOENT) {
			object = type ? oz_type_alloc(zone, type, OZ_OWNED) :
					oz_alloc(zone, size, OZ_OWNED | OZ_ZERO);
			ret = create(zone, entry, object, init, arg);
		} else {
			ret = ret ? name_fail(zone, -ret, "find", name) :
				    check_found(zone, &entry, type, size);
		}
	} while (ret > 0);
	return ret ? 0 : object;
}

int oz_name_remove(struct oz_zone *zone, const char *name)
{
	struct objzone_entry entry;
	int ret;

	if (entry_init(&entry, name))
		return -1;
	ret = oz_device_call(zone, OBJZONE_IOC_NAME_REMOVE, &entry);
	return ret ? name_fail(zone, -ret, "remove", name) : 0;
}

int oz_name_foreach(struct oz_zone *zone, int (*visit)(const char *name, oz_handle object, void *arg),
		    void *arg)
{
	struct objzone_entry entry = { .space = OBJZONE_SPACE_OBJECTS };
	int ret = 0;

	while (!ret) {
		ret = oz_device_call(zone, OBJZONE_IOC_NAME_NEXT, &entry);
		if (ret == -ENOENT || entry.space != OBJZONE_SPACE_OBJECTS)
			return 0;
		if (ret)
			return oz_fail_call(zone, -ret, "list names");
		ret = visit(entry.name, entry.handle, arg);
	}
	return ret;
}
