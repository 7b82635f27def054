// SPDX-License-Identifier: MIT
/* Objects, their names and their arenas. An object is given and taken as its ref. */
#include "core.h"

static PyObject *ref_if(struct oz_zone *zone, oz_handle object)
{
	oz_ref ref = object ? oz_ref_of(zone, object) : 0;

	return number_if(ref, ref);
}

/* An object that has been freed gets a place that says so. */
static PyObject *client_place(struct client *self, PyObject *args)
{
	struct place *place;
	oz_ref ref;

	if (!PyArg_ParseTuple(args, "K", &ref) || !zone_of(self))
		return NULL;
	if (!ref)
		return PyErr_Format(PyExc_TypeError, "0 is no ref");
	place = place_create(self);
	if (place) {
		place->ref = ref;
		place->type = oz_ref_handle(self->zone, ref) ? oz_type_of(self->zone, (oz_handle)ref) : -1;
	}
	return (PyObject *)place;
}

/* The ref of the object that has the byte at a handle, or 0. */
static PyObject *client_object_around(struct client *self, PyObject *args)
{
	struct oz_block_info block;
	oz_handle byte;

	if (!PyArg_ParseTuple(args, "I", &byte) || !zone_of(self))
		return NULL;
	if (oz_type_of(self->zone, byte) >= 0)
		return ref_if(self->zone, byte);
	if (oz_block_at(self->zone, byte, &block) || block.status != OZ_BLOCK_LIVE || block.type >= OZ_TYPE_LIBRARY)
		return PyLong_FromLong(0);
	return ref_if(self->zone, block.object);
}

/* A count of -1 is for no array. */
static PyObject *client_alloc(struct client *self, PyObject *args)
{
	unsigned int type, flags;
	oz_handle object = 0;
	Py_ssize_t count;

	if (!PyArg_ParseTuple(args, "InI", &type, &count, &flags) || !zone_of(self) ||
	    !CHANGING(self, object = count < 0 ? oz_type_alloc(self->zone, type, flags) : oz_type_alloc_array(self->zone, type, (size_t)count, flags)) ||
	    (object && !buffers_note_unsettled(self, oz_ref_of(self->zone, object))))
		return NULL;
	return ref_if(self->zone, object);
}

static PyObject *client_free(struct client *self, PyObject *args)
{
	oz_ref ref;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "K", &ref) || !zone_of(self) || !buffers_allow_free(self, ref, 0) ||
	    !buffers_note_unsettled(self, ref) || !CHANGING(self, ret = oz_ref_free(self->zone, ref)))
		return NULL;
	return none_if(!ret);
}

static PyObject *client_owner(struct client *self, PyObject *args)
{
	oz_handle object;
	int32_t owner;

	if (!PyArg_ParseTuple(args, "I", &object) || !zone_of(self))
		return NULL;
	owner = oz_owner_of(self->zone, object);
	return number_if(owner >= 0, (uint64_t)owner);
}

static PyObject *client_give(struct client *self, PyObject *args)
{
	unsigned int object, owner;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "II", &object, &owner) || !zone_of(self) ||
	    !CHANGING(self, ret = owner ? oz_owner_give(self->zone, object, owner) : oz_owner_drop(self->zone, object)))
		return NULL;
	return none_if(!ret);
}

static PyObject *client_new_arena(struct client *self, PyObject *args)
{
	unsigned int flags;
	oz_arena arena = 0;

	if (!PyArg_ParseTuple(args, "I", &flags) || !zone_of(self) || !CHANGING(self, arena = oz_arena_create(self->zone, flags)))
		return NULL;
	return number_if(arena, arena);
}

static PyObject *client_free_arena(struct client *self, PyObject *args)
{
	oz_arena arena;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "I", &arena) || !zone_of(self) || !buffers_allow_free(self, 0, arena) ||
	    !buffers_note_unsettled(self, 0) || !CHANGING(self, ret = oz_arena_free(self->zone, arena)))
		return NULL;
	return none_if(!ret);
}

struct listing {
	struct oz_zone *zone;
	PyObject *list;
};

