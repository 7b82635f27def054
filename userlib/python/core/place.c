// SPDX-License-Identifier: MIT
/* The cursor's calls, as the methods of a place. */
#include "core.h"

#include <structmember.h>

static bool check_key(PyObject *key)
{
	if (key == Py_None || PyLong_CheckExact(key) || PyBytes_CheckExact(key) || PyUnicode_CheckExact(key))
		return true;
	PyErr_Format(PyExc_TypeError, "%R cannot be a key", key);
	return false;
}

static PyObject *place_child(struct place *self, PyObject *args)
{
	PyObject *key;

	return PyArg_ParseTuple(args, "O", &key) && check_key(key) ? (PyObject *)child_create(self, key) : NULL;
}

/* Follow an element that has moved. It returns False unless the new outer value is as deep in the same object. */
static PyObject *place_move(struct place *self, PyObject *args)
{
	struct place *outer;
	PyObject *key;

	if (!PyArg_ParseTuple(args, "O!O", &place_type, &outer, &key) || !check_key(key))
		return NULL;
	if (!self->ref || outer->ref != self->ref || outer->client != self->client || outer->depth + 1 != self->depth)
		Py_RETURN_FALSE;
	Py_SETREF(self->key, Py_NewRef(key));
	Py_SETREF(self->outer, (struct place *)Py_NewRef(outer));
	Py_RETURN_TRUE;
}

/* None if there is no such part. */
static PyObject *place_shape(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;
	int ret = place_find(self, &value);

	if (ret <= 0)
		return ret ? NULL : Py_NewRef(Py_None);
	return Py_BuildValue("(iiIKn)", oz_cursor_form(&value), oz_cursor_role(&value), OZ_KIND_TYPE(value.kind),
			     (unsigned long long)(uintptr_t)value.detail, (Py_ssize_t)bytes_in(&value));
}

