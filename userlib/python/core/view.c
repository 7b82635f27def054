// SPDX-License-Identifier: MIT
/* The base of all that scripts hold. It reads a plain number by itself, and leaves other fields to its node. */
#include "core.h"

#include <linux/objzone.h>

/**
 * struct view - a value
 * @ob_base: Python's
 * @node: the package's own state
 * @place: the value
 * @fields: NULL, or for each field of a struct: None, or the offset and the kind of a plain number
 * @object: NULL, or where a whole object was last found
 * @header: what came before it then. That changes when it is freed, or a restore puts another there.
 */
struct view {
	PyObject ob_base;
	PyObject *node;
	struct place *place;
	PyObject *fields;
	const char *object;
	struct objzone_header header;
};

#define KIND_BITS 4

static PyObject *describe_field(const struct oz_field *field)
{
	if (field->kind > OZ_BOOL || field->count || field->detail || field->choice)
		Py_RETURN_NONE;
	return PyLong_FromUnsignedLongLong((uint64_t)field->offset << KIND_BITS | field->kind);
}

static bool list_fields(struct oz_zone *zone, oz_type type, PyObject *fields)
{
	const struct oz_field *field;
	bool worked = true;

	for (uint32_t i = 0; worked && (field = oz_type_field_nth(zone, type, i)); i++) {
		PyObject *name = PyUnicode_InternFromString(field->name), *entry = describe_field(field);

		worked = name && entry && !PyDict_SetItem(fields, name, entry);
		Py_XDECREF(name);
		Py_XDECREF(entry);
	}
	return worked;
}

/* A new reference. The key is the type's description, which is another once some program has said more. */
static PyObject *fields_of(struct client *client, oz_type type)
{
	PyObject *key = PyLong_FromVoidPtr((void *)oz_type_get(client->zone, type));
	PyObject *fields = key ? Py_XNewRef(PyDict_GetItem(client->fields, key)) : NULL;

	if (key && !fields) {
		fields = PyDict_New();
		if (fields && (!zone_of(client) || !list_fields(client->zone, type, fields) || PyDict_SetItem(client->fields, key, fields)))
			Py_CLEAR(fields);
	}
	Py_XDECREF(key);
	return fields;
}

/* An object that has been freed has no fields. */
static bool learn_fields(struct view *self)
{
	struct oz_cursor value;

	if (!place_resolve(self->place, &value)) {
		PyErr_Clear();
		return true;
	}
	if (oz_cursor_form(&value) != OZ_FORM_STRUCT)
		return true;
	self->fields = fields_of(self->place->client, OZ_KIND_TYPE(value.kind));
	return self->fields;
}

static PyObject *view_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	PyObject *node, *place;
	struct view *self = PyArg_ParseTuple(args, "OO!", &node, &place_type, &place) ? (struct view *)type->tp_alloc(type, 0) : NULL;

	if (!self)
		return NULL;
	self->node = Py_NewRef(node);
	self->place = (struct place *)Py_NewRef(place);
	if (!learn_fields(self))
		Py_CLEAR(self);
	return (PyObject *)self;
}

static int view_traverse(struct view *self, visitproc visit, void *arg)
{
	Py_VISIT(self->node);
	return 0;
}

static void view_dealloc(struct view *self)
{
	PyObject_GC_UnTrack(self);
	Py_XDECREF(self->node);
	Py_XDECREF(self->place);
	Py_XDECREF(self->fields);
	Py_TYPE(self)->tp_free(self);
}

static __attribute__((noinline)) const char *locate_anew(struct view *self, uint32_t offset)
{
	const struct place *place = self->place;
	struct oz_zone *zone = place->client->zone;
	const char *object = zone && !place->outer ? oz_ptr(zone, (oz_handle)place->ref) : NULL;
	struct oz_cursor value;

	self->object = NULL;
	if (object)
		memcpy(&self->header, object - sizeof(self->header), sizeof(self->header));
	if (!place_resolve(place, &value))
		return NULL;
	if (offset >= value.size)
		return (const char *)PyErr_Format(PyExc_TypeError, "the value is no longer of this type");
	self->object = object;
	return value.address;
}

/* Where the struct is now. */
static inline const char *locate(struct view *self, uint32_t offset)
{
	if (self->object && self->place->client->zone && !memcmp(self->object - sizeof(self->header), &self->header, sizeof(self->header)))
		return self->object;
	return locate_anew(self, offset);
}

/* A struct may be packed. */
#define LOAD(type, address) (((const struct __attribute__((packed, may_alias)) { type number; } *)(address))->number)