static int list_object(oz_handle object, void *arg)
{
	const struct listing *listing = arg;
	oz_ref ref = object ? oz_ref_of(listing->zone, object) : 0;

	return !append(listing->list, PyLong_FromUnsignedLongLong(ref));
}

/* One that has been freed meanwhile is 0, here and below. */
static PyObject *client_objects(struct client *self, PyObject *args)
{
	struct listing listing = { NULL, PyList_New(0) };
	oz_type type;

	listing.zone = listing.list && PyArg_ParseTuple(args, "I", &type) ? zone_of(self) : NULL;
	return result_if(listing.zone && !oz_object_foreach(listing.zone, type, list_object, &listing), listing.list);
}

static int list_name(const char *name, oz_handle object, void *listing)
{
	return !append(((struct listing *)listing)->list, PyBytes_FromString(name)) || list_object(object, listing);
}

/* Names and refs in turn. */
static PyObject *client_names(struct client *self, PyObject *Py_UNUSED(args))
{
	struct listing listing = { NULL, PyList_New(0) };

	listing.zone = listing.list ? zone_of(self) : NULL;
	return result_if(listing.zone && !oz_name_foreach(listing.zone, list_name, &listing), listing.list);
}

/* A handle of 0 removes the name. */
static PyObject *client_publish(struct client *self, PyObject *args)
{
	const char *name;
	oz_handle object;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "sI", &name, &object) || !zone_of(self) ||
	    !CHANGING(self, ret = object ? oz_name_publish(self->zone, name, object) : oz_name_remove(self->zone, name)))
		return NULL;
	return none_if(!ret);
}

static PyObject *client_find(struct client *self, PyObject *args)
{
	const char *name;

	return PyArg_ParseTuple(args, "s", &name) && zone_of(self) ? ref_if(self->zone, oz_name_find(self->zone, name)) : NULL;
}

static PyObject *client_wait(struct client *self, PyObject *args)
{
	oz_handle object = 0;
	const char *name;
	int timeout_ms;

	if (!PyArg_ParseTuple(args, "si", &name, &timeout_ms) || !zone_of(self) ||
	    !WAITING(self, object = oz_name_wait(self->zone, name, timeout_ms)))
		return NULL;
	return ref_if(self->zone, object);
}

struct initializer {
	struct oz_zone *zone;
	PyObject *function;
};

static int initialize(void *object, void *arg)
{
	const struct initializer *init = arg;
	PyGILState_STATE state = PyGILState_Ensure();

	return callback_end(state, PyObject_CallFunction(init->function, "K", oz_ref_of(init->zone, oz_handle_of(init->zone, object))), false);
}

static PyObject *client_find_or_create(struct client *self, PyObject *args)
{
	struct initializer init;
	oz_handle object = 0;
	const char *name;
	oz_type type;

	init.zone = PyArg_ParseTuple(args, "sIO", &name, &type, &init.function) ? zone_of(self) : NULL;
	if (!init.zone || !WAITING(self, object = oz_name_find_or_create(init.zone, name, type, 0, initialize, &init)))
		return NULL;
	return ref_if(self->zone, object);
}

static PyObject *client_translate(struct client *self, PyObject *args)
{
	struct client *from;
	const char *kind;
	uint64_t link;
	int ret;

	if (!PyArg_ParseTuple(args, "O!sK", &client_type, &from, &kind, &link) || !zone_of(self) || !zone_of(from))
		return NULL;
	ret = oz_translate(self->zone, from->zone, kind, &link);
	return number_if(!ret, link);
}

PyMethodDef object_methods[] = {
	METHOD("place", client_place), METHOD("object_around", client_object_around), METHOD("alloc", client_alloc),
	METHOD("free", client_free), METHOD("owner", client_owner), METHOD("give", client_give), METHOD("new_arena", client_new_arena),
	METHOD("free_arena", client_free_arena), METHOD("objects", client_objects), METHOD("names", client_names),
	METHOD("publish", client_publish), METHOD("find", client_find), METHOD("wait", client_wait),
	METHOD("find_or_create", client_find_or_create), METHOD("translate", client_translate), { NULL },
};
