// SPDX-License-Identifier: MIT
/* Linked functions. Their arguments and results are numbers, bytes, and a tuple for a vector. */
#include "core.h"

/* The capsule in the client's exports. @info is set before another thread can get the GIL. */
struct export {
	struct oz_zone *zone;
	const struct oz_symbol_info *info;
	PyObject *function;
};

static struct oz_cursor cursor_on(struct oz_zone *zone, uint32_t kind, const union oz_value *value)
{
	return (struct oz_cursor){ .zone = zone, .address = (void *)value, .kind = kind, .size = (uint32_t)oz_kind_size(zone, kind) };
}

static PyObject *value_to(struct oz_zone *zone, uint32_t kind, const union oz_value *value)
{
	struct oz_cursor cursor;
	struct oz_scalar scalar;

	if (!kind || kind == OZ_STRING)
		return kind && value->string ? PyBytes_FromString(value->string) : Py_NewRef(Py_None);
	cursor = cursor_on(zone, kind, value);
	return oz_cursor_read(&cursor, &scalar) < 0 ? raise_last() : scalar_to(&scalar);
}

/* A string stays @given's. The zone is in use, so no script can close it. */
static bool value_from(struct oz_zone *zone, uint32_t kind, PyObject *given, union oz_value *value)
{
	struct oz_cursor cursor;
	struct oz_scalar scalar;

	if (kind == OZ_STRING)
		return PyArg_Parse(given, "y", &value->string);
	if (kind == OZ_VEC3)
		return PyArg_Parse(given, "(fff)", &value->vec3.x, &value->vec3.y, &value->vec3.z);
	if (!scalar_from(given, &scalar))
		return false;
	cursor = cursor_on(zone, kind, value);
	if (kind >= OZ_HANDLE && scalar.form <= OZ_FORM_UNSIGNED)
		scalar.form = (uint32_t)oz_cursor_form(&cursor);
	return !oz_cursor_write(&cursor, &scalar) || raise_misfit();
}

static PyObject *run(const struct export *export, const union oz_value *args, union oz_value *result)
{
	const struct oz_symbol_info *info = export->info;
	PyObject *list = PyList_New(0), *returned;

	for (uint32_t i = 0; list && i < info->arg_count; i++)
		list = result_if(append(list, value_to(export->zone, info->args[i], &args[i])), list);
	returned = list ? PyObject_CallOneArg(export->function, list) : NULL;
	Py_XDECREF(list);

	if (returned && info->value.kind && !value_from(export->zone, info->value.kind, returned, result))
		Py_CLEAR(returned);
	if (returned && info->value.kind == OZ_STRING)
		result->new_string = strdup(result->string);
	return returned;
}

static int run_export(const union oz_value *args, union oz_value *result, void *export)
{
	PyGILState_STATE state = PyGILState_Ensure();

	return callback_end(state, run(export, args, result), true);
}

static void export_destroy(PyObject *capsule)
{
	struct export *export = PyCapsule_GetPointer(capsule, NULL);

	Py_DECREF(export->function);
	free(export);
}

static bool check_own(const struct client *client)
{
	return !client->is_lent || PyErr_Format(PyExc_TypeError, "a migration's zones cannot export or call");
}

static PyObject *client_export(struct client *self, PyObject *args)
{
	const char *name, *signature;
	PyObject *function, *capsule;
	struct export *export;

	if (!PyArg_ParseTuple(args, "ssO", &name, &signature, &function) || !zone_of(self) || !check_own(self))
		return NULL;
	export = calloc(1, sizeof(*export));
	if (!export)
		return PyErr_NoMemory();
	capsule = PyCapsule_New(export, NULL, export_destroy);
	if (!capsule) {
		free(export);
		return NULL;
	}

	*export = (struct export){ self->zone, NULL, Py_NewRef(function) };
	if (oz_link_export(self->zone, name, signature, run_export, export))
		return result_if(false, capsule);
	export->info = oz_link_symbol(self->zone, oz_link_find(self->zone, name));
	/* If there is no memory for that, the capsule has to stay for good. */
	if (PyDict_SetItemString(self->exports, name, capsule))
		return NULL;
	Py_DECREF(capsule);
	Py_RETURN_NONE;
}

static PyObject *client_export_variable(struct client *self, PyObject *args)
{
	const char *name, *signature;
	oz_handle variable;

	if (!PyArg_ParseTuple(args, "ssI", &name, &signature, &variable) || !zone_of(self))
		return NULL;
	return none_if(!oz_link_export_variable(self->zone, name, signature, variable));
}

/* Another thread may export the name again during the wait. */
static PyObject *client_withdraw(struct client *self, PyObject *args)
{
	PyObject *capsule, *result;
	const char *name;
	int ret = 0;

	if (!PyArg_ParseTuple(args, "s", &name) || !zone_of(self))
		return NULL;
	capsule = Py_XNewRef(PyDict_GetItemString(self->exports, name));
	result = WAITING(self, ret = oz_link_withdraw(self->zone, name)) ? none_if(!ret) : NULL;
	if (result && capsule && PyDict_GetItemString(self->exports, name) == capsule)
		PyDict_DelItemString(self->exports, name);
	Py_XDECREF(capsule);
	return result;
}

