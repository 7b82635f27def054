// SPDX-License-Identifier: MIT
/* Loads, and the hooks of a migration. */
#include "core.h"

enum { OLD, NEW };

/* @hook gets its name, both clients, and an old and a new handle. */
struct load {
	PyObject *hook;
	struct client *lent[2];
};

static bool lend(struct load *load, int which, struct oz_zone *zone)
{
	if (load->lent[which])
		return true;
	load->lent[which] = (struct client *)PyObject_CallNoArgs((PyObject *)&client_type);
	if (!load->lent[which])
		return false;
	load->lent[which]->zone = zone;
	load->lent[which]->was_opened = true;
	load->lent[which]->is_lent = true;
	return true;
}

static int run_hook(struct load *load, const char *name, const struct oz_migration *migration, oz_handle old, oz_handle object)
{
	PyGILState_STATE state = PyGILState_Ensure();
	PyObject *result = NULL;

	if (lend(load, OLD, migration->old) && lend(load, NEW, migration->zone))
		result = PyObject_CallFunction(load->hook, "sOOII", name, load->lent[OLD], load->lent[NEW], old, object);
	/* A zone that proves too small for the defaults is made again. */
	return callback_end(state, result, !strcmp(name, "defaults"));
}

static int convert(const struct oz_migration *migration, oz_handle old, oz_handle object, void *load)
{
	return run_hook(load, "convert", migration, old, object);
}

static int finish(const struct oz_migration *migration, void *load)
{
	return run_hook(load, "finish", migration, 0, 0);
}

static int give_defaults(const struct oz_migration *migration, oz_handle object, void *load)
{
	return run_hook(load, "defaults", migration, 0, object);
}

/* The library is about to close zones that scripts may still have. */
static void take_back(void *arg)
{
	PyGILState_STATE state = PyGILState_Ensure();
	struct load *load = arg;

	for (int which = OLD; which <= NEW; which++) {
		if (load->lent[which])
			load->lent[which]->zone = NULL;
		Py_CLEAR(load->lent[which]);
	}
	PyGILState_Release(state);
}

/* Returns an array to free. */
static struct oz_rename *renames_from(PyObject *items)
{
	struct oz_rename *renames = calloc((size_t)PyTuple_GET_SIZE(items) + 1, sizeof(*renames));

	if (!renames)
		return (struct oz_rename *)PyErr_NoMemory();
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++) {
		if (!parse_item(items, i, "szz", &renames[i].type, &renames[i].field, &renames[i].to)) {
			free(renames);
			return NULL;
		}
	}
	return renames;
}

static PyObject *client_load(struct client *self, PyObject *args)
{
	struct oz_load_options options = { .end = take_back };
	int has_convert, has_finish, has_defaults;
	struct load load = { .hook = NULL };
	struct client *schema = NULL;
	struct oz_zone *zone = NULL;
	struct oz_rename *renames;
	const char *path, *name;
	unsigned int flags;
	PyObject *items;

	if (!PyArg_ParseTuple(args, "yzIKO!Oppp|O!", &path, &name, &flags, &options.size, &PyTuple_Type, &items, &load.hook,
			      &has_convert, &has_finish, &has_defaults, &client_type, &schema))
		return NULL;
	renames = renames_from(items);
	if (!renames)
		return NULL;

	options.renames = renames->type ? renames : NULL;
	options.convert = has_convert ? convert : NULL;
	options.finish = has_finish ? finish : NULL;
	options.defaults = has_defaults ? give_defaults : NULL;
	options.flags = has_defaults ? 0 : OZ_WITHOUT_DEFAULTS;
	options.arg = &load;
	options.schema = schema ? zone_of(schema) : NULL;
	if (!schema || options.schema)
		(void)WAITING(schema, zone = oz_load_with(path, name, flags, &options));
	free(renames);
	return client_attach(self, zone);
}

PyMethodDef load_methods[] = { METHOD("load", client_load), { NULL } };
