// SPDX-License-Identifier: MIT
#include "core.h"

static PyObject *remove_zone(PyObject *Py_UNUSED(module), PyObject *args)
{
	const char *name;

	return PyArg_ParseTuple(args, "z", &name) ? none_if(!oz_remove(name)) : NULL;
}

static PyObject *read_label(PyObject *Py_UNUSED(module), PyObject *args)
{
	PyObject *label = NULL;
	const char *path;
	int32_t size = 0;

	if (PyArg_ParseTuple(args, "y", &path))
		label = PyBytes_FromStringAndSize(NULL, OZ_LABEL_MAX);
	label = result_if(label && WAITING(NULL, size = oz_save_label(path, PyBytes_AS_STRING(label), OZ_LABEL_MAX)) && size >= 0, label);
	if (label)
		_PyBytes_Resize(&label, size);
	return label;
}

static bool add_methods(PyTypeObject *type, PyMethodDef *methods)
{
	for (; methods->ml_name; methods++) {
		PyObject *method = PyDescr_NewMethod(type, methods);

		if (!method || PyDict_SetItemString(type->tp_dict, methods->ml_name, method))
			return false;
		Py_DECREF(method);
	}
	PyType_Modified(type);
	return true;
}

static bool add_constants(PyObject *module)
{
#define CONSTANT(name) { #name, OZ_##name }
	static const struct { const char *name; uint32_t value; } constants[] = {
		CONSTANT(CREATE), CONSTANT(EXCL), CONSTANT(PRIVATE), CONSTANT(KEEP), CONSTANT(RDONLY), CONSTANT(COMMIT),
		CONSTANT(MODULE), CONSTANT(KEEPER), CONSTANT(EXACT), CONSTANT(LOCAL), CONSTANT(ANYWHERE), CONSTANT(OWNED),
		CONSTANT(TRANSIENT), CONSTANT(REPLAY), CONSTANT(AUTO), CONSTANT(WHOLE), CONSTANT(HAS_DEFAULTS), CONSTANT(ENUM_FLAGS),
		CONSTANT(OP_REFRESH), CONSTANT(TYPE_MAX), CONSTANT(OBJECT_MADE), CONSTANT(OBJECT_FREED), CONSTANT(OBJECT_CHANGED),
		CONSTANT(FORM_BYTES), CONSTANT(FORM_HANDLE), CONSTANT(FORM_REF), CONSTANT(FORM_FUNCTION), CONSTANT(FORM_VEC3),
		CONSTANT(FORM_STRUCT), CONSTANT(FORM_ARRAY), CONSTANT(FORM_LIST), CONSTANT(FORM_MAP), CONSTANT(ROLE_ENUM),
		CONSTANT(ROLE_FLAGS), CONSTANT(ROLE_OPTIONAL), CONSTANT(ROLE_MUTEX), CONSTANT(ROLE_PROXY),
	};

	for (size_t i = 0; i < Py_ARRAY_LENGTH(constants); i++) {
		PyObject *value = PyLong_FromUnsignedLong(constants[i].value);

		if (PyModule_AddObjectRef(module, constants[i].name, value))
			return false;
		Py_DECREF(value);
	}
	return !PyModule_AddStringConstant(module, "VERSION", oz_version());
}

static PyMethodDef functions[] = {
	METHOD("remove", remove_zone), METHOD("label", read_label), { "node_of", node_of, METH_O, NULL },
	METHOD("disown_transactions", disown_transactions), { NULL },
};

static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "objzone._core", .m_size = -1, .m_methods = functions };

PyMODINIT_FUNC PyInit__core(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (module && (PyModule_AddType(module, &client_type) || PyModule_AddType(module, &place_type) ||
		       PyModule_AddType(module, &view_type) || PyModule_AddType(module, &buffer_view_type) ||
		       PyModule_AddType(module, &guard_type) || !task_init() || !steps_init(module) ||
		       !add_methods(&client_type, zone_methods) || !add_methods(&client_type, load_methods) ||
		       !add_methods(&client_type, object_methods) || !add_methods(&client_type, type_methods) ||
		       !add_methods(&client_type, link_methods) || !add_methods(&client_type, port_methods) ||
		       !add_methods(&place_type, place_methods) || !add_methods(&place_type, lock_methods) || !add_constants(module)))
		Py_CLEAR(module);
	return module;
}
