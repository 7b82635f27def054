// SPDX-License-Identifier: MIT
/* Values that have no parts, to and from Python's. */
#include "core.h"

static bool integer_from(PyObject *value, struct oz_scalar *scalar)
{
	PyObject *integer = PyNumber_Index(value);
	int overflow = 0;

	if (!integer)
		return false;
	scalar->as.integer = PyLong_AsLongLongAndOverflow(integer, &overflow);
	scalar->form = overflow ? OZ_FORM_UNSIGNED : OZ_FORM_SIGNED;
	if (overflow)
		scalar->as.bits = PyLong_AsUnsignedLongLong(integer);
	Py_DECREF(integer);
	return !PyErr_Occurred();
}

/* Bytes stay @value's. This can run a script, unless @value is a str, bytes or an int. */
bool scalar_from(PyObject *value, struct oz_scalar *scalar)
{
	Py_ssize_t length = 0;

	*scalar = (struct oz_scalar){ .form = OZ_FORM_BYTES };
	if (PyBytes_Check(value)) {
		scalar->as.bytes = PyBytes_AS_STRING(value);
		scalar->length = (uint64_t)PyBytes_GET_SIZE(value);
		return true;
	}
	if (PyUnicode_Check(value)) {
		scalar->as.bytes = PyUnicode_AsUTF8AndSize(value, &length);
		scalar->length = (uint64_t)length;
		return scalar->as.bytes;
	}
	if (PyIndex_Check(value))
		return integer_from(value, scalar);

	scalar->form = OZ_FORM_REAL;
	scalar->as.real = PyFloat_AsDouble(value);
	return !PyErr_Occurred();
}

PyObject *scalar_to(const struct oz_scalar *scalar)
{
	switch (scalar->form) {
	case OZ_FORM_SIGNED:
		return PyLong_FromLongLong(scalar->as.integer);
	case OZ_FORM_REAL:
		return PyFloat_FromDouble(scalar->as.real);
	case OZ_FORM_BOOL:
		return PyBool_FromLong(scalar->as.bits != 0);
	case OZ_FORM_BYTES:
		return PyBytes_FromStringAndSize(scalar->as.bytes, (Py_ssize_t)scalar->length);
	case OZ_FORM_VEC3:
		return Py_BuildValue("(ddd)", (double)scalar->as.vec3.x, (double)scalar->as.vec3.y, (double)scalar->as.vec3.z);
	default:
		return PyLong_FromUnsignedLongLong(scalar->as.bits);
	}
}

/* raise_last() for a value that has been refused. */
PyObject *raise_misfit(void)
{
	if (errno != ERANGE && errno != EINVAL && errno != EPROTOTYPE && errno != EPERM)
		return raise_last();
	return PyErr_Format(errno == ERANGE ? PyExc_OverflowError : PyExc_TypeError, "%s", oz_last_error());
}