static PyObject *client_import(struct client *self, PyObject *args)
{
	const char *name, *signature;
	oz_symbol symbol;

	if (!PyArg_ParseTuple(args, "sz", &name, &signature) || !zone_of(self))
		return NULL;
	symbol = oz_link_import(self->zone, name, signature);
	return number_if(symbol, symbol);
}

static PyObject *client_find_symbol(struct client *self, PyObject *args)
{
	const char *name;
	oz_symbol symbol;

	if (!PyArg_ParseTuple(args, "s", &name) || !zone_of(self))
		return NULL;
	symbol = oz_link_find(self->zone, name);
	return number_if(symbol, symbol);
}

static PyObject *client_unimport(struct client *self, PyObject *args)
{
	const char *name;

	return PyArg_ParseTuple(args, "s", &name) && zone_of(self) ? none_if(!oz_link_unimport(self->zone, name)) : NULL;
}

static const struct oz_symbol_info *symbol_of(const struct client *client, oz_symbol symbol)
{
	const struct oz_symbol_info *info = zone_of(client) ? oz_link_symbol(client->zone, symbol) : NULL;

	if (!info && client->zone)
		raise_last();
	return info;
}

/* Its name, its signature, whether it is a variable, and its exporter. */
static PyObject *client_symbol(struct client *self, PyObject *args)
{
	const struct oz_symbol_info *info;
	oz_symbol symbol;

	info = PyArg_ParseTuple(args, "I", &symbol) ? symbol_of(self, symbol) : NULL;
	if (!info)
		return NULL;
	return Py_BuildValue("(NNIi)", PyUnicode_FromString(info->name), PyUnicode_FromString(info->signature), info->is_variable,
			     oz_link_exporter(self->zone, symbol));
}

static PyObject *client_variable(struct client *self, PyObject *args)
{
	oz_symbol symbol;
	oz_handle handle;

	if (!PyArg_ParseTuple(args, "I", &symbol) || !zone_of(self))
		return NULL;
	handle = oz_link_variable(self->zone, symbol, NULL);
	return number_if(handle, handle);
}

static void list_missing(const struct oz_symbol_info *symbol, void *list)
{
	if (!PyErr_Occurred())
		append(list, PyUnicode_FromString(symbol->name));
}

static PyObject *client_link(struct client *self, PyObject *Py_UNUSED(args))
{
	PyObject *list = PyList_New(0);

	return result_if(list && zone_of(self) && (!oz_link(self->zone, list_missing, list) || errno == ENOLINK) && !PyErr_Occurred(), list);
}

static PyObject *call(struct client *self, const struct oz_symbol_info *info, PyObject *given, int timeout_ms)
{
	union oz_value args[OZ_ARGS_MAX], result = { .u64 = 0 };
	PyObject *returned;
	int ret = 0;

	if (PyTuple_GET_SIZE(given) != (Py_ssize_t)info->arg_count)
		return PyErr_Format(PyExc_TypeError, "%s takes %u arguments, and not %zd", info->name, info->arg_count, PyTuple_GET_SIZE(given));
	memset(args, 0, sizeof(args));
	for (uint32_t i = 0; i < info->arg_count; i++) {
		if (!value_from(self->zone, info->args[i], PyTuple_GET_ITEM(given, i), &args[i]))
			return NULL;
	}

	if (!WAITING(self, ret = oz_link_call(self->zone, info->symbol, args, info->arg_count, &result, timeout_ms)))
		returned = NULL;
	else
		returned = ret ? raise_last() : value_to(self->zone, info->value.kind, &result);
	if (!ret && info->value.kind == OZ_STRING)
		free(result.new_string);
	return returned;
}

static PyObject *client_call(struct client *self, PyObject *args)
{
	const struct oz_symbol_info *info;
	PyObject *given, *returned;
	oz_symbol symbol;
	int timeout_ms;

	info = PyArg_ParseTuple(args, "IO!i", &symbol, &PyTuple_Type, &given, &timeout_ms) && check_own(self) ? symbol_of(self, symbol) : NULL;
	if (!info)
		return NULL;
	self->uses++;
	returned = call(self, info, given, timeout_ms);
	self->uses--;
	return returned;
}

static PyObject *client_serve(struct client *self, PyObject *args)
{
	int timeout_ms, ret = 0;

	if (!PyArg_ParseTuple(args, "i", &timeout_ms) || !zone_of(self) || !WAITING(self, ret = oz_link_serve(self->zone, timeout_ms)))
		return NULL;
	return ret && errno != ETIMEDOUT ? raise_last() : PyBool_FromLong(!ret);
}

PyMethodDef link_methods[] = {
	METHOD("export", client_export), METHOD("export_variable", client_export_variable), METHOD("withdraw", client_withdraw),
	METHOD("import_", client_import), METHOD("unimport", client_unimport), METHOD("symbol", client_symbol),
	METHOD("variable", client_variable), METHOD("link", client_link), METHOD("call", client_call), METHOD("serve", client_serve),
	METHOD("find_symbol", client_find_symbol), { NULL },
};