static PyObject *place_kind(struct place *self, PyObject *Py_UNUSED(args))
{
	char text[4 * OZ_NAME_MAX];
	struct oz_cursor value;

	if (!place_resolve(self, &value))
		return NULL;
	return oz_cursor_format(&value, text, sizeof(text)) < 0 ? raise_last() : PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* Names and numbers in turn. */
static PyObject *place_enumerators(struct place *self, PyObject *Py_UNUSED(args))
{
	PyObject *list = PyList_New(0);
	const struct oz_enumerator *each;
	struct oz_cursor value;
	bool worked = list && place_resolve(self, &value);

	for (uint32_t i = 0; worked && (each = oz_enum_nth(&value, i)); i++)
		worked = append(list, PyUnicode_FromString(each->name)) && append(list, PyLong_FromLongLong(each->value));
	return result_if(worked, list);
}

static PyObject *place_keys(struct place *self, PyObject *Py_UNUSED(args))
{
	PyObject *list = PyList_New(0);
	struct oz_part part = { .position = 0 };
	struct oz_cursor value;
	bool worked = list && place_resolve(self, &value);
	int ret = 0;

	while (worked && (ret = oz_cursor_next(&value, &part)) > 0)
		worked = append(list, scalar_to(&part.key));
	return result_if(worked && ret >= 0, list);
}

/* The key of the part that has the byte at a handle, or None. */
static PyObject *place_seek(struct place *self, PyObject *args)
{
	struct oz_cursor value;
	struct oz_part part;
	oz_handle byte;

	if (!PyArg_ParseTuple(args, "I", &byte) || !place_resolve(self, &value))
		return NULL;
	return oz_cursor_seek(&value, oz_ptr(value.zone, byte), &part) > 0 ? scalar_to(&part.key) : Py_NewRef(Py_None);
}

static PyObject *place_length(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;
	int64_t length;

	if (!place_resolve(self, &value))
		return NULL;
	length = oz_cursor_length(&value);
	return number_if(length >= 0, (uint64_t)length);
}

static PyObject *place_handle(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;

	return place_resolve(self, &value) ? PyLong_FromUnsignedLong(oz_handle_of(value.zone, value.address)) : NULL;
}

/* What has parts gives its own bytes. */
static PyObject *place_read(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;
	struct oz_scalar scalar;

	if (!place_resolve(self, &value))
		return NULL;
	if (oz_cursor_read(&value, &scalar) < 0)
		return raise_last();
	return scalar.form >= OZ_FORM_STRUCT ? PyBytes_FromStringAndSize(value.address, (Py_ssize_t)bytes_in(&value)) : scalar_to(&scalar);
}

/* The field that @place is, if that is the tag of a union. */
static const struct oz_field *tag_at(const struct place *place)
{
	const struct oz_field *field = NULL;
	struct oz_cursor outer;

	if (place->outer && PyUnicode_Check(place->key) && place_resolve(place->outer, &outer) && oz_cursor_form(&outer) == OZ_FORM_STRUCT)
		field = oz_type_field(outer.zone, OZ_KIND_TYPE(outer.kind), PyUnicode_AsUTF8(place->key));
	PyErr_Clear();
	return field && field->choice && !oz_field_tag(field) ? field : NULL;
}

PyObject *place_store(struct place *self, PyObject *given)
{
	const struct oz_field *tag;
	struct oz_cursor value;
	struct oz_scalar scalar;
	int ret = 0;

	if (!scalar_from(given, &scalar) || !place_resolve_to_change(self, &value))
		return NULL;
	if (scalar.form == OZ_FORM_SIGNED || scalar.form == OZ_FORM_UNSIGNED) {
		int form = oz_cursor_form(&value);

		scalar.form = form >= OZ_FORM_HANDLE && form <= OZ_FORM_FUNCTION ? (uint32_t)form : scalar.form;
	}

	tag = tag_at(self);
	/* A key that is only looked up is in private memory, and is no change. */
	if (!tag && !oz_handle_of(value.zone, value.address))
		ret = oz_cursor_write(&value, &scalar);
	else if (!CHANGING(self->client, ret = tag ? oz_field_select(value.zone, (char *)value.address - tag->offset, tag, &scalar) :
						     oz_cursor_write(&value, &scalar)))
		return NULL;
	return ret ? raise_misfit() : Py_NewRef(Py_None);
}

enum change { ADD, REMOVE, RESIZE, CLEAR, ENGAGE };

static int apply(enum change change, const struct oz_cursor *value, const struct oz_scalar *key)
{
	switch (change) {
	case ADD:
		return oz_cursor_add(value, key, NULL, NULL);
	case REMOVE:
		return oz_cursor_remove(value, key);
	case RESIZE:
		if (oz_cursor_form(value) != OZ_FORM_LIST || key->form != OZ_FORM_SIGNED)
			return oz_link_fail(EINVAL, "only a list can be resized, and by a number");
		return oz_list_resize(value->zone, value->address, (size_t)key->as.bits);
	case CLEAR:
		return oz_cursor_clear(value);
	default:
		return oz_cursor_engage(value);
	}
}

static PyObject *change(struct place *self, PyObject *args, enum change which)
{
	struct oz_scalar key = { .form = 0 };
	PyObject *given = NULL;
	struct oz_cursor value;
	int ret = 0;

	if (!PyArg_ParseTuple(args, which < CLEAR ? "O" : "", &given) || (given && !scalar_from(given, &key)) ||
	    !place_resolve_to_change(self, &value) || !buffers_note_unsettled(self->client, self->ref ?: UINT64_MAX) ||
	    !CHANGING(self->client, ret = apply(which, &value, &key)))
		return NULL;
	return ret < 0 ? raise_misfit() : Py_NewRef(Py_None);
}

static PyObject *place_add(struct place *self, PyObject *args) { return change(self, args, ADD); }
static PyObject *place_remove(struct place *self, PyObject *args) { return change(self, args, REMOVE); }
static PyObject *place_resize(struct place *self, PyObject *args) { return change(self, args, RESIZE); }
static PyObject *place_clear(struct place *self, PyObject *args) { return change(self, args, CLEAR); }
static PyObject *place_engage(struct place *self, PyObject *args) { return change(self, args, ENGAGE); }

static bool swap(struct place *self, const struct oz_cursor *value, struct place *other)
{
	int ret = 0;

	other->has_contents = true;
	return buffers_note_unsettled(self->client, self->ref ?: UINT64_MAX) &&
	       CHANGING(self->client, ret = oz_cursor_swap(value, &other->scratch)) && (!ret || raise_last());
}

/* Move the value into private memory, and leave zeros. */
static PyObject *place_take(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;
	struct place *taken = place_resolve_to_change(self, &value) ? scratch_create(self->client, &value) : NULL;

	if (taken && !swap(self, &value, taken))
		Py_CLEAR(taken);
	return (PyObject *)taken;
}

static PyObject *place_put_back(struct place *self, PyObject *args)
{
	struct oz_cursor value;
	struct place *taken;

	if (!PyArg_ParseTuple(args, "O!", &place_type, &taken) || !place_resolve_to_change(self, &value))
		return NULL;
	if (!taken->has_contents || taken->client != self->client || taken->scratch.kind != value.kind ||
	    bytes_in(&taken->scratch) != bytes_in(&value))
		return PyErr_Format(PyExc_TypeError, "that has not been taken from here");
	return swap(self, &value, taken) ? Py_NewRef(Py_None) : NULL;
}

/* One of a map's keys in private memory: zeros, or some bytes. Text gives None. */
static PyObject *place_key(struct place *self, PyObject *args)
{
	struct oz_cursor value;
	Py_ssize_t size = 0;
	const char *bytes = "";
	struct place *key;

	if (!PyArg_ParseTuple(args, "|y#", &bytes, &size) || !place_resolve(self, &value))
		return NULL;
	if (oz_cursor_key(&value, &value))
		return raise_misfit();
	if (value.kind == OZ_TEXT)
		Py_RETURN_NONE;
	key = scratch_create(self->client, &value);
	if (key)
		memcpy(key->scratch.address, bytes, Py_MIN((size_t)size, value.size));
	return (PyObject *)key;
}

static int find_gap(const struct oz_found *gap, void *unused)
{
	(void)gap;
	(void)unused;
	return 1;
}

/* A struct's bytes if it has opaque gaps, which a copy has to keep; or None. */
static PyObject *place_gaps(struct place *self, PyObject *Py_UNUSED(args))
{
	struct oz_cursor value;

	if (!place_resolve(self, &value))
		return NULL;
	if (!oz_cursor_scan(&value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, find_gap, NULL))
		Py_RETURN_NONE;
	return PyBytes_FromStringAndSize(value.address, (Py_ssize_t)bytes_in(&value));
}

struct gaps {
	const uint8_t *from;
	const uint8_t *base;
};

static int write_gap(const struct oz_found *gap, void *arg)
{
	const struct gaps *gaps = arg;
	uint8_t *at = gap->value.address;

	for (const uint8_t *end = at + bytes_in(&gap->value); at < end; at++) {
		struct oz_scalar byte = { .as.bits = (*at & ~gap->mask) | (gaps->from[at - gaps->base] & gap->mask), .form = OZ_FORM_UNSIGNED };

		if (oz_cursor_write(&(struct oz_cursor){ .zone = gap->value.zone, .address = at, .kind = OZ_U8, .size = 1 }, &byte))
			return -1;
	}
	return 0;
}

static PyObject *place_write_gaps(struct place *self, PyObject *args)
{
	struct oz_cursor value;
	struct gaps gaps;
	Py_ssize_t size;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "y#", &gaps.from, &size) || !place_resolve_to_change(self, &value))
		return NULL;
	gaps.base = value.address;
	if ((size_t)size == bytes_in(&value) &&
	    !CHANGING(self->client, ret = oz_cursor_scan(&value, OZ_SCAN_OPAQUE | OZ_SCAN_GAPS_ONLY, write_gap, &gaps)))
		return NULL;
	return none_if(!ret);
}

