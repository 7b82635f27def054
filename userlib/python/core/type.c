// SPDX-License-Identifier: MIT
/* Defining and describing types. The lists come as tuples, so that no script can take a name away meanwhile. */
#include "core.h"

bool parse_item(PyObject *items, Py_ssize_t index, const char *format, ...)
{
	PyObject *item = PyTuple_GET_ITEM(items, index);
	va_list args;
	bool worked;

	if (!PyTuple_Check(item))
		return PyErr_Format(PyExc_TypeError, "%.80R is no tuple", item);
	va_start(args, format);
	worked = PyArg_VaParse(item, format, args);
	va_end(args);
	return worked;
}

static PyObject *client_define(struct client *self, PyObject *args)
{
	struct oz_type_spec spec = { .name = NULL };
	PyObject *items, *result = NULL;
	struct oz_field *fields;
	Py_ssize_t size;
	bool worked;

	if (!PyArg_ParseTuple(args, "sO!nII", &spec.name, &PyTuple_Type, &items, &size, &spec.parent, &spec.flags))
		return NULL;
	spec.size = (size_t)size;
	spec.count = (size_t)PyTuple_GET_SIZE(items);
	spec.fields = fields = calloc(spec.count + 1, sizeof(*fields));
	worked = fields || PyErr_NoMemory();
	for (size_t i = 0; worked && i < spec.count; i++)
		worked = parse_item(items, (Py_ssize_t)i, "ssI", &fields[i].name, &fields[i].text, &fields[i].offset);

	if (worked && zone_of(self)) {
		oz_type type = oz_type_define(self->zone, &spec);

		result = number_if(type, type);
	}
	free(fields);
	return result;
}

static PyObject *client_define_enum(struct client *self, PyObject *args)
{
	struct oz_enumerator *enumerators;
	PyObject *items, *result = NULL;
	const char *name, *kind;
	struct oz_field integer;
	unsigned int flags;
	Py_ssize_t count;
	bool worked;

	if (!PyArg_ParseTuple(args, "ssIO!", &name, &kind, &flags, &PyTuple_Type, &items))
		return NULL;
	count = PyTuple_GET_SIZE(items);
	enumerators = calloc((size_t)count + 1, sizeof(*enumerators));
	worked = enumerators || PyErr_NoMemory();
	for (Py_ssize_t i = 0; worked && i < count; i++)
		worked = parse_item(items, i, "sK", &enumerators[i].name, &enumerators[i].value);

	if (worked && zone_of(self))
		result = none_if(!oz_kind_parse(kind, &integer) && !oz_enum_define(self->zone, name, integer.kind, flags, enumerators, (size_t)count));
	free(enumerators);
	return result;
}

static PyObject *client_find_type(struct client *self, PyObject *args)
{
	const char *name;
	oz_type type;

	if (!PyArg_ParseTuple(args, "s", &name) || !zone_of(self))
		return NULL;
	type = oz_type_find(self->zone, name);
	return number_if(type, type);
}

static PyObject *describe_field(struct oz_zone *zone, const struct oz_field *field)
{
	const struct oz_field *tag = oz_field_tag(field);
	char text[OZ_NAME_MAX + 64];
	struct oz_cursor value = { zone, NULL, field->kind, field->size, field->count, 0, field->detail };

	oz_cursor_format(&value, text, sizeof(text));
	return Py_BuildValue("(ssIzi)", field->name, field->text ?: text, field->offset, tag ? tag->name : NULL, oz_cursor_role(&value));
}

/* Its name, size, parent and flags; and its own fields, each with its kind, offset, tag and role. */
static PyObject *client_describe(struct client *self, PyObject *args)
{
	const struct oz_type_info *type;
	PyObject *fields;
	oz_type id;

	if (!PyArg_ParseTuple(args, "I", &id) || !zone_of(self))
		return NULL;
	type = oz_type_get(self->zone, id);
	if (!type)
		return raise_last();

	/* Making a list or a tuple can run a finalizer. */
	self->uses++;
	fields = PyList_New(0);
	for (uint32_t i = 0; fields && i < type->field_count; i++)
		fields = result_if(append(fields, describe_field(self->zone, &type->fields[i])), fields);
	fields = Py_BuildValue("(sIIIN)", type->name, type->size, type->parent, type->flags, fields);
	self->uses--;
	return fields;
}

PyMethodDef type_methods[] = {
	METHOD("define", client_define), METHOD("define_enum", client_define_enum), METHOD("find_type", client_find_type),
	METHOD("describe", client_describe), { NULL },
};