static inline PyObject *read_number(const char *at, uint32_t kind)
{
	switch (kind) {
	case OZ_I8:	return PyLong_FromLong(LOAD(int8_t, at));
	case OZ_U8:	return PyLong_FromLong(LOAD(uint8_t, at));
	case OZ_I16:	return PyLong_FromLong(LOAD(int16_t, at));
	case OZ_U16:	return PyLong_FromLong(LOAD(uint16_t, at));
	case OZ_I32:	return PyLong_FromLong(LOAD(int32_t, at));
	case OZ_U32:	return PyLong_FromUnsignedLong(LOAD(uint32_t, at));
	case OZ_I64:	return PyLong_FromLongLong(LOAD(int64_t, at));
	case OZ_U64:	return PyLong_FromUnsignedLongLong(LOAD(uint64_t, at));
	case OZ_FLOAT:	return PyFloat_FromDouble(LOAD(float, at));
	case OZ_DOUBLE:	return PyFloat_FromDouble(LOAD(double, at));
	default:	return PyBool_FromLong(*at);
	}
}

/* The numbers that have been read lately, by their names' addresses. That is quicker than a dictionary. */
static struct recent {
	PyObject *fields;
	PyObject *name;
	uint32_t offset;
	uint32_t kind;
} recents[256];

static inline PyObject *read_recent(struct view *self, struct recent recent)
{
	const char *base = locate(self, recent.offset);

	return base ? read_number(base + recent.offset, recent.kind) : NULL;
}

static __attribute__((noinline)) PyObject *look_up(struct view *self, PyObject *name, struct recent *recent)
{
	PyObject *entry = self->fields ? PyDict_GetItemWithError(self->fields, name) : NULL, *found;

	if (entry && entry != Py_None && !self->place->is_detached) {
		uint64_t code = PyLong_AsUnsignedLongLongMask(entry);
		struct recent old = *recent;

		*recent = (struct recent){ Py_NewRef(self->fields), Py_NewRef(name), (uint32_t)(code >> KIND_BITS), code % (1U << KIND_BITS) };
		found = read_recent(self, *recent);
		Py_XDECREF(old.fields);
		Py_XDECREF(old.name);
		return found;
	}
	if (!entry) {
		found = PyErr_Occurred() ? NULL : PyObject_GenericGetAttr((PyObject *)self, name);
		if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
			return found;
		PyErr_Clear();
	}
	return PyObject_CallMethod(self->node, "get_field", "O", name);
}

static PyObject *view_getattro(struct view *self, PyObject *name)
{
	struct recent *recent = &recents[((uintptr_t)self->fields ^ (uintptr_t)name) / sizeof(PyObject) % Py_ARRAY_LENGTH(recents)];

	if (recent->name == name && recent->fields == self->fields && !self->place->is_detached)
		return read_recent(self, *recent);
	return look_up(self, name, recent);
}

static PyObject *write_field(struct view *self, PyObject *name, PyObject *value)
{
	PyObject *entry = self->fields && PyUnicode_CheckExact(name) ? PyDict_GetItem(self->fields, name) : NULL, *result;
	struct place *field;

	if (!entry || entry == Py_None || self->place->is_detached)
		return PyObject_CallMethod(self->node, "set_field", "OO", name, value);
	field = child_create(self->place, name);
	result = field ? place_store(field, value) : NULL;
	Py_XDECREF(field);
	return result;
}

static int view_setattro(struct view *self, PyObject *name, PyObject *value)
{
	PyObject *result = value ? write_field(self, name, value) : PyErr_Format(PyExc_TypeError, "a field cannot be deleted");

	Py_XDECREF(result);
	return result ? 0 : -1;
}

static int view_getbuffer(struct view *self, Py_buffer *view, int flags)
{
	return buffer_get(self->place, (PyObject *)self, view, flags);
}

PyObject *node_of(PyObject *Py_UNUSED(module), PyObject *view)
{
	if (!PyObject_TypeCheck(view, &view_type))
		return PyErr_Format(PyExc_TypeError, "%.80R is no value of a zone", view);
	return Py_NewRef(((struct view *)view)->node);
}

PyTypeObject view_type = {
	PyVarObject_HEAD_INIT(NULL, 0)
	.tp_name = "objzone._core.View",
	.tp_basicsize = sizeof(struct view),
	.tp_flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
	.tp_new = view_new,
	.tp_traverse = (traverseproc)view_traverse,
	.tp_dealloc = (destructor)view_dealloc,
	.tp_getattro = (getattrofunc)view_getattro,
	.tp_setattro = (setattrofunc)view_setattro,
};

PyTypeObject buffer_view_type = {
	PyVarObject_HEAD_INIT(NULL, 0)
	.tp_name = "objzone._core.BufferView",
	.tp_base = &view_type,
	.tp_flags = Py_TPFLAGS_BASETYPE,
	.tp_as_buffer = &(PyBufferProcs){ (getbufferproc)view_getbuffer, buffer_release },
};