static void place_dealloc(struct place *self)
{
	if (self->has_contents && self->client->zone)
		oz_cursor_clear(&self->scratch);
	free(self->scratch.address);
	Py_XDECREF(self->key);
	Py_XDECREF(self->outer);
	Py_DECREF(self->client);
	Py_TYPE(self)->tp_free(self);
}

PyMethodDef place_methods[] = {
	METHOD("child", place_child), METHOD("move", place_move), METHOD("shape", place_shape), METHOD("kind", place_kind),
	METHOD("enumerators", place_enumerators), METHOD("keys", place_keys), METHOD("seek", place_seek),
	METHOD("length", place_length), METHOD("handle", place_handle), METHOD("read", place_read),
	{ "write", (PyCFunction)(void (*)(void))place_store, METH_O, NULL },
	METHOD("add", place_add), METHOD("remove", place_remove), METHOD("resize", place_resize), METHOD("clear", place_clear),
	METHOD("engage", place_engage), METHOD("take", place_take), METHOD("put_back", place_put_back), METHOD("key", place_key),
	METHOD("gaps", place_gaps), METHOD("write_gaps", place_write_gaps), { NULL },
};

PyTypeObject place_type = {
	PyVarObject_HEAD_INIT(NULL, 0)
	.tp_name = "objzone._core.Place",
	.tp_basicsize = sizeof(struct place),
	.tp_dealloc = (destructor)place_dealloc,
	.tp_members = (PyMemberDef[]){
		{ "ref", T_ULONGLONG, offsetof(struct place, ref), READONLY, NULL },
		{ "type", T_INT, offsetof(struct place, type), READONLY, NULL },
		{ "is_detached", T_BOOL, offsetof(struct place, is_detached), 0, NULL },
		{ NULL },
	},
};
