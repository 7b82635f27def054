// SPDX-License-Identifier: MIT
/* Opening, closing, saving and rewinding. */
#include "core.h"

/* Takes @zone over, which is NULL after a failure. */
PyObject *client_attach(struct client *client, struct oz_zone *zone)
{
	if (PyErr_Occurred() || client->was_opened) {
		oz_close(zone);
		return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_RuntimeError, "a zone is opened only once");
	}
	client->zone = zone;
	client->was_opened = zone;
	return none_if(zone);
}

/* A zone whose open has ended in an exception is closed by client_attach(). */
#define OPEN(client, other, call) ({ struct oz_zone *zone_ = NULL; (void)WAITING(other, zone_ = (call)); client_attach(client, zone_); })

static PyObject *client_open(struct client *self, PyObject *args)
{
	unsigned long long size, address;
	unsigned int flags;
	const char *name;

	if (!PyArg_ParseTuple(args, "zKIK", &name, &size, &flags, &address))
		return NULL;
	return OPEN(self, NULL, address ? oz_open_at(name, size, flags, address) : oz_open(name, size, flags));
}

static PyObject *client_open_fd(struct client *self, PyObject *args)
{
	unsigned int flags;
	int fd;

	return PyArg_ParseTuple(args, "iI", &fd, &flags) ? OPEN(self, NULL, oz_open_fd(fd, flags)) : NULL;
}

static PyObject *client_open_save(struct client *self, PyObject *args)
{
	const char *path;

	return PyArg_ParseTuple(args, "y", &path) ? OPEN(self, NULL, oz_save_open(path)) : NULL;
}

static bool check_idle(const struct client *client)
{
	if (!client->uses && !client->is_lent)
		return true;
	oz_link_fail(EBUSY, "the zone is in use: by a transaction, a call, a wait or a migration");
	return raise_last();
}

static struct oz_zone *refill(struct oz_zone *zone, struct oz_zone *copy)
{
	if (!oz_snapshot_into(zone, copy))
		return copy;
	oz_close(copy);
	return oz_snapshot(zone);
}

/* Become a snapshot of a zone. An old one may move, so it is closed for whatever has it. */
static PyObject *client_open_snapshot(struct client *self, PyObject *args)
{
	struct client *source, *old = NULL;
	struct oz_zone *copy = NULL;

	if (!PyArg_ParseTuple(args, "O!|O!", &client_type, &source, &client_type, &old) || !zone_of(source))
		return NULL;
	if (old && (!zone_of(old) || !check_idle(old) || !buffers_allow_free(old, 0, 0)))
		return NULL;
	if (old && (old == source || source->is_lent || oz_backend(old->zone)))
		return PyErr_Format(PyExc_TypeError, "the old one is no snapshot of that zone");
	if (old) {
		copy = old->zone;
		old->zone = NULL;
	}
	return OPEN(self, source, copy ? refill(source->zone, copy) : oz_snapshot(source->zone));
}

static PyObject *client_close(struct client *self, PyObject *Py_UNUSED(args))
{
	struct oz_zone *zone = self->zone;

	if (!zone || !check_idle(self))
		return zone ? NULL : Py_NewRef(Py_None);
	self->zone = NULL;
	if (self->buffers)
		self->lingering = zone;
	else
		oz_close(zone);
	PyDict_Clear(self->exports);
	Py_RETURN_NONE;
}

static PyObject *client_about(struct client *self, PyObject *Py_UNUSED(args))
{
	if (!self->zone)
		Py_RETURN_NONE;
	return Py_BuildValue("(III)", oz_client_id(self->zone), oz_backend(self->zone), oz_flags(self->zone));
}

static PyObject *client_share(struct client *self, PyObject *args)
{
	unsigned int flags;
	int fd;

	if (!PyArg_ParseTuple(args, "I", &flags) || !zone_of(self))
		return NULL;
	fd = oz_share(self->zone, flags);
	return number_if(fd >= 0, (uint64_t)fd);
}

static PyObject *client_save(struct client *self, PyObject *args)
{
	struct oz_save_options options = { .label = NULL };
	const char *path;
	Py_ssize_t size;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "yy#i", &path, &options.label, &size, &options.timeout_ms) || !zone_of(self))
		return NULL;
	options.label_size = (size_t)size;
	return WAITING(self, ret = oz_save_with(self->zone, path, &options)) ? none_if(!ret) : NULL;
}

static PyObject *client_restore(struct client *self, PyObject *args)
{
	struct client *copy;
	int timeout_ms, ret = 0;
	unsigned int flags;
	bool worked;

	if (!PyArg_ParseTuple(args, "O!Ii", &client_type, &copy, &flags, &timeout_ms) || !zone_of(self) || !zone_of(copy) ||
	    (copy->is_lent && !check_idle(copy)) || !buffers_allow_free(self, 0, 0))
		return NULL;
	copy->uses++;
	worked = WAITING(self, ret = oz_restore(self->zone, copy->zone, flags, timeout_ms));
	copy->uses--;
	return worked ? none_if(!ret) : NULL;
}

static PyObject *client_checksum(struct client *self, PyObject *args)
{
	uint64_t sum = 0;
	oz_handle root;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "I", &root) || !zone_of(self) || !WAITING(self, ret = oz_checksum(self->zone, root, &sum)))
		return NULL;
	return number_if(!ret, sum);
}

static int note_change(oz_ref object, int change, void *list)
{
	return !append(list, PyLong_FromUnsignedLongLong(object)) || !append(list, PyLong_FromLong(change));
}

/* Refs and changes in turn. Both are copies, so nothing waits. */
static PyObject *client_changes_since(struct client *self, PyObject *args)
{
	PyObject *list = PyList_New(0);
	struct client *before;

	if (!list || !PyArg_ParseTuple(args, "O!", &client_type, &before) || !zone_of(self) || !zone_of(before))
		return result_if(false, list);
	return result_if(!oz_diff(before->zone, self->zone, note_change, list), list);
}

static PyObject *client_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords))
{
	struct client *self = (struct client *)type->tp_alloc(type, 0);

	if (!self)
		return NULL;
	self->unsettled = PySet_New(NULL);
	self->fields = PyDict_New();
	self->exports = PyDict_New();
	if (!self->unsettled || !self->fields || !self->exports)
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void client_dealloc(struct client *self)
{
	oz_close(self->zone);
	Py_XDECREF(self->unsettled);
	Py_XDECREF(self->fields);
	Py_XDECREF(self->exports);
	Py_TYPE(self)->tp_free(self);
}

PyMethodDef zone_methods[] = {
	METHOD("open", client_open), METHOD("open_fd", client_open_fd), METHOD("open_save", client_open_save),
	METHOD("open_snapshot", client_open_snapshot), METHOD("close", client_close), METHOD("about", client_about),
	METHOD("share", client_share), METHOD("save", client_save), METHOD("restore", client_restore),
	METHOD("checksum", client_checksum), METHOD("changes_since", client_changes_since), { NULL },
};

PyTypeObject client_type = {
	PyVarObject_HEAD_INIT(NULL, 0)
	.tp_name = "objzone._core.Client",
	.tp_basicsize = sizeof(struct client),
	.tp_new = client_new,
	.tp_dealloc = (destructor)client_dealloc,
};
